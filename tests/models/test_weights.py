"""Weights count on validation rows too, and their scale does no silent harm."""

import numpy as np
import pytest
from tree_oracle import mixed_table, same_trees

from clearwood import C45Classifier, DecisionTreeClassifier, GradientBoostingClassifier
from clearwood.errors import DataWarning

(X, TARGET), (X_VAL, TARGET_VAL) = mixed_table(400), mixed_table(300, seed=1)
Y, Y_VAL = 1 * (TARGET > 1.5), 1 * (TARGET_VAL > 1.5)
JUDGED = [
    GradientBoostingClassifier(random_state=0, learning_rate=0.3),
    DecisionTreeClassifier(pruning="reduced_error"),
    DecisionTreeClassifier(pruning="pre"),
]


def fitted(model, weight=None, validation=(X_VAL, Y_VAL), weight_val=None, **settings):
    model = type(model)(**model.get_params() | settings)
    return model.fit(
        X, Y, weight, X_val=validation[0], y_val=validation[1], sample_weight_val=weight_val
    )


@pytest.mark.parametrize("model", JUDGED, ids=repr)
def test_class_weights_weigh_validation_rows_as_repeats_of_them_would(model):
    by_class = fitted(model, class_weight={0: 1, 1: 8})
    by_row = fitted(model, 1 + 7 * Y, weight_val=1 + 7 * Y_VAL)
    repeats = np.arange(300).repeat(1 + 7 * Y_VAL)
    assert same_trees(by_class, by_row)
    assert same_trees(by_class, fitted(model, 1 + 7 * Y, (X_VAL[repeats], Y_VAL[repeats])))


@pytest.mark.parametrize("pruning", ["pre", "reduced_error"])
def test_one_heavy_validation_row_saves_a_split_that_two_light_ones_would_cut(pruning):
    model = DecisionTreeClassifier(pruning=pruning)
    validation = {"X_val": [[1]] * 3, "y_val": [0, 0, 1]}
    for weight, n_leaves in ((None, 1), ([1, 1, 3], 2)):
        model.fit([[0], [0], [1]], [0, 0, 1], **validation, sample_weight_val=weight)
        assert model.get_n_leaves() == n_leaves


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (GradientBoostingClassifier(n_estimators=2), "min_child_weight=0.001"),
        (
            GradientBoostingClassifier(n_estimators=2, min_child_weight=0, l2_regularization=1),
            "beside l2_regularization=1 ",
        ),
        (C45Classifier(max_depth=2), "pruning='error_based'"),
    ],
)
def test_tiny_weights_get_a_warning_that_names_the_setting(model, setting):
    with pytest.warns(DataWarning, match=setting) as caught:
        model.fit(X, Y, np.full(400, 1e-6))
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_weights_that_add_up_to_one_do_no_harm_to_a_small_table():
    model = GradientBoostingClassifier(n_estimators=9).fit(X, Y, np.full(400, 1 / 400))
    assert model.loss_history_[-1] < 0.9 * model.loss_history_[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["newton", "gradient"])
def test_boosting_keeps_a_class_without_weight_and_never_predicts_it(n_classes, method):
    y = np.arange(30) * n_classes // 30
    model = GradientBoostingClassifier(method=method).fit(np.arange(30)[:, None], y, y > 0)
    shares = model.predict_proba([[0], [15], [25]])
    assert shares[:, 0].max() < 1e-12
    assert shares.argmax(axis=1).tolist() == [1, 1, n_classes - 1]
