"""Single trees and forests, grown on bins as boosting's trees are."""

import math
import warnings
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np

from clearwood._checks import random_generator
from clearwood.dask.binned import BinnedPart, Routed, bin_table
from clearwood.dask.dataset import Dataset
from clearwood.dask.growth import SummingGrower
from clearwood.dask.shards import Answer, Shards
from clearwood.errors import ClearwoodWarning
from clearwood.models.forests import Forest
from clearwood.tree.binning import MAX_BINS
from clearwood.tree.columns import column_info
from clearwood.tree.frontier import BEST_FIRST
from clearwood.tree.pruning import prune_by_cost
from clearwood.tree.rules import UNLIMITED, Rules
from clearwood.tree.stages import count_classes, first_cells, sum_numbers
from clearwood.tree.statistics import Floats
from clearwood.tree.tree import concatenate

MOST_LEAVES = 1024  # Unless the user limits a tree. Each node costs a histogram from every worker.


def fit_trees(model: Any, dataset: Dataset, _validation: None) -> None:
    """A CART tree or a forest."""
    is_forest = isinstance(model, Forest)
    if is_forest:
        model._check_settings()
    outline = dataset.outline
    rules = model._rules(outline)
    is_unlimited = rules.max_depth == rules.max_nodes == rules.max_leaves == UNLIMITED
    if is_unlimited:
        growth = BEST_FIRST if model.growth == "auto" else rules.growth
        rules = replace(rules, max_leaves=MOST_LEAVES, growth=growth)
    draws = is_forest and model.bootstrap
    rate = model._n_drawn(dataset.n_rows) / dataset.n_rows if draws else None
    generator = random_generator(model.random_state)

    trees, was_cut = [], False
    bins, shards = bin_table(dataset, column_info(model.schema_, 0), MAX_BINS, TreePart, 12)
    with shards, model._with_criterion(rules, outline) as rules:
        grower = SummingGrower(shards, bins, rules)
        for _ in range(model.n_estimators if is_forest else 1):
            _plant(shards, rules, rate, generator)
            tree = grower.grow(int(generator.integers(2**63)), dataset.summary.mean).pruned()
            was_cut |= is_unlimited and tree.is_leaf.sum() == MOST_LEAVES
            trees.append(prune_by_cost(tree, model.ccp_alpha))
    model.tree_ = concatenate(trees)
    if was_cut:
        warnings.warn(
            f"On a cluster, a tree without a limit stops at {MOST_LEAVES:,} leaves, and that "
            "was reached. Set max_leaf_nodes or max_depth to choose the size.",
            ClearwoodWarning,
            stacklevel=5,
        )


def _plant(
    shards: Shards, rules: Rules, rate: float | None, generator: np.random.Generator
) -> None:
    """Start a tree on a sample that has some rows."""
    n_drawn = 0
    while not n_drawn:
        shards.start_afresh()
        shards.tell(methodcaller("plant", rules, rate, generator.integers(2**63)))
        (n_drawn,) = shards.ask(methodcaller("count"))


class TreePart(BinnedPart):
    def plant(self, rules: Rules, rate: float | None, seed: int) -> None:
        """Each row is drawn a Poisson number of times, as in a large bootstrap sample (Oza and
        Russell 2001), which needs no agreement between the workers."""
        self.rules, self.drawn_weight = rules, self.weight
        if rate is not None:
            counts = np.arange(1, 20 + 3 * rate)
            chances = math.exp(-rate) * np.cumprod([1, *(rate / counts)])
            self.drawn_weight = self.weight * np.cumsum(chances).searchsorted(self.luck(seed))
        self.routed = [Routed(np.flatnonzero(self.drawn_weight).astype(np.uint32))]

    def count(self) -> Answer:
        return (len(self.routed[0].rows),)

    def histograms(self, centres: dict[int, Floats]) -> Answer:
        rules, first = self.rules, first_cells(self.info)
        bins = self.flat_bins[: self.by_column.size].reshape(len(self.y), -1)
        packed = np.zeros((len(centres), first[-1], rules.width))
        for (node, centre), cells in zip(centres.items(), packed, strict=True):
            rows = bins, first, self.routed[0].of(node), self.y, self.drawn_weight
            if rules.n_classes:
                count_classes(*rows, rules.block, cells)
            else:
                sum_numbers(*rows, centre, cells)
        return (packed,)
