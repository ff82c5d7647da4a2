"""Some rows of a frame, without a copy of them. A fit takes rows dozens of times."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from clearwood._types import Floats, Indices

_WIDE, _MOST_CELLS_KEPT = 100, 30_000_000


@dataclass(frozen=True, eq=False)
class View:
    """rows: None for all. kept: what the views of one frame share."""

    whole: pl.DataFrame
    rows: Indices | None = None
    kept: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.whole if self.rows is None else self.rows)

    @cached_property
    def frame(self) -> pl.DataFrame:
        if self.rows is None:
            return self.whole
        return pl.DataFrame([self.column(name) for name in self.whole.columns])

    def column(self, name: str) -> pl.Series:
        column = self.whole.get_column(name)
        return column if self.rows is None else column[self._index]

    def take(self, positions: Indices) -> "View":
        return View(self.whole, among(self.rows, positions), self.kept)

    def select(self, names: Iterable[str]) -> "View":
        return View(pl.DataFrame([self.whole.get_column(name) for name in names]), self.rows)

    def numbers(self, positions: list[int]) -> Floats:
        """A new matrix of the columns at these positions. Those of no numbers are left unset."""
        n_rows, n_columns = self.whole.shape
        if n_columns < _WIDE or n_rows * n_columns > _MOST_CELLS_KEPT:
            return self._numbers(positions, self.rows)
        # Each call of polars takes microseconds, so a wide frame is converted only once.
        if "numbers" not in self.kept:
            self.kept["numbers"] = self._numbers(range(n_columns), None)
        matrix = self.kept["numbers"]
        matrix = matrix.copy() if self.rows is None else matrix[self.rows]
        return matrix if positions == list(range(n_columns)) else matrix.take(positions, axis=1)

    def _numbers(self, positions: list[int] | range, rows: Indices | None) -> Floats:
        matrix = np.empty((len(self.whole if rows is None else rows), len(positions)))
        for place, column in enumerate(map(self.whole.to_series, positions)):
            if column.dtype.is_numeric():
                matrix[:, place] = column.to_numpy()[slice(None) if rows is None else rows]
        return matrix

    @cached_property
    def _index(self) -> pl.Series:
        return pl.Series(np.asarray(self.rows, np.uint32))


def among(rows: Indices | None, positions: Indices) -> Indices:
    """The rows at these positions of some rows, or of all."""
    return positions if rows is None else rows[positions]
