"""Whether probabilities mean what they say: of the rows that get 30%, 30% should come true."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clearwood._text import shorten
from clearwood._types import Floats
from clearwood.metrics.uncertainty import Units
from clearwood.table import Note

if TYPE_CHECKING:
    from clearwood.workflow.result import Result

COST_EXAMPLE = "--cost missed=10 --cost false_alarm=1"
N_BINS = 10
_MOST_CLASSES = 10  # Of more classes, only each row's likeliest is looked at.
_STANDARD_ERRORS = 2  # So much of a bin's gap is put down to chance.
# What is left of the error matters from this size on, or from this part of a rare class's share.
_LEAST_ERROR, _LEAST_PART = 0.03, 0.25


@dataclass(frozen=True)
class Calibration:
    """For the class `label`: of several, the worst; of many, None for each row's likeliest.

    error: the expected calibration error. The rows are sorted by probability into ten bins, and
        this is the mean gap between a bin's probability and the share of it that came true.
    predicted, observed: the mean probability, and the share that came true.
    worst: the same two for the bin with the widest gap.
    is_off: whether the error is large, and beyond what chance would give.
    """

    label: Any
    error: float
    predicted: float
    observed: float
    worst: tuple[float, float]
    is_off: bool


def calibration_of(result: "Result") -> Calibration | None:
    """Measured on the scored rows. None without probabilities, or without unseen rows."""
    held_out = result.held_out
    answers, given = held_out.answers, held_out.probabilities
    if given is None or answers.classes is None or held_out.method == "training_rows":
        return None
    labels, codes = answers.classes.tolist(), answers.true_codes
    if len(labels) > _MOST_CLASSES:
        events = [(None, given.max(axis=1), given.argmax(axis=1) == codes)]
    else:
        events = [(label, given[:, code], codes == code) for code, label in enumerate(labels)]
    if len(labels) == 2:
        events = [events[answers.positive_code or 0]]
    found = [measure(*event, answers.weight, held_out.units) for event in events]
    return max(found, key=lambda each: (each.is_off, each.error))


def measure(
    label: Any, probability: Floats, came_true: NDArray[np.bool_], weight: Floats, units: Units = ()
) -> Calibration:
    """The calibration of the probabilities of one event."""
    weight = weight / weight.sum()
    cuts = np.quantile(probability, np.arange(1, N_BINS) / N_BINS)
    bins = np.searchsorted(cuts, probability)

    def summed(values: Floats) -> Any:
        return np.bincount(bins, values, N_BINS)

    surprise = weight * (came_true - probability)
    gaps = np.abs(summed(surprise))
    variances = [summed(weight**2 * probability * (1 - probability)), summed(surprise**2)]
    for unit in units:  # The rows of one group or period share their luck.
        unit = np.unique(unit, return_inverse=True)[1]
        by_unit = np.bincount(unit * N_BINS + bins, surprise, (unit.max() + 1) * N_BINS)
        by_unit = by_unit.reshape(-1, N_BINS)
        variances.append(len(by_unit) * by_unit.var(axis=0))
    beyond_chance = np.maximum(gaps - _STANDARD_ERRORS * np.sqrt(np.max(variances, axis=0)), 0)
    predicted, observed = float(weight @ probability), float(weight @ came_true)
    rarity = 1 if label is None else min(observed, 1 - observed)
    is_off = beyond_chance.sum() > min(_LEAST_ERROR, _LEAST_PART * rarity or _LEAST_ERROR)
    in_worst = weight * (bins == np.argmax(beyond_chance if is_off else gaps))
    said, seen = (
        float(in_worst @ each / (in_worst.sum() or 1)) for each in (probability, came_true)
    )
    return Calibration(label, float(gaps.sum()), predicted, observed, (said, seen), bool(is_off))


def has_class_weights(model: Any) -> bool:
    """Whether a setting, at any depth, weighs the classes. The last two names are LightGBM's."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    neutral = {"class_weight": None, "scale_pos_weight": 1, "is_unbalance": False}
    named = ((key.rpartition("__")[2], value) for key, value in settings.items())
    return any(name in neutral and value not in (None, neutral[name]) for name, value in named)


def calibration_warnings(result: "Result") -> list[Note]:
    found = result.calibration
    if found is None or not found.is_off:
        return []
    what = "the likeliest class" if found.label is None else shorten(found.label)
    if abs(found.predicted - found.observed) > 0.7 * found.error:
        evidence = (
            f"{what} gets {_percent(found.predicted)} on average, but is right for "
            f"{_percent(found.observed)} of the scored rows"
        )
    else:
        said, seen = map(_percent, found.worst)
        evidence = f"where {what} gets about {said}, it is right for {seen} of the scored rows"
    if has_class_weights(result.model):
        advice = "Class weights distort probabilities. Leave class_weight out"
        advice += "." if result.costs else f", and set a threshold instead: {COST_EXAMPLE}."
    elif result.costs is not None:
        advice = (
            "Calibrating on the training rows did not mend it, so the threshold may be off too."
        )
    else:
        advice = "Use them to rank rows, or calibrate them with "
        advice += "--cost or " * (len(result.model.classes_) == 2) + "CalibratedClassifier."
    message = f"The probabilities are not calibrated: {evidence}. {advice}"
    return [Note("miscalibrated", result.target, message)]


def _percent(share: float) -> str:
    return f"{share:.1%}" if min(share, 1 - share) < 0.1 else f"{share:.0%}"
