"""The model as a points table, which a person can add up by hand."""

import math
from typing import Any, NamedTuple

import numpy as np

from clearwood._axes import number
from clearwood._text import counted, quoted
from clearwood._types import Floats, Indices
from clearwood.description import Section, raw_score_meaning
from clearwood.models.additive.terms import Term

Z_95 = 1.96  # A band of so many standard errors holds 95%.
_LINE_WIDTH = 56  # Of a list of categories.


class Group(NamedTuple):
    """Places along one axis of a term that have the same points, and the names that they go by."""

    places: Indices
    names: list[str]

    @property
    def label(self) -> str:
        return _lines(self.names, math.inf)[0]


def groups(term: Term, axis: int) -> list[Group]:
    """A number's ranges in order, or categories from the highest points to the lowest."""
    values = term.lookup.values.swapaxes(0, axis)
    values, places = values.reshape(len(values), -1), term.places(axis)
    unseen, missing = len(values) - 2, len(values) - 1
    if values[missing].any():
        places = np.union1d(places, [missing])
    if not term.columns[axis].is_categorical:
        return [Group(np.array([place]), [term.label(axis, place)]) for place in places]
    if values[unseen].any():
        places = np.union1d(places, [unseen])
    by_points: dict[bytes, list[int]] = {}
    weight = term.weight.swapaxes(0, axis).reshape(len(values), -1).sum(axis=1)
    for place in places[np.argsort(-weight[places], kind="stable")].tolist():
        by_points.setdefault(values[place].tobytes(), []).append(place)
    found = []
    for own in sorted(by_points.values(), key=lambda own: -values[own[0], 0]):
        named = [place for place in own if unseen not in own or place == missing]
        names = ["any other"] * (unseen in own) + [term.label(axis, place) for place in named]
        found.append(Group(np.array(own), names))
    return found


def map_axes(term: Term) -> tuple[list[Group], list[Group], bool]:
    """A pair's lines, its columns, and whether the lines are its second axis.

    Names of categories are long, so they go down the side.
    """
    sides = [groups(term, 0), groups(term, 1)]
    need = [
        (column.is_categorical, sum(len(group.label) for group in side))
        for column, side in zip(term.columns, sides, strict=True)
    ]
    is_turned = need[1] > need[0]
    return sides[is_turned], sides[not is_turned], is_turned


def precision(terms: list[Term]) -> float:
    """A power of ten to which all points are written, so that they add up on paper."""
    spread = math.hypot(*(term.importance for term in terms))
    return 10.0 ** math.floor(math.log10(spread / 100)) if 1e-300 < spread < 1e300 else 1e-3


def signed(value: float, step: float) -> str:
    text = number(value, step)
    return f"+{text}" if value > 0 and text.strip("0.") else text


def points_table(model: Any) -> list[Section]:
    """What to do, and the start; then a section for each term."""
    terms = list(model.terms_.values())
    step, has_many = precision(terms), len(model.intercept_) > 1
    titles = [str(label) for label in model.classes_] if has_many else ["Points"]
    n_columns, n_pairs = (sum(len(term.columns) == n for term in terms) for n in (1, 2))
    words = [
        f"Additive model: {counted(n_columns, 'column')} and {counted(n_pairs, 'pair')}.",
        "To the start, add a row's points from each table. A value that a table lacks gets 0.",
        f"The sum is {raw_score_meaning(model, model.form().function)}.",
    ]
    used = {model.schema_.sources[axis.feature] for term in terms for axis in term.lookup.axes}
    if unused := [name for place, name in enumerate(model.schema_.names) if place not in used]:
        words.append(f"Not used: {quoted(unused, 12)}.")
    start = [
        "Start",
        *(number(value, step if terms else abs(value) / 1e4) for value in model.intercept_),
    ]
    sections = [Section("\n".join(words), ["", *titles], constant=start)]
    for term in terms:
        title = term.name + " (edited)" * term.is_edited
        if len(term.columns) == 1:
            sections.append(_column_section(term, title, titles, step))
        else:
            for score, whose in enumerate(titles):
                own = f"{title}, for {whose}" if has_many else title
                sections.append(_pair_section(term, own, term.lookup.values[..., score], step))
    return sections


def _column_section(term: Term, title: str, titles: list[str], step: float) -> Section:
    rows = []
    for group in groups(term, 0):
        points = [signed(value, step) for value in term.lookup.values[group.places[0]]]
        error = term.error[group.places, 0].max()
        band = [number(Z_95 * error, step) if error else ""] * (len(titles) == 1)
        share = term.weight[group.places].sum() / term.weight.sum()
        rows_text = "<1%" if 0 < share < 0.005 else f"{share:.0%}"
        first, *others = _lines(group.names, _LINE_WIDTH)
        rows.append([first, *points, *band, rows_text])
        rows += [[line, *points, *[""] * len(band), ""] for line in others]
    return Section(title, ["Value", *titles, *["± (95%)"] * (len(titles) == 1), "Rows"], rows)


def _pair_section(term: Term, title: str, values: Floats, step: float) -> Section:
    down, across, is_turned = map_axes(term)
    values, names = values.T if is_turned else values, [column.name for column in term.columns]
    rows = [
        [line, *(signed(values[group.places[0], other.places[0]], step) for other in across)]
        for group in down
        for line in _lines(group.names, _LINE_WIDTH)
    ]
    # Each range starts where the one before it ends, so its end is enough for a heading.
    is_ordered = not term.columns[not is_turned].is_categorical
    headings = [short_range(group.label) if is_ordered else group.label for group in across]
    return Section(title, [f"{names[is_turned]} ↓  {names[not is_turned]} →", *headings], rows)


def short_range(label: str) -> str:
    return label[label.index("≤") :] if "≤" in label else label


def _lines(names: list[str], width: float) -> list[str]:
    """The names with commas between them, on as many lines as they need."""
    lines: list[str] = []
    for name in names:
        name = f'"{name}"' if "," in name and len(names) > 1 else name
        if lines and len(lines[-1]) + len(name) < width:
            lines[-1] += f", {name}"
        else:
            lines.append(name)
    return lines
