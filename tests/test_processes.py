"""What only shows in a process of its own, or with several threads calling at once."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from tree_oracle import mixed_table, same_trees

import clearwood
from clearwood.base import clone

PRELUDE = """
import os, sys
import numpy as np
import clearwood
X = np.random.default_rng(0).normal(size=(9000, 6))
y = X[:, 0] * X[:, 1] > 0
models = [
    clearwood.DecisionTreeClassifier(n_jobs=2),
    clearwood.RandomForestClassifier(n_estimators=4, n_jobs=2),
    clearwood.GradientBoostingClassifier(n_estimators=9, n_jobs=2),
    clearwood.KMeans(n_clusters=2, n_jobs=2),
]
def fit_all():
    return [model.fit(X, y).predict(X) for model in models]
"""


def run(code):
    script = PRELUDE + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_fits_again_and_nothing_imports_scikit_learn():
    output = run("""
        fit_all()
        if (child := os.fork()) == 0:
            os._exit(len(fit_all()))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        print(sorted({"sklearn", "pandas", "matplotlib"} & set(sys.modules)))
    """)
    assert output == "4\n[]"


@pytest.mark.parametrize(
    "model",
    [
        "GradientBoostingClassifier(n_estimators=10**7)",
        "RandomForestClassifier(n_estimators=10**6)",
    ],
)
def test_ctrl_c_ends_an_endless_fit_and_its_threads(model):
    output = run(f"""
        import _thread, signal, threading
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


@pytest.mark.parametrize(
    "model",
    [
        clearwood.DecisionTreeRegressor(),
        clearwood.RandomForestRegressor(n_estimators=2, random_state=0),
        clearwood.GradientBoostingRegressor(n_estimators=5, random_state=0),
    ],
    ids=repr,
)
def test_several_threads_can_fit_and_predict_at_once(model):
    X, y = mixed_table(8000)
    expected = model.fit(X, y).predict(X)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: same_trees(model, clone(model).fit(X, y)), range(4)))
        assert all(pool.map(lambda _: (model.predict(X) == expected).all(), range(8)))
