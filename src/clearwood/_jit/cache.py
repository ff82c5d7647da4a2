"""Kernels' machine code on disk, for as long as their sources stay the same."""

import hashlib
import itertools
import pickle
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize

from clearwood._files import write_atomically
from clearwood._jit import places

_MARKS = (b"@kernel", b"@shared", b"@subroutine", b"@inline", b"@intrinsic")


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


class Cache(caching.NullCache):
    """One file for each kernel, argument types, processor and choice of bounds checks.

    Numba's own cache ignores that choice. It also numbers its files and lists them in an index,
    so two processes that compile at once can file their code under each other's types. And it
    does not read from a folder that it cannot write to.
    """

    def __init__(self, function: Any) -> None:
        file = Path(sys.modules[function.__module__].__file__ or "")
        depth = function.__module__.count(".") - (file.name != "__init__.py")
        self._sources = _fingerprint(file, file.parents[max(depth, 0)])
        self._folders, self._stem = places.folders(file), f"{file.stem}.{function.__qualname__}"

    def _name(self, kinds: Any, processor: tuple[str, ...]) -> str:
        settings = places.register_bytes(), numba.config.BOUNDSCHECK, sys.implementation.cache_tag
        key = repr((tuple(map(str, kinds)), processor, settings))
        return f"{self._stem}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"

    def _seal(self, code: bytes) -> bytes:
        """Starts each file, and no longer matches once the file or the sources have changed."""
        return hashlib.sha256(self._sources + code).hexdigest().encode()

    def load_overload(self, kinds: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, for a third of a second. That is for
        # the sake of its runtime, which kernels do not use.
        processors = [context.codegen().magic_tuple()]
        if places.prefers_portable_code():
            processors.append((processors[0][0], *places.PORTABLE))
        for processor, folder in itertools.product(processors, self._folders):
            try:
                seal, _, code = (
                    (folder / self._name(kinds, processor)).read_bytes().partition(b"\n")
                )
            except OSError:
                continue
            if seal == self._seal(code):
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, kinds: Any, compiled: Any) -> None:
        # Dynamic globals are addresses that hold in this process alone.
        if not compiled.library.has_dynamic_globals and places.is_writable(self._folders[-1]):
            code = serialize.dumps(compiled._reduce())
            file = self._folders[-1] / self._name(kinds, compiled.codegen.magic_tuple())
            with suppress(OSError):  # A full disk is no reason to give up the fit.
                write_atomically(file, self._seal(code) + b"\n" + code)
