"""The stages of a split that threads share: some by rows, and some by columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, subroutine
from clearwood.tree import crew
from clearwood.tree.columns import Columns, is_constant
from clearwood.tree.machine import signed
from clearwood.tree.partition import Rows, copy_rows, split_order, split_rows
from clearwood.tree.search import search_histogram, search_sorted
from clearwood.tree.splitting import Scan
from clearwood.tree.statistics import ROWS, Floats, Record, Statistics, clear
from clearwood.tree.subsets import Summary
from clearwood.tree.summaries import COLUMN_SIZE, add_histogram, build_histogram, summarise_bins

SPLIT_ROWS, JOIN_ROWS, SPLIT_COLUMNS, BUILD, MERGE, SEARCH = range(6)
_ALONE = 0  # In place of a job's number, when the leader does all parts without posting it.

JOB = np.dtype(
    [
        ("stage", "i8"),
        ("node", "i8"),  # The node to work on, or the first of those to search.
        ("count", "i8"),  # How many nodes to search: the root, or two siblings.
        ("by_subtraction", "i8"),  # The node that holds its parent's histogram; -1 for none.
    ],
    align=True,
)


class Nodes(NamedTuple):
    """The tree so far: each node's NODE, GROWING, cell and mean targets; and listed categories."""

    tests: NDArray[np.void]
    growing: NDArray[np.void]
    totals: Floats
    means: Floats
    listed: NDArray[np.uint32]


class Found(NamedTuple):
    """For each of two siblings and each column: whether it is searched, and with what result."""

    drawn: NDArray[np.bool_]
    gains: Floats
    splits: NDArray[np.void]
    listed: NDArray[np.uint32]


class Shared(NamedTuple):
    """What all threads see.

    rows: each node's rows lie side by side; `halves` (2, n) is room for parting them.
    branches: the branch of each bin, and in exact trees `row_branches` that of each row.
    n_left: for each part of SPLIT_ROWS. first_searched: each part's first column in SEARCH.
    histograms: (n_stored, p * COLUMN_SIZE); the last is for the second half of a node's rows.
    """

    job: Record
    rules: Record
    rows: Rows
    halves: Rows
    branches: NDArray[np.uint8]
    row_branches: NDArray[np.uint8]
    n_left: NDArray[np.int64]
    first_searched: NDArray[np.int64]
    histograms: Floats
    columns: Columns
    statistics: Statistics
    nodes: Nodes
    found: Found


class Own(NamedTuple):
    """What each thread has to itself. It looks at `first_part` first, to keep its cache warm."""

    first_part: int
    spare: Rows
    histogram: Floats  # For one column of few values.
    edges: Floats
    room: Scan
    summary: Summary


@inline
def is_binned(shared: Shared) -> bool:
    """Whether the tree grows on histograms, as boosting's do, and not on sorted columns."""
    return len(shared.histograms) > 0


@inline
def share(start: int, end: int, part: int, n_parts: int) -> tuple[int, int]:
    return start + (end - start) * part // n_parts, start + (end - start) * (part + 1) // n_parts


@inline
def split_some_rows(shared: Shared, part: int) -> None:
    test, node = shared.nodes.tests[shared.job.node], shared.nodes.growing[shared.job.node]
    start, end = share(node.start, node.end, part, len(shared.n_left))
    rows, codes = shared.rows[start:end], shared.row_branches
    if is_binned(shared):
        codes = shared.columns.bins_by_column[test.feature]
    left, right = shared.halves[0][start:], shared.halves[1][start:]
    shared.n_left[part] = split_rows(rows, codes, shared.branches, left, right)


@inline
def join_some_rows(shared: Shared, part: int) -> None:
    """Copy one part's left rows after those of the earlier parts, and its right rows likewise."""
    node, n_left = shared.nodes.growing[shared.job.node], shared.n_left
    start, end = share(node.start, node.end, part, len(n_left))
    left, right = signed(node.start), start
    for other in range(len(n_left)):
        left += n_left[other] * (other < part)
        right += n_left[other] * (other >= part)
    copy_rows(shared.halves[0][start:], shared.rows[left:], n_left[part])
    copy_rows(shared.halves[1][start:], shared.rows[right:], end - start - n_left[part])


@inline
def split_some_columns(shared: Shared, own: Own, first: int, last: int) -> None:
    node = shared.nodes.growing[shared.job.node]
    for feature in range(first, last):
        order = shared.columns.order[feature][node.start : node.end]
        # A constant column is constant in every node below, and nothing will read its rows.
        if not (shared.columns.info[feature].n_bins or is_constant(order)):
            split_order(order, shared.row_branches, own.spare)


