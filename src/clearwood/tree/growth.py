"""The compiled loop that grows a binary tree.

    search the root, and put it on the frontier
    while the frontier has nodes, and two more fit into the tree:
        take the next node, and part its rows by its best split
        search both children, and put those that have a split on the frontier

What is left on the frontier stays a leaf.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood.tree import crew
from clearwood.tree.columns import varies
from clearwood.tree.criteria import NEWTON, TIE, compute_costs
from clearwood.tree.frontier import pop, priority, push
from clearwood.tree.jobs import (
    BUILD,
    JOIN_ROWS,
    MERGE,
    SEARCH,
    SPLIT_COLUMNS,
    SPLIT_ROWS,
    Own,
    Shared,
    help_leader,
    is_binned,
    is_built_in_halves,
    run,
)
from clearwood.tree.machine import LANES, load, signed, store, zeros
from clearwood.tree.nodes import SUBSET, branch_of
from clearwood.tree.partition import copy_rows, mark_branches
from clearwood.tree.reference import by_reference
from clearwood.tree.search import best_column, place_threshold
from clearwood.tree.splitting import step_of
from clearwood.tree.statistics import Floats, Record, sum_node, weight_of
from clearwood.tree.summaries import COLUMN_SIZE

PROGRESS = np.dtype(
    [
        *((name, "i8") for name in ("n_rows", "n_nodes", "n_listed", "n_waiting", "n_free")),
        ("random", "i8"),
        ("least_rows", "i8"),  # A smaller node is put off; see `subtrees`.
    ],
    align=True,
)

_VALUES_PER_CALL = 150_000_000  # Then the loop returns to Python, which can answer Ctrl-C.


class Lead(NamedTuple):
    """What only the leading thread touches.

    keys, waiting: the frontier. free: a stack of unused histograms. features: a permutation.
    left_totals: for each node, the left cell of its best split.
    """

    progress: Record
    keys: Floats
    waiting: NDArray[np.int32]
    free: NDArray[np.int32]
    features: NDArray[np.int32]
    left_totals: Floats


@inline
def part_rows(parent: int, board: crew.Board, shared: Shared, own: Own, lead: Lead) -> None:
    """Give a node two children, and each its rows."""
    nodes = shared.nodes
    tests, growing, totals, listed = nodes.tests, nodes.growing, nodes.totals, nodes.listed
    test, node, left = tests[parent], growing[parent], lead.progress.n_nodes
    test.first_child, lead.progress.n_nodes = left, left + 2
    if is_binned(shared):
        bin_values = shared.columns.bin_values[test.feature]
        for bin_ in range(shared.columns.info[test.feature].n_bins + 1):
            shared.branches[bin_] = branch_of(test, bin_values[bin_], listed)
        store(totals[left], 0, load(lead.left_totals[parent], 0))
        store(totals[left + 1], 0, load(totals[parent], 0) - load(totals[left], 0))
    elif shared.columns.info[test.feature].n_bins:
        bins, bin_values = shared.columns.bins_by_column, shared.columns.bin_values[test.feature]
        for row in shared.rows[node.start : node.end]:
            shared.row_branches[row] = branch_of(test, bin_values[bins[test.feature, row]], listed)
    else:
        order = shared.columns.order[test.feature][node.start : node.end]
        mark_branches(shared.columns.X, order, node.n_below, test, listed, shared.row_branches)
    for stage in range(SPLIT_ROWS, JOIN_ROWS + 1):
        run(stage, parent, board, shared, own)
    middle = signed(node.start)
    for n_left in shared.n_left:
        middle += n_left
    for index in range(left, left + 2):
        child = growing[index]
        child.depth, child.histogram = node.depth + 1, -1
        child.lower, child.upper = node.lower, node.upper
    growing[left].start, growing[left].end = node.start, middle
    growing[left + 1].start, growing[left + 1].end = middle, node.end

    # Under a monotone constraint, no leaf below one child may cross over to the other's side.
    monotone = shared.columns.info[test.feature].monotone
    if monotone:
        steps = (
            step_of(totals[left], 0, shared.rules, node),
            step_of(totals[left + 1], 0, shared.rules, node),
        )
        growing[left + (monotone < 0)].upper = (steps[0] + steps[1]) / 2
        growing[left + (monotone > 0)].lower = (steps[0] + steps[1]) / 2


@inline
def measure(index: int, shared: Shared, own: Own, lead: Lead) -> None:
    """Find a new node's total and cost, and whether it may be split."""
    node, total, rules = shared.nodes.growing[index], shared.nodes.totals[index], shared.rules
    rows, pure = shared.rows[node.start : node.end], False
    if not is_binned(shared):
        pure = sum_node(rows, shared.statistics, rules, total, shared.nodes.means[index])
    compute_costs(total, 1, rules, node, own.room.costs)
    node.cost, node.put_off = own.room.costs[0], False
    shared.nodes.tests[index].first_child = 0
    node.open = (
        not pure
        and node.depth < rules.max_depth
        and len(rows) >= max(rules.min_rows_split, 2 * rules.min_rows)
        and lead.progress.n_nodes + 2 <= rules.max_nodes
    )


