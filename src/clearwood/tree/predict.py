"""Sending rows down trees. Every model predicts through `_predict`.

A *walk* is one row's way down one tree. Where rows and trees are many, `sweep` first takes them
through the tops of the trees, which for boosting's small trees leaves nothing to walk.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, read_only
from clearwood._jit.simd import prefetch
from clearwood._threads import Threads, blocks
from clearwood._types import Floats, Indices
from clearwood.tree.lines import ROWS_AT_ONCE
from clearwood.tree.routes import Routes, child_of
from clearwood.tree.shares import SparseShares
from clearwood.tree.sweep import add_steps, nodes_reached
from clearwood.tree.tree import Tree

Walks = NDArray[np.uint32]

_TOGETHER = 4096  # Walks that are under way side by side.
_FEW_ROWS, _FEW_WALKS = 256, 25_000  # So few are worth neither a sweep nor a second thread.
_WALKS_PER_TASK = 400_000, 4_000_000  # The least and the most.
_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.intp)
_AT_ROOTS = np.empty((0, 0), np.uint32)


def add_values(tree: Tree, X: Floats, sums: Floats, n_jobs: int | None = 1) -> None:
    """Add each tree's prediction to `sums` (n_rows, n_values), in the order of the trees.

    Where `sums` is wider than the values, as in boosting with many classes, the trees take turns.
    """
    if isinstance(tree.value, SparseShares):
        for rows in blocks(len(X), 1 + _WALKS_PER_TASK[1] // len(tree.roots)):
            tree.value.add(find_leaves(tree, X[rows], n_jobs), sums[rows])
    else:
        _predict(tree, read_only(X), sums, _NO_LEAVES, n_jobs)


def find_leaves(tree: Tree, X: Floats, n_jobs: int | None = 1) -> Indices:
    """The leaf that each row reaches in each tree: (n_rows, n_trees)."""
    leaves = np.empty((len(X), len(tree.roots)), np.intp)
    _predict(tree, read_only(X), _NO_SUMS, leaves, n_jobs)
    return leaves


def _predict(tree: Tree, X: Floats, sums: Floats, leaves: Indices, n_jobs: int | None) -> None:
    """Fill in `leaves` or, if that array is empty, add to `sums`."""
    n_trees = len(tree.roots)
    if len(X) < _FEW_ROWS or len(X) * n_trees <= _FEW_WALKS:
        _walk_on(tree, X, _AT_ROOTS, sums, leaves)
        return
    # Turning a column into bytes repays only where several trees test it.
    tops = tree.tops if n_trees > max(4, X.shape[1] // 2) else None
    is_all = tops and tops.is_whole and len(sums) and tree.value.shape[1] == 1
    steps = tree.value[tops.ends, 0] if tops and is_all else None

    def task(rows: slice) -> None:
        if tops and steps is not None:
            add_steps(tops, X[rows], steps, sums[rows])
        else:
            starts = nodes_reached(tops, X[rows]) if tops else _AT_ROOTS
            _walk_on(tree, X[rows], starts, sums[rows], leaves[rows])

    # A task takes all its rows down one tree before the next, enough to repay fetching that tree.
    n_tasks = len(X) * n_trees / np.clip(tree.node_count, *_WALKS_PER_TASK)
    with Threads(n_jobs) as threads:
        tasks_per_thread = max(1, round(n_tasks / threads.count))
        step = -(-len(X) // (tasks_per_thread * threads.count))
        threads.map(task, blocks(len(X), step + -step % ROWS_AT_ONCE))


def _walk_on(tree: Tree, X: Floats, starts: Walks, sums: Floats, leaves: Indices) -> None:
    value, scratch = tree.value if len(sums) else _NO_SUMS, np.empty((4, _TOGETHER), np.uint32)
    descend(X, *tree.routes, tree.roots, starts, value, sums, leaves, scratch)


@kernel(unroll=False)
def descend(
    X: Floats,
    packed: NDArray[np.void],
    bits: NDArray[np.uint8],
    nodes: NDArray[np.void],
    listed: NDArray[np.uint32],
    roots: Indices,
    starts: Walks,
    value: Floats,
    sums: Floats,
    leaves: Indices,
    scratch: Walks,
) -> None:
    """Walk from the nodes in `starts` (n_trees, n_rows), or if that is empty from the roots."""
    routes, n_values = Routes(packed, bits, nodes, listed), value.shape[1]
    reached, row_of = scratch[0], scratch[1]
    n_trees = max(1, _TOGETHER // max(1, len(X)))  # Where rows are few, several trees go at once.
    for first_tree in range(0, len(roots), n_trees):
        trees = range(first_tree, min(first_tree + n_trees, len(roots)))
        for first_row in range(0, len(X), _TOGETHER):
            rows = range(np.uint64(first_row), np.uint64(min(first_row + _TOGETHER, len(X))))
            walk = 0
            for tree in trees:
                for row in rows:
                    node = starts[tree, row] if len(starts) else np.uint32(roots[tree])
                    reached[np.uint64(walk)], row_of[np.uint64(walk)], walk = node, row, walk + 1
            if len(bits):
                _walk(X, routes, scratch, walk, True)
            else:  # The same call, compiled apart for speed.
                _walk(X, routes, scratch, walk, False)
            walk, column = 0, first_tree * n_values % max(1, sums.shape[1])
            for tree in trees:
                for row in rows:
                    leaf, walk = reached[np.uint64(walk)], walk + 1
                    if len(leaves):
                        leaves[row, tree] = leaf
                    else:
                        for lane in range(n_values):
                            sums[row, np.uint64(column + lane)] += value[leaf, lane]
                column = column + n_values if column + n_values < sums.shape[1] else 0


@inline
def _walk(X: Floats, routes: Routes, scratch: Walks, n_walks: int, has_categories: bool) -> None:
    """Take each walk from the node that it has `reached` to its leaf.

    One walk's steps each wait for the one before. So all that are still `moving` take a step in
    turn, while the `nodes` that they come to are fetched from memory.
    """
    reached, row_of, moving, nodes = scratch[0], scratch[1], scratch[2], scratch[3]
    n_moving = 0
    for walk in range(n_walks):
        moving[np.uint64(n_moving)], nodes[np.uint64(n_moving)] = walk, reached[walk]
        n_moving += routes.packed[reached[walk]].first_child != 0
    while n_moving:
        for place in range(n_moving):
            node = nodes[place]
            value = X[row_of[moving[place]], routes.packed[node].feature]
            nodes[place] = child = child_of(routes, node, value, has_categories)
            prefetch(routes.packed, child, 1)
        n_left = 0
        for place in range(n_moving):
            own, node = moving[place], nodes[place]
            reached[own], moving[np.uint64(n_left)], nodes[np.uint64(n_left)] = node, own, node
            n_left += routes.packed[node].first_child != 0
        n_moving = n_left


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
