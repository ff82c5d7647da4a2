"""Trees as ONNX `TreeEnsemble` operators, which here have only one test: value <= cut.

A test of categories is a table from category to branch number, and the operator sees that number.
It has a test for sets too, but ONNX Runtime copies the subtree below it for each member, and so
runs out of memory on real models.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from clearwood.errors import ExportError
from clearwood.export.graph import Graph
from clearwood.export.scoring import branch_table
from clearwood.table.schema import Column
from clearwood.tree.tree import Tree

# A runtime keeps a double for each row and each tree's value or table. Groups bound that memory.
_DOUBLES_PER_GROUP = 512
MOST_DEPTH = 2000  # ONNX Runtime loads a tree recursively, and dies if its stack runs out.

# What a test reads: a column's position and, if it holds categories, the bytes of a branch table.
Feature = tuple[int, bytes]
_ANY_NUMBER = -1  # The position that a test reads if both its sides lead to the same leaf.


class _Fork(NamedTuple):
    """`left` and `right` are the numbers of other forks or, as ~number, of leaves."""

    feature: Feature
    cut: float
    missing_goes_left: bool
    left: int
    right: int


def add_trees(
    graph: Graph,
    tree: Tree,
    columns: Sequence[Column],
    inputs: dict[int, str],
    total: str,
    width: int,
) -> str:
    """`total` (n, width) plus the value of each tree, in order.

    inputs: the features that the trees test, by their position in `columns`.
    """
    if (depth := tree.depth.max()) > MOST_DEPTH:
        raise ExportError(
            f"A tree is {depth:,} deep, and past {MOST_DEPTH:,} it may crash an ONNX runtime. "
            "Export to SQL, or fit with max_depth."
        )
    inputs = inputs | {_ANY_NUMBER: graph.add("Gather", total, [0], axis=1)}
    for group in _groups(tree, columns, width):
        leaves, forks, roots = _forks(group, columns)
        features = sorted({fork.feature for fork in forks})
        position = {feature: place for place, feature in enumerate(features)}
        reads, cuts, missing_goes_left, *sides = zip(*forks, strict=True)
        links = {}
        for word, side in zip(("true", "false"), sides, strict=True):
            links[f"nodes_{word}nodeids"] = [max(each, ~each) for each in side]
            links[f"nodes_{word}leafs"] = [int(each < 0) for each in side]
        reached = graph.add(
            "TreeEnsemble",
            _feature_matrix(graph, features, inputs),
            n_targets=len(roots),
            tree_roots=roots,
            nodes_featureids=[position[feature] for feature in reads],
            nodes_modes=np.zeros(len(forks), np.uint8),  # BRANCH_LEQ
            nodes_splits=np.array(cuts, float),
            nodes_missing_value_tracks_true=list(map(int, missing_goes_left)),
            leaf_targetids=group.tree_of[leaves].tolist(),
            leaf_weights=np.arange(float(len(leaves))),
            **links,
        )
        values = graph.add("Gather", group.value[leaves], graph.cast(reached, np.int64))
        rounds = graph.add(
            "Reshape", values, [0, len(roots) * group.value.shape[1] // width, width]
        )
        terms = graph.add("Concat", graph.add("Unsqueeze", total, [1]), rounds, axis=1)
        total = graph.add("Gather", graph.add("CumSum", terms, 1), -1, axis=1)
    return total


def _groups(tree: Tree, columns: Sequence[Column], width: int) -> Iterator[Tree]:
    """Runs of whole rounds, a round being the trees that add once to each score."""
    per_round = width // tree.value.shape[1]
    is_categorical = np.array([*(column.is_categorical for column in columns), False])
    tables = np.add.reduceat(is_categorical[tree.feature], tree.roots[::per_round])
    group_of = np.cumsum(tables + width) // _DOUBLES_PER_GROUP
    firsts = (np.unique(group_of, return_index=True)[1] * per_round).tolist()
    return map(tree.only, firsts, [*firsts[1:], len(tree.roots)])


def _forks(tree: Tree, columns: Sequence[Column]) -> tuple[list[int], list[_Fork], list[int]]:
    """The node behind each leaf, the binary tests, and the test at the root of each tree."""
    leaves = np.flatnonzero(tree.is_leaf).tolist()
    forks: list[_Fork] = []
    link = {node: ~number for number, node in enumerate(leaves)}
    splits = np.flatnonzero(~tree.is_leaf)[::-1]  # Children before their parents.
    tests = tree.nodes[splits][
        ["feature", "threshold", "missing_branch", "first_child", "n_children"]
    ]
    for node, test in zip(splits.tolist(), tests.tolist(), strict=True):
        index, threshold, missing_branch, first, count = test
        n_categories = len(columns[index].categories)
        table = branch_table(tree, node, n_categories).tobytes() if n_categories else b""
        # Neighbouring branches are joined in pairs, which makes a binary search of a multiway test.
        parts = [(link[first + branch], branch if table else threshold) for branch in range(count)]
        while len(parts) > 1:
            joined = []
            for (left, cut), (right, next_cut) in zip(parts[::2], parts[1::2], strict=False):
                joined.append((len(forks), next_cut))
                forks.append(_Fork((index, table), cut, missing_branch == 0, left, right))
            parts = joined + parts[2 * len(joined) :]
        link[node] = parts[0][0]

    for root in tree.roots[tree.is_leaf[tree.roots]].tolist():  # A root has to be a test.
        forks.append(_Fork((_ANY_NUMBER, b""), 0, True, link[root], ~len(leaves)))
        leaves.append(root)
        link[root] = len(forks) - 1

    # ONNX Runtime 1.21 to 1.23 take a root for a leaf if its two children have the same number,
    # though one is a fork and the other a leaf (microsoft/onnxruntime#24679). That leaf gets a new
    # number. There are more leaves than forks, so no fork has it.
    for number in (link[root] for root in tree.roots.tolist()):
        if (fork := forks[number]).left == ~fork.right:
            side = "left" if fork.left < 0 else "right"
            forks[number] = fork._replace(**{side: ~len(leaves)})  # type: ignore[arg-type]
            leaves.append(leaves[max(fork.left, fork.right)])
    return leaves, forks, [link[root] for root in tree.roots.tolist()]


def _feature_matrix(graph: Graph, features: list[Feature], inputs: dict[int, str]) -> str:
    parts = []
    for index, own in groupby(features, key=lambda feature: feature[0]):
        tables = np.column_stack([np.frombuffer(table, np.uint32) for _, table in own])
        if tables.size:
            small = tables.astype(np.min_scalar_type(tables.max()))
            parts.append(graph.cast(graph.add("Gather", small, inputs[index]), float))
        else:
            parts.append(inputs[index])
    return graph.add("Concat", *parts, axis=1)
