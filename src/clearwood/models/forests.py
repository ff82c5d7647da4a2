"""Random forests (Breiman 2001): the mean of many trees, each grown on its own sample of rows.

A bootstrap sample is a whole weight for each row, so all trees share one sort of the columns.
"""

import math
import threading
import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._archive import checked_array
from clearwood._checks import check_choice, check_number, random_generator
from clearwood._threads import Threads
from clearwood._types import Floats
from clearwood.base import Classifier, Regressor, Rows, all_or_nothing
from clearwood.description import Description
from clearwood.errors import ClearwoodError, DataWarning, ParameterError
from clearwood.models.quantiles import Kept, LeafTargets, keep_targets
from clearwood.models.tree_model import count_or_share
from clearwood.models.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExactTreeModel,
    SingleTree,
)
from clearwood.splitting import Splitter
from clearwood.tree.criteria import statistics_of
from clearwood.tree.exact import FEW_VALUES, bin_few_values, keep_rows, sort_columns
from clearwood.tree.grow import Grower
from clearwood.tree.predict import add_values
from clearwood.tree.pruning import prune_by_cost
from clearwood.tree.rules import Rules, column_info
from clearwood.tree.shares import MOST_DENSE
from clearwood.tree.tree import Tree, concatenate


def count_drawn(max_samples: Any, n_rows: int) -> int:
    """How many rows each tree draws."""
    size = count_or_share(
        "max_samples", 1.0 if max_samples is None else max_samples, 1, n_rows, math.floor
    )
    if size > 100 * n_rows:
        raise ParameterError(f"max_samples is {size:,}, far more than the {n_rows:,} rows.")
    return size


