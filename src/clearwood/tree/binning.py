"""Cutting each column into at most 255 bins, so that a value fits into a byte.

`choose_bins` decides what the bins are, and `binned_columns` puts rows into them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import kernel, read_only
from clearwood._threads import Threads, blocks
from clearwood._types import Floats
from clearwood.tree.criteria import Bytes
from clearwood.tree.lines import ROWS_AT_ONCE, Lines, fill_lines, line_scratch, make_lines

MAX_BINS = 255  # The byte's last value is kept for missing values.
SAMPLE_SIZE = 100_000  # Rows that the edges are taken from.


class Bins(NamedTuple):
    """info: a COLUMN for each column.

    values: (p, 256), each bin's upper edge or category. The bin after a column's last is for its
    missing values, and holds NaN.
    """

    info: NDArray[np.void]
    values: Floats


class BinnedColumns(NamedTuple):
    """A table as bin numbers. info, bin_values: its `Bins`.

    bins: row by row, (n * p + 8,), for building histograms, which reads eight bytes at a time.
    bins_by_column: the same as (p, n), for parting rows.
    """

    info: NDArray[np.void]
    bin_values: Floats
    bins: Bytes
    bins_by_column: Bytes


def upper_edges(values: Floats, weight: Floats | None, max_bins: int) -> Floats:
    """Edges midway between two values, which part the weight as evenly as they can."""
    if weight is None:
        distinct, mass = np.unique(values, return_counts=True)
    else:
        distinct, which = np.unique(values, return_inverse=True)
        mass = np.bincount(which, weight)
    n_known = np.searchsorted(distinct, np.nan)
    cuts = np.arange(n_known - 1)
    if n_known > max_bins:
        # A value that fills many bins, like the 0 of a sparse column, needs only one of them.
        heaviest = np.sort(mass[:n_known])[::-1][:max_bins]
        rest = mass[:n_known].sum() - np.cumsum(heaviest) + heaviest
        share = (rest / np.arange(max_bins, 0, -1)).min()
        cumulative = np.cumsum(np.minimum(mass[:n_known], share))
        goals = cumulative[-1] * (np.arange(1, max_bins) - 1e-9) / max_bins
        cuts = np.unique(np.searchsorted(cumulative, goals).clip(max=n_known - 2))
    low, high = distinct[cuts], distinct[cuts + 1]
    middle = low / 2 + high / 2
    return np.append(np.where((low <= middle) & (middle < high), middle, low), np.inf)


def commonest_categories(weight: Floats) -> NDArray[np.intp]:
    """The codes that get a bin. Where not all do, the last one stands for the pool of the rest."""
    if len(weight) <= MAX_BINS:
        return np.arange(len(weight))
    ranked = np.argsort(-weight, kind="stable")
    return np.append(np.sort(ranked[: MAX_BINS - 1]), ranked[-1])


def sample_rows(n_rows: int) -> slice | NDArray[np.intp]:
    """The rows that bins are chosen from, in order."""
    if n_rows <= SAMPLE_SIZE:
        return slice(None)
    return np.sort(np.random.default_rng(0).integers(n_rows, size=SAMPLE_SIZE))


def choose_bins(
    X: Floats, weight: Floats, info: NDArray[np.void], max_bins: int, threads: Threads
) -> Bins:
    bins = Bins(info.copy(), np.full((len(info), MAX_BINS + 1), np.nan))
    sample = sample_rows(len(X))
    uneven = None if weight.min() == weight.max() else weight[sample]

    def choose(feature: int) -> None:
        column, values = bins.info[feature], X[sample, feature]
        if n_categories := column["n_categories"]:
            codes = np.nan_to_num(values, nan=n_categories).astype(np.intp)
            mass = np.bincount(codes, uneven, n_categories + 1)[:-1]
            chosen = commonest_categories(mass.astype(np.float64)).astype(np.float64)
        else:
            chosen = upper_edges(values, uneven, max_bins)
        bins.values[feature, : len(chosen)] = chosen
        column["n_bins"], column["has_pool"] = len(chosen), n_categories > len(chosen)

    threads.map(choose, range(len(info)))
    return bins


def binned_columns(X: Floats, bins: Bins, threads: Threads) -> BinnedColumns:
    """The table as bin numbers, both row by row and column by column."""
    info, (n_rows, n_features) = bins.info, X.shape
    contents: list[NDArray[Any]] = list(bins.values)
    for feature in np.flatnonzero(info["n_categories"]):
        n_bins = info["n_bins"][feature]  # The last is the pool of the categories without one.
        contents[feature] = np.full(info["n_categories"][feature] + 2, n_bins - 1, np.uint8)
        contents[feature][bins.values[feature, :n_bins].astype(np.intp) + 1] = np.arange(n_bins)
    X, lines = read_only(X), make_lines(np.arange(n_features), contents, info["n_bins"])
    by_row, by_column = np.zeros(X.size + 8, np.uint8), np.empty((n_features, n_rows), np.uint8)

    def find(rows: slice) -> None:
        _find_bins(X, rows.start, rows.stop, lines, by_row, by_column, line_scratch())

    threads.map(find, blocks(n_rows, 16384))
    return BinnedColumns(info, bins.values, by_row, by_column)


@kernel
def _find_bins(
    X: Floats, start: int, end: int, lines: Lines, by_row: Bytes, by_column: Bytes, scratch: Any
) -> None:
    for first in range(start, end, ROWS_AT_ONCE):
        some = X[first : min(first + ROWS_AT_ONCE, end)]
        fill_lines(some, lines, by_column, first, scratch)
        for feature in range(len(by_column)):
            found = by_column[feature][first:]
            for row in range(len(some)):
                by_row[np.uint64((first + row) * len(by_column) + feature)] = found[row]
