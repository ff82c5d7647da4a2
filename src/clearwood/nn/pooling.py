"""The largest or the mean value of each window, channel by channel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clearwood._jit.lanes import lanes, width, zeros
from clearwood._jit.simd import where
from clearwood._jit.team import Part, shared, split
from clearwood.errors import ParameterError
from clearwood.nn._arrays import Array, contiguous, empty
from clearwood.nn._channels import as_rows
from clearwood.nn._product import Matrix
from clearwood.nn._windows import IMAGE_AXES, Size, Window
from clearwood.nn.module import Module, check_channels
from clearwood.nn.tensor import Tensor, as_tensor


def max_pool2d(
    images: Any, kernel_size: Size, stride: Size | None = None, padding: Size = 0
) -> Tensor:
    """The largest value of each window. Of equal ones, the first gets all the gradient."""
    images = as_tensor(images)
    window, output = _prepare(images, kernel_size, stride, padding)
    patches = window.patches(images.data, fill=-np.inf)
    _slide(_largest, patches, output)

    def backward(upstream: Array) -> tuple[Array]:
        gradient, shares = window.blank(images.shape, images.dtype)
        _slide(_give_to_largest, shares, contiguous(upstream), output, whole=(patches.values,))
        return (window.crop(gradient),)

    return Tensor(output, parents=(images,), backward=backward)


def avg_pool2d(
    images: Any, kernel_size: Size, stride: Size | None = None, padding: Size = 0
) -> Tensor:
    """The mean of each window, in which padding counts as zeros."""
    images = as_tensor(images)
    window, output = _prepare(images, kernel_size, stride, padding)
    _slide(_mean, window.patches(images.data), output)

    def backward(upstream: Array) -> tuple[Array]:
        gradient, shares = window.blank(images.shape, images.dtype)
        _slide(_give_to_all, shares, contiguous(upstream))
        return (window.crop(gradient),)

    return Tensor(output, parents=(images,), backward=backward)


class _Pool(Module):
    _shown = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        _window(kernel_size, stride, padding)
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding


class MaxPool2d(_Pool):
    """The largest value of each window. By default, windows lie edge to edge."""

    def forward(self, images: Any) -> Tensor:
        return max_pool2d(images, self.kernel_size, self.stride, self.padding)


class AvgPool2d(_Pool):
    """The mean of each window. By default, windows lie edge to edge."""

    def forward(self, images: Any) -> Tensor:
        return avg_pool2d(images, self.kernel_size, self.stride, self.padding)


def _window(size: Size, stride: Size | None, padding: Size) -> Window:
    window = Window.of(size, size if stride is None else stride, padding)
    if any(2 * window.padding[axis] > window.size[axis] for axis in (0, 1)):
        raise ParameterError(f"padding {padding} must be at most half of kernel_size {size}.")
    return window


def _prepare(
    images: Tensor, size: Size, stride: Size | None, padding: Size
) -> tuple[Window, Array]:
    check_channels(images, None, *IMAGE_AXES)
    window = _window(size, stride, padding)
    shape = (len(images), *window.positions(images.shape), images.shape[3])
    return window, empty(shape, images.dtype)


def _slide(
    loop: Callable[..., None], patches: Matrix, *pooled: Array, whole: tuple[Array, ...] = ()
) -> None:
    """Run a loop over all windows, with each image on one thread."""
    _, down, across, n_channels = pooled[0].shape
    taps = patches.columns[::n_channels].copy()
    parts = split(len(patches.rows), pooled[0].size * len(taps), unit=down * across)
    loop(parts, patches.values, patches.rows, taps, *map(as_rows, pooled), *whole)


# In these loops, a window's pixels start at `corners[row] + taps` in the flat images.


@shared
def _largest(part: Part, images: Array, corners: Array, taps: Array, output: Array) -> None:
    n_channels = output.shape[1]
    for row in range(part.start, part.stop):
        corner = corners[row]
        for start in range(0, n_channels, width(images)):
            best = images[lanes(corner + start, corner + n_channels)]
            for tap in taps[1:]:
                value = images[lanes(corner + tap + start, corner + tap + n_channels)]
                # A NaN wins and stays, so that it cannot go unseen.
                best = where(value == value, where(value > best, value, best), value)
            output[row, lanes(start, n_channels)] = best


@shared
def _give_to_largest(
    part: Part,
    gradient: Array,
    corners: Array,
    taps: Array,
    upstream: Array,
    output: Array,
    images: Array,
) -> None:
    n_channels = output.shape[1]
    for row in range(part.start, part.stop):
        corner = corners[row]
        for start in range(0, n_channels, width(images)):
            channels = lanes(start, n_channels)
            best, left = output[row, channels], upstream[row, channels]
            for tap in taps:
                pixel = lanes(corner + tap + start, corner + tap + n_channels)
                given = where(images[pixel] == best, left, zeros(images, pixel))
                gradient[pixel] += given
                left = left - given


@shared
def _mean(part: Part, images: Array, corners: Array, taps: Array, output: Array) -> None:
    n_channels = output.shape[1]
    for row in range(part.start, part.stop):
        corner = corners[row]
        for start in range(0, n_channels, width(images)):
            total = zeros(images, lanes(start, n_channels))
            for tap in taps:
                total += images[lanes(corner + tap + start, corner + tap + n_channels)]
            output[row, lanes(start, n_channels)] = total / len(taps)


@shared
def _give_to_all(part: Part, gradient: Array, corners: Array, taps: Array, upstream: Array) -> None:
    n_channels = upstream.shape[1]
    for row in range(part.start, part.stop):
        corner = corners[row]
        for start in range(0, n_channels, width(gradient)):
            share = upstream[row, lanes(start, n_channels)] / len(taps)
            for tap in taps:
                gradient[lanes(corner + tap + start, corner + tap + n_channels)] += share
