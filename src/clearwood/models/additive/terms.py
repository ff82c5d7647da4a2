"""A finished term: its table of values with their errors, its edits, and its place in a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np

from clearwood._archive import checked_array
from clearwood._checks import check_number, suggest
from clearwood._types import Floats, Indices
from clearwood.errors import ParameterError
from clearwood.forms import Axis, Lookup
from clearwood.table.schema import Column, Schema

MISSING = "missing"


class Histogram(NamedTuple):
    """A column of numbers in training, as the `weight` of the rows around each of some `values`."""

    values: Floats
    weight: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """What one column, or one pair of columns, adds to the raw score.

    lookup: the term as a form. error: the standard error of each of its values.
    histogram: for the curve of a number or a date.
    """

    columns: tuple[Column, ...]
    lookup: Lookup
    error: Floats
    histogram: Histogram | None = None
    is_edited: bool = False

    @property
    def name(self) -> str:
        return " × ".join(column.name for column in self.columns)

    @property
    def labels(self) -> list[list[str]]:
        """For each column: its ranges or categories, and "missing" if training had such values."""
        return [
            [self.label(axis, place) for place in self.places(axis)]
            for axis in range(len(self.columns))
        ]

    @property
    def values(self) -> Floats:
        """The points for each of the `labels`. More than two classes get a last axis."""
        return self._listed(self.lookup.values)

    def band(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Lower and upper bounds for `values`, which hold the truth for this share of the rows."""
        check_number("level", level, above=0, below=1)
        reach = NormalDist().inv_cdf((1 + level) / 2) * self._listed(self.error)
        return self.values - reach, self.values + reach

    @property
    def weight(self) -> Floats:
        """Of the training rows in each place of the `lookup`."""
        assert self.lookup.weight is not None
        return self.lookup.weight

    @property
    def importance(self) -> float:
        """How far the term moves a training row's score from the average row's, on average."""
        values, share = self.lookup.values.reshape(self.weight.size, -1), self.weight.ravel()
        share = share / share.sum()
        return float((share @ np.abs(values - share @ values)).mean())

    def places(self, axis: int) -> Indices:
        """The places along one axis of the `lookup` that have `labels`."""
        weight = self.weight.swapaxes(0, axis)
        return np.array([*range(len(weight) - 2), *[len(weight) - 1] * bool(weight[-1].any())])

    def label(self, axis: int, place: int) -> str:
        column, cuts = self.columns[axis], self.lookup.axes[axis].cuts
        if place == self.weight.shape[axis] - 1:
            return MISSING
        if cuts is None:
            return column.describe(place)
        above = [f"> {column.describe(cuts[place - 1])}"] if place else []
        up_to = [f"≤ {column.describe(cuts[place])}"] if place < len(cuts) else []
        return ", ".join(above + up_to) or "any value"

    def turned(self) -> Self:
        """The same pair, with its two axes swapped."""
        values, weight, error = (
            each.swapaxes(0, 1).copy() for each in (self.lookup.values, self.weight, self.error)
        )
        lookup = Lookup(self.lookup.axes[::-1], values, weight)
        return replace(self, columns=self.columns[::-1], lookup=lookup, error=error)

    def with_values(self, given: Any) -> Self:
        """See `with_term`. The data say nothing for a value that was typed, so it has no band."""
        if isinstance(given, Mapping):
            given = self._changed(given)
        try:
            given = np.asarray(given, np.float64)
        except (TypeError, ValueError):
            given = np.array(np.nan)
        if not np.isfinite(given).all():
            raise ParameterError(f"The values for {self.name!r} must be finite numbers.")
        values, whole = self.lookup.values.copy(), self.lookup.values.shape
        if given.ndim == 0:
            values[:] = given
        elif given.shape == self.values.shape:
            values[self._index] = given.reshape(values[self._index].shape)
        elif given.shape in (whole, whole[:-1] * (whole[-1] == 1)):
            values = given.reshape(whole).copy()
        else:
            raise ParameterError(
                f"The term {self.name!r} takes values of the shape {self.values.shape}, one for "
                f"each of its labels, not {given.shape}."
            )
        error = np.where(values == self.lookup.values, self.error, 0)
        return replace(
            self, lookup=replace(self.lookup, values=values), error=error, is_edited=True
        )

    def _changed(self, changes: Mapping[Any, Any]) -> Any:
        """`values`, but for those whose label, or for a pair whose two labels, is a key."""
        values, labels = self.values.astype(object), self.labels
        for key, value in changes.items():
            keys = [str(each) for each in (key if isinstance(key, tuple) else [key])]
            if len(keys) != len(labels):
                raise ParameterError(f"A key for {self.name!r} needs one label for each column.")
            for each, known in zip(keys, labels, strict=True):
                if each not in known:
                    raise ParameterError(
                        f"The term {self.name!r} has no label {each!r}. {suggest(each, known)}"
                    )
            if np.shape(value) not in ((), values.shape[len(labels) :]):
                raise ParameterError(f"{key!r} takes one number, or one for each of many classes.")
            values[tuple(map(list.index, labels, keys))] = value
        return values

    @property
    def _index(self) -> tuple[Indices, ...]:
        return np.ix_(*map(self.places, range(len(self.columns))))

    def _listed(self, table: Floats) -> Floats:
        listed = table[self._index]
        return listed[..., 0] if listed.shape[-1] == 1 else listed

    def __repr__(self) -> str:
        return f"<Term {self.name!r} with {' × '.join(map(str, self.values.shape))} values>"

    def state(self) -> dict[str, Any]:
        return {
            "axes": [[axis.feature, axis.cuts] for axis in self.lookup.axes],
            "values": self.lookup.values,
            "weight": self.weight,
            "error": self.error,
            "histogram": self.histogram and list(self.histogram),
            "is_edited": self.is_edited,
        }

    @classmethod
    def restore(cls, state: dict[str, Any], schema: Schema, n_scores: int) -> Self:
        axes, columns, shape = [], [], []
        for feature, cuts in state["axes"]:
            if type(feature) is not int or not 0 <= feature < len(schema.features):
                raise ValueError("a term reads a column that is not there")
            column = schema.features[feature]
            axes.append(Axis(feature, None if column.is_categorical else _rising(cuts)))
            columns.append(column)
            shape.append(len(column.categories) + 2 if column.is_categorical else len(cuts) + 3)
        if not 1 <= len({axis.feature for axis in axes}) == len(axes) <= 2:
            raise ValueError("a term reads neither one column nor two")
        values, error = (_finite(state[name], *shape, n_scores) for name in ("values", "error"))
        histogram = None
        if len(axes) == 1 and axes[0].cuts is not None:
            centres, weight = state["histogram"]
            histogram = Histogram(_rising(centres), _weights(weight, len(centres)))
        lookup = Lookup(tuple(axes), values, _weights(state["weight"], *shape))
        return cls(tuple(columns), lookup, np.abs(error), histogram, bool(state["is_edited"]))


def _finite(saved: Any, *shape: int | None) -> Floats:
    if not np.isfinite(checked_array(saved, np.float64, *shape)).all():
        raise ValueError("a term has a value that is no number")
    return saved


def _rising(saved: Any) -> Floats:
    if not (_finite(saved, None)[:-1] < saved[1:]).all():
        raise ValueError("a term's cut points do not rise")
    return saved


def _weights(saved: Any, *shape: int) -> Floats:
    if (_finite(saved, *shape) < 0).any() or not 0 < saved.sum() < np.inf:
        raise ValueError("a term has no rows")
    return saved
