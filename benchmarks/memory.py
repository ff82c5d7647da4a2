"""The peak memory of a fit, in a process of its own. This reads Linux's /proc."""

import multiprocessing
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Peak(NamedTuple):
    """Megabytes above a process that has imported the library and fitted the first few rows."""

    total: float
    table: float

    def __str__(self) -> str:
        return f"{self.total:.0f} MB ({self.total - self.table:.0f} beside the table)"


def peak_memory(model: Any, X: np.ndarray, y: np.ndarray, n_first: int = 2000) -> Peak:
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        paths = [Path(folder, name) for name in ("X.npy", "y.npy")]
        np.save(paths[0], X)
        np.save(paths[1], y)
        total = process.submit(_fit, model, X[:n_first], y[:n_first], paths).result()
    return Peak(total, (X.nbytes + y.nbytes) / 2**20)


def _fit(model: Any, X_small: np.ndarray, y_small: np.ndarray, paths: list[Path]) -> float:
    model.fit(X_small, y_small)
    return added_megabytes(lambda: model.fit(*map(np.load, paths)))


def added_megabytes(job: Callable[[], Any]) -> float:
    """How far this process's memory rises during the job."""
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = _megabytes("VmRSS")
    job()
    return _megabytes("VmHWM") - before


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
