"""What matters most: by how much the score falls when a column is shuffled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearwood._axes import number
from clearwood._types import Floats, Indices
from clearwood.errors import UndefinedMetricWarning, ignoring
from clearwood.explain.permutation import on_encoded, permutation_importance
from clearwood.model_selection import METRICS
from clearwood.models.linear import LinearModel
from clearwood.models.tree_model import TreeModel
from clearwood.report.charts import Bar
from clearwood.report.evidence import MOST_CELLS, scored_model, some_rows
from clearwood.workflow.result import Result

MOST_BARS = 12
MOST_SHUFFLED = 60  # Each shuffle predicts from all columns, so trying all would be quadratic.
FEWEST_ROWS, MOST_ROWS = 30, 3000
REPEATS = 3


@dataclass(frozen=True)
class Ranking:
    """order: the columns that were shuffled, the most important first. bars: those that matter."""

    order: list[int]
    bars: list[Bar]
    n_rows: int
    on_unseen_rows: bool


def importance(result: Result) -> Ranking:
    held_out = result.held_out
    on_unseen_rows = scored_model(result) is not None and len(held_out.y) >= FEWEST_ROWS
    source = held_out if on_unseen_rows else result
    model = source.model
    rows = some_rows(len(source.y), min(MOST_ROWS, max(200, MOST_CELLS // model.n_features_in_)))
    matrix = np.array(model.encode(source.X.take(rows)), order="C")
    columns = _promising(model, matrix)
    falls = spreads = np.zeros(len(columns))
    if len(rows) > 1:
        with ignoring(UndefinedMetricWarning):
            measured = permutation_importance(
                _SomeColumns(on_encoded(model), matrix, columns),
                matrix[:, columns],
                source.y[rows],
                n_repeats=REPEATS * (1 if len(rows) > 300 else 4),
                metric=METRICS[result.task],
            )
        falls, spreads = measured.importances_mean, measured.importances_std

    def bar(place: int) -> Bar:
        fall = falls[place]
        text = f"{100 * fall:.1f}" if result.task == "classification" else number(fall, 0.001)
        return Bar(model.schema_.columns[columns[place]].name, fall, text, spreads[place])

    order = np.argsort(-falls, kind="stable")
    bars = [bar(place) for place in order[:MOST_BARS] if falls[place] >= 0.0005]
    return Ranking(columns[order].tolist(), bars, len(rows), on_unseen_rows)


@dataclass(frozen=True)
class _SomeColumns:
    """A model of some columns of a matrix, whose others stay as they are."""

    model: Any
    matrix: Floats
    columns: Indices

    def predict(self, part: Floats) -> Any:
        self.matrix[:, self.columns] = part
        return self.model.predict(self.matrix)


def _promising(model: Any, matrix: Floats) -> Indices:
    """The columns worth shuffling, by their splits' gain or the weights on their spread."""
    if isinstance(model, TreeModel):
        strength: Any = model.feature_importances_
    else:
        design = model.design_
        if isinstance(model, LinearModel):
            weights = model._theta[:-1]
        else:
            weights = model.coefs_[0] / model.standardization_.scale[:, None]
        by_term = np.abs(weights).mean(axis=1) * design.matrix(matrix[:200]).std(axis=0)
        strength = np.bincount([term.column for term in design.terms], by_term, matrix.shape[1])
    return np.argsort(-strength, kind="stable")[:MOST_SHUFFLED]
