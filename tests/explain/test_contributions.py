from itertools import combinations
from math import comb

import numpy as np
import polars as pl
import pytest

import clearwood
from clearwood import DecisionTreeClassifier, DecisionTreeRegressor, explain
from clearwood.errors import NotFittedError, ParameterError
from clearwood.tree.tree import MULTIWAY, THRESHOLD


def table(n_rows, seed, colours=("red", "green", "blue", "grey")):
    generator = np.random.default_rng(seed)
    a, b, c = generator.normal(size=(3, n_rows))
    colour = generator.choice(colours, n_rows)
    X = pl.DataFrame(
        {
            "a": np.where(generator.random(n_rows) < 0.1, np.nan, a),
            "b": b,
            "colour": np.where(generator.random(n_rows) < 0.1, "", colour),
            "large": c > 0.5,
        }
    )
    return X, a * b + (colour == "red") + (c > 0.5) * a + generator.normal(0, 0.3, n_rows)


X, NUMBER = table(150, 0)
NEW, _ = table(12, 1, ("red", "green", "pink"))
TWO, THREE = NUMBER > 0.3, np.digitize(NUMBER, [-0.3, 0.8])
SMALL = {"n_estimators": 4, "random_state": 0}
TREE_MODELS = [
    ("DecisionTreeRegressor", {}, NUMBER),
    ("DecisionTreeRegressor", {"max_depth": 4}, np.column_stack([NUMBER, THREE])),
    ("DecisionTreeClassifier", {"class_weight": "balanced"}, THREE),
    ("DecisionTreeClassifier", {"max_depth": 4}, np.column_stack([TWO, THREE])),
    ("ID3Classifier", {}, THREE),
    ("C45Classifier", {}, TWO),
    ("RandomForestClassifier", SMALL, THREE),
    ("RandomForestRegressor", SMALL, NUMBER),
    ("GradientBoostingRegressor", SMALL, NUMBER),
    ("GradientBoostingRegressor", SMALL | {"loss": "poisson"}, THREE),
    ("GradientBoostingClassifier", SMALL, TWO),
    ("GradientBoostingClassifier", SMALL, THREE),
]


def raw_prediction(model, X):
    if hasattr(model, "_raw"):
        return model._raw(X).reshape(len(X), -1)
    answers = getattr(model, "predict_proba", model.predict)(X)
    return np.hstack(answers) if isinstance(answers, list) else answers.reshape(len(X), -1)


def knowing(tree, node, row, known):
    """A tree's value if only some columns are known: Algorithm 1 of Lundberg et al. (2020)."""
    children, test = tree.children(node), tree.nodes[node]
    if not children:
        return tree.value[node]
    if test["feature"] not in known:
        parts = (tree.weight[child] * knowing(tree, child, row, known) for child in children)
        return sum(parts) / tree.weight[node]
    cell = row[test["feature"]]
    if np.isnan(cell):
        branch = test["missing_branch"]
    elif test["kind"] == THRESHOLD:
        branch = cell > test["threshold"]
    elif cell < 0:
        branch = test["heaviest_branch"]
    else:
        branch = cell if test["kind"] == MULTIWAY else cell not in tree.categories(node)
    return knowing(tree, children[int(branch)], row, known)


def brute_force(model, row):
    tree, n = model.tree_, len(row)
    games = {}
    for known in (
        frozenset(each) for size in range(n + 1) for each in combinations(range(n), size)
    ):
        each = np.array([knowing(tree, root, row, known) for root in tree.roots])
        if hasattr(model, "baseline_"):
            games[known] = each.reshape(-1, len(model.baseline_)).sum(axis=0)
        else:
            games[known] = each.mean(axis=0)
    return np.array(
        [
            sum(
                (games[known | {column}] - worth) / (n * comb(n - 1, len(known)))
                for known, worth in games.items()
                if column not in known
            )
            for column in range(n)
        ]
    )


@pytest.mark.parametrize(("name", "settings", "y"), TREE_MODELS)
def test_trees_give_brute_force_shapley_values_that_sum_to_the_prediction(name, settings, y):
    model = getattr(clearwood, name)(**settings).fit(X, y)
    found = explain.contributions(model, NEW)
    raw = found.raw_prediction.reshape(len(NEW), -1)
    np.testing.assert_allclose(raw, raw_prediction(model, NEW), atol=1e-12)
    assert len(found.scores) == raw.shape[1]

    expected = np.array([brute_force(model, row) for row in model.encode(NEW)])
    if expected.shape[2] > raw.shape[1]:
        expected = np.delete(expected, 2, axis=2)  # The first output has no third class.
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(np.atleast_3d(found.values), expected, atol=1e-12)


