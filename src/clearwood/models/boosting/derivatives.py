"""The weighted gradient and hessian of some rows, and their summed loss."""

import numpy as np

from clearwood._jit import kernel
from clearwood.losses import Array, LogisticLoss, Loss
from clearwood.tree.statistics import Floats


def summed_loss(loss: Loss, y: Array, raw: Floats, weight: Floats) -> float:
    with np.errstate(all="ignore"):
        return float((loss(y, raw) * weight).sum())


def differentiate(loss: Loss, y: Array, raw: Floats, weight: Floats, pairs: Floats) -> float:
    """Fill in `pairs`, (n_scores, n_rows, 2), with gradient and hessian. Returns the loss."""
    if isinstance(loss, LogisticLoss):
        # The commonest loss in one pass, but for exp and log, at which NumPy is the faster.
        odds = np.abs(raw)
        np.exp(np.negative(odds, out=odds), out=odds)
        return _logistic(y, raw, weight, odds, np.log1p(odds), pairs[0].reshape(-1))
    with np.errstate(all="ignore"):
        for lane, derivative in enumerate(loss.derivatives(y, raw)):
            np.multiply(derivative.T, weight, out=pairs[:, :, lane])
    return summed_loss(loss, y, raw, weight)


@kernel(fastmath={"reassoc"})
def _logistic(
    y: Array, raw: Floats, weight: Floats, odds: Floats, softplus: Floats, pairs: Floats
) -> float:
    """`LogisticLoss`, given the odds exp(-|f|) of the less likely class, and log(1 + odds)."""
    total = 0.0
    for row in range(len(y)):
        probability = (1.0 if raw[row] > 0 else odds[row]) / (1 + odds[row])
        pairs[np.uint64(2 * row)] = weight[row] * (probability - y[row])
        pairs[np.uint64(2 * row + 1)] = weight[row] * probability * (1 - probability)
        total += weight[row] * (abs(raw[row]) * ((raw[row] > 0) != y[row]) + softplus[row])
    return total
