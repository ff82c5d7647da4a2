"""The leaves of a tree that was grown on gradients, as steps of the raw score."""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import kernel
from clearwood.tree.splitting import step_of
from clearwood.tree.statistics import Floats, Record


@kernel
def newton_steps(totals: Floats, growing: NDArray[np.void], rules: Record, steps: Floats) -> None:
    """Each node's -G / (H + l2), within its bounds."""
    for node in range(len(steps)):
        steps[node] = step_of(totals[node], 0, rules, growing[node])


@kernel
def take_steps(
    tests: NDArray[np.void],
    growing: NDArray[np.void],
    rows: NDArray[np.uint32],
    steps: Floats,
    raw: Floats,
) -> None:
    """Add each leaf's step to the scores of its rows, which growth has left side by side."""
    for node in range(len(steps)):
        if tests[node].first_child == 0:
            step = steps[node]
            for row in rows[growing[node].start : growing[node].end]:
                raw[row] += step
