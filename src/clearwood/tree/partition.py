"""Handing a node's rows on to its two children, without changing their order.

Each loop writes a row to both sides and moves on only one of them. That costs less than a branch
which the processor would guess wrongly half of the time.
"""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, subroutine
from clearwood.tree.columns import NEW_VALUE, ROW, count_known
from clearwood.tree.machine import signed
from clearwood.tree.nodes import THRESHOLD, branch_of
from clearwood.tree.statistics import Floats, Record

Rows = NDArray[np.uint32]


@inline
def copy_rows(source: Rows, target: Rows, count: int) -> None:
    for place in range(count):
        target[place] = source[place]


@inline
def mark_branches(
    X: Floats, order: Rows, n_below: int, test: Record, listed: Rows, branches: NDArray[np.uint8]
) -> None:
    """Note each row's branch. `order` is the tested column, which spares looking up most values."""
    if test.kind == THRESHOLD:
        n_known = count_known(X, test.feature, order) if test.learnt_missing else len(order)
        for place in range(n_known):
            branches[order[place] & ROW] = place >= n_below
        order = order[n_known:]
    branch = 0
    for entry in order:
        if entry & NEW_VALUE:
            branch = branch_of(test, X[entry & ROW, test.feature], listed)
        branches[entry & ROW] = branch


@subroutine
def split_rows(
    rows: Rows, codes: NDArray[np.uint8], branches: NDArray[np.uint8], left: Rows, right: Rows
) -> int:
    """Send each row to the side branches[codes[row]]. Returns how many went left."""
    n_right = 0
    for place in range(len(rows)):
        row = rows[place]
        left[np.uint64(place - n_right)] = right[np.uint64(n_right)] = row
        n_right += branches[codes[row]]
    return len(rows) - n_right


@subroutine
def split_order(order: Rows, branches: NDArray[np.uint8], spare: Rows) -> None:
    """Move the rows of branch 0 to the front of a sorted column, so both parts stay sorted."""
    n_right = 0
    # Whether the value has changed since the last row that each side took.
    new_left = new_right = NEW_VALUE
    for place in range(len(order)):
        entry = signed(order[place])
        left, right = entry | new_left, entry | new_right
        order[np.uint64(place - n_right)], spare[np.uint64(n_right)] = left, right
        branch = signed(branches[np.uint64(entry & ROW)])
        n_right += branch
        new_left, new_right = left & branch * NEW_VALUE, right & (branch * NEW_VALUE ^ NEW_VALUE)
    copy_rows(spare, order[len(order) - n_right :], n_right)
