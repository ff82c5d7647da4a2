"""Temperature scaling (Guo et al. 2017): one factor for all logits, which changes no prediction."""

import numpy as np

from clearwood.losses import softmax
from clearwood.zoo.base import Array

_WIDEST, _HALVINGS = 1000.0, 20


def scale_for(logits: Array, labels: Array) -> float:
    """The factor that gives held-out logits (n, n_classes) the least cross-entropy.

    A few rows may all be right by luck, and the best factor would then be infinite. So the labels
    are smoothed, as Platt's (1999) are, by as much as if 2 of n + 4 were wrong.
    """
    logits = logits.astype(np.float64)
    n_rows, n_classes = logits.shape
    doubt = 2 / (n_rows + 4)
    targets = np.full(logits.shape, doubt / (n_classes - 1))
    targets[np.arange(n_rows), labels] = 1 - doubt
    # The loss is convex in the factor, so bisection finds where its slope is 0.
    low, high = 1 / _WIDEST, _WIDEST
    for _ in range(_HALVINGS):
        scale = (low * high) ** 0.5
        slope = np.sum((softmax(scale * logits) - targets) * logits)
        low, high = (scale, high) if slope < 0 else (low, scale)
    return scale
