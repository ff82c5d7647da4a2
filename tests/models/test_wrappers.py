import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import linear_model, svm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from clearwood import (
    BaseEstimator,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingRegressor,
    LinearRegression,
    LogisticRegression,
    RandomForestRegressor,
    load,
    save,
)
from clearwood.errors import DataError, DataWarning, ModelFileError, ParameterError
from clearwood.export import to_text
from clearwood.losses import sigmoid, softmax
from clearwood.models.wrappers import (
    CalibratedClassifier,
    IntervalRegressor,
    LogTargetRegressor,
    ThresholdClassifier,
)
from clearwood.models.wrappers.intervals import conformal_quantile
from clearwood.splitting import Splitter

COSTS = {"missed": 9, "false_alarm": 1}


def rare_events(n_rows, seed=0):
    """X, labels of which about 12% are "fraud", and each row's true probability of that."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 3))
    truth = sigmoid(1.5 * X[:, 0] - X[:, 1] - 3)
    return X, np.where(generator.random(n_rows) < truth, "fraud", "ok"), truth


def prices(n_rows, seed=0):
    """The noise is four times as large in the south."""
    generator = np.random.default_rng(seed)
    size, region = generator.uniform(0, 2, n_rows), generator.choice(["north", "south"], n_rows)
    noise = generator.normal(size=n_rows) * np.where(region == "south", 0.8, 0.2)
    return pl.DataFrame({"size": size, "region": region}), pl.Series("price", np.exp(size + noise))


class Spy(BaseEstimator):
    """A user's model. The first column of X numbers the rows, and it notes which it saw."""

    fits = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None, splitter=None):
        self.learnt_, self.answered_, self.splitter_ = set(X[:, 0].astype(int)), set(), splitter
        Spy.fits.append(self)
        return self

    def predict(self, X):
        self.answered_ |= set(X[:, 0].astype(int))
        return np.zeros(len(X))


@pytest.mark.parametrize(
    ("model", "excused"),
    [
        (CalibratedClassifier(DecisionTreeClassifier(max_depth=3), cv=2), {}),
        (
            ThresholdClassifier(linear_model.LogisticRegression(tol=1e-12), cv=2),
            {"check_classifiers_train": "the likelier class need not be the one to predict"},
        ),
        (LogTargetRegressor(LinearRegression(), cv=2), {}),
        (
            IntervalRegressor(LinearRegression()),
            {
                f"check_sample_weight_equivalence_on_{kind}_data": "it draws rows to calibrate on"
                for kind in ("dense", "sparse")
            },
        ),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(model, excused):
    check_estimator(model, expected_failed_checks=excused)


@pytest.mark.parametrize(
    "inner", [LogisticRegression(class_weight="balanced"), svm.LinearSVC()], ids=repr
)
def test_calibration_recovers_the_true_probabilities(inner):
    X, y, _ = rare_events(6000)
    X_new, _, truth = rare_events(2000, 1)
    model = CalibratedClassifier(inner).fit(X, y)
    assert model.is_corrected_
    assert np.abs(model.predict_proba(X_new)[:, 0] - truth).mean() < 0.012


def test_a_model_that_is_calibrated_already_is_left_alone():
    X, y, _ = rare_events(3000)
    model = CalibratedClassifier(LogisticRegression()).fit(X, y)
    assert not model.is_corrected_
    assert np.array_equal(model.predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X))


def test_calibration_undoes_class_weights_among_three_classes():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(4000, 3))
    truth = softmax(X + np.array([2, 0, -1]))
    y = (generator.random((4000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = CalibratedClassifier(LogisticRegression(class_weight="balanced")).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, truth) + 0.005
    np.testing.assert_allclose(model.form().scores(X), model.predict_proba(X))


def test_a_class_of_one_row_does_not_upset_the_folds():
    X, y, _ = rare_events(300)
    y[0] = "odd"
    assert CalibratedClassifier(LogisticRegression()).fit(X, y).predict_proba(X).shape == (300, 3)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"fraud": 1, "ok": 20}], ids=str)
def test_the_threshold_flags_the_rows_that_elkans_rule_would(class_weight):
    X, y, truth = rare_events(8000)
    model = ThresholdClassifier(LogisticRegression(class_weight=class_weight), COSTS).fit(X, y)
    assert model.positive_ == "fraud"
    assert np.mean((model.predict(X) == "fraud") == (truth >= 0.1)) > 0.97
    flagged = model.predict_proba(X)[:, 0] >= model.threshold_
    assert np.array_equal(model.predict(X) == "fraud", flagged)


def test_weights_and_the_positive_class_move_the_threshold_as_costs_do():
    X, y, _ = rare_events(4000)
    by_cost = ThresholdClassifier(LogisticRegression(), COSTS).fit(X, y).predict(X)
    weight = np.where(y == "fraud", 9e-3, 1e-3)
    by_weight = ThresholdClassifier(LogisticRegression(C=1e4)).fit(X, y, weight).predict(X)
    mirrored = ThresholdClassifier(LogisticRegression(), {"false_alarm": 9}, positive="ok")
    assert np.mean(by_cost == by_weight) > 0.97
    assert np.array_equal(by_cost, mirrored.fit(X, y).predict(X))


