"""The term of one column, from its histogram: a penalised Newton step for all its cells at once.

Under the prior, a number's curve is a straight trend plus a random walk from range to range, and
categories lie independently around their mean. A change that is far too large for the column's
variance is a *jump*, and gets a variance of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from clearwood._jit import subroutine
from clearwood._types import Floats
from clearwood.models.additive.cells import Cells
from clearwood.models.additive.smoothing import (
    Fitted,
    Parabolas,
    Posterior,
    centre,
    next_prior,
    shrink,
    smooth_categories,
    smooth_walk,
)

SCRATCH_ROWS = 9
_TRIAL_Z_SQUARED = 7.0  # A change that stands out so far is tried as a jump.
_JUMP_EVIDENCE = 6.0  # What a jump must add, beyond the price of choosing its place.
_JUMP_ROWS = 5  # A jump must be known as well as the mean of so many rows: an outlier is no jump.


class Curve(NamedTuple):
    """One column's prior. For each cell, its change has the variance prior × spacing + jump.

    n_ranges: 0 for categories. direction: 1 or -1 if monotone. restraint: see `next_prior`.
    """

    n_ranges: int
    direction: int
    spacing: Floats
    trend: Floats
    jumps: Floats
    restraint: float
    n_rows: int


def column_prior(cells: Cells, weight: Floats) -> tuple[Floats, Floats]:
    """The `spacing` and the `trend` of a `Curve`."""
    spacing, trend = np.zeros(cells.size), np.zeros(cells.size)
    if not cells.n_ranges:
        return spacing + 1, trend
    if cells.n_ranges > 1:
        share = weight[:-1] / weight[:-1].sum()
        rank = np.cumsum(share) - share / 2
        gaps = np.diff(rank)
        # Half by rows and half by ranges, or a column that is mostly 0 would be stiff elsewhere.
        # They add up to 6, and such a walk strays from its mean by 1, as the categories do.
        spacing[:-2] = 3 * gaps / gaps.sum() + 3 / len(gaps)
        # The trend is nearly the value itself. The rank's part bends it for a long tail.
        low, high = cells.centres[np.searchsorted(np.cumsum(share), [0.005, 0.995])]
        value = _standardised(cells.centres.clip(low, high), share)
        trend[:-1] = _standardised(3 * value + _standardised(rank, share), share)
    return spacing, trend


def _standardised(values: Floats, weight: Floats) -> Floats:
    if values.min() == values.max():
        return np.zeros(len(values))
    values = values / np.abs(values).max()
    centred = values - weight @ values / weight.sum()
    return centred / (math.sqrt(weight @ centred**2 / weight.sum()) or 1)


@subroutine
def fit_curve(
    cells: Parabolas, curve: Curve, prior: float, values: Floats, variance: Floats, scratch: Floats
) -> Fitted:
    """Fill in a column's `values` and their `variance`. The scores of `cells` come centred."""
    size, total = len(values), centre(cells)[1]
    n_known, gap_score = curve.n_ranges or size, cells.score[size - 1]
    known = Parabolas(cells.precision[:n_known], cells.score[:n_known])
    out = Posterior(values, variance, Parabolas(scratch[0], scratch[1]))
    for cell in range(size):
        values[cell] = variance[cell] = 0.0

    fitted = Fitted(0.0, 0.0, prior or 1 / total)
    if centre(known)[1] > 0:
        fitted = _fit_with_jumps(known, curve, fitted.prior, out, scratch)
        if curve.n_ranges:
            _sampling_variance(known, variance, scratch)
        if curve.direction:
            _make_monotone(values[:n_known], known.precision, curve.direction, scratch)

    # The missing numbers differ from the others by one more number.
    share = cells.precision[size - 1] / total
    if not (curve.n_ranges and 0 < share < 1 - 1e-9):
        return fitted
    distance, spread, evidence = shrink(total * share * (1 - share), gap_score, curve.restraint)
    for cell in range(size):
        part = (cell == n_known) - share
        values[cell] += part * distance
        variance[cell] += part**2 * spread
    return Fitted(fitted.evidence + evidence, fitted.freedom + 1, fitted.prior)


@subroutine
def _fit_with_jumps(
    cells: Parabolas, curve: Curve, prior: float, out: Posterior, scratch: Floats
) -> Fitted:
    """Fit with the jumps so far, and try one more. It stays if the evidence rises enough."""
    size, jumps = len(cells.score), curve.jumps
    first = _fit(cells, curve, prior, out, scratch)
    least_precision = _JUMP_ROWS * centre(cells)[1] / curve.n_rows
    best, best_z_squared, best_variance = -1, _TRIAL_Z_SQUARED, 0.0
    for cell in range(size):
        precision, score = out.changes.precision[cell], out.changes.score[cell]
        if jumps[cell] or precision > least_precision:
            expected = 1 / precision - jumps[cell]  # The variance of the change, were it no jump.
            z_squared = (score / precision) ** 2 / expected
            likeliest = (z_squared - 1) * expected  # Tipping and Faul 2003, equation 20.
            if jumps[cell]:
                stays = expected > 0 and z_squared > _JUMP_EVIDENCE + _place_price(size) + 4
                jumps[cell] = likeliest if stays else 0.0
            elif z_squared > best_z_squared:
                best, best_z_squared, best_variance = cell, z_squared, likeliest

    without = _fit(cells, curve, first.prior, out, scratch)
    if best < 0:
        return without
    # Without a jump the walk has to be rough to follow it, so the trial starts from a smooth walk.
    jumps[best], trial = best_variance, Fitted(0.0, 0.0, without.prior / 4)
    for _ in range(4):
        trial = _fit(cells, curve, trial.prior, out, scratch)
    if trial.evidence > without.evidence + _JUMP_EVIDENCE:
        return trial
    jumps[best] = 0.0
    return _fit(cells, curve, without.prior, out, scratch)


