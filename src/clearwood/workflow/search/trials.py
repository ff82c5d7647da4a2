"""A candidate's answers on the folds, and how they are judged.

Answers are kept as raw scores, the scale on which a blend takes its mean: the logarithms of the
probabilities, or a prediction before its link.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.forms import Function, through
from clearwood.metrics.answers import Answers, positions
from clearwood.metrics.registry import Metric
from clearwood.metrics.uncertainty import Gain, gain
from clearwood.models.blend import blend_link
from clearwood.workflow.sample import Sample

# Of one fold. More would make judging slow, and tell little more.
MOST_ROWS_JUDGED, MOST_VALUES_JUDGED = 20_000, 400_000
_TINY = 1e-12  # In place of 0 in a logarithm.


@dataclass(eq=False)
class Trial:
    """changes: to the family's settings. scores, seconds: for each fold that it has been through.

    link: from its scores to its answers. blends: whether a blend can have it as a member.
    """

    family: str
    changes: dict[str, Any]
    scores: list[Floats] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    link: Function = "identity"
    blends: bool = True
    loss: float = math.inf

    def pooled(self, n_folds: int) -> Floats:
        return np.concatenate(self.scores[:n_folds])


class Folds:
    """The splits on which all candidates are tried. With times, the latest comes first.

    learnt: each fold's rows to fit on, with the targets that a candidate is to learn.
    y: the targets of all rows, with classes as their numbers, which is quicker to judge.
    """

    def __init__(self, sample: Sample, metric: Metric, log_target: bool) -> None:
        self.sample, self.metric, self.log_target = sample, metric, log_target
        self.y, n_values = sample.y.to_numpy(), 1
        if sample.classes is not None:
            self.y, n_values = positions(self.y, sample.classes), len(sample.classes)
        most = max(1000, min(MOST_ROWS_JUDGED, MOST_VALUES_JUDGED // n_values))
        self.splits = [
            (train, test[:: math.ceil(len(test) / most)])
            for train, test in reversed(sample.folds())
            if np.ptp(self.y[train]) > 0
        ]
        self.learnt, self._unseen = cache(self._learnt), cache(self._take_unseen)

    def _learnt(self, fold: int) -> Sample:
        rows = self.sample.take(self.splits[fold][0])
        return rows.logarithmic() if self.log_target else rows

    def _take_unseen(self, fold: int) -> Sample:
        return self.sample.take(self.splits[fold][1])

    def rows(self, n_folds: int) -> Indices:
        """The rows that the first folds test."""
        return np.concatenate([test for _, test in self.splits[:n_folds]])

    def record(self, trial: Trial, model: Any, seconds: float) -> None:
        """Add the answers of a model that has learnt the trial's next fold."""
        answers, link = self._unseen(len(trial.scores)).answers(model), blend_link(model)
        if answers.classes is None:
            trial.link, scores = link or "identity", answers.predicted
        elif answers.probabilities is None:  # A family of one's own need not give any.
            trial.link, scores = "softmax", np.eye(len(answers.classes))[answers.predicted_codes]
        else:
            trial.link, scores = "softmax", answers.probabilities
        trial.scores.append(scores if trial.link == "identity" else np.log(scores.clip(_TINY)))
        trial.seconds.append(seconds)
        # A tree's size is chosen as it is fitted, which a blend would not do.
        trial.blends &= link is not None and trial.family != "tree"

    def answers(self, scores: Floats, link: Function, n_folds: int) -> Answers:
        """From the pooled scores of the first folds."""
        sample, rows, given = self.sample, self.rows(n_folds), through(link, scores)
        truth = self.y[rows]
        weight = np.ones(len(rows)) if sample.weight is None else sample.weight[rows]
        if sample.classes is not None:
            labels = sample.classes.tolist()
            positive = None if sample.positive is None else labels.index(sample.positive)
            codes = np.arange(len(labels))
            return Answers(truth, scores.argmax(axis=1), weight, codes, given, positive)
        answers = Answers(truth, given, weight)
        if not self.log_target:
            return answers
        # As `LogTargetRegressor` would answer, with its smearing factor.
        plain = np.exp(given.clip(np.log(truth.min()), np.log(truth.max())))
        return replace(answers, predicted=plain * (weight @ truth) / (weight @ plain))

    def loss(self, scores: Floats, link: Function, n_folds: int) -> float:
        """The metric, with the sign that makes lower better."""
        loss = -self.metric.sign * self.metric(self.answers(scores, link, n_folds))
        return math.inf if math.isnan(loss) else loss

    def lead(self, answers: Answers, over: Answers, n_folds: int) -> Gain:
        """By how much some answers beat others, with the error of that."""
        units = [each[self.rows(n_folds)] for each in self.sample.units]
        return gain(self.metric, answers, over, units)
