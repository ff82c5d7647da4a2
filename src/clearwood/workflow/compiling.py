"""Filling the cache of machine code ahead of time, by running the `rehearsals`."""

import os
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from clearwood._jit import places
from clearwood._threads import Threads, thread_count
from clearwood.errors import ClearwoodError, ParameterError
from clearwood.workflow.rehearsals import COMPILED, REHEARSALS

_MOST_PROCESSES = 4  # Each takes half a gigabyte, and a container may show cores that it lacks.


def compile_all(portable: bool, progress: Callable[[str], None]) -> str:
    """Compile every kernel, for this processor or for any with AVX2. Returns what to tell the user.

    Numba compiles one thing at a time, for one processor, so each rehearsal gets a process.
    """
    mark, environment = places.portable_marks()[-1], dict(os.environ)
    if not places.is_writable(mark.parent):
        raise ClearwoodError(
            "Neither Clearwood's own folder nor your cache folder can be written. Run this as the "
            "user who installed it, or set NUMBA_CACHE_DIR to a folder that lasts."
        )
    if portable:
        if not places.runs_portable_code():
            raise ParameterError("--portable needs an x86 processor with AVX2. Leave it out.")
        environment["NUMBA_CPU_NAME"], environment["NUMBA_CPU_FEATURES"] = places.PORTABLE
    else:
        mark.unlink(missing_ok=True)

    def compile_for(name: str) -> None:
        progress(f"Compiling for {name.replace('_', ' ')}")
        # Once it has compiled, a second run must find all of it on the disk.
        if _rehearse(name, environment) and _rehearse(name, environment):
            raise ClearwoodError(f"The code could not be kept in {_folder()}. Is the disk full?")

    names = [job.__name__ for job, needs in REHEARSALS.items() if not needs or find_spec(needs)]
    with Threads(min(thread_count(None), _MOST_PROCESSES)) as threads:
        threads.map(compile_for, names)
    if portable:
        mark.touch()
    return _summary(portable)


def _rehearse(name: str, environment: dict[str, str]) -> bool:
    """Whether it had to compile anything."""
    command = [sys.executable, "-P", "-m", "clearwood.workflow.rehearsals", name]
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or "It was ended, perhaps for its memory."
        raise ClearwoodError(f"Compiling for {name} failed. {cause}")
    return COMPILED in done.stdout


def _folder() -> Path:
    """The folder under which all the code lies: the package, or a cache."""
    folder = places.portable_marks()[-1].parent
    return folder.parents[1] if folder.name == "__pycache__" else folder.parent


def _summary(portable: bool) -> str:
    processor = "any x86 processor with AVX2" if portable else "this kind of processor"
    lines = [f"Clearwood is compiled for {processor}. The code is under {_folder()}."]
    if len(places.portable_marks()) > 1:
        lines.append("Other users will not find it there. For them, run this as the installer.")
    if not portable and places.runs_portable_code():
        lines.append("For an image that will run on other processors too, add --portable.")
    return "\n".join(lines)
