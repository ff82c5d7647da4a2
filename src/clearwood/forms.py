"""A model's arithmetic as plain data.

A form turns the matrix that `model.encode` gives, (n_rows, n_features), into scores, (n_rows,
n_scores). SQL, ONNX and contributions are written once for each form, so a model that can state
its form gets them all. Forms nest, and every part of one reads the same matrix.

A regressor's form gives its prediction for each output. A classifier's gives the probability of
each class or, for two classes, that of the second alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from clearwood import losses
from clearwood._jit import kernel, read_only
from clearwood._types import Floats, Indices
from clearwood.table.schema import UNSEEN
from clearwood.tree.predict import add_values
from clearwood.tree.tree import Tree

__all__ = ["Axis", "Effect", "Linear", "Link", "Lookup", "Sum", "Trees"]

LEAST_PROBABILITY = 1e-6  # The links "log" and "logit" raise a smaller probability to this.


@dataclass(frozen=True, eq=False)
class Trees:
    """(start + the value of the row's leaf in each tree) / divisor.

    A leaf holds a value for every score, as in a forest. Or it holds one, and the trees take turns
    at the scores, as in boosting for many classes. A forest's divisor is its number of trees.
    """

    tree: Tree
    start: Floats
    divisor: int = 1

    @property
    def n_scores(self) -> int:
        return len(self.start)

    def scores(self, X: Floats, n_jobs: int | None = None) -> Floats:
        sums = np.empty((len(X), len(self.start)))
        sums[:] = self.start
        add_values(self.tree, X, sums, n_jobs)
        return sums if self.divisor == 1 else sums / self.divisor


class Effect(NamedTuple):
    """What one feature adds to the scores of a `Linear` form. The last axis is the scores'.

    A number adds `slope` times itself, and a category its row of `by_category`. A missing value
    adds `in_gap`, and an unseen category nothing. Contributions are measured from `mean`, a
    number's mean in training.

    limits: a number beyond these counts as the nearer one.
    """

    slope: Floats
    by_category: Floats
    in_gap: Floats
    mean: float = 0.0
    limits: tuple[float, float] = (-math.inf, math.inf)

    def of(self, cells: Floats) -> Floats:
        """What the feature's cells, (n_rows,), add: (n_rows, n_scores)."""
        if len(self.by_category):
            codes = np.nan_to_num(cells).astype(np.intp)
            known = np.where(codes[:, None] == UNSEEN, 0, self.by_category[codes])
        else:
            known = np.outer(cells.clip(*self.limits), self.slope)
        return np.where(np.isnan(cells)[:, None], self.in_gap, known)


@dataclass(frozen=True, eq=False)
class Linear:
    """The intercept, plus an `Effect` for each feature in turn."""

    intercept: Floats
    effects: tuple[Effect, ...]

    @property
    def n_scores(self) -> int:
        return len(self.intercept)

    def scores(self, X: Floats, n_jobs: int | None = None) -> Floats:
        if X.shape[1] != len(self.effects):
            raise ValueError(f"X has {X.shape[1]} features, but the form {len(self.effects)}.")
        sums = np.zeros((len(X), self.n_scores))
        _add_effects(read_only(np.asarray(X, float)), *self.packed, sums)
        sums += self.intercept
        return sums

    @cached_property
    def packed(self) -> tuple[Floats, Indices, Floats]:
        """One table for all effects, and each one's number of categories and its limits.

        An effect's lines are `in_gap`, and then `by_category` or else `slope`.
        """
        lines = [
            np.vstack([each.in_gap, each.by_category if len(each.by_category) else each.slope])
            for each in self.effects
        ]
        table = np.vstack(lines, dtype=float).reshape(sum(map(len, lines)), self.n_scores)
        n_categories = np.array([len(each.by_category) for each in self.effects], np.intp)
        return table, n_categories, np.array([each.limits for each in self.effects], float)


@kernel
def _add_effects(
    X: Floats, table: Floats, n_categories: Indices, limits: Floats, sums: Floats
) -> None:
    """Each `Effect.of`, added in the order in which SQL adds them."""
    for row in range(len(X)):
        first = 0
        for feature in range(len(n_categories)):
            cell, count = X[row, feature], n_categories[feature]
            if cell != cell:
                line, factor = first, 1.0
            elif count == 0:
                line, factor = first + 1, min(max(cell, limits[feature, 0]), limits[feature, 1])
            elif 0 <= cell < count:
                line, factor = first + 1 + int(cell), 1.0
            else:
                line, factor = first, 0.0
            for score in range(sums.shape[1]):
                sums[row, score] += factor * table[line, score]
            first += 1 + max(count, 1)


class Axis(NamedTuple):
    """How a `Lookup` sorts one feature's values into places.

    A number's place is the count of `cuts` below it, so a value at a cut belongs to the range
    that ends there. A category's place is its code. After these come two more places: one for an
    unseen category, which no number takes, and the last for a missing value.
    """

    feature: int
    cuts: Floats | None = None  # Rising. None for a column of categories.

    def places(self, X: Floats) -> Indices:
        """Each row's place. The last two are given as -2 and -1."""
        cells = X[:, self.feature]
        if self.cuts is None:
            known = np.where(cells == UNSEEN, -2, np.nan_to_num(cells)).astype(np.intp)
        else:
            known = np.searchsorted(self.cuts, cells)
        return np.where(np.isnan(cells), -1, known)


@dataclass(frozen=True, eq=False)
class Lookup:
    """A table of values, (places of each axis..., n_scores), read by one feature or by two.

    An axis has len(cuts) + 3 places for a number, and len(categories) + 2 for a category.

    weight: the training rows in each place. Contributions are measured from the mean under these
        weights, or from 0 without them.
    """

    axes: tuple[Axis, ...]
    values: Floats
    weight: Floats | None = None

    @property
    def n_scores(self) -> int:
        return self.values.shape[-1]

    def scores(self, X: Floats, n_jobs: int | None = None) -> Floats:
        return self.values[tuple(axis.places(X) for axis in self.axes)]


@dataclass(frozen=True, eq=False)
class Sum:
    """The constant, plus each term's scores, times its weight if there are `weights`."""

    constant: Floats
    terms: tuple["Form", ...]
    weights: tuple[float, ...] | None = None

    @property
    def n_scores(self) -> int:
        return len(self.constant)

    def scores(self, X: Floats, n_jobs: int | None = None) -> Floats:
        sums = np.tile(self.constant, (len(X), 1))
        for term, weight in zip(self.terms, self.weights or [1] * len(self.terms), strict=True):
            sums += weight * term.scores(X, n_jobs)
        return sums


Function = Literal["identity", "exp", "sigmoid", "softmax", "log", "logit"]


@dataclass(frozen=True, eq=False)
class Link:
    """function(scale × the inner form's scores + shift).

    "log" and "logit" take probabilities. "logit" gives one score, the second class's log-odds.

    shift: one number, or one for each of the inner form's scores.
    threshold: for two classes, predict class number `positive` where its probability is at least
        this, and else the other. Without one, the likeliest class is predicted. Only that of a
        model's outermost form counts.
    limits: the results are clipped to these, of which either may be infinite.
    """

    inner: "Form"
    function: Function = "identity"
    scale: float = 1.0
    shift: float | Floats = 0.0
    threshold: float | None = None
    positive: int = 1
    limits: tuple[float, float] | None = None

    @property
    def n_scores(self) -> int:
        return 1 if self.function == "logit" else self.inner.n_scores

    def scores(self, X: Floats, n_jobs: int | None = None) -> Floats:
        return self.of(self.inner.scores(X, n_jobs))

    def of(self, inner_scores: Floats) -> Floats:
        scores = through(self.function, self.scale * inner_scores + self.shift)
        return scores if self.limits is None else np.clip(scores, *self.limits)


Form = Trees | Linear | Lookup | Sum | Link


def through(function: Function, scores: Floats) -> Floats:
    """Scores, (n_rows, n_scores), after a link's function."""
    match function:
        case "exp":
            return np.exp(scores)
        case "sigmoid":
            return losses.sigmoid(scores)
        case "softmax":
            return losses.softmax(scores)
        case "log":
            return np.log(np.maximum(scores, LEAST_PROBABILITY))
        case "logit":
            second = np.clip(scores[:, -1:], LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
            return np.log(second / (1 - second))
    return scores


def before_links(form: Form) -> Form:
    """The form whose scores go into the links, if any: the scale on which its terms add up."""
    while isinstance(form, Link):
        form = form.inner
    return form


def parts(form: Form) -> Iterator[Form]:
    """The form and every form inside it, each after its own parts."""
    if isinstance(form, Link):
        yield from parts(form.inner)
    elif isinstance(form, Sum):
        for term in form.terms:
            yield from parts(term)
    yield form
