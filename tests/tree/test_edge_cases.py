"""Small inputs on which trees often go wrong."""

import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tree_oracle import CATEGORICAL, mixed_table, same_trees

import clearwood
from clearwood import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    explain,
    export,
)
from clearwood.errors import DataError, DataWarning, NotFittedError, ParameterError

NAN = float("nan")
WHOLE = {"min_samples_leaf": 1, "max_features": 1.0}
BOOSTED = WHOLE | {"learning_rate": 1.0, "subsample": 1.0, "l2_regularization": 0.0}
TREES = [ID3Classifier, partial(C45Classifier, pruning=None), DecisionTreeClassifier]
CLASSIFIERS = [
    *TREES,
    partial(clearwood.RandomForestClassifier, n_estimators=3, bootstrap=False, **WHOLE),
    partial(clearwood.GradientBoostingClassifier, n_estimators=3, **BOOSTED),
]
REGRESSORS = [
    DecisionTreeRegressor,
    partial(clearwood.RandomForestRegressor, n_estimators=2, bootstrap=False),
    partial(clearwood.GradientBoostingRegressor, n_estimators=1, **BOOSTED),
]
each_tree = pytest.mark.parametrize("make", TREES)
each_classifier = pytest.mark.parametrize("make", CLASSIFIERS)
each_regressor = pytest.mark.parametrize("make", REGRESSORS)


def column(*values):
    return [[value] for value in values]


@each_classifier
@pytest.mark.parametrize(
    "values",
    [(20240104, 20240105), (1 + 2**-52, 1 + 2**-51), (-1.7e308, 1.7e308), (0, 5e-324)],
)
def test_any_two_different_values_can_be_told_apart(make, values):
    assert make().fit(column(*values), [0, 1]).predict(column(*values)).tolist() == [0, 1]


@each_regressor
def test_large_targets_one_apart(make):
    X, y = column(0, 1, 2, 3), [1e9, 1e9, 1e9 + 1, 1e9 + 1]
    model = make().fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.tree_.threshold[0] == 1.5
    assert model.node_count_ == 3 * len(model.tree_.roots)


@each_regressor
@pytest.mark.parametrize("scale", [1e-99, 1e99])
def test_the_unit_of_the_target_does_not_matter(make, scale):
    X, y = column(0, 1, 2, 3), np.array([1.0, 2, 4, 9])
    assert make().fit(X, y * scale).predict(X) / scale == pytest.approx(y)


@each_regressor
def test_a_target_whose_square_overflows_is_refused(make):
    with pytest.raises(DataError, match="beyond 1e100"):
        make().fit(column(0, 1, 2), [0, 1e200, -1e200])


@each_classifier
def test_a_column_of_only_nan_is_never_used(make):
    X, y = [[NAN, 1], [NAN, 2], [NAN, 3], [NAN, 4]], [0, 0, 1, 1]
    model = make().fit(X, y)
    assert model.predict(X).tolist() == y
    assert 0 not in model.tree_.feature


@each_regressor
@pytest.mark.parametrize(("y", "expected"), [([0, 0, 10, 10, 10], 10), ([0, 0, 0, 10, 10], 0)])
def test_nan_first_seen_at_prediction_takes_the_heavier_child(make, y, expected):
    assert make().fit(column(1, 2, 3, 4, 5), y).predict([[NAN]]) == pytest.approx([expected])


@each_regressor
@pytest.mark.parametrize("like", [0, 6, 3])
def test_the_side_for_missing_values_is_learnt(make, like):
    model = make().fit(column(1, 2, 8, 9, NAN, NAN), [0, 0, 6, 6, like, like])
    assert model.predict(column(1, 9, NAN, 100)) == pytest.approx([0, 6, like, 6])


@each_classifier
@pytest.mark.parametrize("heaviest", ["blue", "green", "red"])
def test_an_unseen_category_takes_the_heaviest_branch(make, heaviest):
    colours = ["blue", "green", "red", *[heaviest] * 3]
    model = make().fit(column(*colours), colours)
    assert model.predict(column("pink", None)).tolist() == [heaviest] * 2


@each_regressor
def test_categories_are_matched_by_value(make):
    model = make().fit(pd.DataFrame({"c": pd.Categorical(["blue", "green", "red"])}), [0, 5, 9])
    assert model.predict(pd.DataFrame({"c": pd.Categorical(["red"])})) == pytest.approx([9])


@each_classifier
def test_columns_are_matched_by_name(make):
    X = pl.DataFrame({"a": [0, 0, 1, 1], "b": [1, 1, 0, 0]})
    assert make().fit(X, X["a"]).predict(X.select("b", "a")).tolist() == [0, 0, 1, 1]


@each_classifier
def test_a_row_of_weight_zero_does_not_move_a_threshold(make):
    model = make().fit(column(1, 2, 9), [0, 0, 1], [1, 0, 1])
    assert model.tree_.threshold[0] == 5
    assert model.predict([[5.4]]).tolist() == [1]


@each_regressor
def test_whole_weights_equal_repeated_rows(make):
    model = make(max_depth=1).fit(column(1, 2, 3), [0, 4, 10], [3, 1, 1])
    assert model.predict(column(1, 2, 3)) == pytest.approx([1, 1, 10])

    X, y = mixed_table(400)
    weight = np.random.default_rng(0).integers(4, size=400)
    weighted = make(max_depth=3, **CATEGORICAL).fit(X, y, weight)
    repeated = make(max_depth=3, **CATEGORICAL).fit(X.repeat(weight, axis=0), y.repeat(weight))
    assert weighted.predict(X) == pytest.approx(repeated.predict(X))


