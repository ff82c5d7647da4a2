"""What a command writes: checks of its files before any work is done, and standard output."""

import errno
import io
import os
import select
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Any

from clearwood._files import STANDARD_STREAM, is_stream, naming_errors
from clearwood._text import printable
from clearwood.errors import ParameterError


def with_safe_output(command: Callable[..., None]) -> Callable[..., None]:
    """Run a command with a standard output that takes all that is written, or raises an error.

    What the command prints has its control characters spelled out. What it writes to
    `sys.stdout.buffer` is data, and stays as it is unless it goes to a terminal.
    """

    @wraps(command)
    def run(*arguments: Any, **keywords: Any) -> None:
        stream = sys.stdout
        if stream is not None and not hasattr(stream, "buffer"):  # A caller collects the text.
            return command(*arguments, **keywords)
        output = _Bytes(stream)
        # Escapes stand in for the characters that a console lacks, such as Chinese ones.
        text = _Text(output, output.encoding, "backslashreplace", write_through=True)
        with redirect_stdout(text):
            return command(*arguments, **keywords)

    return run


class _Text(io.TextIOWrapper):
    carries_a_file = False  # If so, the words go to standard error, to leave the file whole.

    def write(self, text: str) -> int:
        write = sys.stderr.write if self.carries_a_file else super().write
        write(printable(text, keep="\n\t"))
        return len(text)


class _Bytes(io.RawIOBase):
    """Has no buffer, so that no write is left to fail while Python shuts down."""

    name = "standard output"

    def __init__(self, stream: Any) -> None:
        self.encoding = stream.encoding if stream else "utf-8"
        if stream is not None:  # It is None if the shell has closed it.
            stream.flush()
            stream = getattr(stream.buffer, "raw", stream.buffer)
        self._stream = stream

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._stream.fileno()) if self._stream else super().fileno()

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        if self.isatty():
            text = bytes(data).decode(self.encoding, "backslashreplace").replace("\r\n", "\n")
            rest = memoryview(printable(text, keep="\n\t").encode(self.encoding))
        with naming_errors(self.name):
            if self._stream is None:
                raise OSError(errno.EBADF, "It is closed")
            while rest:  # A disk that fills up takes a part, and only the next write fails.
                if (count := self._stream.write(rest)) is None:  # A full pipe that does not block
                    select.select([], [self._stream], [])
                rest = rest[count:]
        return len(data)


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse a path, given by its option, that is an input, another output or not writable."""
    taken = [(path, "an input") for path in inputs if path is not None]
    for paths, stream in (([path for path, _ in taken], "input"), (outputs.values(), "output")):
        if list(map(str, paths)).count(STANDARD_STREAM) > 1:
            raise ParameterError(f"Only one file can be -, which is standard {stream}.")
    for flag, path in outputs.items():
        if str(path) == STANDARD_STREAM and isinstance(sys.stdout, _Text):
            sys.stdout.carries_a_file = True
        if path is None:
            continue
        for other, what in taken if path.is_file() or not is_stream(path) else ():
            if _are_one(path, other.expanduser()):
                raise ParameterError(f"{flag} {path} would overwrite {what}. Choose another name.")
        if is_stream(path):
            continue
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
