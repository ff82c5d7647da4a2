"""From the cells that growth leaves behind to what each node predicts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.tree.criteria import TIE
from clearwood.tree.rules import Rules
from clearwood.tree.statistics import ROWS, WEIGHT, Floats
from clearwood.tree.tree import Tree

# A node's value from its targets (n, n_outputs) and weights, in place of the usual one.
LeafValue = Callable[[NDArray[Any], Floats], Floats]

_ONE_ROOT = np.zeros(1, np.intp)


def node_weights(totals: Floats, rules: Rules) -> Floats:
    return np.einsum("nk->n", totals[:, WEIGHT : WEIGHT + max(1, rules.n_classes)])


def node_values(totals: Floats, means: Floats, rules: Rules) -> Floats:
    """The means of numeric targets, or the class shares of one output after the other."""
    if not rules.n_classes:
        return means.copy()
    weights = totals[:, WEIGHT : WEIGHT + rules.n_outputs * rules.n_classes]
    weight = node_weights(totals, rules)
    shares = weights / weight[:, None]
    if (weight != totals[:, ROWS]).any():
        # Rounding must not break a tie between classes, which goes to the first.
        each = shares.reshape(-1, rules.n_classes)
        top = each.max(axis=1, keepdims=True)
        shares = np.where(each >= top - TIE, top, each).reshape(shares.shape)
    return shares


def prediction_errors(values: Floats, y: NDArray[Any], n_classes: int) -> Floats:
    """For each row, its squared error or its number of wrong classes."""
    if not n_classes:
        return ((values - y) ** 2).sum(axis=1)
    predicted = values.reshape(len(values), y.shape[1], n_classes).argmax(axis=2)
    return (predicted != y).sum(axis=1, dtype=np.float64)


def make_tree(
    tests: NDArray[np.void],
    listed: NDArray[np.uint32],
    totals: Floats,
    costs: Floats,
    values: Floats,
    rules: Rules,
) -> Tree:
    """One tree with its nodes in the order in which they grew. `Tree.pruned` tidies it up."""
    weight = node_weights(totals, rules)
    impurity = costs / (np.maximum(weight, 1e-300) * rules.n_outputs)
    return Tree(
        tests, listed, values, weight, totals[:, ROWS].astype(np.int64), impurity, _ONE_ROOT
    )
