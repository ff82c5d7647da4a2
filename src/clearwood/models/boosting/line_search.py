"""The leaf values of Friedman's method, where a tree is grown on the gradient alone.

Each leaf then takes the step that lowers the real loss of its rows most (Friedman 2001,
equation 18): a quantile of their residuals, or for a smooth loss one Newton step.
"""

from typing import Any

import numpy as np

from clearwood._types import Floats
from clearwood.base import Rows
from clearwood.losses import Loss
from clearwood.tree.criteria import HESSIAN, WEIGHT, newton_steps
from clearwood.tree.grow import Grower, Nodes
from clearwood.tree.rules import child_bounds


def search_steps(
    grower: Grower, nodes: Nodes, loss: Loss, rows: Rows, raw: Floats, hessian: Floats
) -> Floats:
    """The step of each node of the grower's last tree."""
    first_child = nodes.tests["first_child"].tolist()
    leaves = {node: grower.rows_of(node) for node, left in enumerate(first_child) if not left}
    steps = np.zeros(len(first_child))
    if loss.smooth:
        totals, unbounded = nodes.totals.copy(), nodes.growing.copy()
        totals[list(leaves), HESSIAN] = [hessian[own].sum() for own in leaves.values()]
        unbounded["lower"], unbounded["upper"] = -grower.rules.max_step, grower.rules.max_step
        newton_steps(totals, unbounded, grower.state.rules, steps)
    else:
        for leaf, own in leaves.items():
            steps[leaf] = loss.best_constant(rows.y[own] - raw[own], rows.weight[own])

    weight = nodes.totals[:, WEIGHT]
    splits = [(node, left) for node, left in enumerate(first_child) if left]
    for node, left in reversed(splits):
        steps[node] = weight[left : left + 2] @ steps[left : left + 2] / weight[node]
    if (monotone := grower.state.columns.info["monotone"]).any():
        _keep_monotone(steps, splits, monotone.take(nodes.tests["feature"], mode="clip"))
    return steps


def _keep_monotone(steps: Floats, splits: list[tuple[int, int]], direction: Any) -> None:
    """Hand monotone bounds down the tree once more: growth set them for other steps than these."""
    bounds = {0: (-np.inf, np.inf)}
    for node, left in splits:
        children = steps[left : left + 2]
        children.clip(*bounds[node], out=children)
        bounds[left], bounds[left + 1] = child_bounds(*bounds[node], direction[node], *children)
    steps.clip(*np.array([bounds[node] for node in range(len(steps))]).T, out=steps)
