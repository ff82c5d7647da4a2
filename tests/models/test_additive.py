import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import clearwood
from clearwood import AdditiveClassifier, AdditiveRegressor, losses
from clearwood.errors import NotFittedError, ParameterError
from clearwood.splitting import Splitter

CURVES = {"x0": lambda x: np.sin(2 * x), "x1": lambda x: 1.5 * (x > 0.5), "x2": lambda x: x / 2}


def generated(n_rows, seed=0):
    """Three curves, the pair x3 × x4 without curves of its own, and four columns of noise."""
    generator = np.random.default_rng(seed)
    X = generator.uniform(-2, 2, (n_rows, 9))
    parts = {name: curve(X[:, j]) for j, (name, curve) in enumerate(CURVES.items())}
    parts["x3 × x4"] = X[:, 3] * X[:, 4] / 2
    parts = {name: part - part.mean() for name, part in parts.items()}
    return X, sum(parts.values()), parts, generator


def shop(n_rows=1500):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": generator.integers(18, 80, n_rows).astype(float),
            "town": generator.choice(["Ayr", "Bath", "Cork"], n_rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n_rows), "D"),
            "noise": generator.normal(size=n_rows),
        }
    )
    X.loc[::15, "age"] = np.nan
    y = 2.0 * (X.age > 40) + X.town.map({"Ayr": 0, "Bath": 1, "Cork": -2})
    y += 3.0 * (X.day > "2022-01-01") + (X.age > 50) * (X.town == "Bath") * 3 + 4 * X.age.isna()
    return X, (y + generator.normal(size=n_rows) / 2).to_numpy()


def regressor(**settings):
    return AdditiveRegressor(**{"random_state": 0, "n_jobs": 1} | settings)


def classifier(**settings):
    return AdditiveClassifier(**{"random_state": 0, "n_jobs": 1} | settings)


SHOP, SALES = shop()


@pytest.fixture(scope="module")
def model():
    return regressor().fit(SHOP, SALES)


@pytest.mark.parametrize("make", [AdditiveClassifier, AdditiveRegressor])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(make):
    excused = {"check_sample_weight_equivalence_on_dense_data": "a heavy row is still one row"}
    check_estimator(make(n_jobs=1), expected_failed_checks=excused)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_recovers_known_terms_drops_noise_and_its_bands_hold_the_truth(task):
    held, n_needless = {0.5: [], 0.95: []}, 0
    for seed in range(6):
        X, raw, parts, generator = generated(3000, seed)
        if task == "regression":
            terms = regressor().fit(X, raw + generator.normal(size=len(X))).terms_
        else:
            terms = classifier().fit(X, raw + generator.logistic(size=len(X)) > 0).terms_
        n_needless += len(terms.keys() - parts.keys())
        for name, true in parts.items():
            places = tuple(axis.places(X) for axis in terms[name].lookup.axes)
            assert np.std(terms[name].values[places] - true) < 0.4 * np.std(true)
            for level, shares in held.items():
                low, high = (bound[places] for bound in terms[name].band(level))
                shares.append(np.mean((low <= true) & (true <= high)))
    assert n_needless <= 2
    assert 0.42 < np.mean(held[0.5]) < 0.62
    assert 0.91 < np.mean(held[0.95]) < 0.99


def test_a_jump_becomes_one_cut_at_a_round_number(model):
    X, raw, _, generator = generated(5000)
    terms = regressor().fit(X, raw + generator.normal(size=len(X)) / 2).terms_
    assert terms["x1"].labels == [["≤ 0.5", "> 0.5"]]
    assert model.terms_["day"].labels == [["≤ 2022-01-01", "> 2022-01-01"]]
    assert all(cut == round(cut, 2) for cut in terms["x0"].lookup.axes[0].cuts)


def test_a_higher_step_cost_gives_fewer_steps():
    X, raw, _, generator = generated(2000)
    y = raw + generator.normal(size=len(X))
    counts = [len(regressor(step_cost=c).fit(X, y).terms_["x0"].values) for c in (0.01, 1, 30)]
    assert counts[0] > counts[1] > counts[2] > 2


def test_one_outlier_makes_no_step_of_its_own():
    generator = np.random.default_rng(0)
    X = generator.exponential(10, (5000, 1)).round()
    y = X[:, 0] / 20 + generator.normal(size=len(X))
    y[np.flatnonzero(X == 45)[0]] += 100
    model = regressor().fit(X, y)
    assert np.abs(model.predict(X) - X[:, 0] / 20)[X[:, 0] < 50].max() < 0.5
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.005)


