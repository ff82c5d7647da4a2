"""Trees from a model file, which may hold anything."""

from typing import Any

import numpy as np

from clearwood._archive import checked_array
from clearwood._types import Floats
from clearwood.table.schema import Schema
from clearwood.tree.shares import SparseShares
from clearwood.tree.tree import MULTIWAY, NODE, SAVED_FIELDS, SUBSET, THRESHOLD, Tree, ranges


def restore_tree(state: dict[str, Any], schema: Schema, n_values: int) -> Tree:
    """Trees from a file, once it is certain that no walk down them can leave the arrays."""
    count = len(state["feature"])
    nodes = np.zeros(count, NODE)
    for key, field in SAVED_FIELDS.items():
        if key != "is_forced" or key in state:
            nodes[field] = checked_array(state[key], NODE[field].type, count)
    weight = _numbers(state["weight"], count)
    tree = Tree(
        nodes,
        listed=checked_array(state["listed"], np.uint32, None),
        value=_restore_value(state["value"], weight, n_values),
        weight=weight,
        n_rows=checked_array(state["n_rows"], np.int64, count),
        impurity=_numbers(state["impurity"], count),
        roots=checked_array(state["roots"], np.int64, None),
    )
    if not (_is_forest(tree) and _fits_schema(tree, schema)):
        raise ValueError("its trees do not hold together")
    return tree


def _numbers(saved: Any, *shape: int) -> Floats:
    if not np.isfinite(checked_array(saved, np.float64, *shape)).all():
        raise ValueError("its trees hold values that are no numbers")
    return saved


def _restore_value(saved: Any, weight: Floats, n_values: int) -> Any:
    if not isinstance(saved, dict):
        return _numbers(saved, len(weight), n_values)
    spans = checked_array(saved["spans"], np.int64, len(weight), 2)
    classes = checked_array(saved["classes"], np.int64, None)
    shares, leaf_weight = (_numbers(saved[key], len(classes)) for key in ("shares", "leaf_weight"))
    is_inside = spans.min() >= 0 and spans.max() <= len(classes) and classes.min() >= 0
    if not (is_inside and classes.max() < n_values and weight.min() > 0):
        raise ValueError("its trees' class shares do not hold together")
    return SparseShares(n_values, spans, weight, classes, shares, leaf_weight)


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
