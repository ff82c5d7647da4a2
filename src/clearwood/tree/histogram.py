"""Boosting's trees, grown on columns that are cut into bins (Ke et al. 2017, "LightGBM").

A node's *histogram* has a cell for each bin of each column. Only the smaller child of a split is
summed from its rows: the larger one's histogram is its parent's less its sibling's.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clearwood._jit import Record, inline, kernel, signed, subroutine
from clearwood._jit.simd import (
    LANES,
    aligned_zeros,
    eight_bytes,
    load,
    load_pair,
    prefetch,
    store,
    zero_quad,
)
from clearwood._types import Floats
from clearwood.tree.binning import BinnedColumns
from clearwood.tree.criteria import Rows, clear
from clearwood.tree.parallel.rows import partition_rows, split_share
from clearwood.tree.parallel.team import columns_of, count_parts, in_parallel, share_of
from clearwood.tree.split import ThreadScratch, search_bins
from clearwood.tree.tree import branch_of

if TYPE_CHECKING:
    from clearwood.tree.grow import TreeState

# The numbers that one column of a histogram takes up. With exactly 256 cells, the low bins of all
# columns would compete for the same few lines of the processor's cache.
COLUMN_SIZE = 264 * LANES
_AHEAD = 24  # How many rows before its turn a row is fetched from memory.
_CELLS_IN_CACHE = 1500  # In the nearest one.
_COLUMNS_AT_ONCE = 48  # The histograms of more would not stay in the second cache either.
_ROWS_AT_ONCE = 4096


class Gradients(NamedTuple):
    """weight: (n,), or empty if all are 1. vectors: (n * 2,), each row's gradient and hessian.

    The rest of a row's vector is not stored, since reading these is what takes boosting's time.
    """

    weight: Floats
    vectors: Floats


def gradient_statistics(weight: Floats) -> Gradients:
    """Space for what each round of boosting fills in."""
    pairs = aligned_zeros(2 * len(weight))
    return Gradients(np.empty(0) if weight.min() == weight.max() == 1 else np.array(weight), pairs)


@kernel
def build_histogram(
    columns: BinnedColumns,
    first: int,
    last: int,
    rows: Rows,
    statistics: Gradients,
    histogram: Floats,
) -> None:
    """histogram[column, bin] = the sum of the vectors of the rows in that bin, for some columns.

    Algorithm 1 of Ke et al. Boosting spends most of its time here, and most of that in waiting for
    memory. So there are two orders of the same additions, which give the same sums.
    """
    n_cells = 0
    for feature in range(first, last):
        clear(histogram[feature * COLUMN_SIZE :], (columns.info[feature].n_bins + 1) * LANES)
        n_cells += columns.info[feature].n_bins + 1
    if n_cells > _CELLS_IN_CACHE and len(rows) and rows[-1] - rows[0] < 6 * len(rows):
        # Where the rows lie close together, four columns' cells can stay in the nearest cache.
        for place in range(0, len(rows), _ROWS_AT_ONCE):
            some, four = rows[place : place + _ROWS_AT_ONCE], first
            while four + 4 <= last:
                _add_by_columns(columns, four, 4, some, statistics, histogram)
                four += 4
            if four < last:
                _add_by_columns(columns, four, last - four, some, statistics, histogram)
    else:
        for start in range(first, last, _COLUMNS_AT_ONCE):
            end = min(start + _COLUMNS_AT_ONCE, last)
            _add_by_rows(columns, start, end, rows, statistics, histogram)


@inline
def _add_by_columns(
    columns: BinnedColumns, first: int, count: int, rows: Rows, statistics: Gradients, cells: Floats
) -> None:
    bins, cells = columns.bins_by_column[first:], cells[first * COLUMN_SIZE :]
    for row in rows:
        vector = _vector_of(row, statistics)
        for column in range(count):
            cell = column * COLUMN_SIZE + bins[column, row] * LANES
            store(cells, cell, load(cells, cell) + vector)


@inline
def _add_by_rows(
    columns: BinnedColumns, first: int, last: int, rows: Rows, statistics: Gradients, cells: Floats
) -> None:
    """Each row is fetched ahead of time, once for all columns, and read eight bins at a time."""
    bins, n_features = columns.bins, len(columns.info)
    for place in range(len(rows)):
        row, soon = rows[place], rows[np.uint64(min(place + _AHEAD, len(rows) - 1))]
        prefetch(bins, soon * n_features + first, 1)
        prefetch(bins, soon * n_features + last - 1, 1)
        prefetch(statistics.vectors, soon * 2, 1)
        vector, feature = _vector_of(row, statistics), first
        while feature < last:
            eight = eight_bytes(bins, row * n_features + feature)
            for step in range(8):
                cell = (feature + step) * COLUMN_SIZE + (eight >> 8 * step & 255) * LANES
                store(cells, cell, load(cells, cell) + vector)
                if feature + step + 1 == last:
                    break
            feature += 8


@inline
def _vector_of(row: int, statistics: Gradients) -> Any:
    weight = statistics.weight[row] if len(statistics.weight) else 1.0
    return load_pair(statistics.vectors, row * 2, 1.0, weight)


@inline
def _add_column(
    columns: BinnedColumns, feature: int, histogram: Floats, other: Floats, sign: float
) -> None:
    """Add one column of another histogram, or with a `sign` of -1 subtract it."""
    histogram, other = histogram[feature * COLUMN_SIZE :], other[feature * COLUMN_SIZE :]
    for lane in range((columns.info[feature].n_bins + 1) * LANES):
        histogram[lane] += sign * other[lane]


@subroutine
def _build(state: "TreeState", scratch: ThreadScratch, index: int) -> None:
    """Give a node a free histogram, and sum its rows into it."""
    node = state.nodes.growing[index]
    state.progress.n_free -= 1
    node.histogram = state.free_histograms[state.progress.n_free]
    in_parallel(_build_part, state, scratch, index, True)
    if _count_halves(state, node) == 2:
        in_parallel(_add_second_half, state, scratch, index, True)


@inline
def _count_halves(state: "TreeState", node: Record) -> int:
    """A large node of a narrow table is summed in halves, so two threads each read half of it.

    That does not depend on the number of threads, which must not change how sums are rounded.
    """
    return 2 if node.end - node.start >= 6000 and len(state.columns.info) <= 64 else 1


@subroutine
def _build_part(state: "TreeState", scratch: ThreadScratch, index: int, part: int) -> None:
    """The threads share out the first half's columns followed by the second half's."""
    node, n_features = state.nodes.growing[index], len(state.columns.info)
    n_halves = _count_halves(state, node)
    first, last = share_of(0, n_halves * n_features, part, count_parts(state))
    for half in range(n_halves):
        start, end = share_of(signed(node.start), signed(node.end), half, n_halves)
        build_histogram(
            state.columns,
            max(first - half * n_features, 0),
            min(last - half * n_features, n_features),
            state.rows[start:end],
            state.statistics,
            state.histograms[-1 if half else node.histogram],
        )


@subroutine
def _add_second_half(state: "TreeState", scratch: ThreadScratch, index: int, part: int) -> None:
    histogram = state.histograms[state.nodes.growing[index].histogram]
    for feature in columns_of(state, part):
        _add_column(state.columns, feature, histogram, state.histograms[-1], 1.0)


# The steps of the loop. `exact` has the same ones.


@inline
def sum_node(state: "TreeState", scratch: ThreadScratch, index: int, parent: int) -> bool:
    """Find a new node's total. Gradients are never taken to be all the same."""
    nodes = state.nodes
    if index == 0:
        _build(state, scratch, 0)
        histogram, total = state.histograms[nodes.growing[0].histogram], zero_quad()
        for bin_ in range(state.columns.info[0].n_bins + 1):
            total = total + load(histogram, bin_ * LANES)
    elif index == nodes.tests[parent].first_child:
        total = load(nodes.left_totals[parent], 0)
    else:
        total = load(nodes.totals[parent], 0) - load(nodes.left_totals[parent], 0)
    store(nodes.totals[index], 0, total)
    return False


