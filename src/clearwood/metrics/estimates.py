"""The formula of each named metric. It gives the value, and each row's influence on it.

A row's influence is the derivative of the value with respect to the logarithm of its weight: about
what the value would gain if the row counted twice. `uncertainty` makes intervals out of it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clearwood.losses import PoissonLoss, QuantileLoss
from clearwood.metrics.answers import Answers
from clearwood.metrics.inputs import Array

# For log-loss, no probability counts as less than this, so that no one row makes it infinite.
CLIP = 1e-6


class Estimate(NamedTuple):
    """value: NaN where it is undefined on these rows. influence: (n,), and sums to 0."""

    value: float
    influence: Array


def ratio(above: Array, below: Any, weight: Array) -> Estimate:
    """Σ weight · above / Σ weight · below. With `below` of 1, that is a mean."""
    total = float(np.sum(weight * below))
    if total == 0:
        return Estimate(np.nan, np.zeros(len(weight)))
    value = float(np.sum(weight * above)) / total
    return Estimate(value, weight * (above - value * below) / total)


def accuracy(answers: Answers) -> Estimate:
    """The share of rows whose class is predicted."""
    return ratio(answers.true_codes == answers.predicted_codes, 1, answers.weight)


def balanced_accuracy(answers: Answers) -> Estimate:
    """The mean over the classes of their recall."""
    codes, hits = answers.true_codes + 1, answers.true_codes == answers.predicted_codes
    totals = np.bincount(codes, answers.weight)
    # With every class given the same weight, this is plain accuracy.
    share = answers.weight / np.where(totals > 0, totals, 1)[codes]
    recalls, n_classes = np.bincount(codes, share * hits), np.count_nonzero(totals)
    return Estimate(float(recalls.sum() / n_classes), share * (hits - recalls[codes]) / n_classes)


def f1(answers: Answers) -> Estimate:
    """2 hits / (predicted + actual)."""

    def of_class(code: int) -> Estimate:
        actual, claimed = answers.true_codes == code, answers.predicted_codes == code
        return ratio(2.0 * (actual & claimed), 1.0 * actual + claimed, answers.weight)

    return _of_positive_or_mean(answers, of_class)


def log_loss(answers: Answers) -> Estimate:
    """The mean of -log(the probability of the true class, or `CLIP` if that is more)."""
    return ratio(-np.log(np.maximum(_of_true_class(answers), CLIP)), 1, answers.weight)


def brier(answers: Answers) -> Estimate:
    """The mean of Σ (probability - [it is that class])². Of two classes, only one is counted."""
    given = _probabilities(answers)
    squares = np.einsum("nk,nk->n", given, given) - 2 * _of_true_class(answers) + 1
    return ratio(squares / 2 if given.shape[1] == 2 else squares, 1, answers.weight)


def roc_auc(answers: Answers) -> Estimate:
    """The chance that a positive row ranks above a negative one."""
    return _of_ranking(answers, area_under_roc)


def average_precision(answers: Answers) -> Estimate:
    """The mean, over the positive rows, of the precision among the rows that rank as high."""
    return _of_ranking(answers, _area_under_precision)


def r2(answers: Answers) -> Estimate:
    """1 - the mean squared error / the variance. A constant target gives 1 if exact, else 0."""
    # Measured from one of its values, a constant target has a variance of exactly 0.
    truth, errors = answers.truth - answers.truth[0], (answers.truth - answers.predicted) ** 2
    deviations = (truth - np.average(truth, weights=answers.weight)) ** 2
    left, influence = ratio(errors, deviations, answers.weight)
    return Estimate(float(not errors.any()) if np.isnan(left) else 1 - left, -influence)


def rmse(answers: Answers) -> Estimate:
    """The root of the mean squared error."""
    mean, influence = ratio((answers.truth - answers.predicted) ** 2, 1, answers.weight)
    return Estimate(mean**0.5, influence / (2 * mean**0.5 or 1))


def mae(answers: Answers) -> Estimate:
    """The mean absolute error."""
    return ratio(np.abs(answers.truth - answers.predicted), 1, answers.weight)


def pinball(answers: Answers, quantile: float) -> Estimate:
    """The mean loss of a predicted quantile."""
    return ratio(QuantileLoss(quantile)(answers.truth, answers.predicted), 1, answers.weight)


def poisson(answers: Answers) -> Estimate:
    """The mean Poisson deviance, with a predicted count of at least `CLIP`."""
    raw = np.log(np.maximum(answers.predicted, CLIP))
    return ratio(2 * PoissonLoss()(answers.truth, raw), 1, answers.weight)


def area_under_roc(is_positive: Array, scores: Array, weight: Array) -> Estimate:
    """A tie counts half. The influence is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    rank = np.unique(scores, return_inverse=True)[1]
    share = weight / np.where(is_positive, weight @ is_positive, weight @ ~is_positive)
    positives, negatives = (np.bincount(rank, share * side) for side in (is_positive, ~is_positive))
    negatives_below = np.cumsum(negatives) - negatives / 2
    positives_above = 1 - np.cumsum(positives) + positives / 2
    area = float(positives @ negatives_below / (positives.sum() * negatives.sum()))
    pairs_won = np.where(is_positive, negatives_below[rank], positives_above[rank])
    return Estimate(area, share * (pairs_won - area))


def _area_under_precision(is_positive: Array, scores: Array, weight: Array) -> Estimate:
    rank = np.unique(-scores, return_inverse=True)[1]
    share = weight / (weight @ is_positive)
    found = np.bincount(rank, share * is_positive)
    flagged = np.maximum(np.bincount(rank, share).cumsum(), 1e-300)
    precision = found.cumsum() / flagged
    area = float(found @ precision)

    def from_here_on(values: Array) -> Array:
        return values[::-1].cumsum()[::-1][rank]

    # A row moves the precision at every cut-off that flags it. A positive one also adds a term.
    moved = is_positive * from_here_on(found / flagged) - from_here_on(found * precision / flagged)
    return Estimate(area, share * (moved + is_positive * (precision[rank] - area)))


def _of_ranking(answers: Answers, area: Callable[[Array, Array, Array], Estimate]) -> Estimate:
    def of_class(code: int) -> Estimate:
        is_positive, weight = answers.true_codes == code, answers.weight
        if not (weight @ is_positive and weight @ ~is_positive):
            return Estimate(np.nan, np.zeros(len(weight)))
        return area(is_positive, _probabilities(answers)[:, code], weight)

    return _of_positive_or_mean(answers, of_class)


def _of_positive_or_mean(answers: Answers, of_class: Callable[[int], Estimate]) -> Estimate:
    """The positive class's estimate, or else the mean over the classes for which it is defined."""
    if answers.positive_code is not None:
        return of_class(answers.positive_code)
    assert answers.classes is not None
    values, influence = [], np.zeros(len(answers))
    for estimate in map(of_class, range(len(answers.classes))):
        if not np.isnan(estimate.value):
            values.append(estimate.value)
            influence += estimate.influence
    return Estimate(float(np.mean(values)) if values else np.nan, influence / max(len(values), 1))


def _probabilities(answers: Answers) -> Array:
    assert answers.probabilities is not None
    return answers.probabilities


def _of_true_class(answers: Answers) -> Array:
    codes, probabilities = answers.true_codes, _probabilities(answers)
    starts = np.arange(0, probabilities.size, probabilities.shape[1])
    return np.where(codes >= 0, probabilities.take(starts + codes), 0)
