"""A random forest beside scikit-learn's."""

from sklearn import ensemble as peer

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.tasks import Task, generated, real

SETTINGS = {"n_estimators": 50, "n_jobs": THREADS, "random_state": 0}


def against_peer(name: str, task: Task, goal: float | None, repeats: int) -> None:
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
    for work, best, least in (("fit", fit, goal), ("predict", predict, goal and 1)):
        speed_up = best["scikit-learn"] / best["ours"]
        report(f"{name}: {work}, times faster", speed_up, at_least=least, detail=times(best))
    first, second = ((each == task.y_test).mean() for each in labels.values())
    detail = f"{first:.4f}, {second:.4f}"
    report(f"{name}: accuracy lost", second - first, at_most=goal and 0.005, detail=detail)


if __name__ == "__main__":
    against_peer("Forest on letter", real("letter_recognition"), goal=None, repeats=3)
    against_peer("Forest on Adult", real("adult"), goal=None, repeats=3)
    against_peer("Forest on 100k × 28", generated(100_000), goal=4, repeats=2)
