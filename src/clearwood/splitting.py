"""The one thing that holds rows out: for a score, a tree's size, early stopping and the rest.

A score holds in use only if the held-out rows differ from the training rows as new rows will. So a
`Splitter` knows each row's group and time, where those matter. No group is then on both sides of a
split, and no training row is later than a held-out one.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import random_generator
from clearwood._types import Floats, Indices
from clearwood.errors import DataError

Split = tuple[Indices, Indices]  # The rows to train on, and those to test on.

_LEAST_SHARE_OF_GROUPS = 0.25  # Of the groups with rows on both sides of a time, those tested.


@dataclass(frozen=True, eq=False)
class Splitter:
    """Splits `n_rows` rows at random, by group, by time, or by both.

    groups: a number or a name for each row. Rows with the same one stay together.
    times: a number or a date for each row. Rows of the same time stay together.

    `strata` is a number for each row, such as its class. A split without times gives each stratum
    its share of both sides, and counts a group in the stratum of its first row.
    """

    n_rows: int
    groups: Indices | None = None
    times: Floats | None = None

    def __post_init__(self) -> None:
        for name, given in (("groups", self.groups), ("times", self.times)):
            if given is None:
                continue
            cells = np.asarray(given)
            if cells.shape != (self.n_rows,):
                raise DataError(f"A splitter of {self.n_rows} rows needs as many {name}.")
            object.__setattr__(self, name, _ranks(cells, name))

    def take(self, rows: Any) -> "Splitter":
        """The splitter of some of the rows, given by position or by a mask."""
        rows = np.arange(self.n_rows)[rows]
        groups, times = (each if each is None else each[rows] for each in (self.groups, self.times))
        return Splitter(len(rows), groups, times)

    def hold_out(self, share: float, seed: Any = 0, strata: Indices | None = None) -> Split:
        """One split, which tests about `share` of the rows or groups: the latest, given times."""
        generator = random_generator(seed)
        if self.times is not None:
            splits = self._forward([1 - share, 1], generator)
        else:
            group_of, firsts = self._numbered_groups()
            n_test = min(math.ceil(round(share * len(firsts), 6)), len(firsts) - 1)
            train, test = _draw(_by_appearance(strata, firsts), n_test, generator)
            if self.groups is not None:
                train, test = (np.flatnonzero(np.isin(group_of, side)) for side in (train, test))
            splits = [(train, test)] if len(test) else []
        if not splits:
            raise DataError(self._why_not())
        return splits[0]

    def folds(self, n_folds: int, seed: Any = 0, strata: Indices | None = None) -> list[Split]:
        """Up to `n_folds` splits, with sorted rows, whose test parts do not overlap.

        Without times, every row is tested once. With times, the later half of the rows is cut into
        periods, and each period is tested after training on all that came before.
        """
        generator = random_generator(seed)
        if self.times is not None:
            splits = self._forward(np.linspace(0.5, 1, n_folds + 1).tolist(), generator)
        else:
            group_of, firsts = self._numbered_groups()
            n_folds, fold = min(n_folds, len(firsts)), np.empty(len(firsts), np.intp)
            order = _shuffled_by_stratum(_by_appearance(strata, firsts), generator)
            fold[order] = np.arange(len(firsts)) % max(n_folds, 1)
            tested = [fold[group_of] == each for each in range(n_folds if n_folds > 1 else 0)]
            splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in tested]
        if not splits:
            raise DataError(self._why_not())
        return splits

    def validation_folds(
        self, y: NDArray[Any], share: float, n_folds: int, seed: Any
    ) -> list[Split]:
        """Up to `n_folds` splits that each test `share` of the rows, for early stopping.

        Each test part is spread evenly over the classes or the range of the target `y`. The list
        is empty where the groups or times allow no split.
        """
        generator = random_generator(seed)
        if n_folds < 1:
            return []
        if self.times is not None:
            span = min(n_folds * share, max(share, 0.5))
            return self._forward(np.linspace(1 - span, 1, n_folds + 1).tolist(), generator)
        group_of, firsts = self._numbered_groups()
        if len(firsts) < 2:
            return []
        shuffled = generator.permutation(len(firsts))
        order = shuffled[np.argsort(y[firsts][shuffled], kind="stable")]
        size = max(1, int(share * len(order)))
        places = np.arange(size) * len(order) // size
        splits = []
        for fold in range(min(n_folds, len(order) // size)):
            is_tested = np.zeros(len(firsts), bool)
            is_tested[order[places + fold]] = True
            mask = is_tested[group_of]
            splits.append((np.flatnonzero(~mask), np.flatnonzero(mask)))
        return splits

    def _numbered_groups(self) -> tuple[Indices, Indices]:
        """Each row's group, numbered by first appearance, and each group's first row."""
        rows = np.arange(self.n_rows)
        if self.groups is None:
            return rows, rows
        group_of = _by_appearance(self.groups, rows)
        return group_of, np.unique(group_of, return_index=True)[1]

    def _forward(self, shares: list[float], generator: np.random.Generator) -> list[Split]:
        """A split for each period between two of the rising `shares` of the rows in time order."""
        assert self.times is not None
        times, ordered = self.times, np.sort(self.times)
        after_first = np.searchsorted(ordered, ordered[:1], side="right")
        if not len(ordered) or after_first[0] == len(ordered):
            return []
        # No period starts at the first time, which would leave nothing to train on.
        places = np.floor(np.round(np.array(shares[:-1]) * len(times), 9)).astype(np.intp)
        starts = np.unique(ordered[np.clip(places, after_first[0], len(times) - 1)])
        splits = []
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            earlier, period = times < start, (start <= times) & (times < end)
            if self.groups is not None:
                earlier, period = self._part_groups(earlier, period, generator)
            if earlier.any() and period.any():
                splits.append((np.flatnonzero(earlier), np.flatnonzero(period)))
        return splits

    def _part_groups(
        self, train: NDArray[np.bool_], test: NDArray[np.bool_], generator: np.random.Generator
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Give each group that is on both sides to one of them, and drop its other rows."""
        assert self.groups is not None
        on_both = generator.permutation(np.intersect1d(self.groups[train], self.groups[test]))
        n_tested = math.ceil(_LEAST_SHARE_OF_GROUPS * len(on_both))
        tested, trained = on_both[:n_tested], on_both[n_tested:]
        return train & ~np.isin(self.groups, tested), test & ~np.isin(self.groups, trained)

    def _why_not(self) -> str:
        if self.times is not None:
            apart = "" if self.groups is None else ", in another group than the earlier ones"
            return f"No rows can be held out: that needs rows of a later time{apart}."
        what = "rows" if self.groups is None else "groups"
        return f"No rows can be held out: that needs two {what} or more."


