"""A file's cells as they were written, before anything is made of them."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood.errors import DataError
from clearwood.table.forks import polars_can_run
from clearwood.table.notes import Note, Tally, added_up, name_lines
from clearwood.table.spelling import SPACES

Declared = Literal["text", "category", "duration"]


class EmptyTableError(DataError):
    """A file has no rows, which among many files is no fault."""


@dataclass(frozen=True)
class Grid:
    """Rows of cells, each with the line of the file on which it starts.

    Cells are text, unless a Parquet file or a frame stores them as numbers, booleans or times.
    numbers: the cells that a spreadsheet stores as numbers. They have no spelling to decide.
    declared: what the file says of a column beyond the type of its cells.
    faults: why a column must be refused, should it be used.
    skipped: why a column of the file is not here.
    packed: columns that are seldom needed, compressed. `cells` has nulls in their place.
    """

    cells: pl.DataFrame
    lines: NDArray[np.intp]
    numbers: dict[str, pl.Series] = field(default_factory=dict)
    separator: str = ""
    notes: tuple[Note, ...] = ()
    short_lines: tuple[int, ...] = ()  # Those that had fewer cells than the header.
    header: dict[str, str] = field(default_factory=dict)  # Each column's name in the file.
    declared: dict[str, Declared] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)  # Of the stored dates that have one.
    packed: dict[str, bytes] = field(default_factory=dict)

    def followed_by(self, *others: Self) -> Self:
        """With the rows of the next pieces of a text file."""
        if not others:
            return self
        grids = (self, *others)
        return replace(
            self,
            cells=pl.concat([grid.cells for grid in grids]),
            lines=np.concatenate([grid.lines for grid in grids]),
            notes=tuple(added_up(note for grid in grids for note in grid.notes)),
            short_lines=tuple(line for grid in grids for line in grid.short_lines),
        )

    def packing(self, names: Iterable[str]) -> Self:
        """The same, with these columns in about a quarter of the memory."""
        packed = {}
        for name in names:
            content = io.BytesIO()
            self.cells[name].to_frame().write_parquet(content, compression_level=1)
            packed[name] = content.getvalue()
        blanks = (pl.Series(name, [None]).new_from_index(0, len(self.lines)) for name in packed)
        return replace(self, cells=self.cells.with_columns(blanks), packed=packed)

    def unpacking(self, names: Iterable[str]) -> Self:
        columns = [
            pl.read_parquet(self.packed[name])[name] for name in names if name in self.packed
        ]
        return replace(self, cells=self.cells.with_columns(columns)) if columns else self

    def take(self, rows: NDArray[Any] | slice) -> Self:
        numbers = {name: column[rows] for name, column in self.numbers.items()}
        return replace(self, cells=self.cells[rows], lines=self.lines[rows], numbers=numbers)

    def renamed(self, names: dict[str, str]) -> Self:
        """Only the columns that `names` maps to a new name."""
        if list(names) == self.cells.columns:
            cells = self.cells.clone()
            cells.columns = list(names.values())
        else:
            cells = pl.DataFrame([self.cells[old].alias(new) for old, new in names.items()])
        header = {new: self.header.get(old, new) for old, new in names.items()}
        moved: dict[str, Any] = {
            part: {names[old]: it for old, it in getattr(self, part).items() if old in names}
            for part in ("numbers", "declared", "faults", "zones")
        }
        return replace(self, cells=cells, header=header, **moved)

    def distinct(self, name: str) -> list[str]:
        """A column's different texts. They are kept, since each fold's model asks for them."""
        if name not in self._distinct:
            cells = self.unpacking([name]).cells[name]
            texts = set(cells.unique() if polars_can_run() else cells)
            self._distinct[name] = [text for text in texts if isinstance(text, str)]
        return self._distinct[name]

    @cached_property
    def _distinct(self) -> dict[str, list[str]]:
        return {}

    def noting(self, kind: str, words: str | Tally, column: str | None = None) -> Self:
        return replace(self, notes=(*self.notes, Note.of(kind, column, words)))

    def place(self, rows: Sequence[int] | NDArray[Any]) -> str:
        """Where these rows are, as "lines 4, 7, 9 and 2 more"."""
        return name_lines(self.lines[rows], self._word)

    def tally(self, wording: str, rows: Any, values: Sequence[Any] = (), **words: str) -> Tally:
        """A sentence about these rows."""
        return Tally.of(wording, self.lines[rows], self._word, values, **words)

    @property
    def _word(self) -> str:
        return "line" if self.separator else "row"


def stripped(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(SPACES)


def blanked(values: pl.Series, where: pl.Series) -> pl.Series:
    """`values`, with null wherever `where` is true."""
    if not where.any():
        return values
    return pl.select(pl.when(where).then(None).otherwise(values)).to_series().alias(values.name)


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """The positions of the cells that hold something, but gave no value."""
    if values.null_count() == 0:
        return pl.Series(dtype=pl.UInt32)
    return (values.is_null() & text.is_not_null()).arg_true()


def in_stages(text: pl.Series, first: Any, *others: Any) -> pl.Series:
    """Apply parsers, quickest first, each to the cells that those before it could not read."""
    values = first(text)
    for parse in others:
        rest = unread(text, values)
        if rest.is_empty():
            break
        values = values.scatter(rest, parse(text.gather(rest)))
    return values
