"""Single trees: ID3, C4.5 and CART, as three settings of the engine in `clearwood.tree`."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_choice, check_number, random_generator
from clearwood._threads import Threads
from clearwood.base import Classifier, Regressor, Rows, all_or_nothing, clone
from clearwood.description import Description
from clearwood.errors import DataError, DataWarning, ParameterError
from clearwood.models.forced_splits import nodes_of, read_forced_splits, warn_of_unused
from clearwood.models.leaf_value import checked_leaf_value
from clearwood.models.tree_model import (
    TreeModel,
    count_or_share,
    feature_count,
    features_in_use,
    limit,
)
from clearwood.splitting import Splitter
from clearwood.tree import grow_python, pruning
from clearwood.tree.candidates import Searcher
from clearwood.tree.criteria import CUSTOM, ENTROPY, GINI, VARIANCE, statistics_of
from clearwood.tree.custom import with_criterion
from clearwood.tree.exact import bin_few_values, sort_columns
from clearwood.tree.grow import Grower
from clearwood.tree.local_rows import Forced, LocalRows
from clearwood.tree.predict import Paths, find_leaves, find_paths
from clearwood.tree.pruning import Labelled
from clearwood.tree.rounding import round_thresholds
from clearwood.tree.rules import BEST_FIRST, BREADTH_FIRST, DEPTH_FIRST, Rules, column_info
from clearwood.tree.tree import Tree

_GROWTH = {"depth": DEPTH_FIRST, "breadth": BREADTH_FIRST, "best": BEST_FIRST}
_FOR_CLASSES = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}
_FOR_NUMBERS = {"squared_error": VARIANCE}
MANY_CATEGORIES = 12  # Under `derive`, CART checks a split on more than these on held-out rows.
_PRUNINGS = (None, "pre", "reduced_error")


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
    derive: Any = False
    random_state: Any = None
    n_jobs: int | None = None

    @contextmanager
    def growth_rules(self, rows: Rows) -> Iterator[Rules]:
        """The settings as the engine's `Rules` for these rows, for the length of a `with` block.

        Within it, a criterion of the user's own is compiled. Of X it reads only the length.
        """
        rules = self._rules(rows)
        if not callable(self.criterion):
            yield rules
            return
        with with_criterion(
            self.criterion, rules, rows.y.reshape(len(rows.y), -1)[:, 0], rows.weight
        ) as own:
            yield own

    def _rules(self, rows: Rows) -> Rules:
        criteria = _FOR_CLASSES if self._most_classes else _FOR_NUMBERS
        if not callable(self.criterion):
            check_choice("criterion, unless it is a function,", self.criterion, criteria)
        check_choice("growth", self.growth, ("auto", *_GROWTH))
        check_number("min_impurity_decrease", self.min_impurity_decrease, at_least=0)
        fraction = self.min_weight_fraction_leaf
        check_number("min_weight_fraction_leaf", fraction, at_least=0, at_most=0.5)
        n_rows, n_features = len(rows.X), features_in_use(self.schema_)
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


@dataclass(repr=False, eq=False, kw_only=True)
class SingleTree(ExactTreeModel):
    """The settings that every single tree has, besides those of `ExactTreeModel`.

    pruning: "pre" makes only the splits that get more validation rows right; "reduced_error" grows
        the whole tree, then cuts back each subtree that does no better on them than a leaf.
    leaf_value: a function of a node's targets and weights that gives its prediction: a number, or
        for a classifier a label or the class probabilities. It is called for each node and output.
    """

    _prunings: ClassVar[tuple[str | None, ...]] = _PRUNINGS
    _derives: ClassVar[tuple[str, ...]] = ("calendar", "words")

    pruning: str | None = None
    leaf_value: Callable[[Any, Any], Any] | None = None

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        splitter: Splitter | None = None,
    ) -> Self:
        """Grow the tree. `X_val` and `y_val` are the rows that `pruning` judges it by."""
        check_choice("pruning", self.pruning, self._prunings)
        rows = self._training_rows(X, y, sample_weight, splitter)
        validation = self._pruning_rows(X_val, y_val, sample_weight_val)
        with self.growth_rules(rows) as rules, Threads(self.n_jobs) as threads:
            tree = self._grow(rows, rules, validation if self.pruning == "pre" else None, threads)
        self.tree_ = self._finish(tree.pruned(), rows)  # With no argument, `pruned` only renumbers.
        if validation and self.pruning == "reduced_error":
            errors = pruning.validation_errors(self.tree_, validation, rules.n_classes)
            self.tree_ = pruning.prune_bottom_up(self.tree_, errors)
        self.is_weighted_ = bool(rows.weight.min() != rows.weight.max())
        self._warn_of_identifiers(len(rows.X))
        return self

    def _grow(
        self, rows: Rows, rules: Rules, validation: Labelled | None, threads: Threads
    ) -> Tree:
        X, y, weight = rows.X, rows.y.reshape(len(rows.X), -1), rows.weight
        info, half = columns_and_halves(self, rows, rules)
        leaf_value, forced = checked_leaf_value(self, rules.n_classes), self._forced()
        seed = int(random_generator(self.random_state).integers(2**63))
        has_multiway = rules.multiway and info["n_categories"].any()
        if (
            validation or forced or rules.by_gain_ratio or has_multiway
        ):  # These need the Python loop.
            searcher = Searcher(X, y, info, rules, threads, half)
            names, generator = (
                [column.name for column in self.schema_.features],
                np.random.default_rng(seed),
            )
            source = LocalRows(searcher, weight, names, generator, leaf_value, validation, forced)
            nodes = grow_python.grow(source, rules)
            return grow_python.tree_of(nodes, np.array([node.value for node in nodes]), rules)

        columns = bin_few_values(sort_columns(X, info, threads))
        grower = Grower(columns, statistics_of(y, weight, rules.n_classes, half), rules, threads)
        tree = grower.grow_tree(np.arange(len(X), dtype=np.uint32), seed)
        if leaf_value:
            for node in range(tree.node_count):
                own = np.sort(grower.rows_of(node))
                tree.value[node] = leaf_value(y[own], weight[own])
        return tree

    def describe(self) -> Description:
        from clearwood.tree.display.picture import picture  # A fit need not wait for its imports.

        self.check_fitted()
        return Description(
            n_trees=1,
            tree=self._shown_tree,
            is_one_tree=True,
            picture=lambda: picture(self._shown_tree(0)),
        )

    def get_depth(self) -> int:
        """The most tests that a row can pass."""
        self.check_fitted()
        return int(self.tree_.depth.max())

    def get_n_leaves(self) -> int:
        """The leaves, empty branches included."""
        self.check_fitted()
        return int(self.tree_.is_leaf.sum())

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the leaf that each row reaches."""
        matrix = self.encode(X)
        return find_leaves(self.tree_, matrix, self.n_jobs)[:, 0]

    def decision_path(self, X: Any) -> Paths:
        """The nodes that each row passes through: `paths[i]`, or `paths.toarray()`."""
        matrix = self.encode(X)
        return find_paths(self.tree_, matrix, self.n_jobs)

    def _pruning_rows(self, X_val: Any, y_val: Any, weight: Any) -> Labelled | None:
        rows = self._validation_rows(X_val, y_val, weight)
        if (rows is not None) != (self.pruning in ("pre", "reduced_error")):
            raise ParameterError(
                "pruning='pre' or 'reduced_error' and validation rows go together: set one of "
                f"them (not {self.pruning!r}), and call fit(X, y, X_val=..., y_val=...)."
                if rows is not None
                else f"pruning={self.pruning!r} needs validation rows: "
                "call fit(X, y, X_val=..., y_val=...)."
            )
        return rows and Labelled(rows.X, rows.y.reshape(len(rows.X), -1), rows.weight)

    def _forced(self) -> Sequence[Forced]:
        return ()

    def _finish(self, tree: Tree, rows: Rows) -> Tree:
        """What the algorithm does to a grown tree, such as its own pruning."""
        return tree

    def _kind_of_shares(self) -> str:
        if self.leaf_value:
            return "estimated"
        return "weighted" if getattr(self, "is_weighted_", False) else super()._kind_of_shares()

    def _warn_of_identifiers(self, n_rows: int) -> None:
        columns = self.schema_.columns
        for feature, column in enumerate(columns):
            if len(column.categories) == n_rows > 5 and feature in self.tree_.feature:
                warnings.warn(
                    f"Column {column.name!r} is unique per row, like an ID. The tree splits on it, "
                    "which fits these rows and says nothing about new ones. Leave it out.",
                    DataWarning,
                    stacklevel=4,
                )

    def state(self) -> dict[str, Any]:
        return super().state() | {"is_weighted": getattr(self, "is_weighted_", False)}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.is_weighted_ = bool(state.get("is_weighted"))
        if len(self.tree_.roots) != 1:
            raise ValueError("it holds more than one tree")


