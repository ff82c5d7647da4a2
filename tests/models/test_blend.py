import sqlite3

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.utils.estimator_checks import check_estimator

import clearwood
from clearwood import BlendClassifier, BlendRegressor, explain, export
from clearwood.errors import ModelFileError, ParameterError

GENERATOR = np.random.default_rng(0)
SHOP, DAY = GENERATOR.integers(30, size=600), GENERATOR.integers(400, size=600)
X = pl.DataFrame(
    {
        "shop": [f"shop {number}" for number in SHOP],
        "day": np.datetime64("2020-01-01") + DAY,
        "x": GENERATOR.normal(size=600),
    }
)
Y = 2 * GENERATOR.normal(size=30)[SHOP] + 3 * (DAY % 7 < 2) + X["x"].to_numpy()
Y += GENERATOR.normal(size=600)
BOOSTER = ("boosting", 2, {"n_estimators": 8})
MEMBERS = [("linear", 1, {}), BOOSTER, ("additive", 1, {"pairs": 0})]
TARGETS = {
    "quantity": Y,
    "two classes": np.where(Y > 1, "high", "low"),
    "three classes": np.digitize(Y, [0, 2]),
}


@pytest.fixture(scope="module", params=TARGETS)
def blend(request):
    """Its members each derive other columns from the shop and the day."""
    if request.param == "quantity":
        model = BlendRegressor([*MEMBERS, ("forest", 4, {"n_estimators": 2, "max_depth": 4})])
    else:
        model = BlendClassifier(MEMBERS)
    model.set_params(derive=True, random_state=0).fit(X, TARGETS[request.param])
    assert len({each.schema_.features for each in model.models_}) > 1
    return model


def raw(model):
    return model.predict(X) if model.task == "regression" else model.decision_function(X)


def test_it_is_the_weighted_mean_of_its_members_raw_scores(blend):
    weights = [weight for _, weight, _ in blend.members]
    mean = np.average([raw(each) for each in blend.models_], axis=0, weights=weights)
    np.testing.assert_allclose(raw(blend), mean, atol=1e-9)
    if blend.task == "classification":
        expected = softmax(mean, axis=1) if mean.ndim == 2 else expit(np.outer(mean, [-1, 1]))
        np.testing.assert_allclose(blend.predict_proba(X), expected)


def test_contributions_are_the_mean_of_the_members_and_add_up(blend):
    parts = explain.contributions(blend, X)
    of_members = [explain.contributions(each, X).values for each in blend.models_]
    np.testing.assert_allclose(parts.values, np.average(of_members, 0, blend.weights_), atol=1e-9)
    np.testing.assert_allclose(parts.raw_prediction, raw(blend), atol=1e-9)
    assert blend.feature_importances_.sum() == pytest.approx(1)


def test_sql_and_onnx_give_its_predictions(blend):
    with sqlite3.connect(":memory:") as database:
        X.with_columns(pl.col("day").cast(str)).to_pandas().to_sql("data", database)
        rows = database.execute(export.to_sql(blend, dialect="sqlite")).fetchall()
    session = onnxruntime.InferenceSession(export.to_onnx(blend).SerializeToString())
    cells = X.with_columns(pl.col("day").dt.epoch("s").cast(float))
    of_onnx = session.run(None, {name: cells[name].to_numpy()[:, None] for name in X.columns})[0]
    expected = blend.predict(X).tolist()
    expected = pytest.approx(expected) if blend.task == "regression" else expected
    assert [row[-1] for row in rows] == expected and of_onnx.ravel().tolist() == expected


def test_a_saved_blend_answers_and_describes_itself_alike(blend, tmp_path):
    clearwood.save(blend, tmp_path / "blend.cw")
    loaded = clearwood.load(tmp_path / "blend.cw")
    np.testing.assert_array_equal(raw(loaded), raw(blend))
    assert repr(loaded) == repr(blend) and export.to_text(loaded) == export.to_text(blend)
    assert f"Gradient boosting {blend.weights_[1]:.0%}" in " ".join(export.to_text(loaded).split())


@pytest.mark.parametrize("fault", ["weights", "columns", "link"])
def test_a_file_whose_members_do_not_fit_together_is_refused(fault, tmp_path):
    model = BlendRegressor([BOOSTER, BOOSTER]).fit(X, Y)
    if fault == "weights":
        model.weights_ = np.array([2.0, -1.0])
    elif fault == "columns":
        model.models_[1].fit(X.drop("x"), Y)
    else:
        model.models_[1].set_params(loss="poisson").fit(X, Y**2)
    clearwood.save(model, tmp_path / "blend.cw")
    with pytest.raises(ModelFileError):
        clearwood.load(tmp_path / "blend.cw")


def test_under_the_poisson_loss_it_is_the_geometric_mean():
    model = BlendRegressor([BOOSTER, ("additive", 2, None)], loss="poisson").fit(X, Y**2)
    first, second = (each.predict(X) for each in model.models_)
    np.testing.assert_allclose(model.predict(X), np.sqrt(first * second))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"members": []}, "list of"),
        ({"members": [("linear", 1)]}, "list of"),
        ({"members": [("lineer", 1, {})]}, "family must be one of"),
        ({"members": [("linear", 0, {})]}, "weight"),
        ({"members": [BOOSTER, ("forest", 1, {"n_estimators": 2})]}, "RandomForestClassifier"),
        ({"members": MEMBERS, "monotonic_cst": {"x": 1}}, "'linear' has no monotonic_cst"),
    ],
)
def test_members_that_cannot_be_blended_are_refused(settings, words):
    with pytest.raises(ParameterError, match=words):
        BlendClassifier(**settings).fit(X, TARGETS["two classes"])


@pytest.mark.parametrize("kind", [BlendClassifier, BlendRegressor])
def test_passes_check_estimator(kind):
    check_estimator(kind((("linear", 1, None), ("linear", 2, None)), n_jobs=1))
