"""Any loss as a parabola for each row, and the size of the noise around it."""

import numpy as np

from clearwood._threads import blocks
from clearwood._types import Floats, Indices
from clearwood.forms import Function
from clearwood.losses import Array, Loss, weighted_quantile

_LARGEST_STEP = 4.0  # Of a score that goes into exp, where a parabola soon stops being true.
_ROWS_AT_ONCE = 2**15
_SAMPLE_SIZE = 10_000


class Objective:
    """The loss of the training rows, and then of any validation rows.

    Raw scores are (n_scores, n_rows). `start` is the best constant for the training rows.
    """

    def __init__(self, loss: Loss, link: Function, y: Array, weight: Floats) -> None:
        self.loss, self.link, self.y, self.n_rows = loss, link, y, len(weight)
        self.is_of_classes = link in ("sigmoid", "softmax")
        self.start = np.atleast_1d(loss.best_constant(y[: len(weight)], weight))

    def losses(self, raw: Floats, rows: Indices) -> Floats:
        with np.errstate(all="ignore"):
            return self.loss(self.y[rows], _by_row(raw[:, rows]))

    def derivatives(self, raw: Floats, weight: Floats, freedom: float) -> tuple[Floats, float]:
        """The weighted gradient and hessian, (n_scores, n_rows, 2), and the dispersion.

        That is the gradients' variance per unit of hessian, such as the residuals' variance under
        the squared error. It says how much a fall of the loss means. `freedom` is the number of
        parameters that have been fitted to the rows.
        """
        derivatives = np.empty((*raw.shape, 2))
        if self.loss.smooth:
            for rows in blocks(len(weight), _ROWS_AT_ONCE if self.loss.by_row else len(weight)):
                own = self.y[rows], _by_row(raw[:, rows]), weight[rows]
                self.loss.differentiate(*own, derivatives[:, rows])
        else:
            derivatives[0, :, 0], derivatives[0, :, 1] = self._rounded_off(raw[0], weight)
        gradient, hessian = derivatives[..., 0], derivatives[..., 1]
        total = max(float(hessian.sum()), 1e-300)
        if self.is_of_classes:
            # The probabilities say what the variance is, so only the weights' scale is left.
            return derivatives, float(np.einsum("sr,r->", hessian, weight)) / total or 1.0
        n_rows = np.count_nonzero(weight)
        dispersion = float(np.einsum("sr,sr->", gradient, gradient)) / total
        dispersion *= n_rows / max(n_rows - freedom, n_rows / 10)
        # An exact fit leaves rounding errors, which are no measure for anything.
        least = (1e-10 * (np.ptp(raw) + abs(self.start[0]) / 100)) ** 2 * total / n_rows
        return derivatives, max(dispersion, least) or 1.0

    def _rounded_off(self, raw: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """The gradient of a loss with a kink, and a hessian that holds on average.

        That is the change of the gradient over a small distance (Powell 1991). It is shared out as
        in iteratively reweighted least squares, so that no cell is left without any.
        """
        distance = np.abs(raw - self.y)
        off = np.flatnonzero((distance > 0) & (weight > 0))
        if not len(off):
            return np.zeros(len(raw)), weight
        off = off[:: 1 + len(off) // _SAMPLE_SIZE]
        loss = self.loss.for_round(self.y[off], raw[off], weight[off])
        typical = weighted_quantile(distance[off], weight[off], 0.5)
        below, gradient, above = (
            weight * loss.derivatives(self.y, raw + shift)[0]
            for shift in (-typical / 2, 0, typical / 2)
        )
        shares = weight / np.maximum(distance, typical)
        return gradient, shares * ((above - below).sum() / typical / shares.sum() or 1)

    def trusted_share(self, change: Floats) -> float:
        """How much to take of the `change` of the raw scores that the parabolas ask for."""
        # Each class's parabola takes the other classes to stand still, so together they overshoot.
        # So does a hessian that only holds on average.
        most = 0.7 if self.link == "softmax" or not self.loss.smooth else 1.0
        if self.link == "identity":
            return most
        return min(most, _LARGEST_STEP / max(change.max(), -change.min(), 1e-300))


def _by_row(raw: Floats) -> Floats:
    return raw[0] if len(raw) == 1 else raw.T
