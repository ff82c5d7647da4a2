"""The arguments of `fit`, kept as the caller gave them, so that any estimator can take some."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood._text import counted
from clearwood._types import Floats, Indices
from clearwood.base import clone
from clearwood.errors import DataError
from clearwood.model_selection import take_rows, weight_argument
from clearwood.splitting import Split, Splitter
from clearwood.table.encode import Source
from clearwood.table.targets import row_weights, target_matrix


@dataclass(frozen=True, eq=False)
class Examples:
    """X: in the caller's own container. y, weight: (n_rows,)."""

    X: Any
    y: NDArray[Any]
    weight: Floats
    splitter: Splitter

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, splitter: Splitter | None) -> Self:
        if hasattr(X, "tocsr"):  # The other sparse formats cannot give some of their rows.
            X = X.tocsr()
        elif not (hasattr(X, "shape") or isinstance(X, list | tuple)):
            Source(X)  # It says what is wrong with anything that is no table.
            X = np.asarray(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if splitter is not None and splitter.n_rows != n_rows:
            raise DataError(f"X has {n_rows} rows, but the splitter {splitter.n_rows}.")
        targets = target_matrix(y, n_rows, several_outputs=False)[:, 0]
        if isinstance(y, list | tuple) and len(set(map(type, targets))) == 1:
            targets = np.array(targets.tolist())  # scikit-learn takes no numbers held as objects.
        return cls(X, targets, row_weights(sample_weight, n_rows), splitter or Splitter(n_rows))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices) -> "Examples":
        X = take_rows(self.X, rows)
        return Examples(X, self.y[rows], self.weight[rows], self.splitter.take(rows))

    def fit(self, model: Any) -> Any:
        """A copy of the model, fitted on these rows."""
        model, keywords = clone(model), dict[str, Any]()
        if "splitter" in inspect.signature(model.fit).parameters:
            keywords["splitter"] = self.splitter
        if (self.weight != 1).any():
            keywords[weight_argument(model)] = self.weight
        model.fit(self.X, self.y, **keywords)
        return model

    def folds(self, cv: int | Iterable[Split], seed: Any, strata: Indices | None) -> list[Split]:
        """The splits that `cv` stands for, without the rows of weight 0."""
        counts = self.weight > 0
        if isinstance(cv, Iterable) and not isinstance(cv, str):
            given = [[np.arange(len(self))[side] for side in split] for split in cv]
            return [(train[counts[train]], test[counts[test]]) for train, test in given]
        check_number("cv, unless it is a list of splits,", cv, at_least=2, whole=True)
        kept = np.flatnonzero(counts)
        if len(kept) < 2:
            raise DataError(f"{counted(len(kept), 'sample')} cannot be cut into folds. Add rows.")
        folds = self.splitter.take(kept).folds(cv, seed, None if strata is None else strata[kept])
        return [(kept[train], kept[test]) for train, test in folds]
