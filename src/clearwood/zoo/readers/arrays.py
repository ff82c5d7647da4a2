"""Images and labels that are stored as arrays: in .npz files, or in MNIST's IDX files."""

import gzip
import math
import re
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._text import quoted
from clearwood.errors import DataError
from clearwood.zoo.readers.files import READ_ERRORS, File, as_path, check_size, split_of, words

Array = NDArray[Any]

IDX_NAME = re.compile(r".*(images|labels)[-._]idx\d[-._]ubyte(\.gz)?", re.IGNORECASE)
_IMAGE_WORDS = {"x", "image", "images", "data"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "mask", "masks"}


def read_npz(source: Any) -> dict[str, Array]:
    path = as_path(source)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
            check_size(size, str(path), "Save a part of it.")
            file.seek(0)
            return dict(np.load(file, allow_pickle=False))
        except DataError:
            raise
        except (*READ_ERRORS, MemoryError) as error:
            raise DataError(
                f"{path} cannot be read ({error}). It must be written by numpy.savez, and hold "
                "arrays of numbers or text, not Python objects."
            ) from None


def read_idx(files: list[File]) -> dict[str, Array]:
    """Each IDX file's array, under the file's name. A gzipped twin counts once."""
    named = {
        "-".join(re.split(r"[-._]", file.path.name.removesuffix(".gz"))): file for file in files
    }
    return {name: _read_idx(file) for name, file in named.items()}


def _read_idx(file: File) -> Array:
    """Two zero bytes, 8 for uint8, the number of axes, their big-endian lengths, then the data."""
    try:
        with file.open() as raw:
            is_packed = raw.read(2) == b"\x1f\x8b"
            raw.seek(0)
            stream = gzip.GzipFile(fileobj=raw) if is_packed else raw
            start = stream.read(4)
            if len(start) < 4 or start[:3] != b"\0\0\x08":
                raise ValueError("it does not start as an IDX file of bytes does")
            shape = np.frombuffer(stream.read(4 * start[3]), ">u4").tolist()
            check_size(math.prod(shape), file.name, "Save a part of it.")
            content = stream.read(math.prod(shape) + 1)
            if len(content) != math.prod(shape):
                raise ValueError(f"its length does not fit its shape, {tuple(shape)}")
            return np.frombuffer(content, np.uint8).reshape(shape)
    except DataError:
        raise
    except READ_ERRORS as error:
        raise DataError(f"{file.name} is damaged: {error}. Copy it again.") from None


def pairs(arrays: Mapping[str, Any]) -> dict[str, tuple[Array, Array | None]]:
    """The images and labels of "train", "validation" and "test", as far as the names show them.

    Names such as x_train, y_val and test_images say both. Plain x and y are for training.
    """
    names: dict[tuple[str, bool], str] = {}
    for name in arrays:
        said = set(words(name))
        if said & (_IMAGE_WORDS | _LABEL_WORDS) and not said & {"name", "names"}:
            role = (split_of(name) or "train", bool(said & _LABEL_WORDS))
            if names.setdefault(role, name) != name:
                raise DataError(f"{names[role]!r} and {name!r} mean the same part. Keep one.")
    parts = {role: np.asarray(arrays[name]) for role, name in names.items()}
    found = {
        split: (parts[split, False], parts.get((split, True)))
        for split in ("train", "validation", "test")
        if (split, False) in parts
    }
    if not found:
        raise DataError(
            f"Images were not found among the arrays ({quoted(arrays) or 'there are none'}). Name "
            "them x and their labels y, or x_train, y_train, x_test and y_test."
        )
    return found


def as_images(array: Array) -> Array:
    """As (n, height, width, channels) with 1 to 4 channels. The values stay as they are."""
    if array.ndim == 2 and math.isqrt(array.shape[1]) ** 2 == array.shape[1]:
        array = array.reshape(len(array), *[math.isqrt(array.shape[1])] * 2)
    if array.ndim == 3:
        array = array[..., np.newaxis]
    if array.ndim == 4 and array.shape[1] <= 4 < array.shape[3]:
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] > 4 or array.shape[2] <= 4 or not array.size:
        raise DataError(
            "Images must have shape (n, height, width), or (n, height, width, channels) with 1 to "
            f"4 channels, and be over 4 pixels wide. These have {array.shape}."
        )
    if array.dtype.kind not in "biuf":
        raise DataError(f"Images must hold numbers, not {array.dtype}.")
    return array


def as_bytes(parts: list[Array]) -> list[Array]:
    """Images as uint8. The values of all parts together tell which range they use."""
    if all(part.dtype == np.uint8 for part in parts) and any(part.max() > 1 for part in parts):
        return parts
    low, high = np.min([part.min() for part in parts]), np.max([part.max() for part in parts])
    for black, white in ((0, 1), (-1, 1), (0, 255)):
        if black <= low and high <= white:
            scale = np.float32(255 / (white - black))
            return [np.rint((part - np.float32(black)) * scale).astype(np.uint8) for part in parts]
    raise DataError(
        f"The pixels run from {low:g} to {high:g}. They must lie within 0 to 255, 0 to 1, or "
        "-1 to 1. Rescale them."
    )


def as_labels(labels: Array, n_images: int) -> Array:
    """A class for each image, as a whole number or text."""
    if labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all():
        labels = labels.argmax(axis=1) if (labels.sum(axis=1) == 1).all() else labels
    if labels.shape not in ((n_images,), (n_images, 1)):
        raise DataError(
            f"{n_images:,} images need one label each, but the shape is {labels.shape}."
        )
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels).all() and (labels == np.rint(labels)).all()):
            raise DataError("The labels must be classes, but some are missing or are fractions.")
        labels = labels.astype(np.int64)
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, errors="backslashreplace")
    return labels.ravel() if labels.dtype.kind in "biu" else labels.ravel().astype(str)
