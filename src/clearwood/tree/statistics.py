"""What each row contributes to a node: a vector that can be summed.

A sum of such vectors is a *cell* of `width` numbers, padded to a multiple of four:

    classes    [rows, weight of class 0, weight of class 1, ...]
    numbers    [rows, weight, sum, sum of squares]    of the target, centred on the node's mean
    gradients  [rows, weight, gradient, hessian]

With several outputs, the `block` of lanes after the row count is repeated for each. Arrays of
cells are flat: cell i starts at i * width.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, subroutine
from clearwood.tree.machine import LANES, lane_sum, load, store, zeros

Floats = NDArray[np.float64]
Record = Any  # One element of a structured array; kernels reach its fields as attributes.

ROWS, WEIGHT = 0, 1
SUM, SQUARES = 2, 3
GRADIENT, HESSIAN = 2, 3


class Statistics(NamedTuple):
    """The vectors of all rows. The arrays that a kind of target does not use are empty.

    weight: (n,). A class vector has one lane that is not 0, so `lanes` (n_outputs, n) just names
    it. For numbers, `vectors` (n * width,) is made from `y` (n, n_outputs). For gradients it is
    (n * 2,), just gradient and hessian, as reading them is what takes boosting's time.
    """

    weight: Floats
    lanes: NDArray[np.uint32]
    y: Floats
    vectors: Floats


def cell_width(n_outputs: int, block: int) -> int:
    return -(-(1 + n_outputs * block) // LANES) * LANES


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line, so that no cell of four lies across two lines."""
    padded = np.zeros(size + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + size]


def statistics_of(y: NDArray[Any], weight: Floats, n_classes: int) -> Statistics:
    """For class numbers or, if `n_classes` is 0, numeric targets. y: (n, n_outputs)."""
    n_rows, n_outputs = y.shape
    if n_classes:
        lanes = 1 + n_classes * np.arange(n_outputs)[:, None] + y.T
        return Statistics(weight, lanes.astype(np.uint32, order="C"), np.empty((0, 0)), np.empty(0))
    vectors = aligned_zeros(n_rows * cell_width(n_outputs, 3))
    return Statistics(weight, np.empty((0, 0), np.uint32), np.ascontiguousarray(y), vectors)


def gradient_statistics(weight: Floats) -> Statistics:
    """Room for what each round of boosting fills in. Weights that are all 1 are left out."""
    pairs = aligned_zeros(2 * len(weight))
    weight = np.empty(0) if weight.min() == weight.max() == 1 else np.array(weight)
    return Statistics(weight, np.empty((0, 0), np.uint32), np.empty((0, 0)), pairs)


@inline
def sum_and_squares(cells: Floats, first: int, count: int) -> tuple[float, float]:
    """The sum of `count` lanes, and the sum of their squares."""
    total = squares = 0.0
    if count >= LANES:
        totals = products = zeros()
        for quad in range(count // LANES):
            four = load(cells, first + quad * LANES)
            totals, products = totals + four, products + four * four
        total, squares = lane_sum(totals), lane_sum(products)
    for back in (3, 2, 1):
        one = cells[np.uint64(first + count - back)] if back <= count % LANES else 0.0
        total, squares = total + one, squares + one * one
    return total, squares


@inline
def weight_of(cells: Floats, cell: int, rules: Record) -> float:
    """The weight in the cell that starts at `cell`."""
    return sum_and_squares(cells, cell + WEIGHT, max(1, rules.n_classes))[0]


@inline
def clear(cells: Floats, size: int) -> None:
    for lane in range(size):
        cells[lane] = 0.0


@inline
def add_cell(cells: Floats, cell: int, others: Floats, other: int, width: int) -> None:
    for quad in range(width // LANES):
        lane = quad * LANES
        store(cells, cell + lane, load(cells, cell + lane) + load(others, other + lane))


@subroutine
def sum_node(
    rows: NDArray[np.uint32], statistics: Statistics, rules: Record, total: Floats, mean: Floats
) -> bool:
    """Sum a node's rows into the cell `total`. True if they all have the same target."""
    weight, lanes, y, vectors = (
        statistics.weight,
        statistics.lanes,
        statistics.y,
        statistics.vectors,
    )
    width = rules.width
    clear(total, width)
    if rules.n_classes:
        total[ROWS] = len(rows)
        for output in range(rules.n_outputs):
            for row in rows:
                total[lanes[output, row]] += weight[row]
        n_present = 0
        for lane in range(1, width):
            n_present += total[lane] > 0
        return n_present == rules.n_outputs

    pure = True
    for output in range(y.shape[1]):
        # Measured from one of the values, the mean of equal values is exactly that value.
        origin, offset, node_weight = y[rows[0], output], 0.0, 0.0
        for row in rows:
            offset += weight[row] * (y[row, output] - origin)
            node_weight += weight[row]
        mean[output] = origin + offset / node_weight
        # Centring keeps the variance of 1e9 and 1e9 + 1 from drowning in their squares.
        for row in rows:
            deviation, cell = y[row, output] - mean[output], row * width
            vectors[cell + ROWS] = 1.0
            vectors[cell + 3 * output + WEIGHT] = weight[row]
            vectors[cell + 3 * output + SUM] = weight[row] * deviation
            vectors[cell + 3 * output + SQUARES] = weight[row] * deviation * deviation
            pure &= deviation == 0
    for quad in range(width // LANES):
        running = zeros()
        for row in rows:
            running = running + load(vectors, row * width + quad * LANES)
        store(total, quad * LANES, running)
    return pure
