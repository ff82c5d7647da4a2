"""How mixed a set of labels is, and how much a split unmixes it. Entropy is in bits."""

from typing import Any

import numpy as np

from clearwood.metrics.inputs import Array, groups, shares


def entropy(y: Any, sample_weight: Any = None) -> float:
    """-sum(p log₂ p) over the shares p of the classes in y."""
    classes = groups(y, "y")
    return _entropy(classes, shares(sample_weight, y=classes))


def gini(y: Any, sample_weight: Any = None) -> float:
    """1 - sum(p²): the chance that two rows drawn at random differ in class."""
    classes = groups(y, "y")
    totals = np.bincount(classes, shares(sample_weight, y=classes))
    return float(1 - np.sum((totals / totals.sum()) ** 2))


def information_gain(y: Any, branches: Any, sample_weight: Any = None) -> float:
    """The entropy of y, less what is left within the branches (Quinlan 1986).

    `branches` says where each row goes: a column of categories, or a test such as `x <= 3`.
    """
    classes, branch = groups(y, "y"), groups(branches, "branches")
    share = shares(sample_weight, y=classes, branches=branch)
    both = np.unique(branch * (classes.max() + 1) + classes, return_inverse=True)[1]
    # The entropy left is H(y | branch) = H(y, branch) - H(branch).
    left = _entropy(both, share) - _entropy(branch, share)
    return max(0.0, _entropy(classes, share) - left)


def _entropy(codes: Array, share: Array) -> float:
    totals = np.bincount(codes, share)
    probability = totals[totals > 0] / totals.sum()
    return float(probability @ np.log2(1 / probability))
