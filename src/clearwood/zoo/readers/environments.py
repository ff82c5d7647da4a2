"""Gymnasium environments, as games with a vector to observe and actions counted from 0."""

import math
from typing import Any

import numpy as np

from clearwood._text import quoted
from clearwood.errors import DataError, ParameterError, import_extra
from clearwood.zoo.readers.pixels import Array

EPISODE_LIMIT = 1000  # Moves, where an environment has no limit of its own.
MOST_INPUTS = 4096


class Game:
    """One environment. `state` is what there is to see now, and `score` the episode's return."""

    def __init__(self, name: Any, limit: int | None = None, **options: Any) -> None:
        gymnasium = import_extra("gymnasium", "zoo")
        if not isinstance(name, str):
            raise ParameterError(f"Give an environment's id, not a {type(name).__name__}.")
        try:
            self.environment = gymnasium.make(name, max_episode_steps=limit, **options)
        except (gymnasium.error.Error, ImportError, ValueError) as error:
            hint = "" if name in gymnasium.registry else " An id looks like CartPole-v1."
            raise DataError(f"Gymnasium cannot make {quoted([name])}.{hint} {error}") from None
        if self.environment.spec.max_episode_steps is None:
            self.environment = gymnasium.wrappers.TimeLimit(self.environment, EPISODE_LIMIT)
        self._seen, actions = self.environment.observation_space, self.environment.action_space
        if not isinstance(actions, gymnasium.spaces.Discrete):
            raise DataError(
                f"DQN chooses among discrete actions, and those of {name} are {actions}. Wrap it "
                "so that it has a few, and register that."
            )
        self._flatten = gymnasium.spaces.flatten  # A discrete observation becomes one-hot.
        is_flat = self._seen.is_np_flattenable and len(self._seen.shape or ()) < 3
        self.n_inputs = int(gymnasium.spaces.flatdim(self._seen)) if is_flat else math.inf
        if self.n_inputs > MOST_INPUTS:
            raise DataError(
                f"This DQN observes up to {MOST_INPUTS:,} numbers, and no images. {name} gives "
                f"{str(self._seen)[:100]}."
            )
        self.name, self.n_actions, self.first_action = name, int(actions.n), int(actions.start)

    def reset(self, seed: int) -> None:
        self.seed, self.actions, self.score = seed, list[int](), 0.0
        self.state = self._vector(self.environment.reset(seed=seed)[0])

    def move(self, action: int) -> tuple[float, bool, bool]:
        """The reward, whether the episode has truly ended, and whether its time has run out."""
        seen, reward, terminated, truncated, _ = self.environment.step(self.first_action + action)
        self.state, self.score = self._vector(seen), self.score + float(reward)
        self.actions.append(action)
        if not math.isfinite(self.score + self.state.sum()):
            raise DataError(f"{self.name} gave a reward or an observation that is not finite.")
        return float(reward), bool(terminated), bool(truncated)

    def _vector(self, seen: Any) -> Array:
        return np.array(self._flatten(self._seen, seen), np.float32)

    # An environment cannot be saved, but its episode can be played again.

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed, "actions": list(self.actions)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.reset(state["seed"])
        for action in state["actions"]:
            self.move(action)
