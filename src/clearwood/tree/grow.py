"""The compiled loop that grows a tree of two-way splits.

    search the root, and put it on the frontier
    while the frontier has nodes, and two more fit into the tree:
        take the next node, and part its rows by its best split
        search both children, and put those that have a split on the frontier

What is left on the frontier stays a leaf. The loop's `method` is one of two modules that have the
same steps: `exact` for CART and forests, and `histogram` for boosting.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, heap, inline, kernel, signed, subroutine
from clearwood._jit.pointers import by_reference
from clearwood._jit.simd import LANES, aligned_zeros
from clearwood._threads import Threads
from clearwood._types import Floats
from clearwood.tree import exact, histogram
from clearwood.tree.criteria import (
    ROWS,
    Bytes,
    Rows,
    compute_costs,
    node_values,
    step_of,
    weight_of,
)
from clearwood.tree.parallel.rows import copy_rows
from clearwood.tree.parallel.subtrees import grow_subtrees, lengthened, rows_for_one_thread
from clearwood.tree.parallel.team import Team, in_parallel, make_team, with_helpers
from clearwood.tree.rules import (
    GROWING,
    Rules,
    child_bounds,
    fits,
    may_split,
    next_random,
    priority,
    set_default_branch,
    worth_splitting,
)
from clearwood.tree.shares import sparse_shares
from clearwood.tree.split import ThreadScratch, best_column, blank_splits, make_scratch
from clearwood.tree.tree import NODE, Codes, Tree, join_records, make_tree

_VALUES_PER_CALL = 150_000_000  # Then the loop returns to Python, which can answer Ctrl-C.
_FIRST_NODE_BYTES = 2 << 20  # The memory for nodes starts at this, and doubles when it runs out.
_HISTOGRAM_BYTES = 12 << 20  # Past this, a waiting node gives up its histogram.

PROGRESS = np.dtype(
    [
        ("n_rows", "i8"),
        ("n_nodes", "i8"),
        ("n_listed", "i8"),
        ("n_waiting", "i8"),  # On the frontier.
        ("n_free", "i8"),  # Histograms.
        ("random", "i8"),  # The state of the generator that draws columns.
        ("least_rows", "i8"),  # A smaller node is left to `parallel.subtrees`.
    ]
)


class Nodes(NamedTuple):
    """The tree so far. All but `listed` have an entry for each node."""

    tests: NDArray[np.void]  # NODE: its best split.
    growing: NDArray[np.void]  # GROWING: its rows, depth and cost.
    totals: Floats  # The cell of all its rows.
    means: Floats  # Of numeric targets.
    left_totals: Floats  # In boosting, the cell of the rows that its best split sends left.
    listed: Codes


class Frontier(NamedTuple):
    """The nodes that wait to be split, in a heap, with the `priority` of each."""

    keys: Floats
    nodes: NDArray[np.int32]


class Found(NamedTuple):
    """Each column's best split in the newest nodes. Each array has a slot for either sibling."""

    is_drawn: NDArray[np.bool_]
    gains: Floats
    splits: NDArray[np.void]
    n_below: NDArray[np.int64]
    listed: Codes


class TreeState(NamedTuple):
    """All that the loop works on."""

    rules: Record
    columns: Any  # SortedColumns or BinnedColumns.
    statistics: Any  # Statistics or Gradients.
    progress: Record
    rows: Rows  # Each node's rows lie side by side.
    nodes: Nodes
    frontier: Frontier
    found: Found
    shuffled: NDArray[np.int32]  # The columns, as they were last drawn.
    branches: Bytes  # In the node that is being split, the branch of each row or bin.
    histograms: Floats  # The last is for the second half of a node's rows.
    free_histograms: NDArray[np.int32]
    team: Team


