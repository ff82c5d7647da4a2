"""From a column's cells to its values.

`decide` looks at a whole column once and settles a `Reading`. `follow` reads cells by a reading
that is settled, so that a cell's value never depends on the rows around it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, NoReturn

import polars as pl

from clearwood.errors import DataError
from clearwood.table import dates, numbers
from clearwood.table.categories import merge_spellings, respell
from clearwood.table.grid import Grid, Note, blanked, stripped, unread
from clearwood.table.missing import NUMBER_MARKERS, TEXT_MARKERS, meant_as_values, spellings
from clearwood.table.schema import Column, Kind, Reading
from clearwood.table.spelling import counted, option, quoted, shorten

_MARK_NAMES = {".": "point", ",": "comma"}
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class Options:
    """What the user has settled. `types` and `exact` hold the columns' own names."""

    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    types: Mapping[str, Kind] = field(default_factory=dict)
    exact: frozenset[str] = frozenset()

    def markers(self, usual: tuple[str, ...]) -> tuple[str, ...]:
        return self.missing if "" in self.missing else usual + self.missing


class Typed(NamedTuple):
    values: pl.Series
    reading: Reading
    notes: tuple[Note, ...]


class FileReader:
    """What the columns of one file share."""

    def __init__(self, grid: Grid, options: Options) -> None:
        self.grid, self.options = grid, options

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the file's columns show."""
        top = self.grid.cells.head(200)
        columns = (column.drop_nulls() for column in top if column.dtype == pl.String)
        return set(filter(None, (numbers.shown_mark(column.to_list()) for column in columns)))


