import numpy as np
import pytest
from sklearn import ensemble as peer
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator
from tree_oracle import CATEGORICAL, mixed_table, same_trees

from clearwood import GradientBoostingClassifier, GradientBoostingRegressor, losses
from clearwood.errors import DivergenceError, ParameterError
from clearwood.tree import grow

PLAIN = {
    "n_estimators": 10,
    "learning_rate": 0.3,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 20,
    "max_features": 1.0,
    "subsample": 1.0,
    "l2_regularization": 0.0,
}
X, Y = mixed_table(1500)
X_NEW, Y_NEW = mixed_table(3000, seed=1)
COARSE = np.round(X * 8) / 8  # Few enough values that every library bins them alike.
COUNTS = np.random.default_rng(0).poisson(np.exp(Y.clip(-3, 3) / 2))
LOSSES = [{"loss": name} for name in ("squared_error", "absolute_error", "huber", "poisson")]
LOSSES += [{"loss": "quantile", "quantile": 0.8}, {"method": "gradient", "loss": "poisson"}]


def regressor(**settings):
    return GradientBoostingRegressor(**PLAIN | settings)


def classifier(**settings):
    return GradientBoostingClassifier(**PLAIN | settings)


@pytest.mark.parametrize("make", [GradientBoostingClassifier, GradientBoostingRegressor])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(make):
    # scikit-learn excuses its own booster from this one too.
    excused = {"check_sample_weight_equivalence_on_dense_data": "leaf sizes count rows"}
    check_estimator(make(), expected_failed_checks=excused)


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (Y, {}),
        (Y, {"l2_regularization": 5.0, "max_depth": 3}),
        (COUNTS, {"loss": "poisson"}),
        (Y > 0, {"loss": "log_loss", "l2_regularization": 1.0}),
        (np.digitize(Y, [0, 1]), {"loss": "log_loss", "l2_regularization": 1.0}),
    ],
)
def test_newton_boosting_agrees_with_scikit_learns_histogram_booster(y, settings):
    is_classifier = settings.get("loss") == "log_loss"
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = (classifier if is_classifier else regressor)(**settings).fit(COARSE, y, weight)
    make = getattr(peer, f"HistGradientBoosting{'Classifier' if is_classifier else 'Regressor'}")
    theirs = make(max_iter=10, learning_rate=0.3, max_leaf_nodes=8, **settings)
    method = "predict_proba" if is_classifier else "predict"
    expected = getattr(theirs.fit(COARSE, y, weight), method)(COARSE)
    np.testing.assert_allclose(getattr(ours, method)(COARSE), expected, atol=1e-5)


@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_the_gradient_method_agrees_with_scikit_learns_classic_booster(loss):
    X, is_classifier = np.nan_to_num(COARSE), loss == "log_loss"
    y, shared = Y > 0 if is_classifier else Y, {"max_depth": 3, "min_samples_leaf": 20}
    ours = (classifier if is_classifier else regressor)(method="gradient", **shared).fit(X, y)
    make = peer.GradientBoostingClassifier if is_classifier else peer.GradientBoostingRegressor
    theirs = make(n_estimators=10, learning_rate=0.3, **shared).fit(X, y)
    method = "decision_function" if is_classifier else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)


@pytest.mark.parametrize("weights", [np.linspace(1, 2, 44), [1.0], [0, 1, 0.5]])
def test_the_compiled_logistic_loss_is_the_one_in_losses(weights):
    raw = np.concatenate([np.linspace(-30, 30, 41), [-800, 800], np.zeros(2957)])
    y, weight, pairs = np.arange(3000) % 2, np.resize(weights, 3000), np.empty((1, 3000, 2))
    loss = losses.LogisticLoss()
    assert loss.summed(y, raw, weight) == pytest.approx(loss(y, raw) @ weight, rel=1e-13)
    assert loss.differentiate(y, raw, weight, pairs) == pytest.approx(loss(y, raw) @ weight)
    np.testing.assert_allclose(pairs[0].T, weight * loss.derivatives(y, raw), atol=1e-14)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_model_has_that_share_of_the_targets_below_it(quantile):
    model = regressor(loss="quantile", quantile=quantile, n_estimators=30).fit(X, Y)
    assert np.mean(model.predict(X) >= Y) == pytest.approx(quantile, abs=0.02)
    assert model.loss_history_[-1] < 0.7 * model.loss_history_[0]


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_shrug_off_outliers(loss):
    spoilt = Y + 500 * (np.arange(len(Y)) % 30 == 0)
    assert regressor(loss=loss, n_estimators=30).fit(X, spoilt).score(X_NEW, Y_NEW) > 0.45
    assert regressor().fit(X, spoilt).score(X_NEW, Y_NEW) < 0