class Grower:
    """Grows trees on one table. The arrays that it returns are overwritten by the next tree."""

    def __init__(self, columns: Any, statistics: Any, rules: Rules, threads: Threads) -> None:
        self.rules, self.threads = rules, threads
        self.is_exact = isinstance(columns, exact.SortedColumns)
        if rules.n_classes and rules.width == LANES:  # So few classes are summed as whole vectors.
            statistics = statistics._replace(vectors=aligned_zeros(LANES * len(statistics.weight)))
        self.state = state = _make_state(columns, statistics, rules, self.is_exact, threads.count)
        sizes = (columns.info["n_categories"].max(), len(state.rows)) if self.is_exact else (0, 0)
        self.scratches = [make_scratch(sizes[0], rules.width, sizes[1]) for _ in state.team.n_left]
        if self.is_exact:
            state.progress["least_rows"] = rows_for_one_thread(state, rules)

    def grow_tree(self, rows: NDArray[Any], seed: int = 0, sparse: bool = False) -> Tree:
        """Grow a tree on classes or numbers."""
        rules, (weight, class_lane, _, vectors, _) = self.rules, self.state.statistics
        if len(class_lane) and len(vectors):
            vectors[ROWS::LANES] = 1
            vectors[np.arange(0, len(vectors), LANES) + class_lane] = weight
        nodes = self.grow_nodes(rows, seed)
        values: Any = (
            sparse_shares(nodes, rules) if sparse else node_values(nodes.totals, nodes.means, rules)
        )
        costs = nodes.growing["cost"]
        return make_tree(nodes.tests, nodes.listed, nodes.totals, costs, values, rules)

    def grow_nodes(self, rows: NDArray[Any], seed: int = 0) -> Nodes:
        """Grow a tree on some rows. Sorted columns must start with these, and get rearranged."""
        state, progress = self.state, self.state.progress
        state.rows[: len(rows)] = rows
        progress["n_nodes"], progress["n_rows"], progress["random"] = 0, len(rows), seed
        self.state, self.nodes = self._run(state, self.scratches)
        if progress["least_rows"]:  # Run the loop on the nodes that it put off, one on each thread.
            self.nodes = grow_subtrees(
                self.state, self.nodes, self.scratches, self.threads, self._run
            )
        return self.nodes

    def rows_of(self, node: int) -> Rows:
        """The rows that reached a node of the last tree."""
        growing = self.nodes.growing[node]
        return self.state.rows[growing["start"] : growing["end"]]

    def _run(self, state: TreeState, scratches: list[ThreadScratch]) -> tuple[TreeState, Nodes]:
        """Run the loop to its end. Returns the state, which may have new arrays, and the nodes."""
        loop = _grow_exact if self.is_exact else _grow_on_histograms
        while True:
            with with_helpers(state.team, scratches, self.threads) as team:
                if loop(state._replace(team=team), scratches[0]):
                    break
            state = with_more_memory(state)
        (*per_node, listed), n_nodes = state.nodes, state.progress["n_nodes"]
        used = [array[:n_nodes] for array in per_node]
        return state, Nodes._make([*used, listed[: state.progress["n_listed"]]])


@kernel(unroll=False)
def _grow_exact(state: TreeState, scratch: ThreadScratch) -> bool:
    return grow(exact, by_reference(state), by_reference(scratch))


@kernel(unroll=False)
def _grow_on_histograms(state: TreeState, scratch: ThreadScratch) -> bool:
    return grow(histogram, by_reference(state), by_reference(scratch))


@inline
def grow(method: Any, state: TreeState, scratch: ThreadScratch) -> bool:
    """True when the tree is complete. False when it pauses, for more memory or for Ctrl-C."""
    progress, frontier, nodes = state.progress, state.frontier, state.nodes
    if progress.n_nodes == 0:
        _start_afresh(state)
        root = add_node(method, state, scratch, -1, 0, progress.n_rows)
        nodes.growing[root].lower, nodes.growing[root].upper = (
            -state.rules.max_step,
            state.rules.max_step,
        )
        search_new_nodes(method, state, scratch, root, -1)

    n_values = 0
    while progress.n_waiting and _one_more_split_fits(state):
        if n_values > _VALUES_PER_CALL or _lacks_nodes(state) or _lacks_listed(state):
            return False
        parent = heap.pop(frontier.keys, frontier.nodes, progress.n_waiting)
        progress.n_waiting -= 1
        left = split_node(method, state, scratch, parent)
        search_new_nodes(method, state, scratch, left, parent)
        n_values += (nodes.growing[parent].end - nodes.growing[parent].start + 20) * len(
            state.shuffled
        )
    return True


