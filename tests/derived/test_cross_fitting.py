import numpy as np
import polars as pl
import pytest

from clearwood import GradientBoostingRegressor, LinearRegression, RandomForestClassifier
from clearwood.derived.folds import cross_folds
from clearwood.derived.learn_statistics import learn_statistics, shrunk_effects
from clearwood.derived.learn_text import learn_scores
from clearwood.derived.target import Target
from clearwood.splitting import Splitter
from clearwood.table.encode import Source, learn_schema

N = 1600
GROUPS, TIMES = np.arange(N) % 40, np.random.default_rng(0).integers(200, size=N).astype(float)
SPLITTERS = {
    "random": Splitter(N),
    "groups": Splitter(N, GROUPS),
    "times": Splitter(N, times=TIMES),
    "both": Splitter(N, GROUPS, TIMES),
}


@pytest.mark.parametrize("name", SPLITTERS)
def test_folds_respect_groups_and_time_and_reach_nearly_every_row(name):
    splitter = SPLITTERS[name]
    folds = cross_folds(splitter, 5)
    tested = np.concatenate([test for _, test in folds])
    assert len(set(tested)) == len(tested) > 0.95 * N
    for train, test in folds:
        assert not set(train) & set(test)
        assert splitter.groups is None or not set(GROUPS[train]) & set(GROUPS[test])
        assert splitter.times is None or TIMES[train].max() < TIMES[test].min()


def test_rows_that_cannot_be_split_have_no_folds():
    assert cross_folds(Splitter(5, np.zeros(5, int)), 5) == []
    assert cross_folds(Splitter(5, times=np.zeros(5)), 5) == []


@pytest.mark.parametrize("name", SPLITTERS)
def test_no_target_of_the_row_itself_its_group_or_its_future_reaches_its_value(name, orders):
    (X, y), splitter = orders, SPLITTERS[name]
    schema, matrix = learn_schema(Source(X), texts={3: X["review"]})

    def values(y):
        target = Target(y[:, None].copy(), ("y",), False, False, np.ones(N), splitter)
        others = [np.digitize(matrix[:, 0], [-1, 0, 1])]
        ((_, effects),) = learn_statistics({2: matrix[:, 2]}, schema.columns, target, others)
        ((_, scores),) = learn_scores({3: X["review"]}, schema.columns, target, others)
        return np.hstack([effects, scores])

    row = int(np.flatnonzero(TIMES == 190)[0])
    changed = np.arange(N) == row
    if splitter.groups is not None:
        changed |= GROUPS[row] == GROUPS
    if splitter.times is not None:
        changed |= TIMES[row] <= TIMES
    before, after = values(y), values(y + 0.5 * changed)
    np.testing.assert_array_equal(before[row], after[row])
    assert before[row].all()
    assert splitter.times is not None or (before != after).any()


def test_effects_are_shrunk_by_the_true_ratio_of_the_variances():
    generator = np.random.default_rng(0)
    places = np.repeat(np.arange(5000), 4)
    y = generator.normal(0, 1, 5000)[places] + generator.normal(0, 2, len(places))
    effects = shrunk_effects(places, y[:, None], np.ones(len(y)), 5001)[:, 0]
    means = y.reshape(-1, 4).mean(axis=1) - y.mean()
    np.testing.assert_allclose(effects[:-1], means * 4 / (4 + 2**2 / 1), rtol=0.05)
    assert effects[-1] == 0


def test_statistics_replace_the_names_and_an_unseen_name_is_neutral(orders):
    X, y = orders[0].select("size", "shop"), orders[1]
    model = GradientBoostingRegressor(derive=True, n_estimators=20).fit(X, y)
    names = [column.name for column in model.schema_.features]
    assert names == ["size", "shop", "effect of shop on y", "count of shop"]
    assert 1 not in model.tree_.feature and model.feature_importances_[1] > 0.1
    rows = model.encode([[0.0, "shop 7"], [0.0, "new"], [0.0, None]])
    assert rows[0, 3] == (X["shop"] == "shop 7").sum() and not rows[1:, 2:].any()


def test_an_effect_is_not_blurred_by_a_far_stronger_column():
    generator = np.random.default_rng(0)
    shop, large, effect = generator.integers(50, size=N), generator.random(N) < 0.5, np.arange(50)
    X = pl.DataFrame({"shop": [f"{each:02}" for each in shop], "large": large})
    model = GradientBoostingRegressor(derive=True, n_estimators=1).fit(
        X, 200 * large + effect[shop]
    )
    found = model.schema_.derived[0].values[:50, 0]
    np.testing.assert_allclose(found, effect - effect[shop].mean(), atol=0.5)


def test_a_few_common_names_count_among_thousands_of_rare_ones():
    generator = np.random.default_rng(0)
    name = np.where(np.arange(8000) < 400, np.arange(8000) % 2, generator.integers(2, 5000, 8000))
    X, y = pl.DataFrame({"job": name.astype(str)}), generator.normal(size=8000) + (name == 0) / 2
    assert LinearRegression(derive=True).learn_columns(X, y).X.any()


def test_names_stay_where_there_are_more_classes_than_effects():
    y = np.arange(600) % 20
    model = RandomForestClassifier(n_estimators=10, derive=True, random_state=0)
    X = [[f"name {each}"] for each in y]
    assert model.fit(X, y).score(X, y) == 1
