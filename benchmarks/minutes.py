"""`best` with a minute, beside our default booster and beside FLAML with the same time.

    python -m benchmarks.minutes [TABLE]... [--seconds 60]

Each gets the training file alone. Ours also spends a part of its time on reading that, checking it
and scoring itself, while FLAML gets the table ready. The whole suite takes over half an hour.
"""

import argparse
import contextlib
import tempfile
import time
import warnings
from typing import Any

import flaml
import polars as pl

import clearwood
from benchmarks.measure import THREADS, report
from benchmarks.suite import APART, Entry, entries, geometric_mean


def ours(entry: Entry, model: str, seconds: float | None = None) -> Any:
    minutes = seconds and seconds / 60
    options = {"task": entry.task, "settings": {"n_jobs": THREADS}, "minutes": minutes}
    return clearwood.train(entry.path("train"), entry.target, model=model, **options)


def as_pandas(X: Any) -> Any:
    """FLAML takes a column of objects for categories."""
    texts = [each.name for each in X.frame if each.dtype == pl.String]
    return X.frame.to_pandas().astype(dict.fromkeys(texts, object))


def flaml_loss(entry: Entry, seconds: float) -> tuple[float, float, str]:
    """With all its usual learners, among them LightGBM, XGBoost and CatBoost, and our metric."""
    (X, y), (X_test, y_test) = entry.read("train"), entry.read("test")
    metric = "rmse" if entry.task == "regression" else "log_loss"
    automl, frame, started = flaml.AutoML(), as_pandas(X), time.perf_counter()
    # CatBoost writes into the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        options = {"time_budget": seconds, "n_jobs": THREADS, "seed": 0, "verbose": 0}
        automl.fit(frame, y.to_pandas(), task=entry.task, metric=metric, **options)
    taken = time.perf_counter() - started
    return entry.loss(automl, as_pandas(X_test), y_test), taken, automl.best_estimator


def compare(entry: Entry, seconds: float) -> tuple[float, float, float]:
    """Our loss as a share of the default booster's and of FLAML's, and our share of the time."""
    test = entry.read("test")
    default = entry.loss(ours(entry, "boosting").model, *test)
    started = time.perf_counter()
    result = ours(entry, "best", seconds)
    taken, loss = time.perf_counter() - started, entry.loss(result.model, *test)
    theirs, their_time, learner = flaml_loss(entry, seconds)
    members = [family for family, *_ in getattr(result.model, "members", [[result.model_name]])]
    print(
        f"{entry.name:<13} loss {loss:<9.5g} of the default's {loss / default:.3f}, of FLAML's "
        f"{loss / theirs:.3f}; {taken:.1f} s and {their_time:.1f} s; {'+'.join(members)} and "
        f"{learner}",
        flush=True,
    )
    return loss / default, loss / theirs, taken / seconds


if __name__ == "__main__":
    # On the table apart, one of FLAML's fits alone takes many minutes.
    general = {entry.name: entry for entry in entries("general") if entry.name != APART}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(general))
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - general.keys():
        parser.error(f"the suite has no general table {unknown.pop()}")
    warnings.simplefilter("ignore")
    for name in ("orange_juice", "houses"):  # Compiles what a search needs.
        ours(general[name], "best")

    found = {
        name: compare(general[name], arguments.seconds) for name in arguments.tables or general
    }
    longest = max(time_share for *_, time_share in found.values())
    of_default, of_flaml, _ = map(list, zip(*found.values(), strict=True))
    wins = sum(share < 1 for share in of_flaml)
    report("Share of the default booster's loss", geometric_mean(of_default), at_most=0.98)
    report("Share of FLAML's loss", geometric_mean(of_flaml))
    detail = f"{wins} of {len(found)}"
    share = round(wins / len(found), 3)
    report("Share of the tables on which it beats FLAML", share, at_least=0.667, detail=detail)
    report("Longest time, as a share of the budget", longest, at_most=1.1)
