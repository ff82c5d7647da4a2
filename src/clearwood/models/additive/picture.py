"""Each term as a picture: a curve with its band over the histogram, or a pair's heat map.

This works out every place, in percent, and picture.html draws them. It is one piece of HTML without
scripts, for a notebook or a report. Users' words stay outside the SVG, where they can wrap.
"""

from dataclasses import replace
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np

from clearwood._axes import Axis, date_axis, log_axis, number, number_axis
from clearwood._text import NO_FORMULAS, one_line
from clearwood._types import Floats
from clearwood.description import raw_score_meaning
from clearwood.models.additive.points import (
    Z_95,
    Group,
    groups,
    map_axes,
    precision,
    short_range,
    signed,
)
from clearwood.models.additive.terms import Histogram, Term

MOST_TERMS, MOST_CLASSES, MOST_LEVELS = 60, 4, 12
_BARS = 36
_BAR_HEIGHT = 28  # Of the highest bar, in percent of the chart.
_MOST_WRITTEN = 7  # The columns of a heat map that leave room for their numbers.


class Curve(NamedTuple):
    """lines: for each class its steps and its band, as SVG points. bars: (x, width, height)."""

    axis: Axis
    lines: list[tuple[str, str]]
    bars: list[tuple[float, float, float]]


class Level(NamedTuple):
    """A category, several, or the gaps. marks: for each class (low, value, high) on the axis."""

    label: str
    marks: list[list[float]]
    text: str
    share: float


class Tile(NamedTuple):
    strength: float  # From -1 to 1.
    text: str
    is_empty: bool


class HeatMap(NamedTuple):
    whose: str
    down: str
    across: str
    headings: list[str]
    rows: list[tuple[str, list[Tile]]]


class Panel(NamedTuple):
    term: Term
    classes: list[str]
    curve: Curve | None = None
    levels: tuple[Level, ...] = ()
    note: str = ""
    maps: tuple[HeatMap, ...] = ()


def picture(model: Any) -> str:
    terms = list(model.terms_.values())
    drawn, step = terms[:MOST_TERMS], precision(terms)
    labels = [str(label) for label in model.classes_] if len(model.intercept_) > 1 else []
    single = [
        term.lookup.values[term.weight > 0].ravel() for term in drawn if len(term.columns) == 1
    ]
    scale = number_axis(np.concatenate([[0.0], *single]), margin=0.08)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["one_line"] = one_line
    source = files(__package__).joinpath("picture.html").read_text("utf-8")
    return environment.from_string(source).render(
        panels=[_panel(term, labels, scale, step) for term in drawn],
        scale=scale,
        n_left_out=len(terms) - len(drawn),
        n_classes=len(labels),
        start=", ".join(number(value, step) for value in model.intercept_[:MOST_CLASSES]),
        meaning=raw_score_meaning(model, model.form().function),
        most_written=_MOST_WRITTEN,
        no_formulas=NO_FORMULAS,
    )


def _panel(term: Term, labels: list[str], scale: Axis, step: float) -> Panel:
    movement = np.tensordot(term.weight, np.abs(term.lookup.values), term.weight.ndim)
    ranking = np.argsort(-movement, kind="stable")
    if len(term.columns) == 2:
        shown = [score for score in ranking[:2] if 2 * movement[score] >= movement.max()]
        maps = [_heat_map(term, score, labels[score] if labels else "") for score in shown]
        return Panel(term, [], maps=tuple(maps))
    scores = sorted(ranking[:MOST_CLASSES])
    classes = [labels[score] for score in scores] if labels else []
    values, reach = term.lookup.values[:, scores], Z_95 * term.error[:, scores]
    bands = np.stack([values - reach, values, values + reach], axis=-1)

    curve, named, note = None, groups(term, 0), ""
    if term.histogram is not None:
        curve = _curve(term, term.histogram, bands[:-2], scale)
        named = named[len(bands) - 2 :]
    elif len(named) > MOST_LEVELS:
        note = f"These are {MOST_LEVELS} of its {len(named):,} levels. The table has them all."
        named = [
            named[each] for each in np.linspace(0, len(named) - 1, MOST_LEVELS).round().astype(int)
        ]
    levels = [
        Level(
            _short(group),
            scale.at(bands[group.places[0]]),
            "" if labels else signed(values[group.places[0], 0], 10 * step),
            term.weight[group.places].sum() / term.weight.sum(),
        )
        for group in named
    ]
    return Panel(term, classes, curve, tuple(levels), note)


