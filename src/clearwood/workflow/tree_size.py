"""How many leaves a tree should have, and how far their values should be shrunk.

A large tree is grown on all rows, and cost-complexity pruning cuts it back to a sequence of ever
smaller ones. One more tree is grown for each fold. Cutting it back at the same prices per leaf
shows how well each size does on rows that it never saw (Breiman et al. 1984, 3.4). Shrinkage
changes no split, so it takes no further fits either.
"""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.base import Encoded, clone
from clearwood.metrics.answers import Answers, positions
from clearwood.metrics.registry import Metric
from clearwood.metrics.uncertainty import gain, units_of
from clearwood.splitting import Split
from clearwood.tree.pruning import shrink, weakest_links
from clearwood.tree.tree import Tree
from clearwood.workflow.sample import N_FOLDS, Sample

MOST_LEAVES = 60
GROWN_LEAVES = 4 * MOST_LEAVES  # A weak split can open the way to strong ones, so look beyond it.
FEWEST_ROWS = 30  # With fewer, the standard error is so wide that one leaf would always do.
SIZE_SETTINGS = ("max_leaf_nodes", "max_nodes", "max_depth")
SHRINKAGES = (1, 3, 10, 30, 100, 300, 1000, 3000)
MOST_VALUES_JUDGED = 1_000_000  # Held-out rows times classes.
MOST_ROWS_JUDGED = 100_000
MOST_ROWS_TRIED = 500_000  # More would not change which of so few leaves hold up.
# A tree's time goes with the columns, and a small table is sized anew in each fold of its score.
MANY_COLUMNS, FOLDS_OF_MANY_COLUMNS = 2000, 3


def fit_sized(
    estimator: Any,
    sample: Sample,
    given: Collection[str],
    metric: Metric,
    progress: Callable[[str], None],
) -> tuple[Any, str]:
    """A fitted tree, and how its size was chosen. The `given` settings stay as they are."""
    # Class shares are always shrunk a little, so that none is 0. A mean need not be.
    shrinkages: tuple[float, ...] = SHRINKAGES if sample.classifies else (0, *SHRINKAGES)
    shrinkages = (estimator.shrinkage,) if {"shrinkage", "leaf_value"} & {*given} else shrinkages
    is_capped = not any(name in given for name in SIZE_SETTINGS)
    if "ccp_alpha" in given:
        return sample.fit(clone(estimator, shrinkage=shrinkages[0])), ""
    tried = sample.at_most(MOST_ROWS_TRIED) if is_capped else sample
    n_folds = N_FOLDS if sample.X.shape[1] <= MANY_COLUMNS else FOLDS_OF_MANY_COLUMNS
    if len(sample.originals) < FEWEST_ROWS or not (splits := tried.folds(n_folds)):
        limit = {"max_leaf_nodes": MOST_LEAVES} if is_capped and len(sample) > MOST_LEAVES else {}
        what = "rows" if len(sample.originals) < FEWEST_ROWS else "groups or times"
        choice = f"So few {what} cannot tell one size of tree from another, so it is not pruned."
        return sample.fit(clone(estimator, shrinkage=shrinkages[0], **limit)), choice

    progress("growing a large tree")
    large = clone(
        estimator, shrinkage=0.0, **({"max_leaf_nodes": GROWN_LEAVES} if is_capped else {})
    )
    model = sample.fit(clone(large))
    cut_at = weakest_links(model.tree_)[0]
    sizes = _sizes(model.tree_, cut_at)
    allowed = [alpha for alpha, size in sizes.items() if size <= MOST_LEAVES or not is_capped]
    allowed = allowed or [max(sizes)]  # Forced splits alone can pass the limit.
    # Forced splits go by name, and each fold has to choose the words of a text for itself.
    if not (large.forced_splits or sample.texts):
        tried = tried.with_matrix(model.encode(tried.X))
        large.set_params(
            categorical_features=model.schema_.is_categorical, derive=bool(large.derive)
        )
    trial = _Trial(large, tried, splits, metric, progress)
    alpha, shrinkage = trial.choose(allowed, shrinkages)

    # With these settings, a new fit gives the same tree.
    model.set_params(ccp_alpha=alpha, shrinkage=shrinkage)
    model.tree_ = shrink(model.tree_.pruned(cut_at <= alpha), shrinkage)
    leaves = "a single leaf" if sizes[alpha] == 1 else f"{sizes[alpha]:,} leaves"
    choice = (
        f"Cross-validation chose {leaves}: the smallest tree within one "
        f"standard error of the best {metric.words}."
    )
    if trial.gains_from([each for each in sizes if each < allowed[0]], alpha, shrinkage):
        choice += (
            f" The limit is {MOST_LEAVES} leaves, and more would score higher: allow them with "
            "--set max_leaf_nodes=500."
        )
    return model, choice


