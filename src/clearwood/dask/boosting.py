"""Boosting: the workers keep the scores and the gradients, and the client grows the trees."""

import math
from contextlib import ExitStack
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._threads import blocks
from clearwood.base import Rows
from clearwood.dask.binned import BinnedPart, Routed, bin_table
from clearwood.dask.dataset import Dataset
from clearwood.dask.growth import SummingGrower
from clearwood.dask.shards import Answer, Shards
from clearwood.models.boosting.model import BoostedTrees
from clearwood.models.boosting.plan import Plan, make_plan, two_generators
from clearwood.models.boosting.rounds import Scores, check_descent
from clearwood.models.boosting.stopping import ROUNDS_UNVALIDATED, EarlyStopping, boost
from clearwood.tree.columns import Columns, read_only
from clearwood.tree.machine import LANES
from clearwood.tree.nodes import GROWING, NODE
from clearwood.tree.statistics import Floats, Statistics, aligned_zeros
from clearwood.tree.steps import take_steps
from clearwood.tree.summaries import COLUMN_SIZE, build_histogram
from clearwood.tree.tree import Tree, concatenate, ranges

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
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
        bins, shards = bin_table(dataset, info, model.max_bins, BoostedPart, 24 * n_scores + 9)
        grower = SummingGrower(stack.enter_context(shards), bins, plan.rules)
        n_rounds, share = model.n_estimators, 0.0
        if n_rounds is None and validation is None:
            n_rounds, share = ROUNDS_UNVALIDATED, plan.held_out
        booster = _Booster(grower, plan, searching if share else boosting, share)
        stopping = EarlyStopping(model.n_iter_no_change, model.tol, booster.start)
        if share:
            while booster.held_out_loss is not None and not stopping.has_settled:
                booster.next_round()
                stopping.note(booster.held_out_loss)
            n_rounds = stopping.best_round if stopping.history else n_rounds
            booster = _Booster(grower, plan, boosting, 0.0)
        watched = None
        if validation:
            size = 8 * (len(info) + n_scores + 2)
            watched = _Watched(stack.enter_context(validation.shards(partial(_scores, plan), size)))
        trees = boost(booster, n_rounds, watched, stopping, model.callback)
    model.tree_ = concatenate(trees).pruned()
    model.loss_history_, model.validation_loss_history_ = booster.loss_history, stopping.history


class _Booster:
    """`rounds.Booster` for shards. No tree is grown on the share of rows that is `held_out`."""

    def __init__(
        self, grower: SummingGrower, plan: Plan, generator: np.random.Generator, held_out: float
    ) -> None:
        self.grower, self.plan, self.generator = grower, plan, generator
        self.loss_history: list[float] = []
        grower.shards.start_afresh()
        grower.shards.tell(methodcaller("start", plan, held_out, held_out and generator.random()))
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
        self.held_out_loss = held_loss / held_weight if held_weight else None
        return loss / weight


class BoostedPart(BinnedPart):
    """Each method but `losses` and `histograms` is an order; see `Shards`."""

    def start(self, plan: Plan, held_out: float, offset: float) -> None:
        n_rows = len(self.y)
        self.scores = Scores(Rows(np.empty((n_rows, 0)), self.y, self.weight), plan)
        self.order = np.empty(n_rows, np.uint32)
        self.pairs = np.empty((len(plan.baseline), n_rows, 2))
        self.is_weighted = not (self.weight == 1).all()
        self.is_held = np.zeros(n_rows, bool)
        if held_out:
            # Steps of the golden ratio spread evenly over any stretch of rows, and have no period.
            numbers = np.arange(self.first_row, self.first_row + n_rows)
            self.is_held = (offset + numbers * _GOLDEN_RATIO) % 1 < held_out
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
        info, nothing = self.info, np.empty((0, 0))
        unsorted = np.empty((0, 0), np.uint32)
        columns = Columns(info, read_only(nothing), unsorted, self.flat_bins, self.by_column)
        weight = self.weight if self.is_weighted else np.empty(0)
        statistics = Statistics(weight, unsorted, nothing, self.pairs[self.score].reshape(-1))

        room = aligned_zeros(len(info) * COLUMN_SIZE)
        used = ranges(np.arange(len(info)) * (COLUMN_SIZE // LANES), info["n_bins"] + 1)
        packed = np.empty((len(nodes), len(used), LANES))
        for node, cells in zip(nodes, packed, strict=True):
            build_histogram(columns, 0, len(info), self.routed[0].of(node), statistics, room)
            room.reshape(-1, LANES).take(used, axis=0, out=cells, mode="clip")
        return (packed,)

    def _choose(self, is_drawn: NDArray[np.bool_]) -> None:
        drawn, left_out = np.flatnonzero(is_drawn), np.flatnonzero(~is_drawn)
        self.chosen, self.n_drawn = np.append(drawn, left_out).astype(np.uint32), len(drawn)


class _Watched:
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
