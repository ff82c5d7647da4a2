"""One test for every kind of drift: has the share of rows in some set changed?

The set may be the missing values, a category, or the numbers below a cut. A p-value alone flags
everything in a large file, and a distance alone everything in a small one, so a change must pass
both.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clearwood._types import Floats

# In Cohen's h, the least that counts: 50% to 60%, 5% to 10%, 0% to 1%, or a normal column that
# moves by a quarter of its standard deviation.
LEAST_SIZE = 0.2
GROSS_SIZE = 0.8  # Cohen's (1988) large effect: about one standard deviation.


def size_of(before: Any, now: Any) -> Floats:
    """Cohen's h. On this scale, chance moves a small share as far as it moves a large one."""
    before, now = (np.arcsin(np.sqrt(np.clip(share, 0, 1))) for share in (before, now))
    return 2 * np.abs(now - before)


def log_likelihood_ratio(before: Any, n_before: float, now: Any, n_now: float) -> Floats:
    """Of two distributions against one, with the cells on the last axis. It is half of G."""
    pooled = (before * n_before + now * n_now) / (n_before + n_now)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = [np.where(each > 0, each * np.log(each / pooled), 0) for each in (before, now)]
    return (n_before * terms[0] + n_now * terms[1]).sum(axis=-1)


@dataclass(frozen=True)
class ShareTest:
    """Compares shares of `n_before` rows with shares of `n_now`.

    bar: the log-likelihood ratio that a change must pass. Chance does so at most exp(-bar) of the
        time.
    """

    n_before: float
    n_now: float
    bar: float

    @classmethod
    def of_table(cls, n_before: int, n_now: int, n_columns: int) -> "ShareTest":
        """With a bar that about one unchanged table in 200 passes, in any cut of any column."""
        return cls(n_before, n_now, math.log(1000 * n_columns))

    def among(self, share_before: float, share_now: float) -> "ShareTest":
        """The test within a part of the rows, such as those that have a value."""
        return ShareTest(self.n_before * share_before, self.n_now * share_now, self.bar)

    def sizes(self, before: Any, now: Any) -> Floats:
        """The size of each change of a share, or 0 where it is small or may be chance."""
        before, now = np.broadcast_arrays(np.clip(before, 0, 1), np.clip(now, 0, 1))
        cells = [np.stack([share, 1 - share], axis=-1) for share in (before, now)]
        is_real = log_likelihood_ratio(cells[0], self.n_before, cells[1], self.n_now) > self.bar
        size = size_of(before, now)
        return np.where(is_real & (size >= LEAST_SIZE), size, 0.0)

    def size_of_mix(self, before: Floats, now: Floats) -> float:
        """The same for many shares that sum to 1, each of which may change only a little."""
        freedom = len(before) - 1
        # A bound on the tail of chi-squared (Laurent and Massart 2000, lemma 1), halved as G is.
        bar = freedom / 2 + math.sqrt(freedom * self.bar) + self.bar
        if log_likelihood_ratio(before, self.n_before, now, self.n_now) <= bar:
            return 0.0
        # The angle between the two distributions. With two cells it is h, and chance adds this
        # much to its square.
        angle = 2 * math.acos(min(1, np.sqrt(before * now).sum()))
        size = math.sqrt(max(angle**2 - freedom * (1 / self.n_before + 1 / self.n_now), 0))
        return size if size >= LEAST_SIZE else 0.0
