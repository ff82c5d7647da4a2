"""Fitting on the logarithm of a skewed target, and predicting in the target's own units."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from clearwood._types import Floats
from clearwood.base import Regressor
from clearwood.errors import DataError
from clearwood.forms import Form, Link
from clearwood.models.wrappers.examples import Examples
from clearwood.models.wrappers.wrapper import OutOfFold, Wrapper, finite, predictions_of
from clearwood.table.targets import numeric_targets

# exp(log(5)) can round to just below 5, which would put every rating of 5 outside its interval.
_OUTWARDS = {"lower": -1e-14, "upper": 1e-14}


@dataclass(repr=False, eq=False)
class LogTargetRegressor(Wrapper, Regressor):
    """A regressor of log(y), whose prediction is `smearing_` × exp(the inner prediction).

    The exponential of a mean logarithm is below the mean, so totals would be too low. Duan's (1983)
    smearing factor mends that: it is the mean of exp(residual). Here the residuals are out of fold,
    and each counts by the size of its prediction. That makes the held-out rows' total come right
    even where large rows scatter more than small ones, or the predictions are noisy themselves.

    cv: a number of folds, or (train, test) pairs of row numbers.
    """

    model: Any
    _: KW_ONLY
    cv: Any = 5
    random_state: Any = 0

    def fit_examples(self, examples: Examples) -> OutOfFold:
        targets = numeric_targets(np.where(examples.weight > 0, examples.y, 1))
        if len(rows := np.flatnonzero(targets <= 0)):
            raise DataError(
                f"A logarithm needs targets above 0, but y is {targets[rows[0]]:g} in row "
                f"{rows[0]} (counting from 0), and {len(rows):,} row(s) are 0 or less. Fit on the "
                "target as it is; for counts, boosting has loss='poisson'."
            )
        logs = np.log(targets)
        held_out = self._fit_inner(replace(examples, y=logs), self.cv)
        # One row that a linear model extrapolates wildly must not decide the factor.
        seen, weight = logs[held_out.rows], examples.weight[held_out.rows]
        plain = np.exp(np.clip(held_out.answers, seen.min(), seen.max()))
        self.smearing_ = float(weight @ np.exp(seen) / (weight @ plain))
        return held_out._replace(answers=self.smearing_ * plain)

    def _inner_target(self, name: str) -> str:
        return f"log({name})"

    def predict(self, X: Any) -> Floats:
        """The expected target, in its own units."""
        self.check_fitted()
        return self._converted(predictions_of(self.model_, X))

    def _converted(self, answers: Floats) -> Floats:
        return np.exp(answers + math.log(self.smearing_))

    @property
    def predict_interval(self) -> Any:
        """Around an `IntervalRegressor`: a function from X to its bounds in the target's units."""
        inner = getattr(self, "model_", self.model).predict_interval
        return lambda X: np.exp(inner(X) + list(_OUTWARDS.values()))

    def form(self) -> Form | None:
        inner = self._inner_form()
        return inner and Link(inner, "exp", shift=math.log(self.smearing_))

    def extra_forms(self) -> dict[str, Form]:
        """The inner model's bounds. They are quantiles, which need no smearing."""
        self.check_fitted()
        inner = self.model_.extra_forms() if self._wraps_ours else {}
        return {
            name: Link(form, "exp", shift=_OUTWARDS.get(name, 0.0)) for name, form in inner.items()
        }

    def _words(self) -> str:
        return (
            f"It was fitted to {self._inner_target(self.target_names_[0])}. The prediction is the "
            f"exponential of that times {self.smearing_:.4g}, which keeps totals right."
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def state(self) -> dict[str, Any]:
        return super().state() | {"smearing": self.smearing_}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.smearing_ = finite(state["smearing"])
        if self.smearing_ <= 0:
            raise ValueError("its smearing factor is not above 0")