@dataclass(repr=False, eq=False, kw_only=True)
class Forest(ExactTreeModel):
    """The settings of a forest, besides those of its trees.

    max_features: how many columns each node draws: a count, a share, "sqrt", "log2" or None.
    bootstrap: whether each tree draws its rows, with replacement. max_samples: how many: a count,
        a share, or None for as many as there are. A row that is drawn twice counts as one row of
        twice the weight.
    oob_score: whether to predict each row by the trees that did not draw it, and score that.
    """

    _tree_class: ClassVar[type[SingleTree]]
    _derives = ("calendar", "text_score", "target_statistics")

    n_estimators: int = 100
    max_features: int | float | str | None = "sqrt"
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool = False
    ccp_alpha: float = 0.0

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, splitter: Splitter | None = None
    ) -> Self:
        """Grow the trees, one on each thread at a time."""
        rows = self._training_rows(X, y, sample_weight, splitter)
        with self.growth_rules(rows) as rules, Threads(self.n_jobs) as threads:
            generator = random_generator(self.random_state)
            seeds = generator.integers(2**63, size=self.n_estimators).tolist()
            self._grow(rows, rules, seeds, threads)
        if self.oob_score:
            self._score_out_of_bag(rows, seeds, len(y))
        return self

    @property
    def estimators_(self) -> list[SingleTree]:
        """Each tree as a model of its own."""
        self.check_fitted()
        names = self._tree_class().get_params(deep=False)
        settings: dict[str, Any] = {
            name: getattr(self, name) for name in names if hasattr(self, name)
        }
        shared = ("schema_", "target_names_", "n_outputs_", "classes_")
        models = [self._tree_class(**settings) for _ in self.tree_.roots]
        for number, model in enumerate(models):
            vars(model).update({name: vars(self)[name] for name in shared if name in vars(self)})
            model.tree_ = self.tree_.only(number, number + 1).pruned()
        return models

    def describe(self) -> Description:
        self.check_fitted()
        return self._describe_many("Random forest", "It predicts from the mean of their answers.")

    def _rules(self, rows: Rows) -> Rules:
        check_number("n_estimators", self.n_estimators, at_least=1, whole=True)
        check_number("ccp_alpha", self.ccp_alpha, at_least=0)
        check_choice("bootstrap", self.bootstrap, (True, False))
        check_choice("oob_score", self.oob_score, (True, False))
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ParameterError("oob_score and max_samples need bootstrap=True.")
        # Limits that are shares of all weight become shares of the sample's weight.
        rules, scale = (
            super()._rules(rows),
            count_drawn(self.max_samples, len(rows.X)) / len(rows.X),
        )
        return replace(rules, min_weight=rules.min_weight * scale, min_gain=rules.min_gain * scale)

    def _times_drawn(self, n_rows: int, seed: int) -> NDArray[np.intp]:
        if not self.bootstrap:
            return np.ones(n_rows, np.intp)
        size = count_drawn(self.max_samples, n_rows)
        return np.bincount(np.random.default_rng(seed).integers(n_rows, size=size), None, n_rows)

    def _grow(self, rows: Rows, rules: Rules, seeds: list[int], threads: Threads) -> None:
        n_rows, y = len(rows.X), rows.y.reshape(len(rows.X), -1)
        info = column_info(self.schema_, n_rows)
        # The fewer columns a node searches, the less it repays to keep them all sorted. But a bin
        # adds its rows in another order, which leaves only sums of whole counts as they are.
        is_whole = rules.n_classes and (rows.weight == 1).all()
        few = min(FEW_VALUES * max(1, len(info) // rules.max_features), 255)
        columns = bin_few_values(
            sort_columns(rows.X, info, threads), few if is_whole else FEW_VALUES
        )
        own = threading.local()
        # A pruned tree has few leaves, each of many classes, so it gains nothing by being sparse.
        sparse = rules.n_classes > MOST_DENSE and not self.ccp_alpha

        def grow_one(seed: int) -> tuple[Tree, Kept | None]:
            if not hasattr(own, "grower"):
                own.columns = columns._replace(order=np.empty_like(columns.order))
                own.statistics = statistics_of(y, np.empty(n_rows), rules.n_classes)
                own.grower = Grower(own.columns, own.statistics, rules, Threads(1))
            weight = own.statistics.weight
            weight[:] = rows.weight * self._times_drawn(n_rows, seed)
            is_drawn = weight > 0
            keep_rows(columns, is_drawn.view(np.uint8), own.columns.order)
            tree = own.grower.grow_tree(np.flatnonzero(is_drawn), seed, sparse).pruned()
            tree = prune_by_cost(tree, self.ccp_alpha)
            if rules.n_classes:
                return tree, None
            return tree, keep_targets(tree, own.grower.rows_of(0), y, weight, seed / 2**63)

        trees, kept = zip(*threads.map(grow_one, seeds), strict=True)
        self.tree_ = concatenate(trees)
        if not rules.n_classes:
            self.leaf_targets_ = LeafTargets.join(kept, y)

    def _mean_values(self, X: Any) -> Any:
        matrix = self.encode(X)
        return self._per_output(self.form().scores(matrix, self.n_jobs))

    def _score_out_of_bag(self, rows: Rows, seeds: list[int], n_given: int) -> None:
        n_rows = len(rows.X)
        sums, votes = np.zeros((n_rows, self._n_values)), np.zeros(n_rows)
        for number, seed in enumerate(seeds):
            unseen = np.flatnonzero(self._times_drawn(n_rows, seed) == 0)
            values = sums[unseen]
            add_values(self.tree_.only(number, number + 1), rows.X[unseen], values, self.n_jobs)
            sums[unseen], votes[unseen] = values, votes[unseen] + 1
        judged = rows.take(votes > 0) if votes.min() == 0 else rows
        if len(judged.X) < n_rows:
            warnings.warn(
                f"Every tree drew {n_rows - len(judged.X):,} of the rows, so their out-of-bag "
                "predictions are NaN and the score leaves them out. Raise n_estimators.",
                DataWarning,
                stacklevel=4,
            )
        means = sums[votes > 0] / votes[votes > 0, None]
        self.oob_values_ = np.full((n_given, self._n_values), np.nan)
        self.oob_values_[slice(None) if judged.kept is None else judged.kept] = means
        self.oob_score_ = self._score_values(means, judged) if len(means) else math.nan

    def _score_values(self, values: Floats, rows: Rows) -> float:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        state = super().state()
        if hasattr(self, "oob_score_"):
            state["out_of_bag"] = {"score": self.oob_score_, "values": self.oob_values_}
        if hasattr(self, "leaf_targets_"):
            state["leaf_targets"] = self.leaf_targets_.state()
        return state

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if saved := state.get("leaf_targets"):
            self.leaf_targets_ = LeafTargets.restore(saved, self.tree_)
        if saved := state.get("out_of_bag"):
            self.oob_score_ = float(saved["score"])
            self.oob_values_ = checked_array(saved["values"], np.float64, None, self._n_values)


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(Forest, Classifier):
    """A forest for class labels. See docs/forests-and-boosting.md for the settings."""

    _tree_class = DecisionTreeClassifier

    class_weight: Any = None

    def predict_proba(self, X: Any) -> Any:
        """The mean over the trees of the class shares in each row's leaf."""
        return self._mean_values(X)

    @property
    def oob_decision_function_(self) -> Any:
        """`predict_proba` for each training row, from the trees that did not draw it."""
        return self._per_output(self.oob_values_)

    def _score_values(self, values: Floats, rows: Rows) -> float:
        predicted = values.reshape(len(values), self.n_outputs_, -1).argmax(axis=2)
        return float((predicted == rows.y).all(axis=1).mean())


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(Forest, Regressor):
    """A forest for numeric targets. See docs/forests-and-boosting.md for the settings."""

    _tree_class = DecisionTreeRegressor

    criterion: Any = "squared_error"
    max_features: int | float | str | None = 1.0

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean of the trees' predictions."""
        return self._mean_values(X)

    def predict_quantiles(self, X: Any, quantiles: Any) -> NDArray[np.float64]:
        """For each row, quantiles of the training targets that share its leaves. They never cross.

        The result is (n_rows, n_quantiles), or (n_rows, n_outputs, n_quantiles) for several
        outputs. A single number in place of a list leaves out the last axis.
        """
        matrix, levels = self.encode(X), list(quantiles) if np.iterable(quantiles) else [quantiles]
        for level in levels or [quantiles]:
            check_number("A quantile", level, at_least=0, at_most=1)
        if not hasattr(self, "leaf_targets_"):
            raise ClearwoodError(
                "This forest does not know the targets in its leaves, as it was saved in format 1 "
                "or fitted on a cluster. For quantiles, fit it again on one machine."
            )
        found = self.leaf_targets_.quantiles(
            self.tree_, matrix, np.array(levels, float), self.n_jobs
        )
        return self._per_output(found if np.iterable(quantiles) else found[:, :, 0])

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """`predict` for each training row, from the trees that did not draw it."""
        return self._per_output(self.oob_values_)

    def _score_values(self, values: Floats, rows: Rows) -> float:
        from clearwood.metrics import r2_score

        return r2_score(rows.y, values)
