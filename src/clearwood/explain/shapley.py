"""Exact Shapley values of trees (TreeSHAP), in one walk over each tree.

The game is that of Lundberg et al. (2020): where a column is known, a row follows the tests on it,
and where it is not, the row is shared between the branches as the training weight was. For one
leaf and column j, let o_j be 1 if the row passes all of the path's tests on j, and z_j the share of
weight that does. Shapley's weights are a Beta integral, so the leaf gives column i

    value · (o_i - z_i) · ∫₀¹ Π_{j≠i} f_j(t) dt,   with f_j(t) = z_j + (o_j - z_j) t.

The integrand is a polynomial, and Gauss-Legendre quadrature is exact for it. Each f_j is positive
inside (0, 1), so no digits cancel in a deep tree. As in Linear TreeSHAP (Yu et al. 2022), all the
leaves below a branch are summed before they are credited to the column that it tests.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import kernel
from clearwood._threads import Threads, blocks
from clearwood._types import Floats, Indices
from clearwood.tree.predict import find_leaves
from clearwood.tree.tree import NODE, Tree

_TOGETHER = 128  # Rows that walk a tree side by side.
_ROOM = 2**22  # The most numbers that one walk keeps, unless a single row needs more.
_NODES_PER_PART = 2**13

# What the walk keeps for each level of its path. The root's stands for "not tested yet".
_STEP = np.dtype([("node", "i8"), ("earlier", "i8"), ("z", "f8")])


def expected_sum(tree: Tree, n_scores: int) -> Floats:
    """The sum of the trees' values when no column is known: (n_scores,)."""
    reach = _shares(tree)
    for level in list(tree.levels())[1:]:
        reach[level] *= reach[tree.parent[level]]
    reach, means = (reach * tree.is_leaf)[:, None], []
    for first, part in _parts(tree):
        own = reach[tree.roots[first] :][: part.node_count]
        means.append(np.add.reduceat(own * part.value, part.roots))
    return np.concatenate(means).reshape(-1, n_scores).sum(axis=0)


def shapley_values(tree: Tree, X: Floats, n_scores: int, n_jobs: int | None) -> Floats:
    """Each column's part in the sum of the trees' values: (n_rows, n_features, n_scores).

    Where there are more scores than a tree has values, the trees take turns.
    """
    values = np.zeros((*X.shape, n_scores))
    with Threads(n_jobs) as threads:
        for first, part in _parts(tree):
            _add_part(part, first * tree.value.shape[1], X, values, threads)
    return values