def _ranks(cells: NDArray[Any], name: str) -> NDArray[Any]:
    """Numbers as they are, and names or dates as numbers in the same order."""
    is_none = cells.dtype == object and cells == np.array(None)
    lacking = np.flatnonzero((cells != cells) | is_none)
    if len(lacking):
        raise DataError(f"The splitter's {name} have no value in row {lacking[0]}. Fill it in.")
    if cells.dtype.kind in "iuf":
        return cells
    if name == "times" and isinstance(cells[:1].tolist()[0] if len(cells) else 0, str):
        raise DataError("The splitter's times are text. Pass numbers or dates.")
    return np.unique(cells, return_inverse=True)[1]


def _draw(strata: Indices, n_test: int, generator: np.random.Generator) -> Split:
    """Shuffled rows to train on, and `n_test` to test on, with each stratum's share in both.

    Rounding never takes a stratum's last row from the training part, unless that part is too small
    to hold every stratum.
    """
    order = _shuffled_by_stratum(strata, generator)
    sizes = np.bincount(strata)
    size = sizes[strata[order]]
    rank = np.arange(len(strata)) - (np.cumsum(sizes) - sizes)[strata[order]]
    # Each stratum's rows are spaced evenly from 0 to 1, and the lowest places are tested.
    place = np.where(rank == size - 1, 1, (rank + 0.5) / size)
    order = order[np.argsort(place, kind="stable")]
    return generator.permutation(order[n_test:]), generator.permutation(order[:n_test])


def _by_appearance(labels: NDArray[Any] | None, rows: Indices) -> Indices:
    """Some rows' labels as numbers that do not depend on how the labels sort."""
    if labels is None:
        return np.zeros(len(rows), np.intp)
    _, first, numbers = np.unique(labels[rows], return_index=True, return_inverse=True)
    return first.argsort().argsort()[numbers]


def _shuffled_by_stratum(strata: Indices, generator: np.random.Generator) -> Indices:
    order = generator.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]
