"""Permutation importance (Breiman 2001): how much worse a model does when a column is shuffled."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number, random_generator
from clearwood._text import tabulate
from clearwood.base import TableModel
from clearwood.errors import DataError, ParameterError
from clearwood.model_selection import METRICS, count_rows, task_of
from clearwood.models.tree_model import TreeModel

Order = NDArray[np.intp]
# Predicts with one column, given by its position, in another order of rows.
Shuffled = Callable[[int, Order], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Importances:
    """importances: (n_features, n_repeats), by how much each shuffle made `score` worse."""

    features: list[str]
    importances: NDArray[np.float64]
    metric: str
    score: float

    @property
    def importances_mean(self) -> NDArray[np.float64]:
        return self.importances.mean(axis=1)

    @property
    def importances_std(self) -> NDArray[np.float64]:
        return self.importances.std(axis=1)

    def __repr__(self) -> str:
        mean, spread = self.importances_mean, self.importances_std
        rows = [
            (self.features[index], f"{mean[index]:z.4f}", f"± {spread[index]:.4f}")
            for index in np.argsort(-mean, kind="stable")
        ]
        table = tabulate([("Column", "Worse by", ""), *rows])
        return f"{self.metric} is {self.score:.4f}. With one column shuffled:\n{table}"


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 5,
    metric: Callable[..., float] | None = None,
    sample_weight: Any = None,
    seed: Any = 0,
) -> Importances:
    """Shuffle each column in turn, and score anything that has `predict`. Pass unseen rows.

    metric: a function of (y_true, y_pred); by default accuracy or R². It may be an error, too.
    """
    check_number("n_repeats", n_repeats, at_least=1, whole=True)
    if not hasattr(model, "predict"):
        raise ParameterError(f"A {type(model).__name__} has no predict. Pass a fitted model.")
    measure = metric or METRICS.get(task_of(model, y))
    if measure is None:
        raise ParameterError("To score a clustering, pass metric=metrics.adjusted_rand_index.")
    n_rows = count_rows(X, y)
    if n_rows < 2:
        raise DataError(f"Shuffling needs two rows or more, but X has {n_rows}.")
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    names, shuffled = (_encoded_once if isinstance(model, TableModel) else _as_given)(model, X)

    score = measure(y, shuffled(0, np.arange(n_rows)), **weights)
    # Worse means further from a perfect prediction's score, whichever way the metric points.
    perfect = measure(y, y, **weights)
    used = np.unique(model.tree_.feature) if isinstance(model, TreeModel) else range(len(names))
    generator, importances = random_generator(seed), np.zeros((len(names), n_repeats))
    for repeat in range(n_repeats):
        order = generator.permutation(n_rows)
        for index in (int(index) for index in used if index >= 0):
            after = measure(y, shuffled(index, order), **weights)
            importances[index, repeat] = abs(after - perfect) - abs(score - perfect)
    return Importances(names, importances, getattr(measure, "__name__", "score"), float(score))


def on_encoded(model: TableModel) -> Any:
    """A twin of the model that predicts from the matrix which `model.encode` gives."""
    twin = copy.copy(model)
    vars(twin)["encode"] = lambda encoded: encoded
    return twin


def _encoded_once(model: TableModel, X: Any) -> tuple[list[str], Shuffled]:
    """Reading text and dates takes longer than predicting, so it is not done for each shuffle."""
    return model.schema_.names, _as_given(on_encoded(model), model.encode(X))[1]


def _as_given(model: Any, X: Any) -> tuple[list[str], Shuffled]:
    if isinstance(X, np.ndarray | list | tuple):
        array = np.array(X, dtype=None if isinstance(X, np.ndarray) else object, order="C")
        if array.ndim != 2:
            raise DataError(f"X must be a table of rows and columns, not of shape {array.shape}.")

        def of_array(index: int, order: Order) -> Any:
            original = array[:, index].copy()
            array[:, index] = original[order]
            predicted = np.array(
                model.predict(array if isinstance(X, np.ndarray) else array.tolist())
            )
            array[:, index] = original
            return predicted

        return [f"x{index}" for index in range(array.shape[1])], of_array

    import narwhals

    frame = narwhals.from_native(X.frame if hasattr(type(X), "read_as") else X, eager_only=True)

    def of_frame(index: int, order: Order) -> Any:
        return model.predict(frame.with_columns(frame[:, index][order]).to_native())

    return [str(name) for name in frame.columns], of_frame