@inline
def _start_afresh(state: TreeState) -> None:
    """Forget the last tree."""
    progress, n_free = state.progress, len(state.free_histograms)
    progress.n_listed, progress.n_waiting, progress.n_free = 0, 0, n_free
    for feature in range(len(state.shuffled)):
        state.shuffled[feature] = feature
    for place in range(n_free):
        state.free_histograms[place] = n_free - 1 - place


@subroutine
def add_node(
    method: Any, state: TreeState, scratch: ThreadScratch, parent: int, start: int, end: int
) -> int:
    """Add a leaf that has the rows from `start` to `end`, and sum them. Returns its number."""
    index, growing = state.progress.n_nodes, state.nodes.growing
    state.progress.n_nodes, state.nodes.tests[index].first_child = index + 1, 0
    node, depth = growing[index], growing[parent].depth + 1 if parent >= 0 else 0
    node.start, node.end, node.depth = start, end, depth
    node.histogram, node.holds_parents, node.has_split = -1, False, False
    is_pure = method.sum_node(state, scratch, index, parent)
    node.may_split = may_split(end - start, depth, is_pure, state.rules)
    return index


@inline
def split_node(method: Any, state: TreeState, scratch: ThreadScratch, parent: int) -> int:
    """Give a node two children, and each its rows. Returns the number of the first."""
    rules, growing, totals = state.rules, state.nodes.growing, state.nodes.totals
    test, node = state.nodes.tests[parent], growing[parent]
    test.first_child = state.progress.n_nodes
    middle = method.partition(state, scratch, parent)
    left = add_node(method, state, scratch, parent, signed(node.start), middle)
    right = add_node(method, state, scratch, parent, middle, signed(node.end))
    set_default_branch(
        test, (weight_of(totals[left], 0, rules), weight_of(totals[right], 0, rules))
    )

    # Only boosting has steps, and so bounds on them.
    steps = step_of(totals[left], 0, rules, node), step_of(totals[right], 0, rules, node)
    monotone = state.columns.info[test.feature].monotone
    bounds = child_bounds(node.lower, node.upper, monotone, steps[0], steps[1])
    growing[left].lower, growing[left].upper = bounds[0]
    growing[right].lower, growing[right].upper = bounds[1]
    return left


@subroutine
def search_new_nodes(
    method: Any, state: TreeState, scratch: ThreadScratch, first: int, parent: int
) -> None:
    """Search the root or two siblings, and put those that have a split on the frontier."""
    rules, growing, new_nodes = (
        state.rules,
        state.nodes.growing,
        range(first, state.progress.n_nodes),
    )
    any_may_split = False
    for index in new_nodes:
        compute_costs(state.nodes.totals[index], 1, rules, growing[index], scratch.costs)
        growing[index].cost = scratch.costs[0]
        any_may_split |= growing[index].may_split

    if any_may_split and _one_more_split_fits(state):
        if parent >= 0:
            method.prepare_children(state, scratch, parent)
        for index in new_nodes:
            if growing[index].may_split and rules.max_features < len(state.shuffled):
                draw_columns(method, state, growing[index], state.found.is_drawn[index - first])
            if rules.random_cuts:
                state.progress.random = next_random(state.progress.random)
                growing[index].luck = state.progress.random >> 32
        in_parallel(method.search_node, state, scratch, first, True)
        for index in new_nodes:
            keep_best_split(method, state, index, index - first)
    method.release(state, first, parent)


@inline
def keep_best_split(method: Any, state: TreeState, index: int, slot: int) -> None:
    """If a searched node's best split is worth making, keep it and put the node on the frontier."""
    nodes, found, progress = state.nodes, state.found, state.progress
    node = nodes.growing[index]
    feature = best_column(found.gains[slot], node.cost)
    gain = found.gains[slot, feature]
    if not worth_splitting(gain, node.cost, state.rules):
        return
    nodes.tests[index], node.has_split = found.splits[slot, feature], True
    test = nodes.tests[index]
    copy_rows(
        found.listed[slot][test.first_listed :], nodes.listed[progress.n_listed :], test.n_listed
    )
    test.first_listed = progress.n_listed
    progress.n_listed += test.n_listed
    method.complete_split(state, index, slot)
    # On several threads, small nodes may be put off. This same loop grows their subtrees later.
    if node.end - node.start >= progress.least_rows:
        key = priority(signed(node.depth), gain, state.rules)
        heap.push(state.frontier.keys, state.frontier.nodes, progress.n_waiting, key, index)
        progress.n_waiting += 1


