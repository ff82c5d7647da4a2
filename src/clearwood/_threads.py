"""Threads that live for one call. A pool that outlived it would hang in a forked child."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, Self, TypeVar

from clearwood.errors import ParameterError

Item = TypeVar("Item")
Result = TypeVar("Result")

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` before each task that this thread takes in a `Threads.map`.

    Every long fit goes through there often, so a `check` that raises can abandon any of them.
    """
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None and -1 are all usable cores, -2 all but one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ParameterError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, (cores or 1) + 1 + int(n_jobs))


def blocks(n_rows: int, size: int) -> list[slice]:
    """Cut rows into blocks. Their size is fixed, so that sums do not depend on the threads."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


class Threads:
    """The calling thread and `count - 1` others, for the length of a `with` block."""

    def __init__(self, n_jobs: int | None) -> None:
        self.count = thread_count(n_jobs)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Start a call on one of the other threads."""
        if self._pool is None:
            self._pool = ThreadPoolExecutor(max(1, self.count - 1))
        return self._pool.submit(function, *arguments)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`[function(item) for item in items]`, each thread taking the next item that is left."""
        pending = list(enumerate(items))[::-1]
        results: list[Any] = [None] * len(pending)

        def work() -> None:
            try:
                while True:
                    _check.get()()
                    try:
                        index, item = pending.pop()
                    except IndexError:
                        return
                    results[index] = function(item)
            finally:
                pending.clear()  # After an error or Ctrl-C, the other threads stop too.

        others = [self.submit(work) for _ in range(min(self.count, len(pending)) - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()
        return results
