"""Fitting without the classes that have no rows, such as one whose weight is 0.

The best raw score for such a class is minus infinity, which no descent reaches. So the model is
fitted on the other classes, as if there were no more, and its last layer is then widened.
"""

from typing import NamedTuple, Self

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.base import Rows
from clearwood.errors import DataError

NEVER = -1000.0  # A raw score whose exponential is exactly 0.


def n_raw_scores(n_classes: int) -> int:
    """Two classes share one, the log-odds of the second."""
    return 1 if n_classes == 2 else n_classes


class PresentClasses(NamedTuple):
    """codes: the classes that have rows, among all `n_classes`."""

    codes: Indices
    n_classes: int

    @classmethod
    def of(cls, rows: Rows, n_classes: int) -> Self:
        return cls(np.flatnonzero(np.bincount(rows.y)), n_classes)

    @property
    def are_all(self) -> bool:
        return len(self.codes) == self.n_classes

    def narrow(self, rows: Rows) -> Rows:
        """The rows of the present classes, which are numbered anew."""
        if self.are_all:
            return rows
        kept = np.flatnonzero(np.isin(rows.y, self.codes))
        if len(rows.y) and not len(kept):
            raise DataError("y_val has only classes whose weight in training is 0.")
        rows = rows._replace(y=np.searchsorted(self.codes, rows.y))
        return rows if len(kept) == len(rows.y) else rows.take(kept)

    def narrow_scores(self, raw: Floats) -> Floats:
        """Raw scores of all classes, (n, n_scores), as those of two present ones or more."""
        if self.are_all:
            return raw
        return np.diff(raw[:, self.codes]) if len(self.codes) == 2 else raw[:, self.codes]

    def widen(self, layer: Floats) -> Floats:
        """Weights for the present classes, with their intercepts in the last row, for all."""
        if self.are_all:
            return layer
        if len(self.codes) == 2:
            layer = np.hstack([np.zeros_like(layer), layer])
        wide = np.zeros((len(layer), self.n_classes))
        wide[-1] = NEVER
        # Centred, the highest score of a present class is never below 0.
        wide[:, self.codes] = layer - layer.mean(axis=1, keepdims=True)
        return np.diff(wide) if self.n_classes == 2 else wide
