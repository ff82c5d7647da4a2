"""The best way to put a column's categories into two groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, subroutine
from clearwood.tree.criteria import CUSTOM, NEWTON
from clearwood.tree.frontier import pop, push
from clearwood.tree.nodes import SUBSET
from clearwood.tree.splitting import CHUNK, MAX_EXHAUSTIVE, Scan, cheapest, scan
from clearwood.tree.statistics import (
    HESSIAN,
    SUM,
    WEIGHT,
    Floats,
    Record,
    add_cell,
    aligned_zeros,
    clear,
    weight_of,
)

# Missing values, and the rare categories that boosting pools, each count as one more category.
MISSING, POOL = -1, -2


class Summary(NamedTuple):
    """One thread's room for a summary and for sorting it.

    `cells` are zero between searches. `codes` says which category each cell stands for, in rising
    order but for MISSING and POOL.
    """

    cells: Floats
    ranked_cells: Floats
    keys: Floats
    codes: NDArray[np.int32]
    heap: NDArray[np.int32]
    ranking: NDArray[np.int32]
    goes_left: NDArray[np.bool_]


def make_summary(n_values: int, width: int) -> Summary:
    size = max(n_values, CHUNK)
    codes, heap, ranking = np.zeros((3, size), np.int32)
    cells, ranked_cells, keys = map(aligned_zeros, (size * width, size * width, size))
    return Summary(cells, ranked_cells, keys, codes, heap, ranking, np.zeros(size, bool))


@inline
def try_every_subset(
    summary: Summary, count: int, room: Scan, total: Floats, node: Record, rules: Record
) -> float:
    """Bit c of a candidate's number puts category c on the left. The last always stays right."""
    width = rules.width
    clear(room.sides, width << (count - 1))
    for category in range(count - 1):
        for subset in range(1 << category):
            larger = (subset + (1 << category)) * width
            add_cell(room.sides, larger, room.sides, subset * width, width)
            add_cell(room.sides, larger, summary.cells, category * width, width)
    best, cost = cheapest(room, 1 << (count - 1), total, node, rules, 0, np.inf)
    for category in range(count):
        summary.goes_left[category] = best >> category & 1
    return cost


@inline
def try_ordering(
    summary: Summary,
    count: int,
    lane: int,
    room: Scan,
    total: Floats,
    node: Record,
    rules: Record,
    to_beat: float,
) -> float:
    """Rank the categories by the mean of one lane, and scan them as if they were numbers.

    For two classes or one numeric target, the best of all subsets is one of these cuts (Fisher
    1958; Breiman et al. 1984, theorem 4.5).
    """
    cells, width = summary.cells, rules.width
    for category in range(count):
        cell = category * width
        if rules.criterion == NEWTON:
            # Smoothing draws a small category towards 0, so that chance does not rank it first.
            mass = cells[cell + HESSIAN] + rules.smoothing
        else:
            mass = weight_of(cells, cell, rules)
        push(summary.keys, summary.heap, category, cells[cell + lane] / mass, category)
    clear(summary.ranked_cells, count * width)
    for rank in range(count):
        summary.ranking[rank] = category = pop(summary.keys, summary.heap, count - rank)
        add_cell(summary.ranked_cells, rank * width, cells, category * width, width)
    clear(room.below, width)
    clear(room.missing, width)
    cut, _, cost = scan(summary.ranked_cells, count, room, total, node, rules, 0, to_beat)
    for rank in range(count if cut >= 0 else 0):
        summary.goes_left[summary.ranking[rank]] = rank <= cut
    return cost


@subroutine
def best_subset(
    summary: Summary,
    count: int,
    room: Scan,
    total: Floats,
    node: Record,
    rules: Record,
    split: Record,
    listed: NDArray[np.uint32],
) -> float:
    """Split the `count` categories of a summary. Fills in `split`, and returns its cost."""
    cost = np.inf
    one_ordering = rules.n_outputs == 1 and rules.n_classes <= 2
    # The theorem holds for a concave criterion, and knows nothing of limits on a leaf's size.
    ordering_is_best = (
        one_ordering and rules.criterion != CUSTOM and rules.min_rows == 1 and rules.min_weight == 0
    )
    if count <= MAX_EXHAUSTIVE and not ordering_is_best and rules.criterion != NEWTON:
        cost = try_every_subset(summary, count, room, total, node, rules)
    else:
        for ordering in range(1 if one_ordering else rules.n_outputs * max(1, rules.n_classes)):
            lane = WEIGHT + ordering if rules.n_classes else SUM + 3 * ordering
            if not rules.n_classes or total[lane] > 0:
                cost = try_ordering(summary, count, lane, room, total, node, rules, cost)

    # The lighter side is listed and becomes branch 0, so a category that this node never saw goes
    # with the heavier. Only a pool, which can hold thousands, is left unlisted however light.
    balance = 0.0
    for category in range(count):
        is_pool = summary.codes[category] == POOL
        weight = np.inf if is_pool else weight_of(summary.cells, category * rules.width, rules)
        balance += weight if summary.goes_left[category] else -weight
    split.kind, split.n_listed, split.learnt_missing = SUBSET, 0, False
    for category in range(count):
        is_listed = summary.goes_left[category] == (balance <= 0)
        if summary.codes[category] == MISSING:
            split.missing_branch, split.learnt_missing = not is_listed, True
        elif is_listed:
            listed[split.first_listed + split.n_listed] = summary.codes[category]
            split.n_listed += 1
    clear(summary.cells, count * rules.width)
    return cost
