"""The default: a weighted mean of two boosters that err in different ways.

One starts from a linear model, and gives each split its best threshold. The other starts from the
baseline, and chooses among thresholds that are drawn at random, so its many small steps make
smooth curves. Held-out folds choose each one's rounds, and then their weights. Both are fitted
again on all rows, and take turns to add their trees to one model.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clearwood._threads import Threads
from clearwood._types import Floats, Indices
from clearwood.base import Rows
from clearwood.models.blas import block_threads
from clearwood.models.boosting.folds import Trial
from clearwood.models.boosting.linear_start import LinearStart, fit_linear_start
from clearwood.models.boosting.plan import Plan
from clearwood.models.boosting.rounds import Booster, Scores
from clearwood.models.boosting.stopping import EarlyStopping, boost
from clearwood.splitting import Split
from clearwood.tree.binning import BinnedColumns
from clearwood.tree.tree import Tree

_SHRINKAGE = 15.0  # In rows; see `shrunk_steps`.
_FEWEST_OF_A_CATEGORY = 10  # With fewer rows in a node it is pooled, however small a leaf may be.
_ROUNDS_PER_TASK = 20


class Mixed(NamedTuple):
    """The trees and the start hold their booster's weight already."""

    trees: list[Tree]
    start: LinearStart | None
    loss_history: list[float]
    validation_loss_history: list[float]


def fit_mix(
    model: Any,
    rows: Rows,
    columns: BinnedColumns,
    plan: Plan,
    folds: list[Split],
    threads: Threads,
    generator: np.random.Generator,
) -> Mixed:
    """Of the model, it reads the schema and the settings for stopping."""
    start, on_folds = None, None
    if not plan.info["monotone"].any():  # A slope might go against a constraint.
        with block_threads(1):
            start, on_folds = fit_linear_start(model.schema_, rows, plan, folds) or (None, None)

    scores, trials = Scores(rows, plan), []
    rules = replace(plan.rules, shrinkage=_SHRINKAGE, min_category_rows=_FEWEST_OF_A_CATEGORY)
    for random_cuts, own in ((False, on_folds), (True, None)):
        styled = replace(plan, rules=replace(rules, random_cuts=random_cuts))
        [seeds] = generator.spawn(1)
        stopping = EarlyStopping(model.n_iter_no_change, model.tol, scores.mean_loss())
        trials.append(Trial(rows, columns, styled, folds, own, stopping, threads, seeds))
    while going := [each for each in trials if not each.stopping.has_settled]:
        threads.map(lambda each: each.advance(_ROUNDS_PER_TASK), going)
    weights = _best_weights(*trials)

    on_rows = start.form.scores(rows.X).T if start else None
    boosters = {
        number: Booster(rows, columns, trial.plan, threads, trial.generator, start=own)
        for number, (trial, own) in enumerate(zip(trials, (on_rows, None), strict=True))
        if weights[number]
    }
    stoppings = {number: trials[number].stopping for number in boosters}
    turns, n_rounds = _turns(stoppings), sum(each.best_round for each in stoppings.values())
    mix = _Mix(boosters, weights, turns, scores)
    trees = boost(mix, n_rounds, None, stopping, model.callback)
    held_out = sum(
        weights[number] * np.take(each.history, np.cumsum(turns == number) - 1, mode="clip")
        for number, each in stoppings.items()
    )
    start = start.times(weights[0]) if start and weights[0] else None
    return Mixed(trees, start, mix.loss_history, np.asarray(held_out).tolist())


def _best_weights(first: Trial, second: Trial) -> Floats:
    """The two weights, in tenths, under which the held-out rows have the least loss."""
    (y, ours, weight), theirs, loss = first.best, second.best[1], first.plan.loss
    shares = np.arange(11) / 10
    losses = [loss.summed(y, share * ours + (1 - share) * theirs, weight) for share in shares]
    best = int(np.argmin(losses))
    return shares[[best, 10 - best]]


def _turns(stoppings: dict[int, EarlyStopping]) -> Indices:
    """Whose turn each round is, so that all boosters reach their best round together.

    The rounds that only the folds have tried come after that.
    """
    progress = [np.arange(len(each.history)) / each.best_round for each in stoppings.values()]
    whose = np.repeat(list(stoppings), list(map(len, progress)))
    return whose[np.argsort(np.concatenate(progress), kind="stable")]


class _Mix:
    """The `Rounds` of the weighted mean of some boosters, which take `turns`."""

    def __init__(
        self, boosters: dict[int, Booster], weights: Floats, turns: Indices, scores: Scores
    ) -> None:
        self.boosters, self.weights, self.turns, self.scores = boosters, weights, turns, scores
        self.loss_history: list[float] = []

    def next_round(self) -> list[Tree]:
        turn = self.turns[len(self.loss_history)]
        trees, weight = self.boosters[turn].next_round(), self.weights[turn]
        self.scores.raw[:] = sum(
            self.weights[number] * each.scores.raw for number, each in self.boosters.items()
        )
        self.loss_history.append(self.scores.mean_loss())
        return [
            replace(tree, value=weight * tree.value, impurity=weight * tree.impurity)
            for tree in trees
        ]
