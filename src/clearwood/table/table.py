"""A typed frame that remembers how it was read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._checks import check_choice, suggest
from clearwood._text import counted, quoted
from clearwood.errors import DataError
from clearwood.table.column import Options, RawFile, Typed
from clearwood.table.dates import DAY_FIRST, MONTH_FIRST
from clearwood.table.dtypes import number_or_text
from clearwood.table.forks import require_polars
from clearwood.table.grid import Grid
from clearwood.table.kinds import decide, follow
from clearwood.table.notes import Note, Tally
from clearwood.table.numerals import as_clock
from clearwood.table.schema import KINDS, Column, Kind, Reading, Schema
from clearwood.table.spelling import match_names
from clearwood.table.view import View, among


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """What `read_table` returns, and what every estimator takes as X.

    frame: numbers as Int64 or Float64, dates as Datetime in UTC, booleans, categories as String
    (or as the numbers that a frame has for them), and null where a value is missing.
    readings: the decisions for each column. notes: whatever was skipped, merged or assumed.
    target_column: the column that `split` took out.
    """

    _view: View
    readings: dict[str, Reading]
    notes: tuple[Note, ...]
    # The cells as written stay at hand, since a model may have read its columns in another way.
    _grid: Grid
    _options: Options
    _marks: set[str] | None = None  # The file's decimal marks, if its cells are packed.
    _rows: NDArray[np.intp] | None = None  # Of the grid; None for all.
    target_column: Column | None = None

    @property
    def frame(self) -> pl.DataFrame:
        return self._view.frame

    @property
    def names(self) -> list[str]:
        return list(self.readings)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self._view.whole.width

    def __len__(self) -> int:
        return len(self._view)

    @property
    def lines(self) -> NDArray[np.intp]:
        """Each row's line in the file, or its row in the sheet."""
        return self._grid.lines if self._rows is None else self._grid.lines[self._rows]

    def place(self, rows: Any) -> str:
        """Where the file has these rows, as "lines 4, 7"."""
        return self._grid.place(among(self._rows, rows))

    def tally(self, wording: str, rows: Any, values: list[Any], **words: str) -> Tally:
        """A sentence about these rows."""
        return self._grid.tally(wording, among(self._rows, rows), values, **words)

    @property
    def as_typed(self) -> pl.DataFrame:
        """The cells and the column names as the file has them."""
        grid = self._written(self.names)
        return pl.DataFrame([_shown(grid, name).alias(grid.header[name]) for name in self.names])

    @cached_property
    def accounts(self) -> dict[str, str]:
        """How each column was read, in plain words."""
        return {name: _account(self.target(name), self.readings[name]) for name in self.names}

    @cached_property
    def schema(self) -> Schema:
        """All columns, for reading a second file as this one was read."""
        return Schema(tuple(map(self._describe, self.names)), named=True, target=self.target_column)

    def texts(self, name: str) -> list[str]:
        """The different cells of a column in the whole file, as they were typed."""
        return self._grid.distinct(name)

    def find(self, name: str) -> str:
        """The name of the column that `name` means, whatever its case, spacing or Unicode form."""
        if name in self.readings:
            return name
        if name in self._grid.skipped:
            raise DataError(self._grid.skipped[name])
        return find_column(name, self.names)

    def without_skipped(self, names: Iterable[str]) -> list[str]:
        """The names, less those of the file's columns that reading has left out already."""
        names = list(names)
        found = match_names(map(str, names), [*self.names, *self._grid.skipped])
        return [name for name in names if found.get(name) not in self._grid.skipped]

    def is_declared_labels(self, name: str) -> bool:
        """Whether a frame or a Parquet file stores the column as text or as categories."""
        return self._grid.declared.get(name) in ("text", "category")

    def target(self, name: str) -> pl.Series:
        """One column's values, with null where one is missing."""
        return self._view.column(self.find(name))

    def numbers(self, positions: list[int]) -> NDArray[np.float64]:
        """A new matrix of the columns at these positions. Those of no numbers are left unset."""
        return self._view.numbers(positions)

    def split(self, target: str) -> tuple["Table", pl.Series]:
        """X and y. A model that is fitted on this X also keeps how the target was read."""
        require_polars()
        name = self.find(target)
        return replace(self.drop(name), target_column=self._describe(name)), self.target(name)

    def take(self, rows: Any) -> "Table":
        """Some rows, given as positions, a mask or a slice."""
        require_polars()
        rows = rows if isinstance(rows, slice) else np.asarray(rows)
        positions = np.arange(len(self))[rows if isinstance(rows, slice) or rows.size else slice(0)]
        positions = np.atleast_1d(positions)
        return replace(self, _view=self._view.take(positions), _rows=among(self._rows, positions))

    def select(self, names: str | Iterable[str]) -> "Table":
        """Only these columns, in this order, with their notes."""
        readings = {name: self.readings[name] for name in self._find_all(names)}
        notes = tuple(note for note in self.notes if note.column is None or note.column in readings)
        return replace(self, _view=self._view.select(readings), readings=readings, notes=notes)

    def drop(self, names: str | Iterable[str]) -> "Table":
        names = self.without_skipped([names] if isinstance(names, str) else names)
        dropped = set(self._find_all(names))
        return self.select(name for name in self.names if name not in dropped)

    def retype(self, name: str, kind: Kind) -> "Table":
        """Read one column again, as if `types` had named it."""
        check_choice("The kind", kind, KINDS)
        name = self.find(name)
        file = self._file([name], replace(self._options, types={name: kind}))
        return self._with([decide(file, name)])

    def read_as(self, schema: Schema) -> "Table":
        """The same rows, with each column that `schema` has read by the decisions stored there."""
        if schema.readings == self.readings:
            return self
        found = match_names(schema.names, self.names)
        if not schema.named and len(self.names) == len(schema.columns):
            found = dict(zip(schema.names, self.names, strict=True))
        stale = [
            replace(column, name=found[column.name])
            for column in schema.columns
            if column.name in found and column.reading != self.readings[found[column.name]]
        ]
        if not stale:
            return self
        file = self._file([column.name for column in stale], self._options)
        return self._with([follow(file, column) for column in stale])

    def __getitem__(self, key: Any) -> Any:
        """A column by name, columns by a list of names, or rows as `take` does."""
        if isinstance(key, str):
            return self.target(key)
        if isinstance(key, list) and key and isinstance(key[0], str):
            return self.select(key)
        if isinstance(key, tuple) and key[1:] in ((...,), (slice(None),)):  # scikit-learn's way
            return self.take(key[0])
        return self.take(key)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.frame.to_numpy(), dtype)

    def __repr__(self) -> str:
        lines = [f"Table of {counted(len(self), 'row')} and {counted(self.shape[1], 'column')}"]
        lines += [f"  {name}: {account}" for name, account in self.accounts.items()]
        return "\n".join(lines + [note.message for note in self.notes])

    def _find_all(self, names: str | Iterable[str]) -> list[str]:
        return [self.find(name) for name in ([names] if isinstance(names, str) else names)]

    def _file(self, needed: list[str], options: Options) -> RawFile:
        shown = {} if self._marks is None else {("", "marks"): self._marks}
        return RawFile(self._written(needed), options, shown)

    def _written(self, needed: list[str]) -> Grid:
        require_polars()
        grid = self._grid.unpacking(needed).renamed({name: name for name in self.names})
        return grid if self._rows is None else grid.take(self._rows)

    def _with(self, columns: list[Typed]) -> "Table":
        readings = {column.values.name: column.reading for column in columns}
        notes = [note for note in self.notes if note.column not in readings]
        return replace(
            self,
            _view=View(self.frame.with_columns(column.values for column in columns)),
            readings=self.readings | readings,
            notes=(*notes, *(note for column in columns for note in column.notes)),
        )

    def _describe(self, name: str) -> Column:
        require_polars()
        values, reading = self.target(name), self.readings[name]
        is_coded = reading.kind in ("category", "boolean")
        categories = tuple(values.drop_nulls().unique().sort().to_list()) if is_coded else ()
        return Column(
            name, reading.kind, categories, values.has_nulls(), reading, zone=reading.zone
        )


