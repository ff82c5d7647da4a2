"""The best split of one column at one node, and the best column.

The search starts from a *summary*: a cell for each of the column's values or bins, in order. A
*candidate* is the cell of the rows that would go left; the rest of the node goes right. `scan`
makes a candidate of each cut in a summary, and `cheapest` picks one.

`total` is the node's own cell and `node` its GROWING record. A search fills in `split`, a NODE. Its
gain is the node's cost less the split's, or minus infinity where no split is allowed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, heap, inline, signed, subroutine
from clearwood._jit.simd import LANES, aligned_zeros, load, store, zero_quad
from clearwood._types import Floats
from clearwood.tree.criteria import (
    CUSTOM,
    HESSIAN,
    NEWTON,
    ROWS,
    SUM,
    TIE,
    WEIGHT,
    Rows,
    add_cell,
    clear,
    compute_costs,
    step_of,
    weight_of,
)
from clearwood.tree.rules import may_be_leaf, next_random
from clearwood.tree.tree import NODE, SUBSET, THRESHOLD, Codes

CHUNK = 256  # Values that are scanned at a time, so that their cells stay in the cache.
MAX_EXHAUSTIVE = 10  # Up to this many categories, every subset can be tried.
POOL = -2.0  # In place of a code: the rare categories that boosting treats as one.


class ThreadScratch(NamedTuple):
    """The working memory of one thread. Kernels allocate nothing."""

    summary: Floats  # Cells, which are zero between the searches of sorted columns.
    values: Floats  # What each of those stands for: a bin's upper edge, or a category.
    sides: Floats  # The candidates' left cells, and then their right cells.
    costs: Floats  # Of each of those.
    below: Floats  # One cell: the rows that the scan has passed.
    missing: Floats  # One cell: the rows without a value.
    categories: Floats  # The summary of a column of categories, zero between searches.
    codes: Floats  # The code of each of those cells, rising; NaN for the missing values; or POOL.
    goes_left: NDArray[np.bool_]  # For each of those cells, its side in the best subset.
    ranked: Floats  # The same cells, sorted by their means. The next three do the sorting.
    ranking: NDArray[np.int32]
    heap_keys: Floats
    heap_items: NDArray[np.int32]
    rows: Rows


def make_scratch(n_categories: int, width: int, n_rows: int = 0) -> ThreadScratch:
    size = max(n_categories + 1, CHUNK)
    n_sides = 2 * max(size, 2 * CHUNK, 2 ** (MAX_EXHAUSTIVE - 1))
    return ThreadScratch(
        summary=aligned_zeros(CHUNK * width),
        values=np.zeros(CHUNK),
        sides=aligned_zeros(n_sides * width),
        costs=aligned_zeros(n_sides),
        below=aligned_zeros(width),
        missing=aligned_zeros(width),
        categories=aligned_zeros(size * width),
        codes=np.zeros(size),
        goes_left=np.zeros(size, bool),
        ranked=aligned_zeros(size * width),
        ranking=np.zeros(size, np.int32),
        heap_keys=np.zeros(size),
        heap_items=np.zeros(size, np.int32),
        rows=np.empty(n_rows, np.uint32),
    )


def blank_splits(info: NDArray[np.void]) -> NDArray[np.void]:
    """A NODE for each column, for the searches to fill in."""
    splits = np.zeros(len(info), NODE)
    splits["feature"], splits["first_listed"] = np.arange(len(info)), info["first_listed"]
    splits["n_children"] = 2
    return splits


@subroutine
def search_bins(
    cells: Floats,
    n_bins: int,
    bin_values: Floats,
    column: Record,
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    split: Record,
    listed: Codes,
) -> float:
    """The gain of a column that has a cell for each bin, and then one for the missing values.

    bin_values: each bin's upper edge, or its category.
    """
    width = rules.width
    if column.n_categories:
        count = _gather_categories(cells, n_bins, bin_values, column, rules, scratch)
        return node.cost - best_subset(count, total, node, rules, scratch, split, listed)

    clear(scratch.below, width)
    clear(scratch.missing, width)
    add_cell(scratch.missing, 0, cells, n_bins * width, width)
    if rules.random_cuts and n_bins > 3:
        _merge_at_random(cells, n_bins, bin_values, node, split.feature, rules, scratch)
        cells, n_bins, bin_values = scratch.summary, 3, scratch.values
    cut, _, missing_branch, cost = scan(
        cells, n_bins, total, node, rules, scratch, column.monotone, np.inf
    )
    # The threshold is the upper edge of the last bin on the left.
    split.kind, split.threshold = THRESHOLD, bin_values[max(cut, 0)]
    split.missing_branch, split.learnt_missing = missing_branch, scratch.missing[ROWS] > 0
    return node.cost - cost


@inline
def _merge_at_random(
    cells: Floats,
    n_bins: int,
    edges: Floats,
    node: Record,
    feature: int,
    rules: Record,
    scratch: ThreadScratch,
) -> None:
    """Sum boosting's bins into three ranges: `scratch.summary`, whose upper edges are `values`.

    Both cuts are drawn among those that leave enough rows on either side (Geurts et al. 2006). For
    one, all bins are equally likely. For the other, all values are, so it finds a long tail.
    """
    low, high, below, above = 0, n_bins - 2, cells[ROWS], cells[(n_bins - 1) * LANES + ROWS]
    while below < rules.min_rows and low < high:
        low += 1
        below += cells[low * LANES + ROWS]
    while above < rules.min_rows and low < high:
        above += cells[high * LANES + ROWS]
        high -= 1

    # Each column has numbers of its own, whichever thread searches it.
    random = next_random(next_random(signed(node.luck) * (2 * signed(feature) + 1)))
    by_bin = low + ((random >> 32 & 0xFFFFFFFF) * (high + 1 - low) >> 32)
    share = (next_random(random) >> 32 & 0xFFFFFFFF) / 2**32
    by_value, value = low, (1 - share) * edges[low] + share * edges[high]
    while by_value < high and edges[by_value] / 2 + edges[by_value + 1] / 2 < value:
        by_value += 1

    first = 0
    for part, last in enumerate((min(by_bin, by_value), max(by_bin, by_value), n_bins - 1)):
        cell = zero_quad()
        for bin_ in range(first, last + 1):
            cell = cell + load(cells, bin_ * LANES)
        store(scratch.summary, part * LANES, cell)
        scratch.values[part], first = edges[last], last + 1


@subroutine
def scan(
    summary: Floats,
    n_values: int,
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    monotone: int,
    to_beat: float,
) -> tuple[int, int, int, float]:
    """Try a cut after each value of a summary, with a running sum for the left side.

    Returns the index of the last cell left of the best cut, the rows up to there, the missing
    values' branch and the cost. The index is -1 if no cut costs less than `to_beat`.

    `scratch.below` holds the rows that came before this summary, and leaves with its rows added.
    The rows in `scratch.missing`, if there are any, are tried on both sides of each cut.
    """
    sides, width = scratch.sides, rules.width
    n_tries = 2 if scratch.missing[ROWS] > 0 else 1
    for quad in range(width // LANES):
        lane = quad * LANES
        left, missing = load(scratch.below, lane), load(scratch.missing, lane)
        for value in range(n_values):
            left = left + load(summary, value * width + lane)
            store(sides, value * n_tries * width + lane, left)
            if n_tries == 2:
                store(sides, (value * 2 + 1) * width + lane, left + missing)
        store(scratch.below, lane, left)
    best, cost = cheapest(n_values * n_tries, total, node, rules, scratch, monotone, to_beat)
    # With two tries for each cut, the even candidates have the missing values on the right.
    cut, missing_branch = (best // 2, 1 - best % 2) if n_tries == 2 else (best, 1)
    return cut, int(sides[max(cut, 0) * n_tries * width + ROWS]), missing_branch, cost


@subroutine
def cheapest(
    count: int,
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    monotone: int,
    to_beat: float,
) -> tuple[int, float]:
    """The first cheapest of `count` candidates, and its cost; -1 if none beats `to_beat`.

    The left sides are the first cells of `scratch.sides`. The right sides are put after them.
    """
    sides, costs, width = scratch.sides, scratch.costs, rules.width
    for quad in range(width // LANES):
        whole = load(total, quad * LANES)
        for candidate in range(count):
            left = candidate * width + quad * LANES
            store(sides, left + count * width, whole - load(sides, left))
    compute_costs(sides, 2 * count, rules, node, costs)

    best, tie = -1, TIE * abs(node.cost)
    for candidate in range(count):
        cost = costs[candidate] + costs[np.uint64(count + candidate)]
        if not cost < to_beat - tie:  # This also skips the NaN of an empty side.
            continue
        left, right = candidate * width, (count + candidate) * width
        if not (may_be_leaf(sides, left, rules) and may_be_leaf(sides, right, rules)):
            continue
        if monotone:
            rise = step_of(sides, right, rules, node) - step_of(sides, left, rules, node)
            if monotone * rise < 0:
                continue
        best, to_beat = candidate, cost
    return best, to_beat


@inline
def best_column(gains: Floats | list[float], cost: float) -> int:
    """The column with the highest gain; of equals, the earlier."""
    best = 0
    for feature in range(1, len(gains)):
        if gains[feature] > gains[best] + TIE * abs(cost):
            best = feature
    return best


# The rest of this file is about categories.


@inline
def _gather_categories(
    cells: Floats, n_bins: int, codes: Floats, column: Record, rules: Record, scratch: ThreadScratch
) -> int:
    """Count and copy the bins that have rows to `scratch.categories`. Rare ones are pooled."""
    count, pool, width = 0, -1, rules.width
    for bin_ in range(n_bins + 1):
        n_rows = cells[bin_ * width + ROWS]
        if n_rows == 0:
            continue
        cell = count
        if bin_ == n_bins:
            scratch.codes[cell] = np.nan
        elif n_rows < rules.min_category_rows or (column.has_pool and bin_ == n_bins - 1):
            cell = pool = count if pool < 0 else pool
            scratch.codes[cell] = POOL
        else:
            scratch.codes[cell] = codes[bin_]
        add_cell(scratch.categories, cell * width, cells, bin_ * width, width)
        count += cell == count
    return count


@subroutine
def best_subset(
    count: int,
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    split: Record,
    listed: Codes,
) -> float:
    """Put the `count` cells of `scratch.categories` into two groups. Returns the split's cost."""
    cost = np.inf
    one_ranking = rules.n_outputs == 1 and rules.n_classes <= 2
    # The theorem that `_try_ranking` cites needs a concave criterion and no limits on a leaf.
    ranking_is_best = (
        one_ranking and rules.criterion != CUSTOM and rules.min_rows == 1 and rules.min_weight == 0
    )
    if count <= MAX_EXHAUSTIVE and not ranking_is_best and rules.criterion != NEWTON:
        cost = _try_every_subset(count, total, node, rules, scratch)
    else:
        for ranking in range(1 if one_ranking else rules.n_outputs * max(1, rules.n_classes)):
            lane = WEIGHT + ranking if rules.n_classes else SUM + 3 * ranking
            if not rules.n_classes or total[lane] > 0:
                cost = _try_ranking(count, lane, total, node, rules, scratch, cost)

    # The lighter side is listed and becomes branch 0, so a category that this node never saw goes
    # with the heavier. Only a pool, which can hold thousands, is left unlisted however light.
    cells, codes, goes_left, balance = scratch.categories, scratch.codes, scratch.goes_left, 0.0
    for cell in range(count):
        weight = np.inf if codes[cell] == POOL else weight_of(cells, cell * rules.width, rules)
        balance += weight if goes_left[cell] else -weight
    split.kind, split.n_listed, split.learnt_missing = SUBSET, 0, False
    for cell in range(count):
        is_listed = goes_left[cell] == (balance <= 0)
        if np.isnan(codes[cell]):
            split.missing_branch, split.learnt_missing = not is_listed, True
        elif is_listed:
            listed[split.first_listed + split.n_listed] = int(codes[cell])
            split.n_listed += 1
    clear(cells, count * rules.width)
    return cost


