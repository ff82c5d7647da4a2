"""The dense layer, embeddings, dropout, and activations as layers."""

import math
from typing import Any

import numpy as np

from clearwood._checks import check_number
from clearwood.errors import DataError
from clearwood.nn import functions, randomness
from clearwood.nn._arrays import Array, empty
from clearwood.nn._channels import as_rows, channel_sums
from clearwood.nn._product import matmul
from clearwood.nn.graph import ShapeError, quietly
from clearwood.nn.module import Module, Parameter, check_channels
from clearwood.nn.tensor import Tensor, as_tensor


@quietly
def linear(inputs: Any, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """inputs @ weight + bias, for inputs (..., n_in), weight (n_in, n_out) and bias (n_out,)."""
    weight = checked_weight(weight, "in_features", "out_features")
    inputs = as_tensor(inputs, weight.dtype)
    check_channels(inputs, len(weight))
    rows = as_rows(inputs.data)
    biases = checked_bias(bias, weight.shape[1], weight.dtype)
    output = matmul(rows, weight.data, *(bias.data for bias in biases))

    def backward(upstream: Array) -> tuple[Array | None, ...]:
        upstream = as_rows(upstream)
        return (
            matmul(upstream, weight.data.T).reshape(inputs.shape) if inputs.requires_grad else None,
            matmul(rows.T, upstream) if weight.requires_grad else None,
            *(channel_sums(upstream) for _ in biases),
        )

    output = output.reshape(*inputs.shape[:-1], weight.shape[1])
    return Tensor(output, parents=(inputs, weight, *biases), backward=backward)


def checked_weight(weight: Any, *axes: str) -> Tensor:
    weight = as_tensor(weight)
    if weight.ndim != len(axes) or not weight.data.size:
        raise ShapeError(f"The weight must have shape ({', '.join(axes)}), not {weight.shape}.")
    return weight


def checked_bias(bias: Tensor | None, n_outputs: int, dtype: Any) -> list[Tensor]:
    """A list of the bias, or an empty one."""
    if bias is None:
        return []
    bias = as_tensor(bias, dtype)
    if bias.shape != (n_outputs,):
        raise ShapeError(f"The bias must have shape ({n_outputs},), not {bias.shape}.")
    return [bias]


class Linear(Module):
    """x @ weight + bias on the last axis. `weight` is (in_features, out_features)."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        self._set_sizes(in_features=in_features, out_features=out_features)
        self.weight = Parameter(randomness.uniform((in_features, out_features), in_features))
        self.bias = Parameter(randomness.uniform((out_features,), in_features)) if bias else None

    def forward(self, inputs: Any) -> Tensor:
        return linear(inputs, self.weight, self.bias)


class Embedding(Module):
    """A learnt vector for each integer: indices (...) give (..., embedding_dim)."""

    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        self._set_sizes(num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        shape = (num_embeddings, embedding_dim)
        self.weight = Parameter(randomness.own.generator.standard_normal(shape, np.float32))

    def forward(self, indices: Any) -> Tensor:
        indices = np.asarray(indices)
        if indices.dtype.kind not in "iu":
            raise DataError(f"Embedding takes a plain array of integers, not {indices.dtype}.")
        if (wrong := indices[(indices < 0) | (indices >= len(self.weight))]).size:
            raise DataError(f"Embedding has rows 0 to {len(self.weight) - 1}, not {wrong[0]}.")
        return self.weight[indices]


class Dropout(Module):
    """In training, zero each number with probability p, and scale the rest to keep the mean."""

    _shown = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        check_number("p", p, at_least=0, below=1)
        self.p = p

    def forward(self, inputs: Any) -> Tensor:
        inputs = as_tensor(inputs)
        if not self.training or self.p == 0:
            return inputs
        shape = self._mask_shape(inputs)
        # 16 random bits for each number are plenty, and far cheaper than a random float.
        size = math.prod(shape)
        bits = randomness.own.generator.bit_generator.random_raw(size // 4 + 1).view(np.uint16)
        kept = bits[:size].reshape(shape) >= int(self.p * 2**16)
        mask = empty(shape, inputs.dtype)
        mask[...] = kept
        mask *= 1 / (1 - self.p)
        return inputs * mask

    def _mask_shape(self, inputs: Tensor) -> tuple[int, ...]:
        return inputs.shape


class Dropout2d(Dropout):
    """Dropout of whole channels of an image."""

    def _mask_shape(self, inputs: Tensor) -> tuple[int, ...]:
        check_channels(inputs, None, "batch", "height", "width")
        return len(inputs), 1, 1, inputs.shape[3]


class Flatten(Module):
    """One row for each item of the batch."""

    def forward(self, inputs: Any) -> Tensor:
        return as_tensor(inputs).flatten(1)


class Identity(Module):
    """The input as it is."""

    forward = staticmethod(as_tensor)


class ReLU(Module):
    """max(x, 0)."""

    forward = staticmethod(functions.relu)


class Tanh(Module):
    """The hyperbolic tangent."""

    forward = staticmethod(functions.tanh)


class Sigmoid(Module):
    """1 / (1 + exp(-x))."""

    forward = staticmethod(functions.sigmoid)


class GELU(Module):
    """x · Φ(x), in its tanh form."""

    forward = staticmethod(functions.gelu)


class Softmax(Module):
    """Probabilities along the last axis. For a loss, give `cross_entropy` the logits instead."""

    forward = staticmethod(functions.softmax)


class LeakyReLU(Module):
    """x where it is positive, and negative_slope · x elsewhere."""

    _shown = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01) -> None:
        check_number("negative_slope", negative_slope)
        self.negative_slope = negative_slope

    def forward(self, inputs: Any) -> Tensor:
        return functions.leaky_relu(inputs, self.negative_slope)
