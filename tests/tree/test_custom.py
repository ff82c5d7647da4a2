"""A user's own criterion and leaf value."""

import numpy as np
import pytest
from tree_oracle import CATEGORICAL, best_split, mixed_table

import clearwood
from clearwood import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, explain
from clearwood.errors import ClearwoodWarning, ParameterError

X, TARGET = mixed_table(300)
Y = np.digitize(TARGET, [0, 1])


def gini(counts):
    return 1 - ((counts / counts.sum()) ** 2).sum()


def variance(statistics):
    weight, total, squares = statistics
    return squares / weight - (total / weight) ** 2


def gini_with_a_list(counts):
    squares = [count * count for count in counts]
    return 1 - sum(squares) / counts.sum() ** 2


def entropy(counts):
    shares = counts[counts > 0] / counts.sum()
    return -(shares * np.log2(shares)).sum()


def misclassified(counts):
    return 1 - counts.max() / counts.sum()


@pytest.mark.parametrize(
    ("make", "own", "built_in", "y"),
    [
        (DecisionTreeClassifier, gini, "gini", Y),
        (DecisionTreeClassifier, gini, "gini", np.c_[Y, TARGET > 0.5]),
        (DecisionTreeClassifier, gini_with_a_list, "gini", Y),
        (DecisionTreeClassifier, entropy, "entropy", Y),
        (ID3Classifier, gini, "gini", Y),
        (clearwood.RandomForestClassifier, gini, "gini", Y),
        (DecisionTreeRegressor, variance, "squared_error", TARGET),
    ],
)
def test_a_built_in_criterion_written_by_hand_grows_the_same_tree(make, own, built_in, y):
    first, second = (
        make(criterion=criterion, max_depth=4, random_state=0, **CATEGORICAL).fit(X, y)
        for criterion in (own, built_in)
    )
    assert (first.apply(X) == second.apply(X)).all()
    assert first.tree_.impurity == pytest.approx(second.tree_.impurity)


def test_a_new_criterion_finds_its_own_best_split_and_outlives_a_file(tmp_path):
    def errors(rows):
        return len(rows) - np.bincount(Y[list(rows)]).max()

    model = DecisionTreeClassifier(criterion=misclassified, max_depth=1).fit(X[:60], Y[:60])
    assert (model.predict(X[:60]) != Y[:60]).sum() == best_split(X, range(60), errors)[0]

    clearwood.save(model, tmp_path / "model.cw")
    loaded = clearwood.load(tmp_path / "model.cw")
    assert (loaded.predict(X) == model.predict(X)).all()
    with pytest.raises(ParameterError, match="needs your function 'misclassified'"):
        explain.split(loaded, X[:60], Y[:60])
    loaded.set_params(criterion=misclassified)
    assert explain.split(loaded, X[:60], Y[:60]).candidates[0].chosen


def uses_python_objects(counts):
    return float(len(str(object())))


def raises_on_small_nodes(counts):
    if counts.sum() < 5:
        raise ValueError("too few")
    return 1.0


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        (uses_python_objects, "'uses_python_objects' cannot be compiled"),
        (raises_on_small_nodes, "raised ValueError.*too few"),
        (lambda counts: -(counts * np.log(counts)).sum(), "returned NaN"),
        (lambda counts: counts[7], "IndexError"),
        (lambda counts: counts[7] if counts.sum() < 9 else 1.0, "IndexError"),
        (lambda counts: counts[counts > 9].min(), "raised ValueError"),
        (lambda counts: counts, "one finite number"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*It returns a purity")
def test_a_faulty_criterion_gets_a_clear_error(criterion, message):
    with pytest.raises(ParameterError, match=message):
        DecisionTreeClassifier(criterion=criterion).fit(X, Y)


@pytest.mark.parametrize("n_rows", [300, 8000])
def test_a_leaf_value_sees_the_targets_of_its_leaf(n_rows):
    X, y = mixed_table(n_rows)
    model = DecisionTreeRegressor(max_depth=5, leaf_value=lambda y, weight: np.median(y)).fit(X, y)
    leaves, predicted = model.apply(X), model.predict(X)
    for leaf in set(leaves):
        assert predicted[leaves == leaf][0] == np.median(y[leaves == leaf])


@pytest.mark.parametrize("make", [ID3Classifier, DecisionTreeClassifier])
def test_a_classifiers_leaf_value_gives_a_label_or_probabilities(make):
    X, y = [["a"], ["a"], ["a"], ["b"]], ["ill", "well", "well", "well"]
    cautious = make(leaf_value=lambda y, weight: "ill" if "ill" in y else "well").fit(X, y)
    assert cautious.predict([["a"], ["b"]]).tolist() == ["ill", "well"]
    laplace = make(leaf_value=lambda y, w: [1 + w[y == "ill"].sum(), 1 + w[y == "well"].sum()])
    assert laplace.fit(X, y).predict_proba([["a"]]).tolist() == [[0.4, 0.6]]


@pytest.mark.parametrize(
    ("leaf_value", "message"),
    [(lambda y, weight: np.nan, "returned NaN"), (lambda y: 0, "raised TypeError")],
)
def test_a_faulty_leaf_value_gets_a_clear_error(leaf_value, message):
    with pytest.raises(ParameterError, match=message):
        DecisionTreeRegressor(leaf_value=leaf_value).fit(X, TARGET)


@pytest.mark.parametrize(
    ("make", "purity", "y"),
    [
        (DecisionTreeClassifier, lambda counts: counts.max() / counts.sum(), Y),
        (DecisionTreeRegressor, lambda sums: (sums[1] / sums[0]) ** 2 - sums[2] / sums[0], TARGET),
    ],
)
def test_a_criterion_that_returns_purity_gets_a_warning(make, purity, y):
    with pytest.warns(ClearwoodWarning, match="returns a purity, but must return an impurity"):
        make(criterion=purity, max_depth=1).fit(X, y)
