import numpy as np
import pytest
from sklearn import cluster, ensemble, linear_model, tree

import clearwood as cw
from clearwood import datasets
from clearwood.debug import compare

X, Y, _ = datasets.make_linear_regression(300)
POINTS, LABELS = datasets.make_binary_classification(600, sep=1.5)


class Altered(cw.BaseEstimator):
    def __init__(self, inner, alter):
        self.inner = inner
        self.alter = alter

    def fit(self, X, y=None):
        self.inner.fit(X, y)

    def predict(self, X):
        return self.alter(self.inner.predict(X))


def test_a_users_descent_agrees_with_least_squares_and_neither_is_changed(hand_written):
    model, reference = hand_written(), linear_model.LinearRegression()
    result = compare(model, reference, X, Y)
    assert result.passed
    assert result.correlation == pytest.approx(1)
    assert result.max_difference < 1e-5
    assert not hasattr(model, "theta_")
    assert not hasattr(reference, "coef_")


@pytest.mark.parametrize("alter", [lambda y: y + 1, lambda y: 2 * y, lambda y: y * np.nan])
def test_a_wrong_offset_or_factor_fails_despite_its_correlation(alter):
    assert not compare(Altered(cw.LinearRegression(), alter), cw.LinearRegression(), X, Y)


def test_the_rows_that_differ_most_come_first():
    errors = np.bincount([7, 7, 7, 200, 41, 41], minlength=300)
    result = compare(
        Altered(cw.LinearRegression(), lambda y: y + errors), cw.LinearRegression(), X, Y
    )
    assert [each.row for each in result.rows] == [7, 41, 200]
    assert result.max_difference == pytest.approx(3)
    assert "DIFFER" in repr(result)


def test_classifiers_give_their_agreement_and_both_accuracies():
    flips = np.arange(600) < 60
    model = Altered(cw.LogisticRegression(), lambda y: y ^ flips)
    result = compare(model, cw.LogisticRegression(), POINTS, LABELS)
    right = cw.LogisticRegression().fit(POINTS, LABELS).predict(POINTS) == LABELS
    expected = {
        "agreement": 0.9,
        "accuracy": np.mean(right ^ flips),
        "reference_accuracy": right.mean(),
    }
    assert result.figures == pytest.approx(expected)
    assert not result.passed


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (cw.DecisionTreeClassifier(max_depth=3), tree.DecisionTreeClassifier(max_depth=3)),
        (
            cw.RandomForestClassifier(n_estimators=40, random_state=0),
            ensemble.RandomForestClassifier(40, random_state=0),
        ),
        (
            cw.GradientBoostingClassifier(n_estimators=30),
            ensemble.HistGradientBoostingClassifier(max_iter=30),
        ),
    ],
    ids=["tree", "forest", "boosting"],
)
def test_tree_models_agree_with_scikit_learns_on_new_rows(model, reference):
    result = compare(model, reference, POINTS[:400], LABELS[:400], X_test=POINTS[400:])
    assert result.passed, result


def test_agreement_on_rows_that_are_known_by_heart_is_flagged():
    assert "Pass X_test" in str(
        compare(cw.ID3Classifier(), tree.DecisionTreeClassifier(), POINTS, LABELS)
    )


def test_clusterings_agree_whatever_their_numbering():
    blobs, _, _ = datasets.make_blobs()
    result = compare(cw.KMeans(3, random_state=0), cluster.KMeans(3, random_state=1), blobs)
    assert (result.adjusted_rand_index, result.rows) == (1, [])
    stray = Altered(cw.KMeans(3), lambda labels: (labels + (np.arange(300) == 5)) % 3)
    assert [each.row for each in compare(stray, cw.KMeans(3), blobs).rows] == [5]


def test_predictions_between_whole_targets_show_a_regression(hand_written):
    assert compare(hand_written(), hand_written(), X, Y.round()).task == "regression"


def test_labels_stay_text_in_a_notebook_and_a_terminal():
    labels = np.where(LABELS, "<b>\x1b[31m", "是")
    result = compare(
        cw.DecisionTreeClassifier(max_depth=1), cw.LogisticRegression(), POINTS, labels
    )
    assert "&lt;b&gt;" in result._repr_html_()
    assert "\x1b" not in str(result)
