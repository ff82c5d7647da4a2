"""`read_table`: file, then grid of cells, then a decision for each column, then typed frame."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from clearwood._checks import check_choice
from clearwood._files import FilePath
from clearwood._threads import Threads
from clearwood.errors import DataError, ParameterError
from clearwood.table.column import Options, RawFile, Shown, Typed
from clearwood.table.files import TableFile, naming, open_table
from clearwood.table.forks import require_polars
from clearwood.table.grid import Grid
from clearwood.table.kinds import decide, follow
from clearwood.table.notes import ColumnError, Note
from clearwood.table.schema import KINDS, Column, Reading, Schema
from clearwood.table.spelling import match_names
from clearwood.table.table import Table, find_column
from clearwood.table.view import View

_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ",", None: None}
_CELLS_WORTH_PACKING = 20_000_000


def read_table(
    path: FilePath,
    *,
    encoding: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    missing: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    exact: str | Iterable[str] | None = None,
    schema: Schema | None = None,
    unused: str | Iterable[str] | None = None,
) -> Table:
    """Read a CSV or TSV file (gzipped too), an Excel workbook or a Parquet file.

    path: "-" is standard input.
    encoding: of a text file; UTF-8 by default.
    sheet: a sheet's name, or its number counting from 1.
    separator, decimal, date_format: needed only where the file leaves them open.
    missing: more spellings of a missing value. With "" among them, the usual ones do not count.
    types: a column's kind by its name: "number", "category", "date" or "boolean".
    exact: columns to keep as text, exactly as written.
    schema: a model's `schema_`. Its columns are read as they were in training.
    unused: columns that are worth no refusal. If one cannot be read, it is kept as text.
    """
    with opened(path, schema, encoding, sheet, separator, is_limited=True) as file:
        grid = file.whole()
        return typed_table(grid, decimal, date_format, missing, types, exact, schema, unused)


@contextmanager
def opened(
    path: FilePath,
    schema: Schema | None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    is_limited: bool = False,
) -> Iterator[TableFile]:
    """The file, for a block whose errors get its name. is_limited: whether it must fit memory."""
    require_polars()
    if not isinstance(path, str | os.PathLike):
        raise ParameterError(f"read_table takes a file's path, not a {type(path).__name__}.")
    if not isinstance(encoding, str | None) or "\0" in (encoding or ""):
        raise ParameterError(f"encoding must be a name such as gbk or cp1252, not {encoding!r}.")
    if not isinstance(separator, str | None):
        raise ParameterError(f"separator must be a character or its name, not {separator!r}.")
    if not isinstance(schema, Schema | None):
        raise ParameterError("schema must be a fitted model's schema_, or a table's schema.")
    expected = schema.names if schema and schema.named else []
    with naming(path), open_table(path, is_limited) as file:
        yield TableFile(file, encoding, sheet, separator, expected)


def typed_table(
    grid: Grid,
    decimal: str | None = None,
    date_format: str | None = None,
    missing: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    exact: str | Iterable[str] | None = None,
    schema: Schema | None = None,
    unused: str | Iterable[str] | None = None,
    shown: Shown | None = None,
) -> Table:
    """Decide or follow each column's reading. The options are those of `read_table`.

    shown: for a piece of a file, what all its pieces share. Nothing is decided from a piece, so
        the columns that the schema lacks stay as they were written.
    """
    if not isinstance(types, Mapping | None):
        raise ParameterError(f"types must be a dict of column name to kind, not {types!r}.")
    check_choice("--decimal", decimal, _DECIMALS)
    kinds: dict[str, Any] = {}
    for name, kind in (types or {}).items():
        kinds[name] = "category" if kind == "text" else kind
        check_choice(f"The type of column {name!r}", kinds[name], KINDS)
    if date_format is not None and "%" not in str(date_format):
        raise ParameterError(
            f"--date-format takes a pattern such as %d/%m/%Y, not {date_format!r}."
        )

    stored = _stored_columns(schema, grid.cells.columns) if schema else {}
    for name in filter(grid.skipped.__contains__, schema.names if schema else ()):
        raise DataError(grid.skipped[name])
    grid = grid.renamed({n: stored[n].name if n in stored else n for n in grid.cells.columns})
    known = {column.name: column for column in stored.values()}
    names = grid.cells.columns

    def resolved(given: Iterable[str]) -> dict[str, str]:
        # Options for the training file may name columns that a later file lacks.
        if schema:
            return match_names(given, names)
        return {name: find_column(name, names) for name in given if name not in grid.skipped}

    options = Options(
        _DECIMALS[decimal],
        date_format,
        tuple(marker.strip() for marker in _texts(missing)),
        {name: kinds[given] for given, name in resolved(kinds).items()},
        frozenset(resolved(_texts(exact)).values()),
    )
    file = RawFile(grid, options, {} if shown is None else shown)
    needed = set(known if schema else names) - set(match_names(_texts(unused), names).values())
    columns = _read_columns(file, known, needed, decides=shown is None)
    if shown is None and len(grid.lines) * len(names) > _CELLS_WORTH_PACKING:
        # As text, numbers take twice the memory of their values, and are seldom read again.
        numbers = (each.values.name for each in columns if each.reading.kind == "number")
        grid = grid.packing(name for name in numbers if grid.cells[name].dtype == pl.String)
    return Table(
        View(pl.DataFrame([column.values for column in columns])),
        {name: column.reading for name, column in zip(names, columns, strict=True)},
        (*grid.notes, *(note for column in columns for note in column.notes)),
        grid,
        options,
        file.marks if grid.packed else None,
    )


def _stored_columns(schema: Schema, names: list[str]) -> dict[str, Column]:
    """The schema's columns under the names that the file has for them."""
    if not schema.named:
        pairs = zip(names, schema.columns, strict=True) if len(names) == len(schema.columns) else ()
        return {name: replace(column, name=name) for name, column in pairs}
    columns = {column.name: column for column in (schema.target, *schema.columns) if column}
    return {found: columns[name] for name, found in match_names(columns, names).items()}


def _read_columns(
    file: RawFile, stored: dict[str, Column], needed: set[str], decides: bool
) -> list[Typed]:
    refusals: dict[str, Note] = {}

    def read(name: str) -> Typed:
        if not (decides or name in stored):
            return Typed(file.grid.cells[name], Reading("category", exact=True), ())
        try:
            if name in file.grid.faults:
                raise ColumnError.of(Note("fault", name, file.grid.faults[name]))
            return follow(file, stored[name]) if name in stored else decide(file, name)
        except ColumnError as error:
            if name in needed:
                refusals[name] = error.note
            return decide(RawFile(file.grid, Options(exact=frozenset([name]))), name)

    names = file.grid.cells.columns
    with Threads(None if len(file.grid.lines) > 20_000 else 1) as threads:
        columns = threads.map(read, names)
    if refusals:  # The leftmost, whichever thread came first.
        position = min(map(names.index, refusals))
        raise ColumnError.of(refusals[names[position]], position)
    return columns


def _texts(given: Any) -> list[str]:
    if given is None:
        return []
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [str(item) for item in ([given] if is_one else given)]
