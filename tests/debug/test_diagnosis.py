import contextlib
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import linear_model

import clearwood as cw
from clearwood import datasets
from clearwood.debug import diagnose
from clearwood.errors import DataError, DivergenceError
from clearwood.model_selection import Splitter

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")

PLANE = datasets.make_linear_regression(300, noise=0.3)[:2]
CLASSES = datasets.make_binary_classification(400)
CUSTOMERS = datasets.make_customers(800).drop("churn"), datasets.make_customers(800)["churn"]
SMALL_FOREST = {"n_estimators": 20, "random_state": 0}


def examine(model, X, y, **more):
    with contextlib.suppress(DivergenceError), np.errstate(all="ignore"):
        model.fit(X, y)
    return diagnose(model, X, y, **more)


def unscaled(X, y):
    X = pd.DataFrame(X).add_prefix("x").rename(columns={"x1": "income"})
    return X.assign(income=50_000 + 10_000 * X["income"]), y


def rare():
    X, y = datasets.make_binary_classification(1500, sep=0.8)
    kept = (y == 0) | (np.arange(1500) % 15 == 0)
    return X[kept], np.where(y[kept], "fraud", "fine")


def descent(model, rate):
    return model(learning_rate=rate, max_iter=200, standardize=False)


@pytest.mark.parametrize(
    ("kind", "model", "rows"),
    [
        ("learning_rate_too_small", descent(cw.LinearRegressionGD, 1e-6), PLANE),
        ("learning_rate_too_small", descent(cw.LogisticRegression, 1e-4), CLASSES),
        (
            "learning_rate_too_small",
            cw.GradientBoostingClassifier(learning_rate=1e-4, n_estimators=20),
            CUSTOMERS,
        ),
        ("learning_rate_too_small", cw.GradientBoostingRegressor(n_estimators=3), PLANE),
        (
            "learning_rate_too_small",
            cw.MLPRegressor((16,), learning_rate=1e-6, max_iter=20, random_state=0),
            PLANE,
        ),
        ("learning_rate_too_large", descent(cw.LinearRegressionGD, 30), PLANE),
        ("learning_rate_too_large", descent(cw.LogisticRegression, 500), CLASSES),
        (
            "learning_rate_too_large",
            cw.GradientBoostingRegressor(learning_rate=3, n_estimators=30),
            PLANE,
        ),
        ("unscaled_features", descent(cw.LinearRegressionGD, 0.1), unscaled(*PLANE)),
        ("unscaled_features", descent(cw.LinearRegressionGD, 1e-10), unscaled(*PLANE)),
        ("unscaled_features", descent(cw.LogisticRegression, 0.1), unscaled(*CLASSES)),
        ("overfitting", cw.DecisionTreeClassifier(), CUSTOMERS),
        ("class_imbalance", cw.LogisticRegression(), rare()),
        ("class_imbalance", cw.DecisionTreeClassifier(max_depth=2), rare()),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_an_illness_is_named_first_and_its_remedy_cures_it(kind, model, rows):
    found = examine(model, *rows)
    assert found.kinds[:1] == [kind], found
    assert all(name in found[0].message for name in found[0].settings)
    assert found[0].columns == (("income",) if kind == "unscaled_features" else ())
    assert kind not in examine(model.set_params(**found[0].settings), *rows).kinds


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (cw.LinearRegression(), unscaled(*PLANE)),
        (cw.LinearRegressionGD(), unscaled(*PLANE)),
        (cw.LinearRegressionGD(0.05, 50, batch_size=32, random_state=0), PLANE),
        (descent(cw.LogisticRegression, 0.1), CLASSES),
        (cw.LogisticRegression(), CUSTOMERS),
        (cw.DecisionTreeClassifier(max_depth=4), CUSTOMERS),
        (cw.C45Classifier(), CUSTOMERS),
        (cw.RandomForestClassifier(**SMALL_FOREST), CLASSES),
        (cw.RandomForestRegressor(**SMALL_FOREST), unscaled(*PLANE)),
        (cw.GradientBoostingClassifier(random_state=0), CLASSES),
        (cw.GradientBoostingRegressor(n_estimators=50), PLANE),
        (linear_model.Ridge(), unscaled(*PLANE)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_healthy_run_gives_no_finding(model, rows):
    assert repr(examine(model, *rows)) == "No findings."


@pytest.mark.parametrize(
    "model",
    [
        cw.LogisticRegression(),
        cw.DecisionTreeClassifier(),
        cw.RandomForestClassifier(**SMALL_FOREST),
        cw.GradientBoostingClassifier(random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_shuffled_labels_are_no_better_than_the_baseline(model):
    X, y = CLASSES
    assert examine(model, X, y[::-1]).kinds[0] == "no_better_than_baseline"


def test_the_penalty_that_is_offered_for_a_wide_table_helps_on_new_rows():
    X, y, _ = datasets.make_linear_regression(2000, 70, 2, coef=np.arange(70) < 5)
    model = cw.LinearRegression()
    finding = examine(model, X[:100], y[:100])[0]
    assert finding.kind == "overfitting"
    cured = cw.LinearRegression(**finding.settings).fit(X[:100], y[:100])
    assert cured.score(X[100:], y[100:]) > model.score(X[100:], y[100:]) + 0.2


def test_a_validation_loss_that_rises_names_the_round_to_stop_at():
    X, y = datasets.make_moons(600, noise=0.2)
    model = cw.GradientBoostingClassifier(n_estimators=80, learning_rate=0.5)
    model.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    (finding,) = diagnose(model, X[:300], y[:300])
    assert finding.kind == "overfitting"
    assert finding.settings == {"n_estimators": np.argmin(model.validation_loss_history_) + 1}


def test_a_tree_that_prunes_by_validation_rows_can_be_rerun():
    X, y = CUSTOMERS
    model = cw.DecisionTreeClassifier(pruning="reduced_error")
    model.fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    assert repr(diagnose(model, X[:600], y[:600])) == "No findings."


def test_validation_rows_from_another_rule_are_judged_as_they_are():
    X, y = PLANE
    found = examine(cw.LinearRegression(), X, y, X_val=X[:100], y_val=-y[:100])
    assert "no_better_than_baseline" in found.kinds


def test_a_suspicion_on_a_sample_is_checked_on_all_rows():
    X, y, _ = datasets.make_linear_regression(2000, 25, noise=3)
    assert examine(cw.LinearRegression(), X[:40], y[:40]).kinds[0] == "overfitting"
    assert not examine(cw.LinearRegression(), X, y, max_rows=40)


@pytest.mark.parametrize(
    ("rate", "rows", "kinds"),
    [
        (0.1, PLANE, []),
        (0.1, (PLANE[0], PLANE[1].round()), []),
        (1e-5, PLANE, ["learning_rate_too_small"]),
        (50, PLANE, ["learning_rate_too_large"]),
        (0.1, unscaled(*PLANE), ["unscaled_features"]),
    ],
)
def test_a_users_descent_is_diagnosed_and_left_as_it_is(hand_written, rate, rows, kinds):
    model = hand_written(lr=rate)
    assert examine(model, *rows).kinds[:1] == kinds
    theta = model.theta_.copy()
    diagnose(model, *rows)
    np.testing.assert_equal((model.lr, model.theta_), (rate, theta))


def test_scikit_learns_silent_divergence_is_traced_to_its_column():
    found = examine(linear_model.SGDRegressor(random_state=0), *unscaled(*PLANE))
    assert (found[0].kind, found[0].columns) == ("unscaled_features", ("income",))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_subclass_with_only_fit_and_predict_keeps_getting_its_frames(frame):
    class Neighbours(cw.BaseEstimator):
        def fit(self, X, y):
            self.rows, self.labels = X[["signal", "noise"]].to_numpy(), np.asarray(y)

        def predict(self, X):
            distances = np.linalg.norm(
                X[["signal", "noise"]].to_numpy()[:, None] - self.rows, axis=2
            )
            return 1 * (self.labels[distances.argsort()[:, :9]].mean(axis=1) > 0.5)

    X, y = datasets.make_binary_classification(200, 1, sep=3)
    noise = np.random.default_rng(0).normal(size=200)
    assert not examine(Neighbours(), frame({"signal": X[:, 0], "noise": noise}), y)
    found = examine(Neighbours(), frame({"signal": X[:, 0], "noise": 1e4 * noise}), y)
    assert (found[0].kind, found[0].columns) == ("unscaled_features", ("noise",))


def test_a_model_of_what_is_no_table_is_diagnosed_too():
    class ByHeart(cw.BaseEstimator):
        def fit(self, X, y):
            self.known_ = dict(zip(X, y, strict=True))

        def predict(self, X):
            return [self.known_.get(word, "odd") for word in X]

    found = examine(ByHeart(), [f"word {n}" for n in range(100)], ["even", "odd"] * 50)
    assert found.kinds == ["overfitting", "no_better_than_baseline"]


def test_a_rise_of_the_inertia_is_found_with_its_iteration():
    X, _, _ = datasets.make_blobs()
    model = cw.KMeans(3, random_state=0).fit(X)
    assert not diagnose(model, X)
    model.inertia_history_ = [9.0, 5.0, 5.5, 4.0]
    assert [(each.kind, each.iteration) for each in diagnose(model, X)] == [("inertia_rose", 3)]


def test_a_column_that_drowns_the_others_in_a_clustering_is_named():
    (finding,) = diagnose(cw.KMeans(3), unscaled(*PLANE)[0])
    assert (finding.kind, finding.columns) == ("unscaled_features", ("income",))


def test_four_rows_are_enough_to_explain_a_divergence():
    X = np.array([[1000.0], [2000], [3000], [4000]])
    assert (
        examine(descent(cw.LinearRegressionGD, 0.01), X, 3 * X[:, 0] + 50).kinds[0]
        == "unscaled_features"
    )


def test_what_cannot_be_judged_is_said():
    assert "too few" in str(examine(cw.LinearRegression(), PLANE[0][:10], PLANE[1][:10]))
    upper = cw.GradientBoostingRegressor(loss="quantile", quantile=0.99, n_estimators=5)
    assert "quantile" in str(examine(upper, *PLANE))


def test_rows_that_do_not_fit_the_model_are_refused():
    model = cw.LinearRegression().fit(*PLANE)
    with pytest.raises(DataError, match="equally long"):
        diagnose(model, PLANE[0], PLANE[1][:5])
    with pytest.raises(DataError, match="expecting 3 features"):
        diagnose(model, PLANE[0][:, :2], PLANE[1])
    with pytest.raises(DataError, match="needs y"):
        diagnose(model, PLANE[0])


class Uphill(cw.BaseEstimator):
    """Least squares by steps of `sign` times the gradient."""

    def __init__(self, learning_rate=0.01, sign=1):
        self.learning_rate, self.sign = learning_rate, sign

    def fit(self, X, y):
        self.theta_, self.loss_history_ = np.zeros(X.shape[1]), []
        for _ in range(50):
            error = X @ self.theta_ - y
            self.loss_history_.append(np.mean(error**2))
            self.theta_ += self.sign * self.learning_rate * X.T @ error / len(y)
        return self

    def predict(self, X):
        return X @ self.theta_


@pytest.mark.parametrize("rate", [1e-6, 0.01, 50])
def test_steps_that_go_uphill_are_told_from_steps_that_are_too_large(rate):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X @ [1, 2, 3]
    (finding,) = diagnose(Uphill(rate), X, y)
    assert finding.kind == "wrong_sign" and "check_gradient" in finding.message
    assert "wrong_sign" not in diagnose(Uphill(rate, sign=-1), X, y).kinds


@pytest.mark.parametrize("seed", range(12))
def test_a_change_is_advised_only_if_it_helped(seed):
    generator = np.random.default_rng(seed)
    X, y = generator.normal(size=(80, 4)), generator.integers(2, size=80)
    for finding in diagnose(cw.DecisionTreeClassifier(), X, y):
        for before, after in re.findall(r"went from (\S+) to (\S+)\.", finding.message):
            assert float(after) > float(before)


def test_the_metric_decides_whether_a_model_has_learnt_anything():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(3000, 2))
    y = generator.random(3000) < 0.2 + 0.15 * np.tanh(X[:, 0])  # No row is likelier than not.
    model = cw.LogisticRegression().fit(X, y)
    assert "no_better_than_baseline" in diagnose(model, X, y).kinds
    for metric in ("log_loss", "roc_auc"):
        assert not diagnose(model, X, y, metric=metric)
    (finding,) = diagnose(cw.LogisticRegression(), X[::-1], y, metric="roc_auc")
    assert finding.evidence["baseline"] == pytest.approx(0.5) and "roc_auc" in finding.message


def test_reruns_hold_whole_groups_out_and_count_weights():
    generator = np.random.default_rng(0)
    person = np.repeat(np.arange(40), 10)
    X, y = generator.normal(size=(40, 2))[person], generator.normal(size=40)[person]
    model = cw.DecisionTreeRegressor()
    assert not diagnose(model, X, y)
    assert "overfitting" in diagnose(model, X, y, splitter=Splitter(400, person)).kinds
    y = np.where(person < 4, X[:, 0], 50 * generator.normal(size=400))
    model, weight = cw.LinearRegression(), np.where(person < 4, 1, 1e-9)
    assert diagnose(model, X, y) and not diagnose(model, X, y, sample_weight=weight)
