"""The term of one column, from its histogram: a penalised Newton step for all its cells at once.

Near the present fit, the loss of the rows in a cell is a parabola in the cell's value f:

    loss = precision × f² / 2 − score × f

The penalty is a Gaussian prior. The values are a trend, slope × trend[cell], plus independent
*changes*: for a number, the change from each range to the next (a random walk); for categories,
each one's distance from their mean. The changes' variance is the one under which the histogram is
likeliest, so each column finds its own smoothness. A change that is far too large for that variance
is a *jump*, and gets a variance of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from clearwood._jit import inline, subroutine
from clearwood._types import Floats
from clearwood.models.additive.cells import Cells

K = np.array([0.5, 4.0, 0.5, 10.0, 2.0, 0.0, 0.0, 0.0])
OPT = {"uniform": 0.5, "value": 0.75, "ptrend": 1.0, "pu": 0.5}


class Smoothed(NamedTuple):
    """The posterior `mean` and `variance` of each cell's value.

    change_score, change_precision: the parabola of each change, with all other changes unknown.
    """

    mean: Floats
    variance: Floats
    change_score: Floats
    change_precision: Floats


def column_prior(cells: Cells, weight: Floats) -> tuple[Floats, Floats]:
    """For each cell, the variance of its change as a multiple of the column's, and its trend."""
    spacing, trend = np.zeros(cells.size), np.zeros(cells.size)
    if not cells.n_ranges:
        return spacing + 1, trend
    if cells.n_ranges > 1:
        share = weight[:-1] / weight[:-1].sum()
        rank = np.cumsum(share) - share / 2
        gaps = np.diff(rank)
        # A random walk whose changes' variances add up to 6 strays from its mean by 1.
        spacing[:-2] = 6 * ((1 - OPT["uniform"]) * gaps / gaps.sum() + OPT["uniform"] / len(gaps))
        low, high = cells.centres[np.searchsorted(np.cumsum(share), [0.005, 0.995])]
        value = _standardised(cells.centres.clip(low, high), share)
        mixed = OPT["value"] * value + (1 - OPT["value"]) * _standardised(rank, share)
        trend[:-1] = _standardised(mixed, share)
    return spacing, trend


def _standardised(values: Floats, weight: Floats) -> Floats:
    if values.min() == values.max():
        return np.zeros(len(values))
    values = values / np.abs(values).max()
    centred = values - weight @ values / weight.sum()
    return centred / (math.sqrt(weight @ centred**2 / weight.sum()) or 1)


@subroutine
def smooth_walk(precision: Floats, score: Floats, variance: Floats, out: Smoothed) -> float:
    """The posterior of a random walk, by a Kalman filter and smoother (Rauch et al. 1965).

    variance[cell] is that of the change to the next cell. Returns the logarithm of the factor by
    which the data narrow the prior, which is the price of the walk's freedom.
    """
    last = len(precision) - 1
    # Forwards: the parabola of each cell's value, from the cells up to it.
    seen_precision, seen_score = out.change_precision, out.change_score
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
    out.change_score[last] = out.change_precision[last] = 0.0
    for cell in range(last - 1, -1, -1):
        keep = 1 / (1 + variance[cell] * seen_precision[cell])
        carried_precision, carried_score = keep * seen_precision[cell], keep * seen_score[cell]
        out.change_score[cell] = carried_precision * mean - carried_score
        out.change_precision[cell] = carried_precision * (1 - carried_precision * spread)
        mean = keep * mean + variance[cell] * carried_score
        spread = keep * (keep * spread + variance[cell])
        out.mean[cell], out.variance[cell] = mean, spread
    return price


@subroutine
def smooth_categories(precision: Floats, score: Floats, variance: Floats, out: Smoothed) -> float:
    """As `smooth_walk`, for values that lie around one unknown mean (random effects)."""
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
        out.change_score[cell] = keep * score[cell] - carried_precision * mean
        out.change_precision[cell] = carried_precision * (1 - carried_precision / mean_precision)
        out.mean[cell] = mean + variance[cell] * out.change_score[cell]
        out.variance[cell] = keep * (keep / mean_precision + variance[cell])
    return price + math.log(narrowing * mean_precision / total)


@inline
def centre(precision: Floats, score: Floats) -> tuple[float, float]:
    """Take the best constant out of `score`. Returns it, and its precision."""
    total = summed = 0.0
    for cell in range(len(precision)):
        total += precision[cell]
        summed += score[cell]
    constant = summed / total if total > 0 else 0.0
    for cell in range(len(precision)):
        score[cell] -= constant * precision[cell]
    return constant, total


