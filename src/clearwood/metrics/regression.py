"""Metrics of predicted numbers. With several outputs, each is the mean over the outputs."""

from typing import Any

import numpy as np

from clearwood.metrics.inputs import Array, numbers, paired, undefined


def mean_squared_error(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The mean of (y - ŷ)²."""
    _, residual, share = _residuals(y_true, y_pred, sample_weight)
    return float(np.average(residual**2, axis=0, weights=share).mean())


def mean_absolute_error(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The mean of |y - ŷ|."""
    _, residual, share = _residuals(y_true, y_pred, sample_weight)
    return float(np.average(np.abs(residual), axis=0, weights=share).mean())


def r2_score(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """1 - mean((y - ŷ)²) / variance(y): 1 for a perfect fit, 0 for always giving the mean."""
    truth, residual, share = _residuals(y_true, y_pred, sample_weight)
    if len(truth) == 1:
        undefined("R² is undefined, since one row has no variance. The result is NaN.")
        return np.nan
    # Measured from one of its values, a constant target has a variance of exactly 0.
    truth = truth - truth[share.argmax()]
    variance, error = share @ (truth - share @ truth) ** 2, share @ residual**2
    if not variance.all():
        undefined(
            "R² is undefined, since y_true is the same in every row. It counts as 1 if every "
            "prediction is exact, and as 0 otherwise."
        )
    unexplained = np.divide(error, variance, out=1.0 * (error > 0), where=variance > 0)
    return float(1 - unexplained.mean())


def _residuals(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
    truth, predicted, share = paired(y_true, y_pred, sample_weight)
    truth = numbers(truth, "y_true")
    return truth, truth - numbers(predicted, "y_pred"), share
