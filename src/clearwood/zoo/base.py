"""What the zoo's models share. A model is a dataclass of settings that fills in these steps:

    _read      the user's data, or a generated set       → a `Task`
    _build     the network, from `layout_` alone         → an `nn.Module`, which may hold several
    _start     optimisers, and whatever else changes     → what a checkpoint must keep
    _step      one step of training                      → figures for the curves
    _validate  figures of the network so far             (optional)
    _settle    last changes, such as calibration         (optional)
    _test      the final figures                         → `metrics_`, and it may fill `margins_`
    _findings  what went wrong                           (optional)
    _draw      pictures of the result
    _apply     run on the user's files                   → an `Output`

Every random choice comes from the generator that a step is handed, or from `nn`'s own. Both are
seeded afresh from the seed and the step's number, so a resumed run repeats an unbroken one.
"""

import copy
import json
import math
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from clearwood import _archive, nn, zoo
from clearwood._checks import check_number
from clearwood._files import FilePath
from clearwood._text import counted
from clearwood.errors import (
    ConvergenceWarning,
    DataWarning,
    DivergenceError,
    NotFittedError,
    ParameterError,
)
from clearwood.zoo.common import continuing, pictures, settings, symptoms
from clearwood.zoo.common.folder import Folder
from clearwood.zoo.common.layout import SavedLayout, least_weights
from clearwood.zoo.common.settings import setting
from clearwood.zoo.training import Figures, Progress, Run, Task, Trainee, joins_copies, seeded

Array = NDArray[Any]

MODEL_FILE, MODEL_KIND = "model.cw", "zoo model"
_SKIPPED_SHOWN = 10


@dataclass(frozen=True)
class Output:
    """What `apply` returns: arrays and figures by name, a text to print, and the files written."""

    values: dict[str, Any]
    text: str
    metrics: Figures = field(default_factory=dict)
    skipped: Sequence[str] = ()
    files: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return self.text


