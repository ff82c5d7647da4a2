"""The time that a run may take, and the ways in which it is cut short."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clearwood._checks import check_number
from clearwood._threads import checking


class OutOfTimeError(Exception):
    """A fit was abandoned."""


class Budget:
    """Some minutes, from the moment at which it is made. clock: gives seconds.

    has_result: whether there is anything for Ctrl-C to keep.
    """

    def __init__(self, minutes: float, clock: Callable[[], float] = time.monotonic) -> None:
        check_number("--minutes", minutes, above=0)
        self.minutes, self.seconds, self.clock = float(minutes), 60.0 * minutes, clock
        self.end = clock() + self.seconds
        self.has_result = self.is_interrupted = False

    @property
    def left(self) -> float:
        return self.end - self.clock()

    @contextmanager
    def within(self, seconds: float) -> Iterator[Callable[[], None]]:
        """Abandon the block after so many seconds, or at Ctrl-C.

        Clearwood's fits check for that by themselves. Other code can call the function given here.
        """
        end = self.clock() + seconds

        def check() -> None:
            if self.is_interrupted or self.clock() > end:
                raise OutOfTimeError

        check()
        with checking(check):
            yield check

    @contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """Once there is a result, the first Ctrl-C only sets `is_interrupted`.

        Raising KeyboardInterrupt would lose the whole search if it came during the final fit.
        """

        def on_interrupt(*_: object) -> None:
            if self.is_interrupted or not self.has_result:
                raise KeyboardInterrupt
            self.is_interrupted = True

        # Only the main thread can set a handler, and a program's own is left alone.
        is_main = threading.current_thread() is threading.main_thread()
        if not (is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
            yield
            return
        signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