def test_a_users_derivatives_give_the_model_of_the_same_built_in_loss():
    own = regressor(loss=lambda y, raw: (np.exp(raw) - y, np.exp(raw))).fit(X, COUNTS)
    built_in = regressor(loss="poisson").fit(X, COUNTS)
    assert np.exp(own.predict(X)) == pytest.approx(built_in.predict(X))
    assert np.diff(own.loss_history_) == pytest.approx(np.diff(built_in.loss_history_))

    labels = np.digitize(Y, [0, 1])
    own = classifier(loss=losses.SoftmaxLoss(3).derivatives).fit(X, labels)
    assert same_trees(own, classifier().fit(X, labels))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, raw: raw - y, "must return"),
        (lambda y, raw: (raw * np.nan, 1), "NaN"),
        (lambda y, raw: (raw - y, -1), "negative hessian"),
        (lambda y, raw: (y - raw, 1), "falls without end"),
        (lambda y, raw: (raw - y, 0), "hessian of 0"),
        (lambda y: y, "raised TypeError"),
    ],
)
def test_a_faulty_loss_gets_a_clear_error(loss, message):
    with pytest.raises(ParameterError, match=message):
        regressor(loss=loss).fit(X, Y)


@pytest.mark.parametrize("settings", LOSSES, ids=str)
@pytest.mark.parametrize("direction", [1, -1])
def test_monotone_constraints_hold_under_every_loss(settings, direction):
    model = regressor(monotonic_cst={1: direction}, min_samples_leaf=3, **CATEGORICAL, **settings)
    model.set_params(max_leaf_nodes=30).fit(X, COUNTS)
    grid = X[:100].repeat(40, axis=0)
    grid[:, 1] = np.tile(np.linspace(-3, 3, 40), 100)
    rises = direction * np.diff(model.predict(grid).reshape(100, 40))
    assert rises.min() >= 0
    assert rises.max() > 0


def test_leaf_medians_keep_the_bounds_of_a_monotone_constraint():
    X = np.arange(1.0, 7)[:, None]
    model = regressor(loss="absolute_error", monotonic_cst=[1], min_samples_leaf=1)
    model.set_params(n_estimators=5, learning_rate=0.5).fit(X, [5, 1, 8, 0, 2, 2])
    assert np.diff(model.predict(X)).min() >= 0


@pytest.mark.parametrize(
    ("constraint", "message"),
    [({4: 1}, "no order"), ([1], "6 entries"), ({"age": 1}, "no column"), ({0: 2}, "not 2")],
)
def test_a_constraint_without_meaning_is_refused(constraint, message):
    with pytest.raises(ParameterError, match=message):
        regressor(monotonic_cst=constraint, **CATEGORICAL).fit(X, Y)


@pytest.mark.parametrize("settings", [{}, {"subsample": 0.5}, {"method": "gradient"}])
@pytest.mark.parametrize("cuts", [[0], [0, 1]])
def test_the_histories_are_the_losses_of_the_staged_predictions(settings, cuts):
    X, target = mixed_table(7000, n_categories=400)
    y, y_val = np.digitize(target, cuts), np.digitize(Y_NEW, cuts)
    model = classifier(n_estimators=4, **CATEGORICAL, **settings)
    model.fit(X, y, X_val=X_NEW, y_val=y_val)
    staged = [log_loss(y, shares) for shares in model.staged_predict_proba(X)]
    assert model.loss_history_ == pytest.approx(staged)
    staged = [log_loss(y_val, shares) for shares in model.staged_predict_proba(X_NEW)]
    assert model.validation_loss_history_ == pytest.approx(staged)
    assert (list(model.staged_predict(X))[-1] == model.predict(X)).all()


def test_validation_chooses_the_rounds_and_all_rows_are_fitted_again():
    model = GradientBoostingRegressor(mix=False, random_state=0, **CATEGORICAL)
    model.fit(X[:600], Y[:600])
    assert 20 < model.n_estimators_ == np.argmin(model.validation_loss_history_) + 1
    fixed = GradientBoostingRegressor(**model.get_params() | {"n_estimators": model.n_estimators_})
    assert same_trees(model, fixed.fit(X[:600], Y[:600]))
    noise = np.random.default_rng(0).normal(size=600)
    assert model.fit(X[:600], noise).n_estimators_ < 20


