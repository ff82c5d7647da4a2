"""A column's ranges or categories, with their shares in training and now, for the report."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from clearwood.drift.changes import Comparison
from clearwood.drift.result import Bin

_MOST_CATEGORIES = 6
_CUT_LEVELS = [25, 50, 75, 100]  # Percentiles.


def bins_of(comparison: Comparison) -> tuple[Bin, ...]:
    """The shares are of all rows. A bin that is empty on both sides is left out."""
    gap_before, gap_now = comparison.missing
    if gap_before == 1:
        parts = [Bin("any value", 0, 1)]
    elif comparison.column.is_categorical:
        parts = [*_categories(comparison)]
    else:
        parts = [*_ranges(comparison)]
    bins = [
        Bin(label, float(before * (1 - gap_before)), float(now * (1 - gap_now)))
        for label, before, now in parts
    ]
    bins.append(Bin("(missing)", gap_before, gap_now))
    return tuple(each for each in bins if max(each.before, each.now) > 1e-9)


def _categories(comparison: Comparison) -> Iterator[Bin]:
    before, now = comparison.shares
    order = np.argsort(-np.abs(now - before)[:-1], kind="stable")
    shown, others = np.sort(order[:_MOST_CATEGORIES]), order[_MOST_CATEGORIES:]
    for code in shown:
        yield Bin(str(comparison.column.categories[code]), before[code], now[code])
    yield Bin(f"({len(others):,} others)", before[others].sum(), now[others].sum())
    yield Bin("(new categories)", before[-1], now[-1])


def _ranges(comparison: Comparison) -> Iterator[Bin]:
    """Between training's quartiles, and beyond its range."""
    least, cuts = comparison.quantiles[:1], np.unique(comparison.quantiles[_CUT_LEVELS])
    below = [comparison.shares_below(least, "left"), comparison.shares_below(cuts, "right")]
    shares = np.diff(np.hstack(below), prepend=0, append=1)
    ends = [comparison.show(cut) for cut in (*least, *cuts)]
    first = " to ".join(dict.fromkeys(ends[:2]))
    middle = [f"over {low} to {high}" for low, high in pairwise(ends[1:])]
    labels = [f"under {ends[0]}", first, *middle, f"over {ends[-1]}"]
    unit = " characters" * (comparison.column.kind == "text")
    for label, before, now in zip(labels, *shares, strict=True):
        yield Bin(label + unit, before, now)
