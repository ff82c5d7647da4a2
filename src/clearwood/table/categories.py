"""A column of categories or booleans: one spelling for each value."""

import polars as pl

from clearwood._text import option, quoted, shorten
from clearwood.table.column import RawColumn, Typed, sample_of
from clearwood.table.grid import blanked
from clearwood.table.missing import DOUBTFUL_MARKERS, TEXT_MARKERS, meant_as_values
from clearwood.table.schema import Column, Reading
from clearwood.table.spelling import CURLY, INVISIBLE, fold, meaning, tidy

_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
# As PostgreSQL writes them, and as pandas writes 1 and 0 beside a gap.
_TRUTHS |= {"t": True, "f": False, "1.0": True, "0.0": False}


def decide_boolean(column: RawColumn, reading: Reading) -> Typed | None:
    """Only true and false make booleans unasked: yes and no are categories in their own words."""
    text = column.present(reading.missing)
    if reading.lenient or all(
        part.str.to_lowercase().is_in(["true", "false"]).all() for part in (sample_of(text), text)
    ):
        return follow_boolean(column, reading)
    return None


def follow_boolean(column: RawColumn, reading: Reading) -> Typed:
    text = column.present(reading.missing)
    values = text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    return column.typed(text, values, reading)


def decide_category(column: RawColumn) -> Typed:
    """Write values that differ only in case, spacing or Unicode form in their commonest way."""
    if column.name in column.options.exact:
        return _exactly(column, Reading("category", column.options.missing, exact=True))
    distinct = column.text.drop_nulls().unique()
    if column.has_dates:  # One spelling, whether they are stored as days or as moments.
        short = distinct.str.replace(r"( 00:00:00)?\.0+(\+00:00)?$", "")
        return _respelt(column, dict(zip(distinct, short, strict=True)), Reading("category"))
    meant = meant_as_values(set(distinct)) if distinct.is_in(DOUBTFUL_MARKERS).any() else []
    markers = column.options.markers(tuple(m for m in TEXT_MARKERS if m not in meant))
    if "NA" in meant and "NA" in distinct and "NA" not in markers:
        column.note("kept_marker", "'NA' is read as a code. If it is a gap, pass --missing NA.")

    text = column.present(markers)
    suspects = text.filter(text.is_in(_suspects(distinct).implode()))
    counts = dict(suspects.alias("value").value_counts().iter_rows())
    keys = {value: fold(value) for value in sorted(counts, key=lambda v: (-counts[v], v))}
    commonest: dict[str, str] = {}
    for value, key in keys.items():
        commonest.setdefault(key, tidy(value))
    changes = {value: commonest[key] for value, key in keys.items() if value != commonest[key]}
    if len(commonest) < len(keys):
        _note_changes(column, changes, f" To keep them apart, pass {option('exact', column.name)}.")
    if dotted := [
        v for v, key in keys.items() if key.endswith((".", "。")) and key[:-1] in commonest
    ]:
        message = f"{quoted(dotted)} and the same without the full stop are kept apart."
        column.note("similar_categories", message)
    return _respelt(column, changes, Reading("category", markers))


def _suspects(distinct: pl.Series) -> pl.Series:
    """The values that may need another spelling. It spares `fold` a column of identifiers."""
    is_ascii = distinct.str.len_bytes() == distinct.str.len_chars()
    plain, other = distinct.filter(is_ascii), distinct.filter(~is_ascii)
    letters = pl.concat([plain, other.str.normalize("NFKC").str.to_lowercase()]).str.to_uppercase()
    letters = letters.str.replace_many([*" \t\r\n'\"-.。", *INVISIBLE, *CURLY], [""])
    values = pl.concat([plain, other])
    is_suspect = letters.is_duplicated() | values.str.contains_any([*INVISIBLE])
    return pl.concat([values.filter(is_suspect), other.filter(other.str.normalize("NFC") != other)])


def follow_category(column: RawColumn, reading: Reading, trained: Column) -> Typed:
    """Write each value as the training rows did. Unseen values stay as they are."""
    if trained.kind == "text" and not reading.exact:
        return _respelt(column, {}, reading)
    if reading.exact and (column.is_text or trained.kind == "text"):
        return _exactly(column, reading)
    values = column.present(reading.missing).drop_nulls().unique(maintain_order=True).to_list()
    strangers = [value for value in values if value not in trained.codes]
    find = trained.spelling_of if column.is_text else trained.meant_by
    changes = {value: known for value in strangers if (known := find(value)) is not None}
    if changes:
        _note_changes(column, changes)
    elif not column.is_text and strangers and strangers == values:
        _check_type(column, strangers[0], trained)
    return _respelt(column, changes, reading)


def _check_type(column: RawColumn, stranger: str, trained: Column) -> None:
    """Refuse stored numbers, dates or booleans that are not even of the categories' sort."""
    sorts = {type(meaning(str(category))) for category in trained.categories}
    if sorts and type(meaning(stranger)) not in sorts - {str}:
        kind = "number" if column.cells.dtype.is_numeric() else column.cells.dtype.base_type()
        column.refuse(
            column.cells.is_not_null().arg_true()[0],
            f"a {str(kind).lower()}, but values like {shorten(trained.categories[0])} in training",
            "Convert the column to the same type.",
        )


def _exactly(column: RawColumn, reading: Reading) -> Typed:
    cells = column.cells if column.is_text else column.text
    text = blanked(cells, column.present(reading.missing).is_null())
    return column.typed(text, text, reading)


def _respelt(column: RawColumn, changes: dict[str, str], reading: Reading) -> Typed:
    text = column.present(reading.missing)
    return column.typed(text, text.replace(changes) if changes else text, reading)


def _note_changes(column: RawColumn, changes: dict[str, str], hint: str = "") -> None:
    column.count("merged_spellings", "read {values}.{hint}", [], list(changes.items()), hint=hint)
