"""The linear estimators. Each predicts from a raw score: intercept + Σ coefficient · term."""

import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from clearwood._archive import checked_array
from clearwood._checks import check_choice, check_number
from clearwood.base import Classifier, Encoded, Regressor, Rows, TableModel, all_or_nothing
from clearwood.derived import TextScore
from clearwood.description import Description, Section, raw_score_meaning
from clearwood.errors import DataError, DataWarning
from clearwood.forms import Function, Link
from clearwood.losses import LogisticLoss, Loss, SoftmaxLoss, SquaredLoss, sigmoid, softmax
from clearwood.models.blas import block_threads
from clearwood.models.design import Array, Design, Standardization
from clearwood.models.iterative import Callback, Recorded
from clearwood.models.linear.conditioning import Conditioning
from clearwood.models.linear.importance import column_shares
from clearwood.models.linear.matrix import large_offsets, matrix_of
from clearwood.models.linear.objective import Centring, Objective
from clearwood.models.linear.solvers import normal_equations
from clearwood.models.linear.sparse import by_rows, is_sparse, sparse_schema
from clearwood.models.linear.training import Settings, Training
from clearwood.models.present import PresentClasses, n_raw_scores
from clearwood.splitting import Splitter
from clearwood.table.encode import marked_columns

# Beyond this many terms, a matrix of all their correlations costs more than it saves.
MAX_TERMS_EXACT = 2000
MAX_TERMS_WHITENED = 1000

ObjectiveOf = Callable[[Centring, float], Objective]  # The objective of some rows, given alpha.


class Goal(NamedTuple):
    """Minimise Σ weight · loss + alpha ‖coef‖² / 2: exactly, or as `settings` say."""

    loss: Loss
    alpha: float
    settings: Settings | None


