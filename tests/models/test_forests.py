import numpy as np
import pytest
from sklearn import ensemble as peer
from sklearn.datasets import make_classification
from sklearn.utils.estimator_checks import check_estimator
from tree_oracle import CATEGORICAL, mixed_table, same_trees

from clearwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from clearwood.errors import DataWarning, ParameterError

X, Y = mixed_table(600)
X_NEW, Y_NEW = mixed_table(2000, seed=1)
SEEDED = {"n_estimators": 30, "random_state": 0, **CATEGORICAL}


@pytest.mark.parametrize("make", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(make):
    # scikit-learn excuses its own forests from this one too.
    excused = {"check_sample_weight_equivalence_on_dense_data": "repeated rows change the draw"}
    check_estimator(make(n_estimators=10), expected_failed_checks=excused)


def test_a_forest_loses_less_than_a_tree_when_a_tenth_of_the_labels_are_flipped():
    X, y = make_classification(4000, 10, n_informative=6, flip_y=0, random_state=0)
    flipped = y[:2000] ^ (np.arange(2000) % 10 == 0)

    def loss(model):
        clean, noisy = (
            model.fit(X[:2000], labels).score(X[2000:], y[2000:]) for labels in (y[:2000], flipped)
        )
        return clean - noisy

    assert loss(RandomForestClassifier(random_state=0)) < loss(DecisionTreeClassifier()) / 3


def test_each_tree_is_the_cart_of_its_bootstrap_sample():
    forest = RandomForestRegressor(n_estimators=3, random_state=0, **CATEGORICAL).fit(X, Y)
    seeds = np.random.default_rng(0).integers(2**63, size=3)
    for tree, seed in zip(forest.estimators_, seeds, strict=True):
        drawn = np.random.default_rng(seed).integers(len(X), size=len(X))
        alone = DecisionTreeRegressor(**CATEGORICAL).fit(X[drawn], Y[drawn])
        assert tree.predict(X_NEW) == pytest.approx(alone.predict(X_NEW))
    mean = np.mean([tree.predict(X_NEW) for tree in forest.estimators_], axis=0)
    assert forest.predict(X_NEW) == pytest.approx(mean)


@pytest.mark.parametrize(("name", "cut"), [("Classifier", np.sign), ("Regressor", np.array)])
def test_scores_as_well_as_scikit_learn_and_the_out_of_bag_score_foretells_it(name, cut):
    settings = {"n_estimators": 250, "oob_score": True, "random_state": 0}
    ours = {"Classifier": RandomForestClassifier, "Regressor": RandomForestRegressor}[name]
    ours, theirs = (
        make(**settings).fit(X, cut(Y)) for make in (ours, getattr(peer, f"RandomForest{name}"))
    )
    score = ours.score(X_NEW, cut(Y_NEW))
    assert score == pytest.approx(theirs.score(X_NEW, cut(Y_NEW)), abs=0.02)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.03)
    assert ours.oob_score_ == pytest.approx(score, abs=0.07)


def test_out_of_bag_predictions_come_from_the_trees_that_did_not_draw_the_row():
    weight = np.arange(len(X)) >= 5
    with pytest.warns(DataWarning, match="Raise n_estimators"):
        forest = RandomForestRegressor(n_estimators=4, oob_score=True).fit(X, Y, weight)
    each = np.array([tree.predict(X) for tree in forest.estimators_])
    unseen = np.ma.masked_array(each, (each == Y) | ~weight)  # A full tree recalls its own rows.
    np.testing.assert_allclose(forest.oob_prediction_, unseen.mean(axis=0).filled(np.nan))


@pytest.mark.parametrize(("max_samples", "size"), [(None, 600), (0.25, 150), (40, 40)])
def test_max_samples_sets_the_size_of_each_draw(max_samples, size):
    tree = RandomForestRegressor(max_samples=max_samples, **SEEDED).fit(X, Y).tree_
    assert set(tree.weight[tree.roots]) == {size}


def test_max_features_draws_columns_evenly_and_skips_constant_ones():
    wider = np.c_[X, np.ones((len(X), 20))]
    tree = RandomForestRegressor(n_estimators=600, max_features=1, max_depth=1, random_state=0)
    tree = tree.fit(wider, Y).tree_
    assert np.bincount(tree.feature[tree.roots]) == pytest.approx([100] * 6, abs=30)


def test_balanced_weights_find_more_of_a_rare_class():
    plain, balanced = (
        RandomForestClassifier(class_weight=weight, min_samples_leaf=10, **SEEDED).fit(X, Y > 2.5)
        for weight in (None, "balanced")
    )
    rare = X_NEW[Y_NEW > 2.5]
    assert balanced.predict(rare).mean() > plain.predict(rare).mean() + 0.3


def test_several_outputs():
    labels = np.c_[np.where(Y > 0, "up", "down"), np.array(list("abc"))[np.digitize(Y, [0, 1])]]
    forest = RandomForestClassifier(oob_score=True, **SEEDED).fit(X, labels)
    assert (forest.predict(X) == labels).mean() > 0.99
    assert [each.shape for each in forest.oob_decision_function_] == [(600, 2), (600, 3)]
    both = RandomForestRegressor(**SEEDED).fit(X, np.c_[Y, -Y]).predict(X_NEW)
    assert both[:, 0] == pytest.approx(-both[:, 1])


def test_the_seed_decides_the_forest_and_the_threads_do_not():
    one, two, other = (
        RandomForestClassifier(**SEEDED | settings).fit(X_NEW, Y_NEW > 0)
        for settings in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert same_trees(one, two)
    assert (one.predict_proba(X_NEW) == two.predict_proba(X_NEW)).all()
    assert not same_trees(one, other)


def test_out_of_bag_rows_need_a_bootstrap():
    with pytest.raises(ParameterError, match="bootstrap=True"):
        RandomForestRegressor(bootstrap=False, oob_score=True).fit(X, Y)
