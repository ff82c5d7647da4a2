"""From files and frames to typed columns, and from those to one matrix of numbers.

Names are imported on first use, so that a model that is fitted on arrays does not wait for polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clearwood.table.notes import Note
    from clearwood.table.read import read_table
    from clearwood.table.table import Table

__all__ = ["Note", "Table", "read_table"]


def __getattr__(name: str) -> Any:
    homes = {"Note": "notes", "Table": "table", "read_table": "read"}
    if name not in homes:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{homes[name]}"), name)