@inline
def settle_defaults(parent: int, shared: Shared) -> None:
    """An unseen category follows the heavier branch; so does a missing value, if none was met."""
    test, totals = shared.nodes.tests[parent], shared.nodes.totals
    left = weight_of(totals[test.first_child], 0, shared.rules)
    right = weight_of(totals[test.first_child + 1], 0, shared.rules)
    test.heaviest_branch = right > left or (right == left and test.kind == SUBSET)
    if not test.learnt_missing:
        test.missing_branch = test.heaviest_branch


@inline
def release_histogram(node: Record, lead: Lead) -> None:
    if node.histogram >= 0:
        lead.free[lead.progress.n_free] = node.histogram
        lead.progress.n_free += 1
        node.histogram = -1


@inline
def last_with_histogram(growing: NDArray[np.void], lead: Lead) -> int:
    """Of the waiting nodes that hold a histogram, the one whose turn is least likely to come."""
    last, highest = 0, -np.inf
    for place in range(lead.progress.n_waiting):
        if lead.keys[place] >= highest and growing[lead.waiting[place]].histogram >= 0:
            last, highest = lead.waiting[place], lead.keys[place]
    return last


@inline
def make_histogram(index: int, board: crew.Board, shared: Shared, own: Own, lead: Lead) -> None:
    node = shared.nodes.growing[index]
    lead.progress.n_free -= 1
    node.histogram = lead.free[lead.progress.n_free]
    for stage in range(BUILD, MERGE + is_built_in_halves(node, len(lead.features))):
        run(stage, index, board, shared, own)


@inline
def make_root(board: crew.Board, shared: Shared, own: Own, lead: Lead) -> None:
    root, lead.progress.n_nodes, shared.job.by_subtraction = shared.nodes.growing[0], 1, -1
    root.start, root.end, root.depth, root.histogram = 0, lead.progress.n_rows, 0, -1
    root.lower, root.upper = -shared.rules.max_step, shared.rules.max_step
    if is_binned(shared):
        make_histogram(0, board, shared, own, lead)
        total = zeros()
        for bin_ in range(shared.columns.info[0].n_bins + 1):
            total = total + load(shared.histograms[root.histogram], bin_ * LANES)
        store(shared.nodes.totals[0], 0, total)


@inline
def make_histograms(parent: int, board: crew.Board, shared: Shared, own: Own, lead: Lead) -> None:
    """The larger child's histogram is its parent's less its sibling's, if the parent kept one."""
    growing, left = shared.nodes.growing, signed(shared.nodes.tests[parent].first_child)
    node, middle, shared.job.by_subtraction = growing[parent], growing[left].end, -1
    if node.histogram >= 0:
        shared.job.by_subtraction = larger = left + (node.end - middle > middle - node.start)
        growing[larger].histogram, node.histogram = node.histogram, -1
    for index in range(left, left + 2):
        if growing[index].histogram < 0 and (growing[index].open or shared.job.by_subtraction >= 0):
            make_histogram(index, board, shared, own, lead)


@inline
def draw_features(node: Record, drawn: NDArray[np.bool_], shared: Shared, lead: Lead) -> None:
    """Choose `max_features` columns at random. One that is constant in the node does not count."""
    features, wanted = lead.features, shared.rules.max_features
    for feature in range(len(features)):
        drawn[feature] = False
    for place in range(len(features)):
        # A Fisher-Yates shuffle, on the top bits of Knuth's 64-bit congruential generator.
        lead.progress.random = lead.progress.random * 6364136223846793005 + 1442695040888963407
        other = place + ((lead.progress.random >> 32 & 0xFFFFFFFF) * (len(features) - place) >> 32)
        features[place], features[other] = features[other], features[place]
        feature = features[place]
        is_exact = not is_binned(shared)
        if not is_exact or varies(shared.columns, feature, shared.rows, node.start, node.end):
            drawn[feature] = True
            wanted -= 1
            if wanted == 0:
                break


