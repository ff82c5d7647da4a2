"""Which pairs of columns get a term: the user's, or those that the residuals show."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood._jit import kernel, subroutine
from clearwood._types import Floats, Indices
from clearwood.errors import ParameterError
from clearwood.models.additive.backfitting import Backfit
from clearwood.models.additive.smoothing import Parabolas
from clearwood.models.additive.surfaces import AREA, SIDE, Shapes, Surface, promise
from clearwood.table.encode import column_position
from clearwood.table.schema import Schema
from clearwood.tree.histogram import (
    COLUMN_SIZE,
    BinnedColumns,
    aligned_zeros,
    build_histogram,
    gradient_statistics,
)

MOST_PLACES = 200_000  # In a pair's table, which has a line for every category.
_MOST_COLUMNS = 48  # The pairs of more would take longer to rate than the model to fit.
_SHORTLIST = 100
_MOST_ROWS = 100_000  # Enough to tell a pair that matters.


class PairChoice(NamedTuple):
    """The pairs that are `given`, (n, 2), or else the `most` to find among the features `is_free`.

    n_places: for each feature, the most that a pair's table can have along it.
    """

    given: Indices
    most: int
    is_free: NDArray[np.bool_]
    n_places: Indices


def pair_choice(setting: Any, schema: Schema, monotone: Indices) -> PairChoice:
    """Check the setting `pairs`. A column with a monotone curve has none: they could undo it."""
    is_free = monotone[schema.sources] == 0
    n_places = np.array(
        [len(column.categories) + 2 if column.categories else SIDE for column in schema.features]
    )
    none = np.empty((0, 2), np.intp)
    if isinstance(setting, str) and setting == "auto":
        return PairChoice(none, min(3 * len(is_free), _SHORTLIST), is_free, n_places)
    if isinstance(setting, Integral):
        check_number("pairs", setting, at_least=0, whole=True)
        return PairChoice(none, int(setting), is_free, n_places)
    if not _is_list(setting) or not all(_is_list(pair) and len(pair) == 2 for pair in setting):
        raise ParameterError(
            f"pairs must be 'auto', a number, or a list such as [('age', 'sex')], not {setting!r}."
        )
    names, given = [column.name for column in schema.features], []
    for pair in setting:
        first, second = sorted(column_position(column, names, "pairs") for column in pair)
        subject = f"pairs has {names[first]!r} with {names[second]!r}"
        if first == second:
            raise ParameterError(f"{subject}. A pair needs two different columns.")
        if not (is_free[first] and is_free[second]):
            raise ParameterError(
                f"{subject}, which could undo monotonic_cst. Leave one of them out."
            )
        if n_places[first] * n_places[second] > MOST_PLACES:
            raise ParameterError(
                f"{subject}, whose table would have over {MOST_PLACES:,} places. "
                "Merge their rare categories first."
            )
        given.append((first, second))
    return PairChoice(
        np.unique(np.array(given, np.intp).reshape(-1, 2), axis=0), 0, is_free, n_places
    )


def _is_list(thing: Any) -> bool:
    return isinstance(thing, list | tuple) or (isinstance(thing, np.ndarray) and thing.ndim > 0)


class PairSearch:
    """The pairs that one model may still add. Of many columns, only the strongest are paired."""

    def __init__(self, fit: Backfit, choice: PairChoice) -> None:
        self.fit, self.n_kept = fit, max(_SHORTLIST, choice.most)
        free = np.flatnonzero(choice.is_free & fit.layout.is_kept)
        most = max(12, round(_MOST_COLUMNS * math.sqrt(min(1, 3 / len(fit.raw)))))
        self.features = np.sort(free[np.argsort(-fit.evidence[free], kind="stable")[:most]])
        # The pairs are positions in `features`, in rising order.
        pairs = np.column_stack(np.triu_indices(len(self.features), 1))
        self.pairs = pairs[choice.n_places[self.features[pairs]].prod(axis=1) <= MOST_PLACES]
        self.rows = np.flatnonzero(fit.weight)
        if len(self.rows) > _MOST_ROWS:
            self.rows = np.sort(np.random.default_rng(0).choice(self.rows, _MOST_ROWS, False))
        if len(self.pairs):
            self.table = fit.problem.coarse.binned(self.features, self.rows)

    def add_best(self, count: int) -> bool:
        """Add up to `count` pairs that the residuals give evidence for. Says if there was any."""
        if not len(self.pairs):
            return False
        evidence, prior = self._rate()
        ranking = np.argsort(-evidence, kind="stable")[: self.n_kept]
        best = ranking[:count][evidence[ranking[:count]] > 0]
        self.fit.add_pairs(self.features[self.pairs[best]], prior[:, best])
        self.pairs = self.pairs[np.sort(ranking[len(best) :])]
        return bool(len(best))

    def _rate(self) -> tuple[Floats, Floats]:
        """The evidence that each pair promises, and its prior variance in each score."""
        derivatives, dispersion = self.fit.derivatives()
        shapes = Shapes(*(each[self.features] for each in self.fit.problem.design.shapes))
        statistics, n_features = gradient_statistics(np.ones(len(self.rows))), len(self.features)
        evidence, prior = np.zeros((2, len(derivatives), len(self.pairs)))
        room = _Room(
            np.empty(len(self.rows), np.uint32),
            np.empty(SIDE + 1, np.intp),
            aligned_zeros(n_features * COLUMN_SIZE),
            np.zeros((n_features, 2, AREA)),
            np.empty((3, AREA)),
        )
        for which, own in enumerate(derivatives):
            statistics.vectors[:] = own.reshape(-1, 2).take(self.rows, axis=0).ravel() / dispersion
            _rate(self.table, statistics, shapes, self.pairs, room, evidence[which], prior[which])
        # A class without any rows has no evidence either way.
        return np.where(np.isfinite(evidence), evidence, 0).sum(axis=0), prior


class _Room(NamedTuple):
    """order, ends: the rows by their cell in one column. tables: the parabolas of its pairs."""

    order: NDArray[np.uint32]
    ends: Indices
    histogram: Floats
    tables: Floats
    scratch: Floats


@kernel
def _rate(
    table: BinnedColumns,
    statistics: Any,
    shapes: Shapes,
    pairs: Indices,
    room: _Room,
    evidence: Floats,
    prior: Floats,
) -> None:
    """The `promise` of each pair.

    The histogram of the rows in one cell of a column is one line of the table of each of its pairs.
    """
    order, ends, histogram, tables, scratch = room
    start = 0
    while start < len(pairs):
        first, end = pairs[start, 0], start + 1
        while end < len(pairs) and pairs[end, 0] == first:
            end += 1
        low, high = pairs[start, 1], pairs[end - 1, 1] + 1
        _sort_by_cell(table.bins_by_column[first], order, ends)
        for line in range(SIDE):
            rows = order[ends[line - 1] if line else 0 : ends[line]]
            build_histogram(table, low, high, rows, statistics, histogram)
            for second in range(low, high):
                for cell in range(SIDE):
                    sums = histogram[second * COLUMN_SIZE + 4 * cell :]
                    tables[second, 0, line * SIDE + cell] = sums[3]
                    tables[second, 1, line * SIDE + cell] = -sums[2]
        for pair in range(start, end):
            second = pairs[pair, 1]
            cells = Parabolas(tables[second, 0], tables[second, 1])
            guess = promise(cells, Surface(shapes, first, second, scratch[0], 0.0), scratch)
            evidence[pair], prior[pair] = guess.evidence, guess.prior
        start = end


@subroutine
def _sort_by_cell(codes: NDArray[np.uint8], order: NDArray[np.uint32], ends: Indices) -> None:
    """A counting sort. The rows of a cell end before order[ends[cell]]."""
    for cell in range(SIDE + 1):
        ends[cell] = 0
    for code in codes:
        ends[code + 1] += 1
    for cell in range(SIDE):
        ends[cell + 1] += ends[cell]
    for row in range(len(codes)):
        order[ends[codes[row]]] = row
        ends[codes[row]] += 1
