"""Starting a run from a saved model: its shape and its weights, but perhaps not its classes."""

from dataclasses import fields
from typing import Any

from numpy.typing import NDArray

from clearwood import nn
from clearwood.errors import DataError, NotFittedError, ParameterError

_SHAPING = ("pretrained", "size", "width", "layers", "latent", "stride")
# The entries of a layout that give weights their meaning, and what a message calls them.
_FIXED = {
    "shape": "images' shape",
    "shapes": "images' shapes",
    "alphabet": "alphabet",
    "inputs": "number of inputs",
    "actions": "number of actions",
}


def adopt_settings(model: Any, earlier: Any) -> None:
    """Give `model` the settings that shaped the earlier network."""
    kind, other = type(model).__name__, type(earlier).__name__
    if kind != other:
        raise ParameterError(f"A {kind} can start only from another {kind}, not from a {other}.")
    if not hasattr(earlier, "metrics_"):
        raise NotFittedError("The model to start from is not trained. Call its fit first.")
    for each in fields(model):
        ours, theirs = getattr(model, each.name), getattr(earlier, each.name)
        if each.name not in _SHAPING or ours == theirs:
            continue
        if ours == each.default:
            setattr(model, each.name, theirs)
        elif not each.metadata["applies"]:
            raise ParameterError(
                f"The model to start from has {each.name}={theirs}, not {ours}. Leave it out."
            )


def carried_weights(
    earlier: Any, class_layers: list[nn.Module], layout: dict[str, Any]
) -> dict[str, NDArray[Any]]:
    """The earlier weights. If the classes differ, the layers that name them start afresh."""
    for name, words in _FIXED.items():
        if earlier.layout_.get(name) != layout.get(name):
            raise DataError(
                f"The {words} was {earlier.layout_[name]!r} for the model to start from, and is "
                f"{layout[name]!r} here. Give data of the same kind, or train without that model."
            )
    weights = earlier.network_.state_dict()
    if earlier.layout_.get("classes") != layout.get("classes"):
        fresh = {parameter for layer in class_layers for parameter in layer.parameters()}
        for name, parameter in earlier.network_.named_parameters():
            if parameter in fresh:
                del weights[name]
    return weights
