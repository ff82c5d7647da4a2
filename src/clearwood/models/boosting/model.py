"""What boosting for classes and for numbers share: the settings, `fit`, and the raw score."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._archive import checked_array
from clearwood._checks import check_choice, check_number, random_generator
from clearwood._text import counted, quoted
from clearwood._threads import Threads
from clearwood.base import Rows, all_or_nothing
from clearwood.description import Description, raw_score_meaning
from clearwood.errors import ParameterError
from clearwood.forms import Form, Function, Link, Trees
from clearwood.losses import Loss
from clearwood.models.boosting.defaults import automatic_settings, validation_plan
from clearwood.models.boosting.rounds import Booster, Plan, Scores
from clearwood.models.boosting.stopping import Watch, cross_validate_rounds
from clearwood.models.iterative import Callback, asks_to_stop, check_callback
from clearwood.models.tree_model import TreeModel, count_or_share, feature_count, limit
from clearwood.splitting import Splitter
from clearwood.table.encode import column_position
from clearwood.tree.binning import MAX_BINS, binned_columns, choose_bins
from clearwood.tree.columns import column_info
from clearwood.tree.criteria import NEWTON
from clearwood.tree.display.shown import ShownTree
from clearwood.tree.frontier import BEST_FIRST
from clearwood.tree.predict import add_values
from clearwood.tree.rules import Rules
from clearwood.tree.statistics import Floats
from clearwood.tree.tree import Tree, concatenate

_PENALTIES = ("l1_regularization", "l2_regularization", "min_split_gain", "min_child_weight")

# On fewer rows than this, a validation loss is all noise, so the rounds are fixed.
_FEWEST_ROWS, ROUNDS_UNVALIDATED = 20, 50


class Rounds(Protocol):
    """A `Booster`, wherever its rows lie."""

    loss_history: list[float]

    def next_round(self) -> list[Tree]: ...


class Watched(Protocol):
    """The `Scores` of validation rows, wherever they lie."""

    def add(self, trees: list[Tree]) -> None: ...
    def mean_loss(self) -> float: ...


@dataclass(repr=False, eq=False, kw_only=True)
class BoostedTrees(TreeModel):
    """The settings of boosting. "auto" follows from the table's size; see `settings_` after `fit`.

    n_estimators: the rounds. None takes as many as lower the loss on `X_val`, or else on held-out
        rows, and in that case fits again on all rows.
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

    _derives = ("calendar", "text_score", "target_statistics")

    loss: Any = None
    n_estimators: int | None = None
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
    max_bins: int = MAX_BINS
    categorical_features: Any = None
    derive: bool = False
    monotonic_cst: Any = None
    validation_fraction: float | str = "auto"
    n_iter_no_change: int = 20
    tol: float = 1e-3
    callback: Callback | None = None
    random_state: Any = None
    n_jobs: int | None = None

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
        rows = self._training_rows(X, y, sample_weight, splitter)
        validation = self._validation_rows(X_val, y_val, sample_weight_val)
        plan = self._plan(rows)
        info = column_info(self.schema_, len(rows.X))
        info["monotone"] = self._directions()
        searching, boosting = self._generators()

        with Threads(self.n_jobs) as threads:
            bins = choose_bins(rows.X, rows.weight, info, self.max_bins, threads)
            columns = binned_columns(rows.X, bins, threads)
            watch = Watch(self.n_iter_no_change, self.tol, Scores(rows, plan).mean_loss())
            n_rounds = self.n_estimators
            if n_rounds is None and validation is None:
                n_rounds = ROUNDS_UNVALIDATED
                share, n_folds = self._held_out_plan(rows)
                if folds := rows.splitter.validation_folds(rows.y, share, n_folds, searching):
                    cross_validate_rounds(rows, columns, plan, folds, watch, threads, searching)
                    n_rounds = watch.best_round
            booster = Booster(rows, columns, plan, threads, boosting)
            trees = self._boost(booster, n_rounds, validation and Scores(validation, plan), watch)
        self.loss_history_, self.validation_loss_history_ = booster.loss_history, watch.history
        del booster, columns  # Makes room for joining the trees.
        self.tree_ = concatenate(trees).pruned()
        return self

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model keeps."""
        return len(self.tree_.roots) // len(self.baseline_)

    @property
    def n_iter_(self) -> int:
        return self.n_estimators_

    def form(self) -> Form:
        """The sum of the trees, in the link."""
        self.check_fitted()
        return Link(Trees(self.tree_, self.baseline_), self._link)

    def describe(self) -> Description:
        self.check_fitted()
        start = quoted([float(f"{value:.6g}") for value in self.baseline_])
        meaning = f"Their sum, starting from {start}, is {raw_score_meaning(self, self._link)}."
        return self._describe_many("Gradient boosting", meaning)

    def _shown_tree(self, number: int) -> ShownTree:
        tree, turns = self.tree_.only(number, number + 1), len(self.baseline_)
        whose = f" for {vars(self)['classes_'][number % turns]}" if turns > 1 else ""

        def step(node: int) -> str:
            return f"{tree.value[node, 0]:+.6g}{whose}  ({counted(tree.n_rows[node], 'row')})"

        return ShownTree(tree, self.schema_, step, type(self).__name__)

    def _boost(
        self, booster: Rounds, n_rounds: int | None, validation: Watched | None, watch: Watch
    ) -> list[Tree]:
        """The trees of `n_rounds` rounds or, if that is None, up to the best on `validation`."""
        rounds: list[list[Tree]] = []
        while not watch.has_settled if n_rounds is None else len(rounds) < n_rounds:
            rounds.append(booster.next_round())
            if validation:
                validation.add(rounds[-1])
                watch.note(validation.mean_loss())
            if asks_to_stop(self.callback, len(rounds), booster.loss_history[-1]):
                break
        return [tree for trees in rounds[: n_rounds or watch.best_round] for tree in trees]

    def _size(self, rows: Rows) -> tuple[int, int, int]:
        return len(rows.X), len(self.schema_.features), len(self.baseline_)

    def _generators(self) -> list[np.random.Generator]:
        """One for choosing the number of rounds, and one for the rounds themselves."""
        return np.random.default_rng(random_generator(self.random_state).integers(2**63)).spawn(2)

    def _held_out_plan(self, rows: Rows) -> tuple[float, int]:
        """The share of the rows in each held-out fold, and the number of folds."""
        if len(rows.X) < _FEWEST_ROWS:
            return 0.0, 0
        if _is_auto(self.validation_fraction):
            return validation_plan(*self._size(rows))
        return float(self.validation_fraction), 1

    def _plan(self, rows: Rows) -> Plan:
        """Check the settings, and put them in the engine's terms."""
        loss = self._make_loss(rows)
        self.baseline_ = np.atleast_1d(loss.best_constant(rows.y, rows.weight))
        self.settings_ = settings = {
            name: automatic if _is_auto(getattr(self, name)) else getattr(self, name)
            for name, automatic in automatic_settings(*self._size(rows)).items()
        }
        rate = settings["learning_rate"]
        check_number("learning_rate", rate, above=0)
        check_number("n_estimators", self.n_estimators, at_least=1, whole=True, optional=True)
        check_choice("method", self.method, ("newton", "gradient"))
        check_number("subsample", self.subsample, above=0, at_most=1)
        check_number("max_bins", self.max_bins, at_least=2, at_most=MAX_BINS, whole=True)
        check_number("n_iter_no_change", self.n_iter_no_change, at_least=1, whole=True)
        if not _is_auto(self.validation_fraction):
            check_number("validation_fraction", self.validation_fraction, above=0, below=1)
        for name in (*_PENALTIES, "tol"):
            check_number(name, getattr(self, name), at_least=0)
        check_callback(self.callback)

        n_rows, n_features = rows.X.shape
        min_rows = count_or_share("min_samples_leaf", settings["min_samples_leaf"], 1, n_rows)
        rules = Rules(
            criterion=NEWTON,
            growth=BEST_FIRST,
            max_depth=limit("max_depth", self.max_depth, 1),
            max_leaves=limit("max_leaf_nodes", settings["max_leaf_nodes"], 2),
            max_features=feature_count(settings["max_features"], n_features),
            min_rows=min_rows,
            min_gain=self.min_split_gain,
            l1=self.l1_regularization,
            l2=self.l2_regularization,
            min_hessian=self.min_child_weight,
            # Behind an exponential link a hessian near 0 asks for a step that overshoots by far.
            max_step=math.inf if self._link == "identity" else max(10, 3 / rate),
            smoothing=10.0,
            min_category_rows=min(10, min_rows),
        )
        newton = self.method == "newton" and loss.smooth
        return Plan(loss, self.baseline_, rules, newton, rate, self.subsample)

    def _directions(self) -> NDArray[np.intp]:
        """`monotonic_cst` as a number for each column."""
        given, names = self.monotonic_cst, self.schema_.names
        directions = np.zeros(len(self.schema_.features), np.intp)
        if given is None:
            return directions
        if not isinstance(given, Mapping):
            if np.ndim(given) != 1 or len(given) != len(names):
                raise ParameterError(
                    f"monotonic_cst must be a dict by column, or have {len(names)} entries."
                )
            given = dict(enumerate(given))
        for column, direction in given.items():
            place = column_position(column, names, "monotonic_cst")
            if direction not in (-1, 0, 1):
                raise ParameterError(f"monotonic_cst takes 1, -1 and 0, not {direction!r}.")
            if direction and self.schema_.columns[place].is_categorical:
                raise ParameterError(
                    f"monotonic_cst names {names[place]!r}, but categories have no order."
                )
            directions[place] = direction
        if directions.any() and len(self.baseline_) > 1:
            raise ParameterError("monotonic_cst has no meaning with more than two classes.")
        return directions

    def _make_loss(self, rows: Rows) -> Loss:
        raise NotImplementedError

    @property
    def _link(self) -> Function:
        """What turns the raw score into a prediction: "identity", "exp", "sigmoid", "softmax"."""
        raise NotImplementedError

    @property
    def _n_values(self) -> int:
        return 1

    def _raw(self, X: Any) -> Floats:
        """The baseline plus all trees' steps: (n_rows, n_scores)."""
        matrix = self.encode(X)
        return Trees(self.tree_, self.baseline_).scores(matrix, self.n_jobs)

    def _staged_raw(self, X: Any) -> Iterator[Floats]:
        matrix, n_scores = self.encode(X), len(self.baseline_)
        raw = np.tile(self.baseline_, (len(matrix), 1))
        for first in range(0, len(self.tree_.roots), n_scores):
            add_values(self.tree_.only(first, first + n_scores), matrix, raw, self.n_jobs)
            yield raw.copy()

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "baseline": self.baseline_,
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
        self.settings_ = dict(state["settings"])
        self.loss_history_, self.validation_loss_history_ = (
            checked_array(state[name], np.float64, None).tolist()
            for name in ("loss_history", "validation_loss_history")
        )


def _is_auto(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "auto"
