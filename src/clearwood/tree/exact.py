"""Trees with exact thresholds, grown on columns that are sorted once.

A node's rows lie side by side in each sorted column, so its summary of a column takes one pass. A
split parts each column without changing its order, so nothing is ever sorted again. A column of few
values is not kept in order: it has a bin for each value, and a node's rows are summed by bin.

The file has three parts: sorting, a node's search, and the steps that the loop in `grow` calls.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, inline, kernel, read_only, signed, subroutine
from clearwood._jit.simd import LANES, load, store, zero_quad
from clearwood._threads import Threads
from clearwood._types import Floats, Indices
from clearwood.tree.criteria import (
    ROWS,
    Bytes,
    Rows,
    Statistics,
    add_cell,
    centre_vectors,
    clear,
    compute_costs,
    has_one_class,
)
from clearwood.tree.parallel.rows import copy_rows, partition_rows, split_share
from clearwood.tree.parallel.team import columns_of, in_parallel
from clearwood.tree.split import CHUNK, ThreadScratch, best_subset, scan, search_bins
from clearwood.tree.tree import THRESHOLD, Codes, branch_of, midpoint

if TYPE_CHECKING:
    from clearwood.tree.grow import TreeState

# An entry of a sorted column is a row number. Its top bit says that the row's value differs from
# the one before, so that a scan never has to fetch the values themselves.
NEW_VALUE = 1 << 31
ROW = NEW_VALUE - 1
FEW_VALUES = 65  # Up to this many, NaN included, summing rows by bin beats keeping them sorted.


class SortedColumns(NamedTuple):
    """info: a COLUMN for each. X: (n, p). order: (p, n) entries, with the missing values last.

    bins: (p, n), each row's bin in a column of few values. bin_values: each bin's value.
    """

    info: NDArray[np.void]
    X: Floats
    order: Rows
    bins: Bytes = np.empty((0, 0), np.uint8)
    bin_values: Floats = np.empty((0, 0))


def sort_columns(X: Floats, info: NDArray[np.void], threads: Threads) -> SortedColumns:
    columns = SortedColumns(info.copy(), read_only(X), np.empty(X.shape[::-1], np.uint32))

    def sort(some: slice) -> None:
        values = np.empty(columns.order[some].shape)
        largest = _copy_columns(columns.X, some.start, columns.info[some], values)
        # NumPy sorts small integers by their digits, in linear time.
        digits = np.uint8 if largest < 2**8 else np.uint16 if largest < 2**16 else None
        order = values.astype(digits).argsort(kind="stable") if digits else values.argsort()
        _mark_new_values(values, order, columns.info[some], columns.order[some])

    step = max(1, 2**16 // len(X))
    threads.map(sort, [slice(first, first + step) for first in range(0, X.shape[1], step)])
    return columns


@kernel
def _copy_columns(X: Floats, first: int, info: NDArray[np.void], values: Floats) -> float:
    """Copy columns, with NaN as infinity, which sorts faster.

    Returns the largest value if all are counts (0, 1, 2, ...), and otherwise infinity.
    """
    largest, all_counts = 0.0, True
    for column in range(len(values)):
        has_missing = False
        for row in range(len(X)):
            value = X[row, np.uint64(first + column)]
            has_missing |= value != value
            all_counts &= value == abs(np.floor(value))
            largest = value if value > largest else largest
            values[column, row] = value if value == value else np.inf
        info[column].has_missing = has_missing
    return largest if all_counts else np.inf


@kernel
def _mark_new_values(values: Floats, order: Indices, info: NDArray[np.void], marked: Rows) -> None:
    for column in range(len(values)):
        previous, has_ties = np.nan, False
        for place in range(values.shape[1]):
            row = order[column, place]
            value = values[column, np.uint64(row)]
            marked[column, place] = row + NEW_VALUE * (value != previous)
            previous, has_ties = value, has_ties | (value == previous)
        info[column].has_ties = has_ties


def bin_few_values(columns: SortedColumns, few: int = FEW_VALUES) -> SortedColumns:
    """Give each sorted column that has few values a bin for each."""
    shape = columns.order.shape
    bins, bin_values = np.empty(shape, np.uint8), np.empty((shape[0], few + 1))
    columns = columns._replace(bins=bins, bin_values=bin_values)
    _number_values(columns)
    return columns


@kernel
def _number_values(columns: SortedColumns) -> None:
    for feature in range(len(columns.info)):
        bins, values, bin_ = columns.bins[feature], columns.bin_values[feature], -1
        for entry in columns.order[feature]:
            if entry & NEW_VALUE:
                bin_ += 1
                if bin_ + 1 == len(values) or columns.info[feature].is_cross_checked:
                    break
                values[bin_], values[bin_ + 1] = columns.X[entry & ROW, feature], np.nan
            bins[entry & ROW] = bin_
        else:
            columns.info[feature].n_bins = bin_ + 1 - np.isnan(values[bin_])


@kernel
def keep_rows(columns: SortedColumns, is_drawn: Bytes, kept: Rows) -> None:
    """Start each column of `kept` with the sorted entries of the rows that a forest has drawn."""
    for feature in range(len(columns.info)):
        if not columns.info[feature].n_bins:
            _select(columns.order[feature], is_drawn, 1, kept[feature])


@inline
def _select(order: Rows, marks: Bytes, wanted: int, kept: Rows) -> int:
    """Copy the entries whose rows have the `wanted` mark to `kept`. Returns how many."""
    count, new = 0, NEW_VALUE  # `new` is the top bit, if the value changed since the last kept row.
    for entry in order:
        new |= entry & NEW_VALUE
        kept[np.uint64(count)] = entry | new  # Unless the row is kept, the next one overwrites it.
        is_kept = signed(marks[entry & ROW] == wanted)
        count += is_kept
        new &= is_kept - 1
    return count


@inline
def is_constant(order: Rows) -> bool:
    """Whether these entries of a sorted column all have one value."""
    for place in range(1, len(order)):  # noqa: SIM110 (Numba has no generator expressions)
        if order[place] & NEW_VALUE:
            return False
    return True


@inline
def count_known(X: Floats, feature: int, order: Rows) -> int:
    """How many entries of a sorted column come before its missing values."""
    if not np.isnan(X[order[len(order) - 1] & ROW, feature]):
        return len(order)
    place = len(order) - 1
    while place > 0 and not order[place] & NEW_VALUE:
        place -= 1
    return place


# A node's search.


@subroutine
def summarise(
    entries: Rows, bins: Bytes | None, statistics: Statistics, width: int, cells: Floats, most: int
) -> int:
    """Add each row's vector to the cell of its value. The cells come zeroed. It serves three uses:

    A column of few values: `entries` are row numbers, and a row's cell is its entry in `bins`.
    A sorted column: `bins` is None, and each new value takes the next cell. It stops when `most`
        cells are filled, and returns how many are.
    A node's total: the same with row numbers, which mark no new value and so all go to cell 0.
    """
    weight, class_lane, vectors = statistics.weight, statistics.class_lane, statistics.vectors
    cell = start = -1 if len(entries) and entries[0] & NEW_VALUE else 0  # The first row's is 0.
    if len(vectors):
        for quad in range(width // LANES):
            cell = start
            for entry in entries:
                cell = _cell_of(entry, cell, bins)
                if bins is None and cell == most:
                    break
                at, vector = cell * width + quad * LANES, (entry & ROW) * width + quad * LANES
                store(cells, at, load(cells, at) + load(vectors, vector))
        return min(cell + 1, most)
    for output in range(len(class_lane)):  # Of many classes, a row adds to only one.
        cell, lane_of, n_equal = start, class_lane[output], 0
        for entry in entries:
            cell = _cell_of(entry, cell, bins)
            if bins is None:
                if cell == most:
                    break
                # Counting here, and not in the cell, spares waiting for the last row's write.
                n_equal = 1 if entry & NEW_VALUE else n_equal + 1
                cells[np.uint64(cell * width + ROWS)] = n_equal
            elif output == 0:
                cells[np.uint64(cell * width + ROWS)] += 1
            cells[np.uint64(cell * width + lane_of[entry & ROW])] += weight[entry & ROW]
    return min(cell + 1, most)


@inline
def _cell_of(entry: int, last_cell: int, bins: Bytes | None) -> int:
    if bins is None:
        return last_cell + (entry >> 31)  # The top bit: 1 at a new value, and else 0.
    return signed(bins[entry])


@subroutine
def sum_rows(
    rows: Rows, statistics: Statistics, rules: Record, total: Floats, mean: Floats
) -> bool:
    """Sum a node's rows into the cell `total`. True if they all have the same target."""
    weight, y = statistics.weight, statistics.y
    for output in range(y.shape[1]):
        # Measured from one of the values, the mean of equal values is exactly that value.
        origin, offset, node_weight = y[rows[0], output], 0.0, 0.0
        for row in rows:
            offset += weight[row] * (y[row, output] - origin)
            node_weight += weight[row]
        mean[output] = origin + offset / node_weight
    all_equal = centre_vectors(rows, statistics, mean, rules.width)
    if len(statistics.vectors):  # As `summarise` would, but in a register.
        for lane in range(0, rules.width, LANES):
            quad = zero_quad()
            for row in rows:
                quad = quad + load(statistics.vectors, row * rules.width + lane)
            store(total, lane, quad)
    else:
        clear(total, rules.width)
        summarise(rows, None, statistics, rules.width, total, 1)
    return has_one_class(total, rules) if rules.n_classes else all_equal


