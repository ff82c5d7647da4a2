"""The client's side of growing a tree, on histograms that are summed over the workers.

The loop is that of `tree.growth`, and so is the order in which splits join the tree. But a round
trip costs as much as many searches. So when the next node's children are not known yet, the
workers part the rows of every node that is likely to get its turn, and send all their children's
histograms at once. A node that never gets its turn stays a leaf, and only time is lost.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dask.binned import Split
from clearwood.dask.shards import Shards
from clearwood.tree.binning import Bins
from clearwood.tree.candidates import find_branches
from clearwood.tree.criteria import NEWTON, TIE
from clearwood.tree.frontier import priority
from clearwood.tree.nodes import GROWING, NODE, SUBSET, join_records
from clearwood.tree.rules import Rules
from clearwood.tree.search import blank_splits
from clearwood.tree.splitting import make_scan
from clearwood.tree.stages import cost_of, first_cells, search_node
from clearwood.tree.statistics import ROWS, SQUARES, SUM, WEIGHT, Floats
from clearwood.tree.steps import newton_steps
from clearwood.tree.subsets import make_summary
from clearwood.tree.tree import Tree
from clearwood.tree.values import make_tree, node_values, node_weights

_BYTES_PER_TRIP = 8 << 20  # Of histograms from one worker.
_KEPT_BYTES = 128 << 20  # Past this, a waiting node gives up its histogram.
_TURNS_PER_GUESS = 2  # A node whose children are unknown is taken to use up so many splits.


@dataclass(eq=False)
class _Node:
    """number: what the workers call it. centre: what its numeric targets are measured from.

    growing, test: one GROWING and, if it has a split that is worth making, one NODE.
    sides: the totals of that split's branches. branches: the branch of each bin.
    """

    number: int
    total: Floats
    centre: Floats
    growing: NDArray[np.void]
    depth: int = 0
    key: float = 0.0
    test: Any = None
    listed: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    sides: Any = None
    branches: Any = None
    histogram: Floats | None = None
    children: list["_Node"] = field(default_factory=list)


Frontier = list[tuple[float, int, _Node]]


def _moments(cells: Floats, n_outputs: int) -> list[Floats]:
    """Views of the weight, the sum and the sum of squares of each numeric output."""
    return [cells[..., lane : lane + 3 * n_outputs : 3] for lane in (WEIGHT, SUM, SQUARES)]


class SummingGrower:
    """Grows binary trees on the rows that the shards have last been told to start from."""

    def __init__(self, shards: Shards, bins: Bins, rules: Rules) -> None:
        self.shards, self.bins, self.rules = shards, bins, rules
        self.max_splits = min(rules.max_leaves - 1, (rules.max_nodes - 1) // 2)
        self._record, self._first = rules.record(), first_cells(bins.info)
        self._room, self._summary = make_scan(256, rules.width), make_summary(256, rules.width)
        self._splits, self._gains = blank_splits(bins.info), np.zeros(len(bins.info))
        self._listed = np.zeros(bins.info["n_categories"].sum(), np.uint32)
        size = 8 * rules.width * int(self._first[-1])
        # Subtraction is left to boosting. It would blur the purity of classes and numbers.
        self._subtracts = rules.criterion == NEWTON
        self._most_kept = _KEPT_BYTES // size if self._subtracts else 0
        self._most_per_trip = max(1, _BYTES_PER_TRIP // size // (2 - self._subtracts))

    def grow(self, seed: int, mean: Floats, scale: float = 1.0) -> Tree:
        """mean: roughly that of the numeric targets, else empty. scale: for boosting's steps."""
        self._generator, self._n_known, self._n_kept = np.random.default_rng(seed), 1, 0
        root = _Node(0, np.empty(0), mean, np.zeros(1, GROWING))
        root.growing["lower"], root.growing["upper"] = -self.rules.max_step, self.rules.max_step
        self._search(root, self._fetch([root])[0])

        self._nodes = nodes = [root]
        frontier: Frontier = [] if root.test is None else [(root.key, 0, root)]
        while frontier and (n_left := self.max_splits - len(nodes) // 2):
            if not frontier[0][2].children:
                self._expand(list(self._likely(frontier, n_left)), is_last=n_left == 1)
            parent = heapq.heappop(frontier)[2]
            parent.test["first_child"] = len(nodes)
            for child in parent.children:
                if child.test is not None:
                    heapq.heappush(frontier, (child.key, len(nodes), child))
                nodes.append(child)
        return self._tree(scale)

    def ends(self) -> Iterator[tuple[int, int]]:
        """Each node that the workers have left whole, and the leaf of the last tree it lies in."""
        for index, leaf in enumerate(self._nodes):
            below = [] if leaf.test is not None and leaf.test["first_child"][0] else [leaf]
            while below:
                node = below.pop()
                below += node.children
                if not node.children:
                    yield node.number, index

    def _likely(self, frontier: Frontier, n_left: int) -> Iterator[_Node]:
        """Play growth forward, and name the nodes whose children it would have to know."""
        frontier, n_named = frontier.copy(), 0
        while frontier and n_left > 0 and n_named < self._most_per_trip:
            node = heapq.heappop(frontier)[2]
            for child in node.children:
                if child.test is not None:
                    heapq.heappush(frontier, (child.key, len(self._nodes) + child.number, child))
            n_left -= 1 if node.children else _TURNS_PER_GUESS
            if not node.children:
                n_named += 1
                yield node

    def _expand(self, parents: list[_Node], is_last: bool) -> None:
        """Give these nodes children, and search those, in one round trip."""
        splits, wanted, by_subtraction = [], [], {}
        for parent in parents:
            parent.children = self._children(parent)
            splits.append(Split(parent.number, int(parent.test["feature"][0]), parent.branches))
            histogram, parent.histogram = parent.histogram, None
            self._n_kept -= histogram is not None
            to_search = [child for child in parent.children if not is_last and self._is_open(child)]
            if to_search and histogram is not None:
                smaller, larger = sorted(parent.children, key=lambda child: child.total[ROWS])
                to_search, by_subtraction[smaller] = [smaller], (larger, histogram)
            wanted += to_search
        self.shards.tell(methodcaller("split", splits))
        for node, histogram in zip(wanted, self._fetch(wanted) if wanted else (), strict=True):
            self._search(node, histogram)
            if node in by_subtraction:
                larger, whole = by_subtraction[node]
                self._search(larger, whole - histogram)

    def _fetch(self, nodes: list[_Node]) -> Floats:
        centres = {node.number: node.centre for node in nodes}
        return np.require(self.shards.ask(methodcaller("histograms", centres))[0], None, ["A", "W"])

    def _children(self, parent: _Node) -> list[_Node]:
        children = [
            _Node(
                self._n_known + side, total, parent.centre, parent.growing.copy(), parent.depth + 1
            )
            for side, total in enumerate(parent.sides)
        ]
        self._n_known += 2
        # Under a monotone constraint, no leaf below one child may cross over to the other's side.
        if monotone := self.bins.info["monotone"][parent.test["feature"][0]]:
            middle = self._steps(children).mean()
            children[int(monotone < 0)].growing["upper"] = middle
            children[int(monotone > 0)].growing["lower"] = middle
        for child in children:
            if len(child.centre):
                self._centre(child)
            self._measure(child)
        return children

    def _centre(self, node: _Node) -> None:
        """Measure numeric targets from their own mean, and not from the parent's."""
        weight, sums, squares = _moments(node.total, len(node.centre))
        node.centre = node.centre + sums / weight
        squares[:] = np.maximum(squares - sums * (sums / weight), 0) * (node.total[ROWS] > 1)
        sums[:] = 0

    def _measure(self, node: _Node) -> float:
        cost = cost_of(node.total, self._record, node.growing[0], self._room.costs)
        node.growing["cost"] = cost
        return cost

    def _is_open(self, node: _Node) -> bool:
        rules = self.rules
        return (
            node.depth < rules.max_depth
            and node.total[ROWS] >= max(rules.min_rows_split, 2 * rules.min_rows)
            and not (rules.n_classes and np.count_nonzero(node.total[WEIGHT:]) == rules.n_outputs)
        )

    def _search(self, node: _Node, histogram: Floats) -> None:
        """Find a node's best split, and keep it if it is worth making."""
        rules, first = self.rules, self._first
        is_pure = False
        if not (self._subtracts and node.number):
            node.total = histogram[: first[1]].sum(axis=0)
        if len(node.centre):
            # Equal targets all lie equally far from the centre, which is off by rounding.
            weight, sums, squares = _moments(node.total, len(node.centre))
            is_pure = bool((squares - sums * (sums / weight) <= 1e-9 * squares).all())
            if is_pure:
                self._centre(node)
        cost = self._measure(node)
        if is_pure or not self._is_open(node):
            return

        feature = search_node(
            histogram.reshape(-1), first, *self.bins, self._draw(histogram), node.total,
            node.growing[0], self._record, self._room, self._summary,
            self._splits, self._listed, self._gains,
        )  # fmt: skip
        excess, tie = self._gains[feature] - rules.min_gain, TIE * abs(cost)
        if not (excess > tie if rules.criterion == NEWTON else excess >= -tie):
            return
        node.key = priority(rules.growth, node.depth, self._gains[feature])
        self._keep_split(node, feature, histogram[first[feature] : first[feature + 1]])
        if self._n_kept < self._most_kept:
            node.histogram, self._n_kept = histogram, self._n_kept + 1

    def _draw(self, histogram: Floats) -> NDArray[np.bool_]:
        """The columns to search. Outside boosting, one that is constant here is not drawn."""
        drawn = np.ones(len(self._gains), bool)
        if self.rules.max_features < len(drawn):
            if self.rules.criterion != NEWTON:
                drawn = np.add.reduceat(histogram[:, ROWS] > 0, self._first[:-1], dtype=int) > 1
            others = self._generator.permutation(np.flatnonzero(drawn))[self.rules.max_features :]
            drawn[others] = False
        return drawn

    def _keep_split(self, node: _Node, feature: int, cells: Floats) -> None:
        node.test = self._splits[feature : feature + 1].copy()
        test = node.test[0]
        node.listed = self._listed[test["first_listed"] :][: test["n_listed"]].copy()
        test["first_listed"] = 0
        branches = find_branches(self.bins.values[feature, : len(cells)], test, node.listed)
        node.sides = np.array([cells[branches == side].sum(axis=0) for side in range(2)])

        left, right = node_weights(node.sides, self.rules)
        test["heaviest_branch"] = right > left or (right == left and test["kind"] == SUBSET)
        if not test["learnt_missing"]:  # Rows that the tree is not grown on may still have gaps.
            branches[-1] = test["missing_branch"] = test["heaviest_branch"]
        node.branches = np.packbits(branches).tobytes()

    def _steps(self, nodes: list[_Node]) -> Floats:
        steps, growing = np.empty(len(nodes)), join_records([node.growing for node in nodes])
        newton_steps(np.array([node.total for node in nodes]), growing, self._record, steps)
        return steps

    def _tree(self, scale: float) -> Tree:
        nodes, leaf = self._nodes, np.zeros(1, NODE)
        tests = join_records([leaf if node.test is None else node.test for node in nodes])
        tests["first_listed"] = np.cumsum(tests["n_listed"]) - tests["n_listed"]
        listed = np.concatenate([node.listed for node in nodes])
        costs = join_records([node.growing for node in nodes])["cost"]
        totals = np.array([node.total for node in nodes])
        if self.rules.criterion == NEWTON:
            values = scale * self._steps(nodes)[:, None]
        else:
            means = np.array([node.centre for node in nodes])
            weight, sums, _ = _moments(totals, means.shape[1])
            values = node_values(totals, means + sums / weight, self.rules)
        return make_tree(tests, listed, totals, costs, values, self.rules)
