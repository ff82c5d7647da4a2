"""A grown tree, or many, as flat arrays with an entry for each node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._archive import checked_array
from clearwood.table.schema import Schema
from clearwood.tree.nodes import MULTIWAY, NODE, SUBSET, THRESHOLD, join_records
from clearwood.tree.routes import Routes, pack
from clearwood.tree.statistics import Floats

Indices = NDArray[np.intp]
_PER_NODE = ("value", "weight", "n_rows", "impurity")
_FIELDS = NODE.names or ()


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Indices:
    """The numbers from each start, as many as its length says, one range after the other."""
    lengths = lengths.astype(np.intp)
    offsets = (starts + lengths - lengths.cumsum()).repeat(lengths)
    return offsets + np.arange(len(offsets))


@dataclass(frozen=True, eq=False)
class Tree:
    """The trees of a model lie one after the other, each numbered level by level from its root.

    nodes: the tests (see `nodes.NODE`), and `listed` the categories that they list.
    value: (n_nodes, n_values), what a node predicts: class shares, means or a boosting step.
    weight, n_rows: the training rows that reached it. impurity: per unit of that weight.
    """

    nodes: NDArray[np.void]
    listed: NDArray[np.uint32]
    value: Floats
    weight: Floats
    n_rows: NDArray[np.int64]
    impurity: Floats
    roots: Indices

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.nodes["first_child"] == 0

    @property
    def feature(self) -> Indices:
        """The column that each node tests; -1 in a leaf."""
        return np.where(self.is_leaf, -1, self.nodes["feature"].astype(np.intp))

    @property
    def threshold(self) -> Floats:
        """NaN where a node has none. Infinity parts the known values from the missing."""
        has_one = ~self.is_leaf & (self.nodes["kind"] == THRESHOLD)
        return np.where(has_one, self.nodes["threshold"], np.nan)

    def children(self, node: int) -> range:
        """A node's children, in the order of its branches."""
        first = int(self.nodes[node]["first_child"])
        return range(first, first + int(self.nodes[node]["n_children"]) if first else 0)

    def children_of(self, parents: Indices) -> Indices:
        """The children of several nodes that are no leaves, one family after the other."""
        return ranges(self.nodes["first_child"][parents], self.nodes["n_children"][parents])

    def categories(self, node: int) -> NDArray[np.uint32]:
        """The codes of the categories that take branch 0 of a subset test."""
        first = int(self.nodes[node]["first_listed"])
        return self.listed[first : first + int(self.nodes[node]["n_listed"])]

    def levels(self, splits: NDArray[np.bool_] | None = None) -> Iterator[Indices]:
        """The roots, then their children, and so on, below the nodes that `splits` marks."""
        splits = ~self.is_leaf if splits is None else splits
        level = self.roots
        while len(level):
            yield level
            level = self.children_of(level[splits[level]])

    @cached_property
    def routes(self) -> Routes:
        return pack(self.nodes, self.listed)

    @cached_property
    def parent(self) -> Indices:
        """Each node's parent; -1 for a root."""
        splits = np.flatnonzero(~self.is_leaf)
        parent = np.full(self.node_count, -1)
        parent[self.children_of(splits)] = np.repeat(splits, self.nodes["n_children"][splits])
        return parent

    @cached_property
    def depth(self) -> Indices:
        depth = np.zeros(self.node_count, np.intp)
        for number, level in enumerate(self.levels()):
            depth[level] = number
        return depth

    @property
    def tree_of(self) -> Indices:
        """The number of the tree that each node belongs to."""
        return np.repeat(np.arange(len(self.roots)), np.diff(self.roots, append=self.node_count))

    @property
    def gain(self) -> Floats:
        """By how much each node's split lowered the cost; 0 in a leaf."""
        cost = self.weight * self.impurity
        below = np.bincount(self.parent + 1, cost, self.node_count + 1)[1:]
        return np.where(self.is_leaf, 0, np.maximum(cost - below, 0))

    def pruned(self, collapse: NDArray[np.bool_] | None = None) -> "Tree":
        """The same trees with the marked nodes as leaves, renumbered level by level."""
        splits = ~self.is_leaf if collapse is None else ~self.is_leaf & ~collapse
        kept = np.concatenate(list(self.levels(splits)))
        if len(self.roots) > 1:
            kept = kept[np.argsort(self.tree_of[kept], kind="stable")]
        number = np.zeros(self.node_count, np.intp)
        number[kept] = np.arange(len(kept))

        splits = splits[kept]
        nodes, tests = np.zeros(len(kept), NODE), self.nodes.take(kept)
        for name in _FIELDS:
            np.copyto(nodes[name], tests[name], where=splits)
        nodes["first_child"] = number[nodes["first_child"]]
        listed = self.listed[ranges(nodes["first_listed"], nodes["n_listed"])]
        nodes["first_listed"] = np.cumsum(nodes["n_listed"]) - nodes["n_listed"]
        per_node = {name: getattr(self, name).take(kept, axis=0) for name in _PER_NODE}
        return Tree(nodes, listed, roots=number[self.roots], **per_node)

    def only(self, first: int, last: int) -> "Tree":
        """The trees from number `first` up to, but not including, number `last`."""
        start, end = np.append(self.roots, self.node_count)[[first, last]]
        nodes = self.nodes[start:end].copy()
        nodes["first_child"][nodes["first_child"] > 0] -= np.uint32(start)
        per_node = {name: getattr(self, name)[start:end] for name in _PER_NODE}
        return Tree(nodes, self.listed, roots=self.roots[first:last] - start, **per_node)

    def state(self) -> dict[str, Any]:
        """Plain arrays for a model file."""
        tree = self.pruned()
        arrays = {name: getattr(tree, name) for name in ("listed", "roots", *_PER_NODE)}
        return arrays | {name: tree.nodes[name] for name in _FIELDS}


