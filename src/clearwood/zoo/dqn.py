"""Deep Q-learning: a network learns the return that each action promises in a state.

Mnih et al. (2015), "Human-level control through deep reinforcement learning", algorithm 1, with
the double Q-learning of van Hasselt et al. (2016). Moves go into a replay buffer, and each step
pulls a random batch of them towards reward + discount · the next state's value, which a lagging
copy of the network gives.

Unlike the paper's:

- The network is dense, reads vectors and has a duelling head. Adam lowers the squared error, which
  unlike a clipped one gives the rare ends of episodes their due.
- A target adds up the rewards of a few moves before it trusts the copy (Sutton 1988).
- A random action is held for a random time (Dabney et al. 2021), since jitter never gets far.
- Observations and rewards are scaled by what random play sees, and four games run side by side.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood._text import counted, quoted
from clearwood.errors import DataError, ParameterError
from clearwood.zoo.base import Array, Figures, Folder, Model, Output, Task, setting
from clearwood.zoo.control import episodes
from clearwood.zoo.control.replay import Batch, ReplayBuffer
from clearwood.zoo.readers.environments import Game
from clearwood.zoo.readers.files import check_size
from clearwood.zoo.training import seeded

N_GAMES = 4
_RANDOM_STEPS = 500  # They fill the buffer before the first update.
_EXPLORING_SHARE, _LONGEST_HOLD = 0.2, 100
_VALIDATION_EPISODES = 20
_TRAINING, _VALIDATION, _TEST, _APPLYING = range(4)


def episode_seeds(purpose: int, count: int, generator: Generator) -> list[int]:
    """No two purposes share a seed, so test episodes are always fresh."""
    return [4 * int(number) + purpose for number in generator.integers(2**29, size=count)]


def targets(batch: Batch, values: Array, preferences: Array) -> Array:
    """reward + discount · the next state's `values` at its most preferred action.

    Only a true end has no future. Where the time ran out, the next state counts as ever.
    """
    future = values[np.arange(len(values)), preferences.argmax(axis=1)]
    return batch.rewards + batch.discounts * np.where(batch.terminated, 0, future)


class Network(nn.Module):
    """From states (batch, n_inputs) to each action's value (batch, n_actions)."""

    def __init__(self, n_inputs: int, width: int, n_actions: int) -> None:
        self.mean = nn.Buffer(np.zeros(n_inputs, np.float32))
        self.spread = nn.Buffer(np.ones(n_inputs, np.float32))
        self.unit = nn.Buffer(np.ones(1, np.float32))  # Of rewards, and so of values.
        self.layers = nn.Sequential(
            *(nn.Linear(n_inputs, width), nn.ReLU()),
            *(nn.Linear(width, width), nn.ReLU()),
            nn.Linear(width, 1 + n_actions),
        )
        # Q = the state's value + the action's advantage - the mean advantage (Wang et al. 2016,
        # equation 9). The value is far the larger, so it is learnt in tens.
        self.duel = np.vstack([np.full(n_actions, 10), np.eye(n_actions) - 1 / n_actions])

    def forward(self, states: Array) -> nn.Tensor:
        # A good player goes far beyond what random play saw, and arcsinh reins that in.
        return self.layers(np.arcsinh((states - self.mean.data) / self.spread.data)) @ self.duel


