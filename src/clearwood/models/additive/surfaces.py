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

from clearwood._jit import subroutine
from clearwood._types import Floats
from clearwood.models.additive.cells import Grid
from clearwood.models.additive.curves import column_prior
from clearwood.models.additive.smoothing import Fitted, Parabolas, centre, next_prior

SIDE = 16
AREA = SIDE * SIDE
_ITERATIONS = 3


class Shapes(NamedTuple):
    """For each feature: its shapes' `values` as a flat matrix (cell, shape), their `squares`, both
    transposed, and each shape's `variance`."""

    values: Floats
    transposed: Floats
    squares: Floats
    transposed_squares: Floats
    variance: Floats


class Surface(NamedTuple):
    """One pair's features, and its coefficients so far. restraint: see `next_prior`."""

    shapes: Shapes
    first: int
    second: int
    coefficients: Floats
    restraint: float


def column_shapes(grid: Grid) -> Shapes:
    covariance, share = np.zeros((len(grid.cells), SIDE, SIDE)), np.zeros((len(grid.cells), SIDE))
    for feature, (cells, weight) in enumerate(zip(grid.cells, grid.weight, strict=True)):
        own = np.eye(cells.size)  # Categories, and the missing values, are independent.
        if cells.n_ranges:
            spacing = column_prior(cells, weight)[0][:-1]
            walked = np.cumsum(spacing) - spacing
            walk, known = np.minimum.outer(walked, walked), weight[:-1] / (weight[:-1].sum() or 1)
            own[:-1, :-1] = walk - walk @ known - (walk @ known)[:, None] + known @ walk @ known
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
    values, transposed = values.reshape(-1, AREA), transposed.reshape(-1, AREA)
    return Shapes(values, transposed, values**2, transposed**2, variance)


@subroutine
def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    for row in range(SIDE):
        for column in range(SIDE):
            total = 0.0
            for inner in range(SIDE):
                total += left[row * SIDE + inner] * right[inner * SIDE + column]
            out[row * SIDE + column] = total


@subroutine
def _to_cells(surface: Surface, coefficients: Floats, out: Floats, scratch: Floats) -> None:
    """The surface that some coefficients make."""
    _multiply(surface.shapes.values[surface.first], coefficients, scratch)
    _multiply(scratch, surface.shapes.transposed[surface.second], out)


@subroutine
def _to_coefficients(surface: Surface, table: Floats, scratch: Floats) -> None:
    """Turn a gradient by the cells into that by the coefficients."""
    _multiply(surface.shapes.transposed[surface.first], table, scratch)
    _multiply(scratch, surface.shapes.values[surface.second], table)


@subroutine
def _own_precision(surface: Surface, precision: Floats, out: Floats, scratch: Floats) -> None:
    """What the cells' precision is for each coefficient, if all others were known."""
    _multiply(surface.shapes.transposed_squares[surface.first], precision, scratch)
    _multiply(scratch, surface.shapes.squares[surface.second], out)


@subroutine
def _narrow(surface: Surface, prior: float, precision: Floats, variance: Floats) -> float:
    """Each coefficient's posterior `variance`. Returns the price, as `smooth_walk` does."""
    first, second = surface.shapes.variance[surface.first], surface.shapes.variance[surface.second]
    price = 0.0
    for i in range(SIDE):
        narrowing = 1.0
        for j in range(SIDE):
            own = prior * first[i] * second[j]
            widening = 1 + own * precision[i * SIDE + j]
            variance[i * SIDE + j] = own / widening
            narrowing *= math.sqrt(widening)  # The roots' product stays a float after an exact fit.
        price += 2 * math.log(narrowing)
    return price


@subroutine
def fit_surface(
    cells: Parabolas,
    surface: Surface,
    prior: float,
    values: Floats,
    variance: Floats,
    scratch: Floats,
) -> Fitted:
    """Fill in a pair's `values` and their `variance`. The scores of `cells` come centred.

    If the two columns were independent, so would the coefficients be. The variances are those of
    that case.
    """
    shapes, coefficients = surface.shapes, surface.coefficients
    own_precision, spread, penalty, product = scratch[0], scratch[1], scratch[2], scratch[3]
    _own_precision(surface, cells.precision, own_precision, product)
    price = _narrow(surface, prior, own_precision, spread)
    for at in range(AREA):
        own = (
            shapes.variance[surface.first, at // SIDE] * shapes.variance[surface.second, at % SIDE]
        )
        penalty[at] = 1 / (prior * own) if own > 0 else 0.0
    _solve(cells, surface, penalty, spread, scratch)
    _to_cells(surface, coefficients, values, product)

    gain = size = freedom = 0.0
    for at in range(AREA):
        gain += values[at] * (2 * cells.score[at] - cells.precision[at] * values[at])
        size += penalty[at] * coefficients[at] ** 2
        freedom += spread[at] * own_precision[at]
        spread[at] *= spread[at] * own_precision[at]  # The part from noise, as for a curve.
    _multiply(shapes.squares[surface.first], spread, product)
    _multiply(product, shapes.transposed_squares[surface.second], variance)
    prior = next_prior(prior, prior * size, freedom, centre(cells)[1], surface.restraint)
    return Fitted(gain - size - price, freedom, prior)


@subroutine
def _solve(
    cells: Parabolas, surface: Surface, penalty: Floats, spread: Floats, scratch: Floats
) -> None:
    """Move the coefficients towards the optimum by conjugate gradients, preconditioned by `spread`.

    A few steps are enough, as the next sweep goes on from here.
    """
    coefficients = surface.coefficients
    product, residual, direction, curved = scratch[3], scratch[4], scratch[5], scratch[6]
    _to_cells(surface, coefficients, residual, product)
    for cell in range(AREA):
        residual[cell] = cells.score[cell] - cells.precision[cell] * residual[cell]
    _to_coefficients(surface, residual, product)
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
        _to_cells(surface, direction, curved, product)
        for cell in range(AREA):
            curved[cell] *= cells.precision[cell]
        _to_coefficients(surface, curved, product)
        curvature = 0.0
        for at in range(AREA):
            curved[at] += penalty[at] * direction[at]
            curvature += direction[at] * curved[at]
        for at in range(AREA):
            coefficients[at] += length / curvature * direction[at]
            residual[at] -= length / curvature * curved[at]
        last_length = length


@subroutine
def promise(cells: Parabolas, surface: Surface, scratch: Floats) -> Fitted:
    """A quick guess at a new pair's evidence, and at its prior. It overwrites the scores."""
    own_precision, spread, product = scratch[0], scratch[1], scratch[2]
    prior = 8 / centre(cells)[1]
    _own_precision(surface, cells.precision, own_precision, product)
    _to_coefficients(surface, cells.score, product)
    best = Fitted(-math.inf, 0.0, 0.0)
    while True:
        evidence = -_narrow(surface, prior, own_precision, spread)
        for at in range(AREA):
            evidence += spread[at] * cells.score[at] ** 2
        if not evidence > best.evidence:
            return best
        best, prior = Fitted(evidence, 0.0, prior), 4 * prior
