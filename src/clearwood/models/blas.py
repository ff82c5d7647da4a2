"""Threads that share out blocks of rows, each with matrix products of its own."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from clearwood._threads import Threads

_libraries = cache(ThreadpoolController)
_users: set[Threads] = set()
_limit = ExitStack()
_lock = threading.Lock()


@contextmanager
def block_threads(n_jobs: int | None) -> Iterator[Threads]:
    """`Threads`, with BLAS held to one thread meanwhile, or the two would fight for the cores.

    The limit is the whole process's, so the first fit to start sets it and the last lifts it.
    """
    with Threads(n_jobs) as threads:
        try:
            with _lock:
                if not _users:
                    _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
                _users.add(threads)
            yield threads
        finally:
            with _lock:
                _users.discard(threads)
                if not _users:
                    _limit.close()
