from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as peer
from sklearn.svm import LinearSVC

from clearwood import GradientBoostingRegressor, LinearRegression, LogisticRegression, metrics
from clearwood.errors import ParameterError
from clearwood.metrics.answers import Answers, answers_of
from clearwood.metrics.registry import CLIP, METRICS, baseline_answers, metric_for
from clearwood.metrics.uncertainty import gain, margin, units_of
from clearwood.model_selection import Splitter, cross_validate, k_fold

QUANTILE = GradientBoostingRegressor(loss="quantile", quantile=0.8)


def drawn(n_classes, n_rows=300, seed=0):
    """Answers with weights and ties. With no classes, they are counts."""
    generator = np.random.default_rng(seed)
    weight = generator.uniform(0.5, 2, n_rows)
    if not n_classes:
        mean = generator.uniform(1, 9, n_rows)
        return Answers(1.0 * generator.poisson(mean), mean, weight)
    classes = np.array(list("abc")[:n_classes])
    chances = generator.integers(1, 9, (n_rows, n_classes)) ** 2.0
    chances /= chances.sum(axis=1, keepdims=True)
    truth = classes[generator.multinomial(1, chances).argmax(axis=1)]
    positive = "a" if n_classes == 2 else None
    return Answers(truth, classes[chances.argmax(axis=1)], weight, classes, chances, positive)


def expected(answers):
    truth, predicted, chances = answers.truth, answers.predicted, answers.probabilities
    weighted = {"sample_weight": answers.weight}
    if answers.classes is None:
        return {
            "r2": peer.r2_score(truth, predicted, **weighted),
            "rmse": peer.root_mean_squared_error(truth, predicted, **weighted),
            "mae": peer.mean_absolute_error(truth, predicted, **weighted),
            "pinball": peer.mean_pinball_loss(truth, predicted, alpha=0.8, **weighted),
            "poisson": peer.mean_poisson_deviance(truth, predicted, **weighted),
        }
    marks, scores = truth[:, None] == answers.classes, chances
    average = {"average": "macro"}
    if answers.positive:
        marks, scores, average = marks[:, 0], chances[:, 0], {"pos_label": "a"}
    return {
        "accuracy": peer.accuracy_score(truth, predicted, **weighted),
        "balanced_accuracy": peer.balanced_accuracy_score(truth, predicted, **weighted),
        "f1": peer.f1_score(truth, predicted, **average, **weighted),
        "log_loss": peer.log_loss(truth, chances, **weighted),
        "brier": peer.brier_score_loss(truth, chances, **weighted),
        "roc_auc": peer.roc_auc_score(marks, scores, **weighted),
        "average_precision": peer.average_precision_score(marks, scores, **weighted),
    }


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_each_value_is_scikit_learns_and_each_influence_its_derivative(n_classes):
    answers = drawn(n_classes)
    step = 1e-6 * np.random.default_rng(1).normal(size=len(answers))
    moved = expected(replace(answers, weight=answers.weight * np.exp(step)))
    for name, value in expected(answers).items():
        metric = metric_for(name, "classification" if n_classes else "regression", QUANTILE)
        estimate = metric.estimate(answers)
        assert estimate.value == pytest.approx(value, rel=1e-12), name
        assert estimate.influence @ step == pytest.approx(moved[name] - value, rel=1e-3), name


@pytest.mark.parametrize("name", ["accuracy", "log_loss", "roc_auc", "average_precision"])
def test_a_margin_is_that_of_a_bootstrap_of_whole_groups(name):
    metric, generator = METRICS[name], np.random.default_rng(0)
    groups = np.repeat(np.arange(300), generator.integers(1, 8, 300))
    answers = drawn(2).take(groups)
    counts = generator.multinomial(300, np.full(300, 1 / 300), 500)
    scores = [metric(replace(answers, weight=answers.weight * each[groups])) for each in counts]
    assert margin(metric, answers, [groups]) == pytest.approx(1.96 * np.std(scores), rel=0.1)
    assert margin(metric, answers) < 0.6 * margin(metric, answers, [groups])


def test_times_are_resampled_in_blocks():
    times = np.random.default_rng(0).permutation(200) // 2
    (blocks,) = units_of(Splitter(200, times=times))
    assert np.array_equal(blocks, times // 10)


def test_a_paired_interval_sees_a_gain_that_separate_ones_would_miss():
    good, rmse = drawn(0), METRICS["rmse"]
    worse = replace(good, predicted=good.predicted + 0.02 * (good.predicted - good.truth))
    assert rmse(worse) - rmse(good) < margin(rmse, good)
    verdicts = [gain(rmse, *pair).is_real for pair in [(good, worse), (worse, good), (good, good)]]
    assert verdicts == [True, False, False]
    jitter = np.random.default_rng(1).normal(0, 0.01, len(good))
    assert gain(rmse, good, replace(good, predicted=good.predicted + jitter)).is_real is None


def test_a_certain_mistake_and_an_unknown_class_cost_the_clipped_loss():
    classes, chances = np.array(["a", "b"]), np.array([[1.0, 0], [1, 0]])
    answers = Answers(np.array(["b", "z"]), classes[[0, 0]], np.ones(2), classes, chances)
    assert METRICS["log_loss"](answers) == pytest.approx(-np.log(CLIP))


@pytest.mark.parametrize("name", ["rmse", "mae", "pinball"])
def test_no_constant_does_better_than_the_baseline(name):
    answers, metric = drawn(0), metric_for(name, "regression", QUANTILE)
    plain = metric(baseline_answers(answers, answers.truth, answers.weight, metric))
    constants = [replace(answers, predicted=np.full(300, each)) for each in np.arange(0, 12, 0.25)]
    assert plain <= min(map(metric, constants)) + 1e-12


def test_a_models_own_loss_decides_by_default():
    assert metric_for(None, "regression", QUANTILE).quantile == 0.8
    assert metric_for(None, "regression", LinearRegression(alpha=0.5)).name == "rmse"
    assert metric_for(None, "classification").name == "log_loss"
    with pytest.raises(ParameterError, match="for classes, but the task is regression"):
        metric_for("roc_auc", "regression")
    with pytest.raises(ParameterError, match="Did you mean 'log_loss'"):
        metric_for("logloss", "classification")


@pytest.fixture(scope="module")
def rare():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(600, 2))
    return X, np.where(X[:, 0] + generator.normal(size=600) > 2, "fraud", "honest")


@pytest.mark.parametrize(
    "metric", ["roc_auc", metrics.roc_auc, peer.roc_auc_score, partial(peer.roc_auc_score)]
)
def test_cross_validation_hands_probabilities_to_a_metric_that_needs_them(rare, metric):
    X, y = rare
    folds = k_fold(600, 3, stratify=y)
    found = cross_validate(LogisticRegression(), X, y, folds, metric=metric)
    for model, score, (_, test) in zip(found.models, found.scores, folds, strict=True):
        assert score == pytest.approx(
            peer.roc_auc_score(y[test], model.predict_proba(X[test])[:, 1])
        )


def test_a_model_without_probabilities_is_named_unless_its_scores_will_do(rare):
    assert cross_validate(LinearSVC(), *rare, metric=metrics.roc_auc).mean > 0.8
    with pytest.raises(ParameterError, match="LinearSVC gives none"):
        cross_validate(LinearSVC(), *rare, metric="log_loss")
    assert answers_of(LinearSVC().fit(*rare), *rare).positive == "fraud"
