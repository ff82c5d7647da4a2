"""What went wrong in a run, read from its curves and from one look at the training rows.

A rerun would take minutes, so nothing here is confirmed by one, as it is for a table's model.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from clearwood import nn
from clearwood.zoo.training import Figures

# The fields of a `debug.Finding`, as plain data that a model's file can hold.
Symptom = dict[str, Any]
# For each layer of ReLUs by name, which of its units have been above 0.
Activity = dict[str, Any]

_FEWEST_STEPS = 20
_DEAD_SHARE = 0.75  # A healthy dense layer may lose over half of its units.
_SCORE_GAP = 0.25


def symptom(kind: str, message: str, settings: dict[str, Any], **evidence: float) -> Symptom:
    figures = {name: float(value) for name, value in evidence.items()}
    return {"kind": kind, "message": message, "settings": settings, "evidence": figures}


def of_run(model: Any, seen: Figures, activity: Activity) -> list[Symptom] | None:
    """The root cause first. None if the model has no one loss that ought to fall.

    seen: the figures of validation, but on training rows.
    """
    if model.steps_ < _FEWEST_STEPS:
        return []
    if "loss" not in model.history_["training"]:
        return None
    losses = [loss for _, loss in model.history_["training"]["loss"]]
    # A network that was trained before starts low, so it is measured against even guesses.
    untrained = max(losses[0], math.log(len(model.layout_.get("classes", [0]))))
    about_rate = _learning_rate(model, untrained, max(losses))
    return [*(about_rate or _overfitting(model, untrained, seen)), *dead_units(model, activity)]


def lower_rate(model: Any) -> float:
    return float(f"{min(model.learning_rate / 10, type(model).learning_rate):.3g}")


def _learning_rate(model: Any, untrained: float, peak: float) -> list[Symptom]:
    """The curve shows that something is wrong, and the rate's distance from its default what."""
    rate, usual, end = model.learning_rate, type(model).learning_rate, _late(model, "training")
    has_stalled, has_jumped = end > untrained / 2, peak > 3 * untrained
    if has_stalled + has_jumped + (rate > 9 * usual) >= 2:
        fault, better = "large", lower_rate(model)
    elif has_stalled and rate < usual / 9:
        fault, better = "small", usual
    else:
        return []
    course = f"rose to {peak:.3g} and " * has_jumped + f"ended at {end:.3g}"
    message = (
        f"learning_rate={rate:g} looks too {fault}: the training loss {course}, where an untrained "
        f"network has {untrained:.3g}. Set learning_rate={better:g}."
    )
    evidence = {"untrained_loss": untrained, "highest_loss": peak, "loss": end}
    return [symptom(f"learning_rate_too_{fault}", message, {"learning_rate": better}, **evidence)]


def _overfitting(model: Any, untrained: float, seen: Figures) -> list[Symptom]:
    curves = model.history_["validation"]
    if "loss" in curves:
        name, on_seen, on_unseen = "loss", _late(model, "training"), _late(model, "validation")
        overfits = on_unseen > max(2 * on_seen, on_seen + untrained / 4)
    elif name := next((each for each in seen if each.startswith("mean_") and each in curves), ""):
        on_seen, on_unseen = seen[name], max(score for _, score in curves[name])
        overfits = on_seen > on_unseen + _SCORE_GAP
    if not (name and overfits):
        return []
    setting, value = _restraint(model)
    message = (
        f"Overfitting: the {name} came to {on_seen:.3g} in training, but to {on_unseen:.3g} in "
        f"validation. Add data, or set {setting}={str(value).lower()}."
    )
    evidence = {"training_score": on_seen, "score": on_unseen}
    return [symptom("overfitting", message, {setting: value}, **evidence)]


def _restraint(model: Any) -> tuple[str, Any]:
    """The first of these settings that the model has, and has not made full use of."""
    if getattr(model, "augment", True) is False:
        return "augment", True
    if getattr(model, "pretrained", "") is None:
        return "pretrained", "resnet18"
    if getattr(model, "dropout", 1) < 0.5:
        return "dropout", 0.5
    return "weight_decay", float(f"{max(3 * model.weight_decay, 0.3):.3g}")


def _late(model: Any, part: str) -> float:
    """The mean loss in the last quarter of the run."""
    curve = model.history_[part]["loss"]
    return float(np.mean([loss for step, loss in curve if step > 0.75 * model.steps_]))


@contextmanager
def watching(network: nn.Module) -> Iterator[Activity]:
    """Note which units fire while the block runs the network. A pretrained backbone is left out."""
    activity: Activity = {}

    def watched(name: str, inputs: Any) -> nn.Tensor:
        outputs = nn.relu(inputs)
        fired = outputs.data.reshape(-1, outputs.shape[-1]).any(axis=0)
        activity[name] = fired | activity.get(name, False)
        return outputs

    modules = network.modules()
    frozen = {part for each in modules if isinstance(each, nn.ResNet) for part in each.modules()}
    layers = [each for each in modules if isinstance(each, nn.ReLU) and each not in frozen]
    for number, layer in enumerate(layers, start=1):
        vars(layer)["forward"] = partial(watched, f"ReLU {number} of {len(layers)}")
    try:
        yield activity
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def dead_units(model: Any, activity: Activity) -> list[Symptom]:
    name = min(activity, key=lambda name: activity[name].mean(), default=None)
    if name is None or (share := 1 - activity[name].mean()) < _DEAD_SHARE:
        return []
    better = lower_rate(model)
    message = (
        f"Dead units: {share:.0%} of the {len(activity[name]):,} in {name} gave 0 for every input, "
        f"so they learn nothing. Too large a step does that. Set learning_rate={better:g}."
    )
    return [symptom("dead_units", message, {"learning_rate": better}, share=share)]
