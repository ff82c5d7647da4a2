"""Trees the slow and obvious way, in exact fractions. It shares no code with the engine."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np


def cost(criterion, y, weight, rows):
    """Impurity times weight. Exact, but for entropy's logarithm."""
    total = sum(Fraction(weight[row]) for row in rows)
    if criterion == "squared_error":
        mean = sum(Fraction(weight[row]) * Fraction(y[row]) for row in rows) / total
        return sum(Fraction(weight[row]) * (Fraction(y[row]) - mean) ** 2 for row in rows)
    shares = [
        sum(Fraction(weight[row]) for row in rows if y[row] == label) / total
        for label in {y[row] for row in rows}
    ]
    if criterion == "gini":
        return total * (1 - sum(share**2 for share in shares))
    return -total * math.fsum(share * math.log2(share) for share in shares)


def left_sides(column, rows, is_categorical):
    """Every set of rows that a test can send left, in the order in which ties are settled."""
    missing = [row for row in rows if math.isnan(column[row])]
    values = sorted({column[row] for row in rows if row not in missing})
    groups = [[row for row in rows if column[row] == value] for value in values]
    if is_categorical:
        groups += [missing] if missing else []
        for size in range(1, len(groups)):
            for chosen in combinations(groups, size):
                yield {row for group in chosen for row in group}
        return
    for size in range(1, len(groups) + 1):
        below = {row for group in groups[:size] for row in group}
        yield below
        if missing:
            yield below | set(missing)


def best_split(X, rows, cost_of, categorical=(), min_rows=1):
    """(cost, column, left rows) of the cheapest split; None if there is none."""
    best = None
    for feature in range(X.shape[1]):
        for left in left_sides(X[:, feature], rows, feature in categorical):
            right = set(rows) - left
            if min(len(left), len(right)) >= min_rows:
                after = cost_of(left) + cost_of(right)
                if best is None or after < best[0] - 1e-11:
                    best = (after, feature, left)
    return best


def leaf_of(tree, row, root=0):
    """Where an encoded row ends up, by the definition of each kind of test."""
    node = root
    while children := tree.children(node):
        test = tree.nodes[node]
        value = row[test["feature"]]
        if np.isnan(value):
            branch = test["missing_branch"]
        elif test["kind"] == 0:
            branch = value > test["threshold"]
        elif value < 0:
            branch = test["heaviest_branch"]
        else:
            branch = value not in tree.categories(node) if test["kind"] == 1 else value
        node = children[int(branch)]
    return node


def same_trees(first, second):
    first, second = first.tree_.state(), second.tree_.state()
    return all(np.array_equal(first[name], second[name]) for name in first)


def mixed_table(n_rows, seed=0, n_categories=12):
    """Four columns of numbers and, last, two of categories, with gaps; and a noisy target."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 6))
    X[:, 3] = np.round(X[:, 3])
    X[:, 4:] = generator.integers([3, n_categories], size=(n_rows, 2))
    y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(5 * X[:, 5]) + (X[:, 4] == 1)
    X[generator.random(X.shape) < [0.1, 0, 0, 0.1, 0, 0.1]] = np.nan
    return X, y + generator.normal(0, 0.3, n_rows)


CATEGORICAL = {"categorical_features": [4, 5]}
