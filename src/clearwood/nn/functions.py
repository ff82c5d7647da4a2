"""Operations on several tensors, and activations that look along an axis."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clearwood import losses
from clearwood.nn._arrays import Array, empty
from clearwood.nn.graph import ShapeError, quietly
from clearwood.nn.tensor import Tensor, as_tensor


def concatenate(tensors: Sequence[Any], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    parts = [as_tensor(tensor) for tensor in tensors]
    try:
        ends = np.cumsum([part.shape[axis] for part in parts])
        shape = list(parts[0].shape)
        shape[axis] = int(ends[-1])
        value = empty(tuple(shape), np.result_type(*{part.dtype for part in parts}))
        np.concatenate([part.data for part in parts], axis, out=value)
    except (ValueError, IndexError):
        shapes = ", ".join(map(str, dict.fromkeys(part.shape for part in parts)))
        raise ShapeError(f"Shapes [{shapes}] cannot be joined along axis {axis}.") from None
    return Tensor(
        value, parents=parts, backward=lambda upstream: np.split(upstream, ends[:-1], axis)
    )


def stack(tensors: Sequence[Any], axis: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    return concatenate([as_tensor(tensor).unsqueeze(axis) for tensor in tensors], axis)


def pad(tensor: Any, widths: Sequence[tuple[int, int]], value: float = 0.0) -> Tensor:
    """Surround a tensor with `value`: a pair (before, after) for each axis, as in `np.pad`.

    To crop, slice the tensor.
    """
    tensor = as_tensor(tensor)
    if np.shape(widths) != (tensor.ndim, 2) or np.min(widths) < 0:
        raise ShapeError(
            f"Padding shape {tensor.shape} takes {tensor.ndim} pairs (before, after) of 0 or "
            f"more, not {widths}. To crop, slice the tensor."
        )
    axes = list(zip(tensor.shape, widths, strict=True))
    inside = tuple(slice(before, before + length) for length, (before, _) in axes)
    padded = np.pad(tensor.data, widths, constant_values=value)
    return Tensor(padded, parents=(tensor,), backward=lambda upstream: (upstream[inside],))


def where(condition: Any, chosen: Any, otherwise: Any) -> Tensor:
    """`chosen` where the condition holds, and `otherwise` elsewhere."""
    mask = np.asarray(condition, bool)
    model = chosen if isinstance(chosen, Tensor) else as_tensor(otherwise)
    chosen, otherwise = model._like(chosen), model._like(otherwise)

    def backward(upstream: Array) -> tuple[Array, Array]:
        return np.where(mask, upstream, 0), np.where(mask, 0, upstream)

    try:
        value = np.where(mask, chosen.data, otherwise.data)
    except ValueError:
        shapes = f"{mask.shape}, {chosen.shape} and {otherwise.shape}"
        raise ShapeError(f"Shapes {shapes} do not broadcast for where.") from None
    return Tensor(value, parents=(chosen, otherwise), backward=backward)


def relu(tensor: Any) -> Tensor:
    """max(x, 0)."""
    return as_tensor(tensor).relu()


def leaky_relu(tensor: Any, negative_slope: float = 0.01) -> Tensor:
    """x where it is positive, and negative_slope · x elsewhere."""
    return as_tensor(tensor).leaky_relu(negative_slope)


def tanh(tensor: Any) -> Tensor:
    """The hyperbolic tangent."""
    return as_tensor(tensor).tanh()


def sigmoid(tensor: Any) -> Tensor:
    """1 / (1 + exp(-x))."""
    return as_tensor(tensor).sigmoid()


def gelu(tensor: Any) -> Tensor:
    """x · Φ(x), in the tanh form of Hendrycks and Gimpel (2016), section 2."""
    tensor = as_tensor(tensor)
    inner = math.sqrt(2 / math.pi) * tensor * (1 + 0.044715 * tensor * tensor)
    return 0.5 * tensor * (1 + inner.tanh())


@quietly
def softmax(logits: Any, axis: int = -1) -> Tensor:
    """output[i] = exp(logits[i]) / sum_j exp(logits[j])."""
    logits = as_tensor(logits)
    output = losses.softmax(logits.data.swapaxes(axis, -1)).swapaxes(axis, -1)

    def backward(upstream: Array) -> tuple[Array]:
        # d output[i] / d logits[j] = output[i] · ([i == j] - output[j])
        return (output * (upstream - (upstream * output).sum(axis, keepdims=True)),)

    return Tensor(output, parents=(logits,), backward=backward)


@quietly
def log_softmax(logits: Any, axis: int = -1) -> Tensor:
    """output[i] = logits[i] - log(sum_j exp(logits[j]))."""
    logits = as_tensor(logits)
    output = losses.log_softmax(logits.data.swapaxes(axis, -1)).swapaxes(axis, -1)

    def backward(upstream: Array) -> tuple[Array]:
        # d output[i] / d logits[j] = [i == j] - softmax[j]
        return (upstream - np.exp(output) * upstream.sum(axis, keepdims=True),)

    return Tensor(output, parents=(logits,), backward=backward)