def find_column(name: str, names: list[str]) -> str:
    if found := match_names([str(name)], names):
        return found[str(name)]
    raise DataError(f"The table has no column {name!r}. {suggest(name, names)}")


def _shown(grid: Grid, name: str) -> pl.Series:
    if grid.declared.get(name) != "duration":
        return number_or_text(grid.cells[name])
    # The cells of a workbook's durations are days in the year 1900, which nobody typed.
    texts = [None if seconds is None else as_clock(seconds) for seconds in grid.numbers[name]]
    return pl.Series(texts, dtype=pl.String).fill_null(grid.cells[name])


def _account(values: pl.Series, reading: Reading) -> str:
    if values.count() == 0:
        return "empty"
    parts = []
    if reading.kind == "number":
        low, high = (f"{float(value):.10g}" for value in (values.min(), values.max()))  # type: ignore[arg-type]
        parts.append(f"{'whole ' * values.dtype.is_integer()}numbers from {low} to {high}")
        parts += ["decimal comma"] * (reading.decimal == "," and values.dtype.is_float())
        parts += ["thousands separators"] * reading.grouped
        if reading.unit:
            parts.append(
                "percentages as shares of 1" if reading.unit == "%" else f"in {reading.unit}"
            )
    elif reading.kind == "date":
        low, high = (str(value).removesuffix(" 00:00:00") for value in (values.min(), values.max()))
        parts.append(f"dates from {low} to {high}")
        if reading.date_format:
            orders = {DAY_FIRST: "day first", MONTH_FIRST: "month first"}
            parts.append(orders.get(reading.date_format, f"written as {reading.date_format}"))
    elif reading.kind == "boolean":
        parts.append("true or false")
    else:
        levels = values.drop_nulls().unique()
        listed = f" ({quoted(levels.sort())})" if len(levels) <= 4 else ""
        parts.append(counted(len(levels), "category") + listed)
        parts += ["exactly as written"] * reading.exact
    if values.has_nulls():
        parts.append(f"{values.null_count():,} missing")
    return ", ".join(parts)
