"""Lost workers, spilled shards, lazy predictions, and what is refused."""

import operator
import pickle

import cloudpickle
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask import delayed
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import clearwood as cw
from clearwood.base import clone
from clearwood.dask import fit, predict, predict_proba, shards, summary
from clearwood.errors import DataError, DivergenceError, NotFittedError, ParameterError

pytestmark = pytest.mark.usefixtures("on_cluster")

COLUMNS = ["income", "age", "plan", "town"]
BOOSTING = cw.GradientBoostingClassifier(
    n_estimators=5, max_leaf_nodes=6, subsample=0.7, random_state=0
)


@pytest.fixture
def frame(table):
    return dd.from_pandas(table, 5)


def assert_identical(model, other):
    for name, array in model.tree_.state().items():
        assert_array_equal(array, other.tree_.state()[name])
    assert model.loss_history_ == other.loss_history_


def spill_and_forget(dask_worker):
    """Put each shard on disk, and back as it was when this was first called."""
    for key in [key for key in dask_worker.data if str(key).startswith("shard")]:
        first = vars(dask_worker).setdefault(key, pickle.dumps(dask_worker.data[key]))
        dask_worker.data[key] = pickle.loads(first)
    while dask_worker.data.fast:
        dask_worker.data.evict()


def test_shards_that_come_back_from_disk_out_of_date_catch_up(frame, client, monkeypatch):
    memory = min(w["memory_limit"] for w in client.scheduler_info()["workers"].values())
    monkeypatch.setattr(shards, "_SHARE_OF_MEMORY", 40_000 / memory)  # Three for each worker.
    calm = fit(clone(BOOSTING), frame[COLUMNS], frame.churn)
    monkeypatch.setattr(spill_and_forget, "__module__", "__main__")  # Workers cannot import tests.
    spilled = clone(BOOSTING, callback=lambda *_: client.run(spill_and_forget) and None)
    assert_identical(fit(spilled, frame[COLUMNS], frame.churn), calm)


def test_a_worker_that_is_killed_in_the_middle_costs_only_time(frame, client, monkeypatch):
    calm = fit(clone(BOOSTING), frame[COLUMNS], frame.churn)
    victim, pid = next(iter(client.run(lambda: psutil.Process().pid).items()))
    ask, n_asked = shards.Shards.ask, []

    def ask_and_kill(self, question):
        n_asked.append(question)
        if len(n_asked) > 14 and "histograms" in repr(n_asked[-2]) and psutil.pid_exists(pid):
            assert any(str(key).startswith("shard") for key in client.has_what()[victim])
            psutil.Process(pid).kill()
            monkeypatch.undo()
        return ask(self, question)

    monkeypatch.setattr(shards.Shards, "ask", ask_and_kill)
    assert_identical(fit(clone(BOOSTING), frame[COLUMNS], frame.churn), calm)
    assert victim not in client.nthreads()
    client.wait_for_workers(2)


def test_an_order_that_failed_halfway_is_not_carried_out_twice():
    shard = shards.Shard([[1]], size=1)
    half_done = cloudpickle.dumps(lambda part: [part.append(0), 1 / (len(part) - 2)])
    request = shards.Request(0, 0, [half_done], pickle.dumps(tuple))
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            shard.answer(request)


def test_x_and_y_stay_paired_through_a_shuffle(table):
    frame = dd.from_pandas(table.assign(double=2 * table.income), 5).shuffle("town")
    model = fit(cw.LinearRegression(), frame[["income"]], frame.double)
    assert_allclose(model.coef_, [2.0])


def test_a_failed_fit_leaves_the_model_as_it_was(table, frame):
    model = cw.GradientBoostingRegressor(n_estimators=9, max_leaf_nodes=2)
    before = model.fit(table[["age"]], table.amount).predict(table)
    with pytest.raises(DivergenceError, match="Lower learning_rate"):
        fit(model.set_params(learning_rate=50), frame[COLUMNS], frame.amount)
    assert_array_equal(model.predict(table), before)


def test_predictions_of_a_frame_keep_its_index(table, client):
    table = table.assign(row=table.index).set_index(table.index * 2)
    model = clone(BOOSTING).fit(table[COLUMNS], table.churn)
    frame = dd.from_pandas(table, 5)
    frame, kept = frame[frame.row > 750], table[table.row > 750]  # One partition is empty.
    labels, shares = predict(model, frame), predict_proba(model, frame)
    assert labels.npartitions == 5
    assert client.compute(labels).result().to_dict() == dict(
        zip(kept.index, model.predict(kept), strict=True)
    )
    expected = pd.DataFrame(model.predict_proba(kept), kept.index, ["no", "yes"])
    assert_frame_equal(client.compute(shares).result(), expected)
    with pytest.raises(DataError, match=r"lacks 1 column.*'age'"):
        predict(model, frame.drop(columns="age"))