@inline
def enqueue(index: int, sibling: int, shared: Shared, lead: Lead) -> bool:
    """Keep a searched node's best split and put it on the frontier, if that split is worth it."""
    tests, growing, listed = shared.nodes.tests, shared.nodes.growing, shared.nodes.listed
    node, rules, found, progress = growing[index], shared.rules, shared.found, lead.progress
    feature = best_column(found.gains[sibling], node.cost)
    gain, tie = found.gains[sibling, feature], TIE * abs(node.cost)
    # A tree takes a split that gains nothing, as XOR needs two of them. Boosting has more rounds.
    if not (
        gain > rules.min_gain + tie if rules.criterion == NEWTON else gain >= rules.min_gain - tie
    ):
        return False

    tests[index] = found.splits[sibling, feature]
    test = tests[index]
    copy_rows(
        found.listed[sibling][test.first_listed :], listed[progress.n_listed :], test.n_listed
    )
    test.first_listed = progress.n_listed
    progress.n_listed += test.n_listed
    if node.histogram >= 0:
        left = zeros()
        for bin_ in range(shared.columns.info[feature].n_bins + 1):
            if branch_of(test, shared.columns.bin_values[feature, bin_], listed) == 0:
                cell = feature * COLUMN_SIZE + bin_ * LANES
                left = left + load(shared.histograms[node.histogram], cell)
        store(lead.left_totals[index], 0, left)
    elif not shared.columns.info[feature].n_bins:
        node.n_below = test.threshold if test.kind != SUBSET else 0
        place_threshold(shared.columns.X, shared.columns.order[feature][node.start :], test)
    node.put_off = node.end - node.start < progress.least_rows
    if not node.put_off:
        key = priority(rules.growth, signed(node.depth), gain)
        push(lead.keys, lead.waiting, progress.n_waiting, key, index)
        progress.n_waiting += 1
    return True


@inline
def search_new_nodes(
    first: int, parent: int, board: crew.Board, shared: Shared, own: Own, lead: Lead
) -> None:
    """Search the root or two siblings, and put those that have a split on the frontier."""
    growing, draws = shared.nodes.growing, shared.rules.max_features < len(lead.features)
    if parent >= 0 and is_binned(shared):
        make_histograms(parent, board, shared, own, lead)
    elif parent >= 0:
        run(SPLIT_COLUMNS, parent, board, shared, own)
    for sibling in range(shared.job.count):
        if draws and growing[first + sibling].open:
            draw_features(growing[first + sibling], shared.found.drawn[sibling], shared, lead)
    run(SEARCH, first, board, shared, own)
    for sibling in range(shared.job.count):
        if not enqueue(first + sibling, sibling, shared, lead):
            release_histogram(growing[first + sibling], lead)
    while is_binned(shared) and lead.progress.n_free < 2:  # The next split may need two.
        release_histogram(growing[last_with_histogram(growing, lead)], lead)


@kernel(unroll=False)
def grow(leading: bool, board: crew.Board, shared: Shared, own: Own, lead: Lead) -> bool:
    """Grow the tree further. True when it is complete; else call again, with room for more nodes.

    Helping threads enter here too, so that the stages are compiled into one kernel only.
    """
    shared, own, lead = by_reference(shared), by_reference(own), by_reference(lead)
    if not leading:
        help_leader(board, shared, own)
        return True

    progress, rules, job, growing = lead.progress, shared.rules, shared.job, shared.nodes.growing
    n_features, n_values = len(lead.features), 0
    while progress.n_nodes == 0 or (progress.n_waiting and progress.n_nodes + 2 <= rules.max_nodes):
        if (
            n_values > _VALUES_PER_CALL
            or progress.n_nodes + 2 > len(growing)
            or progress.n_listed + shared.found.listed.size > len(shared.nodes.listed)
        ):
            return False
        first = progress.n_nodes
        if first == 0:
            parent = -1
            make_root(board, shared, own, lead)
        else:
            parent = pop(lead.keys, lead.waiting, progress.n_waiting)
            progress.n_waiting -= 1
            part_rows(parent, board, shared, own, lead)
        job.count, any_open = progress.n_nodes - first, False
        for index in range(first, progress.n_nodes):
            measure(index, shared, own, lead)
            any_open |= growing[index].open
            n_values += (growing[index].end - growing[index].start + 10) * n_features
        if parent >= 0:
            settle_defaults(parent, shared)
        if any_open:
            search_new_nodes(first, parent, board, shared, own, lead)
        else:
            release_histogram(growing[max(parent, 0)], lead)
    return True
