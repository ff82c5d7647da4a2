"""From rows to a model, with every choice that this takes: its family, and a tree's size."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearwood.base import clone
from clearwood.errors import DataError, ParameterError
from clearwood.metrics.answers import Answers, pooled
from clearwood.metrics.registry import METRICS
from clearwood.metrics.uncertainty import gain
from clearwood.models.trees import DecisionTreeClassifier
from clearwood.models.wrappers import LogTargetRegressor
from clearwood.splitting import Split
from clearwood.workflow import decisions
from clearwood.workflow.comparison import contenders
from clearwood.workflow.result import Contender, Search
from clearwood.workflow.sample import Sample
from clearwood.workflow.scorecard import Judge
from clearwood.workflow.tree_size import fit_sized

MOST_ROWS_COMPARED = 40_000
# On a table of more rows, `best` would take minutes. So it compares on fewer folds, and gives the
# two slow families these settings.
MANY_ROWS, FOLDS_OF_MANY_ROWS = 100_000, 2
_FOR_MANY_ROWS: dict[str, dict[str, Any]] = {
    "forest": {"n_estimators": 50},
    "boosting": {"tol": 0.004},
}
VALIDATION_SHARE = 1 / 3

Progress = Callable[[str], None]


def within(progress: Progress, stage: str) -> Progress:
    """Report a stage now, and return the way to report the steps inside it."""
    progress(stage)
    return lambda step: progress(f"{stage}, {step}")


@dataclass(frozen=True)
class Fitted:
    """A model, and in words how its size and its family were chosen.

    estimator: what it was before it was sized, wrapped and fitted.
    """

    model: Any
    family: str
    sizing: str = ""
    comparison: tuple[Contender, ...] = ()
    winning: str = ""
    estimator: Any = None
    search: Search | None = None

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
            return self.fit_estimator(*next(iter(self.estimators.items())), sample, progress)
        is_large = len(sample) > MANY_ROWS
        recipe = self._hurried() if is_large else self
        compared = self.rows_that_choose(sample).at_most(MOST_ROWS_COMPARED)
        splits = compared.folds()[-FOLDS_OF_MANY_ROWS if is_large else 0 :]
        comparison, winning = recipe.compare(compared, splits, progress)
        family = next(each.name for each in comparison if each.chosen)
        estimator = recipe.estimators[family]
        if repr(estimator) != repr(self.estimators[family]):
            winning += f" Its settings save time on so many rows: --model {family} may do better."
        fitted = self.fit_estimator(family, estimator, sample, within(progress, family))
        return replace(fitted, comparison=comparison, winning=winning)

    def _hurried(self) -> "Recipe":
        estimators = {name: clone(estimator) for name, estimator in self.estimators.items()}
        for family, estimator in estimators.items():
            settings = _FOR_MANY_ROWS.get(family, {})
            free = settings.keys() - set(self.given or ())
            estimator.set_params(**{name: settings[name] for name in free})
        return replace(self, estimators=estimators)

    def refit(self, earlier: Fitted, sample: Sample, progress: Progress) -> Fitted:
        """What was chosen earlier, on more rows."""
        fitted = self.fit_estimator(earlier.family, earlier.estimator, sample, progress)
        return replace(earlier, model=fitted.model, sizing=fitted.sizing)

    @property
    def is_wrapped(self) -> bool:
        return self.log_target or (self.costs, self.interval) != (None, None)

    def fit_estimator(
        self, family: str, estimator: Any, sample: Sample, progress: Progress
    ) -> Fitted:
        """A copy of one estimator: sized if it is a tree, wrapped and fitted."""
        model, sizing, is_wrapped = clone(estimator), "", self.is_wrapped
        if sample.classifies and sample.y.n_unique() == 1:  # As in a fold of a tiny table.
            return Fitted(sample.fit(DecisionTreeClassifier()), family, estimator=estimator)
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
            rows, metric = self.rows_that_choose(sample), self.judge.deciding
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
        return Fitted(model, family, sizing, estimator=estimator)

    def rows_that_choose(self, sample: Sample) -> Sample:
        if self.interval is None:
            return sample
        return sample.take(decisions.rows_for_choosing(sample, self.interval))

    def compare(
        self, sample: Sample, splits: list[Split], progress: Progress
    ) -> tuple[tuple[Contender, ...], str]:
        """Every family's scores on the same folds, and why one of them is chosen."""
        if not splits:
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
                fitted = plain.fit_estimator(family, self.estimators[family], train, step)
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
        table = contenders(folds, chosen, self.judge, sample.y.to_numpy(), sample.weight)
        return table, winning
