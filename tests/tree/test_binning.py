import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearwood._threads import Threads
from clearwood.tree.binning import binned_columns, choose_bins, upper_edges
from clearwood.tree.histogram import COLUMN_SIZE, build_histogram, gradient_statistics
from clearwood.tree.rules import COLUMN


def binned(X, max_bins=255, n_categories=0):
    info = np.zeros(X.shape[1], COLUMN)
    info["n_categories"] = n_categories
    with Threads(2) as threads:
        return binned_columns(X, choose_bins(X, np.ones(len(X)), info, max_bins, threads), threads)


@given(st.integers(1, 700), st.integers(1, 60), st.integers(2, 255), st.integers(0, 4))
def test_histograms_hold_the_sums_of_the_bins_that_the_edges_define(n_rows, width, bins, digits):
    generator = np.random.default_rng(n_rows)
    X = generator.normal(size=(n_rows, width)).round(digits)
    X[generator.random(X.shape) < 0.1] = np.nan
    columns, weight = binned(X, bins), generator.random(n_rows)
    statistics = gradient_statistics(weight)
    statistics.vectors[:] = generator.normal(size=2 * n_rows)
    vectors = np.c_[np.ones(n_rows), weight, statistics.vectors.reshape(-1, 2)]
    rows = np.flatnonzero(generator.random(n_rows) < 0.7).astype(np.uint32)
    histogram = np.full((width, COLUMN_SIZE), np.nan)
    build_histogram(columns, 0, width, rows, statistics, histogram.ravel())

    for feature, n_bins in enumerate(columns.info["n_bins"]):
        assert n_bins <= bins
        found = np.searchsorted(columns.bin_values[feature, :n_bins], X[:, feature])
        assert (columns.bins_by_column[feature] == found).all()
        expected = np.eye(n_bins + 1)[found[rows]].T @ vectors[rows]
        np.testing.assert_allclose(histogram[feature, : expected.size], expected.ravel(), atol=1e-9)


@pytest.mark.parametrize(
    "values",
    [
        [3.0],
        [1.0, 2.0],
        [-1.7e308, -1e308, 0, 1e308, 1.7e308],
        [0, 5e-324, 1e-323, 1.5e-323],
        2.0 ** np.arange(-120, 135),
        np.append(1e9 + np.arange(254) * 1e-6, -1e300),
    ],
    ids=["no edge", "one edge", "huge", "tiny", "skewed", "crowded"],
)
def test_each_value_finds_its_own_bin_however_the_edges_lie(values):
    X = np.append(np.sort(values), np.nan)[:, None]
    assert binned(X, 255).bins_by_column[0].tolist() == list(range(len(X)))


def test_few_values_get_a_bin_each_and_many_share_them_evenly():
    assert upper_edges(np.array([4, 1, 2, np.nan, 2]), None, 255).tolist() == [1.5, 3, np.inf]
    X = np.random.default_rng(0).lognormal(0, 3, size=(150_000, 1))
    counts = np.bincount(binned(X, 50).bins_by_column[0])
    assert len(counts) == 50
    assert abs(counts / 3000 - 1).max() < 0.1


def test_a_value_that_fills_most_rows_takes_one_bin():
    values = np.append(np.zeros(9000), np.arange(1.0, 991))
    counts = np.bincount(np.searchsorted(upper_edges(values, None, 100), values))
    assert counts.tolist() == [9000] + [10] * 99


def test_whole_weights_give_the_edges_of_repeated_rows():
    generator = np.random.default_rng(0)
    values, weight = generator.normal(size=900), generator.integers(1, 9, size=900)
    assert (
        upper_edges(values, 1.0 * weight, 40) == upper_edges(values.repeat(weight), None, 40)
    ).all()


def test_the_commonest_254_categories_get_bins_and_the_rest_are_pooled():
    codes = np.append(np.arange(3000.0), np.arange(1000.0, 1254))
    bins = binned(np.append(codes, np.nan)[:, None], n_categories=3000).bins_by_column[0]
    assert bins[1000:1254].tolist() == list(range(254))
    assert {*bins[:1000], *bins[1254:3000]} == {254}
    assert bins[-1] == 255
