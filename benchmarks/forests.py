"""A random forest beside scikit-learn's, and the memory of one with many classes."""

import numpy as np
from sklearn import ensemble as peer

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.memory import peak_memory
from benchmarks.tasks import Task, generated, real

SETTINGS = {"n_estimators": 50, "n_jobs": THREADS, "random_state": 0}


def against_peer(name: str, task: Task, goal: float, repeats: int) -> None:
    codes = task.as_codes()
    ours = clearwood.RandomForestClassifier(**SETTINGS)
    theirs = peer.RandomForestClassifier(**SETTINGS)
    fit, _ = race(
        {"ours": lambda: ours.fit(*task[:2]), "scikit-learn": lambda: theirs.fit(*codes[:2])},
        repeats,
    )
    predict, labels = race(
        {
            "ours": lambda: ours.predict(task.X_test),
            "scikit-learn": lambda: theirs.predict(codes.X_test),
        }
    )
    for work, best, least in (("fit", fit, goal), ("predict", predict, 2)):
        speed_up = best["scikit-learn"] / best["ours"]
        report(f"{name}: {work}, times faster", speed_up, at_least=least, detail=times(best))
    first, second = ((each == task.y_test).mean() for each in labels.values())
    detail = f"{first:.4f}, {second:.4f}"
    report(f"{name}: accuracy lost", second - first, at_most=0.005, detail=detail)


def many_classes() -> None:
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(10_000, 10)), generator.integers(500, size=10_000)
    peak = peak_memory(clearwood.RandomForestClassifier(n_jobs=THREADS), X, y, n_first=200)
    report("Forest of 100 on 10k × 10, 500 classes: peak MB", peak.total, at_most=1000)


if __name__ == "__main__":
    against_peer("Forest on letter", real("letter_recognition"), goal=3, repeats=3)
    against_peer("Forest on Adult", real("adult"), goal=3, repeats=3)
    against_peer("Forest on 100k × 28", generated(100_000), goal=6, repeats=2)
    many_classes()
