"""Quantile regression forests (Meinshausen 2006).

A tree predicts the mean of the training targets in a row's leaf. Taken as a distribution in place
of a mean, and averaged over the trees, those targets give the row's quantiles. Unlike the paper, a
tree counts only the rows that it drew, so the mean of the distribution is the forest's prediction.

A leaf whose targets are all equal needs only its value, so a fully grown forest keeps next to
nothing more. Of a large leaf, a tree keeps a sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._archive import checked_array
from clearwood._jit import kernel, read_only
from clearwood._threads import Threads, blocks
from clearwood._types import Floats, Indices
from clearwood.tree.criteria import Rows
from clearwood.tree.predict import find_leaves
from clearwood.tree.tree import Tree, ranges

_ROWS_PER_TREE = 2048  # A tree of more rows shares this many out among its leaves.
_LEAST_PER_LEAF = 6
_TARGETS_PER_BLOCK = 200_000


class Kept(NamedTuple):
    """counts: for each node, how many rows it keeps. rows, shares: those, and their part of it."""

    counts: NDArray[np.uint16]
    rows: Rows
    shares: NDArray[np.float32]


def keep_targets(tree: Tree, rows: Rows, y: Floats, weight: Floats, offset: float) -> Kept:
    """What one tree keeps. `rows` are as growth left them, and `offset` is random, from 0 to 1."""
    n_leaves = (tree.node_count + 1) // 2
    most = (
        len(rows)
        if len(rows) <= _ROWS_PER_TREE
        else max(_LEAST_PER_LEAF, _ROWS_PER_TREE // n_leaves)
    )
    counts, starts = np.zeros(tree.node_count, np.uint16), np.zeros(tree.node_count, np.intp)
    kept = Kept(counts, np.empty(len(rows), np.uint32), np.empty(len(rows), np.float32))
    size = _keep(tree.nodes, tree.n_rows, rows, read_only(y), weight, most, offset, starts, *kept)
    return Kept(counts, kept.rows[:size].copy(), kept.shares[:size].copy())


@kernel(unroll=False)
def _keep(
    nodes: NDArray[np.void],
    n_rows: Indices,
    rows: Rows,
    y: Floats,
    weight: Floats,
    most: int,
    offset: float,
    starts: Indices,
    counts: NDArray[np.uint16],
    kept: Rows,
    shares: NDArray[np.float32],
) -> int:
    size = 0
    for node in range(len(nodes)):
        left = nodes[node].first_child
        if left:  # Its rows are its left child's, then its right's.
            starts[left], starts[left + 1] = starts[node], starts[node] + n_rows[left]
            continue
        own, total, all_equal = rows[starts[node] : starts[node] + n_rows[node]], 0.0, True
        for row in own:
            total += weight[row]
            for output in range(y.shape[1]):
                all_equal &= y[row, output] == y[own[0], output]
        if all_equal:
            continue
        # A systematic sample: `most` marks lie evenly along the weight, and draw the rows they hit.
        passed, n_marks = 0.0, 0
        for row in own:
            share = weight[row] / total
            if len(own) > most:
                passed += share
                n_hit = min(int(passed * most + offset), most) - n_marks
                share, n_marks = n_hit / most, n_marks + n_hit
            if share > 0:
                kept[size], shares[size] = row, share
                size += 1
                counts[node] += 1
    return size


@dataclass(frozen=True)
class LeafTargets:
    """What all trees keep, one after the other. y: (n, n_outputs), the targets that `rows` name."""

    kept: Kept
    y: Floats

    @classmethod
    def join(cls, parts: Sequence[Kept], y: Floats) -> "LeafTargets":
        counts, rows, shares = map(np.concatenate, zip(*parts, strict=True))
        is_used = np.zeros(len(y), bool)
        is_used[rows] = True
        numbers = (np.cumsum(is_used) - 1).astype(np.uint32)
        return cls(Kept(counts, numbers[rows], shares), y[is_used])

    def state(self) -> dict[str, Any]:
        return self.kept._asdict() | {"y": self.y}

    @classmethod
    def restore(cls, state: dict[str, Any], tree: Tree) -> "LeafTargets":
        counts = checked_array(state["counts"], np.uint16, tree.node_count)
        rows = checked_array(state["rows"], np.uint32, int(counts.sum()))
        shares = checked_array(state["shares"], np.float32, len(rows))
        y = checked_array(state["y"], np.float64, None, tree.value.shape[1])
        if (rows >= len(y)).any() or not (
            ((shares > 0) & (shares <= 1)).all() and np.isfinite(y).all()
        ):
            raise ValueError("the targets of its leaves do not hold together")
        return cls(Kept(counts, rows, shares), y)

    def quantiles(self, tree: Tree, X: Floats, levels: Floats, n_jobs: int | None) -> Floats:
        """(n_rows, n_outputs, n_levels): the least target with that share at or below it."""
        counts, rows, shares = self.kept
        starts, result = (
            np.cumsum(counts) - counts,
            np.empty((len(X), self.y.shape[1], len(levels))),
        )
        most_per_row = int(np.maximum.reduceat(counts, tree.roots).clip(min=1).sum())

        def answer(block: slice) -> None:
            leaves = find_leaves(tree, X[block])
            # Each row gets a line: its leaves' kept rows, or the value of a leaf that keeps none.
            sizes = np.maximum(counts[leaves], 1)
            is_filled = np.arange(sizes.sum(axis=1).max()) < sizes.sum(axis=1)[:, None]
            owners = leaves.repeat(sizes.ravel())
            places, is_kept = (
                ranges(starts[leaves.ravel()].astype(np.intp), sizes.ravel()),
                counts[owners] > 0,
            )
            targets, weights = tree.value[owners], np.ones(len(owners))
            targets[is_kept], weights[is_kept] = (
                self.y[rows[places[is_kept]]],
                shares[places[is_kept]],
            )
            lines, line_weights = np.full(is_filled.shape, np.inf), np.zeros(is_filled.shape)
            line_weights[is_filled] = weights
            for output in range(self.y.shape[1]):
                lines[is_filled] = targets[:, output]
                result[block, output] = _weighted_quantiles(lines, line_weights, levels)

        with Threads(n_jobs) as threads:
            threads.map(answer, blocks(len(X), 1 + _TARGETS_PER_BLOCK // most_per_row))
        return result


def _weighted_quantiles(lines: Floats, weights: Floats, levels: Floats) -> Floats:
    order = lines.argsort(axis=1)
    cumulative = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    # The shares are float32, and their rounding must not carry a level past a target.
    goals = cumulative[:, -1:] * (1 - 2e-7)
    places = np.column_stack([(cumulative < level * goals).sum(axis=1) for level in levels])
    return np.take_along_axis(lines, np.take_along_axis(order, places, axis=1), axis=1)
