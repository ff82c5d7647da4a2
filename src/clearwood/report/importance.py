"""What matters most: by how much the deciding score worsens when a column is shuffled.

The final model has seen every row, so the models that were scored stand in for it, each on its own
unseen rows. They may have chosen other columns than it did: only its own are ranked.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearwood import families
from clearwood._types import Floats, Indices
from clearwood.errors import UndefinedMetricWarning, ignoring
from clearwood.explain import permutation_importance
from clearwood.report.charts import Bar
from clearwood.report.evidence import MOST_CELLS, some_rows
from clearwood.report.figures import score_gap
from clearwood.workflow.result import Result

MOST_BARS = 12
MOST_SHUFFLED = 60  # Each shuffle predicts from all columns, so trying all would be quadratic.
FEWEST_ROWS, MOST_ROWS = 30, 3000
REPEATS = 3
LEAST_SHARE = 0.005  # Of the longest bar. A shorter one is not drawn.


@dataclass(frozen=True)
class Ranking:
    """order: the columns that were shuffled, the most important first. bars: those that matter.

    leaders: the first column, and the drawn tree's own first if that is another.
    n_models: the scored models that were measured; 0 if it was the final one, on its training rows.
    n_used: the columns that the final model uses.
    """

    order: list[str]
    bars: list[Bar]
    leaders: list[str]
    n_rows: int
    n_models: int
    n_used: int


class _Witness(NamedTuple):
    model: Any
    X: Any
    y: Any
    weight: Floats | None


def importance(result: Result, is_drawn: bool) -> Ranking:
    """is_drawn: whether the page shows the model as a tree, which the ranking has to agree with."""
    model, metric = result.model, result.metrics[result.deciding_metric]
    final = [_Witness(model, result.X, result.y, result.sample_weight)]
    scored = [
        _Witness(fold.model, fold.X, fold.y, fold.weight)
        for fold in result.held_out.folds
        if families.of(fold.model.innermost) == families.of(model.innermost)
    ]
    if result.held_out.method == "training_rows" or sum(len(s.y) for s in scored) < FEWEST_ROWS:
        scored = []
    used = _used_columns(result, is_drawn)
    names = [model.schema_.names[index] for index in used[:MOST_SHUFFLED]]
    if not names:
        return Ranking([], [], [], 0, 0, 0)
    losses, spreads, n_rows = _measure(result, scored or final, names)
    own = _measure(result, final, names)[0] if is_drawn and scored else None

    order = np.argsort(-losses, kind="stable")
    largest = losses.max() if own is None else max(losses.max(), own.max())
    shown = order if is_drawn else order[losses[order] > max(LEAST_SHARE * largest, 0)]
    if own is not None:  # What the drawn tree leans on is listed, whatever the others made of it.
        shown = shown[np.sort(np.argsort(-np.maximum(losses, own)[shown])[:MOST_BARS])]
    bars = [
        Bar(
            names[place],
            losses[place],
            score_gap(metric, losses[place], largest),
            spreads[place],
            aside="" if own is None else score_gap(metric, own[place], largest),
        )
        for place in shown[:MOST_BARS]
    ]
    firsts = [names[each.argmax()] for each in (losses, own) if each is not None and each.max() > 0]
    ordered = [names[place] for place in order]
    return Ranking(ordered, bars, list(dict.fromkeys(firsts)), n_rows, len(scored), len(used))


def _classes(model: Any) -> list[Any]:
    return list(getattr(model, "classes_", ()))


def _measure(
    result: Result, witnesses: list[_Witness], names: list[str]
) -> tuple[Floats, Floats, int]:
    """Each column's mean loss over all the witnesses' rows, its deviation, and those rows."""
    most = min(MOST_ROWS, max(200, MOST_CELLS // len(result.model.schema_.features)))
    n_rows = sum(len(each.y) for each in witnesses)
    parts, sizes = [], []
    for model, X, y, weight in witnesses:
        rows = some_rows(len(y), round(len(y) * most / n_rows))
        if len(rows) < 2:
            continue
        with ignoring(UndefinedMetricWarning):
            found = permutation_importance(
                model,
                X.take(rows),
                y[rows],
                columns=names,
                n_repeats=REPEATS * (1 if n_rows > 300 else 4),
                metric=result.metrics[result.deciding_metric],
                sample_weight=None if weight is None else weight[rows],
                # A fold's model may never have seen a very rare class.
                positive=result.positive if result.positive in _classes(model) else None,
            )
        if np.isfinite(found.importances).all():  # A fold of one class has no ROC AUC.
            parts.append(found.importances[[found.features.index(name) for name in names]])
            sizes.append(len(rows))
    losses = np.average(parts, axis=0, weights=sizes) if parts else np.zeros((len(names), 1))
    scale = np.abs(losses).max() or 1  # So that the squares of a huge target's losses are floats.
    return losses.mean(axis=1), scale * (losses / scale).std(axis=1), sum(sizes)


def _used_columns(result: Result, is_drawn: bool) -> Indices:
    """The columns that the final model may use, the most promising first."""
    model, schema = result.model, result.model.schema_
    strength = getattr(model.innermost, "feature_importances_", None)
    if strength is None:
        is_wide = len(schema.columns) > MOST_SHUFFLED
        strength = _correlations(result) if is_wide else np.ones(len(schema.columns))
        return np.argsort(-strength, kind="stable")
    is_used = np.asarray(strength) > 0
    if is_drawn:  # A split may gain nothing by itself, and yet prepare the next.
        tree = model.describe().tree(0).tree
        is_used[schema.sources[tree.feature[~tree.is_leaf]]] = True
    order = np.argsort(-np.asarray(strength), kind="stable")
    return order[is_used[order]]


def _correlations(result: Result) -> Floats:
    """For each column, how closely the ranks of the model's answers follow its own."""
    model, schema = result.model, result.model.schema_
    X = result.X.take(some_rows(len(result.y), max(200, MOST_CELLS // len(schema.features))))
    has_chances = result.held_out.probabilities is not None
    answers = model.predict_proba(X) if has_chances else model.predict(X)[:, None]
    cells, answers = (
        np.array([np.unique(column, return_inverse=True)[1] for column in each.T], float)
        for each in (model.encode(X), answers)
    )
    for ranks in (cells, answers):
        ranks -= ranks.mean(axis=1, keepdims=True)
        ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    strength = np.zeros(len(schema.columns))
    np.maximum.at(strength, schema.sources, np.abs(cells @ answers.T).max(axis=1))
    return strength