def test_of_two_equal_columns_one_is_kept():
    X, raw, _, generator = generated(2000)
    X[:, 8] = X[:, 2]
    terms = regressor(pairs=0).fit(X, raw + generator.normal(size=len(X))).terms_
    assert ("x2" in terms) != ("x8" in terms)


def test_terms_are_centred_and_add_up_to_the_prediction():
    weight = np.random.default_rng(0).uniform(0.5, 2, len(SALES))
    model = regressor().fit(SHOP, SALES, weight)
    parts = [term.lookup.scores(model.encode(SHOP))[:, 0] for term in model.terms_.values()]
    assert set(model.terms_) == {"age", "town", "day", "age × town"}
    np.testing.assert_allclose(np.array(parts) @ weight, 0, atol=1e-8)
    np.testing.assert_allclose(model.intercept_ + sum(parts), model.predict(SHOP))
    assert model.feature_importances_[3] == 0
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_a_person_can_add_up_the_points_table():
    model = regressor(pairs=0).fit(SHOP, SALES)
    first, *sections = model.describe().sections
    assert "Not used: 'noise'" in first.words

    def holds(label, value):
        if pd.isna(value) or label == "missing":
            return pd.isna(value) and label == "missing"
        if isinstance(value, str):
            return value in label.split(", ")
        tests = re.findall(r"([>≤]) ([^,]+)", label)
        return all((value > type(value)(cut)) == (sign == ">") for sign, cut in tests)

    for row in SHOP[::37].to_dict("records"):
        figures = [first.constant[1]]
        for section in sections:
            (line,) = (line for line in section.rows if holds(line[0], row[section.words]))
            figures.append(line[1])
        total = sum(float(figure.replace("−", "-")) for figure in figures)
        assert total == pytest.approx(model.predict(pd.DataFrame([row]))[0], abs=0.03)


def test_a_value_that_training_lacked_adds_nothing(model):
    new = pd.DataFrame({"age": 30, "town": ["Derby", None], "day": pd.NaT, "noise": 0.0})
    age = model.terms_["age"].lookup.scores(model.encode(new))[:, 0]
    np.testing.assert_allclose(model.predict(new), model.intercept_ + age)


def test_thousands_of_categories_each_get_a_shrunken_value():
    generator = np.random.default_rng(0)
    effect, codes = generator.normal(size=2000), generator.integers(2000, size=10_000)
    y = effect[codes] + generator.normal(size=len(codes))
    model = regressor(categorical_features=[0]).fit(codes[:, None], y)
    # The best guess of a normal effect, given that both variances are 1.
    ideal = np.bincount(codes, y) / (np.bincount(codes) + 1)
    assert np.std(model.predict(codes[:, None]) - ideal[codes]) < 0.06
    assert len(np.unique(model.terms_["x0"].values)) < 60


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "poisson"},
        {"loss": "quantile", "quantile": 0.9},
        {"loss": lambda y, raw: (raw - y, 1)},
    ],
)
def test_each_loss_finds_what_it_is_least_at(settings):
    X, raw, _, generator = generated(4000)
    y, best = raw + generator.normal(size=len(X)), raw
    if settings["loss"] == "poisson":
        y, best = generator.poisson(np.exp(raw / 2)), np.exp(raw / 2)
    elif settings["loss"] == "quantile":
        best = raw + 1.2816
    elif not callable(settings["loss"]):
        y[::50] += 1000
    assert np.mean(np.abs(regressor(**settings).fit(X, y).predict(X) - best)) < 0.25


def test_many_classes_come_near_their_true_probabilities():
    X, _, parts, generator = generated(4000)
    raw = np.column_stack([parts["x0"], parts["x1"] + parts["x3 × x4"], parts["x2"]])
    y = np.array(["a", "b", "c"])[(raw + generator.gumbel(size=raw.shape)).argmax(axis=1)]
    model = classifier().fit(X, y)
    assert np.abs(model.predict_proba(X) - losses.softmax(raw)).mean() < 0.04
    np.testing.assert_allclose(model.form().scores(X), model.predict_proba(X))
    assert model.terms_["x0"].values.shape[1] == 3
    assert "x3 × x4, for b" in str(model.describe())


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_a_class_without_weight_keeps_its_column(n_classes):
    y = np.digitize(SALES, [1, 3, 5][: n_classes - 1])
    model = classifier().fit(SHOP, y, y != 1)
    probabilities = model.predict_proba(SHOP)
    assert probabilities.shape[1] == n_classes
    assert probabilities[:, 1].max() < 1e-6
    assert model.score(SHOP, y, y != 1) > 0.9
    assert all(term.error.max() < 20 for term in model.terms_.values())


