"""What commands say on standard error: progress, warnings and errors. All of it is plain text."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from clearwood._text import printable

SECONDS_BETWEEN_LINES = 5
_SECONDS_BETWEEN_LOOKS = 0.5
_COMPILING = "Compiling Clearwood's loops for this machine. It takes some seconds, and only once."


def say(message: str) -> None:
    """One line, in which a user's text cannot move the cursor or change a colour."""
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def working(first_step: str, may_spin: bool = True) -> Iterator[Callable[[str], None]]:
    """A function that shows the step in hand: a spinner on a terminal, else a line at times."""
    from clearwood._jit import on_first_compile

    display = _spinner if may_spin and sys.stderr.isatty() else _lines
    with (
        display(first_step) as progress,
        on_first_compile(lambda: say(_COMPILING)),
    ):
        yield progress


@contextmanager
def _spinner(first_step: str) -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task(first_step, total=None)
        yield lambda step: display.update(task, description=printable(step))


@contextmanager
def _lines(current: str) -> Iterator[Callable[[str], None]]:
    start = last = time.monotonic()
    is_done, lock = threading.Event(), threading.Lock()

    def progress(step: str | None = None) -> None:
        nonlocal current, last
        with lock:
            current, now = step or current, time.monotonic()
            if now - last >= SECONDS_BETWEEN_LINES:
                last = now
                say(f"{current} ... ({now - start:.0f} s)")

    def repeat() -> None:
        """One step can take minutes, and a log that stays silent looks like a hang."""
        while not is_done.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(OSError):  # Nobody reads the lines any more.
                progress()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield progress
    finally:
        is_done.set()
        thread.join()
