import io
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import clearwood as cw
from clearwood import datasets, debug, explain
from clearwood.errors import DataError, DivergenceError, MissingExtraError, ParameterError

matplotlib.use("Agg")
pytestmark = pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")
X, Y, _ = datasets.make_linear_regression(coef=[0, 5, 1])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def texts(artists):
    return [each.get_text() for each in artists]


def test_each_loss_curve_is_drawn_and_the_ill_ones_are_marked():
    models = [cw.LinearRegressionGD(rate, 50).fit(X, Y) for rate in (1e-5, 0.3)]
    with pytest.raises(DivergenceError) as caught:
        cw.LinearRegressionGD(5).fit(X, Y)
    ax = debug.plot_loss_history([*models, caught.value], X, Y)
    slow, good, wild = (line.get_ydata() for line in ax.lines)
    assert [slow.tolist(), good.tolist()] == [model.loss_history_ for model in models]
    assert (np.diff(wild) > 0).all()
    assert wild[-1] <= 100 * wild[0]
    assert texts(ax.texts) == ["learning_rate_too_small", "diverged"]
    assert texts(ax.get_legend().get_texts())[:2] == [
        "1: learning_rate=1e-05",
        "2: learning_rate=0.3",
    ]


def test_a_users_history_that_ends_in_nan_can_be_drawn(hand_written):
    with np.errstate(all="ignore"):
        model = hand_written(lr=1e3).fit(X, Y)
    ax = debug.plot_loss_history({"mine": model}, X, Y)
    assert np.isfinite(ax.lines[0].get_ydata()).all()
    assert texts(ax.texts) == ["learning_rate_too_large"]


def test_validation_losses_get_a_line_of_their_own():
    model = cw.GradientBoostingRegressor(n_estimators=5).fit(
        X[:99], Y[:99], X_val=X[99:], y_val=Y[99:]
    )
    lines = debug.plot_loss_history(model).lines
    assert [list(line.get_ydata()) for line in lines] == [
        model.loss_history_,
        model.validation_loss_history_,
    ]


def test_the_boundary_lies_where_the_model_puts_it():
    class Above(cw.BaseEstimator):
        def predict(self, X):
            return np.where(X["height"] > 1, "tall", "short")

    frame = pd.DataFrame({"age": [0, 1], "height": [0, 4]})
    ax = debug.plot_decision_boundary(Above(), frame, ["short", "tall"])
    (image,) = ax.images
    pixels, heights = image.get_array(), np.linspace(*image.get_extent()[2:], 300)
    is_short = (pixels == ax.collections[0].get_facecolor()).all(axis=2)
    assert (is_short == (heights <= 1)[:, None]).all()
    assert (ax.get_xlabel(), ax.get_ylabel(), image.origin) == ("age", "height", "lower")


@pytest.mark.parametrize("n_features", [2, 6])
def test_the_drawn_centres_keep_their_distances(n_features):
    blobs, _, _ = datasets.make_blobs(n_features=n_features)
    model = cw.KMeans(3, random_state=0).fit(blobs)
    *clusters, centers = (
        each.get_offsets() for each in debug.plot_clusters(model, blobs).collections
    )
    assert [len(each) for each in clusters] == [100] * 3
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    np.testing.assert_allclose(distances, model.transform(model.cluster_centers_), rtol=0.01)


def test_the_confusion_matrix_shows_counts_and_keeps_labels_as_text():
    ax = debug.plot_confusion_matrix([r"$\x$", r"$\x$", "b"], [r"$\x$", "b", "b"])
    assert texts(ax.texts) == ["1", "1", "0", "1"]
    ax.figure.savefig(io.BytesIO(), dpi=30)  # As a formula, the label would be an error.
    assert texts(ax.get_yticklabels()) == [r"$\x$", "b"]


def test_importances_from_any_source_put_the_largest_on_top():
    frame = pd.DataFrame(X, columns=["none", "most", "some"])
    tree = cw.DecisionTreeRegressor(max_depth=6).fit(frame, Y)
    for source in (
        tree,
        explain.permutation_importance(tree, frame, Y),
        explain.contributions(tree, frame),
        {"some": 1, "most": 5, "none": 0},
    ):
        assert texts(debug.plot_importances(source, top=2).get_yticklabels()) == ["some", "most"]


def test_what_cannot_be_drawn_is_explained(monkeypatch):
    line = cw.LinearRegression().fit(X, Y)
    with pytest.raises(ParameterError, match="no loss_history_"):
        debug.plot_loss_history(line)
    with pytest.raises(ParameterError, match="permutation_importance"):
        debug.plot_importances(cw.KMeans(2, random_state=0).fit(X))
    with pytest.raises(DataError, match="two numeric columns"):
        debug.plot_decision_boundary(line, X, Y > 0)
    with monkeypatch.context() as patch, pytest.raises(MissingExtraError, match=r"\[plot\]"):
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        debug.plot_importances([1, 2])
