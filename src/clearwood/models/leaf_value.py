"""A user's `leaf_value`, between the user's labels and the engine's arrays."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats
from clearwood.errors import ClearwoodError, ParameterError
from clearwood.tree.local_rows import LeafValue


def checked_leaf_value(model: Any, n_classes: int) -> LeafValue | None:
    """The model's function as the engine calls it: once for each output, its result checked."""
    function = model.leaf_value
    if function is None:
        return None
    if not callable(function):
        raise ParameterError(f"leaf_value must be a function of (y, weight), not {function!r}.")
    subject = f"The leaf_value {getattr(function, '__name__', function)!r}"

    def call(targets: NDArray[Any], weight: Floats) -> Any:
        try:
            return function(targets.copy(), weight.copy())
        except ClearwoodError:
            raise
        except Exception as error:
            raise ParameterError(f"{subject} raised {error!r} on {len(targets)} row(s).") from error

    def refuse(result: Any, wanted: str) -> ParameterError:
        shown = "NaN" if isinstance(result, Real) and np.isnan(float(result)) else repr(result)
        return ParameterError(f"{subject} returned {shown}. It must return {wanted}.")

    def number(targets: Floats, weight: Floats) -> float:
        result = call(targets, weight)
        array = np.asarray(result)
        if array.size != 1 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise refuse(result, "one finite number")
        return float(array.item())

    def shares(codes: NDArray[Any], weight: Floats, classes: NDArray[Any]) -> Floats:
        result = call(classes[codes], weight)
        array = np.asarray(result)
        if array.ndim == 0:
            array = np.array([label == result for label in classes.tolist()])
        is_vector = array.shape == classes.shape and array.dtype.kind in "biuf"
        if not (is_vector and array.min() >= 0 and 0 < array.sum() < np.inf):
            raise refuse(
                result, f"one of the classes {classes.tolist()}, or a probability for each"
            )
        return np.pad(array / array.sum(), (0, n_classes - len(classes)))

    def value(y: NDArray[Any], weight: Floats) -> Floats:
        if not n_classes:
            return np.array([number(column, weight) for column in y.T])
        outputs = zip(y.T, model.class_lists, strict=True)
        return np.concatenate([shares(codes, weight, classes) for codes, classes in outputs])

    return value
