"""How often `debug.diagnose` names a planted illness first, and how often it cries wolf.

Each run draws its model type, size, columns, noise and units from its seed. The default seeds
chose none of the thresholds. `python -m benchmarks.diagnosis FIRST_SEED` runs on others.
"""

import contextlib
import sys
import warnings
from collections import Counter

import numpy as np

import clearwood
from benchmarks.measure import report
from clearwood import LinearRegressionGD, LogisticRegression, datasets, debug
from clearwood.errors import DivergenceError

ILLNESSES = (
    "learning_rate_too_small",
    "learning_rate_too_large",
    "unscaled_features",
    "overfitting",
    "no_better_than_baseline",
    "class_imbalance",
)


def plant_in_linear(illness, seed):
    """A linear or logistic model and its rows, with one illness or with None."""
    generator = np.random.default_rng(seed)

    def between(low, high, size=None):
        return np.exp(generator.uniform(np.log(low), np.log(high), size))

    classify = seed % 2 or illness == "class_imbalance"
    n_rows, n_columns = int(between(150, 6000)), int(between(2, 20))
    settings = {"learning_rate": between(0.05, 0.5), "standardize": bool(generator.integers(2))}
    if illness == "overfitting":
        n_rows = int(between(60, 200))
        n_columns, settings = int(n_rows * generator.uniform(0.6, 0.9)), {}
        settings |= {"penalty": None} if classify else {}
    elif illness == "learning_rate_too_small":
        settings["learning_rate"] = between(1e-8, 2e-4)
    elif illness == "learning_rate_too_large":
        settings["learning_rate"] = between(50, 1e4) if classify else between(2.2, 1000)
    elif illness == "unscaled_features":
        settings["standardize"] = False
    elif illness == "class_imbalance":
        n_rows = int(between(600, 6000))
    elif seed % 3 == 0:  # Defaults, batches, or a slow rate that stops just short.
        settings = [{}, {"learning_rate": 0.1, "batch_size": 64, "max_iter": 100}][seed // 3 % 2]
    elif seed % 5 == 0:
        settings["learning_rate"] = 0.02

    informative = min(n_columns, 5) if illness == "overfitting" else n_columns
    if classify:
        sep = generator.uniform(1.4, 2.2 if illness else 4) / informative**0.5
        X, y = datasets.make_binary_classification(n_rows, informative, sep, seed)
    else:
        X, y, _ = datasets.make_linear_regression(n_rows, informative, 0, seed=seed)
        noise = generator.uniform(0.7, 1) if illness == "overfitting" else between(0.05, 1)
        y = (y + generator.normal(0, noise * y.std(), n_rows)) * between(0.01, 1000)
    X = np.hstack([X, generator.normal(size=(n_rows, n_columns - informative))])

    if illness == "unscaled_features":
        changed = generator.choice(n_columns, generator.integers(1, n_columns + 1), replace=False)
        offset = generator.uniform(0, 5, len(changed))
        X[:, changed] = (X[:, changed] + offset) * between(50, 1e5, len(changed))
    elif settings.get("standardize", True) and illness != "overfitting":
        X = (X + generator.uniform(-5, 5, n_columns)) * between(0.5, 1e4, n_columns)
    if illness == "no_better_than_baseline":
        y = generator.permutation(y)
    elif illness == "class_imbalance":
        kept = (y == 0) | (generator.random(n_rows) < between(0.02, 0.1))
        X, y = X[kept], y[kept]
    return (
        (LogisticRegression if classify else LinearRegressionGD)(**settings, random_state=seed),
        X,
        y,
    )


def plant_in_trees(illness, seed):
    """A tree, a forest or a booster and its rows, with one illness or with None."""
    generator = np.random.default_rng(seed)
    classify = seed % 2 or illness == "class_imbalance"
    n_rows, n_columns = generator.integers(400, 1500), generator.integers(2, 9)
    noisy = illness in ("overfitting", "class_imbalance")
    if classify:
        sep = generator.uniform(*(1.2, 1.8) if noisy else (1.4, 4)) / n_columns**0.5
        X, y = datasets.make_binary_classification(n_rows, n_columns, sep, seed)
    else:
        X, y, _ = datasets.make_linear_regression(n_rows, n_columns, 0, seed=seed)
        y += generator.normal(0, y.std() * generator.uniform(0.7 if noisy else 0.05, 1), n_rows)
    X *= 10 ** generator.uniform(-2, 4, n_columns)

    sound = [
        ("DecisionTree", {"max_depth": 3}),
        ("RandomForest", {"n_estimators": 50}),
        ("GradientBoosting", {}),
    ]
    family, settings = sound[seed % 3]
    if illness == "overfitting":
        family, settings = "DecisionTree", {}
    elif illness in ("learning_rate_too_small", "learning_rate_too_large"):
        exponent = generator.uniform(*(-6, -3) if illness.endswith("small") else (0.5, 1.3))
        family, settings = "GradientBoosting", {"n_estimators": 30, "learning_rate": 10**exponent}
    elif illness == "no_better_than_baseline":
        y = generator.permutation(y)
    elif illness == "class_imbalance":
        kept = (y == 0) | (generator.random(n_rows) < generator.uniform(0.04, 0.1))
        X, y = X[kept], y[kept]
    model = getattr(clearwood, family + ("Classifier" if classify else "Regressor"))
    return model(**settings, random_state=seed), X, y


def first_finding(model, X, y):
    with contextlib.suppress(DivergenceError), warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    return next(iter(debug.diagnose(model, X, y).kinds), None)


def study(name, plant, illnesses, first_seed, runs):
    """`runs` of each illness, and as many healthy ones as ill ones."""
    right, total = 0, runs * len(illnesses)
    for place, illness in enumerate(illnesses):
        seeds = range(first_seed + place * runs, first_seed + (place + 1) * runs)
        named = Counter(first_finding(*plant(illness, seed)) for seed in seeds)
        right += named[illness]
        report(f"  {illness}", named.pop(illness, 0) / runs, detail=f"instead: {dict(named)}")
    report(f"{name}: illness named first, of {total} runs", right / total, at_least=0.95)
    alarms = Counter(first_finding(*plant(None, first_seed + run)) for run in range(total))
    del alarms[None]
    work = f"{name}: healthy runs with a finding, of {total}"
    report(work, alarms.total() / total, at_most=0.02, detail=str(dict(alarms)))


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if sys.argv[1:] else 100_000
    study("Linear models", plant_in_linear, ILLNESSES, first_seed, runs=40)
    of_trees = [illness for illness in ILLNESSES if illness != "unscaled_features"]
    study("Tree models", plant_in_trees, of_trees, first_seed + 100_000, runs=20)
