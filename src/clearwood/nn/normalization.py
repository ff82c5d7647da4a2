"""Layers that standardise their input, then scale and shift it by learnt amounts."""

from typing import Any

import numpy as np

from clearwood._checks import check_number
from clearwood._jit.lanes import lanes, width
from clearwood._jit.team import Part, shared, split
from clearwood.nn._arrays import Array, empty
from clearwood.nn._channels import as_rows, moments
from clearwood.nn._windows import IMAGE_AXES
from clearwood.nn.graph import ShapeError, quietly
from clearwood.nn.module import Buffer, Module, Parameter, check_channels
from clearwood.nn.tensor import Tensor, as_tensor


class _Norm(Module):
    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        self._set_sizes(num_features=num_features)
        check_number("eps", eps, above=0)
        self.eps = eps
        self.weight = Parameter(np.ones(num_features, np.float32))
        self.bias = Parameter(np.zeros(num_features, np.float32))


class LayerNorm(_Norm):
    """Standardise each row over its last axis (Ba et al. 2016)."""

    def forward(self, inputs: Any) -> Tensor:
        inputs = as_tensor(inputs, self.weight.dtype)
        check_channels(inputs, len(self.weight))
        centred = inputs - inputs.mean(-1, keepdims=True)
        variance = (centred * centred).mean(-1, keepdims=True)
        return centred / (variance + self.eps).sqrt() * self.weight + self.bias


class BatchNorm1d(_Norm):
    """Standardise each channel over all other axes (Ioffe and Szegedy 2015, algorithm 1).

    Training uses the batch's mean and variance, and evaluation their running averages.
    """

    _axes: tuple[str, ...] = ()

    def __init__(self, num_features: int, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__(num_features, eps)
        check_number("momentum", momentum, at_least=0, at_most=1)
        self.momentum = momentum
        self.running_mean = Buffer(np.zeros(num_features, np.float32))
        self.running_var = Buffer(np.ones(num_features, np.float32))

    @quietly
    def forward(self, inputs: Any) -> Tensor:
        inputs = as_tensor(inputs, self.weight.dtype)
        check_channels(inputs, len(self.weight), *self._axes)
        if self.training:
            mean, variance = self._measure(inputs)
        else:
            mean, variance = self.running_mean.data, self.running_var.data
        deviation = np.sqrt(variance + self.eps)
        return _batch_norm(inputs, self.weight, self.bias, mean, deviation, self.training)

    def _measure(self, inputs: Tensor) -> tuple[Array, Array]:
        """The mean and variance of a batch, towards which the running averages take a step."""
        rows = as_rows(inputs.data)
        count = len(rows)
        if count < 2:
            raise ShapeError(
                f"Training needs two or more values of each channel, but the input has shape "
                f"{inputs.shape}. Leave out a last batch of one row, or call .eval() to predict."
            )
        # Around a rough mean, the difference of squares below loses no digits.
        rough = rows[:: count // 16 + 1].mean(axis=0)
        shift, square = moments(rows, rough, rows, rough) / count
        mean, variance = rough + shift, np.maximum(square - shift * shift, 0)
        if np.isfinite(variance).all():
            unbiased = variance * count / (count - 1)
            for running, new in ((self.running_mean, mean), (self.running_var, unbiased)):
                running.data = (running.data + self.momentum * (new - running.data)).astype(
                    rows.dtype
                )
        return mean.astype(rows.dtype), variance


class BatchNorm2d(BatchNorm1d):
    """Batch norm of images, of shape (batch, height, width, channels)."""

    _axes = IMAGE_AXES


def _batch_norm(
    inputs: Tensor, weight: Tensor, bias: Tensor, mean: Array, deviation: Array, of_batch: bool
) -> Tensor:
    """weight · (x - mean) / deviation + bias."""
    rows, scale, zero = as_rows(inputs.data), weight.data / deviation, np.zeros_like(mean)
    output = _blend(rows, rows, mean, scale, bias.data, zero)

    def backward(upstream: Array) -> tuple[Array, ...]:
        upstream = as_rows(upstream)
        to_bias, products = moments(upstream, zero, rows, mean)
        to_weight = products / deviation
        # A value also moves its batch's mean and variance, which takes back the part of the
        # gradient that is constant and the part that is proportional to x - mean.
        share = scale / len(rows) if of_batch else zero
        slope, constant = -share * to_weight / deviation, -share * to_bias
        to_inputs = _blend(rows, upstream, mean, slope, constant, scale)
        return to_inputs.reshape(inputs.shape), to_weight, to_bias

    return Tensor(output.reshape(inputs.shape), parents=(inputs, weight, bias), backward=backward)


def _blend(rows: Array, others: Array, *per_channel: Array) -> Array:
    """(rows - mean) · slope + constant + others · scale, given those four for each channel."""
    result, factors = empty(rows.shape, rows.dtype), np.array(per_channel, rows.dtype)
    _blend_rows(split(len(rows), rows.size), rows, others, factors, result)
    return result


@shared
def _blend_rows(part: Part, rows: Array, others: Array, factors: Array, result: Array) -> None:
    n_channels = rows.shape[1]
    mean, slope, constant, scale = factors[0], factors[1], factors[2], factors[3]
    for row in range(part.start, part.stop):
        for start in range(0, n_channels, width(rows)):
            channels = lanes(start, n_channels)
            line = (rows[row, channels] - mean[channels]) * slope[channels] + constant[channels]
            result[row, channels] = line + others[row, channels] * scale[channels]
