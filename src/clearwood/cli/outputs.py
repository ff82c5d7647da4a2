"""Checks of the files that a command will write, before any work is done."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from clearwood.errors import ParameterError


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse a path, given by its option, that is an input, another output or not writable."""
    taken = [(path, "an input") for path in inputs if path is not None]
    for flag, path in outputs.items():
        if path is None or path.is_char_device() or path.is_fifo():
            continue
        for other, what in taken:
            if _are_one(path, other.expanduser()):
                raise ParameterError(f"{flag} {path} would overwrite {what}. Choose another name.")
        folder = Path(os.path.realpath(path)).parent
        if path.is_dir():
            raise ParameterError(f"{flag} {path} is a folder. Name a file.")
        if not folder.is_dir():
            raise ParameterError(f"{flag} {path}: there is no folder {folder}. Make it first.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ParameterError(f"{flag} {path} is write-protected. Choose another place.")
        taken.append((path, f"the file of {flag}"))


def check_table_output(path: Path | None) -> None:
    """Refuse a name that promises another format than CSV."""
    if path is not None and path.suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise ParameterError(f"The rows are written as CSV. End {str(path)!r} in .csv.")


def _are_one(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)