def _parts(tree: Tree) -> Iterator[tuple[int, Tree]]:
    """A few trees at a time, with the number of the first."""
    firsts = np.unique(tree.roots // _NODES_PER_PART, return_index=True)[1].tolist()
    for first, last in zip(firsts, [*firsts[1:], len(tree.roots)], strict=True):
        yield first, tree.only(first, last)


def _add_part(tree: Tree, first_score: int, X: Floats, values: Floats, threads: Threads) -> None:
    """Add what a few trees contribute. Parts are small, so that their nodes stay in the cache."""
    splits = np.flatnonzero(~tree.is_leaf)
    if not len(splits):
        return
    stumps, share = _stumps(tree, splits), _shares(tree)
    stump_of = np.cumsum(~tree.is_leaf) - 1
    n_levels, width = int(tree.depth.max()) + 1, tree.value.shape[1]
    # n points integrate a polynomial of degree 2n - 1, and a path has a factor for each column.
    points, weights = _quadrature((min(n_levels - 1, len(np.unique(tree.feature)) - 1) + 1) // 2)

    def task(rows: slice) -> None:
        n_rows = rows.stop - rows.start
        branches = np.ascontiguousarray(find_leaves(stumps, X[rows]).T) - len(splits)
        added = np.zeros((*values.shape[1:], n_rows))
        walk(
            *(tree.nodes, tree.roots, tree.value, share, stump_of, branches, points, weights),
            np.zeros(n_levels, _STEP),
            np.zeros(X.shape[1], np.intp),
            np.ones((n_levels, n_rows)),
            np.ones((n_levels, len(points), n_rows)),
            np.zeros((n_levels, width, len(points), n_rows)),
            first_score,
            added,
        )
        values[rows] += added.transpose(2, 0, 1)

    per_row = max(len(splits), n_levels * len(points) * (width + 1))
    threads.map(task, blocks(len(X), int(np.clip(_ROOM // per_row, 1, _TOGETHER))))


@cache
def _quadrature(n_points: int) -> tuple[Floats, Floats]:
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


def _shares(tree: Tree) -> Floats:
    """Each node's share of the training weight of itself and its siblings; 1 for a root."""
    family = np.bincount(tree.parent + 1, tree.weight)[tree.parent + 1]
    return np.where(tree.parent < 0, 1, tree.weight / np.where(family > 0, family, 1))


def _stumps(tree: Tree, splits: Indices) -> Tree:
    """Each test as a tree of its own. Branch b of any of them leads to node len(splits) + b."""
    nodes = np.zeros(len(splits) + int(tree.nodes["n_children"].max()), NODE)
    nodes[: len(splits)] = tree.nodes[splits]
    nodes["first_child"][: len(splits)] = len(splits)
    return replace(tree, nodes=nodes, roots=np.arange(len(splits)))


@kernel(unroll=False)
def walk(
    nodes: NDArray[np.void],
    roots: Indices,
    value: Floats,
    share: Floats,
    stump_of: Indices,
    branches: Indices,
    points: Floats,
    weights: Floats,
    path: NDArray[np.void],
    latest: Indices,
    passes: Floats,
    product: Floats,
    below: Floats,
    first_score: int,
    added: Floats,
) -> None:
    """Visit every node, depth first, and add to `added`: (n_features, n_scores, n_rows).

    branches: (n_splits, n_rows), the branch that each row would take at each test.
    latest: for each column, the deepest level of the path that it leads to.
    For each level: passes, o of that column; product, Π f_j at each point; and below, the sum of
    value · Π f_j over the leaves beneath.
    """
    n_rows, width = added.shape[2], value.shape[1]
    for tree in range(len(roots)):
        score = (first_score + tree * width) % added.shape[1]
        path[0].node, path[0].z = roots[tree], 1.0
        level, node, entering = 1, np.int64(nodes[roots[tree]].first_child), True
        while level and node:
            parent = nodes[path[level - 1].node]
            step, branch = path[level], node - parent.first_child
            if entering:
                step.node, step.earlier = node, latest[parent.feature]
                step.z, latest[parent.feature] = path[step.earlier].z * share[node], level
            z, z_before = step.z, path[step.earlier].z
            now, before = passes[level], passes[step.earlier]

            if entering:
                taken = branches[stump_of[path[level - 1].node]]
                for row in range(n_rows):
                    now[row] = before[row] * (taken[row] == branch)
                is_leaf = nodes[node].first_child == 0
                for point, t in enumerate(points):
                    # The column's new factor takes the place of its old one.
                    old = z_before + (1 - z_before) * t
                    on, off, gone = (z + (1 - z) * t) / old, z * (1 - t) / old, share[node]
                    here, above = product[level, point], product[level - 1, point]
                    for row in range(n_rows):
                        here[row] = above[row] * (on if now[row] else off if before[row] else gone)
                    for lane in range(width):
                        sums, own = below[level, lane, point], value[node, lane] * is_leaf
                        for row in range(n_rows):
                            sums[row] = own * here[row]
                if not is_leaf:
                    level, node = level + 1, np.int64(nodes[node].first_child)
                    continue

            for point, t in enumerate(points):
                # (o - z) / f, less what the earlier test of this column is going to claim.
                old = (1 - z_before) / (z_before + (1 - z_before) * t)
                on = weights[point] * ((1 - z) / (z + (1 - z) * t) - old)
                off = weights[point] * (-1 / (1 - t) - old)
                for lane in range(width):
                    sums, upward = below[level, lane, point], below[level - 1, lane, point]
                    credit = added[parent.feature, score + lane]
                    for row in range(n_rows):
                        credit[row] += sums[row] * before[row] * (on if now[row] else off)
                        upward[row] += sums[row]
            latest[parent.feature] = step.earlier
            entering = branch + 1 < parent.n_children
            level -= not entering
            node = node + 1 if entering else path[level].node
