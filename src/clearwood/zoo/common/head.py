"""The last layer of a classifier, fitted to features that do not change: a logistic regression.

Cross-validation chooses its penalty and calibrates it, so that no row has to be set aside.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from clearwood.losses import log_softmax
from clearwood.optim.quasi_newton import Point, lbfgs
from clearwood.splitting import Split, Splitter
from clearwood.zoo.base import Array
from clearwood.zoo.common.calibration import scale_for

_PENALTIES = (10, 1, 0.1, 0.01, 0.001)
_N_FOLDS = 5
_ENOUGH_HELD_OUT = 2000  # With so many rows in one fold, the others are not needed.
_MOST_STEPS, _TOLERANCE = 100, 1e-3


class Head(NamedTuple):
    """weights: (n_features + 1, n_classes), with the bias last.

    rows, logits: what cross-validation held out, and what was said of it.
    """

    weights: Array
    rows: Array
    logits: Array


@dataclass(frozen=True)
class Examples:
    """features: (n, n_features). labels, groups: (n,). Rows of one group stay together."""

    features: Array
    labels: Array
    groups: Array

    def take(self, rows: Array) -> Self:
        return type(self)(self.features[rows], self.labels[rows], self.groups[rows])

    def folds(self) -> list[Split]:
        return Splitter(len(self.labels), self.groups).folds(_N_FOLDS, 0, self.labels)

    def logits(self, weights: Array) -> Array:
        return self.features @ weights[:-1] + weights[-1]


def fit_head(examples: Examples, prior: Array) -> Head:
    """The penalty draws the weights to `prior`: zeros, or those of an earlier model."""
    folds = examples.folds()
    folds = folds[:1] if len(folds[0][1]) >= _ENOUGH_HELD_OUT else folds
    rows = np.concatenate([held for _, held in folds])
    labels = examples.labels[rows]
    paths = [(_path(examples.take(seen), prior), examples.take(held)) for seen, held in folds]
    logits = [
        np.vstack([held.logits(path[place]) for path, held in paths])
        for place in range(len(_PENALTIES))
    ]
    # A strong penalty makes the logits timid, which calibration mends. So it is judged after that.
    scales = [scale_for(each, labels) for each in logits]
    calibrated = np.array(logits) * np.reshape(scales, (-1, 1, 1))
    losses = -log_softmax(calibrated)[:, np.arange(len(rows)), labels]
    # The strongest penalty within one standard error of the best (Breiman et al. 1984).
    excess = losses - losses[losses.mean(axis=1).argmin()]
    place = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / len(rows) ** 0.5))
    return Head(scales[place] * _path(examples, prior, place + 1)[-1], rows, calibrated[place])


def cross_validated_logits(examples: Examples, prior: Array) -> Array:
    """Each row's logits by a head in whose weights, penalty and calibration it had no say."""
    logits = np.empty((len(examples.labels), prior.shape[1]))
    for seen, held in examples.folds():
        logits[held] = examples.take(held).logits(fit_head(examples.take(seen), prior).weights)
    return logits


def _path(examples: Examples, prior: Array, count: int = len(_PENALTIES)) -> list[Array]:
    """The weights for each of the first penalties. Each search starts where the last one ended.

    All features share one scale. Standardising each would magnify those that seldom fire.
    """
    mean = examples.features.mean(axis=0, dtype=np.float64)
    scale = (examples.features - mean).std() or 1.0
    # The bias is a feature as long as all the others together, so it is hardly penalised.
    constant = len(mean) ** 0.5
    design = np.pad((examples.features - mean) / scale, ((0, 0), (0, 1)), constant_values=constant)
    offsets, theta, path = examples.logits(prior), np.zeros(prior.shape), []
    for penalty in _PENALTIES[:count]:
        theta = _minimum(design, offsets, examples.labels, penalty, theta)
        slopes = theta[:-1] / scale
        path.append(prior + np.vstack([slopes, constant * theta[-1] - mean @ slopes]))
    return path


def _minimum(design: Array, offsets: Array, labels: Array, penalty: float, theta: Array) -> Array:
    """Of the mean cross-entropy of offsets + design @ theta, plus penalty · ‖theta‖² / 2."""
    truth = np.arange(len(labels)), labels

    def evaluate(theta: Array) -> Point:
        logs = log_softmax(offsets + design @ theta)
        errors = np.exp(logs)
        errors[truth] -= 1
        loss = -logs[truth].mean() + penalty * np.sum(theta**2) / 2
        return Point(theta, float(loss), design.T @ errors / len(labels) + penalty * theta)

    lowest = evaluate(theta)
    for lowest in islice(lbfgs(evaluate, lowest), _MOST_STEPS):  # noqa: B020
        if np.linalg.norm(lowest.gradient) < _TOLERANCE:
            break
    return lowest.theta