@subroutine
def search_sorted(
    columns: SortedColumns,
    order: Rows,
    statistics: Statistics,
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    split: Record,
    listed: Codes,
) -> tuple[float, int]:
    """The gain of a sorted column, of which `order` is the node's part, and the rows below its cut.

    The threshold is left to `place_threshold`. Most columns will lose, and fetching their values
    from the table would be slow.
    """
    if is_constant(order):
        return -np.inf, 0
    X, feature, width = columns.X, signed(split.feature), rules.width
    if columns.info[feature].n_categories:
        held_out = np.inf
        if columns.info[feature].is_cross_checked:
            held_out = held_out_gain(X, order, statistics, node, rules, scratch, split, listed)
        count = summarise_categories(X, feature, order, statistics, width, scratch)
        gain = node.cost - best_subset(count, total, node, rules, scratch, split, listed)
        return expected_gain(gain, held_out), 0

    clear(scratch.below, width)
    clear(scratch.missing, width)
    n_known = count_known(X, feature, order) if columns.info[feature].has_missing else len(order)
    if n_known < len(order):
        summarise(order[n_known:], None, statistics, width, scratch.missing, 1)
    split.kind, split.learnt_missing = THRESHOLD, n_known < len(order)

    summary, n_scanned, n_below, cost = scratch.summary, 0, 0, np.inf
    while n_scanned < n_known:
        count = summarise(order[n_scanned:n_known], None, statistics, width, summary, CHUNK)
        cut, n_left, missing_branch, cost = scan(
            summary, count, total, node, rules, scratch, 0, cost
        )
        if cut >= 0:
            n_below, split.missing_branch = n_left, missing_branch
        n_scanned = int(scratch.below[ROWS])
        clear(summary, count * width)
    return node.cost - cost, n_below


