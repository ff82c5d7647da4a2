"""Boosting with no settings beside LightGBM with none: the loss on test rows, and the time."""

import lightgbm
import numpy as np
from sklearn.metrics import log_loss, mean_squared_error

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.tasks import TARGETS, Task, real


def loss_ratio(name: str, task: Task) -> float:
    is_regression = task.y.dtype.kind == "f"
    kind = "Regressor" if is_regression else "Classifier"
    ours = getattr(clearwood, f"GradientBoosting{kind}")(n_jobs=THREADS, random_state=0)
    light = getattr(lightgbm, f"LGBM{kind}")(n_jobs=THREADS, verbose=-1)
    best, models = race(
        {"ours": lambda: ours.fit(*task[:2]), "LightGBM": lambda: light.fit(*task[:2])}, repeats=2
    )
    first, second = (
        mean_squared_error(task.y_test, model.predict(task.X_test))
        if is_regression
        else log_loss(task.y_test, model.predict_proba(task.X_test))
        for model in models.values()
    )
    detail = f"{first:.4g}, {second:.4g}; {ours.n_estimators_} rounds"
    report(f"{name}: share of LightGBM's loss", first / second, at_most=1.03, detail=detail)
    share = best["ours"] / max(3, 5 * best["LightGBM"])
    report(f"{name}: share of 5 times its time, or 3 s", share, at_most=1, detail=times(best))
    return first / second


if __name__ == "__main__":
    ratios = [loss_ratio(name, real(name)) for name in TARGETS]
    report("Mean share of LightGBM's loss", float(np.mean(ratios)), at_most=0.97)
