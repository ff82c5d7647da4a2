"""Every column's best split at one node, for the Python loop and for explanations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood._threads import Threads
from clearwood.tree.columns import Columns, count_known, sorted_columns
from clearwood.tree.criteria import TIE, compute_costs
from clearwood.tree.nodes import GROWING, MULTIWAY, branch_of
from clearwood.tree.rules import Rules
from clearwood.tree.search import blank_splits, place_threshold, search_sorted
from clearwood.tree.splitting import Scan, make_scan
from clearwood.tree.statistics import (
    ROWS,
    Floats,
    Record,
    Statistics,
    clear,
    statistics_of,
    sum_node,
    weight_of,
)
from clearwood.tree.subsets import Summary, make_summary
from clearwood.tree.summaries import summarise_sorted
from clearwood.tree.tree import Indices


@inline
def search_multiway(
    order: NDArray[np.uint32],
    statistics: Statistics,
    node: Record,
    rules: Record,
    room: Scan,
    summary: Summary,
) -> float:
    """The gain of one branch for each category."""
    width = rules.width
    count = summarise_sorted(order, statistics, width, summary.cells, summary.ranking)
    compute_costs(summary.cells, count, rules, node, room.costs)
    gain, n_heavy = node.cost, 0
    for cell in range(count):
        gain -= room.costs[cell] if summary.cells[cell * width + ROWS] >= rules.min_rows else np.inf
        n_heavy += weight_of(summary.cells, cell * width, rules) >= rules.min_weight
    clear(summary.cells, count * width)
    return gain if n_heavy >= 2 else -np.inf


@inline
def split_information(
    X: Floats, weight: Floats, split: Record, listed: NDArray[np.uint32], apart: bool, room: Floats
) -> float:
    """The entropy of the branches' weights. Missing values kept `apart` count as one more."""
    n_branches, total = split.n_children + 1, 0.0
    clear(room, n_branches)
    for row in range(len(X)):
        value = X[row, split.feature]
        branch = n_branches - 1 if apart and np.isnan(value) else branch_of(split, value, listed)
        room[branch] += weight[row]
        total += weight[row]
    information = 0.0
    for branch in range(n_branches):
        if room[branch] > 0:
            information -= room[branch] / total * math.log2(room[branch] / total)
    return information


@kernel(unroll=False)
def measure_rows(
    rows: NDArray[np.uint32],
    statistics: Statistics,
    rules: Record,
    node: Record,
    total: Floats,
    mean: Floats,
    room: Floats,
) -> None:
    node.open = not sum_node(rows, statistics, rules, total, mean)
    compute_costs(total, 1, rules, node, room)
    node.cost = room[0]


@kernel(unroll=False)
def search_columns(
    columns: Columns,
    statistics: Statistics,
    rules: Record,
    node: Record,
    total: Floats,
    room: Scan,
    summary: Summary,
    known: Record,
    known_total: Floats,
    splits: NDArray[np.void],
    listed: NDArray[np.uint32],
    scores: Floats,
) -> None:
    """scores[0] = each column's gain, and scores[1] = its split information."""
    X, width = columns.X, rules.width
    for feature in range(len(splits)):
        column, order, split = columns.info[feature], columns.order[feature], splits[feature]
        multiway = rules.multiway and column.n_categories > 0
        # ID3 and C4.5 judge a split by the rows that have a value. Per unit of the whole node's
        # weight, that is their gain times their share (Quinlan 1993, chapter 3).
        apart = multiway or rules.share_missing > 0
        n_known = count_known(X, feature, order) if apart else len(order)
        clear(known_total, width)
        summarise_sorted(order[n_known:], statistics, width, known_total, summary.ranking)
        for lane in range(width):
            known_total[lane] = total[lane] - known_total[lane]
        compute_costs(known_total, 1, rules, node, room.costs)
        known.cost, order = room.costs[0], order[:n_known]

        if multiway:
            split.kind, split.n_children = MULTIWAY, column.n_categories
            gain = search_multiway(order, statistics, known, rules, room, summary)
        else:
            gain = search_sorted(
                X,
                column,
                order,
                statistics,
                known_total,
                known,
                rules,
                room,
                summary,
                split,
                listed,
            )
        scores[0, feature] = gain if n_known else -np.inf
        if scores[0, feature] > -np.inf:
            place_threshold(X, order, split)
            weight = statistics.weight
            scores[1, feature] = split_information(X, weight, split, listed, apart, room.costs)


@kernel
def _find_branches(
    values: Floats, split: Record, listed: NDArray[np.uint32], branches: Indices
) -> None:
    for row in range(len(values)):
        branches[row] = branch_of(split, values[row], listed)


def find_branches(values: Floats, split: Record, listed: NDArray[np.uint32]) -> Indices:
    """The branch that each of a column's values takes at prediction."""
    branches = np.empty(len(values), np.intp)
    _find_branches(np.array(values), split, listed, branches)
    return branches


@dataclass
class Measured:
    """Some rows, with the weights that they have at a node, and what they add up to."""

    rows: Indices
    statistics: Statistics
    node: Record  # A GROWING.
    total: Floats
    mean: Floats


@dataclass
class Candidates:
    """For each column a NODE, its gain (minus infinity without a split) and split information."""

    splits: NDArray[np.void]
    listed: NDArray[np.uint32]
    gains: Floats
    information: Floats
    tie: float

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
        return int(np.argmax(scores >= scores.max() - self.tie))


class Searcher:
    """Measures and searches any rows of one table. y: (n, n_outputs)."""

    def __init__(
        self, X: Floats, y: NDArray[Any], info: NDArray[np.void], rules: Rules, threads: Threads
    ) -> None:
        self.X, self.y, self.info, self.rules, self.threads = X, y, info, rules, threads
        self._record, self._blank = rules.record(), blank_splits(info)
        n_values = int(info["n_categories"].max()) + 1
        self._room = make_scan(n_values, rules.width)
        self._summary = make_summary(n_values, rules.width)

    def measure(self, rows: Indices, weight: Floats) -> Measured:
        statistics = statistics_of(self.y[rows], weight, self.rules.n_classes)
        node, total = np.zeros(1, GROWING)[0], np.zeros(self.rules.width)
        mean, every = np.zeros(statistics.y.shape[1]), np.arange(len(rows), dtype=np.uint32)
        measure_rows(every, statistics, self._record, node, total, mean, self._room.costs)
        return Measured(rows, statistics, node, total, mean)

    def search(self, measured: Measured) -> Candidates:
        columns = sorted_columns(self.X[measured.rows], self.info, self.threads)
        splits, scores = self._blank.copy(), np.zeros((2, len(self.info)))
        listed = np.zeros(0 if self.rules.multiway else self.info["n_categories"].sum(), np.uint32)
        search_columns(
            columns, measured.statistics, self._record, measured.node, measured.total,
            self._room, self._summary, np.zeros(1, GROWING)[0], np.zeros(self.rules.width),
            splits, listed, scores,
        )  # fmt: skip
        return Candidates(splits, listed, scores[0], scores[1], TIE * abs(measured.node["cost"]))