@pytest.mark.parametrize(("costs", "answer"), [({"missed": 50}, "fraud"), ({"missed": 2}, "ok")])
def test_a_model_that_memorises_noise_flags_all_or_none(costs, answer):
    X, y, _ = rare_events(1000)
    model = ThresholdClassifier(DecisionTreeClassifier(), costs).fit(X[:, 2:], y)
    assert set(model.predict(X[:, 2:])) == {answer}


def test_nested_wrappers_share_their_folds():
    Spy.fits.clear()
    X, y = np.arange(100.0)[:, None], np.arange(1.0, 101)
    LogTargetRegressor(IntervalRegressor(Spy())).fit(X, y)
    assert len(Spy.fits) == 5


@pytest.mark.parametrize("by", ["groups", "times"])
def test_no_model_learns_the_rows_that_calibrate_and_the_splitter_parts_them(by):
    Spy.fits.clear()
    X, labels = np.arange(400.0)[:, None], np.arange(400) // 10
    y = np.random.default_rng(0).normal(size=400)
    model = IntervalRegressor(Spy()).fit(X, y, splitter=Splitter(400, **{by: labels}))
    calibrating = model.model_.answered_
    assert len(calibrating) == model.n_calibration_rows_ == 80
    for spy in Spy.fits:
        learnt, answered = labels[sorted(spy.learnt_)], labels[sorted(spy.answered_)]
        assert not spy.learnt_ & calibrating
        assert not set(learnt) & set(answered)
        assert by == "groups" or learnt.max() < answered.min()
        assert np.array_equal(getattr(spy.splitter_, by), learnt)


@pytest.mark.parametrize(("n_rows", "level", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (100, 0.8, 81)])
def test_the_conformal_quantile_has_the_textbooks_rank(n_rows, level, rank):
    scores = np.random.default_rng(0).permutation(n_rows) + 1.0
    assert conformal_quantile(scores, np.full(n_rows, 0.1), level) == rank


@pytest.mark.parametrize(
    "model",
    [
        IntervalRegressor(DecisionTreeRegressor()),
        IntervalRegressor(LogTargetRegressor(LinearRegression())),
        LogTargetRegressor(IntervalRegressor(LinearRegression())),
    ],
    ids=repr,
)
def test_intervals_cover_their_level_and_are_wider_for_hard_rows(model):
    X_new, y_new = prices(5000, 1)
    lower, upper = model.fit(*prices(4000)).predict_interval(X_new).T
    covered = (lower <= y_new.to_numpy()) & (y_new.to_numpy() <= upper)
    south = (X_new["region"] == "south").to_numpy()
    assert covered.mean() == pytest.approx(0.9, abs=0.025)
    assert covered[south].mean() == pytest.approx(0.9, abs=0.05)
    assert (upper - lower)[south].mean() > 2.5 * (upper - lower)[~south].mean()
    assert (lower >= 0).all()
    assert ((lower <= model.predict(X_new)) & (model.predict(X_new) <= upper)).all()


def test_intervals_cover_their_share_of_the_weight():
    generator = np.random.default_rng(0)
    is_heavy = generator.random(6000) < 0.2
    X, y = generator.normal(size=(6000, 1)), generator.normal(size=6000) * (1 + 4 * is_heavy)
    weight = 1 + 20.0 * is_heavy
    lower, upper = IntervalRegressor(LinearRegression()).fit(X, y, weight).predict_interval(X).T
    assert np.average((lower <= y) & (y <= upper), weights=weight) == pytest.approx(0.9, abs=0.04)


def test_an_interval_stays_on_the_scale_of_a_rating():
    X, y = prices(1000)
    model = IntervalRegressor(DecisionTreeRegressor(max_depth=3)).fit(X, y.round().clip(1, 5))
    bounds = model.predict_interval(X)
    assert (bounds.min(), bounds.max()) == (1, 5)


def test_a_constant_target_gets_an_interval_of_no_width():
    model = IntervalRegressor(DecisionTreeRegressor()).fit(prices(60)[0], np.full(60, 3.0))
    assert (model.predict_interval(prices(5)[0]) == 3).all()


def test_too_few_rows_for_the_level_are_refused():
    with pytest.raises(DataError, match="99% needs at least 99 held-out rows"):
        IntervalRegressor(LinearRegression(), 0.99).fit(*prices(60))
    with pytest.warns(DataWarning, match="only 21 to learn from"):
        IntervalRegressor(LinearRegression(), 0.99).fit(*prices(120))


@pytest.mark.parametrize(
    "inner",
    [LinearRegression(), DecisionTreeRegressor(), RandomForestRegressor(n_estimators=10)],
    ids=repr,
)
def test_smearing_keeps_totals_right(inner):
    X_new, y_new = prices(20_000, 1)
    model = LogTargetRegressor(inner).fit(*prices(5000))
    assert model.predict(X_new).sum() == pytest.approx(y_new.sum(), rel=0.04)
    assert (model.target_names_, model.innermost.target_names_) == (["price"], ["log(price)"])


