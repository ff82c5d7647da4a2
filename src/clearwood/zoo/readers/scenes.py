"""What masks and boxes share: images that keep their proportions, each paired with a file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import Any, TypeVar

import numpy as np

from clearwood.errors import DataError, ParameterError, import_extra
from clearwood.table.spelling import fold
from clearwood.zoo.readers import arrays, pixels
from clearwood.zoo.readers.files import READ_ERRORS, File, check_size, files_in, split_of
from clearwood.zoo.readers.pixels import Array, Size

_MASK_WORDS = (
    r"(?<!un)(masks?|labels?(?![a-z])|annot(ations?)?|segmentations?(class)?|trimaps?|ground.?truth"
    r"|(?<![a-z])gt(?![a-z]))"
)
_SUFFIX = r"\.(jpe?g|png|bmp|gif|tiff?|webp|ppm|avif)(?![a-z])"  # As in 7.jpg.xml.
_ROLE_WORDS = re.compile(rf"{_MASK_WORDS}|(jpeg)?images?|imgs?|_l$|{_SUFFIX}")
_FILES_MEASURED = 200

Note = TypeVar("Note")


@dataclass(frozen=True)
class Pair:
    """An image, its mask or annotation, and its split: "train", "validation" or "test"."""

    image: File
    note: File
    split: str


def scaled(size: Size, side: int) -> Size:
    """The same proportions, with a longer side of `side`."""
    return max(1, round(size[0] * side / max(size))), max(1, round(size[1] * side / max(size)))


def resized(array: Array, size: Size, blending: str = "BICUBIC") -> Array:
    pillow = import_extra("PIL.Image", "zoo")
    return np.asarray(pillow.fromarray(array).resize(size[::-1], pillow.Resampling[blending]))


def chosen_side(sizes: Sequence[Size], count: int, wanted: int | None, longest: int) -> int:
    """The longer side to which `count` images are scaled: by default their own, up to `longest`."""
    side = wanted or min(longest, int(np.median([max(size) for size in sizes] or [longest])))
    area = np.mean([np.prod(scaled(size, side), dtype=float) for size in sizes] or [0])
    what = f"{count:,} images with a side of {side:,} pixels"
    check_size(int(4 * count * area), what, "Use fewer, or set a lower size.")
    return side


def some_sizes(pairs: list[Pair]) -> list[Size]:
    sizes = []
    for pair in pairs[:: len(pairs) // _FILES_MEASURED + 1]:
        with suppress(DataError):  # It is listed when its pixels are read.
            sizes.append(pixels.upright_size(pair.image))
    return sizes


def images_and_masks(files: list[File]) -> tuple[list[File], list[File]]:
    """A mask is known by the name of a folder, as in masks/7.png, or else as in 7_mask.png."""
    files = [file for file in files if pixels.is_image(file)]
    levels = zip(*(file.path.parts[:-1] for file in files), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))  # These say nothing.
    for part in (slice(shared, -1), slice(-1, None)):
        says = [bool(re.search(_MASK_WORDS, fold("/".join(f.path.parts[part])))) for f in files]
        if any(says) and not all(says):
            images = [file for file, is_mask in zip(files, says, strict=True) if not is_mask]
            return images, [file for file, is_mask in zip(files, says, strict=True) if is_mask]
    return files, []


def pair_up(
    images: list[File], notes: list[File], kind: str, listed: Mapping[str, str]
) -> tuple[list[Pair], list[str]]:
    """Each image with the note of its name, and what is left over. `listed` gives names' splits."""
    known = defaultdict(list)
    for note in notes:
        for key in _keys(note):
            known[key].append(note)
    claims: dict[File, list[File]] = {note: [] for note in notes}
    said = {file: set(_folder_splits(file)) for file in (*images, *notes)}
    skipped = []
    for image in images:
        # Names often repeat from part to part, so a file in train has no partner in test.
        fitting = (
            [note for note in known[key] if said[note] <= said[image] or said[image] <= said[note]]
            for key in _keys(image)
        )
        found = next(filter(None, fitting), [])
        if len(found) == 1:
            claims[found[0]].append(image)
        else:
            skipped.append(f"{image.name}: it has {'more than one' if found else 'no'} {kind}")
    pairs = []
    for note, found in claims.items():
        if len(found) > 1 and (near := [f for f in found if _folders(f) == _folders(note)]):
            skipped += [f"{image.name}: it has no {kind}" for image in found if image not in near]
            found = near
        if len(found) != 1:
            skipped.append(f"{note.name}: it has {'more than one' if found else 'no'} image")
        elif split := _split(found[0], listed):
            pairs.append(Pair(found[0], note, split))
        else:
            skipped.append(f"{found[0].name}: it is in none of the lists of ImageSets")
    if len({pair.split for pair in pairs}) == 1:  # Then a folder called test is just a folder.
        pairs = [replace(pair, split="train") for pair in pairs]
    return pairs, skipped


