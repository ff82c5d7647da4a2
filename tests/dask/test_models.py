"""A fit on the cluster beside the same fit on one machine."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from numpy.testing import assert_allclose, assert_array_equal

import clearwood as cw
from clearwood import explain, export
from clearwood.base import clone
from clearwood.dask import fit, forests, growth
from clearwood.errors import ClearwoodWarning, ConvergenceWarning

pytestmark = pytest.mark.usefixtures("on_cluster")

COLUMNS = ["income", "age", "plan", "town", "member", "joined"]
FEW_VALUES = COLUMNS[1:]  # Each has a bin for every value, so that an exact tree parts them alike.
FIXED = {"n_estimators": 4, "max_features": None, "max_leaf_nodes": 12, "learning_rate": 0.3}


def spread(frame, cuts=(0, 700, 700, 2900)):
    """Uneven partitions, of which the first and one in the middle are empty."""
    parts = [frame.iloc[a:b] for a, b in zip((0, *cuts), (*cuts, len(frame)), strict=True)]
    return dd.from_delayed([delayed(part) for part in parts], meta=frame.iloc[:0])


def both(model, frame, target, columns=COLUMNS, weighted=False):
    """The model as the cluster fits it, and as one machine does."""

    def arguments(rows):
        return rows[columns], target and rows[target], rows["weight"] if weighted else None

    return fit(clone(model), *arguments(spread(frame))), clone(model).fit(*arguments(frame))


def answers(model, X):
    return model.predict_proba(X) if model.task == "classification" else model.predict(X)


def assert_alike(ours, theirs, X):
    assert ours.schema_ == theirs.schema_
    assert ours.target_names_ == theirs.target_names_
    assert_allclose(answers(ours, X), answers(theirs, X), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "target", "weighted"),
    [
        (cw.GradientBoostingClassifier(**FIXED), "churn", False),
        (cw.GradientBoostingClassifier(**FIXED, class_weight="balanced"), "tier", True),
        (cw.GradientBoostingClassifier(**FIXED, class_weight={0: 0, 1: 1, 2: 2}), "tier", False),
        (cw.GradientBoostingRegressor(**FIXED, loss="poisson", max_bins=16), "visits", True),
        (
            cw.GradientBoostingRegressor(**FIXED, monotonic_cst={"income": 1, "age": -1}),
            "amount",
            0,
        ),
        (cw.GradientBoostingRegressor(**FIXED, l1_regularization=5, max_depth=3), "amount", False),
        (cw.GradientBoostingRegressor(**FIXED | {"max_leaf_nodes": 90}), "amount", False),
    ],
)
def test_boosting_grows_the_trees_of_one_machine(table, model, target, weighted):
    ours, theirs = both(model, table, target, weighted=weighted)
    assert_alike(ours, theirs, table[COLUMNS])
    assert_array_equal(ours.tree_.n_rows, theirs.tree_.n_rows)
    assert_allclose(ours.loss_history_, theirs.loss_history_, rtol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    strangers = table[COLUMNS].assign(town="elsewhere", income=np.nan)
    assert_alike(ours, theirs, strangers)


def test_a_table_too_large_for_the_sample_gets_the_bins_of_one_machine():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(120_000, 3))
    y = X[:, 0] * X[:, 1] + generator.normal(size=len(X))
    model = cw.GradientBoostingRegressor(**FIXED)
    ours = fit(clone(model), da.from_array(X, (50_000, 2)), da.from_array(y, 70_000))
    assert_alike(ours, model.fit(X, y), X)


def test_short_trips_and_no_room_for_histograms_change_no_tree(table, monkeypatch):
    monkeypatch.setattr(growth, "_KEPT_BYTES", 0)
    monkeypatch.setattr(growth, "_BYTES_PER_TRIP", 0)
    assert_alike(*both(cw.GradientBoostingRegressor(**FIXED), table, "amount"), table[COLUMNS])


@pytest.mark.parametrize(
    "model",
    [
        cw.GradientBoostingClassifier(**FIXED, min_samples_leaf=3),
        cw.LogisticRegression(tol=1e-12),
    ],
)
def test_sorted_partitions_with_a_class_and_a_category_of_their_own(table, model):
    frame = table.sort_values("amount", ignore_index=True)
    frame.loc[2950:, ["tier", "plan"]] = 7, "all-in"  # It sorts first, and shifts every code.
    frame.loc[:699, "town"] = None
    ours, theirs = both(model, frame, "tier")
    assert ours.classes_.tolist() == [0, 1, 2, 7]
    assert ours.schema_ == theirs.schema_
    assert_allclose(answers(ours, frame[COLUMNS]), answers(theirs, frame[COLUMNS]), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        cw.GradientBoostingClassifier(learning_rate=0.2, n_iter_no_change=5),
        cw.RandomForestClassifier(n_estimators=20, max_depth=5),
    ],
)
def test_early_stopping_and_sampling_score_as_on_one_machine(table, model):
    train, test = table[:400].sort_values("churn"), table[400:]
    ours, theirs = both(clone(model, random_state=0), train, "churn")
    scores = [each.score(test[COLUMNS], test.churn) for each in (ours, theirs)]
    assert scores[0] > max(scores[1] - 0.02, 0.72)  # The commonest class has 0.65.
    if hasattr(ours, "loss_history_"):
        assert ours.n_estimators_ == np.argmin(ours.validation_loss_history_) + 1
        assert ours.tree_.n_rows[0] == 400


def test_rows_that_a_round_leaves_out_still_take_its_steps(table):
    frame = spread(table)
    model = cw.GradientBoostingRegressor(**FIXED, subsample=0.3, random_state=0)
    fit(model, frame[COLUMNS], frame.amount)
    losses = [np.mean((table.amount - p) ** 2) / 2 for p in model.staged_predict(table[COLUMNS])]
    assert_allclose(model.loss_history_, losses, rtol=1e-12)
    assert_allclose(model.tree_.n_rows[model.tree_.roots], 900, rtol=0.1)
    whole = spread(table, ())
    assert_alike(model, fit(clone(model), whole[COLUMNS], whole.amount), table[COLUMNS])


@pytest.mark.parametrize(
    "model",
    [
        cw.GradientBoostingClassifier(**FIXED | {"n_estimators": None}, n_iter_no_change=2),
        cw.LogisticRegression(n_iter_no_change=2),
    ],
)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_validation_rows_stop_training_where_they_do_on_one_machine(table, model, class_weight):
    model = clone(model, class_weight=class_weight)
    train, held = table[:500], table[500:].copy()
    held.loc[500:520, ["churn", "town"]] = "maybe", "elsewhere"
    lazy, lazy_held = spread(train, (100,)), spread(held)

    def validation(rows):
        return {"X_val": rows[COLUMNS], "y_val": rows.churn, "sample_weight_val": rows["weight"]}

    ours = fit(clone(model), lazy[COLUMNS], lazy.churn, **validation(lazy_held))
    model.fit(train[COLUMNS], train.churn, **validation(held))
    assert ours.positive_ == model.positive_ == "yes"
    assert_alike(ours, model, held[COLUMNS])
    assert_allclose(ours.validation_loss_history_, model.validation_loss_history_, rtol=1e-9)


def test_a_class_whose_rows_weigh_nothing_stays_as_on_one_machine(table):
    frame = table.assign(weight=table.weight * (table.tier > 0))
    ours, theirs = both(cw.GradientBoostingClassifier(**FIXED), frame, "tier", weighted=True)
    assert ours.classes_.tolist() == [0, 1, 2]
    assert_alike(ours, theirs, table[COLUMNS])


def test_derived_columns_are_skipped_with_a_warning(table):
    frame, model = spread(table), cw.DecisionTreeRegressor(max_depth=2)
    with pytest.warns(ClearwoodWarning, match="no columns are derived") as caught:
        derived = fit(clone(model, derive=True), frame[COLUMNS], frame.amount)
    assert caught[0].filename == __file__
    assert_alike(derived, fit(model, frame[COLUMNS], frame.amount), table[COLUMNS])


def matsushita(counts):
    return np.sqrt(counts[0] * counts[1]) / counts.sum()


@pytest.mark.parametrize(
    ("model", "target", "weighted"),
    [
        (cw.DecisionTreeClassifier(), "churn", False),
        (cw.DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=20), "tier", True),
        (cw.DecisionTreeClassifier(criterion=matsushita, max_depth=3), "churn", False),
        (cw.DecisionTreeClassifier(growth="depth", max_nodes=12), ["churn", "plan_known"], False),
        (cw.DecisionTreeRegressor(min_samples_leaf=0.01, ccp_alpha=0.005), "amount", True),
        (cw.DecisionTreeClassifier(max_depth=3, shrinkage=50), "churn", False),
        (cw.DecisionTreeRegressor(growth="breadth", max_nodes=20), ["amount", "visits"], False),
        (cw.DecisionTreeRegressor(), "far_off", False),
        (cw.RandomForestRegressor(n_estimators=2, bootstrap=False, max_depth=4), "amount", False),
    ],
)
def test_where_bins_lose_nothing_a_tree_parts_rows_as_the_exact_one(table, model, target, weighted):
    frame = table.assign(
        plan_known=np.where(table.plan.isna(), "no", "yes"),
        far_off=1e9 * table.member + 0.1 * (table.age > 30) + 0.3 * (table.plan == "pro"),
    )
    ours, theirs = both(model, frame, target, FEW_VALUES, weighted)
    seen = frame[frame.weight > 0][FEW_VALUES]
    # A split between the known and the missing values may have its branches the other way round.
    leaves, exact_leaves = ours.apply(seen), theirs.apply(seen)
    assert ours.node_count_ == theirs.node_count_
    for name in ("n_rows", "depth", "value", "impurity"):
        mine, exact = getattr(ours.tree_, name)[leaves], getattr(theirs.tree_, name)[exact_leaves]
        assert_allclose(mine, exact, rtol=1e-12, atol=1e-9)


def test_a_tree_without_a_limit_gets_one_and_says_so(table, monkeypatch):
    monkeypatch.setattr(forests, "MOST_LEAVES", 10)
    frame = spread(table)
    with pytest.warns(ClearwoodWarning, match="stops at 10 leaves") as caught:
        model = fit(cw.DecisionTreeRegressor(), frame[FEW_VALUES], frame.amount)
    assert caught[0].filename == __file__
    best = cw.DecisionTreeRegressor(max_leaf_nodes=10).fit(table[FEW_VALUES], table.amount)
    assert_alike(model, best, table[FEW_VALUES])


def test_each_tree_of_a_forest_draws_its_own_rows_and_columns(table):
    frame = spread(table)
    model = cw.RandomForestRegressor(
        n_estimators=12, max_depth=1, max_features=1, max_samples=0.5, random_state=0
    )
    tree = fit(model, frame[COLUMNS], frame.amount).tree_
    assert_allclose(tree.weight[tree.roots], 1500, rtol=0.1)
    assert_allclose(tree.n_rows[tree.roots], 3000 * (1 - np.exp(-0.5)), rtol=0.1)
    assert len(set(tree.value[tree.roots, 0])) == 12 and len(set(tree.feature[tree.roots])) > 3


@pytest.mark.parametrize(
    ("model", "target", "weighted"),
    [
        (cw.LinearRegression(), "amount", False),
        (cw.LinearRegression(alpha=3.0, fit_intercept=False), ["amount", "visits"], True),
        (cw.LinearRegressionGD(0.1, 30, 0.1), "amount", True),
        (cw.LogisticRegression(), "churn", False),
        (cw.LogisticRegression(class_weight="balanced"), "tier", True),
    ],
)
def test_linear_models_take_the_steps_of_one_machine(table, model, target, weighted):
    ours, theirs = both(model, table, target, weighted=weighted)
    assert_alike(ours, theirs, table[COLUMNS])
    assert_allclose(getattr(ours, "loss_history_", []), getattr(theirs, "loss_history_", []))


@pytest.mark.parametrize(
    "settings",
    [
        {"n_init": 2, "random_state": 0, "tol": 0},
        {"init": np.outer([0, 1, 900, 901], np.ones(7))},  # Two clusters start out empty.
    ],
)
def test_k_means_matches_from_equal_starts(table, settings):
    columns = ["income", "age", "plan"]
    ours, theirs = both(cw.KMeans(4, **settings), table, None, columns, weighted=True)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=0, atol=1e-9)
    assert_allclose(ours.inertia_history_, theirs.inertia_history_, rtol=1e-12)
    assert len(ours.labels_) == 0


def test_fewer_rows_than_threads():
    frame = pd.DataFrame({"x": [1.0, 1.0, 5.0], "y": [0.0, 0.0, 3.0]})
    lazy = dd.from_pandas(frame, 3)
    for model in (cw.LinearRegression(), cw.DecisionTreeRegressor()):
        assert_allclose(fit(model, lazy[["x"]], lazy.y).predict(frame[["x"]]), frame.y, atol=1e-12)
    forest = fit(cw.RandomForestRegressor(n_estimators=9, max_samples=1), lazy[["x"]], lazy.y)
    assert np.isfinite(forest.tree_.value).all()
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        fit(cw.KMeans(3, n_init=1), lazy)


@pytest.mark.parametrize(
    "model",
    [
        cw.GradientBoostingClassifier(**FIXED),
        cw.DecisionTreeClassifier(max_depth=4),
        cw.KMeans(2, n_init=1),
    ],
)
def test_the_model_saves_explains_and_exports(table, model, tmp_path):
    frame, X = spread(table), table[COLUMNS][:200]
    cw.save(fit(model, frame[COLUMNS], frame.churn), tmp_path / "model.cw")
    assert_array_equal(cw.load(tmp_path / "model.cw").predict(X), model.predict(X))
    assert "income" in export.to_text(model)
    if model.task == "classification":
        import duckdb

        connection = duckdb.connect()
        connection.register("data", X)
        exported = connection.sql(export.to_sql(model, table="data", dialect="duckdb")).df()
        assert exported["prediction"].tolist() == model.predict(X).tolist()
        assert np.abs(explain.contributions(model, X).values).sum() > 0
