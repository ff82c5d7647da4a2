"""Round thresholds, forced splits, shrinkage, and columns of many names."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from tree_oracle import CATEGORICAL, mixed_table, same_trees

import clearwood
from clearwood import DecisionTreeClassifier, DecisionTreeRegressor, explain, export
from clearwood.errors import DataWarning, ParameterError
from clearwood.splitting import Splitter

generator = np.random.default_rng(0)
PEOPLE = pl.DataFrame(
    {
        "income": generator.lognormal(10, 1, 600),
        "age": np.where(generator.random(600) < 0.1, np.nan, generator.integers(18, 90, 600)),
        "sex": generator.choice(["f", "m"], 600),
        "region": generator.choice(list("NESW"), 600),
        "joined": [date(2020, 1, 1) + timedelta(int(n)) for n in generator.integers(900, size=600)],
    }
)
RICH = (PEOPLE["income"].to_numpy() > 25_000) ^ (generator.random(600) < 0.1)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0.123, 0.287, 0.2), (3, 4, 3), (61.2, 66.1, 65), (-7, 900, 0), (1850.5, 2100, 2000)],
)
def test_a_threshold_moves_to_the_roundest_number_between_the_two_sides(low, high, expected):
    model = DecisionTreeClassifier(round_thresholds=True).fit([[low], [high]], [0, 1])
    assert model.tree_.threshold[0] == expected


def test_round_thresholds_part_the_training_rows_as_the_exact_ones_do():
    X, y = mixed_table(500)
    exact, rounded = (
        DecisionTreeRegressor(round_thresholds=rounds, max_leaf_nodes=80, **CATEGORICAL).fit(X, y)
        for rounds in (False, True)
    )
    assert (rounded.apply(X) == exact.apply(X)).all()
    thresholds = rounded.tree_.threshold[np.isfinite(rounded.tree_.threshold)]
    assert (thresholds == thresholds.round(4)).all()
    chosen = next(each for each in explain.split(rounded, X, y).candidates if each.chosen)
    assert chosen.threshold in (None, rounded.tree_.threshold[0])


def test_a_round_date_is_the_start_of_a_month():
    X = pl.DataFrame({"day": [date(2024, 2, 20), date(2024, 3, 9)]})
    model = DecisionTreeClassifier(round_thresholds=True).fit(X, [0, 1])
    assert "day <= 2024-03-01 " in export.to_text(model)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ccp_alpha": 9},
        {"max_leaf_nodes": 4},
        {"min_impurity_decrease": 9},
        {"max_features": 1},
    ],
)
def test_forced_splits_make_the_first_levels_whatever_they_gain(settings, tmp_path):
    forced = {"forced_splits": ["sex", ("age", 64.75)], "round_thresholds": True}
    model = DecisionTreeClassifier(**forced, **settings, random_state=0).fit(PEOPLE, RICH)
    tree = model.tree_
    assert tree.feature[:3].tolist() == [2, 1, 1]
    assert tree.threshold[1:3].tolist() == [64.75, 64.75]
    assert tree.nodes["learnt_missing"][1:3].all()
    assert (model.decision_path(PEOPLE).toarray().sum(axis=0) == tree.n_rows).all()
    if settings.keys() <= {"max_features"}:
        assert model.score(PEOPLE, RICH) == 1
    else:
        assert model.get_n_leaves() == 4
    clearwood.save(model, tmp_path / "model.cw")
    loaded = clearwood.load(tmp_path / "model.cw")
    assert "one of the forced_splits" in explain.split(loaded, PEOPLE, RICH, node=1).reason
    assert same_trees(loaded.fit(PEOPLE, RICH), model)


@pytest.mark.parametrize("pruning", ["pre", "reduced_error"])
def test_validation_rows_do_not_prune_a_forced_split(pruning):
    model = DecisionTreeClassifier(forced_splits=[("region", ["N", "S"])], pruning=pruning)
    model.fit(PEOPLE, RICH, X_val=PEOPLE[:9], y_val=[RICH.mean() > 0.5] * 9)
    assert "region in {N, S}" in export.to_text(model)


def test_below_a_forced_split_grow_the_trees_of_its_two_sides():
    model = DecisionTreeClassifier(forced_splits=[("joined", "2021-01-01")], max_depth=4)
    predicted = model.fit(PEOPLE, RICH).predict_proba(PEOPLE)
    is_early = (PEOPLE["joined"] <= date(2021, 1, 1)).to_numpy()
    for side in (is_early, ~is_early):
        own = DecisionTreeClassifier(max_depth=3).fit(PEOPLE.filter(side), RICH[side])
        assert (own.predict_proba(PEOPLE.filter(side)) == predicted[side]).all()


def test_a_forced_split_that_parts_nothing_gives_way_to_the_next_with_a_warning():
    with pytest.warns(DataWarning, match=r"does not make the forced split \('age', 200\)"):
        model = DecisionTreeClassifier(forced_splits=[("age", 200), "sex"]).fit(PEOPLE, RICH)
    assert model.tree_.feature[0] == 2


@pytest.mark.parametrize(
    ("forced", "message"),
    [
        (["sec"], "Did you mean 'sex'"),
        ([("age", "old")], "the threshold of 'age' must be a number"),
        ([("region", "X")], "no category of 'region'"),
        ([("joined", 5)], "holds dates"),
        ([("age", 1, 2)], "no column"),
        (7, "must be a list"),
    ],
)
def test_a_faulty_forced_split_gets_a_clear_error(forced, message):
    with pytest.raises(ParameterError, match=message):
        DecisionTreeClassifier(forced_splits=forced).fit(PEOPLE, RICH)


def test_shrinkage_divides_each_change_by_one_plus_its_strength_over_the_parents_rows():
    X, y = [[0], [1], [2], [3]], [0.0, 0, 4, 12]
    model = DecisionTreeRegressor(shrinkage=4).fit(X, y)
    # The root has 4 rows and the mean 4. Its left child has 3 rows and the mean 4 / 3.
    left = 4 + (4 / 3 - 4) / 2
    expected = [left + (0 - 4 / 3) * 3 / 7, left + (4 - 4 / 3) * 3 / 7, 4 + 8 / 2]
    assert model.predict(X[1:]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "weight", "support"),
    [
        ({}, None, "75% of 4 rows"),
        ({"class_weight": {"a": 1, "b": 9}}, None, "75% weighted, 4 rows"),
        ({}, [0.5, 0.5, 1, 2, 1, 1], "50% weighted, 4 rows"),
        ({}, [1, 1, 1, 1, 2, 3], "100% of 2 rows"),
        ({"shrinkage": 6}, None, "75% estimated, 2 rows"),
        ({"leaf_value": lambda y, weight: "a"}, None, "100% estimated, 2 rows"),
    ],
)
def test_a_leaf_claims_a_share_of_its_rows_only_where_it_is_one(settings, weight, support):
    model = DecisionTreeClassifier(**settings).fit([[0]] * 4 + [[1]] * 2, list("aaabbb"), weight)
    assert f"({support})" in export.to_text(model)


def priced_names(n_rows, seed, with_size=True):
    sizes, own = np.random.default_rng(0).uniform(1, 9, 400), np.random.default_rng(seed)
    which = own.integers(400, size=n_rows)
    X = np.c_[which, sizes[which] * with_size]
    return X, 10 * sizes[which] + own.normal(0, 2, n_rows)


def test_names_do_not_outbid_the_number_that_explains_them():
    (X, y), new = priced_names(1000, 1), priced_names(3000, 2)
    settings = {"categorical_features": [0], "max_leaf_nodes": 20}
    textbook, checked = (
        DecisionTreeRegressor(**settings, derive=d).fit(X, y) for d in (False, True)
    )
    assert textbook.score(*new) < 0.92 < 0.98 < checked.score(*new)
    assert "held-out rows" in explain.split(checked, X, y).reason


def test_names_are_still_used_where_only_they_tell_and_not_where_new_groups_bring_new_ones():
    (X, y), new = priced_names(2000, 1, with_size=False), priced_names(3000, 2, with_size=False)
    model = DecisionTreeRegressor(categorical_features=[0], max_leaf_nodes=20, derive=True)
    assert model.fit(X, y).score(*new) > 0.9
    assert model.fit(X, y, splitter=Splitter(2000, groups=X[:, 0].astype(int))).get_n_leaves() == 1


@pytest.mark.parametrize("n_names", [30, 300, 1500])
@pytest.mark.parametrize("settings", [{}, {"criterion": "entropy", "class_weight": "balanced"}])
def test_random_names_cost_a_tree_next_to_nothing(n_names, settings):
    X, y = mixed_table(6000)
    X, y = np.c_[np.random.default_rng(1).integers(n_names, size=6000), X[:, :4]], y > 1.5
    model = DecisionTreeClassifier(max_leaf_nodes=12, derive=True, **settings)
    without = model.fit(X[:1500, 1:], y[:1500]).score(X[1500:, 1:], y[1500:])
    model.set_params(categorical_features=[0]).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) >= without - 0.01