def test_classes_that_can_be_parted_give_finite_points():
    X = generated(600)[0]
    model = classifier().fit(X, X[:, 0] > 1)
    assert list(model.terms_) == ["x0"]
    assert model.score(X, X[:, 0] > 1) == 1
    assert np.abs(model.decision_function(X)).max() < 30


@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (1e60, 0), (1, 1e6)])
def test_the_units_of_the_target_and_the_weights_do_not_matter(model, scale, shift):
    other = regressor().fit(SHOP, scale * SALES + shift, np.full(len(SALES), 7 * scale))
    np.testing.assert_allclose(
        (other.predict(SHOP) - shift) / scale, model.predict(SHOP), atol=0.02
    )


@pytest.mark.parametrize("n_rows", [1, 2, 19, 300])
def test_exact_and_constant_targets_and_empty_columns(n_rows):
    X = np.column_stack([np.arange(n_rows) % 3, np.full(n_rows, np.nan), np.ones(n_rows)])
    assert not regressor().fit(X, np.full(n_rows, 0.1)).terms_
    model = regressor().fit(X, X[:, 0] ** 2)
    np.testing.assert_allclose(model.predict(X), X[:, 0] ** 2, atol=1e-3 if n_rows > 2 else 0.51)
    assert "Start" in str(model.describe())
    assert not re.search(r"\b(nan|inf)\b", model.describe().picture())


@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotone_column_never_turns_and_has_no_pair(direction):
    X, raw, _, generator = generated(2000)
    y = direction * (raw + X[:, 0] + X[:, 3]) + generator.normal(size=len(X))
    model = regressor(monotonic_cst={0: direction, 3: direction}).fit(X, y)
    for column in (0, 3):
        probe = np.repeat(X[:20], 50, axis=0)
        probe[:, column] = np.tile(np.linspace(-3, 3, 50), 20)
        rises = direction * np.diff(model.predict(probe).reshape(20, 50))
        assert rises.min() >= 0
        assert rises.sum(axis=1).min() > 2


def test_takes_the_users_pairs_or_at_most_a_number_of_them():
    def pairs_of(pairs):
        return {name for name in regressor(pairs=pairs).fit(SHOP, SALES).terms_ if "×" in name}

    assert pairs_of([("noise", "day"), (1, 0)]) == {"day × noise", "age × town"}
    assert pairs_of(1) == {"age × town"}
    assert pairs_of(0) == pairs_of([]) == set()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairs": "all"}, "pairs must be 'auto'"),
        ({"pairs": ("age", "town")}, "pairs must be 'auto'"),
        ({"pairs": -1}, "at least 0"),
        ({"pairs": [("age", "twon")]}, "Did you mean 'town'"),
        ({"pairs": [("age", "age")]}, "two different"),
        ({"pairs": [("age", "town")], "monotonic_cst": {"age": 1}}, "undo monotonic_cst"),
        ({"step_cost": -1}, "step_cost"),
        ({"max_bins": 1}, "max_bins"),
        ({"loss": "hinge"}, "loss"),
    ],
)
def test_refuses_bad_settings(settings, message):
    with pytest.raises(ParameterError, match=message):
        regressor(**settings).fit(SHOP, SALES)


def test_a_splitter_keeps_it_from_learning_the_groups_by_heart():
    generator = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 25)
    X = np.column_stack([generator.normal(size=(120, 3))[groups], generator.normal(size=3000)])
    y = generator.normal(size=120)[groups] + X[:, 3] + generator.normal(size=3000) / 2
    old, new = groups < 60, groups >= 60
    blind = regressor().fit(X[old], y[old])
    aware = regressor().fit(X[old], y[old], splitter=Splitter(1500, groups=groups[old]))
    assert aware.score(X[new], y[new]) > max(0.3, blind.score(X[new], y[new]) + 0.1)


def test_validation_rows_choose_the_pairs_by_their_weight():
    X, raw, parts, generator = generated(4000)
    y = raw + generator.normal(size=len(X))
    X_val, y_val = np.tile(X[2000:], (2, 1)), np.r_[y[2000:], (y - parts["x3 × x4"])[2000:]]
    for has_pair, weight in ((True, [1, 0.01]), (False, [0.01, 1])):
        validation = {"X_val": X_val, "y_val": y_val, "sample_weight_val": np.repeat(weight, 2000)}
        terms = regressor().fit(X[:2000], y[:2000], **validation).terms_
        assert ("x3 × x4" in terms) == has_pair


def test_the_threads_do_not_change_the_model(model):
    other = regressor(n_jobs=3).fit(SHOP, SALES)
    np.testing.assert_array_equal(other.predict(SHOP), model.predict(SHOP))


