"""Sending rows down trees. Every model predicts through `descend`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, read_only
from clearwood._threads import Threads, blocks
from clearwood._types import Floats, Indices
from clearwood.tree.routes import Routes, child_of, threshold_branch
from clearwood.tree.tree import Tree

Walks = NDArray[np.uint32]

_TOGETHER = 256  # Walks that are under way side by side.
_WALKS_PER_TASK = 25_000


@inline
def _sweep(
    by_column: Floats, first: int, routes: Routes, n_rows: Indices, reached: Walks, stack: Walks
) -> None:
    """Move a block of rows through the top of a tree, one node at a time.

    The top is the threshold nodes that over a sixteenth of the training rows reached. Comparing all
    rows there, in vector instructions, costs less than picking out those that are at the node.
    """
    stack[0], size, busy = reached[0], 1, n_rows[reached[0]] // 16
    while size:
        size -= 1
        node = stack[size]
        route = routes.packed[node]
        if route.first_child and route.is_packed and not route.last_bit and n_rows[node] > busy:
            values, left = by_column[route.feature][first:], route.first_child
            threshold, missing_branch = route.threshold, np.uint32(route.missing_branch)
            for row in range(len(reached)):
                child = np.uint32(left + threshold_branch(values[row], threshold, missing_branch))
                reached[row] = child if reached[row] == node else reached[row]
            if size + 2 <= len(stack):
                stack[size], stack[size + 1], size = left, left + 1, size + 2


@inline
def _walk(
    X: Floats, routes: Routes, reached: Walks, row_of: Walks, moving: Walks, has_categories: bool
) -> None:
    """Move each walk on from the node that it has reached to its leaf.

    One walk's steps each wait for the one before. So all walks take a step in turn, which lets the
    processor work on many at once.
    """
    n_moving = 0
    for walk in range(len(reached)):
        moving[np.uint64(n_moving)] = walk
        n_moving += routes.packed[reached[walk]].first_child != 0
    while n_moving:
        n_left = 0
        for place in range(n_moving):
            walker = moving[place]
            node = reached[walker]
            value = X[row_of[walker], routes.packed[node].feature]
            child = child_of(routes, node, value, has_categories)
            reached[walker], moving[np.uint64(n_left)] = child, walker
            n_left += routes.packed[np.uint64(child)].first_child != 0
        n_moving = n_left


@kernel(unroll=False)
def descend(
    X: Floats,
    by_column: Floats,
    packed: NDArray[np.void],
    bits: NDArray[np.uint8],
    nodes: NDArray[np.void],
    listed: NDArray[np.uint32],
    roots: Indices,
    n_rows: Indices,
    value: Floats,
    sums: Floats,
    leaves: Indices,
    scratch: Walks,
) -> None:
    """Note each row's `leaves` or, if that array is empty, add their values to `sums`.

    Where `sums` is wider than `value`, as in boosting with many classes, the trees take turns.
    `by_column` is the transpose of X, or empty to do without `_sweep`. A *walk* is one row in one
    tree. The rows of `scratch` hold each walk's node, each walk's row, and the walks still moving.
    """
    routes, n_values, column = Routes(packed, bits, nodes, listed), value.shape[1], 0
    # Where rows are few, `n_trees` trees are walked at once, and `turn` counts through them.
    n_trees, turn = 1 if len(by_column) else max(1, _TOGETHER // max(1, len(X))), 0
    for walk in range(_TOGETHER if n_trees == 1 else min(n_trees, len(roots)) * len(X)):
        scratch[1, walk] = np.uint32(walk) % np.uint32(max(1, len(X)))
    for tree in range(len(roots)):
        for first in range(0, len(X), _TOGETHER):
            some = X[first : first + _TOGETHER]
            if turn == 0:
                together = roots[tree : tree + n_trees]
                reached = scratch[0][: len(together) * len(some)]
                for place in range(len(together)):
                    own, root = reached[place * len(some) :], together[place]
                    for row in range(len(some)):
                        own[row] = root
                if len(by_column):
                    _sweep(by_column, first, routes, n_rows, reached, scratch[2])
                if len(bits):
                    _walk(some, routes, reached, scratch[1], scratch[2], True)
                else:  # The same call, compiled apart for speed.
                    _walk(some, routes, reached, scratch[1], scratch[2], False)
            reached = scratch[0][turn * len(some) :]
            if len(leaves):
                for row in range(len(some)):
                    leaves[np.uint64(first + row), tree] = reached[row]
            else:
                for lane in range(n_values):
                    own_sums, at = sums[first:], np.uint64(column + lane)
                    for row in range(len(some)):
                        own_sums[row, at] += value[reached[row], lane]
        column = column + n_values if column + n_values < sums.shape[1] else 0
        turn = turn + 1 if turn + 1 < n_trees else 0


_NOTHING, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.intp)


def _descend(tree: Tree, X: Floats, sums: Floats, leaves: Indices, n_jobs: int | None) -> None:
    X, n_trees = read_only(X), len(tree.roots)
    arrays = (*tree.routes, tree.roots, tree.n_rows, tree.value)

    def task(X: Floats, sums: Floats, leaves: Indices) -> None:
        repays = len(X) >= 32 and 2 * n_trees > X.shape[1] and X.size < 2**16
        by_column = X.T.copy() if repays else _NOTHING
        descend(X, by_column, *arrays, sums, leaves, np.empty((3, _TOGETHER), np.uint32))

    if len(X) <= _TOGETHER or len(X) * n_trees <= _WALKS_PER_TASK:
        task(X, sums, leaves)
        return
    # A task takes all its rows down one tree before the next, enough to repay fetching that tree.
    step = max(2 * _TOGETHER, _WALKS_PER_TASK // n_trees, tree.node_count // n_trees)
    with Threads(n_jobs) as threads:
        step = min(step, -(-len(X) // threads.count))
        threads.map(lambda rows: task(X[rows], sums[rows], leaves[rows]), blocks(len(X), step))


def add_values(tree: Tree, X: Floats, sums: Floats, n_jobs: int | None = 1) -> None:
    """Add each tree's prediction to `sums` (n_rows, n_values), in the order of the trees."""
    _descend(tree, X, sums, _NO_LEAVES, n_jobs)


