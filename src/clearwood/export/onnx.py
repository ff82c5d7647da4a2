"""A model as an ONNX graph. That of a table's model computes in doubles."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood import zoo
from clearwood.errors import ExportError
from clearwood.export.graph import Graph
from clearwood.export.onnx_dense import DenseNodes, onnx_scoring
from clearwood.export.onnx_features import FeatureNodes
from clearwood.export.onnx_forms import FormNodes
from clearwood.export.scoring import Answer

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any) -> "ModelProto":
    """An ONNX model with an input of shape (n, 1) for each column, double or string.

    Its first output is `prediction`, shaped as `predict` gives it. A classifier also has
    `probabilities`, and a model with intervals `lower` and `upper`. Write it to a file with
    `onnx.save`.

    The zoo's `CNN` and `FCN` have one input, `images`: uint8 of shape (n, height, width, channels).
    """
    if zoo.is_model(model):
        from clearwood.export.onnx_images import images_to_onnx

        return images_to_onnx(model)
    scoring = onnx_scoring(model)
    graph = Graph([*model.schema_.names, *scoring.extras])
    forms = DenseNodes(FeatureNodes(model.schema_, graph))

    _add_output(forms, "prediction", [output.prediction for output in scoring.outputs])
    for output in scoring.outputs:
        if shares := [_column(forms, answer) for answer in output.probabilities]:
            name, matrix = f"probabilities{output.suffix}", graph.add("Concat", *shares, axis=1)
            classes = f"of the classes {json.dumps(output.classes, ensure_ascii=False)}"
            graph.output(name, matrix, np.dtype(float), [len(shares)], classes)
    for name, answers in scoring.extras.items():
        _add_output(forms, name, answers)
    return graph.finished(model.name)


def _add_output(forms: FormNodes, name: str, answers: list[Answer]) -> None:
    """Of shape (n,) for one target, and (n, n_outputs) for several."""
    graph, dtypes = forms.graph, {_labels(answer).dtype for answer in answers}
    if len(dtypes) > 1:
        raise ExportError(
            "An ONNX output has one type, but the labels of this model's outputs have several. "
            "Make them all text or all whole numbers, and fit again."
        )
    columns = [_column(forms, answer) for answer in answers]
    if len(columns) == 1:
        graph.output(name, graph.add("Squeeze", columns[0], [1]), dtypes.pop(), [])
    else:
        graph.output(name, graph.add("Concat", *columns, axis=1), dtypes.pop(), [len(columns)])


def _column(forms: FormNodes, answer: Answer) -> str:
    """(n, 1)"""
    graph = forms.graph
    scores = graph.add("Gather", forms.scores(answer.form), list(answer.scores), axis=1)
    if not answer.labels:
        return scores
    if len(answer.labels) == len(answer.scores):
        codes = graph.add("ArgMax", scores, axis=1)
    else:
        codes = graph.cast(graph.add("Greater", scores, answer.cut), np.int64)
    return graph.add("Gather", _labels(answer), codes)


def _labels(answer: Answer) -> np.ndarray:
    """An empty array of doubles, for an answer that is a number."""
    is_text = any(isinstance(label, str) for label in answer.labels)
    return np.array(answer.labels, object if is_text else None)
