"""The memory and the threads that the compiled loop needs, kept from one tree to the next."""

import copy
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._threads import Threads
from clearwood.tree import crew
from clearwood.tree.columns import FEW_VALUES, Columns
from clearwood.tree.growth import PROGRESS, Lead, grow
from clearwood.tree.jobs import JOB, Found, Nodes, Own, Shared
from clearwood.tree.nodes import GROWING, NODE, join_records
from clearwood.tree.rules import UNLIMITED, Rules
from clearwood.tree.search import blank_splits
from clearwood.tree.splitting import make_scan
from clearwood.tree.statistics import Statistics, aligned_zeros
from clearwood.tree.subsets import make_summary
from clearwood.tree.subtrees import graft
from clearwood.tree.summaries import COLUMN_SIZE
from clearwood.tree.tree import Tree
from clearwood.tree.values import make_tree, node_values

_FIRST_NODE_BYTES = 2 << 20  # The room for nodes starts at this, and doubles when it runs out.
_HISTOGRAM_BYTES = 12 << 20  # Past this, a waiting node gives up its histogram.
_VALUES_PER_THREAD = 20_000  # With less to do, waking a thread costs more than it saves.


class Grower:
    """Grows binary trees on one table. The arrays it returns are overwritten by the next tree."""

    _last: Nodes

    def __init__(
        self, columns: Columns, statistics: Statistics, rules: Rules, threads: Threads
    ) -> None:
        rules = replace(rules, max_nodes=min(rules.max_nodes, 2 * rules.max_leaves - 1))
        info, width = columns.info, rules.width
        binned = len(columns.bins) > 0
        n_features, n_rows = (columns.bins_by_column if binned else columns.order).shape
        n_threads = min(threads.count, n_features, 1 + n_rows * n_features // _VALUES_PER_THREAD)
        # Ranking categories takes several times as long as scanning numbers.
        ranked = np.minimum(info["n_categories"], info["n_bins"] if binned else 12)
        effort = 20 + 4 * ranked + (info["n_bins"] if binned else 20 * (info["n_bins"] == 0))
        n_values = 256 if binned else int(info["n_categories"].max()) + 1

        size = n_features * COLUMN_SIZE
        n_histograms = (
            min(rules.max_nodes // 2, _HISTOGRAM_BYTES // (8 * size)) + 4 if binned else 0
        )
        found = Found(
            drawn=np.ones((2, n_features), bool),
            gains=np.zeros((2, n_features)),
            splits=join_records([blank_splits(info)] * 2).reshape(2, -1),
            listed=np.zeros((2, info["n_categories"].sum()), np.uint32),
        )
        n_nodes = min(rules.max_nodes, 2 * n_rows, _FIRST_NODE_BYTES // (8 * width + 100)) + 2
        self.shared = Shared(
            job=np.full(1, -1, JOB)[0],
            rules=rules.record(),
            rows=np.empty(n_rows, np.uint32),
            halves=np.empty((2, n_rows), np.uint32),
            branches=np.arange(256, dtype=np.uint8),
            row_branches=np.empty(0 if binned else n_rows, np.uint8),
            n_left=np.zeros(n_threads, np.int64),
            first_searched=_even_shares(effort, n_threads),
            histograms=aligned_zeros(n_histograms * size).reshape(n_histograms, size),
            columns=columns,
            statistics=statistics,
            nodes=Nodes(
                tests=np.zeros(n_nodes, NODE),
                growing=np.zeros(n_nodes, GROWING),
                totals=np.empty((n_nodes, width)),
                means=np.zeros((n_nodes, statistics.y.shape[1])),
                listed=np.empty(8 * found.listed.size, np.uint32),
            ),
            found=found,
        )
        self._lead = Lead(
            progress=np.zeros(1, PROGRESS)[0],
            keys=np.zeros(n_nodes),
            waiting=np.zeros(n_nodes, np.int32),
            free=np.zeros(max(n_histograms - 1, 0), np.int32),
            features=np.zeros(n_features, np.int32),
            left_totals=np.zeros((n_nodes, width if binned else 0)),
        )
        self._own = [
            Own(
                first_part=thread,
                spare=np.empty(0 if binned else n_rows, np.uint32),
                histogram=aligned_zeros((FEW_VALUES + 2) * width),
                edges=np.zeros(FEW_VALUES + 2),
                room=make_scan(n_values, width),
                summary=make_summary(n_values, width),
            )
            for thread in range(n_threads)
        ]
        self.rules, self.threads = rules, threads
        # Without a cap on its size or columns to draw, any order of growth gives the same tree.
        any_order = rules.max_nodes == UNLIMITED and rules.max_features >= n_features
        if any_order and n_threads > 1 and not binned:
            self._lead.progress["least_rows"] = n_rows // (2 * n_threads)

    def grow(self, rows: NDArray[Any], seed: int = 0) -> Nodes:
        """Grow a tree on some rows. Sorted columns must start with these, and get rearranged."""
        lead = self._lead
        self.shared.rows[: len(rows)] = rows
        lead.free[:] = np.arange(len(lead.free))[::-1]
        lead.features[:] = np.arange(len(lead.features))
        progress = lead.progress
        progress["n_nodes"] = progress["n_listed"] = progress["n_waiting"] = 0
        progress["n_rows"], progress["n_free"], progress["random"] = len(rows), len(lead.free), seed
        self._finish()
        if progress["least_rows"]:
            self._last = graft(self._last, self._grow_subtrees())
        return self._last

    def grow_exact(self, rows: NDArray[Any], seed: int = 0) -> Tree:
        """Grow a tree on classes or numbers."""
        tests, growing, totals, means, listed = self.grow(rows, seed)
        values = node_values(totals, means, self.rules)
        return make_tree(tests, listed, totals, growing["cost"], values, self.rules)

    def rows_of(self, node: int) -> NDArray[np.uint32]:
        """The rows that reached a node of the last tree."""
        growing = self._last.growing[node]
        return self.shared.rows[growing["start"] : growing["end"]]

    def _finish(self) -> None:
        while not self._grow_further():
            self._make_room()
        *per_node, listed = self.shared.nodes
        n_nodes, n_listed = self._lead.progress["n_nodes"], self._lead.progress["n_listed"]
        self._last = Nodes._make([*(array[:n_nodes] for array in per_node), listed[:n_listed]])

    def _grow_subtrees(self) -> list[Nodes]:
        growing, twins = self._last.growing, [self._twin(own) for own in self._own]
        idle = SimpleQueue[Grower]()
        for twin in twins:
            idle.put(twin)

        def grow_from(node: int) -> None:
            twin = idle.get()
            try:
                twin._lead.waiting[0], twin._lead.progress["n_waiting"] = node, 1
                twin._finish()
            finally:
                idle.put(twin)

        put_off = np.flatnonzero(growing["put_off"])
        largest_first = put_off[np.argsort((growing["start"] - growing["end"])[put_off])]
        self.threads.map(grow_from, largest_first)
        return [twin._last for twin in twins if twin._last is not self._last]

    def _twin(self, own: Own) -> "Grower":
        """A grower for one thread. It shares the rows, as subtrees never have any in common."""
        twin, shared = copy.copy(self), self.shared
        twin._own, twin._lead = [own], Lead._make(part.copy() for part in self._lead)
        twin._lead.progress["least_rows"] = 0
        twin.shared = shared._replace(
            job=shared.job.copy(),
            row_branches=np.empty_like(shared.row_branches),
            n_left=shared.n_left[:1].copy(),
            first_searched=shared.first_searched[[0, -1]],
            nodes=Nodes._make(map(_lengthened, self._last, map(len, shared.nodes))),
            found=Found._make(part.copy() for part in shared.found),
        )
        return twin

    def _grow_further(self) -> bool:
        board = crew.make_board(len(self.shared.n_left))
        try:
            for own in self._own[1:]:
                self.threads.submit(grow, False, board, self.shared, own, self._lead)
            return bool(grow(True, board, self.shared, self._own[0], self._lead))
        finally:
            crew.dismiss(board)

    def _make_room(self) -> None:
        nodes, lead = self.shared.nodes, self._lead
        if lead.progress["n_nodes"] + 2 > len(nodes.tests):
            nodes = _doubled(nodes, "tests", "growing", "totals", "means")
            self._lead = _doubled(lead, "keys", "waiting", "left_totals")
        if lead.progress["n_listed"] + self.shared.found.listed.size > len(nodes.listed):
            nodes = _doubled(nodes, "listed")
        self.shared = self.shared._replace(nodes=nodes)


def _even_shares(effort: NDArray[np.int64], n_parts: int) -> NDArray[np.int64]:
    """Where to cut the columns, so that each part has about the same effort."""
    middles = np.cumsum(effort) - effort / 2
    return np.searchsorted(middles, np.linspace(0, effort.sum(), n_parts + 1))


def _lengthened(array: NDArray[Any], length: int) -> NDArray[Any]:
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # Faster than field by field.
    return longer


def _doubled(arrays: Any, *names: str) -> Any:
    """A named tuple with some of its arrays twice as long."""
    parts = [getattr(arrays, name) for name in names]
    longer = [_lengthened(part, 2 * len(part)) for part in parts]
    return arrays._replace(**dict(zip(names, longer, strict=True)))