@subroutine
def _place_price(n_places: int) -> float:
    return 2 * math.log(n_places)


@subroutine
def _fit(cells: Parabolas, curve: Curve, prior: float, out: Posterior, scratch: Floats) -> Fitted:
    """The centred posterior under one prior. It leaves the changes' variances in scratch[2]."""
    precision, score = cells
    size, total = len(score), centre(cells)[1]
    variance, evidence = scratch[2], 0.0
    for cell in range(size):
        variance[cell] = prior * curve.spacing[cell] + curve.jumps[cell]
        evidence -= _place_price(size) if curve.jumps[cell] else 0.0
    if curve.n_ranges:
        evidence -= smooth_walk(cells, variance, out)
    else:
        evidence -= smooth_categories(cells, variance, out)
    for cell in range(size):
        evidence += score[cell] * out.mean[cell]
        scratch[8, cell] = out.variance[cell]
        out.variance[cell] = max(out.variance[cell] - 1 / total, 0)  # Less the constant's.
    if curve.n_ranges > 2:
        evidence += _add_trend(cells, curve, variance, out, scratch)

    squares = freedom = changes_freedom = 0.0
    for cell in range(size):
        squares += curve.spacing[cell] * (prior * out.changes.score[cell]) ** 2
        changes_freedom += curve.spacing[cell] * prior * out.changes.precision[cell]
        freedom += precision[cell] * out.variance[cell]
    prior = next_prior(prior, squares, changes_freedom, total, curve.restraint)
    return Fitted(evidence, freedom, prior)


@subroutine
def _add_trend(
    cells: Parabolas, curve: Curve, variance: Floats, out: Posterior, scratch: Floats
) -> float:
    """Fit a slope to the part of the trend that the walk cannot follow. Returns its evidence."""
    size, trend = len(cells.score), curve.trend
    as_data = Parabolas(cells.precision, scratch[3][:size])
    followed = Posterior(scratch[4], scratch[5], Parabolas(scratch[6], scratch[7]))
    for cell in range(size):
        as_data.score[cell] = cells.precision[cell] * trend[cell]
    smooth_walk(as_data, variance, followed)
    precision = score = alone = 0.0
    for cell in range(size):
        precision += as_data.score[cell] * (trend[cell] - followed.mean[cell])
        score += cells.score[cell] * (trend[cell] - followed.mean[cell])
        alone += as_data.score[cell] * trend[cell]
    if precision < 1e-9 * alone:  # All that is left is rounding.
        return 0.0
    slope, slope_variance, evidence = shrink(precision, score, curve.restraint)
    for cell in range(size):
        rest, rest_of_change = trend[cell] - followed.mean[cell], followed.changes.score[cell]
        out.mean[cell] += slope * rest
        out.variance[cell] += slope_variance * rest**2
        out.changes.score[cell] -= slope * rest_of_change
        out.changes.precision[cell] -= slope_variance * rest_of_change**2
    return evidence


@subroutine
def _sampling_variance(cells: Parabolas, variance: Floats, scratch: Floats) -> None:
    """Keep of the walk's posterior variance only the part that comes from the noise in the rows.

    The rest is the roughness of a random walk from one cell to the next, which real curves lack, so
    bands with it are too wide. The part from noise is the rate at which more rows would lower it.
    """
    size, more = len(cells.score), 1e-3
    heavier = Parabolas(scratch[3][:size], cells.score)
    narrower = Posterior(scratch[4], scratch[5], Parabolas(scratch[6], scratch[7]))
    for cell in range(size):
        heavier.precision[cell] = (1 + more) * cells.precision[cell]
    smooth_walk(heavier, scratch[2], narrower)
    for cell in range(size):
        whole = scratch[8, cell]
        from_noise = (whole - narrower.variance[cell]) * (1 + more) / more
        variance[cell] = max(variance[cell] - (whole - from_noise), 0)


@subroutine
def _make_monotone(values: Floats, weight: Floats, direction: int, scratch: Floats) -> None:
    """The nearest values that never fall, or never rise: pool adjacent violators (Ayer 1955)."""
    size, means, weights, ends = len(values), scratch[0], scratch[1], scratch[2]
    top = -1
    for cell in range(size):
        mean, total = values[cell], weight[cell] + 1e-300
        while top >= 0 and direction * (mean - means[top]) < 0:
            total += weights[top]
            mean += (means[top] - mean) * (weights[top] / total)
            top -= 1
        top += 1
        means[top], weights[top], ends[top] = mean, total, cell
    pool = 0
    for cell in range(size):
        pool += cell > ends[pool]
        values[cell] = means[pool]
