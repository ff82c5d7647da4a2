"""The estimator contract: scikit-learn's conventions, without importing it.

`BaseEstimator` has the settings, and is all that a user's model needs. `TableModel` adds what ours
share: from X and y to encoded `Rows`, and from a fitted model to plain values and back.
`Regressor` and `Classifier` say how its targets are read.
"""

import copy
import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from clearwood._archive import checked_array
from clearwood._checks import suggest
from clearwood._reuse import reused
from clearwood._sklearn import CONFIGURATION, Conventions
from clearwood.derived.setting import requested
from clearwood.description import Description, Section
from clearwood.errors import DataError, NotFittedError, ParameterError, with_sklearn_twin
from clearwood.profile import Profile, affordable_rows
from clearwood.splitting import Splitter
from clearwood.table.encode import Source, encode, learn_schema
from clearwood.table.schema import Category, Schema
from clearwood.table.targets import (
    class_labels,
    class_weights,
    numeric_targets,
    row_weights,
    target_matrix,
    target_names,
    warn_of_other_order,
)

if TYPE_CHECKING:
    from clearwood.forms import Form

Method = TypeVar("Method", bound=Callable[..., Any])


class BaseEstimator(Conventions):
    """Subclass this and write `fit` and `predict` to get a model that every tool accepts.

    `__init__` stores each of its arguments under the same name and does nothing else. What `fit`
    learns goes into attributes that end in an underscore.
    """

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        return {
            parameter.name: parameter.default
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name; if `deep`, those of inner models too, as `inner__setting`."""
        settings = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(settings.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                settings |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings. They take effect at the next `fit`."""
        known = self._defaults()
        for key in sorted(settings, key=len):
            name, _, inner = key.partition("__")
            if name not in known:
                raise ParameterError(
                    f"{type(self).__name__} has no parameter {name!r}. {suggest(name, known)}"
                )
            if inner:
                getattr(self, name).set_params(**{inner: settings[key]})
            else:
                setattr(self, name, settings[key])
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={value.__name__ if inspect.isroutine(value) else repr(value)}"
            for name, default in self._defaults().items()
            if repr(value := getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


def clone(model: Any, **changes: Any) -> Any:
    """An unfitted model with the same settings, but for `changes`."""
    if isinstance(model, type) or inspect.isroutine(model):
        return model
    if hasattr(model, "__sklearn_clone__"):  # Such as a frozen model, which stays fitted.
        own = model.__sklearn_clone__()
        return own.set_params(**changes) if changes else own
    if not hasattr(model, "get_params"):
        return copy.deepcopy(model)
    settings = {name: clone(value) for name, value in model.get_params(deep=False).items()}
    own = type(model)(**{**settings, **changes})
    vars(own).update({name: vars(model)[name] for name in CONFIGURATION if name in vars(model)})
    return own


def all_or_nothing(fit: Method) -> Method:
    """Make `fit` start afresh, and leave the model as it was if it fails or is interrupted."""

    @wraps(fit)
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        before = vars(self)
        self.__dict__ = {name: value for name, value in before.items() if not name.endswith("_")}
        try:
            return fit(self, *arguments, **keywords)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class Rows(NamedTuple):
    """Encoded rows of positive weight.

    X: (n, n_features). y: class numbers or targets, (n,), or (n, n_outputs) for a model that takes
    several outputs. weight: (n,). kept: which of the caller's rows these are; None for all.
    given_splitter: of all the caller's rows; None to split at random.
    """

    X: NDArray[np.float64]
    y: NDArray[Any]
    weight: NDArray[np.float64]
    kept: NDArray[np.intp] | None = None
    given_splitter: Splitter | None = None

    @property
    def splitter(self) -> Splitter:
        """What holds some of these rows out."""
        if self.given_splitter is None:
            return Splitter(len(self.X))
        return self.given_splitter if self.kept is None else self.given_splitter.take(self.kept)

    def take(self, rows: Any) -> "Rows":
        kept = np.arange(len(self.X)) if self.kept is None else self.kept
        return Rows(self.X[rows], self.y[rows], self.weight[rows], kept[rows], self.given_splitter)


class Encoded(NamedTuple):
    """A matrix from `model.encode`, to pass in place of X, so that it is read only once."""

    matrix: NDArray[np.float64]


class TableModel(BaseEstimator):
    """A model that describes itself, through `encode`, `state`, `describe` and `form`.

    Saving, the exports, the explanations and the report use nothing else, and never ask for its
    class. Its `fit` starts with `_training_rows`, which learns the schema.
    """

    _several_outputs: ClassVar[bool] = False
    # The kinds of derived column that it can use, under the setting `derive`.
    _derives: ClassVar[tuple[str, ...]] = ()

    schema_: Schema
    target_names_: list[str]
    n_outputs_: int
    profile_: Profile | None = None  # Of the training columns, for `check`. Format 1 has none.

    @property
    def name(self) -> str:
        """What messages call the model."""
        return type(self).__name__

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self.schema_.named:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(self.schema_.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = self._several_outputs
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = self._several_outputs
        return tags

    def _repr_html_(self) -> str | None:
        """What a notebook shows. For None it shows the plain `repr`."""
        from clearwood._notebook import model_html

        return model_html(self) if self.__sklearn_is_fitted__() else None

    def check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise with_sklearn_twin(NotFittedError, "NotFittedError")(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            )

    def encode(self, X: Any) -> NDArray[np.float64]:
        """New rows as a matrix, which may be the caller's own array: never write to it."""
        self.check_fitted()
        return X.matrix if isinstance(X, Encoded) else encode(self.schema_, X, self.name)

    def describe(self) -> Description:
        """The fitted model in words and tables."""
        self.check_fitted()
        return Description([Section(repr(self))])

    def form(self) -> "Form | None":
        """What the fitted model computes from the encoded matrix; None if no form can say it."""
        return None

    def extra_forms(self) -> "dict[str, Form]":
        """What it gives beside its prediction, by column name, such as an interval's bounds."""
        return {}

    @property
    def innermost(self) -> Any:
        """The model that does the learning: this one, unless it only wraps another."""
        return self

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any = None, splitter: Splitter | None = None
    ) -> Rows:
        """Learn the schema and the target's description. Rows of weight 0 play no part."""
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        source = Source(X)
        request = requested(self, source)
        if splitter is not None and splitter.n_rows != source.shape[0]:
            raise DataError(f"X has {source.shape[0]} rows, but the splitter {splitter.n_rows}.")
        weight = row_weights(sample_weight, source.shape[0])
        kept = None if weight.all() else np.flatnonzero(weight)
        marked = getattr(self, "categorical_features", None)
        texts = request.texts if request else {}
        learn = partial(learn_schema, source, marked, kept, texts)
        self.schema_, matrix = reused(learn, [X, sample_weight], repr(marked), *texts)
        affordable = affordable_rows(len(matrix), matrix.shape[1], getattr(self, "n_estimators", 0))
        self.profile_ = Profile.of(self.schema_, matrix, affordable)
        if self.task == "clustering":
            self.target_names_, self.n_outputs_ = [], 0
            targets = np.empty((len(matrix), 0))
        else:
            given = target_matrix(y, source.shape[0], self._several_outputs)
            self.n_outputs_ = given.shape[1]
            self.target_names_ = target_names(y, self.n_outputs_)
            targets = self._shaped(self._learn_targets(given, kept))
        rows = Rows(matrix, targets, weight if kept is None else weight[kept], kept, splitter)
        if request:
            from clearwood.derived.learning import derive

            add = partial(derive, self, self._derives, rows, request)
            self.schema_, matrix = reused(add, [matrix, y, splitter], self._derives, *request.plain)
        return rows._replace(X=matrix)

    def learn_columns(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        """The first step of `fit` alone, without class weights: for one part of a larger table."""
        return TableModel._training_rows(self, X, y, sample_weight)

    def labelled_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        """Rows as `fit` saw its own: encoded, weighted by class, and none of an unknown class."""
        return self._new_rows(X, y, sample_weight)

    def _new_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        """Labelled rows, encoded as the training rows were. An unknown class becomes -1."""
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        matrix = self.encode(X)
        given = target_matrix(y, len(matrix), self._several_outputs)
        if given.shape[1] != self.n_outputs_:
            raise DataError(f"y has {given.shape[1]} columns, but {self.n_outputs_} in training.")
        weight = row_weights(sample_weight, len(matrix))
        rows = Rows(matrix, self._shaped(self._encode_targets(given)), weight)
        return rows if weight.all() else rows.take(weight > 0)

    def _validation_rows(
        self, X_val: Any, y_val: Any, sample_weight_val: Any = None
    ) -> Rows | None:
        if X_val is None and y_val is None and sample_weight_val is None:
            return None
        if X_val is None or y_val is None:
            raise DataError("Validation rows need both X_val and y_val.")
        try:
            rows = self._new_rows(X_val, y_val, sample_weight_val)
        except DataError as error:
            raise DataError(f"In X_val and y_val: {error}") from None
        if len(rows.X) == 0:
            raise DataError("X_val has no rows. Pass some, or leave it out.")
        if self.task != "classification":
            return rows
        # No model can get a class right that training lacks, so such rows say nothing about it.
        known = (rows.y >= 0).reshape(len(rows.X), -1).any(axis=1)
        if not known.any():
            raise DataError("y_val has none of the classes of y. Use the same labels in both.")
        return rows if known.all() else rows.take(known)

    def _shaped(self, columns: list[NDArray[Any]]) -> NDArray[Any]:
        return np.column_stack(columns) if self._several_outputs else columns[0]

    def _learn_targets(
        self, given: NDArray[Any], kept: NDArray[np.intp] | None
    ) -> list[NDArray[Any]]:
        """The encoded targets of the rows that are `kept`."""
        return self._encode_targets(given if kept is None else given[kept])

    def _encode_targets(self, given: NDArray[Any]) -> list[NDArray[Any]]:
        return [numeric_targets(column) for column in given.T]

    def state(self) -> dict[str, Any]:
        """What `fit` learnt, as plain values, arrays and other models. Subclasses add to it."""
        self.check_fitted()
        return {
            "schema": self.schema_.state(),
            "target_names": self.target_names_,
            "profile": self.profile_ and self.profile_.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Undo `state`. The file may hold anything, so check every array that a kernel reads."""
        self.schema_ = Schema.restore(state["schema"])
        self.target_names_ = [str(name) for name in state["target_names"]]
        self.n_outputs_ = len(self.target_names_)
        if (profile := state.get("profile")) is not None:
            self.profile_ = Profile.restore(profile, self.schema_)


class Regressor(TableModel):
    """A model of numeric targets."""

    task = "regression"

    def predict(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 for a perfect fit, 0 for always giving the mean."""
        from clearwood.metrics import r2_score

        warn_of_other_order(X, y=y)
        return r2_score(y, self.predict(X), sample_weight=sample_weight)


class Classifier(TableModel):
    """A model of class labels. With several outputs, `classes_` is a list with an array each.

    positive_: the class of interest. It is the rarer of two, unless `train` was given another.
    """

    task = "classification"

    classes_: Any
    positive_: Any = None
    positive_is_given_: bool = False
    class_factors_: list[NDArray[np.float64]] | None = None  # From `class_weight`, for each output.

    @property
    def class_lists(self) -> list[NDArray[Any]]:
        return self.classes_ if self.n_outputs_ > 1 else [self.classes_]

    @property
    def n_classes_(self) -> int | list[int]:
        counts = [len(classes) for classes in self.class_lists]
        return counts if self.n_outputs_ > 1 else counts[0]

    def predict_proba(self, X: Any) -> Any:
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class. A tie goes to the first in `classes_`."""
        probabilities = self.predict_proba(X)
        per_output = probabilities if self.n_outputs_ > 1 else [probabilities]
        return self._labels([shares.argmax(axis=1) for shares in per_output])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of rows that are predicted rightly, in all their outputs."""
        from clearwood.metrics import accuracy

        warn_of_other_order(X, y=y)
        return accuracy(y, self.predict(X), sample_weight=sample_weight)

    def _labels(self, codes: list[NDArray[Any]]) -> NDArray[Any]:
        """Class numbers, an array for each output, as the user's labels."""
        labels = [classes[code] for classes, code in zip(self.class_lists, codes, strict=True)]
        if len({column.dtype for column in labels}) > 1:
            labels = [column.astype(object) for column in labels]
        return np.column_stack(labels) if self.n_outputs_ > 1 else labels[0]

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any = None, splitter: Splitter | None = None
    ) -> Rows:
        rows = super()._training_rows(X, y, sample_weight, splitter)
        self.class_factors_ = self._class_factors(rows)
        return self._with_class_weights(rows)

    def _validation_rows(
        self, X_val: Any, y_val: Any, sample_weight_val: Any = None
    ) -> Rows | None:
        rows = super()._validation_rows(X_val, y_val, sample_weight_val)
        return rows and self._with_class_weights(rows)

    def labelled_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        rows = self._new_rows(X, y, sample_weight)
        rows = rows.take((rows.y >= 0).reshape(len(rows.X), self.n_outputs_).all(axis=1))
        return self._with_class_weights(rows) if len(rows.X) else rows

    def _class_factors(self, rows: Rows) -> list[NDArray[np.float64]] | None:
        class_weight = getattr(self, "class_weight", None)
        if class_weight is None:
            return None
        each = class_weight if isinstance(class_weight, list) else [class_weight] * self.n_outputs_
        if len(each) != self.n_outputs_:
            raise ParameterError("As a list, class_weight needs one entry for each output.")
        outputs = rows.y.reshape(len(rows.y), -1).T
        return [
            1.0 * class_weights(setting, classes, np.bincount(codes, rows.weight, len(classes)))
            for setting, classes, codes in zip(each, self.class_lists, outputs, strict=True)
        ]

    def _with_class_weights(self, rows: Rows) -> Rows:
        """A class weighs what it did in training. A model of format 1 goes by these rows."""
        factors = self.class_factors_ or self._class_factors(rows)
        if factors is None:
            return rows
        weight = rows.weight.copy()
        for factor, codes in zip(factors, rows.y.reshape(len(weight), -1).T, strict=True):
            weight *= np.where(codes >= 0, factor[codes], 1)
        if not weight.any():
            raise ParameterError("class_weight is zero for every class, so no row is left.")
        rows = rows._replace(weight=weight)
        return rows if weight.all() else rows.take(weight > 0)

    def _learn_targets(
        self, given: NDArray[Any], kept: NDArray[np.intp] | None
    ) -> list[NDArray[Any]]:
        """A class stays even if none of its rows is kept. An ensemble counts on its column."""
        try:
            classes, codes = zip(*map(class_labels, given.T), strict=True)
        except DataError:
            if kept is None:
                raise
            return self._learn_targets(given[kept], None)  # A row of no weight may have no label.
        self.classes_ = list(classes) if self.n_outputs_ > 1 else classes[0]
        found = [each if kept is None else each[kept] for each in codes]
        if self.n_outputs_ == 1 and len(self.classes_) == 2:
            self.positive_ = self.classes_.tolist()[int(found[0].mean() <= 0.5)]
        return found

    def _encode_targets(self, given: NDArray[Any]) -> list[NDArray[Any]]:
        columns = []
        for known, (found, codes) in zip(self.class_lists, map(class_labels, given.T), strict=True):
            position = {label: code for code, label in enumerate(known.tolist())}
            recoded = [position.get(label, -1) for label in found.tolist()]
            columns.append(np.array(recoded, dtype=np.intp)[codes])
        return columns

    def state(self) -> dict[str, Any]:
        state = super().state()
        state["classes"] = [
            {"labels": each.tolist(), "dtype": "U" if each.dtype.kind in "UT" else each.dtype.name}
            for each in self.class_lists
        ]
        state["class_factors"] = self.class_factors_
        return state | {"positive": self.positive_, "positive_is_given": self.positive_is_given_}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        classes = []
        for saved in state["classes"]:
            labels = saved["labels"]
            if not labels or not all(isinstance(label, Category) for label in labels):
                raise ValueError("its classes are no labels")
            if saved["dtype"] != "U" and np.dtype(saved["dtype"]).kind not in "biufO":
                raise ValueError("its classes have an unknown type")
            classes.append(np.array(labels, dtype=saved["dtype"]))
        if not classes or len(classes) != self.n_outputs_:
            raise ValueError("its classes do not match its outputs")
        self.classes_ = classes if self.n_outputs_ > 1 else classes[0]
        if (positive := state.get("positive")) is not None:  # Format 1 has none.
            if positive not in classes[0].tolist():
                raise ValueError("its class of interest is none of its classes")
            self.positive_, self.positive_is_given_ = positive, bool(state["positive_is_given"])
        factors = state.get("class_factors")
        self.class_factors_ = factors and [
            checked_array(own, np.float64, len(known))
            for own, known in zip(factors, classes, strict=True)
        ]
