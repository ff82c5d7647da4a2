"""Sharing a kernel among threads, dozens of times in a network's training step.

    @shared
    def double(part, values):
        for index in range(part.start, part.stop):
            values[index] *= 2

    double(split(len(values), work=len(values)), values)

Waking a sleeping thread takes as long as a small layer, and so does handing it the GIL. So a helper
stays inside a kernel of its own, watching its line of a board, until a few milliseconds have passed
without a job. The caller takes back a part that its helper has not begun, so a late helper does no
harm.
"""

import os
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, signed, subroutine
from clearwood._jit.atomics import atomic_read, atomic_replace, yield_core
from clearwood._jit.pointers import (
    address_of,
    address_of_subroutine,
    by_reference,
    call_subroutine,
    contents,
)
from clearwood._threads import Threads

Board = NDArray[np.int64]

# Handing over a part takes about as long as a pass over this many numbers.
_WORTH_A_THREAD = 40_000
_PATIENCE = 5_000  # How often an idle helper looks at the board before it goes to sleep.

# The board has a line for each part, and no two share a cache line. Part 0 is the caller's, so its
# state says whether the board is in use.
LINE = 16
_STATE, _UNPACK, _STEP, _JOB, _START, _STOP, _AWAKE = range(7)
_IDLE, _POSTED, _TAKEN = range(3)
_NO_BOARD = np.zeros(0, np.int64)


class Split(NamedTuple):
    """`range(total)` in `n_parts` parts of `size`. The last may be shorter."""

    board: Board
    total: int
    size: int
    n_parts: int


class Part(NamedTuple):
    number: int
    start: int
    stop: int


def split(total: int, work: float, unit: int = 1) -> Split:
    """`range(total)` in a part for each thread that is worth it, cut at multiples of `unit`.

    `work` is the cost of it all, in numbers copied. The limit on threads is that of NumPy's matrix
    products, so OPENBLAS_NUM_THREADS and threadpoolctl govern both.
    """
    if work < 2 * _WORTH_A_THREAD:
        return Split(_NO_BOARD, total, total, 1)
    team = _team(os.getpid())
    n_threads = min(int(work / _WORTH_A_THREAD), team.limit())
    size = -(-total // (n_threads * unit)) * unit
    n_parts = -(-total // size)
    # An IndexError could not leave a helper, so with bounds checks the caller does all parts.
    alone = n_parts == 1 or numba.config.BOUNDSCHECK
    return Split(_NO_BOARD if alone else team.ready(n_parts), total, size, n_parts)


def shared(step: Any = None, **options: Any) -> Any:
    """Make `step(part, *job)` a kernel that takes a `Split` in place of the `Part`.

    The step returns nothing and cannot raise. Its parts must write to separate places.
    """
    if step is None:
        return lambda step: shared(step, **options)
    compiled = subroutine(step, **options)

    def lead(parts: Split, *job: Any) -> None:
        zero, held = signed(0), by_reference(job)
        address = address_of_subroutine(compiled, (Part(zero, zero, zero), *job))
        unpack = address_of_subroutine(_unpack, (address, held, zero, zero, zero))
        _lead(parts, unpack, address, address_of(held))

    # The cache files a kernel by its module and name, which must be the step's own.
    lead.__module__, lead.__qualname__ = step.__module__, f"{step.__qualname__}_shared"
    return kernel(lead, unroll=False)


@subroutine
def _unpack(step: int, job: Any, number: int, start: int, stop: int) -> None:
    """Call a step. This is compiled for each type of job, so that the helpers need not be."""
    call_subroutine(step, (Part(number, start, stop), *contents(job)))


@subroutine
def _lead(parts: Split, unpack: int, step: int, job: int) -> None:
    """Post the parts, work on them, and return when all are done."""
    board, total, size, n_parts = parts
    if not (len(board) and atomic_replace(board, _STATE, _IDLE, _TAKEN)):
        for number in range(n_parts):  # There are no helpers, or another caller has them.
            start = number * size
            call_subroutine(unpack, (step, job, number, start, min(start + size, total)))
        return
    for number in range(1, n_parts):
        line, start = number * LINE, number * size
        board[line + _UNPACK], board[line + _STEP], board[line + _JOB] = unpack, step, job
        board[line + _START], board[line + _STOP] = start, min(start + size, total)
        atomic_replace(board, line + _STATE, _IDLE, _POSTED)
    call_subroutine(unpack, (step, job, signed(0), signed(0), size))
    for number in range(1, n_parts):
        _take(board, number)
    for number in range(1, n_parts):
        while atomic_read(board, number * LINE + _STATE) != _IDLE:
            yield_core()
    atomic_replace(board, _STATE, _TAKEN, _IDLE)


@kernel(unroll=False)
def stand_by(board: Board, number: int) -> None:
    """A helper's life: do each part that is posted on its line, until none comes for a while."""
    looks = 0
    while looks < _PATIENCE:
        looks = 0 if _take(board, number) else looks + 1
        yield_core()
    board[number * LINE + _AWAKE] = False


@inline
def _take(board: Board, number: int) -> bool:
    """Do a part, if it is posted and no other thread has begun it."""
    line = number * LINE
    if atomic_read(board, line) != _POSTED or not atomic_replace(board, line, _POSTED, _TAKEN):
        return False
    step, job = board[line + _STEP], board[line + _JOB]
    start, stop = board[line + _START], board[line + _STOP]
    call_subroutine(board[line + _UNPACK], (step, job, number, start, stop))
    return atomic_replace(board, line, _TAKEN, _IDLE)


class _Team:
    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self._threads = Threads(None)
        self._board = np.zeros(LINE * self._threads.count, np.int64)
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers

    def limit(self) -> int:
        return min([self._threads.count] + [each.get_num_threads() for each in self._libraries])

    def ready(self, n_parts: int) -> Board:
        """The board, with a helper awake for each part but the first."""
        for number in range(1, n_parts):
            if not self._board[number * LINE + _AWAKE]:
                self._board[number * LINE + _AWAKE] = True
                self._threads.submit(stand_by, self._board, number)
        return self._board


@cache
def _team(process: int) -> _Team:
    """One for each process, since a forked child has none of its parent's threads."""
    return _Team()
