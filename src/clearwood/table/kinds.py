"""From a column's cells to its values.

`decide` looks at a whole column once and settles a `Reading`. `follow` reads cells by a reading
that is settled, so that a cell's value never depends on the rows around it.
"""

from dataclasses import replace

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
    else:
        typed = (
            (None if options.date_format else decide_plain(column, reading("number")))
            or decide_date(column, reading("date"))
            or decide_number(column, reading("number"))
            or decide_boolean(column, reading("boolean"))
        )
    return typed or decide_category(column)


def follow(file: RawFile, trained: Column) -> Typed:
    """Read a column as `trained` was read. The user's options for this file come first."""
    column = RawColumn(file, trained.name)
    reading = trained.reading or _usual_reading(trained)
    reading = replace(reading, missing=file.options.markers(reading.missing))
    if reading.kind == "category":
        return follow_category(column, reading, trained)
    readers = {"number": follow_number, "date": follow_date, "boolean": follow_boolean}
    return readers[reading.kind](column, reading)


def _usual_reading(trained: Column) -> Reading:
    """For a model that was fitted on a frame or an array."""
    if trained.kind != "category":
        return Reading(trained.kind, NUMBER_MARKERS, lenient=trained.is_empty)
    if trained.categories and not isinstance(trained.categories[0], str):
        return Reading("number", NUMBER_MARKERS)
    markers = (m for m in TEXT_MARKERS if spellings((m,)).isdisjoint(trained.categories))
    return Reading("category", tuple(markers))
