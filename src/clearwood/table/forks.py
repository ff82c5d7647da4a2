"""polars keeps a pool of threads, for which a forked child would wait for ever."""

import os
from functools import cache

from clearwood.errors import ClearwoodError

_first_process = cache(os.getpid)


def polars_can_run() -> bool:
    """Ask before each use. False in a process that was forked after the first."""
    return _first_process() == os.getpid()


def require_polars() -> None:
    if not polars_can_run():
        raise ClearwoodError(
            "Tables cannot be read or cut in a process that was forked after one was read. Start "
            'workers with multiprocessing.get_context("spawn"), or prepare X and y before the fork.'
        )
