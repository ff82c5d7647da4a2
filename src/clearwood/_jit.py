"""The decorators that turn a Python loop into machine code, and their cache.

A kernel is a scalar loop. Its caller checks the input, fixes the argument types (so that it
compiles once) and allocates every array. Kernels release the GIL, so plain threads run them side
by side. Division follows NumPy: it gives inf or NaN and never raises.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without Numba's runtime, whose atomic reference counts
# would otherwise be updated for each array in each call.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _fingerprint(folder: Path) -> str:
    """A hash of the compiled code in a folder.

    Numba notices a change to a kernel's own file, but not to a kernel or constant that it takes
    from another. So those must come from the same folder, from a file that has compiled code.
    """
    sources = [path.read_bytes() for path in [Path(__file__), *sorted(folder.glob("*.py"))]]
    marks = (b"@kernel", b"@subroutine", b"@inline", b"@intrinsic")
    compiled = [source for source in sources if any(mark in source for mark in marks)]
    return hashlib.sha256(b"".join(compiled)).hexdigest()


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk.

    Use it bare, or with options of `numba.njit`: `@kernel(fastmath={"contract"})`.
    """
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(**_OPTIONS, **options)(function)
    # Numba tries the package's folder, then the user's cache folder. With neither writable it
    # raises, and the kernel is compiled in each process instead.
    with suppress(RuntimeError):
        compiled.enable_caching()
        folder = Path(function.__code__.co_filename).parent
        compiled._cache._cache_file._source_stamp = _fingerprint(folder)
    return compiled


def subroutine(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call. Leaving out its Python entry saves seconds."""
    compiled = numba.njit(**_OPTIONS, no_cpython_wrapper=True, **options)(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A subroutine that is pasted into its callers, for the innermost loops."""
    return subroutine(function, forceinline=True)


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, when the block first needs a kernel that is not in the cache."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
