"""A window that slides over a batch of images, seen as a matrix with a row for each position."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from clearwood._checks import check_number
from clearwood._jit import inline
from clearwood._jit.team import Part, shared, split
from clearwood.errors import ParameterError
from clearwood.nn._arrays import Array, contiguous, empty, zeros
from clearwood.nn._product import Matrix
from clearwood.nn.graph import ShapeError

Pair = tuple[int, int]
Size = int | Pair
IMAGE_AXES = ("batch", "height", "width")


def pair(name: str, size: Any, at_least: int = 1) -> Pair:
    """A setting for the height and the width, from one number or two."""
    sizes = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sizes) != 2:
        raise ParameterError(f"{name} must be a number or a pair (height, width), not {size!r}.")
    for length in sizes:
        if type(length) is not int or length < at_least:
            check_number(name, length, at_least=at_least, whole=True)
    return int(sizes[0]), int(sizes[1])


@dataclass(frozen=True)
class Window:
    """Each field holds a number for the height and one for the width."""

    size: Pair
    stride: Pair
    padding: Pair
    dilation: Pair

    @classmethod
    def of(cls, size: Any, stride: Size, padding: Size | str, dilation: Size = 1) -> "Window":
        size, stride = pair("kernel_size", size), pair("stride", stride)
        window = cls(size, stride, (0, 0), pair("dilation", dilation))
        if padding == "same":
            if stride != (1, 1) or not window.reach(0) % 2 == window.reach(1) % 2 == 1:
                raise ParameterError('padding="same" needs a stride of 1 and an odd kernel_size.')
            padding = (window.reach(0) // 2, window.reach(1) // 2)
        return replace(window, padding=pair("padding", padding, at_least=0))

    def reach(self, axis: int) -> int:
        """The pixels from the window's first tap to its last."""
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def positions(self, shape: tuple[int, ...]) -> Pair:
        """How many times the window fits down and across images of this shape."""
        down, across = (
            (shape[1 + axis] + 2 * self.padding[axis] - self.reach(axis)) // self.stride[axis] + 1
            for axis in (0, 1)
        )
        if min(down, across, *shape[1:]) < 1:
            looks_first = shape[1] < self.reach(0) <= min(shape[2:])
            raise ShapeError(
                f"A window of {self.reach(0)} × {self.reach(1)} does not fit in images of shape "
                f"{shape}, read as (batch, height, width, channels), with padding {self.padding}."
                + " If channels come first, pass input.transpose(0, 2, 3, 1)."
                * looks_first
            )
        return down, across

    def patches(self, images: Array, fill: float = 0.0) -> Matrix:
        """A row for each position, and in it the window's pixels with their channels."""
        images = contiguous(images)
        if not any(self.padding):
            return self._matrix(images)
        padded = empty(self._padded(images.shape, 1), images.dtype)
        _pad(
            split(len(images), padded.size), _lines(images), _lines(padded), padded.dtype.type(fill)
        )
        return self._matrix(padded)

    def blank(self, shape: tuple[int, ...], dtype: Any) -> tuple[Array, Matrix]:
        """Padded images of zeros, and their patches, through which they can be added to."""
        padded = zeros(self._padded(shape, 1), dtype)
        return padded, self._matrix(padded)

    def crop(self, padded: Array) -> Array:
        """The images without their padding."""
        if not any(self.padding):
            return padded
        images = empty(self._padded(padded.shape, -1), padded.dtype)
        _crop(split(len(images), images.size), _lines(padded), _lines(images))
        return images

    def _padded(self, shape: tuple[int, ...], sign: int) -> tuple[int, ...]:
        top, left = self.padding
        return shape[0], shape[1] + 2 * sign * top, shape[2] + 2 * sign * left, shape[3]

    def _matrix(self, padded: Array) -> Matrix:
        return Matrix(padded.reshape(-1), *_offsets(self, padded.shape))


@lru_cache(maxsize=64)
def _offsets(window: Window, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Where each patch starts in the flat images, and where each of its numbers lies from there."""
    n_images, height, across, pixel = shape
    line = across * pixel
    tops = np.arange(0, height - window.reach(0) + 1, window.stride[0]) * line
    lefts = np.arange(0, across - window.reach(1) + 1, window.stride[1]) * pixel
    corners = _all_sums(np.arange(n_images) * (height * line), tops, lefts)
    downs = np.arange(0, window.reach(0), window.dilation[0]) * line
    acrosses = np.arange(0, window.reach(1), window.dilation[1]) * pixel
    return corners, _all_sums(downs, acrosses, np.arange(pixel))


def _all_sums(outer: Array, middle: Array, inner: Array) -> Array:
    return np.add.outer(outer, np.add.outer(middle, inner).ravel()).ravel()


def _lines(images: Array) -> Array:
    """The images as (batch, height, the numbers of a line)."""
    return images.reshape(*images.shape[:2], images.shape[2] * images.shape[3])


@shared
def _pad(part: Part, images: Array, padded: Array, fill: float) -> None:
    (_, height, length), (_, padded_height, padded_length) = images.shape, padded.shape
    top, left = (padded_height - height) // 2, (padded_length - length) // 2
    for image in range(part.start, part.stop):
        for row in range(padded_height):
            line = padded[image, row]
            if top <= row < top + height:
                _fill(line[:left], fill)
                _copy(images[image, row - top], line[left:])
                _fill(line[left + length :], fill)
            else:
                _fill(line, fill)


@shared
def _crop(part: Part, padded: Array, images: Array) -> None:
    _, height, length = images.shape
    top, left = (padded.shape[1] - height) // 2, (padded.shape[2] - length) // 2
    for image in range(part.start, part.stop):
        for row in range(height):
            _copy(padded[image, top + row][left : left + length], images[image, row])


@inline
def _fill(line: Array, value: float) -> None:
    for index in range(len(line)):
        line[index] = value


@inline
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]