class LinearModel(TableModel):
    """After `fit`, in the user's own units and shaped as in scikit-learn: `coef_` and `intercept_`.

    `design_.terms` says what each coefficient multiplies. `coefficients_` has them by name. Under
    `derive`, a text's words have their weights in its `TextScore`, which adds to the raw score.
    """

    _derives = ("calendar", "indicators", "names", "text_score")

    fit_intercept: bool
    n_jobs: int | None
    design_: Design
    coef_: Array
    intercept_: Any
    column_shares_: Array | None

    @property
    def feature_importances_(self) -> Array:
        """Each input column's share of how much all of them move the training rows' raw scores."""
        self.check_fitted()
        if self.column_shares_ is not None:
            return self.column_shares_
        warnings.warn(
            "This model's file does not say how much each column varies, so its importances are "
            "the sizes of its coefficients, which depend on the columns' units. Fit it again, or "
            "use explain.permutation_importance.",
            DataWarning,
            stacklevel=2,
        )
        return self.design_.shares_by_column(np.linalg.norm(self._theta[:-1], axis=1))

    @property
    def coefficients_(self) -> dict[str, Any]:
        """Each term's coefficient; a list of them where there are several classes or outputs."""
        self.check_fitted()
        by_term = self._theta[:-1]
        values = by_term[:, 0] if by_term.shape[1] == 1 else by_term
        return dict(zip(self.design_.names, values.tolist(), strict=True))

    def form(self) -> Any:
        self.check_fitted()
        theta = self._theta
        return Link(self.design_.form(theta[:-1], theta[-1]), self._link)

    def describe(self) -> Description:
        self.check_fitted()
        classifies = self.task == "classification"
        dates = {column.name for column in self.schema_.features if column.kind == "date"}
        terms = [
            f"{name} (seconds since 1970)" if name in dates else name for name in self.design_.names
        ]
        *rows, intercept = [
            (name, *(f"{value:.6g}" for value in values))
            for name, values in zip([*terms, "(intercept)"], self._theta, strict=True)
        ]
        scores = getattr(self, "classes_", self.target_names_)
        header = ("Term", *(map(str, scores) if self._n_scores > 1 else ["Coefficient"]))
        words = (
            f"{'Logistic' if classifies else 'Linear'} regression. The sum of each term times its "
            f"coefficient is {raw_score_meaning(self, self._link)}."
        )
        texts = [each for each in self.schema_.derived if isinstance(each, TextScore)]
        words += "".join(
            f" The words of {each.column.name!r} add to it." for each in texts if each.scores
        )
        about_texts = [each.describe() for each in texts if each.scores]
        return Description([Section(words, header, rows, intercept), *about_texts])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _link(self) -> Function:
        if self.task == "regression":
            return "identity"
        return "softmax" if self._n_scores > 1 else "sigmoid"

    @property
    def _theta(self) -> Array:
        return np.vstack([np.atleast_2d(self.coef_).T, np.atleast_1d(self.intercept_)])

    def _keep(self, theta: Array) -> None:
        self.coef_, self.intercept_ = theta[:-1].T.copy(), theta[-1].copy()
        if self.task == "regression" and self.n_outputs_ == 1:
            self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])

    def _raw(self, X: Any) -> Array:
        """(n,) where there is one raw score, else (n, n_scores)."""
        self.check_fitted()
        encoded = by_rows(X, self.schema_, self.name) if is_sparse(X) else self.encode(X)
        raw = matrix_of(self.design_, encoded).times(self._theta)
        if (added := self.design_.added_scores(encoded)) is not None:
            raw += added
        return raw[:, 0] if raw.shape[1] == 1 else np.ascontiguousarray(raw)

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any = None, splitter: Splitter | None = None
    ) -> Rows:
        if not is_sparse(X):
            return super()._training_rows(X, y, sample_weight, splitter)
        matrix = by_rows(X)
        schema = sparse_schema(matrix.shape[1])
        if marked_columns(getattr(self, "categorical_features", None), schema.names):
            raise DataError("A sparse matrix holds only numbers. Leave categorical_features out.")
        rows = super()._training_rows(_row_numbers(matrix), y, sample_weight, splitter)
        self.schema_, self.profile_ = schema, None
        return _with_rows_of(matrix, rows)

    def _validation_rows(
        self, X_val: Any, y_val: Any, sample_weight_val: Any = None
    ) -> Rows | None:
        if not is_sparse(X_val):
            return super()._validation_rows(X_val, y_val, sample_weight_val)
        matrix = by_rows(X_val, self.schema_, self.name)
        rows = super()._validation_rows(Encoded(_row_numbers(matrix)), y_val, sample_weight_val)
        return rows and _with_rows_of(matrix, rows)

    def _goal(self, rows: Rows) -> Goal:
        """Check the settings, and put them in the solver's terms."""
        raise NotImplementedError

    def _minimize(self, rows: Rows, validation: Rows | None = None) -> None:
        goal = self._goal(rows)
        with block_threads(self.n_jobs) as threads:
            if is_sparse(rows.X):
                design = Design(self.schema_, rows.X.T @ (rows.weight / rows.weight.sum()))
            else:
                design = Design.learn(self.schema_, rows.X, rows.weight, threads)
            self.design_ = design = replace(design, adds_text=True)

            def objective_of(part: Rows, centring: Centring, alpha: float) -> Objective:
                batch = centring.batch(design, part, goal.loss, threads, seen=part is rows)
                total = float(batch.weight.sum())
                return Objective(
                    batch, goal.loss, alpha / total, self.fit_intercept, threads, total
                )

            watched = validation and partial(objective_of, validation)
            self._solve(
                goal, rows, large_offsets(design, rows.X), partial(objective_of, rows), watched
            )

    def fit_summed(
        self,
        outline: Rows,
        offsets: Array,
        training: Callable[[Loss, Centring, float], Objective],
        validation: Callable[[Loss, Centring, float], Objective] | None,
    ) -> None:
        """`fit` for rows on other machines, once `design_` is set."""
        goal = self._goal(outline)
        watched = partial(validation, goal.loss) if validation else None
        self._solve(goal, outline, offsets, partial(training, goal.loss), watched)

    def _solve(
        self,
        goal: Goal,
        rows: Rows,
        offsets: Array,
        training: ObjectiveOf,
        validation: ObjectiveOf | None,
    ) -> None:
        """Find θ. Of `rows` it reads their number, their targets' distribution and text scores."""
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        loss, alpha, settings = goal
        centred = self.fit_intercept and (settings is None or settings.standardize)
        if isinstance(self, Classifier):
            present = PresentClasses.of(rows, len(self.classes_))
            target = Standardization(np.zeros(1), np.ones(1))
            n_scores = n_raw_scores(len(present.codes))
        else:
            present, n_scores = None, self.n_outputs_
            target = Standardization.learn(rows.y, rows.weight)
        shift, offset, _ = centring = Centring(offsets * centred, target.center * centred, present)

        objective = training(centring, alpha)
        theta = np.zeros((len(shift) + 1, n_scores))
        if centred and present:
            intercept = np.atleast_1d(loss.best_constant(present.narrow(rows).y, rows.weight))
            theta[-1] = intercept - intercept.mean() * (len(intercept) > 1)

        if settings is None:
            conditioning = Conditioning(objective, shift, correlations=True)
            theta = normal_equations(objective, theta, conditioning)
        else:
            whiten = settings.standardize and settings.solver == "lbfgs"
            affordable = len(shift) <= min(rows.X.shape[0], MAX_TERMS_WHITENED)
            conditioning = Conditioning(objective, shift, whiten and affordable)
            run = Training(settings, conditioning, self.design_.names, target.scale)
            theta = run.run(theta, validation(centring, 0) if validation else None)
            self._keep_history(run)
        theta = conditioning.shortest(theta)
        theta[-1] += offset - shift @ theta[:-1]
        self._keep(present.widen(theta) if present else theta)
        self.column_shares_ = column_shares(self.design_, theta, conditioning, rows, target.scale)

    def _keep_history(self, training: Training) -> None:
        """A model that is exact, but for very many terms, has none."""

    @property
    def _n_scores(self) -> int:
        return self.n_outputs_

    def state(self) -> dict[str, Any]:
        own = {"design": self.design_.state(), "theta": self._theta, "shares": self.column_shares_}
        return super().state() | own

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.design_ = Design.restore(self.schema_, state["design"], adds_text=True)
        shape = len(self.design_.terms) + 1, self._n_scores
        self._keep(checked_array(state["theta"], np.float64, *shape))
        texts = [each for each in self.schema_.derived if isinstance(each, TextScore)]
        if any(len(each.scores) not in (0, self._n_scores) for each in texts):
            raise ValueError("its text scores do not match its own")
        self.column_shares_ = state.get("shares")  # Format 1 has none.
        if self.column_shares_ is not None:
            checked_array(self.column_shares_, np.float64, self.n_features_in_)


