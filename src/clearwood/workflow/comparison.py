"""The table in which `best` sets the families side by side."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats
from clearwood.metrics.answers import Answers, pooled
from clearwood.metrics.registry import Metric, baseline_answers, suitable_metrics
from clearwood.workflow.result import Contender
from clearwood.workflow.scorecard import Judge


def contenders(
    folds: Mapping[str, list[Answers]],
    chosen: str,
    judge: Judge,
    y: NDArray[Any],
    weight: Floats | None,
) -> tuple[Contender, ...]:
    """folds: each one's answers in every fold. The last line is a baseline that knows `y`."""

    def line(name: str, answers_for: Callable[[Metric], list[Answers]]) -> Contender:
        scores, spreads = {}, {}
        for key, metric in suitable_metrics(answers_for(judge.deciding)[0], judge.deciding).items():
            own = answers_for(metric)
            scores[key], spreads[key] = metric(pooled(own)), _spread(metric, own)
        headline = judge.headline.name
        return Contender(name, scores[headline], spreads[headline], name == chosen, scores, spreads)

    def of_family(name: str, _: Metric) -> list[Answers]:
        return folds[name]

    def of_baseline(metric: Metric) -> list[Answers]:
        return [baseline_answers(each, y, weight, metric) for each in folds[chosen]]

    return *(line(name, partial(of_family, name)) for name in folds), line("baseline", of_baseline)


def _spread(metric: Metric, folds: list[Answers]) -> float:
    """The standard deviation over the folds in which the metric is defined."""
    scores = [score for score in map(metric, folds) if not np.isnan(score)]
    return float(np.std(scores or [0.0]))
