"""The leaf values of Friedman's method, where a tree is grown on the gradient alone.

Each leaf then takes the step that lowers the real loss of its rows most (Friedman 2001,
equation 18): a quantile of their residuals, or for a smooth loss one Newton step.
"""

import numpy as np

from clearwood.base import Rows
from clearwood.losses import Loss
from clearwood.tree.grower import Grower
from clearwood.tree.jobs import Nodes
from clearwood.tree.statistics import HESSIAN, WEIGHT, Floats
from clearwood.tree.steps import newton_steps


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
        newton_steps(totals, unbounded, grower.shared.rules, steps)
    else:
        for leaf, own in leaves.items():
            steps[leaf] = loss.best_constant(rows.y[own] - raw[own], rows.weight[own])

    weight = nodes.totals[:, WEIGHT]
    splits = [(node, left) for node, left in enumerate(first_child) if left]
    for node, left in reversed(splits):
        steps[node] = weight[left : left + 2] @ steps[left : left + 2] / weight[node]
    if (monotone := grower.shared.columns.info["monotone"]).any():
        _keep_monotone(steps, splits, monotone.take(nodes.tests["feature"], mode="clip"))
    return steps


def _keep_monotone(steps: Floats, splits: list[tuple[int, int]], direction: Floats) -> None:
    """Growth bounded other steps than these, so hand bounds down the tree once more."""
    lower, upper = np.full(len(steps), -np.inf), np.full(len(steps), np.inf)
    for node, left in splits:
        children = slice(left, left + 2)
        lower[children], upper[children] = lower[node], upper[node]
        if direction[node]:
            middle = steps[children].clip(lower[node], upper[node]).mean()
            upper[left + (direction[node] < 0)] = lower[left + (direction[node] > 0)] = middle
    steps.clip(lower, upper, out=steps)
