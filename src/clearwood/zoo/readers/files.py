"""The files in folders and zips, behind one interface."""

import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from clearwood._text import printable
from clearwood.errors import DataError, DataWarning, ParameterError
from clearwood.zoo.common.folder import CHECKPOINT_FILE

MAX_BYTES = 2**32  # Of a data set's arrays in memory.
# What opening and reading a damaged file, or one in a damaged or locked zip, can raise.
READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)

_SPLITS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing", "t10k"),
}
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini")
_NAME_IS_UTF8 = 1 << 11  # A flag of a zip's entry: APPNOTE.TXT, section 4.4.4.


@dataclass(frozen=True)
class File:
    """`path` lies within the folder or zip, and `name` is what a message should call it."""

    path: PurePosixPath
    name: str
    open: Callable[[], IO[bytes]]


@contextmanager
def files_in(sources: Sequence[Any]) -> Iterator[list[File]]:
    """Each given file, and each file in the given folders and zips, in the order of their paths.

    Hidden files, those that an operating system adds, and folders of earlier runs are left out.
    """
    with ExitStack() as archives:
        files = []
        for source in map(as_path, sources):
            if source.is_dir():
                found = [_on_disk(path, path.relative_to(source)) for path in _walk(source)]
            elif source.suffix.lower() == ".zip":
                found = _in_zip(source, archives)
            else:
                source.stat()  # For the usual error about a missing file.
                files.append(_on_disk(source, Path(source.name)))
                continue
            found = _users_own(found)
            # Side by side, train/ and test/ or cats/ and dogs/ say something by their names.
            name = source.resolve().name if source.is_dir() else source.stem
            is_flat = all(len(file.path.parts) == 1 for file in found)
            if len(sources) > 1 and (is_flat or split_of(name)):
                found = [replace(file, path=name / file.path) for file in found]
            files += sorted(found, key=lambda file: file.path.parts)
        yield files


def as_path(source: Any) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise ParameterError(f"The path of a file is needed here, not a {type(source).__name__}.")
    if not os.fspath(source):
        raise ParameterError("The path of the data is empty.")
    return Path(source).expanduser()


def words(name: str) -> list[str]:
    """ "xTrain", "X_train" and "x-train" are all ["x", "train"]."""
    return [word.lower() for word in re.findall(r"t10k|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def split_of(name: str) -> str | None:
    """Which of "train", "validation" and "test" a name such as x_val or Training_set stands for."""
    found = [split for split, spellings in _SPLITS.items() if set(words(name)) & set(spellings)]
    return found[0] if len(found) == 1 else None


def check_size(n_bytes: int, what: str, advice: str) -> None:
    if n_bytes > MAX_BYTES:
        raise DataError(
            f"{what} would take {n_bytes / 2**30:,.1f} GiB of memory, and the limit is "
            f"{MAX_BYTES / 2**30:g} GiB. {advice}"
        )


def _users_own(files: list[File]) -> list[File]:
    runs = {file.path.parent for file in files if file.path.name == CHECKPOINT_FILE}
    runs.discard(PurePosixPath())  # A run's folder that is given by name is meant.
    return [
        file
        for file in files
        if not any(map(_is_hidden, file.path.parts))
        and not (runs and runs.intersection(file.path.parents))
    ]


def _walk(folder: Path) -> Iterator[Path]:
    """Follows links to folders, of which data sets are often made, but never in a circle."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)}
        folders[:] = [
            name
            for name in folders
            if not _is_hidden(name) and (here / name).resolve() not in above
        ]
        yield from (here / name for name in names)


def _on_disk(path: Path, within: Path) -> File:
    return File(PurePosixPath(within.as_posix()), printable(str(path)), lambda: path.open("rb"))


def _in_zip(source: Path, archives: ExitStack) -> list[File]:
    try:
        archive = archives.enter_context(zipfile.ZipFile(source))
    except (zipfile.BadZipFile, UnicodeError, NotImplementedError):
        raise DataError(f"{source} is no zip file, or it was cut short. Copy it again.") from None
    # Some Windows programs write backslashes.
    names = {entry.filename.replace("\\", "/"): entry for entry in archive.infolist()}
    for name, entry in names.items():
        folder = name.rpartition("/")[0]
        if not (folder.isascii() or entry.flag_bits & _NAME_IS_UTF8):
            message = (
                f"{source} does not say how its names are encoded, so {folder!r} may be garbled. "
                "If so, unpack it and give the folder."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
            break
    return [
        File(PurePosixPath(name), printable(f"{source}/{name}"), partial(archive.open, entry))
        for name, entry in names.items()
        if not name.endswith("/")
    ]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FILES
