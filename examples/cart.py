"""CART splits in two, for classes and for numbers. Its steps approximate a plane badly."""

from sklearn import tree

from clearwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    LinearRegression,
    datasets,
    debug,
)
from clearwood.metrics import mean_squared_error

X, y = datasets.make_moons(n_samples=500, noise=0.2, seed=0)
settings = {"max_depth": 4, "min_samples_leaf": 10, "random_state": 0}
result = debug.compare(
    DecisionTreeClassifier(**settings), tree.DecisionTreeClassifier(**settings), X, y
)
print(result)
assert result.agreement == 1

X, y, _ = datasets.make_linear_regression(n_samples=300, n_features=4, noise=0.3, seed=0)
errors = []
for model in (
    DecisionTreeRegressor(max_depth=5),
    tree.DecisionTreeRegressor(max_depth=5, random_state=0),
    LinearRegression(),
):
    errors.append(mean_squared_error(y[240:], model.fit(X[:240], y[:240]).predict(X[240:])))
ours, theirs, line = errors
print(f"Test MSE: our tree {ours:.3f}, scikit-learn's {theirs:.3f}, a linear model {line:.3f}")
assert abs(ours - theirs) < 0.1  # They break ties between columns differently.
assert line < ours / 5