@inline
def place_threshold(X: Floats, order: Rows, n_below: int, split: Record) -> None:
    """Put a threshold midway between the values on either side of the cut."""
    low, high = X[order[n_below - 1] & ROW, split.feature], X[order[n_below] & ROW, split.feature]
    # A cut after the last known value parts the known from the missing.
    split.threshold = np.inf if np.isnan(high) else midpoint(low, high)


@inline
def search_few_values(
    columns: SortedColumns,
    rows: Rows,
    statistics: Statistics,
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    split: Record,
    listed: Codes,
) -> float:
    """The gain of a column that has a bin for each value."""
    feature, width, cells, values = split.feature, rules.width, scratch.summary, scratch.values
    column = columns.info[feature]
    summarise(rows, columns.bins[feature], statistics, width, cells, CHUNK)

    # Move the cells that have rows to the front, so that thresholds lie between this node's values.
    count, used = 0, scratch.ranking
    for bin_ in range(column.n_bins):
        used[np.uint64(count)] = bin_
        count += cells[np.uint64(bin_ * width + ROWS)] > 0
    used[count] = column.n_bins  # The missing values' cell comes last, and is not counted.
    for cell in range(count + 1):
        origin = np.uint32(used[cell])
        values[cell] = columns.bin_values[feature, origin]
        for lane in range(0, width, LANES):
            quad = load(cells, origin * width + lane)
            store(cells, origin * width + lane, zero_quad())
            store(cells, cell * width + lane, quad)
    if not column.n_categories:  # Each value gives way to the threshold that would follow it.
        for cell in range(count):
            values[cell] = midpoint(values[cell], values[cell + 1]) if cell + 1 < count else np.inf

    gain = -np.inf
    if cells[ROWS] < len(rows):
        gain = search_bins(cells, count, values, column, total, node, rules, scratch, split, listed)
    clear(cells, (count + 1) * width)
    return gain


