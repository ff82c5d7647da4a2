"""Where machine code is kept, and for which processor."""

import os
import tempfile
from functools import cache
from pathlib import Path

from llvmlite import binding
from numba.core import caching, codegen, config
from numba.misc.appdirs import user_cache_dir

# Code for this level runs on every x86 processor with AVX2. LLVM's name for it, and its features.
PORTABLE = ("x86-64-v3", "+avx2,+fma")
_PORTABLE_NEEDS = ("avx2", "fma", "bmi", "bmi2", "f16c", "lzcnt", "movbe")


def folders(source: Path) -> list[Path]:
    """Where the code of a source file is looked for. New code goes into the last.

    That is NUMBA_CACHE_DIR if it is set, and else beside the source. If that is read-only, it may
    still have been filled ahead of time, and the user's own cache takes the rest.
    """
    name = caching._CacheLocator.get_suitable_cache_subpath(source)
    first = Path(config.CACHE_DIR, name) if config.CACHE_DIR else source.with_name("__pycache__")
    return [first] if is_writable(first) else [first, Path(user_cache_dir("numba", False), name)]


@cache
def is_writable(folder: Path) -> bool:
    """Whether files can be made in it. It is made if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def portable_marks() -> list[Path]:
    """`clearwood compile --portable` leaves the last of these files."""
    return [folder / "portable" for folder in folders(Path(__file__))]


def runs_portable_code() -> bool:
    features = binding.get_host_cpu_features()
    return all(features.get(name) for name in _PORTABLE_NEEDS)


@cache
def prefers_portable_code() -> bool:
    """Whether portable code is at hand, and no other processor was asked for."""
    is_asked = config.CPU_NAME is not None or config.CPU_FEATURES is not None
    return not is_asked and any(map(os.path.exists, portable_marks())) and runs_portable_code()


@cache
def register_bytes() -> int:
    """The size of the vectors that kernels work on, for which Python lays out their arrays."""
    features = config.CPU_FEATURES
    if features is None:
        features = PORTABLE[1] if prefers_portable_code() else codegen.get_host_cpu_features()
    return 64 if "+avx512f" in features else 32
