"""A grown tree, or many, as flat arrays with an entry for each node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, inline, kernel, signed
from clearwood._types import Floats, Indices
from clearwood.tree.criteria import ROWS, node_weights
from clearwood.tree.shares import SparseShares, join_values

Codes = NDArray[np.uint32]  # Of categories.

# The kinds of test.
THRESHOLD = 0  # Branch 0 if the value is at most `threshold`, else branch 1.
SUBSET = 1  # Branch 0 if the category is listed, else branch 1.
MULTIWAY = 2  # One branch for each category of the column.

NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "u4"),
        ("first_child", "u4"),  # 0 in a leaf. Branch b leads to node first_child + b.
        ("n_children", "u4"),
        ("missing_branch", "u4"),
        ("heaviest_branch", "u4"),
        ("first_listed", "u4"),  # A subset's sorted codes are a slice of the tree's `listed`.
        ("n_listed", "u4"),
        ("kind", "u1"),
        ("learnt_missing", "u1"),  # Whether training rows chose `missing_branch`.
        ("is_forced", "?"),  # Whether the user asked for this split, which no pruning removes.
    ],
    align=True,
)

# A model file's keys, each with its field of NODE. A field may be renamed, but never a key.
SAVED_FIELDS = {
    "threshold": "threshold",
    "feature": "feature",
    "first_child": "first_child",
    "n_children": "n_children",
    "missing_branch": "missing_branch",
    "heaviest_branch": "heaviest_branch",
    "first_listed": "first_listed",
    "n_listed": "n_listed",
    "kind": "kind",
    "learnt_missing": "learnt_missing",
    "is_forced": "is_forced",  # Format 1 lacks this one.
}
PER_NODE = ("value", "weight", "n_rows", "impurity")  # Both keys, and arrays of a `Tree`.
SAVED_SHARES = ("spans", "classes", "shares", "leaf_weight")  # Likewise, of `SparseShares`.
_ONE_ROOT = np.zeros(1, np.intp)


@inline
def branch_of(node: Record, value: float, listed: Codes) -> int:
    """The branch that a value takes. NaN is a missing value; a negative category is unseen."""
    if value != value:
        return signed(node.missing_branch)
    if node.kind == THRESHOLD:
        return signed(value > node.threshold)
    if value < 0:
        return signed(node.heaviest_branch)
    category = signed(value)
    if node.kind == MULTIWAY:
        return category
    # A binary search for the last listed code that is not above the category.
    place, count = signed(node.first_listed), signed(node.n_listed)
    while count > 1:
        half = count >> 1
        place += half * (listed[np.uint64(place + half)] <= category)
        count -= half
    return signed(count == 0 or listed[np.uint64(place)] != category)


@inline
def midpoint(low: float, high: float) -> float:
    """A threshold that has `low` on its left and `high` on its right."""
    middle = low / 2 + high / 2
    # Between neighbouring floats, the middle may round up to the higher one.
    return middle if low <= middle < high else low


def join_records(arrays: Sequence[NDArray[np.void]]) -> NDArray[np.void]:
    """`np.concatenate`, but as bytes: NumPy would copy field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Indices:
    """The numbers from each start, as many as its length says, one range after the other."""
    lengths = lengths.astype(np.intp)
    offsets = (starts + lengths - lengths.cumsum()).repeat(lengths)
    return offsets + np.arange(len(offsets))


@dataclass(frozen=True, eq=False)
class Tree:
    """The trees of a model lie one after the other, each numbered level by level from its root.

    nodes: the tests (see NODE), and `listed` the categories that they list.
    value: (n_nodes, n_values), what a node predicts: class shares, means or a boosting step.
        A forest of many classes has `SparseShares` here, and `only` gives a plain array.
    weight, n_rows: the training rows that reached it. impurity: per unit of that weight.
    """

    nodes: NDArray[np.void]
    listed: Codes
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

    def categories(self, node: int) -> Codes:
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
    def routes(self) -> Any:
        """The tests, packed for prediction."""
        from clearwood.tree.routes import pack

        return pack(self.nodes, self.listed)

    @cached_property
    def tops(self) -> Any:
        """The busiest tests, as moves of bytes, for the prediction of many rows."""
        from clearwood.tree.sweep import find_tops

        return find_tops(self)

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
        nodes, (kept, roots) = np.zeros(self.node_count, NODE), np.empty((2, len(splits)), np.intp)
        count = _renumber(self.nodes, splits, self.roots, nodes, kept, roots)
        nodes, kept = nodes[:count].copy() if count < len(nodes) else nodes, kept[:count]
        listed = self.listed[ranges(nodes["first_listed"], nodes["n_listed"])]
        nodes["first_listed"] = np.cumsum(nodes["n_listed"]) - nodes["n_listed"]
        per_node = {name: getattr(self, name).take(kept, axis=0) for name in PER_NODE}
        return Tree(nodes, listed, roots=roots[: len(self.roots)].copy(), **per_node)

    def only(self, first: int, last: int) -> "Tree":
        """The trees from number `first` up to, but not including, number `last`."""
        start, end = np.append(self.roots, self.node_count)[[first, last]]
        nodes = self.nodes[start:end].copy()
        nodes["first_child"][nodes["first_child"] > 0] -= np.uint32(start)
        per_node = {name: getattr(self, name)[start:end] for name in PER_NODE}
        return Tree(nodes, self.listed, roots=self.roots[first:last] - start, **per_node)

    def state(self) -> dict[str, Any]:
        """Plain arrays for a model file."""
        tree = self.pruned()
        arrays = {name: getattr(tree, name) for name in ("listed", "roots", *PER_NODE)}
        if isinstance(value := arrays["value"], SparseShares):
            arrays["value"] = {key: getattr(value, key) for key in SAVED_SHARES}
        return arrays | {key: tree.nodes[field] for key, field in SAVED_FIELDS.items()}


@kernel(unroll=False)
def _renumber(
    old: NDArray[np.void],
    splits: NDArray[np.bool_],
    old_roots: Indices,
    new: NDArray[np.void],
    kept: Indices,
    new_roots: Indices,
) -> int:
    """Copy each tree's splits level by level, and note the old number of each node that is kept."""
    place = count = 0
    for tree in range(len(old_roots)):
        kept[count], new_roots[tree], count = old_roots[tree], count, count + 1
        while place < count:  # The nodes from `place` on are a queue.
            if splits[kept[place]]:
                new[place] = node = old[kept[place]]
                new[place].first_child = count
                for child in range(node.first_child, node.first_child + node.n_children):
                    kept[count], count = child, count + 1
            place += 1
    return count


def make_tree(
    tests: NDArray[np.void],
    listed: Codes,
    totals: Floats,
    costs: Floats,
    values: Floats,
    rules: Any,
) -> Tree:
    """One tree with its nodes in the order in which they grew. `Tree.pruned` tidies it up."""
    weight = node_weights(totals, rules)
    impurity = costs / (np.maximum(weight, 1e-300) * rules.n_outputs)
    return Tree(
        tests, listed, values, weight, totals[:, ROWS].astype(np.int64), impurity, _ONE_ROOT
    )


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
        name: join_values([getattr(tree, name) for tree in trees]) for name in ("listed", *PER_NODE)
    }
    return Tree(nodes, roots=roots, **arrays)
