"""Boosting: the workers keep the scores and the gradients, and the client grows the trees."""

from contextlib import ExitStack
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._jit.simd import LANES, aligned_zeros
from clearwood._threads import blocks
from clearwood._types import Floats
from clearwood.base import Rows
from clearwood.dask.binned import BinnedPart, Routed, bin_table
from clearwood.dask.dataset import Dataset
from clearwood.dask.growth import SummedNodes
from clearwood.dask.shards import Answer, Shards
from clearwood.models.boosting.model import BoostedTrees
from clearwood.models.boosting.plan import Plan, make_plan, two_generators
from clearwood.models.boosting.rounds import Scores, check_descent
from clearwood.models.boosting.stopping import ROUNDS_UNVALIDATED, EarlyStopping, boost
from clearwood.splitting import Splitter
from clearwood.tree.binning import BinnedColumns
from clearwood.tree.histogram import COLUMN_SIZE, Gradients, build_histogram
from clearwood.tree.rules import GROWING
from clearwood.tree.steps import take_steps
from clearwood.tree.tree import NODE, Tree, concatenate, ranges

# Which rows are held out is drawn for so many, and then repeats. No table's period is this prime.
_PATTERN_ROWS = 100_003
# Dask's workers take each array of over 128 KiB fresh from the system, which costs more than exp.
_SCORES_PER_BLOCK = 15_000


def fit_boosting(model: BoostedTrees, dataset: Dataset, validation: Dataset | None) -> None:
    """As `BoostedTrees.fit`, but that rounds are chosen on one set of held-out rows."""
    outline, summary = dataset.outline, dataset.summary
    if model.task == "regression":  # The Poisson loss checks the least target.
        y, weight = np.append(summary.least, summary.mean), np.array([0, summary.weight])
        outline = outline._replace(y=y, weight=weight)
    plan = make_plan(model, outline)
    model.baseline_, info = plan.baseline, plan.info
    searching, boosting = two_generators(model.random_state)
    n_scores = len(plan.baseline)

    with ExitStack() as stack:
        bins, shards = bin_table(dataset, info, plan.max_bins, BoostedPart, 24 * n_scores + 9)
        grower = SummedNodes(stack.enter_context(shards), bins, plan.rules)
        n_rounds, held_out = model.n_estimators, None
        if n_rounds is None and validation is None:
            n_rounds = ROUNDS_UNVALIDATED
            held_out = _held_out(dataset.n_rows, plan.held_out, searching) if plan.n_folds else None
        booster = _Booster(grower, plan, boosting if held_out is None else searching, held_out)
        stopping = EarlyStopping(model.n_iter_no_change, model.tol, booster.start)
        if held_out is not None:
            while not stopping.has_settled:
                booster.next_round()
                stopping.note(booster.held_out_loss)
            n_rounds, booster = stopping.best_round, _Booster(grower, plan, boosting, None)
        held_rows = None
        if validation:
            size = 8 * (len(info) + n_scores + 2)
            held_rows = _HeldOut(
                stack.enter_context(validation.shards(partial(_scores, plan), size))
            )
        trees = boost(booster, n_rounds, held_rows, stopping, model.callback)
    model.tree_ = concatenate(trees).pruned()
    model.loss_history_, model.validation_loss_history_ = booster.loss_history, stopping.history


