"""Target statistics: a name stands for the mean target of the rows that have it.

A tree that sorts 400 names into two sets can fit any noise. One number for each name leaves it no
such freedom (Micci-Barreca 2001).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearwood._archive import checked_array
from clearwood._types import Floats, Indices
from clearwood.derived.derivation import Derivation, check_names
from clearwood.table.schema import UNSEEN, Column


@dataclass(frozen=True, eq=False)
class Statistics(Derivation):
    """A table of numbers by category. One with no `names` only leaves its source out.

    values: (n_categories + 2, len(names)). As in `forms.Lookup`, a row for each category, then one
        for an unseen category, and the last for a missing value.
    """

    kind = "statistics"
    reads = "category"

    names: tuple[str, ...]
    values: Floats
    replaces: bool = True

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(Column(name, "number") for name in self.names)

    @property
    def replaces_source(self) -> bool:
        return self.replaces

    def compute(self, cells: Floats) -> Floats:
        return self.values[places_of(cells, self.column)]

    def check(self) -> None:
        check_names(self.names)
        checked_array(self.values, np.float64, len(self.column.categories) + 2, len(self.names))
        if not (np.isfinite(self.values).all() and isinstance(self.replaces, bool)):
            raise ValueError("its target statistics are no numbers")


def places_of(cells: Floats, column: Column) -> Indices:
    """Each encoded cell's row in `Statistics.values`."""
    unseen = len(column.categories)
    return np.nan_to_num(np.where(cells == UNSEEN, unseen, cells), nan=unseen + 1).astype(np.intp)
