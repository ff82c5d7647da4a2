"""The cache of compiled code, tried on a kernel that is quick to compile."""

import importlib.util
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from clearwood._jit import cache

SOURCE = """
from clearwood._jit import kernel

@kernel
def item(array, index):
    return array[index] * {factor}
"""
ARRAY = np.arange(4.0)[:2]  # Reading past its end does no harm.


def forget_sources():
    cache._read.cache_clear()
    cache._fingerprint.cache_clear()


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """fresh(): the kernel as a new process finds it, with only the disk to remember it by."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", None)

    def fresh(factor=1):
        (tmp_path / "loops.py").write_text(SOURCE.format(factor=factor))
        forget_sources()
        spec = importlib.util.spec_from_file_location("loops", tmp_path / "loops.py")
        monkeypatch.setitem(sys.modules, "loops", importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules["loops"])
        return sys.modules["loops"].item

    return fresh


def test_a_kernel_compiles_once_and_again_when_its_source_changes(fresh):
    for factor, hits in [(1, 0), (1, 1), (10, 0), (10, 1)]:
        item = fresh(factor)
        assert (item(ARRAY, 1), item.stats.cache_hits.total()) == (factor, hits)


def test_a_kernel_compiles_again_when_code_that_it_imports_from_another_folder_changes(tmp_path):
    package = tmp_path / "package"
    (package / "inner").mkdir(parents=True)
    (package / "top.py").write_text("from package.inner import (\n    middle,\n)\n@kernel")
    (package / "inner" / "middle.py").write_text("from package.leaf import STEP")

    def fingerprint(leaf, other):
        (package / "leaf.py").write_text(f"STEP = {leaf}\n@inline")
        (package / "other.py").write_text(f"STEP = {other}\n@inline")
        forget_sources()
        return cache._fingerprint(package / "top.py", package)

    assert fingerprint(1, 1) == fingerprint(1, 2) != fingerprint(2, 2)


def test_checked_and_unchecked_code_never_stand_in_for_each_other(fresh, monkeypatch):
    for _ in range(2):
        monkeypatch.setattr(numba.config, "BOUNDSCHECK", None)
        assert fresh()(ARRAY, 3) == 3
        monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
        with pytest.raises(IndexError):
            fresh()(ARRAY, 3)


def test_processes_that_compile_for_other_types_at_once_write_other_files(fresh, tmp_path):
    written = []
    for array in (ARRAY, ARRAY.astype(np.int8)):  # Each starts from the same empty cache.
        fresh()(array, 1)
        written.append(set(tmp_path.rglob("*.nb?")))
        for file in written[-1]:
            file.unlink()
    assert all(written)
    assert not written[0] & written[1]


@pytest.mark.parametrize("kept", [0, 10, -10])
def test_a_cache_file_that_was_cut_short_is_replaced(fresh, tmp_path, kept):
    fresh()(ARRAY, 1)
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:kept])
    for hits in (0, 1):
        item = fresh()
        assert (item(ARRAY, 1), item.stats.cache_hits.total()) == (1, hits)


def test_a_cache_that_cannot_be_written_does_not_stop_the_kernel(fresh, tmp_path):
    item, folder = fresh(), tmp_path / "__pycache__"
    folder.rename(tmp_path / "elsewhere")
    folder.write_text("A file in the folder's place.")
    assert item(ARRAY, 1) == 1


def test_with_the_compiler_turned_off_the_message_says_so():
    command = [sys.executable, "-c", "import clearwood._jit"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert b"Unset NUMBA_DISABLE_JIT" in done.stderr