def test_a_row_in_an_empty_branch_is_explained_too():
    X = [["a", "p"], ["a", "q"], ["b", "r"], ["b", "p"], ["b", "q"], ["b", "q"]]
    model = clearwood.ID3Classifier().fit(X, [0, 1, 0, 0, 0, 0])
    row = [["a", "r"]]
    assert model.tree_.n_rows[model.apply(row)[0]] == 0
    found = explain.contributions(model, row)
    np.testing.assert_allclose(found.values[0], brute_force(model, model.encode(row)[0]))


def test_the_and_of_two_columns_credits_both_equally():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    found = explain.contributions(DecisionTreeRegressor().fit(X, [0, 0, 0, 80]), [[1, 1]])
    assert found.expected_value == 20
    np.testing.assert_allclose(np.asarray(found), [[30, 30]])


def test_the_tree_of_depth_1499_needs_no_recursion():
    x = np.arange(1500.0)[:, None]
    model = DecisionTreeClassifier().fit(x, np.arange(1500) % 2)
    assert model.get_depth() == 1499
    found = explain.contributions(model, x)
    np.testing.assert_allclose(found.values[:, 0], model.predict_proba(x) - 0.5, atol=1e-10)


def test_a_path_over_200_columns_loses_no_digits():
    X, y = np.eye(200), np.arange(200.0) ** 2
    model = DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() == 199
    np.testing.assert_allclose(
        explain.contributions(model, X[::9]).raw_prediction, y[::9], atol=1e-7
    )


def test_values_do_not_depend_on_threads_or_on_the_other_rows():
    X, y = table(3000, 2)
    model = clearwood.RandomForestRegressor(n_estimators=5, random_state=0, n_jobs=2).fit(X, y)
    assert model.node_count_ > 2**13
    found = explain.contributions(model, X[:300])
    np.testing.assert_allclose(found.raw_prediction, model.predict(X[:300]), atol=1e-12)
    alone = explain.contributions(model.set_params(n_jobs=1), X[290:293])
    assert np.array_equal(alone.values, found.values[290:293])


def test_a_single_leaf_and_no_rows():
    model = DecisionTreeRegressor().fit(X, np.full(len(X), 7.0))
    found = explain.contributions(model, NEW)
    assert found.expected_value == 7 and not found.values.any()
    assert explain.contributions(model.fit(X, NUMBER), NEW[:0]).values.shape == (0, 4)


@pytest.mark.parametrize(
    ("name", "y"),
    [("LinearRegression", NUMBER), ("LogisticRegression", TWO), ("LogisticRegression", THREE)],
)
def test_a_linear_model_credits_a_number_with_its_distance_from_the_mean(name, y):
    model = getattr(clearwood, name)().fit(X, y)
    found = explain.contributions(model, NEW)
    np.testing.assert_allclose(found.raw_prediction, model._raw(NEW), atol=1e-12)
    by_hand = np.multiply.outer(NEW["b"].to_numpy() - X["b"].mean(), model.coefficients_["b"])
    np.testing.assert_allclose(found.values[:, 1], by_hand, atol=1e-12)


def test_a_row_is_described_in_the_users_terms_for_the_class_that_wins():
    X = pl.DataFrame({"size": [1, 2, 8, 9], "colour": ["red"] * 4})
    model = DecisionTreeClassifier().fit(X, pl.Series("ripe", ["no", "no", "no", "yes"]))
    assert explain.contributions(model, X).describe(3).splitlines() == [
        "Contributions to the probability of ripe = yes",
        "Expected value     0.2500",
        "  size = 9        +0.7500",
        "  1 other column  +0.0000",
        "This row           1.0000",
    ]
    with pytest.raises(ParameterError, match="row"):
        explain.contributions(model, X).describe(4)


def test_other_models_are_pointed_to_permutation_importance():
    with pytest.raises(ParameterError, match="permutation_importance"):
        explain.contributions(clearwood.KMeans(2).fit(X), X)
    with pytest.raises(NotFittedError):
        explain.contributions(DecisionTreeRegressor(), X)