@pytest.mark.parametrize(
    ("model", "target", "method"),
    [
        (cw.LogisticRegression(), "tier", predict),
        (cw.LogisticRegression(), "tier", predict_proba),
        (cw.LinearRegression(), ["amount", "visits"], predict),
        (cw.KMeans(3, n_init=1), "tier", predict),
    ],
)
def test_predictions_of_an_array_are_an_array(table, client, model, target, method):
    X = table[["income", "age"]].to_numpy()
    expected = getattr(model.fit(X, table[target]), method.__name__)(X)
    lazy = method(model, da.from_array(X, ((1000, 0, 2000), 1)))
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_allclose(client.compute(lazy).result(), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cw.GradientBoostingRegressor(loss="huber"), "loss='huber' cannot be distributed"),
        (cw.GradientBoostingRegressor(loss=operator.sub), "loss=sub cannot"),
        (cw.GradientBoostingRegressor(method="gradient"), "method='gradient' cannot"),
        (cw.DecisionTreeRegressor(leaf_value=np.median), "leaf_value=median cannot"),
        (cw.DecisionTreeRegressor(pruning="pre"), "pruning='pre' cannot"),
        (cw.DecisionTreeRegressor(forced_splits=["age"]), "forced_splits=.'age'. cannot"),
        (cw.DecisionTreeRegressor(round_thresholds=True), "round_thresholds=True cannot"),
        (cw.LinearRegressionGD(batch_size=32), "batch_size=32 cannot"),
        (cw.MLPRegressor(), "MLPRegressor cannot be fitted on a cluster"),
        (cw.ID3Classifier(), "ID3Classifier cannot"),
        (cw.KMeans, "The class KMeans cannot"),
        (cw.RandomForestRegressor(max_depth=0), "max_depth must be"),
    ],
)
def test_what_cannot_be_distributed_is_refused_by_name(frame, model, message):
    with pytest.raises(ParameterError, match=message):
        fit(model, frame[COLUMNS], frame.amount)


def blocks(*parts):
    lazy = [delayed(pd.DataFrame)(part) for part in parts]
    frame = dd.from_delayed(lazy, meta=pd.DataFrame(parts[0]), verify_meta=False)
    return frame[["x"]], frame.y


def test_bad_rows_get_a_message_that_says_where(table, frame):
    good, X, y = {"x": [1.0, 2.0], "y": [0.0, 1.0]}, frame[COLUMNS], frame.amount
    cases = {
        "X must be a Dask frame or array, not a DataFrame": (table, y),
        "y must be a Dask": (X, table.amount),
        "y is None": (X, None),
        "X has 1 dimension": (y, y),
        "X has 5 partitions, but y has 2": (X, y.repartition(npartitions=2)),
        r"In partition \d, X has 600 rows, but y has": (X, y[y > 0]),
        "X has 4 rows, but y has 3": (da.ones((4, 2)), da.ones(3)),
        "The table is empty": (X[y > 99], y[y > 99]),
        "In partition 1: y is missing": blocks(good, good | {"y": [0, np.nan]}),
        "In partition 1: Column 'x' holds infinity": blocks(good, good | {"x": [0, np.inf]}),
        "'x' holds numbers in one partition and text": blocks(good, good | {"x": ["a", "b"]}),
        "Poisson loss needs targets of 0 or more": blocks(good, good | {"y": [9, -0.1]}),
        "sample_weight is -": (X, y, y),
    }
    for message, arguments in cases.items():
        with pytest.raises(DataError, match=message):
            fit(cw.GradientBoostingRegressor(loss="poisson"), *arguments)
    with pytest.raises(NotFittedError):
        predict(cw.KMeans(), X)


def test_a_column_of_identifiers_is_refused_before_it_fills_the_client():
    half = summary.MAX_CATEGORIES // 2 + 1
    parts = [{"x": [f"{part}-{row}" for row in range(half)], "y": 1.0} for part in range(2)]
    with pytest.raises(DataError, match="Column 'x' has over 100,000 different values"):
        fit(cw.LinearRegression(), *blocks(*parts))
