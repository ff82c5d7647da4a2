"""Boosting beside LightGBM, XGBoost and scikit-learn, on equal settings; predicting, CatBoost."""

import time
from functools import partial
from typing import Any

import catboost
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


def fit(name: str, task: Task, leaves: int, goal: float | None = None) -> dict[str, Any]:
    """A large table has a `goal` beside LightGBM."""
    models, is_large = contenders(leaves), goal is not None
    tasks = dict.fromkeys(models, task) | {"scikit-learn": for_scikit_learn(task)}
    best, _ = race({n: partial(model.fit, *tasks[n][:2]) for n, model in models.items()}, 2)
    loss = {n: log_loss(task.y_test, m.predict_proba(tasks[n].X_test)) for n, m in models.items()}
    work, ours = f"{name}, {leaves} leaves:", best["ours"]
    if is_large:
        report(f"{work} times faster than LightGBM", best["LightGBM"] / ours, at_least=goal)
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


def predict(name: str, models: dict[str, Any], X: Any, goal: float) -> None:
    ours, booster = models["ours"], models["XGBoost"].get_booster()
    runners = {
        "ours": partial(ours.predict_proba, X),
        "XGBoost": partial(booster.inplace_predict, X),
    }
    if "CatBoost" in models:
        runners["CatBoost"] = partial(models["CatBoost"].predict_proba, X, thread_count=THREADS)
    best, _ = race(runners, repeats=10)
    for peer in list(best)[1:]:
        work = f"{name}, predict {len(X):,} rows: times faster than {peer}"
        least = goal if peer == "XGBoost" else 1
        report(work, best[peer] / best["ours"], at_least=least, detail=times(best))


def predict_one_row(name: str, models: dict[str, Any], X: np.ndarray) -> None:
    ours, light, rows = models["ours"], models["LightGBM"].booster_, X[:1000, None]
    best, _ = race(
        {
            "ours": lambda: [ours.predict_proba(row) for row in rows],
            "LightGBM": lambda: [light.predict(row) for row in rows],
        },
        repeats=10,
    )
    work = f"{name}, predict one row: times faster than LightGBM"
    report(work, best["LightGBM"] / best["ours"], at_least=3, detail=f"1,000 times: {times(best)}")


def fitted_catboost(task: Task) -> Any:
    """100 trees of depth 5, which have 32 leaves."""
    settings = {"learning_rate": 0.1, "thread_count": THREADS, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(iterations=100, depth=5, verbose=False, **settings)
    return model.fit(task.X, task.y)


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
    adult = real("adult")
    predict("Adult", fit("Adult", adult, 31), adult.X_test, goal=3)
    fit("letter", real("letter_recognition"), 31)
    large, flights = generated(500_000), real("nyc_flights_2013")
    for leaves, for_fit, for_predict in ((31, 2.5, 5), (255, 2, 3)):
        fit("flights", flights, leaves, goal=1.8)
        models = fit("500k × 28", large, leaves, goal=for_fit)
        if leaves == 31:
            models["CatBoost"] = fitted_catboost(large)
        predict(f"{leaves} leaves", models, large.X_test, goal=for_predict)
        predict_one_row(f"{leaves} leaves", models, large.X_test)
    memory_and_scale(large)
