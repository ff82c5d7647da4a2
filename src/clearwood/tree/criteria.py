"""Statistics that can be summed, and the cost of such a sum: its impurity times its weight.

Each row contributes a vector. A sum of these is a *cell* of `width` numbers, its *lanes*:

    classes    [rows, weight of class 0, weight of class 1, ...]
    numbers    [rows, weight, sum, sum of squares]    of the target, centred on the node's mean
    gradients  [rows, weight, gradient, hessian]

With several outputs, the `block` of lanes after the row count is repeated for each. The width is
padded to a multiple of four. Arrays of cells are flat: cell i starts at i * width.

A split is good when the costs of its sides add up to little.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, inline, kernel, subroutine
from clearwood._jit.pointers import call_c_function
from clearwood._jit.simd import LANES, aligned_zeros, lane_sum, load, store, zero_quad
from clearwood._types import Floats

Rows = NDArray[np.uint32]  # Row numbers.
Bytes = NDArray[np.uint8]

ROWS, WEIGHT = 0, 1
SUM, SQUARES = 2, 3
GRADIENT, HESSIAN = 2, 3

GINI, ENTROPY, VARIANCE, NEWTON, CUSTOM = range(5)

TIE = 1e-12  # Costs that differ by less than this share of the node's cost are equal.
# Without row weights, a small node needs only the logarithms of small whole numbers.
_LOG2 = np.log2(np.arange(1024).clip(1))


class Statistics(NamedTuple):
    """The vectors of all rows, for classes or for numbers. The other kind's arrays are empty.

    weight: (n,). class_lane: (n_outputs, n), the lane of a cell that each row's weight is added to.
    y: (n, n_outputs), numeric targets. vectors: (n * width,), which `centre_vectors` makes of them.
    half: (n,), 0 or 1, for `exact.held_out_gain`.
    """

    weight: Floats
    class_lane: NDArray[np.uint32]
    y: Floats
    vectors: Floats
    half: Bytes


def cell_width(n_outputs: int, block: int) -> int:
    return math.ceil((1 + n_outputs * block) / LANES) * LANES


def statistics_of(
    y: NDArray[Any], weight: Floats, n_classes: int, half: Bytes | None = None
) -> Statistics:
    """For class numbers or, if `n_classes` is 0, numeric targets. y: (n, n_outputs)."""
    (n_rows, n_outputs), half = y.shape, np.empty(0, np.uint8) if half is None else half
    if n_classes:
        lanes = (WEIGHT + n_classes * np.arange(n_outputs)[:, None] + y.T).astype(np.uint32, "C")
        return Statistics(weight, lanes, np.empty((0, 0)), np.empty(0), half)
    vectors = aligned_zeros(n_rows * cell_width(n_outputs, 3))
    return Statistics(weight, np.empty((0, 0), np.uint32), np.ascontiguousarray(y), vectors, half)


@inline
def centre_vectors(rows: Rows, statistics: Statistics, mean: Floats, width: int) -> bool:
    """Make some rows' vectors from their numeric targets less `mean`. True if all equal it.

    Without centring, the variance of 1e9 and 1e9 + 1 would be lost in rounding their squares.
    """
    weight, y, vectors, all_equal = statistics.weight, statistics.y, statistics.vectors, True
    for output in range(y.shape[1]):
        for row in rows:
            deviation, cell = y[row, output] - mean[output], row * width
            vectors[cell + ROWS] = 1.0
            vectors[cell + 3 * output + WEIGHT] = weight[row]
            vectors[cell + 3 * output + SUM] = weight[row] * deviation
            vectors[cell + 3 * output + SQUARES] = weight[row] * deviation * deviation
            all_equal &= deviation == 0
    return all_equal


@inline
def clear(cells: Floats, size: int) -> None:
    """cells[:size] = 0."""
    for lane in range(size):
        cells[lane] = 0.0


@inline
def add_cell(cells: Floats, cell: int, others: Floats, other: int, width: int) -> None:
    """cells[cell : cell + width] += others[other : other + width]."""
    for quad in range(width // LANES):
        lane = quad * LANES
        store(cells, cell + lane, load(cells, cell + lane) + load(others, other + lane))


@inline
def sum_and_squares(cells: Floats, first: int, count: int) -> tuple[float, float]:
    """The sum of `count` lanes, and the sum of their squares: four at a time, then the rest."""
    total = squares = 0.0
    if count >= LANES:
        totals = products = zero_quad()
        for quad in range(count // LANES):
            four = load(cells, first + quad * LANES)
            totals, products = totals + four, products + four * four
        total, squares = lane_sum(totals), lane_sum(products)
    for from_end in (3, 2, 1):
        one = cells[np.uint64(first + count - from_end)] if from_end <= count % LANES else 0.0
        total, squares = total + one, squares + one * one
    return total, squares


@inline
def weight_of(cells: Floats, cell: int, rules: Record) -> float:
    """The weight in the cell that starts at `cell`."""
    return sum_and_squares(cells, cell + WEIGHT, max(1, rules.n_classes))[0]


@inline
def has_one_class(total: Floats, rules: Record) -> bool:
    """Whether each output has only one class in a cell."""
    n_present = 0
    for lane in range(1, rules.width):
        n_present += total[lane] > 0
    return n_present == rules.n_outputs


@inline
def gini(cells: Floats, first: int, n_classes: int) -> float:
    """W (1 - sum_k p_k²), where class k has the share p_k of the weight W."""
    total, squares = sum_and_squares(cells, first, n_classes)
    return (total * total - squares) / total


@inline
def entropy(cells: Floats, first: int, n_classes: int) -> float:
    """-W sum_k p_k log2(p_k), in bits."""
    total, cost = sum_and_squares(cells, first, n_classes)[0], 0.0
    is_small = total < len(_LOG2) and total == np.floor(total)
    for lane in range(first, first + n_classes):
        weight = cells[np.uint64(lane)]
        if is_small and 0 <= weight <= total and weight == np.floor(weight):
            cost += weight * (_LOG2[np.uint64(total)] - _LOG2[np.uint64(weight)])
        elif 0 < weight < total:
            cost -= weight * math.log2(weight / total)
    return cost


@inline
def variance(cells: Floats, first: int) -> float:
    """The squared error about the mean: sum w y² - (sum w y)² / W."""
    total = cells[np.uint64(first + 1)]
    return cells[np.uint64(first + 2)] - total * (total / cells[np.uint64(first)])


@inline
def newton_step(
    gradient: float, hessian: float, l1: float, l2: float, lower: float, upper: float
) -> float:
    """The leaf value v between the bounds that minimises `newton_cost`.

    Chen and Guestrin (2016), "XGBoost", equation 5, with the soft threshold of an L1 penalty.
    """
    shrunk = gradient - min(max(gradient, -l1), l1)
    return min(max(-shrunk / max(hessian + l2, 1e-150), lower), upper)


@inline
def newton_cost(gradient: float, hessian: float, l1: float, l2: float, step: float) -> float:
    """G v + (H + l2) v² / 2 + l1 |v|. At the best v it is -G² / 2 (H + l2), their equation 6."""
    return step * (gradient + 0.5 * (hessian + l2) * step) + l1 * abs(step)


@inline
def step_of(cells: Floats, cell: int, rules: Record, node: Record) -> float:
    """The value that boosting would give to a leaf with this cell, within the node's bounds."""
    gradient, hessian = cells[np.uint64(cell + GRADIENT)], cells[np.uint64(cell + HESSIAN)]
    return newton_step(gradient, hessian, rules.l1, rules.l2, node.lower, node.upper)


