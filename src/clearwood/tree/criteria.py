"""The cost of a cell of summed statistics: its impurity times its weight.

A split is good when the costs of its sides add up to little.
"""

import math

import numpy as np

from clearwood._jit import inline, subroutine
from clearwood.tree.machine import LANES, call_address
from clearwood.tree.statistics import GRADIENT, HESSIAN, WEIGHT, Floats, Record, sum_and_squares

GINI, ENTROPY, VARIANCE, NEWTON, CUSTOM = range(5)

TIE = 1e-12  # Costs that differ by less than this share of the node's cost are equal.


@inline
def gini(cells: Floats, first: int, n_classes: int) -> float:
    """W (1 - sum_k p_k²), where class k has the share p_k of the weight W."""
    total, squares = sum_and_squares(cells, first, n_classes)
    return (total * total - squares) / total


@inline
def entropy(cells: Floats, first: int, n_classes: int) -> float:
    """-W sum_k p_k log2(p_k), in bits."""
    total, cost = sum_and_squares(cells, first, n_classes)[0], 0.0
    for lane in range(first, first + n_classes):
        weight = cells[np.uint64(lane)]
        if 0 < weight < total:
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
        call_address(
            rules.function, cells.ctypes.data, n_cells, costs.ctypes.data, rules.failed_cell
        )
    elif criterion == GINI and width == LANES and rules.n_outputs == 1:
        # With the sizes in sight, the compiler works on several cells at once.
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
