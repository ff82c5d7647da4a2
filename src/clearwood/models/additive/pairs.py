"""Which pairs of columns get a term: the user's, or those that the residuals show."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood._types import Indices
from clearwood.errors import ParameterError
from clearwood.models.additive.backfitting import Backfit
from clearwood.models.additive.surfaces import SIDE
from clearwood.table.encode import column_position
from clearwood.table.schema import Schema

MOST_PLACES = 200_000  # In a pair's table, which has a line for every category.
_MOST_COLUMNS = 48  # The pairs of more would take longer to rate than the model to fit.
_SHORTLIST = 100
OPT = {"least": 2.0}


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
        self.fit, self.length = fit, max(_SHORTLIST, choice.most)
        free = np.flatnonzero(choice.is_free & fit.layout.is_kept)
        strongest = np.sort(free[np.argsort(-fit.evidence[free], kind="stable")[:_MOST_COLUMNS]])
        pairs = strongest[np.column_stack(np.triu_indices(len(strongest), 1))]
        self.pairs = pairs[choice.n_places[pairs].prod(axis=1) <= MOST_PLACES]

    def add_best(self, count: int) -> bool:
        """Add up to `count` pairs to the model, and say whether there was any."""
        evidence, prior = self.fit.rate_pairs(self.pairs)
        ranking = np.argsort(-evidence, kind="stable")[: self.length]
        best = ranking[:count][evidence[ranking[:count]] > OPT["least"]]
        self.fit.add_pairs(self.pairs[best], prior[:, best])
        self.pairs = self.pairs[ranking[len(best) :]]
        return bool(len(best))
