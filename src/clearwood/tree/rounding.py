"""Thresholds that are easy to read, and part the training rows as the exact ones do."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearwood._rounding import roundest
from clearwood._types import Floats
from clearwood.tree.predict import climb, find_leaves
from clearwood.tree.tree import Tree


def round_thresholds(
    tree: Tree, X: Floats, is_date: NDArray[np.bool_], is_fixed: NDArray[np.bool_]
) -> Tree:
    """Move each threshold to the roundest number between its node's rows on either side.

    X: the training rows. is_date: for each feature. is_fixed: the nodes to leave as they are.
    """
    features, movable = tree.feature, np.isfinite(tree.threshold) & ~is_fixed
    # For each node, the least and greatest value of its rows in the column that its parent tests.
    least, greatest = np.full(tree.node_count, np.inf), np.full(tree.node_count, -np.inf)
    for rows, nodes in climb(tree, find_leaves(tree, X)[:, 0]):
        values = X[rows, features[tree.parent[nodes]]]
        known = ~np.isnan(values)
        np.minimum.at(least, nodes[known], values[known])
        np.maximum.at(greatest, nodes[known], values[known])

    tests = tree.nodes.copy()
    for dates in (False, True):
        own = np.flatnonzero(movable & (is_date[features] == dates))
        left = tests["first_child"][own]
        tests["threshold"][own] = roundest(greatest[left], least[left + 1], dates)[0]
    return replace(tree, nodes=tests)
