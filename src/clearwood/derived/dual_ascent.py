"""A penalised linear model of sparse rows, by stochastic dual coordinate ascent.

It minimises Σ weight · loss(target, start + x W) + Σ W[j]² / (2 variance[j]), as in Shalev-Shwartz
and Zhang (2013). At the minimum, W[j] = variance[j] · Σ x[j] · dual, where each row's dual is its
weight times (target - prediction). So the method visits one row at a time, moves that row's dual
towards this value, and keeps W in step. A visit touches only the row's own words, whereas a step of
L-BFGS passes over some forty arrays with a number for every word and class.
"""

from typing import NamedTuple

import numpy as np

from clearwood._jit import kernel
from clearwood._types import Floats, Indices
from clearwood.derived.sparse import SparseRows

SQUARED, LOGISTIC, SOFTMAX = 0, 1, 2
MOST_PASSES = 40
TOLERANCE = 0.15  # Stop once the duals are this close to their values, as a share of their size.


class Problem(NamedTuple):
    """targets: (n_rows, n_scores); for classes, 1 for the row's own and else 0."""

    matrix: SparseRows
    targets: Floats
    weight: Floats
    loss: int


def solve(problem: Problem, rows: Indices, start: Floats, variance: Floats) -> Floats:
    """W, (width, n_scores), from the given rows alone."""
    generator = np.random.default_rng(0)
    weights = np.zeros((problem.matrix.width, len(start)))
    duals, scratch = np.zeros_like(problem.targets), np.empty(len(start))
    for _ in range(MOST_PASSES):
        order = _shuffled(rows, generator)
        gap, size = _visit(problem, order, start, variance, weights, duals, scratch)
        if gap <= TOLERANCE * size:
            break
    return weights


def _shuffled(rows: Indices, generator: np.random.Generator) -> Indices:
    """Many rows are shuffled in short runs, which the processor fetches from memory together."""
    run = min(1 + len(rows) // 10_000, 16)
    places = (run * generator.permutation(-(-len(rows) // run))[:, None] + np.arange(run)).ravel()
    return rows[places[places < len(rows)]]


@kernel(fastmath={"contract", "reassoc"})
def _visit(
    problem: Problem,
    order: Indices,
    start: Floats,
    variance: Floats,
    weights: Floats,
    duals: Floats,
    scores: Floats,
) -> tuple[float, float]:
    """One pass. Returns the duals' summed distance from their values, and their summed size."""
    starts, columns, values, _ = problem.matrix
    n_scores, gap, size = len(start), 0.0, 0.0
    for row in order:
        # `reach` is how far the row's own scores move when its dual does by 1.
        entries, weight, reach = range(starts[row], starts[row + 1]), problem.weight[row], 0.0
        for score in range(n_scores):
            scores[score] = start[score]
        for entry in entries:
            column, value = columns[entry], values[entry]
            reach += variance[column] * value * value
            for score in range(n_scores):
                scores[score] += value * weights[column, score]

        if problem.loss == LOGISTIC:
            scores[0] = 1 / (1 + np.exp(-scores[0]))
        elif problem.loss == SOFTMAX:
            highest, total = -np.inf, 0.0
            for score in range(n_scores):
                highest = max(highest, scores[score])
            for score in range(n_scores):
                scores[score] = np.exp(scores[score] - highest)
                total += scores[score]
            for score in range(n_scores):
                scores[score] /= total

        for score in range(n_scores):
            target, predicted = problem.targets[row, score], scores[score]
            implied = target - duals[row, score] / weight  # The prediction that the dual fits.
            curvature = 1.0
            if problem.loss != SQUARED:
                # The probability ends up between the two, where p (1 - p) is at most this.
                nearest = min(max(0.5, min(predicted, implied)), max(predicted, implied))
                curvature = nearest * (1 - nearest) * (2 if problem.loss == SOFTMAX else 1)
            distance = weight * (implied - predicted)
            scores[score] = distance / (1 + weight * curvature * reach)
            duals[row, score] += scores[score]
            gap += abs(distance)
            size += abs(duals[row, score])

        for entry in entries:
            column = columns[entry]
            step = variance[column] * values[entry]
            for score in range(n_scores):
                weights[column, score] += step * scores[score]
    return gap, size
