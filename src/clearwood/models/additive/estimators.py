"""The additive models: their settings, `fit`, and what can be done with a fitted one."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clearwood._archive import checked_array
from clearwood._checks import check_number, random_generator, suggest
from clearwood._threads import Threads
from clearwood._types import Floats
from clearwood.base import Rows, TableModel, all_or_nothing
from clearwood.description import Description
from clearwood.errors import ParameterError
from clearwood.forms import Function, Link, Sum
from clearwood.losses import Loss
from clearwood.models.additive.backfitting import Problem
from clearwood.models.additive.cells import MOST_CATEGORIES, make_grid
from clearwood.models.additive.objective import Objective
from clearwood.models.additive.pairs import pair_choice
from clearwood.models.additive.points import points_table
from clearwood.models.additive.selection import Fold, select
from clearwood.models.additive.steps import finished_terms
from clearwood.models.additive.surfaces import SIDE
from clearwood.models.additive.terms import Term
from clearwood.models.raw_score import (
    RawScoreClassifier,
    RawScoreRegressor,
    classification_loss,
    monotone_directions,
    regression_link,
    regression_loss,
)
from clearwood.splitting import Splitter
from clearwood.tree.binning import MAX_BINS

_FEWEST_ROWS = 20  # On fewer, a validation loss is all noise.


@dataclass(repr=False, eq=False, kw_only=True)
class AdditiveModel(TableModel):
    """A constant, plus a lookup for each column, plus a lookup for each of a few pairs.

    pairs: "auto" finds them, and a number finds at most so many. A list such as [("age", "sex")]
        gives exactly those.
    step_cost: what a step of a term must gain, in squared standard errors. A higher cost gives a
        shorter table. "auto" grows with the rows.
    max_bins: the most ranges that a column's cut points are chosen among.
    monotonic_cst: 1 (never falls), -1 (never rises) or 0 for each column, or a dict by name.
    n_jobs: threads; None is all usable cores. The model does not depend on it.

    After `fit`: `intercept_`, and `terms_`, a `Term` by name, the most important first.
    """

    _derives = ("calendar", "text_score", "names")

    loss: Any = None
    pairs: Any = "auto"
    step_cost: float | str = "auto"
    max_bins: int = MAX_BINS
    monotonic_cst: Any = None
    categorical_features: Any = None
    derive: bool = False
    random_state: Any = None
    n_jobs: int | None = None

    if TYPE_CHECKING:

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
        """Fit the terms. `X_val` and `y_val`, or else held-out folds, choose which are kept."""
        rows = self._training_rows(X, y, sample_weight, splitter)
        validation = self._validation_rows(X_val, y_val, sample_weight_val)
        parts = [rows] if validation is None else [rows, validation]
        check_number("max_bins", self.max_bins, at_least=2, at_most=MAX_BINS, whole=True)
        step_cost = self._step_cost(len(rows.X))
        weight = rows.weight / rows.weight.mean()
        loss, targets = self._make_loss(rows), np.concatenate([part.y for part in parts])
        objective = Objective(loss, self._link, targets, weight)
        monotone = monotone_directions(self.monotonic_cst, self.schema_, len(objective.start))
        choice = pair_choice(self.pairs, self.schema_, monotone)
        folds = self._folds(rows, validation)

        with Threads(self.n_jobs) as threads:
            table = self.schema_, [part.X for part in parts], weight
            fine = make_grid(*table, self.max_bins, MOST_CATEGORIES, threads)
            coarse = make_grid(*table, min(self.max_bins, SIDE - 1), SIDE - 2, threads)
            problem = Problem(fine, coarse, monotone, objective)
            weight = np.pad(weight, (0, len(targets) - len(weight)))
            fit = select(problem, weight, folds, choice, threads)
        self.intercept_, terms = finished_terms(
            fit, self.schema_, rows.X, step_cost, keeps_pairs=bool(len(choice.given))
        )
        self._keep(terms)
        return self

    def _step_cost(self, n_rows: int) -> float:
        if isinstance(self.step_cost, str) and self.step_cost == "auto":
            return 0.1 + n_rows / 50_000
        check_number("step_cost, unless it is 'auto',", self.step_cost, at_least=0)
        return float(self.step_cost)

    def _folds(self, rows: Rows, validation: Rows | None) -> list[Fold]:
        generator, n_rows = random_generator(self.random_state), len(rows.X)
        if validation is not None:
            after = n_rows + np.arange(len(validation.X))
            return [Fold(np.arange(n_rows), after, validation.weight, None)]
        if n_rows < _FEWEST_ROWS:
            return []
        n_folds = 5 if n_rows <= 5000 else 3 if n_rows <= 15_000 else 1
        splitter = rows.splitter
        return [
            Fold(
                train,
                test,
                rows.weight[test],
                None if splitter.groups is None else splitter.groups[test],
            )
            for train, test in splitter.validation_folds(rows.y, 0.2, n_folds, generator)
        ]

    def _keep(self, terms: list[Term]) -> None:
        self.terms_: dict[str, Term] = {}
        for term in terms:
            name = term.name
            while name in self.terms_:  # A column may be called "a × b" beside the pair.
                name += "'"
            self.terms_[name] = term

    def form(self) -> Link:
        """The sum of the terms' lookups, in the link."""
        self.check_fitted()
        lookups = tuple(term.lookup for term in self.terms_.values())
        return Link(Sum(self.intercept_, lookups), self._link)

    def _raw(self, X: Any) -> Floats:
        return self.form().inner.scores(self.encode(X), self.n_jobs)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the terms' `importance`. A pair's goes half to each column."""
        self.check_fitted()
        shares = np.zeros(self.n_features_in_)
        for term in self.terms_.values():
            for axis in term.lookup.axes:
                shares[self.schema_.sources[axis.feature]] += term.importance / len(term.columns)
        return shares / (shares.sum() or 1)

    def describe(self) -> Description:
        """The points table, and a picture of each term."""
        self.check_fitted()

        def draw() -> str:
            from clearwood.models.additive.picture import picture

            return picture(self)

        return Description(points_table(self), picture=draw)

    def without_term(self, name: Any) -> Self:
        """A copy without one term: a column's name, or a pair's two names. Nothing is refitted."""
        key = self._find(name)[0]
        return self._with_terms({each: term for each, term in self.terms_.items() if each != key})

    def with_term(self, name: Any, values: Any) -> Self:
        """A copy in which one term has other points. Nothing is refitted.

        values: an array like the term's `values`, a dict from some of its `labels` to their points,
            or one number for all. A pair's axes are in the order in which `name` has them.
        """
        key, is_turned = self._find(name)
        term = self.terms_[key]
        edited = (
            term.turned().with_values(values).turned() if is_turned else term.with_values(values)
        )
        return self._with_terms(self.terms_ | {key: edited})

    def _find(self, name: Any) -> tuple[str, bool]:
        """A term's key, and whether `name` has a pair's columns the other way round."""
        self.check_fitted()
        names = [column.name for column in self.schema_.features]
        if isinstance(name, str):
            if name in self.terms_:
                return name, False
            parts = name.split(" × ")
        else:
            parts = list(name) if isinstance(name, tuple | list) else [name]
        by_position: dict[Any, str] = dict(enumerate(names))
        wanted = [by_position.get(part, str(part)) for part in parts]
        for key, term in self.terms_.items():
            if (own := [column.name for column in term.columns]) in (wanted, wanted[::-1]):
                return key, own != wanted
        if set(wanted) <= set(names):
            raise ParameterError(f"The model has no term {name!r}: it was dropped, or never added.")
        raise ParameterError(f"The model has no term {name!r}. {suggest(name, self.terms_)}")

    def _with_terms(self, terms: dict[str, Term]) -> Self:
        edited = copy.copy(self)
        edited.terms_, edited.intercept_ = terms, self.intercept_.copy()
        return edited

    def _make_loss(self, rows: Rows) -> Loss:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "intercept": self.intercept_,
            "terms": [term.state() for term in self.terms_.values()],
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        n_classes = len(getattr(self, "classes_", ()))
        n_scores = n_classes if n_classes > 2 else 1
        self.intercept_ = checked_array(state["intercept"], np.float64, n_scores)
        if self.n_outputs_ != 1 or not np.isfinite(self.intercept_).all():
            raise ValueError("it has no single target with a constant")
        self._keep([Term.restore(term, self.schema_, n_scores) for term in state["terms"]])


@dataclass(repr=False, eq=False, kw_only=True)
class AdditiveClassifier(AdditiveModel, RawScoreClassifier):
    """An additive model of class labels. See docs/additive-models.md for the settings.

    loss: "log_loss", or a function from (class numbers, raw scores) to (gradient, hessian).
    """

    loss: Any = "log_loss"
    class_weight: Any = None

    def _make_loss(self, rows: Rows) -> Loss:
        return classification_loss(self.loss, len(self.classes_))


@dataclass(repr=False, eq=False, kw_only=True)
class AdditiveRegressor(AdditiveModel, RawScoreRegressor):
    """An additive model of a numeric target. See docs/additive-models.md for the settings.

    loss, quantile: as for `GradientBoostingRegressor`.
    """

    loss: Any = "squared_error"
    quantile: float | None = None

    def _make_loss(self, rows: Rows) -> Loss:
        self.link_ = regression_link(self.loss)
        return regression_loss(self.loss, self.quantile, rows.y, rows.weight)
