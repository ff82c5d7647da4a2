import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.model_selection import cross_val_score

from clearwood import BaseEstimator, LinearRegression, LogisticRegression, datasets, read_table
from clearwood.errors import DataError, ParameterError
from clearwood.model_selection import cross_validate, hold_out, k_fold, train_test_split

labels = st.lists(st.integers(0, 4), min_size=6, max_size=60).map(np.array)


@given(labels, st.integers(2, 6))
def test_folds_test_each_row_once_and_spread_each_class(y, n_folds):
    folds = k_fold(len(y), n_folds, stratify=y)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in folds)
    counts = np.array([np.bincount(y[test], minlength=5) for _, test in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@given(labels)
def test_a_stratified_split_keeps_the_shares_and_trains_on_every_class(y):
    train, test = hold_out(len(y), 0.15, stratify=y)
    assert sorted([*train, *test]) == list(range(len(y)))
    assert set(y[train]) == set(y)
    expected = np.bincount(y, minlength=5) * len(test) / len(y)
    assert np.abs(np.bincount(y[test], minlength=5) - expected).max() < 2


def test_the_seed_decides_the_split():
    np.testing.assert_equal(hold_out(50, seed=1), hold_out(50, seed=1))
    assert set(hold_out(50, seed=1)[1]) != set(hold_out(50, seed=2)[1])
    assert [len(hold_out(100, size)[1]) for size in (0.07, 0.255, 3)] == [7, 26, 3]


def test_every_container_is_split_alike_and_keeps_its_type(tmp_path):
    column = {"x": list(range(10))}
    pl.DataFrame(column).write_csv(tmp_path / "x.csv")
    tables = [pd.DataFrame(column, index=range(10, 0, -1)), pl.DataFrame(column), pa.table(column)]
    tables.append(read_table(tmp_path / "x.csv"))
    _, rows, *parts = train_test_split(column["x"], *tables)
    for table, test in zip(tables, parts[1::2], strict=True):
        assert type(test) is type(table)
        assert np.asarray(test["x"]).tolist() == rows


def test_cross_validation_equals_scikit_learn_on_the_same_folds():
    X, y, _ = datasets.make_linear_regression(noise=1)
    expected = cross_val_score(linear_model.LinearRegression(), X, y, cv=k_fold(200, 4, seed=3))
    for model in (LinearRegression(), linear_model.LinearRegression()):
        np.testing.assert_allclose(cross_validate(model, X, y, 4, seed=3).scores, expected)
        assert not hasattr(model, "coef_")


def test_rows_of_weight_zero_count_neither_in_training_nor_in_scoring():
    X, y = datasets.make_binary_classification(sep=8)
    y[:90] = 1 - y[:90]
    assert cross_validate(LogisticRegression(), X, y, sample_weight=np.arange(200) >= 90).mean == 1


def test_a_subclass_needs_only_fit_and_predict():
    class Commonest(BaseEstimator):
        def fit(self, X, y):
            self.label_ = max(y, key=y.count)

        def predict(self, X):
            return [self.label_] * len(X)

    result = cross_validate(Commonest(), [[0]] * 20, ["a"] * 15 + ["b"] * 5)
    assert repr(result).startswith("accuracy 0.7500 ± 0.0000")


def test_a_subclass_that_predicts_between_whole_targets_is_a_regressor():
    class Mean(BaseEstimator):
        def fit(self, X, y):
            self.mean_ = np.mean(y)

        def predict(self, X):
            return np.full(len(X), self.mean_)

    assert cross_validate(Mean(), np.zeros((20, 1)), [1, 2, 4, 4] * 5).metric == "r2_score"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: k_fold(3, 5), "fewer folds"),
        (lambda: hold_out(1), "to train on"),
        (lambda: hold_out(10, 1.5), "test_size"),
        (lambda: train_test_split([1, 2], [1]), "equally long"),
        (lambda: k_fold(4, 2, stratify=[1, None, 1, 2]), "missing in row 1"),
    ],
)
def test_an_impossible_split_is_refused(call, cause):
    with pytest.raises((DataError, ParameterError), match=cause):
        call()
