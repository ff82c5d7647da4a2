"""How one column of a later table differs from its profile."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from clearwood._text import counted, quoted, shorten
from clearwood._types import Floats
from clearwood.drift.shares import ShareTest
from clearwood.drift.units import change_of_unit
from clearwood.profile import LEVELS, Profile
from clearwood.table.schema import UNSEEN, Column

_DAY, _YEAR = 86_400, 365.25 * 86_400
_YEARS_BEFORE, _YEARS_AFTER = 5, 30  # Dates beyond training's by more than this have been misread.
_FEWEST_IN_CELL = 5  # Rarer categories are pooled, where the whole mix of them is tested.


class Change(NamedTuple):
    """kind: as in `Drift`. size: Cohen's h. words: a sentence."""

    kind: str
    size: float
    words: str


@dataclass(frozen=True, eq=False)
class Comparison:
    """The encoded `values` of a later table, against the column at `place` in a profile.

    strangers: those of its categories that training lacks, the commonest first.
    """

    column: Column
    profile: Profile
    place: int
    values: Floats
    strangers: tuple[object, ...] = ()

    @property
    def quantiles(self) -> Floats:
        return self.profile.quantiles[self.place]

    @property
    def missing(self) -> tuple[float, float]:
        """The share of missing values in training, and now."""
        return float(self.profile.missing[self.place]), 1 - len(self.present) / len(self.values)

    @cached_property
    def present(self) -> Floats:
        """The values that are not missing, sorted."""
        return np.sort(self.values[~np.isnan(self.values)])

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """Each category's share in training, and now. The last is that of unseen categories."""
        before = self.profile.shares[self.place]
        codes = np.where(self.present == UNSEEN, len(before), self.present).astype(np.intp)
        now = np.bincount(codes, minlength=len(before) + 1) / max(len(codes), 1)
        return np.append(before, max(1 - before.sum(), 0)), now

    @cached_property
    def changes(self) -> list[Change]:
        """All that is large enough and beyond chance, the largest first."""
        test = ShareTest.of_table(
            self.profile.n_sampled, len(self.values), len(self.profile.missing)
        )
        before, now = self.missing
        found = [*self._of_gaps(test)]
        if before < 1 and now < 1:
            effects = self.profile.design_effects
            inflation = 1 if effects is None else effects[self.place]
            test = test.among((1 - before) / inflation, (1 - now) / inflation)
            if self.column.is_categorical:
                found += self._of_categories(test)
            elif self.column.kind == "date":
                found += self._of_dates(test)
            elif not self.has_moved_on:
                found += self._of_numbers(test)
        return sorted(found, key=lambda change: -change.size)

    @property
    def has_moved_on(self) -> bool:
        """Whether these are numbers that tell the time, and none is from before training's."""
        (first, last), present = self.quantiles[[0, -1]], self.present
        if self.column.name in self.profile.clocks:
            # A leap of many times training's span is a change of unit, as to milliseconds.
            latest = last + abs(last) + 10 * (last - first)
            return bool(first <= present[0] and present[-1] <= latest)
        are_whole = not (self.quantiles % 1).any() and not (present % 1).any()
        return bool(are_whole and 1900 <= first <= last <= present[0] <= present[-1] <= 2100)

    def _of_all_rows(self, test: ShareTest) -> ShareTest:
        return test.among(self.profile.n_rows / self.profile.n_sampled, 1)

    def _of_gaps(self, test: ShareTest) -> Iterator[Change]:
        before, now = self.missing
        if not self.column.has_missing:  # That is known of all rows, not only of the sample.
            test = self._of_all_rows(test)
        if size := float(test.sizes(before, now)):
            words = (
                f"{percent(now)} of its cells are missing, against {percent(before)} in training."
            )
            yield Change("gaps", size, words)

    def _of_categories(self, test: ShareTest) -> Iterator[Change]:
        before, now = self.shares
        # A new row is of an unseen category about as often as a training row is the only one of
        # its own (Good 1953).
        alone = np.count_nonzero((before[:-1] > 0) & (before[:-1] * test.n_before < 1.5))
        of_all = self._of_all_rows(test)
        usual = before[-1] + min(alone / test.n_before, len(before) / of_all.n_before)
        if now[-1] > usual and (size := float((test if alone else of_all).sizes(usual, now[-1]))):
            words = f"{percent(now[-1])} of its values never occurred in training"
            words += f": {quoted(self.strangers, 3)}."
            if len(gone := np.flatnonzero((now[:-1] == 0) & (test.sizes(before[:-1], 0) > 0))):
                gone = gone[np.argsort(-before[gone], kind="stable")]
                words += f" No row has {quoted((self.column.categories[at] for at in gone), 3)}."
            yield Change("new_categories", size, words)
            if len(gone):
                return
        # Unseen categories stand in for training's rarest ones, as far as they are usual.
        now = np.append(now[:-1], min(now[-1], usual))
        if now[:-1].any():
            yield from self._of_mix(test.among(1, now.sum()), before, now / now.sum())

    def _of_mix(self, test: ShareTest, before: Floats, now: Floats) -> Iterator[Change]:
        pooled = (before * test.n_before + now * test.n_now) / (test.n_before + test.n_now)
        is_common = pooled * min(test.n_before, test.n_now) >= _FEWEST_IN_CELL
        is_common[-1] = False
        mixes = [np.append(each[is_common], each[~is_common].sum()) for each in (before, now)]
        before, now = before[:-1], now[:-1]
        sizes = test.sizes(before, now)
        if size := max(float(sizes.max()), test.size_of_mix(*mixes)):
            most = np.lexsort((before - now, -np.abs(now - before).round(9), sizes == 0))
            moves = [
                f"{shorten(self.column.categories[code])} went from {percent(before[code])} to "
                f"{percent(now[code])}"
                for code in most[: 1 + (len(before) > 2)]
            ]
            yield Change("shares", size, f"Its shares have changed: {', and '.join(moves)}.")

    def _of_dates(self, test: ShareTest) -> Iterator[Change]:
        """Dates are expected to move on, so only what no calendar explains counts."""
        first, last = self.quantiles[[0, -1]]
        early, late = first - _YEARS_BEFORE * _YEAR, last + _YEARS_AFTER * _YEAR
        share = float(np.mean((self.present < early) | (self.present > late)))
        if size := float(test.sizes(0, share)):
            example = self.present[0 if self.present[0] < early else -1]
            words = (
                f"{percent(share)} of its dates are far outside training's, {self.show(first)} to "
                f"{self.show(last)}, such as {self.show(example)}."
            )
            yield Change("range", size, words)
        timed_before = np.mean(self.quantiles % _DAY != 0)
        is_bare = self.present[0] < self.present[-1] and not (self.present % _DAY).any()
        if is_bare and timed_before > 0.5 and (size := float(test.sizes(timed_before, 0))):
            yield Change("shift", size, "Its dates have lost their times of day.")

    def _of_numbers(self, test: ShareTest) -> Iterator[Change]:
        """The share below each of training's percentiles is tested, as in Kolmogorov-Smirnov."""
        cuts = np.unique(self.quantiles)
        before, now = np.hstack([self.shares_below(cuts, side) for side in ("left", "right")])
        sizes = test.sizes(before, now)
        if not (size := float(sizes.max())):
            return
        new = np.quantile(self.present, LEVELS, method="nearest")
        median = f"{self.show(self.quantiles[50])} to {self.show(new[50])}"
        if self.column.kind == "text":
            yield Change("shift", size, f"Its lengths have changed: {self._shift(new)}.")
        elif new[0] == new[-1]:
            words = f"Every value is {self.show(new[0])}, against {self.known_range} in training."
            yield Change("shift", size, words)
        elif unit := change_of_unit(self.quantiles, new):
            words = f"Its unit seems to have changed: its values are {unit}."
            yield Change("unit", size, f"{words} The median went from {median}.")
        else:
            outside = self.n_outside / len(self.present)
            # Values outside the range move every share, but by no more than their own.
            has_shifted = np.abs(now - before)[sizes > 0].max() > outside + 0.02 or outside > 0.5
            is_outside = bool(test.sizes(0, outside))
            if has_shifted or not is_outside:
                yield Change("shift", size, f"It has shifted: {self._shift(new)}.")
            if is_outside:
                yield Change("range", size, f"{percent(outside)} of its values lie {self._beyond}")

    def shares_below(self, cuts: Floats, side: Literal["left", "right"]) -> Floats:
        """The share of the values below each cut, in training and now: (2, n_cuts).

        side: "right" counts a value at the cut too. The quantiles tell training's share only to a
        hundredth, so it is taken as near to the new one as they allow.
        """
        slack = self._slack(cuts) * (1 if side == "right" else -1)
        now = self.present.searchsorted(cuts + slack, side) / max(len(self.present), 1)
        n_below = self.quantiles.searchsorted(cuts + slack, side)
        least, most = (np.clip(count / (len(LEVELS) - 1), 0, 1) for count in (n_below - 1, n_below))
        return np.array([np.clip(now, least, most), now])

    def _slack(self, cuts: Floats) -> Floats:
        """A value that has been through float32 still counts as the same."""
        return np.minimum(1e-6 * np.abs(cuts), 1e-4 * np.ptp(self.quantiles) or np.inf)

    def _shift(self, new: Floats) -> str:
        old, inner = self.quantiles, slice(1, -1)
        deviation = old[inner].std()
        step = (new[inner].mean() - old[inner].mean()) / deviation if deviation else 0
        if abs(step) >= 0.2:
            moved = f"{'up' if step > 0 else 'down'} by {abs(step):,.1f} standard deviations"
            if (new[50] - old[50]) / deviation / step > 0.5:
                return f"{moved}, from a median of {self.show(old[50])} to {self.show(new[50])}"
            means = (self.show(each[inner].mean()) for each in (old, new))
            return f"{moved}, from a mean of about {' to '.join(means)}"
        cuts = np.unique(old)
        below, at_most = (self.shares_below(cuts, side) for side in ("left", "right"))
        options = [("below", below), ("above", 1 - at_most), ("exactly", at_most - below)]
        word, shares = max(options, key=lambda option: np.abs(np.diff(option[1], axis=0)).max())
        at = np.abs(shares[1] - shares[0]).argmax()
        return (
            f"{percent(shares[1, at])} are {word} {self.show(cuts[at])}, against "
            f"{percent(shares[0, at])} in training"
        )

    @property
    def n_outside(self) -> int:
        """The values outside the range of the profile."""
        low, high = ends = self.quantiles[[0, -1]]
        below, above = self._slack(ends)
        return int(np.count_nonzero((self.present < low - below) | (self.present > high + above)))

    @property
    def known_range(self) -> str:
        return " to ".join(dict.fromkeys(map(self.show, self.quantiles[[0, -1]])))

    @property
    def _beyond(self) -> str:
        below, above = self.quantiles[0] - self.present[0], self.present[-1] - self.quantiles[-1]
        farthest = self.show(self.present[0 if below > above else -1])
        known = "known" if self.profile.n_sampled == self.profile.n_rows else "usual"
        return f"outside the {known} range, {self.known_range}, as far as {farthest}."

    def oddities(self) -> Iterator[str]:
        """What training never had, in too few rows to count as drift."""
        n_missing = len(self.values) - len(self.present)
        if n_missing and not self.column.has_missing:
            yield f"{counted(n_missing, 'row')} with a missing value, where training had none."
        if self.strangers:
            rows = counted(int(np.sum(self.present == UNSEEN)), "row")
            yield f"{rows} with a category that training lacks: {quoted(self.strangers, 3)}."
        if self.column.kind == "number" and len(self.present) and not self.has_moved_on:
            low, high = self.quantiles[[0, -1]]
            is_far = self.present[0] < 2 * low - high or self.present[-1] > 2 * high - low
            if is_far and self.n_outside:
                yield f"{counted(self.n_outside, 'row')} with a value {self._beyond}"

    def show(self, value: float) -> str:
        """A value for a sentence."""
        if self.column.kind == "date":
            return self.column.describe(value).partition(" ")[0]
        if 1e3 <= abs(value) < 1e15:
            return f"{value:.0f}" if abs(value) < 1e4 else f"{value:,.0f}"
        return f"{value:z.4g}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < min(share, 1 - share) < 0.001:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.1 else f"{share:.0%}"
