"""One spelling for each category of a column."""

import polars as pl

from clearwood.table.grid import Note
from clearwood.table.schema import Column
from clearwood.table.spelling import fold, lookup, option, quoted, shorten, tidy


def merge_spellings(text: pl.Series, name: str, notes: list[Note]) -> pl.Series:
    """Write values that differ only in case, spacing or Unicode form in their commonest way."""
    counts = text.drop_nulls().alias("value").value_counts()
    values = counts["value"].to_list()
    keys = list(map(fold, values))
    distinct = set(keys)
    if len(distinct) == len(values):
        changes = {
            value: new for value in values if not value.isascii() and (new := tidy(value)) != value
        }
    else:
        commonest: dict[str, str] = {}
        ranked = sorted(zip((-counts["count"].cast(pl.Int64)).to_list(), values, keys, strict=True))
        for _, value, key in ranked:
            commonest.setdefault(key, tidy(value))
        changes = {value: commonest[key] for _, value, key in ranked if value != commonest[key]}
        notes.append(
            _merge_note(name, changes, f" To keep them apart, pass {option('exact', name)}.")
        )
    if dotted := sorted(
        v for v, k in zip(values, keys, strict=True) if k[-1:] in ".。" and k[:-1] in distinct
    ):
        message = f"{quoted(dotted)} and the same without the full stop are different categories."
        notes.append(Note("similar_categories", name, f"Column {name!r}: {message}"))
    return text.replace(changes) if changes else text


def respell(text: pl.Series, column: Column, notes: list[Note], from_cells: bool) -> pl.Series:
    """Write each value as the training rows did. Unseen values stay as they are."""
    known = set(column.categories)
    strangers = sorted(
        value for value in text.drop_nulls().unique().to_list() if value not in known
    )
    changes = {value: new for value in strangers if (new := column.spelling_of(value)) is not None}
    if from_cells and len(changes) < len(strangers):
        # A spreadsheet turns the code 007 into the number 7.
        codes = lookup((str(c) for c in known if str(c).isdecimal()), lambda code: code.lstrip("0"))
        changes |= {v: codes[v.lstrip("0")] for v in strangers if v.lstrip("0") in codes}
    if not changes:
        return text
    notes.append(_merge_note(column.name, changes))
    return text.replace(changes)


def _merge_note(name: str, changes: dict[str, str], hint: str = "") -> Note:
    pairs = [f"{shorten(old)} as {shorten(new)}" for old, new in list(changes.items())[:5]]
    more = f", and {len(changes) - 5:,} more" if len(changes) > 5 else ""
    return Note("merged_spellings", name, f"Column {name!r}: read {', '.join(pairs)}{more}.{hint}")
