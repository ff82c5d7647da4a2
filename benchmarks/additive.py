"""The additive model beside InterpretML's Explainable Boosting Machine (EBM) and our booster.

`python -m benchmarks.additive [PART]...` runs some of the parts: suite, ebm, large, truth.
"""

import sys
import time

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.memory import peak_memory
from benchmarks.suite import APART, Entry, entries, geometric_mean

QUICKEST = ("orange_juice", "mortgages", "houses", "email")  # For the EBM.
CURVES = (lambda x: np.sin(2 * x), lambda x: 1.0 * (x > 0.5), lambda x: x / 2, lambda x: x**2 / 3)


def ours(family: str, task: str):
    kind = clearwood.families.get(family).estimator(task)
    return kind(random_state=0, n_jobs=THREADS)


def tables() -> list[Entry]:
    return [entry for entry in entries("general") if entry.name != APART]


def suite() -> None:
    to_ebm, to_booster, slower = [], [], []
    for entry in tables():
        (X, y), test = entry.read("train"), entry.read("test")
        models = {family: ours(family, entry.task) for family in ("additive", "boosting")}
        best, _ = race({name: lambda m=m, X=X, y=y: m.fit(X, y) for name, m in models.items()}, 2)
        loss = entry.loss(models["additive"], *test)
        to_booster.append(loss / entry.peers["clearwood"])
        slower.append(best["additive"] / best["boosting"])
        detail = f"{len(models['additive'].terms_)} terms, {times(best)}"
        if entry.peers["ebm"]:
            to_ebm.append(loss / entry.peers["ebm"])
            detail += f", {to_ebm[-1]:.3f} of the EBM's loss"
        report(
            f"{entry.name}: test loss / the booster's in peers.csv", to_booster[-1], detail=detail
        )
    report("Test loss / the EBM's, geometric mean", geometric_mean(to_ebm), at_most=1)
    report("Test loss / the booster's, geometric mean", geometric_mean(to_booster), at_most=1.03)
    detail = f"geometric mean {geometric_mean(slower):.2f}"
    report("Fit time / our booster's, on the worst table", max(slower), at_most=5, detail=detail)


def ebm(names: tuple[str, ...] = QUICKEST) -> None:
    """The EBM takes so long that it is fitted once, after a few rounds that start its workers."""
    from interpret import glassbox

    shares = []
    for entry in (entry for entry in tables() if entry.name in names):
        X, y = entry.read("train")
        model = ours("additive", entry.task)
        best, _ = race({"ours": lambda model=model, X=X, y=y: model.fit(X, y)})
        is_regression = entry.task == "regression"
        peer = getattr(
            glassbox, f"ExplainableBoosting{'Regressor' if is_regression else 'Classifier'}"
        )
        kinds = ["nominal" if each else "auto" for each in model.schema_.is_categorical]
        peer, matrix = peer(n_jobs=THREADS, feature_types=kinds), model.encode(X)
        clone(peer).set_params(max_rounds=2, interactions=0).fit(matrix, y.to_numpy())
        start = time.perf_counter()
        peer.fit(matrix, y.to_numpy())
        best["EBM"] = time.perf_counter() - start
        shares.append(len(model.terms_) / len(peer.term_features_))
        detail = f"{times(best)}; {len(model.terms_)} and {len(peer.term_features_)} terms"
        report(
            f"{entry.name}: the EBM's time / ours",
            best["EBM"] / best["ours"],
            at_least=20,
            detail=detail,
        )
    report("Our terms / the EBM's, mean", float(np.mean(shares)), at_most=0.5)


def large() -> None:
    X, y = make_classification(
        600_000, n_features=28, n_informative=14, n_redundant=0, flip_y=0.2, random_state=0
    )
    (X, X_test), (y, y_test) = np.split(X, [500_000]), np.split(y, [500_000])
    models = {family: ours(family, "classification") for family in ("additive", "boosting")}
    peaks = {name: peak_memory(model, X, y) for name, model in models.items()}
    detail = ", ".join(f"{name} {peak}" for name, peak in peaks.items())
    ratio = peaks["additive"].total / peaks["boosting"].total
    report("500k × 28: peak memory / our booster's", ratio, at_most=2, detail=detail)
    best, _ = race({name: lambda m=m: m.fit(X, y) for name, m in models.items()}, 1)
    accuracy = " and ".join(f"{model.score(X_test, y_test):.3f}" for model in models.values())
    ratio, detail = best["additive"] / best["boosting"], f"{times(best)}; accuracy {accuracy}"
    report("500k × 28: fit time / our booster's", ratio, at_most=5, detail=detail)


def truth(n_rows: int = 3000, n_tables: int = 20) -> None:
    """Four known curves, the pair x4 × x5, and six columns of noise."""
    for task in ("regression", "classification"):
        found, noise, others, errors, held = [], [], [], [], []
        for seed in range(n_tables):
            generator = np.random.default_rng(seed)
            X = generator.uniform(-2, 2, (n_rows, 12))
            true = {f"x{j}": curve(X[:, j]) for j, curve in enumerate(CURVES)}
            true["x4 × x5"] = X[:, 4] * X[:, 5] / 2
            true = {name: part - part.mean() for name, part in true.items()}
            raw = sum(true.values())
            if task == "regression":
                y = raw + generator.normal(size=n_rows)
            else:
                y = raw + generator.logistic(size=n_rows) > 0
            terms = ours("additive", task).fit(X, y).terms_
            found.append(true.keys() <= terms.keys())
            noise.append(sum(f"x{j}" in terms for j in range(6, 12)) / 6)
            others.append(len(terms.keys() - true.keys()))
            for name in true.keys() & terms.keys():
                places = tuple(axis.places(X) for axis in terms[name].lookup.axes)
                low, high = (bound[places] for bound in terms[name].band(0.95))
                errors.append(np.std(terms[name].values[places] - true[name]) / np.std(true[name]))
                held.append(np.mean((low <= true[name]) & (true[name] <= high)))
        detail = f"a term's error is {np.mean(errors):.2f} of its spread"
        report(
            f"{task}: tables with all five terms found",
            np.mean(found),
            at_least=0.95,
            detail=detail,
        )
        detail = f"{np.mean(others):.2f} needless terms a table"
        report(f"{task}: noise columns kept", np.mean(noise), at_most=0.05, detail=detail)
        report(f"{task}: rows whose 95% band holds the truth", np.mean(held), at_least=0.9)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("suite", "ebm", "large", "truth"):
        {"suite": suite, "ebm": ebm, "large": large, "truth": truth}[part]()
