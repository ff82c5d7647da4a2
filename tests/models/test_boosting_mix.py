"""The default booster: a mix of two, one of which starts from a linear model."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from tree_oracle import CATEGORICAL, mixed_table, same_trees

import clearwood
from clearwood import GradientBoostingClassifier, GradientBoostingRegressor, explain
from clearwood.errors import ModelFileError, ParameterError
from clearwood.models.boosting import linear_start, mix

X, Y = mixed_table(800)
X_NEW, Y_NEW = mixed_table(3000, seed=1)
TARGETS = {"quantity": Y, "two classes": Y > 0.5, "three classes": np.digitize(Y, [0, 1])}


def regressor(**settings):
    return GradientBoostingRegressor(random_state=0, **settings)


def raw(model, X):
    return model.predict(X) if model.task == "regression" else model.decision_function(X)


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.fixture(scope="module", params=TARGETS)
def fitted(request):
    make = GradientBoostingRegressor if request.param == "quantity" else GradientBoostingClassifier
    model = make(random_state=0, **CATEGORICAL).fit(X, y := TARGETS[request.param])
    assert model.linear_start_ is not None
    return model, y


def test_it_beats_plain_boosting_on_a_sum_of_slopes():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(4000, 12))
    y = X.sum(axis=1) + 2 * (X[:, 0] > 0) + generator.normal(size=4000)
    mixed, plain = (regressor(mix=each).fit(X[:1000], y[:1000]) for each in (True, False))
    assert error(mixed, X[1000:], y[1000:]) < 1.1 < 1.4 < error(plain, X[1000:], y[1000:])


def test_the_stages_end_in_the_model_and_have_its_training_losses(fitted):
    model, y = fitted
    if model.task == "regression":
        stages = list(model.staged_predict(X))
        losses, last = [np.mean((y - each) ** 2) / 2 for each in stages], model.predict(X)
    else:
        stages = list(model.staged_predict_proba(X))
        losses, last = [log_loss(y, each) for each in stages], model.predict_proba(X)
    assert len(stages) == model.n_estimators_
    np.testing.assert_allclose(stages[-1], last)
    assert model.loss_history_[-1] == pytest.approx(losses[-1])
    assert model.loss_history_ == pytest.approx(losses)


def test_the_leaves_of_apply_and_the_start_add_up_to_the_score():
    model = regressor(**CATEGORICAL).fit(X, Y)
    leaves = model.apply(X_NEW).reshape(len(X_NEW), -1)
    assert leaves.shape[1] == model.n_estimators_
    steps = model.tree_.value[model.tree_.roots + leaves, 0].sum(axis=1)
    start = model.linear_start_.form.scores(model.encode(X_NEW))[:, 0]
    np.testing.assert_allclose(model.baseline_ + start + steps, model.predict(X_NEW))


def test_contributions_add_up(fitted):
    model, _ = fitted
    parts = explain.contributions(model, X_NEW[:50])
    np.testing.assert_allclose(parts.raw_prediction, raw(model, X_NEW[:50]), atol=1e-9)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmax() == 0


def test_it_is_saved_whole(fitted, tmp_path):
    model, _ = fitted
    clearwood.save(model, tmp_path / "mix.cw")
    loaded = clearwood.load(tmp_path / "mix.cw")
    np.testing.assert_array_equal(raw(loaded, X_NEW), raw(model, X_NEW))
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("key", ["table", "limits", "intercept"])
def test_a_start_of_no_numbers_is_refused(key, tmp_path, monkeypatch):
    model = regressor(**CATEGORICAL).fit(X, Y)
    state = model.linear_start_.state()
    damaged = state | {key: np.full_like(state[key], np.nan)}
    monkeypatch.setattr(linear_start.LinearStart, "state", lambda _: damaged)
    clearwood.save(model, tmp_path / "mix.cw")
    with pytest.raises(ModelFileError, match="linear start"):
        clearwood.load(tmp_path / "mix.cw")


def test_the_start_is_scikit_learns_ridge_on_clipped_standard_columns(monkeypatch):
    monkeypatch.setattr(linear_start, "_PENALTIES", (30.0,))
    monkeypatch.setattr(mix, "_best_weights", lambda *_: np.array([1.0, 0.0]))
    X = np.random.default_rng(0).normal(size=(600, 3)) * [1, 50, 0.01]
    y = X @ [1, 0.02, -70] + 5
    form = regressor().fit(X, y).linear_start_.form
    ordered = np.sort(X, axis=0)
    clipped = X.clip(ordered[2], ordered[-3])
    standard = (clipped - clipped.mean(axis=0)) / clipped.std(axis=0)
    expected = Ridge(alpha=30).fit(standard, y).predict(standard)
    np.testing.assert_allclose(form.scores(X)[:, 0] + y.mean(), expected, atol=1e-3)


def test_like_trees_it_stays_level_beyond_the_training_range():
    model = regressor().fit(X[:, 1:3], X[:, 1] + X[:, 2])
    assert model.linear_start_ is not None
    far = model.predict([[10, 0], [1e300, 0]])
    assert far[0] == far[1] < 4


@pytest.mark.parametrize("direction", [1, -1])
def test_monotone_constraints_hold(direction):
    model = regressor(monotonic_cst=[direction, 0, 0, 0, 0, 0], **CATEGORICAL).fit(X, Y)
    grid = np.repeat(X_NEW[:100], 40, axis=0)
    grid[:, 0] = np.tile(np.linspace(-4, 4, 40), 100)
    assert (direction * np.diff(model.predict(grid).reshape(100, 40)) >= -1e-12).all()


def test_threads_do_not_change_it_and_the_seed_repeats_it():
    one, two = (regressor(n_jobs=n_jobs, **CATEGORICAL).fit(X, Y) for n_jobs in (1, 2))
    assert same_trees(one, two)
    np.testing.assert_array_equal(one.predict(X_NEW), two.predict(X_NEW))


def test_the_users_settings_hold_for_both_boosters():
    model = regressor(max_depth=2, min_samples_leaf=40, **CATEGORICAL).fit(X, Y)
    tree = model.tree_
    assert tree.n_rows.min() >= 40
    assert np.diff([*tree.roots, len(tree.n_rows)]).max() == 7


def test_given_rounds_or_validation_rows_mean_plain_boosting():
    model = regressor().fit(X, Y)
    assert model.fit(X, Y, X_val=X_NEW, y_val=Y_NEW).linear_start_ is None
    fixed, plain = (regressor(n_estimators=9, mix=each).fit(X, Y) for each in (True, False))
    assert fixed.linear_start_ is None and same_trees(fixed, plain)
    with pytest.raises(ParameterError, match="mix"):
        regressor(mix="yes").fit(X, Y)


def test_the_boosters_take_turns_so_as_to_end_together():
    def stopping(best_round, n_tried):
        return SimpleNamespace(best_round=best_round, history=range(n_tried))

    turns = mix._turns({0: stopping(2, 5), 1: stopping(6, 9)})
    assert turns[:8].tolist() == [0, 1, 1, 1, 0, 1, 1, 1]
