"""Sending rows down trees. Every model predicts through `_walk`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood._threads import Threads, blocks
from clearwood.tree.columns import read_only
from clearwood.tree.nodes import branch_of
from clearwood.tree.statistics import Floats
from clearwood.tree.structure import Indices, Tree

_TOGETHER = 128  # Rows that go down a tree side by side.
_WALKS_PER_TASK = 50_000


@inline
def _walk(
    X: Floats,
    nodes: NDArray[np.void],
    listed: NDArray[np.uint32],
    root: int,
    reached: NDArray[np.uint32],
    moving: NDArray[np.uint32],
) -> None:
    """reached[i] = the leaf of row i.

    One row's steps each wait for the one before. So all rows take a step in turn, which lets the
    processor work on many at once.
    """
    for row in range(len(X)):
        reached[row], moving[row] = root, row
    n_moving = len(X) if nodes[root].first_child else 0
    while n_moving:
        n_left = 0
        for place in range(n_moving):
            row = moving[place]
            node = nodes[reached[row]]
            child = np.uint32(node.first_child + branch_of(node, X[row, node.feature], listed))
            reached[row], moving[np.uint64(n_left)] = child, row
            n_left += nodes[child].first_child != 0
        n_moving = n_left


@kernel(unroll=False)
def descend(
    X: Floats,
    nodes: NDArray[np.void],
    listed: NDArray[np.uint32],
    roots: Indices,
    value: Floats,
    sums: Floats,
    leaves: Indices,
    room: NDArray[np.uint32],
) -> None:
    """Add the values of each row's leaves to `sums` or, if that is empty, note the `leaves`.

    Where `sums` is wider than `value`, as in boosting with many classes, the trees take turns.
    """
    reached, moving, n_values = room[0], room[1], value.shape[1]
    for first in range(0, len(X), len(reached)):
        some = X[first : first + len(reached)]
        column = 0
        for tree in range(len(roots)):
            _walk(some, nodes, listed, roots[tree], reached, moving)
            for row in range(len(some) if len(leaves) else 0):
                leaves[np.uint64(first + row), tree] = reached[row]
            for lane in range(n_values if len(sums) else 0):
                for row in range(len(some)):
                    sums[np.uint64(first + row), np.uint64(column)] += value[reached[row], lane]
                column = column + 1 if column + 1 < sums.shape[1] else 0


_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.intp)


def _descend(tree: Tree, X: Floats, sums: Floats, leaves: Indices, n_jobs: int | None) -> None:
    def task(rows: slice) -> None:
        room = np.empty((2, _TOGETHER), np.uint32)
        descend(
            X[rows], tree.nodes, tree.listed, tree.roots, tree.value, sums[rows], leaves[rows], room
        )

    X = read_only(X)
    step = max(2 * _TOGETHER, _WALKS_PER_TASK // len(tree.roots))
    if len(X) <= step:
        task(slice(None))
        return
    with Threads(n_jobs) as threads:
        threads.map(task, blocks(len(X), step))


def add_values(tree: Tree, X: Floats, sums: Floats, n_jobs: int | None = 1) -> None:
    """Add each tree's prediction to `sums` (n_rows, n_values), in the order of the trees."""
    _descend(tree, X, sums, _NO_LEAVES, n_jobs)


def find_leaves(tree: Tree, X: Floats, n_jobs: int | None = 1) -> Indices:
    """The leaf that each row reaches in each tree: (n_rows, n_trees)."""
    leaves = np.empty((len(X), len(tree.roots)), np.intp)
    _descend(tree, X, _NO_SUMS, leaves, n_jobs)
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