@dataclass(kw_only=True, eq=False)
class Model:
    """After `fit`: `metrics_`, `steps_`, `history_`, `network_` and the paths in `files_`.

    `margins_` has half the 95% interval of the main scores, `scored_by_` is "test_part" or
    "cross_validation", and `findings_` is what `debug.diagnose` shows.
    """

    steps: int | None = setting(None, "The steps to train for.", at_least=1)
    epochs: float | None = setting(None, "Or the passes over the data.", above=0)

    _reading: ClassVar[tuple[str, ...]] = ()  # The options of `read_table` that the model takes.
    _validate_every: ClassVar[int] = 200  # Steps, at least. A long run validates 20 times.

    def fit(
        self,
        data: Any = None,
        *,
        minutes: float | None = None,
        seed: int = 0,
        out: FilePath | None = None,
        resume: bool = False,
        start: "FilePath | Model | None" = None,
        callback: Callable[[Progress], object] | None = None,
        **reading: Any,
    ) -> Self:
        """Train on a path or a list of paths, or without `data` on a small generated set.

        minutes: a short timing turns them into a number of steps, which `steps_` records.
        out: a folder for checkpoints, the model, its figures and pictures.
        resume: go on from the checkpoint in `out`.
        start: a trained model of this class, or its path, to learn on from. Classes may differ.
        callback: gets a `Progress` before the first step and after each.
        reading: options of `read_table`, for models of tables and text.
        """
        started = time.monotonic()
        reading = self._checked(seed, reading)
        check_number("minutes", minutes, above=0, optional=True)
        if resume and out is None:
            raise ParameterError("To resume, pass the folder of the earlier run as `out`.")
        data = _listed(data)
        folder = None if out is None else Folder(out, data)
        if folder:
            folder.check_apart_from_inputs()
            pictures.require_libraries()
        self._earlier = None if start is None else self._adopt(start, folder)
        self._joins_copies = not (resume and folder) or joins_copies(folder)
        vars(self).pop("metrics_", None)
        self._seed, self.scored_by_ = seed, "test_part"
        self.margins_: Figures = {}
        with _own_randomness():
            task = self._task(data, reading)
            _list_skipped(task.skipped, folder)
            self.layout_ = task.layout
            run = Run(self._trainee(task), task, folder, callback)
            run.begin(resume, deadline=None if minutes is None else started + 60 * minutes)
            run.finish()
            self.steps_, self.history_ = run.steps, run.history
            self._conclude()
            if folder:
                self._write(folder)
        self.files_ = folder.files if folder else []
        return self

    def apply(
        self, inputs: Any = None, *, out: FilePath | None = None, seed: int = 0, **reading: Any
    ) -> Output:
        """Run the trained model on a path, a list of paths or an array. `out` gets the results."""
        if not hasattr(self, "metrics_"):
            raise NotFittedError("Call fit first, or load a trained model with zoo.load.")
        reading = self._checked(seed, reading)
        inputs = _listed(inputs)
        folder = None if out is None else Folder(out, inputs)
        with _own_randomness(), nn.no_grad():
            output = self._apply(inputs, seeded(seed), folder, **reading)
        _list_skipped(output.skipped, folder)
        output.files.extend(folder.files if folder else ())
        return output

    # The steps that a model fills in

    @classmethod
    def _suits(cls, data: list[str], assignments: list[str]) -> bool:
        """Whether `--data` and `--set` mean this class, where several share a name."""
        return True

    def _read(self, data: list[Any], **reading: Any) -> Task:
        """Keep the data in attributes. `data` is empty if the user gave none."""
        raise NotImplementedError

    def _build(self) -> nn.Module:
        """A new network, which becomes `network_`."""
        raise NotImplementedError

    def _start(self, steps: int) -> dict[str, Any]:
        """Make afresh all that training changes, apart from the network, and return it by name.

        Each is an object with `state_dict` and `load_state_dict`, as an optimiser is, or a dict of
        arrays, lists and numbers, which a resumed run refills in place.
        """
        raise NotImplementedError

    def _step(self, step: int, generator: Generator) -> Figures:
        """Steps count from 0. The first few are timed for `minutes`, so all should cost alike."""
        raise NotImplementedError

    def _validate(self, generator: Generator) -> Figures:
        """Called in evaluation mode, without gradients and with the same generator each time."""
        return {}

    def _merit(self, validation: Figures) -> float:
        """The network of the highest merit is kept, and of equals the latest."""
        return 0.0

    def _settle(self) -> None:
        """Called once, in evaluation mode, with the network that was kept."""

    def _test(self, generator: Generator) -> Figures:
        """Leave out a figure that is undefined: a NaN counts as divergence."""
        raise NotImplementedError

    def _on_training_rows(self, generator: Generator) -> Figures:
        """As `_validate`, on a few of the training rows. Meanwhile, dead units are looked for."""
        return {}

    def _findings(
        self, seen: Figures, activity: symptoms.Activity
    ) -> list[symptoms.Symptom] | None:
        """None if nothing was checked."""
        return symptoms.of_run(self, seen, activity)

    def _class_layers(self) -> list[nn.Module]:
        """The layers that depend on the classes, which start afresh if those are new."""
        return []

    def _draw(self, folder: Folder, generator: Generator) -> None:
        raise NotImplementedError

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        raise NotImplementedError

    # What the steps can use

    def _batch(self, step: int, n_rows: int, size: int) -> Array:
        """The rows of a step's batch, from one shuffled epoch after another. None is short."""
        epochs, places = np.divmod(np.arange(step * size, (step + 1) * size), n_rows)
        return np.concatenate(
            [
                _order(self._seed, epoch, n_rows)[places[epochs == epoch]]
                for epoch in range(epochs[0], epochs[-1] + 1)
            ]
        )

    @contextmanager
    def _evaluating(self) -> Iterator[Generator]:
        self.network_.eval()
        with nn.no_grad():
            yield seeded(self._seed)

    def _adopt(self, start: "FilePath | Model", folder: Folder | None) -> "Model":
        """The model to start from, whose shape this one takes."""
        if isinstance(start, str | os.PathLike):
            path = Path(start).expanduser().resolve()
            if folder and folder.path.resolve() / MODEL_FILE in (path, path / MODEL_FILE):
                raise ParameterError(
                    f"{folder.path} holds the model to start from. Give the results another folder."
                )
            start = zoo.load(start)
        continuing.adopt_settings(self, start)
        return copy.copy(start)  # It may be this very model, whose attributes are about to change.

    def _task(self, data: list[Any], reading: dict[str, Any]) -> Task:
        task = self._read(data, **reading)
        if self._earlier is None:
            return task
        layers = self._earlier._class_layers()  # noqa: SLF001 - It is of this class.
        return replace(task, weights=continuing.carried_weights(self._earlier, layers, task.layout))

    def _trainee(self, task: Task) -> Trainee:
        def start(steps: int) -> tuple[nn.Module, dict[str, Any]]:
            self.network_: Any = self._build()
            if task.weights:
                self.network_.load_state_dict(self.network_.state_dict() | dict(task.weights))
            return self.network_, self._start(steps)

        def validate() -> Figures:
            with self._evaluating() as generator:
                return self._validate(generator)

        run = type(self).__name__, self._seed, asdict(self), self._joins_copies
        return Trainee(*run, start, self._step, validate, self._merit, self._validate_every)

    def _conclude(self) -> None:
        """Finish the network that was kept, score it, and say what went wrong."""
        with self._evaluating() as generator:
            self._settle()
            metrics = {name: float(value) for name, value in self._test(generator).items()}
        if not all(map(math.isfinite, metrics.values())):
            raise DivergenceError(f"Training ended with {metrics}. Lower the learning rate.")
        self.metrics_ = metrics
        self.margins_ = {name: float(x) for name, x in self.margins_.items() if math.isfinite(x)}
        with self._evaluating() as generator, symptoms.watching(self.network_) as activity:
            seen = self._on_training_rows(generator)
        self.findings_ = self._findings(seen, activity)
        for finding in self.findings_ or ():
            warnings.warn(finding["message"], ConvergenceWarning, stacklevel=3)

    def _checked(self, seed: int, reading: Mapping[str, Any]) -> dict[str, Any]:
        """Check the settings, and return the reading options that were really given."""
        settings.check(self)
        check_number("seed", seed, at_least=0, whole=True)
        if self.steps is not None and self.epochs is not None:
            raise ParameterError("steps and epochs both give the length of the run. Set one.")
        given = {name: value for name, value in reading.items() if value not in (None, {}, [])}
        for name in given.keys() - self._reading:
            hint = f" It is a setting: pass it to {type(self).__name__}." * hasattr(self, name)
            raise ParameterError(f"The option {name!r} does not apply to this model's data.{hint}")
        return given

    def _write(self, folder: Folder) -> None:
        record = {
            "class": type(self).__name__,
            "settings": asdict(self) | {"steps": self.steps_, "epochs": None},
            "seed": self._seed,
            "metrics": self.metrics_,
            "margins": self.margins_,
            "scored_by": self.scored_by_,
            "findings": self.findings_,
        }
        learnt = {"layout": self.layout_, "network": self.network_.state_dict()}
        content = record | learnt | {"history": self.history_}
        _archive.write(folder.place(MODEL_FILE), MODEL_KIND, content)
        folder.write("run.json", json.dumps(record, indent=2, default=np.generic.item) + "\n")
        folder.write("curves.png", pictures.curves(self.history_))
        with self._evaluating() as generator:
            self._draw(folder, generator)

    def _restore(self, content: dict[str, Any]) -> None:
        settings.check(self)
        self.layout_ = SavedLayout(content["layout"])
        # The network is built before its weights are compared, so it must not be vast.
        n_weights = sum(array.size for array in content["network"].values())
        sizes = asdict(self) | self.layout_
        names = sizes.keys() & {"width", "layers", "latent", "inputs", "actions"}
        if (
            any(sizes[name] > n_weights for name in names)
            or least_weights(self.layout_) > n_weights
        ):
            raise ValueError("its settings ask for more weights than it holds")
        with _own_randomness():
            self.network_ = self._build().eval()
        self.network_.load_state_dict(content["network"])
        self._seed, self.steps_ = content["seed"], content["settings"]["steps"]
        self.metrics_, self.history_, self.files_ = content["metrics"], content["history"], []
        # Files of the first release lack these three.
        self.margins_ = dict(content.get("margins", {}))
        self.scored_by_ = content.get("scored_by", "test_part")
        self.findings_ = content["findings"] if "findings" in content else self._findings({}, {})


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, n_rows: int) -> Array:
    return np.random.default_rng([seed, epoch, n_rows]).permutation(n_rows)


@contextmanager
def _own_randomness() -> Iterator[None]:
    """Leave `nn`'s generator as the caller had it."""
    state = nn.get_rng_state()
    try:
        yield
    finally:
        nn.set_rng_state(state)


def _listed(data: Any) -> list[Any]:
    """A list of paths, as text, and of data in memory."""
    items = [] if data is None else data if isinstance(data, list | tuple) else [data]
    return [str(os.fspath(item)) if isinstance(item, str | os.PathLike) else item for item in items]


def _list_skipped(skipped: Sequence[str], folder: Folder | None) -> None:
    if not skipped:
        return
    lines = [f"Skipped {counted(len(skipped), 'file')}:", *skipped[:_SKIPPED_SHOWN]]
    if len(skipped) > _SKIPPED_SHOWN:
        lines.append(f"... all are listed in skipped.txt{'' if folder else ', if `out` is given'}.")
    warnings.warn("\n  ".join(lines), DataWarning, stacklevel=3)
    if folder:
        folder.write("skipped.txt", "\n".join(skipped) + "\n")
