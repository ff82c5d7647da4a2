"""From a smooth curve or surface to a few steps, which is the term that the model keeps.

Neighbouring cells are merged so as to minimise

    sum over the cells of precision × (value − its step's value)²  +  cost × the number of steps

The sum counts squared standard errors, so a curve keeps many steps where the rows are many and it
moves far. Categories are merged in the order of their values.
"""

from typing import NamedTuple

import numpy as np

from clearwood._jit import kernel
from clearwood._types import Floats, Indices
from clearwood.forms import Axis, Lookup
from clearwood.models.additive.backfitting import Backfit
from clearwood.models.additive.cells import Cells
from clearwood.models.additive.surfaces import SIDE
from clearwood.models.additive.terms import Histogram, Term
from clearwood.table.schema import Schema

_MOST_PIECES = 512  # The work grows with the square of the cells, so more are merged beforehand.
_MANY_CATEGORIES = 20
_JUMP_COST, _NOISE = 20.0, 3.0  # In squared standard errors.
_PAIR_FACTOR = 2  # A pair's step is a whole line of its table, so it costs more.
_PER_DIGIT = 0.15  # How much more a cut costs, for each half of a digit that it is less round.


class _Table(NamedTuple):
    """A term's cells, (cells of each axis..., n_scores)."""

    values: Floats
    variance: Floats
    precision: Floats


def finished_terms(
    fit: Backfit, schema: Schema, X: Floats, cost: float, keeps_pairs: bool
) -> tuple[Floats, list[Term]]:
    """The constant and the centred terms, the most important first. X: the training rows.

    A term of just one step is left out, unless it is a pair that the user asked for.
    """
    constant, terms = fit.constant.copy(), []
    for number in np.flatnonzero(fit.layout.is_kept).tolist():
        term, mean = _finished(fit, number, schema, X, cost)
        constant += mean
        if term.importance or (keeps_pairs and len(term.columns) == 2):
            terms.append(term)
    return constant, sorted(terms, key=lambda term: -term.importance)


def _finished(
    fit: Backfit, number: int, schema: Schema, X: Floats, cost: float
) -> tuple[Term, Floats]:
    features = [int(feature) for feature in fit.layout.features[number] if feature >= 0]
    grid = fit.problem.fine if len(features) == 1 else fit.problem.coarse
    cells = [grid.cells[feature] for feature in features]
    codes, weight = grid.codes[features, : len(X)], fit.weight[: len(X)]
    cell_weight = _count(list(codes), [each.size for each in cells], weight)
    table = _table(fit, number, cells, cell_weight)

    cost *= _PAIR_FACTOR if len(features) > 1 else 1
    steps = [_steps(table, axis, each, cost) for axis, each in enumerate(cells)]
    is_curve = len(cells) == 1 and cells[0].n_ranges > 0
    values, error = _merged(table, steps, is_curve)

    axes, step_of_place, row_places = [], [], []
    for feature, each, step, own in zip(features, cells, steps, codes, strict=True):
        if each.n_ranges:
            axes.append(Axis(feature, each.cuts[np.diff(step[:-1]) > 0]))
            step_of_place.append(np.arange(step[-1] + 2).clip(max=step[-1]))
            row_places.append(np.append(step[:-1], step[-1] + 1).take(own))
        else:
            axes.append(Axis(feature))
            step_of_place.append(np.append(step[each.of_category], step[-2:]))
            row_places.append(axes[-1].places(X) % len(step_of_place[-1]))
    values, error = values[np.ix_(*step_of_place)], error[np.ix_(*step_of_place)]
    place_weight = _count(row_places, values.shape[:-1], weight)
    mean = np.tensordot(place_weight, values, len(axes)) / place_weight.sum()
    values = (values - mean) * np.ptp(values[place_weight > 0], axis=0).any()
    for axis, each in enumerate(cells):
        for place in _unknown_places(place_weight.swapaxes(0, axis), each):
            values.swapaxes(0, axis)[place] = error.swapaxes(0, axis)[place] = 0

    histogram = Histogram(cells[0].centres, cell_weight[:-1]) if is_curve else None
    columns = tuple(schema.features[feature] for feature in features)
    return Term(columns, Lookup(tuple(axes), values, place_weight), error, histogram), mean


def _count(places: list[Indices], shape: tuple[int, ...] | list[int], weight: Floats) -> Floats:
    flat = places[0] if len(places) == 1 else places[0] * np.intp(shape[1]) + places[1]
    return np.asarray(np.bincount(flat, weight, np.prod(shape)), float).reshape(shape)


def _table(fit: Backfit, number: int, cells: list[Cells], weight: Floats) -> _Table:
    def cut_out(flat: Floats) -> Floats:
        own = flat[:, fit.cells(number)].T
        if weight.ndim == 1:
            return own
        return own.reshape(SIDE, SIDE, -1)[: weight.shape[0], : weight.shape[1]]

    values, variance, precision = map(cut_out, fit.estimates[:3])
    variance = variance.copy()
    for axis, each in enumerate(cells):
        if len(cells) == 2 and each.n_ranges > 2:
            # A pair's ranges are wide, and the truth goes on rising within them (Sheppard 1897).
            rise = np.gradient(values.swapaxes(0, axis)[:-1], axis=0)
            variance.swapaxes(0, axis)[:-1] += rise**2 / 12
    # Where the model is sure of a class, the parabolas are flat, but a large change would matter.
    # And a cell without rows counts for a trace, so that a step of only such cells has a value.
    total = precision.sum(axis=tuple(range(weight.ndim)))
    even = (weight[..., None] / weight.sum() + 1e-9) * np.maximum(total, 1e-200)
    return _Table(values, variance, (precision + even) / 2)


