"""Gaussian priors on parabolas: what both curves and surfaces are fitted with.

Near the present fit, the loss of the rows in a cell is a parabola in the cell's value f:

    loss = precision × f² / 2 − score × f

A Gaussian prior adds another parabola, so the best values solve a linear system, and the same
system gives their variances. The prior's own variance is the one under which the rows are
likeliest (empirical Bayes), so that each term finds its own smoothness.
"""

import math
from typing import NamedTuple

from clearwood._jit import inline, subroutine
from clearwood._types import Floats

# A variance is estimated as if half a degree of freedom more had been seen, with an effect of two
# standard errors. Without that, a weak term would get a variance of exactly 0 and never recover.
_EXTRA_FREEDOM, _EXTRA_SQUARES = 0.5, 2.0


class Parabolas(NamedTuple):
    """One for each cell of a term."""

    precision: Floats
    score: Floats


class Posterior(NamedTuple):
    """The `mean` and `variance` of each cell's value.

    changes: the parabola of each of the prior's independent changes, while all are unknown.
    """

    mean: Floats
    variance: Floats
    changes: Parabolas


class Fitted(NamedTuple):
    """What fitting a term says of it.

    evidence: twice the logarithm of how much likelier the rows are with the term than without.
    freedom: its effective number of parameters. prior: the variance for its next fit.
    """

    evidence: float
    freedom: float
    prior: float


@subroutine
def smooth_walk(cells: Parabolas, variance: Floats, out: Posterior) -> float:
    """The posterior of a random walk, by a Kalman filter and smoother (Rauch et al. 1965).

    variance[cell] is that of the change to the next cell. Returns the logarithm of the factor by
    which the data narrow the prior, which is the price of the walk's freedom.
    """
    precision, score = cells
    last = len(precision) - 1
    # Forwards: the parabola of each cell's value, from the cells up to it.
    seen_precision, seen_score = out.changes
    carried_precision = carried_score = total = price = 0.0
    narrowing = 1.0
    for cell in range(last + 1):
        seen_precision[cell] = carried_precision + precision[cell]
        seen_score[cell] = carried_score + score[cell]
        total += precision[cell]
        if cell < last:
            widening = 1 + variance[cell] * seen_precision[cell]
            carried_precision = seen_precision[cell] / widening
            carried_score = seen_score[cell] / widening
            narrowing *= widening
            if narrowing > 1e100:  # One logarithm for many cells.
                price, narrowing = price + math.log(narrowing), 1.0
    price += math.log(narrowing * seen_precision[last] / total)

    # Backwards: each cell takes in what the later cells know.
    mean, spread = seen_score[last] / seen_precision[last], 1 / seen_precision[last]
    out.mean[last], out.variance[last] = mean, spread
    out.changes.score[last] = out.changes.precision[last] = 0.0
    for cell in range(last - 1, -1, -1):
        keep = 1 / (1 + variance[cell] * seen_precision[cell])
        carried_precision, carried_score = keep * seen_precision[cell], keep * seen_score[cell]
        out.changes.score[cell] = carried_precision * mean - carried_score
        out.changes.precision[cell] = carried_precision * (1 - carried_precision * spread)
        mean = keep * mean + variance[cell] * carried_score
        spread = keep * (keep * spread + variance[cell])
        out.mean[cell], out.variance[cell] = mean, spread
    return price


@subroutine
def smooth_categories(cells: Parabolas, variance: Floats, out: Posterior) -> float:
    """As `smooth_walk`, for values that lie around one unknown mean (random effects)."""
    precision, score = cells
    mean_precision = mean_score = total = price = 0.0
    narrowing = 1.0
    for cell in range(len(precision)):
        widening = 1 + variance[cell] * precision[cell]
        mean_precision += precision[cell] / widening
        mean_score += score[cell] / widening
        total += precision[cell]
        narrowing *= widening
        if narrowing > 1e100:
            price, narrowing = price + math.log(narrowing), 1.0
    mean = mean_score / mean_precision
    for cell in range(len(precision)):
        keep = 1 / (1 + variance[cell] * precision[cell])
        carried_precision = keep * precision[cell]
        out.changes.score[cell] = keep * score[cell] - carried_precision * mean
        out.changes.precision[cell] = carried_precision * (1 - carried_precision / mean_precision)
        out.mean[cell] = mean + variance[cell] * out.changes.score[cell]
        out.variance[cell] = keep * (keep / mean_precision + variance[cell])
    return price + math.log(narrowing * mean_precision / total)


@subroutine
def centre(cells: Parabolas) -> tuple[float, float]:
    """Take the best constant out of the scores. Returns it, and its precision."""
    precision, score = cells
    total = summed = 0.0
    for cell in range(len(precision)):
        total += precision[cell]
        summed += score[cell]
    constant = summed / total if total > 0 else 0.0
    for cell in range(len(precision)):
        score[cell] -= constant * precision[cell]
    return constant, total


@inline
def next_prior(
    prior: float, squares: float, freedom: float, precision: float, restraint: float
) -> float:
    """A step towards the likeliest variance: squared effects per degree of freedom (MacKay 1992).

    precision: of all rows together. restraint: the rate of an exponential prior on the variance's
        root (Simpson et al. 2017). It keeps a term finite where it parts the classes perfectly.
    """
    extra_freedom = _EXTRA_FREEDOM + restraint * math.sqrt(prior)
    return (squares + _EXTRA_SQUARES / precision) / (freedom + extra_freedom)


@subroutine
def shrink(precision: float, score: float, restraint: float) -> tuple[float, float, float]:
    """One number, with a prior variance of its own: its mean, its variance, and the evidence."""
    if not precision > 0:
        return 0.0, 0.0, 0.0
    prior = (score / precision) ** 2 + 1 / precision
    for _ in range(6):
        variance = prior / (1 + prior * precision)
        prior = next_prior(
            prior, (variance * score) ** 2, variance * precision, 2 * precision, restraint
        )
    variance = prior / (1 + prior * precision)
    return variance * score, variance, variance * score * score - math.log1p(prior * precision)
