"""DQN, on Gymnasium's environments and on small ones whose values are known."""

import gymnasium
import numpy as np
import pytest
from PIL import Image

from clearwood import zoo
from clearwood.errors import ClearwoodWarning, DataError, ParameterError
from clearwood.zoo import dqn, training
from clearwood.zoo.control.replay import ReplayBuffer


class Corridor(gymnasium.Env):
    """Action 5 earns 2 and goes on for ever. Action 6 earns 6 and ends the episode."""

    observation_space = gymnasium.spaces.Discrete(2)
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 1, {5: 2, 6: 6}[action], action == 6, False, {}


class Camera(Corridor):
    observation_space = gymnasium.spaces.Box(0, 255, (8, 8, 3), np.uint8)


gymnasium.register("Corridor-v0", Corridor)
gymnasium.register("Camera-v0", Camera)


@pytest.mark.parametrize(("terminated", "expected"), [(True, 1), (False, 5.5)])
def test_a_time_limit_is_not_the_end(terminated, expected):
    buffer = ReplayBuffer(10, n_inputs=1, n_games=1)
    buffer.add([0], 0, 1, [7], terminated, not terminated)
    batch, values = buffer.sample(1, 1, 0.9, np.random.default_rng(0)), np.array([[2, 5]])
    assert batch.next_states == 7
    assert dqn.targets(batch, values, values) == pytest.approx([expected])


def test_double_learning_values_the_action_that_the_network_prefers():
    buffer = ReplayBuffer(10, n_inputs=1, n_games=1)
    buffer.add([0], 0, 1, [7], False, False)
    batch = buffer.sample(1, 1, 0.9, np.random.default_rng(0))
    assert dqn.targets(batch, np.array([[2, 5]]), np.array([[9, 0]])) == pytest.approx([2.8])


def test_a_run_of_moves_stays_in_its_game_and_episode_and_the_oldest_are_forgotten():
    buffer = ReplayBuffer(11, n_inputs=1, n_games=2)
    for move in range(14):
        buffer.add([move], 0, move, [move + 100], move == 6, move == 7)
    batch = buffer.sample(200, 3, 0.5, np.random.default_rng(0))
    columns = batch.states[:, 0], batch.rewards, batch.next_states[:, 0], *batch[4:]
    assert set(zip(*columns, strict=True)) == {
        (3, 3 + 5 / 2 + 7 / 4, 107, False, 1 / 8),
        (4, 4 + 6 / 2, 106, True, 1 / 4),
        (5, 5 + 7 / 2, 107, False, 1 / 4),
        (6, 6, 106, True, 1 / 2),
        (7, 7, 107, False, 1 / 2),
        (8, 8 + 10 / 2 + 12 / 4, 112, False, 1 / 8),
        (9, 9 + 11 / 2 + 13 / 4, 113, False, 1 / 8),
    }


@pytest.mark.parametrize("double", [True, False])
def test_it_learns_the_true_values_although_every_episode_is_cut_short(double, tmp_path):
    settings = {"discount": 0.8, "lookahead": 1, "target_every": 10, "learning_rate": 0.01}
    model = zoo.DQN(steps=400, width=8, episode_limit=1, episodes=2, double=double, **settings)
    with pytest.warns(ClearwoodWarning, match="no film"):
        model.fit("Corridor-v0", out=tmp_path)
    assert (model._buffer.moves["next_state"] == [0, 1]).all()  # Not the state after the reset.
    model.episode_limit = 2
    advice = model.fit("Corridor-v0").apply(np.eye(2)).values
    np.testing.assert_allclose(advice["values"], [[2 / (1 - 0.8), 6]] * 2, rtol=0.02)
    assert advice["action"].tolist() == [5, 5]


@pytest.fixture(scope="module")
def balancer(tmp_path_factory):
    model = zoo.DQN(steps=1500, episodes=10, episode_limit=200)
    return model.fit(out=tmp_path_factory.mktemp("dqn"))


def test_it_learns_to_balance_the_pole_and_films_that(balancer):
    assert balancer.metrics_["mean_return"] > 150 > 40 > balancer.metrics_["baseline"]
    assert Image.open(balancer.files_[-1]).n_frames > 30


def test_a_saved_agent_scores_the_same_in_a_plain_gymnasium_loop(balancer):
    agent = zoo.load(balancer.files_[0])
    agent.episodes, agent.episode_limit = 1, 500
    played, environment = agent.apply().values, gymnasium.make("CartPole-v1")
    seen, total, is_over = environment.reset(seed=int(played["seed"][0]))[0], 0, False
    while not is_over:
        seen, reward, *ends, _ = environment.step(agent.apply(seen).values["action"][0])
        total, is_over = total + reward, any(ends)
    assert played["return"].tolist() == [total]


def test_a_resumed_run_repeats_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(zoo.DQN, "_draw", lambda *_: None)

    def stop(progress):
        if progress.step == 17:
            raise KeyboardInterrupt

    settings = {"steps": 40, "width": 4, "target_every": 7, "buffer_size": 150, "episodes": 1}
    with pytest.raises(KeyboardInterrupt):
        zoo.DQN(**settings).fit(out=tmp_path, callback=stop)
    resumed, unbroken = (
        zoo.DQN(**settings).fit(out=tmp_path, resume=True),
        zoo.DQN(**settings).fit(),
    )
    np.testing.assert_equal(resumed.network_.state_dict(), unbroken.network_.state_dict())
    assert resumed.history_ == unbroken.history_


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("Cartpole-v1", "CartPole"),
        ("my data.csv", "An id looks like"),
        ("no_such_module:Game-v0", "no_such_module"),
        ("Pendulum-v1", "discrete actions"),
        ("Camera-v0", "no images"),
        (["CartPole-v1", "Acrobot-v1"], "one environment"),
    ],
)
def test_an_unfit_environment_is_named(data, message):
    with pytest.raises((DataError, ParameterError), match=message):
        zoo.DQN(steps=1).fit(data)


def test_a_model_refuses_inputs_that_do_not_fit_and_imports_nothing_by_itself(balancer):
    agent = zoo.load(balancer.files_[0])
    with pytest.raises(DataError, match="6 numbers to observe and 3 actions"):
        agent.apply("Acrobot-v1")
    with pytest.raises(DataError, match="rows of 4"):
        agent.apply(np.zeros(3))
    agent.layout_["environment"] = "this:CartPole-v1"
    with pytest.raises(ParameterError, match="imports a module"):
        agent.apply()
