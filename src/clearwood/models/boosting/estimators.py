"""Boosting for classes and for numbers: each chooses a loss, and reads the raw score its way."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood import losses
from clearwood._checks import check_choice, check_number
from clearwood.base import Classifier, Regressor, Rows
from clearwood.errors import ParameterError
from clearwood.forms import Function
from clearwood.models.boosting.model import BoostedTrees
from clearwood.models.boosting.user_loss import UserDerivatives, UserRegressionLoss
from clearwood.tree.statistics import Floats

_FOR_NUMBERS = ("squared_error", "absolute_error", "huber", "quantile", "poisson")


@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingClassifier(BoostedTrees, Classifier):
    """Boosting for class labels. See docs/forests-and-boosting.md for the settings.

    loss: "log_loss", or a function from (class numbers, raw scores) to (gradient, hessian).
    """

    loss: Any = "log_loss"
    class_weight: Any = None

    def decision_function(self, X: Any) -> Floats:
        """The raw score: the log-odds of the second class, or with more classes one for each."""
        return _squeezed(self._raw(X))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return self._probabilities(self._raw(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest raw score. A tie goes to the first in `classes_`."""
        return self._likeliest(self._raw(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(_squeezed, self._staged_raw(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return map(self._probabilities, self._staged_raw(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        return map(self._likeliest, self._staged_raw(X))

    def _likeliest(self, raw: Floats) -> NDArray[Any]:
        codes = raw[:, 0] > 0 if len(self.classes_) == 2 else raw.argmax(axis=1)
        return self.classes_.take(codes.astype(np.intp))

    def _probabilities(self, raw: Floats) -> Floats:
        if len(self.classes_) == 2:
            return losses.sigmoid(raw * _BOTH_CLASSES)
        return losses.softmax(raw)

    @property
    def _link(self) -> Function:
        return "sigmoid" if len(self.classes_) == 2 else "softmax"

    def _make_loss(self, rows: Rows) -> losses.Loss:
        n_classes = len(self.classes_)
        loss = losses.SoftmaxLoss(n_classes) if n_classes > 2 else losses.LogisticLoss()
        if callable(self.loss):
            return UserDerivatives(self.loss, loss)
        check_choice("loss, unless it is a function,", self.loss, ("log_loss",))
        return loss


@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingRegressor(BoostedTrees, Regressor):
    """Boosting for a numeric target. See docs/forests-and-boosting.md for the settings.

    loss: "squared_error", "absolute_error", "huber", "quantile", "poisson", or a function from
        (targets, raw scores) to (gradient, hessian).
    quantile: the one to predict; or for "huber", the share of the residuals that is squared.
    """

    loss: Any = "squared_error"
    quantile: float | None = None

    def predict(self, X: Any) -> Floats:
        """The raw score or, under the Poisson loss, its exponential."""
        return self._prediction(self._raw(X))

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """`predict` after each round."""
        return map(self._prediction, self._staged_raw(X))

    def _prediction(self, raw: Floats) -> Floats:
        return np.exp(raw[:, 0]) if self._link == "exp" else raw[:, 0]

    @property
    def _link(self) -> Function:
        return self.link_

    def _make_loss(self, rows: Rows) -> losses.Loss:
        self.link_: Function = "exp" if self.loss == "poisson" else "identity"
        if callable(self.loss):
            return UserRegressionLoss(self.loss, losses.SquaredLoss())
        check_choice("loss, unless it is a function,", self.loss, _FOR_NUMBERS)
        check_number("quantile", self.quantile, above=0, below=1, optional=True)
        match self.loss:
            case "absolute_error":
                return losses.AbsoluteLoss()
            case "poisson":
                return losses.PoissonLoss()
            case "huber":
                median = np.array(losses.weighted_quantile(rows.y, rows.weight, 0.5))
                huber = losses.HuberLoss(0.0, self.quantile or 0.9)
                return huber.for_round(rows.y, median, rows.weight)
            case "quantile":
                if self.quantile is None:
                    raise ParameterError("loss='quantile' needs a quantile, such as quantile=0.9.")
                return losses.QuantileLoss(self.quantile)
        return losses.SquaredLoss()

    def state(self) -> dict[str, Any]:
        return super().state() | {"link": self.link_}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        check_choice("its link", state["link"], ("identity", "exp"))
        self.link_ = state["link"]


_BOTH_CLASSES = np.array([-1.0, 1.0])


def _squeezed(raw: Floats) -> Floats:
    return raw[:, 0] if raw.shape[1] == 1 else raw
