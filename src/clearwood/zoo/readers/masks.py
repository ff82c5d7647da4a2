"""Images with a label for each pixel, from arrays or from folders of images and masks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clearwood._text import quoted
from clearwood.errors import DataError, ParameterError, import_extra
from clearwood.zoo.readers import arrays, pixels, scenes
from clearwood.zoo.readers.files import File, files_in
from clearwood.zoo.readers.pixels import Array, Size

LONGEST_SIDE = 128
IGNORED = 255  # In place of a class.
_DARKEST_GREY = 50  # Labels below it look black, so they are numbers and not shades.
_SMOOTHED = "Masks must be saved as PNG, and drawn and resized without smoothing."


@dataclass
class Masked:
    """Images of uint8, each with a mask of places in `labels`, and a split.

    A label is a number such as "7", or a colour such as "#800000".
    """

    side: int
    images: list[Array] = field(default_factory=list)
    masks: list[Array] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def read_masks(sources: list[Any], side: int | None, ignore: str | None) -> Masked:
    """Scaled to a longer side of `side`. `ignore` lists the labels that do not count."""
    named = scenes.in_memory(sources)
    data, labels = _from_files(sources, side) if named is None else _from_arrays(named, side)
    found = sorted({label for own in labels for label in own}, key=lambda x: (len(x), x))
    data.ignored = _ignored(found, ignore)
    data.labels = [label for label in found if label not in data.ignored]
    if not 2 <= len(data.labels) <= IGNORED:
        advice = _SMOOTHED if len(data.labels) > 2 else "Are these the right files?"
        raise DataError(
            f"The masks must have 2 to {IGNORED} labels that count, and have "
            f"{len(data.labels):,}: {quoted(data.labels) or 'none'}. {advice}"
        )
    places = {label: place for place, label in enumerate(data.labels)}
    data.masks = [
        np.array([places.get(label, IGNORED) for label in own], np.uint8)[mask]
        for own, mask in zip(labels, data.masks, strict=True)
    ]
    _check_solid(data)
    return data


def _from_arrays(named: Mapping[str, Any], side: int | None) -> tuple[Masked, list[list[str]]]:
    """Each mask holds places in its own list of labels, here and in `_from_files`."""
    found = arrays.pairs(named)
    if found.get("train", (None, None))[1] is None:
        raise DataError(
            f"Training images with masks were not found among {quoted(named)}. They must be x and "
            "y, or x_train and y_train."
        )
    given = {split: masks for split, (_, masks) in found.items() if masks is not None}
    parts = scenes.in_colour([found[split][0] for split in given])
    count, sizes = sum(map(len, parts)), [part.shape[1:3] for part in parts]
    data, labels = Masked(scenes.chosen_side(sizes[:1], count, side, LONGEST_SIDE)), []
    data.skipped = [f"the {split} images: no masks" for split in found if split not in given]
    for (split, masks), images in zip(given.items(), parts, strict=True):
        size = scenes.scaled(images.shape[1:3], data.side)
        for image, mask in zip(images, _as_masks(masks, images.shape[:3]), strict=True):
            values, places = _distinct(mask.astype(np.int32), size)
            labels.append(list(map(str, values)))
            data.images.append(scenes.resized(image, size))
            data.masks.append(places)
            data.splits.append(split)
    return data, labels


def _as_masks(masks: Array, shape: tuple[int, ...]) -> Array:
    if masks.shape in ((*shape, 1), (shape[0], 1, *shape[1:])):
        masks = masks.reshape(shape)
    if masks.shape != shape:
        raise DataError(
            f"The masks must have shape {shape}, with one label for each pixel of each image, "
            f"not {masks.shape}. For one-hot masks, take the argmax."
        )
    kind = masks.dtype.kind
    if kind not in "biuf" or (kind == "f" and (masks != np.rint(masks)).any()):
        raise DataError("The masks must hold whole numbers. Give unlabelled pixels -1 or 255.")
    if masks.max() > 255 or masks.min() < -(2**31):
        raise DataError(f"Labels go up to 255, and these from {masks.min()} to {masks.max()}.")
    return masks


def _from_files(sources: list[Any], side: int | None) -> tuple[Masked, list[list[str]]]:
    with files_in(sources) as files:
        images, masks = scenes.images_and_masks(files)
        if images and not masks:
            raise DataError(
                f"{', '.join(sources[:3])} has no masks. Put images and masks of the same names "
                "in folders called images and masks, or call the mask of 7.jpg 7_mask.png."
            )
        listed = scenes.listed_splits(files, "segmentation")
        pairs, skipped = scenes.pair_up(images, masks, "mask", listed)
        data = Masked(scenes.chosen_side(scenes.some_sizes(pairs), len(pairs), side, LONGEST_SIDE))
        meanings = []
        for image, (meaning, mask), split in scenes.read_pairs(
            pairs, data.side, _read_mask, skipped
        ):
            meanings.append(meaning)
            data.images.append(image)
            data.masks.append(mask)
            data.splits.append(split)
    if not data.images:
        raise scenes.nothing_usable(sources, "image with a mask", skipped)
    data.skipped = sorted(skipped)
    # A palette's numbers are the labels, unless files disagree on them: an editor may well give
    # each file a palette of its own.
    entries = {entry for meaning in meanings for entry in meaning}
    numbers = {number for number, _ in entries}
    by_number = "" not in numbers and len(numbers) == len(entries)
    return data, [[entry[0 if by_number else 1] for entry in meaning] for meaning in meanings]


def _read_mask(file: File, original: Size, size: Size) -> tuple[list[tuple[str, str]], Array]:
    """What each value is by its number in a palette and by its colour, and each pixel's value."""
    with pixels.open_image(file) as stored:
        mask = import_extra("PIL.ImageOps", "zoo").exif_transpose(stored)
        is_lossy, palette = stored.format == "JPEG", mask.getpalette() if mask.mode == "P" else None
        if mask.mode in ("1", "L", "LA", "RGB", "RGBA", "PA"):
            # As on black, so that a layer with nothing but the painted objects is a mask too.
            channels = np.asarray(mask.convert("RGBA"), np.int32)
            values = channels[..., :3] @ np.array([1 << 16, 1 << 8, 1], np.int32)
            values, is_colour = values * (channels[..., 3] > 0), True
        else:
            values, is_colour = np.asarray(mask), False
    if is_lossy:
        raise DataError(f"JPEG blurs the labels. {_SMOOTHED}".removesuffix("."))
    if values.shape != original:
        raise DataError(
            f"it is {values.shape[1]} × {values.shape[0]}, "
            f"but its image is {original[1]} × {original[0]}"
        )
    if not is_colour:
        values = _as_masks(values, original).astype(np.int32)
    found, places = _distinct(values, size)
    if palette:
        colours = bytes(palette).ljust(768, b"\0")
        return [(str(n), _colour(colours[3 * n : 3 * n + 3])) for n in found], places
    return [("", _colour(n.to_bytes(3)) if is_colour else str(n)) for n in found], places


