import numpy as np
import pytest
from tree_oracle import CATEGORICAL, leaf_of, mixed_table

import clearwood
from clearwood import DecisionTreeClassifier, export
from clearwood._text import display_width
from clearwood.tree.predict import add_values, find_leaves
from clearwood.tree.tree import concatenate

MODELS = [
    clearwood.ID3Classifier(),
    DecisionTreeClassifier(),
    clearwood.RandomForestClassifier(n_estimators=7),
    clearwood.GradientBoostingClassifier(n_estimators=4, min_samples_leaf=2),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("n_categories", [0, 9, 400])
def test_rows_reach_the_leaves_that_the_tests_define_in_batches_of_any_size(model, n_categories):
    X, y = mixed_table(1500, n_categories=n_categories or 5)
    model.set_params(categorical_features=[4, 5] if n_categories else None, random_state=0)
    tree = model.fit(X, np.digitize(y, [0, 1])).tree_
    new = model.encode(mixed_table(600, seed=1, n_categories=n_categories + 3)[0]).copy()
    thresholds = tree.threshold[(tree.feature == 0) & np.isfinite(tree.threshold)][:100]
    new[: len(thresholds), 0] = thresholds
    expected = np.array([[leaf_of(tree, row, root) for root in tree.roots] for row in new])

    for size in (0, 1, 2, 31, 32, 100, 256, 257, 600):
        assert (find_leaves(tree, new[:size]) == expected[:size]).all()
        sums = np.zeros((size, tree.value.shape[1]))
        add_values(tree, new[:size], sums)
        assert sums == pytest.approx(tree.value[expected[:size]].sum(axis=1))
    assert (find_leaves(tree, np.tile(new, (50, 1)), n_jobs=3) == np.tile(expected, (50, 1))).all()


def walked(tree, X):
    """The leaves, from batches too small for a sweep. The test above checks those."""
    return np.vstack([find_leaves(tree, X[row : row + 200]) for row in range(0, len(X), 200)])


@pytest.mark.parametrize(
    ("model", "is_whole"),
    [
        (clearwood.RandomForestRegressor(n_estimators=40), False),
        (clearwood.RandomForestRegressor(n_estimators=40, max_leaf_nodes=256), True),
        (clearwood.RandomForestClassifier(n_estimators=20, max_depth=5), True),
        (clearwood.GradientBoostingClassifier(n_estimators=9, min_samples_leaf=2), True),
    ],
    ids=["deep", "256 leaves", "shares", "three classes"],
)
@pytest.mark.parametrize("n_categories", [0, 9, 400])
def test_a_sweep_gives_the_very_sums_of_walking(model, is_whole, n_categories):
    X, y = mixed_table(1500, n_categories=n_categories or 5)
    model.set_params(categorical_features=[4, 5] if n_categories else None, random_state=0)
    tree = model.fit(X, y if model.task == "regression" else np.digitize(y, [0, 1])).tree_
    new = model.encode(mixed_table(1300, seed=1, n_categories=n_categories + 3)[0]).copy()
    thresholds = tree.threshold[(tree.feature == 0) & np.isfinite(tree.threshold)][:300]
    new[: 2 * len(thresholds), 0] = np.append(thresholds, np.nextafter(thresholds, np.inf))
    leaves, width = walked(tree, new), tree.value.shape[1]
    expected = np.zeros((len(new), 3 if model.task == "classification" else 1))
    for number, own in enumerate(leaves.T):
        expected[:, number * width % expected.shape[1] :][:, :width] += tree.value[own]

    assert (find_leaves(tree, new, n_jobs=2) == leaves).all()
    assert vars(tree)["tops"].is_whole == is_whole
    sums = np.zeros_like(expected)
    add_values(tree, new, sums, n_jobs=2)
    assert (sums == expected).all()


def test_a_sweep_takes_chains_longer_than_a_byte_counts_and_trees_of_one_leaf():
    X = np.arange(600.0)[:, None]
    chain = DecisionTreeClassifier().fit(X, np.arange(600) % 2).tree_
    leaf = DecisionTreeClassifier(min_samples_leaf=400).fit(X, np.arange(600) % 2).tree_
    assert chain.depth.max() > 256
    for tree in concatenate([chain, leaf] * 25), concatenate([leaf] * 50):
        assert (find_leaves(tree, X) == walked(tree, X)).all() and "tops" in vars(tree)


def test_a_subset_of_very_high_codes_is_looked_up_in_its_list():
    X = np.arange(70_000.0).repeat(2)[:, None]
    y = np.isin(X[:, 0], [3, 69_990])
    model = DecisionTreeClassifier(categorical_features=[0]).fit(X, y)
    assert not model.tree_.routes.packed["is_packed"][0]
    assert (model.predict(X) == y).all()


def test_a_decision_path_runs_from_the_root_to_the_leaf():
    X, y = mixed_table(200)
    model = clearwood.ID3Classifier(**CATEGORICAL).fit(X, y > 0)
    paths = model.decision_path(X)
    assert (paths.toarray().sum(axis=0) == model.tree_.n_rows).all()
    for path, leaf in zip(paths, model.apply(X), strict=True):
        assert (path[-1], model.tree_.parent[path].tolist()) == (leaf, [-1, *path[:-1]])


def test_a_printed_condition_leaves_out_what_is_ruled_out_above_it():
    X = [[name] for name in "abbcccddddeeeee"]
    model = clearwood.DecisionTreeRegressor().fit(X, [100] * 3 + [20] * 3 + [1] * 4 + [0] * 5)
    lines = [
        line.split("→")[0].split("x0 ")[-1].strip()
        for line in str(export.to_text(model)).split("\n")
    ]
    assert lines[-6:] == ["in {a, b}", "not in {a, b}", "= c", "!= c", "= d", "= e"]


def test_chinese_takes_two_columns_and_an_accent_none():
    assert [display_width(text) for text in ("ab", "纹理", "e\u0301")] == [2, 4, 1]
