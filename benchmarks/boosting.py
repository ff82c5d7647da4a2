"""Boosting beside LightGBM, XGBoost and scikit-learn, on equal settings."""

import time
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.memory import peak_memory
from benchmarks.tasks import Task, generated, real


def contenders(leaves: int) -> dict[str, Any]:
    """100 rounds at the rate 0.1 on 255 bins, with 20 rows a leaf, no sampling and no penalty."""
    shared = {"n_estimators": 100, "learning_rate": 0.1, "n_jobs": THREADS}
    light = partial(lightgbm.LGBMClassifier, num_leaves=leaves, verbose=-1, **shared)
    return {
        "ours": clearwood.GradientBoostingClassifier(
            max_leaf_nodes=leaves, min_samples_leaf=20, max_features=1.0, subsample=1.0,
            l2_regularization=0.0, **shared,
        ),
        "LightGBM": light(),
        "quantised": light(use_quantized_grad=True),
        # XGBoost cannot count a leaf's rows, so it keeps its own limit, a hessian of 1.
        "XGBoost": xgboost.XGBClassifier(
            max_leaves=leaves, max_depth=0, grow_policy="lossguide", max_bin=255, reg_lambda=0,
            enable_categorical=True, **shared,
        ),
        "scikit-learn": HistGradientBoostingClassifier(max_leaf_nodes=leaves, early_stopping=False),
    }  # fmt: skip


def for_scikit_learn(task: Task) -> Task:
    """It takes at most 255 categories, so larger columns become ordinal codes."""
    if isinstance(task.X, np.ndarray):
        return task
    large = [name for name in task.X.select_dtypes("category") if task.X[name].nunique() > 255]
    X, X_test = (each.assign(**{n: each[n].cat.codes for n in large}) for each in task[::2])
    return task._replace(X=X, X_test=X_test)


def fit(name: str, task: Task, leaves: int, is_large: bool) -> dict[str, Any]:
    models = contenders(leaves)
    tasks = dict.fromkeys(models, task) | {"scikit-learn": for_scikit_learn(task)}
    best, _ = race({n: partial(model.fit, *tasks[n][:2]) for n, model in models.items()}, 2)
    loss = {n: log_loss(task.y_test, m.predict_proba(tasks[n].X_test)) for n, m in models.items()}
    work, ours = f"{name}, {leaves} leaves:", best["ours"]
    if is_large:
        report(f"{work} times faster than LightGBM", best["LightGBM"] / ours, at_least=1.8)
    fastest = min(list(best.values())[2 if is_large else 1 :])
    report(
        f"{work} times faster than the fastest {'other ' * is_large}peer",
        fastest / ours,
        at_least=1.3 if is_large else 1,
        detail=times(best),
    )
    detail = ", ".join(f"{n} {value:.4f}" for n, value in loss.items())
    excess = loss["ours"] - loss["LightGBM"]
    report(f"{work} log-loss above LightGBM's", excess, at_most=0.003, detail=detail)
    return models


def predict(models: dict[str, Any], X: np.ndarray, leaves: int) -> None:
    ours, light, booster = models["ours"], models["LightGBM"].booster_, models["XGBoost"]
    best, _ = race(
        {
            "ours": lambda: ours.predict_proba(X),
            "XGBoost": lambda: booster.get_booster().inplace_predict(X),
        },
        repeats=5,
    )
    work = f"{leaves} leaves, predict 100k rows: times faster than XGBoost"
    report(work, best["XGBoost"] / best["ours"], at_least=2, detail=times(best))
    rows = X[:1000, None]
    best, _ = race(
        {
            "ours": lambda: [ours.predict_proba(row) for row in rows],
            "LightGBM": lambda: [light.predict(row) for row in rows],
        },
        repeats=5,
    )
    work = f"{leaves} leaves, predict one row: times faster than LightGBM"
    report(work, best["LightGBM"] / best["ours"], at_least=2, detail=f"1,000 times: {times(best)}")


def memory_and_scale(task: Task) -> None:
    for leaves in (255, 31):
        models = contenders(leaves)
        ours, light = (peak_memory(models[n], task.X, task.y) for n in ("ours", "LightGBM"))
        work = f"500k × 28, {leaves} leaves: share of LightGBM's peak memory"
        report(work, ours.total / light.total, at_most=1, detail=f"ours {ours}, LightGBM {light}")
    huge, seconds = generated(5_000_000), {}
    for name, each in {"500k": task, "5M": huge}.items():
        start = time.perf_counter()
        models["ours"].fit(each.X, each.y)
        seconds[name] = time.perf_counter() - start
    ratio = seconds["5M"] / seconds["500k"]
    report("5M × 28: times the time of 500k", ratio, at_most=12, detail=times(seconds))
    peak = peak_memory(models["ours"], huge.X, huge.y)
    report("5M × 28: times its memory", peak.total / ours.total, at_most=12, detail=str(peak))


if __name__ == "__main__":
    threadpool_limits(THREADS)
    fit("Adult", real("adult"), 31, is_large=False)
    fit("letter", real("letter_recognition"), 31, is_large=False)
    large, flights = generated(500_000), real("nyc_flights_2013")
    for leaves in (31, 255):
        fit("flights", flights, leaves, is_large=True)
        predict(fit("500k × 28", large, leaves, is_large=True), large.X_test, leaves)
    memory_and_scale(large)
