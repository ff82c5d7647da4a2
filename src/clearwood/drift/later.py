"""A later table, read as the model would read it, but for the cells that it would refuse."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from clearwood._types import Floats, Indices
from clearwood.errors import ClearwoodWarning, DataError, ignoring
from clearwood.model_selection import take_rows
from clearwood.table import Note, Table
from clearwood.table.encode import Source, encode
from clearwood.table.frames import as_table
from clearwood.table.missing import NUMBER_MARKERS
from clearwood.table.schema import UNSEEN, Column, Reading, Schema
from clearwood.table.spelling import match_names
from clearwood.table.table import find_column


@dataclass(frozen=True, eq=False)
class Later:
    """X: what the model takes. matrix: its encoded input columns. table: unless X came as it is.

    refusals: by position, why a column cannot be read as in training. Its bad cells are missing.
    """

    schema: Schema
    X: Any
    matrix: Floats
    table: Table | None = None
    refusals: dict[int, str] = field(default_factory=dict)

    @property
    def notes(self) -> list[Note]:
        """What reading a file skipped or assumed, in the columns that the model uses."""
        names = {None, *self.schema.names} - {self.schema.names[at] for at in self.refusals}
        return [
            note
            for note in (() if self.table is None else self.table.notes)
            if note.column in names
        ]

    @cached_property
    def names(self) -> list[str]:
        """Of all the table's columns, whether the model uses them or not."""
        return Source(self.X).names or []

    def column(self, name: str) -> Table:
        """Any one of those columns."""
        if not self.names:
            raise DataError(f"An array's columns have no names, so none is {name!r}.")
        if self.table is not None:
            return self.table.select(name)
        position = self.names.index(find_column(name, self.names))
        return as_table(
            self.X.iloc[:, [position]] if hasattr(self.X, "iloc") else self.X[:, [position]]
        )

    def position(self, place: int) -> int:
        """Where X has one of the model's columns."""
        names = self.names
        if not (names and self.schema.named):
            return place
        name = self.schema.names[place]
        return names.index(name if name in names else match_names([name], names)[name])

    def strangers(self, place: int) -> tuple[object, ...]:
        """A column's categories that training lacks, the commonest first."""
        is_unseen = self.matrix[:, place] == UNSEEN
        if not (self.schema.columns[place].is_categorical and is_unseen.any()):
            return ()
        cells = Source(self.X).cells(self.position(place), self.schema.names[place]).coded()
        codes, counts = np.unique(cells.values[is_unseen], return_counts=True)
        return tuple(cells.levels[code] for code in codes[np.argsort(-counts, kind="stable")])

    def inputs_only(self) -> "Later":
        """Without the other columns, which a model that is not Clearwood's would refuse."""
        if not (self.names and self.schema.named):
            return self
        positions = [self.position(place) for place in range(len(self.schema.columns))]
        X = self.X.iloc[:, positions] if hasattr(self.X, "iloc") else self.X[:, positions]
        return replace(self, X=X, table=None)

    def take(self, rows: Indices) -> "Later":
        return replace(self, X=take_rows(self.X, rows), matrix=self.matrix[rows], table=None)

    def raw(self, place: int) -> Any:
        """One of the model's columns, in X's own container."""
        position = self.position(place)
        return self.X.iloc[:, position] if hasattr(self.X, "iloc") else self.X[:, position]

    def with_column(self, place: int, cells: Any) -> "Later":
        """With a copy of X, in which one column has other cells. `matrix` stays as it was."""
        X, position = self.X, self.position(place)
        if isinstance(X, pl.DataFrame):
            X = X.with_columns(pl.Series(X.columns[position], cells, strict=False))
        elif hasattr(X, "iloc"):
            X, was_category = X.copy(), X.dtypes.iloc[position] == "category"
            X.isetitem(position, cells)
            X = X.astype({X.columns[position]: "category"}) if was_category else X
        else:
            X = X.astype(float if X.dtype.kind in "iuf" else object)
            X[:, position] = [np.nan if cell is None else cell for cell in cells]
        return replace(self, X=X)

    def cells(self, place: int) -> list[Any]:
        """A column's cells as X has them."""
        found = Source(self.X).cells(self.position(place), self.schema.names[place]).coded()
        return [None if code < 0 else found.levels[code] for code in found.values]


def read_later(given: Any, schema: Schema) -> Later:
    """given: a table, a frame, an array, a file's path, or `read_table` short of its schema."""
    schema = replace(schema, target=None, derived=())
    if not isinstance(given, str | os.PathLike | partial | Table):
        source = Source(given)
        if not source.shape[0]:
            raise DataError("The table has no rows, so there is nothing to check.")
        if source.names is None:
            return Later(schema, source.array, encode(schema, given))
        if hasattr(given, "iloc") or isinstance(given, pl.DataFrame):
            try:
                return Later(schema, given, encode(schema, given))
            except DataError:
                pass  # As a table, it tells which columns are at fault.
    # No column is refused here: one that cannot be read as in training comes as text.
    table = given if isinstance(given, Table) else as_table(given, schema, unused=schema.names)
    try:
        table, refusals = table.read_as(schema), dict[int, str]()
        frame = table.frame
    except DataError:
        if not schema.named:
            raise
        frame, refusals = _column_by_column(table, schema)
    with ignoring(ClearwoodWarning):
        return Later(schema, frame, encode(schema, frame), table, refusals)


def _column_by_column(table: Table, schema: Schema) -> tuple[pl.DataFrame, dict[int, str]]:
    """The table's frame with whatever can be read of each column, and why some were refused."""
    frame, refusals, names = table.frame, dict[int, str](), match_names(schema.names, table.names)
    for place, column in enumerate(schema.columns):
        if (name := names.get(column.name)) is None:
            continue  # `encode` names what is lacking.
        values = pl.Series(name, [None] * len(table), pl.Float64)
        for attempt in (column, _lenient(column)):
            try:
                values = table.select(name).read_as(replace(schema, columns=(attempt,)))[name]
                break
            except DataError as error:
                refusals.setdefault(place, str(error))
        frame = frame.with_columns(values)
    return frame, refusals


def _lenient(column: Column) -> Column:
    """The column, reading a cell of another kind as missing."""
    if column.kind in ("category", "text"):
        return column
    reading = column.reading or Reading(column.kind, NUMBER_MARKERS)
    return replace(column, reading=replace(reading, lenient=True))
