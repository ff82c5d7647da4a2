"""From a boosting tree to the rows' raw scores, for one tree or for those of many folds at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, inline, kernel, signed
from clearwood._jit.pointers import by_reference
from clearwood._types import Floats, Indices
from clearwood.tree import histogram
from clearwood.tree.criteria import GRADIENT, HESSIAN, ROWS, Rows, newton_step, step_of
from clearwood.tree.grow import Grower, TreeState, grow, with_more_memory
from clearwood.tree.parallel.rows import copy_rows
from clearwood.tree.parallel.team import with_helpers
from clearwood.tree.split import ThreadScratch
from clearwood.tree.tree import branch_of


@kernel
def shrunk_steps(
    tests: NDArray[np.void], totals: Floats, growing: NDArray[np.void], rules: Record, steps: Floats
) -> None:
    """Fill in each node's step, drawn towards its parent's: (-G + m parent) / (H + l2 + m).

    m is the hessian of `rules.shrinkage` average rows. So a small leaf says little beyond what its
    parent does, as in the hierarchical shrinkage of Agarwal et al. (2022).
    """
    mass = rules.shrinkage * totals[0, HESSIAN] / totals[0, ROWS]
    steps[0] = step_of(totals[0], 0, rules, growing[0])
    for parent in range(len(steps)):
        left = signed(tests[parent].first_child)
        if left:
            for child in range(left, left + 2):
                gradient = totals[child, GRADIENT] - mass * steps[parent]
                hessian, node = totals[child, HESSIAN] + mass, growing[child]
                steps[child] = newton_step(
                    gradient, hessian, rules.l1, rules.l2, node.lower, node.upper
                )


@kernel
def take_steps(
    tests: NDArray[np.void],
    growing: NDArray[np.void],
    rows: NDArray[np.uint32],
    steps: Floats,
    raw: Floats,
    first: int,
    last: int,
) -> None:
    """Add each leaf's step to the scores of its rows, as far as they lie in raw[first:last].

    Growth has left a leaf's rows side by side and in order, so no row needs to walk the tree.
    """
    for node in range(len(steps)):
        if tests[node].first_child == 0:
            own, step = rows[growing[node].start : growing[node].end], steps[node]
            for row in own[_count_below(own, first) : _count_below(own, last)]:
                raw[row] += step


@inline
def _count_below(rows: NDArray[np.uint32], bound: int) -> int:
    """`np.searchsorted(rows, bound)`."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows[middle] < bound else (low, middle)
    return low


class Batch(NamedTuple):
    """A round of several folds. Tree t belongs to fold t % n_folds.

    pairs: (n_trees, 2 n), each row's gradient and hessian. raw: (n_trees, n), the raw scores.
    orders: (n_folds, n), first the `n_drawn` rows that the fold's trees grow on, then the others.
    """

    pairs: Floats
    raw: Floats
    orders: Rows
    n_drawn: Indices
    seeds: Indices
    learning_rate: float


def step_batch(grower: Grower, batch: Batch) -> None:
    """Grow each tree, add its steps to the raw scores of all rows, and forget it.

    On a small table, a return to Python after each tree would take longer than the tree.
    """
    n_done, grower.state.progress["n_nodes"] = 0, 0
    while True:
        state, steps = grower.state, np.empty(len(grower.state.nodes.tests))
        with with_helpers(state.team, grower.scratches, grower.threads) as team:
            n_done = _step_batch(
                state._replace(team=team), grower.scratches[0], batch, steps, n_done
            )
        if n_done == len(batch.seeds):
            return
        grower.state = with_more_memory(state)


@kernel(unroll=False)
def _step_batch(
    state: TreeState, scratch: ThreadScratch, batch: Batch, steps: Floats, n_done: int
) -> int:
    """Go on from tree number `n_done`. Returns how many are done when `grow` pauses, or all are."""
    progress, nodes, vectors = state.progress, state.nodes, state.statistics.vectors
    for tree in range(n_done, len(batch.seeds)):
        fold, raw, pairs = tree % len(batch.orders), batch.raw[tree], batch.pairs[tree]
        if progress.n_nodes == 0:
            progress.n_rows, progress.random = batch.n_drawn[fold], batch.seeds[tree]
            copy_rows(batch.orders[fold], state.rows, progress.n_rows)
            for lane in range(len(pairs)):
                vectors[lane] = pairs[lane]
        if not grow(histogram, by_reference(state), by_reference(scratch)):
            return tree

        own = steps[: progress.n_nodes]
        shrunk_steps(nodes.tests, nodes.totals, nodes.growing, state.rules, own)
        for node in range(len(own)):
            own[node] *= batch.learning_rate
        take_steps(nodes.tests, nodes.growing, state.rows, own, raw, signed(0), len(raw))
        for row in batch.orders[fold][progress.n_rows :]:
            raw[row] += own[_leaf_of(state, row)]
        progress.n_nodes = 0
    return len(batch.seeds)


@inline
def _leaf_of(state: TreeState, row: int) -> int:
    """The leaf of a row that the tree was not grown on, found by the row's bins."""
    columns, tests, node = state.columns, state.nodes.tests, signed(0)
    while tests[node].first_child:
        test = tests[node]
        value = columns.bin_values[test.feature, columns.bins_by_column[test.feature, row]]
        node = signed(test.first_child) + branch_of(test, value, state.nodes.listed)
    return node
