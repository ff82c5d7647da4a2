import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model as peer
from sklearn.feature_selection import SelectFromModel
from sklearn.utils.estimator_checks import check_estimator

from clearwood import (
    LinearRegression,
    LinearRegressionGD,
    LogisticRegression,
    MLPClassifier,
    datasets,
    debug,
    load,
    save,
)
from clearwood._threads import Threads
from clearwood.errors import (
    ConvergenceWarning,
    DataError,
    DataWarning,
    DivergenceError,
    ParameterError,
)
from clearwood.losses import LogisticLoss, SoftmaxLoss, SquaredLoss
from clearwood.models.linear import estimators
from clearwood.models.linear.matrix import DesignMatrix
from clearwood.models.linear.objective import Batch, Objective

pytestmark = pytest.mark.filterwarnings("error::clearwood.errors.ConvergenceWarning")
MODELS = [LinearRegression, LinearRegressionGD, LogisticRegression]
REGRESSORS = pytest.mark.parametrize("model", MODELS[:2])
WEIGHT = np.random.default_rng(0).uniform(0.2, 2, 300)
PRICES = np.array([[1000.0], [2000], [3000], [4000]])


def in_odd_units(X):
    return (X + 3) * [0.01, 1, 200]


def customers():
    """Gaps, few categories, and too many to be spread; with the design matrix built separately."""
    table = datasets.make_customers(300).with_columns(
        shop=pl.Series([f"shop {row % 13:02}" if row % 17 else None for row in range(300)]),
        town=pl.Series([f"town {row % 11:02}" for row in range(300)]),
    )
    X = table.drop("churn")
    terms = {}
    for column in X:
        if column.dtype == pl.String:
            for value in column.drop_nulls().unique().sort():
                terms[f"{column.name} = {value}"] = column.eq_missing(value)
        else:
            terms[column.name] = column.cast(float).fill_null(column.mean())
        if column.has_nulls():
            terms[f"{column.name} is missing"] = column.is_null()
    return X, table["churn"], pl.DataFrame(terms).cast(pl.Float64)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(model):
    check_estimator(model())


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LinearRegressionGD(tol=1e-8),
        LinearRegressionGD(tol=1e-8, batch_size=32, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("alpha", [0, 5])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_equals_ridge(model, alpha, fit_intercept):
    X, y, _ = datasets.make_linear_regression(300)
    X, settings = in_odd_units(X), {"alpha": alpha, "fit_intercept": fit_intercept}
    model.set_params(**settings).fit(X, y, WEIGHT)
    expected = peer.Ridge(**settings, solver="svd").fit(X, y, WEIGHT)
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-5)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=1e-4)


@pytest.mark.parametrize("solver", ["lbfgs", "gd"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 0.01},
        {"C": np.inf},
        {"class_weight": {0: 4}},
        {"class_weight": "balanced"},
        {"fit_intercept": False},
    ],
    ids=repr,
)
def test_logistic_regression_has_the_optimum_of_scikit_learn(solver, n_classes, settings):
    X, y, _ = datasets.make_blobs(300, 3, n_classes, noise=8)
    X = in_odd_units(X)
    model = LogisticRegression(solver=solver, **settings).fit(X, y, WEIGHT)
    expected = peer.LogisticRegression(solver="newton-cholesky", tol=1e-10, **settings).fit(
        X, y, WEIGHT
    )
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-4)
    np.testing.assert_allclose(
        model.coef_ * X.std(axis=0), expected.coef_ * X.std(axis=0), atol=1e-3
    )
    assert (np.diff(model.loss_history_) < 0).all()


def test_a_frame_gives_the_named_coefficients_of_its_one_hot_form():
    X, churn, terms = customers()
    y = (churn == "yes").to_numpy()
    for ours, theirs in [
        (LinearRegression(), peer.LinearRegression()),
        (LogisticRegression(), peer.LogisticRegression(solver="newton-cholesky", tol=1e-10)),
    ]:
        ours.fit(X, y), theirs.fit(terms.to_numpy(), y)
        expected = dict(zip(terms.columns, theirs.coef_.ravel(), strict=True))
        assert ours.coefficients_ == pytest.approx(expected, abs=1e-4)
        assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)


