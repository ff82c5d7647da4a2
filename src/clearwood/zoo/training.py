"""The loop around a model's steps: its length, curves, validation and checkpoints."""

import hashlib
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood import _archive, nn
from clearwood.errors import ClearwoodWarning, DivergenceError, ModelFileError, ParameterError
from clearwood.zoo.common.folder import CHECKPOINT_FILE, Folder

Figures = dict[str, float]
# Under "training" and "validation", each figure's points as [step, value].
History = dict[str, dict[str, list[list[float]]]]

CHECKPOINT_KIND = "zoo checkpoint"
CHECKPOINT_SECONDS = 5.0
_WORK_PER_SAVE = 50  # Large checkpoints are rarer, so that they take a fiftieth of the time.
_CURVE_POINTS, _VALIDATIONS, _SHORT_RUN_VALIDATIONS = 200, 20, 10
_TIMING_SECONDS = 4.0
_KEPT = ("identity", "asked", "step", "steps", "history", "recent", "best", "joins_copies")
_SHARE_FOR_STEPS = 0.88  # The rest of the time is for the test, the pictures and a wrong guess.


@dataclass(frozen=True)
class Task:
    """What a model found in the user's data."""

    summary: str  # One sentence for the user.
    layout: dict[str, Any]  # Shapes, classes and the like, as JSON. It is saved with the model.
    epoch: float  # The steps in one pass over the data.
    steps: int  # The length of a run, unless the user sets one.
    arrays: Sequence[NDArray[Any]] = ()  # The data, by which a checkpoint knows its run.
    skipped: Sequence[str] = ()  # Each file that was left out, with the reason.
    weights: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # To start from, by name.
    # The steps that show the network as many rows as a validation does. Given those, a short run
    # validates more often than `validate_every` says.
    validation_steps: float = math.inf
    test_cost: float = 1.0  # In validations.


@dataclass(frozen=True)
class Trainee:
    """All that the loop needs of a model. base.py says what each step does."""

    name: str
    seed: int
    settings: dict[str, Any]
    joins_copies: bool  # Whether its split keeps the copies of an image together.
    # From the length of a run to a new network, and the other parts that training changes.
    start: Callable[[int], tuple[nn.Module, dict[str, Any]]]
    step: Callable[[int, np.random.Generator], Figures]
    validate: Callable[[], Figures]
    merit: Callable[[Figures], float]
    validate_every: int


@dataclass(frozen=True)
class Progress:
    """`step` steps of `steps` are done. `figures` has the latest point of each curve."""

    step: int
    steps: int
    figures: Figures
    summary: str


def seeded(*key: int) -> np.random.Generator:
    """A generator that depends on the key alone. It seeds `nn`'s generator too."""
    ours, theirs = np.random.SeedSequence([len(key), *key]).spawn(2)
    nn.set_rng_state(dict(np.random.PCG64(theirs).state))
    return np.random.default_rng(ours)


def joins_copies(folder: Folder) -> bool:
    """False for the checkpoint of a release that split images without regard to their copies."""
    path = folder.path / CHECKPOINT_FILE
    return not path.exists() or bool(_archive.read(path, CHECKPOINT_KIND).get("joins_copies"))