@inline
def _try_every_subset(
    count: int, total: Floats, node: Record, rules: Record, scratch: ThreadScratch
) -> float:
    """Bit c of a candidate's number puts category c on the left. The last always stays right."""
    sides, width = scratch.sides, rules.width
    clear(sides, width << (count - 1))
    for category in range(count - 1):
        for subset in range(1 << category):
            larger = (subset + (1 << category)) * width
            add_cell(sides, larger, sides, subset * width, width)
            add_cell(sides, larger, scratch.categories, category * width, width)
    best, cost = cheapest(1 << (count - 1), total, node, rules, scratch, 0, np.inf)
    for category in range(count):
        scratch.goes_left[category] = best >> category & 1
    return cost


@inline
def _try_ranking(
    count: int,
    lane: int,
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    to_beat: float,
) -> float:
    """Rank the categories by the mean of one lane, and scan them as if they were numbers.

    For two classes or one numeric target, the best of all subsets is one of these cuts (Fisher
    1958; Breiman et al. 1984, theorem 4.5).
    """
    cells, keys, items, width = (
        scratch.categories,
        scratch.heap_keys,
        scratch.heap_items,
        rules.width,
    )
    for category in range(count):
        cell = category * width
        if rules.criterion == NEWTON:
            # Smoothing draws a small category towards 0, so that chance does not rank it first.
            mass = cells[cell + HESSIAN] + rules.smoothing
        else:
            mass = weight_of(cells, cell, rules)
        heap.push(keys, items, category, cells[cell + lane] / mass, category)
    clear(scratch.ranked, count * width)
    for rank in range(count):
        scratch.ranking[rank] = category = heap.pop(keys, items, count - rank)
        add_cell(scratch.ranked, rank * width, cells, category * width, width)
    clear(scratch.below, width)
    clear(scratch.missing, width)
    cut, _, _, cost = scan(scratch.ranked, count, total, node, rules, scratch, 0, to_beat)
    if cut >= 0:
        for rank in range(count):
            scratch.goes_left[scratch.ranking[rank]] = rank <= cut
    return cost


@inline
def multiway_gain(count: int, node: Record, rules: Record, scratch: ThreadScratch) -> float:
    """The gain of a branch for each cell of `scratch.categories`, as in ID3 and C4.5.

    Each needs `min_rows`, but only two need the weight of a leaf, as in C4.5.
    """
    cells, gain, n_heavy = scratch.categories, node.cost, 0
    compute_costs(cells, count, rules, node, scratch.costs)
    for cell in range(count):
        gain -= (
            scratch.costs[cell] if cells[cell * rules.width + ROWS] >= rules.min_rows else np.inf
        )
        n_heavy += may_be_leaf(cells, cell * rules.width, rules)
    clear(cells, count * rules.width)
    return gain if n_heavy >= 2 else -np.inf
