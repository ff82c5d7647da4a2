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

    counts: its rows by predicted class, for the classes in the matrix. others: for all the rest.
    Rows count by their weight.
    """

    label: Any
    actual: float
    predicted: float
    hits: float
    counts: list[float]
    others: float


@dataclass(frozen=True)
class Confusion:
    """rows: the commonest classes. mix_ups: (true class, predicted class, rows, share of class)."""

    rows: list[Outcome]
    n_classes: int
    mix_ups: list[tuple[Any, Any, float, float]]


def confusion(held_out: HeldOut) -> Confusion:
    labels, (truth, guess) = coded(truth=held_out.truth, predicted=held_out.predicted)
    size, weight = len(labels), held_out.weight
    actual, predicted = np.bincount(truth, weight, size), np.bincount(guess, weight, size)
    shown = np.sort(np.argsort(-actual, kind="stable")[:MOST_CLASSES])
    rows = []
    for code in shown:
        counts = np.bincount(guess[truth == code], weight[truth == code], size)
        in_matrix, others = counts[shown].tolist(), np.delete(counts, shown).sum()
        rows.append(
            Outcome(labels[code], counts.sum(), predicted[code], counts[code], in_matrix, others)
        )
    is_wrong = (truth != guess) & (weight > 0)
    pairs, pair_of = np.unique((truth * size + guess)[is_wrong], return_inverse=True)
    counts, mix_ups = np.bincount(pair_of, weight[is_wrong]), []
    for place in np.argsort(-counts, kind="stable")[:MOST_MIX_UPS]:
        true, taken_for = divmod(pairs[place], size)
        count = float(counts[place])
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


def residuals(held_out: HeldOut, worst: list[int]) -> Residuals:
    """The `worst` rows are drawn and marked, whichever others the sample takes."""
    truth, predicted = held_out.truth.astype(float), held_out.predicted.astype(float)
    errors, weight = predicted - truth, held_out.weight
    median, ninetieth, reach, largest = np.quantile(
        np.abs(errors), [0.5, 0.9, 0.99, 1], method="inverted_cdf", weights=weight
    )
    rows = np.union1d(some_rows(len(truth), MOST_DOTS), np.array(worst, np.intp))
    axis = number_axis([truth[rows], predicted[rows]], margin=0.02)
    diagonal = Line([axis.low, axis.high], [axis.low, axis.high], is_guide=True)
    marks = [(predicted[row], truth[row], "") for row in worst]
    scatter = Chart(axis, axis, [diagonal], dots=(predicted[rows], truth[rows]), marks=marks)
    histogram, n_beyond = _histogram(errors, weight, max(reach or largest or 1, 1e-290))
    bias = float(np.average(errors, weights=weight))
    return Residuals(median, ninetieth, largest, bias, scatter, histogram, len(rows), n_beyond)


def _histogram(errors: Floats, weight: Floats, reach: float) -> tuple[Chart, int]:
    """With a bar centred on zero, and the number of errors that lie beyond the bars."""
    step = round_step(reach, int(np.clip(np.sqrt(len(errors)), 4, 24)))
    half = np.ceil(reach / step)
    edges = (np.arange(-half, half + 2) - 0.5) * step
    counts = np.histogram(errors, edges, weights=weight / weight.mean())[0]
    up = number_axis([0, 1.05 * counts.max()], whole=True)
    bars = list(zip(edges[:-1], edges[1:], counts, strict=True))
    zero = Line([0, 0], [up.low, up.high], is_guide=True)
    n_beyond = int(np.count_nonzero(np.abs(errors) > edges[-1]))
    return Chart(number_axis(edges), up, [zero], bars=bars), n_beyond
