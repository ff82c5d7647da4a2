"""Single trees and forests, grown on bins as boosting's trees are."""

import math
import warnings
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import random_generator
from clearwood._jit import kernel
from clearwood._types import Floats, Indices
from clearwood.dask.binned import BinnedPart, Routed, bin_table, first_cells
from clearwood.dask.dataset import Dataset
from clearwood.dask.growth import SummedNodes
from clearwood.dask.shards import Answer, Shards
from clearwood.errors import ClearwoodWarning
from clearwood.models.forests import count_drawn
from clearwood.tree.binning import MAX_BINS
from clearwood.tree.criteria import Bytes, Statistics, centre_vectors, statistics_of
from clearwood.tree.exact import summarise
from clearwood.tree.pruning import prune_by_cost, shrink
from clearwood.tree.rules import BEST_FIRST, UNLIMITED, Rules, column_info
from clearwood.tree.tree import concatenate

_ROWS_AT_ONCE = 4096  # Their statistics stay in the cache for all columns.
MOST_LEAVES = 1024  # Unless the user limits a tree. Each node costs a histogram from every worker.


def fit_trees(model: Any, dataset: Dataset, _validation: None) -> None:
    """A forest, or a CART tree, which is a forest of one tree on all rows."""
    settings = {"n_estimators": 1, "bootstrap": False, "shrinkage": 0} | model.get_params(
        deep=False
    )
    generator, trees, was_cut = random_generator(model.random_state), [], False
    with model.growth_rules(dataset.outline) as rules:
        is_unlimited = rules.max_depth == rules.most_nodes == UNLIMITED
        if is_unlimited:
            growth = BEST_FIRST if model.growth == "auto" else rules.growth
            rules = replace(rules, max_leaves=MOST_LEAVES, growth=growth)
        n_rows, size = (
            dataset.n_rows,
            12 + (4 * rules.n_outputs if rules.n_classes else 8 * rules.width),
        )
        rate = count_drawn(model.max_samples, n_rows) / n_rows if settings["bootstrap"] else None
        bins, shards = bin_table(dataset, column_info(model.schema_, 0), MAX_BINS, TreePart, size)
        with shards:
            source = SummedNodes(shards, bins, rules)
            for _ in range(settings["n_estimators"]):
                _plant(shards, rules, rate, generator)
                tree = source.grow(int(generator.integers(2**63)), dataset.summary.mean).pruned()
                was_cut |= is_unlimited and tree.is_leaf.sum() == MOST_LEAVES
                trees.append(shrink(prune_by_cost(tree, model.ccp_alpha), settings["shrinkage"]))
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
        self.rules, weight = rules, self.weight
        if rate is not None:
            counts = np.arange(1, 20 + 3 * rate)
            chances = math.exp(-rate) * np.cumprod([1, *(rate / counts)])
            weight = weight * np.cumsum(chances).searchsorted(self.luck(seed))
        self.statistics = statistics_of(self.y, weight, rules.n_classes)
        self.routed = [Routed(np.flatnonzero(weight).astype(np.uint32))]

    def count(self) -> Answer:
        return (len(self.routed[0].rows),)

    def histograms(self, centres: dict[int, Floats]) -> Answer:
        width, first = self.rules.width, first_cells(self.info)
        packed = np.zeros((len(centres), first[-1], width))
        for (node, centre), cells in zip(centres.items(), packed, strict=True):
            rows = self.routed[0].of(node)
            _sum_by_bin(
                rows, self.by_column, first, self.statistics, centre, width, cells.reshape(-1)
            )
        return (packed,)


@kernel(unroll=False)
def _sum_by_bin(
    rows: NDArray[np.uint32],
    bins: Bytes,
    first: Indices,
    statistics: Statistics,
    centre: Floats,
    width: int,
    cells: Floats,
) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        centre_vectors(some, statistics, centre, width)
        for feature in range(len(bins)):
            summarise(
                some,
                bins[feature],
                statistics,
                width,
                cells[first[feature] * width :],
                MAX_BINS + 1,
            )
