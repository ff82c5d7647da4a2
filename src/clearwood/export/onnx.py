"""A model as an ONNX graph that computes in doubles.

A `TreeEnsemble` only finds each row's leaves. Their values are then looked up and added in the
model's own order, since a runtime adds its trees as its threads happen to share them out, and a
tie between classes would fall another way.
"""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood.errors import ExportError
from clearwood.export.ensemble import add_trees
from clearwood.export.graph import Graph
from clearwood.export.scoring import Output, Scoring, expectation, holds_text, scoring_of
from clearwood.models.linear import LinearModel
from clearwood.table.schema import Column

if TYPE_CHECKING:
    from onnx import ModelProto

_AS_DOUBLE = {"date": "date, as seconds since 1970 in UTC", "boolean": "boolean, as 0 or 1"}


def to_onnx(model: Any) -> "ModelProto":
    """An ONNX model with an input of shape (n, 1) for each column, double or string.

    Its first output is `prediction`, shaped as `predict` gives it. A classifier also has
    `probabilities`. Write it to a file with `onnx.save`.
    """
    scoring, columns = scoring_of(model), model.schema_.columns
    graph = Graph(model.schema_.names)
    inputs = [_read(graph, column) for column in columns]
    if isinstance(model, LinearModel):
        scores = _add_effects(graph, model, inputs)
    else:
        start = graph.add("Expand", scoring.start, graph.add("Shape", columns[0].name))
        scores = add_trees(graph, model.tree_, columns, inputs, start, len(scoring.start))
    if scoring.divisor > 1:
        scores = graph.add("Div", scores, np.float64(scoring.divisor))

    if scoring.outputs[0].labels:
        _classify(graph, scoring, scores)
    else:
        answer = graph.add("Exp", scores) if scoring.link == "exp" else scores
        _give_prediction(graph, answer, np.dtype(float), len(scoring.outputs))
    return graph.finished(type(model).__name__)


def _read(graph: Graph, column: Column) -> str:
    """A number as it is, (n, 1). A category as its row in a `branch_table`, (n,)."""
    description = _AS_DOUBLE.get(column.kind, expectation(column))
    if column.kind == "category":
        description += f" {json.dumps(column.categories, ensure_ascii=False)}"
    graph.input(column.name, np.dtype(object if holds_text(column) else float), description)
    if not column.is_categorical:
        return column.name
    cells, count = graph.add("Squeeze", column.name, [1]), len(column.categories)
    keys: dict[str, Any] = {"keys_strings": [*column.categories, ""]}
    if not holds_text(column):
        keys = {"keys_tensor": np.array([*column.categories, np.nan], float)}
    codes, unseen = np.array([*range(count), count + 1]), np.array([count])
    return graph.add("LabelEncoder", cells, values_tensor=codes, default_tensor=unseen, **keys)


def _add_effects(graph: Graph, model: LinearModel, inputs: list[str]) -> str:
    terms, numbers = [], {}
    for name, effect in zip(inputs, model.form().inner.effects, strict=True):
        if len(effect.by_category):
            table = np.vstack([effect.by_category, np.zeros_like(effect.in_gap), effect.in_gap])
            terms.append(graph.add("Gather", table, name))
        else:
            numbers[name] = effect
    if numbers:
        cells = graph.add("Concat", *numbers, axis=1)
        gaps = graph.add("IsNaN", cells)
        known = graph.add("Where", gaps, np.float64(0), cells)
        slopes = np.array([effect.slope for effect in numbers.values()])
        in_gaps = np.array([effect.in_gap for effect in numbers.values()])
        terms.append(graph.add("MatMul", known, slopes))
        terms.append(graph.add("MatMul", graph.cast(gaps, float), in_gaps))
    return graph.add("Add", graph.add("Sum", *terms), model._theta[-1])


def _classify(graph: Graph, scoring: Scoring, scores: str) -> None:
    labels = [_label_array(output) for output in scoring.outputs]
    if len({each.dtype for each in labels}) > 1:
        raise ExportError(
            "An ONNX output has one type, but the labels of this model's outputs have several. "
            "Make them all text or all whole numbers, and fit again."
        )
    answers, shares = [], []
    for output, known in zip(scoring.outputs, labels, strict=True):
        own = graph.add("Slice", scores, [output.scores.start], [output.scores.stop], [1])
        if scoring.link == "sigmoid":  # The softmax of 0 and the log-odds.
            own = graph.add("Pad", own, [0, 1, 0, 0])
        answers.append(graph.add("Gather", known, graph.add("ArgMax", own, axis=1)))
        shares.append(own if scoring.link == "identity" else graph.add("Softmax", own, axis=1))
    _give_prediction(graph, graph.add("Concat", *answers, axis=1), labels[0].dtype, len(labels))
    for output, share in zip(scoring.outputs, shares, strict=True):
        classes = f"of the classes {json.dumps(output.labels, ensure_ascii=False)}"
        name, width = f"probabilities{output.suffix}", len(output.labels)
        graph.output(name, share, np.dtype(float), [width], classes)


def _label_array(output: Output) -> np.ndarray:
    return np.array(output.labels, object if isinstance(output.labels[0], str) else None)


def _give_prediction(graph: Graph, answer: str, dtype: np.dtype, n_outputs: int) -> None:
    if n_outputs == 1:
        graph.output("prediction", graph.add("Squeeze", answer, [1]), dtype, [])
    else:
        graph.output("prediction", answer, dtype, [n_outputs])
