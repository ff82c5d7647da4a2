"""The decorators that turn a Python loop into machine code.

A kernel is a scalar loop. Its caller checks the input, fixes the argument types (so that it
compiles once) and allocates every array. Kernels release the GIL, so plain threads run them side
by side. Division follows NumPy: it gives inf or NaN and never raises.

Every use of Numba's private parts is in this package. No algorithm lives here:

cache, places     keeping machine code on disk
compiler          making it quickly
simd, lanes       vector instructions
atomics, team     waiting for other threads, and sharing a kernel with them
pointers          addresses of items, tuples and functions
heap              a priority queue
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from clearwood._jit.cache import Cache
from clearwood._jit.compiler import CompactCompiler, Compiler
from clearwood._types import Floats
from clearwood.errors import ClearwoodError

if numba.config.DISABLE_JIT:
    raise ClearwoodError("Clearwood's loops only run compiled. Unset NUMBA_DISABLE_JIT.")

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array. Kernels reach its fields as attributes.

# In a kernel, `int` would leave an unsigned number unsigned.
signed: Callable[[Any], int] = cast(Any, np.int64)

_compile = partial(
    numba.njit,
    nogil=True,
    error_model="numpy",
    no_cfunc_wrapper=True,
    pipeline_class=Compiler,
    forceinline=False,  # Unless it is said, a function takes this over from its first caller.
    # Kernels allocate nothing, so they can do without Numba's runtime, whose atomic reference
    # counts would otherwise be updated for each array in each call.
    _nrt=False,
)


def kernel(function: Any = None, *, unroll: bool = True, **options: Any) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk.

    Use it bare, or with options of `numba.njit`: `@kernel(fastmath={"contract"})`. With
    `unroll=False`, a large kernel of many short loops compiles in a third of the time.
    """
    if function is None:
        return partial(kernel, unroll=unroll, **options)
    compiled = _compile(pipeline_class=Compiler if unroll else CompactCompiler, **options)(function)
    with suppress(KeyError, AttributeError, OSError):  # Code without a source file is not kept.
        compiled._cache = Cache(function)
    return compiled


def subroutine(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call. Leaving out its Python entry saves seconds."""
    compiled = _compile(no_cpython_wrapper=True, **options)(function)
    # Numba would compile it once more for each constant that it is ever called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: resolve(
        [numba.types.unliteral(kind) for kind in kinds], named
    )
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A small function that is pasted into the kernels that call it.

    Python can call it too, uncompiled, so a rule that both need is written once.
    """
    compiled: Any = subroutine(function, forceinline=True)
    # Numba asks an object for its `_numba_type_`, which refers only weakly to the compiled code.
    vars(function).update(_numba_type_=numba.types.Dispatcher(compiled), compiled=compiled)
    return function


def checked_inline(function: Function) -> Function:
    """For a user's function: pasted in too, but it may allocate, and its indices are checked."""
    return subroutine(function, forceinline=True, boundscheck=True, _nrt=True)


def read_only(X: Floats) -> Floats:
    """Numba compiles a kernel anew for a read-only array, so every table is passed as one."""
    view = np.ascontiguousarray(X).view()
    view.setflags(write=False)
    return view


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