@inline
def is_built_in_halves(node: Record, n_features: int) -> bool:
    """Threads that share out a narrow table's columns each read every row. Two halves halve that.

    The number of threads has no say in this, so that it cannot change how sums are rounded.
    """
    return node.end - node.start >= 6000 and n_features <= 64


@inline
def build_some_histograms(shared: Shared, part: int) -> None:
    node, n_features = shared.nodes.growing[shared.job.node], len(shared.columns.info)
    n_halves = 1 + is_built_in_halves(node, n_features)
    first, last = share(0, n_halves * n_features, part, len(shared.n_left))
    for half in range(n_halves):
        start, end = share(node.start, node.end, half, n_halves)
        build_histogram(
            shared.columns,
            max(first - half * n_features, 0),
            min(last - half * n_features, n_features),
            shared.rows[start:end],
            shared.statistics,
            shared.histograms[-1 if half else node.histogram],
        )


@inline
def merge_some_histograms(shared: Shared, first: int, last: int) -> None:
    histogram = shared.histograms[shared.nodes.growing[shared.job.node].histogram]
    for feature in range(first, last):
        add_histogram(shared.columns, feature, histogram, shared.histograms[-1], 1.0)


@inline
def search_some_columns(shared: Shared, own: Own, first: int, last: int) -> None:
    job, rules, columns, found = shared.job, shared.rules, shared.columns, shared.found
    growing, histograms = shared.nodes.growing, shared.histograms
    for feature in range(first, last):
        column = columns.info[feature]
        for sibling in range(job.count):
            index = job.node + sibling
            node, split = growing[index], found.splits[sibling, feature]
            total, listed = shared.nodes.totals[index], found.listed[sibling]
            if index == job.by_subtraction:
                other = histograms[growing[job.node + 1 - sibling].histogram]
                add_histogram(columns, feature, histograms[node.histogram], other, -1.0)
            if not (node.open and found.drawn[sibling, feature]):
                gain = -np.inf
            elif node.histogram >= 0:
                histogram = histograms[node.histogram][feature * COLUMN_SIZE :]
                gain = search_histogram(
                    histogram, column.n_bins, column, columns.bin_values[feature],
                    total, node, rules, own.room, own.summary, split, listed,
                )  # fmt: skip
            elif column.n_bins:
                rows, gain = shared.rows[node.start : node.end], -np.inf
                count = summarise_bins(
                    columns, feature, rows, shared.statistics, rules.width, own.histogram, own.edges
                )
                if own.histogram[ROWS] < len(rows):
                    gain = search_histogram(
                        own.histogram, count, column, own.edges,
                        total, node, rules, own.room, own.summary, split, listed,
                    )  # fmt: skip
                clear(own.histogram, (count + 1) * rules.width)
            else:
                order = columns.order[feature][node.start : node.end]
                gain = search_sorted(
                    columns.X, column, order, shared.statistics,
                    total, node, rules, own.room, own.summary, split, listed,
                )  # fmt: skip
            found.gains[sibling, feature] = gain


@subroutine
def take_part(board: crew.Board, number: int, shared: Shared, own: Own) -> None:
    """Do each part of the posted job that no other thread has claimed."""
    n_parts = len(shared.n_left)
    for turn in range(n_parts):
        part = (own.first_part + turn) % n_parts
        if number != _ALONE and not crew.claim(board, number, part):
            continue
        first, last = shared.first_searched[part], shared.first_searched[part + 1]
        if shared.job.stage == SPLIT_ROWS:
            split_some_rows(shared, part)
        elif shared.job.stage == JOIN_ROWS:
            join_some_rows(shared, part)
        elif shared.job.stage == SPLIT_COLUMNS:
            split_some_columns(shared, own, first, last)
        elif shared.job.stage == BUILD:
            build_some_histograms(shared, part)
        elif shared.job.stage == MERGE:
            merge_some_histograms(shared, first, last)
        else:
            search_some_columns(shared, own, first, last)
        if number != _ALONE:
            crew.finish(board, number, part)


@inline
def help_leader(board: crew.Board, shared: Shared, own: Own) -> None:
    """Take part in each job that is posted, until the leader is done."""
    number = crew.await_job(board, 0)
    while number != crew.DISMISSED:
        take_part(board, number, shared, own)
        number = crew.await_job(board, number)


@inline
def run(stage: int, node: int, board: crew.Board, shared: Shared, own: Own) -> None:
    """Post a job, work on it, and return when all its parts are done."""
    shared.job.stage, shared.job.node = stage, node
    n_rows = shared.nodes.growing[node].end - shared.nodes.growing[node].start
    is_tiny = stage <= JOIN_ROWS and n_rows < 1000
    number = _ALONE if is_tiny or len(shared.n_left) == 1 else crew.post(board)
    take_part(board, number, shared, own)
    for part in range(0 if number == _ALONE else len(shared.n_left)):
        crew.await_part(board, number, part)
