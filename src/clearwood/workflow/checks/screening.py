"""Columns that a model should not see: identifiers, free text and constants.

A model can learn an identifier by heart. Where the file is sorted by its target, it even scores
well on held-out rows, and then fails on the next file.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from clearwood._text import option
from clearwood.errors import DataError, ParameterError
from clearwood.table import Note, Table
from clearwood.workflow.checks.repeats import repeat_by_chance
from clearwood.workflow.deriving import text_columns

IDENTIFIER = "an identifier"
CONSTANT = ("the same in every row", "empty")
FEWEST_ROWS = 6  # Fewer values are all different by chance.

# Names, as lower-case words with a space between them.
_SURELY_AN_ID = re.compile(r"(^| )(id|uuid|guid)$|^id |(编号|序号|[^\x00-\x7f]id)$")
_PERHAPS_AN_ID = re.compile(
    r"(^| )(no|nr|num|number|key|code|index|idx|row|serial|#|unnamed 0|column 1)$|号$"
    r"|^(user|customer|order|row|record|patient|account|product|item|case|sample)id$"
)


class Useless(NamedTuple):
    """reason: a few words. evidence: the rest of a sentence, if a warning is due."""

    reason: str
    evidence: str = ""


def screen(
    table: Table,
    target: str,
    drop: Collection[str],
    keep: Collection[str],
    no_inputs: dict[str, str],
    is_whole: bool,
) -> tuple[dict[str, str], list[str], list[Note]]:
    """The columns that are left out with the reason, those to read as text, and the warnings.

    no_inputs: those that are left out in any case. is_whole: False for a sample of the rows.
    """
    dropped, kept = named_columns(table, drop, keep)
    if target in dropped | kept:
        raise ParameterError(f"{target!r} is the target, so --drop and --keep cannot name it.")
    others = {target, *dropped, *no_inputs}
    inputs = [name for name in table.names if name not in others]
    # A file that holds some rows twice holds their identifiers twice. But where each row comes up
    # many times, or by chance, the few that differ are kinds of case.
    frame, first = table.frame, table.frame.hash_rows().is_first_distinct()
    has_copies = bool(inputs) and len(table) / 4 <= first.sum() < len(table)
    if has_copies and not repeat_by_chance(table.select(inputs)):
        frame = frame.filter(first)
    useless = {
        name: found for name in inputs if name not in kept and (found := why_useless(frame[name]))
    }
    if not is_whole:  # The other rows may have other values.
        useless = {name: found for name, found in useless.items() if found.reason not in CONSTANT}
    texts = text_columns(table, kept)
    if len(useless) == len(inputs):
        # In a table of x and y alone, an x of 1, 2, 3, ... is meant as a measurement. Failing that,
        # text is all there is to learn from.
        counters = [name for name, found in useless.items() if found.reason == "a row number"]
        texts = [] if counters else text_columns(table, useless)
        if not (rescued := counters + texts):
            raise DataError(_nothing_left(target, useless, bool(dropped), no_inputs))
        useless = {name: found for name, found in useless.items() if name not in rescued}
    warnings = [
        Note(
            "identifier",
            name,
            f"Column {name!r} is left out as {found.reason}: {found.evidence}. "
            f"To use it, pass {option('keep', name)}.",
        )
        for name, found in useless.items()
        if found.evidence
    ]
    reasons = {name: found.reason for name, found in useless.items()}
    return dict.fromkeys(dropped, "dropped") | no_inputs | reasons, texts, warnings


def named_columns(
    table: Table, drop: Iterable[str], keep: Iterable[str]
) -> tuple[set[str], set[str]]:
    """The table's own names of the columns to drop, and of those to keep."""
    drop = table.without_skipped(drop)
    dropped, kept = ({table.find(name) for name in names} for names in (drop, keep))
    if both := dropped & kept:
        raise ParameterError(f"Both --drop and --keep name {min(both)!r}. Choose one.")
    return dropped, kept


def why_useless(column: pl.Series) -> Useless | None:
    if is_surely_a_measurement(column):
        return None
    if column.n_unique() == 1:
        return Useless(CONSTANT[column.has_nulls()])
    known = column.drop_nulls()
    if len(known) < FEWEST_ROWS:
        return None
    if column.dtype == pl.String:
        return _of_text(known) or _by_name(known)
    if column.dtype.is_numeric() and not (known.to_numpy() % 1).any():
        return _by_name(known) or _of_whole_numbers(known)
    return None


def is_surely_a_measurement(column: pl.Series) -> bool:
    """Whether it starts with two different numbers, not both whole. Most measurements do."""
    values = set(column.slice(0, 2).to_list()) - {None} if column.dtype.is_float() else ()
    return len(values) == 2 and any(value % 1 for value in values)


def _of_text(known: pl.Series) -> Useless | None:
    distinct = known.n_unique()
    if distinct < len(known) and distinct <= max(20, len(known) / 2):
        return None
    is_prose = (known.head(1000).str.len_chars().to_numpy() > 40).mean() > 0.5
    reason = IDENTIFIER if distinct >= 0.95 * len(known) else "nearly an identifier"
    return Useless("free text" if is_prose else reason, _variety(known))


def name_in_words(name: str) -> str:
    """As in "customer id" for CustomerID."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.:-]+", " ", name).lower().strip()


def _by_name(known: pl.Series) -> Useless | None:
    words, distinct = name_in_words(known.name), known.n_unique()
    is_unique = distinct >= 0.95 * len(known)
    # An identifier may repeat, as a customer's does in a table of orders.
    is_varied = is_unique or distinct > max(20, len(known) / 10)
    if (is_varied and _SURELY_AN_ID.search(words)) or (is_unique and _PERHAPS_AN_ID.search(words)):
        return Useless(IDENTIFIER, f"it is named like one, and {_variety(known)}")
    return None


def _of_whole_numbers(known: pl.Series) -> Useless | None:
    """Measurements can be all different too, but not when they lie this close together."""
    distinct, values = known.n_unique(), known.to_numpy()
    if distinct < max(10, 0.95 * len(known)):
        return None
    low, high = int(values.min()), int(values.max())
    # So many pairs would be equal if the values were drawn at random: the birthday problem.
    coincidences = distinct**2 / (2 * (high - low + 1))
    if high - low < 1.1 * distinct or (coincidences > 12 and np.all(values[1:] > values[:-1])):
        return Useless("a row number", f"it counts from {low} to {high}")
    return None


def _variety(known: pl.Series) -> str:
    if (distinct := known.n_unique()) == len(known):
        return f"its {distinct:,} values are all different"
    return f"it has {distinct:,} different values in {len(known):,} rows"


def _nothing_left(
    target: str, useless: dict[str, Useless], any_dropped: bool, no_inputs: dict[str, str]
) -> str:
    start = f"No column is left to predict {target!r} from"
    if useless:
        reasons = ", ".join(f"{name!r} is {useless[name].reason}" for name in list(useless)[:5])
        return f"{start}: {reasons}. To use one anyway, pass {option('keep', next(iter(useless)))}."
    for name, role in no_inputs.items():
        return f"{start}: {name!r} is {role}, which is no input."
    if any_dropped:
        return f"{start}. Drop fewer."
    return f"{start}: it is the only one. If the file has more, pass --separator."