def _held_out(n_rows: int, share: float, generator: np.random.Generator) -> NDArray[np.bool_]:
    """A mask for the first rows. Each stretch has its share, in case the table is sorted."""
    mask = np.zeros(min(n_rows, _PATTERN_ROWS), bool)
    mask[Splitter(len(mask)).hold_out(share, generator, np.arange(len(mask)) // 100)[1]] = True
    return mask


class _Booster:
    """`rounds.Booster` for shards. No tree is grown on the rows that are `held_out`."""

    def __init__(
        self, grower: SummedNodes, plan: Plan, generator: np.random.Generator, held_out: Any
    ) -> None:
        self.grower, self.plan, self.generator = grower, plan, generator
        self.loss_history: list[float] = []
        grower.shards.start_afresh()
        grower.shards.tell(methodcaller("start", plan, held_out))
        self.start = self._loss()

    def next_round(self) -> list[Tree]:
        grower, plan, shards = self.grower, self.plan, self.grower.shards
        if plan.subsample < 1:
            shards.tell(methodcaller("draw", plan.subsample, self.generator.integers(2**63)))
        trees = []
        for score, seed in enumerate(self.generator.integers(2**63, size=len(plan.baseline))):
            shards.tell(methodcaller("plant", score))
            trees.append(grower.grow(seed, np.empty(0), plan.learning_rate))
            nodes, leaves = map(list, zip(*grower.ends(), strict=True))
            shards.tell(methodcaller("step", nodes, trees[-1].value[leaves, 0]))
        self.loss_history.append(self._loss())
        check_descent(self.start, self.loss_history, plan.learning_rate)
        return trees

    def _loss(self) -> float:
        self.grower.shards.tell(methodcaller("differentiate"))
        loss, weight, held_loss, held_weight = self.grower.shards.ask(methodcaller("losses"))
        self.held_out_loss = held_loss / (held_weight or 1)
        return loss / weight


class BoostedPart(BinnedPart):
    """Each method but `losses` and `histograms` is an order; see `Shards`."""

    def start(self, plan: Plan, held_out: NDArray[np.bool_] | None) -> None:
        n_rows = len(self.y)
        self.scores = Scores(Rows(np.empty((n_rows, 0)), self.y, self.weight), plan)
        self.order = np.empty(n_rows, np.uint32)
        self.pairs = np.empty((len(plan.baseline), n_rows, 2))
        self.is_weighted = not (self.weight == 1).all()
        self.is_held = np.zeros(n_rows, bool)
        if held_out is not None:
            self.is_held = held_out.take(
                np.arange(self.first_row, self.first_row + n_rows) % len(held_out)
            )
        self._choose(~self.is_held)

    def draw(self, share: float, seed: int) -> None:
        self._choose((self.luck(seed) < share) & ~self.is_held)

    def plant(self, score: int) -> None:
        self.order[:] = self.chosen
        self.score, self.routed = score, list(map(Routed, np.split(self.order, [self.n_drawn])))

    def step(self, nodes: list[int], steps: Floats) -> None:
        raw, leaves = self.scores.raw[self.score], np.zeros(len(nodes), NODE)
        for routed in self.routed:
            spans = np.zeros(len(nodes), GROWING)
            spans["start"], spans["end"] = np.array(routed.spans)[nodes].T
            for some in blocks(len(raw) if len(routed.rows) else 0, 2**16):
                take_steps(leaves, spans, routed.rows, steps, raw, some.start, some.stop)

    def differentiate(self) -> None:
        scores = self.scores
        self.loss = sum(
            scores.loss.differentiate(*scores.of(block), self.pairs[:, block])
            for block in blocks(len(self.y), max(256, _SCORES_PER_BLOCK // len(self.pairs)))
        )

    def losses(self) -> Answer:
        """The summed loss and the weight, of all rows and of those that are held out."""
        y, raw, weight = self.scores.of(np.flatnonzero(self.is_held))
        held = self.scores.loss.summed(y, raw, weight)
        return self.loss, self.scores.total_weight, held, float(weight.sum())

    def histograms(self, nodes: dict[int, Any]) -> Answer:
        info, weight = self.info, self.weight if self.is_weighted else np.empty(0)
        columns = BinnedColumns(info, np.empty((0, 0)), self.flat_bins, self.by_column)
        statistics = Gradients(weight, self.pairs[self.score].reshape(-1))
        histogram = aligned_zeros(len(info) * COLUMN_SIZE)
        used = ranges(np.arange(len(info)) * (COLUMN_SIZE // LANES), info["n_bins"] + 1)
        packed = np.empty((len(nodes), len(used), LANES))
        for node, cells in zip(nodes, packed, strict=True):
            build_histogram(columns, 0, len(info), self.routed[0].of(node), statistics, histogram)
            histogram.reshape(-1, LANES).take(used, axis=0, out=cells, mode="clip")
        return (packed,)

    def _choose(self, is_drawn: NDArray[np.bool_]) -> None:
        drawn, left_out = np.flatnonzero(is_drawn), np.flatnonzero(~is_drawn)
        self.chosen, self.n_drawn = np.append(drawn, left_out).astype(np.uint32), len(drawn)


class _HeldOut:
    """The `Scores` of validation rows on the workers."""

    def __init__(self, shards: Shards) -> None:
        self.shards = shards

    def add(self, trees: list[Tree]) -> None:
        self.shards.tell(methodcaller("add", trees))

    def mean_loss(self) -> float:
        loss, weight = self.shards.ask(_summed_loss)
        return loss / weight


def _scores(plan: Plan, rows: Rows, _: int) -> Scores:
    return Scores(rows, plan)


def _summed_loss(scores: Scores) -> Answer:
    return scores.mean_loss() * scores.total_weight, scores.total_weight
