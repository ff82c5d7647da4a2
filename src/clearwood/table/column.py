"""One column's cells as they were written, with what every kind of column needs to read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
import polars as pl

from clearwood._text import option, shorten
from clearwood.table.dtypes import number_or_text, seconds_in
from clearwood.table.grid import Grid, blanked, stripped, unread
from clearwood.table.missing import NUMBER_MARKERS, spellings
from clearwood.table.notes import ColumnError, Note, Tally
from clearwood.table.numerals import as_text, find_unit, parse_numbers, shown_mark
from clearwood.table.schema import Kind, Reading

# What a file's cells have shown so far, by column ("" for all) and by question.
Shown = dict[tuple[str, str], Any]


@dataclass(frozen=True)
class Options:
    """What the user has settled. `types` and `exact` hold the columns' own names."""

    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    types: Mapping[str, Kind] = field(default_factory=dict)
    exact: frozenset[str] = frozenset()

    def markers(self, usual: tuple[str, ...]) -> tuple[str, ...]:
        """The spellings of a missing value. The user's "" turns the usual ones off."""
        return self.missing if "" in self.missing else tuple(dict.fromkeys(usual + self.missing))


class Typed(NamedTuple):
    values: pl.Series
    reading: Reading
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class RawFile:
    """What the columns of one file share. The pieces of a file share `shown` too."""

    grid: Grid
    options: Options
    shown: Shown = field(default_factory=dict)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that the file's columns of numbers show in their first rows."""
        if ("", "marks") not in self.shown:
            self.shown["", "marks"] = self._find_marks()
        return self.shown["", "marks"]

    def _find_marks(self) -> set[str]:
        marks = set()
        for column in self.grid.cells.head(200):
            if column.dtype != pl.String or column.name in self.options.exact:
                continue
            if (mark := shown_mark(column)) and mark not in marks:
                # A column of words or of lists such as 1,2,7 is no witness.
                text = stripped(column)
                text = blanked(text, text.is_in(list(spellings(NUMBER_MARKERS))))
                if parse_numbers(text, mark, find_unit(text)).count() >= 0.9 * text.count():
                    marks.add(mark)
        return marks


