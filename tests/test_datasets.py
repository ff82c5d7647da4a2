import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor as Peer

from clearwood import DecisionTreeRegressor, LinearRegression, datasets, metrics
from clearwood.errors import ParameterError

MAKERS = [name for name in datasets.__all__ if name.startswith("make_") and "customers" not in name]


def test_linear_data_are_drawn_in_the_documented_order():
    generator = np.random.default_rng(42)
    X, coef = generator.standard_normal((200, 3)), generator.uniform(-2, 2, 3)
    expected = X, X @ coef + generator.normal(0, 0.1, 200), coef
    np.testing.assert_equal(datasets.make_linear_regression(), expected)


def test_a_plane_suits_a_linear_model_and_not_a_tree():
    X, y, _ = datasets.make_linear_regression(300, 4, noise=0.3, seed=0)
    line, tree = (
        metrics.mean_squared_error(y[240:], model.fit(X[:240], y[:240]).predict(X[240:]))
        for model in (LinearRegression(), DecisionTreeRegressor(max_depth=5))
    )
    assert line == pytest.approx(0.084, abs=0.001)
    assert tree == pytest.approx(0.76, abs=0.08)
    # Columns tie in the smallest nodes, and scikit-learn lets its seed decide between them.
    peers = [Peer(max_depth=5, random_state=seed).fit(X[:240], y[:240]) for seed in range(30)]
    theirs = [metrics.mean_squared_error(y[240:], peer.predict(X[240:])) for peer in peers]
    assert min(theirs) - 1e-9 <= tree <= max(theirs) + 1e-9


def test_without_noise_both_fit_exactly():
    X, y, _ = datasets.make_linear_regression(noise=0, coef=[1, -2, 3])
    assert LinearRegression().fit(X, y).coef_ == pytest.approx([1, -2, 3], abs=1e-12)
    assert metrics.mean_squared_error(y, DecisionTreeRegressor().fit(X, y).predict(X)) == 0


def test_two_classes_lie_sep_apart_on_every_axis():
    X, y = datasets.make_binary_classification(20_001, sep=3)
    assert np.bincount(y).tolist() == [10_001, 10_000]
    assert 0.4 < y[:500].mean() < 0.6
    for label, center in enumerate([-1.5, 1.5]):
        np.testing.assert_allclose(X[y == label].mean(axis=0), center, atol=0.04)
        np.testing.assert_allclose(X[y == label].std(axis=0), 1, atol=0.04)


def test_blobs_lie_around_the_centres_that_they_return():
    X, y, centers = datasets.make_blobs(6000, n_features=1, centers=12)
    np.testing.assert_allclose([X[y == blob].mean(axis=0) for blob in range(12)], centers, atol=0.1)
    assert np.diff(np.sort(centers[:, 0])).min() >= 6


def test_moons_and_spirals_lie_on_their_curves():
    X, y = datasets.make_moons(noise=0)
    np.testing.assert_allclose(np.linalg.norm(X - np.outer(y, [1, 0.5]), axis=1), 1)
    X, y = datasets.make_spirals(n_classes=3, turns=1, noise=0)
    point = X @ [1, 1j]
    np.testing.assert_allclose(point, abs(point) * np.exp(2j * np.pi * (abs(point) + y / 3)))


@pytest.mark.parametrize("name", MAKERS)
def test_a_seed_repeats_the_data_and_a_bad_size_is_refused(name):
    make = getattr(datasets, name)
    np.testing.assert_equal(make(seed=1), make(seed=1))
    assert (make(seed=1)[0] != make(seed=2)[0]).any()
    with pytest.raises(ParameterError, match="n_samples"):
        make(0)


def test_customers_follow_their_stated_rule():
    customers = datasets.make_customers(5000, seed=1)
    rule = (
        pl.when(pl.col("contract") == "monthly")
        .then((pl.col("monthly_charge") > 70) | (pl.col("months") < 6))
        .otherwise(pl.col("support_calls") >= 4)
    )
    agreement = customers.select((rule == (pl.col("churn") == "yes")).mean()).item()
    assert agreement == pytest.approx(0.95, abs=0.01)
    assert [column.name for column in customers if column.has_nulls()] == ["age", "payment"]