def _row_numbers(matrix: Any) -> Array:
    """A table that stands in for a sparse matrix while the targets and weights are read."""
    return np.arange(float(matrix.shape[0]))[:, None]


def _with_rows_of(matrix: Any, rows: Rows) -> Rows:
    """Put the sparse matrix in the place of its `_row_numbers`, of which some may have gone."""
    kept = rows.X[:, 0].astype(np.intp)
    return rows._replace(X=matrix if len(kept) == matrix.shape[0] else matrix[kept], kept=kept)


@dataclass(repr=False, eq=False, kw_only=True)
class IterativeModel(Recorded, LinearModel):
    """The settings of a linear model that descends.

    learning_rate: a number, or "auto" to choose each step from the loss's curvature.
    max_iter: the most passes over the rows.
    tol: stop once no slope, on standardised columns and target, is as steep. None never stops.
    batch_size: the rows behind each step; None for all.
    standardize: False, with a numeric rate, is the textbook's plain descent from θ = 0.
    n_iter_no_change: stop after so many passes without a new lowest loss on the validation rows,
        and keep the best. Without such rows, it applies to batches at a numeric rate.
    callback: called with (iteration, loss) after each pass. It returns True to stop.
    """

    learning_rate: float | str = "auto"
    max_iter: int = 1000
    tol: float | None = 1e-6
    batch_size: int | None = None
    standardize: bool = True
    fit_intercept: bool = True
    n_iter_no_change: int | None = 10
    categorical_features: Any = None
    derive: Any = False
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
        """Descend. With `X_val` and `y_val`, keep the iteration that did best on them."""
        rows = self._training_rows(X, y, sample_weight, splitter)
        self._minimize(rows, self._validation_rows(X_val, y_val, sample_weight_val))
        return self

    def _settings(self) -> Settings:
        chosen = {"solver": "gd", **vars(self)}  # A model without a choice of solver descends.
        return Settings(**{each.name: chosen[each.name] for each in fields(Settings)})

    def _keep_history(self, training: Training) -> None:
        self.loss_history_, self.converged_ = training.losses, training.converged
        self.validation_loss_history_ = training.validation_losses


