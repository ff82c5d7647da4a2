"""Writing a file so that a failure leaves what was there before."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, content: bytes | Iterable[bytes]) -> None:
    """Write beside the target, then rename over it: a reader sees the old file or the new one."""
    pieces = [content] if isinstance(content, bytes) else content
    if Path(path).is_char_device() or Path(path).is_fifo():
        with Path(path).open("wb") as file:  # A rename would replace the device, such as /dev/null.
            file.writelines(pieces)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".clearwood-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise  # It came from making a piece, and is not about this file.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
