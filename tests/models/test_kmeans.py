import multiprocessing

import numpy as np
import polars as pl
import pytest
from sklearn import cluster
from sklearn.utils import estimator_checks

from clearwood import KMeans, datasets, load, save
from clearwood._threads import Threads
from clearwood.errors import ConvergenceWarning, DataError, ParameterError
from clearwood.models.lloyd import Points

NOISE = np.random.default_rng(0).normal(size=(40_000, 5))


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator_and_its_clustering_checks():
    estimator_checks.check_estimator(KMeans())
    estimator_checks.check_clusterer_compute_labels_predict("KMeans", KMeans())
    estimator_checks.check_estimators_partial_fit_n_features("KMeans", KMeans())
    estimator_checks.check_non_transformer_estimators_n_iter("KMeans", KMeans())
    for readonly in (False, True):
        estimator_checks.check_clustering("KMeans", KMeans(), readonly_memmap=readonly)


@pytest.mark.parametrize("n_features", [1, 7, 130])
@pytest.mark.parametrize("tol", [0, 1e-2])
def test_equal_starts_give_the_clusters_of_scikit_learn(n_features, tol):
    X, _, _ = datasets.make_blobs(3000, n_features, centers=4, noise=5)
    weight = np.random.default_rng(0).uniform(0.5, 2, 3000)
    ours, theirs = (
        model(6, init=X[:6], n_init=1, tol=tol).fit(X, None, weight)
        for model in (KMeans, cluster.KMeans)
    )
    assert (ours.labels_ == theirs.labels_).all()
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(X) == pytest.approx(theirs.score(X))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_separate_blobs_are_found_from_any_seed(seed):
    X, _, centers = datasets.make_blobs(600, centers=5, seed=seed)
    model = KMeans(5, random_state=seed).fit(X)
    assert model.transform(centers).min(axis=1).max() < 0.2


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_inertia_never_rises(init):
    history = (
        KMeans(9, init=init, n_init=1, tol=0, random_state=0).fit(NOISE[:2000]).inertia_history_
    )
    assert len(history) > 10
    assert (np.diff(history) <= 0).all()


@pytest.mark.parametrize("scale", [1e-30, 1e-21, 1, 1e19, 1e60])
def test_the_nearest_centre_is_exact_at_any_scale_and_beside_an_outlier(scale):
    for X in (NOISE[:3000] * scale, np.vstack([NOISE[:3000], [1e9] * 5]) * scale):
        model = KMeans(7, n_init=1, tol=0.01, random_state=0).fit(X)
        nearest = np.linalg.norm(X[:, None] - model.cluster_centers_, axis=2).argmin(axis=1)
        assert (model.labels_ == nearest).all()
        assert (model.predict(X) == nearest).all()


@pytest.mark.parametrize(("n_features", "n_clusters"), [(1, 2), (3, 9), (40, 5)])
def test_rows_that_skip_the_search_still_get_the_nearest_centre(n_features, n_clusters):
    # In eighths, all distances are exact, and many tie.
    generator = np.random.default_rng(0)
    X = generator.integers(-20, 20, (1500, n_features)) / 2
    points = Points(X, np.ones(len(X)), X.mean(axis=0), n_clusters, Threads(1))
    centers, before = X[:n_clusters].copy(), points.labels.copy()
    for step in range(30):
        centers += generator.integers(-1, 2, centers.shape) / 8
        if step % 10 == 9:
            centers[step % n_clusters] = X[step]  # A leap, as when an empty cluster is refilled.
        sums = points.assign(centers)
        squares = ((X[:, None] - centers) ** 2).sum(axis=2)
        assert (points.labels == squares.argmin(axis=1)).all()
        assert sums.inertia == squares.min(axis=1).sum()
        assert sums.moved == np.count_nonzero(points.labels != before)
        before = points.labels.copy()


def test_a_large_offset_costs_no_precision():
    X = 1.7e9 + column(0, 1, 10, 11)
    model = KMeans(2).fit(X)
    assert sorted(model.cluster_centers_[:, 0]) == [1.7e9 + 0.5, 1.7e9 + 10.5]
    assert model.inertia_ == 1
    assert model.predict(X).tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_a_tie_goes_to_the_first_centre():
    model = KMeans(2, init=column(2, 0)).fit(column(0, 2))
    assert model.predict(column(1)).tolist() == [0]


@pytest.mark.parametrize("init", ["k-means++", "random", column(0, 3, 9)])
def test_fewer_distinct_points_than_clusters_warns(init):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        model = KMeans(3, init=init).fit(column(2, 2, 2, 8, 8) / 10)
    assert model.inertia_ == 0
    assert np.isfinite(model.cluster_centers_).all()


def test_an_empty_cluster_is_refilled():
    model = KMeans(3, init=column(0, 10, 500)).fit(column(0, 1, 10, 11))
    assert (len(set(model.labels_)), model.inertia_) == (3, 0.5)


def test_weights_equal_repeated_rows_in_any_order():
    X, weight = NOISE[:100], np.arange(100) % 4
    weighted = KMeans(4, random_state=0).fit(X, sample_weight=weight)
    repeated = KMeans(4, random_state=0).fit(np.repeat(X, weight, axis=0)[::-1])
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert (weighted.labels_ == repeated.predict(X)).all()


def fit_noise(n_jobs):
    return KMeans(6, tol=0.01, random_state=0, n_jobs=n_jobs).fit(NOISE)


def test_threads_change_no_bit():
    one, two = fit_noise(1), fit_noise(2)
    assert (one.cluster_centers_ == two.cluster_centers_).all()
    assert one.inertia_history_ == two.inertia_history_


def test_a_forked_child_can_fit_again():
    expected = fit_noise(2).inertia_
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_noise, [2]).get(timeout=120).inertia_ == expected


def test_a_frame_with_categories_and_gaps_is_saved_and_loaded(tmp_path):
    X = pl.DataFrame({"size": [0.1, None, 0.2, 0.3], "colour": ["red", "red", "blue", "blue"]})
    model = KMeans(2, init=X[[0, 2]].select("colour", "size")).fit(X)
    assert model.labels_.tolist() == [0, 0, 1, 1]
    save(model, tmp_path / "model.cw")
    assert (load(tmp_path / "model.cw").transform(X) == model.transform(X)).all()


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        KMeans(max_iter=1, random_state=0).fit(NOISE[:500])


@pytest.mark.parametrize(
    ("model", "X", "cause"),
    [
        (KMeans(3), column(1, 2), "cannot fill n_clusters=3"),
        (KMeans(2, init=column(1)), column(1, 2), r"shape \(2, 1\)"),
        (KMeans(2, n_init=0), column(1, 2), "n_init"),
        (KMeans(1), column(1e200, -1e200), "overflow"),
    ],
)
def test_impossible_requests_are_refused(model, X, cause):
    with pytest.raises((DataError, ParameterError), match=cause):
        model.fit(X)