@dataclass(repr=False, eq=False)
class LinearRegression(LinearModel, Regressor):
    """Least squares: minimises ‖y - X coef - intercept‖² + alpha ‖coef‖².

    An `alpha` above 0 makes it ridge regression. Where columns depend on each other, the smallest
    of the equally good coefficients are chosen.
    """

    _several_outputs = True

    alpha: float = 0.0
    _: KW_ONLY
    fit_intercept: bool = True
    categorical_features: Any = None
    derive: Any = False
    n_jobs: int | None = None

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, splitter: Splitter | None = None
    ) -> Self:
        """Solve the normal equations."""
        self._minimize(self._training_rows(X, y, sample_weight, splitter))
        return self

    def _goal(self, rows: Rows) -> Goal:
        check_number("alpha", self.alpha, at_least=0)
        features, replaced = self.schema_.features, self.schema_.replaced
        n_terms = sum(
            len(each.categories) or 1 for i, each in enumerate(features) if i not in replaced
        )
        settings = None if n_terms <= MAX_TERMS_EXACT else Settings("lbfgs", 10_000, 1e-9)
        return Goal(SquaredLoss(), self.alpha, settings)

    def predict(self, X: Any) -> Array:
        """(n,), or (n, n_outputs) for several outputs."""
        return self._raw(X)


@dataclass(repr=False, eq=False)
class LinearRegressionGD(IterativeModel, Regressor):
    """The least squares of `LinearRegression`, by descent on half the mean squared error."""

    _several_outputs = True

    # These three can also be given by position.
    learning_rate: float | str = "auto"
    max_iter: int = 1000
    tol: float | None = 1e-6
    _: KW_ONLY
    alpha: float = 0.0

    def _goal(self, rows: Rows) -> Goal:
        check_number("alpha", self.alpha, at_least=0)
        return Goal(SquaredLoss(), self.alpha, self._settings())

    def predict(self, X: Any) -> Array:
        """(n,), or (n, n_outputs) for several outputs."""
        return self._raw(X)


@dataclass(repr=False, eq=False, kw_only=True)
class LogisticRegression(IterativeModel, Classifier):
    """Minimises C · Σ cross-entropy + ‖coef‖² / 2: a sigmoid for two classes, a softmax for more.

    C: the inverse strength of the penalty. `math.inf`, like `penalty=None`, means none.
    solver: "lbfgs", "gd", or "auto": L-BFGS unless `learning_rate` or `batch_size` is given.
    class_weight: a dict of class to weight, or "balanced" to give each class the same total.
    """

    C: float = 1.0
    penalty: str | None = "l2"
    class_weight: Any = None
    solver: str = "auto"

    def _goal(self, rows: Rows) -> Goal:
        check_choice("penalty", self.penalty, ("l2", None))
        if not (isinstance(self.C, float) and math.inf == self.C):
            check_number("C", self.C, above=0)
        if rows.y.min() == rows.y.max():
            raise DataError(
                "Logistic regression needs two classes or more, but the rows hold only one class: "
                f"{self.classes_.tolist()[rows.y[0]]!r}."
            )
        n_present = len(PresentClasses.of(rows, len(self.classes_)).codes)
        loss = LogisticLoss() if n_present == 2 else SoftmaxLoss(n_present)
        return Goal(loss, 1 / self.C if self.penalty else 0, self._settings())

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class, (n,); for more classes, a raw score for each."""
        return self._raw(X)

    def predict_proba(self, X: Any) -> Array:
        """(n, n_classes), in the order of `classes_`."""
        raw = self._raw(X)
        return softmax(raw) if raw.ndim == 2 else sigmoid(np.column_stack([-raw, raw]))

    def predict(self, X: Any) -> Array:
        """The class with the highest raw score. A tie goes to the first in `classes_`."""
        raw = self._raw(X)
        return self.classes_[raw.argmax(axis=1) if raw.ndim == 2 else (raw > 0).astype(np.intp)]

    @property
    def _n_scores(self) -> int:
        return n_raw_scores(len(self.classes_))
