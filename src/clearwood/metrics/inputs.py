"""What every metric does first: check its arguments and turn them into arrays."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.errors import DataError, UndefinedMetricWarning
from clearwood.table.cells import Cells, cells_of
from clearwood.table.targets import row_weights

Array = NDArray[Any]


def columns(values: Any, name: str) -> Array:
    """The values as they were given, in shape (n_rows, n_columns)."""
    # As objects, or NumPy would turn [1, "1"] into two equal strings.
    array = np.array(values, dtype=object) if isinstance(values, list | tuple) else values
    array = np.asarray(array)
    if array.ndim not in (1, 2) or array.size == 0:
        raise DataError(
            f"{name} must hold a value for each of 1 or more rows, but its shape is {array.shape}."
        )
    return array.reshape(len(array), -1)


def one_column(values: Any, name: str) -> Array:
    array = columns(values, name)
    if array.shape[1] > 1:
        raise DataError(f"{name} has {array.shape[1]} columns, and this metric takes one.")
    return array[:, 0]


def shares(sample_weight: Any, **arrays: Array) -> Array:
    """Each row's share of the total weight, once the arrays are known to be equally long."""
    (first, rows), *others = arrays.items()
    for name, array in others:
        if len(array) != len(rows):
            raise DataError(
                f"{first} has {len(rows)} rows, but {name} has {len(array)}. "
                "They must be equally long."
            )
    weight = row_weights(sample_weight, len(rows))
    return weight / weight.sum()


def paired(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
    """Truth and prediction, both (n_rows, n_outputs), and each row's share."""
    truth, predicted = columns(y_true, "y_true"), columns(y_pred, "y_pred")
    share = shares(sample_weight, y_true=truth, y_pred=predicted)
    if truth.shape != predicted.shape:
        raise DataError(f"y_true has {truth.shape[1]} columns, but y_pred {predicted.shape[1]}.")
    return truth, predicted, share


def numbers(array: Array, name: str) -> Array:
    """As float64, in which small integer types do not wrap around."""
    cells = cells_of(array.ravel(), name)
    if cells.kind not in ("number", "boolean"):
        raise DataError(f"{name} must hold numbers, but it holds {array.ravel().tolist()[0]!r}.")
    values = np.array([*cells.levels, np.nan])[cells.values] if cells.is_coded else cells.values
    values = values.astype(np.float64, copy=False).reshape(array.shape)
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0, 0]
        raise DataError(
            f"{name} is missing or infinite in row {row} (counting from 0). Leave such rows out."
        )
    return values


def coded(**arrays: Array) -> tuple[list[Any], list[Array]]:
    """The sorted classes of all the arrays together, and each array as positions among them."""
    distinct = {name: distinct_values(array, name) for name, array in arrays.items()}
    found = {}
    for name, cells in distinct.items():
        found[name] = [cells.levels[code] for code in np.flatnonzero(np.bincount(cells.values))]
        if arrays[name].dtype.kind in "Mm" or any(
            isinstance(label, float) for label in found[name]
        ):
            raise DataError(
                f"{name} holds continuous values, and this metric needs classes. Pass labels and "
                "not probabilities, or use a metric for regression."
            )
    if len({isinstance(classes[0], str) for classes in found.values()}) > 1:
        held = " but ".join(f"{name} holds {classes[0]!r}" for name, classes in found.items())
        raise DataError(f"Text never equals a number: {held}. Use one type of label in both.")
    labels = sorted({label for classes in found.values() for label in classes})
    position = {label: code for code, label in enumerate(labels)}
    return labels, [
        np.array([position.get(level, -1) for level in cells.levels])[cells.values]
        for cells in distinct.values()
    ]


def groups(values: Any, name: str) -> Array:
    """A number from 0 up for each distinct value."""
    return distinct_values(one_column(values, name), name).values


def distinct_values(column: Array, name: str) -> Cells:
    cells = cells_of(column, name).coded()
    if cells.missing.any():
        raise DataError(
            f"{name} is missing in row {np.argmax(cells.missing)} (counting from 0). "
            "Leave such rows out, or give them a value of their own."
        )
    return cells


def undefined(message: str) -> None:
    warnings.warn(message, UndefinedMetricWarning, stacklevel=3)