def test_an_unseen_category_or_a_new_gap_in_one_adds_nothing():
    X, churn, _ = customers()
    model = LogisticRegression().fit(X, churn)
    row = X[1]
    for name, new in [("shop", "new"), ("region", "new"), ("town", None), ("region", None)]:
        changed = row.with_columns(pl.lit(new, pl.String).alias(name))
        change = model.decision_function(row) - model.decision_function(changed)
        assert change == pytest.approx(model.coefficients_[f"{name} = {row[name][0]}"])


def test_too_many_terms_for_the_normal_equations_give_the_same_model(monkeypatch):
    X, _, _ = customers()
    X, y = X.drop("months"), X["months"]
    exact = LinearRegression(alpha=1).fit(X, y)
    monkeypatch.setattr(estimators, "MAX_TERMS_EXACT", 5)
    monkeypatch.setattr(estimators, "MAX_TERMS_WHITENED", 5)
    np.testing.assert_allclose(LinearRegression(alpha=1).fit(X, y).coef_, exact.coef_, atol=1e-4)


def test_nearly_dependent_columns_keep_their_digits():
    powers = np.linspace(0, 1, 100)[:, None] ** np.arange(1, 8)
    np.testing.assert_allclose(
        LinearRegression().fit(powers, powers.sum(axis=1)).coef_, 1, atol=1e-7
    )


@pytest.mark.parametrize(
    ("loss", "n_scores"), [(SquaredLoss(), 1), (LogisticLoss(), 1), (SoftmaxLoss(2), 2)]
)
def test_the_objective_has_the_gradient_of_its_loss(loss, n_scores):
    X, churn, _ = customers()
    model = LogisticRegression().fit(X, churn)
    matrix, y = DesignMatrix.of(model.design_, model.encode(X)), (churn == "yes").to_numpy() * 1
    rows = Batch(matrix, y if n_scores > 1 else y[:, None], WEIGHT)
    objective = Objective(rows, loss, 0.3, True, Threads(1), WEIGHT.sum())
    theta = np.random.default_rng(0).normal(0, 0.01, (matrix.n_terms + 1, n_scores))
    assert debug.check_gradient(
        lambda at: objective(at).loss, objective(theta).gradient, theta, n_checks=None
    )


def test_blocks_and_threads_change_nothing():
    X, y = datasets.make_binary_classification(40_000)
    one, two = (LogisticRegression(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert (one.coef_ == two.coef_).all()
    np.testing.assert_allclose(
        one.coef_, peer.LogisticRegression(tol=1e-9).fit(X, y).coef_, atol=1e-4
    )


def test_plain_descent_is_the_textbook_loop():
    X, y, _ = datasets.make_linear_regression()
    coef, intercept = np.zeros(3), 0.0
    for _ in range(5):
        residual = X @ coef + intercept - y
        coef, intercept = coef - 0.05 * X.T @ residual / 200, intercept - 0.05 * residual.mean()
    with pytest.warns(ConvergenceWarning, match="after 5 iteration.*Raise learning_rate"):
        model = LinearRegressionGD(0.05, max_iter=5, standardize=False).fit(X, y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [*coef, intercept])
    assert model.loss_history_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2)
    assert (model.n_iter_, model.converged_) == (5, False)


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [-1, 7]])
def test_plain_logistic_descent_is_the_textbook_loop_for_any_labels(classes):
    X, y = datasets.make_binary_classification()
    coef, intercept = np.zeros(4), 0.0
    for _ in range(5):
        residual = 1 / (1 + np.exp(-X @ coef - intercept)) - y
        coef, intercept = coef - 0.5 * X.T @ residual / 200, intercept - 0.5 * residual.mean()
    model = LogisticRegression(penalty=None, learning_rate=0.5, max_iter=5, standardize=False)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, np.array(classes)[y])
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [*coef, intercept])
    expected = np.array(classes)[1 * (X @ coef + intercept > 0)]
    np.testing.assert_array_equal(model.predict(X), expected, strict=True)


