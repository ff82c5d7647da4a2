"""The base, through a model that has no data set, two networks, two optimisers and a memory."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from clearwood import _archive, nn, zoo
from clearwood.errors import (
    ClearwoodWarning,
    DivergenceError,
    ModelFileError,
    NotFittedError,
    ParameterError,
)
from clearwood.zoo.base import Model, Output, Task, setting
from clearwood.zoo.common import pictures, settings
from clearwood.zoo.common.folder import CHECKPOINT_FILE


@dataclass(kw_only=True, eq=False)
class Doubler(Model):
    """Learn y = 2x from a replayed memory."""

    rate: float = setting(0.05, "Of both optimisers.", above=0)
    noisy: bool = setting(True, "Use dropout.")
    name: str = setting("x", "Unused.", applies=True)

    _validate_every = 10

    def _read(self, data, **reading):
        return Task("Numbers.", {}, epoch=12.5, steps=60, arrays=[np.array(data)])

    def _build(self):
        pair = nn.Module()
        pair.first = nn.Sequential(nn.Linear(1, 16), nn.Dropout(0.1 * self.noisy), nn.Linear(16, 1))
        pair.second = nn.Linear(1, 1)
        return pair

    def _start(self, steps):
        rate = nn.schedules.cosine(self.rate, steps)
        self._memory = {"seen": np.zeros((8, 1), np.float32)}
        self._optimizers = {
            "first": nn.Adam(self.network_.first.parameters(), rate),
            "second": nn.SGD(self.network_.second.parameters(), rate, momentum=0.5),
        }
        return {"memory": self._memory, **self._optimizers}

    def _step(self, step, generator):
        seen, figures = self._memory["seen"], {}
        seen[step % 8] = generator.normal()
        for name, optimizer in self._optimizers.items():
            optimizer.zero_grad()
            loss = nn.mse_loss(getattr(self.network_, name)(seen), 2 * seen)
            loss.backward()
            optimizer.step()
            figures[name] = loss.item()
        return figures

    def _validate(self, generator):
        x = generator.normal(size=(20, 1))
        return {"error": nn.mse_loss(self.network_.first(x), 2 * x).item()}

    _test = _validate

    def _draw(self, folder, generator):
        folder.write("note.txt", "drawn")

    def _apply(self, inputs, generator, folder, **reading):
        return Output({"y": self.network_.first(inputs[0]).data}, "")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(pictures, "curves", lambda history: b"")


def stop_at(last):
    def callback(progress):
        if progress.step == last:
            raise KeyboardInterrupt

    return callback


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in steps, by 0.1 s each, and in validations, by 1 s."""
    now = [0.0]

    def costing(seconds, method):
        def timed(*arguments):
            now[0] += seconds
            return method(*arguments)

        return timed

    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(Doubler, "_step", costing(0.1, Doubler._step))
    monkeypatch.setattr(Doubler, "_validate", costing(1, Doubler._validate))
    return now


def test_a_model_learns_and_its_run_is_recorded(tmp_path):
    seen = []
    model = Doubler().fit(out=tmp_path, seed=3, callback=seen.append)
    assert model.metrics_["error"] < 0.05
    assert model.apply(np.ones((1, 1))).values["y"] == pytest.approx(2, abs=0.2)
    assert [progress.step for progress in seen] == list(range(61))
    assert seen[-1].figures["validation error"] == model.metrics_["error"]
    assert [step for step, _ in model.history_["validation"]["error"]] == [10, 20, 30, 40, 50, 60]
    assert model.files_ == [
        str(tmp_path / name) for name in ("model.cw", "run.json", "curves.png", "note.txt")
    ]
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["settings"]["steps"], record["seed"]) == (60, 3)
    assert record["metrics"] == model.metrics_


def test_only_the_seed_decides_and_the_callers_generator_is_left_alone():
    before = nn.get_rng_state()
    first, again, other = (Doubler().fit(seed=seed).metrics_ for seed in (1, 1, 2))
    assert first == again != other
    assert nn.get_rng_state() == before


def test_runs_on_two_threads_keep_their_own_seeds(monkeypatch):
    def weights(seed):
        return Doubler(steps=5).fit(seed=seed).network_.state_dict()

    def step_together(self, *arguments):
        both_seeded.wait()
        return step(self, *arguments)

    alone = [weights(seed) for seed in (0, 1)]
    step, both_seeded = Doubler._step, threading.Barrier(2, timeout=60)
    monkeypatch.setattr(Doubler, "_step", step_together)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_equal(list(pool.map(weights, (0, 1))), alone)


