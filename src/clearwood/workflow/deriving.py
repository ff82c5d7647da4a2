"""What `train` derives by default, and what it says about that."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from clearwood import families
from clearwood._text import counted, quoted
from clearwood.derived import Calendar, Derivation, Statistics, TextScore, Words
from clearwood.derived.setting import FEW_NAMES, FEWEST_WORDS, mostly_differ
from clearwood.derived.tokens import words_per_text
from clearwood.table import Note, Table

TEXTBOOK_FAMILIES = ("id3", "c45")
FEWEST_TEXTS = 20  # Fewer different ones are categories, however long they are.

# A time with an offset from UTC that is not 0.
_WITH_OFFSET = r"(?i):\d\d(?:[.,]\d+)? ?(?:[ap]m)? ?[-+](?:0[1-9]|1\d|00:?[1-5])"


def text_columns(table: Table, names: Iterable[str]) -> list[str]:
    """Those of some columns that can be read as text, in the table's order."""
    wanted = set(names)
    return [name for name in table.names if name in wanted and _is_text(table[name])]


def _is_text(column: pl.Series) -> bool:
    known = column.drop_nulls()
    if column.dtype != pl.String or known.n_unique() < 2:
        return False
    if mostly_differ(known):  # As categories they are of no use, so two words are enough.
        return words_per_text(known) >= 1.5
    return known.n_unique() > FEWEST_TEXTS and words_per_text(known) >= FEWEST_WORDS


def setting(estimator: Any, X: Table, texts: Iterable[str], only_text: bool = False) -> Any:
    """The estimator's `derive`, given the columns that are to be read as text.

    It names each column that could pass for text, so that all folds read it alike. ID3 and C4.5
    stay as the textbook has them, but for such text, and so does any model under `only_text`.
    """
    roles: dict[str, str | None] = dict.fromkeys(texts, "text")
    others = [name for name in X.names if name not in roles]
    family = families.of(estimator)
    if only_text or (family is not None and family.name in TEXTBOOK_FAMILIES):
        return bool(roles) and roles | dict.fromkeys(others)
    for name in (name for name in others if X.readings[name].kind == "category"):
        known = X[name].drop_nulls()
        # A fold's sample of the cells can have more words than that of the whole.
        if known.dtype == pl.String and len(known) and words_per_text(known) >= FEWEST_WORDS / 2:
            roles[name] = "category"
    return roles or True


def on_cluster(estimator: Any, X: Table) -> list[Note]:
    """Turn `derive` off, since it needs all rows on one machine, and say what that skips."""
    derive = getattr(estimator, "derive", False)
    if not derive:
        return []
    estimator.set_params(derive=False)
    roles = derive if isinstance(derive, dict) else {}
    skipped = [
        column.name
        for column in X.schema.columns
        if roles.get(column.name, True) is not None
        and (column.kind == "date" or len(column.categories) > FEW_NAMES)
    ]
    message = (
        f"On a cluster, no calendar, words or target statistics are derived from "
        f"{quoted(skipped)}: a date is only a moment in time, and any text is a category. To "
        "derive them, fit without --scheduler."
    )
    return [Note("not_derived", None, message)] if skipped else []


def accounts(model: Any, table: Table) -> dict[str, str]:
    """How each column was read, and what a fitted model derives from it."""
    found = dict(table.accounts)
    for each in model.schema_.derived:
        name = each.column.name
        if each.column.kind == "text":
            n_missing = table[name].null_count()
            found[name] = "text" + (f", {n_missing:,} missing" if n_missing else "")
        found[name] += f"; {_account(each)}"
    return found


def without_spelling_notes(table: Table, texts: Collection[str]) -> Table:
    """Whether two texts are spelt alike is of no concern to a model of their words."""
    about_spelling = ("merged_spellings", "similar_categories")
    notes = [n for n in table.notes if not (n.column in texts and n.kind in about_spelling)]
    return replace(table, notes=tuple(notes))


def _account(derivation: Derivation) -> str:
    match derivation:
        case Calendar(parts=parts) if parts:
            zone = derivation.column.zone
            listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
            return f"with its {listed}" + (f" in {zone}" if zone else "")
        case Statistics(names=names) if names:
            how = "as" if derivation.replaces_source else "also as"
            return f"{how} each one's effect on the target and its count"
        case Words(terms=terms) if terms:
            return f"as whether it contains each of {counted(len(terms), 'word')} or pairs"
        case TextScore(terms=terms) if derivation.scores:
            return f"as a score of {counted(len(terms), 'word')} and pairs"
    return "not used: it says no more about the target than chance would"


def offset_notes(model: Any, X: Table) -> list[Note]:
    """A note for each calendar that is in UTC because its file gives offsets, but no time zone."""
    notes = []
    for each in model.schema_.derived:
        if not (isinstance(each, Calendar) and each.parts and not each.column.zone):
            continue
        name = each.column.name
        typed = X.select(name).take(slice(None, None, 1 + len(X) // 1000)).as_typed.to_series()
        if typed.dtype == pl.String and typed.str.contains(_WITH_OFFSET).any():
            message = (
                f"Column {name!r} gives offsets from UTC but no time zone, so its calendar is that "
                "of UTC. For local hours and days, write the times without offsets, or pass a "
                "frame or a Parquet file that names the zone."
            )
            notes.append(Note("calendar_in_utc", name, message))
    return notes
