"""Boosting for classes and for numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from clearwood._types import Floats
from clearwood.models.boosting.model import BoostedTrees
from clearwood.models.raw_score import RawScoreClassifier, RawScoreRegressor


@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingClassifier(BoostedTrees, RawScoreClassifier):
    """Boosting for class labels. See docs/forests-and-boosting.md for the settings.

    loss: "log_loss", or a function from (class numbers, raw scores) to (gradient, hessian).
    """

    loss: Any = "log_loss"
    class_weight: Any = None

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(self._decision, self._staged_raw(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return map(self._probabilities, self._staged_raw(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        return map(self._likeliest, self._staged_raw(X))


@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingRegressor(BoostedTrees, RawScoreRegressor):
    """Boosting for a numeric target. See docs/forests-and-boosting.md for the settings.

    loss: "squared_error", "absolute_error", "huber", "quantile", "poisson", or a function from
        (targets, raw scores) to (gradient, hessian).
    quantile: the one to predict; or for "huber", the share of the residuals that is squared.
    """

    loss: Any = "squared_error"
    quantile: float | None = None

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """`predict` after each round."""
        return map(self._prediction, self._staged_raw(X))
