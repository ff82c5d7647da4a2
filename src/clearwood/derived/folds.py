"""Cross-fitting: what is learnt from the target reaches a training row only from other rows.

Otherwise a name that occurs once would give away its own row's target, and the model would trust
such a column far more than new rows allow. "Other" means what it will in use: of other groups, and
of earlier times, where the splitter has those.
"""

from itertools import pairwise

import numpy as np

from clearwood.errors import DataError
from clearwood.splitting import Split, Splitter

# The shares of the rows at which a new period starts. The first rows have nothing to learn from.
_PERIODS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)


def cross_folds(splitter: Splitter, n_folds: int) -> list[Split]:
    """Splits whose test parts do not overlap. They depend on no target. There may be none."""
    if splitter.times is None:
        return _across(splitter, n_folds)
    periods = _forward(Splitter(splitter.n_rows, times=splitter.times))
    if splitter.groups is None:
        return periods
    splits = [
        (np.intersect1d(earlier, others, True), np.intersect1d(period, own, True))
        for others, own in _across(Splitter(splitter.n_rows, splitter.groups), n_folds)
        for earlier, period in periods
    ]
    return [(train, test) for train, test in splits if len(train) and len(test)]


def _across(splitter: Splitter, n_folds: int) -> list[Split]:
    try:
        return splitter.folds(n_folds)
    except DataError:  # There is only one row, or one group.
        return []


def _forward(splitter: Splitter) -> list[Split]:
    """Each period after all that came before it, the latest first."""
    try:
        earlier = [splitter.hold_out(1 - share)[0] for share in _PERIODS]
    except DataError:  # There is only one time.
        return []
    bounds = pairwise([*earlier, np.arange(splitter.n_rows)])
    splits = [(train, np.setdiff1d(more, train, True)) for train, more in bounds]
    return [(train, test) for train, test in reversed(splits) if len(test)]
