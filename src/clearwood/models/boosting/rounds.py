"""One round of boosting (Friedman 2001, algorithm 1; Chen and Guestrin 2016, section 2.2).

    gradient, hessian = the derivatives of the loss at each row's raw score
    grow a tree on them, whose leaves hold the steps that lower the loss most
    raw score += learning rate × the step of the row's leaf

With more than two classes, each class has its own raw score and gets its own tree in each round.
"""

import math
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._threads import Threads, blocks
from clearwood._types import Floats
from clearwood.base import Rows
from clearwood.errors import DivergenceError
from clearwood.models.boosting.line_search import search_steps
from clearwood.models.boosting.plan import Plan
from clearwood.tree.binning import BinnedColumns
from clearwood.tree.criteria import newton_steps
from clearwood.tree.grow import Grower
from clearwood.tree.histogram import gradient_statistics
from clearwood.tree.predict import add_values
from clearwood.tree.steps import shrunk_steps, take_steps
from clearwood.tree.tree import Tree, make_tree

_SCORES_PER_BLOCK = 2**15  # NumPy's temporary arrays then stay in the cache.


def check_descent(start: float, history: list[float], learning_rate: float) -> None:
    if not history[-1] < (1000 * start if start > 1e-12 else math.inf):
        raise DivergenceError(
            f"The loss rose from {start:.4g} to {history[-1]:.4g} in {len(history)} rounds. Lower "
            f"learning_rate, which is {learning_rate:g}, to {min(0.1, learning_rate / 3):.2g}.",
            history,
        )


def draw_rows(
    rows: NDArray[np.uint32], share: float, generator: np.random.Generator
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """About `share` of the rows, but at least one; and the others."""
    if share == 1:
        return rows, rows[:0]
    luck = generator.random(len(rows), np.float32)
    is_drawn = luck <= max(share, luck.min())
    return rows.compress(is_drawn), rows.compress(~is_drawn)


class Scores:
    """The raw scores of some rows, (n_scores, n_rows), as the trees add up."""

    def __init__(self, rows: Rows, plan: Plan) -> None:
        self.rows, self.loss = rows, plan.loss
        self.raw = np.repeat(plan.baseline[:, None], len(rows.y), axis=1)
        size = max(1024, _SCORES_PER_BLOCK // len(self.raw)) if plan.loss.by_row else len(rows.y)
        self.blocks = blocks(len(rows.y), size)
        self.total_weight = float(rows.weight.sum())

    def of(self, block: slice | NDArray[np.intp]) -> tuple[NDArray[Any], Floats, Floats]:
        """Some rows' targets, scores and weights, shaped as a loss takes them."""
        raw = self.raw[0, block] if len(self.raw) == 1 else self.raw.T[block]
        return self.rows.y[block], raw, self.rows.weight[block]

    def mean_loss(self) -> float:
        total = sum(self.loss.summed(*self.of(block)) for block in self.blocks)
        return total / self.total_weight

    def add(self, trees: list[Tree]) -> None:
        for raw, tree in zip(self.raw, trees, strict=True):
            add_values(tree, self.rows.X, raw[:, None])


class Booster:
    """Grows the trees of one model, on the rows of `training` or, if that is None, on all.

    start: what the raw scores begin with beside the baseline, (n_scores, n_rows).
    """

    def __init__(
        self,
        rows: Rows,
        columns: BinnedColumns,
        plan: Plan,
        threads: Threads,
        generator: np.random.Generator,
        training: NDArray[np.intp] | None = None,
        start: Floats | None = None,
    ) -> None:
        self.plan, self.threads, self.generator = plan, threads, generator
        self.scores = Scores(rows, plan)
        if start is not None:
            self.scores.raw += start
        n_scores, n_rows = self.scores.raw.shape
        self.training = (np.arange(n_rows) if training is None else training).astype(np.uint32)
        self.loss_history: list[float] = []

        # Threads share the work of a round's only tree, or else take a tree each.
        self.growers: SimpleQueue[Grower] = SimpleQueue()
        for _ in range(min(n_scores, threads.count)):
            statistics = gradient_statistics(rows.weight)
            own_threads = threads if n_scores == 1 else Threads(1)
            self.growers.put(Grower(columns, statistics, plan.rules, own_threads))
        # Each row's gradient and hessian. A round's only tree reads them where they are.
        pairs = statistics.vectors if n_scores == 1 else np.empty(n_scores * n_rows * 2)
        self.pairs = pairs.reshape(n_scores, n_rows, 2)
        self.start = self._differentiate()

    def next_round(self) -> list[Tree]:
        """Grow a tree for each raw score, and add them to the scores."""
        sample, left_out = draw_rows(self.training, self.plan.subsample, self.generator)
        seeds = self.generator.integers(2**63, size=len(self.pairs)).tolist()
        X_left_out = self.scores.rows.X.take(left_out, axis=0)

        def grow_and_add(score: int) -> Tree:
            tree = self._grow(score, sample, seeds[score])
            if len(left_out):
                steps = np.zeros((len(left_out), 1))
                add_values(tree, X_left_out, steps)
                self.scores.raw[score][left_out] += steps[:, 0]
            return tree

        trees = self.threads.map(grow_and_add, range(len(seeds)))
        self.loss_history.append(self._differentiate())
        check_descent(self.start, self.loss_history, self.plan.learning_rate)
        return trees

    def _differentiate(self) -> float:
        """Work out each row's gradient and hessian, and return the mean loss."""
        scores = self.scores
        self.loss = self.plan.loss.for_round(*scores.of(slice(None)))

        def task(block: slice) -> float:
            total = self.loss.differentiate(*scores.of(block), self.pairs[:, block])
            # The history measures all rounds alike, though Huber's loss changes between them.
            is_alike = self.loss is scores.loss
            return total if is_alike else scores.loss.summed(*scores.of(block))

        return sum(self.threads.map(task, scores.blocks)) / scores.total_weight

    def _grow(self, score: int, sample: NDArray[np.uint32], seed: int) -> Tree:
        """One tree, whose steps are added to the scores of the rows that it was grown on."""
        plan, rows, raw = self.plan, self.scores.rows, self.scores.raw[score]
        grower = self.growers.get()
        try:
            pairs = grower.state.statistics.vectors.reshape(-1, 2)
            pairs[:] = self.pairs[score]
            if not plan.newton:
                # With the weight for a hessian, the Newton cost is the gradient's squared error.
                hessian, pairs[:, 1] = pairs[:, 1].copy(), rows.weight
            nodes = grower.grow_nodes(sample, seed)

            steps = np.empty(len(nodes.tests))
            if not plan.newton:
                steps = search_steps(grower, nodes, self.loss, rows, raw, hessian)
            elif plan.rules.shrinkage:
                shrunk_steps(nodes.tests, nodes.totals, nodes.growing, grower.state.rules, steps)
            else:
                newton_steps(nodes.totals, nodes.growing, grower.state.rules, steps)
            steps *= plan.learning_rate
            leaves = (nodes.tests, nodes.growing, grower.state.rows, steps)
            grower.threads.map(
                lambda some: take_steps(*leaves, raw, some.start, some.stop),
                blocks(len(raw), 2 * _SCORES_PER_BLOCK),
            )
            tests, listed, costs = nodes.tests.copy(), nodes.listed.copy(), nodes.growing["cost"]
            return make_tree(tests, listed, nodes.totals, costs, steps[:, None], plan.rules)
        finally:
            self.growers.put(grower)
