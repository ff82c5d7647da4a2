import pickle

import numpy as np
import polars as pl
import pytest

import clearwood
from clearwood import _archive, load, read_table, save
from clearwood.errors import ModelFileError

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")

SETTINGS = {
    "DecisionTree": {"max_leaf_nodes": 24, "random_state": 0},
    "RandomForest": {"n_estimators": 30, "random_state": 0},
    "GradientBoosting": {"n_estimators": 80, "learning_rate": 0.08, "random_state": 0},
    "MLP": {"hidden_layer_sizes": 8, "solver": "lbfgs", "max_iter": 60, "random_state": 0},
    "Additive": {"random_state": 0},
    "Linear": {},
}
each_family = pytest.mark.parametrize("family", SETTINGS)


def model_of(family, classifies=False, derive=True):
    name = family + ("Classifier" if classifies else "Regressor")
    if family == "Linear":
        name = "LogisticRegression" if classifies else "LinearRegression"
    return getattr(clearwood, name)(derive=derive, **SETTINGS[family])


@each_family
def test_a_saved_model_keeps_no_texts_and_predicts_from_the_raw_file(family, orders, tmp_path):
    X, y = orders
    model = model_of(family).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > (0.6 if family == "DecisionTree" else 0.8)
    assert model.n_features_in_ == len(model.feature_importances_) == 4

    save(model, tmp_path / "model.cw")
    assert X["review"][0].encode() not in (tmp_path / "model.cw").read_bytes()
    X[1200:].write_csv(tmp_path / "later.csv")
    expected = model.predict(X[1200:])
    np.testing.assert_allclose(
        load(tmp_path / "model.cw").predict(read_table(tmp_path / "later.csv")), expected
    )
    later = X[1200:].to_pandas()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(later), expected)
    if (form := model.form()) is not None:
        np.testing.assert_allclose(form.scores(model.encode(later))[:, 0], expected, atol=1e-9)


def noise_columns(generator, n):
    words = generator.choice([f"w{number}" for number in range(300)], (n, 12))
    return [
        pl.Series("names", generator.integers(400, size=n)).cast(pl.String),
        pl.Series("dates", (1.6e12 + generator.uniform(0, 1e11, n)).astype("datetime64[ms]")),
        pl.Series("words", [" ".join(row) for row in words]),
    ]


@each_family
@pytest.mark.parametrize("classifies", [False, True])
def test_random_names_dates_and_words_cost_next_to_nothing(family, classifies):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(5000, 3))
    y = 2 * x[:, 0] + np.sin(2 * x[:, 1]) + generator.normal(size=5000)
    X, y = pl.DataFrame(x), y > 0 if classifies else y

    def score(X):
        return model_of(family, classifies).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])

    plain, noise = score(X), noise_columns(generator, 5000)
    for added in (*([column] for column in noise), noise):
        assert score(X.with_columns(added)) > plain - 0.01


@each_family
def test_a_table_of_nothing_but_noise_gives_about_the_mean(family):
    generator = np.random.default_rng(0)
    X, y = pl.DataFrame(noise_columns(generator, 600)), generator.normal(5, 1, 600)
    model = model_of(family).fit(X[:500], y[:500])
    assert model.schema_.replaced == {0, 1, 2}
    np.testing.assert_allclose(model.predict(X[500:]), y[:500].mean(), atol=0.1)


@each_family
@pytest.mark.parametrize("texts", [["a b c", "a b d"], ["!", "?", None, "..."], [None, None, None]])
def test_texts_with_little_or_nothing_in_them_are_no_error(family, texts):
    X, y = pl.DataFrame({"text": texts}, {"text": pl.String}), np.arange(len(texts)) % 2
    model = model_of(family, True, {"text": "text"}).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize("family", ["Linear", "RandomForest"])
def test_several_classes_several_outputs_and_rows_of_no_weight(family, orders):
    X, y = orders
    classes, weight = np.digitize(y, [-2, 0, 2]), np.arange(1200) % 5
    model = model_of(family, True).fit(X[:1200], classes[:1200], weight * (classes[:1200] > 0))
    assert not model.predict_proba(X)[:, 0].any()
    assert model.score(X[1200:], classes[1200:], classes[1200:] > 0) > 0.6  # Guessing gets 0.4.
    both = np.column_stack([y, -100 * y])
    assert model_of(family).fit(X[:1200], both[:1200], weight).score(X[1200:], both[1200:]) > 0.8


def test_names_that_only_change_another_columns_slope_stay(orders):
    X = orders[0].select("size", pl.col("shop").str.slice(-2).str.replace("[3-9]$", "0"))
    sign = np.where(X["shop"].rank("dense").to_numpy() % 2, 1, -1)
    y = sign * X["size"].to_numpy()
    assert model_of("GradientBoosting").fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.7


@pytest.mark.parametrize(
    ("place", "key", "value"),
    [
        (0, "source", 9),
        (0, "source", 0),
        (0, "parts", ["century"]),
        (0, "offsets", np.array([np.nan])),
        (1, "values", np.zeros((3, 2))),
        (2, "kind", "spell"),
        (2, "terms", ["one"]),
        (2, "scores", [1]),
    ],
)
def test_a_damaged_derivation_is_refused(place, key, value, orders, tmp_path):
    path = tmp_path / "model.cw"
    save(clearwood.RandomForestRegressor(n_estimators=1, derive=True).fit(*orders), path)
    content = _archive.read(path, "model")
    content["state"]["schema"]["derived"][place][key] = value
    _archive.write(path, "model", content)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)
