"""Reverse-mode differentiation.

Each operation leaves a node that knows its parents and how to hand a gradient back to them. A node
is younger than its parents, so going from the youngest to the oldest applies the chain rule in the
right order, with no recursion.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from clearwood.errors import ClearwoodError, DataError, DivergenceError
from clearwood.nn._arrays import Array, copy, elementwise

# From the gradient of a node to those of its parents, with None for a parent that needs none.
Backward = Callable[[Array], Sequence[Array | None]]

_recording = ContextVar("recording", default=True)
_births = itertools.count()

# For operations that can overflow. `backward` names the culprit, which NumPy's warning does not.
quietly = np.errstate(all="ignore")


class ShapeError(DataError):
    """An operation or a layer got an array of the wrong shape."""


@contextmanager
def no_grad() -> Iterator[None]:
    """Record nothing in this block, or in the function that this decorates, on this thread."""
    token = _recording.set(False)
    try:
        yield
    finally:
        _recording.reset(token)


class Node:
    """An array, and where it came from."""

    __slots__ = ("_backward", "_birth", "_layer", "_parents", "data", "grad", "requires_grad")

    def __init__(
        self, data: Array, requires_grad: bool, parents: Sequence["Node"], backward: Backward | None
    ) -> None:
        self.data = data
        self.grad: Array | None = None
        recorded = _recording.get() and any(parent.requires_grad for parent in parents)
        self.requires_grad: bool = requires_grad or recorded
        self._parents = [(parent, parent.requires_grad) for parent in parents] if recorded else []
        self._backward = backward if recorded else None
        self._birth = next(_births)
        self._layer: object = None

    def backward(self, gradient: Any = None, retain_graph: bool = False) -> None:
        """Add d self / d leaf to `grad`, for each leaf that requires it, and free the graph.

        A tensor of more than one number needs `gradient`, the weight of each.
        """
        gradients: dict[Node, Array] = {self: self._seed(gradient)}
        nodes = self._ancestors()
        if self.data.size == 1 and not math.isfinite(self.data.item()):
            raise DivergenceError(_blame(nodes, self.data.item()))
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            while nodes:
                node = nodes.pop()
                if node in gradients:
                    node._hand_back(gradients.pop(node), gradients)
                if node._backward is not None and not retain_graph:
                    node._parents, node._backward = [], _freed

    def _seed(self, gradient: Any) -> Array:
        if not self.requires_grad:
            raise ClearwoodError(
                "This tensor depends on nothing with requires_grad=True, or it was made under "
                "no_grad(), so there is nothing to differentiate."
            )
        if gradient is None and self.data.size == 1:
            return np.ones_like(self.data)
        if gradient is None or np.shape(gradient) != self.data.shape:
            raise ShapeError(
                f"backward() on shape {self.data.shape} needs a gradient of that shape. "
                "For a loss, call .sum() or .mean() first."
            )
        return np.array(gradient, self.data.dtype)

    def _ancestors(self) -> list["Node"]:
        """This node and all that it depends on, oldest first."""
        found, pending = {self}, [self]
        while pending:
            node = pending.pop()
            if node._backward is _freed:
                _freed(node.data)
            for parent, _ in node._parents:
                if parent not in found:
                    found.add(parent)
                    pending.append(parent)
        # Leaves go first whatever their age, since one may have been unpickled from elsewhere.
        return sorted(found, key=lambda node: node._birth if node._parents else -1)

    def _hand_back(self, upstream: Array, gradients: dict["Node", Array]) -> None:
        if self._backward is None:
            self.grad = upstream if self.grad is None else elementwise(np.add, self.grad, upstream)
            return
        try:
            shares = self._backward(upstream)
        except FloatingPointError:
            shares = quietly(self._backward)(upstream)
            if not all(share is None or np.isfinite(share).all() for share in shares):
                raise DivergenceError(
                    f"The gradient of {self._operation()} is not finite. Keep its input away from "
                    "where its slope is infinite, or lower the learning rate."
                ) from None
        for (parent, wanted), share in zip(self._parents, shares, strict=True):
            if not wanted or share is None:
                continue
            share = _unbroadcast(np.asarray(share, parent.data.dtype), parent.data.shape)
            if parent in gradients:
                share = elementwise(np.add, gradients[parent], share)
            elif parent._backward is None and (
                np.may_share_memory(share, upstream) or not share.flags.carray
            ):
                share = copy(share)  # A leaf's gradient is the user's to change.
            gradients[parent] = share

    def _operation(self) -> str:
        """The name of the function that made this node, and of the layer that called it."""
        name = getattr(self._backward, "__qualname__", "").partition(".<locals>")[0]
        name = name.rpartition(".")[2].strip("_")
        return f"{name!r}" if self._layer is None else f"{name!r} in {self._layer}"


def _freed(_: Array) -> Sequence[Array]:
    raise ClearwoodError(
        "An earlier backward() has freed part of this graph. Call .detach() on what you carry "
        "from one step to the next, or pass retain_graph=True to the earlier call."
    )


def _unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    """A value that broadcasting repeated gets the sum of the gradients of its copies."""
    if gradient.shape == shape:
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    repeated = tuple(axis for axis, length in enumerate(padded) if length == 1)
    return gradient.sum(axis=repeated, keepdims=True).reshape(shape)


def _blame(nodes: list[Node], loss: float) -> str:
    """Say where the first NaN of a forward pass arose, or its first infinity if there is no NaN."""
    is_bad, bad = (np.isnan, "NaN") if math.isnan(loss) else (np.isinf, "infinite")
    first = next(node for node in nodes if is_bad(node.data).any())
    if first._parents:
        largest = max(np.abs(parent.data).max(initial=0) for parent, _ in first._parents)
        return (
            f"The loss is {bad}. The first operation to produce that was {first._operation()}, "
            f"from inputs as large as {largest:.3g}. Check its inputs, or lower the learning rate."
        )
    users = (node for node in nodes if any(parent is first for parent, _ in node._parents))
    place = next((f" of {user._operation()}" for user in users), "")
    kind, advice = ("An input", "Check the data.")
    if first.requires_grad:
        kind, advice = ("A parameter", "Lower the learning rate, or clip the gradients.")
    return (
        f"The loss is {bad}. {kind}{place}, of shape {first.data.shape}, was so already. {advice}"
    )
