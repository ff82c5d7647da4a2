"""Small jobs that between them call every kernel, with each type of argument that it ever gets.

`clearwood compile` runs them to fill the cache. A new kernel needs a line here that reaches it:
tests/test_compile.py names any that is missed.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

import clearwood as cw
from clearwood._jit import on_first_compile

COMPILED = "Some kernel was not in the cache."
_JOBS = 2  # A second thread has kernels of its own, also on a machine with one core.


def _customers(n_rows: int = 600) -> tuple[pl.DataFrame, pl.Series, Any]:
    """Numbers, categories and gaps, with a class and a number to predict."""
    table = cw.datasets.make_customers(n_rows)
    numbers = (table["churn"] == "yes").to_numpy() + np.arange(n_rows) % 7 / 10
    return table.drop("churn"), table["churn"], numbers


def trees() -> None:
    X, classes, numbers = _customers()
    for model in (cw.DecisionTreeClassifier(), cw.C45Classifier(max_depth=2)):
        model.fit(X, classes).predict(X)
    cw.explain.split(model, X, classes)
    forest = cw.RandomForestRegressor(n_estimators=50, max_depth=3, n_jobs=_JOBS).fit(X, numbers)
    forest.predict(X)
    forest.predict_quantiles(X[:5], [0.5])
    cw.explain.contributions(forest, X[:5])
    cw.RandomForestClassifier(n_estimators=1).fit(X, np.arange(len(X)) % 40).predict(X)


def boosting() -> None:
    X, classes, _ = _customers(6000)
    booster = cw.GradientBoostingClassifier(n_estimators=10, n_jobs=_JOBS).fit(X, classes)
    booster.predict(X)
    booster.predict_proba(X[:1])
    cw.GradientBoostingClassifier(n_jobs=_JOBS).fit(X[:300], classes[:300]).predict(X[:1])


def other_tables() -> None:
    X, classes, numbers = _customers()
    cw.AdditiveRegressor().fit(X, numbers).predict(X)
    cw.KMeans(2, n_init=1).fit(X).transform(X)
    texts = X.with_columns(
        text=pl.Series([f"order {n} is {word}" for n, word in enumerate(classes)])
    )
    cw.LogisticRegression(derive=True).fit(texts, classes).predict(texts)


def networks() -> None:
    from clearwood import nn
    from clearwood._jit import team

    team.stand_by(np.zeros(team.LINE, np.int64), 0)  # With one core, no job would start a helper.
    for dtype in (np.float32, np.float64):
        first = nn.Sequential(nn.Embedding(2, 3), nn.Conv2d(3, 2, 3, padding=1), nn.BatchNorm2d(2))
        last = nn.LSTM(2, 2)
        network = nn.Sequential(first, last).astype(dtype)
        images = first(np.zeros((2, 4, 4), np.intp)).relu()
        images = nn.avg_pool2d(images, 2) + nn.max_pool2d(images, 3, 2, 1)
        outputs, _ = last(nn.bilinear_sample(images, images).reshape(2, 4, 2))
        nn.cross_entropy(outputs, np.zeros((2, 4), np.intp)).backward()
        nn.clip_grad_norm_(network.parameters(), 1)
        nn.SGD(network.parameters()).step()
        nn.Adam(network.parameters()).step()


def zoo() -> None:
    from clearwood.zoo.faster_rcnn import boxes

    boxes.iou([[0, 0, 1, 1]], [[0, 0, 2, 2]])
    boxes.suppress([[0, 0, 1, 1]], [1], 0.5)


def dask() -> None:
    from dask import array
    from distributed import Client

    from clearwood.dask import fit
    from clearwood.workflow.distributed.scheduler import local_cluster

    rows = np.random.default_rng(0).normal(size=(200, 2))
    X, y = array.from_array(rows, 100), array.from_array(rows[:, 0] > 0, 100)
    settings = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://"}
    with local_cluster(**settings) as cluster, Client(cluster):
        fit(cw.DecisionTreeClassifier(max_depth=2), X, y)
        fit(cw.GradientBoostingClassifier(n_estimators=2, max_depth=2), X, y)


# Each with the module that it needs beyond a plain install. The longest come first.
REHEARSALS: dict[Callable[[], None], str | None] = {
    trees: None,
    boosting: None,
    networks: None,
    other_tables: None,
    dask: "distributed",
    zoo: None,
}

if __name__ == "__main__":
    with on_first_compile(lambda: print(COMPILED)):
        globals()[sys.argv[1]]()