def _steps(table: _Table, axis: int, cells: Cells, cost: float) -> Indices:
    """For each cell along one axis, the number of its step."""
    values, precision = (
        each.swapaxes(0, axis).reshape(cells.size, -1) for each in (table.values, table.precision)
    )
    if cells.n_ranges:
        # Of two cuts that do nearly as well, take the rounder.
        roundness = np.unique(cells.steps, return_inverse=True)[1]
        costs = cost * (1 + _PER_DIGIT * np.minimum(roundness.max(initial=0) - roundness, 6))
        known = precision[:-1], (precision * values)[:-1]
        steps = best_steps(*known, costs)
        # If a few large jumps leave nothing that is more than noise, they are all of the curve.
        jumps = best_steps(*known, costs + _JUMP_COST)
        if jumps[-1] and _explained(*known, steps) - _explained(*known, jumps) < _NOISE:
            steps = jumps
        return np.append(steps, steps[-1] + 1)
    liveliest = (precision * values**2).sum(axis=0).argmax()
    order = np.argsort(values[:, liveliest], kind="stable")
    piece = np.arange(cells.size) * min(cells.size, _MOST_PIECES) // cells.size
    firsts = np.flatnonzero(np.diff(piece, prepend=-1))
    mass, score = (np.add.reduceat(each[order], firsts) for each in (precision, precision * values))
    return best_steps(mass, score, np.full(len(firsts) - 1, cost))[piece][np.argsort(order)]


def _explained(precision: Floats, score: Floats, steps: Indices) -> float:
    """By how much these steps lower the sum of squares."""
    firsts = np.flatnonzero(np.diff(steps, prepend=-1))
    precision, score = np.add.reduceat(precision, firsts), np.add.reduceat(score, firsts)
    return float((score * (score / precision)).sum())


def best_steps(precision: Floats, score: Floats, costs: Floats) -> Indices:
    """precision, score: (n_cells, width). costs: of a cut after each cell but the last."""
    n_cells, width = precision.shape
    starts, is_start = np.empty(n_cells, np.intp), np.zeros(n_cells, np.intp)
    arrays = np.ascontiguousarray(precision), np.ascontiguousarray(score), np.append(0.0, costs)
    _best_starts(*arrays, starts, np.zeros(n_cells + 1), np.empty((2, width)))
    end = n_cells
    while end := starts[end - 1]:
        is_start[end] = 1
    return np.cumsum(is_start)


@kernel
def _best_starts(
    precision: Floats, score: Floats, costs: Floats, starts: Indices, least: Floats, sums: Floats
) -> None:
    """starts[last]: where the last step starts, in the best steps for the cells up to `last`.

    By dynamic programming (Bellman 1961). A step lowers the sum of squares by score² / precision.
    """
    for last in range(len(precision)):
        for lane in range(sums.shape[1]):
            sums[0, lane] = sums[1, lane] = 0.0
        starts[last], least[last + 1] = 0, np.inf
        for first in range(last, -1, -1):
            total = least[first] + costs[first]
            for lane in range(sums.shape[1]):
                sums[0, lane] += precision[first, lane]
                sums[1, lane] += score[first, lane]
                total -= sums[1, lane] * (sums[1, lane] / sums[0, lane])
            if total <= least[last + 1]:
                starts[last], least[last + 1] = first, total


def _merged(table: _Table, steps: list[Indices], is_curve: bool) -> tuple[Floats, Floats]:
    """Each step's value, and its standard error, which counts how far the cells lie from it."""
    shape, step_of_cell = [each.max() + 1 for each in steps], np.ix_(*steps)

    def summed(cells: Floats) -> Floats:
        sums = np.zeros((*shape, cells.shape[-1]))
        np.add.at(sums, step_of_cell, cells)
        return sums

    precision = summed(table.precision)
    share = table.precision / precision[step_of_cell]
    values, variance = summed(share * table.values), summed(share * table.variance)
    if is_curve:
        # The noise of a long step's cells averages out: at most that of its rows' mean is left.
        centred = (1 / precision - 1 / precision.sum(axis=0)).clip(min=0)
        variance = np.minimum(variance, centred)
    return values, np.sqrt(variance + summed(share * (table.values - values[step_of_cell]) ** 2))


def _unknown_places(weight: Floats, cells: Cells) -> list[int]:
    """Of the places for unseen and for missing values, those that training says nothing about.

    They add nothing. But among many categories, a new one is likely to be like the others.
    """
    has_many = len(cells.of_category) >= _MANY_CATEGORIES
    return [-2] * (not has_many) + [-1] * (not weight[-1].any())
