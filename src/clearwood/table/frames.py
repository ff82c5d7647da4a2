"""A data frame as a `Table`. It is read as the Parquet file that is written from it would be."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from clearwood.errors import DataError
from clearwood.table.cells import Cells, MixedTypesError
from clearwood.table.column import Options, RawFile, Typed
from clearwood.table.encode import Source
from clearwood.table.forks import require_polars
from clearwood.table.grid import Grid
from clearwood.table.kinds import follow
from clearwood.table.read import read_table, typed_table
from clearwood.table.schema import Column, Schema
from clearwood.table.spelling import UNUSABLE_NAME
from clearwood.table.stored import stored_grid
from clearwood.table.table import Table


def as_table(given: Any, schema: Schema | None = None, unused: Sequence[str] = ()) -> Table:
    """A table, read as `schema` says if there is one.

    given: a table, a frame, a file's path, or `read_table` with all arguments but the schema.
    unused: columns that are worth no refusal, whatever they hold.
    """
    require_polars()
    if isinstance(given, str | os.PathLike):
        given = partial(read_table, given)
    if isinstance(given, partial):
        return given(schema=schema, unused=unused)
    if isinstance(given, Table):
        return given if schema is None else given.read_as(schema)
    expected = schema.names if schema and schema.named else []
    return typed_table(_frame_grid(given, expected), schema=schema, unused=unused)


def read_cells(cells: Cells, trained: Column) -> Typed:
    """One column of a frame, read as a file's column would be by the stored decisions."""
    require_polars()
    grid, _ = stored_grid({"": _values(cells)}, (), {}, ())
    name = "column" if UNUSABLE_NAME.fullmatch(trained.name) else trained.name
    grid = replace(grid.renamed({"0": name}), zones={name: cells.zone})
    return follow(RawFile(grid, Options()), replace(trained, name=name))


def _frame_grid(frame: Any, expected: Collection[str]) -> Grid:
    source = None if isinstance(frame, dict | np.ndarray | list | tuple | None) else Source(frame)
    if source is None or source.names is None:
        raise DataError(
            "The table must be a file's path, a data frame or what read_table returns, not a "
            f"{type(frame).__name__}."
        )
    if 0 in source.shape:
        raise DataError(f"The table is empty: its shape is {source.shape}.")
    columns, categorical, skipped, faults, zones = {}, set(), {}, {}, {}
    for index, name in enumerate(source.names):
        if UNUSABLE_NAME.fullmatch(name):
            skipped[name] = f"A column cannot be named {name!r}. Rename it."
            continue
        try:
            cells = source.cells(index, name)
        except MixedTypesError as error:
            cells = error.as_text
            if not expected:  # Otherwise the stored decisions say what the cells are.
                faults[name] = str(error)
        except DataError as error:
            skipped[name] = str(error)[0].upper() + str(error)[1:]
            continue
        if cells.is_declared:
            categorical.add(name)
        if len(rows := np.flatnonzero(np.isinf(cells.values))):
            faults[name] = (
                f"Column {name!r} holds infinity in row {rows[0]} (counting from 0). Replace it "
                "with a number, or with NaN if the value is missing."
            )
        columns[name], zones[name] = _values(cells), cells.zone
    grid, names = stored_grid(columns, categorical, skipped, expected)
    grid = grid.renamed(dict(zip(grid.cells.columns, names, strict=True)))
    return replace(grid, faults=faults, zones=zones)


def _values(cells: Cells) -> pl.Series:
    if cells.is_coded:
        return pl.Series([*cells.levels, None], strict=False).gather(cells.values)
    if cells.values.dtype.kind != "f":
        return pl.Series(cells.values)
    values = pl.Series(cells.values.astype(np.float64), nan_to_null=True)
    if cells.kind == "date" or cells.is_duration:
        dtype = pl.Duration("us") if cells.is_duration else pl.Datetime("us")
        values = (values * 1e6).round().cast(pl.Int64).cast(dtype)
    return values
