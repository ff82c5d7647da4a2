"""A tree as flat if-then rules: a line for each leaf, with one condition for each column."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from clearwood._text import printable
from clearwood.table.schema import Column, Schema
from clearwood.tree.display.text import membership
from clearwood.tree.tree import MULTIWAY, THRESHOLD, Tree


@dataclass(frozen=True)
class Allowed:
    """The values of one column that pass all tests on a path: low < number <= high, or `codes`."""

    codes: frozenset[int]
    low: float = -math.inf
    high: float = math.inf
    missing: bool = True

    def narrowed(self, tree: Tree, node: int, branch: int) -> Self:
        test = tree.nodes[node]
        kept = replace(self, missing=self.missing and test["missing_branch"] == branch)
        if test["kind"] == THRESHOLD:
            if branch:
                return replace(kept, low=max(self.low, test["threshold"]))
            return replace(kept, high=min(self.high, test["threshold"]))
        if test["kind"] == MULTIWAY:
            return replace(kept, codes=self.codes & {branch})
        listed = set(tree.categories(node).tolist())
        return replace(kept, codes=self.codes - listed if branch else self.codes & listed)

    def describe(self, column: Column) -> str:
        name, others = column.name, {*range(len(column.categories))} - self.codes
        if not (self.codes if column.is_categorical else self.low < self.high):
            return f"{name} is missing"
        if others:
            negate = 1 < len(self.codes) > len(others)
            words = membership(column, sorted(others if negate else self.codes), None, negate)
        elif self.high < math.inf:
            above = f"{column.describe(self.low)} < " if self.low > -math.inf else ""
            words = f"{above}{name} <= {column.describe(self.high)}"
        elif self.low > -math.inf:
            words = f"{name} > {column.describe(self.low)}"
        else:
            return f"{name} is known"
        return f"({words} or missing)" if self.missing and column.has_missing else words


def rules_text(
    tree: Tree, schema: Schema, outcome: Callable[[int], str], max_depth: int | None = None
) -> str:
    """The rules with the most training rows first. Exactly one of them holds for each such row."""
    everything = [Allowed(frozenset(range(len(each.categories)))) for each in schema.features]
    rules = []
    stack: list[tuple[int, dict[int, Allowed]]] = [(0, {})]
    while stack:
        node, path = stack.pop()
        children = tree.children(node)
        if not children or tree.depth[node] == max_depth:
            parts = [allowed.describe(schema.features[index]) for index, allowed in path.items()]
            premise = f"if {' and '.join(parts)} then" if parts else "always"
            rules.append((-tree.n_rows[node], node, printable(f"{premise} {outcome(node)}")))
            continue
        index = int(tree.nodes[node]["feature"])
        before = path.get(index, everything[index])
        for branch, child in enumerate(children):
            stack.append((child, path | {index: before.narrowed(tree, node, branch)}))
    return "\n".join(line for *_, line in sorted(rules))
