"""A set of images from whatever a user has, as arrays (n, height, width, channels) of uint8."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearwood._text import printable, quoted
from clearwood.errors import DataError, ParameterError
from clearwood.table.spelling import tidy
from clearwood.zoo.readers import arrays, pixels
from clearwood.zoo.readers.files import File, as_path, check_size, files_in, split_of
from clearwood.zoo.readers.pixels import Array, Size

LONGEST_SIDE = 64
_FILES_MEASURED = 200


@dataclass(frozen=True)
class Images:
    """With each image's name, its split ("train", "validation" or "test") and its label.

    Labels are text, and empty for an image that has none.
    """

    pixels: Array
    names: Array
    splits: Array
    labels: Array
    skipped: list[str]
    original_size: Size  # The usual one, before they were resized.


def read_images(
    sources: list[Any],
    size: int | Size | None = None,
    n_channels: int | None = None,
    labelled: bool = False,
) -> Images:
    """Read image files, folders and zips of them, IDX or .npz files, or a dict of arrays.

    size: (height, width), or the longer side. By default the images' usual size, up to 64.
    n_channels: 1 or 3. By default 1 if all images are grey.
    labelled: skip the images that have no label. A file's label is its folder.
    """
    if not sources:
        raise ParameterError("Give the images: files, a folder, a zip or an .npz file.")
    if any(not isinstance(each, str) or each.lower().endswith(".npz") for each in sources):
        if len(sources) > 1:
            raise ParameterError(
                'Arrays must come alone: one .npz file, or one dict such as {"x": ..., "y": ...}.'
            )
        images = _from_arrays(_arrays_in(sources[0]), size, labelled)
    else:
        with files_in(_with_idx_siblings(sources)) as files:
            if stored := [file for file in files if arrays.IDX_NAME.fullmatch(file.path.name)]:
                images = _from_arrays(arrays.read_idx(stored), size, labelled)
            else:
                images = _from_files(files, size, labelled, ", ".join(sources[:3]))
    n_channels = n_channels or (1 if pixels.is_grey(images.pixels) else 3)
    fitted = pixels.fit_pixels(images.pixels, images.pixels.shape[1:3], n_channels)
    return replace(images, pixels=np.ascontiguousarray(fitted))


def _arrays_in(source: Any) -> Mapping[str, Any]:
    if isinstance(source, np.ndarray):
        return {"x": source}
    return source if isinstance(source, Mapping) else arrays.read_npz(source)


def _with_idx_siblings(sources: list[str]) -> list[Any]:
    """One IDX file stands for those beside it too, since images and labels are stored apart."""
    path = as_path(sources[0])
    if len(sources) > 1 or not (arrays.IDX_NAME.fullmatch(path.name) and path.is_file()):
        return sources
    return sorted(file for file in path.parent.iterdir() if arrays.IDX_NAME.fullmatch(file.name))


def _from_arrays(named: Mapping[str, Any], size: int | Size | None, labelled: bool) -> Images:
    found, skipped = arrays.pairs(named), []
    if labelled:
        if found.get("train", (None, None))[1] is None:
            raise DataError(
                f"Training images with labels were not found among {quoted(named)}. They must be "
                "x and y, x_train and y_train, or a pair of IDX files."
            )
        skipped = [f"the {split} images: no labels" for split in found if found[split][1] is None]
        found = {split: pair for split, pair in found.items() if pair[1] is not None}
    parts = arrays.as_bytes([arrays.as_images(images) for images, _ in found.values()])
    original: Size = parts[0].shape[1:3]
    size = _chosen_size(original, size)
    counts = [len(part) for part in parts]
    n_channels = 1 if all(part.shape[3] < 3 for part in parts) else 3
    _check_memory(sum(counts), size, n_channels)
    labels = [
        np.full(count, "") if given is None else arrays.as_labels(given, count).astype(str)
        for count, (_, given) in zip(counts, found.values(), strict=True)
    ]
    names = [f"{split} {row}" for split, n in zip(found, counts, strict=True) for row in range(n)]
    return Images(
        np.concatenate([pixels.fit_pixels(part, size, n_channels) for part in parts]),
        np.array(names),
        np.repeat(list(found), counts),
        np.concatenate(labels),
        skipped,
        original,
    )


def _from_files(files: list[File], size: int | Size | None, labelled: bool, where: str) -> Images:
    skipped = [
        f"{file.name}: not a known kind of image" for file in files if not pixels.is_image(file)
    ]
    files = [file for file in files if pixels.is_image(file)]
    places = _places([file.path.parts[:-1] for file in files])
    original = _usual_size(files[:: len(files) // _FILES_MEASURED + 1])
    size = _chosen_size(original, size)
    _check_memory(len(files), size, 3)
    images = np.empty((len(files), *size, 3), np.uint8)
    kept: list[tuple[str, str, str]] = []
    for file in files:
        split, label = places[file.path.parts[:-1]]
        try:
            if labelled and not label:
                raise DataError("it is not in the folder of a class")
            images[len(kept)] = pixels.read_pixels(file, size)
            kept.append((file.name, split, label))
        except DataError as error:
            skipped.append(f"{file.name}: {error}")
    if not kept:
        advice = "Put each class's images in a folder of its name. " if labelled and files else ""
        example = f"For example, {skipped[-1]}." if skipped else "It is empty."
        raise DataError(f"{where} has no image that can be used. {advice}{example}")
    names, splits, labels = map(np.array, zip(*kept, strict=True))
    return Images(images[: len(kept)], names, splits, labels, sorted(skipped), original)


Folders = tuple[str, ...]


def _places(paths: Iterable[Folders]) -> dict[Folders, tuple[str, str]]:
    """The split and the class of each folder, as in photos/train/cat or photos/cat.

    A folder that only wraps one other is passed over, and those within a class belong to it.
    """
    below = _unwrapped({path: path for path in paths})
    tops = {split_of(rest[0]) for rest in below.values() if rest}
    # A folder "train" that holds images, and no classes, may well hold pictures of trains.
    has_splits = (None not in tops and len(tops) > 1) or any(
        split_of(rest[0]) == "train" for rest in below.values() if len(rest) > 1
    )
    groups = {"train": below}
    if has_splits:
        groups = {}
        for path, rest in below.items():
            if rest and (split := split_of(rest[0])):
                groups.setdefault(split, {})[path] = rest[1:]
    places = dict.fromkeys(below, ("train", ""))
    for split, group in groups.items():
        for path, rest in _unwrapped(group).items():
            places[path] = (split, printable(tidy(rest[0])) if rest else "")
    return places


def _unwrapped(paths: dict[Folders, Folders]) -> dict[Folders, Folders]:
    while len({rest[0] for rest in paths.values() if rest}) == 1 and any(
        len(rest) > 1 for rest in paths.values()
    ):
        paths = {path: rest[1:] for path, rest in paths.items()}
    return paths


def _usual_size(files: list[File]) -> Size:
    """The size that most images have, or else a square of their median area."""
    sizes = []
    for file in files:
        with suppress(DataError):  # It is listed when its pixels are read.
            sizes.append(pixels.upright_size(file))
    usual, count = Counter(sizes or [(1, 1)]).most_common(1)[0]
    if 2 * count > len(sizes):
        return usual
    side = round(np.median(np.prod(sizes, axis=1)) ** 0.5)
    return side, side


def _chosen_size(usual: Size, wanted: int | Size | None) -> Size:
    if isinstance(wanted, tuple):
        return wanted
    zoom = (wanted or min(max(usual), LONGEST_SIDE)) / max(usual)
    return max(1, round(usual[0] * zoom)), max(1, round(usual[1] * zoom))


def _check_memory(count: int, size: Size, n_channels: int) -> None:
    what = f"{count:,} images of {size[1]} × {size[0]} pixels"
    check_size(count * size[0] * size[1] * n_channels, what, "Use fewer, or set a lower size.")
