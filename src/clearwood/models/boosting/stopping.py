"""How many rounds to boost: as long as the loss falls on rows that the trees do not see."""

from dataclasses import dataclass, field

import numpy as np

from clearwood._threads import Threads
from clearwood.base import Rows
from clearwood.models.boosting.rounds import Booster, Plan, Scores
from clearwood.splitting import Split
from clearwood.tree.columns import Columns

MAX_ROUNDS = 10_000
_ROUNDS_PER_TASK = 5


@dataclass
class Watch:
    """Follows a validation loss until it has stopped falling.

    That is when `patience` rounds have lowered it by less than the share `tol` of its size.
    """

    patience: int
    tol: float
    start: float
    history: list[float] = field(default_factory=list)
    _least: list[float] = field(default_factory=list)

    def note(self, loss: float) -> None:
        self.history.append(loss)
        self._least.append(min(loss, self._least[-1]) if self._least else loss)

    @property
    def best_round(self) -> int:
        return int(np.argmin(self.history)) + 1

    @property
    def has_settled(self) -> bool:
        if len(self.history) <= self.patience:
            return False
        before, now = self._least[-1 - self.patience], self._least[-1]
        # Where the target can be learnt exactly, the loss falls by a steady share for ever.
        size = max(abs(now), 0.01 * abs(self.start))
        return before - now <= self.tol * size or len(self.history) >= MAX_ROUNDS


def cross_validate_rounds(
    rows: Rows,
    columns: Columns,
    plan: Plan,
    folds: list[Split],
    watch: Watch,
    threads: Threads,
    generator: np.random.Generator,
) -> None:
    """Boost without each fold, all in step, while `watch` follows their pooled loss."""
    crew = threads if len(folds) == 1 else Threads(1)
    pairs = [
        (Booster(rows, columns, plan, crew, own, train), Scores(rows.take(test), plan))
        for (train, test), own in zip(folds, generator.spawn(len(folds)), strict=True)
    ]

    def advance(pair: tuple[Booster, Scores]) -> list[float]:
        booster, held_out = pair
        losses = []
        for _ in range(_ROUNDS_PER_TASK if len(folds) > 1 else 1):
            held_out.add(booster.next_round())
            losses.append(held_out.mean_loss())
        return losses

    while not watch.has_settled:
        for loss in np.mean(threads.map(advance, pairs), axis=0):
            watch.note(float(loss))
