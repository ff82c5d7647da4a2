"""What the commands cost on long and wide files: CPU seconds, peak memory and silence.

Each runs in a process of its own. `python -m benchmarks.size [CASE]...` runs only some cases. The
largest needs 2 GB in the temporary folder, and 8 GB of memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.measure import report


class Cost(NamedTuple):
    """silence: the most seconds between two lines on standard error."""

    cpu_seconds: float
    megabytes: float
    silence: float

    def __str__(self) -> str:
        return "{:.1f} CPU s, {:,.0f} MB, silent for at most {:.1f} s".format(*self)


def write_table(path: Path, n_rows: int, n_columns: int, n_classes: int = 2) -> Path:
    """Normal numbers with six decimals, and a class that depends on the first three."""
    generator, step = np.random.default_rng(0), max(1, 2_000_000 // n_columns)
    with path.open("wb") as file:
        for start in range(0, n_rows, step):
            X = generator.normal(size=(min(step, n_rows - start), n_columns))
            score = X[:, 0] + X[:, 1] * X[:, 2] + generator.normal(size=len(X))
            y = score.argsort().argsort() * n_classes // len(X)
            frame = pl.DataFrame(X).with_columns(y=y)
            frame.write_csv(file, float_precision=6, include_header=start == 0)
    return path


def clearwood(*arguments: object) -> Cost:
    command = [sys.executable, "-c", "from clearwood.cli import main; main()", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        moments, line = [time.monotonic()], b""
        for line in process.stderr:  # noqa: B007 (the last says what went wrong)
            moments.append(time.monotonic())
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, line.decode()
    silence = np.diff([*moments, time.monotonic()]).max()
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, silence)


def predict(folder: Path) -> None:
    model, table = folder / "model.cw", folder / "table.csv"
    for n_rows, n_classes in ((2_250_000, 2), (100_000, 2000)):
        write_table(table, 10_000, 28, n_classes)
        options = "--task", "classification", "--set", "max_depth=6", "--set", "ccp_alpha=0"
        clearwood("fit", table, "--target", "y", *options, "--out", model)
        size = write_table(table, n_rows, 28).stat().st_size / 1e6
        cost = clearwood("predict", model, table)
        work = f"predict {size:,.0f} MB, {n_classes:,} classes, MB"
        report(work, cost.megabytes, at_most=600, detail=str(cost))


def wide(folder: Path) -> None:
    clearwood("fit", write_table(folder / "table.csv", 200, 10), "--target", "y")  # It compiles.
    cost = clearwood("fit", write_table(folder / "table.csv", 200, 10_000), "--target", "y")
    report("fit 200 x 10,000, CPU s", cost.cpu_seconds, at_most=8, detail=str(cost))


def explain(folder: Path) -> None:
    from clearwood import LogisticRegression, read_table, save

    model, table = folder / "model.cw", write_table(folder / "table.csv", 5000, 2000)
    save(LogisticRegression().fit(*read_table(table).split("y")), model)
    cost = clearwood("explain", model, table)
    work = "explain a linear model of 5,000 x 2,000, CPU s"
    report(work, cost.cpu_seconds, at_most=10, detail=str(cost))


def long(folder: Path) -> None:
    table = write_table(folder / "table.csv", 7_500_000, 28)
    cost, size = clearwood("fit", table, "--target", "y"), table.stat().st_size / 1e6
    work = f"fit {size:,.0f} MB, memory in file sizes"
    report(work, cost.megabytes / size, at_most=4, detail=str(cost))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (predict, wide, long, explain)}
    for name in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory() as temporary:
            cases[name](Path(temporary))
