import numpy as np
import pandas as pd
import polars as pl
import pytest

from clearwood import (
    DecisionTreeClassifier,
    KMeans,
    LinearRegression,
    LogisticRegression,
    ThresholdClassifier,
    metrics,
    read_table,
)
from clearwood.errors import DataError, ParameterError
from clearwood.explain import permutation_importance

X = np.random.default_rng(0).normal(size=(4000, 3))
Y = 3 * X[:, 0] + X[:, 1]


class Formula:
    """Another library's model, which insists on its own container."""

    def __init__(self, container):
        self.container = container

    def predict(self, X):
        assert isinstance(X, self.container)
        return np.asarray(X) @ [3, 1, 0]


def test_shuffling_a_linear_term_costs_twice_its_variance():
    model = LinearRegression().fit(X, Y)
    by_error = permutation_importance(model, X, Y, metric=metrics.mean_squared_error)
    np.testing.assert_allclose(by_error.importances_mean, [18, 2, 0], rtol=0.05, atol=1e-9)
    by_score = permutation_importance(model, X, Y)
    np.testing.assert_allclose(by_score.importances, by_error.importances / Y.var(), atol=1e-9)
    assert by_score.score == pytest.approx(1) and by_score.importances.shape == (3, 5)


@pytest.mark.parametrize(
    "convert",
    [np.copy, np.ndarray.tolist, pl.DataFrame, lambda X: pd.DataFrame(X, index=-np.arange(len(X)))],
)
def test_any_model_gets_its_own_container_and_the_rows_stay_as_they_were(convert):
    given = convert(X)
    found = permutation_importance(Formula(type(given)), given, Y, n_repeats=2)
    ours = permutation_importance(LinearRegression().fit(X, Y), X, Y, n_repeats=2)
    np.testing.assert_allclose(found.importances, ours.importances, atol=1e-9)
    assert np.array_equal(np.asarray(given), X)


def test_a_column_of_categories_is_shuffled_whole_and_named(tmp_path):
    rows = [f"{n % 7},{'abc'[n % 3]},{'yes' if n % 3 else 'no'}" for n in range(300)]
    (tmp_path / "t.csv").write_text("\n".join(["noise,letter,answer", *rows]))
    X, y = read_table(tmp_path / "t.csv").split("answer")
    found = permutation_importance(DecisionTreeClassifier().fit(X, y), X, y, n_repeats=20)
    # A row keeps its answer with probability (1/3)² + (2/3)².
    np.testing.assert_allclose(found.importances_mean, [0, 4 / 9], atol=0.03)
    assert [line.split()[0] for line in repr(found).splitlines()[2:]] == ["letter", "noise"]


def test_the_seed_decides_the_shuffles_and_rows_of_no_weight_are_not_scored():
    model, weight = LinearRegression().fit(X, Y), X[:, 2] > 0
    first, second, other = (
        permutation_importance(model, X, y, sample_weight=weight, seed=seed).importances
        for y, seed in [(Y, 1), (Y * weight, 1), (Y, 2)]
    )
    assert np.allclose(first, second) and not np.allclose(first, other)


def test_bad_input_is_named():
    model = LinearRegression().fit(X, Y)
    with pytest.raises(DataError, match="equally long"):
        permutation_importance(model, X, Y[:5])
    with pytest.raises(DataError, match="two rows"):
        permutation_importance(model, X[:1], Y[:1])
    with pytest.raises(ParameterError, match="n_repeats"):
        permutation_importance(model, X, Y, n_repeats=0)
    with pytest.raises(ParameterError, match="adjusted_rand_index"):
        permutation_importance(KMeans(2).fit(X[:20]), X, Y > 0)


class Opaque:
    """A model with its form hidden, so that each shuffle is predicted in full."""

    def __init__(self, model):
        names = ("predict", "predict_proba", "classes_", "positive_", "task")
        vars(self).update({name: getattr(model, name) for name in names if hasattr(model, name)})


@pytest.mark.parametrize(
    ("model", "n_classes", "metric"),
    [
        (LinearRegression(), 0, "mae"),
        (LogisticRegression(), 2, "f1"),
        (LogisticRegression(), 3, "log_loss"),
        (ThresholdClassifier(LogisticRegression(), costs={"missed": 4}), 2, "accuracy"),
    ],
)
def test_the_shortcut_for_linear_models_gives_what_predicting_does(model, n_classes, metric):
    frame = pl.DataFrame(
        {
            "gaps": np.where(X[:300, 2] > 1, np.nan, X[:300, 0]),
            "band": np.array(list("abc"))[np.digitize(X[:300, 1], [-0.5, 0.5])],
            "noise": X[300:600, 2],
        }
    )
    y = Y[:300]
    y = np.array(list("zyx"))[np.digitize(y, [2, 4][: n_classes - 1])] if n_classes else y
    quick, full = (
        permutation_importance(each, frame, y, metric=metric, sample_weight=1 + np.arange(300) % 3)
        for each in (model.fit(frame, y), Opaque(model))
    )
    assert quick.importances[0].min() > 0.05
    np.testing.assert_allclose(quick.importances, full.importances, atol=1e-9)
