import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as peer

from clearwood import datasets, metrics
from clearwood.errors import DataError, ParameterError, UndefinedMetricWarning

generator = np.random.default_rng(0)
WEIGHT = generator.uniform(0, 2, 200)
weighted = pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])


def labels(classes, seed):
    return np.random.default_rng(seed).choice(classes, 200)


@weighted
@pytest.mark.parametrize("classes", [[0, 1], [False, True], [-1, 7], ["no", "yes"], list("猫狗鸟")])
def test_class_metrics_equal_scikit_learn(classes, weight):
    given = labels(classes, 1), labels(classes, 2)
    assert metrics.accuracy(*given, weight) == pytest.approx(
        peer.accuracy_score(*given, sample_weight=weight)
    )
    expected = peer.confusion_matrix(*given, sample_weight=weight)
    np.testing.assert_allclose(metrics.confusion_matrix(*given, weight), expected)
    for average in ["auto", "macro", "micro", "weighted", None]:
        theirs = {"average": "macro" if average == "auto" else average}
        if average == "auto" and len(classes) == 2:
            theirs = {"average": "binary", "pos_label": classes[1]}
        expected = peer.precision_recall_fscore_support(*given, sample_weight=weight, **theirs)
        np.testing.assert_allclose(
            metrics.precision_recall_f1(*given, weight, average=average), expected[:3]
        )


def test_labels_choose_the_order_of_the_confusion_matrix():
    given = labels(list("abc"), 1), labels(list("abc"), 2)
    expected = peer.confusion_matrix(*given, labels=list("cza"))
    assert (metrics.confusion_matrix(*given, labels=list("cza")) == expected).all()


@weighted
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probability_metrics_equal_scikit_learn(n_classes, weight):
    y, shares = labels(n_classes, 1), generator.dirichlet(np.ones(n_classes), 200)
    scores = shares[:, 1] if n_classes == 2 else shares
    for given in (shares, scores):
        assert metrics.log_loss(y, given, weight) == pytest.approx(
            peer.log_loss(y, shares, sample_weight=weight)
        )
        expected = peer.roc_auc_score(y, scores, sample_weight=weight, multi_class="ovr")
        assert metrics.roc_auc(y, given, weight) == pytest.approx(expected)


def test_tied_scores_count_half_in_any_order():
    y, scores = np.array([0, 1, 0, 1]), np.array([0.2, 0.6, 0.6, 0.9])
    for order in ([0, 1, 2, 3], [2, 1, 3, 0], [3, 2, 1, 0]):
        assert metrics.roc_auc(y[order], scores[order]) == 0.875


@weighted
@pytest.mark.parametrize("shape", [(200,), (200, 3)])
def test_regression_metrics_equal_scikit_learn(shape, weight):
    given = generator.normal(size=(2, *shape))
    for name in ("mean_squared_error", "mean_absolute_error", "r2_score"):
        expected = getattr(peer, name)(*given, sample_weight=weight)
        assert getattr(metrics, name)(*given, weight) == pytest.approx(expected)


def test_only_the_confusion_matrix_limits_the_number_of_classes():
    words = np.arange(30_000)
    guesses = np.where(words % 2, words, (words + 2) % 30_000)
    assert metrics.evaluate(words, guesses) == dict.fromkeys(
        ["accuracy", "precision", "recall", "f1"], 0.5
    )
    with pytest.raises(DataError, match="limited to 2,000 classes"):
        metrics.confusion_matrix(words, guesses)
    assert metrics.confusion_matrix(words, guesses, labels=[0, 1, 2]).tolist() == [
        [0, 0, 1],
        [0, 1, 0],
        [0, 0, 0],
    ]


def test_several_outputs_are_right_only_if_all_are():
    assert metrics.accuracy([[0, "a"], [1, "b"]], [[0, "a"], [1, "a"]]) == 0.5


def test_small_integer_types_do_not_wrap_around():
    figures = metrics.evaluate(np.uint8([10, 200]), np.uint8([30, 100]), task="regression")
    assert (figures["mse"], figures["mae"]) == (5200, 60)


def test_a_column_vector_is_not_broadcast_against_a_row():
    assert metrics.mean_squared_error([1, 2, 3], np.array([[1], [2], [3]])) == 0


