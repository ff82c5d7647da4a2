"""Learning each name's effect on the target, and its count."""

from collections.abc import Mapping, Sequence

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.derived.evidence import sums_by
from clearwood.derived.folds import cross_folds
from clearwood.derived.statistics import Statistics, places_of
from clearwood.derived.target import Target
from clearwood.table.schema import Column

N_FOLDS = 5
N_SWEEPS = 3


def learn_statistics(
    cells: Mapping[int, Floats],
    columns: Sequence[Column],
    target: Target,
    others: Sequence[Indices],
) -> list[tuple[Statistics, Floats]]:
    """For the `cells` of some columns, the statistics of all rows, and the cross-fitted values.

    others: the parts of other strong columns. A name's plain mean would also show which of those
        its few rows happen to have, so the effects are those of an additive model of them all.
    """
    places = [places_of(each, columns[source]) for source, each in cells.items()]
    sizes = [len(columns[source].categories) + 2 for source in cells]
    n_rows = len(target.values)

    def tables(rows: Indices) -> list[Floats]:
        """Each column's effects and counts. The counts are scaled up to those of all rows."""
        own = [each[rows] for each in places]
        effects = _backfitted(
            [*(parts[rows] for parts in others), *own],
            [*(parts.max() + 1 for parts in others), *sizes],
            target.values[rows],
            target.weight[rows],
        )
        scale = n_rows / len(rows)
        return [
            np.column_stack([effect, np.rint(scale * np.bincount(each, minlength=len(effect)))])
            for effect, each in zip(effects[len(others) :], own, strict=True)
        ]

    cross_fitted = np.zeros((len(cells), n_rows, len(target.names) + 1))
    for train, test in cross_folds(target.splitter, N_FOLDS):
        for values, table, own in zip(cross_fitted, tables(train), places, strict=True):
            values[test] = table[own[test]]
    learnt = []
    for source, table, values in zip(cells, tables(np.arange(n_rows)), cross_fitted, strict=True):
        name = columns[source].name
        names = (*(f"effect of {name} on {each}" for each in target.names), f"count of {name}")
        learnt.append((Statistics(source, columns[source], names, table), values))
    return learnt


def _backfitted(
    columns: Sequence[Indices], sizes: Sequence[int], values: Floats, weight: Floats
) -> list[Floats]:
    """Each column's effects, fitted in turn to what the other columns' effects leave."""
    residuals, effects = values.copy(), [np.zeros((size, values.shape[1])) for size in sizes]
    for _ in range(N_SWEEPS if len(columns) > 1 else 1):
        for places, own in zip(columns, effects, strict=True):
            residuals += own[places]
            own[:] = shrunk_effects(places, residuals, weight, len(own))
            residuals -= own[places]
    return effects


def shrunk_effects(places: Indices, values: Floats, weight: Floats, n_places: int) -> Floats:
    """How far each place's mean lies from that of all rows, times n / (n + within / between).

    `within` is the variance of the rows around their place's mean, and `between` that of the
    places' true means. Both come from a one-way analysis of variance (Bühlmann and Straub 1970).
    """
    deviations = values - np.average(values, axis=0, weights=weight)
    unit = np.maximum(np.abs(deviations).max(axis=0), 1e-300)  # It keeps the squares in range.
    deviations /= unit
    sizes = np.bincount(places, weight, n_places)[:, None]
    means = sums_by(places, weight[:, None] * deviations, n_places) / np.where(sizes > 0, sizes, 1)
    n_filled, total = np.count_nonzero(sizes), weight.sum()
    if not 1 < n_filled < len(places):
        return np.zeros_like(means)
    within = weight @ (deviations - means[places]) ** 2 / (len(places) - n_filled)
    excess = (sizes * means**2).sum(axis=0) - (n_filled - 1) * within
    between = np.maximum(excess, 0) / max(total - (sizes**2).sum() / total, 1e-12)
    return unit * means * sizes * between / np.maximum(sizes * between + within, 1e-300)
