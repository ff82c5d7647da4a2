"""Convolution and its transpose, on images of shape (batch, height, width, channels).

With the patches of the images as the rows of a matrix P, a convolution is the product P @ W. So
its gradients are a dense layer's: Pᵀ @ upstream for the weights, and upstream @ Wᵀ for the
patches, added up where they overlap. A transposed convolution is that last step run forwards
(Dumoulin and Visin 2016, "A guide to convolution arithmetic", chapter 4).
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clearwood.errors import ParameterError
from clearwood.nn import randomness
from clearwood.nn._arrays import Array, contiguous
from clearwood.nn._channels import as_rows, channel_sums
from clearwood.nn._product import multiply, multiply_into
from clearwood.nn._windows import IMAGE_AXES, Size, Window, pair
from clearwood.nn.graph import ShapeError, quietly
from clearwood.nn.layers import checked_bias, checked_weight
from clearwood.nn.module import Module, Parameter, check_channels
from clearwood.nn.tensor import Tensor, as_tensor


def conv2d(
    images: Any,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
) -> Tensor:
    """Slide `weight`, of shape (height, width, in_channels, out_channels), over the images."""
    weight = checked_weight(weight, "height", "width", "in_channels", "out_channels")
    images = as_tensor(images, weight.dtype)
    window = Window.of(weight.shape[:-2], stride, padding, dilation)
    n_in, n_out = weight.shape[2:]
    check_channels(images, n_in, *IMAGE_AXES)
    biases = checked_bias(bias, n_out, weight.dtype)
    shape = (len(images), *window.positions(images.shape), n_out)
    patches, filters = window.patches(images.data), as_rows(weight.data)
    output = multiply(patches, filters, *(bias.data for bias in biases)).reshape(shape)

    def backward(upstream: Array) -> tuple[Array | None, ...]:
        upstream = contiguous(upstream)
        to_images = to_weight = None
        if images.requires_grad:
            to_images = _spread(upstream, filters, window, images.shape)
        if weight.requires_grad:
            to_weight = multiply(patches.transposed(), as_rows(upstream)).reshape(weight.shape)
        return to_images, to_weight, *(channel_sums(upstream) for _ in biases)

    return Tensor(output, parents=(images, weight, *biases), backward=backward)


@quietly
def conv_transpose2d(
    images: Any,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    dilation: Size = 1,
) -> Tensor:
    """Let each pixel add a copy of `weight`, (height, width, out_channels, in_channels)."""
    weight = checked_weight(weight, "height", "width", "out_channels", "in_channels")
    images = as_tensor(images, weight.dtype)
    window = Window.of(weight.shape[:-2], stride, padding, dilation)
    n_out, n_in = weight.shape[2:]
    check_channels(images, n_in, *IMAGE_AXES)
    biases = checked_bias(bias, n_out, weight.dtype)
    shape = (len(images), *_spread_size(images.shape, window, output_padding), n_out)
    pixels, filters = contiguous(images.data), as_rows(weight.data)
    output = _spread(pixels, filters, window, shape)
    for bias in biases:
        lines = output.reshape(len(output), shape[1], shape[2] * n_out)
        lines += np.tile(bias.data, shape[2])  # Whole lines make for long loops.

    def backward(upstream: Array) -> tuple[Array | None, ...]:
        patches = window.patches(upstream)
        to_images = to_weight = None
        if images.requires_grad:
            to_images = multiply(patches, filters).reshape(images.shape)
        if weight.requires_grad:
            to_weight = multiply(patches.transposed(), as_rows(pixels)).reshape(weight.shape)
        return to_images, to_weight, *(channel_sums(upstream) for _ in biases)

    return Tensor(output, parents=(images, weight, *biases), backward=backward)


def _spread(pixels: Array, filters: Array, window: Window, shape: tuple[int, ...]) -> Array:
    """Images of `shape`, to whose patch at each position that pixel @ filtersᵀ is added."""
    margins = (window.reach(0) - 1 - window.padding[0], window.reach(1) - 1 - window.padding[1])
    if window.stride == (1, 1) and min(margins) >= 0 and shape[3] >= 16:
        # The same sums as a convolution with the filters turned half round, which is faster.
        turned = filters.reshape(-1, shape[3], pixels.shape[3])[::-1].mT
        patches = replace(window, padding=margins).patches(pixels)
        return multiply(patches, as_rows(turned)).reshape(shape)
    padded, patches = window.blank(shape, pixels.dtype)
    side_by_side = shape[3] * (window.size[1] if window.dilation[1] == 1 else 1)
    multiply_into(patches, as_rows(pixels), filters.T, side_by_side, math.prod(pixels.shape[1:3]))
    return window.crop(padded)


def _spread_size(shape: tuple[int, ...], window: Window, output_padding: Size) -> list[int]:
    extra = pair("output_padding", output_padding, at_least=0)
    if extra[0] >= window.stride[0] or extra[1] >= window.stride[1]:
        raise ParameterError(f"output_padding {extra} must be below the stride {window.stride}.")
    spans = [(shape[1 + axis] - 1) * window.stride[axis] + window.reach(axis) for axis in (0, 1)]
    size = [spans[axis] + extra[axis] - 2 * window.padding[axis] for axis in (0, 1)]
    if min(*size, *shape[1:]) < 1:
        raise ShapeError(f"Padding {window.padding} leaves no output from images of shape {shape}.")
    return size


class Conv2d(Module):
    """A convolution. `weight` is (height, width, in_channels, out_channels)."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        bias: bool = True,
    ) -> None:
        self._set_sizes(in_channels=in_channels, out_channels=out_channels)
        size = Window.of(kernel_size, stride, padding, dilation).size
        self.kernel_size, self.stride = kernel_size, stride
        self.padding, self.dilation = padding, dilation
        self.weight, self.bias = _parameters((*size, in_channels, out_channels), out_channels, bias)

    def forward(self, images: Any) -> Tensor:
        return conv2d(images, self.weight, self.bias, self.stride, self.padding, self.dilation)


class ConvTranspose2d(Module):
    """A learnt upsampling. `weight` is (height, width, out_channels, in_channels).

    A side of n pixels becomes (n - 1) · stride + kernel_size - 2 · padding + output_padding.
    """

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        bias: bool = True,
        dilation: Size = 1,
    ) -> None:
        self._set_sizes(in_channels=in_channels, out_channels=out_channels)
        size = Window.of(kernel_size, stride, padding, dilation).size
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding, self.output_padding = padding, output_padding
        self.weight, self.bias = _parameters((*size, out_channels, in_channels), out_channels, bias)

    def forward(self, images: Any) -> Tensor:
        settings = (self.stride, self.padding, self.output_padding, self.dilation)
        return conv_transpose2d(images, self.weight, self.bias, *settings)


def _parameters(
    shape: tuple[int, ...], n_outputs: int, bias: bool
) -> tuple[Parameter, Parameter | None]:
    fan_in = math.prod(shape[:3])
    weight = Parameter(randomness.uniform(shape, fan_in))
    return weight, Parameter(randomness.uniform((n_outputs,), fan_in)) if bias else None
