"""A node's rows as one cell of statistics for each value of a column, in the values' order."""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, subroutine
from clearwood.tree.columns import ROW, Columns
from clearwood.tree.machine import LANES, eight_bytes, load, load_pair, prefetch, store, zeros
from clearwood.tree.nodes import midpoint
from clearwood.tree.statistics import ROWS, Floats, Statistics, clear

# The room for one column of a histogram. With exactly 256 cells, the low bins of all columns
# would compete for the same few lines of the processor's cache.
COLUMN_SIZE = 264 * LANES
_AHEAD = 24  # How many rows before its turn a row is fetched.
_COLUMNS_AT_ONCE = 48  # The histograms of more would not stay in the cache.


@subroutine
def summarise_sorted(
    order: NDArray[np.uint32],
    statistics: Statistics,
    width: int,
    summary: Floats,
    ends: NDArray[np.int32],
) -> int:
    """Add each run of equal values to a cell of `summary`, which comes zeroed. Returns how many.

    Run i ends before order[ends[i]]. The summary stops early when `ends` is full.
    """
    weight, lanes, vectors = statistics.weight, statistics.lanes, statistics.vectors
    cell = -1
    for output in range(len(lanes)):
        cell, lane_of = -1, lanes[output]
        for place in range(len(order)):
            row = order[place] & ROW
            cell += order[place] >> 31
            if cell == len(ends):
                break
            summary[np.uint64(cell * width + lane_of[row])] += weight[row]
            ends[np.uint64(cell)] = place + 1
    for quad in range(width // LANES if len(vectors) else 0):
        cell = -1
        for place in range(len(order)):
            row = order[place] & ROW
            cell += order[place] >> 31
            if cell == len(ends):
                break
            at = cell * width + quad * LANES
            store(summary, at, load(summary, at) + load(vectors, row * width + quad * LANES))
            ends[np.uint64(cell)] = place + 1
    n_cells, start = min(cell + 1, len(ends)), 0
    for cell in range(n_cells):
        summary[np.uint64(cell * width + ROWS)] = ends[cell] - start
        start = ends[cell]
    return n_cells


@inline
def summarise_bins(
    columns: Columns,
    feature: int,
    rows: NDArray[np.uint32],
    statistics: Statistics,
    width: int,
    histogram: Floats,
    edges: Floats,
) -> int:
    """An exact histogram: a cell for each value in these rows, then one for the missing values.

    `histogram` comes zeroed. `edges` gets each cell's category or upper edge. Returns how many
    values occur.
    """
    weight, lanes, vectors = statistics.weight, statistics.lanes, statistics.vectors
    column, bins = columns.info[feature], columns.bins_by_column[feature]
    for output in range(len(lanes)):
        lane_of, once = lanes[output], 1.0 if output == 0 else 0.0
        for row in rows:
            cell = bins[row] * width
            histogram[np.uint64(cell + ROWS)] += once
            histogram[np.uint64(cell + lane_of[row])] += weight[row]
    for quad in range(width // LANES if len(vectors) else 0):
        for row in rows:
            at = bins[row] * width + quad * LANES
            store(histogram, at, load(histogram, at) + load(vectors, row * width + quad * LANES))

    count = 0
    for bin_ in range(column.n_bins + 1):
        if histogram[np.uint64(bin_ * width + ROWS)]:
            for quad in range(width // LANES if count < bin_ else 0):
                lane = quad * LANES
                store(histogram, count * width + lane, load(histogram, bin_ * width + lane))
                store(histogram, bin_ * width + lane, zeros())
            edges[count] = columns.bin_values[feature, bin_]
            count += bin_ < column.n_bins
    for cell in range(0 if column.n_categories else count):
        edges[cell] = midpoint(edges[cell], edges[cell + 1]) if cell + 1 < count else np.inf
    return count


@inline
def used_size(columns: Columns, feature: int) -> int:
    return (columns.info[feature].n_bins + 1) * LANES


@kernel
def build_histogram(
    columns: Columns,
    first: int,
    last: int,
    rows: NDArray[np.uint32],
    statistics: Statistics,
    histogram: Floats,
) -> None:
    """histogram[column, bin] = the sum of the vectors of the rows in that bin, for some columns.

    Algorithm 1 of Ke et al. (2017), "LightGBM". Boosting spends most of its time here.
    """
    bins, n_features = columns.bins, len(columns.info)
    weight, pairs = statistics.weight, statistics.vectors
    for feature in range(first, last):
        clear(histogram[feature * COLUMN_SIZE :], used_size(columns, feature))
    for start in range(first, last, _COLUMNS_AT_ONCE):
        end = min(start + _COLUMNS_AT_ONCE, last)
        for place in range(len(rows)):
            soon = rows[np.uint64(min(place + _AHEAD, len(rows) - 1))]
            prefetch(bins, soon * n_features + start)
            prefetch(bins, soon * n_features + end - 1)
            prefetch(pairs, soon * 2)
            row = rows[place]
            vector = load_pair(pairs, row * 2, 1.0, weight[row] if len(weight) else 1.0)
            feature = start
            while feature < end:
                eight = eight_bytes(bins, row * n_features + feature)
                for step in range(8):
                    cell = (feature + step) * COLUMN_SIZE + (eight >> 8 * step & 255) * LANES
                    store(histogram, cell, load(histogram, cell) + vector)
                    if feature + step + 1 == end:
                        break
                feature += 8


@inline
def add_histogram(
    columns: Columns, feature: int, histogram: Floats, other: Floats, sign: float
) -> None:
    """Add one column of another histogram, or with a `sign` of -1 take it away."""
    histogram, other = histogram[feature * COLUMN_SIZE :], other[feature * COLUMN_SIZE :]
    for lane in range(used_size(columns, feature)):
        histogram[lane] += sign * other[lane]
