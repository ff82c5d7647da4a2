"""Boosting with no settings, beside CatBoost and ChimeraBoost with none.

`python -m benchmarks.defaults [PART]...` runs some of the parts: loss, speed, others.
"""

import sys
import time
from typing import Any

import catboost
import chimeraboost
import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import log_loss, root_mean_squared_error

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.suite import APART, Entry, entries, geometric_mean
from benchmarks.tasks import TARGETS, real

N_SEEDS = 5
PEERS = {"catboost": "CatBoost", "chimeraboost": "ChimeraBoost"}


def estimator(module: Any, prefix: str, is_regression: bool, **settings: Any) -> Any:
    return getattr(module, prefix + ("Regressor" if is_regression else "Classifier"))(**settings)


def ours(is_regression: bool, seed: int = 0) -> Any:
    return estimator(
        clearwood, "GradientBoosting", is_regression, n_jobs=THREADS, random_state=seed
    )


def loss() -> None:
    """On the suite's test files, beside the peers' figures in peers.csv."""
    shares: dict[str, dict[str, float]] = {}
    for entry in entries("general"):
        train, test = entry.read("train"), entry.read("test")
        models = (ours(entry.task == "regression", seed).fit(*train) for seed in range(N_SEEDS))
        mean = np.mean([entry.loss(model, *test) for model in models])
        own = {name: mean / entry.peers[key] for key, name in PEERS.items() if entry.peers[key]}
        detail = f"{mean:.5g}; " + ", ".join(f"{name} {each:.3f}" for name, each in own.items())
        most = None if entry.name == APART else 1.03
        work = f"{entry.name}: share of the better peer's loss"
        report(work, max(own.values()), at_most=most, detail=detail)
        shares[entry.name] = own
    for name in PEERS.values():
        for left_out in ([APART], [APART, "votes"]):
            mean = geometric_mean([own[name] for key, own in shares.items() if key not in left_out])
            report(f"Share of {name}'s loss, without {' and '.join(left_out)}", mean, at_most=0.98)


def fit_seconds(entry: Entry) -> dict[str, float]:
    """The peers get the columns of names as categories. CatBoost is too slow to run twice."""
    (X, y), is_regression = entry.read("train"), entry.task == "regression"
    names = [each.name for each in X.frame if each.dtype == pl.String]
    frame = X.frame.with_columns(pl.col(names).fill_null(""), pl.exclude(names).cast(float))
    table, shared = (frame.to_pandas(), y.to_numpy()), {"thread_count": THREADS}
    shared["cat_features"] = [frame.columns.index(name) for name in names] or None
    chimera = estimator(chimeraboost, "ChimeraBoost", is_regression, random_state=0, **shared)
    runners = {
        "ours": lambda: ours(is_regression).fit(X, y),
        "ChimeraBoost": lambda: chimera.fit(*table),
    }
    best, _ = race(runners, repeats=2)
    quiet = {"verbose": False, "allow_writing_files": False}
    started = time.perf_counter()
    estimator(catboost, "CatBoost", is_regression, **shared, **quiet).fit(*table)
    return best | {"CatBoost": time.perf_counter() - started}


def speed() -> None:
    found = []
    for entry in entries("general"):
        if entry.name != APART:
            found.append(best := fit_seconds(entry))
            report(f"{entry.name}: our seconds", best["ours"], detail=times(best))
    for name, least in (("CatBoost", 4), ("ChimeraBoost", 1)):
        mean = geometric_mean([best[name] / best["ours"] for best in found])
        report(f"Times faster than {name}, geometric mean", mean, at_least=least)


def others() -> None:
    """Tables outside the suite, beside LightGBM."""
    shares = []
    for name in TARGETS:
        task = real(name)
        is_regression = task.y.dtype.kind == "f"
        light = estimator(lightgbm, "LGBM", is_regression, n_jobs=THREADS, verbose=-1)
        models = {"ours": ours(is_regression), "LightGBM": light}
        best, _ = race({key: lambda m=m, t=task: m.fit(t.X, t.y) for key, m in models.items()}, 1)
        first, second = (
            root_mean_squared_error(task.y_test, model.predict(task.X_test))
            if is_regression
            else log_loss(task.y_test, model.predict_proba(task.X_test))
            for model in models.values()
        )
        shares.append(first / second)
        detail = f"{first:.4g}, {second:.4g}; {times(best)}"
        report(f"{name}: share of LightGBM's loss", shares[-1], at_most=1.03, detail=detail)
        share = best["ours"] / max(3, 5 * best["LightGBM"])
        report(f"{name}: share of 5 times its time, or 3 s", share, at_most=1)
    report("Share of LightGBM's loss, geometric mean", geometric_mean(shares), at_most=0.97)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("loss", "speed", "others"):
        {"loss": loss, "speed": speed, "others": others}[part]()
