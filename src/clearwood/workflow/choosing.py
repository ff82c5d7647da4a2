"""From rows to a model, with every choice that this takes: its family, and a tree's size."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearwood.base import clone
from clearwood.errors import DataError
from clearwood.models.trees import DecisionTreeClassifier
from clearwood.workflow.result import Contender
from clearwood.workflow.sample import Sample
from clearwood.workflow.tree_size import SIZE_SETTINGS, fit_sized

MOST_ROWS_COMPARED = 40_000
VALIDATION_SHARE = 1 / 3

Progress = Callable[[str], None]


def within(progress: Progress, stage: str) -> Progress:
    """Report a stage now, and return the way to report the steps inside it."""
    progress(stage)
    return lambda step: progress(f"{stage}, {step}")


@dataclass(frozen=True)
class Fitted:
    """A model, how its size was chosen, and the comparison of families on `n_compared` rows."""

    model: Any
    family: str
    sizing: str = ""
    comparison: tuple[Contender, ...] = ()
    n_compared: int = 0

    @property
    def choice(self) -> str:
        if not self.comparison:
            return self.sizing
        won = f"The {self.family} model did best in cross-validation on {self.n_compared:,} rows."
        return f"{won} {self.sizing}".strip()


@dataclass(frozen=True)
class Recipe:
    """estimators: the unfitted candidates by family. given: the settings that the user named."""

    estimators: dict[str, Any]
    given: Collection[str]

    def fit(self, sample: Sample, progress: Progress) -> Fitted:
        """Choose and fit, with no other rows than these."""
        if len(self.estimators) == 1:
            return self.fit_family(next(iter(self.estimators)), sample, progress)
        compared = sample.at_most(MOST_ROWS_COMPARED)
        comparison = self._compare(compared, progress)
        family = next(each.name for each in comparison if each.chosen)
        fitted = self.fit_family(family, sample, within(progress, family))
        return replace(fitted, comparison=comparison, n_compared=len(compared))

    def refit(self, earlier: Fitted, sample: Sample, progress: Progress) -> Fitted:
        """The family that was chosen earlier, on more rows."""
        fitted = self.fit_family(earlier.family, sample, progress)
        return replace(earlier, model=fitted.model, sizing=fitted.sizing)

    def fit_family(self, family: str, sample: Sample, progress: Progress) -> Fitted:
        model = clone(self.estimators[family])
        if sample.classifies and sample.y.n_unique() == 1:  # As in a fold of a tiny table.
            return Fitted(DecisionTreeClassifier().fit(sample.X, sample.y), family)
        if getattr(model, "pruning", None) in ("pre", "reduced_error"):
            train, validation = sample.hold_out(VALIDATION_SHARE)
            model.fit(train.X, train.y, X_val=validation.X, y_val=validation.y)
            choice = (
                f"It was grown on {len(train):,} rows and pruned by {len(validation):,} others."
            )
            return Fitted(model, family, choice)
        if family == "tree" and "ccp_alpha" not in self.given:
            is_capped = not any(name in self.given for name in SIZE_SETTINGS)
            model, choice = fit_sized(model, sample, is_capped, progress)
            return Fitted(model, family, choice)
        if getattr(model, "callback", True) is None:
            model.callback = lambda iteration, _: progress(f"iteration {iteration}")
            return Fitted(model.fit(sample.X, sample.y).set_params(callback=None), family)
        return Fitted(model.fit(sample.X, sample.y), family)

    def _compare(self, sample: Sample, progress: Progress) -> tuple[Contender, ...]:
        """Every family's score on the same folds. A tie goes to the one that is easier to read."""
        if len(sample.originals) < 2:
            raise DataError("So few different rows cannot compare models. Name one with --model.")
        # A small fold's own variance is a poor measure, and may be 0.
        unit = 1 if sample.classifies else sample.misses(sample.plain_answer).mean() or 1
        scores: dict[str, list[float]] = {name: [] for name in (*self.estimators, "baseline")}
        for number, split in enumerate(sample.folds(), 1):
            train, test = map(sample.take, split)
            for family, own in scores.items():
                predicted = sample.plain_answer
                if family != "baseline":
                    step = within(progress, f"comparing models in fold {number}, {family}")
                    predicted = self.fit_family(family, train, step).model.predict(test.X)
                own.append(1 - test.misses(predicted).mean() / unit)
        best = max(self.estimators, key=lambda family: round(np.mean(scores[family]), 9))
        return tuple(
            Contender(name, float(np.mean(own)), float(np.std(own)), name == best)
            for name, own in scores.items()
        )
