from itertools import product

import numpy as np
import pytest
from scipy.stats import beta
from sklearn import tree as peer
from tree_oracle import mixed_table

from clearwood import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from clearwood.errors import ParameterError
from clearwood.tree.pruning import pessimistic_errors


def test_the_cost_complexity_path_is_scikit_learns():
    generator = np.random.default_rng(0)
    X, y = generator.random((200, 3), np.float32), generator.normal(size=200)
    ours, theirs = (
        make(min_samples_leaf=4).cost_complexity_pruning_path(X, y)
        for make in (DecisionTreeRegressor, peer.DecisionTreeRegressor)
    )
    assert ours.ccp_alphas == pytest.approx(theirs.ccp_alphas)
    assert ours.impurities == pytest.approx(theirs.impurities)
    for alpha, impurity in zip(*ours, strict=True):
        model = DecisionTreeRegressor(min_samples_leaf=4, ccp_alpha=alpha).fit(X, y)
        assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(impurity)


@pytest.mark.parametrize("seed", range(4))
def test_reduced_error_pruning_finds_the_smallest_best_of_all_subtrees(seed):
    (X, y), (X_val, y_val) = mixed_table(60, seed), mixed_table(40, seed + 10)
    full = DecisionTreeClassifier(max_leaf_nodes=9).fit(X, y > 0)
    tree, outcomes = full.tree_, []
    for cuts in product([False, True], repeat=8):
        collapse = tree.is_leaf
        collapse[~tree.is_leaf] = cuts
        full.tree_ = tree.pruned(collapse)
        outcomes.append(((full.predict(X_val) != (y_val > 0)).sum(), full.node_count_))
    model = DecisionTreeClassifier(max_leaf_nodes=9, pruning="reduced_error")
    model.fit(X, y > 0, X_val=X_val, y_val=y_val > 0)
    assert ((model.predict(X_val) != (y_val > 0)).sum(), model.node_count_) == min(outcomes)


def test_error_based_pruning_follows_quinlans_example():
    # Quinlan (1993), section 4.2: leaves of 6, 9 and 1 rows are expected to err 3.273 times.
    X, y = [["n"]] * 6 + [["y"]] * 9 + [["u"]], [0] * 15 + [1]
    expected = pessimistic_errors(C45Classifier(pruning=None).fit(X, y).tree_, 0.25)
    assert expected[1:].sum() == pytest.approx(3.273, abs=0.01)
    assert expected[0] == pytest.approx(16 * beta.ppf(0.75, 2, 15), abs=0.1)
    assert C45Classifier().fit(X, y).node_count_ == 1


def test_validation_rows_and_their_pruning_go_together():
    X, y = [[1], [2]], [0, 1]
    with pytest.raises(ParameterError, match="needs validation rows"):
        DecisionTreeClassifier(pruning="pre").fit(X, y)
    with pytest.raises(ParameterError, match="go together"):
        DecisionTreeClassifier().fit(X, y, X_val=X, y_val=y)