@inline
def can_be_drawn(state: "TreeState", feature: int, node: Record) -> bool:
    """Boosting draws among all columns in use, whether or not they vary in the node."""
    return not state.columns.info[feature].is_unused


@subroutine
def search_node(state: "TreeState", scratch: ThreadScratch, first: int, part: int) -> None:
    """Note the best split of some columns, for each new node from number `first` on."""
    columns, found, growing, histograms = (
        state.columns,
        state.found,
        state.nodes.growing,
        state.histograms,
    )
    for feature in columns_of(state, part):
        column = columns.info[feature]
        for index in range(first, state.progress.n_nodes):
            node, slot = growing[index], index - first
            if node.holds_parents:  # Subtracting here finds the column in the cache for its search.
                sibling = histograms[growing[first + (index == first)].histogram]
                _add_column(columns, feature, histograms[node.histogram], sibling, -1.0)
            found.gains[slot, feature] = -np.inf
            if node.may_split and found.is_drawn[slot, feature]:
                found.gains[slot, feature] = search_bins(
                    histograms[node.histogram][feature * COLUMN_SIZE :], column.n_bins,
                    columns.bin_values[feature], column, state.nodes.totals[index], node,
                    state.rules, scratch, found.splits[slot, feature], found.listed[slot],
                )  # fmt: skip


