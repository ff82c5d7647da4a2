"""From a node's sorted column or histogram to that column's best split.

Each search fills in `split`, a NODE, and returns the gain: by how much the split lowers the
node's cost. Where the column has no split that is allowed, the gain is minus infinity.
"""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, subroutine
from clearwood.tree.columns import ROW, count_known, is_constant
from clearwood.tree.criteria import TIE
from clearwood.tree.machine import signed
from clearwood.tree.nodes import NODE, THRESHOLD, midpoint
from clearwood.tree.splitting import CHUNK, Scan, scan
from clearwood.tree.statistics import ROWS, Floats, Record, Statistics, add_cell, clear
from clearwood.tree.subsets import MISSING, POOL, Summary, best_subset
from clearwood.tree.summaries import summarise_sorted


def blank_splits(info: NDArray[np.void]) -> NDArray[np.void]:
    """A NODE for each column, for the searches to fill in."""
    splits = np.zeros(len(info), NODE)
    splits["feature"], splits["first_listed"] = np.arange(len(info)), info["first_listed"]
    splits["n_children"] = 2
    return splits


@subroutine
def search_sorted(
    X: Floats,
    column: Record,
    order: NDArray[np.uint32],
    statistics: Statistics,
    total: Floats,
    node: Record,
    rules: Record,
    room: Scan,
    summary: Summary,
    split: Record,
    listed: NDArray[np.uint32],
) -> float:
    """The exact search. `order` is the node's part of the sorted column."""
    if is_constant(order):
        return -np.inf
    feature, width, ends = split.feature, rules.width, summary.ranking
    if column.n_categories:
        count = summarise_sorted(order, statistics, width, summary.cells, ends)
        for cell in range(count):
            category = X[order[ends[cell] - 1] & ROW, feature]
            summary.codes[cell] = MISSING if np.isnan(category) else np.int32(category)
        return node.cost - best_subset(summary, count, room, total, node, rules, split, listed)

    clear(room.below, width)
    clear(room.missing, width)
    n_known = count_known(X, feature, order) if column.has_missing else len(order)
    if n_known < len(order):
        summarise_sorted(order[n_known:], statistics, width, room.missing, ends)
    split.kind, split.learnt_missing = THRESHOLD, n_known < len(order)

    done, n_left, cost = 0, 0, np.inf
    while done < n_known:
        count = summarise_sorted(
            order[done:n_known], statistics, width, summary.cells, ends[:CHUNK]
        )
        cut, branch, cost = scan(summary.cells, count, room, total, node, rules, 0, cost)
        if cut >= 0:
            n_left, split.missing_branch = done + ends[cut], branch
        done += ends[count - 1]
        clear(summary.cells, count * width)
    # Until `place_threshold`, the threshold is a place in the order: most columns will lose, and
    # fetching their values would miss the cache.
    split.threshold = n_left
    return node.cost - cost


@inline
def place_threshold(X: Floats, order: NDArray[np.uint32], split: Record) -> None:
    """Put the threshold that `search_sorted` found midway between the values on either side."""
    if split.kind == THRESHOLD:
        n_left = signed(split.threshold)
        low, high = X[order[n_left - 1] & ROW, split.feature], X[order[n_left] & ROW, split.feature]
        # A cut after the last known value parts the known from the missing.
        split.threshold = np.inf if np.isnan(high) else midpoint(low, high)


@subroutine
def search_histogram(
    histogram: Floats,
    n_bins: int,
    column: Record,
    bin_values: Floats,
    total: Floats,
    node: Record,
    rules: Record,
    room: Scan,
    summary: Summary,
    split: Record,
    listed: NDArray[np.uint32],
) -> float:
    """The search among bin edges. `histogram` and `bin_values` are those of one column."""
    width = rules.width
    if column.n_categories:
        count, pool = 0, -1
        for bin_ in range(n_bins + 1):
            n_rows = histogram[bin_ * width + ROWS]
            if n_rows == 0:
                continue
            cell = count
            if bin_ == n_bins:
                summary.codes[cell] = MISSING
            elif n_rows < rules.min_category_rows or (column.has_pool and bin_ == n_bins - 1):
                cell = pool = count if pool < 0 else pool
                summary.codes[cell] = POOL
            else:
                summary.codes[cell] = np.int32(bin_values[bin_])
            add_cell(summary.cells, cell * width, histogram, bin_ * width, width)
            count += cell == count
        return node.cost - best_subset(summary, count, room, total, node, rules, split, listed)

    clear(room.below, width)
    clear(room.missing, width)
    add_cell(room.missing, 0, histogram, n_bins * width, width)
    cut, branch, cost = scan(histogram, n_bins, room, total, node, rules, column.monotone, np.inf)
    split.kind, split.threshold = THRESHOLD, bin_values[max(cut, 0)]
    split.missing_branch, split.learnt_missing = branch, room.missing[ROWS] > 0
    return node.cost - cost


@inline
def best_column(gains: Floats, cost: float) -> int:
    """The column with the highest gain; of equals, the earlier."""
    best = 0
    for feature in range(1, len(gains)):
        if gains[feature] > gains[best] + TIE * abs(cost):
            best = feature
    return best
