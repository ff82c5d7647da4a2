"""A correction of probabilities that keeps their order: softmax(scale × log p + shift).

For two classes this is Platt's (1999) logistic regression on the log-odds. For more it is
temperature scaling (Guo et al. 2017) with a shift for each class, which undoes class weights.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.forms import Form, Link, through
from clearwood.losses import log_softmax, softmax
from clearwood.optim.quasi_newton import Point, lbfgs

# The inverse variance of a normal prior, centred on no correction. It keeps the fit finite where
# the held-out rows are told apart without a mistake.
_PRIOR_PRECISION = 0.2
_MOST_STEPS, _TOLERANCE = 200, 1e-7


def scores_of(probabilities: Floats) -> Floats:
    """Scores whose softmax gives the probabilities. For two classes: 0 and the log-odds."""
    if probabilities.shape[1] != 2:
        return through("log", probabilities)
    return np.column_stack([np.zeros(len(probabilities)), through("logit", probabilities)])


class Scaling(NamedTuple):
    """scale: above 0. shift: (n_classes,)."""

    scale: float
    shift: Floats

    def of(self, scores: Floats) -> Floats:
        return self.scale * scores + self.shift

    def probabilities(self, uncorrected: Floats) -> Floats:
        return softmax(self.of(scores_of(uncorrected)))

    def around(self, inner: Form) -> Link:
        """The form of the corrected probabilities."""
        if len(self.shift) == 2:
            shift = float(self.shift[1] - self.shift[0])
            return Link(Link(inner, "logit"), "sigmoid", self.scale, shift)
        return Link(Link(inner, "log"), "softmax", self.scale, self.shift)


def summed_log_loss(scores: Floats, codes: Indices, weight: Floats) -> float:
    return float(-weight @ log_softmax(scores)[np.arange(len(codes)), codes])


def fit_scaling(scores: Floats, codes: Indices, weight: Floats) -> Scaling:
    """The scaling with the least log-loss. The search is over log(scale) and the shifts."""
    rows = np.arange(len(codes))
    total = max(float(weight.sum()), 1.0)

    def scaling_at(theta: Floats) -> Scaling:
        return Scaling(float(np.exp(min(theta[0], 50))), theta[1:])

    def evaluate(theta: Floats) -> Point:
        scaling = scaling_at(theta)
        logs = log_softmax(scaling.of(scores))
        errors = np.exp(logs)  # The derivative of a row's loss by each of its scores.
        errors[rows, codes] -= 1
        errors *= weight[:, None]
        gradient = np.array([scaling.scale * np.sum(errors * scores), *errors.sum(axis=0)])
        loss = -weight @ logs[rows, codes] + _PRIOR_PRECISION * (theta @ theta) / 2
        return Point(theta, float(loss) / total, (gradient + _PRIOR_PRECISION * theta) / total)

    lowest = start = evaluate(np.zeros(1 + scores.shape[1]))
    for lowest in islice(lbfgs(evaluate, start), _MOST_STEPS):
        if np.abs(lowest.gradient).max() < _TOLERANCE:
            break
    return scaling_at(lowest.theta)