def test_batches_at_a_fixed_rate_stop_near_the_optimum():
    X, y, coef = datasets.make_linear_regression(500)
    model = LinearRegressionGD(0.05, batch_size=32, random_state=0).fit(X, y)
    assert model.coef_ == pytest.approx(coef, abs=0.03)
    assert model.n_iter_ < 200


@REGRESSORS
def test_an_unscaled_column_needs_no_preparation(model):
    model = model().fit(PRICES, 3 * PRICES[:, 0] + 50)
    found = [model.coef_[0], model.intercept_, *model.predict([[2500]])]
    assert found == pytest.approx([3, 50, 7550])


@pytest.mark.parametrize("batch_size", [None, 2])
def test_divergence_names_the_column_and_a_rate_that_works(batch_size):
    model = LinearRegressionGD(0.01, standardize=False, batch_size=batch_size, random_state=0)
    y = 3 * PRICES[:, 0] + 50
    with pytest.raises(DivergenceError, match="'x0' is unscaled") as caught:
        model.fit(PRICES, y)
    assert caught.value.loss_history[-1] > caught.value.loss_history[0]
    assert not hasattr(model, "coef_")
    rate = float(re.search(r"learning_rate=(\S+) would work", str(caught.value))[1])
    with warnings.catch_warnings(action="ignore"):  # The intercept is still slow to move.
        assert model.set_params(learning_rate=rate).fit(PRICES, y).score(PRICES, y) > 0.999


def test_a_logistic_fit_that_ends_above_its_start_has_diverged():
    with pytest.raises(DivergenceError, match="too large"):
        LogisticRegression(learning_rate=1e4).fit(*datasets.make_binary_classification())


@pytest.mark.parametrize("solver", ["lbfgs", "gd"])
def test_logistic_regression_on_timestamps(solver):
    x, y = 1.7e9 + 3600 * np.arange(8.0)[:, None], np.repeat([0, 1], 4)
    model = LogisticRegression(solver=solver).fit(x, y)
    assert model.score(x, y) == 1
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(1.7e9 + 12600, abs=10)


def test_separable_classes_end_with_finite_weights():
    model = LogisticRegression(penalty=None).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    assert model.predict_proba([[-1e6], [1e6]]).tolist() == [[1, 0], [0, 1]]
    assert abs(model.coef_).max() < 100


@REGRESSORS
def test_constant_and_repeated_columns_get_finite_weights(model):
    model = model().fit([[1, 1, 5], [2, 2, 5], [3, 3, 5]], [2, 4, 6])
    assert model.coef_ == pytest.approx([1, 1, 0])
    assert model.predict([[5, 5, 5]]) == pytest.approx([10])


@REGRESSORS
def test_empty_columns_and_constant_or_distant_targets(model):
    X = np.column_stack([np.full(4, np.nan), np.arange(4)])
    assert model().fit(X, [0.1] * 4).predict(X).tolist() == [0.1] * 4
    assert model().fit(X, 1e12 + X[:, 1]).coefficients_["x1"] == pytest.approx(1)


def test_validation_rows_stop_training_at_their_lowest_loss():
    X, y = datasets.make_binary_classification(260, 40, sep=0.3)
    model = LogisticRegression(penalty=None, learning_rate=0.2, n_iter_no_change=5)
    losses = model.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:]).validation_loss_history_
    assert model.n_iter_ == np.argmin(losses) + 6
    assert LogisticLoss()(y[60:], model.decision_function(X[60:])).mean() == pytest.approx(
        min(losses)
    )


@pytest.mark.parametrize(("answer", "stops"), [(np.float64(1) > 0, True), (12, False)])
def test_a_callback_stops_by_numpys_true_too_but_not_by_a_count(answer, stops):
    X, y = datasets.make_binary_classification()
    assert (LogisticRegression(callback=lambda *_: answer).fit(X, y).n_iter_ == 1) == stops