def test_a_run_that_is_stopped_twice_ends_as_an_unbroken_one(tmp_path, clock):
    Doubler(steps=450).fit(out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        Doubler(steps=450).fit(out=tmp_path / "broken", callback=stop_at(133))
    with pytest.raises(KeyboardInterrupt):  # The checkpoint knows the number of steps.
        Doubler().fit(out=tmp_path / "broken", resume=True, callback=stop_at(301))
    assert not (tmp_path / "broken/model.cw").exists()
    seen = []
    Doubler().fit(out=tmp_path / "broken", resume=True, callback=seen.append)
    assert 250 < seen[0].step <= 301
    whole, broken = ((tmp_path / run / "model.cw").read_bytes() for run in ("whole", "broken"))
    assert whole == broken


@pytest.mark.parametrize("minutes", [0.5, 3])
def test_minutes_become_steps_that_fill_them_and_repeat_the_run(tmp_path, clock, minutes):
    timed = Doubler().fit(minutes=minutes, out=tmp_path / "a")
    assert 0.8 * minutes < clock[0] / 60 <= minutes
    Doubler(steps=timed.steps_).fit(out=tmp_path / "b")
    assert (tmp_path / "a/model.cw").read_bytes() == (tmp_path / "b/model.cw").read_bytes()


def test_the_shorter_of_minutes_and_a_length_counts(clock):
    assert Doubler(epochs=2).fit(minutes=1).steps_ == 25
    assert Doubler(steps=10**9).fit(minutes=0.3).steps_ < 180
    with pytest.warns(ClearwoodWarning, match="used up the minutes"):
        assert Doubler().fit(minutes=0.001).steps_ == 1


def test_the_network_of_the_highest_merit_is_kept(monkeypatch):
    monkeypatch.setattr(Doubler, "_merit", lambda self, figures: figures["error"])
    model = Doubler().fit()
    errors = [error for _, error in model.history_["validation"]["error"]]
    assert model.metrics_["error"] == max(errors) > errors[-1]


def test_the_curves_of_a_long_run_stay_short():
    assert len(Doubler(steps=777).fit().history_["training"]["first"]) == 200


@pytest.mark.parametrize(
    ("changed", "options", "message"),
    [
        ({"rate": 0.1}, {}, "rate=0.05, not 0.1"),
        ({"steps": 70}, {}, "steps=60, not 70"),
        ({}, {"seed": 1}, "seed=0, not 1"),
        ({}, {"data": 5}, "other data"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(tmp_path, changed, options, message):
    Doubler().fit(out=tmp_path)
    before = (tmp_path / "checkpoint.cw").read_bytes()
    with pytest.raises(ParameterError, match=message):
        Doubler(**changed).fit(out=tmp_path, resume=True, **options)
    assert (tmp_path / "checkpoint.cw").read_bytes() == before


def test_forgetting_resume_does_not_cost_the_checkpoint(tmp_path, clock):
    with pytest.raises(KeyboardInterrupt):
        Doubler().fit(out=tmp_path, callback=stop_at(40))
    with pytest.raises(ParameterError, match=r"stopped at step 30 of 60.*--resume"):
        Doubler().fit(out=tmp_path)
    assert Doubler(rate=0.04).fit(out=tmp_path).steps_ == 60


def test_a_missing_checkpoint_starts_anew_and_a_damaged_one_is_named(tmp_path):
    with pytest.warns(ClearwoodWarning, match="starts at the beginning"):
        Doubler().fit(out=tmp_path, resume=True)
    path = tmp_path / CHECKPOINT_FILE
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ModelFileError, match="cut short"):
        Doubler().fit(out=tmp_path, resume=True)
    assert Doubler().fit(out=tmp_path).steps_ == 60


def test_an_input_is_never_written_over(tmp_path):
    (tmp_path / "note.txt").write_text("mine")
    Doubler().fit(tmp_path / "note.txt", out=tmp_path)
    assert (tmp_path / "note.txt").read_text() == "mine"
    assert (tmp_path / "note-new.txt").read_text() == "drawn"


def test_divergence_names_the_step_and_leaves_no_model(tmp_path):
    model = Doubler(rate=1e9)
    with pytest.raises(DivergenceError, match=r"Step \d+ failed. The loss is NaN"):
        model.fit(out=tmp_path)
    assert not (tmp_path / "model.cw").exists()
    with pytest.raises(NotFittedError):
        model.apply()


@pytest.mark.parametrize("size", [3, 10, 25])
def test_batches_are_full_and_each_epoch_has_each_row_once(size):
    model = Doubler(steps=1).fit()
    epochs = np.concatenate([model._batch(step, 10, size) for step in range(10)]).reshape(size, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == size


def test_settings_are_parsed_by_their_types():
    given = ["steps=7", "epochs=None", " rate = 1e-2", "noisy=No", "name=007 "]
    expected = {"steps": 7, "epochs": None, "rate": 0.01, "noisy": False, "name": "007 "}
    assert settings.parse(Doubler, given) == expected


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["rte=1"], "Did you mean 'rate'"),
        (["rate"], "NAME=VALUE"),
        (["rate=0,1"], "rate must be a number above 0, not '0,1'"),
        (["rate=nan"], "rate must be a number"),
        (["steps=2.5"], "whole number"),
        (["noisy=maybe"], "True, False"),
        (["steps=5", "epochs=1"], "Set one"),
    ],
)
def test_a_wrong_setting_is_named(assignments, message):
    with pytest.raises(ParameterError, match=message):
        Doubler(**settings.parse(Doubler, assignments)).fit()


def test_a_wrong_option_is_named():
    with pytest.raises(ParameterError, match="It is a setting: pass it to Doubler"):
        Doubler().fit(epochs=3)
    with pytest.raises(ParameterError, match="`out`"):
        Doubler().fit(resume=True)


def test_load_takes_only_the_zoos_own_models(tmp_path):
    Doubler().fit(out=tmp_path)
    with pytest.raises(ModelFileError, match="holds a 'Doubler'"):
        zoo.load(tmp_path)
    with pytest.raises(ModelFileError, match="zoo checkpoint, not a saved zoo model"):
        zoo.load(tmp_path / "checkpoint.cw")
    _archive.write(tmp_path / "model.cw", "zoo model", {"class": "CNN", "settings": {"width": 0}})
    with pytest.raises(ModelFileError, match="damaged"):
        zoo.load(tmp_path)


@pytest.mark.parametrize("name", sorted(set(zoo.__all__) - {"load"}))
def test_a_model_offers_its_settings_fit_and_apply(name):
    model = getattr(zoo, name)()
    offered = {each for each in dir(model) if not each.startswith("_")}
    assert offered == {"fit", "apply", *vars(model)}
    assert sum(name in classes for classes in zoo.NAMES.values()) == 1
