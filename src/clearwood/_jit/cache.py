"""Kernels' machine code on disk, for as long as their sources stay the same."""

import hashlib
import pickle
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from clearwood._files import write_atomically

_MARKS = (b"@kernel", b"@subroutine", b"@inline", b"@intrinsic")


@cache
def _read(file: Path, package: Path) -> tuple[bytes, list[Path]]:
    """A hash of a file, if it has compiled code, and the files of `package` that it imports."""
    source, imported = file.read_bytes(), []
    statement = rb"(?m)^from %s\b\.?([\w.]*) import (\([^)]*|.*)" % re.escape(package.name.encode())
    for module, names in re.findall(statement, source):
        path = package.joinpath(*module.decode().split("."))
        if path.is_dir():  # The names may be modules.
            imported += [
                path / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names.decode()))
            ]
        else:
            imported.append(path.with_suffix(".py"))
    counts = file.parent == Path(__file__).parent or any(mark in source for mark in _MARKS)
    return hashlib.sha256(source).digest() if counts else b"", [*filter(Path.is_file, imported)]


@cache
def _fingerprint(file: Path, package: Path) -> bytes:
    """A hash of the compiler, and of the compiled code that a file has or imports by any route.

    A kernel's machine code includes the subroutines and constants that it takes from other files.
    So a constant must come from a file that has compiled code, by `from package... import`.
    """
    hashes, pending = dict[Path, bytes](), [file]
    while pending:
        if (current := pending.pop()) not in hashes:
            hashes[current], imported = _read(current, package)
            pending += imported
    return hashlib.sha256(numba.__version__.encode() + b"".join(sorted(hashes.values()))).digest()


class Cache(caching.FunctionCache):
    """One file for each kernel, argument types, processor and choice of bounds checks.

    Numba's own cache ignores that choice. It also numbers its files and lists them in an index,
    so two processes that compile at once can file their code under each other's types.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        file = Path(function.__code__.co_filename)
        depth = function.__module__.count(".") - (file.name != "__init__.py")
        self._sources = _fingerprint(file, file.parents[max(depth, 0)])

    def _file(self, kinds: Any, generator: Any) -> Path:
        key = repr((tuple(map(str, kinds)), generator.magic_tuple(), numba.config.BOUNDSCHECK))
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.nbc")

    def _seal(self, code: bytes) -> bytes:
        """Starts each file, and no longer matches once the file or the sources have changed."""
        return hashlib.sha256(self._sources + code).hexdigest().encode()

    def load_overload(self, kinds: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, for a third of a second. That is for
        # the sake of its runtime, which kernels do not use.
        try:
            seal, _, code = self._file(kinds, context.codegen()).read_bytes().partition(b"\n")
        except OSError:
            return None
        return self._impl.rebuild(context, pickle.loads(code)) if seal == self._seal(code) else None

    def save_overload(self, kinds: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            code = serialize.dumps(self._impl.reduce(compiled))
            with suppress(OSError):  # A full disk is no reason to give up the fit.
                file = self._file(kinds, compiled.codegen)
                write_atomically(file, self._seal(code) + b"\n" + code)
