"""A model's answers on unseen rows, measured by every metric beside its baseline."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clearwood._types import Indices
from clearwood.metrics.answers import Answers
from clearwood.metrics.registry import (
    METRICS,
    Metric,
    baseline_answers,
    metric_for,
    no_probabilities,
    suitable_metrics,
)
from clearwood.metrics.uncertainty import Gain, Units, gain, margin
from clearwood.workflow.sample import Sample


@dataclass(frozen=True)
class Judge:
    """deciding: the metric behind each choice and the verdict. headline: that of `Result.score`."""

    deciding: Metric
    headline: Metric

    @classmethod
    def of(cls, name: str | None, task: str, model: Any) -> "Judge":
        """For the metric that the user named, if any, and an unfitted model."""
        deciding = metric_for(name, task, model)
        if deciding.needs_probabilities and not getattr(model, "gives_probabilities", True):
            if name is not None:
                raise no_probabilities(deciding, model)
            deciding = METRICS["accuracy"]
        usual = METRICS["accuracy" if task == "classification" else "r2"]
        return cls(deciding, usual if name is None else deciding)


@dataclass(frozen=True, eq=False)
class Scorecard:
    """plain: for each metric's name, the answers of a model that reads no column."""

    answers: Answers
    units: Units
    metrics: dict[str, Metric]
    plain: dict[str, Answers]
    deciding: Metric

    @classmethod
    def of(cls, answers: Answers, units: Units, learnt: Sample, deciding: Metric) -> "Scorecard":
        """The baselines know the targets of `learnt`."""
        metrics, y = suitable_metrics(answers, deciding), learnt.y.to_numpy()
        plain = {
            name: baseline_answers(answers, y, learnt.weight, metric)
            for name, metric in metrics.items()
        }
        return cls(answers, units, metrics, plain, deciding)

    def take(self, rows: Indices) -> "Scorecard":
        return replace(
            self,
            answers=self.answers.take(rows),
            units=[each[rows] for each in self.units],
            plain={name: each.take(rows) for name, each in self.plain.items()},
        )

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: metric(self.answers) for name, metric in self.metrics.items()}

    @cached_property
    def baselines(self) -> dict[str, float]:
        return {name: metric(self.plain[name]) for name, metric in self.metrics.items()}

    @cached_property
    def margins(self) -> dict[str, float]:
        """Half of each score's 95% interval."""
        return {name: margin(each, self.answers, self.units) for name, each in self.metrics.items()}

    def gain(self, metric: Metric) -> Gain:
        """Over the baseline."""
        return gain(metric, self.answers, self.plain[metric.name], self.units)

    @property
    def beats_baseline(self) -> bool | None:
        return self.gain(self.deciding).is_real

    def share_found(self, share_flagged: float) -> float:
        """The share of the positive cases among the rows that are likeliest to be one."""
        answers, code = self.answers, self.answers.positive_code
        if code is None or answers.probabilities is None:
            return math.nan
        rank = np.unique(-answers.probabilities[:, code], return_inverse=True)[1]
        flagged, found = (
            np.bincount(rank + 1, weight).cumsum()
            for weight in (answers.weight, answers.weight * (answers.true_codes == code))
        )
        # Of rows that tie at the cut, a part is flagged, with its part of their cases.
        at_cut = np.interp(share_flagged * flagged[-1], flagged, found)
        return float(at_cut / found[-1]) if found[-1] else math.nan
