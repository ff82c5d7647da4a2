"""The replay buffer. Random draws from it are far less alike than moves in a row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from clearwood.zoo.base import Array


class Batch(NamedTuple):
    """Runs of moves: how each began, its discounted rewards, and where it led."""

    states: Array
    actions: Array
    rewards: Array
    next_states: Array
    terminated: Array
    discounts: Array  # Of the next state.


class ReplayBuffer:
    """The latest moves of `n_games` games that take turns."""

    def __init__(self, capacity: int, n_inputs: int, n_games: int) -> None:
        self.n_games, self.n_added = n_games, 0
        state = np.dtype((np.float32, (n_inputs,)))
        kinds = {"state": state, "action": np.int32, "reward": np.float32, "next_state": state}
        kinds |= {"terminated": bool, "truncated": bool}
        self._ring = np.zeros(capacity, np.dtype(list(kinds.items()), align=True))

    @property
    def moves(self) -> Array:
        return self._ring[: self.n_added]

    def add(self, *move: Any) -> None:
        self._ring[self.n_added % len(self._ring)] = move
        self.n_added += 1

    def sample(self, count: int, length: int, discount: float, generator: Generator) -> Batch:
        """Runs of `length` moves of one game, or of fewer where an episode ends."""
        later = self.n_games * np.arange(length)
        starts = generator.integers(self.n_added - len(self.moves), self.n_added - later[-1], count)
        runs = self._ring.take(starts[:, np.newaxis] + later, mode="wrap")
        is_end = runs["terminated"] | runs["truncated"]
        is_within = is_end.cumsum(axis=1) == is_end  # No end has come before.
        lengths = is_within.sum(axis=1)
        last = (np.arange(count), lengths - 1)
        return Batch(
            runs["state"][:, 0],
            runs["action"][:, 0],
            (runs["reward"] * is_within) @ discount ** np.arange(length),
            runs["next_state"][last],
            runs["terminated"][last],
            discount**lengths,
        )

    def state_dict(self) -> dict[str, Any]:
        return {"n_added": self.n_added, "moves": self.moves.view(np.uint8)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.n_added = state["n_added"]
        self.moves.view(np.uint8)[:] = state["moves"]
