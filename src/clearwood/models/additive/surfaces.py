"""The term of a pair of columns: a penalised Newton step for all the cells of its table.

Each column has *shapes*: the eigenvectors of its curve's prior, from a slope to fine wiggles, each
with a variance. A surface is a sum of products of one shape of each column,

    value[a, b] = sum over i, j of shapes[a, i] × coefficient[i, j] × other shapes[b, j]

and a coefficient's prior variance is the product of its shapes' variances, times one number for the
pair (a tensor product smooth; Wood 2006). No shape is constant, so a surface holds only what two
curves cannot. All arrays have SIDE cells a side, of which a column may leave some empty.
"""

import math
from typing import NamedTuple

import numpy as np

from clearwood._jit import inline, subroutine
from clearwood._types import Floats
from clearwood.models.additive.cells import Grid
from clearwood.models.additive.curves import OPT, centre, column_prior, next_variance

SIDE = 16
AREA = SIDE * SIDE
_ITERATIONS = 3


class Shapes(NamedTuple):
    """For each feature: `values` (cell, shape), their `squares`, the `transposed` of both, and each
    shape's `variance`."""

    values: Floats
    transposed: Floats
    squares: Floats
    transposed_squares: Floats
    variance: Floats


def column_shapes(grid: Grid) -> Shapes:
    covariance, share = np.zeros((len(grid.cells), SIDE, SIDE)), np.zeros((len(grid.cells), SIDE))
    for feature, (cells, weight) in enumerate(zip(grid.cells, grid.weight, strict=True)):
        spacing, trend = column_prior(cells, weight)
        own = np.eye(cells.size)
        if cells.n_ranges:
            walked = np.cumsum(spacing[:-1]) - spacing[:-1]
            walk = np.minimum.outer(walked, walked)
            known = weight[:-1] / (weight[:-1].sum() or 1)
            walk += known @ walk @ known - walk @ known - (walk @ known)[:, None]
            own[:-1, :-1] = walk + OPT["ptrend"] * np.outer(trend[:-1], trend[:-1])
        covariance[feature, : cells.size, : cells.size] = own
        share[feature, : cells.size] = weight / weight.sum()
    # Centred and orthogonal under the rows' weights.
    centring, root = np.eye(SIDE) - share[:, None, :], np.sqrt(share)
    covariance = centring @ covariance @ centring.swapaxes(1, 2)
    variance, vectors = np.linalg.eigh(root[:, :, None] * covariance * root[:, None, :])
    is_used = variance > 1e-9
    variance = np.where(is_used, variance, 0)
    inverse_root = np.divide(1, root, out=np.zeros_like(root), where=root > 0)
    values = inverse_root[:, :, None] * vectors * is_used[:, None, :]
    variance /= np.maximum(variance.sum(axis=1, keepdims=True), 1e-9)
    transposed = values.swapaxes(1, 2).copy()
    flat = (each.reshape(-1, AREA) for each in (values, transposed, values**2, transposed**2))
    return Shapes(*flat, variance)


@inline
def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    for row in range(SIDE):
        for column in range(SIDE):
            total = 0.0
            for inner in range(SIDE):
                total += left[row * SIDE + inner] * right[inner * SIDE + column]
            out[row * SIDE + column] = total


@subroutine
def _between(left: Floats, middle: Floats, right: Floats, out: Floats, scratch: Floats) -> None:
    """out = left @ middle @ right. `out` may be `middle`."""
    _multiply(left, middle, scratch)
    _multiply(scratch, right, out)


@subroutine
def fit_surface(
    precision: Floats,
    score: Floats,
    shapes: Shapes,
    first: int,
    second: int,
    prior: float,
    coefficients: Floats,
    mean: Floats,
    variance: Floats,
    scratch: Floats,
    k: Floats,
) -> tuple[float, float, float]:
    """As `fit_curve`. It moves `coefficients` towards the optimum by conjugate gradients.

    If the columns were independent, so would the coefficients be. That case gives the
    preconditioner, and the variances.
    """
    total = centre(precision, score)[1]
    penalty, spread = scratch[:AREA], scratch[AREA : 2 * AREA]
    residual, direction = scratch[2 * AREA : 3 * AREA], scratch[3 * AREA : 4 * AREA]
    curved, product = scratch[4 * AREA : 5 * AREA], scratch[5 * AREA : 6 * AREA]
    to_cells, from_shapes = shapes.values[first], shapes.transposed[second]
    from_cells, to_shapes = shapes.transposed[first], shapes.values[second]

    _between(shapes.transposed_squares[first], precision, shapes.squares[second], spread, product)
    price = freedom = 0.0
    for i in range(SIDE):
        narrowing = 1.0
        for j in range(SIDE):
            at, own = i * SIDE + j, prior * shapes.variance[first, i] * shapes.variance[second, j]
            widening = 1 + own * spread[at]
            narrowing *= widening
            freedom += 1 - 1 / widening
            penalty[at], spread[at] = 1 / own if own > 0 else 0.0, own / widening
        price += math.log(narrowing)

    _between(to_cells, coefficients, from_shapes, mean, product)
    for cell in range(AREA):
        residual[cell] = score[cell] - precision[cell] * mean[cell]
    _between(from_cells, residual, to_shapes, residual, product)
    for at in range(AREA):
        residual[at] -= penalty[at] * coefficients[at]
        direction[at] = 0.0
    last_length = math.inf
    for _ in range(_ITERATIONS):
        length = 0.0
        for at in range(AREA):
            length += spread[at] * residual[at] ** 2
        if not length > 1e-3:
            break
        for at in range(AREA):
            direction[at] = spread[at] * residual[at] + length / last_length * direction[at]
        _between(to_cells, direction, from_shapes, curved, product)
        for cell in range(AREA):
            curved[cell] *= precision[cell]
        _between(from_cells, curved, to_shapes, curved, product)
        curvature = 0.0
        for at in range(AREA):
            curved[at] += penalty[at] * direction[at]
            curvature += direction[at] * curved[at]
        for at in range(AREA):
            coefficients[at] += length / curvature * direction[at]
            residual[at] -= length / curvature * curved[at]
        last_length = length

    _between(to_cells, coefficients, from_shapes, mean, product)
    _between(shapes.squares[first], spread, shapes.transposed_squares[second], variance, product)
    fit = size = 0.0
    for at in range(AREA):
        fit += mean[at] * (2 * score[at] - precision[at] * mean[at])
        size += penalty[at] * coefficients[at] ** 2
    return fit - size - price, freedom, next_variance(prior * size, freedom, total, k)


@subroutine
def promise(
    precision: Floats, score: Floats, shapes: Shapes, first: int, second: int, scratch: Floats
) -> tuple[float, float]:
    """A quick guess at a new pair's evidence, and the `prior` that gives it. Spoils its input."""
    total = centre(precision, score)[1]
    _between(
        shapes.transposed_squares[first], precision, shapes.squares[second], precision, scratch
    )
    _between(shapes.transposed[first], score, shapes.values[second], score, scratch)
    best, best_prior, prior = -math.inf, 0.0, 8 / total
    while True:
        evidence = 0.0
        for i in range(SIDE):
            narrowing = 1.0
            for j in range(SIDE):
                own = prior * shapes.variance[first, i] * shapes.variance[second, j]
                widening = 1 + own * precision[i * SIDE + j]
                evidence += own / widening * score[i * SIDE + j] ** 2
                narrowing *= widening
            evidence -= math.log(narrowing)
        if not evidence > best:
            return best, best_prior
        best, best_prior, prior = evidence, prior, 4 * prior
