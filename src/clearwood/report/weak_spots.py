"""The scored rows that the model gets most wrong, and the ranges in which it errs to one side."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from clearwood._axes import number
from clearwood._types import Floats, Indices
from clearwood.report.figures import percent
from clearwood.workflow.result import HeldOut

MOST_ROWS, SHOWN_COLUMNS = 8, 3
MOST_RANGES, SEARCHED_COLUMNS = 5, 60
N_BINS, MOST_CATEGORIES, FEWEST_ROWS = 10, 30, 30
FEWEST_UNITS = 5  # Groups, or blocks of time.
# A bias must be so many standard errors, since some thousand ranges may be tried,
LEAST_ERRORS = 4
LEAST_BIAS = 0.2  # and this share of the mean size of an error, or it is not worth a mention.
ROUNDING = 1e-13  # An error below this share of the largest target is no error.


class WorstRow(NamedTuple):
    """row: its position among the scored rows. cells: (column, value) for a few columns.

    badness: the size of its error, or the probability of the wrong class that it was given.
    """

    row: int
    badness: float
    place: str
    cells: list[tuple[str, str]]


def worst_rows(held_out: HeldOut, columns: list[str]) -> list[WorstRow]:
    """The largest errors or, of classes, the mistakes in which the model was surest."""
    if held_out.classes is None:
        badness = np.abs(held_out.predicted - held_out.truth)
        badness[badness <= ROUNDING * np.abs(held_out.truth).max()] = 0
    elif held_out.probabilities is None:
        return []
    else:
        true, said = held_out.answers.true_codes, held_out.answers.predicted_codes
        badness = held_out.probabilities[np.arange(len(said)), said] * (said != true)
    badness = badness * (held_out.weight > 0)
    rows = [int(row) for row in np.argsort(-badness, kind="stable")[:MOST_ROWS] if badness[row]]
    cells = {name: held_out.table[name] for name in columns[:SHOWN_COLUMNS]}
    return [
        WorstRow(
            row,
            badness[row],
            held_out.table.place([row]),
            [(name, _written(column[row])) for name, column in cells.items()],
        )
        for row in rows
    ]


class Range(NamedTuple):
    """The bins of a column from `first` to `last`."""

    words: str
    first: int
    last: int


class Bias(NamedTuple):
    """Some rows, with their mean prediction and mean truth. column: None for the prediction.

    strength: the difference of the two means, in standard errors.
    """

    column: str | None
    words: str
    n_rows: int
    predicted: float
    truth: float
    strength: float


def biased_ranges(held_out: HeldOut, columns: list[str], target: str) -> list[Bias]:
    """For each column and for the prediction itself, the most clearly biased range or category.

    Of classes, the prediction is the positive class's probability, and the truth is 1 or 0.
    """
    answers, weight = held_out.answers, held_out.weight
    predicted, truth = answers.predicted, answers.truth
    if answers.probabilities is not None:
        predicted = answers.probabilities[:, answers.positive_code]
        truth = (answers.true_codes == answers.positive_code).astype(float)
    least = LEAST_BIAS * np.average(np.abs(predicted - truth), weights=weight)
    scale = np.abs(predicted - truth).max()
    if scale <= ROUNDING * np.abs(truth).max():
        return []
    errors = weight / weight.mean() * (predicted - truth) / scale
    # A range with no case at all has errors that hardly vary. Luck would vary them by p (1 - p).
    variance = np.zeros(len(truth)) if answers.classes is None else predicted * (1 - predicted)
    of_prediction = number if answers.classes is None else partial(percent, decimals=1)

    def clear(name: str | None, bins: Indices, ranges: list[Range]) -> list[Bias]:
        """Those of the ranges that are biased, the clearest first."""
        biases = []
        for words, first, last in ranges:
            rows = np.flatnonzero((first <= bins) & (bins <= last))
            if len(rows) < FEWEST_ROWS or not weight[rows].any():
                continue
            means = [np.average(each[rows], weights=weight[rows]) for each in (predicted, truth)]
            if abs(means[0] - means[1]) >= least:
                strength = _strength(errors[rows], [unit[rows] for unit in held_out.units])
                if by_luck := np.sqrt(weight[rows] ** 2 @ variance[rows]) / weight[rows].sum():
                    strength = min(strength, abs(means[0] - means[1]) / by_luck)
                biases.append(Bias(name, words, len(rows), means[0], means[1], strength))
        return sorted((b for b in biases if b.strength >= LEAST_ERRORS), key=lambda b: -b.strength)

    found = clear(None, *_ranges(pl.Series(predicted), of_prediction))[:1]
    for name in columns[:SEARCHED_COLUMNS]:
        found += clear(name, *_ranges(held_out.table[name], _written))[:1]
    found = sorted(found, key=lambda bias: -bias.strength)[:MOST_RANGES]
    if answers.classes is None:  # The lowest and the highest tenth of the truth follow.
        bins, ranges = _ranges(pl.Series(truth), _written)
        ends = [each for each in ranges if each.first == each.last and each.last in (0, bins.max())]
        found += clear(target, bins, ends)
    return found


def _strength(errors: Floats, units: list[Indices]) -> float:
    """Student's t of the errors, marked down where it rests on few of them.

    The errors of one group, or of one block of time, go together: their sum counts as one.
    """
    sums: list[Any] = [
        np.bincount(np.unique(unit, return_inverse=True)[1], errors) for unit in units
    ]
    if any(len(each) < FEWEST_UNITS for each in sums):
        return 0
    return min(
        abs(each.mean()) * np.sqrt(len(each) - 1) / (each.std() + 1e-12) / (1 + 5 / len(each))
        for each in sums or [errors]
    )


def _ranges(cells: pl.Series, write: Callable[[Any], str]) -> tuple[Indices, list[Range]]:
    """Each row's bin, the last for gaps, and the ranges to try."""
    known = cells.drop_nulls()
    if not len(known):
        return np.zeros(len(cells), np.intp), []
    if not (cells.dtype.is_numeric() or cells.dtype.is_temporal()):
        counts = known.rename("value").value_counts().sort("count", "value", descending=True)
        common = counts["value"][:MOST_CATEGORIES].to_list()
        bins = cells.replace_strict(common, range(len(common)), default=len(common)).to_numpy()
        n_bins = len(common) + 1
        spans = [(f"is {value}", code, code) for code, value in enumerate(common)]
    else:
        ordered = known.sort()
        tops = ordered.gather(np.arange(1, N_BINS) * len(known) // N_BINS).unique().sort()
        tops = tops.filter(tops < ordered[-1])
        bins, n_bins = tops.search_sorted(cells, side="left").to_numpy(), len(tops) + 1
        ends = [write(top) for top in tops]
        spans = [(f"is at most {end}", 0, last) for last, end in enumerate(ends)]
        spans += [(f"is over {end}", first + 1, len(ends)) for first, end in enumerate(ends)]
        spans += [
            (f"is over {ends[first]} and at most {ends[last]}", first + 1, last)
            for last in range(len(ends))
            for first in range(max(0, last - 3), last)
        ]
    spans.append(("is missing", n_bins, n_bins))
    ranges = [Range(*span) for span in spans]
    return np.where(cells.is_null().to_numpy(), n_bins, bins).astype(np.intp), ranges


def _written(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return "missing" if value is None else str(value).removesuffix(" 00:00:00")
