"""Cutting a grown tree back: by validation rows, C4.5's error estimate or cost-complexity."""

import heapq
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats, Indices
from clearwood.tree.criteria import TIE
from clearwood.tree.predict import climb, find_leaves
from clearwood.tree.tree import Tree


class Labelled(NamedTuple):
    """Validation rows. y: (n, n_outputs)."""

    X: Floats
    y: NDArray[Any]
    weight: Floats


def prediction_errors(values: Floats, labelled: Labelled, rows: Indices, n_classes: int) -> Floats:
    """For some rows, their weight times the squared error, or the wrong classes, of `values`."""
    y = labelled.y[rows]
    if n_classes:
        errors = values.reshape(len(values), y.shape[1], n_classes).argmax(axis=2) != y
    else:
        errors = (values - y) ** 2
    return labelled.weight[rows] * errors.sum(axis=1)


def prune_bottom_up(tree: Tree, error_as_leaf: Floats) -> Tree:
    """Replace each subtree by a leaf that errs no more than it, the deepest first."""
    below, collapse = np.zeros(tree.node_count), tree.is_leaf
    for level in reversed(list(tree.levels())):
        is_no_worse = error_as_leaf[level] <= below[level] * (1 + TIE)
        collapse[level] |= is_no_worse & ~tree.nodes["is_forced"][level]
        if level[0] > 0:
            error = np.where(collapse[level], error_as_leaf[level], below[level])
            np.add.at(below, tree.parent[level], error)
    return tree.pruned(collapse)


def validation_errors(tree: Tree, labelled: Labelled, n_classes: int) -> Floats:
    """For each node, its error as a leaf on the rows that pass through it (Quinlan 1987)."""
    errors = np.zeros(tree.node_count)
    for rows, nodes in climb(tree, find_leaves(tree, labelled.X)[:, 0]):
        np.add.at(errors, nodes, prediction_errors(tree.value[nodes], labelled, rows, n_classes))
    return errors


def pessimistic_errors(tree: Tree, confidence: float) -> Floats:
    """For each node, the errors that C4.5 expects of it as a leaf (Quinlan 1993, chapter 4).

    That is its N rows times the highest error rate under which its E training errors, or fewer,
    still have the probability `confidence`.
    """
    from statistics import NormalDist  # It is slow to import, and only C4.5 needs it.

    size = np.maximum(tree.weight, 1e-300)
    errors = size * (1 - tree.value.max(axis=1))
    z = NormalDist().inv_cdf(1 - confidence)

    def wilson(count: Floats) -> Floats:
        """The normal approximation of the binomial's limit, with a continuity correction."""
        count = np.minimum(count + 0.5, size)
        spread = z * np.sqrt(count * (1 - count / size) + z * z / 4)
        return size * (count + z * z / 2 + spread) / (size + z * z)

    # With no errors the limit is exact: (1 - rate)^N = confidence. Below one, interpolate.
    spotless = size * (1 - confidence ** (1 / size))
    few = spotless + errors * (wilson(np.ones_like(size)) - spotless)
    return np.where(errors < 1, few, wilson(errors))


class PruningPath(NamedTuple):
    """The values of `ccp_alpha` at which a tree shrinks, and its leaves' impurity from then on."""

    ccp_alphas: Floats
    impurities: Floats


def weakest_links(tree: Tree) -> tuple[Floats, PruningPath]:
    """For each node the least alpha that cuts it back, and the whole sequence of those cuts.

    A subtree earns its leaves while alpha < (R(node) - R(subtree)) / (leaves - 1), where R is the
    impurity weighted by the share of rows (Breiman et al. 1984, section 3.3). No alpha cuts back
    a forced split.
    """
    risk = tree.impurity * tree.weight / tree.weight[0]
    risk_below, leaves_below = np.where(tree.is_leaf, risk, 0), tree.is_leaf * 1
    for level in reversed(list(tree.levels())[1:]):
        np.add.at(risk_below, tree.parent[level], risk_below[level])
        np.add.at(leaves_below, tree.parent[level], leaves_below[level])
    saved, extra = (risk - risk_below).tolist(), (leaves_below - 1).tolist()
    parent = tree.parent.tolist()

    free = np.flatnonzero(~tree.is_leaf & ~tree.nodes["is_forced"]).tolist()
    links = [(saved[node] / extra[node], node) for node in free]
    heapq.heapify(links)
    cut_at = [np.inf] * tree.node_count
    alphas, impurities = [0.0], [float(risk_below[0])]
    while links:
        alpha, node = heapq.heappop(links)
        ancestors = [node]
        while parent[ancestors[-1]] >= 0:
            ancestors.append(parent[ancestors[-1]])
        if any(cut_at[ancestor] < np.inf for ancestor in ancestors):
            continue
        # Cuts below a link only strengthen it, so an outdated entry just goes back in.
        if saved[node] / extra[node] > alpha:
            heapq.heappush(links, (saved[node] / extra[node], node))
            continue
        cut_at[node] = max(alpha, alphas[-1])
        alphas.append(cut_at[node])
        impurities.append(impurities[-1] + saved[node])
        for ancestor in ancestors[1:]:
            saved[ancestor] -= saved[node]
            extra[ancestor] -= extra[node]
    return np.array(cut_at), PruningPath(np.array(alphas), np.array(impurities))


def prune_by_cost(tree: Tree, alpha: float) -> Tree:
    """The subtree with the least impurity plus `alpha` for each leaf."""
    return tree.pruned(weakest_links(tree)[0] <= alpha) if alpha else tree


def shrink(tree: Tree, strength: float) -> Tree:
    """Hierarchical shrinkage (Agarwal et al. 2022). The splits stay as they are.

    Each change of value from a parent to its child is divided by 1 + strength / the parent's rows.
    So a value that rests on few rows stays near its ancestors', and no probability is 0 or 1.
    """
    if not strength:
        return tree
    value = tree.value.copy()
    for level in list(tree.levels())[1:]:
        parents = tree.parent[level]
        change = tree.value[level] - tree.value[parents]
        value[level] = value[parents] + change / (1 + strength / tree.n_rows[parents, None])
    return replace(tree, value=value)
