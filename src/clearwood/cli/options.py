"""The arguments and options that several commands have.

To read tables, a command declares a parameter `reading: TableOptions`, is decorated with
`@reads_table`, and calls `read_table(path, **reading)`.
"""

import ast
import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from clearwood.errors import ParameterError, import_extra

ModelFile = Annotated[Path, typer.Argument(help="A model file, as `fit --out` writes it.")]
TableFile = Annotated[Path, typer.Argument(help="The table: CSV, TSV, xlsx or Parquet.")]
Drop = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN", help="Use a column that would be left out, such as free text. Repeatable."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Decides every random choice.")]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Work on a Dask cluster, or with local on this machine's cores and disk. The file "
        "may then be a folder or a quoted glob of Parquet or CSV files, of any size.",
    ),
]
TableOptions = dict[str, Any]

# Each parameter of read_table: its option, whether it can be repeated, its value and its help.
_OPTIONS = {
    "encoding": ("--encoding", False, "NAME", "If the text is not UTF-8: gbk, cp1252, ..."),
    "sheet": ("--sheet", False, "NAME", "The sheet of a workbook, by name or number."),
    "separator": ("--separator", False, "MARK", "A character, or comma, semicolon, tab or bar."),
    "decimal": ("--decimal", False, "MARK", "The decimal mark: point or comma."),
    "date_format": ("--date-format", False, "FORMAT", "How dates are written, as in %d/%m/%Y."),
    "missing": ("--missing", True, "TEXT", "One more spelling of a missing value. Repeatable."),
    "types": ("--type", True, "COLUMN=KIND", "number, category, date or boolean. Repeatable."),
    "exact": ("--exact", True, "COLUMN", "Keep a column's text exactly as written. Repeatable."),
}


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by the table options, and gather them into it."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = {name: arguments.pop(name) for name in _OPTIONS}
        reading["types"] = dict(map(_column_and_kind, reading["types"] or ()))
        command(**arguments, reading=reading)

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own if p.name != "reading"]
    for name, (flag, repeats, value, text) in _OPTIONS.items():
        option = typer.Option(flag, metavar=value, help=text, rich_help_panel="Reading the table")
        kind = Annotated[list[str] | None, option] if repeats else Annotated[str | None, option]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options


def parse_settings(
    settings: list[str] | None, flag: str = "--set", example: str = "max_depth=3"
) -> dict[str, Any]:
    """The NAME=VALUE pairs of an option. A value is a Python literal, or else the text itself."""
    parsed = {}
    for setting in settings or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals and text):
            raise ParameterError(f"{flag} takes NAME=VALUE, as in {example}, not {setting!r}.")
        is_word = text.lower() in ("none", "true", "false")
        try:
            value = ast.literal_eval(text.title() if is_word else text)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = float(text) if text == "inf" else text
        parsed[name.replace("-", "_")] = value
    return parsed


def input_files(file: Path, scheduler: str | None) -> list[Path]:
    """Only with `--scheduler` can one name stand for many files."""
    if scheduler is None:
        return [file]
    import_extra("distributed", "dask")
    from clearwood.workflow.distributed.pieces import find_files

    return find_files(file)


def _column_and_kind(setting: str) -> tuple[str, str]:
    column, _, kind = setting.rpartition("=")
    if not column:
        raise ParameterError(f"--type takes COLUMN=KIND, as in zip=category, not {setting!r}.")
    return column, kind.strip().lower()