def find_leaves(tree: Tree, X: Floats, n_jobs: int | None = 1) -> Indices:
    """The leaf that each row reaches in each tree: (n_rows, n_trees)."""
    leaves = np.empty((len(X), len(tree.roots)), np.intp)
    _descend(tree, X, _NOTHING, leaves, n_jobs)
    return leaves


def climb(tree: Tree, leaves: Indices) -> Iterator[tuple[Indices, Indices]]:
    """From leaves up to the root, a step at a time: which still climb, and where they are."""
    climbers, nodes = np.arange(len(leaves)), leaves
    while len(nodes):
        yield climbers, nodes
        nodes = tree.parent[nodes]
        climbers, nodes = climbers[nodes >= 0], nodes[nodes >= 0]


@dataclass(frozen=True, eq=False)
class Paths:
    """Which nodes each row passes through, laid out as in SciPy's `csr_array`.

    Row i passes through indices[indptr[i] : indptr[i + 1]], from the root down: that is `paths[i]`.
    """

    indices: Indices
    indptr: Indices
    shape: tuple[int, int]

    def __getitem__(self, row: int) -> Indices:
        row = range(self.shape[0])[row]
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def __len__(self) -> int:
        return self.shape[0]

    def toarray(self) -> NDArray[np.int8]:
        """A (n_rows, n_nodes) array with 1 where a row passes through a node."""
        dense = np.zeros(self.shape, np.int8)
        dense[np.repeat(np.arange(len(self)), np.diff(self.indptr)), self.indices] = 1
        return dense


def find_paths(tree: Tree, X: Floats, n_jobs: int | None = 1) -> Paths:
    """The nodes of a single tree that each row passes through."""
    leaves = find_leaves(tree, X, n_jobs)[:, 0]
    indptr = np.append(0, np.cumsum(tree.depth[leaves] + 1))
    indices = np.empty(indptr[-1], np.intp)
    for rows, nodes in climb(tree, leaves):
        indices[indptr[rows] + tree.depth[nodes]] = nodes
    return Paths(indices, indptr, (len(X), tree.node_count))
