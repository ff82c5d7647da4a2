"""How threads share the work of one tree, a few microseconds at a time.

The leader posts a job that has several parts. Each thread, the leader too, claims parts until
none is left. So the leader only ever waits for a part that is being worked on: where cores are
scarce and a helper is asleep, it does the whole job itself. Parts write to separate places, so the
result does not depend on who did which.
"""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline
from clearwood.tree.machine import atomic_read, atomic_replace, yield_core

Board = NDArray[np.int64]

# The board has a line for the latest job, and one for each part, far enough apart that no two
# share a cache line. A part's line counts up twice a job: when claimed, and when finished.
_LINE = 16
DISMISSED = -1
_PATIENCE = 2000  # Looks at the board before a waiting thread offers its core to others.


def make_board(n_parts: int) -> Board:
    return np.zeros(_LINE * (n_parts + 1), np.int64)


def dismiss(board: Board) -> None:
    board[0] = DISMISSED


@inline
def post(board: Board) -> int:
    """Open the next job, and return its number."""
    job = board[0] + 1
    atomic_replace(board, 0, job - 1, job)
    return job


@inline
def claim(board: Board, job: int, part: int) -> bool:
    line, unclaimed = _LINE * (part + 1), 2 * job - 2
    return atomic_read(board, line) == unclaimed and atomic_replace(
        board, line, unclaimed, unclaimed + 1
    )


@inline
def finish(board: Board, job: int, part: int) -> None:
    atomic_replace(board, _LINE * (part + 1), 2 * job - 1, 2 * job)


@inline
def _await_change(board: Board, line: int, old: int) -> int:
    looks = 0
    while atomic_read(board, line) == old:
        looks += 1
        if looks % _PATIENCE == 0:
            yield_core()
    return atomic_read(board, line)


@inline
def await_part(board: Board, job: int, part: int) -> None:
    _await_change(board, _LINE * (part + 1), 2 * job - 1)


@inline
def await_job(board: Board, last_job: int) -> int:
    """The number of the next job, or DISMISSED."""
    return _await_change(board, 0, last_job)
