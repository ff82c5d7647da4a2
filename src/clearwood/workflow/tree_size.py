"""How many leaves a tree should have: the one-standard-error rule of Breiman et al. (1984), 3.4.

A large tree is grown on all rows, and cost-complexity pruning cuts it back to a sequence of ever
smaller ones. One more tree is grown for each fold. Cutting it back at the same prices per leaf
shows how well each size does on rows that it never saw.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from clearwood._types import Floats
from clearwood.base import clone
from clearwood.tree.predict import climb, find_leaves
from clearwood.tree.pruning import weakest_links
from clearwood.tree.tree import Tree
from clearwood.workflow.sample import Sample

MOST_LEAVES = 60
GROWN_LEAVES = 8 * MOST_LEAVES  # A weak split can open the way to strong ones, so look beyond it.
FEWEST_ROWS = 30  # With fewer, the standard error is so wide that one leaf would always do.
SIZE_SETTINGS = ("max_leaf_nodes", "max_nodes", "max_depth")


class _Errors(NamedTuple):
    """For each size, the sum of the held-out rows' errors, and the sum of their squares."""

    total: Floats
    squares: Floats
    n_rows: int

    def smallest_good(self, first: int) -> int:
        """Of the sizes from `first` on, the last within one standard error of their best."""
        best = first + int(self.total[first:].argmin())
        error = math.sqrt(max(self.squares[best] - self.total[best] ** 2 / self.n_rows, 0))
        rounding = 1e-12 * self.total.max()
        return int(np.flatnonzero(self.total <= self.total[best] + error + rounding)[-1])


def fit_sized(
    estimator: Any, sample: Sample, is_capped: bool, progress: Callable[[str], None]
) -> tuple[Any, str]:
    """A fitted tree of the right size, and how that was chosen."""
    if len(sample.originals) < FEWEST_ROWS:
        choice = "So few rows cannot tell one size of tree from another, so it is not pruned."
        return clone(estimator).fit(sample.X, sample.y), choice
    if is_capped:
        estimator = clone(estimator, max_leaf_nodes=GROWN_LEAVES)
    progress("growing a large tree")
    model = clone(estimator).fit(sample.X, sample.y)
    spans = _Spans(model.tree_)
    alphas = spans.one_alpha_for_each_size()
    sizes = spans.sum_over_leaves(np.ones((model.node_count_, 1)), alphas)[:, 0].round()
    sums = _cross_validate(model, sample, alphas, progress)
    by_score = _Errors(sums[:, 0], sums[:, 1], len(sample))
    by_probabilities = _Errors(sums[:, 2], sums[:, 3], len(sample))

    first = int(np.count_nonzero(sizes > MOST_LEAVES)) if is_capped else 0
    chosen, judge = by_score.smallest_good(first), "the best"
    # Where no leaf has a rare class in the majority, every size has the accuracy of one leaf.
    if sizes[chosen] == 1 and (finer := by_probabilities.smallest_good(first)) != chosen:
        chosen, judge = finer, "the best probabilities"
    model.ccp_alpha = float(alphas[chosen])  # With this, a new fit gives the same tree.
    model.tree_ = model.tree_.pruned(spans.cut_at <= model.ccp_alpha)

    leaves = "a single leaf" if sizes[chosen] == 1 else f"{sizes[chosen]:,.0f} leaves"
    choice = (
        f"Cross-validation chose {leaves}: the smallest tree within one standard error of {judge}."
    )
    if by_score.smallest_good(0) < first:
        choice += (
            f" The limit is {MOST_LEAVES} leaves, and more would score higher: allow them with "
            "--set max_leaf_nodes=500."
        )
    return model, choice


