"""Whether a column says anything about the target, or is only noise.

Each column is cut into a few ranges, or into its categories. It counts if the mean target differs
between those by more than chance. A strong column can hide a weak one, so the same is asked of
what the strongest others leave unexplained.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.table.schema import Column

ENOUGH = 2.5  # Standard deviations, which chance gives in 0.6% of tests.
N_RANGES = 24
MOST_EXPLAINING = 10


class Evidence:
    """columns: each one's `parts_of`, by name. targets: (n_rows, n_targets)."""

    def __init__(self, columns: Mapping[object, Indices], targets: Floats) -> None:
        self.columns, self.targets = columns, standardized(targets)
        self._alone = {name: strength(parts, self.targets) for name, parts in columns.items()}
        ranked = sorted(columns, key=lambda name: -self._alone[name])[:MOST_EXPLAINING]
        self.strongest = [name for name in ranked if self._alone[name] > ENOUGH]

    def tells(self, name: object) -> bool:
        """Whether this column says something, alone or beside the strongest ones."""
        if self._alone[name] > ENOUGH:
            return True
        return strength(self.columns[name], standardized(self.residuals)) > ENOUGH

    @cached_property
    def residuals(self) -> Floats:
        """The targets less an additive model of the strongest columns, fitted by backfitting."""
        residuals = self.targets.copy()
        for name in 3 * self.strongest:
            parts = self.columns[name]
            # The rows added to each count keep a name of few rows from explaining them away.
            effects = sums_by(parts, residuals) / (np.bincount(parts)[:, None] + 3)
            residuals -= effects[parts]
        return residuals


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


def strength(parts: Indices, targets: Floats) -> float:
    """By how many standard deviations the parts' means differ more than those of shuffled rows.

    This is a one-way analysis of variance of standardised targets. Its chi-squared statistic is
    turned into a normal one by the cube root (Wilson and Hilferty 1931).
    """
    counts = np.bincount(parts)
    n_rows, n_parts, n_varying = len(parts), np.count_nonzero(counts), targets.any(axis=0).sum()
    if not (1 < n_parts < n_rows and n_varying):
        return 0.0
    between = (sums_by(parts, targets) ** 2 / np.maximum(counts, 1)[:, None]).sum()
    freedom = (n_parts - 1) * n_varying
    variance = 2 / (9 * freedom) * (n_rows - n_parts) / n_rows
    return float((np.cbrt(between / freedom) - 1 + variance) / np.sqrt(variance))


def sums_by(parts: Indices, values: Floats, n_parts: int = 0) -> Floats:
    """The sum of each column of `values` over the rows of each part."""
    return np.column_stack([np.bincount(parts, column, n_parts) for column in values.T])


def standardized(values: Floats) -> Floats:
    """Each column at a mean of 0 and a variance of 1, or all 0 if it is constant."""
    scaled = values / np.maximum(np.abs(values).max(axis=0), 1e-300)  # Squares cannot overflow.
    spread = scaled.std(axis=0)
    return (scaled - scaled.mean(axis=0)) / np.where(spread > 1e-14, spread, np.inf)
