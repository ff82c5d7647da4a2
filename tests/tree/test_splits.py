"""Every node of many small trees, against a search of all splits in exact fractions."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tree_oracle import best_split, cost

from clearwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingRegressor,
    explain,
)


@st.composite
def problems(draw):
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, n_features = draw(st.integers(2, 22)), draw(st.integers(1, 3))
    X = generator.integers(draw(st.integers(2, 6)), size=(n_rows, n_features)).astype(float)
    X[generator.random(X.shape) < draw(st.sampled_from([0, 0.25]))] = np.nan
    y = generator.integers(draw(st.integers(2, 6)), size=n_rows)
    weight = generator.choice(draw(st.sampled_from([[1.0], [0.25, 1, 3]])), n_rows)
    categorical = sorted(draw(st.sets(st.integers(0, n_features - 1))))
    return X, y.tolist(), weight, categorical, draw(st.integers(1, 3))


def rows_by_node(model, X):
    leaves, tree = model.apply(X).ravel(), model.tree_
    rows = [set(np.flatnonzero(leaves == node).tolist()) for node in range(tree.node_count)]
    for node in reversed(range(1, tree.node_count)):
        rows[tree.parent[node]] |= rows[node]
    return rows


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@given(problem=problems())
def test_cart_takes_the_best_split_at_every_node(criterion, problem):
    X, y, weight, categorical, min_rows = problem
    make = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    model = make(criterion=criterion, min_samples_leaf=min_rows, categorical_features=categorical)
    tree, cost_of = model.fit(X, y, weight).tree_, partial(cost, criterion, y, weight)
    rows = rows_by_node(model, X)
    for node, own in enumerate(rows):
        assert tree.n_rows[node] == len(own)
        assert tree.impurity[node] * tree.weight[node] == pytest.approx(float(cost_of(own)))
        best = best_split(X, own, cost_of, categorical, min_rows) if cost_of(own) else None
        assert tree.is_leaf[node] == (best is None)
        if best:
            left, right = (rows[child] for child in tree.children(node))
            assert float(cost_of(left) + cost_of(right)) == pytest.approx(float(best[0]))
            assert tree.feature[node] == best[1]
            assert best[1] in categorical or left == best[2]
            first = explain.split(model, X, y, node, weight).candidates[0]
            assert first.chosen
            assert first.impurity_after * tree.weight[node] == pytest.approx(float(best[0]))


@given(problems(), st.sampled_from([0, 2]), st.sampled_from([0, 0.5]))
def test_boosting_takes_the_split_of_highest_regularised_gain(problem, l2, l1):
    X, y, weight, _, min_rows = problem
    model = GradientBoostingRegressor(
        n_estimators=1, learning_rate=1.0, min_samples_leaf=min_rows, max_leaf_nodes=None,
        l1_regularization=l1, l2_regularization=l2, max_features=1.0, subsample=1.0,
        min_split_gain=1e-9,
    ).fit(X, y, weight)  # fmt: skip
    gradient = weight * (np.average(y, weights=weight) - y)

    def sums(own):
        total = gradient[list(own)].sum()
        return np.sign(total) * max(abs(total) - l1, 0), weight[list(own)].sum() + l2

    def cost_of(own):
        return -(sums(own)[0] ** 2) / (2 * sums(own)[1])

    rows, tree = rows_by_node(model, X), model.tree_
    for node, own in enumerate(rows):
        assert tree.value[node, 0] == pytest.approx(-sums(own)[0] / sums(own)[1], abs=1e-9)
        best = best_split(X, own, cost_of, min_rows=min_rows)
        gain = cost_of(own) - best[0] if best else 0
        assert tree.is_leaf[node] == (gain <= 1e-9)
        assert tree.gain[node] == pytest.approx(max(gain, 0), abs=1e-8)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_ordering_twelve_categories_finds_the_best_of_all_subsets(n_classes):
    generator = np.random.default_rng(n_classes)
    X, y = np.arange(36.0)[:, None] % 12, generator.integers(n_classes or 9, size=36).tolist()
    make = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    model = make(max_depth=1, categorical_features=[0]).fit(X, y)
    cost_of = partial(cost, model.criterion, y, [1] * 36)
    after = sum(map(cost_of, rows_by_node(model, X)[1:]))
    assert after == best_split(X, range(36), cost_of, [0])[0]


def test_many_categories_and_classes_try_the_ordering_of_each_class():
    X = np.arange(300.0)[:, None] % 30
    y = np.select([X[:, 0] % 2 == 0, X[:, 0] % 4 == 1], [2, 1])
    model = DecisionTreeClassifier(categorical_features=[0]).fit(X, y)
    assert model.get_n_leaves() == 3
    assert model.tree_.n_rows[1:3].tolist() == [150, 150]


def test_a_long_column_is_scanned_to_its_end():
    X = np.arange(2000.0)[:, None]
    for cut in (1, 255, 256, 257, 512, 1999):
        assert DecisionTreeClassifier().fit(X, X[:, 0] >= cut).tree_.threshold[0] == cut - 0.5
