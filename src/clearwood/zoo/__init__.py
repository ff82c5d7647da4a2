"""Deep models that train on a CPU in minutes. Each is one file, to be read from top to bottom.

    model = zoo.CNN(epochs=5).fit("photos.zip", out="run")
    model.metrics_["accuracy"]
    zoo.load("run/model.cw").apply("new_photos/").values["prediction"]

`base` has the steps that a model fills in, and `training` the loop that takes them. The folders
hold the models' helpers. Models are imported on first use, so that `clearwood --help` can list them
at once.
"""

import sys
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from clearwood.errors import ModelFileError

if TYPE_CHECKING:
    from clearwood.zoo.base import Model

# Each class, and its file.
_HOMES = {
    "CNN": "cnn",
    "CharRNN": "char_rnn",
    "DCGAN": "dcgan",
    "DiscoGAN": "discogan",
    "DQN": "dqn",
    "FCN": "fcn",
    "FasterRCNN": "faster_rcnn",
    "SequenceClassifier": "sequence_classifier",
    "SpatialTransformer": "stn",
}
# Each name of the command line, and its classes. The last one that suits the data is used.
NAMES = {
    "cnn": ("CNN",),
    "rnn": ("CharRNN", "SequenceClassifier"),
    "stn": ("SpatialTransformer",),
    "fcn": ("FCN",),
    "faster-rcnn": ("FasterRCNN",),
    "dqn": ("DQN",),
    "dcgan": ("DCGAN",),
    "discogan": ("DiscoGAN",),
}

__all__ = [*_HOMES, "load"]


def load(path: str | PathLike[str]) -> "Model":
    """The model that `fit` saved. `path` is its file, or the folder that `out` named."""
    from pathlib import Path

    from clearwood import _archive
    from clearwood.zoo.base import MODEL_FILE, MODEL_KIND

    path = Path(path).expanduser()
    path = path / MODEL_FILE if path.is_dir() else path
    content = _archive.read(path, MODEL_KIND)
    with _archive.reading(path):
        if content["class"] not in _HOMES:
            raise ModelFileError(
                f"{path} holds a {content['class']!r}, which this Clearwood does not have. "
                "Install a newer Clearwood."
            )
        model: Model = __getattr__(content["class"])(**content["settings"])
        model._restore(content)  # noqa: SLF001 - A model's steps are the zoo's own.
    return model


def is_model(thing: object) -> bool:
    """Without the cost of importing the zoo, for a caller that mostly gets models of tables."""
    base = sys.modules.get(f"{__name__}.base")
    return base is not None and isinstance(thing, base.Model)


def class_for(name: str, data: list[str], assignments: list[str]) -> "type[Model]":
    """The class that a name of the command line means, given `--data` and `--set`."""
    classes = map(__getattr__, NAMES[name])
    return [each for each in classes if each._suits(data, assignments)][-1]  # noqa: SLF001


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