class RawColumn:
    """Collects notes while a column is read, and words the refusals."""

    def __init__(self, file: RawFile, name: str, is_settled: bool = False) -> None:
        """is_settled: whether a stored reading is followed, so that advice on fitting is no use."""
        self.file, self.grid, self.options, self.name = file, file.grid, file.options, name
        self.is_settled, self.declared = is_settled, self.grid.declared.get(name)
        self.cells = self.grid.cells[name]
        self.is_text = self.cells.dtype == pl.String
        self.has_dates = self.cells.dtype in (pl.Date, pl.Datetime)
        self.has_durations = (
            self.cells.dtype in (pl.Duration, pl.Time) or self.declared == "duration"
        )
        self.notes: list[Note] = []
        self._present: dict[tuple[str, ...], pl.Series] = {}

    @cached_property
    def stored_numbers(self) -> pl.Series | None:
        """The cells that the file does not spell, but holds as numbers."""
        if self.is_text or self.has_dates:
            return self.grid.numbers.get(self.name)
        if self.has_durations:
            return seconds_in(self.cells)
        return self.cells.cast(pl.Int64) if self.cells.dtype == pl.Boolean else self.cells

    @cached_property
    def text(self) -> pl.Series:
        """The cells without the spaces around them."""
        return stripped(self.cells) if self.is_text else as_text(number_or_text(self.cells))

    def present(self, markers: tuple[str, ...]) -> pl.Series:
        """`text`, with null where a value is missing."""
        if markers not in self._present:
            self._present[markers] = blanked(self.text, self.text.is_in(list(spellings(markers))))
        return self._present[markers]

    def anywhere(self, question: str, here: Any) -> Any:
        """The first answer that any piece of the file has found. `here` is this piece's, if any."""
        key = (self.name, question)
        self.file.shown[key] = self.file.shown.get(key) or here
        return self.file.shown[key]

    def has_only_strays(self, text: pl.Series, values: pl.Series, kind: Kind) -> bool:
        """Whether the unread cells are slips in a column of `kind`. If not, it holds categories."""
        rest, read = text.gather(unread(text, values)), values.count()
        are_few = len(rest) <= 0.1 * read or len(rest) == 1 < read
        if are_few or (rest.n_unique() <= 3 and values.drop_nulls().n_unique() > 10):
            return True
        if 3 * read >= len(rest):
            self.note(
                "mixed_values",
                f"{kind}s are mixed with other values, such as {shorten(rest[0])}, so all are read "
                f"as categories. To read the {kind}s only, pass {self.as_type(kind)}.",
            )
        return False

    def typed(self, text: pl.Series, values: pl.Series, reading: Reading) -> Typed:
        """The result, once each cell that gave no value is accounted for."""
        strays = unread(text, values)
        if len(strays):
            words = text.gather(strays).unique(maintain_order=True).to_list()
            if not reading.lenient:
                self._refuse_strays(strays, words[0], reading)
            wording = f"{{cells}} with no {reading.kind} read as missing: {{values}} ({{place}})."
            self.count("unreadable_cells", wording, strays, words)
        if values.null_count() > self.cells.null_count() + len(strays):
            gaps = (values.is_null().scatter(strays, False) & (self.text != "")).arg_true()
            if len(gaps):
                words, hint = self.text.gather(gaps).unique(maintain_order=True).to_list(), ""
                if not (self.is_settled or set(words) <= spellings(self.options.missing)):
                    hint = f" To fit on such values, pass {option('exact', self.name)}."
                wording = "{values} read as missing ({cells}).{hint}"
                self.count("missing_markers", wording, gaps, words, hint=hint)
        return Typed(values.alias(self.name), reading, tuple(self.notes))

    def as_type(self, kind: Kind) -> str:
        return option("type", f"{self.name}={kind}")

    def note(self, kind: str, message: str) -> None:
        self.notes.append(Note(kind, self.name, f"Column {self.name!r}: {message}"))

    def count(self, kind: str, wording: str, rows: Any, values: list[Any], **words: str) -> None:
        """A note on some rows. The wording is a `Tally`'s."""
        tally = self._tally(f"Column {{name!r}}: {wording}", rows, values, **words)
        self.notes.append(Note.of(kind, self.name, tally))

    def refuse(self, row: int, what: str, way_out: str) -> NoReturn:
        message = f"Column {self.name!r}, {self.grid.place([row])}, holds {what}. {way_out}"
        raise ColumnError.of(Note("refusal", self.name, message))

    def _tally(self, wording: str, rows: Any, values: list[Any], **words: str) -> Tally:
        return self.grid.tally(wording, np.asarray(rows, np.intp), values, name=self.name, **words)

    def _refuse_strays(self, rows: pl.Series, first: str, reading: Reading) -> NoReturn:
        noun: str = "percentage" if reading.unit == "%" else reading.kind
        date_format = ", or --date-format with its format" if reading.kind == "date" else ""
        noun += f" in {reading.unit}" * (reading.unit not in ("", "%"))
        way_out = (
            f"Correct it, or pass {option('missing', first)} if it stands for a missing value"
            f"{date_format}."
        )
        if self.is_settled:
            way_out = f"The column held {reading.kind}s in training. {way_out}"
        else:
            way_out += (
                f" {self.as_type(reading.kind)} reads all such cells as missing, and "
                f"{self.as_type('category')} reads the column as categories."
            )
        what = f"{self.grid.place([rows[0]])}, holds {shorten(first)}, which is no {noun}"
        wording = "Column {name!r}, {what}{such_cells}. {way_out}"
        tally = self._tally(wording, rows, [], what=what, way_out=way_out)
        raise ColumnError.of(Note.of("strays", self.name, tally))


def sample_of(text: pl.Series) -> pl.Series:
    """Up to a thousand of the cells that hold something, spread over the column."""
    present = text.drop_nulls()
    return present.gather_every(len(present) // 1000 + 1)
