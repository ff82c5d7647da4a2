"""The quick look that `predict` takes at every file."""

from typing import Any

from clearwood._text import quoted
from clearwood._types import Floats, Indices
from clearwood.drift.changes import Comparison
from clearwood.drift.shares import GROSS_SIZE
from clearwood.profile import spread_rows
from clearwood.table import Note

_MOST_ROWS, _MOST_CELLS = 5000, 5_000_000


def glanced_rows(n_rows: int, n_columns: int) -> Indices:
    """The rows that are enough for a look."""
    return spread_rows(n_rows, min(_MOST_ROWS, _MOST_CELLS // n_columns))


def gross_drift(model: Any, rows: Floats) -> list[Note]:
    """One line on the columns of some encoded rows that have changed grossly, if any has."""
    if model.profile_ is None:
        return []
    found = [
        (change, column.name)
        for place, column in enumerate(model.schema_.columns)
        for change in Comparison(column, model.profile_, place, rows[:, place]).changes[:1]
        # A file of one region or one product is no cause for alarm.
        if (change.size >= GROSS_SIZE and change.kind != "shares") or change.kind == "unit"
    ]
    if not found:
        return []
    found.sort(key=lambda pair: -pair[0].size)
    unit = ", as if its unit had changed" * (len(found) == 1 and found[0][0].kind == "unit")
    message = (
        f"This file has drifted far from the training rows in {quoted(name for _, name in found)}"
        f"{unit}. `clearwood check` says how, and what that does to the predictions."
    )
    return [Note("drift", None, message)]
