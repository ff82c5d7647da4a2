"""What a table ten times as large costs, in CPU time and memory. This reads Linux's /proc."""

import ctypes
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import clearwood
from benchmarks.measure import report
from benchmarks.memory import added_megabytes
from clearwood import export
from clearwood.report import write_report

USUAL = {"rows": 5000, "columns": 10, "classes": 5, "categories": 30}
MODELS = {
    "ID3": clearwood.ID3Classifier(max_depth=3, n_jobs=1),
    "C4.5": clearwood.C45Classifier(max_depth=4, n_jobs=1),
    "tree": clearwood.DecisionTreeClassifier(max_depth=10, n_jobs=1),
    "forest": clearwood.RandomForestClassifier(n_estimators=5, max_depth=10, n_jobs=1),
    "boosting": clearwood.GradientBoostingClassifier(n_estimators=5, n_jobs=1),
    "logistic": clearwood.LogisticRegression(max_iter=10, n_jobs=1),
    "k-means": clearwood.KMeans(max_iter=10, random_state=0, n_jobs=1),
    "MLP": clearwood.MLPClassifier(max_iter=2, random_state=0),
}
# Smaller figures are mostly noise, so they count as these.
LEAST = np.array([0.02, 5])


def table(rows: int, columns: int, classes: int, categories: int) -> pl.DataFrame:
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(rows, columns - 2)).round(4)
    codes = generator.integers(categories, size=(2, rows))
    score = numbers[:, 0] + numbers[:, 2] * numbers[:, 3] + generator.normal(size=rows) / 2
    score += generator.normal(size=categories)[codes[0]]
    named = {"a": codes[0], "b": codes[1], "y": score.argsort().argsort() * classes // rows}
    texts = {name: pl.Series([f"{name}{code}" for code in named[name]]) for name in named}
    return pl.DataFrame(numbers).with_columns(**texts)


def jobs(frame: pl.DataFrame, folder: str) -> Iterator[tuple[str, Callable[[], Any]]]:
    X, y, path = frame.drop("y"), frame["y"], Path(folder, "table.csv")
    frame.write_csv(path)
    yield "read_table", partial(clearwood.read_table, path)
    for name, model in MODELS.items():
        yield f"{name} fit", partial(model.fit, X, y)
        yield f"{name} predict", partial(model.predict, X)
    yield "boosting to SQL", partial(export.to_sql, MODELS["boosting"])
    yield "boosting saved", partial(clearwood.save, MODELS["boosting"], Path(folder, "model.cw"))
    page = Path(folder, "report.html")
    yield "train and report", lambda: write_report(clearwood.train(path, "y"), page)


def costs(**changes: int) -> dict[str, np.ndarray]:
    """Each job's CPU seconds and megabytes."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(table(**USUAL | changes), folder):
            ctypes.CDLL(None).malloc_trim(0)  # Or memory that was freed would be used unseen.
            start = time.process_time()
            megabytes = added_megabytes(job)
            found[name] = np.maximum([time.process_time() - start, megabytes], LEAST)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    costs()
    usual = costs()
    for size, count in USUAL.items():
        larger = costs(**{size: 10 * count})
        for place, what in enumerate(["CPU time", "memory"]):
            ratios = {name: larger[name][place] / usual[name][place] for name in usual}
            worst = sorted(ratios, key=ratios.__getitem__, reverse=True)[:3]
            detail = ", ".join(f"{name} {ratios[name]:.1f}" for name in worst)
            report(f"{10 * count:,} {size} over {count:,}: {what}", ratios[worst[0]], detail=detail)
