"""What single trees, forests and boosting share: they keep their trees in `tree_`."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_choice, check_number
from clearwood._text import counted
from clearwood.base import Classifier, TableModel
from clearwood.description import Description, Section
from clearwood.forms import Form, Trees
from clearwood.table.schema import Schema
from clearwood.tree.display.shown import ShownTree
from clearwood.tree.predict import find_leaves
from clearwood.tree.restore import restore_tree
from clearwood.tree.rules import UNLIMITED
from clearwood.tree.tree import Tree

_TOP_COLUMNS = 10


def limit(name: str, value: Any, least: int) -> int:
    """A setting that is None for no limit."""
    check_number(name, value, at_least=least, whole=True, optional=True)
    return UNLIMITED if value is None else min(int(value), UNLIMITED)


def count_or_share(name: str, value: Any, least: int, whole: int, rounding: Any = math.ceil) -> int:
    """A setting that is a count, or as a float a share of the `whole`."""
    if isinstance(value, Integral | None):
        check_number(name, value, at_least=least, whole=True)
        return limit(name, value, least)
    check_number(f"{name}, unless it is a whole number,", value, above=0, at_most=1)
    return max(least, rounding(value * whole))


def features_in_use(schema: Schema) -> int:
    """The features, less the inputs that derived columns have replaced."""
    return max(1, len(schema.features) - len(schema.replaced))


def feature_count(max_features: Any, n_features: int) -> int:
    """How many columns each node chooses among."""
    if max_features is None or isinstance(max_features, str):
        check_choice("max_features, unless it is a number,", max_features, (None, "sqrt", "log2"))
        counts = {None: n_features, "sqrt": math.sqrt(n_features), "log2": math.log2(n_features)}
        return max(1, int(counts[max_features]))
    return count_or_share("max_features", max_features, 1, n_features, math.floor)


def _percent(share: float) -> str:
    """Only a pure node shows 100%."""
    return ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"


class TreeModel(TableModel):
    """A model that is made of trees."""

    tree_: Tree
    n_jobs: int | None

    @property
    def node_count_(self) -> int:
        """The nodes of all trees, leaves and empty branches included."""
        return self.tree_.node_count

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the gain of all splits."""
        self.check_fitted()
        splits = ~self.tree_.is_leaf
        sources = self.schema_.sources[self.tree_.feature[splits]]
        gains = np.bincount(sources, self.tree_.gain[splits], self.n_features_in_)
        return gains / (gains.sum() or 1)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf that each row reaches in each tree, numbered from that tree's root."""
        matrix = self.encode(X)
        return find_leaves(self.tree_, matrix, self.n_jobs) - self.tree_.roots

    def form(self) -> Form:
        """The mean of the trees."""
        self.check_fitted()
        return Trees(self.tree_, np.zeros(self._n_values), len(self.tree_.roots))

    def _describe_many(self, title: str, meaning: str) -> Description:
        """The size of many trees, how they are combined, and the columns that they gain most by."""
        trees, shares = self.tree_, self.feature_importances_
        words = (
            f"{title}: {counted(len(trees.roots), 'tree')}, {trees.is_leaf.sum():,} leaves in all, "
            f"at most {trees.depth.max()} deep.\n{meaning}"
        )
        top = np.argsort(-shares, kind="stable")[:_TOP_COLUMNS]
        names = self.schema_.names
        rows = [(names[index], f"{shares[index]:.1%}") for index in top if shares[index]]
        section = Section(words, ("Column", "Share of the gain"), rows)
        return Description([section], len(trees.roots), self._shown_tree)

    def _shown_tree(self, number: int) -> ShownTree:
        root, has_shares = self.tree_.roots[number], self._most_classes and self.n_outputs_ == 1
        shares = self._kind_of_shares()
        return ShownTree(
            self.tree_ if len(self.tree_.roots) == 1 else self.tree_.only(number, number + 1),
            self.schema_,
            lambda node: self._outcome(root + node, shares),
            self.name,
            ", ".join(self.target_names_),
            tuple(vars(self)["classes_"].tolist()) if has_shares else (),
        )

    @property
    def _n_values(self) -> int:
        """The width of `tree_.value`."""
        return self.n_outputs_ * (self._most_classes or 1)

    @property
    def _most_classes(self) -> int:
        return max(map(len, self.class_lists)) if isinstance(self, Classifier) else 0

    def _per_output(self, values: NDArray[np.float64]) -> Any:
        """Rows of node values in the shape that `predict` or `predict_proba` returns."""
        if not isinstance(self, Classifier):
            return values if self.n_outputs_ > 1 else values[:, 0]
        blocks = np.split(values, self.n_outputs_, axis=1)
        shares = [
            block[:, : len(each)] for block, each in zip(blocks, self.class_lists, strict=True)
        ]
        return shares if self.n_outputs_ > 1 else shares[0]

    def _kind_of_shares(self) -> str:
        """What the class shares of the nodes are: "counted", "weighted" or "estimated"."""
        is_weighted = (self.tree_.weight != self.tree_.n_rows).any()
        return "weighted" if is_weighted or getattr(self, "class_weight", None) else "counted"

    def _outcome(self, node: int, shares: str | None = None) -> str:
        """What a node predicts, and from how many rows, in words."""
        tree, values = self.tree_, self._per_output(self.tree_.value[node : node + 1])
        rows = counted(tree.n_rows[node], "row")
        if isinstance(self, Classifier):
            each = values if self.n_outputs_ > 1 else [values]
            labels = [
                str(known[row.argmax()]) for known, row in zip(self.class_lists, each, strict=True)
            ]
            percents = ", ".join(_percent(row.max()) for row in each)
            shares, is_pure = shares or self._kind_of_shares(), min(row.max() for row in each) == 1
            is_of_rows = shares == "counted" or (shares == "weighted" and is_pure)
            support = f"{percents} of {rows}" if is_of_rows else f"{percents} {shares}, {rows}"
        else:
            labels = [
                f"{value:.0f}" if 1e5 < abs(value) < 1e15 else f"{value:.6g}"
                for value in values.flat
            ]
            support = rows
        return (
            f"{', '.join(labels)}  ({support if tree.n_rows[node] else 'no rows: as its parent'})"
        )

    def state(self) -> dict[str, Any]:
        return super().state() | {"tree": self.tree_.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if not self.n_outputs_:
            raise ValueError("it has no target")
        self.tree_ = restore_tree(state["tree"], self.schema_, self._n_values)