@dataclass(frozen=True, eq=False)
class _Pruned:
    """Where the held-out rows end up when each fold's tree is cut back at the price `alpha`."""

    alpha: float
    nodes: Indices


class _Trial:
    """A large tree for each fold, with the nodes of all of them numbered through."""

    def __init__(
        self,
        estimator: Any,
        sample: Sample,
        splits: list[Split],
        metric: Metric,
        progress: Callable[[str], None],
    ) -> None:
        self.sample, self.metric, self.models = sample, metric, []
        n_values = 1 if sample.classes is None else len(sample.classes)
        most = max(1000, min(MOST_ROWS_JUDGED, MOST_VALUES_JUDGED // n_values))
        step, first, parts = math.ceil(len(sample) / most), 0, []
        for number, (train, test) in enumerate(splits, 1):
            progress(f"choosing its size, fold {number}")
            model, test = sample.take(train).fit(clone(estimator)), test[::step]
            unseen, tree = sample.take(test), model.tree_
            # These rows are weighted by class as the tree's own were. One of a class that the tree
            # never saw would fail at every size, and is left out.
            rows = model.labelled_rows(unseen.X, unseen.y, unseen.weight)
            test = test if rows.kept is None else test[rows.kept]
            leaves = model.apply(Encoded(rows.X)) if len(test) else test
            cut_above = _cut_above(tree, weakest_links(tree)[0])
            parts.append((test, rows.weight, first + leaves, first + tree.parent, cut_above))
            self.models.append(model)
            first += tree.node_count
        rows, self.weight, self.leaves, self.parent, self.cut_above = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self.units, self.truth = units_of(sample.splitter.take(rows)), sample.y.to_numpy()[rows]
        if sample.classes is not None and len(rows):
            self.truth = positions(self.truth, sample.classes)
        self.values: dict[float, Floats] = {}

    def choose(self, alphas: list[float], shrinkages: Collection[float]) -> tuple[float, float]:
        """The highest price within one standard error of the best, and its best shrinkage.

        The error is that of the difference on the same rows, which is far below that of a score.
        """
        if not len(self.truth):
            return alphas[-1], min(shrinkages)
        trees = list(self._pruned(alphas))
        few = trees[:: math.ceil(len(trees) / 8)]
        shrinkage = max(shrinkages, key=lambda each: max(self._score(tree, each) for tree in few))
        scores = np.array([self._score(tree, shrinkage) for tree in trees])
        best, widest = self._answers(trees[scores.argmax()], shrinkage), 0.0
        for tree, score in zip(reversed(trees), scores[::-1], strict=True):
            if 0 < 2 * widest < scores.max() - score:
                continue  # Too far behind: errors fall as trees grow more like the best.
            lag = gain(self.metric, best, self._answers(tree, shrinkage), self.units)
            if not lag.value > lag.error:
                break
            widest = max(widest, lag.error)
        return tree.alpha, max(shrinkages, key=lambda each: self._score(tree, each))

    def gains_from(self, lower_alphas: list[float], alpha: float, shrinkage: float) -> bool:
        """Whether a larger tree is clearly better than that of `alpha`."""
        if not (lower_alphas and len(self.truth)):
            return False
        *larger, chosen = self._pruned([*lower_alphas, alpha])
        best = max(larger, key=lambda tree: self._score(tree, shrinkage))
        of_best, of_chosen = (self._answers(tree, shrinkage) for tree in (best, chosen))
        return bool(gain(self.metric, of_best, of_chosen, self.units).is_real)

    def _pruned(self, rising_alphas: list[float]) -> Iterator[_Pruned]:
        nodes = self.leaves
        for alpha in rising_alphas:
            nodes = nodes.copy()
            climbing = np.arange(len(nodes))
            while len(climbing := climbing[self.cut_above[nodes[climbing]] <= alpha]):
                nodes[climbing] = self.parent[nodes[climbing]]
            yield _Pruned(alpha, nodes)

    def _score(self, tree: _Pruned, shrinkage: float) -> float:
        """Higher is better."""
        return self.metric.sign * self.metric(self._answers(tree, shrinkage))

    def _answers(self, tree: _Pruned, shrinkage: float) -> Answers:
        """Classes go by their numbers, which is quicker."""
        if shrinkage not in self.values:
            self.values[shrinkage] = np.vstack(
                [self._values(each, shrinkage) for each in self.models]
            )
        values, classes = self.values[shrinkage], self.sample.classes
        if classes is None:
            return Answers(self.truth, values[tree.nodes, 0], self.weight)
        positive = self.sample.positive
        return Answers(
            self.truth,
            values.argmax(axis=1)[tree.nodes],
            self.weight,
            np.arange(len(classes)),
            values.take(tree.nodes, axis=0),
            None if positive is None else classes.tolist().index(positive),
        )

    def _values(self, model: Any, shrinkage: float) -> Floats:
        """Each node's mean, or its share of every class of the table."""
        own, classes = shrink(model.tree_, shrinkage).value, self.sample.classes
        if classes is None:
            return own
        values = np.zeros((len(own), len(classes)))
        values[:, positions(model.classes_, classes)] = own
        return values


def _cut_above(tree: Tree, cut_at: Floats) -> Floats:
    """For each node, the least price per leaf at which one of its ancestors becomes a leaf."""
    above = np.full(tree.node_count, np.inf)
    for level in list(tree.levels())[1:]:
        parents = tree.parent[level]
        above[level] = np.minimum(above[parents], cut_at[parents])
    return above


def _sizes(tree: Tree, cut_at: Floats) -> dict[float, int]:
    """Rising prices per leaf, each with the number of leaves that it leaves.

    Each price lies between two cuts. Every size up to `MOST_LEAVES` has one, and some larger sizes.
    """
    cuts = np.unique(cut_at[np.isfinite(cut_at) & (cut_at > 0)])
    cuts = cuts[np.diff(cuts, append=np.inf) > 1e-9 * cuts]  # Rounding does not make two cuts.
    # Where no split gains anything, any price will do.
    bounds = [cuts[0] / 4, *cuts.tolist(), cuts[-1] * 4] if len(cuts) else [0.5, 2.0]
    # A split is kept, and adds one leaf, until it or an ancestor is cut back.
    kept_until = np.sort(np.minimum(cut_at, _cut_above(tree, cut_at))[~tree.is_leaf])
    sizes, last = {}, math.inf
    for low, high in pairwise(bounds):
        size = 1 + len(kept_until) - int(np.searchsorted(kept_until, low, side="right"))
        if size <= max(MOST_LEAVES, 0.85 * last) or high == bounds[-1]:
            sizes[_round_between(low, high)] = last = size
    return sizes


def _round_between(low: float, high: float) -> float:
    """The geometric mean, in the fewest digits from two that keep it well between the bounds."""
    middle, slack = math.sqrt(low) * math.sqrt(high), (high / low) ** 0.1
    short = (float(f"{middle:.{digits}g}") for digits in range(2, 17))
    return next((value for value in short if low * slack < value < high / slack), middle)