class ColumnReader:
    """Reads one column, and collects notes on the way."""

    def __init__(self, file: FileReader, name: str) -> None:
        self.file, self.grid, self.options, self.name = file, file.grid, file.options, name
        self.cells = self.grid.cells[name]
        self.stored = self.cells if self.cells.dtype.is_numeric() else self.grid.numbers.get(name)
        self.notes: list[Note] = []

    def decide(self) -> Typed:
        """Settle how the column is read, and read it."""
        kind = self.options.types.get(self.name)
        if kind is None and self.name in self.options.exact:
            kind = "category"
        if kind != "category":
            markers = self.options.markers(NUMBER_MARKERS)
            text = self._present(markers)
            trials = {
                "date": self._try_date,
                "number": self._try_number,
                "boolean": self._try_truth,
            }
            for each in [kind] if kind else trials:
                reading = Reading(each, markers, lenient=kind is not None)
                if typed := trials[each](text, reading):
                    return typed
        return self._decide_category()

    def follow(self, column: Column) -> Typed:
        """Read the cells as those of `column` were. The user's options for this file come first."""
        reading = column.reading or _usual_reading(column)
        reading = replace(reading, missing=reading.missing + self.options.missing)
        if reading.kind == "category":
            text = self._present(reading.missing, as_words=True, exact=reading.exact)
            if not reading.exact:
                text = respell(text, column, self.notes, self.stored is not None)
            return self._finish(text, reading)
        text = self._present(reading.missing)
        if reading.kind == "boolean":
            return self._checked(text, self._truths(text), reading)
        if reading.kind == "date":
            given = self.options.date_format
            known = given or reading.date_format
            values = dates.parse_dates(text, known)
            if not given and len(unread(text, values)):
                values = self._in_other_order(text, values, known)
            return self._checked(text, values, reading)
        return self._follow_number(text, reading)

    # Numbers

    def _try_number(self, text: pl.Series, reading: Reading) -> Typed | None:
        written = self._written(text)
        sample = _sample(written)
        is_plain = not sample.cast(pl.Float64, strict=False).has_nulls()
        unit = "" if is_plain else numbers.find_unit(sample)
        mark = self.options.decimal or "."
        if not is_plain:
            marks = [self.options.decimal] if self.options.decimal else numbers.MARKS
            failures = {m: numbers.parse_numbers(sample, m, unit).null_count() for m in marks}
            mark = min(failures, key=failures.__getitem__)
            is_words = failures[mark] > 0.9 * len(sample) and written is text
            if is_words and not (reading.lenient or self._under_other_mark(sample, mark, unit)):
                return None
        values = numbers.parse_numbers(written, mark, unit)
        rest = written.gather(unread(written, values))
        if len(rest) and not unit and (unit := numbers.find_unit(_sample(rest))):
            unit = unit if numbers.is_currency(unit) else ""  # Rare, so the sample missed it.
            values = numbers.parse_numbers(written, mark, unit)
        if not self.options.decimal:
            settled = self._settle_mark(written, values, mark, unit)
            if settled != mark:
                mark, values = settled, numbers.parse_numbers(written, settled, unit)
        is_grouped = not is_plain or mark == ","
        is_grouped = is_grouped and written.str.contains(_other(mark), literal=True).any()
        reading = replace(reading, decimal=mark, unit=unit, grouped=is_grouped)

        values = self._with_stored(values, reading)
        if not reading.lenient:
            rest = written.gather(unread(written, values))
            if len(rest) and not self._under_other_mark(rest, mark, unit):
                if not self._are_strays(text, values, "number"):
                    return None
            elif not len(rest) and self._is_zero_padded(written, sample):
                return None
        return self._checked(written, values, reading)

    def _settle_mark(self, written: pl.Series, values: pl.Series, mark: str, unit: str) -> str:
        """The mark that the column's cells show, or else the file's other columns."""
        if mark == numbers.shown_mark(written.head(50).drop_nulls().to_list()):
            return mark
        marks = self.file.marks
        files_mark = next(iter(marks)) if len(marks) == 1 else None
        marked = written.str.contains("[.,]")
        if not marked.any():
            return files_mark or "."
        written, values = written.filter(marked), values.filter(marked)
        other = numbers.parse_numbers(written, _other(mark), unit)
        if other.null_count() != values.null_count():
            return mark if values.null_count() < other.null_count() else _other(mark)
        if not (values != other).any() or (values.is_null() != other.is_null()).any():
            return mark
        if files_mark:
            return files_mark
        cell = written.filter(values != other)[0]
        is_usual = "." in cell and self.grid.separator != ";"
        if marks or not (is_usual or self.grid.separator == "," or unit in ("$", "£", "¥")):
            self._refuse_two_faced(cell, "Nothing in the file settles it.")
        self._note(
            "assumed_decimal",
            f"{cell!r} and its like are read with a decimal point. If the file has decimal "
            "commas, pass --decimal comma.",
        )
        return "."

    def _follow_number(self, text: pl.Series, reading: Reading) -> Typed:
        written = self._written(text)
        mark, unit = self.options.decimal or reading.decimal, reading.unit
        values = numbers.parse_numbers(written, mark, unit)
        rest = written.gather(unread(written, values))
        if len(rest) and not unit and numbers.is_currency(sign := numbers.find_unit(rest)):
            unit, values = sign, numbers.parse_numbers(written, mark, sign)
            rest = written.gather(unread(written, values))
        if not self.options.decimal:
            is_other = len(rest) > 0 and self._under_other_mark(rest, mark, unit)
            doubt = is_other or self.file.marks == {_other(mark)}
            if doubt or not reading.grouped:
                # Unless the file contradicts the model, only a new thousands separator is news.
                cells = (
                    written if doubt else written.filter(written.str.contains(f"[{_other(mark)}]"))
                )
                two_faced = cells.filter(cells.str.contains(numbers.TWO_FACED))
                known = f"The training file had a decimal {_MARK_NAMES[mark]}"
                if len(two_faced) and doubt and (is_other or not self._shows(written, mark)):
                    self._refuse_two_faced(two_faced[0], f"{known}, and this file seems not to.")
                if len(two_faced) and not doubt:
                    hint = f"If that is wrong, pass --decimal {_MARK_NAMES[_other(mark)]}."
                    message = f"{known}, so {two_faced[0]!r} is read as thousands. {hint}"
                    self._note("assumed_decimal", message)
            if is_other:  # No cell has two meanings, so each is read in its only one.
                values = values.fill_null(numbers.parse_numbers(written, _other(mark), unit))
        return self._checked(written, self._with_stored(values, reading), reading)

    def _shows(self, written: pl.Series, mark: str) -> bool:
        return numbers.shown_mark(_sample(written).to_list()) == mark

    def _under_other_mark(self, cells: pl.Series, mark: str, unit: str) -> bool:
        """Whether cells that `mark` cannot read are all numbers under the other mark."""
        return not numbers.parse_numbers(_sample(cells), _other(mark), unit).has_nulls()

    def _written(self, text: pl.Series) -> pl.Series:
        """The cells but for those that the file stores as numbers."""
        if self.stored is None or self.stored.null_count() == len(text):
            return text
        return blanked(text, self.stored.is_not_null())

    def _with_stored(self, values: pl.Series, reading: Reading) -> pl.Series:
        if self.stored is not None:
            values = self.stored.cast(pl.Float64).fill_null(values)
            if values.is_infinite().any():
                self._refuse(values.is_infinite().arg_true(), "infinity", "Leave it empty instead.")
        return values

    def _is_zero_padded(self, written: pl.Series, sample: pl.Series) -> bool:
        if sample.is_empty() or not sample.str.contains(r"^\d+$").all():
            return False
        padded = written.filter(written.str.starts_with("0") & (written.str.len_bytes() > 1))
        if padded.is_empty() or not written.str.contains(r"^\d+$").all():
            return False
        self._note(
            "leading_zeros",
            f"values such as {shorten(padded[0])} start with 0, so they are read as categories. "
            f"For numbers, pass {self._as_type('number')}.",
        )
        return True

    def _refuse_two_faced(self, cell: str, reason: str) -> NoReturn:
        self._refuse(
            (stripped(self.cells) == cell).arg_true()[:1],
            f"{cell!r}, where the mark could be for decimals or for thousands",
            f"{reason} Pass --decimal point or --decimal comma.",
        )

    # Dates and booleans

    def _try_date(self, text: pl.Series, reading: Reading) -> Typed | None:
        given = self.options.date_format
        if not (reading.lenient or given) and (
            self.cells.dtype.is_numeric() or self._starts_plainly(text)
        ):
            return None
        text = numbers.as_text(self.cells) if self.cells.dtype.is_numeric() else text
        sample = _sample(text)
        fits = sample.str.normalize("NFKC").str.contains(dates.DATE)
        if given:
            fits |= dates.with_format(sample, given).is_not_null()
        if not reading.lenient and 2 * fits.sum() <= len(sample):
            return None
        known = given or ""
        values = dates.parse_dates(text, known)
        if not given and len(unread(text, values)):
            orders = {each: dates.parse_dates(text, each) for each in _ORDERS}
            known = min(orders, key=lambda each: orders[each].null_count())
            if orders[known].null_count() == values.null_count():
                known = ""
            else:
                values, other = orders[known], orders[_ORDERS[known]]
                if len(mixed := (values.is_null() & other.is_not_null()).arg_true()):
                    self._refuse(mixed, "a date in another order than the rest", "Correct it.")
                if other.null_count() == values.null_count():
                    self._refuse_open_order(text, (values != other).fill_null(False))
        has_rest = len(unread(text, values)) > 0
        if has_rest and not (reading.lenient or self._are_strays(text, values, "date")):
            return None
        return self._checked(text, values, replace(reading, date_format=known))

    def _starts_plainly(self, text: pl.Series) -> bool:
        top = text.head(20)
        return top.cast(pl.Float64, strict=False).count() > len(top) / 2

    def _in_other_order(self, text: pl.Series, values: pl.Series, known: str) -> pl.Series:
        """Dates that are not in the training file's order, provided that each has one meaning."""
        day_first, month_first = (dates.parse_dates(text, each) for each in _ORDERS)
        either = values.fill_null(day_first).fill_null(month_first)
        if either.null_count() < values.null_count():
            is_open = (day_first != month_first).fill_null(False)
            if is_open.any():
                self._refuse_open_order(text, is_open, known)
        return either

    def _refuse_open_order(self, text: pl.Series, is_open: pl.Series, known: str = "") -> NoReturn:
        row = is_open.arg_max() or 0
        reason = f"Other dates here are not in the training file's format, {known}. " * bool(known)
        self._refuse(
            pl.Series([row]),
            f"{text[row]!r}, where the day or the month could come first",
            f"{reason}Pass --date-format {dates.DAY_FIRST} or --date-format {dates.MONTH_FIRST}.",
        )

    def _try_truth(self, text: pl.Series, reading: Reading) -> Typed | None:
        if not reading.lenient and not _sample(text).str.to_lowercase().is_in([*_TRUTH]).all():
            return None
        values = self._truths(text)
        if not reading.lenient and len(unread(text, values)):
            return None
        return self._checked(text, values, reading)

    def _truths(self, text: pl.Series) -> pl.Series:
        text = numbers.as_text(self.cells) if self.cells.dtype.is_numeric() else text
        words = {**_TRUTH, "yes": True, "no": False, "1": True, "0": False}
        return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)

    # Categories

    def _decide_category(self) -> Typed:
        if self.name in self.options.exact:
            reading = Reading("category", self.options.missing, exact=True)
            return self._finish(self._present(reading.missing, as_words=True, exact=True), reading)
        distinct = self._present((), as_words=True).unique().drop_nulls()
        meant = []
        if distinct.is_in(["NA", "Na", "-", "--"]).any():
            meant = meant_as_values(set(distinct.to_list()))
        markers = self.options.markers(tuple(m for m in TEXT_MARKERS if m not in meant))
        if "NA" in meant and "NA" not in markers and "NA" in distinct:
            self._note("kept_marker", "'NA' is read as a code. If it is a gap, pass --missing NA.")
        text = merge_spellings(self._present(markers, as_words=True), self.name, self.notes)
        return self._finish(text, Reading("category", markers))

    # What all kinds share

    @cached_property
    def _stripped(self) -> pl.Series:
        return stripped(self.cells)

    def _present(
        self, markers: tuple[str, ...], as_words: bool = False, exact: bool = False
    ) -> pl.Series:
        """The cells as text without spaces around it, and null where a value is missing."""
        if self.cells.dtype.is_numeric():
            if not as_words:
                return pl.Series(self.name, dtype=pl.String).extend_constant(None, len(self.cells))
            text = numbers.as_text(self.cells)
        else:
            text = self.cells if exact else self._stripped
        return blanked(text, text.is_in(list(spellings(markers))))

    def _are_strays(self, text: pl.Series, values: pl.Series, kind: Kind) -> bool:
        """Whether the unread cells are slips in a column of `kind`. If not, it is one of words."""
        rest = text.gather(unread(text, values))
        read = values.count()
        are_few = len(rest) < read and (len(rest) == 1 or len(rest) <= 0.1 * read)
        if are_few or (rest.n_unique() <= 3 and values.drop_nulls().n_unique() > 10):
            return True
        if 3 * read >= len(rest):
            self._note(
                "mixed_values",
                f"{kind}s are mixed with other values, such as {shorten(rest[0])}, so all are read "
                f"as categories. To read the {kind}s only, pass {self._as_type(kind)}.",
            )
        return False

    def _checked(self, text: pl.Series, values: pl.Series, reading: Reading) -> Typed:
        """Account for each cell that gave no value."""
        rows = unread(text, values)
        if len(rows):
            words = text.gather(rows).unique(maintain_order=True).head(1000).to_list()
            if not reading.lenient or (len(rows) > 1 and values.count() == 0):
                self._refuse(
                    rows,
                    f"{shorten(words[0])}, which is no {_noun(reading)}",
                    self._ways_out(words[0], reading),
                )
            self._note(
                "unreadable_cells",
                f"{counted(len(rows), 'cell')} with no {reading.kind} read as missing: "
                f"{quoted(words)} ({self.grid.place(rows.to_numpy())}).",
            )
        if reading.kind == "number":
            # A marker such as -999 also stands for -999.0, and for the number in a spreadsheet.
            if codes := [m for m in reading.missing if m.lstrip("-")[:1].isdigit()]:
                figures = numbers.parse_numbers(pl.Series(codes), reading.decimal).drop_nulls()
                values = blanked(values, values.is_in(figures.to_list()))
            values = numbers.narrowed(values)
            if values.dtype.is_float() and (values.head(20).abs() >= 2**53).any():
                whole = self.cells.cast(pl.String).cast(pl.Int64, strict=False)  # Long identifiers
                values = whole if whole.null_count() == values.null_count() else values
        return self._finish(values, reading, rows)

    def _ways_out(self, cell: str, reading: Reading) -> str:
        ways = f"Correct it, or pass {option('missing', cell)} if it means that a value is missing"
        if reading.kind == "number" and self._under_other_mark(
            pl.Series([cell]), self.options.decimal or reading.decimal, reading.unit
        ):
            return "Give the whole column one decimal mark, and name it with --decimal."
        if reading.kind == "date":
            ways += ", or --date-format with its format"
        return f"{ways}. To fit on the column as categories, pass {self._as_type('category')}."

    def _finish(
        self, values: pl.Series, reading: Reading, strays: pl.Series | None = None
    ) -> Typed:
        if values.null_count() > self.cells.null_count() and self.cells.dtype == pl.String:
            is_gap = values.is_null()
            if strays is not None and len(strays):
                is_gap = is_gap.scatter(strays, False)
            gaps = self._stripped.filter(is_gap & (self._stripped != ""))
            if len(gaps):
                words = gaps.unique(maintain_order=True).to_list()
                message = f"{quoted(words)} read as missing ({counted(len(gaps), 'cell')})."
                if reading.kind == "category" and not set(words) <= spellings(self.options.missing):
                    message += f" To keep such values, pass {option('exact', self.name)}."
                self._note("missing_markers", message)
        return Typed(values.alias(self.name), reading, tuple(self.notes))

    def _as_type(self, kind: str) -> str:
        return option("type", f"{self.name}={kind}")

    def _note(self, kind: str, message: str) -> None:
        self.notes.append(Note(kind, self.name, f"Column {self.name!r}: {message}"))

    def _refuse(self, rows: pl.Series, what: str, way_out: str) -> NoReturn:
        place = self.grid.place(rows[:1].to_numpy())
        others = f" ({len(rows):,} such cells)" if len(rows) > 1 else ""
        raise DataError(f"Column {self.name!r}, {place}, holds {what}{others}. {way_out}")


_ORDERS = {dates.DAY_FIRST: dates.MONTH_FIRST, dates.MONTH_FIRST: dates.DAY_FIRST}


def _noun(reading: Reading) -> str:
    return "percentage" if reading.unit == "%" else reading.kind


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _sample(text: pl.Series) -> pl.Series:
    """Up to a thousand of the cells that hold something, spread over the column."""
    present = text.drop_nulls()
    return present.gather_every(len(present) // 1000 + 1)


def _usual_reading(column: Column) -> Reading:
    """For a model that was fitted on a frame or an array."""
    if column.kind != "category":
        return Reading(column.kind, NUMBER_MARKERS)
    if column.categories and not isinstance(column.categories[0], str):
        return Reading("number", NUMBER_MARKERS)
    known = set(column.categories)
    return Reading("category", tuple(m for m in TEXT_MARKERS if not spellings((m,)) & known))