def test_the_smearing_factor_of_lognormal_noise_is_the_textbooks():
    generator = np.random.default_rng(0)
    X = generator.random((20_000, 1))
    y = np.exp(X[:, 0] + generator.normal(size=20_000))
    X[0] = 1e3  # A typing error, whose prediction would outweigh all the others.
    model = LogTargetRegressor(LinearRegression()).fit(X, y)
    assert model.smearing_ == pytest.approx(np.exp(1 / 2), rel=0.05)


def test_a_pipeline_gets_its_own_input_unchanged():
    texts, y = ["refund please", "thank you", "refund now", "great"] * 25, [9.0, 1, 7, 2] * 25
    pipeline = make_pipeline(CountVectorizer(), linear_model.Ridge())
    model = IntervalRegressor(pipeline).fit(texts, y)
    assert model.predict_interval(["refund please"])[0] == pytest.approx([9, 9], abs=0.6)
    frame = pd.DataFrame({"size": np.arange(100.0)}, index=np.arange(100)[::-1])
    model = LogTargetRegressor(linear_model.Ridge()).fit(frame, pd.Series(y, frame.index))
    assert model.model_.feature_names_in_ == model.feature_names_in_ == ["size"]
    assert model.form() is None
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    "model",
    [
        ThresholdClassifier(CalibratedClassifier(DecisionTreeClassifier()), COSTS),
        CalibratedClassifier(LogisticRegression(class_weight="balanced")),
        IntervalRegressor(LinearRegression(), 0.8),
        LogTargetRegressor(IntervalRegressor(GradientBoostingRegressor(n_estimators=20))),
    ],
    ids=repr,
)
def test_a_saved_model_and_its_forms_give_its_answers(model, tmp_path):
    X, y = prices(600)
    model.fit(X, y > 9 if model.task == "classification" else y)
    save(model, tmp_path / "model.cw")
    loaded = load(tmp_path / "model.cw")
    X = pl.DataFrame({"size": [0.1, None, 1.9, 1.0], "region": ["south", "north", "west", None]})
    matrix = loaded.encode(X)
    assert repr(loaded) == repr(model)
    assert str(loaded.describe()) == str(model.describe())
    assert np.array_equal(loaded.predict(X), model.predict(X))
    if model.task == "classification":
        expected = model.predict_proba(X)[:, 1]
    else:
        expected = model.predict(X)
        bounds = np.hstack([form.scores(matrix) for form in loaded.extra_forms().values()])
        np.testing.assert_allclose(bounds, model.predict_interval(X))
    np.testing.assert_allclose(loaded.form().scores(matrix)[:, -1], expected)


def test_a_wrapped_tree_shows_the_wrappers_own_answers():
    X, y = np.repeat([[0.0], [1]], 100, axis=0), np.arange(200) % 10 < np.repeat([0, 3], 100)
    flagging = ThresholdClassifier(DecisionTreeClassifier(), COSTS).fit(X, y)
    assert "True  (30% estimated, 100 rows)" in to_text(flagging)
    logarithmic = LogTargetRegressor(DecisionTreeRegressor()).fit(X, 5 + 995 * X[:, 0])
    assert "1000  (100 rows)" in to_text(logarithmic)


def test_a_wrapper_around_a_foreign_model_is_refused_by_that_models_name(tmp_path):
    model = LogTargetRegressor(linear_model.Ridge()).fit(np.eye(6), np.arange(1, 7))
    with pytest.raises(ModelFileError, match="Ridge is not one of them"):
        save(model, tmp_path / "model.cw")


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (ThresholdClassifier(LogisticRegression(), {"mised": 1}), [0, 1], "Did you mean 'missed'"),
        (ThresholdClassifier(LogisticRegression(), {"missed": 0}), [0, 1], "above 0"),
        (ThresholdClassifier(LogisticRegression(), 10), [0, 1], "must be a dict"),
        (ThresholdClassifier(LogisticRegression(), positive=2), [0, 1], "classes are 0, 1"),
        (ThresholdClassifier(LogisticRegression()), [0, 1, 2], "two classes"),
        (CalibratedClassifier(LinearRegression()), [0, 1], "is one for regression"),
        (CalibratedClassifier(Spy()), [0, 1], "gives no probabilities"),
        (CalibratedClassifier(LogisticRegression), [0, 1], "must be an estimator"),
        (IntervalRegressor(LogisticRegression()), [0, 1], "is one for classification"),
        (IntervalRegressor(LinearRegression(), 90), [0, 1], "below 1"),
        (LogTargetRegressor(LinearRegression()), [2, 0], "y is 0 in row 1"),
    ],
)
def test_mistakes_get_a_clear_error(model, y, message):
    with pytest.raises((DataError, ParameterError), match=message):
        model.fit(np.arange(60.0)[:, None], np.resize(y, 60))