def test_removing_a_term_takes_just_its_points_away(model):
    before = model.predict(SHOP)
    for name in ("age × town", ("town", "age"), "town × age", [0, 1]):
        points = model.terms_["age × town"].lookup.scores(model.encode(SHOP))[:, 0]
        np.testing.assert_allclose(model.without_term(name).predict(SHOP), before - points)
    assert model.without_term("day").score(SHOP, SALES) < model.score(SHOP, SALES) - 0.1
    np.testing.assert_array_equal(model.predict(SHOP), before)


def test_replacing_values_gives_a_copy_with_just_those(model):
    town, rest = model.terms_["town"], model.without_term("town").predict(SHOP)
    assert town.labels == [["Ayr", "Bath", "Cork"]]
    edited = model.with_term("town", [1, 2, 3])
    points = SHOP.town.map({"Ayr": 1, "Bath": 2, "Cork": 3})
    np.testing.assert_allclose(edited.predict(SHOP), rest + points)
    assert "town (edited)" in str(edited.describe())
    assert "edited" not in str(model.describe())
    np.testing.assert_allclose(model.with_term("town", 0).predict(SHOP), rest)
    doubled = model.with_term("town", 2 * town.lookup.values).terms_["town"]
    np.testing.assert_allclose(doubled.values, 2 * town.values)

    one = model.with_term("town", {"Bath": 9}).terms_["town"]
    np.testing.assert_array_equal(one.values, [town.values[0], 9, town.values[2]])
    assert np.subtract(*one.band()).astype(bool).tolist() == [True, False, True]
    pair = model.with_term(("age", "town"), {("missing", "Cork"): 5}).terms_["age × town"]
    assert pair.values[-1, 2] == 5


def test_a_pairs_values_follow_the_order_in_which_it_is_named(model):
    values = model.terms_["age × town"].values
    edited = model.with_term(("town", "age"), 2 * values.T)
    np.testing.assert_array_equal(edited.terms_["age × town"].values, 2 * values)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("twon", 0, "Did you mean 'town'"),
        ("noise", 0, "dropped"),
        ("town", [1, 2], r"shape \(3,\)"),
        ("town", [1, 2, np.nan], "finite"),
        ("town", "high", "finite"),
        ("town", {"Bth": 1}, "Did you mean 'Bath'"),
        ("town", {"Bath": [1, 2]}, "one number"),
        ("age × town", {"Bath": 1}, "one label for each"),
    ],
)
def test_refuses_bad_edits(model, name, values, message):
    with pytest.raises(ParameterError, match=message):
        model.with_term(name, values)


def test_an_unfitted_model_has_no_terms():
    with pytest.raises(NotFittedError):
        regressor().without_term("age")


def test_an_edited_model_survives_saving_and_pickling(model, tmp_path):
    edited = model.with_term("town", [1, 2, 3]).without_term("day")
    clearwood.save(edited, tmp_path / "model.cw")
    for copy in (clearwood.load(tmp_path / "model.cw"), pickle.loads(pickle.dumps(edited))):
        np.testing.assert_array_equal(copy.predict(SHOP), edited.predict(SHOP))
        assert str(copy.describe()) == str(edited.describe())
        assert copy.describe().picture() == edited.describe().picture()


@pytest.mark.parametrize(
    "damage",
    [
        lambda term: term.update(axes=[[99, None]]),
        lambda term: term.update(axes=[[-4, term["axes"][0][1]]]),
        lambda term: term.update(axes=[]),
        lambda term: term.update(axes=[[0, term["axes"][0][1] * np.nan]]),
        lambda term: term.update(values=term["values"][1:]),
        lambda term: term.update(values=term["values"] * np.inf),
        lambda term: term.update(error=term["error"].astype(np.float32)),
        lambda term: term.update(weight=0 * term["weight"]),
        lambda term: term.update(histogram=[np.array([2.0, 1.0]), np.ones(2)]),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_restore_refuses_a_damaged_term(model, damage):
    state = model.state()
    damage(state["terms"][list(model.terms_).index("age")])
    with pytest.raises(ValueError, match=r"term|array"):
        AdditiveRegressor().restore(state)


def test_the_picture_has_each_term_and_users_words_stay_text():
    evil = '<script>alert("x")</script>{{7*7}}'
    X = SHOP.rename(columns={"age": evil}).replace({"Bath": "<img src=x>"})
    model = regressor().fit(X, SALES)
    page = model._repr_html_()
    assert page.count("<figure>") == len(model.terms_)
    assert "<script" not in page
    assert "<img" not in page
    assert "&lt;img src=x&gt;" in page
    assert "{{7*7}}" in page
