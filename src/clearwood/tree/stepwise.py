"""The loop of `growth` in Python, one node at a time.

It does what the compiled loop cannot: a branch for each category (ID3), rows that are shared
between branches (C4.5), and asking validation rows before each split (pre-pruning).
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from clearwood.errors import DataError
from clearwood.tree.candidates import Measured, Searcher, find_branches
from clearwood.tree.frontier import priority
from clearwood.tree.nodes import NODE, SUBSET
from clearwood.tree.rules import UNLIMITED
from clearwood.tree.statistics import Floats, Record
from clearwood.tree.tree import Indices, Tree
from clearwood.tree.values import LeafValue, make_tree, node_values, prediction_errors

Labelled = tuple[Floats, NDArray[Any]]  # X and y

# Each split on a column has a branch for all its categories, however few the node's rows have.
MAX_EMPTY_BRANCHES = 500_000


def group(branches: Indices, n_branches: int) -> list[Indices]:
    """The positions that hold each branch number."""
    order = np.argsort(branches, kind="stable")
    ends = np.cumsum(np.bincount(branches, minlength=n_branches)).tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def hand_down(
    values: Floats, weight: Floats, split: Record, listed: NDArray[np.uint32], share_missing: bool
) -> Iterator[tuple[Indices, Floats]]:
    """For each branch, which of a node's training rows take it, and with what weight.

    Unless `split` has learnt a side for them, missing values go with the heaviest branch. C4.5
    sends them down every branch instead, in proportion to its weight (Quinlan 1993, chapter 3).
    """
    n_branches, branches = int(split["n_children"]), find_branches(values, split, listed)
    undecided = np.isnan(values) & (not split["learnt_missing"])
    known = np.bincount(branches[~undecided], weight[~undecided], n_branches)
    branches[undecided] = n_branches if share_missing else known.argmax()
    *groups, shared = group(branches, n_branches + 1)
    for own, share in zip(groups, known / max(known.sum(), 1e-300), strict=True):
        if share and len(shared):
            yield np.append(own, shared), np.append(weight[own], weight[shared] * share)
        else:
            yield own, weight[own]


@dataclass
class _Node:
    total: Floats
    cost: float
    value: Floats
    depth: int
    measured: Measured | None = None
    split: Record = None
    listed: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    validation_rows: Any = None


class StepwiseGrower:
    """Grows one tree. With `validation`, a split must get more of those rows right to be made."""

    def __init__(
        self,
        searcher: Searcher,
        names: list[str],
        leaf_value: LeafValue | None,
        validation: Labelled | None,
    ) -> None:
        self.searcher, self.rules, self.names = searcher, searcher.rules, names
        self.leaf_value, self.validation = leaf_value, validation
        self.nodes: list[_Node] = []
        self.frontier: list[tuple[float, int]] = []

    def grow(self, weight: Floats) -> Tree:
        rules, nodes = self.rules, self.nodes
        root = self._make_node(np.arange(len(weight)), weight, depth=0)
        root.validation_rows = np.arange(len(self.validation[0]) if self.validation else 0)
        self._add(root)
        n_leaves, n_empty = 1, 0
        while self.frontier:
            parent = nodes[heapq.heappop(self.frontier)[1]]
            children = self._make_children(parent)
            if self.validation and not self._helps(parent, children, *self.validation):
                continue
            n_leaves += len(children) - 1
            if len(nodes) + len(children) > rules.max_nodes or n_leaves > rules.max_leaves:
                break
            n_empty += sum(child.measured is None for child in children)
            if n_empty > MAX_EMPTY_BRANCHES and rules.max_nodes == rules.max_leaves == UNLIMITED:
                self._refuse_empty_branches()
            parent.split["first_child"] = len(nodes)
            for child in children:
                self._add(child)
        return self._tree()

    def _refuse_empty_branches(self) -> NoReturn:
        splits = (node.split for node in self.nodes if node.split is not None)
        widest = max(splits, key=lambda split: split["n_children"] * (split["first_child"] > 0))
        raise DataError(
            f"Each split on {self.names[widest['feature']]!r} has a branch for all its "
            f"{widest['n_children']:,} categories, and over {MAX_EMPTY_BRANCHES:,} branches hold "
            "no row. Leave it out, set max_nodes, or use a tree of two-way splits (--model tree)."
        )

    def _make_node(self, rows: Indices, weight: Floats, depth: int) -> _Node:
        measured = self.searcher.measure(rows, weight)
        if self.leaf_value:
            value = self.leaf_value(self.searcher.y[rows], weight)
        else:
            value = node_values(measured.total[None], measured.mean[None], self.rules)[0]
        return _Node(measured.total, measured.node["cost"], value, depth, measured)

    def _add(self, node: _Node) -> None:
        """Put a node into the tree, and on the frontier if it has a split that is worth making."""
        rules, measured = self.rules, node.measured
        self.nodes.append(node)
        if (
            measured is not None
            and measured.node["open"]
            and node.depth < rules.max_depth
            and len(measured.rows) >= rules.min_rows_split
        ):
            found = self.searcher.search(measured)
            best = found.best(rules.by_gain_ratio)
            if found.gains[best] >= rules.min_gain - found.tie:
                node.split = found.splits[best : best + 1].copy()[0]
                first = node.split["first_listed"]
                node.listed = found.listed[first : first + node.split["n_listed"]].copy()
                node.split["first_listed"] = 0
                key = priority(rules.growth, node.depth, found.gains[best])
                heapq.heappush(self.frontier, (key, len(self.nodes) - 1))
                return
        node.measured = None

    def _make_children(self, parent: _Node) -> list[_Node]:
        assert parent.measured is not None
        split, rows, weight = parent.split, parent.measured.rows, parent.measured.statistics.weight
        parent.measured = None
        values = self.searcher.X[rows, split["feature"]]
        parts = list(hand_down(values, weight, split, parent.listed, self.rules.share_missing))

        weights = np.array([part_weight.sum() if len(part) else 0 for part, part_weight in parts])
        is_tied_subset = split["kind"] == SUBSET and weights[0] == weights[1]
        split["heaviest_branch"] = 1 if is_tied_subset else weights.argmax()
        if not split["learnt_missing"]:
            split["missing_branch"] = split["heaviest_branch"]
        # A branch that no row takes predicts what its parent does.
        nothing = np.zeros_like(parent.total)
        return [
            self._make_node(rows[part], part_weight, parent.depth + 1)
            if len(part)
            else _Node(nothing, 0.0, parent.value, parent.depth + 1)
            for part, part_weight in parts
        ]

    def _helps(self, parent: _Node, children: list[_Node], X: Floats, y: NDArray[Any]) -> bool:
        rows = parent.validation_rows
        branches = find_branches(X[rows, parent.split["feature"]], parent.split, parent.listed)
        for child, part in zip(children, group(branches, len(children)), strict=True):
            child.validation_rows = rows[part]
        before, after = (
            prediction_errors(values, y[rows], self.rules.n_classes).sum()
            for values in (
                parent.value[None],
                np.array([child.value for child in children])[branches],
            )
        )
        return after < before

    def _tree(self) -> Tree:
        tests = np.zeros(len(self.nodes), NODE)
        for index, node in enumerate(self.nodes):
            if node.split is not None:
                tests[index] = node.split
        tests["first_listed"] = np.cumsum(tests["n_listed"]) - tests["n_listed"]
        listed = np.concatenate([node.listed for node in self.nodes])
        totals, costs, values = (
            np.array([getattr(node, name) for node in self.nodes])
            for name in ("total", "cost", "value")
        )
        return make_tree(tests, listed, totals, costs, values, self.rules)
