"""From the encoded table to the design matrix: columns that can be multiplied and added.

A number stays itself, and a gap in it becomes the training mean. Each category gets a column of 0
and 1; an unseen one has 0 in all of them. A column that had gaps in training gets one more such
indicator, which marks them. An input that derived columns have replaced gets none.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clearwood._archive import checked_array
from clearwood._threads import Threads, blocks
from clearwood.derived import TextScore
from clearwood.errors import DataError
from clearwood.forms import Effect, Linear
from clearwood.table.schema import Schema

Array = NDArray[Any]

MAX_INDICATOR_CELLS = 500_000_000  # 4 GB of float64.


class Term(NamedTuple):
    """One column of the design matrix, made from the feature at position `column`.

    "number": the value, or `Design.means[column]` in a gap. "category": 1 where the value is that
    column's `categories[code]`. "missing": 1 in a gap.
    """

    name: str
    column: int
    kind: Literal["number", "category", "missing"]
    code: int = 0


@dataclass(frozen=True, eq=False)
class Design:
    """How a table becomes a design matrix. means: (n_features,), to fill gaps in numbers.

    adds_text: whether text scores are added to the raw scores as they are, and so are no terms.
    """

    schema: Schema
    means: Array
    adds_text: bool = False

    @classmethod
    def learn(cls, schema: Schema, X: Array, weight: Array, threads: Threads | None = None) -> Self:
        """From encoded training rows and their weights."""
        share, each = weight / weight.sum(), threads.map if threads else map
        means = np.sum([*each(lambda rows: np.dot(share[rows], X[rows]), blocks(len(X), 2**15))], 0)
        for column in np.flatnonzero(np.isnan(means)):
            known = ~np.isnan(X[:, column])
            values = X[known, column]
            means[column] = np.average(values, weights=weight[known]) if len(values) else 0
        return cls(schema, means)

    @cached_property
    def added(self) -> dict[int, int]:
        """The features that are added as they are, each with the raw score that it adds to."""
        return {
            feature: place
            for feature, (origin, place) in enumerate(self.schema.origins, len(self.schema.columns))
            if self.adds_text and isinstance(origin, TextScore)
        }

    def added_scores(self, X: Array) -> Array | None:
        """What those features add to the raw scores of encoded rows: (n, n_scores), or None."""
        if not self.added:
            return None
        n_scores = 1 + max(self.added.values())
        return (
            X[:, list(self.added)]
            .reshape(len(X), len(self.added) // n_scores, n_scores)
            .sum(axis=1)
        )

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """In the order of the input columns; within one, its categories and then its gaps."""
        terms = []
        for index, column in enumerate(self.schema.features):
            if index in self.schema.replaced or index in self.added:
                continue
            if not column.is_categorical:
                terms.append(Term(column.name, index, "number"))
            for code, category in enumerate(column.categories):
                terms.append(Term(f"{column.name} = {category}", index, "category", code))
            if column.has_missing:
                terms.append(Term(f"{column.name} is missing", index, "missing"))
        return tuple(terms)

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @cached_property
    def is_number(self) -> NDArray[np.bool_]:
        """For each term, False if it is an indicator."""
        return np.array([term.kind == "number" for term in self.terms], bool)

    @cached_property
    def origin(self) -> NDArray[np.intp]:
        """For each term, the feature that it is made from."""
        return np.array([term.column for term in self.terms], np.intp)

    def matrix(self, X: Array, terms: Sequence[Term] | None = None, *, seen: bool = False) -> Array:
        """The design matrix of encoded rows, (n, n_terms), or only the given terms' columns.

        Where there is nothing to change, the result is X itself: never write to it. Rows that
        `learn` has `seen` need no search for new gaps.
        """
        terms = self.terms if terms is None else terms
        columns = np.array([term.column for term in terms], np.intp)
        is_number = np.array([term.kind == "number" for term in terms], bool)
        if len(terms) == X.shape[1] and is_number.all():
            # A NaN spreads to the minimum, which is the quickest way to look for one.
            has_gaps = not seen and np.isnan(X.min(initial=0))
            return np.where(np.isnan(X), self.means, X) if has_gaps else X
        if len(X) * np.count_nonzero(~is_number) > MAX_INDICATOR_CELLS:
            widest, count = Counter(columns.tolist()).most_common(1)[0]
            raise DataError(
                f"With a column for each category, these {len(X):,} rows would take over 4 GB: "
                f"{self.schema.features[widest].name!r} alone needs {count:,} columns. Leave it "
                "out, merge its rare values, or use a tree model."
            )
        matrix = X.take(columns, axis=1)
        gaps = np.isnan(matrix)
        codes = np.array([term.code if term.kind == "category" else np.nan for term in terms])
        np.copyto(matrix, matrix == codes, where=~is_number)
        in_gap = np.where(is_number, self.means[columns], np.isnan(codes))
        np.copyto(matrix, in_gap, where=gaps)
        return matrix

    def form(self, coefficients: Array, intercept: Array) -> Linear:
        """The form of `matrix(X) @ coefficients + intercept`. coefficients: (n_terms, n_scores)."""
        effects, first = [], 0
        for index, (column, mean) in enumerate(zip(self.schema.features, self.means, strict=True)):
            if index in self.schema.replaced or index in self.added:
                slope = 1.0 * (np.arange(len(intercept)) == self.added.get(index))
                by_category = np.zeros((len(column.categories), len(intercept)))
                effects.append(Effect(slope, by_category, slope * mean, float(mean)))
                continue
            last = first + (len(column.categories) if column.is_categorical else 1)
            slope = np.zeros(len(intercept)) if column.is_categorical else coefficients[first]
            in_gap = slope * mean + (coefficients[last] if column.has_missing else 0)
            by_category = coefficients[first : first + len(column.categories)]
            effects.append(Effect(slope, by_category, in_gap, float(mean)))
            first = last + column.has_missing
        return Linear(intercept, tuple(effects))

    def shares_by_column(self, by_term: Array) -> Array:
        """A figure for each term, summed for each input column and scaled to a total of 1."""
        sums = np.bincount(self.schema.sources[self.origin], by_term, len(self.schema.columns))
        return sums / (sums.sum() or 1)

    def state(self) -> dict[str, Any]:
        """Plain values for a model file, which holds the schema already."""
        return {"means": self.means}

    @classmethod
    def restore(cls, schema: Schema, state: dict[str, Any], adds_text: bool = False) -> Self:
        means = checked_array(state["means"], np.float64, len(schema.features))
        return cls(schema, means, adds_text)


@dataclass(frozen=True, eq=False)
class Standardization:
    """(x - center) / scale for each column of a matrix."""

    center: Array
    scale: Array

    @classmethod
    def learn(cls, matrix: Array, weight: Array, only: Array | None = None) -> Self:
        """To mean 0 and variance 1. A constant column is only centred.

        Columns outside the mask `only` stay as they are: pass `Design.is_number`, or a rare
        category's 1 becomes a huge value.
        """
        share = weight / weight.sum()
        center = matrix[0] + share @ (matrix - matrix[0])  # Exact for a constant column.
        with np.errstate(over="ignore"):
            scale = np.sqrt(share @ (matrix - center) ** 2)
        check_squares(scale)
        only = np.ones(len(center), bool) if only is None else only
        return cls(np.where(only, center, 0), np.where(only & (scale > 0), scale, 1))

    def apply(self, matrix: Array, dtype: DTypeLike = np.float64) -> Array:
        """A standardised copy. It is rounded to `dtype` last, so large offsets do no harm."""
        result = matrix - self.center
        result /= self.scale
        return result.astype(dtype, copy=False)

    def undo(self, matrix: Array) -> Array:
        return matrix * self.scale + self.center

    def state(self) -> dict[str, Any]:
        return {"center": self.center, "scale": self.scale}

    @classmethod
    def restore(cls, state: dict[str, Any], width: int) -> Self:
        return cls(*(checked_array(state[key], np.float64, width) for key in ("center", "scale")))


def check_squares(sums_of_squares: Array | float) -> None:
    if not np.isfinite(sums_of_squares).all():
        raise DataError("X holds values so large that their squares overflow. Rescale them.")
