"""Saving a fitted model to one file, and loading it without running any code."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

import clearwood
from clearwood import _archive
from clearwood._files import FilePath
from clearwood.base import TableModel
from clearwood.errors import ModelFileError, ParameterError


@dataclass(frozen=True, repr=False)
class UnsavedFunction:
    """Stands in for a user's function, of which a model file keeps only the name."""

    name: str

    def __call__(self, *_: Any) -> NoReturn:
        raise ParameterError(
            f"This needs your function {self.name!r}, and a model file keeps only its name. "
            "Hand it to the loaded model with set_params."
        )

    def __repr__(self) -> str:
        return self.name


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model, with its settings and schema. A failure leaves an old file intact."""
    name = type(model).__name__
    if _model_class(name) is not type(model):
        raise ModelFileError(
            f"Only Clearwood's own estimators can be saved, and {name} is not one of them: "
            "loading it would need your code."
        )
    settings = {key: _plain(value) for key, value in model.get_params(deep=False).items()}
    _archive.write(path, "model", {"class": name, "settings": settings, "state": model._state()})


def load(path: FilePath) -> Any:
    """The model that `save` wrote to `path`."""
    content = _archive.read(path, "model")
    with _archive.reading(path):
        model_class = _model_class(content["class"])
        if model_class is None:
            raise ModelFileError(
                f"{path} holds a {content['class']!r}, which this Clearwood does not have. "
                "Install a newer Clearwood."
            )
        model = model_class(**{key: _setting(value) for key, value in content["settings"].items()})
        model._restore(content["state"])
    return model


def _model_class(name: str) -> type[TableModel] | None:
    found = getattr(clearwood, name) if name in dir(clearwood) else None
    return found if isinstance(found, type) and issubclass(found, TableModel) else None


def _plain(value: Any) -> Any:
    """A setting as JSON. What JSON lacks becomes an object whose one key says what it was."""
    if isinstance(value, Mapping):
        return {"dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [_plain(item) for item in value]}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # Its state has moved on since the fit, so it would repeat nothing.
    if callable(value):
        return {"function": getattr(value, "__name__", repr(value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value
    if np.iterable(value) and not isinstance(value, str):
        items = np.asarray(value) if hasattr(value, "columns") else value
        return [_plain(item) for item in items]
    return value


def _setting(plain: Any) -> Any:
    match plain:
        case {"dict": pairs}:
            return {_setting(key): _setting(item) for key, item in pairs}
        case {"tuple": items}:
            return tuple(map(_setting, items))
        case {"function": name}:
            return UnsavedFunction(str(name))
        case list():
            return [_setting(item) for item in plain]
    return plain
