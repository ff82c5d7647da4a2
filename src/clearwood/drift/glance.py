"""The quick look that `predict` takes at every file."""

from typing import Any

from clearwood._text import quoted
from clearwood._types import Floats
from clearwood.drift.changes import Comparison
from clearwood.drift.shares import GROSS_SIZE
from clearwood.profile import spread_rows

_MOST_ROWS = 5000


def gross_drift(model: Any, matrix: Floats) -> str:
    """One line on the columns of an encoded matrix that have changed grossly; empty if none has."""
    if model.profile_ is None or not len(matrix):
        return ""
    rows = matrix[spread_rows(len(matrix), _MOST_ROWS)]
    found = [
        (change, column.name)
        for place, column in enumerate(model.schema_.columns)
        for change in Comparison(column, model.profile_, place, rows[:, place]).changes[:1]
        # A file of one region or one product is no cause for alarm.
        if (change.size >= GROSS_SIZE and change.kind != "shares") or change.kind == "unit"
    ]
    if not found:
        return ""
    found.sort(key=lambda pair: -pair[0].size)
    unit = ", as if its unit had changed" * (len(found) == 1 and found[0][0].kind == "unit")
    return (
        f"This file has drifted far from the training rows in {quoted(name for _, name in found)}"
        f"{unit}. `clearwood check` says how, and what that does to the predictions."
    )