@inline
def shrink(precision: float, score: float, k: Floats) -> tuple[float, float, float]:
    """One number under its likeliest prior variance: its mean, its variance, and the evidence."""
    if not precision > 0:
        return 0.0, 0.0, 0.0
    z_squared = score * score / precision
    ratio = max(z_squared - 1, k[2])  # Of the prior's variance to the data's.
    kept = ratio / (1 + ratio)
    return kept * score / precision, kept / precision, kept * z_squared - math.log1p(ratio)


@inline
def next_variance(squares: float, freedom: float, total_precision: float, k: Floats) -> float:
    """MacKay's (1992) step towards the likeliest variance, with a small one counted in."""
    return (squares + k[0] * k[1] / total_precision) / (freedom + k[0])


@subroutine
def fit_curve(
    precision: Floats,
    score: Floats,
    is_ordered: bool,
    spacing: Floats,
    trend: Floats,
    prior: float,
    jumps: Floats,
    out: Smoothed,
    of_trend: Smoothed,
    scratch: Floats,
    k: Floats,
) -> tuple[float, float, float]:
    """Fill `out` with a centred curve. Returns its evidence and freedom, and the next `prior`.

    The evidence is twice the logarithm of how much likelier the histogram is with the curve than
    with a constant. The freedom is its effective number of parameters. It updates `jumps`.
    """
    size = len(precision)
    total = centre(precision, score)[1]
    if not total > 0:
        for cell in range(size):
            out.mean[cell] = out.variance[cell] = 0.0
        return 0.0, 0.0, prior
    variance, trend_score = scratch[:size], scratch[size : 2 * size]
    for cell in range(size):
        variance[cell] = prior * spacing[cell] + jumps[cell]
        trend_score[cell] = precision[cell] * trend[cell]
    if is_ordered:
        price = smooth_walk(precision, score, variance, out)
        smooth_walk(precision, trend_score, variance, of_trend)
    else:
        price = smooth_categories(precision, score, variance, out)
        smooth_categories(precision, trend_score, variance, of_trend)

    # The slope is fitted on the part of the trend that the changes cannot follow.
    evidence, slope_precision, slope_score = -price, 0.0, 0.0
    for cell in range(size):
        evidence += score[cell] * out.mean[cell]
        slope_precision += trend_score[cell] * (trend[cell] - of_trend.mean[cell])
        slope_score += score[cell] * (trend[cell] - of_trend.mean[cell])
    if slope_precision < 1e-9 * total or size < 3:
        slope_precision = 0.0
    slope, slope_variance, slope_evidence = shrink(slope_precision, slope_score, k)
    freedom = 0.0
    for cell in range(size):
        rest = trend[cell] - of_trend.mean[cell]
        out.mean[cell] += slope * rest
        out.variance[cell] = max(out.variance[cell] - 1 / total, 0) + slope_variance * rest**2
        out.change_score[cell] -= slope * of_trend.change_score[cell]
        out.change_precision[cell] -= slope_variance * of_trend.change_score[cell] ** 2
        freedom += precision[cell] * out.variance[cell]

    squares = changes_freedom = 0.0
    for cell in range(size):
        squares += spacing[cell] * (prior * out.change_score[cell]) ** 2
        changes_freedom += spacing[cell] * prior * out.change_precision[cell]
        if jumps[cell]:
            evidence -= 2 * math.log(size)  # The price of choosing its place.
    _find_jumps(out, jumps, k[3] + k[4] * math.log(size))
    return evidence + slope_evidence, freedom, next_variance(squares, changes_freedom, total, k)


@inline
def _find_jumps(smoothed: Smoothed, jumps: Floats, least_z_squared: float) -> None:
    """Keep the jumps that still stand out, and add the change that stands out most.

    Each gets its likeliest variance (Tipping and Faul 2003, equation 20).
    """
    best, best_z_squared, best_variance = -1, least_z_squared, 0.0
    for cell in range(len(jumps)):
        precision, score = smoothed.change_precision[cell], smoothed.change_score[cell]
        if jumps[cell] or score * score > least_z_squared * precision > 0:
            expected = 1 / precision - jumps[cell]  # The variance of the change, were it no jump.
            z_squared = (score / precision) ** 2 / expected
            variance = (z_squared - 1) * expected
            if jumps[cell]:
                jumps[cell] = variance if z_squared > least_z_squared and expected > 0 else 0.0
            elif z_squared > best_z_squared:
                best, best_z_squared, best_variance = cell, z_squared, variance
    if best >= 0:
        jumps[best] = best_variance