@inline
def complete_split(state: "TreeState", index: int, slot: int) -> None:
    """Sum the left side of the split that has won in a node, while its histogram is at hand.

    If the node has no missing values, their bin holds only the rounding errors of subtraction.
    """
    test, nodes, left = state.nodes.tests[index], state.nodes, zero_quad()
    cells = state.histograms[nodes.growing[index].histogram][test.feature * COLUMN_SIZE :]
    for bin_ in range(state.columns.info[test.feature].n_bins + 1):
        if branch_of(test, state.columns.bin_values[test.feature, bin_], nodes.listed) == 0:
            left = left + load(cells, bin_ * LANES)
    store(nodes.left_totals[index], 0, left)


@inline
def partition(state: "TreeState", scratch: ThreadScratch, parent: int) -> int:
    """Note each bin's branch, and move branch 0's rows to the front. Returns where they end."""
    test, columns = state.nodes.tests[parent], state.columns
    for bin_ in range(columns.info[test.feature].n_bins + 1):
        value = columns.bin_values[test.feature, bin_]
        state.branches[bin_] = branch_of(test, value, state.nodes.listed)
    return partition_rows(_split_rows, state, scratch, parent)


@subroutine
def _split_rows(state: "TreeState", scratch: ThreadScratch, parent: int, part: int) -> None:
    split_share(
        state, parent, part, state.columns.bins_by_column[state.nodes.tests[parent].feature]
    )


@inline
def prepare_children(state: "TreeState", scratch: ThreadScratch, parent: int) -> None:
    """Hand the parent's histogram, if it has kept one, to the larger child, and build the rest."""
    growing, left = state.nodes.growing, signed(state.nodes.tests[parent].first_child)
    node, middle = growing[parent], growing[left].end
    subtracts = node.histogram >= 0
    if subtracts:
        larger = growing[left + (node.end - middle > middle - node.start)]
        larger.histogram, larger.holds_parents, node.histogram = node.histogram, True, -1
    for index in range(left, left + 2):
        if growing[index].histogram < 0 and (growing[index].may_split or subtracts):
            _build(state, scratch, index)


@inline
def release(state: "TreeState", first: int, parent: int) -> None:
    """Free the histograms of a split's parent and new leaves, and enough for the next split."""
    growing, frontier = state.nodes.growing, state.frontier
    if parent >= 0:
        _free(state, growing[parent])
    for index in range(first, state.progress.n_nodes):
        if not growing[index].has_split:
            _free(state, growing[index])
    while state.progress.n_free < 2:
        # Of the waiting nodes that hold one, take the node whose turn is least likely to come.
        last, highest = 0, -np.inf
        for place in range(state.progress.n_waiting):
            if frontier.keys[place] >= highest and growing[frontier.nodes[place]].histogram >= 0:
                last, highest = frontier.nodes[place], frontier.keys[place]
        _free(state, growing[last])


@inline
def _free(state: "TreeState", node: Record) -> None:
    if node.histogram >= 0:
        state.free_histograms[state.progress.n_free] = node.histogram
        state.progress.n_free += 1
        node.histogram = -1
