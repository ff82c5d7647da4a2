"""L-BFGS: descent along a direction that the last few steps have bent towards Newton's.

Nocedal and Wright (2006), "Numerical Optimization", algorithms 7.4 and 7.5.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Point(NamedTuple):
    """Parameters, with the loss and its gradient there."""

    theta: Array
    loss: float
    gradient: Array


def lbfgs(
    evaluate: Callable[[Array], Point],
    point: Point,
    precondition: Callable[[Array], Array] = np.copy,
    memory: int = 10,
) -> Iterator[Point]:
    """Ever lower points of a convex loss, until rounding hides all further progress.

    `precondition` multiplies a gradient by a guess at the inverse hessian, up to a factor. With
    `memory=0` only that factor is learnt: gradient descent at the rate of Barzilai and Borwein
    (1988). The caller decides when to stop.
    """
    pairs: deque[tuple[Array, Array]] = deque(maxlen=memory)
    rate = 1.0

    def first_guess(gradient: Array) -> Array:
        return rate * precondition(gradient)

    while True:
        direction = -_inverse_hessian_times(point.gradient, pairs, first_guess)
        lower = _line_search(evaluate, point, direction)
        if lower is None:
            return
        step, change = lower.theta - point.theta, lower.gradient - point.gradient
        curvature, size = np.vdot(step, change), np.vdot(change, precondition(change))
        if curvature > 0 and size > 0:  # On a convex loss, only rounding can make it otherwise.
            pairs.append((step, change))
            rate = curvature / size  # Equation 7.20.
        point = lower
        yield point


def _inverse_hessian_times(
    vector: Array, pairs: Sequence[tuple[Array, Array]], first_guess: Callable[[Array], Array]
) -> Array:
    """The two-loop recursion. Each pair is a step, and the change of the gradient along it."""
    amounts = []
    for step, change in reversed(pairs):
        amounts.append(np.vdot(step, vector) / np.vdot(step, change))
        vector = vector - amounts[-1] * change
    vector = first_guess(vector)
    for (step, change), amount in zip(pairs, reversed(amounts), strict=True):
        vector = vector + (amount - np.vdot(change, vector) / np.vdot(step, change)) * step
    return vector


def _line_search(
    evaluate: Callable[[Array], Point], point: Point, direction: Array
) -> Point | None:
    """Shorten the step until the loss falls by a fair part of what its slope promises (Armijo)."""
    promised = -float(np.vdot(point.gradient, direction))
    length = 1.0
    while length * promised > np.spacing(abs(point.loss)):
        trial = evaluate(point.theta + length * direction)
        fall = point.loss - trial.loss
        if fall >= 1e-4 * length * promised:
            return trial
        # The lowest point of the parabola that has both losses and the slope (equation 3.58).
        parabola = length * promised / (2 * (length * promised - fall))
        length *= parabola if parabola > 0.1 else 0.1
    return None
