"""A file's cells as `verify` gives them to an engine: text as typed, and numbers as read."""

import numpy as np
import polars as pl

from clearwood._text import quoted, shorten
from clearwood.export.inputs import holds_text, other_spellings
from clearwood.table import Note, Table
from clearwood.table.schema import Column, Schema

# The dates that the query for SQLite reads from text. SQLite has no type for them.
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)?)?$"


def cells_for(engine: str, schema: Schema, table: Table) -> tuple[pl.DataFrame, list[Note]]:
    """The model's columns under its own names, and the notes on them."""
    names = schema.names if schema.named else table.names
    as_typed = dict(zip(table.names, table.as_typed, strict=True))
    notes = [note for note in table.notes if note.column is None or note.column in names]
    columns = []
    for column, name in zip(schema.columns, names, strict=True):
        cells, typed = table.frame[name], as_typed[name]
        if column.is_empty and not cells.dtype.is_numeric():
            # A column that was empty in training is taken as numbers, and all else in it as gaps.
            cells = pl.Series(np.full(len(table), np.nan))
        elif typed.dtype == pl.String and holds_text(column):
            notes += _note_new_spellings(column, typed, cells) if column.categories else []
            cells = typed
        elif typed.dtype == pl.String and column.kind == "date" and engine == "sqlite":
            is_iso = typed.str.strip_chars(" ").str.contains(_ISO_DATE) & cells.is_not_null()
            notes += _note_rewritten(column, typed, cells, is_iso, "ISO text, as in 2024-07-01")
            cells = typed.zip_with(is_iso.fill_null(False), cells.dt.to_string())
        elif typed.dtype == pl.String and column.kind == "number":
            plain = typed.str.strip_chars().cast(pl.Float64, strict=False)
            notes += _note_rewritten(column, typed, cells, plain == cells, "a plain number")
        columns.append(cells.alias(column.name))
    return pl.DataFrame(columns), notes


def _note_new_spellings(column: Column, typed: pl.Series, read: pl.Series) -> list[Note]:
    known = ["", *other_spellings(column)]
    mended = typed.filter(typed.ne_missing(read) & ~typed.is_in(known))
    if not len(mended):
        return []
    message = (
        f"Column {column.name!r}: the training file did not have the spelling "
        f"{quoted(mended.unique(maintain_order=True))}. predict mends it, but an export takes it "
        "for an unseen category. Correct those cells, or fit on a file that has them."
    )
    return [Note("new_spellings", column.name, message)]


def _note_rewritten(
    column: Column, typed: pl.Series, read: pl.Series, is_plain: pl.Series, plain: str
) -> list[Note]:
    if not len(others := typed.filter(read.is_not_null() & ~is_plain.fill_null(False))):
        return []
    message = (
        f"Column {column.name!r}: a cell such as {shorten(others[0])} was given to the export as "
        f"{plain}. Store it so, since an export cannot read it as it was typed."
    )
    return [Note("rewritten_cells", column.name, message)]
