"""How many leaves a tree should have: the one-standard-error rule of Breiman et al. (1984), 3.4.

A large tree is grown on all rows, and cost-complexity pruning cuts it back to a sequence of ever
smaller ones. One more tree is grown for each fold. Cutting it back at the same prices per leaf
shows how well each size does on rows that it never saw.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clearwood.base import clone
from clearwood.table.spelling import counted
from clearwood.tree.predict import climb, find_leaves
from clearwood.tree.pruning import weakest_links
from clearwood.tree.statistics import Floats
from clearwood.tree.structure import Tree
from clearwood.workflow.sample import Sample

MOST_LEAVES = 60
GROWN_LEAVES = 8 * MOST_LEAVES  # A weak split can open the way to strong ones, so look beyond it.
FEWEST_ROWS = 30  # With fewer, the standard error is so wide that one leaf would always do.
SIZE_SETTINGS = ("max_leaf_nodes", "max_nodes", "max_depth")


class _Errors(NamedTuple):
    """For each size, the sum of the held-out rows' errors, and the sum of their squares."""

    total: Floats
    squares: Floats

    def smallest_good(self, n_rows: float) -> int:
        """The last size, which is the smallest, that is within one standard error of the best."""
        best = int(self.total.argmin())
        error = math.sqrt(max(self.squares[best] - self.total[best] ** 2 / n_rows, 0))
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
    allowed = sizes <= (MOST_LEAVES if is_capped else np.inf)

    sums = np.zeros((len(alphas), 4))
    for number, (train, rows) in enumerate(sample.folds(), 1):
        progress(f"choosing its size, fold {number}")
        rival = clone(estimator).fit(train.X, train.y)
        errors = _errors_as_leaf(rival, sample.take(rows))
        sums += _Spans(rival.tree_).sum_over_leaves(errors, alphas)
    by_score, by_probabilities = _Errors(*sums[allowed, :2].T), _Errors(*sums[allowed, 2:].T)
    n_rows, sizes = len(sample), sizes.astype(int)
    chosen, judge = by_score.smallest_good(n_rows), "the best"
    # Where no leaf has a rare class in the majority, every size has the accuracy of one leaf.
    if sizes[allowed][chosen] == 1 and by_probabilities.smallest_good(n_rows) != chosen:
        chosen, judge = by_probabilities.smallest_good(n_rows), "the best probabilities"

    # The same as a new fit with this `ccp_alpha`.
    model.ccp_alpha = float(alphas[allowed][chosen])
    model.tree_ = model.tree_.pruned(spans.cut_at <= model.ccp_alpha)
    leaves = model.get_n_leaves()
    limit = f" of up to {MOST_LEAVES}" * (not allowed.all())
    choice = (
        f"Cross-validation chose {counted(leaves, 'leaf').replace('leafs', 'leaves')}{limit}: the "
        f"smallest tree within one standard error of {judge}."
    )
    if by_score.total.min() < by_score.total[-1] and (
        _Errors(*sums[:, :2].T).smallest_good(n_rows) < np.count_nonzero(~allowed)
    ):
        choice += " A larger one would do better: allow it with --set max_leaf_nodes=500."
    return model, choice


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
            return np.array([np.finfo(float).tiny])
        # Cuts that only rounding tells apart are one cut.
        cuts = cuts[np.diff(cuts, append=np.inf) > 1e-9 * cuts]
        roots = np.sqrt(cuts)
        return np.concatenate([cuts[:1] / 2, roots[:-1] * roots[1:], cuts[-1:] * 2])

    def sum_over_leaves(self, figures: Floats, alphas: Floats) -> Floats:
        """For each alpha, the sum of the nodes' figures over the leaves of the pruned tree."""
        first, last = np.searchsorted(alphas, self.start), np.searchsorted(alphas, self.end)
        ever = first < last
        steps = np.zeros((len(alphas) + 1, figures.shape[1]))
        np.add.at(steps, first[ever], figures[ever])
        np.subtract.at(steps, last[ever], figures[ever])
        return steps.cumsum(axis=0)[:-1]


def _errors_as_leaf(model: Any, held_out: Sample) -> Floats:
    """For each node, the summed errors of the rows that pass through it, were it a leaf.

    The columns are the error and its square, then the same for Brier's score of the probabilities.
    """
    tree = model.tree_
    rows = model._new_rows(held_out.X, held_out.y)
    if held_out.classifies:  # A class that the fold's tree never saw is missed at every size.
        rows = model._with_class_weights(rows.take(rows.y[:, 0] >= 0))
    y, weight = rows.y[:, 0], rows.weight
    answer, concentration = tree.value.argmax(axis=1), (tree.value**2).sum(axis=1)
    sums = np.zeros((tree.node_count, 4))
    for own, nodes in climb(tree, find_leaves(tree, rows.X)[:, 0]):
        if held_out.classifies:
            error = 1.0 * (answer[nodes] != y[own])
            brier = concentration[nodes] - 2 * tree.value[nodes, y[own]] + 1
        else:
            error = brier = (tree.value[nodes, 0] - y[own]) ** 2
        error, brier = weight[own] * error, weight[own] * brier
        for column, figure in enumerate((error, error**2, brier, brier**2)):
            sums[:, column] += np.bincount(nodes, figure, tree.node_count)
    return sums
