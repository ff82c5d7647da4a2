"""Writing a file whole, so that a failure leaves what was there before."""

import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FilePath = str | os.PathLike[str]

STANDARD_STREAM = "-"  # As a file's name: standard input, or standard output.

_drafts: set[Path] = set()


def write_atomically(path: FilePath, content: bytes | Iterable[bytes]) -> None:
    """Write beside the target, then rename over it: a reader sees the old file or the new one."""
    pieces = [content] if isinstance(content, bytes) else content
    if is_stream(path):
        _write_through(path, pieces)
        return
    target = Path(path).resolve()
    with _draft_beside(target) as draft, naming_errors(path, str(draft)):
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def is_stream(path: FilePath) -> bool:
    """Whether it is a device, a pipe or an open file, which no rename may replace."""
    return _descriptor(path) is not None or Path(path).is_char_device() or Path(path).is_fifo()


@contextmanager
def naming_errors(path: FilePath, draft: str | None = None) -> Iterator[None]:
    """Put the user's name for a file into errors, which would have none or the draft's."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, draft):
            raise  # It came from making a piece, and is not about this file.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _descriptor(path: FilePath) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    if os.fspath(path) == STANDARD_STREAM:
        return 1
    name = Path(path)
    for _ in range(8):  # Links can form a ring.
        if name.name.isdecimal() and name.parent.resolve() == Path("/dev/fd").resolve():
            return int(name.name)
        if not name.is_symlink():
            break
        name = name.parent / name.readlink()
    return None


def _write_through(path: FilePath, pieces: Iterable[bytes]) -> None:
    # To open /dev/stdout by its name would empty the log that the shell is appending to.
    descriptor = _descriptor(path)
    with naming_errors(path):
        if descriptor == 1 and hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.flush()
        else:
            is_name = descriptor is None
            with open(path if descriptor is None else descriptor, "wb", closefd=is_name) as file:
                file.writelines(pieces)


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """The name for a temporary file, which goes away even if the process is told to end."""
    draft = target.with_name(f".clearwood-{secrets.token_hex(6)}.tmp")
    # These signals end Python without running `finally`. A program's own handlers are left alone.
    fatal = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    may_handle = threading.current_thread() is threading.main_thread()
    handled = [each for each in fatal if may_handle and signal.getsignal(each) == signal.SIG_DFL]
    _drafts.add(draft)
    try:
        for each in handled:
            signal.signal(each, _remove_drafts_and_end)
        yield draft
    finally:
        with suppress(OSError):  # It was renamed, or could never be made.
            draft.unlink()
        _drafts.discard(draft)
        for each in handled:
            signal.signal(each, signal.SIG_DFL)


def _remove_drafts_and_end(number: int, _: object) -> None:
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
