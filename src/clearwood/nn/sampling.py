"""Reading images between their pixels: spatial transformers, RoIAlign and resizing."""

import math
from typing import Any

import numpy as np

from clearwood._checks import check_choice, check_number
from clearwood._jit import inline, kernel
from clearwood._jit import lanes as vectors
from clearwood.errors import DataError
from clearwood.nn._arrays import Array, contiguous, empty, zeros
from clearwood.nn._windows import IMAGE_AXES, Size, pair
from clearwood.nn.graph import ShapeError
from clearwood.nn.module import Module, check_channels
from clearwood.nn.pooling import avg_pool2d
from clearwood.nn.tensor import Tensor, as_tensor


def affine_grid(theta: Any, size: Size, align_corners: bool = False) -> Tensor:
    """theta @ (x, y, 1) for each pixel of an output of `size`, whose sides run from -1 to 1.

    Jaderberg et al. (2015), "Spatial transformer networks", equation 1.
    theta: (batch, 2, 3). size: (height, width). The grid is (batch, height, width, 2).
    """
    theta = as_tensor(theta)
    if theta.shape[1:] != (2, 3):
        raise ShapeError(f"affine_grid needs theta of shape (batch, 2, 3), not {theta.shape}.")
    height, width = pair("size", size)
    down, across = ((2 * np.arange(n) + 1 - n) / max(1, n - align_corners) for n in (height, width))
    points = np.stack([*np.meshgrid(across, down), np.ones((height, width))], axis=-1)
    return (points.reshape(-1, 3) @ theta.transpose(0, 2, 1)).reshape(-1, height, width, 2)


def grid_sample(
    images: Any, grid: Any, padding_mode: str = "zeros", align_corners: bool = False
) -> Tensor:
    """Read each image at its points (x, y) of `grid`, where its sides run from -1 to 1."""
    images = as_tensor(images)
    grid = as_tensor(grid, images.dtype)
    check_channels(images, None, *IMAGE_AXES)
    check_channels(grid, 2, *IMAGE_AXES)
    sides = np.tile(images.shape[2:0:-1], (grid.shape[2], 1))  # Whole lines make for long loops.
    points = grid * ((sides - align_corners) / 2) + (sides - 1) / 2
    return bilinear_sample(images, points, padding_mode=padding_mode)


def bilinear_sample(
    images: Any, points: Any, image_index: Any = None, padding_mode: str = "zeros"
) -> Tensor:
    """Blend the four pixels around each point (x, y). The first pixel's centre is at (0, 0).

    points: (n_groups, ..., 2). Group i reads image `image_index[i]`, by default image i. The
    result is (n_groups, ..., channels). Beyond the edge lie "zeros", or the nearest "border".
    """
    check_choice("padding_mode", padding_mode, ("zeros", "border"))
    images = as_tensor(images)
    points = as_tensor(points, images.dtype)
    check_channels(images, None, *IMAGE_AXES)
    check_channels(points, 2)
    owners = np.arange(len(images)) if image_index is None else np.array(image_index, np.intp)
    if points.ndim < 2 or owners.shape != points.shape[:1]:
        raise ShapeError(f"Points of shape {points.shape} do not pair with {owners.size} images.")
    if ((owners < 0) | (owners >= len(images))).any():
        raise DataError(f"image_index must lie between 0 and {len(images) - 1}.")
    given = contiguous(points.data).reshape(len(points), math.prod(points.shape[1:-1]), 2)
    sides = np.tile(np.array(images.shape[2:0:-1], images.dtype), (given.shape[1], 1))
    places = np.clip(given, 0, sides - 1) if padding_mode == "border" else given
    pixels = contiguous(images.data)
    output = empty((*places.shape[:2], images.shape[3]), images.dtype)
    _sample(pixels, owners, places, output)

    def backward(upstream: Array) -> tuple[Array | None, ...]:
        upstream = contiguous(upstream).reshape(output.shape)
        to_images = to_points = None
        if images.requires_grad:
            to_images = zeros(images.shape, images.dtype)
            _gradient_of_images(to_images, owners, places, upstream)
        if points.requires_grad:
            to_points = empty(places.shape, images.dtype)
            _gradient_of_points(pixels, owners, places, upstream, to_points)
            to_points = (to_points * (places == given)).reshape(points.shape)
        return to_images, to_points

    shape = (*points.shape[:-1], images.shape[3])
    return Tensor(output.reshape(shape), parents=(images, points), backward=backward)


def roi_align(
    features: Any,
    boxes: Any,
    image_index: Any,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 2,
) -> Tensor:
    """Cut each box into bins, and average sampling_ratio² bilinear samples in each.

    He et al. (2017), "Mask R-CNN", section 3. boxes: (n, 4) as left, top, right, bottom, where
    the first pixel spans 0 to 1; `spatial_scale` turns them into the pixels of `features`. Box i
    lies in image `image_index[i]`. The result is (n, height, width, channels).
    """
    check_number("sampling_ratio", sampling_ratio, at_least=1, whole=True)
    boxes = np.asarray(boxes, float) * spatial_scale - 0.5
    if boxes.shape[1:] != (4,):
        raise ShapeError(f"roi_align needs boxes of shape (n, 4), not {boxes.shape}.")
    down, across = (side * sampling_ratio for side in pair("output_size", output_size))
    shares = np.meshgrid((np.arange(across) + 0.5) / across, (np.arange(down) + 0.5) / down)
    low, high = boxes[:, None, None, :2], boxes[:, None, None, 2:]
    points = low + np.stack(shares, axis=-1) * (high - low)
    samples = bilinear_sample(features, points, image_index, padding_mode="border")
    return samples if sampling_ratio == 1 else avg_pool2d(samples, sampling_ratio)


