"""From a column's cells to its values.

`decide` looks at a whole column once and settles a `Reading`. `follow` reads cells by a reading
that is settled, so that a cell's value never depends on the rows around it.
"""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from clearwood.errors import DataError
from clearwood.table.categories import (
    decide_boolean,
    decide_category,
    follow_boolean,
    follow_category,
)
from clearwood.table.column import RawColumn, RawFile, Typed
from clearwood.table.dates import decide_date, follow_date
from clearwood.table.missing import NUMBER_MARKERS, TEXT_MARKERS, spellings
from clearwood.table.numbers import decide_number, decide_plain, follow_number
from clearwood.table.schema import Column, Kind, Reading

MOST_LABELS = 20


def decide(file: RawFile, name: str) -> Typed:
    """Read a column as the kind that the user named, or else as the first kind that fits."""
    column, options = RawColumn(file, name), file.options
    asked = options.types.get(name, "category" if name in options.exact else None)

    def reading(kind: Kind) -> Reading:
        return Reading(kind, options.markers(NUMBER_MARKERS), lenient=asked is not None)

    if asked == "category":
        return decide_category(column)
    if asked is not None:
        trials = {"number": decide_number, "date": decide_date, "boolean": decide_boolean}
        typed = trials[asked](column, reading(asked))
    elif column.has_dates:
        typed = follow_date(column, reading("date"))
    elif column.has_durations:
        typed = decide_number(column, reading("number"))
    elif column.cells.dtype == pl.Boolean:
        typed = follow_boolean(column, reading("boolean"))
    elif column.declared == "category":
        typed = None if column.is_text else _numbered(column, reading("category"))
    elif column.declared == "text":
        return _stored_text(column, reading)
    else:
        typed = _first_fit(column, reading)
    return typed or decide_category(column)


def _first_fit(column: RawColumn, reading: Callable[[Kind], Reading]) -> Typed | None:
    return (
        (None if column.options.date_format else decide_plain(column, reading("number")))
        or decide_date(column, reading("date"))
        or decide_number(column, reading("number"))
        or decide_boolean(column, reading("boolean"))
    )


def _stored_text(column: RawColumn, reading: Callable[[Kind], Reading]) -> Typed:
    """Text in a frame or a Parquet file, which could have stored another type.

    So digits, and a few values that repeat, are meant as text. Dates and amounts such as $1.50 are
    text only because the program that read them first could make nothing of them.
    """
    try:
        typed = _first_fit(RawColumn(column.file, column.name), reading)
    except DataError as error:
        typed, doubt = None, f"it is kept as text. {error}"
    else:
        doubt = f"it is stored as text. For numbers, convert it or pass {column.as_type('number')}."
        if typed is None:
            return decide_category(column)
        if typed.reading.kind == "date" or typed.values.count() == 0:
            return typed
    if column.text.n_unique() <= min(MOST_LABELS, len(column.text) / 2):
        return decide_category(column)
    if typed and (typed.values.dtype.is_float() or typed.reading.unit or typed.reading.grouped):
        return typed
    column.note("stored_text", doubt)
    return decide_category(column)


def _numbered(column: RawColumn, reading: Reading) -> Typed:
    """Categories that are numbers. They stay numbers, so that a class 1 is not predicted as "1"."""
    return follow_number(column, replace(reading, kind="number"))._replace(reading=reading)


def follow(file: RawFile, trained: Column) -> Typed:
    """Read a column as `trained` was read. The user's options for this file come first."""
    column = RawColumn(file, trained.name, is_settled=True)
    reading = trained.reading or _usual_reading(trained)
    reading = replace(reading, missing=file.options.markers(reading.missing))
    if reading.kind == "category":
        if (trained.kind == "number" and not trained.is_empty) or _has_numbers(trained):
            return _numbered(column, reading)
        return follow_category(column, reading, trained)
    readers = {"number": follow_number, "date": follow_date, "boolean": follow_boolean}
    return readers[reading.kind](column, reading)


def _usual_reading(trained: Column) -> Reading:
    """For a model that was fitted on a frame or an array."""
    if trained.kind == "text":
        return Reading("category")
    if trained.kind != "category":
        return Reading(trained.kind, NUMBER_MARKERS, lenient=trained.is_empty, zone=trained.zone)
    if _has_numbers(trained):
        return Reading("number", NUMBER_MARKERS)
    markers = (m for m in TEXT_MARKERS if spellings((m,)).isdisjoint(trained.categories))
    return Reading("category", tuple(markers))


def _has_numbers(trained: Column) -> bool:
    """Whether its categories are numbers."""
    return any(not isinstance(category, str) for category in trained.categories[:1])