def columns_and_halves(model: SingleTree, rows: Rows, rules: Rules) -> tuple[Any, Any]:
    """A COLUMN for each feature, and the half of the table that each row is held out in."""
    info, half = column_info(model.schema_, len(rows.X)), np.zeros(len(rows.X), np.uint8)
    if model.derive and not rules.multiway:
        info["is_cross_checked"] = info["n_categories"] > MANY_CATEGORIES
    if info["is_cross_checked"].any():
        with suppress(DataError):  # Where no row can be held out, no such split passes the check.
            half[rows.splitter.hold_out(0.5)[1]] = 1
    return info, half


@dataclass(repr=False, eq=False, kw_only=True)
class TreeClassifier(SingleTree, Classifier):
    """class_weight: "balanced", or a dict from class to the factor on its rows' weights."""

    class_weight: Any = None

    def predict_proba(self, X: Any) -> Any:
        """The class shares of each row's leaf, in the order of `classes_`."""
        leaves = self.apply(X)
        return self._per_output(self.tree_.value.take(leaves, axis=0))

    def predict(self, X: Any) -> NDArray[Any]:
        """The commonest class of each row's leaf. A tie goes to the first in `classes_`."""
        leaves = self.apply(X)
        shares = self.tree_.value.reshape(self.tree_.node_count, self.n_outputs_, -1)
        many = len(leaves) > len(shares)  # Look at each node or at each row, whichever are fewer.
        codes = shares.argmax(axis=2)[leaves] if many else shares[leaves].argmax(axis=2)
        return self._labels(list(codes.T))


