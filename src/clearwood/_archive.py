"""The versioned container of model files and checkpoints.

It is a safetensors file. Its metadata hold a JSON document, in which each array is replaced by a
reference to a tensor, and a checksum of both. Reading it runs no code.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from clearwood._files import FilePath, write_atomically
from clearwood.errors import MissingExtraError, ModelFileError

FORMAT_VERSION = 2
MAX_HEADER_BYTES = 100_000_000  # safetensors reads no more.
_REFERENCE = "$array"


def _unchanged(value: Any) -> Any:
    return value


def write(
    path: FilePath, kind: str, content: dict[str, Any], flatten: Callable[[Any], Any] = _unchanged
) -> None:
    """Save dicts, lists, JSON scalars and numeric arrays, nested at will, as a file of a `kind`.

    flatten: turns any other object into those, or else returns it as it is.
    """
    arrays: dict[str, NDArray[Any]] = {}

    def encode(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = str(len(arrays))
            arrays[name] = np.asarray(value, order="C")
            return {_REFERENCE: name}
        if (plain := flatten(value)) is not value:
            return plain
        raise ModelFileError(f"A {type(value).__name__} cannot be stored in a model file.")

    document = json.dumps({"kind": kind, "content": content}, default=encode)
    # One key, because safetensors writes several in any order, and equal models should give
    # equal files.
    header = f"{FORMAT_VERSION} {_checksum(document, arrays)} {document}"
    if len(json.dumps(header)) + 200 * len(arrays) > MAX_HEADER_BYTES:
        raise ModelFileError(
            f"The model's names and categories are over the limit of {MAX_HEADER_BYTES / 1e6:.0f} "
            "MB for a file. Leave out the columns that hold identifiers or free text."
        )
    write_atomically(path, safetensors.numpy.save(arrays, metadata={"clearwood": header}))


def read(path: FilePath, kind: str, revive: Callable[[Any], Any] = _unchanged) -> dict[str, Any]:
    """What `write` saved. Tuples come back as lists. `revive` sees each dict, the inner first."""
    Path(path).open("rb").close()  # For the usual error about a missing file or a folder.
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = (file.metadata() or {})["clearwood"]
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, AttributeError, ValueError):
        raise ModelFileError(
            f"{path} is not a Clearwood model file, or it was cut short. Save or copy it again."
        ) from None
    with reading(path):
        version, _, rest = header.partition(" ")
        if int(version) > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} has format version {version}, and this Clearwood reads up to version "
                f"{FORMAT_VERSION}. Install a newer Clearwood."
            )
        checksum, _, document = rest.partition(" ")
        if checksum != _checksum(document, arrays):
            raise ValueError("its checksum does not match")
        saved = json.loads(
            document,
            object_hook=lambda item: (
                arrays[item[_REFERENCE]] if _REFERENCE in item else revive(item)
            ),
        )
        if saved["kind"] != kind:
            raise ModelFileError(f"{path} holds a saved {saved['kind']}, not a saved {kind}.")
        return dict(saved["content"])


@contextmanager
def reading(path: FilePath) -> Iterator[None]:
    """Report whatever goes wrong while a file's content is taken apart as damage to that file."""
    try:
        yield
    except (ModelFileError, MissingExtraError, MemoryError, OSError):
        raise
    except Exception as error:
        raise ModelFileError(f"{path} is damaged ({error}). Save or copy it again.") from error


def checked_array(value: Any, dtype: type, *shape: int | None) -> NDArray[Any]:
    """An array from a file, once its type and shape are right. None stands for any length."""
    if not (
        isinstance(value, np.ndarray)
        and value.dtype == dtype
        and value.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, value.shape, strict=True))
    ):
        raise ValueError("an array has the wrong type or shape")
    return value


def _checksum(document: str, arrays: dict[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(document.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
