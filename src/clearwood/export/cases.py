"""A tree or a lookup as a SQL CASE expression that nests no deeper than a database can parse.

The tallest branch of a test is not nested: its tests follow in the same CASE. So a tree of L
leaves nests at most log₂ L deep (its Strahler number), and a chain of any length not at all.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from clearwood._types import Floats
from clearwood.errors import ExportError
from clearwood.export.dialects import BREAK, Dialect
from clearwood.export.scoring import branch_table
from clearwood.table.schema import Column, Schema
from clearwood.tree.tree import THRESHOLD, Tree

# Before version 3.46, SQLite's parser holds 100 symbols, and each nested CASE takes six of them.
MOST_NESTED = 9
MOST_TESTS = 5_000_000  # Some 400 MB of SQL, which takes a database many times that to plan.


class CaseWriter:
    """Writes the trees of one form, once for each score. `names` has the features they test."""

    def __init__(self, tree: Tree, schema: Schema, names: dict[int, str], dialect: Dialect) -> None:
        self.tree, self.schema, self.names = tree, schema, names
        self.dialect = dialect.for_tests(int(np.count_nonzero(~tree.is_leaf)))
        self.first_child = tree.nodes["first_child"].tolist()
        self.n_children = tree.nodes["n_children"].tolist()
        self.parents = [level[~tree.is_leaf[level]] for level in tree.levels()][:-1]
        self.n_tests = 0
        self.literals = cache(self._literals)

    def cases(self, values: Floats, spell: Callable[[float], str]) -> list[str]:
        """For each tree, the expression that gives `spell(values[leaf])` for a row's leaf."""
        lowest, heights = self._heights(values)
        self.n_tests += len(heights) - heights.count(0)
        if self.n_tests > MOST_TESTS:
            raise ExportError(
                f"The query would hold over {MOST_TESTS:,} tests, too many for a database. "
                "Export to ONNX, or fit fewer trees or with max_leaf_nodes."
            )
        roots = self.tree.roots.tolist()
        return [BREAK.join(self._lines(root, lowest, heights, spell)) for root in roots]

    def _heights(self, values: Floats) -> tuple[list[float], list[int]]:
        """Each node's lowest leaf value, and the CASEs it would nest: 0 if its leaves all agree."""
        lowest, heights = values.copy(), np.zeros(len(values), np.intp)
        for parents in reversed(self.parents):
            children = self.tree.children_of(parents)
            counts = self.tree.nodes["n_children"][parents].astype(np.intp)
            starts = np.cumsum(counts) - counts
            lowest[parents] = np.minimum.reduceat(lowest[children], starts)
            differ = np.maximum.reduceat(lowest[children], starts) > lowest[parents]
            tallest = np.maximum.reduceat(heights[children], starts)
            tied = np.add.reduceat(heights[children] == np.repeat(tallest, counts), starts) > 1
            heights[parents] = tallest + (tied & (differ | (tallest > 0)))
        return lowest.tolist(), heights.tolist()

    def _lines(
        self, root: int, lowest: list[float], heights: list[int], spell: Callable[[float], str]
    ) -> Iterator[str]:
        if not heights[root]:
            yield spell(lowest[root])
            return
        yield "CASE"
        # A line to write as it is, or a node with its depth and the conditions that lead to it.
        stack: list[str | tuple[int, int, tuple[str, ...]]] = ["END", (root, 1, ())]
        while stack:
            if isinstance(item := stack.pop(), str):
                yield item
                continue
            node, depth, conditions = item
            indent = "  " * depth
            if not heights[node]:
                yield f"{indent}{_opening(conditions)} {spell(lowest[node])}"
            elif conditions and heights[node] < MOST_NESTED:
                yield f"{indent}{_opening(conditions)} CASE"
                stack += [f"{indent}END", (node, depth + 1, ())]
            else:
                # Leaves that agree share a WHEN. The tallest branch needs none: it takes the rest.
                first, groups = self.first_child[node], dict[object, list[int]]()
                for child in range(first, first + self.n_children[node]):
                    key = child if heights[child] else ("leaf", lowest[child])
                    groups.setdefault(key, []).append(child - first)
                *others, last = sorted(groups.values(), key=lambda each: heights[first + each[0]])
                stack.append((first + last[0], depth, conditions))
                for branches in reversed(others):
                    condition = self._condition(node, tuple(branches))
                    stack.append((first + branches[0], depth, (*conditions, condition)))

    def _literals(self, feature: int) -> list[str]:
        return list(map(self.dialect.literal, self.schema.features[feature].categories))

    def _condition(self, node: int, branches: tuple[int, ...]) -> str:
        """True for the rows that take one of the branches. For the others it is false or NULL."""
        test = self.tree.nodes[node]
        name, threshold = self.names[int(test["feature"])], float(test["threshold"])
        if test["kind"] != THRESHOLD:
            known = self._membership(node, branches)
        elif threshold < np.inf:
            bound = self.dialect.threshold(threshold, name)
            known = f"{name} {'>' if branches[0] else '<='} {bound}"
        else:
            known = "" if branches[0] else f"{name} IS NOT NULL"
        if test["missing_branch"] not in branches:
            return known or "1 = 0"
        return f"({known} OR {name} IS NULL)" if known else f"{name} IS NULL"

    def _membership(self, node: int, branches: tuple[int, ...]) -> str:
        """Where unseen categories come this way, it has to list those that do not."""
        feature = int(self.tree.nodes[node]["feature"])
        name, literals = self.names[feature], self.literals(feature)
        is_chosen = np.zeros(self.n_children[node], bool)
        is_chosen[list(branches)] = True
        comes = is_chosen[branch_table(self.tree, node, len(literals))]
        listed = [literals[code] for code in np.flatnonzero(comes[:-2] != comes[-2]).tolist()]
        if not listed:
            return f"{name} IS NOT NULL" if comes[-2] else ""
        return self.dialect.among(name, listed, negate=bool(comes[-2]))


