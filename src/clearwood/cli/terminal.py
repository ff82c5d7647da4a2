"""What commands say on standard error: progress, warnings and errors. All of it is plain text."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clearwood._text import printable

SECONDS_BETWEEN_LINES = 5
_COMPILING = "Compiling Clearwood's loops for this machine. It takes some seconds, and only once."


def say(message: str) -> None:
    """One line, in which a user's text cannot move the cursor or change a colour."""
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def working(first_step: str) -> Iterator[Callable[[str], None]]:
    """A function that shows the step in hand: a spinner on a terminal, else a line at times."""
    from clearwood._jit import on_first_compile

    with (
        _spinner(first_step) if sys.stderr.isatty() else _lines() as progress,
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
def _lines() -> Iterator[Callable[[str], None]]:
    last = time.monotonic()

    def progress(step: str) -> None:
        nonlocal last
        if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            say(f"{step} ...")

    yield progress
