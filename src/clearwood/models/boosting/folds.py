"""Boosting without each of several folds, with the raw scores of all folds in one array."""

import numpy as np

from clearwood._threads import Threads
from clearwood._types import Floats
from clearwood.base import Rows
from clearwood.models.boosting.plan import Plan
from clearwood.models.boosting.rounds import Scores, check_descent, draw_rows
from clearwood.models.boosting.stopping import EarlyStopping
from clearwood.splitting import Split
from clearwood.tree.binning import BinnedColumns
from clearwood.tree.grow import Grower
from clearwood.tree.histogram import gradient_statistics
from clearwood.tree.steps import Batch, step_batch


class FoldScores(Scores):
    """The scores of a copy of all n rows for each fold: (n_scores, n_folds × n).

    tested: the places there of the rows that the folds hold out.
    pairs: each place's gradient and hessian, which are 0 unless its fold trains on it.
    """

    def __init__(self, rows: Rows, plan: Plan, folds: list[Split]) -> None:
        y, weight = np.tile(rows.y, len(folds)), np.tile(rows.weight, len(folds))
        super().__init__(Rows(np.empty((len(y), 0)), y, weight), plan)
        trained, self.tested = (
            np.concatenate([each + fold * len(rows.y) for fold, each in enumerate(side)])
            for side in zip(*folds, strict=True)
        )
        self.training_weight = np.zeros(len(y))
        self.training_weight[trained] = weight[trained]
        self.pairs = np.empty((*self.raw.shape, 2))

    def differentiate(self) -> float:
        """Fill in `pairs`, and return the summed loss of the rows that are trained on."""
        return sum(
            self.loss.differentiate(
                *self.of(block)[:2], self.training_weight[block], self.pairs[:, block]
            )
            for block in self.blocks
        )


class Trial:
    """One way of boosting, tried on all folds in step. It keeps no trees.

    start: what the folds' raw scores begin with beside the baseline, or None.
    best: the held-out rows' targets, raw scores and weights after the best round so far.
    """

    def __init__(
        self,
        rows: Rows,
        columns: BinnedColumns,
        plan: Plan,
        folds: list[Split],
        start: Floats | None,
        stopping: EarlyStopping,
        threads: Threads,
        generator: np.random.Generator,
    ) -> None:
        self.plan, self.stopping, self.generator = plan, stopping, generator
        self.scores = scores = FoldScores(rows, plan, folds)
        if start is not None:
            scores.raw += start
        self.grower = Grower(columns, gradient_statistics(rows.weight), plan.rules, threads)
        n_rows, n_trees = len(rows.y), len(scores.raw) * len(folds)
        self.training = [train.astype(np.uint32) for train, _ in folds]
        orders = [np.append(each, np.delete(np.arange(n_rows), each)) for each in self.training]
        self.batch = Batch(
            scores.pairs.reshape(n_trees, -1),
            scores.raw.reshape(n_trees, -1),
            np.array(orders, np.uint32),
            n_drawn=np.array(list(map(len, self.training)), np.intp),
            seeds=np.zeros(n_trees, np.intp),
            learning_rate=float(plan.learning_rate),
        )
        self.best = scores.of(scores.tested)
        self._trained, self._tested = scores.training_weight.sum(), self.best[2].sum()
        self._history: list[float] = []
        scores.differentiate()

    def advance(self, n_rounds: int) -> None:
        """Boost for so many rounds, unless the held-out loss settles sooner."""
        plan, scores, stopping, batch = self.plan, self.scores, self.stopping, self.batch
        for _ in range(n_rounds):
            for fold, training in enumerate(self.training if plan.subsample < 1 else ()):
                drawn, left_out = draw_rows(training, plan.subsample, self.generator)
                batch.orders[fold, : len(training)] = np.append(drawn, left_out)
                batch.n_drawn[fold] = len(drawn)
            batch.seeds[:] = self.generator.integers(2**63, size=len(batch.seeds))
            step_batch(self.grower, batch)
            self._history.append(scores.differentiate() / self._trained)
            check_descent(stopping.start, self._history, plan.learning_rate)

            held_out = scores.of(scores.tested)
            stopping.note(scores.loss.summed(*held_out) / self._tested)
            if stopping.is_at_best:
                self.best = held_out
            if stopping.has_settled:
                return