def _short(group: Group) -> str:
    """The commonest names that fit, and how many others there are."""
    n_shown = max(1, int(np.searchsorted(np.cumsum([len(name) + 2 for name in group.names]), 26)))
    rest = len(group.names) - n_shown
    return one_line(", ".join(group.names[:n_shown]), 44) + (
        f" and {rest:,} more" if rest > 0 else ""
    )


def _curve(term: Term, histogram: Histogram, bands: Floats, scale: Axis) -> Curve:
    """bands: (n_steps, n_classes, 3)."""
    values, weight = histogram
    cuts = term.lookup.axes[0].cuts
    assert cuts is not None
    # A cut at a value that rows have, such as a count, is drawn halfway to the next value.
    above = np.searchsorted(values, cuts, side="right").clip(max=len(values) - 1)
    cuts = np.where(values[above - 1] == cuts, cuts / 2 + values[above] / 2, cuts)
    axis, shift = _across(histogram, cuts, term.columns[0].kind == "date")

    x = np.repeat([0, *axis.at(cuts + shift), 100], 2)[1:-1]
    lines = []
    for band in bands.swapaxes(0, 1):
        low, middle, high = (
            [f"{across:g},{100 - up:.4g}" for across, up in zip(x, scale.at(each), strict=True)]
            for each in np.repeat(band, 2, axis=0).T
        )
        lines.append((" ".join(middle), " ".join(high + low[::-1])))

    places, width = np.array(axis.at(values + shift)), 100 / _BARS
    if len(values) <= _BARS:
        lefts, heights = (places - width / 2).clip(0, 100 - width), weight
    else:
        lefts, ends = (
            np.arange(_BARS) * width,
            [places[0], *(places[1:] + places[:-1]) / 2, places[-1]],
        )
        below = np.interp(lefts[1:], ends, np.cumsum([0, *weight]))
        heights = np.diff([0, *below, weight.sum()])
    heights = _BAR_HEIGHT * heights / heights.max()
    bars = np.column_stack([lefts, np.full(len(lefts), 0.9 * width), heights]).round(2)
    return Curve(axis, lines, bars[heights > 0].tolist())


def _across(histogram: Histogram, cuts: Floats, is_date: bool) -> tuple[Axis, float]:
    """An axis over all cuts and nearly all rows, and what is added to a value to place it there."""
    values, share = histogram.values, np.cumsum(histogram.weight) / histogram.weight.sum()
    first, last = np.searchsorted(share, [0.002, 0.998]).clip(max=len(values) - 1)
    beside = np.searchsorted(values, cuts)
    reached = [first, last, *(beside - 1).clip(min=0), *beside.clip(max=len(values) - 1)]
    low, high = values[min(reached)], values[max(reached)]
    if is_date:
        return date_axis([low, high]), 0.0
    is_crowded = len(cuts) > 2 and cuts[len(cuts) // 2] - low < (high - low) / 12
    if not (is_crowded and low >= 0 and values[values > 0][0] * 30 < high < 1e15):
        is_whole = bool((values == values.round()).all())
        return number_axis([low, high], margin=0.04, whole=is_whole), 0.0
    if low > 0:
        return log_axis(np.array([low, 1.2 * high])), 0.0
    # A logarithmic axis that reaches 0.
    shift = float(max(values[values > 0][0], cuts[1] / 2))
    axis = log_axis(np.array([shift, 1.2 * high + shift]))
    labels = {shift: "0"} | {
        at + shift: text for at, text in axis.labels.items() if at > 1.5 * shift
    }
    return replace(axis, labels=labels), shift


def _heat_map(term: Term, score: int, whose: str) -> HeatMap:
    down, across, is_turned = map_axes(term)
    values, weight = term.lookup.values[..., score], term.weight
    values, weight = (values.T, weight.T) if is_turned else (values, weight)
    largest = np.abs(term.lookup.values[term.weight > 0]).max() or 1.0
    side, top = term.columns[is_turned], term.columns[not is_turned]

    def tile(line: Group, column: Group) -> Tile:
        value = values[line.places[0], column.places[0]]
        is_empty = not weight[np.ix_(line.places, column.places)].any()
        return Tile(float(np.clip(value / largest, -1, 1)), signed(value, largest / 5), is_empty)

    rows = [
        (
            _short(line) if side.is_categorical else short_range(line.label),
            [tile(line, column) for column in across],
        )
        for line in down
    ]
    headings = [_short(each) if top.is_categorical else short_range(each.label) for each in across]
    return HeatMap(whose, side.name, top.name, headings, rows)
