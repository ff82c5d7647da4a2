"""One sweep of backfitting: each term in turn is fitted to what the others leave over.

    the term's histogram of gradient and hessian → its new values → each row's score and gradient

Within a sweep the loss is taken to be its parabola, so a row's gradient follows from its hessian.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import kernel, subroutine
from clearwood._types import Floats, Indices
from clearwood.models.additive.curves import Curve, fit_curve
from clearwood.models.additive.smoothing import Parabolas, centre
from clearwood.models.additive.surfaces import SIDE, Shapes, Surface, fit_surface

Codes = NDArray[np.uint16]

_FAR_MORE = 4.0  # Times the common dispersion.


class Design(NamedTuple):
    """The table as the kernels read it.

    fine, coarse: each row's cell in each feature, for curves and for surfaces.
    n_ranges, monotone: for each feature. spacing, trend: `column_prior`, feature after feature.
    restraint: see `next_prior`. n_rows: in training.
    """

    fine: Codes
    coarse: NDArray[np.uint8]
    n_ranges: Indices
    monotone: Indices
    spacing: Floats
    trend: Floats
    shapes: Shapes
    restraint: float
    n_rows: int
    may_have_outliers: bool


class Layout(NamedTuple):
    """The terms: a curve for each feature, and then the pairs.

    features: (n_terms, 2), the second -1 for a curve. starts: each term's first cell, and the end.
    """

    features: Indices
    starts: Indices
    is_kept: NDArray[np.bool_]


class Estimates(NamedTuple):
    """What is known of the terms. Each array has a leading axis for the scores.

    For each cell: its `values`, their `variance`, the `precision` of its rows alone, and in
    `memory` a curve's jumps or a surface's coefficients. For each term: see `Fitted`.
    """

    values: Floats
    variance: Floats
    precision: Floats
    memory: Floats
    prior: Floats
    evidence: Floats
    freedom: Floats


@kernel
def sweep(
    design: Design,
    layout: Layout,
    estimates: Estimates,
    which: int,
    derivatives: Floats,
    dispersion: float,
    change: Floats,
    codes: Codes,
    scratch: Floats,
) -> float:
    """Refit the terms of score number `which`. Returns the change of the constant.

    derivatives: each row's gradient and hessian, side by side.
    change: gets the change of each row's score. codes, scratch: room to work in.
    """
    constant = 0.0
    for term in range(len(layout.features)):
        if not layout.is_kept[term]:
            continue
        first, second = layout.features[term, 0], layout.features[term, 1]
        own = slice(layout.starts[term], layout.starts[term + 1])
        values, variance = estimates.values[which][own], estimates.variance[which][own]
        memory, prior = estimates.memory[which][own], estimates.prior[which, term]
        size = len(values)
        cells = Parabolas(estimates.precision[which][own], scratch[-1][:size])
        steps, sums = scratch[-2][:size], scratch[-3][: 2 * size]

        # The parabola of each cell, as if the term were not there.
        _find_cells(design, first, second, codes)
        _sum_by_cell(codes, derivatives, sums)
        noise = scratch[0][:size]
        _noise_by_cell(design, codes, derivatives, sums, dispersion, noise, scratch[1])
        for cell in range(size):
            cells.precision[cell] = sums[2 * cell + 1] / noise[cell]
            cells.score[cell] = cells.precision[cell] * values[cell] - sums[2 * cell] / noise[cell]
            steps[cell] = -values[cell]
        total = centre(cells)[1]
        if not total > 1e-6 * design.restraint:  # Such as for a class without rows.
            continue

        if second < 0:
            curve = Curve(
                design.n_ranges[first],
                design.monotone[first],
                design.spacing[own],
                design.trend[own],
                memory,
                design.restraint,
                design.n_rows,
            )
            fitted = fit_curve(cells, curve, prior, values, variance, scratch)
        else:
            surface = Surface(design.shapes, first, second, memory, design.restraint)
            fitted = fit_surface(cells, surface, prior or 1 / total, values, variance, scratch)
        estimates.evidence[which, term] = fitted.evidence
        estimates.freedom[which, term] = fitted.freedom
        estimates.prior[which, term] = fitted.prior

        # With the term's change goes the Newton step of the constant.
        gradient = hessian = 0.0
        for cell in range(size):
            steps[cell] += values[cell]
            gradient += sums[2 * cell] + steps[cell] * sums[2 * cell + 1]
            hessian += sums[2 * cell + 1]
        constant -= gradient / hessian
        for cell in range(size):
            steps[cell] -= gradient / hessian
        for row in range(len(codes)):
            step = steps[codes[row]]
            derivatives[np.uint64(2 * row)] += step * derivatives[np.uint64(2 * row + 1)]
            change[row] += step
    return constant


@subroutine
def _find_cells(design: Design, first: int, second: int, codes: Codes) -> None:
    """Each row's cell in a term."""
    fine, major, minor = design.fine[first], design.coarse[first], design.coarse[second]
    if second < 0:
        for row in range(len(codes)):
            codes[row] = fine[row]
    else:
        for row in range(len(codes)):
            codes[row] = major[row] * SIDE + minor[row]


@subroutine
def _sum_by_cell(codes: Codes, derivatives: Floats, sums: Floats) -> None:
    """The histogram of one term. The engine's is of whole tables, in columns of 256 cells."""
    for lane in range(len(sums)):
        sums[lane] = 0.0
    for row in range(len(codes)):
        at, beside = np.uint64(2 * codes[row]), np.uint64(2 * codes[row] + 1)
        # Both are read before either is written, so that one instruction adds the two.
        gradient = sums[at] + derivatives[np.uint64(2 * row)]
        hessian = sums[beside] + derivatives[np.uint64(2 * row + 1)]
        sums[at], sums[beside] = gradient, hessian


@subroutine
def _noise_by_cell(
    design: Design,
    codes: Codes,
    derivatives: Floats,
    sums: Floats,
    dispersion: float,
    noise: Floats,
    means: Floats,
) -> None:
    """The dispersion in each cell: the common one, unless its own rows scatter far more.

    One outlier would otherwise pass for a large effect of its whole cell.
    """
    for cell in range(len(noise)):
        noise[cell], means[cell] = 0.0, sums[2 * cell] / (sums[2 * cell + 1] or 1.0)
    if design.may_have_outliers:
        for row in range(len(codes)):
            gradient, hessian = derivatives[np.uint64(2 * row)], derivatives[np.uint64(2 * row + 1)]
            noise[codes[row]] += (gradient - hessian * means[codes[row]]) ** 2
    for cell in range(len(noise)):
        noise[cell] = max(dispersion, noise[cell] / (sums[2 * cell + 1] or 1.0) / _FAR_MORE)


@kernel
def add_terms(
    design: Design, layout: Layout, terms: Indices, values: Floats, raw: Floats, codes: Codes
) -> None:
    """Add some terms' `values` to the rows' scores."""
    for term in terms:
        _find_cells(design, layout.features[term, 0], layout.features[term, 1], codes)
        for which in range(len(raw)):
            own, scores = values[which][layout.starts[term] :], raw[which]
            for row in range(len(codes)):
                scores[row] += own[codes[row]]
