"""`clearwood compile` reaches every kernel, and others find the code that it leaves."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import clearwood
from clearwood._jit import places

# In a process of its own, in which no other test has called a kernel.
LIST_KERNELS = """
import importlib, pathlib, re, sys
import clearwood
from numba.core.dispatcher import Dispatcher
from clearwood.workflow.rehearsals import REHEARSALS

for rehearsal in REHEARSALS:
    rehearsal()
package = pathlib.Path(clearwood.__file__).parent
for file in package.rglob("*.py"):
    if re.search(rb"\\b(kernel|shared)\\b", file.read_bytes()):
        name = ".".join(file.relative_to(package.parent).with_suffix("").parts)
        module = importlib.import_module(name.removesuffix(".__init__"))
        for key, value in vars(module).items():
            if isinstance(value, Dispatcher) and not value.targetoptions.get("no_cpython_wrapper"):
                print("reached" if value.overloads else "missed", f"{value.__module__}.{key}")
"""


def test_the_rehearsals_reach_every_kernel():
    lines = python(LIST_KERNELS).splitlines()
    assert "reached clearwood.models.lloyd._distances" in lines
    missed = {line for line in lines if line.startswith("missed")}
    assert not missed, "Add a line that reaches each to workflow/rehearsals.py."


def python(code, **variables):
    environment = {key: value for key, value in (os.environ | variables).items() if value}
    done = subprocess.run(
        [sys.executable, "-P", "-c", code], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


# The command with only its quickest rehearsal, and a later process that needs the same kernels.
COMPILE = """
import sys
from clearwood import cli
from clearwood.workflow import rehearsals

for rehearsal in set(rehearsals.REHEARSALS) - {{rehearsals.zoo}}:
    del rehearsals.REHEARSALS[rehearsal]
sys.argv = ["clearwood", "compile", *{options}]
cli.main()
"""
USE_READ_ONLY = """
import tempfile
from clearwood._jit import places

def refuse(dir):  # Permissions would not stop an administrator.
    raise PermissionError

tempfile.TemporaryFile = refuse
from clearwood.zoo.faster_rcnn import boxes

print(boxes.iou([[0, 0, 1, 1]], [[0, 0, 2, 2]]).item(), places.register_bytes())
print("compiled" if boxes._fill_overlaps.stats.cache_misses else "loaded")
"""


@pytest.fixture
def install(tmp_path):
    """The variables for a fresh copy of the package, on this very processor."""
    source, junk = Path(clearwood.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, tmp_path / "clearwood", ignore=junk)
    variables = {key: "" for key in os.environ if key.startswith("NUMBA_")}
    return variables | {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "home")}


def test_another_user_loads_the_code_from_a_read_only_install(install, tmp_path):
    assert str(tmp_path / "clearwood") in python(COMPILE.format(options=[]), **install)
    install["XDG_CACHE_HOME"] = str(tmp_path / "another home")
    assert python(USE_READ_ONLY, **install).split()[::2] == ["0.25", "loaded"]


@pytest.mark.skipif(not places.runs_portable_code(), reason="needs AVX2")
def test_portable_code_serves_unless_a_processor_is_asked_for(install):
    python(COMPILE.format(options=["--portable"]), **install)
    assert python(USE_READ_ONLY, **install).split() == ["0.25", "32", "loaded"]
    install["NUMBA_CPU_NAME"] = "generic"
    assert python(USE_READ_ONLY, **install).split() == ["0.25", "32", "compiled"]
