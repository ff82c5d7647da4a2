"""What only shows in a process of its own, or with several threads calling at once."""

import os
import subprocess
import sys
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from threadpoolctl import threadpool_info
from tree_oracle import mixed_table

import clearwood
from clearwood.base import clone

PRELUDE = """
import os, signal, sys
import numpy as np
import clearwood
X = np.random.default_rng(0).normal(size=(9000, 6))
y = X[:, 0] * X[:, 1] > 0
models = [
    clearwood.DecisionTreeClassifier(n_jobs=2),
    clearwood.RandomForestClassifier(n_estimators=4, n_jobs=2, random_state=0),
    clearwood.GradientBoostingClassifier(n_estimators=9, n_jobs=2, random_state=0),
    clearwood.KMeans(n_clusters=2, n_jobs=2, random_state=0),
    clearwood.LogisticRegression(),
    clearwood.MLPClassifier(max_iter=2, batch_size=9000, random_state=0),
]
def fit_all():
    return [model.fit(X, y).predict(X) for model in models]
def in_child(job):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        try:
            print(job(), flush=True)
        except clearwood.errors.ClearwoodError as error:
            print("spawn" if '"spawn"' in str(error) else error, flush=True)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


def run(code):
    script = PRELUDE + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@needs_fork
def test_a_forked_child_fits_again_and_nothing_imports_scikit_learn():
    output = run("""
        expected = fit_all()
        in_child(lambda: np.array_equal(fit_all(), expected))
        print(sorted({"sklearn", "pandas", "matplotlib"} & set(sys.modules)))
    """)
    assert output == "True\n[]"


@needs_fork
def test_a_forked_child_uses_tables_or_says_why_not_and_never_hangs(tmp_path):
    output = run(f"""
        import polars as pl
        path = {str(tmp_path / "customers.csv")!r}
        clearwood.datasets.make_customers(5000).write_csv(path)
        table = clearwood.read_table(path)
        X, y = table.split("churn")
        coded = X.frame.with_columns(pl.col(pl.String).cast(pl.Categorical))
        model = clearwood.DecisionTreeClassifier(max_depth=3)
        expected = model.fit(X, y).predict(X)
        for given in X, coded, pl.concat([X.frame[:99], X.frame[99:]], rechunk=False):
            in_child(lambda: np.array_equal(model.fit(given, y).predict(given), expected))
        in_child(lambda: model.fit(X, y).score(X, y) > 0.5)
        some, labels = X.take(np.arange(4999, 0, -2)), y.to_numpy()[:0:-2]
        in_child(lambda: model.fit(some, labels).score(some.frame, labels) > 0.5)
        in_child(lambda: clearwood.read_table(path))
        in_child(lambda: clearwood.train(table, "churn"))
        in_child(lambda: table.split("churn"))
        in_child(lambda: X.take([3, 1]))
    """)
    assert output.splitlines() == ["True"] * 5 + ["spawn"] * 4


@pytest.mark.parametrize(
    "model",
    [
        "GradientBoostingClassifier(n_estimators=10**7)",
        "RandomForestClassifier(n_estimators=10**6)",
    ],
)
def test_ctrl_c_ends_an_endless_fit_and_its_threads(model):
    output = run(f"""
        import _thread, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = clearwood.{model}
        clearwood.base.clone(model, n_estimators=1).fit(X, y)
        (timer := threading.Timer(0.5, _thread.interrupt_main)).start()
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            timer.join()
            print(threading.active_count(), hasattr(model, "tree_"))
    """)
    assert output == "1 False"


@pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        clearwood.C45Classifier(max_depth=3),
        clearwood.DecisionTreeRegressor(),
        clearwood.RandomForestRegressor(n_estimators=2, random_state=0),
        clearwood.GradientBoostingRegressor(n_estimators=5, random_state=0),
        clearwood.LinearRegression(),
        clearwood.LinearRegressionGD(max_iter=5, random_state=0),
        clearwood.LogisticRegression(),
        clearwood.KMeans(n_clusters=3, random_state=0),
        clearwood.MLPRegressor(max_iter=2, batch_size=2000, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_several_threads_can_fit_and_predict_at_once(model):
    X, y = mixed_table(8000)
    y = y > 0 if model.task == "classification" else y
    expected, limits = model.fit(X, y).predict(X), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        refits = pool.map(lambda _: clone(model).fit(X, y).predict(X), range(4))
        repeats = pool.map(lambda _: model.predict(X), range(8))
        for predicted in [*refits, *repeats]:
            # Only a matrix product may round in another way.
            tolerance = 0 if hasattr(model, "tree_") else 1e-5
            np.testing.assert_allclose(1.0 * predicted, 1.0 * expected, rtol=0, atol=tolerance)
    assert threadpool_info() == limits


def test_trainings_that_overlap_agree_and_leave_the_warnings_on():
    """The second starts within the first and ends after it."""
    customers, filters = clearwood.datasets.make_customers(200), list(warnings.filters)
    first_within, second_within, first_done = Event(), Event(), Event()

    def train(reached, awaited):
        def progress(step):
            if step.startswith("Diagnosing"):
                reached.set()
                assert awaited.wait(600)

        return clearwood.train(customers, "churn", progress=progress).score

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(train, first_within, second_within)
        assert first_within.wait(600)
        second = pool.submit(train, second_within, first_done)
        first.add_done_callback(lambda _: first_done.set())
    assert first.result() == second.result()
    assert warnings.filters == filters
