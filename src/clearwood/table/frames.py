"""A data frame as a `Table`. Its columns keep their types, and text is tidied as in a file."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from clearwood.errors import DataError
from clearwood.table.categories import decide_category
from clearwood.table.cells import Cells
from clearwood.table.column import Options, RawColumn, RawFile, Typed
from clearwood.table.encode import Source
from clearwood.table.files import number_or_text
from clearwood.table.forks import require_polars
from clearwood.table.grid import Grid
from clearwood.table.missing import NUMBER_MARKERS
from clearwood.table.read import read_table
from clearwood.table.schema import Kind, Reading, Schema
from clearwood.table.spelling import UNUSABLE_NAME
from clearwood.table.table import Table


def as_table(given: Any, schema: Schema | None = None, unused: Sequence[str] = ()) -> Table:
    """A table, read as `schema` says if there is one.

    given: a table, a frame, a file's path, or `read_table` with all arguments but the schema.
    unused: columns that are worth no refusal, whatever they hold.
    """
    require_polars()
    if isinstance(given, str | os.PathLike):
        given = partial(read_table, given)
    if not isinstance(given, partial):
        table = given if isinstance(given, Table) else _from_frame(given)
        return table if schema is None else table.read_as(schema)
    try:
        return given(schema=schema)
    except DataError:
        if not unused:
            raise
    return given(schema=schema, exact=[*(given.keywords.get("exact") or ()), *unused])


def _from_frame(frame: Any) -> Table:
    source = None if isinstance(frame, dict | np.ndarray | list | tuple | None) else Source(frame)
    if source is None or source.names is None:
        raise DataError(
            "The table must be a file's path, a data frame or what read_table returns, not a "
            f"{type(frame).__name__}."
        )
    if 0 in source.shape:
        raise DataError(f"The table is empty: its shape is {source.shape}.")
    for name in filter(UNUSABLE_NAME.fullmatch, source.names):
        raise DataError(f"A column cannot be named {name!r}. Rename it.")
    columns = [_values(source.cells(i, name), name) for i, name in enumerate(source.names)]
    written = pl.DataFrame([number_or_text(column) for column in columns])
    file = RawFile(Grid(written, np.arange(len(written))), Options())
    typed = [_typed(column, file) for column in columns]
    return Table(
        pl.DataFrame([column.values for column in typed]),
        {column.values.name: column.reading for column in typed},
        tuple(note for column in typed for note in column.notes),
        file.grid,
        file.options,
    )


def _typed(values: pl.Series, file: RawFile) -> Typed:
    if values.dtype == pl.String:
        return decide_category(RawColumn(file, values.name))
    kinds: dict[Any, Kind] = {pl.Boolean: "boolean", pl.Datetime: "date"}
    kind = kinds.get(values.dtype.base_type(), "number")
    return Typed(values, Reading(kind, NUMBER_MARKERS), ())


def _values(cells: Cells, name: str) -> pl.Series:
    if cells.is_coded:
        return pl.Series([*cells.levels, None], strict=False).gather(cells.values).alias(name)
    if cells.values.dtype.kind != "f":
        return pl.Series(name, cells.values)
    if len(rows := np.flatnonzero(np.isinf(cells.values))):
        raise DataError(
            f"Column {name!r} holds infinity in row {rows[0]} (counting from 0). Replace it with "
            "a number, or with NaN if the value is missing."
        )
    values = pl.Series(cells.values.astype(np.float64), nan_to_null=True)
    if cells.kind == "date":
        values = (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return values.alias(name)
