"""The model's scores on those rows of a later table that have a target."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearwood._text import quoted
from clearwood._types import Floats, Indices
from clearwood.drift.later import Later
from clearwood.drift.result import Check, GroupScores
from clearwood.errors import ClearwoodWarning, DataError, ignoring
from clearwood.metrics.answers import Answers, answers_of
from clearwood.metrics.registry import Metric, metric_for, suitable_metrics
from clearwood.metrics.uncertainty import margin
from clearwood.profile import Profile
from clearwood.table.cells import cells_of
from clearwood.table.schema import Column, Schema
from clearwood.table.spelling import match_names
from clearwood.table.table import Table
from clearwood.table.targets import row_weights, target_matrix

_Z = 1.96  # Standard errors in a margin.
_MARGINS = 1.5  # Three standard errors, since several metrics are looked at.
_LEAST_LOSS = 0.02  # A smaller part of a score is no loss to speak of, however many rows show it.


@dataclass(frozen=True, eq=False)
class Scorer:
    """is_covered, costs: for each row, if the model has intervals or a threshold."""

    answers: Answers
    metrics: dict[str, Metric]
    is_covered: Any
    costs: Floats | None

    def scores(self, rows: Any = slice(None)) -> dict[str, float]:
        answers = self.answers.take(rows)
        scores = {name: metric(answers) for name, metric in self.metrics.items()}
        if self.is_covered is not None:
            scores["coverage"] = float(np.average(self.is_covered[rows], weights=answers.weight))
        if self.costs is not None:
            scores["cost_per_row"] = float(np.average(self.costs[rows], weights=answers.weight))
        return scores


def with_scores(
    found: Check, model: Any, task: str, later: Later, profile: Profile | None, target: Any
) -> Check:
    """target: a column's name, its values, or None for the column that the model was fitted to."""
    if task == "clustering" or getattr(model, "n_outputs_", 1) != 1:
        return found
    by = None if found.by is None else later.column(found.by).target(found.by)
    try:
        labelled = _targets(model, task, later, target)
        if labelled is None:
            needed = ("--by gives scores, which need the target's column.",) * (by is not None)
            return replace(found, notes=(*found.notes, *needed))
        rows, truth = labelled
        weight, notes = _weights(later, profile, rows)
        counts = weight > 0
        rows, truth, weight = rows[counts], truth[counts], weight[counts]
        scorer = _scorer(model, task, later.inputs_only().take(rows).X, truth, weight)
    except DataError as error:
        if target is not None:
            raise
        return replace(found, notes=(*found.notes, f"The rows were not scored. {error}"))
    scores = scorer.scores()
    at_training = {
        name: profile.scores[name] for name in scores if profile and name in profile.scores
    }
    return replace(
        found,
        notes=(*found.notes, *notes),
        n_scored=len(rows),
        scores=scores,
        training_scores=at_training,
        worse=_worse(scorer, scores, profile) if profile else (),
        groups=() if by is None else _groups(scorer, by.gather(rows)),
    )


def _targets(model: Any, task: str, later: Later, target: Any) -> tuple[Indices, Any] | None:
    """The rows that have a target, and their targets. None if the table has no such column."""
    if target is None:
        trained = getattr(getattr(model, "schema_", None), "target", None)
        names = [trained.name] if trained else getattr(model, "target_names_", [])
        others = [name for name in later.names if name not in later.schema.names]
        if not (matches := match_names(names, others)):
            return None
        (target,) = matches.values()
    if isinstance(target, str):
        target = _read_target(model, task, later.column(target), target)
    values = target_matrix(target, len(later.matrix), several_outputs=False)[:, 0]
    rows = np.flatnonzero(~cells_of(values, "the target").missing)
    if not len(rows):
        raise DataError("The target is missing in every row.")
    return rows, values[rows]


def _read_target(model: Any, task: str, table: Table, name: str) -> pl.Series:
    """By the rules that read it in training."""
    name, column = table.find(name), getattr(getattr(model, "schema_", None), "target", None)
    if column is None and task == "regression":
        column = Column(name, "number")
    elif column is None and hasattr(model, "classes_"):
        labels = tuple(np.asarray(model.classes_).tolist())
        column = Column(name, "boolean" if isinstance(labels[0], bool) else "category", labels)
    if column is not None:
        table = table.read_as(Schema((replace(column, name=name),), named=True))
    return table.target(name)


def _weights(later: Later, profile: Profile | None, rows: Indices) -> tuple[Floats, list[str]]:
    name = profile and profile.weight
    if not name:
        return np.ones(len(rows)), []
    if not match_names([name], later.names):
        note = f"The scores at training were weighted by {name!r}, which this table lacks."
        return np.ones(len(rows)), [note]
    return row_weights(later.column(name).target(name).gather(rows), len(rows)), []


def _scorer(model: Any, task: str, X: Any, truth: Any, weight: Floats) -> Scorer:
    with ignoring(ClearwoodWarning):
        answers = answers_of(model, X, truth, weight, task=task)
        bounds = model.predict_interval(X) if hasattr(model, "predict_interval") else None
    if answers.classes is not None and (answers.true_codes < 0).all():
        raise DataError(
            f"The target holds {quoted(dict.fromkeys(truth.tolist()))}, but the classes in "
            f"training are {quoted(answers.classes.tolist())}."
        )
    own = [metric_for(None, task, model)] if task == "regression" else []
    is_covered = costs = None
    if bounds is not None:
        is_covered = (bounds[:, 0] <= answers.truth) & (answers.truth <= bounds[:, 1])
    if hasattr(model, "flagged_code_"):
        codes = answers.true_codes, answers.predicted_codes
        is_positive, is_flagged = (each == model.flagged_code_ for each in codes)
        of_mistake = np.where(is_positive, model.costs_["missed"], model.costs_["false_alarm"])
        costs = of_mistake * (is_positive != is_flagged)
    return Scorer(answers, suitable_metrics(answers, *own), is_covered, costs)


def _worse(scorer: Scorer, scores: dict[str, float], profile: Profile) -> tuple[str, ...]:
    """The metrics that have lost more than the luck of both sets of rows allows."""

    def is_clear(loss: float, luck: float, name: str) -> bool:
        return loss > _MARGINS * luck and loss > _LEAST_LOSS * abs(profile.scores[name])

    worse = []
    for name, metric in scorer.metrics.items():
        if name in profile.scores and name in profile.margins:
            luck = math.hypot(profile.margins[name], margin(metric, scorer.answers))
            if is_clear(metric.sign * (profile.scores[name] - scores[name]), luck, name):
                worse.append(name)
    for name, by_row, sign in (
        ("coverage", scorer.is_covered, 1),
        ("cost_per_row", scorer.costs, -1),
    ):
        if by_row is not None and name in profile.scores and len(by_row) > 1:
            # The score at training is taken to have had as much luck as this one.
            luck = _Z * math.sqrt(2 * np.var(by_row) / len(by_row))
            if is_clear(sign * (profile.scores[name] - scores[name]), luck, name):
                worse.append(name)
    return tuple(worse)


def _groups(scorer: Scorer, column: pl.Series) -> tuple[GroupScores, ...]:
    from clearwood.workflow.subgroups import parts  # `workflow` imports this package.

    groups = [GroupScores(name, len(rows), scorer.scores(rows)) for name, rows in parts(column)]
    chief = next(scorer.metrics[n] for n in ("log_loss", "rmse", "accuracy") if n in scorer.metrics)
    return tuple(sorted(groups, key=lambda group: chief.sign * group.scores[chief.name]))
