"""A data frame as a `Table`. Its columns have their types already, so nothing is decided."""

import os
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from clearwood.errors import DataError
from clearwood.table.cells import Cells
from clearwood.table.column import Options
from clearwood.table.encode import Source
from clearwood.table.files import number_or_text
from clearwood.table.grid import Grid
from clearwood.table.kinds import usual_reading
from clearwood.table.read import read_table
from clearwood.table.schema import Column, Schema
from clearwood.table.table import Table


def as_table(given: Any, schema: Schema | None = None) -> Table:
    """A table, read as `schema` says if there is one.

    given: a table, a frame, a file's path, or `read_table` with all arguments but the schema.
    """
    if isinstance(given, partial):
        return given(schema=schema)
    if isinstance(given, str | os.PathLike):
        return read_table(given, schema=schema)
    table = given if isinstance(given, Table) else _from_frame(given)
    return table if schema is None else table.read_as(schema)


def _from_frame(frame: Any) -> Table:
    source = None if isinstance(frame, dict | np.ndarray | list | tuple | None) else Source(frame)
    if source is None or source.names is None:
        raise DataError(
            "The table must be a file's path, a data frame or what read_table returns, not a "
            f"{type(frame).__name__}."
        )
    if 0 in source.shape:
        raise DataError(f"The table is empty: its shape is {source.shape}.")
    columns, readings = [], {}
    for index, name in enumerate(source.names):
        cells = source.cells(index, name)
        values = _values(cells).alias(name)
        if values.dtype.is_float() and len(rows := values.is_infinite().arg_true()):
            raise DataError(
                f"Column {name!r} holds infinity in row {rows[0]} (counting from 0). Replace it "
                "with a number, or with NaN if the value is missing."
            )
        kind = "number" if values.dtype.is_numeric() else cells.kind
        readings[name] = usual_reading(Column(name, kind, tuple(cells.levels)))
        columns.append(values)
    written = pl.DataFrame([number_or_text(column) for column in columns])
    grid = Grid(written, np.arange(len(written)))
    return Table(pl.DataFrame(columns), readings, (), grid, Options())


def _values(cells: Cells) -> pl.Series:
    if cells.is_coded:
        return pl.Series([*cells.levels, None], strict=False).gather(cells.values)
    if cells.values.dtype.kind != "f":
        return pl.Series(cells.values)
    values = pl.Series(cells.values.astype(np.float64), nan_to_null=True)
    if cells.kind == "date":
        return (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return values
