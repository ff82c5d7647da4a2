"""What SQL and ONNX take an input column to hold, so that they read a cell as `predict` does."""

import math
from contextlib import suppress
from datetime import UTC, datetime

from clearwood._text import shorten
from clearwood.errors import ExportError
from clearwood.profile import Profile
from clearwood.table.missing import spellings
from clearwood.table.schema import Column


def holds_text(column: Column) -> bool:
    return column.kind == "text" or any(isinstance(each, str) for each in column.categories[:1])


def expectation(column: Column) -> str:
    """What a column has to hold, but for its categories."""
    if column.kind == "category":
        return f"{'text' if holds_text(column) else 'number'}, one of"
    if column.reading and (unit := column.reading.unit):
        return "number, with 0.5 for 50%" if unit == "%" else f"number, in {unit}"
    return "free text" if column.kind == "text" else column.kind


def text_refusal(column: Column, engine: str) -> ExportError:
    return ExportError(
        f"The model reads the words of {column.name!r}, and {engine} has no way to find the same "
        "words: it lacks Unicode's lower case and normal form. Export to DuckDB or PostgreSQL, "
        "or fit without that column."
    )


def check_categories(column: Column) -> None:
    for category in column.categories:
        if isinstance(category, int) and abs(category) >= 2**53:
            raise ExportError(
                f"Column {column.name!r} has the category {shorten(category)}, which a double "
                "cannot tell from its neighbours. Fit on the column as text."
            )


def other_spellings(column: Column) -> dict[str, str | None]:
    """Texts that the model reads as a category, or as missing (None), though they are none.

    They are those of the training file, and what a database makes of a category when it guesses
    the column's type: true of yes, and 7 or 7.0 of 007.
    """
    if column.kind == "text":  # A marker matters only if it would be taken for words.
        markers = spellings(column.reading.missing) if column.reading else ()
        return dict.fromkeys(sorted(each for each in markers if any(map(str.isalnum, each))))
    guesses = ["true", "false"]
    for category in column.categories:
        with suppress(ValueError, OverflowError):
            guesses += [str(float(category)), str(int(float(category)))]
    guessed = column.with_spellings(guesses).spellings
    return {typed: meant for typed, meant in (*column.spellings, *guessed) if typed}


def flag_columns(profile: Profile | None) -> set[int]:
    """The columns of numbers that held only 0 and 1, which a database may well hold as booleans."""
    quantiles = profile.quantiles if profile else ()
    return {position for position, each in enumerate(quantiles) if set(each.tolist()) <= {0, 1}}


def gap_values(column: Column) -> list[float]:
    """The numbers that stand for a missing value, as after --missing -999. A date is seconds."""
    values = set()
    for marker in column.reading.missing if column.reading else ():
        with suppress(ValueError):
            if column.kind == "number":
                values.add(float(marker.replace(",", ".")))
            elif column.kind == "date":
                moment = datetime.fromisoformat(marker)
                values.add(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return sorted(filter(math.isfinite, values))
