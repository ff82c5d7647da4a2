"""Saving a fitted model to one file, and loading it without running any code."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

import clearwood
from clearwood import _archive, families
from clearwood._files import FilePath
from clearwood.base import TableModel
from clearwood.errors import ModelFileError, ParameterError

_NESTED = "$model"  # The key under which a model stands in the state or settings of another.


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
    _archive.write(path, "model", _fitted(model), _nested)


def load(path: FilePath) -> Any:
    """The model that `save` wrote to `path`."""

    def revive(item: dict[str, Any]) -> Any:
        return _build(item[_NESTED], path) if _NESTED in item else item

    content = _archive.read(path, "model", revive)
    with _archive.reading(path):
        if "state" not in content:
            raise ValueError("it holds no fitted model")
        return _build(content, path)


def _unfitted(model: Any) -> dict[str, Any]:
    """A model's class and settings. A registered class is found again through its family."""
    name, family = type(model).__name__, families.of(model)
    if _own_class(name) is type(model):
        origin = {}
    elif family is not None and family.has(type(model)):
        origin = {"family": family.name}
    else:
        shown = model.name if isinstance(model, TableModel) else name
        raise ModelFileError(
            f"Only Clearwood's own estimators can be saved, and {shown} is not one of them: "
            "loading it would need its code. Keep it with pickle. A subclass of Clearwood's "
            "Classifier or Regressor can be saved once it is given to families.register."
        )
    settings = {key: _plain(value) for key, value in model.get_params(deep=False).items()}
    return {"class": name, **origin, "settings": settings}


def _fitted(model: Any) -> dict[str, Any]:
    return _unfitted(model) | {"state": model.state()}


def _nested(value: object) -> object:
    """A fitted model inside another's state. The archive refuses whatever else it cannot store."""
    return {_NESTED: _fitted(value)} if hasattr(value, "get_params") else value


def _build(saved: dict[str, Any], path: FilePath) -> Any:
    """A model from what `_fitted` or `_unfitted` gave."""
    name = saved["class"]
    if "family" in saved:
        model_class = _registered_class(saved["family"], name)
        way_out = f"is not registered. Call families.register for {saved['family']!r} first"
    else:
        model_class = _own_class(name)
        way_out = "this Clearwood does not have. Install a newer Clearwood"
    if model_class is None:
        raise ModelFileError(f"{path} holds a {name!r}, which {way_out}.")
    model = model_class(**{key: _setting(value) for key, value in saved["settings"].items()})
    if "state" in saved:
        model.restore(saved["state"])
    return model


def _own_class(name: str) -> type[TableModel] | None:
    found = getattr(clearwood, name) if name in dir(clearwood) else None
    return found if isinstance(found, type) and issubclass(found, TableModel) else None


def _registered_class(family: str, name: str) -> type[TableModel] | None:
    members = families.get(family).classes() if family in families.names() else []
    return next((kind for kind in members if kind.__name__ == name), None)


def _plain(value: Any) -> Any:
    """A setting as JSON. What JSON lacks becomes an object whose one key says what it was."""
    if isinstance(value, Mapping):
        return {"dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [_plain(item) for item in value]}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # Its state has moved on since the fit, so it would repeat nothing.
    if hasattr(value, "get_params") and not isinstance(value, type):
        return {_NESTED: _unfitted(value)}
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
