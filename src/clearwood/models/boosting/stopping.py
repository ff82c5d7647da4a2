"""How many rounds to boost: as long as the loss falls on rows that the trees do not see."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from clearwood._threads import Threads
from clearwood.base import Rows
from clearwood.models.boosting.plan import Plan
from clearwood.models.boosting.rounds import Booster, Scores
from clearwood.models.iterative import Callback, asks_to_stop
from clearwood.splitting import Split
from clearwood.tree.binning import BinnedColumns
from clearwood.tree.tree import Tree

MAX_ROUNDS = 10_000
ROUNDS_UNVALIDATED = 50  # Where no rows can be held out.
_ROUNDS_PER_TASK = 5


class Rounds(Protocol):
    """A `Booster`, wherever its rows lie."""

    loss_history: list[float]

    def next_round(self) -> list[Tree]: ...


class HeldOut(Protocol):
    """The `Scores` of validation rows, wherever they lie."""

    def add(self, trees: list[Tree]) -> None: ...
    def mean_loss(self) -> float: ...


@dataclass
class EarlyStopping:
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
    def is_at_best(self) -> bool:
        """Whether the latest round is the `best_round`."""
        return len(self._least) == 1 or self._least[-1] < self._least[-2]

    @property
    def has_settled(self) -> bool:
        if len(self.history) <= self.patience:
            return False
        before, now = self._least[-1 - self.patience], self._least[-1]
        # Where the target can be learnt exactly, the loss falls by a steady share for ever.
        size = max(abs(now), 0.01 * abs(self.start))
        return before - now <= self.tol * size or len(self.history) >= MAX_ROUNDS


def boost(
    booster: Rounds,
    n_rounds: int | None,
    held_out: HeldOut | None,
    stopping: EarlyStopping,
    callback: Callback | None,
) -> list[Tree]:
    """The trees of `n_rounds` rounds or, if that is None, up to the best round on `held_out`."""
    rounds: list[list[Tree]] = []
    while not (stopping.has_settled if n_rounds is None else len(rounds) == n_rounds):
        rounds.append(booster.next_round())
        if held_out:
            held_out.add(rounds[-1])
            stopping.note(held_out.mean_loss())
        if asks_to_stop(callback, len(rounds), booster.loss_history[-1]):
            break
    return [tree for trees in rounds[: n_rounds or stopping.best_round] for tree in trees]


def cross_validate_rounds(
    rows: Rows,
    columns: BinnedColumns,
    plan: Plan,
    folds: list[Split],
    stopping: EarlyStopping,
    threads: Threads,
    generator: np.random.Generator,
) -> None:
    """Boost without each fold, all in step, while `stopping` follows their pooled loss."""
    own_threads = threads if len(folds) == 1 else Threads(1)
    pairs = [
        (Booster(rows, columns, plan, own_threads, own, train), Scores(rows.take(test), plan))
        for (train, test), own in zip(folds, generator.spawn(len(folds)), strict=True)
    ]

    def advance(pair: tuple[Booster, Scores]) -> list[float]:
        booster, held_out = pair
        losses = []
        for _ in range(_ROUNDS_PER_TASK if len(folds) > 1 else 1):
            held_out.add(booster.next_round())
            losses.append(held_out.mean_loss())
        return losses

    while not stopping.has_settled:
        for loss in np.mean(threads.map(advance, pairs), axis=0):
            stopping.note(float(loss))