@each_classifier
@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 7)])
def test_labels_come_back_as_they_were_given(make, labels):
    y = [labels[1], labels[0]]
    model = make().fit(column(1, 2), y)
    predicted = model.predict(column(1, 2)).tolist()
    assert (predicted, type(predicted[0])) == (y, type(y[0]))
    assert model.classes_.tolist() == list(labels)
    assert model.predict_proba(column(1, 2)).argmax(axis=1).tolist() == [1, 0]


@each_classifier
@pytest.mark.parametrize("y", [[1, 1, "1", "1"], [0, 1, NAN, 1], ["a", None, "b", "a"]])
def test_mixed_or_missing_labels_are_refused(make, y):
    with pytest.raises(DataError):
        make().fit(column(1, 2, 3, 4), y)


@each_classifier
def test_one_class_only(make):
    model = make().fit(column(1, 2, 3, 4), [1, 1, 1, 1])
    assert model.predict([[9]]).tolist() == [1]
    assert model.predict_proba([[9]]).tolist() == [[1.0]]


@each_classifier
def test_equal_rows_with_different_labels_make_one_leaf(make):
    model = make().fit(column(5, 5, 5), [0, 1, 1])
    assert model.tree_.is_leaf.all()
    assert model.predict_proba([[5]])[0] == pytest.approx([1 / 3, 2 / 3])


@each_tree
def test_ties_go_to_the_earlier_column_the_lower_threshold_and_the_first_class(make):
    model = make(max_depth=1).fit([[1, 1], [2, 2], [3, 3], [4, 4]], [1, 0, 0, 1])
    assert (model.tree_.feature[0], model.tree_.threshold[0]) == (0, 1.5)
    assert make().fit(column(5, 5, 5), ["b", "b", "a"], [0.1, 0.2, 0.3]).predict([[5]]) == ["a"]


@pytest.mark.filterwarnings("error")
def test_a_column_with_one_value_is_no_candidate_for_the_gain_ratio():
    X, y = pl.DataFrame({"same": list("aaaa"), "v": list("xxyy")}), [0, 0, 1, 1]
    why = explain.split(C45Classifier(pruning=None).fit(X, y), X, y)
    assert [(each.feature, each.gain_ratio) for each in why.candidates] == [("v", 1)]


def test_id3_takes_an_id_column_and_says_so_while_the_gain_ratio_is_lower():
    X, y = pl.DataFrame({"id": list("abcdefgh"), "v": list("sssssrrr")}), ["yes"] * 4 + ["no"] * 4
    with pytest.warns(DataWarning, match="'id' is unique per row"):
        model = ID3Classifier().fit(X, y)
    first, second = explain.split(model, X, y).candidates
    assert (first.feature, first.chosen) == ("id", True)
    figures = [first.gain, second.gain, first.gain_ratio, second.gain_ratio]
    assert figures == pytest.approx([1, 0.549, 0.333, 0.575], abs=1e-3)


def test_c45_passes_over_a_high_ratio_with_less_than_the_average_gain():
    X = pl.DataFrame({"rare": list("abbbbbbbbbbb"), "wide": list("ppqqrrsstttt")})
    y = [1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0]
    first, second = explain.split(C45Classifier(pruning=None).fit(X, y), X, y).candidates
    assert first.chosen
    assert (first.gain_ratio < second.gain_ratio, first.gain > second.gain) == (True, True)


@pytest.mark.parametrize("make", [DecisionTreeClassifier, ID3Classifier])
def test_a_very_deep_tree_never_recurses(make, tmp_path):
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    model = make().fit(X, y)
    assert model.get_depth() == 1499
    clearwood.save(model, tmp_path / "deep.cw")
    twins = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    for twin in [model, clearwood.load(tmp_path / "deep.cw"), *twins]:
        assert same_trees(model, twin)
        assert (twin.predict(X) == y).all()
    assert export.to_text(model).count("→") == 1500


@each_classifier
@pytest.mark.parametrize(
    ("X", "y", "weight", "cause"),
    [
        (np.empty((0, 2)), [], None, "empty"),
        (column(1, 2, 3), [0, 1], None, "3"),
        ([[1, 2], [3]], [0, 1], None, "unequal lengths"),
        (column(1, np.inf), [0, 1], None, "infinity in row 1"),
        (column(1, 2), [0, 1], [1, -1], "0 or more"),
        (column(1, 2), [0, 1], [0, 0], "zero"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_model_as_it_was(make, X, y, weight, cause):
    model = make()
    with pytest.raises(NotFittedError):
        model.predict([[1]])
    model.fit(column(1, 2), ["a", "b"])
    with pytest.raises(DataError, match=cause):
        model.fit(X, y, weight)
    assert model.predict(column(1, 2)).tolist() == ["a", "b"]


@each_classifier
def test_each_setting_refuses_nonsense_by_its_name(make):
    for name in make().get_params():
        for nonsense in ("nonsense", NAN):
            with pytest.raises(ParameterError, match=name):
                make(**{name: nonsense}).fit(column(1, 2), [0, 1])


def test_a_tree_of_mostly_empty_branches_is_refused_unless_its_size_is_set(monkeypatch):
    monkeypatch.setattr("clearwood.tree.local_rows.MAX_EMPTY_BRANCHES", 100)
    rows = np.arange(120)
    X, y = np.column_stack([rows // 4, rows % 40]).astype(str), rows // 2 % 3
    with pytest.raises(ValueError, match=r"'x1' has a branch for all its 40 categories.*max_nodes"):
        ID3Classifier().fit(X, y)
    assert ID3Classifier(max_nodes=400).fit(X, y).node_count_ > 300
