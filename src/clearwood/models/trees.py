"""Single trees: ID3, C4.5 and CART, as three settings of the engine in `clearwood.tree`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_choice, check_number, random_generator
from clearwood._threads import Threads
from clearwood.base import Classifier, Regressor, Rows, all_or_nothing, clone
from clearwood.description import Description
from clearwood.errors import DataWarning, ParameterError
from clearwood.models.leaf_value import checked_leaf_value
from clearwood.models.tree_model import ExactTreeModel
from clearwood.splitting import Splitter
from clearwood.tree import pruning
from clearwood.tree.candidates import Searcher
from clearwood.tree.columns import bin_few_values, column_info, sorted_columns
from clearwood.tree.display.picture import picture
from clearwood.tree.grower import Grower
from clearwood.tree.predict import Paths, find_leaves, find_paths
from clearwood.tree.rules import Rules
from clearwood.tree.statistics import statistics_of
from clearwood.tree.stepwise import Labelled, StepwiseGrower
from clearwood.tree.tree import Tree


@dataclass(repr=False, eq=False, kw_only=True)
class SingleTree(ExactTreeModel):
    """The settings that every single tree has, besides those of `ExactTreeModel`.

    pruning: "pre" makes only the splits that get more validation rows right; "reduced_error" grows
        the whole tree, then cuts back each subtree that does no better on them than a leaf.
    leaf_value: a function of a node's targets and weights that gives its prediction: a number, or
        for a classifier a label or the class probabilities. It is called for each node and output.
    """

    _prunings: ClassVar[tuple[str | None, ...]] = (None, "pre", "reduced_error")
    _derives = ("calendar", "words")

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
        splitter: Splitter | None = None,
    ) -> Self:
        """Grow the tree. `X_val` and `y_val` are the rows that `pruning` judges it by."""
        check_choice("pruning", self.pruning, self._prunings)
        rows = self._training_rows(X, y, sample_weight, splitter)
        validation = self._pruning_rows(X_val, y_val)
        with (
            self._with_criterion(self._rules(rows), rows) as rules,
            Threads(self.n_jobs) as threads,
        ):
            tree = self._grow(rows, rules, validation if self.pruning == "pre" else None, threads)
        self.tree_ = self._prune(tree.pruned())
        if validation and self.pruning == "reduced_error":
            errors = pruning.validation_errors(self.tree_, *validation, rules.n_classes)
            self.tree_ = pruning.prune_bottom_up(self.tree_, errors)
        self._warn_of_identifiers(len(rows.X))
        return self

    def describe(self) -> Description:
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

    def _pruning_rows(self, X_val: Any, y_val: Any) -> Labelled | None:
        rows = self._validation_rows(X_val, y_val)
        if (rows is not None) != (self.pruning in ("pre", "reduced_error")):
            raise ParameterError(
                "pruning='pre' or 'reduced_error' and validation rows go together: set one of "
                f"them (not {self.pruning!r}), and call fit(X, y, X_val=..., y_val=...)."
                if rows is not None
                else f"pruning={self.pruning!r} needs validation rows: "
                "call fit(X, y, X_val=..., y_val=...)."
            )
        return None if rows is None else (rows.X, rows.y.reshape(len(rows.X), -1))

    def _grow(
        self, rows: Rows, rules: Rules, validation: Labelled | None, threads: Threads
    ) -> Tree:
        X, y, weight = rows.X, rows.y.reshape(len(rows.X), -1), rows.weight
        info, leaf_value = column_info(self.schema_, len(X)), checked_leaf_value(self)
        seed = int(random_generator(self.random_state).integers(2**63))
        if validation or rules.by_gain_ratio or (rules.multiway and info["n_categories"].any()):
            if rules.max_features < len(info):
                raise ParameterError("pruning='pre' looks at all columns. Leave max_features out.")
            names = [column.name for column in self.schema_.features]
            searcher = Searcher(X, y, info, rules, threads)
            return StepwiseGrower(searcher, names, leaf_value, validation).grow(weight)

        columns = bin_few_values(sorted_columns(X, info, threads))
        grower = Grower(columns, statistics_of(y, weight, rules.n_classes), rules, threads)
        tree = grower.grow_exact(np.arange(len(X), dtype=np.uint32), seed)
        if leaf_value:
            for node in range(tree.node_count):
                own = np.sort(grower.rows_of(node))
                tree.value[node] = leaf_value(y[own], weight[own])
        return tree

    def _prune(self, tree: Tree) -> Tree:
        """The pruning that is particular to the algorithm."""
        return tree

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

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if len(self.tree_.roots) != 1:
            raise ValueError("it holds more than one tree")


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

    _prunings: ClassVar[tuple[str | None, ...]] = (*SingleTree._prunings, "error_based")

    pruning: str | None = "error_based"
    confidence: float = 0.25

    def _rules(self, rows: Rows) -> Rules:
        check_number("confidence", self.confidence, above=1e-9, at_most=0.5)
        # Two branches must each get a whole row's weight, or shared rows would be split for ever.
        whole_row = float(rows.weight.min()) * (1 - 1e-9)
        rules = super()._rules(rows)
        least = max(whole_row, rules.min_weight)
        return replace(rules, by_gain_ratio=True, share_missing=True, min_weight=least)

    def _prune(self, tree: Tree) -> Tree:
        if self.pruning != "error_based":
            return tree
        return pruning.prune_bottom_up(tree, pruning.pessimistic_errors(tree, self.confidence))


@dataclass(repr=False, eq=False, kw_only=True)
class Cart(SingleTree):
    """Breiman et al. (1984): binary splits, at a threshold or between two sets of categories.

    max_features: how many columns each node draws: a count, a share, "sqrt", "log2" or None.
    ccp_alpha: the price of a leaf in cost-complexity pruning.
    shrinkage: draws each node's value towards its ancestors', as so many more rows would.
    """

    max_features: int | float | str | None = None
    ccp_alpha: float = 0.0
    shrinkage: float = 0.0

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> pruning.PruningPath:
        """The values of `ccp_alpha` at which the tree on these rows shrinks, with its impurity."""
        full = clone(self, ccp_alpha=0.0, pruning=None).fit(X, y, sample_weight)
        return pruning.weakest_links(full.tree_)[1]

    def _rules(self, rows: Rows) -> Rules:
        check_number("ccp_alpha", self.ccp_alpha, at_least=0)
        check_number("shrinkage", self.shrinkage, at_least=0)
        return super()._rules(rows)

    def _prune(self, tree: Tree) -> Tree:
        return pruning.shrink(pruning.prune_by_cost(tree, self.ccp_alpha), self.shrinkage)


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
