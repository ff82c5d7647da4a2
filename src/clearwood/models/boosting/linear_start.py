"""A ridge model for boosting to start from. Trees need many steps to climb a slope.

It is fitted without each fold and on all rows, all at once. The folds choose its penalty.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np

from clearwood._archive import checked_array
from clearwood._types import Floats
from clearwood.base import Rows
from clearwood.forms import Effect, Linear
from clearwood.models.boosting.folds import FoldScores
from clearwood.models.boosting.plan import Plan
from clearwood.models.design import Design, Standardization
from clearwood.optim.quasi_newton import Point, lbfgs
from clearwood.splitting import Split
from clearwood.table.schema import Schema

_PENALTIES = (300.0, 30.0, 3.0, 0.3)  # On standardised columns, beside a row's hessian.
_MOST_CATEGORIES = 60  # A column with more is left to the trees.
_MOST_TERMS, _MOST_CELLS = 400, 20_000_000  # Of the design matrix.
_MOST_STEPS = 12  # For each penalty. The trees make up for what is left.
_TAIL = 0.005  # The share of a column's values, at either end, that lie beyond its limits.


@dataclass(frozen=True, eq=False)
class LinearStart:
    """form: what it adds to the baseline. gains: each feature's, on the scale of a split's gain."""

    form: Linear
    gains: Floats

    def times(self, factor: float) -> "LinearStart":
        effects = tuple(
            Effect(factor * slope, factor * by_category, factor * in_gap, mean, limits)
            for slope, by_category, in_gap, mean, limits in self.form.effects
        )
        return LinearStart(Linear(factor * self.form.intercept, effects), factor * self.gains)

    def state(self) -> dict[str, Any]:
        table, _, limits = self.form.packed
        means = np.array([effect.mean for effect in self.form.effects])
        arrays = {"table": table, "limits": limits, "means": means}
        return arrays | {"intercept": self.form.intercept, "gains": self.gains}

    @classmethod
    def restore(cls, state: dict[str, Any], schema: Schema, n_scores: int) -> Self:
        counts = [len(column.categories) for column in schema.features]
        ends = np.cumsum([1 + max(count, 1) for count in counts])
        shapes: dict[str, Any] = {"table": (ends[-1], n_scores), "limits": (len(counts), 2)}
        shapes |= {"means": (len(counts),), "intercept": (n_scores,), "gains": (len(counts),)}
        table, limits, means, intercept, gains = arrays = [
            checked_array(state[key], np.float64, *shape) for key, shape in shapes.items()
        ]
        if not all(np.isfinite(each).all() for each in arrays) or (np.diff(limits) < 0).any():
            raise ValueError("its linear start is no numbers")
        parts = zip(np.split(table, ends[:-1]), counts, means, limits.tolist(), strict=True)
        effects = tuple(
            Effect(lines[1] * (not count), lines[1 : 1 + count], lines[0], mean, tuple(ends))
            for lines, count, mean, ends in parts
        )
        return cls(Linear(intercept, effects), gains)


def fit_linear_start(
    schema: Schema, rows: Rows, plan: Plan, folds: list[Split]
) -> tuple[LinearStart, Floats] | None:
    """The start for all rows, and what each fold's adds to the baseline: (n_scores, n_folds × n).

    None where no column can be used, or too many.
    """
    limits = _limits(schema, rows.X)
    X = rows.X.clip(*limits.T)
    design = Design.learn(schema, X, rows.weight)
    is_usable = (limits[:, 0] < limits[:, 1]) & (plan.info["n_categories"] <= _MOST_CATEGORIES)
    used = np.flatnonzero(is_usable[design.origin])
    if not 0 < len(used) <= min(_MOST_TERMS, _MOST_CELLS // len(X)):
        return None
    matrix = design.matrix(X, [design.terms[term] for term in used])
    scaling = Standardization.learn(matrix, rows.weight, design.is_number[used])
    matrix = np.column_stack([scaling.apply(matrix), np.ones(len(X))])
    theta, fall = _ridge(matrix, rows, plan, folds)

    coefficients = np.zeros((len(design.terms), len(theta)))
    coefficients[used] = (theta[:, -1, :-1] / scaling.scale).T
    form = design.form(coefficients, theta[:, -1, -1] - scaling.center @ coefficients[used])
    effects = tuple(
        each._replace(limits=tuple(ends))
        for each, ends in zip(form.effects, limits.tolist(), strict=True)
    )
    # A split's gain is that of a whole step, of which the learning rate takes only this share.
    taken = 1 - (1 - min(plan.learning_rate, 1)) ** 2
    variance = (theta[:, -1, :-1] ** 2).sum(axis=0) * matrix[:, :-1].var(axis=0)
    shares = np.bincount(design.origin[used], variance, len(effects)) / (variance.sum() or 1)
    start = LinearStart(Linear(form.intercept, effects), shares * max(fall, 0) / taken)
    return start, (theta[:, :-1] @ matrix.T).reshape(len(theta), -1)


def _limits(schema: Schema, X: Floats) -> Floats:
    """(n_features, 2). Like a tree, the start stays level beyond the range of the usual values.

    A column of numbers that floats cannot standardise gets (0, 0).
    """
    ordered = np.sort(X[:: 1 + len(X) // 10_000], axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    tail = (_TAIL * last).astype(np.intp)
    low, high = np.take_along_axis(ordered, np.array([tail, last - tail]), axis=0)
    size = np.maximum(np.abs(low), np.abs(high))
    is_sound = (size > 1e-100) & (size < 1e100) & (high / 2 - low / 2 > 1e-9 * size)
    limits = np.where(is_sound, [low, high], 0.0).T
    limits[schema.is_categorical] = [0, np.finfo(float).max]
    return limits


def _ridge(matrix: Floats, rows: Rows, plan: Plan, folds: list[Split]) -> tuple[Floats, float]:
    """The coefficients, (n_scores, n_folds + 1, n_terms), and how far all rows' summed loss fell.

    The matrix's last column is the intercept's, and the last model that of all rows.
    """
    n_rows, n_terms = matrix.shape
    mean_weight, all_rows = rows.weight.mean(), np.arange(n_rows)
    weight = rows.weight / mean_weight
    scores = FoldScores(rows._replace(weight=weight), plan, [*folds, (all_rows, all_rows[:0])])
    shape = len(plan.baseline), len(folds) + 1, n_terms
    is_penalised = np.arange(n_terms) < n_terms - 1

    def evaluate(theta: Floats) -> Point:
        np.matmul(theta, matrix.T, out=scores.raw.reshape(-1, n_rows))
        scores.raw += plan.baseline[:, None]
        loss = scores.differentiate() + (ridge * theta**2).sum() / 2
        gradients = np.ascontiguousarray(scores.pairs[..., 0]).reshape(-1, n_rows)
        return Point(theta, loss, gradients @ matrix + ridge * theta)

    before, _ = plan.loss.summed(*scores.of(slice(-n_rows, None))), scores.differentiate()
    # The hessian at the baseline. For the squared error it is exact, and one step is enough.
    hessian = (matrix.T * weight) @ matrix * scores.pairs[:, -n_rows:, 1].mean()
    best, least, after = np.zeros((shape[0] * shape[1], n_terms)), np.inf, before
    for penalty in _PENALTIES:
        ridge = penalty * is_penalised
        inverse = np.linalg.inv(hessian + np.diag(ridge + 1e-9 * hessian[-1, -1] + 1e-9))
        point = evaluate(best)
        for lower in islice(lbfgs(evaluate, point, inverse.__rmatmul__), _MOST_STEPS):
            point, fall = lower, point.loss - lower.loss
            if fall < 1e-3 * point.loss:
                break
        held_out = scores.loss.summed(*scores.of(scores.tested))
        if not held_out < 0.999 * least:
            break
        best, least = point.theta, held_out
        after = plan.loss.summed(*scores.of(slice(-n_rows, None)))
    return best.reshape(shape), mean_weight * (before - after)
