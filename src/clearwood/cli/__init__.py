"""The command line: arguments in, text out.

Each command has a file. Commands import the library inside their bodies, so that `--help` answers
at once.
"""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from clearwood import __version__
from clearwood.cli.outputs import with_safe_output
from clearwood.cli.terminal import say
from clearwood.errors import ClearwoodError

# Each is a function of the same name in the file of the same name.
COMMANDS: tuple[str, ...] = (
    "demo",
    "fit",
    "predict",
    "check",
    "show",
    "explain",
    "export",
    "cluster",
    "zoo",
    "compile",
)

app = typer.Typer(
    help="From a real table to a tested, readable model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@with_safe_output
def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"clearwood {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Print the version.")


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    pass


for name in COMMANDS:
    app.command()(with_safe_output(getattr(import_module(f"clearwood.cli.{name}"), name)))


def main() -> None:
    """Run a command. A user's mistake gets one message and exit status 2."""
    # Numba brings a great many objects. Searching them for garbage, again and again while it is
    # imported and once more on the way out, would take a third of a small command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a console that has no Chinese.
    try:
        app()
    except ClearwoodError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _fail(message: str) -> None:
    say(f"Error: {message}")
    sys.exit(2)