@dataclass(kw_only=True, eq=False)
class DQN(Model):
    """Learn to act: the id of a Gymnasium environment with discrete actions."""

    width: int = setting(64, "The units of each of the two hidden layers.", at_least=1)
    batch_size: int = setting(64, "The remembered moves in a step.", at_least=1)
    learning_rate: float = setting(0.001, "The peak of Adam's schedule.", above=0)
    discount: float = setting(0.99, "What a reward is worth one move later.", at_least=0, at_most=1)
    double: bool = setting(True, "The network picks the next action, and its copy values it.")
    lookahead: int = setting(5, "The moves whose rewards a target adds up.", at_least=1, at_most=20)
    target_every: int = setting(50, "The steps between copies of the network.", at_least=1)
    buffer_size: int = setting(200_000, "The moves that are remembered.", at_least=100)
    epsilon: float = setting(
        0.02, "The chance of a random action, once it has fallen from 1.", at_least=0, at_most=1
    )
    episodes: int = setting(100, "The episodes of the test.", applies=True, at_least=1)
    episode_limit: int | None = setting(
        None, "In moves. By default the environment's, or 1,000.", applies=True, at_least=1
    )

    _validate_every = 1000

    def _read(self, data: list[Any], **reading: Any) -> Task:
        game = Game(_one_id(data, "CartPole-v1"), self.episode_limit)
        game.environment.close()
        what = f"{self.buffer_size:,} moves"
        check_size(self.buffer_size * int(8 * game.n_inputs + 16), what, "Lower buffer_size.")
        layout = {"environment": game.name, "inputs": game.n_inputs, "actions": game.n_actions}
        layout["first_action"] = game.first_action
        summary = (
            f"{'Playing' if data else 'No data was given, so this plays'} {game.name}, with "
            f"{counted(int(game.n_inputs), 'number')} to observe and "
            f"{counted(game.n_actions, 'action')}. A step is {N_GAMES} moves and one update."
        )
        return Task(summary, layout, epoch=1000, steps=30_000)

    def _build(self) -> nn.Module:
        return Network(self.layout_["inputs"], self.width, self.layout_["actions"])

    def _start(self, steps: int) -> dict[str, Any]:
        generator, self._exploring = seeded(self._seed, 0, 0), _EXPLORING_SHARE * steps
        self._games = self._new_games(N_GAMES)
        for game, seed in zip(
            self._games, episode_seeds(_TRAINING, N_GAMES, generator), strict=True
        ):
            game.reset(seed)
        self._buffer = ReplayBuffer(self.buffer_size, self.layout_["inputs"], N_GAMES)
        self._held = {"actions": np.zeros(N_GAMES, np.intp), "moves": np.zeros(N_GAMES, np.intp)}
        for _ in range(_RANDOM_STEPS):
            self._move(1.0, generator)
        moves = self._buffer.moves
        states, rewards = moves["state"], moves["reward"]
        spread = states.std(axis=0, dtype=np.float64)
        self.network_.mean.data[:] = states.mean(axis=0, dtype=np.float64)
        self.network_.spread.data[:] = np.where(spread > 0, spread, 1)
        self.network_.unit.data[:] = np.abs(rewards[rewards != 0]).mean() if rewards.any() else 1.0
        self._target = self._build()
        rate = nn.schedules.linear(self.learning_rate, steps, warmup=min(steps // 10, 100))
        self._optimizer = nn.Adam(self.network_.parameters(), rate)
        parts = {"optimizer": self._optimizer, "target": self._target, "buffer": self._buffer}
        return parts | {"held": self._held} | {f"game {n}": g for n, g in enumerate(self._games)}

    def _step(self, step: int, generator: Generator) -> Figures:
        if step % self.target_every == 0:
            self._target.load_state_dict(self.network_.state_dict())
        fallen = min(1.0, step / self._exploring)
        returns = self._move(1 - fallen * (1 - self.epsilon), generator)
        batch = self._buffer.sample(self.batch_size, self.lookahead, self.discount, generator)
        with nn.no_grad():
            values = self._target(batch.next_states).data
            preferences = self.network_(batch.next_states).data if self.double else values
        batch = batch._replace(rewards=batch.rewards / self.network_.unit.data)
        wanted = targets(batch, values, preferences)
        self._optimizer.zero_grad()
        promised = self.network_(batch.states)[np.arange(self.batch_size), batch.actions]
        loss = nn.mse_loss(promised, wanted)
        loss.backward()
        self._optimizer.step()
        return ({"return": sum(returns) / len(returns)} if returns else {}) | {"loss": loss.item()}

    def _move(self, epsilon: float, generator: Generator) -> list[float]:
        """One ε-greedy move in each game. Gives the returns of the episodes that it ended."""
        best, returns = self._best_actions(self._games), []
        held, moves_left = self._held["actions"], self._held["moves"]
        for place, game in enumerate(self._games):
            if not moves_left[place] and generator.random() < epsilon:
                held[place] = generator.integers(game.n_actions)
                moves_left[place] = min(generator.zipf(2), _LONGEST_HOLD)
            state, action = game.state, int(held[place] if moves_left[place] else best[place])
            moves_left[place] = max(0, moves_left[place] - 1)
            reward, terminated, truncated = game.move(action)
            self._buffer.add(state, action, reward, game.state, terminated, truncated)
            if terminated or truncated:
                returns.append(game.score)
                moves_left[place] = 0
                game.reset(*episode_seeds(_TRAINING, 1, generator))
        return returns

    def _best_actions(self, games: list[Game]) -> Array:
        with nn.no_grad():
            return self.network_(np.array([game.state for game in games])).argmax(axis=1)

    def _new_games(self, count: int, name: str | None = None) -> list[Game]:
        return [Game(name or self.layout_["environment"], self.episode_limit) for _ in range(count)]

    def _returns(self, seeds: list[int], policy: Any = None, name: str | None = None) -> Array:
        games = self._new_games(min(len(seeds), _VALIDATION_EPISODES), name)
        return episodes.play(games, seeds, policy or self._best_actions)

    def _validate(self, generator: Generator) -> Figures:
        seeds = episode_seeds(_VALIDATION, _VALIDATION_EPISODES, generator)
        return {"return": self._returns(seeds).mean()}

    def _merit(self, validation: Figures) -> float:
        return validation["return"]

    def _test(self, generator: Generator) -> Figures:
        seeds, n_actions = episode_seeds(_TEST, self.episodes, generator), self.layout_["actions"]
        by_chance = self._returns(
            seeds, lambda games: generator.integers(n_actions, size=len(games))
        )
        return _summary(self._returns(seeds)) | {"baseline": by_chance.mean()}

    def _findings(self, seen: Figures, activity: Any) -> None:
        """The loss chases a moving target, and may well rise in a healthy run."""

    def _draw(self, folder: Folder, generator: Generator) -> None:
        self._film(self.layout_["environment"], episode_seeds(_TEST, 1, generator), folder)

    def _film(self, name: str, seeds: list[int], folder: Folder) -> None:
        if film := episodes.film(name, self.episode_limit, seeds[0], self._best_actions):
            folder.write("agent.gif", film)

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        if inputs and not isinstance(inputs[0], str):
            return self._advise(inputs[0] if len(inputs) == 1 else inputs)
        name = _one_id(inputs, self.layout_["environment"])
        if ":" in name and not inputs:  # A model file must not be able to run code.
            raise ParameterError(
                f"The environment {quoted([name])} imports a module. To allow that, give its id "
                "as the input."
            )
        game = Game(name)
        game.environment.close()
        if (game.n_inputs, game.n_actions) != (self.layout_["inputs"], self.layout_["actions"]):
            raise DataError(
                f"{name} has {game.n_inputs} numbers to observe and {game.n_actions} actions, but "
                f"the model knows {self.layout_['inputs']} and {self.layout_['actions']}."
            )
        seeds = episode_seeds(_APPLYING, self.episodes, generator)
        returns = self._returns(seeds, name=name)
        rows = (f"{seed},{score:.10g}\n" for seed, score in zip(seeds, returns, strict=True))
        table = "seed,return\n" + "".join(rows)
        if folder:
            folder.write("episodes.csv", table)
            self._film(name, seeds, folder)
        return Output({"seed": np.array(seeds), "return": returns}, table, _summary(returns))

    def _advise(self, observations: Any) -> Output:
        """The best action, as the environment numbers it, for each row of observations."""
        states = np.atleast_2d(nn.Tensor(observations).data)
        if states.shape[1:] != (self.layout_["inputs"],) or not np.isfinite(states).all():
            raise DataError(
                f"Observations must be rows of {self.layout_['inputs']} finite numbers. These "
                f"have shape {states.shape}."
            )
        values = self.network_(states).data * self.network_.unit.data
        actions = self.layout_["first_action"] + values.argmax(axis=1)
        return Output({"action": actions, "values": values}, "".join(f"{a}\n" for a in actions))


def _one_id(given: list[Any], default: str) -> Any:
    if len(given) > 1:
        raise ParameterError(f"Give the id of one environment, not {len(given)}.")
    return given[0].strip() if given and isinstance(given[0], str) else (*given, default)[0]


def _summary(returns: Array) -> Figures:
    return {"mean_return": float(returns.mean()), "lowest_return": float(returns.min())}