def concatenate(trees: Sequence[Tree]) -> Tree:
    """Several trees in one set of arrays."""
    sizes = np.array([(tree.node_count, len(tree.listed)) for tree in trees])
    starts = (np.cumsum(sizes, axis=0) - sizes).astype(np.uint32)
    nodes = join_records([tree.nodes for tree in trees])
    nodes["first_child"] += np.repeat(starts[:, 0], sizes[:, 0]) * (nodes["first_child"] > 0)
    nodes["first_listed"] += np.repeat(starts[:, 1], sizes[:, 0])
    roots = np.concatenate(
        [tree.roots + start for tree, start in zip(trees, starts[:, 0], strict=True)]
    )
    arrays = {
        name: np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("listed", *_PER_NODE)
    }
    return Tree(nodes, roots=roots, **arrays)


def restore_tree(state: dict[str, Any], schema: Schema, n_values: int) -> Tree:
    """Trees from a file, once it is certain that no walk down them can leave the arrays."""
    count = len(state["feature"])
    nodes = np.zeros(count, NODE)
    for name in _FIELDS:
        nodes[name] = checked_array(state[name], NODE[name].type, count)
    tree = Tree(
        nodes,
        listed=checked_array(state["listed"], np.uint32, None),
        value=checked_array(state["value"], np.float64, count, n_values),
        weight=checked_array(state["weight"], np.float64, count),
        n_rows=checked_array(state["n_rows"], np.int64, count),
        impurity=checked_array(state["impurity"], np.float64, count),
        roots=checked_array(state["roots"], np.int64, None),
    )
    if not (_is_forest(tree) and _fits_schema(tree, schema)):
        raise ValueError("its trees do not hold together")
    if not all(np.isfinite(getattr(tree, name)).all() for name in _PER_NODE):
        raise ValueError("its trees hold values that are no numbers")
    return tree


def _is_forest(tree: Tree) -> bool:
    """Whether every node but the roots is the child of one earlier node of its own tree."""
    roots, count = tree.roots, tree.node_count
    splits = np.flatnonzero(~tree.is_leaf)
    if not (len(roots) and roots[0] == 0 and roots.min() == 0 and roots.max() < count):
        return False
    if (np.diff(roots) <= 0).any() or tree.nodes["n_children"].sum() != count - len(roots):
        return False
    children = np.delete(np.arange(count), roots)
    if not np.array_equal(tree.children_of(splits), children):
        return False
    parents = tree.parent[children]
    return bool(((parents < children) & (tree.tree_of[parents] == tree.tree_of[children])).all())


def _fits_schema(tree: Tree, schema: Schema) -> bool:
    """Whether each test reads a column of its kind, and can only name branches that exist."""
    nodes = tree.nodes
    if (nodes["feature"] >= len(schema.features)).any():
        return False
    if (nodes["first_listed"].astype(np.intp) + nodes["n_listed"] > len(tree.listed)).any():
        return False
    if nodes["n_listed"].sum() != len(tree.listed):
        return False
    n_categories = np.array([len(column.categories) for column in schema.features])[
        nodes["feature"]
    ]
    listed = tree.listed[ranges(nodes["first_listed"], nodes["n_listed"])]
    if (listed >= np.repeat(n_categories, nodes["n_listed"])).any():
        return False
    kind, n_children = nodes["kind"], nodes["n_children"]
    sound = (
        np.isin(kind, (THRESHOLD, SUBSET, MULTIWAY))
        & ((kind == THRESHOLD) == (n_categories == 0))
        & (n_children == np.where(kind == MULTIWAY, n_categories, 2))
        & (np.maximum(nodes["missing_branch"], nodes["heaviest_branch"]) < n_children)
        & (nodes["threshold"] > -np.inf)
    )
    return bool((sound | tree.is_leaf).all())
