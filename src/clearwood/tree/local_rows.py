"""The nodes of the Python loop, for a table on this machine. Each node sorts its own rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record
from clearwood._types import Floats, Indices
from clearwood.errors import DataError
from clearwood.tree.candidates import Measured, Searcher, find_branches
from clearwood.tree.criteria import TIE, node_values
from clearwood.tree.grow_python import Frontier, Node, Split
from clearwood.tree.pruning import Labelled, prediction_errors
from clearwood.tree.rules import UNLIMITED, set_default_branch
from clearwood.tree.tree import Codes

# A node's value from its targets (n, n_outputs) and weights, in place of the usual one.
LeafValue = Callable[[NDArray[Any], Floats], Floats]
Forced = int | Split  # A column whose best split is to be made, or the very split.

# Each split on a column has a branch for all its categories, however few the node's rows have.
MAX_EMPTY_BRANCHES = 500_000


@dataclass(eq=False, kw_only=True)
class LocalNode(Node):
    """measured: its training rows, while they are needed. forced: the splits still to be forced."""

    value: Floats
    measured: Any = None
    validation_rows: Any = None
    forced: Sequence[Forced] = ()


@dataclass
class LocalRows:
    """A `NodeSource`. With `validation`, a split must get more of those rows right to be made.

    names: of the columns. generator: draws them under `max_features`.
    """

    searcher: Searcher
    weight: Floats
    names: list[str]
    generator: np.random.Generator
    leaf_value: LeafValue | None = None
    validation: Labelled | None = None
    forced: Sequence[Forced] = ()
    n_empty: int = 0
    widest: int = 0  # The column of the widest split so far.

    def root(self) -> LocalNode:
        root = self._node(np.arange(len(self.weight)), self.weight, 0, self.forced)
        root.validation_rows = np.arange(len(self.validation.X) if self.validation else 0)
        return root

    def best_split(self, node: LocalNode) -> Split | None:
        rules, found = self.searcher.rules, self.searcher.search(node.measured)
        while node.forced:  # One that cannot part this node's rows gives way to the next.
            forced, node.forced = node.forced[0], node.forced[1:]
            if isinstance(forced, Split):
                split = self._with_missing_branch(forced, node.measured)
            else:
                split = Split.copied(found.splits[forced], found.listed, found.gains[forced])
            if split.gain > -np.inf:
                split.test["is_forced"] = True
                return split
        if rules.max_features < len(found.gains):
            possible = self.generator.permutation(np.flatnonzero(found.gains > -np.inf))
            found.gains[possible[rules.max_features :]] = -np.inf
        best = found.best(rules.by_gain_ratio)
        return Split.copied(found.splits[best], found.listed, found.gains[best])

    def children(self, parent: LocalNode, frontier: Frontier, n_nodes: int) -> list[LocalNode]:
        (test, listed, _), rules, depth = parent.split, self.searcher.rules, parent.depth + 1
        rows, weight = parent.measured.rows, parent.measured.statistics.weight
        parent.measured, values = None, self.searcher.X[rows, test["feature"]]
        nothing = np.zeros_like(parent.total)  # A branch that no row takes predicts as its parent.
        children = [
            self._node(rows[part], part_weight, depth, parent.forced)
            if len(part)
            else LocalNode(total=nothing, weight=0.0, depth=depth, value=parent.value)
            for part, part_weight in hand_down(values, weight, test, listed, rules.share_missing)
        ]
        if self.validation and not (
            self._helps(parent, children, self.validation) or test["is_forced"]
        ):
            return []
        self.n_empty += sum(child.measured is None for child in children)
        if len(children) > self.searcher.info["n_categories"][self.widest]:
            self.widest = test["feature"]
        if self.n_empty > MAX_EMPTY_BRANCHES and rules.most_nodes == UNLIMITED:
            self._refuse_empty_branches()
        return children

    def _node(
        self, rows: Indices, weight: Floats, depth: int, forced: Sequence[Forced]
    ) -> LocalNode:
        own = self.searcher.measure(rows, weight)
        if self.leaf_value:
            value = self.leaf_value(self.searcher.y[rows], weight)
        else:
            value = node_values(own.total[None], own.mean[None], self.searcher.rules)[0]
        return LocalNode(
            total=own.total, weight=float(weight.sum()), depth=depth, cost=own.cost,
            is_pure=own.is_pure, value=value, measured=own, forced=forced,
        )  # fmt: skip

    def _with_missing_branch(self, forced: Split, node: Measured) -> Split:
        """A given test, with its gain in this node and the better side for the missing values."""
        values = self.searcher.X[node.rows, forced.test["feature"]]
        best, weight, is_known = (
            forced._replace(gain=-np.inf),
            node.statistics.weight,
            ~np.isnan(values),
        )
        for missing_branch in (1,) if is_known.all() else (1, 0):
            test = forced.test.copy()
            test["missing_branch"], test["learnt_missing"] = missing_branch, not is_known.all()
            parts = _group(find_branches(values, test, forced.listed), 2)
            if not all(is_known[part].any() for part in parts):
                continue
            sides = [self.searcher.measure(node.rows[part], weight[part]) for part in parts]
            gain = node.cost - sides[0].cost - sides[1].cost
            if all(side.may_be_leaf for side in sides) and gain > best.gain + TIE * abs(node.cost):
                best = Split(test, forced.listed, gain)
        return best

    def _helps(self, parent: LocalNode, children: list[LocalNode], validation: Labelled) -> bool:
        """Hand the validation rows down. True if the children err less on them than the parent."""
        (test, listed, _), rows = parent.split, parent.validation_rows
        set_default_branch(test, [child.weight for child in children])
        branches = find_branches(validation.X[rows, test["feature"]], test, listed)
        for child, part in zip(children, _group(branches, len(children)), strict=True):
            child.validation_rows = rows[part]
        values, n_classes = (
            np.array([child.value for child in children]),
            self.searcher.rules.n_classes,
        )
        before = prediction_errors(parent.value[None], validation, rows, n_classes)
        return prediction_errors(values[branches], validation, rows, n_classes).sum() < before.sum()

    def _refuse_empty_branches(self) -> NoReturn:
        n_categories = self.searcher.info["n_categories"][self.widest]
        raise DataError(
            f"Each split on {self.names[self.widest]!r} has a branch for all its "
            f"{n_categories:,} categories, and over {MAX_EMPTY_BRANCHES:,} branches hold "
            "no row. Leave it out, set max_nodes, or use a tree of two-way splits (--model tree)."
        )


def hand_down(
    values: Floats, weight: Floats, split: Record, listed: Codes, share_missing: bool
) -> Iterator[tuple[Indices, Floats]]:
    """For each branch, which of a node's training rows take it, and with what weight.

    Unless `split` has learnt a side for them, missing values go with the heaviest branch. C4.5
    sends them down every branch instead, in proportion to its weight (Quinlan 1993, chapter 3).
    """
    n_branches, branches = int(split["n_children"]), find_branches(values, split, listed)
    undecided = np.isnan(values) & (not split["learnt_missing"])
    known = np.bincount(branches[~undecided], weight[~undecided], n_branches)
    branches[undecided] = n_branches if share_missing else known.argmax()
    *groups, shared = _group(branches, n_branches + 1)
    for own, share in zip(groups, known / max(known.sum(), 1e-300), strict=True):
        if share and len(shared):
            yield np.append(own, shared), np.append(weight[own], weight[shared] * share)
        else:
            yield own, weight[own]


def _group(branches: Indices, n_branches: int) -> list[Indices]:
    """The positions that hold each branch number."""
    order = np.argsort(branches, kind="stable")
    ends = np.cumsum(np.bincount(branches, minlength=n_branches)).tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]
