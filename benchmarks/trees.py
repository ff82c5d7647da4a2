"""A fully grown CART beside scikit-learn's, and what ID3, C4.5 and a user's criterion cost."""

from functools import partial

import numpy as np
from sklearn import tree as peer

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.memory import peak_memory
from benchmarks.tasks import Task, generated, real


def gini(counts):
    total = squares = 0.0
    for count in counts:
        total += count
        squares += count * count
    return 1 - squares / (total * total)


def gini_in_numpy(counts):
    return 1 - ((counts / counts.sum()) ** 2).sum()


def misclassified(counts):
    return 1 - counts.max() / counts.sum()


def entropy_in_numpy(counts):
    shares = counts[counts > 0] / counts.sum()
    return -(shares * np.log2(shares)).sum()


def cart(**settings):
    return clearwood.DecisionTreeClassifier(n_jobs=THREADS, **settings)


def against_peer(name: str, task: Task, goal: float, repeats: int) -> None:
    codes = task.as_codes()
    best, models = race(
        {
            "ours": lambda: cart().fit(task.X, task.y),
            "scikit-learn": lambda: peer.DecisionTreeClassifier(random_state=0).fit(*codes[:2]),
        },
        repeats,
    )
    ours, theirs = models.values()
    detail = f"{times(best)}; accuracy {ours.score(*task[2:]):.4f}, {theirs.score(*codes[2:]):.4f}"
    speed_up = best["scikit-learn"] / best["ours"]
    report(f"CART on {name}: fit, times faster", speed_up, at_least=goal, detail=detail)
    best, _ = race(
        {
            "ours": lambda: ours.predict(task.X_test),
            "scikit-learn": lambda: theirs.predict(codes.X_test),
        },
        repeats=10,
    )
    speed_up = best["scikit-learn"] / best["ours"]
    report(f"CART on {name}: predict, times faster", speed_up, at_least=1, detail=times(best))


def own_criterion(task: Task) -> None:
    # `misclassified` grows another tree than Gini does, so there the depth evens out the work.
    for function, built_in, depth in (
        (gini, "gini", None),
        (gini_in_numpy, "gini", None),
        (misclassified, "gini", 6),
        (entropy_in_numpy, "entropy", None),
    ):
        models = {"built-in": built_in, "own": function}
        best, _ = race(
            {
                name: partial(cart(criterion=criterion, max_depth=depth).fit, task.X, task.y)
                for name, criterion in models.items()
            }
        )
        ratio, work = best["own"] / best["built-in"], f"Own criterion {function.__name__}"
        goal = 1.5 if function is gini else None  # NumPy's style makes an array in every step.
        report(f"{work}: share of the built-in's time", ratio, at_most=goal, detail=times(best))


def quinlan(task: Task) -> None:
    for model in (clearwood.ID3Classifier(), clearwood.C45Classifier()):
        best, _ = race({"fit": lambda model=model: model.fit(task.X, task.y)}, repeats=2)
        detail = f"accuracy {model.score(task.X_test, task.y_test):.4f}"
        report(f"{type(model).__name__} on Adult: seconds", best["fit"], at_most=5, detail=detail)


if __name__ == "__main__":
    large = generated(200_000)
    against_peer("letter", real("letter_recognition"), goal=4, repeats=10)
    flights = real("nyc_flights_2013")
    against_peer("flights", flights, goal=4, repeats=3)
    against_peer("flights as codes", flights.as_codes(), goal=4, repeats=3)
    against_peer("200k × 28", large, goal=8, repeats=2)
    ours, theirs = (
        peak_memory(model, large.X, large.y) for model in (cart(), peer.DecisionTreeClassifier())
    )
    detail = f"ours {ours}, scikit-learn {theirs}"
    ratio = ours.total / theirs.total
    report("CART on 200k × 28: share of the peak memory", ratio, at_most=2, detail=detail)
    own_criterion(generated(50_000))
    quinlan(real("adult"))
