"""Where the model goes wrong on the scored rows: the confusion matrix, or the residuals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearwood._axes import number_axis, round_step
from clearwood._types import Floats
from clearwood.metrics.inputs import coded
from clearwood.report.charts import Chart, Line
from clearwood.report.evidence import some_rows
from clearwood.workflow.result import HeldOut

MOST_CLASSES = 30
MOST_MIX_UPS = 6
MOST_DOTS = 1500


class Outcome(NamedTuple):
    """One class: its rows, the rows predicted as it, and the rows that are both.

    counts: its rows by predicted class, for the classes in the matrix.
    """

    label: Any
    actual: int
    predicted: int
    hits: int
    counts: list[int]


@dataclass(frozen=True)
class Confusion:
    """rows: the commonest classes. mix_ups: (true class, predicted class, rows, share of class)."""

    rows: list[Outcome]
    n_classes: int
    mix_ups: list[tuple[Any, Any, int, float]]


def confusion(held_out: HeldOut) -> Confusion:
    labels, (truth, guess) = coded(truth=held_out.truth, predicted=held_out.predicted)
    size = len(labels)
    actual, predicted = np.bincount(truth, minlength=size), np.bincount(guess, minlength=size)
    hits = np.bincount(truth[truth == guess], minlength=size)
    shown = np.sort(np.argsort(-actual, kind="stable")[:MOST_CLASSES])
    rows = []
    for code in shown:
        counts = np.bincount(guess[truth == code], minlength=size)[shown].tolist()
        rows.append(Outcome(labels[code], actual[code], predicted[code], hits[code], counts))
    pairs, counts = np.unique((truth * size + guess)[truth != guess], return_counts=True)
    mix_ups = []
    for place in np.argsort(-counts, kind="stable")[:MOST_MIX_UPS]:
        true, taken_for = divmod(pairs[place], size)
        count = int(counts[place])
        mix_ups.append((labels[true], labels[taken_for], count, count / actual[true]))
    return Confusion(rows, size, mix_ups)


@dataclass(frozen=True)
class Residuals:
    """An error is the prediction less the truth. median, ninetieth: of the errors' sizes."""

    median: float
    ninetieth: float
    largest: float
    bias: float
    scatter: Chart
    histogram: Chart
    n_dots: int
    n_beyond: int


def residuals(held_out: HeldOut) -> Residuals:
    truth, predicted = held_out.truth.astype(float), held_out.predicted.astype(float)
    errors = predicted - truth
    median, ninetieth, reach, largest = np.quantile(
        np.abs(errors), [0.5, 0.9, 0.99, 1], method="inverted_cdf"
    )
    rows = some_rows(len(truth), MOST_DOTS)
    axis = number_axis([truth[rows], predicted[rows]], margin=0.02)
    diagonal = Line([axis.low, axis.high], [axis.low, axis.high], is_guide=True)
    scatter = Chart(axis, axis, [diagonal], dots=(predicted[rows], truth[rows]))
    histogram, n_beyond = _histogram(errors, max(reach or largest or 1, 1e-290))
    bias = float(errors.mean())
    return Residuals(median, ninetieth, largest, bias, scatter, histogram, len(rows), n_beyond)


def _histogram(errors: Floats, reach: float) -> tuple[Chart, int]:
    """With a bar centred on zero, and the number of errors that lie beyond the bars."""
    step = round_step(reach, int(np.clip(np.sqrt(len(errors)), 4, 24)))
    half = np.ceil(reach / step)
    edges = (np.arange(-half, half + 2) - 0.5) * step
    counts = np.histogram(errors, edges)[0]
    up = number_axis([0, 1.05 * counts.max()], whole=True)
    bars = list(zip(edges[:-1], edges[1:], counts, strict=True))
    zero = Line([0, 0], [up.low, up.high], is_guide=True)
    return Chart(number_axis(edges), up, [zero], bars=bars), len(errors) - int(counts.sum())
