"""Whether a column says anything about the target, or is only noise.

Each column is cut into a few ranges, or into its categories. It counts if the mean target differs
between those by more than chance. A strong column can hide a weak one, so the same is asked of
what the strongest others leave unexplained. A column can also matter without moving the mean: by
changing what another column does, or how widely the target scatters.
"""

from collections.abc import Mapping
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats, Indices
from clearwood.table.schema import Column

ENOUGH = 3.0  # Standard deviations, which chance gives in one test of 700.
ENOUGH_FOR_A_PAIR = 3.75  # One test of 11,000, since a column is in many pairs.
ENOUGH_FOR_A_TREND = 2.5
MOST_PARTNERS = 20
MOST_PAIRED_ROWS = 30_000
ROWS_PER_CELL = 20
N_RANGES = 24
MOST_EXPLAINING = 10


class Evidence:
    """columns: each one's `parts_of`, by name. targets: (n_rows, n_targets)."""

    def __init__(self, columns: Mapping[object, Indices], targets: Floats) -> None:
        self.columns, self.targets = columns, standardized(targets)
        self._alone = {name: _main_effect(parts, self.targets) for name, parts in columns.items()}
        self._ranked = sorted(columns, key=lambda name: -self._alone[name])
        self.strongest = [n for n in self._ranked[:MOST_EXPLAINING] if self._alone[n] > ENOUGH]

    def tells(self, name: object) -> bool:
        """Whether this column says anything, in any of the three ways."""
        return self.moves_mean(name) or self.moves_spread(name) or self.interacts(name)

    def moves_mean(self, name: object) -> bool:
        return (
            self._alone[name] > ENOUGH or _main_effect(self.columns[name], self.residuals) > ENOUGH
        )

    def has_trend(self, name: object) -> bool:
        """Whether the target so much as seems to rise or fall with a column of numbers."""
        order = standardized(self.columns[name][:, None].astype(np.float64))
        slopes = order.T @ np.hstack([self.targets, self.residuals])
        return bool(np.abs(slopes).max() > ENOUGH_FOR_A_TREND * np.sqrt(len(order)))

    def moves_spread(self, name: object) -> bool:
        sizes = standardized(np.sqrt(np.abs(self.residuals)))  # The root tames outliers.
        return strength(self.columns[name], sizes) > ENOUGH_FOR_A_PAIR

    def interacts(self, name: object) -> bool:
        """Whether its parts' effects differ from one range of another column to the next."""
        rows = slice(None, None, 1 + len(self.targets) // MOST_PAIRED_ROWS)
        own = self.columns[name][rows]
        residuals = self.residuals[rows] - _means_by(own, self.residuals[rows])
        n_own = int(np.count_nonzero(np.bincount(own)))
        finest = int(np.clip(len(own) // (ROWS_PER_CELL * n_own), 2, N_RANGES))
        partners = [each for each in self._ranked if each != name][:MOST_PARTNERS]
        for other, n_ranges in product(partners, sorted({2, finest})):
            parts = self.columns[other][rows]
            ranges = (parts - parts.min()) * n_ranges // (np.ptp(parts) + 1)
            # Each range is given the same mean and variance, so that only the pair can differ.
            alike = residuals - _means_by(ranges, residuals)
            alike /= np.sqrt(_means_by(ranges, alike**2)) + 1e-9
            alike = standardized(alike - _means_by(own, alike))
            if strength(own * n_ranges + ranges, alike, n_own) > ENOUGH_FOR_A_PAIR:
                return True
        return False

    @cached_property
    def residuals(self) -> Floats:
        """What an additive model of the strongest columns leaves, by backfitting; standardised."""
        residuals = self.targets.copy()
        for name in 3 * self.strongest:
            parts = self.columns[name]
            # The rows added to each count keep a name of few rows from explaining them away.
            effects = sums_by(parts, residuals) / (np.bincount(parts)[:, None] + 3)
            residuals -= effects[parts]
        return standardized(residuals)


def parts_of(cells: Floats, column: Column) -> Indices:
    """Each training row's category, or its range of numbers, from 1 up. A missing value is 0."""
    if column.is_categorical:
        return np.nan_to_num(cells + 1).astype(np.intp)
    sample = cells[:: 1 + len(cells) // 10_000]
    sample = np.sort(sample[~np.isnan(sample)])
    cuts = np.unique(sample)
    if len(cuts) > 2 * N_RANGES:
        cuts = np.unique(sample[np.arange(1, N_RANGES) * len(sample) // N_RANGES])
    return np.where(np.isnan(cells), 0, 1 + np.searchsorted(cuts, cells))


def strength(parts: Indices, targets: Floats, n_fitted: int = 1) -> float:
    """By how many standard deviations the parts' means differ more than those of shuffled rows.

    This is a one-way analysis of variance of standardised targets. Its chi-squared statistic is
    turned into a normal one by the cube root (Wilson and Hilferty 1931).

    n_fitted: how many means, each of some whole parts, were taken off the targets already.
    """
    counts = np.bincount(parts)
    n_rows, n_parts, n_varying = len(parts), np.count_nonzero(counts), targets.any(axis=0).sum()
    if not (n_fitted < n_parts < n_rows and n_varying):
        return 0.0
    between = (sums_by(parts, targets) ** 2 / np.maximum(counts, 1)[:, None]).sum()
    between *= (n_rows - n_fitted) / n_rows
    freedom = (n_parts - n_fitted) * n_varying
    variance = 2 / (9 * freedom) * (n_rows - n_parts) / (n_rows - n_fitted)
    return float((np.cbrt(between / freedom) - 1 + variance) / np.sqrt(variance))


def _main_effect(parts: Indices, targets: Floats) -> float:
    """Thousands of rare names would drown a few common ones, so it is also tried without them."""
    is_rare = np.bincount(parts)[parts] < ROWS_PER_CELL
    pooled = strength(np.where(is_rare, 0, parts), targets) if is_rare.any() else 0.0
    return max(strength(parts, targets), pooled)


def sums_by(parts: NDArray[np.integer], values: Floats, n_parts: int = 0) -> Floats:
    """The sum of each column of `values` over the rows of each part."""
    return np.column_stack([np.bincount(parts, column, n_parts) for column in values.T])


def _means_by(parts: Indices, values: Floats) -> Floats:
    """For each row, the mean of its part."""
    return (sums_by(parts, values) / np.maximum(np.bincount(parts), 1)[:, None])[parts]


def standardized(values: Floats) -> Floats:
    """Each column at a mean of 0 and a variance of 1, or all 0 if it is constant."""
    scaled = values / np.maximum(np.abs(values).max(axis=0), 1e-300)  # Squares cannot overflow.
    spread = scaled.std(axis=0)
    return (scaled - scaled.mean(axis=0)) / np.where(spread > 1e-14, spread, np.inf)
