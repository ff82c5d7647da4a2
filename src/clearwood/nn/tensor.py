"""`Tensor`: an array whose arithmetic can be differentiated.

Each operation computes its value and says, right beside it, how the gradient of that value
(`upstream`) becomes the gradients of its inputs. graph.py does the rest, broadcasting included.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clearwood import losses
from clearwood.errors import ClearwoodError, DataError
from clearwood.nn._arrays import Array, contiguous, elementwise, zeros
from clearwood.nn._loops import add_rows, rectify
from clearwood.nn._product import matmul
from clearwood.nn.graph import Backward, Node, ShapeError, quietly

Axis = int | tuple[int, ...] | None
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Tensor(Node):
    """An array of float32 or float64 in `data`, and after `backward()` its gradient in `grad`.

    A NumPy array of either type is used as it is. Anything else becomes float32.
    """

    __slots__ = ()
    __array_ufunc__ = None  # So that `array * tensor` comes here and is recorded.

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        *,
        parents: Sequence["Tensor"] = (),
        backward: Backward | None = None,
    ) -> None:
        if type(data) is not np.ndarray or data.dtype not in _FLOATS:
            exact = getattr(data, "dtype", np.dtype(np.float32)) == np.float64
            data = _numbers(data, np.float64 if exact else np.float32)
        super().__init__(data, requires_grad, parents, backward)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    def item(self) -> float:
        """The one number in the tensor."""
        return self.data.item()

    def detach(self) -> "Tensor":
        """The same array, cut off from the graph."""
        return Tensor(self.data)

    def __repr__(self) -> str:
        numbers = np.array2string(self.data, separator=", ", prefix="Tensor(")
        return f"Tensor({numbers}{', requires_grad=True' if self.requires_grad else ''})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> float:
        return self.item()

    # Arithmetic

    def __add__(self, other: Any) -> "Tensor":
        other = self._like(other)
        value = _combine(np.add, self, other)
        return Tensor(value, parents=(self, other), backward=lambda upstream: (upstream, upstream))

    def __sub__(self, other: Any) -> "Tensor":
        other = self._like(other)
        value = _combine(np.subtract, self, other)
        return Tensor(value, parents=(self, other), backward=lambda upstream: (upstream, -upstream))

    def __mul__(self, other: Any) -> "Tensor":
        other = self._like(other)

        def backward(upstream: Array) -> tuple[Array | None, ...]:
            return (
                elementwise(np.multiply, upstream, other.data) if self.requires_grad else None,
                elementwise(np.multiply, upstream, self.data) if other.requires_grad else None,
            )

        return Tensor(_combine(np.multiply, self, other), parents=(self, other), backward=backward)

    def __truediv__(self, other: Any) -> "Tensor":
        other = self._like(other)
        value = _combine(np.divide, self, other)

        def backward(upstream: Array) -> tuple[Array | None, ...]:
            share = upstream / other.data
            return share, -share * value if other.requires_grad else None

        return Tensor(value, parents=(self, other), backward=backward)

    @quietly
    def __pow__(self, exponent: Any) -> "Tensor":
        power = self._like(exponent)
        value = _combine(np.power, self, power) if exponent is power else self.data**power.data

        def backward(upstream: Array) -> tuple[Array | None, ...]:
            # x⁰ is flat in x and 0ⁿ in n, where the general formulas would give 0 · ∞.
            base, n = self.data, power.data
            return (
                upstream * n * base ** np.where(n == 0, 1, n - 1) if self.requires_grad else None,
                upstream * value * np.log(base + (base == 0)) if power.requires_grad else None,
            )

        return Tensor(value, parents=(self, power), backward=backward)

    @quietly
    def __matmul__(self, other: Any) -> "Tensor":
        other = self._like(other)
        try:
            if self.shape[-1] != other.shape[max(-2, -other.ndim)]:
                raise ValueError
            np.broadcast_shapes(self.shape[:-2], other.shape[:-2])
        except (ValueError, IndexError):
            raise ShapeError(f"Shapes {self.shape} and {other.shape} do not fit for @.") from None
        if other.ndim == 1:
            return (self @ other.unsqueeze(1)).squeeze(-1)
        if self.ndim == 1:
            return (self.unsqueeze(0) @ other).squeeze(-2)
        plain = self.ndim == other.ndim == 2 and self.dtype == other.dtype
        times: Any = matmul if plain else np.matmul

        def backward(upstream: Array) -> tuple[Array | None, ...]:
            return (
                times(upstream, other.data.mT) if self.requires_grad else None,
                times(self.data.mT, upstream) if other.requires_grad else None,
            )

        return Tensor(times(self.data, other.data), parents=(self, other), backward=backward)

    def __neg__(self) -> "Tensor":
        return self * -1

    def __rsub__(self, other: Any) -> "Tensor":
        return self._like(other) - self

    def __rtruediv__(self, other: Any) -> "Tensor":
        return self._like(other) / self

    def __rpow__(self, other: Any) -> "Tensor":
        return self._like(other) ** self

    def __rmatmul__(self, other: Any) -> "Tensor":
        return self._like(other) @ self

    __radd__, __rmul__ = __add__, __mul__

    # `weight -= rate * weight.grad` must change the tensor that the network holds.

    def __iadd__(self, other: Any) -> "Tensor":
        return self._becomes(self + other)

    def __isub__(self, other: Any) -> "Tensor":
        return self._becomes(self - other)

    def __imul__(self, other: Any) -> "Tensor":
        return self._becomes(self * other)

    def __itruediv__(self, other: Any) -> "Tensor":
        return self._becomes(self / other)

    def _becomes(self, result: "Tensor") -> "Tensor":
        """Parameters, buffers and leaves with a gradient change. Any other tensor is replaced."""
        if type(self) is Tensor and (self._backward or not self.requires_grad):
            return result
        if result.requires_grad:
            raise ClearwoodError(
                "A parameter or a leaf can change in place only under nn.no_grad(). To record the "
                "operation, write a = a + b in place of a += b."
            )
        if result.shape != self.shape:
            raise ShapeError(f"Shape {self.shape} cannot become {result.shape} in place.")
        self.data = result.data.astype(self.dtype, copy=False)
        return self

    # Comparisons give plain arrays.

    __hash__ = Node.__hash__

    def __eq__(self, other: Any) -> Any:
        return self.data == np.asarray(other)

    def __ne__(self, other: Any) -> Any:
        return self.data != np.asarray(other)

    def __lt__(self, other: Any) -> Array:
        return self.data < np.asarray(other)

    def __le__(self, other: Any) -> Array:
        return self.data <= np.asarray(other)

    def __gt__(self, other: Any) -> Array:
        return self.data > np.asarray(other)

    def __ge__(self, other: Any) -> Array:
        return self.data >= np.asarray(other)

    # Functions of each number

    @quietly
    def exp(self) -> "Tensor":
        value = np.exp(self.data)
        return self._gives(value, lambda upstream: upstream * value)

    @quietly
    def log(self) -> "Tensor":
        return self._gives(np.log(self.data), lambda upstream: upstream / self.data)

    @quietly
    def sqrt(self) -> "Tensor":
        value = np.sqrt(self.data)
        return self._gives(value, lambda upstream: upstream / (2 * value))

    def abs(self) -> "Tensor":
        return self._gives(np.abs(self.data), lambda upstream: upstream * np.sign(self.data))

    __abs__ = abs

    def sin(self) -> "Tensor":
        return self._gives(np.sin(self.data), lambda upstream: upstream * np.cos(self.data))

    def cos(self) -> "Tensor":
        return self._gives(np.cos(self.data), lambda upstream: -upstream * np.sin(self.data))

    def tanh(self) -> "Tensor":
        value = elementwise(np.tanh, self.data)
        return self._gives(value, lambda upstream: upstream * (1 - value * value))

    def sigmoid(self) -> "Tensor":
        value = losses.sigmoid(self.data)
        return self._gives(value, lambda upstream: upstream * value * (1 - value))

    def relu(self) -> "Tensor":
        return self.leaky_relu(0)

    def leaky_relu(self, negative_slope: float = 0.01) -> "Tensor":
        """x where it is positive, and negative_slope · x elsewhere."""
        inputs = contiguous(self.data)
        value = rectify(inputs, inputs, negative_slope)
        signs = value if negative_slope >= 0 else inputs  # The output is likelier to be cached.
        return self._gives(value, lambda upstream: rectify(upstream, signs, negative_slope))

    def clamp(self, min: float | None = None, max: float | None = None) -> "Tensor":
        value = np.clip(self.data, min, max).astype(self.dtype, copy=False)
        return self._gives(value, lambda upstream: upstream * (value == self.data))

    # Reductions

    @quietly
    def sum(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        kept = self.data.sum(axis, keepdims=True)
        value = kept if keepdims else kept.squeeze(axis)
        return self._gives(
            value, lambda upstream: np.broadcast_to(upstream.reshape(kept.shape), self.shape)
        )

    def mean(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        total = self.sum(axis, keepdims)
        return total / (self.data.size / max(1, total.data.size))

    def var(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        """The mean squared deviation, as in NumPy: PyTorch's `correction=0`."""
        deviation = self - self.mean(axis, keepdims=True)
        return (deviation * deviation).mean(axis, keepdims)

    def max(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        """The largest values. Ties share the gradient evenly."""
        kept = self.data.max(axis, keepdims=True)

        def backward(upstream: Array) -> Array:
            winners = (self.data == kept).astype(self.dtype)
            return winners * (upstream.reshape(kept.shape) / winners.sum(axis, keepdims=True))

        return self._gives(kept if keepdims else kept.squeeze(axis), backward)

    def min(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        return -(-self).max(axis, keepdims)

    def argmax(self, axis: int | None = None) -> Array:
        """Where the largest values are, as a plain array."""
        return np.asarray(self.data.argmax(axis))

    # Shapes

    def reshape(self, *shape: Any) -> "Tensor":
        try:
            value = contiguous(self.data).reshape(*shape)
        except ValueError:
            wanted = shape[0] if len(shape) == 1 else shape
            raise ShapeError(f"Shape {self.shape} cannot be reshaped to {wanted}.") from None
        return self._gives(value, lambda upstream: contiguous(upstream).reshape(self.shape))

    def flatten(self, start_axis: int = 0) -> "Tensor":
        return self.reshape(*self.shape[:start_axis], math.prod(self.shape[start_axis:]))

    def squeeze(self, axis: Axis = None) -> "Tensor":
        return self.reshape(self.data.squeeze(axis).shape)

    def unsqueeze(self, axis: int) -> "Tensor":
        return self.reshape(np.expand_dims(self.data, axis).shape)

    def transpose(self, *axes: Any) -> "Tensor":
        """Put the axes in this order, as in NumPy: PyTorch's `permute`."""
        try:
            value = self.data.transpose(*axes)
        except ValueError:
            raise ShapeError(
                f"transpose takes a new order of all {self.ndim} axes of {self.shape}, not {axes}."
            ) from None
        undo = np.argsort(np.ravel(axes) % self.ndim) if axes else None
        return self._gives(value, lambda upstream: upstream.transpose(undo))

    permute = transpose
    T = property(transpose)

    def broadcast_to(self, shape: tuple[int, ...]) -> "Tensor":
        return self._gives(np.broadcast_to(self.data, shape), lambda upstream: upstream)

    def astype(self, dtype: Any) -> "Tensor":
        if self.dtype == dtype:
            return self
        if np.dtype(dtype) not in _FLOATS:
            raise DataError(f"A tensor is float32 or float64. For {np.dtype(dtype)}, use .data.")
        return self._gives(self.data.astype(dtype), lambda upstream: upstream)

    def __getitem__(self, index: Any) -> "Tensor":
        def backward(upstream: Array) -> Array:
            gradient = zeros(self.shape, self.dtype)
            parts = index if isinstance(index, tuple) else (index,)
            if all(
                np.isscalar(part) or part is ... or isinstance(part, slice | None) for part in parts
            ):
                gradient[index] = upstream
            elif isinstance(index, np.ndarray) and index.dtype.kind in "iu" and upstream.size:
                rows = index.astype(np.intp).ravel()
                shares = contiguous(upstream).reshape(len(rows), -1)
                add_rows(gradient.reshape(len(gradient), -1), rows, shares)
            else:
                np.add.at(gradient, index, upstream)  # A place that is picked twice gets both.
            return gradient

        return self._gives(self.data[index], backward)

    def _like(self, other: Any) -> "Tensor":
        """Plain numbers and arrays take this tensor's type, so that float32 stays float32."""
        return other if isinstance(other, Tensor) else Tensor(_numbers(other, self.dtype))

    def _gives(self, value: Array, derivative: Any) -> "Tensor":
        """The result of an operation whose only input is this tensor."""

        def backward(upstream: Array) -> tuple[Array]:
            return (derivative(upstream),)

        backward.__qualname__ = derivative.__qualname__  # The name that errors will show.
        return Tensor(value, parents=(self,), backward=backward)


def as_tensor(value: Any, dtype: Any = None) -> Tensor:
    """A tensor, of the given type if there is one."""
    if isinstance(value, Tensor):
        return value if dtype is None else value.astype(dtype)
    return Tensor(value if dtype is None else _numbers(value, dtype))


def _numbers(value: Any, dtype: Any) -> Array:
    if isinstance(value, list | tuple) and any(isinstance(part, Tensor) for part in value):
        raise DataError(
            "One tensor is needed here, not several. Join them with nn.stack, or of a recurrent "
            "layer's (outputs, state), take one."
        )
    try:
        array = np.asarray(value)
        return array.astype(dtype, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"A tensor holds real numbers, in rows of equal length. {error}") from None


@quietly
def _combine(function: np.ufunc, left: Tensor, right: Tensor) -> Array:
    try:
        return elementwise(function, left.data, right.data)
    except ValueError:
        raise ShapeError(
            f"Shapes {left.shape} and {right.shape} do not broadcast for {function.__name__}."
        ) from None
