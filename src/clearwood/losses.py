"""Losses of a raw score, for boosting, linear models and networks.

A model produces a raw score f; `inverse_link` turns it into a mean or into probabilities. `y` has
shape (n,). So has f, except for softmax, where it is (n, n_classes) and `y` holds class numbers.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood.errors import DataError

Array = NDArray[Any]


@np.errstate(over="ignore")
def sigmoid(raw: Array) -> Array:
    """1 / (1 + exp(-f)). Where exp overflows, the result is still right: 0."""
    return np.reciprocal(1.0 + np.exp(-raw))


@kernel
def sigmoid_of_both(raw: Array, probabilities: Array) -> None:
    """Fill in each row's sigmoid(-f) and sigmoid(f). For one row, NumPy would take far longer."""
    for row in range(len(raw)):
        probabilities[row, 0] = 1 / (1 + np.exp(raw[row, 0]))
        probabilities[row, 1] = 1 / (1 + np.exp(-raw[row, 0]))


def log_softmax(raw: Array) -> Array:
    """f[i] - log(sum_j exp(f[j])) along the last axis."""
    # The shift cancels out and keeps exp from overflowing (Goodfellow et al. 2016, section 4.1).
    shifted = raw - raw.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def softmax(raw: Array) -> Array:
    """exp(f[i]) / sum_j exp(f[j]) along the last axis."""
    exponentials = np.exp(raw - raw.max(axis=-1, keepdims=True))
    exponentials /= exponentials.sum(axis=-1, keepdims=True)
    return exponentials


def weighted_quantile(values: Array, weight: Array, quantile: float) -> float:
    """A minimiser of the pinball loss. Where a whole interval minimises it, its middle."""
    order = np.argsort(values)
    cumulative = np.cumsum(weight[order])
    goal = quantile * cumulative[-1]
    low, high = np.searchsorted(cumulative, [goal * (1 - 1e-12), goal * (1 + 1e-12)])
    return float(values[order[low]] / 2 + values[order[min(high, len(order) - 1)]] / 2)


class Loss:
    """A loss per row, and its derivatives with respect to the raw score."""

    # False where the second derivative is zero on whole stretches, which rules out a Newton step.
    smooth: ClassVar[bool] = True
    # False for a user's function, which may not expect to be handed a few rows at a time.
    by_row: ClassVar[bool] = True

    def __call__(self, y: Array, raw: Array) -> Array:
        """The loss of each row, shape (n,)."""
        raise NotImplementedError

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        """The gradient and the diagonal of the hessian, each shaped like `raw`."""
        raise NotImplementedError

    def summed(self, y: Array, raw: Array, weight: Array) -> float:
        """The weighted sum of the rows' losses."""
        with np.errstate(all="ignore"):
            return float((self(y, raw) * weight).sum())

    def differentiate(self, y: Array, raw: Array, weight: Array, pairs: Array) -> float:
        """Fill `pairs`, (n_scores, n, 2), with the weighted `derivatives`. Returns `summed`."""
        with np.errstate(all="ignore"):
            for lane, derivative in enumerate(self.derivatives(y, raw)):
                np.multiply(derivative.T, weight, out=pairs[:, :, lane])
        return self.summed(y, raw, weight)

    def best_constant(self, y: Array, weight: Array) -> float | Array:
        """The one raw score with the least loss on all rows."""
        return float(np.average(y, weights=weight))

    def inverse_link(self, raw: Array) -> Array:
        """The prediction that a raw score stands for."""
        return raw

    def for_round(self, y: Array, raw: Array, weight: Array) -> "Loss":
        """The loss that the next round of boosting descends."""
        return self


class SquaredLoss(Loss):
    """(f - y)² / 2."""

    def __call__(self, y: Array, raw: Array) -> Array:
        return (raw - y) ** 2 / 2

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        return raw - y, np.ones_like(raw)


@dataclass
class QuantileLoss(Loss):
    """The pinball loss: q (y - f) where y is above f, and (1 - q) (f - y) where it is below."""

    quantile: float
    smooth = False

    def __call__(self, y: Array, raw: Array) -> Array:
        return (raw - y) * self.derivatives(y, raw)[0]

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        gradient = (1 - self.quantile) * (raw > y) - self.quantile * (raw < y)
        return gradient, np.zeros_like(raw)

    def best_constant(self, y: Array, weight: Array) -> float:
        return weighted_quantile(y, weight, self.quantile)


@dataclass
class AbsoluteLoss(QuantileLoss):
    """|f - y|: twice the pinball loss of the median."""

    quantile: float = 0.5

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        return np.sign(raw - y), np.zeros_like(raw)


