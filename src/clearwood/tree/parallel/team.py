"""How threads share a step of the loop, which may take only a few microseconds.

The thread that runs the loop is the leader. It posts a step as a job of several parts, and each
thread, the leader too, claims parts until none is left. So the leader only ever waits for a part
that is being worked on: where cores are scarce and a helper is asleep, it does the whole job
itself. Parts write to separate places, so the result does not depend on who did which.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, signed, subroutine
from clearwood._jit.atomics import atomic_read, atomic_replace, yield_core
from clearwood._jit.pointers import address_of, address_of_subroutine, by_reference, call_subroutine
from clearwood._threads import Threads

Integers = NDArray[np.int64]

# The board's first line describes the latest job. Each part has a further line, which counts up
# twice in each job: when the part is claimed, and when it is done. No two share a cache line.
_JOB, _STEP, _STATE, _NODE, _N_PARTS = range(5)
_LINE = 16
_DISMISSED = -1
_PATIENCE = 2000  # Looks at the board before a waiting thread offers its core to others.
_VALUES_PER_THREAD = 20_000  # With less to do, waking a thread costs more than it saves.


class Team(NamedTuple):
    """first_columns: where each part's columns start. n_left, sides: see `rows`."""

    board: Integers
    first_columns: Integers
    n_left: Integers
    sides: NDArray[np.uint32]


def make_team(info: NDArray[np.void], n_rows: int, is_binned: bool, n_threads: int) -> Team:
    """A team with a part for each useful thread, and columns of about equal effort in each part."""
    n_parts = min(n_threads, len(info), 1 + n_rows * len(info) // _VALUES_PER_THREAD)
    # Ranking categories takes several times as long as scanning numbers.
    ranked = np.minimum(info["n_categories"], info["n_bins"] if is_binned else 12)
    effort = 20 + 4 * ranked + (info["n_bins"] if is_binned else 20 * (info["n_bins"] == 0))
    middles = np.cumsum(effort) - effort / 2
    first_columns = np.searchsorted(middles, np.linspace(0, effort.sum(), n_parts + 1))
    n_left, sides = np.zeros(n_parts, np.int64), np.empty((2, n_rows), np.uint32)
    return Team(np.zeros(0, np.int64), first_columns, n_left, sides)


@contextmanager
def with_helpers(team: Team, scratches: list[Any], threads: Threads) -> Iterator[Team]:
    """The team with a helper for each scratch but the first, for the length of the block."""
    board = np.zeros(_LINE * (len(scratches) + 1), np.int64)
    board[_N_PARTS] = len(scratches)
    try:
        for number in range(1, len(scratches)):
            threads.submit(_help, board, scratches[number], number)
        yield team._replace(board=board)
    finally:
        board[_JOB] = _DISMISSED


@inline
def in_parallel(step: Any, state: Any, scratch: Any, node: int, is_large: bool) -> None:
    """Call `step(state, scratch, node, part)` for each part: on all threads, if `is_large`."""
    if is_large and count_parts(state) > 1:
        address = address_of_subroutine(step, (state, scratch, node, signed(0)))
        _lead(state.team.board, address, address_of(state), address_of(scratch), node)
    else:
        for part in range(count_parts(state)):
            step(state, scratch, node, part)


@inline
def count_parts(state: Any) -> int:
    return len(state.team.n_left)


@inline
def columns_of(state: Any, part: int) -> range:
    """The columns that one part works on. On one thread, that is all of them."""
    return range(state.team.first_columns[part], state.team.first_columns[part + 1])


@inline
def share_of(start: int, end: int, part: int, n_parts: int) -> tuple[int, int]:
    """One of `n_parts` equal stretches between `start` and `end`."""
    return start + (end - start) * part // n_parts, start + (end - start) * (part + 1) // n_parts


@subroutine
def _lead(board: Integers, step: int, state: int, scratch: int, node: int) -> None:
    """Post a job, work on it, and return when all its parts are done."""
    board[_STEP], board[_STATE], board[_NODE], job = step, state, node, board[_JOB] + 1
    atomic_replace(board, _JOB, job - 1, job)
    _work(board, job, scratch, 0)
    for part in range(board[_N_PARTS]):
        _await_change(board, _LINE * (part + 1), 2 * job - 1)


@kernel(unroll=False)
def _help(board: Integers, scratch: Any, number: int) -> None:
    """Work on each job that is posted, until the leader is done."""
    address, job = address_of(by_reference(scratch)), _await_change(board, _JOB, 0)
    while job != _DISMISSED:
        _work(board, job, address, number)
        job = _await_change(board, _JOB, job)


@subroutine
def _work(board: Integers, job: int, scratch: int, own_part: int) -> None:
    """Do each part that no other thread has claimed: first its own, whose data are in its cache."""
    for turn in range(board[_N_PARTS]):
        part = (own_part + turn) % board[_N_PARTS]
        line, free = _LINE * (part + 1), 2 * job - 2
        if atomic_read(board, line) == free and atomic_replace(board, line, free, free + 1):
            call_subroutine(board[_STEP], (board[_STATE], scratch, board[_NODE], part))
            atomic_replace(board, line, free + 1, free + 2)


@inline
def _await_change(board: Integers, line: int, old: int) -> int:
    looks = 0
    while atomic_read(board, line) == old:
        looks += 1
        if looks % _PATIENCE == 0:
            yield_core()
    return atomic_read(board, line)
