"""The best split of one column at one node.

A candidate is the cell of the rows that would go left; the rest of the node goes right. `scan`
makes the candidates of an ordered summary, and `cheapest` picks one. Sorted columns, histograms
and categories differ only in how they come by their summary.
"""

from typing import NamedTuple

import numpy as np

from clearwood._jit import inline, subroutine
from clearwood.tree.criteria import NEWTON, TIE, compute_costs, newton_step
from clearwood.tree.machine import LANES, load, store
from clearwood.tree.statistics import (
    GRADIENT,
    HESSIAN,
    ROWS,
    Floats,
    Record,
    aligned_zeros,
    weight_of,
)

CHUNK = 256  # Values that are scanned at a time, so that their cells stay in the cache.
MAX_EXHAUSTIVE = 10  # Up to this many categories, every subset can be tried.


class Scan(NamedTuple):
    """One thread's room for candidates. `below` and `missing` are single cells."""

    sides: Floats
    costs: Floats
    below: Floats
    missing: Floats


def make_scan(n_values: int, width: int) -> Scan:
    n_sides = 2 * max(n_values, 2 * CHUNK, 2 ** (MAX_EXHAUSTIVE - 1))
    return Scan(*map(aligned_zeros, (n_sides * width, n_sides, width, width)))


@inline
def is_allowed(sides: Floats, cell: int, rules: Record) -> bool:
    """Whether one side of a split is large enough to be a leaf."""
    if sides[np.uint64(cell + ROWS)] < rules.min_rows:
        return False
    if rules.criterion == NEWTON:
        return sides[np.uint64(cell + HESSIAN)] >= rules.min_hessian
    weight = weight_of(sides, cell, rules)
    return weight > 0 and weight >= rules.min_weight


@inline
def step_of(cells: Floats, cell: int, rules: Record, node: Record) -> float:
    """The value that boosting would give to a leaf with this cell."""
    gradient, hessian = cells[np.uint64(cell + GRADIENT)], cells[np.uint64(cell + HESSIAN)]
    return newton_step(gradient, hessian, rules.l1, rules.l2, node.lower, node.upper)


@subroutine
def cheapest(
    room: Scan,
    count: int,
    total: Floats,
    node: Record,
    rules: Record,
    monotone: int,
    to_beat: float,
) -> tuple[int, float]:
    """The first cheapest of `count` candidates, and its cost; -1 if none beats `to_beat`.

    The left sides are the first cells of `room.sides`. The right sides are put after them.
    """
    sides, costs, width = room.sides, room.costs, rules.width
    for quad in range(width // LANES):
        whole = load(total, quad * LANES)
        for candidate in range(count):
            left = candidate * width + quad * LANES
            store(sides, left + count * width, whole - load(sides, left))
    compute_costs(sides, 2 * count, rules, node, costs)

    best, tie = -1, TIE * abs(node.cost)
    for candidate in range(count):
        cost = costs[candidate] + costs[np.uint64(count + candidate)]
        if not cost < to_beat - tie:
            continue
        left, right = candidate * width, (count + candidate) * width
        if not (is_allowed(sides, left, rules) and is_allowed(sides, right, rules)):
            continue
        if monotone:
            rise = step_of(sides, right, rules, node) - step_of(sides, left, rules, node)
            if monotone * rise < 0:
                continue
        best, to_beat = candidate, cost
    return best, to_beat


@subroutine
def scan(
    summary: Floats,
    n_values: int,
    room: Scan,
    total: Floats,
    node: Record,
    rules: Record,
    monotone: int,
    to_beat: float,
) -> tuple[int, int, float]:
    """Try a cut after each value of a summary. Returns (value, missing values' branch, cost).

    `room.below` holds the rows that came before this summary, and leaves with its rows added.
    The rows in `room.missing`, if there are any, are tried on both sides of each cut.
    """
    sides, width = room.sides, rules.width
    n_tries = 2 if room.missing[ROWS] > 0 else 1
    for quad in range(width // LANES):
        lane = quad * LANES
        left, missing = load(room.below, lane), load(room.missing, lane)
        for value in range(n_values):
            left = left + load(summary, value * width + lane)
            store(sides, value * n_tries * width + lane, left)
            if n_tries == 2:
                store(sides, (value * 2 + 1) * width + lane, left + missing)
        store(room.below, lane, left)
    best, cost = cheapest(room, n_values * n_tries, total, node, rules, monotone, to_beat)
    return (best >> 1, 1 - (best & 1), cost) if n_tries == 2 else (best, 1, cost)