@dataclass(repr=False, eq=False, kw_only=True)
class ID3Classifier(TreeClassifier):
    """Quinlan (1986): split on the highest information gain, with a branch for each category.

    A node is a leaf when its rows have one class, when they agree on every column (it predicts
    their majority), or when no row reaches it (it predicts its parent's). Beyond the paper, numbers
    split at a threshold, and a missing category goes with the heaviest branch.
    """

    _several_outputs: ClassVar[bool] = False

    criterion: Any = "entropy"

    def _rules(self, rows: Rows) -> Rules:
        return replace(super()._rules(rows), multiway=True)


@dataclass(repr=False, eq=False, kw_only=True)
class C45Classifier(ID3Classifier):
    """Quinlan (1993): split on the highest gain ratio among the splits of at least average gain.

    A training row with a missing value is shared between the branches by weight. Unlike the
    program C4.5, it puts thresholds midway between two values and never raises a subtree.

    pruning: also "error_based", the default, which needs no validation rows.
    confidence: the lower it is, the more "error_based" prunes. It takes a weight of 1 for a row.
    """

    _prunings: ClassVar[tuple[str | None, ...]] = (*_PRUNINGS, "error_based")

    pruning: str | None = "error_based"
    confidence: float = 0.25

    def _rules(self, rows: Rows) -> Rules:
        check_number("confidence", self.confidence, above=1e-9, at_most=0.5)
        # Two branches must each get a whole row's weight, or shared rows would be split for ever.
        whole_row = float(rows.weight.min()) * (1 - 1e-9)
        rules = super()._rules(rows)
        least = max(whole_row, rules.min_weight)
        return replace(rules, by_gain_ratio=True, share_missing=True, min_weight=least)

    def _finish(self, tree: Tree, rows: Rows) -> Tree:
        if self.pruning != "error_based":
            return tree
        if (mean := rows.weight.mean()) < 0.1:
            warnings.warn(
                f"A row weighs {mean:.2g} on average, but pruning='error_based' takes a weight "
                "of 1 for a row, so it may cut the whole tree back. Divide the weights by "
                "their mean.",
                DataWarning,
                stacklevel=4,
            )
        return pruning.prune_bottom_up(tree, pruning.pessimistic_errors(tree, self.confidence))


