"""How the prediction moves with a column: the curves of `explain.effects`, on one scale."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearwood import explain
from clearwood._axes import Axis, date_axis, number, number_axis
from clearwood.explain.effects import Curve
from clearwood.report.charts import Chart, Line
from clearwood.report.evidence import MOST_CELLS, some_rows
from clearwood.report.figures import percent
from clearwood.table.schema import Column
from clearwood.workflow.result import Result

MOST_COLUMNS, MOST_PANELS = 6, 9  # A date has a panel for each part of the calendar.
MOST_CLASSES = 4
SURVEYED_ROWS = 5000


class Level(NamedTuple):
    """A category, or a gap. For each class, `places` has its prediction's place on the axis."""

    label: str
    places: list[float]
    texts: list[str]


@dataclass(frozen=True)
class Effect:
    """A `chart` for a number or a date, and `levels` for categories and for gaps.

    classes: those that are drawn, if there are several.
    """

    column: Column
    classes: list[Any]
    chart: Chart | None
    levels: list[Level]


@dataclass(frozen=True)
class Effects:
    """axis: of the prediction, the same for all."""

    panels: list[Effect]
    axis: Axis


def effects(result: Result, order: list[str]) -> Effects | None:
    """For the first columns of `order`. A text has no curve: its words are listed elsewhere."""
    schema = result.model.schema_
    texts = {column.name for column in schema.columns if column.kind == "text"}
    columns = [name for name in order if name not in texts][:MOST_COLUMNS]
    if not columns:
        return None
    most = max(200, min(SURVEYED_ROWS, 4 * MOST_CELLS // len(schema.features)))
    rows = some_rows(len(result.y), most)
    weight = None if result.sample_weight is None else result.sample_weight[rows]
    found = explain.effects(
        result.model, result.X.take(rows), columns=columns, sample_weight=weight
    )
    curves = list(found.values())
    heights = np.array([np.ptp(curve.means, axis=0).max() for curve in curves])
    curves = [curves[place] for place in np.sort(np.argsort(-heights)[:MOST_PANELS])]

    shown = [_outputs(curve, result.positive) for curve in curves]
    means = [curve.means[:, outputs].ravel() for curve, outputs in zip(curves, shown, strict=True)]
    of_classes = result.task == "classification"
    if of_classes:
        axis = number_axis([0, 0.01, np.concatenate(means).max()], shares=True)
    else:
        axis = number_axis(np.concatenate(means), margin=0.05)
    pairs = zip(curves, shown, strict=True)
    return Effects([_panel(curve, outputs, axis, of_classes) for curve, outputs in pairs], axis)


def _outputs(curve: Curve, positive: Any) -> list[int]:
    """The positive class, or else the classes that move most."""
    if positive is not None:
        return [curve.outputs.index(positive)]
    return sorted(np.argsort(-np.ptp(curve.means, axis=0), kind="stable")[:MOST_CLASSES])


def _panel(curve: Curve, outputs: list[int], axis: Axis, of_classes: bool) -> Effect:
    def written(mean: float) -> str:
        return percent(mean) if of_classes else number(mean, (axis.high - axis.low) / 50)

    column, means = curve.column, curve.means[:, outputs]
    on_line = ~np.isnan(curve.values) & (not column.is_categorical)
    levels = [
        Level(column.describe(value), axis.at(row), [written(mean) for mean in row])
        for value, row in zip(curve.values[~on_line], means[~on_line], strict=True)
    ]
    if len(outputs) == 1 and curve.name == curve.source:  # Weekdays keep the calendar's order.
        levels.sort(key=lambda level: -level.places[0])
    x, chart = curve.values[on_line], None
    if len(x):
        is_whole = bool((x == x.round()).all())
        across = date_axis(x) if column.kind == "date" else number_axis(x, whole=is_whole)
        lines = [Line(x, each, colour) for colour, each in enumerate(means[on_line].T)]
        chart = Chart(across, axis, lines, rug=curve.deciles)
    classes = [curve.outputs[output] for output in outputs] if len(outputs) > 1 else []
    return Effect(column, classes, chart, levels)