@kernel
def newton_steps(totals: Floats, growing: NDArray[np.void], rules: Record, steps: Floats) -> None:
    """Fill in each node's step, -G / (H + l2)."""
    for node in range(len(steps)):
        steps[node] = step_of(totals[node], 0, rules, growing[node])


@subroutine
def compute_costs(cells: Floats, n_cells: int, rules: Record, node: Record, costs: Floats) -> None:
    """costs[i] = the cost of cell i, summed over the outputs. For an empty cell it is garbage."""
    criterion, width, block = rules.criterion, rules.width, rules.block
    if criterion == NEWTON:
        l1, l2, lower, upper = rules.l1, rules.l2, node.lower, node.upper
        for cell in range(n_cells):
            gradient = cells[np.uint64(cell * LANES + GRADIENT)]
            hessian = cells[np.uint64(cell * LANES + HESSIAN)]
            step = newton_step(gradient, hessian, l1, l2, lower, upper)
            costs[cell] = newton_cost(gradient, hessian, l1, l2, step)
    elif criterion == CUSTOM:
        call_c_function(
            rules.function, cells.ctypes.data, n_cells, costs.ctypes.data, rules.failed_cell
        )
    elif criterion == GINI and width == LANES and rules.n_outputs == 1:
        # This branch and the next repeat the last one with constant sizes, which lets the compiler
        # work on several cells at once.
        for cell in range(n_cells):
            costs[cell] = gini(cells, cell * LANES + WEIGHT, LANES - 1)
    elif criterion == VARIANCE and width == LANES:
        for cell in range(n_cells):
            costs[cell] = variance(cells, cell * LANES + WEIGHT)
    else:
        for output in range(rules.n_outputs):
            for cell in range(n_cells):
                first = cell * width + WEIGHT + output * block
                if criterion == GINI:
                    cost = gini(cells, first, block)
                elif criterion == ENTROPY:
                    cost = entropy(cells, first, block)
                else:
                    cost = variance(cells, first)
                costs[cell] = cost + costs[cell] if output else cost


def node_weights(totals: Floats, rules: Any) -> Floats:
    return np.einsum("nk->n", totals[:, WEIGHT : WEIGHT + max(1, rules.n_classes)])


def node_values(totals: Floats, means: Floats, rules: Any) -> Floats:
    """The means of numeric targets, or the class shares of one output after the other."""
    if not rules.n_classes:
        return means.copy()
    weights = totals[:, WEIGHT : WEIGHT + rules.n_outputs * rules.n_classes]
    weight = node_weights(totals, rules)
    shares = weights / weight[:, None]
    is_counted = (weight == totals[:, ROWS]).all()
    if not (is_counted or (weight.max() < 0.1 / TIE and (weights == np.rint(weights)).all())):
        # Rounding must not break a tie between classes, which goes to the first.
        each = shares.reshape(-1, rules.n_classes)
        top = each.max(axis=1, keepdims=True)
        shares = np.where(each >= top - TIE, top, each).reshape(shares.shape)
    return shares
