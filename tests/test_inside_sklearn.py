"""Clearwood's estimators as parts of scikit-learn's meta-estimators, and the other way round."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clearwood
from clearwood import DecisionTreeClassifier, KMeans
from clearwood.base import clone
from clearwood.errors import ParameterError

X, Y = np.arange(30.0)[:, None], np.repeat([0, 1, 2], 10)
CLASSIFIERS = [
    DecisionTreeClassifier(),
    clearwood.ID3Classifier(),
    clearwood.C45Classifier(),
    clearwood.RandomForestClassifier(n_estimators=9, random_state=0),
    clearwood.GradientBoostingClassifier(n_estimators=20),
    clearwood.LogisticRegression(),
    clearwood.MLPClassifier((8,), solver="lbfgs", random_state=0),
]


@pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: model.name)
def test_a_class_that_weighs_nothing_keeps_its_column(model):
    voting = VotingClassifier([("ours", model)], voting="soft").fit(X, Y, sample_weight=Y > 0)
    assert voting.predict([[15], [25]]).tolist() == [1, 2]
    assert voting.estimators_[0].classes_.tolist() == [0, 1, 2]
    assert voting.predict_proba(X)[:, 0].max() < 0.01


def test_a_row_that_weighs_nothing_needs_no_label():
    model = DecisionTreeClassifier().fit([[0], [1], [2]], ["a", None, "b"], [1, 0, 1])
    assert model.classes_.tolist() == ["a", "b"]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_routing_reaches_fit_and_score(routing):
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    pipeline = make_pipeline(scaler, DecisionTreeClassifier())
    assert pipeline.fit(X, Y).score(X, Y) == 1
    odd, even = np.arange(1, 30, 2), np.arange(0, 30, 2)
    assert cross_val_score(pipeline, X, Y, cv=[(even, odd)]) == 1
    weight = 1.0 * (Y > 0)
    assert pipeline.fit(X, Y, sample_weight=weight).predict([[0]]) == 1
    assert pipeline.score(X, Y, sample_weight=weight) == 1
    assert pipeline.score(X, Y) == pytest.approx(2 / 3)


def test_a_request_survives_cloning_and_fitting(routing):
    asked = DecisionTreeClassifier().set_fit_request(sample_weight="own").fit(X, Y)
    for model in (sklearn.clone(asked), clone(asked)):
        assert make_pipeline(model).fit(X, Y, own=1.0 * (Y > 0)).predict([[0]]) == 1
    with pytest.raises(ParameterError, match="sample_weight"):
        asked.set_score_request(sample_weights=True)


def test_a_stump_can_be_boosted_by_scikit_learn():
    boosted = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=9).fit(X, Y)
    assert boosted.score(X, Y) == 1


def test_k_means_returns_the_frame_that_is_asked_for():
    frame = pd.DataFrame({"x": X[:, 0]}, index=np.arange(30)[::-1])
    pipeline = make_pipeline(StandardScaler(), KMeans(2, random_state=0))
    plain = pipeline.fit_transform(frame)
    found = sklearn.clone(pipeline.set_output(transform="pandas")).fit_transform(frame)
    assert found.columns.tolist() == ["kmeans0", "kmeans1"] and found.index.equals(frame.index)
    np.testing.assert_array_equal(found, plain)
    with sklearn.config_context(transform_output="polars"):
        assert KMeans(2).fit_transform(X).columns == ["kmeans0", "kmeans1"]


def test_a_frozen_model_stays_fitted_through_cross_validation():
    frozen = FrozenEstimator(DecisionTreeClassifier().fit(X, Y))
    assert clearwood.model_selection.cross_validate(frozen, X, Y, 3).mean == 1
