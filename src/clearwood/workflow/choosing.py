"""From rows to a model, with every choice that this takes: its family, and a tree's size."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearwood.base import clone
from clearwood.errors import DataError, ParameterError
from clearwood.metrics.answers import Answers, pooled
from clearwood.metrics.registry import METRICS, Metric, baseline_answers, suitable_metrics
from clearwood.metrics.uncertainty import gain
from clearwood.models.trees import DecisionTreeClassifier
from clearwood.models.wrappers import LogTargetRegressor
from clearwood.workflow import decisions
from clearwood.workflow.result import Contender
from clearwood.workflow.sample import Sample
from clearwood.workflow.scorecard import Judge
from clearwood.workflow.tree_size import fit_sized

MOST_ROWS_COMPARED = 40_000
VALIDATION_SHARE = 1 / 3

Progress = Callable[[str], None]


def within(progress: Progress, stage: str) -> Progress:
    """Report a stage now, and return the way to report the steps inside it."""
    progress(stage)
    return lambda step: progress(f"{stage}, {step}")


@dataclass(frozen=True)
class Fitted:
    """A model, and in words how its size and its family were chosen."""

    model: Any
    family: str
    sizing: str = ""
    comparison: tuple[Contender, ...] = ()
    winning: str = ""

    @property
    def choice(self) -> str:
        return f"{self.winning} {self.sizing}".strip()


@dataclass(frozen=True)
class Recipe:
    """estimators: the unfitted candidates by family, the easiest to read first.

    given: the settings that the user named; None for an estimator of theirs, which stays as it is.
    costs, interval, log_target: as in `train`. Each puts the chosen model inside a wrapper.
    """

    estimators: dict[str, Any]
    given: Collection[str] | None
    judge: Judge
    costs: Mapping[str, float] | None = None
    interval: float | None = None
    log_target: bool = False

    def fit(self, sample: Sample, progress: Progress) -> Fitted:
        """Choose and fit, with no other rows than these."""
        if len(self.estimators) == 1:
            return self._fit_family(next(iter(self.estimators)), sample, progress)
        compared = self._rows_that_choose(sample).at_most(MOST_ROWS_COMPARED)
        comparison, winning = self._compare(compared, progress)
        family = next(each.name for each in comparison if each.chosen)
        fitted = self._fit_family(family, sample, within(progress, family))
        return replace(fitted, comparison=comparison, winning=winning)

    def refit(self, earlier: Fitted, sample: Sample, progress: Progress) -> Fitted:
        """The family that was chosen earlier, on more rows."""
        fitted = self._fit_family(earlier.family, sample, progress)
        return replace(earlier, model=fitted.model, sizing=fitted.sizing)

    def _fit_family(self, family: str, sample: Sample, progress: Progress) -> Fitted:
        model, sizing = clone(self.estimators[family]), ""
        if sample.classifies and sample.y.n_unique() == 1:  # As in a fold of a tiny table.
            return Fitted(sample.fit(DecisionTreeClassifier()), family)
        is_wrapped = self.log_target or (self.costs, self.interval) != (None, None)
        settings = model.get_params(deep=False)
        if settings.get("pruning") in ("pre", "reduced_error"):
            if is_wrapped:
                raise ParameterError(
                    f"pruning={settings['pruning']} needs validation rows of its own, so it cannot "
                    "go with --cost, --interval or --log-target. Leave it out."
                )
            train, validation = sample.hold_out(VALIDATION_SHARE)
            train.fit(model, X_val=validation.X, y_val=validation.y)
            sizing = (
                f"It was grown on {len(train):,} rows and pruned by {len(validation):,} others."
            )
        elif family == "tree" and self.given is not None:
            rows, metric = self._rows_that_choose(sample), self.judge.deciding
            if self.log_target:
                rows, metric = rows.logarithmic(), METRICS["rmse"]
            model, sizing = fit_sized(model, rows, self.given, metric, progress)
        elif not is_wrapped and settings.get("callback", True) is None:
            model.callback = lambda iteration, _: progress(f"iteration {iteration}")
            sample.fit(model).set_params(callback=None)
        elif not is_wrapped:
            sample.fit(model)
        if is_wrapped:
            model = clone(model)
            model = (
                LogTargetRegressor(model, random_state=sample.seed) if self.log_target else model
            )
            model = sample.fit(decisions.wrap(model, sample, self.costs, self.interval))
        return Fitted(model, family, sizing)

    def _rows_that_choose(self, sample: Sample) -> Sample:
        if self.interval is None:
            return sample
        return sample.take(decisions.rows_for_choosing(sample, self.interval))

    def _compare(self, sample: Sample, progress: Progress) -> tuple[tuple[Contender, ...], str]:
        """Every family's scores on the same folds, and why one of them is chosen."""
        if not (splits := sample.folds()):
            raise DataError(
                "So few different rows, groups or times cannot compare models. Name one with "
                "--model."
            )
        folds: dict[str, list[Answers]] = {family: [] for family in self.estimators}
        plain = replace(self, costs=None, interval=None)  # Neither changes which family is best.
        for number, split in enumerate(splits, 1):
            train, test = map(sample.take, split)
            for family, own in folds.items():
                step = within(progress, f"comparing models in fold {number}, {family}")
                fitted = replace(plain, estimators={family: self.estimators[family]}).fit(
                    train, step
                )
                own.append(test.answers(fitted.model))

        metric, answers = self.judge.deciding, {name: pooled(own) for name, own in folds.items()}
        units = sample.take(np.concatenate([test for _, test in splits])).units
        best = max(answers, key=lambda family: metric.sign * metric(answers[family]))
        behind = {name: gain(metric, answers[best], own, units) for name, own in answers.items()}
        chosen = next(name for name, lag in behind.items() if not lag.value > lag.error)
        where = f"in cross-validation on {len(sample):,} rows"
        winning = f"The {chosen} model had the best {metric.words} {where}."
        if chosen != best:
            winning = (
                f"The {chosen} model is the easiest to read of those within one standard error of "
                f"the best {metric.words}, which {best} had {where}."
            )
        contenders = [self._contender(name, own, name == chosen) for name, own in folds.items()]
        return (*contenders, self._baseline(folds[best], sample)), winning

    def _contender(self, name: str, folds: list[Answers], is_chosen: bool) -> Contender:
        answers, headline = pooled(folds), self.judge.headline
        metrics = suitable_metrics(answers, self.judge.deciding)
        scores = {name: metric(answers) for name, metric in metrics.items()}
        spreads = {name: _spread(metric, folds) for name, metric in metrics.items()}
        shown = scores[headline.name], spreads[headline.name]
        return Contender(name, *shown, is_chosen, scores, spreads)

    def _baseline(self, folds: list[Answers], sample: Sample) -> Contender:
        scores, spreads, y = {}, {}, sample.y.to_numpy()
        for name, metric in suitable_metrics(folds[0], self.judge.deciding).items():
            plain = [baseline_answers(each, y, sample.weight, metric) for each in folds]
            scores[name], spreads[name] = metric(pooled(plain)), _spread(metric, plain)
        headline = self.judge.headline.name
        return Contender("baseline", scores[headline], spreads[headline], False, scores, spreads)


def _spread(metric: Metric, folds: list[Answers]) -> float:
    """The standard deviation over the folds in which the metric is defined."""
    scores = [score for score in map(metric, folds) if not np.isnan(score)]
    return float(np.std(scores or [0.0]))
