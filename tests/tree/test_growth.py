import numpy as np
import pytest
from tree_oracle import CATEGORICAL, mixed_table, same_trees

from clearwood import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

X, TARGET = mixed_table(400)
Y = np.digitize(TARGET, [0, 1])
each_tree = pytest.mark.parametrize("make", [ID3Classifier, C45Classifier, DecisionTreeClassifier])


def fit(make=DecisionTreeClassifier, **settings):
    return make(**{"pruning": None, **CATEGORICAL, **settings}).fit(X, Y)


@each_tree
def test_without_a_cap_every_order_of_growth_gives_one_tree(make):
    first, *others = (fit(make, growth=growth) for growth in ("depth", "breadth", "best"))
    assert all(same_trees(first, other) for other in others)


@each_tree
@pytest.mark.parametrize("growth", ["depth", "breadth", "best"])
def test_caps_hold_and_are_used(make, growth):
    widest = 2 if make is DecisionTreeClassifier else 12
    for cap in (1, 2, 3, 20, 41):
        assert cap - widest < fit(make, growth=growth, max_nodes=cap).node_count_ <= cap
    for cap in (2, 7, 30):
        assert cap - widest + 1 < fit(make, growth=growth, max_leaf_nodes=cap).get_n_leaves() <= cap


def test_under_a_cap_the_orders_differ_as_their_names_say():
    depth, breadth, best, auto = (
        fit(growth=growth, max_leaf_nodes=8) for growth in ("depth", "breadth", "best", "auto")
    )
    assert same_trees(breadth, fit(max_depth=3))
    assert depth.get_depth() > 4
    assert depth.tree_.is_leaf[2]
    assert best.tree_.gain.sum() >= breadth.tree_.gain.sum() > depth.tree_.gain.sum()
    assert same_trees(auto, best)


@each_tree
def test_limits_on_nodes_hold(make):
    assert fit(make, max_depth=3).get_depth() == 3
    tree = fit(make, min_samples_split=30).tree_
    assert tree.n_rows[~tree.is_leaf].min() >= 30
    tree = fit(make, min_samples_leaf=9).tree_
    assert tree.n_rows[tree.n_rows > 0].min() >= 9
    assert 1 < fit(make, min_impurity_decrease=0.01).node_count_ < fit(make).node_count_ / 2


def test_a_split_that_gains_nothing_opens_the_way_to_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    for make in (DecisionTreeClassifier, ID3Classifier):
        assert make().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("settings", [{}, {"max_leaf_nodes": 300}, {"max_features": 3}])
def test_threads_do_not_change_a_tree(settings):
    X, y = mixed_table(20_000, n_categories=300)
    weight = np.random.default_rng(0).random(len(y))
    one, *more = (
        DecisionTreeRegressor(n_jobs=n_jobs, random_state=0, **CATEGORICAL, **settings).fit(
            X, y, weight
        )
        for n_jobs in (1, 2, 5)
    )
    assert all(same_trees(one, other) for other in more)
    assert (np.bincount(one.apply(X)) == one.tree_.n_rows * one.tree_.is_leaf).all()


def test_the_python_loop_grows_the_tree_of_the_compiled_one():
    # Judged on its own training rows, pre-pruning lets every split of a regression tree through.
    settings = {"max_depth": 5, "min_samples_leaf": 3, **CATEGORICAL}
    compiled = DecisionTreeRegressor(**settings).fit(X, TARGET)
    stepwise = DecisionTreeRegressor(pruning="pre", **settings)
    stepwise.fit(X, TARGET, X_val=X, y_val=TARGET)
    new, _ = mixed_table(500, seed=1, n_categories=14)
    assert (stepwise.apply(new) == compiled.apply(new)).all()
    assert stepwise.predict(new) == pytest.approx(compiled.predict(new))


def test_c45_shares_rows_without_losing_weight():
    tree = fit(C45Classifier).tree_
    assert tree.weight[tree.is_leaf].sum() == pytest.approx(len(X))
    assert tree.n_rows[tree.is_leaf].sum() > len(X)