@subroutine
def summarise_categories(
    X: Floats, feature: int, order: Rows, statistics: Statistics, width: int, scratch: ThreadScratch
) -> int:
    """Fill in `scratch.categories` and their `codes`. Returns how many they are."""
    cells, codes, place = scratch.categories, scratch.codes, 0
    count = summarise(order, None, statistics, width, cells, len(codes)) if len(order) else 0
    for cell in range(count):
        codes[cell] = X[order[place] & ROW, feature]
        place += int(cells[cell * width + ROWS])
    return count


@subroutine
def held_out_gain(
    X: Floats,
    order: Rows,
    statistics: Statistics,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    split: Record,
    listed: Codes,
) -> float:
    """What each half of the rows gains by the subset of categories that the other half chooses."""
    feature, width, gain = signed(split.feature), rules.width, 0.0
    cells, sides, costs = scratch.categories, scratch.sides, scratch.costs
    for half in range(2):
        choosing = scratch.rows[: _select(order, statistics.half, half, scratch.rows)]
        count = summarise_categories(X, feature, choosing, statistics, width, scratch)
        total = scratch.summary[:width]
        for cell in range(count):
            add_cell(total, 0, cells, cell * width, width)
        has_split = (
            count > 0 and best_subset(count, total, node, rules, scratch, split, listed) < np.inf
        )
        clear(total, width)
        if not has_split:
            continue
        if not split.learnt_missing:
            split.missing_branch = 1  # The heavier side, as for any category that is not listed.

        judging = scratch.rows[: _select(order, statistics.half, 1 - half, scratch.rows)]
        count = summarise_categories(X, feature, judging, statistics, width, scratch)
        clear(sides, 3 * width)  # The left side, the right side, and both together.
        for cell in range(count):
            branch = branch_of(split, scratch.codes[cell], listed)
            add_cell(sides, branch * width, cells, cell * width, width)
            add_cell(sides, 2 * width, cells, cell * width, width)
        clear(cells, count * width)
        if sides[ROWS] and sides[width + ROWS]:
            compute_costs(sides, 3, rules, node, costs)
            gain += costs[2] - costs[0] - costs[1]
    return max(gain, 0.0)


@inline
def expected_gain(gain: float, held_out: float) -> float:
    """What a split gains on new rows, from its gain on the rows that chose it and on others.

    A gain grows as the square of the distance between the two sides' means. If the tree predicts
    the distance d and new rows show e, their squared error falls in proportion to 2 d e - d².
    """
    return 2 * math.sqrt(gain) * math.sqrt(held_out) - gain if held_out < gain else gain


# The steps of the loop. `histogram` has the same ones.


@inline
def sum_node(state: "TreeState", scratch: ThreadScratch, index: int, parent: int) -> bool:
    """Find a new node's total. True if its rows all have the same target."""
    nodes, node = state.nodes, state.nodes.growing[index]
    rows = state.rows[node.start : node.end]
    node.constant = nodes.growing[parent].constant if parent >= 0 else 0
    return sum_rows(rows, state.statistics, state.rules, nodes.totals[index], nodes.means[index])


@inline
def can_be_drawn(state: "TreeState", feature: int, node: Record) -> bool:
    """Whether a column has more than one value in a node."""
    if not state.columns.info[feature].n_bins:
        return not is_constant(state.columns.order[feature][node.start : node.end])
    bit = 1 << feature if feature < 63 else 0
    if not node.constant & bit:
        bins, rows = state.columns.bins[feature], state.rows[node.start : node.end]
        first = bins[rows[0]]
        for row in rows:
            if bins[row] != first:
                return True
    node.constant |= bit  # The nodes below need not look again.
    return False


@subroutine
def search_node(state: "TreeState", scratch: ThreadScratch, first: int, part: int) -> None:
    """Note the best split of some columns, for each new node from number `first` on."""
    columns, statistics, rules, found = state.columns, state.statistics, state.rules, state.found
    for feature in columns_of(state, part):
        for index in range(first, state.progress.n_nodes):
            node, total, slot = state.nodes.growing[index], state.nodes.totals[index], index - first
            split, listed = found.splits[slot, feature], found.listed[slot]
            if not (node.may_split and found.is_drawn[slot, feature]):
                found.gains[slot, feature] = -np.inf
            elif columns.info[feature].n_bins:
                rows = state.rows[node.start : node.end]
                found.gains[slot, feature] = search_few_values(
                    columns, rows, statistics, total, node, rules, scratch, split, listed
                )
            else:
                order = columns.order[feature][node.start : node.end]
                found.gains[slot, feature], found.n_below[slot, feature] = search_sorted(
                    columns, order, statistics, total, node, rules, scratch, split, listed
                )


