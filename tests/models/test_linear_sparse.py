import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model as peer

from clearwood import LinearRegression, LinearRegressionGD, LogisticRegression, load, save
from clearwood.errors import DataError

MODELS = [
    LinearRegression(),
    LinearRegression(2.0, fit_intercept=False),
    LinearRegressionGD(alpha=1, batch_size=50, random_state=0),
    LogisticRegression(class_weight={0: 0, 1: 1, 2: 3}),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_gives_the_model_of_its_dense_twin(model, layout, tmp_path):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(200, 12)) * (generator.random((200, 12)) < 0.2)
    y = np.digitize(X.sum(axis=1) + generator.normal(size=200), [-1, 1])
    X[:, 0] += 1e9 * model.fit_intercept  # As a timestamp, which must be centred.
    weight = np.arange(200) % 4
    model.fit(X, y, weight)
    coef, importances, predicted = model.coef_, model.feature_importances_, model.predict(X)

    save(model.fit(layout(X), y, weight), tmp_path / "model.cw")
    np.testing.assert_allclose(model.coef_, coef, atol=1e-4)
    np.testing.assert_allclose(model.feature_importances_, importances, atol=1e-4)
    for rows in (X, layout(X)):
        np.testing.assert_allclose(load(tmp_path / "model.cw").predict(rows), predicted, atol=1e-3)


def test_a_wide_matrix_is_never_made_dense_and_gives_scikit_learns_model():
    generator = np.random.default_rng(0)
    places = np.repeat(np.arange(4000), 10), generator.integers(10_000, size=40_000)
    X = sparse.csr_array((np.ones(40_000), places), shape=(4000, 10_000))
    y = X @ generator.normal(size=10_000) > 0
    tracemalloc.start()
    model = LogisticRegression().fit(X, y)
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 10_000 / 2
    expected = peer.LogisticRegression(tol=1e-10, max_iter=1000).fit(X, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-3)


def test_sparse_validation_rows_and_a_model_that_was_fitted_with_gaps():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(60, 3)), generator.normal(size=60)
    gappy = np.where(np.eye(60, 3), np.nan, X)
    dense = LinearRegressionGD().fit(gappy, y, X_val=X[:20], y_val=y[:20])
    model = LinearRegressionGD().fit(gappy, y, X_val=sparse.csr_array(X[:20]), y_val=y[:20])
    np.testing.assert_allclose(model.validation_loss_history_, dense.validation_loss_history_)
    np.testing.assert_allclose(model.predict(sparse.csr_array(X)), dense.predict(X))


def test_what_a_sparse_matrix_cannot_hold_is_refused():
    X, y = sparse.csr_array(np.eye(4)), [0, 1, 0, 1]
    with pytest.raises(DataError, match="nan in row 2, column 1"):
        LinearRegression().fit(sparse.csr_array([[1, 0], [0, 0], [0, np.nan], [1, 1]]), y)
    with pytest.raises(DataError, match="categorical_features"):
        LinearRegression(categorical_features=[0]).fit(X, y)
    with pytest.raises(DataError, match="3 features"):
        LinearRegression().fit(X, y).predict(X[:, :3])
    with pytest.raises(DataError, match="more than numbers"):
        LinearRegression().fit([["a"], ["b"]], [0, 1]).predict(X[:, :1])
