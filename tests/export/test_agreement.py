"""Every export gives the answers of `predict`, on the real engines."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import clearwood
from clearwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    ID3Classifier,
    LinearRegression,
    LogisticRegression,
    RandomForestClassifier,
    export,
    read_table,
)
from clearwood.errors import ExportError, NotFittedError
from clearwood.export import cases


def mixed(n_rows, seed, later=False):
    """Columns of every kind. Later rows have unseen categories, and gaps in all columns."""
    generator = np.random.default_rng(seed)
    size, count = generator.normal(size=n_rows), generator.integers(0, 9, n_rows)
    town = generator.integers(0, 12 + 2 * later, n_rows)
    code = generator.choice([0, 2.5, 7, *[3] * later], n_rows)
    seconds, member = generator.uniform(-1e8, 1e9, n_rows), generator.random(n_rows) < 0.5
    X = pl.DataFrame(
        {
            "size": size,
            "count": count,
            "town": [f"town {each}" for each in town],
            "colour": generator.choice(["red", "green", "blue", *["pink"] * later], n_rows),
            "code": code,
            "member": member,
            "joined": [datetime(1970, 1, 1) + timedelta(seconds=each) for each in seconds],
        }
    )
    for name in X.columns if later else ["size", "town", "member", "joined"]:
        gaps = np.flatnonzero(generator.random(n_rows) < 0.1)
        X = X.with_columns(X[name].scatter(gaps, None))
    y = size * member + count / 5 + town % 3 + (code > 1) + seconds / 5e8
    return X, y + generator.normal(0, 0.5, n_rows)


X, NUMBER = mixed(240, 0)
ROWS = pl.concat([X, mixed(400, 1, later=True)[0]])
THREE = np.digitize(NUMBER, [2.7, 4.1])
TARGETS = {
    "number": NUMBER,
    "count": THREE,
    "boolean": NUMBER > 3.4,
    "words": np.array(["low", "it's fair", "高"])[THREE],
    "integers": np.array([-1, 7, 2**40])[THREE],
    "two numbers": pl.DataFrame({"first one": NUMBER, "second": -THREE}),
    "two labels": np.column_stack([NUMBER > 3.4, THREE]),
}
FEW = {"n_estimators": 4, "random_state": 0}
MODELS = [
    ("ID3Classifier", "words", {}),
    ("C45Classifier", "boolean", {}),
    ("DecisionTreeClassifier", "integers", {}),
    ("DecisionTreeClassifier", "two labels", {}),
    ("DecisionTreeRegressor", "number", {}),
    ("DecisionTreeRegressor", "two numbers", {"max_depth": 5}),
    ("RandomForestClassifier", "boolean", FEW),
    ("RandomForestClassifier", "words", FEW),
    ("RandomForestClassifier", "two labels", FEW),
    ("RandomForestRegressor", "two numbers", FEW | {"max_depth": 5}),
    ("GradientBoostingClassifier", "boolean", {"n_estimators": 20}),
    ("GradientBoostingClassifier", "words", {"n_estimators": 10}),
    ("GradientBoostingRegressor", "number", {"n_estimators": 60}),
    ("GradientBoostingRegressor", "count", {"n_estimators": 10, "loss": "poisson"}),
    ("LinearRegression", "two numbers", {}),
    ("LinearRegressionGD", "number", {}),
    ("LogisticRegression", "boolean", {}),
    ("LogisticRegression", "words", {}),
    ("AdditiveRegressor", "number", {}),
    ("AdditiveClassifier", "words", {}),
]


@cache
def fitted(number):
    name, target, settings = MODELS[number]
    model = getattr(clearwood, name)(categorical_features=["code"], **settings)
    return model.fit(X, TARGETS[target])


@pytest.mark.parametrize("number", range(len(MODELS)), ids=[" ".join(m[:2]) for m in MODELS])
def test_every_family_on_every_kind_of_column(engine, number):
    assert len(np.unique(fitted(number).predict(ROWS))) > 1
    engine.check(fitted(number), ROWS, probabilities=True)
    if engine.name != "onnx" and fitted(number).task == "classification":
        engine.check(fitted(number), ROWS)


@cache
def wrapped(name):
    booster = GradientBoostingRegressor(n_estimators=10)
    classifier = GradientBoostingClassifier(n_estimators=10)
    costs = {"missed": 3, "false_alarm": 1}
    model, y = {
        "calibrated": (clearwood.CalibratedClassifier(RandomForestClassifier(**FEW)), THREE),
        "threshold": (clearwood.ThresholdClassifier(classifier, costs=costs), THREE == 2),
        "interval": (clearwood.IntervalRegressor(booster, level=0.8), NUMBER),
        "log target": (clearwood.LogTargetRegressor(booster), np.exp(NUMBER)),
    }[name]
    return model.fit(X, y)


@pytest.mark.parametrize("name", ["calibrated", "threshold", "interval", "log target"])
def test_every_wrapper(engine, name):
    engine.check(model := wrapped(name), ROWS, probabilities=True)
    if name == "interval":
        bounds = engine.answers(model, ROWS)[1:]
        np.testing.assert_allclose(bounds, model.predict_interval(ROWS).T, rtol=1e-9, atol=1e-9)


def test_another_librarys_estimator_is_refused_by_name_also_inside_a_wrapper(engine):
    from sklearn.dummy import DummyRegressor

    model = clearwood.LogTargetRegressor(DummyRegressor()).fit(X.select("count"), THREE + 1)
    with pytest.raises(ExportError, match="not a DummyRegressor inside a LogTargetRegressor"):
        engine.export(model)


@pytest.mark.parametrize("labels", ["abc", "aabc", "abcc", "abcde"])
def test_a_root_with_a_leaf_on_one_side(engine, labels):
    rows = pl.DataFrame({"x": range(len(labels))})
    assert engine.predict(DecisionTreeClassifier().fit(rows, [*labels]), rows) == [[*labels]]


def test_values_at_a_threshold_and_on_each_side(engine):
    model = DecisionTreeClassifier().fit(pl.DataFrame({"x": [0.1, 0.2]}), [0, 1])
    cut = model.tree_.threshold[0]
    rows = pl.DataFrame({"x": [np.nextafter(cut, 0), cut, np.nextafter(cut, 1), 0.15]})
    assert engine.predict(model, rows) == [[0, 0, 1, 0]]
    engine.check(model, rows)


def test_thresholds_and_leaves_of_any_size_keep_every_bit(engine):
    generator = np.random.default_rng(0)
    x = generator.normal(size=400) * 10.0 ** generator.integers(-322, 300, 400)
    x = np.concatenate([x, generator.normal(size=700), [1 + 2**-52, 1 + 2**-51, 0, 5e-324]])
    model = DecisionTreeRegressor().fit(pl.DataFrame({"x": x}), generator.normal(size=len(x)))
    cuts = model.tree_.threshold[~model.tree_.is_leaf]
    rows = pl.DataFrame({"x": np.concatenate([cuts, np.nextafter(cuts, np.inf), x])})
    assert engine.predict(model, rows) == [model.predict(rows).tolist()]


def test_moments_a_microsecond_apart(engine):
    starts = [datetime(1950, 5, 5, 23, 59, 59, 999_998), datetime(2024, 2, 29, 0, 0, 0, 249)]
    moments = [start + timedelta(microseconds=step) for start in starts for step in range(4)]
    rows = pl.DataFrame({"when": moments})
    assert engine.predict(DecisionTreeRegressor().fit(rows, range(8)), rows) == [[*range(8)]]


def test_null_and_nan_take_the_branch_that_was_learnt(engine):
    rows = pl.DataFrame({"x": [1, 2, 8, 9, np.nan, None]}, strict=False)
    model = DecisionTreeRegressor().fit(rows, [0, 0, 6, 6, 0, 0])
    assert engine.predict(model, rows) == [[0, 0, 6, 6, 0, 0]]


@pytest.mark.parametrize("values", [[1.0, 2.0], ["a", "b"], [True, True]])
def test_a_test_of_whether_a_value_is_there_at_all(engine, values):
    rows = pl.DataFrame({"x": [*values, None, None, None]})
    model = DecisionTreeClassifier().fit(rows, [0, 0, 1, 1, 1])
    assert engine.predict(model, rows) == [[0, 0, 1, 1, 1]]


def test_missing_and_unseen_categories_go_their_own_ways(engine):
    model = DecisionTreeRegressor().fit(pl.DataFrame({"c": [*"aaab", None]}), [0, 0, 0, 6, 6])
    rows = pl.DataFrame({"c": ["a", "b", None, "", "pink"]})
    assert engine.predict(model, rows) == [[0, 6, 6, 6, 0]]


def test_minus_zero_is_the_category_zero(engine):
    rows = pl.DataFrame({"c": [0.0, 1, 1]})
    model = DecisionTreeRegressor(categorical_features=["c"]).fit(rows, [5, 0, 0])
    assert engine.predict(model, pl.DataFrame({"c": [-0.0]})) == [[5]]


AWKWARD = [
    "it's",
    'a "b"',
    "back\\slash\\",
    "x\n-- y",
    "r\r\n",
    "%s ? $1 :a {0}",
    "*/ ;",
    "好\u00a0瓜",
]


@pytest.mark.parametrize("family", [ID3Classifier, RandomForestClassifier, LogisticRegression])
def test_awkward_names_and_values_stay_text(engine, family):
    names = ["order", "unit price", "true", "inputs", "score_0", "value_3", "a.b", "*", *AWKWARD]
    generator = np.random.default_rng(0)
    rows = pl.DataFrame({name: generator.choice(AWKWARD, 40) for name in names})
    model = family(**FEW) if family is RandomForestClassifier else family()
    engine.check(model.fit(rows, pl.Series("a\nb", generator.choice(AWKWARD, 40))), rows)


def test_the_tree_of_depth_1499(engine):
    rows, y = pl.DataFrame({"x": range(1500)}), np.arange(1500) % 2
    model = DecisionTreeClassifier().fit(rows, y)
    assert model.get_depth() == 1499
    assert engine.predict(model, rows) == [y.tolist()]


def test_a_tree_that_is_deep_on_every_side(database):
    rows = pl.DataFrame({"x": range(2**11)})
    model = RandomForestClassifier(n_estimators=1, bootstrap=False)
    bits = pl.DataFrame({f"bit {bit}": rows["x"] // 2**bit % 2 for bit in range(11)})
    model.fit(bits, bits.sum_horizontal() % 2)
    assert model.node_count_ == 2**12 - 1 and cases.MOST_NESTED < 11
    database.check(model, bits)
    database.check(model, bits, probabilities=True)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_forest_large_enough_for_sqlite_to_need_another_spelling(database):
    model = RandomForestClassifier(n_estimators=30, random_state=0).fit(X, THREE)
    assert "', ifnull('town" in database.export(model)
    database.check(model, ROWS)


def test_more_trees_than_an_expression_can_be_deep(engine):
    rows = X.select("size", "colour")[:50]
    model = GradientBoostingRegressor(n_estimators=1100, max_depth=1, min_samples_leaf=1)
    model.fit(rows, NUMBER[:50])
    assert engine.predict(model, rows) == [model.predict(rows).tolist()]


def test_ties_in_a_forest_fall_as_in_the_model_even_where_rounding_decides(engine):
    rows = pl.DataFrame({"x": np.repeat(np.arange(200), 3)})
    model = RandomForestClassifier(n_estimators=6, random_state=0)
    model.fit(rows, np.tile([0, 1, 2], 200))
    second, first = np.sort(model.predict_proba(rows))[:, -2:].T
    assert (first == second).any() and ((first > second) & (first < second + 1e-15)).any()
    engine.check(model, rows)


def test_log_odds_too_small_to_show_in_a_probability_still_decide(engine):
    rows = pl.DataFrame({"x": [5, 5]})
    model = GradientBoostingClassifier(n_estimators=1).fit(rows, ["a", "b"])
    model.baseline_ += 1e-17
    assert engine.predict(model, rows) == [model.predict(rows).tolist()] == [["b", "b"]]


def test_more_classes_than_a_function_takes_arguments(engine):
    rows = pl.DataFrame({"x": range(130)})
    model = RandomForestClassifier(n_estimators=2, random_state=0).fit(rows, range(130))
    engine.check(model, rows, probabilities=True)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (DecisionTreeClassifier(), ["only"] * 3),
        (RandomForestClassifier(n_estimators=3), ["only"] * 3),
        (GradientBoostingClassifier(n_estimators=3), ["a", "b", "c"]),
        (GradientBoostingRegressor(n_estimators=3), [1, 2, 4]),
        (LinearRegression(), [1, 2, 4]),
    ],
)
def test_a_model_that_looks_at_no_column(engine, model, y):
    rows = pl.DataFrame({"c": ["a"] * 3, "x": [5] * 3})
    engine.check(model.fit(rows, y), rows)


def test_scores_far_beyond_the_range_of_exp(engine):
    rows = pl.DataFrame({"x": [-2.0, -1, 1, 2]})
    model = LogisticRegression().fit(rows, [0, 0, 1, 1])
    assert engine.predict(model, rows * 1e6) == [[0, 0, 1, 1]]
    counts = GradientBoostingRegressor(n_estimators=1, loss="poisson").fit(rows, [1, 1, 2, 2])
    counts.baseline_ -= 800
    engine.check(counts, rows)


def test_what_cannot_be_exported_faithfully_is_refused(engine):
    rows = pl.DataFrame({"x": [2**53, 2**53 + 1]})
    for model, reason in [
        (clearwood.KMeans(1).fit(rows), "not a KMeans"),
        (ID3Classifier(categorical_features=["x"]).fit(rows, [0, 1]), "as text"),
        (ID3Classifier().fit(rows.rename({"x": "prediction"}), [0, 1]), "Rename"),
        (ID3Classifier().fit(rows.rename({"x": ""}), [0, 1]), "name"),
        (object(), "own models"),
    ]:
        with pytest.raises(ExportError, match=reason):
            engine.export(model)
    with pytest.raises(NotFittedError):
        engine.export(ID3Classifier())


REAL = {
    "titanic.csv": "Survived",
    "adult_test.csv.gz": "income",
    "california_housing.csv.gz": "median_house_value",
}


@cache
def fitted_on_file(path):
    X, y = read_table(path).take(slice(2000)).split(REAL[path.name])
    kind = "Regressor" if "housing" in path.name else "Classifier"
    return X.frame, [
        getattr(clearwood, f"DecisionTree{kind}")(max_leaf_nodes=300).fit(X, y),
        getattr(clearwood, f"RandomForest{kind}")(max_leaf_nodes=40, **FEW).fit(X, y),
        getattr(clearwood, f"GradientBoosting{kind}")(n_estimators=8).fit(X, y),
        (LinearRegression if kind == "Regressor" else LogisticRegression)().fit(X, y),
    ]


@pytest.mark.filterwarnings("ignore:Column 'Name' is unique per row")
@pytest.mark.parametrize("name", REAL)
def test_real_tables(engine, tables, name):
    rows, models = fitted_on_file(tables / name)
    for model in models:
        engine.check(model, rows)


@pytest.mark.parametrize("number", [2, 10, 17])
def test_a_loaded_model_gives_the_same_exports(number, tmp_path):
    clearwood.save(fitted(number), tmp_path / "model.cw")
    for write in (export.to_sql, export.to_onnx, export.to_text):
        assert write(clearwood.load(tmp_path / "model.cw")) == write(fitted(number))
