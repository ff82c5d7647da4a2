"""Each feature in ONNX. A number is (n, 1) doubles. A category is its place in a lookup, (n,)."""

import json
from functools import cache
from typing import Any

import numpy as np

from clearwood._types import Floats
from clearwood.export.graph import Graph
from clearwood.export.inputs import expectation, gap_values, holds_text, other_spellings
from clearwood.table.schema import Column, Schema

_AS_DOUBLE = {"date": "date, as seconds since 1970 in UTC", "boolean": "boolean, as 0 or 1"}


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

    def places(self, number: str, cuts: Floats) -> str:
        """(n,): a number's place on an axis of a lookup."""
        graph = self.graph
        is_below = graph.add("Less", np.asarray(cuts, float), number)
        place = graph.add("ReduceSum", graph.cast(is_below, np.int64), [1]) if len(cuts) else [0]
        gaps = graph.add("IsNaN", number)
        return graph.add("Squeeze", graph.add("Where", gaps, [len(cuts) + 2], place), [1])

    def _add(self, feature: int) -> str:
        column = self.schema.columns[feature]
        return self._category(column) if column.is_categorical else self._number(column)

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