@inline
def complete_split(state: "TreeState", index: int, slot: int) -> None:
    """Finish the split that has won in a node: one in a sorted column still lacks its threshold."""
    test, node, columns = state.nodes.tests[index], state.nodes.growing[index], state.columns
    if test.kind == THRESHOLD and not columns.info[test.feature].n_bins:
        node.n_below = state.found.n_below[slot, test.feature]
        place_threshold(columns.X, columns.order[test.feature][node.start :], node.n_below, test)


@inline
def partition(state: "TreeState", scratch: ThreadScratch, parent: int) -> int:
    """Note each row's branch, and move those of branch 0 to the front. Returns where they end."""
    test, node, listed = state.nodes.tests[parent], state.nodes.growing[parent], state.nodes.listed
    columns, branches = state.columns, state.branches
    if columns.info[test.feature].n_bins:
        bins, values = columns.bins[test.feature], columns.bin_values[test.feature]
        rows, n_bins = state.rows[node.start : node.end], columns.info[test.feature].n_bins
        if len(rows) > n_bins:  # Test each bin or each row, whichever are fewer.
            by_bin = scratch.goes_left
            for bin_ in range(n_bins + 1):
                by_bin[bin_] = branch_of(test, values[bin_], listed) == 0
            for row in rows:
                branches[row] = not by_bin[bins[row]]
        else:
            for row in rows:
                branches[row] = branch_of(test, values[bins[row]], listed)
    else:
        # The tested column is sorted, so few of its values have to be fetched from the table.
        X, order = columns.X, columns.order[test.feature][node.start : node.end]
        if test.kind == THRESHOLD:
            n_known = (
                count_known(X, signed(test.feature), order) if test.learnt_missing else len(order)
            )
            n_below = node.n_below
            for place in range(n_known):
                branches[order[place] & ROW] = place >= n_below
            order = order[n_known:]
        branch = 0
        for entry in order:
            if entry & NEW_VALUE:
                branch = branch_of(test, X[entry & ROW, test.feature], listed)
            branches[entry & ROW] = branch
    return partition_rows(_split_rows, state, scratch, parent)


@subroutine
def _split_rows(state: "TreeState", scratch: ThreadScratch, parent: int, part: int) -> None:
    split_share(state, parent, part, None)


@inline
def prepare_children(state: "TreeState", scratch: ThreadScratch, parent: int) -> None:
    """Part the sorted columns as the rows were parted, so that the children can be searched."""
    in_parallel(_split_columns, state, scratch, parent, True)


@subroutine
def _split_columns(state: "TreeState", scratch: ThreadScratch, parent: int, part: int) -> None:
    node = state.nodes.growing[parent]
    for feature in columns_of(state, part):
        column = state.columns.info[feature]
        if column.n_bins:
            continue
        order = state.columns.order[feature][node.start : node.end]
        if not column.has_ties:  # The same call, compiled apart for speed.
            _split_order(order, state.branches, scratch.rows, False)
        # A constant column is constant in every node below, and nothing will read its rows.
        elif not is_constant(order):
            _split_order(order, state.branches, scratch.rows, True)


@inline
def _split_order(order: Rows, branches: Bytes, right_side: Rows, has_ties: bool) -> None:
    """Move the rows of branch 0 to the front of a sorted column, so both parts stay sorted.

    Each entry is written to both sides, and only its own side moves on. That costs less than an
    `if`, which the processor would guess wrongly half of the time.
    """
    n_left = n_right = 0
    new_left = new_right = NEW_VALUE  # Set if the value has changed since that side's last row.
    for entry in order:
        left, right = entry | new_left * has_ties, entry | new_right * has_ties
        order[np.uint64(n_left)], right_side[np.uint64(n_right)] = left, right
        branch = signed(branches[entry & ROW])
        n_left, n_right = n_left + (branch ^ 1), n_right + branch
        # The side that took the row clears its bit, and the other side keeps it for its next row.
        new_left, new_right = left & branch * NEW_VALUE, right & (branch * NEW_VALUE ^ NEW_VALUE)
    copy_rows(right_side, order[n_left:], n_right)


@inline
def release(state: "TreeState", first: int, parent: int) -> None:
    """A node of an exact tree holds no memory of its own."""
