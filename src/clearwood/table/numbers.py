"""A column of numbers: which decimal mark it has, and which unit."""

import math
from dataclasses import replace
from typing import NoReturn

import numpy as np
import polars as pl

from clearwood._text import option, shorten
from clearwood.table.column import RawColumn, Typed, sample_of
from clearwood.table.grid import blanked, unread
from clearwood.table.missing import NUMBER_MARKERS
from clearwood.table.numerals import (
    MARKS,
    SECONDS,
    TWO_FACED,
    find_unit,
    is_currency,
    parse_clock,
    parse_numbers,
    shown_mark,
)
from clearwood.table.schema import Reading

_NAME = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}


def decide_plain(column: RawColumn, reading: Reading) -> Typed | None:
    """The commonest case, at little cost: each cell is a number as Python would write it."""
    if not column.is_text:
        stored = column.cells
        if column.options.missing or np.isinf(stored.to_numpy()).any():
            return _typed(column, _no_text(column), _no_text(column).cast(pl.Float64), reading)
        if stored.dtype.is_integer() and stored.dtype != pl.UInt64:
            stored = stored.cast(pl.Int64)
        return Typed(_narrowed(column, stored), reading, ())
    if column.stored_numbers is not None or column.options.decimal == ",":
        return None
    top = column.cells.slice(0, 100)
    if len(column.cells) > 1000 and _cast(top, pl.Float64) is None and top.count():
        return None  # It spares a long column of words the attempt.
    if shown_mark(top) == ".":
        values = _cast(column.cells, pl.Float64)
    elif (
        (values := _cast(column.cells, pl.Int64)) is None
        or "," in column.file.marks
        or _padded(column.cells).any()
    ):
        return None
    if values is not None and column.options.missing:
        return _typed(column, column.cells, values, reading)
    return None if values is None else Typed(_narrowed(column, values), reading, ())