def _cross_validate(
    model: Any, sample: Sample, alphas: Floats, progress: Callable[[str], None]
) -> Floats:
    """For each alpha, the errors of `_errors_as_leaf`, summed over the leaves of all folds."""
    X, y = model.encode(sample.X), sample.y.to_numpy()
    unit = 1 if sample.classifies else np.ptp(y) or 1  # It keeps fourth powers from overflowing.
    sums = np.zeros((len(alphas), 4))
    for number, (train, test) in enumerate(sample.folds(), 1):
        progress(f"choosing its size, fold {number}")
        rival = clone(model, categorical_features=model.schema_.is_categorical)
        rival.fit(X[train], y[train])
        errors = _errors_as_leaf(rival, X[test], y[test], unit)
        sums += _Spans(rival.tree_).sum_over_leaves(errors, alphas)
    return sums


class _Spans:
    """For each node of a tree, the prices per leaf at which pruning leaves it as a leaf."""

    def __init__(self, tree: Tree) -> None:
        self.cut_at = weakest_links(tree)[0]
        self.start = np.where(tree.is_leaf, -np.inf, self.cut_at)
        self.end = np.full(tree.node_count, np.inf)  # Where an ancestor is cut back.
        for level in list(tree.levels())[1:]:
            parents = tree.parent[level]
            self.end[level] = np.minimum(self.end[parents], self.cut_at[parents])

    def one_alpha_for_each_size(self) -> Floats:
        """Rising prices: the geometric mean of each two cuts, and one that leaves only the root."""
        cuts = np.unique(self.cut_at[np.isfinite(self.cut_at) & (self.cut_at > 0)])
        if not len(cuts):
            return np.ones(1)  # No split gains anything, so any price will do.
        # Cuts that only rounding tells apart are one cut.
        cuts = cuts[np.diff(cuts, append=np.inf) > 1e-9 * cuts]
        bounds = [cuts[0] / 4, *cuts.tolist(), cuts[-1] * 4]
        return np.array([_round_between(low, high) for low, high in pairwise(bounds)])

    def sum_over_leaves(self, figures: Floats, alphas: Floats) -> Floats:
        """For each alpha, the sum of the nodes' figures over the leaves of the pruned tree."""
        first, last = np.searchsorted(alphas, self.start), np.searchsorted(alphas, self.end)
        ever = first < last
        steps = np.zeros((len(alphas) + 1, figures.shape[1]))
        np.add.at(steps, first[ever], figures[ever])
        np.subtract.at(steps, last[ever], figures[ever])
        return steps.cumsum(axis=0)[:-1]


def _round_between(low: float, high: float) -> float:
    """The geometric mean, in the fewest digits from two that keep it well between the bounds."""
    middle, slack = math.sqrt(low) * math.sqrt(high), (high / low) ** 0.1
    short = (float(f"{middle:.{digits}g}") for digits in range(2, 17))
    return next((value for value in short if low * slack < value < high / slack), middle)


def _errors_as_leaf(model: Any, X: Floats, labels: Any, unit: float) -> Floats:
    """For each node, the summed errors of the rows that pass through it, were it a leaf.

    The columns are the error and its square, then the same for Brier's score of the probabilities.
    """
    tree, classifies = model.tree_, model.task == "classification"
    rows = model._new_rows(X, labels)
    if classifies:
        rows = rows.take(rows.y[:, 0] >= 0)  # A class that this tree never saw fails at every size.
        rows = model._with_class_weights(rows) if len(rows.y) else rows
    y, weight = rows.y[:, 0], rows.weight
    answer, concentration = tree.value.argmax(axis=1), (tree.value**2).sum(axis=1)
    sums = np.zeros((tree.node_count, 4))
    for own, nodes in climb(tree, find_leaves(tree, rows.X)[:, 0]):
        if classifies:
            error = 1.0 * (answer[nodes] != y[own])
            brier = concentration[nodes] - 2 * tree.value[nodes, y[own]] + 1
        else:
            error = brier = ((tree.value[nodes, 0] - y[own]) / unit) ** 2
        error, brier = weight[own] * error, weight[own] * brier
        for column, figure in enumerate((error, error**2, brier, brier**2)):
            sums[:, column] += np.bincount(nodes, figure, tree.node_count)
    return sums