def _opening(conditions: tuple[str, ...]) -> str:
    return f"WHEN {' AND '.join(conditions)} THEN" if conditions else "ELSE"


class Key(NamedTuple):
    """An axis of a lookup, with the name that its feature has in the query."""

    name: str
    column: Column
    cuts: Floats | None = None


def lookup_case(keys: Sequence[Key], values: Floats, dialect: Dialect, gap: str = BREAK) -> str:
    """The expression that gives a row's place in `values`, which has an axis for each key.

    It has a line for each place of the first key. Places with equal values share one.
    """
    if not keys:
        return dialect.number(float(values))
    key = keys[0]
    results = [lookup_case(keys[1:], row, dialect, gap=" ") for row in values]
    whens, otherwise = (_by_category if key.cuts is None else _by_range)(key, results, dialect)
    # Comparing NULL is never true, so without a line of its own it gets the ELSE.
    if results[-1] != otherwise:
        whens.insert(0, (f"{key.name} IS NULL", results[-1]))
    if not whens:
        return otherwise
    lines = [f"WHEN {condition} THEN {result}" for condition, result in whens]
    inner_gap = f"{gap}  " if gap == BREAK else gap
    return inner_gap.join(["CASE", *lines, f"ELSE {otherwise}"]) + f"{gap}END"


Whens = list[tuple[str, str]]  # Conditions, each with its result.


def _by_range(key: Key, results: list[str], dialect: Dialect) -> tuple[Whens, str]:
    assert key.cuts is not None
    whens = [
        (f"{key.name} <= {dialect.threshold(cut, key.name)}", results[place])
        for place, cut in enumerate(key.cuts.tolist())
        if results[place] != results[place + 1]
    ]
    return whens, results[len(key.cuts)]


def _by_category(key: Key, results: list[str], dialect: Dialect) -> tuple[Whens, str]:
    unseen, groups = results[-2], dict[str, list[str]]()
    for category, result in zip(key.column.categories, results[:-2], strict=True):
        if result != unseen:
            groups.setdefault(result, []).append(dialect.literal(category))
    return [(dialect.among(key.name, each), result) for result, each in groups.items()], unseen