def _cast(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """The values, if there are any and each cell is empty or a finite number."""
    values = cells.cast(dtype, strict=False)
    are_all_read = len(cells) > values.null_count() == cells.null_count()
    return values if are_all_read and math.isfinite(values.sum()) else None


def decide_number(column: RawColumn, reading: Reading) -> Typed | None:
    """Read the column as numbers, unless too many of its cells are none."""
    text = _written(column, reading)
    sample = sample_of(text)
    # Unasked, 2:30 could as well be a score, or minutes and seconds.
    is_meant = reading.lenient or any(" days " in cell for cell in sample.head(5))
    is_clock = column.has_durations or (is_meant and 2 * parse_clock(sample).count() > len(sample))
    unit, given = SECONDS if is_clock else find_unit(sample), column.options.decimal
    read = {m: parse_numbers(sample, m, unit).count() for m in ([given] if given else MARKS)}
    mark = max(read, key=read.__getitem__)
    is_mostly_text = column.stored_numbers is None or column.stored_numbers.count() == 0
    is_words = read[mark] < 0.1 * len(sample) and is_mostly_text and not reading.lenient
    if is_words and not _fit_other_mark(sample, mark, unit):
        return None
    values, unit = _parse(column, text, mark, unit)
    if not given and (settled := _settle_mark(column, text, values, mark, unit)) != mark:
        mark, values = settled, parse_numbers(text, settled, unit)
    is_grouped = text.filter(values.is_not_null()).str.contains(_OTHER[mark], literal=True).any()
    reading = replace(reading, decimal=mark, unit=unit, grouped=is_grouped)

    rows = unread(text, values)
    if len(rows) and _fit_other_mark(text.gather(rows), mark, unit):
        column.refuse(
            rows[0],
            f"{text[rows[0]]!r}, but its numbers are read with a decimal {_NAME[mark]}",
            "Give them all one decimal mark, and name it with --decimal.",
        )
    everything = _with_stored(column, values)
    # Among 1.2k and 35k, a bare 900 is no number of thousands.
    has_word = unit not in ("", "%") and not (is_currency(unit) or is_clock or reading.lenient)
    is_bare = has_word & values.is_not_null() & text.str.contains(r"\d[.,]?$")
    if is_bare.any():
        if not column.has_only_strays(text, blanked(everything, is_bare), "number"):
            return None
        cell = text.filter(is_bare)[0]
        column.refuse(
            is_bare.arg_true()[0],
            f"{shorten(cell)}, without the unit {unit!r} of the other cells",
            f"Correct it, or pass {option('missing', cell)} if it stands for a missing value, or "
            f"{column.as_type('number')} if it is in {unit} too.",
        )
    if everything.count() == 0 and len(rows):
        reading = replace(reading, lenient=False)
    elif everything.count() == 0:  # Nothing was learnt, so nothing in a later file is wrong.
        reading = replace(reading, lenient=True)
    if column.name not in column.options.types and (
        not column.has_only_strays(text, everything, "number")
        if len(rows)
        else _are_codes(column, text)
    ):
        return None
    return _typed(column, text, values, reading)


def follow_number(column: RawColumn, reading: Reading) -> Typed:
    """Read by the stored mark. The other rows can make a cell a refusal, never another number."""
    if column.has_durations and reading.unit not in ("", SECONDS):
        way_out = f"In training it held numbers in {reading.unit}. Convert it to those."
        column.refuse(0, "a duration", way_out)
    if (plain := _follow_plain(column, reading)) is not None:
        return plain
    text = _written(column, reading)
    mark = column.options.decimal or reading.decimal
    values, unit = _parse(column, text, mark, reading.unit)
    # Another program may have taken 0 and 1 for booleans.
    if text.count() and not column.anywhere("numbers", values.count()):
        truths = {"false": 0.0, "true": 1.0}
        values = text.str.to_lowercase().replace_strict(
            truths, default=None, return_dtype=pl.Float64
        )
    if column.options.decimal:
        return _typed(column, text, values, replace(reading, decimal=mark))

    other, known = _OTHER[mark], f"The training file had a decimal {_NAME[mark]}"
    rest = text.gather(unread(text, values))
    shows_other = column.anywhere("other mark", len(rest) and _fit_other_mark(rest, mark, unit))
    if not shows_other and column.file.marks == {other}:
        shows_other = column.anywhere("mark", shown_mark(sample_of(text))) != mark
    # Semicolons are how a spreadsheet makes room for decimal commas.
    expects_commas = column.grid.separator == ";" and mark == "." and not reading.grouped
    if shows_other:
        if cell := _first_two_faced(text, "." if expects_commas else ".,"):
            _refuse_two_faced(column, cell, f"{known}, and this file seems not to.")
        values = parse_numbers(text, other, unit).fill_null(values)
    elif not reading.grouped and (cell := _first_two_faced(text, other)):
        if expects_commas:
            _refuse_two_faced(column, cell, f"{known} and no thousands separators.")
        hint = f"If that is wrong, pass --decimal {_NAME[other]}."
        column.note("assumed_decimal", f"{known}, so {cell!r} is read as thousands. {hint}")
    return _typed(column, text, values, reading)


def _follow_plain(column: RawColumn, reading: Reading) -> Typed | None:
    """The commonest case again: plain numbers, and no reason to doubt their decimal point."""
    is_usual = (reading.decimal, reading.unit, reading.missing) == (".", "", NUMBER_MARKERS)
    if not (is_usual and column.is_text) or column.stored_numbers is not None:
        return None
    if column.options.decimal or "," in column.file.marks or column.anywhere("other mark", False):
        return None
    if (values := _cast(column.cells, pl.Float64)) is None:
        return None
    column.anywhere("numbers", True)
    return Typed(_narrowed(column, values), reading, ())


def _parse(column: RawColumn, text: pl.Series, mark: str, unit: str) -> tuple[pl.Series, str]:
    """The values and their unit. A currency sign may stand on just a few of the cells."""
    values = parse_numbers(text, mark, unit)
    rows = unread(text, values)
    if len(rows) and not unit and is_currency(sign := find_unit(sample_of(text.gather(rows)))):
        unit = column.anywhere("currency", sign)
        values = parse_numbers(text, mark, unit)
    return values, unit


def _settle_mark(
    column: RawColumn, text: pl.Series, values: pl.Series, mark: str, unit: str
) -> str:
    """The mark that the column's cells show, or else the one that the file's other columns show."""
    if mark == shown_mark(text.head(100).filter(values.head(100).is_not_null())):
        return mark
    marks = column.file.marks
    is_marked = text.str.contains_any(list(MARKS))
    if not is_marked.any():
        return "," if marks == {","} else "."
    text, values = text.filter(is_marked), values.filter(is_marked)
    other = parse_numbers(text, _OTHER[mark], unit)
    if other.count() > values.count():
        return _OTHER[mark]
    if not (values != other).any() or (values.is_not_null() & other.is_null()).any():
        return mark

    cell, separator = text.filter(values != other)[0], column.grid.separator
    is_usual = separator == "," or unit in ("$", "£", "¥") or ("." in cell and separator != ";")
    if len(marks) != 1 and (marks or not is_usual):
        _refuse_two_faced(column, cell, "Nothing in the file settles it.")
    mark = "," if marks == {","} else "."
    if not marks or mark not in cell:
        column.note(
            "assumed_decimal",
            f"{cell!r} is read as {parse_numbers(pl.Series([cell]), mark, unit)[0]:g}. If the "
            f"column has a decimal {_NAME[_OTHER[mark]]}, pass --decimal {_NAME[_OTHER[mark]]}.",
        )
    return mark


def _fit_other_mark(cells: pl.Series, mark: str, unit: str) -> bool:
    return not parse_numbers(sample_of(cells), _OTHER[mark], unit).has_nulls()


def _first_two_faced(text: pl.Series, marks: str) -> str | None:
    cells = text.filter(text.str.contains(f"[{marks}]"))
    cells = cells.filter(cells.str.contains(TWO_FACED))
    return cells[0] if len(cells) else None


def _refuse_two_faced(column: RawColumn, cell: str, reason: str) -> NoReturn:
    column.refuse(
        (column.text == cell).arg_true()[0],
        f"{cell!r}, where the mark could be for decimals or for thousands",
        f"{reason} Pass --decimal point or --decimal comma.",
    )


def _padded(text: pl.Series) -> pl.Series:
    return text.str.starts_with("0") & (text.str.len_bytes() > 1)


def _are_codes(column: RawColumn, text: pl.Series) -> bool:
    """Whether the cells are digits like 007, of which a number would lose a part."""
    is_padded = _padded(text)
    if not is_padded.any() or not all(t.str.contains(r"^\d+$").all() for t in (text[:99], text)):
        return False
    column.note(
        "leading_zeros",
        f"values such as {shorten(text.filter(is_padded)[0])} start with 0, so they are read as "
        f"categories. For numbers, pass {column.as_type('number')}.",
    )
    return True


def _written(column: RawColumn, reading: Reading) -> pl.Series:
    """The cells to parse: neither missing nor stored in the file as numbers."""
    if not (column.is_text or column.has_dates):
        return _no_text(column)
    text = column.present(reading.missing)
    stored = column.stored_numbers
    return text if stored is None else blanked(text, stored.is_not_null())


def _no_text(column: RawColumn) -> pl.Series:
    return pl.Series(dtype=pl.String).extend_constant(None, len(column.cells))


def _with_stored(column: RawColumn, values: pl.Series) -> pl.Series:
    stored = column.stored_numbers
    return values if stored is None else stored.cast(pl.Float64).fill_null(values)


def _typed(column: RawColumn, text: pl.Series, values: pl.Series, reading: Reading) -> Typed:
    values = _with_stored(column, values)
    # A marker such as -999 also stands for -999.0, and for that number in a spreadsheet.
    markers = [marker for marker in reading.missing if any(map(str.isdigit, marker[-1:]))]
    if markers or "inf" in map(str.lower, reading.missing):
        figures = parse_numbers(pl.Series(markers, dtype=pl.String), reading.decimal).to_list()
        is_marker = values.cast(pl.Float64).is_in([f for f in figures if f is not None])
        is_marker |= values.is_infinite() & ("inf" in map(str.lower, reading.missing))
        values, text = blanked(values, is_marker), blanked(text, is_marker)
    if not column.is_text and values.is_infinite().any():
        way_out = "Correct it, or pass --missing inf to read it as missing."
        column.refuse(values.is_infinite().arg_true()[0], "infinity", way_out)
    return column.typed(text, _narrowed(column, values), reading)


def _narrowed(column: RawColumn, values: pl.Series) -> pl.Series:
    """Whole numbers as integers, so that labels, counts and identifiers stay as they were."""
    if values.dtype.is_integer() or values.count() == 0:
        return values
    if (values[0] or 0) % 1 or not (values.floor() == values).all():  # The first often settles it.
        return values
    if (values.abs() < 2**53).all():
        return values.cast(pl.Int64)
    digits = column.text.cast(pl.Int64, strict=False)
    return digits if digits.is_null().equals(values.is_null()) else values