@dataclass(repr=False, eq=False, kw_only=True)
class Cart(SingleTree):
    """Breiman et al. (1984): binary splits, at a threshold or between two sets of categories.

    max_features: how many columns each node draws: a count, a share, "sqrt", "log2" or None.
    ccp_alpha: the price of a leaf in cost-complexity pruning.
    shrinkage: draws each node's value towards its ancestors', as so many more rows would.
    round_thresholds: move each to the roundest number that parts the training rows in the same way.
    forced_splits: the splits of the first levels, which no pruning removes: each a column, a
        (column, threshold) or a (column, categories).
    """

    _derives = ("calendar", "words", "names")

    max_features: int | float | str | None = None
    ccp_alpha: float = 0.0
    shrinkage: float = 0.0
    round_thresholds: bool = False
    forced_splits: Any = None

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> pruning.PruningPath:
        """The values of `ccp_alpha` at which the tree on these rows shrinks, with its impurity."""
        full = clone(self, ccp_alpha=0.0, pruning=None).fit(X, y, sample_weight)
        return pruning.weakest_links(full.tree_)[1]

    def _rules(self, rows: Rows) -> Rules:
        check_number("ccp_alpha", self.ccp_alpha, at_least=0)
        check_number("shrinkage", self.shrinkage, at_least=0)
        check_choice("round_thresholds", self.round_thresholds, (True, False))
        return super()._rules(rows)

    def _forced(self) -> Sequence[Forced]:
        return read_forced_splits(self.forced_splits, self.schema_)

    def _finish(self, tree: Tree, rows: Rows) -> Tree:
        tree, forced = pruning.prune_by_cost(tree, self.ccp_alpha), self._forced()
        warn_of_unused(tree, forced, self.forced_splits)
        if self.round_thresholds:
            is_given = np.zeros(tree.node_count, bool)
            for each in forced:
                if isinstance(each, grow_python.Split):
                    is_given |= nodes_of(tree, each)
            is_date = np.array([column.kind == "date" for column in self.schema_.features])
            tree = round_thresholds(tree, rows.X, is_date, is_given)
        return pruning.shrink(tree, self.shrinkage)

    def _kind_of_shares(self) -> str:
        return "estimated" if self.shrinkage else super()._kind_of_shares()


@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeClassifier(Cart, TreeClassifier):
    """CART for class labels, in one column or several. See docs/trees.md for the settings."""


@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeRegressor(Cart, Regressor):
    """CART for numeric targets, in one column or several. See docs/trees.md for the settings."""

    criterion: Any = "squared_error"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean target, or the `leaf_value`, of each row's leaf."""
        leaves = self.apply(X)
        return self._per_output(self.tree_.value.take(leaves, axis=0))
