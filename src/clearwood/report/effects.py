"""How the prediction moves with a column: partial dependence (Friedman 2001, section 8.2).

Every row of a sample is given the same value in that column, and the predictions are averaged.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearwood._axes import Axis, date_axis, number, number_axis
from clearwood._types import Floats
from clearwood.explain.permutation import on_encoded
from clearwood.report.charts import Chart, Line
from clearwood.report.evidence import MOST_CELLS, some_rows
from clearwood.report.figures import percent
from clearwood.table.schema import Column
from clearwood.workflow.result import Result

MOST_COLUMNS = 6
MOST_VALUES, MOST_CATEGORIES = 25, 8
MOST_CURVES = 4
SURVEYED_ROWS, AVERAGED_ROWS = 5000, 400


class Level(NamedTuple):
    """A category, or a gap. For each curve, `places` has its prediction's place on the axis."""

    label: str
    places: list[float]
    texts: list[str]


@dataclass(frozen=True)
class Effect:
    """A `chart` for a number or a date, and `levels` for categories and for gaps."""

    column: Column
    classes: list[Any]
    chart: Chart | None
    levels: list[Level]


@dataclass(frozen=True)
class Effects:
    """axis: of the prediction, the same for all. only_class: the one whose chance is shown."""

    panels: list[Effect]
    axis: Axis
    only_class: Any


def effects(result: Result, order: list[int]) -> Effects:
    model, of_classes = result.model, result.task == "classification"
    most = max(200, min(SURVEYED_ROWS, 4 * MOST_CELLS // model.n_features_in_))
    surveyed = model.encode(result.X.take(some_rows(len(result.y), most)))
    sample = surveyed[some_rows(len(surveyed), min(AVERAGED_ROWS, most // 4))]
    twin = on_encoded(model)
    predict = twin.predict_proba if of_classes else twin.predict

    def averages(index: int, values: Floats) -> Floats:
        """(n_values, n_classes), or (n_values, 1) for numbers."""
        changed, means = sample.copy(), []
        for value in values:
            changed[:, index] = value
            means.append(predict(changed).reshape(len(changed), -1).mean(axis=0))
        return np.array(means)

    labels = model.classes_.tolist() if of_classes else []
    # Of two classes, the rarer is usually the event that people care about.
    rarer = int(predict(sample).mean(axis=0)[-1] <= 0.5) if len(labels) == 2 else 0
    measured = []
    for index in order[:MOST_COLUMNS]:
        values = _values(model.schema_.columns[index], surveyed[:, index])
        means = averages(index, values)
        liveliest = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:MOST_CURVES])
        curves = liveliest if len(labels) > 2 else np.array([rarer])
        measured.append((index, values, means[:, curves], curves))
    everything = np.concatenate([means.ravel() for _, _, means, _ in measured])
    if of_classes:
        axis = number_axis([0, 0.01, everything.max()], shares=True)
    else:
        axis = number_axis(everything, margin=0.05)

    def written(value: float) -> str:
        return percent(value) if of_classes else number(value, (axis.high - axis.low) / 50)

    panels = []
    for index, values, means, curves in measured:
        column = model.schema_.columns[index]
        on_line = ~np.isnan(values) & (not column.is_categorical)
        levels = [
            Level(column.describe(value), axis.at(row), [written(mean) for mean in row])
            for value, row in zip(values[~on_line], means[~on_line], strict=True)
        ]
        if len(curves) == 1:
            levels.sort(key=lambda level: -level.places[0])
        chart = _chart(column, values[on_line], means[on_line], axis, surveyed[:, index])
        classes = [labels[curve] for curve in curves] if len(labels) > 2 else []
        panels.append(Effect(column, classes, chart, levels))
    return Effects(panels, axis, labels[rarer] if 0 < len(labels) <= 2 else None)


def _values(column: Column, cells: Floats) -> Floats:
    """The commonest categories, or steps across a number's range less its rare extremes."""
    known = cells[~np.isnan(cells)]
    values, counts = np.unique(known, return_counts=True)
    if column.is_categorical:
        values = np.sort(values[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]])
    elif len(values) > MOST_VALUES:
        low, high = np.quantile(known, [0.01, 0.99], method="nearest")
        low, high = (low, high) if low < high else (values[0], values[-1])
        steps = np.linspace(low, high, MOST_VALUES)
        values = np.unique(steps.round()) if (values == values.round()).all() else steps
    return np.append(values, [np.nan] * (column.has_missing or not len(values)))


def _chart(column: Column, x: Floats, means: Floats, axis: Axis, cells: Floats) -> Chart | None:
    if not len(x):
        return None
    across = date_axis(x) if column.kind == "date" else number_axis(x, whole=all(x == x.round()))
    lines = [Line(x, curve, colour) for colour, curve in enumerate(means.T)]
    deciles = np.nanquantile(cells, np.arange(1, 10) / 10, method="nearest")
    return Chart(across, axis, lines, rug=np.unique(deciles))
