import numpy as np
import pytest
from sklearn import tree as peer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import clearwood
from clearwood import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

GENERATOR = np.random.default_rng(0)
X = GENERATOR.integers(4096, size=(3000, 5)) / 1024  # float32 holds these exactly.
TARGET = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 4 + GENERATOR.normal(0, 0.7, len(X))
LABELS = np.digitize(TARGET, [0.5, 1.5])
# Weights whose sums are exact, or else rounding makes scikit-learn split pure nodes.
WEIGHT = np.round(GENERATOR.uniform(0.5, 2, len(X)) * 1024) / 1024
GAPS = np.where(GENERATOR.random(X.shape) < 0.1, np.nan, X)


@pytest.mark.parametrize(
    "make", [ID3Classifier, C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(make):
    check_estimator(make())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 4},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.002},
        {"min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.04},
        {"ccp_alpha": 0.003},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("name", "own", "X", "y"),
    [
        ("Classifier", {}, X, LABELS),
        ("Classifier", {"criterion": "entropy", "class_weight": {0: 3, 1: 1, 2: 0.5}}, X, LABELS),
        ("Classifier", {}, GAPS, LABELS),
        ("Classifier", {}, X, np.c_[LABELS, TARGET + X[:, 3] > 3]),
        ("Regressor", {}, X, TARGET),
        ("Regressor", {}, GAPS, np.c_[TARGET, X[:, 3] - TARGET]),
    ],
    ids=["gini", "entropy", "gaps", "two labels", "numbers", "two numbers"],
)
def test_cart_agrees_with_scikit_learn(name, own, X, y, settings):
    settings = {"min_samples_leaf": 40, "random_state": 0, **own, **settings}
    ours, theirs = (
        getattr(library, f"DecisionTree{name}")(**settings).fit(X, y, WEIGHT)
        for library in (clearwood, peer)
    )
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    method = "predict_proba" if name == "Classifier" else "predict"
    first, second = (np.hstack(list(getattr(each, method)(X))) for each in (ours, theirs))
    np.testing.assert_allclose(first, second, atol=1e-9)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)


def test_balanced_class_weights_give_each_class_the_same_weight():
    model = DecisionTreeClassifier(class_weight="balanced", max_nodes=1).fit(X, LABELS)
    assert model.predict_proba(X[:1])[0] == pytest.approx([1 / 3] * 3)


def test_works_in_a_pipeline_under_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), DecisionTreeRegressor())
    grid = {"decisiontreeregressor__max_depth": [1, 5, None]}
    assert GridSearchCV(pipeline, grid, cv=3).fit(X, TARGET).best_index_ == 1


def test_c45_generalises_on_adult_where_id3_overfits(tables):
    train, test = (
        clearwood.read_table(tables / f"adult_{part}.csv.gz").split("income")
        for part in ("train", "test")
    )
    id3, c45 = ID3Classifier().fit(*train), C45Classifier().fit(*train)
    assert id3.score(*train) > 0.99
    assert c45.score(*test) >= 0.85 > id3.score(*test)


def test_a_saved_tree_keeps_the_keys_of_format_1():
    keys = (
        "threshold feature first_child n_children missing_branch heaviest_branch first_listed "
        "n_listed kind learnt_missing listed roots value weight n_rows impurity"
    )
    assert {*keys.split()} <= DecisionTreeClassifier().fit([[0], [1]], [0, 1]).tree_.state().keys()
