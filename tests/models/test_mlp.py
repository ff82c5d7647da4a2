import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from sklearn import neural_network
from sklearn.datasets import load_digits, make_friedman1, make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from clearwood import MLPClassifier, MLPRegressor, debug, load, save
from clearwood.errors import ConvergenceWarning, DivergenceError, ParameterError

pytestmark = pytest.mark.filterwarnings(
    "ignore:The loss was still changing", "ignore:Stochastic Optimizer"
)
QUICK = {"hidden_layer_sizes": (16,), "learning_rate": 0.02, "random_state": 0}

with warnings.catch_warnings(action="ignore"):

    @parametrize_with_checks([each(**QUICK, max_iter=40) for each in (MLPClassifier, MLPRegressor)])
    def test_scikit_learns_checks_pass(estimator, check):
        check(estimator)


@pytest.fixture(scope="module")
def moons():
    return make_moons(500, noise=0.15, random_state=0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "lbfgs"},
        {"solver": "sgd", "learning_rate": 0.3},
        {
            "activation": "tanh",
            "learning_rate": "adaptive",
            "learning_rate_init": 0.02,
            "hidden_layer_sizes": (8, 8),
        },
        {"activation": "logistic", "learning_rate": "invscaling", "learning_rate_init": 0.5},
    ],
)
def test_each_way_of_training_learns_a_curved_boundary(moons, settings):
    X, y = moons
    assert MLPClassifier(**QUICK | settings).fit(X[:400], y[:400]).score(X[400:], y[400:]) >= 0.95


def test_digits_are_read_as_well_as_by_scikit_learn():
    X, y = load_digits(return_X_y=True)
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1)
    ours, theirs = (
        kind(max_iter=60, random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        for kind in (MLPClassifier, neural_network.MLPClassifier)
    )
    assert ours >= theirs - 0.01


def test_without_hidden_layers_the_optimum_is_ridge_regression():
    X, y = make_friedman1(100, random_state=0)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = MLPRegressor((), solver="lbfgs", alpha=30, tol=0, random_state=0).fit(X, y)
    ridge = np.linalg.solve(X.T @ X + 30 * np.eye(10), X.T @ (y - y.mean()))
    np.testing.assert_allclose(model.predict(X), X @ ridge + y.mean(), atol=1e-5)


def test_the_units_of_columns_and_target_do_not_matter():
    X, y = make_friedman1(300, random_state=0)
    plain = MLPRegressor(**QUICK, max_iter=30).fit(X, y).predict(X)
    moved = MLPRegressor(**QUICK, max_iter=30).fit(X * 3600 + 1.7e9, y * 1e6 - 1e12)
    np.testing.assert_allclose((moved.predict(X * 3600 + 1.7e9) + 1e12) / 1e6, plain, atol=1e-2)


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_a_table_with_text_and_gaps_is_learnt_and_survives_a_file(kind, tmp_path):
    table = pl.DataFrame({"city": ["Oslo", "Rome", None] * 11, "age": [30.0, None, 50.0] * 11})
    y = np.array([0, 5, 9] * 11)
    model = kind(**QUICK, batch_size=32).fit(table, y)
    save(model, tmp_path / "model.cw")
    new = pl.DataFrame({"age": [None, 41.0], "city": ["Rome", "Lima"]})

    assert model.score(table, y) > 0.99
    for copy in (load(tmp_path / "model.cw"), pickle.loads(pickle.dumps(model))):
        assert copy.predict(new).tolist() == model.predict(new).tolist()
        assert copy.loss_history_ == model.loss_history_


def test_validation_rows_stop_training_and_keep_the_best_epoch():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(120, 20)), generator.integers(2, size=120)
    model = MLPClassifier(**QUICK).fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])

    loss = -np.log(model.predict_proba(X[60:])[np.arange(60), y[60:]]).mean()
    assert model.n_iter_ < 30
    assert loss == pytest.approx(min(model.validation_loss_history_))
    assert MLPClassifier(**QUICK, early_stopping=True).fit(X, y).n_iter_ < 40


@pytest.mark.parametrize("rate", [3.0, 1e4])
def test_divergence_is_an_error_that_names_the_setting(rate):
    X, y = make_friedman1(300, random_state=0)
    model = MLPRegressor(solver="sgd", learning_rate_init=rate, random_state=0)
    with pytest.raises(DivergenceError, match="Try learning_rate_init=") as caught:
        model.fit(X, y)
    assert caught.value.loss_history and not hasattr(model, "coefs_")


def test_running_out_of_epochs_warns_and_a_callback_stops_in_silence(moons):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert not MLPClassifier(max_iter=2).fit(*moons).converged_
    with warnings.catch_warnings(action="error"):
        assert MLPClassifier(callback=lambda epoch, _: epoch == 3).fit(*moons).n_iter_ == 3


def test_one_class_has_probability_one():
    model = MLPClassifier(max_iter=3).fit([[1], [2], [3]], ["a"] * 3)
    assert model.predict_proba([[9]]).tolist() == [[1.0]]


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden_layer_sizes": (8, 0)},
        {"hidden_layer_sizes": "64"},
        {"activation": "swish"},
        {"learning_rate": "fast"},
        {"learning_rate": -1},
        {"learning_rate": 0.1, "learning_rate_init": 0.2},
        {"batch_size": 0},
        {"beta_1": 1},
    ],
)
def test_a_senseless_setting_is_named(moons, setting):
    with pytest.raises(ParameterError, match=next(iter(setting))):
        MLPClassifier(**setting).fit(*moons)


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({}, []),
        ({"learning_rate": 1e-6}, ["learning_rate_too_small"]),
        ({"learning_rate": 30.0, "solver": "sgd"}, ["learning_rate_too_large"]),
    ],
)
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_diagnose_names_a_bad_rate_and_its_cure_works(moons, kind, settings, kinds):
    model = kind(**QUICK | settings)
    findings = debug.diagnose(model, *moons)
    assert [finding.kind for finding in findings] == kinds
    for finding in findings:
        assert model.set_params(**finding.settings).fit(*moons).score(*moons) > 0.7


def test_diagnose_notices_a_network_that_has_learnt_noise():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(150, 30))
    y = X[:, 0] + generator.normal(size=150) > 0
    findings = debug.diagnose(MLPClassifier(**QUICK).fit(X, y), X, y)
    assert "overfitting" in [finding.kind for finding in findings]
