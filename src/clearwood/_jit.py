"""The decorators that turn a Python loop into machine code, and their cache.

A kernel is a scalar loop. Its caller checks the input, fixes the argument types (so that it
compiles once) and allocates every array. Kernels release the GIL, so plain threads run them side
by side. Division follows NumPy: it gives inf or NaN and never raises.
"""

import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.core import caching, codegen, compiler, event, registry, serialize

from clearwood._files import write_atomically
from clearwood.errors import ClearwoodError

if numba.config.DISABLE_JIT:
    raise ClearwoodError("Clearwood's loops only run compiled. Unset NUMBA_DISABLE_JIT.")

Function = TypeVar("Function", bound=Callable[..., Any])


def target_machine() -> Any:
    """The processor that Numba compiles for, as the optimiser should see it."""
    triple, name, features = registry.cpu_target.target_context.codegen().magic_tuple()
    if "+avx2" in features:
        # Cells of four numbers are fetched faster whole than by gathering each of their lanes.
        features += ",+prefer-no-gather"
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)


class _Library(codegen.JITCodeLibrary):
    """Optimises a kernel together with its subroutines, once.

    Left alone, Numba optimises and assembles each subroutine, and then again inside each of its
    callers, all the way up. For the tree engine, that takes several times as long.
    """

    for_python = unroll = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in () if self.for_python else module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        if not self.for_python:
            _relink(self._final_module, "external", "linkonce_odr")
            self._shared_module = self._final_module.clone()  # What its callers will link in.
        # What is internal is dropped if unused, and is free to lose arguments.
        _relink(self._final_module, "linkonce_odr", "internal")
        tuning = llvm.create_pipeline_tuning_options(speed_level=3 if self.unroll else 2)
        tuning.loop_unrolling, tuning.loop_vectorization = self.unroll, True
        machine = target_machine()
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


def _relink(module: Any, old: str, new: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name == old:
            function.linkage = new


class _Compiler(compiler.Compiler):
    unroll = True

    def compile_extra(self, function: Any) -> Any:
        library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        library.for_python = not self.state.flags.no_cpython_wrapper
        library.unroll = self.unroll
        library.enable_object_caching()
        self.state.library = library
        # Compiling makes millions of objects, and looking through them takes a tenth of its time.
        collects = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()


class _CompactCompiler(_Compiler):
    unroll = False


_compile = partial(
    numba.njit,
    nogil=True,
    error_model="numpy",
    no_cfunc_wrapper=True,
    pipeline_class=_Compiler,
    forceinline=False,  # Unless it is said, a function takes this over from its first caller.
    # Kernels allocate nothing, so they can do without Numba's runtime, whose atomic reference
    # counts would otherwise be updated for each array in each call.
    _nrt=False,
)


@cache
def _fingerprint(folder: Path) -> bytes:
    """A hash of the compiled code in a folder, and of the compiler's version.

    It covers the kernels and constants that a kernel takes from other files, so those must come
    from the same folder, from a file that has compiled code.
    """
    sources = [path.read_bytes() for path in [Path(__file__), *sorted(folder.glob("*.py"))]]
    marks = (b"@kernel", b"@subroutine", b"@inline", b"@intrinsic")
    compiled = [source for source in sources if any(mark in source for mark in marks)]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *compiled])).digest()


class _Cache(caching.FunctionCache):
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


def kernel(function: Any = None, *, unroll: bool = True, **options: Any) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk.

    Use it bare, or with options of `numba.njit`: `@kernel(fastmath={"contract"})`. With
    `unroll=False`, a large kernel of many short loops compiles in a third of the time.
    """
    if function is None:
        return partial(kernel, unroll=unroll, **options)
    compiled = _compile(pipeline_class=_Compiler if unroll else _CompactCompiler, **options)(
        function
    )
    # Numba tries the package's folder, then the user's cache folder. With neither writable it
    # raises, and the kernel is compiled in each process instead.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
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
