"""`check` on random splits of the general tables: its false alarms, and the faults that it names.

    python -m benchmarks.drift [SPLITS [FIRST_SEED]]

Each split fits a default booster on 70% of a training file. The other rows are checked as they are,
and then once with each kind of fault, planted in one of the model's five most important columns.
"""

import sys
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import ks_2samp

from benchmarks.measure import race, report, times
from benchmarks.suite import entries
from clearwood import GradientBoostingClassifier, GradientBoostingRegressor, LinearRegression
from clearwood.drift import check
from clearwood.model_selection import hold_out
from clearwood.profile import Profile, affordable_rows

FAULTS = ("unit", "shift", "renamed categories", "missing cells", "swap")
UNITS = (0.092903, 0.3048, 2.20462, 1.60934, 0.01, 1000)


def plant(fault: str, frame: pl.DataFrame, name: str, generator: Any) -> list[pl.Series] | None:
    """The changed columns, or None if this column cannot have that fault."""
    column = frame[name]
    if fault == "unit" and column.dtype.is_numeric():
        return [column * generator.choice(UNITS)]
    if fault == "shift" and column.dtype.is_numeric():
        return [column + generator.choice([-0.5, 0.5]) * column.std()]
    if fault == "renamed categories" and column.dtype == pl.String:
        return [("new " + column).alias(name)]
    if fault == "missing cells":
        rows = generator.permutation(len(column))[: len(column) // 5]
        return [column.clone().scatter(rows, None)]
    if fault == "swap":
        for other in generator.permutation(frame.columns).tolist():
            if other != name and looks_different(column, frame[other]):
                return [frame[other].alias(name), column.alias(other)]
    return None


def looks_different(one: pl.Series, other: pl.Series) -> bool:
    one, other = one.drop_nulls(), other.drop_nulls()
    if one.dtype.is_numeric() and other.dtype.is_numeric():
        return bool(ks_2samp(one, other, method="asymp").statistic > 0.25)
    return set(one) != set(other)


def main(n_splits: int = 200, first_seed: int = 0) -> None:
    warnings.simplefilter("ignore")
    tables = [(entry, *entry.read("train")) for entry in entries("general")]
    alarms, named = [], defaultdict(list)
    for seed in range(first_seed, first_seed + n_splits):
        entry, X, y = tables[seed % len(tables)]
        generator, (train, test) = np.random.default_rng(seed), hold_out(len(y), 0.3, seed)
        kind = (
            GradientBoostingRegressor if entry.task == "regression" else GradientBoostingClassifier
        )
        model = kind(random_state=seed, n_jobs=1).fit(X.take(train), y[train])
        frame = X.frame[test]
        found = check(model, frame).drift
        alarms.append(bool(found))
        if found:
            print(f"  false alarm, {entry.name}, seed {seed}: {found[0].message}")
        leading = np.array(X.names)[np.argsort(-model.feature_importances_)[:5]]
        for fault in FAULTS:
            tries = (
                plant(fault, frame, name, generator) for name in generator.permutation(leading)
            )
            if (planted := next(filter(None, tries), None)) is None:
                continue
            found = check(model, frame.with_columns(planted)).drift
            named[fault].append(bool(found) and found[0].column in [each.name for each in planted])
            if not named[fault][-1]:
                said = found[0].message if found else "no drift"
                print(f"  missed {fault} in {planted[0].name}, {entry.name}, seed {seed}: {said}")

    detail = f"{sum(alarms)} of {len(alarms)}"
    report("Untouched parts with drift", float(np.mean(alarms)), at_most=0.02, detail=detail)
    named["any fault"] = [hit for fault in FAULTS for hit in named[fault]]
    for fault, hits in named.items():
        detail = f"{sum(hits)} of {len(hits)}"
        report(f"Named first: {fault}", float(np.mean(hits)), at_least=0.95, detail=detail)
    cost_of_the_profile()


def cost_of_the_profile() -> None:
    """Against the quickest fit there is, on a table that takes it about 20 ms."""
    X = np.random.default_rng(0).normal(size=(200_000, 10))
    model, n_rows = LinearRegression().fit(X, X[:, 0]), affordable_rows(*X.shape, 0)
    runners = {
        "fit": lambda: model.fit(X, X[:, 0]),
        "profile": lambda: Profile.of(model.schema_, X, n_rows),
    }
    best, _ = race(runners, repeats=10)
    share = best["profile"] / best["fit"]
    report("The profile's share of a linear fit", share, at_most=0.02, detail=times(best))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
