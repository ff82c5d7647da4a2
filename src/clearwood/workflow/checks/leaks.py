"""Columns that give the target away, as a refund's date gives away who cancelled.

For each column, a small tree learns from half of the rows and predicts the other half. A bound
on its errors spares most columns of numbers the tree.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._text import option
from clearwood.errors import ignoring
from clearwood.models.trees import DecisionTreeClassifier, DecisionTreeRegressor
from clearwood.table import Note
from clearwood.table.encode import Source, learn_schema
from clearwood.workflow.sample import Sample

MOST_ROWS = 20_000
FEWEST_ROWS = 16
# A column leaks if it leaves no more than this share of the errors of the plain answer.
WRONG_CLASSES_LEFT = 0.12
VARIANCE_LEFT = 0.05


def find_leaks(sample: Sample) -> list[Note]:
    """A warning for each column that alone nearly gives the target."""
    sample = sample.without_copies().at_most(MOST_ROWS)
    if len(sample) < FEWEST_ROWS or sample.y.n_unique() == 1 or not sample.folds(2):
        return []
    # Ranks, so that a few outliers do not hide a copy of the target in other units.
    ranks = sample.y.rank("dense" if sample.classifies else "average")
    trial = _Trial(replace(sample, y=ranks))
    schema, matrix = learn_schema(Source(sample.X))
    notes = []
    gaps_may = trial.may_give_away(np.isnan(matrix))
    values_may = trial.may_give_away(matrix) | schema.is_categorical
    for place, (column, values) in enumerate(zip(schema.columns, matrix.T, strict=True)):
        by_gaps = column.has_missing and gaps_may[place]
        if by_gaps and (figure := trial.gives_away(1.0 * np.isnan(values), False)):
            how = f"Whether {column.name!r} is missing"
        elif values_may[place] and (figure := trial.gives_away(values, column.is_categorical)):
            how = f"Column {column.name!r} alone"
        else:
            continue
        message = (
            f"{how} nearly gives {sample.y.name!r} ({figure}). If it is only known once the "
            f"answer is, the score is too good to be true: pass {option('drop', column.name)}."
        )
        notes.append(Note("leak", column.name, message))
    return notes


class _Trial:
    """Predicts the target from one column at a time."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.y = sample, sample.y.to_numpy()
        self.halves = sample.folds(2)
        tested = self.y[np.concatenate([test for _, test in self.halves])]
        self.n_tested = len(tested)
        self.plain_errors = (
            len(tested) - np.bincount(tested).max()
            if sample.classifies
            else len(tested) * tested.var()
        )
        self.n_leaves = 8 + 2 * sample.y.n_unique() if sample.classifies else 32

    def may_give_away(self, matrix: NDArray[Any]) -> NDArray[np.bool_]:
        """For each column of numbers, False if no tree of this size can be good enough.

        Sort the tested rows by the column. A tree gives two neighbours one answer, but for one pair
        at each leaf's end. If their classes differ, one of them is wrong; and their squared errors
        add up to at least half of their squared difference. Each row is in two pairs.
        """
        least_errors = np.zeros(matrix.shape[1])
        for _, test in self.halves:
            steps = np.diff(self.y[test].astype(float)[matrix[test].T.argsort()])
            costs = np.sort(1.0 * (steps != 0) if self.sample.classifies else steps**2 / 2)
            least_errors += costs[:, : -self.n_leaves].sum(axis=1) / 2
        share = WRONG_CLASSES_LEFT if self.sample.classifies else VARIANCE_LEFT
        return least_errors <= share * self.plain_errors

    def gives_away(self, values: NDArray[Any], is_categorical: bool) -> str:
        """The column's score in words if it leaks, and else an empty string."""
        family = DecisionTreeClassifier if self.sample.classifies else DecisionTreeRegressor
        tree = family(
            max_leaf_nodes=self.n_leaves,
            min_samples_leaf=1 if len(values) < 200 else 3,
            categorical_features=[0] if is_categorical else None,
            n_jobs=1,
        )
        predicted, errors = np.empty_like(self.y), 0.0
        for train, test in self.halves:
            with ignoring():
                tree.fit(values[train, None], self.y[train])
            predicted[test] = tree.predict(values[test, None])
            misses = predicted[test] - self.y[test]
            errors += np.count_nonzero(misses) if self.sample.classifies else misses @ misses
            if errors >= WRONG_CLASSES_LEFT * self.plain_errors:
                return ""
        if not self.sample.classifies:
            left = errors / self.plain_errors
            return f"R² {1 - left:.3f} on its ranks" if left <= VARIANCE_LEFT else ""
        # With few rows, an honest column can be this good by luck. So allow for two deviations.
        at_worst = errors + 2 * math.sqrt(errors) + 0.8
        is_leak = at_worst <= WRONG_CLASSES_LEFT * self.plain_errors
        return f"accuracy {1 - errors / self.n_tested:.3f}" if is_leak else ""
