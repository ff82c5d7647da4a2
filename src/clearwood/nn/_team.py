"""Sharing an operation among threads, dozens of times in a training step.

Waking a sleeping thread takes as long as a small layer, and the system may then put it on the core
of the thread that woke it. So a helper stays awake for a few milliseconds after each job.
"""

import math
import os
from collections import deque
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from clearwood._jit import kernel
from clearwood._jit.atomics import yield_core
from clearwood._threads import Threads, blocks, thread_count

# Handing over a job takes about as long as a pass over this many numbers.
_WORTH_A_THREAD = 400_000
_PATIENCE = 5_000
_POSTED, _FINISHED = 0, 1


def in_parallel(function: Callable[[slice], Any], count: int, work: float, unit: int = 1) -> None:
    """Call `function` on slices of `range(count)`, one for each thread, cut at multiples of `unit`.

    `work` is the cost of it all, in numbers copied. The limit on threads is that of NumPy's matrix
    products, so OPENBLAS_NUM_THREADS and threadpoolctl govern both.
    """
    n_threads = int(work / _WORTH_A_THREAD)
    if n_threads > 1:
        team = _team(os.getpid())
        n_threads = min(n_threads, team.threads.count, *(each.num_threads for each in _blas()))
    if n_threads > 1:
        team.run(function, blocks(count, math.ceil(count / n_threads / unit) * unit))
    else:
        function(slice(0, count))


class _Team:
    """A queue of jobs. The caller takes whatever no helper has, so a late helper does no harm."""

    def __init__(self) -> None:
        self.threads = Threads(thread_count(None))
        self.jobs: deque[tuple[Callable[[slice], Any], slice, SimpleQueue[Any]]] = deque()
        self.helpers: list[Any] = []
        self.signals = np.zeros(2, np.int64)  # Only hints of when to look at the queues.

    def run(self, function: Callable[[slice], Any], parts: list[slice]) -> None:
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
        self.jobs.extend((function, part, outcomes) for part in parts)
        self.signals[_POSTED] += 1
        self.helpers = [helper for helper in self.helpers if not helper.done()]
        while len(self.helpers) < len(parts) - 1:
            self.helpers.append(self.threads.submit(self._help))
        self._work()
        for _ in parts:
            seen = self.signals[_FINISHED]
            if outcomes.empty():
                _wait(self.signals, _FINISHED, seen)
            if error := outcomes.get():
                raise error

    def _help(self) -> None:
        while True:
            seen = self.signals[_POSTED]
            self._work()
            if not _wait(self.signals, _POSTED, seen):
                return

    def _work(self) -> None:
        while True:
            try:
                function, part, outcomes = self.jobs.popleft()
            except IndexError:
                return
            try:
                function(part)
                outcomes.put(None)
            except BaseException as error:
                outcomes.put(error)


@kernel
def _wait(signals: NDArray[np.int64], which: int, seen: int) -> bool:
    """Spin, without the GIL, until a signal changes. False if it did not in time."""
    if which == _POSTED:
        signals[_FINISHED] += 1  # Only here, so that the caller finds the GIL free.
    for _ in range(_PATIENCE):
        if signals[which] != seen:
            return True
        yield_core()
    return False


@cache
def _team(process: int) -> _Team:
    """One for each process, since a forked child has none of its parent's threads."""
    return _Team()


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
