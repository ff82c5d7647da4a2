"""Each column as a few cells: a number's ranges, or the categories. The engine does the binning.

A term is a value for each cell of a column, or for each pair of cells of two columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._rounding import roundest
from clearwood._threads import Threads, blocks
from clearwood._types import Floats, Indices
from clearwood.table.schema import UNSEEN, Schema
from clearwood.tree.binning import Bins, binned_columns, choose_bins, sample_rows
from clearwood.tree.histogram import BinnedColumns
from clearwood.tree.rules import column_info

_ROWS_AT_ONCE = 2**15
MOST_CATEGORIES = 2**16 - 2  # A cell's number has 16 bits.


class Cells(NamedTuple):
    """The cells of one feature. The last is for missing values.

    cuts: a number's round cut points, each the end of a range. steps: how round each one is.
    centres: each range's median.
    of_category: each category's cell. The last but one is for the rarest, and for unseen ones.
    """

    size: int
    cuts: Floats = np.empty(0)
    steps: Floats = np.empty(0)
    centres: Floats = np.empty(0)
    of_category: Indices = np.empty(0, np.intp)

    @property
    def n_ranges(self) -> int:
        """0 for categories."""
        return len(self.centres)


class Grid(NamedTuple):
    """cells: for each feature. codes: each row's cell, (n_features, n_rows).

    weight: for each feature, the training rows' weight in each cell. bins: the engine's own.
    """

    cells: list[Cells]
    codes: NDArray[np.unsignedinteger]
    weight: list[Floats]
    bins: Bins

    def binned(self, features: Indices, rows: Indices) -> BinnedColumns:
        """Some cells as the engine's table, for its histograms. Each cell's number is its bin."""
        info, edges = self.bins.info[features], self.bins.values[features]
        info["n_bins"], edges[:] = [self.cells[each].size for each in features], np.arange(256)
        X = self.codes[np.ix_(features, rows)].T.astype(np.float64, order="C")
        return binned_columns(X, Bins(info, edges), Threads(1))


def make_grid(
    schema: Schema,
    tables: list[Floats],
    weight: Floats,
    most_ranges: int,
    most_categories: int,
    threads: Threads,
) -> Grid:
    """Choose the cells on the first of the `tables`, which has `weight`, and place all rows."""
    X, info = tables[0], column_info(schema, len(weight))
    info["n_categories"] = 0  # The engine's bins are for numbers here: they hold 255 categories.
    bins, sample = choose_bins(X, weight, info, most_ranges, threads), sample_rows(len(X))

    def choose(feature: int) -> Cells:
        column = schema.features[feature]
        if column.is_categorical:
            return _category_cells(X[:, feature], weight, len(column.categories), most_categories)
        edges = bins.values[feature, : bins.info["n_bins"][feature] - 1]
        return _range_cells(X[sample, feature], edges, column.kind == "date")

    cells = threads.map(choose, range(len(info)))
    kind = np.uint8 if max(most_ranges, most_categories) < 255 else np.uint16
    codes = np.empty((len(cells), sum(map(len, tables))), kind)
    for table, part in zip(tables, np.split(codes, [len(X)], axis=1), strict=False):
        _place(table, cells, bins, part, threads)
    weights = [
        np.asarray(np.bincount(column[: len(X)], weight, each.size), float)
        for column, each in zip(codes, cells, strict=True)
    ]
    return Grid(cells, codes, weights, bins)


def _range_cells(values: Floats, edges: Floats, is_date: bool) -> Cells:
    """Move each of the engine's edges to the roundest number between the medians beside it."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        values = np.zeros(1)
    ends = np.array([0, *np.searchsorted(values, edges, side="right"), len(values)])
    centres = values[(ends[:-1] + ends[1:]) // 2]
    cuts, steps = roundest(centres[:-1], centres[1:], is_date)
    return Cells(len(centres) + 1, cuts, steps, centres)


def _category_cells(values: Floats, weight: Floats, n_categories: int, most: int) -> Cells:
    codes = np.nan_to_num(values, nan=n_categories).clip(min=UNSEEN).astype(np.intp)
    mass = np.bincount(codes % (n_categories + 2), weight, n_categories)[:n_categories]
    commonest = np.sort(np.argsort(-mass, kind="stable")[:most])
    of_category = np.full(n_categories, len(commonest))
    of_category[commonest] = np.arange(len(commonest))
    return Cells(len(commonest) + 2, of_category=of_category)


def _place(
    X: Floats, cells: list[Cells], bins: Bins, codes: NDArray[np.unsignedinteger], threads: Threads
) -> None:
    bins = Bins(bins.info, np.full_like(bins.values, np.nan))
    for feature, each in enumerate(cells):
        bins.values[feature, : len(each.cuts)] = each.cuts
        bins.info["n_bins"][feature] = len(each.cuts) + 1
    for rows in blocks(len(X), _ROWS_AT_ONCE):
        codes[:, rows] = binned_columns(X[rows], bins, threads).bins_by_column
    for feature, each in enumerate(cells):
        if not each.n_ranges:
            # A missing value is read as -2 and an unseen category is -1, which count from the end.
            cell_of = np.append(each.of_category, [each.size - 1, each.size - 2])
            codes[feature] = cell_of[np.nan_to_num(X[:, feature], nan=-2).astype(np.intp)]
