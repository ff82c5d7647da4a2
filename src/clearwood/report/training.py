"""The loss after each iteration, with the findings marked where they show."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from clearwood._axes import log_axis, number_axis
from clearwood._types import Floats
from clearwood.debug.trials import history_of
from clearwood.report.charts import Chart, Line
from clearwood.workflow.result import Result

MOST_STRETCHES = 300


class Loss(NamedTuple):
    """is_final: whether the chart is the final model's. n_final: that model's iterations."""

    chart: Chart
    is_final: bool
    n_final: int


def loss_curves(result: Result) -> Loss | None:
    """The training loss and, if there is one, the validation loss. None without iterations.

    They are the final model's, unless a finding points at an iteration of the one that was scored.
    """
    model = final = result.model.innermost
    if len(result.held_out.folds) == 1 and any(each.iteration for each in result.findings):
        model = result.held_out.folds[0].model.innermost
    training = history_of(model)
    validation = np.array(getattr(model, "validation_loss_history_", ()), float)
    last = max(len(training), len(validation))
    lines = [_line(each, colour) for colour, each in enumerate([training, validation]) if len(each)]
    losses = np.concatenate([training, validation])
    losses = losses[np.isfinite(losses)]
    if last < 2 or not len(losses):
        return None
    low, high = losses.min(), losses.max()
    up = log_axis(losses) if 0 < low < high / 20 else number_axis(losses, margin=0.05)
    numbers = defaultdict(list)
    for place, finding in enumerate(result.findings, 1):
        if finding.iteration:
            numbers[min(finding.iteration, len(training))].append(str(place))
    marks = [(at, np.fmin(training[at - 1], high), ",".join(each)) for at, each in numbers.items()]
    chart = Chart(number_axis([1, last], whole=True), up, lines, marks=marks)
    return Loss(chart, model is final, len(history_of(final)))


def _line(history: Floats, colour: int) -> Line:
    """The lowest and the highest loss of each stretch, so that thinning hides no spike."""
    history = np.where(np.isnan(history), np.inf, history)
    stretches = np.array_split(np.arange(len(history)), min(len(history), MOST_STRETCHES))
    ends = [part[[history[part].argmin(), history[part].argmax()]] for part in stretches]
    kept = np.unique([*ends, [0, len(history) - 1]])
    return Line(kept + 1, history[kept], colour)
