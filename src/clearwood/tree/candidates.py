"""Every column's best split at one node, for the Python loop and for explanations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, inline, kernel
from clearwood._jit.pointers import by_reference
from clearwood._threads import Threads
from clearwood._types import Floats, Indices
from clearwood.tree import exact
from clearwood.tree.criteria import (
    TIE,
    Bytes,
    Rows,
    Statistics,
    clear,
    compute_costs,
    statistics_of,
)
from clearwood.tree.rules import GROWING, Rules, may_be_leaf
from clearwood.tree.split import (
    ThreadScratch,
    best_column,
    blank_splits,
    make_scratch,
    multiway_gain,
)
from clearwood.tree.tree import MULTIWAY, THRESHOLD, Codes, branch_of


@dataclass
class Measured:
    """Some rows, with the weights that they have at a node, and what they add up to."""

    rows: Indices
    statistics: Statistics
    total: Floats
    mean: Floats
    cost: float
    is_pure: bool
    may_be_leaf: bool


@dataclass
class Candidates:
    """For each column a NODE, its gain (minus infinity without a split) and split information."""

    splits: NDArray[np.void]
    listed: Codes
    gains: Floats
    information: Floats
    cost: float  # Of the node.

    @property
    def tie(self) -> float:
        return TIE * abs(self.cost)

    @property
    def ratios(self) -> Floats:
        """The gain for each bit of split information, which a column of many values has more of."""
        return self.gains / np.maximum(self.information, 1e-300)

    @property
    def at_least_average(self) -> NDArray[np.bool_]:
        """C4.5 compares only these, as a lopsided split has a high ratio on next to no gain."""
        possible = self.gains > -np.inf
        average = self.gains[possible].sum() / max(1, possible.sum())
        return self.gains >= average - self.tie

    def best(self, by_gain_ratio: bool) -> int:
        """The winning column; of equals, the earlier."""
        scores = (
            np.where(self.at_least_average, self.ratios, -np.inf) if by_gain_ratio else self.gains
        )
        return best_column(scores.tolist(), self.cost)


@dataclass
class Searcher:
    """Measures and searches any rows of one table. y: (n, n_outputs). half: as in `Statistics`."""

    X: Floats
    y: NDArray[Any]
    info: NDArray[np.void]
    rules: Rules
    threads: Threads
    half: Bytes

    def __post_init__(self) -> None:
        self._record, self._blank = self.rules.record(), blank_splits(self.info)
        self._scratch = make_scratch(self.info["n_categories"].max(), self.rules.width, len(self.X))
        self._node = np.zeros(1, GROWING)[0]

    def measure(self, rows: Indices, weight: Floats) -> Measured:
        statistics = statistics_of(self.y[rows], weight, self.rules.n_classes, self.half[rows])
        total, mean = np.zeros(self.rules.width), np.zeros(statistics.y.shape[1])
        every = np.arange(len(rows), dtype=np.uint32)
        found = _measure(
            every, statistics, self._record, self._node, total, mean, self._scratch.costs
        )
        return Measured(rows, statistics, total, mean, *found)

    def search(self, measured: Measured) -> Candidates:
        columns = exact.sort_columns(self.X[measured.rows], self.info, self.threads)
        splits, scores = self._blank.copy(), np.zeros((2, len(self.info)))
        listed = np.zeros(0 if self.rules.multiway else self.info["n_categories"].sum(), np.uint32)
        _search_columns(
            columns, measured.statistics, measured.total, np.zeros(self.rules.width), self._node,
            self._record, self._scratch, splits, listed, scores,
        )  # fmt: skip
        return Candidates(splits, listed, scores[0], scores[1], measured.cost)


def find_branches(values: Floats, split: Record, listed: Codes) -> Indices:
    """The branch that each of a column's values takes at prediction."""
    branches = np.empty(len(values), np.intp)
    _find_branches(np.array(values), split, listed, branches)
    return branches


@kernel
def _find_branches(values: Floats, split: Record, listed: Codes, branches: Indices) -> None:
    for row in range(len(values)):
        branches[row] = branch_of(split, values[row], listed)


@kernel(unroll=False)
def _measure(
    rows: Rows,
    statistics: Statistics,
    rules: Record,
    node: Record,
    total: Floats,
    mean: Floats,
    costs: Floats,
) -> tuple[float, bool, bool]:
    is_pure = exact.sum_rows(rows, by_reference(statistics), rules, total, mean)
    compute_costs(total, 1, rules, node, costs)
    return costs[0], is_pure, may_be_leaf(total, 0, rules)


@kernel(unroll=False)
def _search_columns(
    columns: exact.SortedColumns,
    statistics: Statistics,
    total: Floats,
    known_total: Floats,
    known: Record,
    rules: Record,
    scratch: ThreadScratch,
    splits: NDArray[np.void],
    listed: Codes,
    scores: Floats,
) -> None:
    """Fill in `splits`, their gains in scores[0], and their split information in scores[1].

    known_total, known: space for the cell and the GROWING of the rows that a column is judged by.
    """
    columns, statistics, scratch = (
        by_reference(columns),
        by_reference(statistics),
        by_reference(scratch),
    )
    X, width = columns.X, rules.width
    for feature in range(len(splits)):
        column, order, split = columns.info[feature], columns.order[feature], splits[feature]
        multiway = rules.multiway and column.n_categories > 0
        # ID3 and C4.5 judge a split by the rows that have a value. Per unit of the whole node's
        # weight, that is their gain times their share (Quinlan 1993, chapter 3).
        apart = multiway or rules.share_missing > 0
        n_known = exact.count_known(X, feature, order) if apart else len(order)
        clear(known_total, width)
        exact.summarise(order[n_known:], None, statistics, width, known_total, 1)
        for lane in range(width):
            known_total[lane] = total[lane] - known_total[lane]
        compute_costs(known_total, 1, rules, known, scratch.costs)
        known.cost, order = scratch.costs[0], order[:n_known]

        if multiway:
            split.kind, split.n_children = MULTIWAY, column.n_categories
            count = exact.summarise_categories(X, feature, order, statistics, width, scratch)
            gain, n_below = multiway_gain(count, known, rules, scratch), 0
        else:
            gain, n_below = exact.search_sorted(
                columns, order, statistics, known_total, known, rules, scratch, split, listed
            )
        scores[0, feature] = gain if n_known else -np.inf
        if scores[0, feature] > -np.inf:
            if split.kind == THRESHOLD:
                exact.place_threshold(X, order, n_below, split)
            weight = statistics.weight
            scores[1, feature] = _split_information(X, weight, split, listed, apart, scratch.costs)


@inline
def _split_information(
    X: Floats, weight: Floats, split: Record, listed: Codes, apart: bool, weights: Floats
) -> float:
    """The entropy of the branches' weights. Missing values kept `apart` count as one more."""
    n_branches, total = split.n_children + 1, 0.0
    clear(weights, n_branches)
    for row in range(len(X)):
        value = X[row, split.feature]
        branch = n_branches - 1 if apart and np.isnan(value) else branch_of(split, value, listed)
        weights[branch] += weight[row]
        total += weight[row]
    information = 0.0
    for branch in range(n_branches):
        if weights[branch] > 0:
            information -= weights[branch] / total * math.log2(weights[branch] / total)
    return information