@inline
def draw_columns(method: Any, state: TreeState, node: Record, is_drawn: NDArray[np.bool_]) -> None:
    """Choose `max_features` columns at random."""
    features, progress, wanted = state.shuffled, state.progress, state.rules.max_features
    for feature in range(len(features)):
        is_drawn[feature] = False
    for place in range(len(features)):
        progress.random = next_random(progress.random)  # For a Fisher-Yates shuffle.
        other = place + ((progress.random >> 32 & 0xFFFFFFFF) * (len(features) - place) >> 32)
        features[place], features[other] = features[other], features[place]
        if method.can_be_drawn(state, features[place], node):
            is_drawn[features[place]] = True
            wanted -= 1
            if wanted == 0:
                break


@inline
def _one_more_split_fits(state: TreeState) -> bool:
    return fits(state.progress.n_nodes, (state.progress.n_nodes + 1) // 2, 2, state.rules)


# The rest of this file only finds the memory.


@inline
def _lacks_nodes(state: TreeState) -> bool:
    return state.progress["n_nodes"] + 2 > len(state.nodes.tests)


@inline
def _lacks_listed(state: TreeState) -> bool:
    return state.progress["n_listed"] + state.found.listed.size > len(state.nodes.listed)


def with_more_memory(state: TreeState) -> TreeState:
    (*per_node, listed), frontier = state.nodes, state.frontier
    if _lacks_nodes(state):
        per_node = [lengthened(array, 2 * len(array)) for array in per_node]
        frontier = Frontier._make(lengthened(array, 2 * len(array)) for array in frontier)
    if _lacks_listed(state):
        listed = lengthened(listed, 2 * len(listed))
    return state._replace(nodes=Nodes._make([*per_node, listed]), frontier=frontier)


def _make_state(
    columns: Any, statistics: Any, rules: Rules, is_exact: bool, n_threads: int
) -> TreeState:
    info, width = columns.info, rules.width
    n_features, n_rows = (columns.order if is_exact else columns.bins_by_column).shape
    n_nodes = min(rules.most_nodes, 2 * n_rows, _FIRST_NODE_BYTES // (8 * width + 100)) + 2
    n_categories, size = info["n_categories"].sum(), n_features * histogram.COLUMN_SIZE
    n_histograms = 0 if is_exact else min(rules.most_nodes // 2, _HISTOGRAM_BYTES // (8 * size)) + 4
    return TreeState(
        rules.record(),
        columns,
        statistics,
        progress=np.zeros(1, PROGRESS)[0],
        rows=np.empty(n_rows, np.uint32),
        nodes=Nodes(
            tests=np.zeros(n_nodes, NODE),
            growing=np.zeros(n_nodes, GROWING),
            totals=np.empty((n_nodes, width)),
            means=np.zeros((n_nodes, statistics.y.shape[1] if is_exact else 0)),
            left_totals=np.zeros((n_nodes, 0 if is_exact else width)),
            listed=np.empty(16 * n_categories, np.uint32),
        ),
        frontier=Frontier(np.zeros(n_nodes), np.zeros(n_nodes, np.int32)),
        found=Found(
            is_drawn=np.ones((2, n_features), bool),
            gains=np.zeros((2, n_features)),
            splits=join_records([blank_splits(info)] * 2).reshape(2, -1),
            n_below=np.zeros((2, n_features), np.int64),
            listed=np.zeros((2, n_categories), np.uint32),
        ),
        shuffled=np.zeros(n_features, np.int32),
        branches=np.empty(n_rows if is_exact else 256, np.uint8),
        histograms=aligned_zeros(n_histograms * size).reshape(n_histograms, size),
        free_histograms=np.zeros(max(n_histograms - 1, 0), np.int32),
        team=make_team(info, n_rows, not is_exact, n_threads),
    )
