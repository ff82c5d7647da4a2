"""A tree in words, with the user's own column and category names."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from clearwood._text import display_width, pad, printable
from clearwood.table.schema import Column, Schema
from clearwood.tree.tree import MULTIWAY, SUBSET, THRESHOLD, Tree

_WIDEST_ALIGNED = 72  # A longer condition does not push the other lines' outcomes to the right.


def membership(column: Column, codes: Sequence[int], most: int | None, negate: bool = False) -> str:
    """'colour = red' or 'colour in {blue, red}', naming at most `most` of the categories."""
    if column.negation and len(codes) == 1:  # Its name is a statement, as that a text has a word.
        return column.name if bool(codes[0]) != negate else column.negation
    names = [column.describe(code) for code in codes[:most]]
    names = [f'"{name}"' if len(codes) > 1 and ", " in name else name for name in names]
    if len(codes) == 1:
        return f"{column.name} {'!=' if negate else '='} {names[0]}"
    if len(names) < len(codes):
        names.append(f"and {len(codes) - len(names):,} more")
    return f"{column.name} {'not in' if negate else 'in'} {{{', '.join(names)}}}"


def describe_branch(
    test: np.void,
    listed: Sequence[int],
    column: Column,
    branch: int,
    most: int | None = 12,
    possible: set[int] | None = None,
) -> str:
    """What holds for the rows that take one branch of a test, if only `possible` codes reach it."""
    n_others = (len(column.categories) if possible is None else len(possible)) - len(listed)
    takes_missing = test["missing_branch"] == branch
    if test["kind"] == MULTIWAY:
        return membership(column, [branch], most)
    if test["kind"] == THRESHOLD:
        if test["threshold"] == np.inf:
            return f"{column.name} is {'missing' if takes_missing else 'known'}"
        words = f"{column.name} {'>' if branch else '<='} {column.describe(test['threshold'])}"
    elif not (len(listed) and n_others > 0):
        return f"{column.name} is {'missing' if takes_missing else 'known'}"
    elif branch == 0:
        words = membership(column, listed, most)
    elif n_others <= len(listed):
        others = (possible or {*range(len(column.categories))}) - {*listed}
        words = membership(column, sorted(others), most)
    else:
        words = membership(column, listed, most, negate=True)
    return f"{words} or missing" if takes_missing and test["learnt_missing"] else words


def condition(tree: Tree, schema: Schema, node: int, most: int | None = 12) -> str:
    """What holds for the rows that get from a node's parent to the node."""
    parent = tree.parent[node]
    if parent < 0:
        return "all rows"
    test = tree.nodes[parent]
    listed, column = tree.categories(parent).tolist(), schema.features[test["feature"]]
    possible = _possible_codes(tree, parent, column) if test["kind"] == SUBSET else None
    return describe_branch(test, listed, column, node - int(test["first_child"]), most, possible)


def _possible_codes(tree: Tree, node: int, column: Column) -> set[int]:
    """The categories of a node's column that the tests above it let through."""
    features, possible = tree.nodes["feature"], np.ones(len(column.categories), bool)
    feature = features[node]
    while (parent := tree.parent[node]) >= 0:
        if features[parent] == feature:
            is_listed = np.zeros_like(possible)
            is_listed[tree.categories(parent)] = True
            possible &= is_listed == (node == tree.children(parent)[0])
        node = parent
    return set(np.flatnonzero(possible).tolist())


def top_down(tree: Tree, root: int = 0, max_depth: int | None = None) -> Iterator[int]:
    """A tree's nodes in reading order: each before its children, a branch after the other."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        if tree.depth[node] != max_depth:
            stack.extend(reversed(tree.children(node)))


def tree_text(
    tree: Tree,
    schema: Schema,
    outcome: Callable[[int], str],
    max_depth: int | None = None,
    most: int | None = 12,
) -> str:
    """A line for each node: its number, its condition and, for a leaf, its `outcome`."""
    is_leaf, digits = tree.is_leaf, len(str(tree.node_count - 1))
    lines = []
    for node in top_down(tree, max_depth=max_depth):
        indent = "|  " * (tree.depth[node] - 1)
        words = f"{node:>{digits}}  {indent}{printable(condition(tree, schema, node, most))}"
        if is_leaf[node]:
            lines.append((words, f"→ {printable(outcome(node))}"))
        else:
            lines.append((words, "..." if tree.depth[node] == max_depth else ""))
    widths = [display_width(words) for words, ending in lines if ending]
    width = max((each for each in widths if each <= _WIDEST_ALIGNED), default=0)
    return "\n".join(f"{pad(words, width)}  {ending}".rstrip() for words, ending in lines)
