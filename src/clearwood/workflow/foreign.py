"""Any estimator with `fit` and `predict`, dressed as one of ours, so that every tool takes it.

The estimator gets the table as a data frame. If its `fit` refuses that, as most do where there are
categories, dates or gaps, it gets a matrix of numbers: one-hot columns, and the mean in each gap.
"""

import inspect
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood.base import Classifier, Regressor, TableModel, all_or_nothing, clone
from clearwood.description import Description, Section
from clearwood.errors import ClearwoodError
from clearwood.metrics.answers import positions, probabilities_of
from clearwood.model_selection import weight_argument
from clearwood.models.design import Design
from clearwood.splitting import Splitter
from clearwood.table.schema import UNSEEN, Column


class Foreign(TableModel):
    """`estimator_` is the fitted copy of `estimator`. What it has learnt can be read here too."""

    estimator_: Any

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __getattr__(self, name: str) -> Any:
        is_learnt = name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self)
        if not is_learnt or hasattr(type(self), name):  # A property of ours has declined.
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.estimator_, name)

    def __repr__(self) -> str:
        is_plain = type(self.estimator).__repr__ is object.__repr__
        return f"{self.name}()" if is_plain else " ".join(repr(self.estimator).split())

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """The estimator's, for each of the table's columns."""
        own = np.asarray(self.estimator_.feature_importances_, float)
        if not self.takes_frame_:
            return self.design_.shares_by_column(own)
        if len(own) != self.n_features_in_:
            raise AttributeError("feature_importances_")
        return own

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, splitter: Splitter | None = None
    ) -> Self:
        rows = self._training_rows(X, y, sample_weight, splitter)
        targets = self.classes_[rows.y] if self.task == "classification" else rows.y
        options: dict[str, Any] = {}
        if sample_weight is not None:
            options[weight_argument(self.estimator)] = rows.weight
        if "splitter" in inspect.signature(self.estimator.fit).parameters:
            options["splitter"] = rows.splitter
        self.design_ = Design.learn(self.schema_, rows.X, rows.weight)
        self.usual_ = [
            np.bincount(values[~np.isnan(values)].astype(np.intp)).argmax()
            if column.is_categorical
            else mean
            for column, values, mean in zip(
                self.schema_.columns, rows.X.T, self.design_.means, strict=True
            )
        ]
        errors: list[str] = []
        for self.takes_frame_ in (True, False):
            self.estimator_ = clone(self.estimator)
            try:
                self.estimator_.fit(self._input(rows.X), targets, **options)
                return self
            except Exception as error:  # Every library has errors of its own.
                errors.append(f"{type(error).__name__}: {error}")
                cause = error
        told = "\nGiven a matrix of numbers: ".join(dict.fromkeys(errors))
        raise ClearwoodError(f"{self.name} could not be fitted. {told}") from cause

    def predict(self, X: Any) -> NDArray[Any]:
        given = self._input(self.encode(X))
        return np.asarray(self.estimator_.predict(given)).reshape(len(given))

    def describe(self) -> Description:
        self.check_fitted()
        given = (
            "the table as a data frame"
            if self.takes_frame_
            else "numbers: a column of 0 and 1 for each category, and the mean in each gap"
        )
        return Description([Section(f"{self.name} is not one of Clearwood's. It gets {given}.")])

    def _input(self, matrix: NDArray[np.float64]) -> Any:
        if not self.takes_frame_:
            return np.array(self.design_.matrix(matrix))
        columns = {
            column.name: _decoded(column, values, usual)
            for column, values, usual in zip(
                self.schema_.columns, matrix.T, self.usual_, strict=True
            )
        }
        if find_spec("pandas") is None:
            return pl.DataFrame({name: values.tolist() for name, values in columns.items()})
        import pandas

        return pandas.DataFrame(columns)


class ForeignRegressor(Foreign, Regressor):
    """A foreign estimator of a quantity."""


class ForeignClassifier(Foreign, Classifier):
    """A foreign estimator of classes."""

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """In the order of `classes_`, whatever the estimator's own order is."""
        given = probabilities_of(self.estimator_, self._input(self.encode(X)))
        if given is None:
            raise NotImplementedError(f"{self.name} gives no probabilities.")
        return given[
            :,
            positions(
                self.classes_, np.asarray(getattr(self.estimator_, "classes_", self.classes_))
            ),
        ]


def _decoded(column: Column, values: NDArray[np.float64], usual: Any) -> NDArray[Any]:
    """An encoded column as the table had it. What training never showed becomes the usual value."""
    is_new = np.isnan(values) & (not column.has_missing)
    if column.is_categorical:
        codes = np.where(is_new | (values == UNSEEN), usual, np.nan_to_num(values, nan=-1))
        if column.kind == "boolean" and not column.has_missing:
            return np.array(column.categories)[codes.astype(np.intp)]
        return np.array([*column.categories, None], object)[codes.astype(np.intp)]
    values = np.where(is_new, usual, values)
    return (values * 1e6).round().astype("datetime64[us]") if column.kind == "date" else values