def read_pairs(
    pairs: list[Pair], side: int, read_note: Callable[[File, Size, Size], Note], skipped: list[str]
) -> Iterator[tuple[Array, Note, str]]:
    """Each sound pair's image, note and split. `read_note` gets the original and the new size."""
    for pair in pairs:
        culprit = pair.image
        try:
            original = pixels.upright_size(pair.image)
            size = scaled(original, side)
            image, culprit = pixels.read_pixels(pair.image, size), pair.note
            yield image, read_note(pair.note, original, size), pair.split
        except DataError as error:
            skipped.append(f"{culprit.name}: {error}")


def listed_splits(files: list[File], folder: str) -> dict[str, str]:
    """The split of each name in Pascal VOC's lists, such as ImageSets/Main/val.txt."""
    splits: dict[str, str] = {}
    # Of two lists that hold a name, the later one counts, so that no test image is trained on.
    for wanted in ("train", "validation", "test"):
        for file in files:
            stem = file.path.stem.lower()
            is_list = file.path.parent.name.lower() in (folder, "imagesets") and stem.isalpha()
            if is_list and split_of(stem.replace("trainval", "train")) == wanted:
                splits |= dict.fromkeys(_names_in(file), wanted)
    return splits


def _names_in(file: File) -> list[str]:
    try:
        with file.open() as stream:
            lines = stream.read(2**26).decode("utf-8-sig").splitlines()
    except READ_ERRORS as error:
        raise DataError(f"{file.name} cannot be read ({error}). Save it as UTF-8.") from None
    paths = (PureWindowsPath(fold(line)) for line in lines if line.strip())  # For either slash.
    return [re.sub(rf"({_SUFFIX}|\.xml)$", "", path.name) for path in paths]


def _split(image: File, listed: Mapping[str, str]) -> str | None:
    if listed:
        return listed.get(fold(image.path.stem), None if "train" in listed.values() else "train")
    return ["train", *_folder_splits(image)][-1]


def _folder_splits(file: File) -> list[str]:
    return list(filter(None, map(split_of, _folders(file))))


def _keys(file: File) -> list[tuple[Any, ...]]:
    """What a file and its partner may have in common, the surest first."""
    stem, name, folders = fold(file.path.stem), _name(file), _folders(file)
    return [(0, folders, stem), (1, folders, name), (2, stem), (3, name)]


def _name(file: File) -> str:
    return _plain(file.path.stem)


def _folders(file: File) -> tuple[str, ...]:
    return tuple(filter(None, map(_plain, file.path.parts[:-1])))


def _plain(name: str) -> str:
    """Without the words that tell an image from its mask."""
    return _ROLE_WORDS.sub("", fold(name)).strip("_-. ")


def in_memory(sources: list[Any]) -> Mapping[str, Any] | None:
    """The named arrays, if the sources are arrays or an .npz file."""
    if all(isinstance(each, str) and not each.lower().endswith(".npz") for each in sources):
        return None
    if len(sources) > 1:
        raise ParameterError("Arrays must come alone: one .npz file, one dict or one array.")
    if isinstance(sources[0], np.ndarray):
        is_single = sources[0].ndim == 2 or (sources[0].ndim == 3 and sources[0].shape[2] <= 4)
        return {"x": sources[0][np.newaxis] if is_single else sources[0]}
    return sources[0] if isinstance(sources[0], Mapping) else arrays.read_npz(sources[0])


def in_colour(parts: list[Array]) -> list[Array]:
    """Arrays of images as (n, height, width, 3) of uint8."""
    parts = arrays.as_bytes([arrays.as_images(part) for part in parts])
    return [pixels.fit_pixels(part, part.shape[1:3], 3) for part in parts]


def each_image(sources: list[Any], skipped: list[str]) -> Iterator[tuple[str, str, Array]]:
    """One image at a time, at its own size, after its name and a stem for files of results."""
    if not sources:
        raise ParameterError("Give the images: files, a folder, a zip or an .npz file.")
    if (named := in_memory(sources)) is not None:
        found = arrays.pairs(named)
        for split, part in zip(found, in_colour([x for x, _ in found.values()]), strict=True):
            for row, image in enumerate(part):
                name = f"{split}-{row}" if len(found) > 1 else str(row)
                yield name, name, image
        return
    stems: set[str] = set()
    with files_in(sources) as files:
        images, masks = images_and_masks(files)
        names = set(map(_name, images))
        passed = {mask for mask in masks if _name(mask) in names}
        for file in (file for file in files if file.path.suffix.lower() != ".xml"):
            try:
                if file in passed:
                    raise DataError("by its name, it is the mask of another image")
                image = pixels.read_pixels(file)
            except DataError as error:
                skipped.append(f"{file.name}: {error}")
                continue
            stem = re.sub(r"[^\w.-]", "_", file.path.stem)[:60]
            while stem.casefold() in stems:
                stem += f"-{len(stems)}"
            stems.add(stem.casefold())
            yield file.name, stem, image
    if not stems:
        raise nothing_usable(sources, "image", skipped)


def nothing_usable(sources: list[Any], what: str, skipped: list[str]) -> DataError:
    example = f"For example, {skipped[-1]}." if skipped else "It has no images."
    return DataError(f"{', '.join(sources[:3])} has no {what} that can be used. {example}")