class Run:
    """One training of a model: `begin`, then `finish`."""

    def __init__(
        self,
        model: Trainee,
        task: Task,
        folder: Folder | None,
        callback: Callable[[Progress], object] | None,
    ) -> None:
        self.model, self.task, self.callback = model, task, callback
        self.checkpoint = folder.path / CHECKPOINT_FILE if folder else None
        self.joins_copies = model.joins_copies
        epochs = model.settings["epochs"]
        self.asked = math.ceil(epochs * task.epoch) if epochs else model.settings["steps"]
        digest = hashlib.sha256(repr(task.layout).encode())
        for array in (*task.arrays, *task.weights.values()):
            digest.update(np.ascontiguousarray(array).data)
        # All that decides the result, apart from the length of the run.
        self.identity = {"model": model.name, "seed": model.seed, **model.settings}
        self.identity |= {"steps": None, "epochs": None, "data": digest.hexdigest()}

    def begin(self, resume: bool, deadline: float | None) -> None:
        """Choose the length of the run and stand before its first step, or at its checkpoint."""
        path = self.checkpoint
        if path and path.exists():
            if resume:
                return self._resume()
            with suppress(ModelFileError, KeyError):  # A damaged one is no loss.
                self._spare_unfinished()
        elif resume:
            message = f"There is no {path} to resume from, so training starts at the beginning."
            warnings.warn(message, ClearwoodWarning, stacklevel=3)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        if deadline is None or not self.task.steps:
            return self._reset(self.asked or self.task.steps)
        affordable = self._affordable(deadline)
        return self._reset(min(affordable, self.asked or affordable))

    def finish(self) -> None:
        """Take the steps that are left, and leave the model with its best network."""
        next_save = 0.0
        while True:
            if time.monotonic() >= next_save or self.step == self.steps:
                before = time.monotonic()
                self._save()
                cost = time.monotonic() - before
                next_save = before + max(CHECKPOINT_SECONDS, _WORK_PER_SAVE * cost)
            if self.callback:
                self.callback(Progress(self.step, self.steps, self._latest(), self.task.summary))
            if self.step == self.steps:
                break
            self._advance()
            if self._is_due(_CURVE_POINTS):
                self._record("training", {name: sum(x) / len(x) for name, x in self.recent.items()})
                self.recent.clear()
            if self._is_due(self._n_validations(self.steps)):
                self._validate()
        if not self.steps:
            self._validate()
        self.network.load_state_dict(self.best["network"])

    def _reset(self, steps: int) -> None:
        seeded(self.model.seed)
        self.network, self.parts = self.model.start(steps)
        self.step, self.steps = 0, steps
        self.history: History = {"training": {}, "validation": {}}
        self.recent: dict[str, list[float]] = defaultdict(list)
        self.best: dict[str, Any] = {}

    def _advance(self) -> None:
        try:
            figures = self.model.step(self.step, seeded(self.model.seed, self.step))
        except DivergenceError as error:
            losses = [loss for _, loss in self.history["training"].get("loss", ())]
            raise DivergenceError(f"Step {self.step + 1:,} failed. {error}", losses) from None
        for name, value in figures.items():
            self.recent[name].append(float(value))
        self.step += 1

    def _validate(self) -> None:
        figures = self.model.validate()
        self._record("validation", figures)
        merit = self.model.merit(figures)
        if not (self.best and merit < self.best["merit"]):
            self.best = {"merit": merit, "network": self.network.state_dict()}
        self.network.train()

    def _is_due(self, times: int) -> bool:
        """True after so many evenly spaced steps, of which one is the last."""
        return self.step * times // self.steps > (self.step - 1) * times // self.steps

    def _n_validations(self, steps: int) -> int:
        # A row costs a third as much in validation as in training, so these add a sixth at most.
        cheap = min(_SHORT_RUN_VALIDATIONS, int(steps / max(2 * self.task.validation_steps, 1)))
        return max(1, cheap, min(_VALIDATIONS, steps // self.model.validate_every))

    def _record(self, part: str, figures: Figures) -> None:
        for name, value in figures.items():
            self.history[part].setdefault(name, []).append([self.step, float(value)])

    def _latest(self) -> Figures:
        return {
            name if part == "training" else f"{part} {name}": points[-1][1]
            for part, curves in self.history.items()
            for name, points in curves.items()
        }

    def _affordable(self, deadline: float) -> int:
        """The steps that fit before the deadline, by the clock of a trial that is thrown away."""
        self._reset(self.task.steps)
        self._advance()  # These two load or compile the kernels.
        self._validate()
        start = time.monotonic()
        self._validate()
        validation, start = time.monotonic() - start, time.monotonic()
        stop = start + min(_TIMING_SECONDS, (deadline - start) / 10)
        while self.step < self.steps and (self.step < 3 or time.monotonic() < stop):
            self._advance()
        step = (time.monotonic() - start) / max(1, self.step - 1)
        left = (deadline - time.monotonic()) * _SHARE_FOR_STEPS - self.task.test_cost * validation
        # For each number of validations, the steps that there is time for, if they need no more.
        counts = {n: int((left - n * validation) / step) for n in range(1, _VALIDATIONS + 1)}
        steps = max(count for n, count in counts.items() if self._n_validations(count) <= n)
        if steps < 1:
            message = "Reading and compiling used up the minutes, so only one step is taken."
            warnings.warn(message, ClearwoodWarning, stacklevel=4)
        return max(1, steps)

    # Checkpoints are written between steps, where all parts agree. So an interruption at any
    # moment needs no handling: it costs the seconds since the last one.

    def _save(self) -> None:
        if self.checkpoint is None:
            return
        content = {name: getattr(self, name) for name in _KEPT}
        content["network"] = self.network.state_dict()
        content["parts"] = {
            name: part if isinstance(part, dict) else part.state_dict()
            for name, part in self.parts.items()
        }
        _archive.write(self.checkpoint, CHECKPOINT_KIND, content)

    def _resume(self) -> None:
        assert self.checkpoint
        saved = _archive.read(self.checkpoint, CHECKPOINT_KIND)
        with _archive.reading(self.checkpoint):
            difference = self._difference(saved)
            if not difference:
                self._reset(saved["steps"])
                self.step, self.history, self.best = saved["step"], saved["history"], saved["best"]
                self.recent.update(saved["recent"])
                self.network.load_state_dict(saved["network"])
                for name, part in self.parts.items():
                    load = part.update if isinstance(part, dict) else part.load_state_dict
                    load(saved["parts"][name])
                return
        raise ParameterError(
            f"{self.checkpoint} is from a run with {difference}. To resume, give the same data, "
            "seed and settings as then. To start anew, leave out --resume."
        )

    def _spare_unfinished(self) -> None:
        """The same command once more, without `resume`, must not cost the work so far."""
        assert self.checkpoint
        saved = _archive.read(self.checkpoint, CHECKPOINT_KIND)
        if 0 < saved["step"] < saved["steps"] and not self._difference(saved):
            raise ParameterError(
                f"This run stopped at step {saved['step']:,} of {saved['steps']:,}. To go on, add "
                f"--resume. To start anew, delete {self.checkpoint}."
            )

    def _difference(self, saved: dict[str, Any]) -> str:
        for name, value in self.identity.items():
            if (before := saved["identity"].get(name)) != value:
                return "other data" if name == "data" else f"{name}={before}, not {value}"
        if self.asked not in (None, saved["steps"], saved["asked"]):
            return f"steps={saved['steps']}, not {self.asked}"
        return ""
