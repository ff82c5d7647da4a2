"""What boosting for classes and for numbers share: the settings, `fit`, and the raw score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from clearwood._archive import checked_array
from clearwood._reuse import reused
from clearwood._text import counted, quoted
from clearwood._threads import Threads
from clearwood._types import Floats
from clearwood.base import Rows, all_or_nothing
from clearwood.description import Description, raw_score_meaning
from clearwood.forms import Form, Function, Link, Sum, Trees
from clearwood.models.boosting.linear_start import LinearStart
from clearwood.models.boosting.mix import fit_mix
from clearwood.models.boosting.plan import Plan, make_plan, two_generators
from clearwood.models.boosting.rounds import Booster, Scores
from clearwood.models.boosting.stopping import (
    ROUNDS_UNVALIDATED,
    EarlyStopping,
    boost,
    cross_validate_rounds,
)
from clearwood.models.iterative import Callback
from clearwood.models.tree_model import TreeModel
from clearwood.splitting import Split, Splitter
from clearwood.tree.binning import BinnedColumns, binned_columns, choose_bins
from clearwood.tree.display.shown import ShownTree
from clearwood.tree.predict import add_values
from clearwood.tree.tree import Tree, concatenate


def _binned(rows: Rows, plan: Plan, threads: Threads) -> BinnedColumns:
    """The table in bins. The candidates of a search share it."""

    def make() -> BinnedColumns:
        bins = choose_bins(rows.X, rows.weight, plan.info, plan.max_bins, threads)
        return binned_columns(rows.X, bins, threads)

    return reused(make, [rows.X], plan.max_bins, plan.info.tobytes(), rows.weight.tobytes())


@dataclass(repr=False, eq=False, kw_only=True)
class BoostedTrees(TreeModel):
    """The settings of boosting. "auto" follows from the table's size; see `settings_` after `fit`.

    n_estimators: the rounds. None takes as many as lower the loss on `X_val`, or else on held-out
        rows, and in that case fits again on all rows.
    mix: whether, in that last case, the model may be a weighted mean of two unlike boosters, of
        which one starts from a linear model.
    derive: "auto" gives that same case target statistics for its columns of many names.
    method: "newton" grows trees on gradient and hessian, "gradient" on the gradient alone.
    subsample: the share of rows that each round draws. max_features: of columns, for each node.
    l1_regularization, l2_regularization: penalties on a leaf's step.
    min_split_gain: the least fall of the summed loss that a split must promise.
    min_child_weight: the least summed hessian in a leaf.
    monotonic_cst: 1 (never falls), -1 (never rises) or 0 for each column, or a dict by name.
    validation_fraction, n_iter_no_change, tol: under `n_estimators=None`, the share of rows that
        is held out; and boosting stops once so many rounds lower their loss by less than `tol`
        times itself.
    callback: called with (round, training loss). If it returns True, boosting stops.
    """

    loss: Any = None
    n_estimators: int | None = None
    mix: bool = True
    learning_rate: float | str = "auto"
    method: str = "newton"
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: int | float | str = "auto"
    subsample: float = 1.0
    max_features: int | float | str | None = "auto"
    l1_regularization: float = 0.0
    l2_regularization: float = 0.0
    min_split_gain: float = 0.0
    min_child_weight: float = 1e-3
    max_bins: int = 255
    categorical_features: Any = None
    derive: Any = "auto"
    monotonic_cst: Any = None
    validation_fraction: float | str = "auto"
    n_iter_no_change: int = 20
    tol: float = 1e-3
    callback: Callback | None = None
    random_state: Any = None
    n_jobs: int | None = None

    # What a mix adds to the baseline before its first tree. Without a type, it is no setting.
    linear_start_ = cast(LinearStart | None, None)

    if TYPE_CHECKING:  # The classifier and the regressor each bring their own.

        @property
        def _link(self) -> Function: ...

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
        """Boost. The loss on `X_val` and `y_val` is recorded, and chooses the number of rounds."""
        holds_rows_out = self.n_estimators is None and X_val is None
        self._is_validated = X_val is not None  # For `_derives`, while the rows are read.
        rows = self._training_rows(X, y, sample_weight, splitter)
        del self._is_validated
        validation = self._validation_rows(X_val, y_val, sample_weight_val)
        plan = make_plan(self, rows, holds_rows_out and self.mix)
        self.baseline_: Floats = plan.baseline
        generators, folds = two_generators(self.random_state), []
        if holds_rows_out:
            folds = rows.splitter.validation_folds(
                rows.y, plan.held_out, plan.n_folds, generators[0]
            )

        with Threads(self.n_jobs) as threads:
            table = rows, _binned(rows, plan, threads), plan, folds
            if plan.mixes and folds:
                mixed = fit_mix(self, *table, threads, generators[1])
                trees, self.linear_start_, self.loss_history_, self.validation_loss_history_ = mixed
            else:
                trees = self._boost_plainly(*table, validation, threads, generators)
        del table  # Makes room for joining the trees.
        self.tree_ = concatenate(trees).pruned()
        return self

    def _boost_plainly(
        self,
        rows: Rows,
        columns: BinnedColumns,
        plan: Plan,
        folds: list[Split],
        validation: Rows | None,
        threads: Threads,
        generators: list[np.random.Generator],
    ) -> list[Tree]:
        """One booster, for as many rounds as are given, or as `folds` or `validation` ask for."""
        stopping = EarlyStopping(self.n_iter_no_change, self.tol, Scores(rows, plan).mean_loss())
        n_rounds = self.n_estimators or (None if validation else ROUNDS_UNVALIDATED)
        if folds:
            cross_validate_rounds(rows, columns, plan, folds, stopping, threads, generators[0])
            n_rounds = stopping.best_round
        booster = Booster(rows, columns, plan, threads, generators[1])
        held_out = validation and Scores(validation, plan)
        trees = boost(booster, n_rounds, held_out, stopping, self.callback)
        self.loss_history_, self.validation_loss_history_ = booster.loss_history, stopping.history
        return trees

    @property
    def _derives(self) -> tuple[str, ...]:  # type: ignore[override]
        if self.derive != "auto":
            return ("calendar", "text_score", "target_statistics")
        is_plain = self.n_estimators is not None or vars(self).get("_is_validated")
        return () if is_plain else ("target_statistics",)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits, and of the linear start."""
        of_trees, start = super().feature_importances_, self.linear_start_
        if start is None:
            return of_trees
        gains = of_trees * self.tree_.gain.sum()
        gains += np.bincount(self.schema_.sources, start.gains)
        return gains / (gains.sum() or 1)

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model keeps."""
        return len(self.tree_.roots) // len(self.baseline_)

    @property
    def n_iter_(self) -> int:
        return self.n_estimators_

    def form(self) -> Form:
        """The sum of the trees and of any linear start, in the link."""
        self.check_fitted()
        start, trees = self.linear_start_, Trees(self.tree_, self.baseline_)
        if start is None:
            return Link(trees, self._link)
        return Link(Sum(np.zeros_like(self.baseline_), (start.form, trees)), self._link)

    def describe(self) -> Description:
        self.check_fitted()
        start = quoted([float(f"{value:.6g}") for value in self.baseline_])
        start += " plus a linear model" if self.linear_start_ else ""
        meaning = f"Their sum, starting from {start}, is {raw_score_meaning(self, self._link)}."
        return self._describe_many("Gradient boosting", meaning)

    def _shown_tree(self, number: int) -> ShownTree:
        tree, turns = self.tree_.only(number, number + 1), len(self.baseline_)
        whose = f" for {vars(self)['classes_'][number % turns]}" if turns > 1 else ""

        def step(node: int) -> str:
            return f"{tree.value[node, 0]:+.6g}{whose}  ({counted(tree.n_rows[node], 'row')})"

        return ShownTree(tree, self.schema_, step, self.name)

    @property
    def _n_values(self) -> int:
        return 1

    def _raw(self, X: Any) -> Floats:
        """The baseline plus all trees' steps, and any linear start: (n_rows, n_scores)."""
        matrix = self.encode(X)
        raw = Trees(self.tree_, self.baseline_).scores(matrix, self.n_jobs)
        return raw + self.linear_start_.form.scores(matrix) if self.linear_start_ else raw

    def _staged_raw(self, X: Any) -> Iterator[Floats]:
        matrix, n_scores = self.encode(X), len(self.baseline_)
        raw = np.tile(self.baseline_, (len(matrix), 1))
        start = self.linear_start_.form.scores(matrix) if self.linear_start_ else 0
        for first in range(0, len(self.tree_.roots), n_scores):
            add_values(self.tree_.only(first, first + n_scores), matrix, raw, self.n_jobs)
            yield raw + start

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "baseline": self.baseline_,
            "linear_start": self.linear_start_ and self.linear_start_.state(),
            "settings": self.settings_,
            "loss_history": np.array(self.loss_history_),
            "validation_loss_history": np.array(self.validation_loss_history_),
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        n_scores = self._most_classes if self._most_classes > 2 else 1
        self.baseline_ = checked_array(state["baseline"], np.float64, n_scores)
        if self.n_outputs_ != 1 or len(self.tree_.roots) % n_scores:
            raise ValueError("its trees do not make whole rounds")
        if not np.isfinite(self.baseline_).all():
            raise ValueError("its baseline is no number")
        if (start := state.get("linear_start")) is not None:  # Format 1 has none.
            self.linear_start_ = LinearStart.restore(start, self.schema_, n_scores)
        self.settings_: dict[str, Any] = dict(state["settings"])
        self.loss_history_, self.validation_loss_history_ = (
            checked_array(state[name], np.float64, None).tolist()
            for name in ("loss_history", "validation_loss_history")
        )
