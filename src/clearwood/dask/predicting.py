"""Lazy predictions, partition by partition."""

import pickle
from typing import Any

import cloudpickle
import dask
import numpy as np

from clearwood.base import TableModel
from clearwood.dask.dataset import portable
from clearwood.dask.partitions import by_rows, is_array
from clearwood.errors import ParameterError


def predict(model: Any, X: Any) -> Any:
    """`model.predict`, lazily: a Dask array for an array, and for a frame a series with its index.

    With several outputs, it is a frame with a column for each.
    """
    return _lazily(model, "predict", X)


def predict_proba(model: Any, X: Any) -> Any:
    """`model.predict_proba`, lazily: a Dask array or frame with a column for each class."""
    return _lazily(model, "predict_proba", X)


def _lazily(model: Any, method: str, X: Any) -> Any:
    if not (isinstance(model, TableModel) and hasattr(model, method)):
        raise ParameterError(f"{type(model).__name__} is no model of Clearwood's with {method}.")
    model.check_fitted()
    if method == "predict_proba" and model.n_outputs_ > 1:
        raise ParameterError("On a cluster, predict_proba takes a model with one output.")
    X = by_rows("X", X)
    # One task holds the model, so that it is sent to each worker once.
    pickled = cloudpickle.dumps(portable(model))
    shared = dask.delayed(pickled, pure=True)
    # Predicting no rows gives the type of the result, and finds a lacking column at once.
    no_rows = _no_rows(X)
    meta = _apply(no_rows, pickled, method)
    if not is_array(X):
        return X.map_partitions(_apply, shared, method, meta=meta)
    if meta.ndim == 1:
        return X.map_blocks(_apply, shared, method, drop_axis=1, meta=meta)
    return X.map_blocks(_apply, shared, method, chunks=(X.chunks[0], meta.shape[1:]), meta=meta)


def _no_rows(X: Any) -> Any:
    if is_array(X):
        return np.empty((0, X.shape[1]), X.dtype)
    from dask.dataframe.utils import make_meta

    return make_meta(X)


def _apply(X: Any, pickled: bytes, method: str) -> Any:
    model = pickle.loads(pickled)
    values = getattr(model, method)(X)
    if not hasattr(X, "iloc"):
        return values
    import pandas as pd

    if values.ndim == 1:
        dtype = pd.Series(model.classes_).dtype if model.task == "classification" else None
        return pd.Series(values, X.index, dtype, name="prediction")
    names = model.classes_ if method == "predict_proba" else model.target_names_
    return pd.DataFrame(values, X.index, names)
