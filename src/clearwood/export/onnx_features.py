"""Each feature in ONNX. A number is (n, 1) doubles. A category is its place in a lookup, (n,)."""

import json
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats
from clearwood.derived import Calendar, Statistics
from clearwood.derived.calendar import DAY, HOUR
from clearwood.export.graph import Graph
from clearwood.export.inputs import (
    expectation,
    gap_values,
    holds_text,
    other_spellings,
    text_refusal,
)
from clearwood.table.schema import Column, Schema

_AS_DOUBLE = {"date": "date, as seconds since 1970 in UTC", "boolean": "boolean, as 0 or 1"}
# ONNX has no calendar. Ours repeats every 400 years, which start on these days since 1970.
_YEAR_STARTS = np.arange(401).astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64)
_LEAP_YEAR = np.arange("2000", "2001", dtype="datetime64[D]")


class FeatureNodes:
    """Declares an input for each column, and adds a feature's nodes when it is first asked for."""

    def __init__(self, schema: Schema, graph: Graph) -> None:
        self.schema, self.graph = schema, graph
        self.name = cache(self._add)
        for column in schema.columns:
            description = _AS_DOUBLE.get(column.kind, expectation(column))
            if column.kind == "category":
                description += f" {json.dumps(column.categories, ensure_ascii=False)}"
            graph.input(column.name, np.dtype(object if holds_text(column) else float), description)

    def repeated(self, values: Floats) -> str:
        """(n, len(values)): the same values for every row."""
        shape = self.graph.add("Shape", self.schema.columns[0].name)
        return self.graph.add("Expand", np.asarray(values, float), shape)

    def places(self, number: str, cuts: NDArray[Any]) -> str:
        """(n,): a number's place on an axis of a lookup."""
        graph = self.graph
        is_below = graph.add("Less", np.asarray(cuts, float), number)
        place = graph.add("ReduceSum", graph.cast(is_below, np.int64), [1]) if len(cuts) else [0]
        gaps = graph.add("IsNaN", number)
        return graph.add("Squeeze", graph.add("Where", gaps, [len(cuts) + 2], place), [1])

    def _add(self, feature: int) -> str:
        column = self.schema.features[feature]
        if column.kind == "text":
            raise text_refusal(column, "ONNX")
        if feature < len(self.schema.columns):
            return self._category(column) if column.is_categorical else self._number(column)

        derivation, place = self.schema.origins[feature - len(self.schema.columns)]
        match derivation:
            case Calendar():
                return self._calendar_part(column, derivation, derivation.parts[place])
            case Statistics():
                values = derivation.values[:, [place]]
                return self.graph.add("Gather", values, self.name(derivation.source))
        raise text_refusal(derivation.column, "ONNX")

    def _calendar_part(self, column: Column, calendar: Calendar, part: str) -> str:
        graph, seconds = self.graph, self.name(calendar.source)
        gaps = graph.add("IsNaN", seconds)
        known = graph.add("Where", gaps, 0.0, seconds)
        # A moment at a change has the new offset, and a value at a cut the old place.
        periods = self.places(known, np.nextafter(calendar.changes, -np.inf))
        offsets = graph.add("Gather", calendar.offsets[:, None], periods)
        position = self._position(part, graph.add("Floor", graph.add("Add", known, offsets)))
        if column.is_categorical:
            places = graph.add("Where", gaps, [len(column.categories) + 1], position)
            return graph.add("Squeeze", places, [1])
        number = graph.add("Add", graph.cast(position, float), float(part != "hour"))
        return graph.add("Where", gaps, np.nan, number)

    def _position(self, part: str, local: str) -> str:
        """(n, 1): the place of whole local seconds in the cycle of a part, counted from 0."""
        graph, add = self.graph, self.graph.add

        def count(length: int) -> str:
            return graph.cast(add("Floor", add("Div", local, float(length))), np.int64)

        if part == "hour":
            return add("Mod", count(HOUR), 24)
        if part == "weekday":
            return add("Mod", add("Add", count(DAY), 3), 7)  # 1970 began on a Thursday.
        days = add("Mod", count(DAY), _YEAR_STARTS[-1])
        years = self.places(graph.cast(days, float), _YEAR_STARTS[1:-1] - 0.5)
        in_year = add("Sub", days, add("Gather", _YEAR_STARTS[:, None], years))
        if part == "day of year":
            return in_year
        # With a 29 February in every year, one table serves all.
        is_short = add("Gather", np.diff(_YEAR_STARTS)[:, None] == 365, years)
        skips = graph.cast(add("And", is_short, add("Greater", in_year, 31 + 28 - 1)), np.int64)
        months = _LEAP_YEAR.astype("datetime64[M]")
        table = _LEAP_YEAR - months if part == "day" else months - months[0]
        return add("Gather", table.astype(np.int64), add("Add", in_year, skips))

    def _number(self, column: Column) -> str:
        cells = column.name
        for value in gap_values(column):
            cells = self.graph.add("Where", self.graph.add("Equal", cells, value), np.nan, cells)
        return cells

    def _category(self, column: Column) -> str:
        unseen, missing = len(column.categories), len(column.categories) + 1
        places: dict[Any, int] = dict(column.codes)
        keys: dict[str, Any]
        if holds_text(column):
            for typed, meant in (*other_spellings(column).items(), ("", None)):
                places[typed] = missing if meant is None else column.codes[meant]
            keys = {"keys_strings": list(places)}
        else:
            places[np.nan] = missing
            keys = {"keys_tensor": np.array(list(places), float)}
        return self.graph.add(
            "LabelEncoder",
            self.graph.add("Squeeze", column.name, [1]),
            values_tensor=np.array(list(places.values())),
            default_tensor=np.array([unseen]),
            **keys,
        )
