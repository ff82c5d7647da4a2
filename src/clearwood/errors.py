"""Error and warning types. Each message names the cause and the way out."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any

__all__ = [
    "ClearwoodError",
    "ClearwoodWarning",
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "DivergenceError",
    "ExportError",
    "MissingExtraError",
    "ModelFileError",
    "NotFittedError",
    "ParameterError",
    "UndefinedMetricWarning",
]


class ClearwoodError(ValueError):
    """A mistake that the caller can mend. The command line shows it without a traceback."""


class DataError(ClearwoodError):
    """A file, table or array cannot be used as it is."""


class CellTypeError(DataError, TypeError):
    """A cell holds an object that is no number, text, boolean or date."""


class ParameterError(ClearwoodError):
    """A setting has a value that makes no sense."""


class ModelFileError(ClearwoodError):
    """A model file is damaged, foreign or newer than this release."""


class ExportError(ClearwoodError):
    """A model cannot be written faithfully in the form that was asked for."""


class NotFittedError(ClearwoodError, AttributeError):
    """A model was used before `fit`."""


class MissingExtraError(ClearwoodError, ImportError):
    """An optional library is not installed."""


class DivergenceError(ClearwoodError):
    """Training blew up. `loss_history` holds the losses up to that point."""

    def __init__(self, message: str, loss_history: list[float] | None = None) -> None:
        super().__init__(message)
        self.loss_history = loss_history or []


class ClearwoodWarning(UserWarning):
    """The base of every warning."""


class DataWarning(ClearwoodWarning):
    """The data were usable, but something about them deserves a look."""


class ConvergenceWarning(ClearwoodWarning):
    """Training stopped before it reached its goal."""


class UndefinedMetricWarning(ClearwoodWarning):
    """A figure has no value on these rows."""


@contextmanager
def ignoring(category: type[Warning] = Warning) -> Iterator[None]:
    """Silence warnings for the length of a block.

    `warnings.catch_warnings` puts back the filters that it found, so two threads that overlap
    in it can leave the process silenced for good.
    """
    filters: Any = warnings.filters
    entry = ("ignore", None, category, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # The block may have reset the filters.
            filters.remove(entry)


def with_sklearn_twin(ours: type, name: str) -> type:
    """Our class, made to count as scikit-learn's class `name` too, if that library is loaded."""
    exceptions = sys.modules.get("sklearn.exceptions")
    if exceptions is None:
        return ours
    # Pickle cannot name a class that is made here, so it travels between processes as ours.
    members = {"__reduce__": lambda self: (ours, self.args), "__module__": ours.__module__}
    return type(name, (ours, getattr(exceptions, name)), members)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which comes with the extra {extra!r}. "
            f'In your clone of Clearwood, run: pip install ".[{extra}]"'
        ) from error