def _colour(channels: bytes) -> str:
    """A grey stands for its number."""
    return str(channels[0]) if len(set(channels)) == 1 else f"#{channels.hex()}"


def _as_label(text: str) -> str:
    return _colour(bytes.fromhex(text[1:])) if re.fullmatch("#[0-9a-f]{6}", text) else text


def _distinct(mask: Array, size: Size) -> tuple[list[int], Array]:
    values, places = np.unique(scenes.resized(mask, size, "NEAREST"), return_inverse=True)
    if len(values) > 256:
        raise DataError(f"a mask has over 256 labels. {_SMOOTHED}".removesuffix("."))
    return values.tolist(), places.reshape(size).astype(np.uint8)


def _ignored(found: list[str], ignore: str | None) -> list[str]:
    negative = [label for label in found if label.startswith("-")]
    if ignore is None:
        # White is a class among 0, 128 and 255, and marks unlabelled pixels among 0, 15 and 255.
        numbers = [int(label) for label in found if label.isdigit() and label != "255"]
        are_counts = len(numbers) > 1 and (1 in numbers or max(numbers) < _DARKEST_GREY)
        return negative + ["255"] * (are_counts and "255" in found)
    named = [label.strip().lower() for label in ignore.split(",")]
    named = [_as_label(label) for label in named if label not in ("", "none")]
    if unknown := [label for label in named if label not in (*found, "255")]:
        raise ParameterError(
            f"No mask has the label {quoted(unknown)} to ignore. They have {quoted(found, 30)}."
        )
    return list(dict.fromkeys(negative + named))


def _check_solid(data: Masked) -> None:
    """Smoothed edges add many labels, of which none covers a patch."""
    solid, total = np.zeros((2, 256))
    for mask in data.masks:
        inner = mask[1:, 1:]
        is_solid = (inner == mask[1:, :-1]) & (inner == mask[:-1, 1:])
        solid += np.bincount(inner[is_solid], minlength=256)
        total += np.bincount(inner.ravel(), minlength=256)
    n_labels = len(data.labels)
    if n_labels > 16 and np.mean(solid[:n_labels] <= 0.05 * total[:n_labels]) > 0.5:
        raise DataError(f"Most of the masks' {n_labels} labels lie only along edges. {_SMOOTHED}")
