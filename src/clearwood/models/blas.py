"""Threads that share out blocks of rows, each with matrix products of its own."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from clearwood._threads import Threads

_libraries = cache(ThreadpoolController)
_is_limited = threading.Lock()


@contextmanager
def block_threads(n_jobs: int | None) -> Iterator[Threads]:
    """`Threads`, with BLAS held to one thread meanwhile, or the two would fight for the cores.

    The limit is the whole process's, and threadpoolctl lets only the thread that set it lift it.
    So of several fits at once, the first sets and lifts it, and the others leave it alone.
    """
    with ExitStack() as stack:
        if _is_limited.acquire(blocking=False):
            stack.callback(_is_limited.release)
            stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        yield stack.enter_context(Threads(n_jobs))
