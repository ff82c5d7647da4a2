"""Thresholds and intervals of `--model boosting` on the suite's test files, beside the peers'.

Both sides keep their default settings, and MAPIE calibrates on as many rows as Clearwood does.
"""

import logging
import warnings
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

from benchmarks.measure import report
from benchmarks.suite import Entry, entries, geometric_mean
from clearwood import train

RARE_EVENTS = ("crashes", "caravan", "bird_strikes")
COSTS = {"missed": 10, "false_alarm": 1}
LEVEL = 0.9
LIGHTGBM = {"random_state": 0, "n_jobs": 1, "verbose": -1}


def frames(entry: Entry) -> tuple[Any, Any, Any, Any]:
    """X and y of both parts for LightGBM, which takes categories as pandas declares them."""
    (X, y), (X_test, y_test) = entry.read("train"), entry.read("test")
    both = pd.concat([pd.DataFrame(each.frame.to_dict(as_series=False)) for each in (X, X_test)])
    both.columns = [f"x{place}" for place in range(both.shape[1])]  # It refuses some names.
    for name, kind in zip(both.columns, X.readings.values(), strict=True):
        if kind.kind == "category":
            both[name] = both[name].astype("category")
        else:
            both[name] = pd.to_numeric(both[name]).astype(float)
    return both[: len(y)], y.to_numpy(), both[len(y) :], y_test.to_numpy()


def ours(entry: Entry, **options: Any) -> Any:
    files = {"table": entry.path("train"), "test": entry.path("test")}
    return train(**files, target=entry.target, task=entry.task, model="boosting", **options)


def cost(is_positive: Any, is_flagged: Any) -> float:
    each = np.where(is_positive == 1, COSTS["missed"], COSTS["false_alarm"])
    return float(each @ (is_positive != is_flagged))


def thresholds() -> None:
    ratios = []
    for entry in (each for each in entries() if each.name in RARE_EVENTS):
        model = ours(entry, costs=COSTS).model
        X, y, X_test, y_test = frames(entry)
        peer = TunedThresholdClassifierCV(
            LGBMClassifier(**LIGHTGBM), scoring=make_scorer(cost, greater_is_better=False)
        ).fit(X, 1 * (y == model.positive_))
        is_positive = y_test == model.positive_
        own = cost(is_positive, model.predict(entry.read("test")[0]) == model.positive_)
        theirs = cost(is_positive, peer.predict(X_test) == 1)
        ratios.append(own / theirs)
        detail = f"{own:.0f} against {theirs:.0f}; flagging none {cost(is_positive, False):.0f}"
        report(f"{entry.name}: cost / TunedThresholdClassifierCV's", ratios[-1], detail=detail)
    report("Cost, geometric mean", geometric_mean(ratios), at_most=1)


def intervals() -> None:
    ratios, coverages = [], []
    for entry in (each for each in entries("general") if each.task == "regression"):
        model = ours(entry, interval=LEVEL).model
        X, y, X_test, y_test = frames(entry)
        X_fit, X_set, y_fit, y_set = train_test_split(X, y, test_size=0.2, random_state=0)
        quantiles = [
            LGBMRegressor(objective="quantile", alpha=alpha, **LIGHTGBM).fit(X_fit, y_fit)
            for alpha in ((1 - LEVEL) / 2, (1 + LEVEL) / 2, 0.5)
        ]
        peer = ConformalizedQuantileRegressor(quantiles, confidence_level=LEVEL, prefit=True)
        bounds = [
            model.predict_interval(entry.read("test")[0]),
            peer.conformalize(X_set, y_set).predict_interval(X_test)[1][:, :, 0],
        ]
        covered = [np.mean((each[:, 0] <= y_test) & (y_test <= each[:, 1])) for each in bounds]
        own, theirs = (np.mean(each[:, 1] - each[:, 0]) for each in bounds)
        ratios.append(own / theirs)
        coverages.append(covered[0])
        detail = f"{own:.4g} against {theirs:.4g}; covering {covered[0]:.1%} and {covered[1]:.1%}"
        report(f"{entry.name}: width / MAPIE's", ratios[-1], detail=detail)
    report("Coverage, mean", float(np.mean(coverages)), at_least=0.88, at_most=0.92)
    report("Width, geometric mean", geometric_mean(ratios), at_most=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)  # MAPIE tells of every pair of quantiles that cross.
    thresholds()
    intervals()
