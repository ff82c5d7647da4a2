"""The rows to learn from, and ways to split them that never part a row from its copies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood.model_selection import Split, hold_out, k_fold
from clearwood.table import Table

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """groups: a number for each row, which its copies share."""

    X: Table
    y: pl.Series
    groups: NDArray[np.intp]
    task: str
    seed: int

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classifies(self) -> bool:
        return self.task == "classification"

    @cached_property
    def originals(self) -> NDArray[np.intp]:
        """The first row of each group, in the order of the groups."""
        return np.unique(self.groups, return_index=True)[1]

    @cached_property
    def plain_answer(self) -> Any:
        """What needs no model: the commonest class, of equals the first, or the mean."""
        return self.y.mode().sort()[0] if self.classifies else float(self.y.to_numpy().mean())

    def misses(self, predicted: Any) -> NDArray[np.float64]:
        """For each row, whether its class is missed, or its squared error."""
        truth = self.y.to_numpy()
        return 1.0 * (truth != predicted) if self.classifies else (truth - predicted) ** 2

    def take(self, rows: NDArray[np.intp]) -> "Sample":
        return Sample(
            self.X.take(rows), self.y.gather(rows), self.groups[rows], self.task, self.seed
        )

    def without_copies(self) -> "Sample":
        return self if len(self.originals) == len(self) else self.take(np.sort(self.originals))

    def folds(self) -> Iterator[Split]:
        """For each fold, the positions of the rows to train on and of those to test on."""
        count = len(self.originals)
        for train, test in k_fold(count, min(N_FOLDS, count), self.seed, self._strata):
            yield self._rows_of(train), self._rows_of(test)

    def hold_out(self, share: float) -> tuple["Sample", "Sample"]:
        train, test = hold_out(len(self.originals), share, self.seed, self._strata)
        return self.take(self._rows_of(train)), self.take(self._rows_of(test))

    def at_most(self, size: int) -> "Sample":
        """About so many of the rows, drawn at random."""
        return self if len(self) <= size else self.hold_out(1 - size / len(self))[0]

    @property
    def _strata(self) -> NDArray[Any] | None:
        return self.y.gather(self.originals).rank("dense").to_numpy() if self.classifies else None

    def _rows_of(self, chosen: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.flatnonzero(np.isin(self.groups, self.groups[self.originals[chosen]]))