@dataclass
class HuberLoss(Loss):
    """r² / 2 for a residual r within delta of 0, and delta (|r| - delta / 2) beyond."""

    delta: float
    quantile: float = 0.9
    smooth = False

    def __call__(self, y: Array, raw: Array) -> Array:
        distance = np.abs(raw - y)
        within = np.minimum(distance, self.delta)
        return within * (distance - within / 2)

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        residual = raw - y
        return np.clip(residual, -self.delta, self.delta), 1.0 * (np.abs(residual) <= self.delta)

    def best_constant(self, y: Array, weight: Array) -> float:
        # One step from the median towards the optimum (Friedman 2001, section 4.4).
        median = weighted_quantile(y, weight, 0.5)
        step = np.average(np.clip(y - median, -self.delta, self.delta), weights=weight)
        return median + float(step)

    def for_round(self, y: Array, raw: Array, weight: Array) -> Loss:
        # As the fit gets closer, delta follows a quantile of the residuals (the same section).
        off = raw != y
        if not off.any():
            return self
        delta = weighted_quantile(np.abs(raw - y)[off], weight[off], self.quantile)
        return HuberLoss(delta, self.quantile)


class PoissonLoss(Loss):
    """Half the Poisson deviance of the mean exp(f): exp(f) - y - y (f - log y)."""

    def __call__(self, y: Array, raw: Array) -> Array:
        return np.exp(raw) - y - y * (raw - np.log(np.where(y > 0, y, 1)))

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        mean = np.exp(raw)
        return mean - y, mean

    def best_constant(self, y: Array, weight: Array) -> float:
        if y.min() < 0 or y.max() == 0:
            raise DataError("The Poisson loss needs targets of 0 or more, and not all of them 0.")
        return float(np.log(np.average(y, weights=weight)))

    def inverse_link(self, raw: Array) -> Array:
        return np.exp(raw)


class LogisticLoss(Loss):
    """log(1 + exp(f)) - y f, for y of 0 or 1 and the log-odds f."""

    def __call__(self, y: Array, raw: Array) -> Array:
        # In this form exp never sees a positive number.
        return np.maximum(raw, 0) - y * raw + np.log1p(np.exp(-np.abs(raw)))

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        return _logistic_derivatives(y, raw, _lesser_odds(raw), 1.0)

    # The commonest loss is compiled, but for exp, where NumPy is faster.

    def summed(self, y: Array, raw: Array, weight: Array) -> float:
        return _logistic_sum(y, raw, weight, _lesser_odds(raw))

    def differentiate(self, y: Array, raw: Array, weight: Array, pairs: Array) -> float:
        _logistic_pairs(y, raw, weight, odds := _lesser_odds(raw), pairs[0].reshape(-1))
        return _logistic_sum(y, raw, weight, odds)

    def best_constant(self, y: Array, weight: Array) -> float:
        share = np.clip(np.average(y, weights=weight), 1e-15, 1 - 1e-15)
        return float(np.log(share / (1 - share)))

    def inverse_link(self, raw: Array) -> Array:
        return sigmoid(raw)


def _lesser_odds(raw: Array) -> Array:
    """exp(-|f|), the odds of the less likely class, which cannot overflow."""
    odds = np.asarray(np.abs(raw) * -1.0)
    return np.exp(odds, out=odds)


@inline
def _logistic_derivatives(y: Any, raw: Any, odds: Any, weight: Any) -> tuple[Any, Any]:
    """w (p - y) and w p (1 - p) for p = sigmoid(f): of arrays, or in a kernel of one row."""
    probability = np.maximum(odds, raw > 0) / (1 + odds)  # The numerator is 1 where f > 0.
    return weight * (probability - y), weight * probability * (1 - probability)


@kernel(fastmath={"reassoc"})
def _logistic_pairs(y: Array, raw: Array, weight: Array, odds: Array, pairs: Array) -> None:
    for row in range(len(y)):
        gradient, hessian = _logistic_derivatives(y[row], raw[row], odds[row], weight[row])
        pairs[np.uint64(2 * row)], pairs[np.uint64(2 * row + 1)] = gradient, hessian


@kernel
def _logistic_sum(y: Array, raw: Array, weight: Array, odds: Array) -> float:
    """The sum of w (log(1 + odds) + |f| where f has the wrong sign).

    Logarithms are slow, so rows of weight 1 share one: that of the product of their 1 + odds.
    """
    total, product = 0.0, 1.0
    for row in range(len(y)):
        total += weight[row] * abs(raw[row]) * ((raw[row] > 0) != y[row])
        product *= 1 + odds[row] * (weight[row] == 1)
        if (weight[row] != 1) & (weight[row] != 0):
            total += weight[row] * np.log1p(odds[row])
        if product > 1e300:
            total, product = total + np.log(product), 1.0
    return total + np.log(product)


@dataclass
class SoftmaxLoss(Loss):
    """The cross-entropy -log softmax(f)[y]."""

    n_classes: int

    def __call__(self, y: Array, raw: Array) -> Array:
        return -log_softmax(raw)[np.arange(len(y)), y]

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        gradient = softmax(raw)
        hessian = gradient * (1 - gradient)
        gradient[np.arange(len(y)), y] -= 1
        return gradient, hessian

    def best_constant(self, y: Array, weight: Array) -> Array:
        shares = np.bincount(y, weight, self.n_classes) / weight.sum()
        return np.log(np.maximum(shares, 1e-15))

    def inverse_link(self, raw: Array) -> Array:
        return softmax(raw)
