"""A window that slides over a batch of images, seen as a matrix with a row for each position."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearwood._checks import check_number
from clearwood.errors import ParameterError
from clearwood.nn._arrays import Array, contiguous, zeros
from clearwood.nn._product import Matrix
from clearwood.nn.functions import pad_array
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


@dataclass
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
        window.padding = pair("padding", padding, at_least=0)
        return window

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
        if not any(self.padding):
            return self._matrix(contiguous(images))
        rows, columns = self.padding
        widths = ((0, 0), (rows, rows), (columns, columns), (0, 0))
        return self._matrix(pad_array(images, widths, fill)[0])

    def blank(self, shape: tuple[int, ...], dtype: Any) -> tuple[Array, Matrix]:
        """Images of zeros, and their patches, through which they can be added to."""
        (n_images, height, width, n_channels), (top, left) = shape, self.padding
        padded = zeros((n_images, height + 2 * top, width + 2 * left, n_channels), dtype)
        return padded[:, top : top + height, left : left + width], self._matrix(padded)

    def _matrix(self, padded: Array) -> Matrix:
        n_images, height, width, pixel = padded.shape
        line = width * pixel
        tops = np.arange(0, height - self.reach(0) + 1, self.stride[0]) * line
        lefts = np.arange(0, width - self.reach(1) + 1, self.stride[1]) * pixel
        corners = _all_sums(np.arange(n_images) * (height * line), tops, lefts)
        downs = np.arange(0, self.reach(0), self.dilation[0]) * line
        acrosses = np.arange(0, self.reach(1), self.dilation[1]) * pixel
        return Matrix(padded.reshape(-1), corners, _all_sums(downs, acrosses, np.arange(pixel)))


def _all_sums(outer: Array, middle: Array, inner: Array) -> Array:
    return np.add.outer(outer, np.add.outer(middle, inner).ravel()).ravel()
