"""The client's side of growing a tree, on histograms that are summed over the workers.

This is a source of nodes for the loop in `tree.grow_python`. A round trip costs as much as many
searches. So when the next node's children are not known yet, the workers part the rows of every
node that is likely to get its turn, and send all their children's histograms at once. A node that
never gets its turn stays a leaf, and only time is lost.

Histograms travel packed: column after column, each with a cell for each bin and one for the missing
values.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, kernel
from clearwood._jit.pointers import by_reference
from clearwood._types import Floats, Indices
from clearwood.dask.binned import Parting, first_cells
from clearwood.dask.shards import Shards
from clearwood.tree import grow_python
from clearwood.tree.binning import Bins
from clearwood.tree.candidates import find_branches
from clearwood.tree.criteria import (
    NEWTON,
    ROWS,
    SQUARES,
    SUM,
    WEIGHT,
    compute_costs,
    has_one_class,
    newton_steps,
    node_values,
    node_weights,
)
from clearwood.tree.grow_python import Frontier, Node, Split
from clearwood.tree.rules import GROWING, Rules, child_bounds, may_split, set_default_branch
from clearwood.tree.split import ThreadScratch, best_column, blank_splits, make_scratch, search_bins
from clearwood.tree.tree import Codes, Tree, join_records

_BYTES_PER_TRIP = 8 << 20  # Of histograms from one worker.
_KEPT_BYTES = 128 << 20  # Past this, a waiting node gives up its histogram.
_TURNS_PER_GUESS = 2  # A node whose children are unknown is taken to use up so many splits.


@dataclass(eq=False, kw_only=True)
class _Node(Node):
    """number: what the workers call it. centre: what its numeric targets are measured from.

    growing: one GROWING. sides: the totals of its split's branches. branches: that of each bin.
    """

    number: int
    centre: Floats
    growing: NDArray[np.void]
    sides: Any = None
    branches: Any = None
    histogram: Any = None
    children: list["_Node"] = field(default_factory=list)


def _moments(cells: Floats, n_outputs: int) -> list[Floats]:
    """Views of the weight, the sum and the sum of squares of each numeric output."""
    return [cells[..., lane : lane + 3 * n_outputs : 3] for lane in (WEIGHT, SUM, SQUARES)]


class SummedNodes:
    """Grows binary trees on the rows that the shards have last been told to start from."""

    def __init__(self, shards: Shards, bins: Bins, rules: Rules) -> None:
        self.shards, self.bins, self.rules = shards, bins, rules
        self._record, self._first = rules.record(), first_cells(bins.info)
        self._scratch = make_scratch(0, rules.width)
        self._splits, self._gains = blank_splits(bins.info), np.zeros(len(bins.info))
        self._listed = np.zeros(bins.info["n_categories"].sum(), np.uint32)
        size = 8 * rules.width * int(self._first[-1])
        # Only boosting subtracts histograms: rounding errors would hide that a node is pure.
        self._subtracts = rules.criterion == NEWTON
        self._most_kept = _KEPT_BYTES // size if self._subtracts else 0
        self._most_per_trip = max(1, _BYTES_PER_TRIP // size // (2 - self._subtracts))

    def grow(self, seed: int, mean: Floats, scale: float = 1.0) -> Tree:
        """mean: roughly that of the numeric targets, else empty. scale: for boosting's steps."""
        self._generator, self._mean = np.random.default_rng(seed), mean
        self._n_known, self._n_kept = 1, 0
        self._nodes = nodes = grow_python.grow(self, self.rules)
        if self.rules.criterion == NEWTON:
            values = scale * self._steps(nodes)[:, None]
        else:
            totals = np.array([node.total for node in nodes])
            weight, sums, _ = _moments(totals, len(mean))
            means = np.array([node.centre for node in nodes]) + sums / weight
            values = node_values(totals, means, self.rules)
        return grow_python.tree_of(nodes, values, self.rules)

    def root(self) -> _Node:
        growing = np.zeros(1, GROWING)
        growing["lower"], growing["upper"] = -self.rules.max_step, self.rules.max_step
        root = _Node(
            total=np.empty(0), weight=0, depth=0, number=0, centre=self._mean, growing=growing
        )
        self._receive(root, self._fetch([root])[0])
        return root

    def best_split(self, node: _Node) -> Split:
        first, histogram = self._first, node.histogram
        feature = _search_node(
            histogram.reshape(-1), first, *self.bins, self._draw(histogram), node.total,
            node.growing[0], self._record, self._scratch, self._splits, self._listed, self._gains,
        )  # fmt: skip
        split = Split.copied(self._splits[feature], self._listed, self._gains[feature])
        cells = histogram[first[feature] : first[feature + 1]]
        branches = find_branches(self.bins.values[feature, : len(cells)], split.test, split.listed)
        node.sides = np.array([cells[branches == side].sum(axis=0) for side in range(2)])
        # The workers need this at once: rows that the tree is not grown on may have gaps.
        set_default_branch(split.test, node_weights(node.sides, self.rules))
        branches[-1] = split.test["missing_branch"]
        node.branches = np.packbits(branches).tobytes()
        return split

    def children(self, parent: _Node, frontier: Frontier, n_nodes: int) -> list[_Node]:
        if not parent.children:
            n_left = (self.rules.most_nodes - n_nodes) // 2
            others = self._likely(frontier, n_nodes, n_left - _TURNS_PER_GUESS)
            self._expand([parent, *others], is_last=n_left == 1)
        return parent.children

    def ends(self) -> Iterator[tuple[int, int]]:
        """Each node that the workers have left whole, and the leaf of the last tree it lies in."""
        for index, leaf in enumerate(self._nodes):
            below = [] if leaf.split and leaf.split.test["first_child"] else [leaf]
            while below:
                node = below.pop()
                below += node.children
                if not node.children:
                    yield node.number, index

    def _likely(self, frontier: Frontier, n_nodes: int, n_left: int) -> Iterator[_Node]:
        """Play `n_left` splits forward, and name the nodes whose children they would need."""
        frontier, n_named = frontier.copy(), 1
        while frontier and n_left > 0 and n_named < self._most_per_trip:
            node = heapq.heappop(frontier)[2]
            for child in node.children:
                grow_python.enqueue(frontier, child, n_nodes + child.number, self.rules)
            n_left -= 1 if node.children else _TURNS_PER_GUESS
            if not node.children:
                n_named += 1
                yield node

    def _expand(self, parents: list[_Node], is_last: bool) -> None:
        """Give these nodes children, and search those, in one round trip."""
        partings, wanted, by_subtraction = [], [], {}
        for parent in parents:
            parent.children = self._make_children(parent)
            feature = int(parent.split.test["feature"])
            partings.append(Parting(parent.number, feature, parent.branches))
            histogram, parent.histogram = parent.histogram, None
            self._n_kept -= histogram is not None
            to_search = [
                child
                for child in parent.children
                if not is_last
                and may_split(child.total[ROWS], child.depth, child.is_pure, self.rules)
            ]
            if to_search and histogram is not None:
                smaller, larger = sorted(parent.children, key=lambda child: child.total[ROWS])
                to_search, by_subtraction[smaller] = [smaller], (larger, histogram)
            wanted += to_search
        self.shards.tell(methodcaller("split", partings))
        for node, histogram in zip(wanted, self._fetch(wanted) if wanted else (), strict=True):
            self._receive(node, histogram)
            if node in by_subtraction:
                larger, whole = by_subtraction[node]
                self._receive(larger, whole - histogram)

    def _fetch(self, nodes: list[_Node]) -> Floats:
        centres = {node.number: node.centre for node in nodes}
        return np.require(self.shards.ask(methodcaller("histograms", centres))[0], None, ["A", "W"])

    def _make_children(self, parent: _Node) -> list[_Node]:
        children = [
            _Node(
                total=total, weight=weight, depth=parent.depth + 1, number=self._n_known + side,
                centre=parent.centre, growing=parent.growing.copy(),
            )
            for side, (total, weight) in enumerate(
                zip(parent.sides, node_weights(parent.sides, self.rules), strict=True)
            )
        ]  # fmt: skip
        self._n_known += 2
        if monotone := self.bins.info["monotone"][parent.split.test["feature"]]:
            lower, upper = parent.growing[0]["lower"], parent.growing[0]["upper"]
            bounds = child_bounds(lower, upper, monotone, *self._steps(children))
            for child, own in zip(children, bounds, strict=True):
                child.growing["lower"], child.growing["upper"] = own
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

    def _measure(self, node: _Node) -> None:
        node.cost = _find_cost(node.total, self._record, node.growing[0], self._scratch.costs)
        if self.rules.n_classes:
            node.is_pure = has_one_class(node.total, self.rules)

    def _receive(self, node: _Node, histogram: Floats) -> None:
        """Search a node as soon as its histogram is here, since that shows what to fetch next."""
        if not (self._subtracts and node.number):
            node.total = histogram[: self._first[1]].sum(axis=0)
        if len(node.centre):
            # Equal targets all lie equally far from the centre, which is off by rounding.
            weight, sums, squares = _moments(node.total, len(node.centre))
            node.is_pure = bool((squares - sums * (sums / weight) <= 1e-9 * squares).all())
            if node.is_pure:
                self._centre(node)
        self._measure(node)
        node.histogram = histogram
        grow_python.search(node, self, self.rules)
        if node.split and self._n_kept < self._most_kept:
            self._n_kept += 1
        else:
            node.histogram = None

    def _draw(self, histogram: Floats) -> NDArray[np.bool_]:
        """The columns to search. Outside boosting, one that is constant here is not drawn."""
        drawn = np.ones(len(self._gains), bool)
        if self.rules.max_features < len(drawn):
            if self.rules.criterion != NEWTON:
                drawn = np.add.reduceat(histogram[:, ROWS] > 0, self._first[:-1], dtype=int) > 1
            others = self._generator.permutation(np.flatnonzero(drawn))[self.rules.max_features :]
            drawn[others] = False
        return drawn

    def _steps(self, nodes: list[_Node]) -> Floats:
        steps, growing = np.empty(len(nodes)), join_records([node.growing for node in nodes])
        newton_steps(np.array([node.total for node in nodes]), growing, self._record, steps)
        return steps


@kernel(unroll=False)
def _find_cost(total: Floats, rules: Record, node: Record, costs: Floats) -> float:
    compute_costs(total, 1, rules, node, costs)
    node.cost = costs[0]
    return node.cost


@kernel(unroll=False)
def _search_node(
    histogram: Floats,
    first: Indices,
    info: NDArray[np.void],
    bin_values: Floats,
    drawn: NDArray[np.bool_],
    total: Floats,
    node: Record,
    rules: Record,
    scratch: ThreadScratch,
    splits: NDArray[np.void],
    listed: Codes,
    gains: Floats,
) -> int:
    """Fill in the split and the gain of each drawn column. Returns the best column."""
    for feature in range(len(info)):
        column, gains[feature] = info[feature], -np.inf
        if drawn[feature]:
            gains[feature] = search_bins(
                histogram[first[feature] * rules.width :], column.n_bins, bin_values[feature],
                column, total, node, rules, by_reference(scratch), splits[feature], listed,
            )  # fmt: skip
    return best_column(gains, node.cost)