def test_containers_and_number_types_can_be_mixed():
    assert metrics.accuracy(pl.Series(["a", "b"]), pd.Series(["a", "a"], dtype="category")) == 0.5
    assert metrics.evaluate([1, 0], np.array([1.0, 0.0])) == dict.fromkeys(
        ["accuracy", "precision", "recall", "f1"], 1
    )


@pytest.mark.parametrize("n_clusters", [1, 2, 7, 200])
def test_adjusted_rand_index_equals_scikit_learn(n_clusters):
    first, second = labels(n_clusters, 1), labels(n_clusters, 2)
    assert metrics.adjusted_rand_index(first, second) == pytest.approx(
        peer.adjusted_rand_score(first, second)
    )
    assert metrics.adjusted_rand_index(first, (first + 1).astype(str)) == 1


def test_silhouette_equals_scikit_learn_even_far_from_the_origin():
    X, y, _ = datasets.make_blobs(1500, noise=3)
    y[0] = 9  # Alone in its cluster.
    assert metrics.silhouette(X + 1e9, y) == pytest.approx(peer.silhouette_score(X, y), abs=1e-6)
    assert metrics.silhouette(X, y, sample_size=1499) == pytest.approx(
        metrics.silhouette(X, y), abs=0.01
    )


def test_impurities_match_the_worked_example():
    users = datasets.load_app_users()
    y = users["活跃"]
    assert metrics.entropy(y) == pytest.approx(0.9403, abs=1e-4)
    assert metrics.gini(y) == pytest.approx(1 - (9 / 14) ** 2 - (5 / 14) ** 2)
    left = [metrics.entropy(y) - metrics.information_gain(y, x) for x in users.drop("活跃")]
    assert left == pytest.approx([0.6935, 0.9111, 0.7885, 0.8922], abs=2e-4)


def test_information_gain_is_mutual_information_in_bits():
    given = labels(3, 1), labels(5, 2)
    assert metrics.information_gain(*given) == pytest.approx(
        peer.mutual_info_score(*given) / np.log(2)
    )
    assert metrics.entropy([0, 1, 1], [2, 1, 1]) == 1


@pytest.mark.parametrize(
    ("call", "reason", "value"),
    [
        (lambda: metrics.precision_recall_f1([0, 1], [0, 0]).precision, "no row is predicted", 0),
        (lambda: metrics.precision_recall_f1([0, 0], [0, 1]).recall, "no row of y_true", 0),
        (lambda: metrics.roc_auc([1, 1], [0.1, 0.2]), "none of class 0", np.nan),
        (lambda: metrics.log_loss([0, 1], [0.5, 0.0]), "probability of 0", np.inf),
        (lambda: metrics.r2_score([0.1] * 3, [0.1, 0.1, 1]), "same in every row", 0),
        (lambda: metrics.r2_score([1], [1]), "one row", np.nan),
        (lambda: metrics.silhouette([[0], [1], [2]], [0, 0, 0]), "1 cluster", np.nan),
    ],
)
def test_an_undefined_figure_warns_and_says_why(call, reason, value):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        np.testing.assert_equal(call(), value)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: metrics.accuracy([1, 2], ["1", "2"]), "Text never equals a number"),
        (lambda: metrics.accuracy([1, "1"], [1, 1]), "different types"),
        (lambda: metrics.accuracy([0, 1], [0.3, 0.8]), "y_pred.*continuous"),
        (lambda: metrics.accuracy([0, 1], [0, np.inf]), "y_pred.*continuous"),
        (lambda: metrics.accuracy([0, np.nan], [0, 1]), "y_true is missing in row 1"),
        (lambda: metrics.accuracy([0, 1], [0]), "equally long"),
        (lambda: metrics.accuracy([], []), "1 or more rows"),
        (lambda: metrics.mean_squared_error([1, 2], [1, None]), "y_pred is missing.*row 1"),
        (lambda: metrics.log_loss([0, 1], [-2.0, 3.0]), "raw scores"),
        (lambda: metrics.log_loss(["a", "b"], np.full((2, 3), 1 / 3)), "labels="),
        (lambda: metrics.precision_recall_f1(["a", "b"], ["a", "b"], pos_label="c"), "classes"),
        (lambda: metrics.evaluate([1], [1], task="ranking"), "task must be"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((DataError, ParameterError), match=cause):
        call()
