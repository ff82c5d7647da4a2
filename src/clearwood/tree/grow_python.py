"""The loop of growth in Python, over any source of nodes.

It does what the compiled loop cannot. The source `local_rows.LocalRows` brings a branch for each
category (ID3), rows that are shared between branches (C4.5), pre-pruning and forced splits. The
source `clearwood.dask.growth.SummedNodes` brings rows that lie on other machines.
"""

import heapq
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from clearwood._jit import Record
from clearwood._types import Floats
from clearwood.tree.criteria import ROWS
from clearwood.tree.rules import (
    Rules,
    fits,
    may_split,
    priority,
    set_default_branch,
    worth_splitting,
)
from clearwood.tree.tree import NODE, Codes, Tree, make_tree


class Split(NamedTuple):
    """A NODE, the categories that it lists, and its gain."""

    test: Record
    listed: Codes
    gain: float

    @classmethod
    def copied(cls, test: Record, listed: Codes, gain: float) -> "Split":
        """From the arrays of a search, which the next search overwrites."""
        test, own = test.copy(), listed[test["first_listed"] :][: test["n_listed"]].copy()
        test["first_listed"] = 0
        return cls(test, own, gain)


@dataclass(eq=False, kw_only=True)
class Node:
    """total: the cell of its rows. split: its best one, if that is worth making."""

    total: Floats
    weight: float
    depth: int
    cost: float = 0.0
    is_pure: bool = False
    is_searched: bool = False
    split: Any = None


Frontier = list[tuple[float, int, Any]]  # A heap of (priority, number, node).


class NodeSource(Protocol):
    """Knows which rows each node has."""

    def root(self) -> Node: ...

    def best_split(self, node: Any) -> Split | None: ...

    def children(self, parent: Any, frontier: Frontier, n_nodes: int) -> list[Any]:
        """A node for each branch, or none to decline the split. The rest is for looking ahead."""


def grow(source: NodeSource, rules: Rules) -> list[Any]:
    """The nodes of a tree, in the order in which they grew."""
    nodes, n_leaves = [source.root()], 1
    frontier: Frontier = []
    first_new = 0
    while fits(len(nodes), n_leaves, 2, rules):
        for number in range(first_new, len(nodes)):
            search(nodes[number], source, rules)
            enqueue(frontier, nodes[number], number, rules)
        if not frontier:
            break
        parent, first_new = heapq.heappop(frontier)[2], len(nodes)
        if children := source.children(parent, frontier, len(nodes)):
            if not fits(len(nodes), n_leaves, len(children), rules):
                break
            parent.split.test["first_child"] = len(nodes)
            set_default_branch(parent.split.test, [child.weight for child in children])
            nodes += children
            n_leaves += len(children) - 1
    return nodes


def search(node: Node, source: NodeSource, rules: Rules) -> None:
    """Give a node its `split`, if it may have one and that is worth making."""
    if not node.is_searched and may_split(node.total[ROWS], node.depth, node.is_pure, rules):
        split = source.best_split(node)
        if split and (split.test["is_forced"] or worth_splitting(split.gain, node.cost, rules)):
            node.split = split
    node.is_searched = True


def enqueue(frontier: Frontier, node: Node, number: int, rules: Rules) -> None:
    """Put a node on the frontier, if it has a split. Forced splits go first."""
    if split := node.split:
        key = -math.inf if split.test["is_forced"] else priority(node.depth, split.gain, rules)
        heapq.heappush(frontier, (key, number, node))


def tree_of(nodes: list[Node], values: Floats, rules: Rules) -> Tree:
    """The grown nodes as flat arrays. values: (n_nodes, n_values), what each predicts."""
    tests, lists = np.zeros(len(nodes), NODE), [np.empty(0, np.uint32)]
    for number, node in enumerate(nodes):
        if node.split:
            tests[number] = node.split.test
            lists.append(node.split.listed)
    tests["first_listed"] = np.cumsum(tests["n_listed"]) - tests["n_listed"]
    totals, costs = (
        np.array([node.total for node in nodes]),
        np.array([node.cost for node in nodes]),
    )
    return make_tree(tests, np.concatenate(lists), totals, costs, values, rules)