def interpolate(images: Any, size: Size, mode: str = "nearest") -> Tensor:
    """Resize to (height, width), by the "nearest" pixel, "bilinear" blending or "area" means."""
    check_choice("mode", mode, ("nearest", "bilinear", "area"))
    images = as_tensor(images)
    check_channels(images, None, *IMAGE_AXES)
    n_images, old_height, old_width, n_channels = images.shape
    height, width = pair("size", size)
    # Each way of resizing acts on the two axes apart, as a matrix on each.
    lines = images.reshape(n_images, old_height, old_width * n_channels)
    lines = _resizing(old_height, height, mode) @ lines
    return _resizing(old_width, width, mode) @ lines.reshape(
        n_images, height, old_width, n_channels
    )


def _resizing(old: int, new: int, mode: str) -> Array:
    """The share of each old pixel in each new one, shape (new, old)."""
    source, target = np.arange(old), np.arange(new)[:, np.newaxis]
    if mode == "nearest":
        return source == target * old // new
    if mode == "bilinear":
        centre = np.clip((target + 0.5) * old / new - 0.5, 0, old - 1)
        return np.maximum(0, 1 - np.abs(source - centre))
    overlaps = ((source + 1) * new > target * old) & (source * new < (target + 1) * old)
    return overlaps / overlaps.sum(axis=1, keepdims=True)


class Upsample(Module):
    """Enlarge images by a whole factor, by the "nearest" pixel or "bilinear" blending."""

    def __init__(self, *, scale_factor: int, mode: str = "nearest") -> None:
        self._set_sizes(scale_factor=scale_factor)
        check_choice("mode", mode, ("nearest", "bilinear"))
        self.scale_factor, self.mode = scale_factor, mode

    def forward(self, images: Any) -> Tensor:
        images = as_tensor(images)
        check_channels(images, None, *IMAGE_AXES)
        height, width = (side * self.scale_factor for side in images.shape[1:3])
        return interpolate(images, (height, width), self.mode)


class AdaptiveAvgPool2d(Module):
    """Means over windows that are chosen to give `output_size`, whatever the input's size."""

    _shown = ("output_size",)

    def __init__(self, output_size: Size) -> None:
        self.output_size = pair("output_size", output_size)

    def forward(self, images: Any) -> Tensor:
        return interpolate(images, self.output_size, "area")


@inline
def _neighbours(place: float, length: int) -> Any:
    """The pixel on either side of a place, each with its share and the slope of that share.

    One that lies outside the image gets 0 for both, which spares the loops below a branch.
    """
    place = place if -1 <= place < length else -2.0
    before = math.floor(place)
    first, second = 1.0 * (before >= 0), 1.0 * ((before >= -1) & (before < length - 1))
    return (
        (np.uintp(max(before, 0)), first * (before + 1 - place), -first),
        (np.uintp(min(max(before + 1, 0), length - 1)), second * (place - before), second),
    )


@kernel
def _sample(images: Array, owners: Array, places: Array, output: Array) -> None:
    height, width, n_channels = images.shape[1:]
    for group, owner in enumerate(owners):
        image = images[owner]
        for point in range(places.shape[1]):
            x, y = places[group, point, 0], places[group, point, 1]
            rows, columns = _neighbours(y, height), _neighbours(x, width)
            for start in range(0, n_channels, vectors.width(image)):
                channels = vectors.lanes(start, n_channels)
                total = vectors.zeros(image, channels)
                for row, down, _ in rows:
                    for column, across, _ in columns:
                        total += image.dtype.type(down * across) * image[row, column, channels]
                output[group, point, channels] = total
            if math.isnan(x + y):
                output[group, point, 0] = np.nan


@kernel
def _gradient_of_images(gradient: Array, owners: Array, places: Array, upstream: Array) -> None:
    height, width, n_channels = gradient.shape[1:]
    for group, owner in enumerate(owners):
        image = gradient[owner]
        for point in range(places.shape[1]):
            x, y = places[group, point, 0], places[group, point, 1]
            rows, columns = _neighbours(y, height), _neighbours(x, width)
            for start in range(0, n_channels, vectors.width(image)):
                channels = vectors.lanes(start, n_channels)
                pull = upstream[group, point, channels]
                for row, down, _ in rows:
                    for column, across, _ in columns:
                        image[row, column, channels] += image.dtype.type(down * across) * pull


@kernel
def _gradient_of_points(
    images: Array, owners: Array, places: Array, upstream: Array, gradient: Array
) -> None:
    height, width, n_channels = images.shape[1:]
    for group, owner in enumerate(owners):
        image = images[owner]
        for point in range(places.shape[1]):
            x, y = places[group, point, 0], places[group, point, 1]
            rows, columns = _neighbours(y, height), _neighbours(x, width)
            along_x = along_y = 0.0
            for channel in range(n_channels):
                for row, down, slope_down in rows:
                    for column, across, slope_across in columns:
                        pull = image[row, column, channel] * upstream[group, point, channel]
                        along_x += pull * down * slope_across
                        along_y += pull * slope_down * across
            gradient[group, point, 0], gradient[group, point, 1] = along_x, along_y
