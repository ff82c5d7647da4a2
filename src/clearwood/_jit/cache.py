"""Kernels' machine code on disk, for as long as their sources stay the same."""

import hashlib
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from clearwood._files import write_atomically


@cache
def _fingerprint(folder: Path) -> bytes:
    """A hash of the compiled code in a folder, and of the compiler's version.

    It covers the kernels and constants that a kernel takes from other files, so those must come
    from the same folder, from a file that has compiled code.
    """
    own, sources = (
        [path.read_bytes() for path in sorted(each.glob("*.py"))]
        for each in (Path(__file__).parent, folder)
    )
    marks = (b"@kernel", b"@subroutine", b"@inline", b"@intrinsic")
    compiled = [source for source in sources if any(mark in source for mark in marks)]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *own, *compiled])).digest()


class Cache(caching.FunctionCache):
    """One file for each kernel, argument types, processor and choice of bounds checks.

    Numba's own cache ignores that choice. It also numbers its files and lists them in an index,
    so two processes that compile at once can file their code under each other's types.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._sources = _fingerprint(Path(function.__code__.co_filename).parent)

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
