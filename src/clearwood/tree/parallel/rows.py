"""Moving a node's rows of branch 0 before those of branch 1, without changing their order.

Each thread parts its share of the rows into the team's two `sides`, and notes its `n_left`. Once
all have, each knows where its rows belong, and copies them back.
"""

from typing import Any

import numpy as np

from clearwood._jit import inline, signed, subroutine
from clearwood.tree.criteria import Bytes, Rows
from clearwood.tree.parallel.team import count_parts, in_parallel, share_of

_ROWS_WORTH_SHARING = 1000


@inline
def partition_rows(split_step: Any, state: Any, scratch: Any, parent: int) -> int:
    """Returns where the rows of branch 0 end. `split_step` calls `split_share`."""
    node = state.nodes.growing[parent]
    is_large, middle = node.end - node.start >= _ROWS_WORTH_SHARING, signed(node.start)
    in_parallel(split_step, state, scratch, parent, is_large)
    in_parallel(_copy_back, state, scratch, parent, is_large)
    for n_left in state.team.n_left:
        middle += n_left
    return middle


@inline
def split_share(state: Any, parent: int, part: int, bins: Bytes | None) -> None:
    node, sides = state.nodes.growing[parent], state.team.sides
    start, end = share_of(signed(node.start), signed(node.end), part, count_parts(state))
    rows, left, right = state.rows[start:end], sides[0][start:], sides[1][start:]
    state.team.n_left[part] = split_rows(rows, bins, state.branches, left, right)


@subroutine
def split_rows(rows: Rows, bins: Bytes | None, branches: Bytes, left: Rows, right: Rows) -> int:
    """Send each row to the side that `branches` has for it, or for its bin. Returns `n_left`.

    A row is written to both sides, and only its own side moves on, which spares an `if`.
    """
    n_left = n_right = 0
    for row in rows:
        left[np.uint64(n_left)] = right[np.uint64(n_right)] = row
        branch = branches[row] if bins is None else branches[bins[row]]
        n_left, n_right = n_left + (branch ^ 1), n_right + branch
    return n_left


@subroutine
def _copy_back(state: Any, scratch: Any, parent: int, part: int) -> None:
    """Copy one part's left rows after those of the earlier parts, and its right rows likewise."""
    node, n_left, sides = state.nodes.growing[parent], state.team.n_left, state.team.sides
    start, end = share_of(signed(node.start), signed(node.end), part, len(n_left))
    left, right = signed(node.start), start
    for other in range(len(n_left)):
        if other < part:
            left += n_left[other]
        else:
            right += n_left[other]
    copy_rows(sides[0][start:], state.rows[left:], n_left[part])
    copy_rows(sides[1][start:], state.rows[right:], end - start - n_left[part])


@inline
def copy_rows(source: Rows, target: Rows, count: int) -> None:
    for place in range(count):
        target[place] = source[place]
