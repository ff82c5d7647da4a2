"""Columns that come with their types, from a Parquet file or a frame, as a grid."""

import base64
import io
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from clearwood._text import option
from clearwood.errors import CellTypeError, DataError
from clearwood.table import limits
from clearwood.table.dtypes import plain
from clearwood.table.grid import Declared, EmptyTableError, Grid
from clearwood.table.layout import blank_columns, name_columns
from clearwood.table.spelling import ROW_INDEX


class ParquetFile:
    """A file, or its content. pandas says in a footer what polars cannot see in the columns."""

    def __init__(self, source: Path | bytes) -> None:
        with _reading():
            footer = pl.read_parquet_metadata(_opened(source))
            # Unless this is set, polars gives up at a zone such as +05:30.
            if re.search(rb"[-+]\d\d:[1-5]\d", base64.b64decode(footer.get("ARROW:schema", ""))):
                os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
            self._scan = pl.scan_parquet(_opened(source), glob=False, hive_partitioning=False)
            self.n_rows: int = self._scan.select(pl.len()).collect().item()
            self.n_columns = len(self._scan.collect_schema())
        self.declared: dict[str, Declared] = {}
        self._index: list[object] = []
        with suppress(KeyError, ValueError, TypeError):  # It is not from pandas.
            frame = json.loads(footer["pandas"])
            self._index = list(frame["index_columns"])
            for column in frame["columns"]:
                if column["pandas_type"] == "categorical":
                    self.declared[column["field_name"]] = "category"
                elif column["pandas_type"] == "unicode" or column["numpy_type"] == "str":
                    self.declared[column["field_name"]] = "text"

    def grid(self, expected: Collection[str], rows: slice | None = None) -> Grid:
        limits.check_shape(self.n_rows if rows is None else 0, self.n_columns)
        with _reading():
            frame = self._scan.collect() if rows is None else self._some(rows)
        if frame.is_empty():
            raise EmptyTableError("The table is empty: it has no rows.")
        columns, skipped = {}, {}
        for column in frame:
            try:
                columns[column.name] = plain(column.alias(""), f"Column {column.name!r}")
            except CellTypeError as error:
                skipped[column.name] = str(error)
        categorical = [name for name, kind in self.declared.items() if kind == "category"]
        grid, names = stored_grid(columns, categorical, skipped, expected)
        grid = replace(grid, lines=grid.lines + 1 + (rows.start if rows else 0))
        # A part of the rows cannot tell that a column is blank.
        blank = blank_columns(grid, names) if rows is None else set()
        grid, _ = name_columns(grid, names, "the file", bool(expected), blank)
        for name in names:
            if name in self._index and not expected:
                message = f"Column {name!r} was the frame's index. {option('drop', name)} drops it."
                grid = grid.noting("named_index", message, name)
        return grid

    def _some(self, rows: slice) -> pl.DataFrame:
        """A few columns at a time, as polars loads all of their row groups to find these rows."""
        parts = np.array_split(np.arange(self.n_columns), min(self.n_columns, 8) or 1)
        frames = (self._scan.select(pl.nth(part.tolist()))[rows].collect() for part in parts)
        return pl.DataFrame([column for frame in frames for column in frame])


def stored_grid(
    columns: Mapping[str, pl.Series],
    categorical: Collection[str],
    skipped: Mapping[str, str],
    expected: Collection[str],
) -> tuple[Grid, list[str]]:
    """The columns under their positions, and their names. `skipped` says why others are absent."""
    # A model may have been fitted on the index. And rows that are predicted are known by it.
    index = [] if expected else list(filter(ROW_INDEX.fullmatch, columns))
    reason = "only numbers a frame's rows. If it holds data, give it a name."
    skipped = {**skipped, **{name: f"Column {name!r} {reason}" for name in index}}
    names = [name for name in columns if name not in skipped]
    if not names:
        raise DataError(f"No column holds plain values. {next(iter(skipped.values()))}")
    cells, declared = [], dict[str, Declared]()
    for position, name in enumerate(names):
        column = columns[name].alias(str(position))
        if column.dtype in (pl.Categorical, pl.Enum) or name in categorical:
            declared[column.name] = "category"
        elif column.dtype == pl.String:
            declared[column.name] = "text"
        if column.dtype.is_float() or column.dtype.is_decimal():
            column = column.cast(pl.Float64).fill_nan(None)
        elif column.dtype in (pl.Categorical, pl.Enum, pl.Null):
            column = column.cast(pl.String)
        cells.append(column)
    grid = Grid(pl.DataFrame(cells), np.arange(len(cells[0])), declared=declared, skipped=skipped)
    zones = {c.name: zone for c in cells if (zone := getattr(c.dtype, "time_zone", None))}
    grid = replace(grid, zones=zones)
    for reason in skipped.values():
        grid = grid.noting("skipped_column", f"Left out: {reason}")
    return grid, names


def _opened(source: Path | bytes) -> Path | io.BytesIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"The Parquet file is damaged, or has a type that polars cannot read ({cause}). Copy "
            "it again, or save it with plainer types."
        ) from None
