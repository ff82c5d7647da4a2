"""What boosting and additive models share: they descend a loss to build up a raw score.

The setting `loss` becomes a `Loss` here, and the raw score becomes a prediction.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood import losses
from clearwood._checks import check_choice, check_number
from clearwood._types import Floats, Indices
from clearwood.base import Classifier, Regressor
from clearwood.errors import ParameterError
from clearwood.forms import Function
from clearwood.models.user_loss import UserDerivatives, UserRegressionLoss
from clearwood.table.encode import column_position
from clearwood.table.schema import Schema

_FOR_NUMBERS = ("squared_error", "absolute_error", "huber", "quantile", "poisson")


def classification_loss(setting: Any, n_classes: int) -> losses.Loss:
    loss = losses.SoftmaxLoss(n_classes) if n_classes > 2 else losses.LogisticLoss()
    if callable(setting):
        return UserDerivatives(setting, loss)
    check_choice("loss, unless it is a function,", setting, ("log_loss",))
    return loss


def regression_loss(setting: Any, quantile: float | None, y: Floats, weight: Floats) -> losses.Loss:
    if callable(setting):
        return UserRegressionLoss(setting, losses.SquaredLoss())
    check_choice("loss, unless it is a function,", setting, _FOR_NUMBERS)
    check_number("quantile", quantile, above=0, below=1, optional=True)
    match setting:
        case "absolute_error":
            return losses.AbsoluteLoss()
        case "poisson":
            return losses.PoissonLoss()
        case "huber":
            median = np.array(losses.weighted_quantile(y, weight, 0.5))
            return losses.HuberLoss(0.0, quantile or 0.9).for_round(y, median, weight)
        case "quantile":
            if quantile is None:
                raise ParameterError("loss='quantile' needs a quantile, such as quantile=0.9.")
            return losses.QuantileLoss(quantile)
    return losses.SquaredLoss()


def regression_link(setting: Any) -> Function:
    return "exp" if setting == "poisson" else "identity"


def monotone_directions(given: Any, schema: Schema, n_scores: int) -> Indices:
    """The setting `monotonic_cst` as 1, -1 or 0 for each feature."""
    names, directions = schema.names, np.zeros(len(schema.features), np.intp)
    if given is None:
        return directions
    if not isinstance(given, Mapping):
        if np.ndim(given) != 1 or len(given) != len(names):
            raise ParameterError(
                f"monotonic_cst must be a dict by column, or have {len(names)} entries."
            )
        given = dict(enumerate(given))
    for column, direction in given.items():
        place = column_position(column, names, "monotonic_cst")
        if direction not in (-1, 0, 1):
            raise ParameterError(f"monotonic_cst takes 1, -1 and 0, not {direction!r}.")
        if direction and schema.columns[place].is_categorical:
            raise ParameterError(
                f"monotonic_cst names {names[place]!r}, but categories have no order."
            )
        directions[place] = direction
    if directions.any() and n_scores > 1:
        raise ParameterError("monotonic_cst has no meaning with more than two classes.")
    return directions


class RawScoreClassifier(Classifier):
    """A subclass supplies `_raw`: (n_rows, 1) for two classes, and else (n_rows, n_classes)."""

    def decision_function(self, X: Any) -> Floats:
        """The raw score: the log-odds of the second class, or with more classes one for each."""
        return self._decision(self._raw(X))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return self._probabilities(self._raw(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest raw score. A tie goes to the first in `classes_`."""
        return self._likeliest(self._raw(X))

    def _raw(self, X: Any) -> Floats:
        raise NotImplementedError

    @property
    def _link(self) -> Function:
        return "sigmoid" if len(self.classes_) == 2 else "softmax"

    def _decision(self, raw: Floats) -> Floats:
        return raw[:, 0] if raw.shape[1] == 1 else raw

    def _probabilities(self, raw: Floats) -> Floats:
        if len(self.classes_) != 2:
            return losses.softmax(raw)
        losses.sigmoid_of_both(raw, probabilities := np.empty((len(raw), 2)))
        return probabilities

    def _likeliest(self, raw: Floats) -> NDArray[Any]:
        codes = raw[:, 0] > 0 if len(self.classes_) == 2 else raw.argmax(axis=1)
        return self.classes_.take(codes.astype(np.intp))


class RawScoreRegressor(Regressor):
    """A subclass supplies `_raw`, (n_rows, 1), and its `fit` sets `link_` by `regression_link`."""

    link_: Function

    def predict(self, X: Any) -> Floats:
        """The raw score or, under the Poisson loss, its exponential."""
        return self._prediction(self._raw(X))

    def _raw(self, X: Any) -> Floats:
        raise NotImplementedError

    @property
    def _link(self) -> Function:
        return self.link_

    def _prediction(self, raw: Floats) -> Floats:
        return np.exp(raw[:, 0]) if self.link_ == "exp" else raw[:, 0]

    def state(self) -> dict[str, Any]:
        return super().state() | {"link": self.link_}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        check_choice("its link", state["link"], ("identity", "exp"))
        self.link_ = state["link"]