def test_with_the_users_validation_rows_it_keeps_their_best_round():
    model = regressor(n_estimators=None).fit(X[:300], Y[:300], X_val=X_NEW, y_val=Y_NEW)
    history = model.validation_loss_history_
    assert model.n_estimators_ == np.argmin(history) + 1 < len(history)
    assert np.mean((model.predict(X_NEW) - Y_NEW) ** 2) / 2 == pytest.approx(min(history))
    exact = regressor(n_estimators=200).fit(X[:300], Y[:300], X_val=X_NEW, y_val=Y_NEW)
    assert exact.n_estimators_ == 200


@pytest.mark.parametrize("n_rows", [1, 2, 3, 6, 14])
def test_tiny_tables_fit_at_defaults(n_rows):
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) >= n_rows / 2
    assert GradientBoostingClassifier(random_state=0).fit(X, y).score(X, y) == 1


def test_sampling_draws_the_share_that_was_asked_for():
    tree = regressor(subsample=0.4, max_features=1, n_estimators=60, random_state=0).fit(X, Y).tree_
    assert tree.n_rows[tree.roots].mean() == pytest.approx(600, abs=15)
    assert set(tree.feature[tree.roots]) == set(range(6))


def test_limits_on_gain_and_hessian_hold():
    tree = regressor(min_split_gain=20.0).fit(X, Y).tree_
    assert 20 < tree.gain[~tree.is_leaf].min() < 25
    tree = regressor(min_child_weight=30.0).fit(X, Y, np.full(len(Y), 0.25)).tree_
    assert 120 <= tree.n_rows.min() < 130


def test_categories_split_as_sets_and_rare_ones_are_not_learnt_by_heart():
    generator = np.random.default_rng(0)
    codes = np.append(np.arange(4000) % 40, np.arange(100, 2100))[:, None]
    y = np.append(codes[:4000, 0] % 2 * 4.0, generator.normal(2, 1, 2000))
    model = regressor(n_estimators=1, learning_rate=1.0, categorical_features=[0]).fit(codes, y)
    assert model.get_params()["max_leaf_nodes"] >= model.tree_.is_leaf.sum() == 3
    assert model.predict(codes) == pytest.approx(np.append(y[:4000], [y[4000:].mean()] * 2000))


@pytest.mark.parametrize("cuts", [[0], [0, 1]])
@pytest.mark.parametrize(("n_rows", "n_estimators"), [(500, None), (70_000, 3)])
def test_threads_do_not_change_the_model(cuts, n_rows, n_estimators):
    X, y = mixed_table(n_rows)
    settings = {"subsample": 0.8, "max_features": 4, "random_state": 0, **CATEGORICAL}
    one, *more = (
        classifier(n_estimators=n_estimators, n_jobs=n_jobs, **settings).fit(
            X, np.digitize(y, cuts)
        )
        for n_jobs in (1, 2, 3)
    )
    for other in more:
        assert same_trees(one, other)
        assert one.loss_history_ == other.loss_history_
        assert (one.predict_proba(X) == other.predict_proba(X)).all()


def test_a_tree_with_no_room_to_keep_histograms_is_the_same(monkeypatch):
    roomy = regressor(max_leaf_nodes=40, n_estimators=2).fit(X, Y)
    monkeypatch.setattr(grow, "_HISTOGRAM_BYTES", 0)
    cramped = regressor(max_leaf_nodes=40, n_estimators=2).fit(X, Y)
    assert cramped.predict(X) == pytest.approx(roomy.predict(X))


def test_a_callback_sees_each_round_and_can_stop():
    seen = []
    model = regressor(callback=lambda *call: seen.append(call) or len(seen) == 3).fit(X, Y)
    assert seen == list(enumerate(model.loss_history_, 1))
    assert model.n_estimators_ == 3


def test_a_rate_that_blows_up_is_named():
    with pytest.raises(DivergenceError, match="Lower learning_rate, which is 5") as error:
        regressor(learning_rate=5, n_estimators=20).fit(X, Y)
    assert error.value.loss_history[-1] > error.value.loss_history[0]


def test_a_rare_huge_count_does_not_throw_the_poisson_loss():
    X, y = np.arange(1000)[:, None] // 10, np.where(np.arange(1000) < 10, 1e4, 0.01)
    model = regressor(loss="poisson", min_samples_leaf=5, n_estimators=60).fit(X, y)
    assert model.predict(X) == pytest.approx(y, rel=0.01)
