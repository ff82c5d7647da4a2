"""What single trees, forests and boosting share: they keep their trees in `tree_`."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_choice, check_number
from clearwood._text import counted
from clearwood.base import Classifier, Rows, TableModel
from clearwood.description import Description, Section
from clearwood.forms import Form, Trees
from clearwood.tree.criteria import CUSTOM, ENTROPY, GINI, VARIANCE
from clearwood.tree.custom import with_criterion
from clearwood.tree.display.shown import ShownTree
from clearwood.tree.frontier import BEST_FIRST, BREADTH_FIRST, DEPTH_FIRST
from clearwood.tree.predict import find_leaves
from clearwood.tree.rules import UNLIMITED, Rules
from clearwood.tree.tree import Tree, restore_tree

_GROWTH = {"depth": DEPTH_FIRST, "breadth": BREADTH_FIRST, "best": BEST_FIRST}
_FOR_CLASSES = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}
_FOR_NUMBERS = {"squared_error": VARIANCE}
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
        return ShownTree(
            self.tree_ if len(self.tree_.roots) == 1 else self.tree_.only(number, number + 1),
            self.schema_,
            lambda node: self._outcome(root + node),
            type(self).__name__,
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

    def _outcome(self, node: int) -> str:
        """What a node predicts, and from how many rows, in words."""
        tree, values = self.tree_, self._per_output(self.tree_.value[node : node + 1])
        rows = counted(tree.n_rows[node], "row")
        if isinstance(self, Classifier):
            each = values if self.n_outputs_ > 1 else [values]
            labels = [
                str(known[row.argmax()]) for known, row in zip(self.class_lists, each, strict=True)
            ]
            support = f"{', '.join(_percent(row.max()) for row in each)} of {rows}"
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


@dataclass(repr=False, eq=False, kw_only=True)
class ExactTreeModel(TreeModel):
    """The settings of a tree that is grown on sorted columns.

    criterion: "gini", "entropy" or "squared_error"; or a function of a node's class weights, or of
        its [weight, sum, sum of squares], that returns the impurity. It is compiled on first use.
    growth: which node is split next: "depth" first, "breadth" first or "best" gain first. It only
        matters under `max_nodes` or `max_leaf_nodes`, where "auto" is "best".
    max_nodes: a cap on all nodes, and so on the tree's memory. Growth stops at the first split
        whose children would not fit.
    min_samples_split, min_samples_leaf: count rows, not weight; a float is a share of all rows.
    min_weight_fraction_leaf: the least share of all weight in two branches of a split.
    min_impurity_decrease: the least gain of a split, times the node's share of the weight.
    categorical_features: the names or positions of columns whose numbers are really categories.
    n_jobs: threads; None is all usable cores. The model does not depend on it.
    """

    _several_outputs: ClassVar[bool] = True

    criterion: Any = "gini"
    growth: str = "auto"
    max_depth: int | None = None
    max_nodes: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    categorical_features: Any = None
    derive: bool = False
    random_state: Any = None
    n_jobs: int | None = None

    def _rules(self, rows: Rows) -> Rules:
        """Check the settings, and put them in the engine's terms."""
        criteria = _FOR_CLASSES if self._most_classes else _FOR_NUMBERS
        if not callable(self.criterion):
            check_choice("criterion, unless it is a function,", self.criterion, criteria)
        check_choice("growth", self.growth, ("auto", *_GROWTH))
        check_number("min_impurity_decrease", self.min_impurity_decrease, at_least=0)
        fraction = self.min_weight_fraction_leaf
        check_number("min_weight_fraction_leaf", fraction, at_least=0, at_most=0.5)
        n_rows, n_features = rows.X.shape
        weight = float(rows.weight.sum())
        capped = self.max_nodes is not None or self.max_leaf_nodes is not None
        return Rules(
            criterion=CUSTOM if callable(self.criterion) else criteria[self.criterion],
            n_classes=self._most_classes,
            n_outputs=self.n_outputs_,
            growth=_GROWTH.get(self.growth, BEST_FIRST if capped else DEPTH_FIRST),
            max_depth=limit("max_depth", self.max_depth, 1),
            max_nodes=limit("max_nodes", self.max_nodes, 1),
            max_leaves=limit("max_leaf_nodes", self.max_leaf_nodes, 2),
            max_features=feature_count(getattr(self, "max_features", None), n_features),
            min_rows_split=count_or_share("min_samples_split", self.min_samples_split, 2, n_rows),
            min_rows=count_or_share("min_samples_leaf", self.min_samples_leaf, 1, n_rows),
            min_weight=fraction * weight,
            min_gain=self.min_impurity_decrease * weight * self.n_outputs_,
        )

    def _with_criterion(self, rules: Rules, rows: Rows) -> Any:
        """A context that gives the rules, with the user's criterion compiled in if there is one."""
        if not callable(self.criterion):
            return nullcontext(rules)
        y = rows.y.reshape(len(rows.y), -1)[:, 0]
        if rules.n_classes:
            total: Any = np.bincount(y, rows.weight, rules.n_classes)
        else:
            deviation = y - np.average(y, weights=rows.weight)
            total = np.array([rows.weight.sum(), 0.0, rows.weight @ deviation**2])
        return with_criterion(self.criterion, rules, total)
