"""What a linear model minimises: mean loss(y, A θ) + penalty · ‖coef‖² / 2.

θ has a row for each term's coefficients and a last row for the intercept, and a column for each
raw score. All work on the rows goes through `Objective.total`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from clearwood._threads import Threads
from clearwood.base import Rows
from clearwood.losses import LogisticLoss, Loss, SoftmaxLoss, SquaredLoss
from clearwood.models.design import Array, Design
from clearwood.models.linear.matrix import DesignMatrix, matrix_of
from clearwood.models.linear.sparse import SparseMatrix
from clearwood.models.present import PresentClasses
from clearwood.optim.quasi_newton import Point

# The most that each loss curves in its raw score (for the softmax, Böhning 1992).
MAX_CURVATURE = {SquaredLoss: 1.0, LogisticLoss: 0.25, SoftmaxLoss: 0.5}


class Batch(NamedTuple):
    """y: (n, n_scores), or class numbers (n,) for the softmax. weight: (n,).

    added: (n, n_scores), a part of the raw scores that is settled already: that of the texts.
    """

    matrix: DesignMatrix | SparseMatrix
    y: Array
    weight: Array
    added: Array | None = None

    def take(self, rows: Any) -> "Batch":
        added = None if self.added is None else self.added[rows]
        return Batch(self.matrix.take(rows), self.y[rows], self.weight[rows], added)

    def blocks(self) -> list["Batch"]:
        cuts = self.matrix.blocks()
        return [self] if len(cuts) == 1 else [self.take(rows) for rows in cuts]

    def sums(self, loss: Loss, theta: Array) -> tuple[float, Array]:
        """The weighted sum of the rows' losses, and its gradient Aᵀ (w · d loss / d raw)."""
        raw = self.matrix.times(theta)
        if self.added is not None:
            raw += self.added
        slope = loss.derivatives(self.y, raw)[0]
        slope *= self.weight[:, None]
        return (self.weight @ loss(self.y, raw)).sum(), self.matrix.transposed_times(slope)


def total_of(
    statistics: Callable[[Batch], tuple[Any, ...]], blocks: list[Batch], threads: Threads
) -> list[Any]:
    def of_block(block: Batch) -> tuple[Any, ...]:
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check what comes out.
            return statistics(block)

    if len(blocks) == 1:
        return list(of_block(blocks[0]))
    return [sum(parts) for parts in zip(*threads.map(of_block, blocks), strict=True)]


class Centring(NamedTuple):
    """What is taken off each term, `shift`, and off each target, `offset`, before fitting.

    present: for a classifier, the classes that it is fitted on.
    """

    shift: Array
    offset: Array
    present: PresentClasses | None = None

    def batch(self, design: Design, rows: Rows, loss: Loss, threads: Threads, seen: bool) -> Batch:
        """Encoded rows as the objective takes them. `seen` is as in `Design.matrix`."""
        rows = self.present.narrow(rows) if self.present else rows
        added = design.added_scores(rows.X)
        if self.present and added is not None:
            added = self.present.narrow_scores(added)
        matrix = matrix_of(design, rows.X, seen=seen).shifted(self.shift, threads)
        if isinstance(loss, SoftmaxLoss):
            return Batch(matrix, rows.y, rows.weight, added)
        y = rows.y.reshape(len(matrix), len(self.offset)) - self.offset
        return Batch(matrix, y, rows.weight, added)


@dataclass(eq=False)
class Objective:
    rows: Batch
    loss: Loss
    penalty: float
    fit_intercept: bool
    threads: Threads
    total_weight: float

    def __call__(self, theta: Array) -> Point:
        loss, gradient = self.total(partial(Batch.sums, loss=self.loss, theta=theta))
        coef = theta[:-1]
        loss = float(loss) / self.total_weight + self.penalty * float(np.vdot(coef, coef)) / 2
        gradient /= self.total_weight
        gradient[:-1] += self.penalty * coef
        gradient[-1] *= self.fit_intercept
        return Point(theta, loss, gradient)

    def total(self, statistics: Callable[[Batch], tuple[Any, ...]]) -> list[Any]:
        """The sums over all blocks of rows, in a fixed order, of what `statistics` returns."""
        return total_of(statistics, self._blocks, self.threads)

    def of_rows(self, rows: Array) -> "Objective":
        """The estimate from some rows, which is right on average if they are drawn at random."""
        share = len(rows) / len(self.rows.y)
        return replace(self, rows=self.rows.take(rows), total_weight=self.total_weight * share)

    @property
    def max_curvature(self) -> float:
        return MAX_CURVATURE[type(self.loss)]

    @cached_property
    def _blocks(self) -> list[Batch]:
        return self.rows.blocks()