def test_a_callback_sees_each_loss_and_can_stop():
    seen = []
    model = LogisticRegression(callback=lambda step, loss: seen.append(loss) or step == 2)
    assert model.fit(*datasets.make_moons()).loss_history_ == seen
    assert len(seen) == 2


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_predicts_the_same(model, tmp_path):
    X, _, _ = customers()
    model = model().fit(X.drop("support_calls"), X["support_calls"].clip(0, 2))
    save(model, tmp_path / "model.cw")
    for copy in (load(tmp_path / "model.cw"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict(X) == model.predict(X)).all()
        assert copy.coefficients_ == model.coefficients_


@pytest.mark.parametrize(
    "settings",
    [
        {"C": 0},
        {"learning_rate": "fast"},
        {"solver": "lbfgs", "batch_size": 8},
        {"max_iter": 0},
        {"penalty": "l1"},
    ],
    ids=repr,
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ParameterError, match=list(settings)[-1]):
        LogisticRegression(**settings).fit([[0], [1]], [0, 1])


def test_unusable_data_are_refused():
    with pytest.raises(DataError, match="one class: 'a'"):
        LogisticRegression().fit([[0], [1]], ["a", "a"])
    with pytest.raises(DataError, match="squares overflow"):
        LinearRegression().fit([[1e200], [-1e200]], [0, 1])


def test_importances_are_the_spread_of_what_each_column_adds_in_any_units():
    generator = np.random.default_rng(0)
    x, colour = generator.normal(size=(300, 2)), generator.integers(12, size=300)
    gappy = np.where(np.arange(300) % 5, x[:, 0], np.nan)
    parts = [np.nan_to_num(gappy, nan=2), 3 * x[:, 1], colour**2 / 50]
    X = pl.DataFrame({"a": gappy, "b": 1000 * x[:, 1] + 1e9, "c": colour.astype(str)})
    spreads = np.sqrt(np.diag(np.cov(parts, aweights=WEIGHT)))
    model = LinearRegression().fit(X, np.sum(parts, axis=0), WEIGHT)
    np.testing.assert_allclose(model.feature_importances_, spreads / spreads.sum(), rtol=1e-6)


def test_select_from_model_picks_the_right_column_beside_a_gap():
    X = np.random.default_rng(0).normal(size=(200, 4))
    X[0, 0] = np.nan
    selector = SelectFromModel(LogisticRegression(), importance_getter="feature_importances_")
    assert selector.fit(X, X[:, 2] > 0).get_support().tolist() == [False, False, True, False]


def test_a_file_without_the_columns_spreads_gives_importances_with_a_warning():
    model = load(Path(__file__).parents[1] / "format_1" / "LogisticRegression.cw")
    with pytest.warns(DataWarning, match="depend on the columns' units"):
        shares = model.feature_importances_
    assert len(shares) == model.n_features_in_ and shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("model", [LogisticRegression(), MLPClassifier(4, tol=0.1, random_state=0)])
@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_of_no_weight_is_never_predicted_and_changes_nothing(model, n_classes):
    generator = np.random.default_rng(0)
    y = np.arange(120) % n_classes
    X, kept = generator.normal(size=(120, 2)) + y[:, None], y != 1
    later = np.vstack([X, 1e4 * (X - 1)])
    model.fit(X[kept], y[kept], X_val=X[kept], y_val=y[kept])
    expected = np.insert(model.predict_proba(later), 1, 0, axis=1)
    model.fit(X, y, 1.0 * kept, X_val=X, y_val=y)
    assert model.classes_.tolist() == list(range(n_classes)) and 1 not in model.predict(later)
    np.testing.assert_allclose(model.predict_proba(later), expected, atol=1e-9)


def test_a_network_with_one_of_two_classes_left_always_gives_that_one():
    model = MLPClassifier(2, solver="lbfgs").fit([[0], [1], [2]], ["a", "b", "b"], [0, 1, 1])
    assert model.predict_proba([[-1e6], [0]]).tolist() == [[0, 1], [0, 1]]


def test_validation_rows_are_weighed_by_their_class_and_their_own_weight():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(300, 2))
    y = (X[:, 0] + generator.normal(size=300) > 1).astype(int)
    model = LogisticRegression(class_weight={0: 1, 1: 10}, n_iter_no_change=None)
    model.fit(X, y, X_val=-X, y_val=y, sample_weight_val=WEIGHT)
    losses = -np.log(model.predict_proba(-X)[np.arange(300), y])
    expected = np.average(losses, weights=WEIGHT * np.where(y, 10, 1))
    assert model.validation_loss_history_[-1] == pytest.approx(expected)
