"""Learning each name's effect on the target, and its count."""

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.derived.evidence import sums_by
from clearwood.derived.folds import cross_folds
from clearwood.derived.statistics import Statistics, places_of
from clearwood.derived.target import Target
from clearwood.table.schema import Column

N_FOLDS = 5


def learn_statistics(
    source: int, column: Column, cells: Floats, target: Target
) -> tuple[Statistics, Floats]:
    """The statistics of all rows, and the cross-fitted values for the training rows."""
    places, n_places = places_of(cells, column), len(column.categories) + 2

    def table(rows: Indices) -> Floats:
        counts = np.bincount(places[rows], minlength=n_places) * len(places) / len(rows)
        effects = shrunk_effects(places[rows], target.values[rows], target.weight[rows], n_places)
        return np.column_stack([effects, counts])

    cross_fitted = np.zeros((len(cells), len(target.names) + 1))
    for train, test in cross_folds(target.splitter, N_FOLDS):
        cross_fitted[test] = table(train)[places[test]]
    names = (
        *(f"effect of {column.name} on {each}" for each in target.names),
        f"count of {column.name}",
    )
    return Statistics(source, column, names, table(np.arange(len(cells)))), cross_fitted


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
