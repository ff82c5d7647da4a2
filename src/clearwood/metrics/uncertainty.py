"""How far a score could move with the luck of which rows were scored.

Rows of one patient, or of one week, share their luck. So the units that count as drawn at random
are whole groups, or blocks of time. Drawing them again with replacement would give a score the
variance Σ (a unit's summed influence)², which is computed here with no draws: the infinitesimal
jackknife (Efron 1982, chapter 6).
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clearwood._types import Indices
from clearwood.metrics.answers import Answers
from clearwood.metrics.inputs import Array
from clearwood.metrics.registry import Metric
from clearwood.splitting import Splitter

N_TIME_BLOCKS = 10

# Ways to put rows into units, each a number for every row. With none, each row is a unit.
Units = Sequence[Indices]


class Gain(NamedTuple):
    """By how much a score is better than another, its standard error, and half its 95% interval."""

    value: float
    error: float
    margin: float

    @property
    def is_real(self) -> bool | None:
        """True if the first score is better, False if it is not, None if the rows cannot tell."""
        if self.value > self.margin:
            return True
        return False if self.value <= -self.margin else None


def units_of(splitter: Splitter) -> tuple[Indices, ...]:
    """The groups of a splitter's rows, and blocks of time with about equally many rows."""
    units = [] if splitter.groups is None else [splitter.groups]
    if splitter.times is not None:
        earlier = np.searchsorted(np.sort(splitter.times), splitter.times)
        # Rows that all have one time can only tell of the luck within it.
        units += [earlier * N_TIME_BLOCKS // len(earlier)] if earlier.any() else []
    return tuple(units)


def margin(metric: Metric, answers: Answers, units: Units = ()) -> float:
    """Half the width of a score's 95% interval. NaN if there is only one unit."""
    value, influence = metric.estimate(answers)
    if math.isnan(value):
        return math.nan
    error, count = _standard_error(influence, units)
    t = _student(count - 1)
    if not metric.is_share or count < 2:
        return t * error
    # Agresti and Coull (1998), which holds for a perfect score too. It is given as many independent
    # rows as would have this standard error.
    n_rows = value * (1 - value) / error**2 if error > 1e-12 else count
    share = (value * n_rows + t**2 / 2) / (n_rows + t**2)
    return t * math.sqrt(share * (1 - share) / (n_rows + t**2))


def gain(metric: Metric, answers: Answers, other: Answers, units: Units = ()) -> Gain:
    """Compare two sets of answers for the same rows. A row that is hard for both cancels out."""
    ours, theirs = metric.estimate(answers), metric.estimate(other)
    value = metric.sign * (ours.value - theirs.value)
    if abs(value) <= 1e-12 * abs(theirs.value):
        value = 0.0
        if np.allclose(ours.influence, theirs.influence, rtol=1e-9, atol=1e-15):
            return Gain(0.0, 0.0, 0.0)  # Only rounding tells the answers apart.
    error, count = _standard_error(ours.influence - theirs.influence, units)
    return Gain(value, error, _student(count - 1) * error)


def jackknife_margin(score: Callable[[Indices], float], units: Indices) -> float:
    """Half the 95% interval of any score of rows, which is computed again without each unit."""
    if (count := len(np.unique(units))) < 2:
        return math.nan
    scores = np.array([score(np.flatnonzero(units != each)) for each in np.unique(units)])
    return _student(count - 1) * math.sqrt((count - 1) * scores.var())


def _standard_error(influence: Array, units: Units) -> tuple[float, int]:
    """The error and the number of units, for the kind of unit that gives the widest interval."""
    found = []
    for sums in [_by_unit(influence, each) for each in units] or [influence]:
        if len(sums) < 2:
            return math.nan, len(sums)
        found.append((math.sqrt(np.sum(sums**2) * len(sums) / (len(sums) - 1)), len(sums)))
    return max(found, key=lambda pair: pair[0] * _student(pair[1] - 1))


def _by_unit(influence: Array, unit: Indices) -> Array:
    return np.bincount(np.unique(unit, return_inverse=True)[1], influence)


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t, by the series of Abramowitz and Stegun, 26.7.5."""
    if freedom < 2:
        return 12.706  # With one degree of freedom, the series is too far off.
    return sum(
        term / freedom**power for power, term in enumerate((1.96, 2.372, 2.823, 2.556, 1.59))
    )
