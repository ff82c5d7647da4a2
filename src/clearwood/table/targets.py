"""Labels, numeric targets and row weights, checked and turned into arrays."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood.errors import DataError, DataWarning, ParameterError, with_sklearn_twin
from clearwood.table.cells import Cells, cells_of
from clearwood.table.limits import check_classes


def target_matrix(y: Any, n_rows: int, several_outputs: bool) -> NDArray[Any]:
    """`y` as an array of shape (n_rows, n_outputs), with its values as they were given."""
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None.")
    values = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise DataError(f"y must hold a target for each row, but its shape is {values.shape}.")
    if len(values) != n_rows:
        raise DataError(f"X has {n_rows} rows, but y has {len(values)}. They must be equally long.")
    if values.ndim == 2 and not several_outputs:
        if values.shape[1] > 1:
            raise DataError(f"This model takes one target column, but y has {values.shape[1]}.")
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Its one column is used.",
            with_sklearn_twin(DataWarning, "DataConversionWarning"),
            stacklevel=2,
        )
    return values[:, None] if values.ndim == 1 else values


def warn_of_other_order(X: Any, **others: Any) -> None:
    """Warn of a pandas y, or the like, that has the rows of X in another order."""
    for name, other in others.items():
        if not (hasattr(X, "iloc") and hasattr(other, "iloc")) or X.index.equals(other.index):
            continue
        if len(X) == len(other) and set(X.index) == set(other.index):
            warnings.warn(
                f"The indexes of X and {name} hold the same labels in different orders, but rows "
                f"are paired by position. To pair them by label, pass {name}.loc[X.index].",
                DataWarning,
                stacklevel=2,
            )


def class_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes of one target column, and each row's position among them."""
    cells = _complete(labels)
    if cells.is_coded:
        levels = np.array(cells.levels, dtype=labels.dtype if cells.kind == "category" else bool)
        present = np.flatnonzero(np.bincount(cells.values))
        check_classes(len(present))
        order = present[np.argsort(levels[present])]
        position = np.zeros(len(levels), np.intp)
        position[order] = np.arange(len(order))
        return levels[order], position[cells.values]
    if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 256:
        is_present = np.bincount(labels.astype(np.intp)) > 0  # Counting is faster than sorting.
        return np.flatnonzero(is_present).astype(labels.dtype), (is_present.cumsum() - 1)[labels]
    classes = np.unique(cells.values)
    if cells.kind == "date" or (classes % 1).any():
        raise DataError(
            "Unknown label type: y holds continuous values, and a classifier needs classes. "
            "Use a regressor, or pass the labels as text."
        )
    check_classes(len(classes))
    return classes, np.searchsorted(classes, cells.values)


def numeric_targets(targets: NDArray[Any]) -> NDArray[np.float64]:
    """One target column as numbers."""
    cells = _complete(targets)
    if cells.kind == "boolean":
        return np.array(cells.levels, dtype=np.float64)[cells.values]
    if cells.kind != "number":
        raise DataError(
            f"A regressor needs numbers in y, but it holds {targets[:1].tolist()[0]!r}. "
            "Convert them, or use a classifier."
        )
    values = np.ascontiguousarray(cells.values, dtype=np.float64)
    if len(values) and max(values.max(), -values.min()) > 1e100:
        raise DataError("y holds values beyond 1e100, whose squares cannot be summed. Rescale it.")
    return values


def row_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    """A weight of 0 or more for each row; 1 if none are given."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weight = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError):
        raise DataError("sample_weight must hold numbers.") from None
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise DataError(f"There are {n_rows} rows, but sample_weight has shape {weight.shape}.")
    bad = ~((weight >= 0) & (weight < 1e100))
    if bad.any():
        raise DataError(
            f"sample_weight is {weight[bad][0]} in row {np.argmax(bad)} (counting from 0). "
            "Weights must be 0 or more, and below 1e100."
        )
    if n_rows and not weight.any():
        raise DataError("Every weight in sample_weight is zero, so no row is left.")
    return weight


def class_weights(setting: Any, classes: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
    """The factor that a `class_weight` setting gives each class, which weighs `totals`."""
    if isinstance(setting, str) and setting == "balanced":
        return totals.sum() / (len(classes) * np.where(totals > 0, totals, 1))
    if not isinstance(setting, Mapping):
        raise ParameterError(
            f"class_weight must be None, 'balanced' or a dict of class to weight, not {setting!r}."
        )
    labels = classes.tolist()
    # A class that one fold lacks is no mistake, provided that the fold's own classes are named.
    strangers = [label for label in setting if label not in labels]
    if strangers and any(label not in setting for label in labels):
        raise ParameterError(f"class_weight names {strangers[0]!r}, but the classes are {labels}.")
    for label, weight in setting.items():
        check_number(f"class_weight[{label!r}]", weight, at_least=0)
    return np.array([setting.get(label, 1.0) for label in labels])


def target_names(y: Any, n_outputs: int) -> list[str]:
    """The names that the columns of `y` came with, or else "y"."""
    names = getattr(y, "column_names", getattr(y, "columns", [getattr(y, "name", None)]))
    if len(names) == n_outputs and all(isinstance(name, str) and name for name in names):
        return list(names)
    return ["y"] if n_outputs == 1 else [f"y{output}" for output in range(n_outputs)]


def _complete(values: NDArray[Any]) -> Cells:
    cells = cells_of(values, "y")
    bad = cells.missing if cells.is_coded else ~np.isfinite(cells.values)
    if bad.any():
        what = "missing (NaN or empty)" if cells.missing[np.argmax(bad)] else "infinity"
        raise DataError(
            f"y is {what} in row {np.argmax(bad)} (counting from 0); {bad.sum()} row(s) have no "
            "usable target. Leave those rows out, or fill them in."
        )
    return cells
