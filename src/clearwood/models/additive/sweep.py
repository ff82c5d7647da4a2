"""One sweep of backfitting: each term in turn is fitted to what the others leave over.

    the term's histogram of gradient and hessian → its new values → each row's score and gradient

Within a sweep the loss is taken to be its parabola, so a row's gradient follows from its hessian.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, subroutine
from clearwood._types import Floats, Indices
from clearwood.models.additive.curves import Smoothed, centre, fit_curve, shrink
from clearwood.models.additive.surfaces import AREA, SIDE, Shapes, fit_surface, promise

Codes = NDArray[np.uint16]


class Design(NamedTuple):
    """The table as the kernels read it.

    fine, coarse: each row's cell in each feature, for curves and for surfaces.
    n_ranges, monotone: for each feature. spacing, trend: `column_prior`, feature after feature.
    """

    fine: Codes
    coarse: NDArray[np.uint8]
    n_ranges: Indices
    monotone: Indices
    spacing: Floats
    trend: Floats
    shapes: Shapes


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
    `memory` a curve's jumps or a surface's coefficients. For each term: see `fit_curve`.
    """

    values: Floats
    variance: Floats
    precision: Floats
    memory: Floats
    prior: Floats
    evidence: Floats
    freedom: Floats


@subroutine
def _find_cells(design: Design, first: int, second: int, cells: Codes) -> None:
    fine, major, minor = design.fine[first], design.coarse[first], design.coarse[second]
    if second < 0:
        for row in range(len(cells)):
            cells[row] = fine[row]
    else:
        for row in range(len(cells)):
            cells[row] = major[row] * SIDE + minor[row]


@subroutine
def _parabolas(
    cells: Codes,
    derivatives: Floats,
    dispersion: float,
    precision: Floats,
    score: Floats,
    sums: Floats,
) -> None:
    """Each cell's parabola around its present value, from the histogram of its rows."""
    for at in range(2 * len(precision)):
        sums[at] = 0.0
    for row in range(len(cells)):
        at = np.uint64(2 * cells[row])
        gradient = sums[at] + derivatives[np.uint64(2 * row)]
        hessian = sums[at + np.uint64(1)] + derivatives[np.uint64(2 * row + 1)]
        sums[at], sums[at + np.uint64(1)] = gradient, hessian
    for cell in range(len(precision)):
        score[cell], precision[cell] = -sums[2 * cell] / dispersion, sums[2 * cell + 1] / dispersion


@kernel
def sweep(
    design: Design,
    layout: Layout,
    estimates: Estimates,
    which: int,
    derivatives: Floats,
    dispersion: float,
    change: Floats,
    cells: Codes,
    scratch: Floats,
    k: Floats,
) -> float:
    """Refit the terms of score number `which`. Returns the change of the constant.

    derivatives: each row's gradient and hessian, side by side.
    change: gets the change of each row's score.
    """
    constant = 0.0
    for term in range(len(layout.features)):
        if not layout.is_kept[term]:
            continue
        first, second = layout.features[term, 0], layout.features[term, 1]
        own = slice(layout.starts[term], layout.starts[term + 1])
        values, precision = estimates.values[which][own], estimates.precision[which][own]
        variance, memory = estimates.variance[which][own], estimates.memory[which][own]
        size, prior = len(values), estimates.prior[which, term]
        score, fitted, rest = scratch[0][:size], scratch[1][:size], scratch[2]

        _find_cells(design, first, second, cells)
        _parabolas(cells, derivatives, dispersion, precision, score, rest)
        for cell in range(size):
            score[cell] += precision[cell] * values[cell]
        level, total = centre(precision, score)
        if not total > 0:
            continue
        if second >= 0:
            evidence, freedom, prior = fit_surface(
                precision,
                score,
                design.shapes,
                first,
                second,
                prior,
                memory,
                fitted,
                variance,
                rest,
                k,
            )
        else:
            out = Smoothed(fitted, variance, scratch[3], scratch[4])
            of_trend = Smoothed(scratch[5], scratch[6], scratch[7], scratch[8])
            n_ranges = design.n_ranges[first]
            known = n_ranges or size
            gap_score = score[size - 1]
            for _ in range(2):
                evidence, freedom, prior = fit_curve(
                    precision[:known],
                    score[:known],
                    n_ranges > 0,
                    design.spacing[own],
                    design.trend[own],
                    prior or k[5] / total + 1 / total,
                    memory[:known],
                    out,
                    of_trend,
                    rest,
                    k,
                )
            if design.monotone[first]:
                _make_monotone(fitted[:known], precision, design.monotone[first], rest)
            if n_ranges:
                evidence += _fit_gap(precision[known], gap_score, total, fitted, variance, k)
        estimates.evidence[which, term], estimates.freedom[which, term] = evidence, freedom
        estimates.prior[which, term] = prior

        steps = score
        for cell in range(size):
            steps[cell] = level + fitted[cell] - values[cell]
            values[cell] = fitted[cell]
        for row in range(len(cells)):
            step = steps[cells[row]]
            derivatives[np.uint64(2 * row)] += step * derivatives[np.uint64(2 * row + 1)]
            change[row] += step
        constant += level
    return constant


@inline
def _fit_gap(
    precision: float, score: float, total: float, mean: Floats, variance: Floats, k: Floats
) -> float:
    """Set the last cell, of missing numbers, apart from the others. Returns the evidence for it."""
    share = precision / total
    distance, spread, evidence = shrink(
        precision * (1 - share) if share < 1 - 1e-9 else 0.0, score, k
    )
    for cell in range(len(mean) - 1):
        mean[cell] -= share * distance
        variance[cell] += share**2 * spread
    mean[-1], variance[-1] = (1 - share) * distance, (1 - share) ** 2 * spread
    return evidence


@subroutine
def _make_monotone(values: Floats, weight: Floats, direction: int, scratch: Floats) -> None:
    """The nearest values that never fall, or never rise: pool adjacent violators (Ayer 1955)."""
    size = len(values)
    means, weights, ends = scratch[:size], scratch[size : 2 * size], scratch[2 * size : 3 * size]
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


@kernel
def rate_pairs(
    design: Design,
    pairs: Indices,
    derivatives: Floats,
    dispersion: float,
    cells: Codes,
    scratch: Floats,
    evidence: Floats,
    prior: Floats,
) -> None:
    """The `promise` of each of the `pairs` for one score."""
    precision, score = scratch[0][:AREA], scratch[1][:AREA]
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        _find_cells(design, first, second, cells)
        _parabolas(cells, derivatives, dispersion, precision, score, scratch[2])
        evidence[pair], prior[pair] = promise(
            precision, score, design.shapes, first, second, scratch[2]
        )


@kernel
def add_terms(
    design: Design, layout: Layout, terms: Indices, values: Floats, raw: Floats, cells: Codes
) -> None:
    """Add some terms' `values` to the rows' scores."""
    for term in terms:
        _find_cells(design, layout.features[term, 0], layout.features[term, 1], cells)
        for which in range(len(raw)):
            own, scores = values[which][layout.starts[term] :], raw[which]
            for row in range(len(cells)):
                scores[row] += own[cells[row]]
