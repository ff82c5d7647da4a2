"""The leaves of a tree that was grown on gradients, as steps of the raw score."""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood.tree.splitting import step_of
from clearwood.tree.statistics import Floats, Record


@kernel
def newton_steps(totals: Floats, growing: NDArray[np.void], rules: Record, steps: Floats) -> None:
    """Each node's -G / (H + l2), within its bounds."""
    for node in range(len(steps)):
        steps[node] = step_of(totals[node], 0, rules, growing[node])


@inline
def _count_below(rows: NDArray[np.uint32], bound: int) -> int:
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows[middle] < bound else (low, middle)
    return low


@kernel
def take_steps(
    tests: NDArray[np.void],
    growing: NDArray[np.void],
    rows: NDArray[np.uint32],
    steps: Floats,
    raw: Floats,
    first: int,
    last: int,
) -> None:
    """Add each leaf's step to the scores of its rows, as far as they lie in raw[first:last].

    Growth has left a leaf's rows side by side and in order, so no row needs to walk the tree.
    """
    for node in range(len(steps)):
        if tests[node].first_child == 0:
            own, step = rows[growing[node].start : growing[node].end], steps[node]
            for row in own[_count_below(own, first) : _count_below(own, last)]:
                raw[row] += step
