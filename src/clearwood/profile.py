"""What a model remembers of its training columns, so that `check` can tell when they have changed.

It holds quantiles and shares, each column on its own, and never a row. Every `fit` pays for it, so
a large table is profiled from a sample.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from clearwood._archive import checked_array
from clearwood._types import Floats, Indices
from clearwood.table.schema import Schema

LEVELS = np.linspace(0, 1, 101)  # The quantiles that are kept: every percentile.
MOST_ROWS = 100_000  # More would tell no more about a percentile.

# Sorting the sample must take under 2% of a fit. Even the quickest fit that is worth timing can
# afford this many cells, and this share of the rows. Each tree of an ensemble affords some more.
_CELLS, _SHARE, _SHARE_PER_TREE = 10_000, 1 / 256, 1 / 512
_FEWEST_ROWS, _MOST_ROWS_IN_FIT = 256, 20_000
_USUAL_TREES = 500  # What a booster grows, folds included, if it chooses its own rounds.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class Profile:
    """n_rows: in training. n_sampled: of those, the ones that were profiled.

    missing: each input column's share of missing values.
    quantiles: (n_columns, 101), of the other values; NaN for categories and for an empty column.
    shares: for each column, each category's share of those values; empty for a number or a date.
    scores, margins: by metric, on rows that the model had not seen, if `train` made it.
    weight: the column that weighted those scores.
    clocks: columns of numbers that tell the time, and so are expected to move on.
    design_effects: if the rows came in groups: for each column, how many of them tell as much as
        one independent row.
    """

    n_rows: int
    n_sampled: int
    missing: Floats
    quantiles: Floats
    shares: tuple[Floats, ...]
    scores: dict[str, float] = field(default_factory=dict)
    margins: dict[str, float] = field(default_factory=dict)
    weight: str | None = None
    clocks: tuple[str, ...] = ()
    design_effects: Floats | None = None

    @classmethod
    def of(cls, schema: Schema, matrix: Floats, most_rows: int) -> Self:
        """The profile of an encoded matrix, whose first columns are the schema's inputs."""
        n_rows, n_columns = len(matrix), len(schema.columns)
        if n_rows > most_rows:
            matrix = matrix.take(spread_rows(n_rows, most_rows), axis=0)
        ordered = np.array(matrix[:, :n_columns].T, order="C")
        ordered.sort(axis=1)  # Missing values come last.
        n_sampled = ordered.shape[1]
        n_present = np.full(n_columns, n_sampled)
        with_gaps = np.flatnonzero(np.isnan(ordered[:, -1]))
        n_present[with_gaps] -= np.isnan(ordered[with_gaps]).sum(axis=1)
        quantiles = ordered.take(_ranks(np.array(n_sampled)), axis=1)
        quantiles[with_gaps] = ordered[with_gaps[:, None], _ranks(n_present[with_gaps, None])]
        shares = [np.empty(0)] * n_columns
        for place, column in enumerate(schema.columns):
            if column.is_categorical:
                codes = ordered[place, : n_present[place]]
                starts = codes.searchsorted(np.arange(len(column.categories) + 1))
                shares[place] = (starts[1:] - starts[:-1]) / max(len(codes), 1)
                quantiles[place] = np.nan
        return cls(n_rows, n_sampled, 1 - n_present / n_sampled, quantiles, tuple(shares))

    def state(self) -> dict[str, Any]:
        """Plain values for a model file."""
        return {**vars(self), "shares": np.concatenate(self.shares)}

    @classmethod
    def restore(cls, state: dict[str, Any], schema: Schema) -> Self:
        """The profile that `state` described, once it fits the schema."""
        sizes = [len(column.categories) for column in schema.columns]
        missing = checked_array(state["missing"], np.float64, len(sizes))
        quantiles = checked_array(state["quantiles"], np.float64, len(sizes), len(LEVELS))
        shares = checked_array(state["shares"], np.float64, sum(sizes))
        n_rows, n_sampled = int(state["n_rows"]), int(state["n_sampled"])
        are_shares = all(((each >= 0) & (each <= 1)).all() for each in (missing, shares))
        is_empty = np.isnan(quantiles).all(axis=1)
        rising = quantiles[~is_empty]
        is_rising = np.isfinite(rising).all() and (rising[:, 1:] >= rising[:, :-1]).all()
        if not (are_shares and is_rising and 0 < n_sampled <= n_rows):
            raise ValueError("its profile of the training columns makes no sense")
        scores, margins = (
            {str(name): float(value) for name, value in state[key].items()}
            for key in ("scores", "margins")
        )
        parts = tuple(np.split(shares, np.cumsum(sizes)[:-1]))
        weight = None if state["weight"] is None else str(state["weight"])
        clocks = tuple(map(str, state["clocks"]))
        if (effects := state.get("design_effects")) is not None:
            effects = np.fmax(checked_array(effects, np.float64, len(sizes)), 1).clip(max=n_rows)
        return cls(
            n_rows, n_sampled, missing, quantiles, parts, scores, margins, weight, clocks, effects
        )


def affordable_rows(n_rows: int, n_columns: int, n_estimators: Any = None) -> int:
    """How many rows a fit can profile. `n_estimators` is the model's setting, or 0 without one."""
    n_trees = n_estimators if isinstance(n_estimators, int) else _USUAL_TREES
    share = _SHARE + _SHARE_PER_TREE * min(n_trees, _USUAL_TREES)
    return min(max(_CELLS // n_columns, int(share * n_rows), _FEWEST_ROWS), _MOST_ROWS_IN_FIT)


def design_effects(schema: Schema, matrix: Floats, groups: Indices) -> Floats:
    """By what factor the likeness of a group's rows inflates the variance of a share (Kish 1965).

    It is the largest for a few sets of rows: those up to a quartile, or those of a common category.
    """
    group, effects = np.unique(groups, return_inverse=True)[1], np.ones(len(schema.columns))
    for place, column in enumerate(schema.columns):
        is_known = ~np.isnan(matrix[:, place])
        values = matrix[is_known, place]
        if not len(values):
            continue
        if column.is_categorical:
            codes, counts = np.unique(values, return_counts=True)
            sets = [values == code for code in codes[np.argsort(-counts)[:3]]]
        else:
            sets = [values <= cut for cut in np.quantile(values, [0.25, 0.5, 0.75])]
        for deviation in (each - each.mean() for each in sets if 0 < each.mean() < 1):
            by_group = np.bincount(group[is_known], deviation)
            effects[place] = max(effects[place], by_group @ by_group / (deviation @ deviation))
    return effects


def spread_rows(n_rows: int, size: int) -> Indices:
    """One row from each of `size` equal stretches of a table, or all rows of a smaller table.

    Within its stretch, a row's place moves on by the golden ratio. A fixed place could fall in step
    with a cycle in the table, such as the hours of the day.
    """
    if n_rows <= size:
        return np.arange(n_rows)
    starts = np.arange(size + 1) * n_rows // size
    turns = np.arange(size) * _GOLDEN_RATIO
    return starts[:-1] + ((turns - np.floor(turns)) * (starts[1:] - starts[:-1])).astype(np.intp)


def _ranks(n_present: Indices) -> Indices:
    """Where the quantiles lie among so many sorted values."""
    return np.rint(LEVELS * np.maximum(n_present - 1, 0)).astype(np.intp)
