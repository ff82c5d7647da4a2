"""The zoo's `cnn` and `fcn` in ONNX: from pixels of any size, through all that `apply` does."""

import json
from typing import Any

import numpy as np

from clearwood.errors import ExportError, NotFittedError
from clearwood.export.graph import Graph
from clearwood.export.onnx_layers import add_layer, add_stages
from clearwood.export.onnx_resizing import resized, resized_pixels
from clearwood.zoo.common import pretrained
from clearwood.zoo.readers.pixels import GREY_SHARES

_number = np.float32
_SIZE: list[Any] = ["height", "width"]


def images_to_onnx(model: Any) -> Any:
    name = type(model).__name__
    if name not in _WRITERS:
        raise ExportError(f"Of the zoo's models, ONNX covers cnn and fcn, not a {name}.")
    if not hasattr(model, "metrics_"):
        raise NotFittedError("Call fit first, or load a trained model with zoo.load.")
    graph = Graph(["images"])
    description = "upright images from 0 to 255, with 1 channel or with red, green and blue"
    kind, shape = graph.onnx.TensorProto.UINT8, ["n", *_SIZE, "channels"]
    graph.inputs.append(graph.helper.make_tensor_value_info("images", kind, shape, description))
    pixels = graph.add("Transpose", graph.cast("images", np.float32), perm=[0, 3, 1, 2])
    _WRITERS[name](graph, model, graph.add("Expand", pixels, [1, 3, 1, 1]))
    return graph.finished(name)


def _classifier(graph: Graph, model: Any, pixels: str) -> None:
    add, network, classes = graph.add, model.network_, model.layout_["classes"]
    height, width, n_channels = model.layout_["shape"]
    pixels = resized_pixels(graph, pixels, [height, width])
    if n_channels == 1:
        weighted = add("Mul", graph.cast(pixels, float), GREY_SHARES.reshape(3, 1, 1))
        pixels = add("Round", graph.cast(add("ReduceSum", weighted, [1]), np.float32))
    if model.layout_["is_on_black"]:
        pixels = _on_black(graph, pixels, height, width)
    images = add("Div", pixels, _number(255))
    if model.pretrained is None:
        logits = add_layer(graph, network, add("Sub", images, _number(0.5)))
    else:
        features = add_stages(graph, network.backbone.stages, _standardised(graph, images))[-1]
        logits = add_layer(graph, network.head, add("ReduceMean", features, [2, 3], keepdims=0))
    labels = add("Gather", np.array(classes, object), add("ArgMax", logits, axis=1, keepdims=0))
    graph.output("prediction", labels, np.dtype(object), [])
    shares = add("Softmax", logits, axis=1)
    graph.output("probabilities", shares, np.dtype(np.float32), [len(classes)], _of(classes))


def _segmenter(graph: Graph, model: Any, pixels: str) -> None:
    add, network, classes = graph.add, model.network_, model.layout_["classes"]
    original = add("Shape", pixels, start=2)
    sides = graph.cast(original, float)
    scaled = add("Mul", sides, float(model.size or model.layout_["side"]))
    scaled = add("Round", add("Div", scaled, add("ReduceMax", sides)))
    size = graph.cast(add("Max", scaled, 1.0), np.int64)
    pixels = resized_pixels(graph, pixels, size)
    images = add("Sub", add("Mul", pixels, _number(2 / 255)), _number(1))
    backbone = network.backbone
    beyond = add("Mod", add("Neg", size), 2 ** len(backbone.channels))
    images = add("Pad", images, add("Concat", [0] * 6, beyond, axis=0))
    if model.pretrained is None:
        features = add_stages(graph, backbone.stages, images)
    else:
        images = _standardised(graph, add("Div", add("Add", images, _number(1)), _number(2)))
        frozen = add_stages(graph, backbone.resnet.stages, images)[backbone.first :]
        features = [add_layer(graph, *pair) for pair in zip(backbone.adapters, frozen, strict=True)]
    scores = add_layer(graph, network.scorers[0], features.pop())
    for double, score in zip(network.doublers, network.scorers[1:], strict=True):
        scores = add(
            "Add", add_layer(graph, double, scores), add_layer(graph, score, features.pop())
        )
    scores = add("Slice", add_layer(graph, network.enlarge, scores), [0, 0], size, [2, 3])
    logits = add("Transpose", resized(graph, scores, original, "linear"), perm=[0, 2, 3, 1])
    places = add("ArgMax", logits, axis=3, keepdims=0)
    graph.output("prediction", places, np.dtype(np.int64), _SIZE, f"a place {_of(classes)}")
    shares, shape = add("Softmax", logits, axis=3), [*_SIZE, len(classes)]
    graph.output("probabilities", shares, np.dtype(np.float32), shape, _of(classes))


_WRITERS = {"CNN": _classifier, "FCN": _segmenter}


def _of(classes: list[str]) -> str:
    return f"of the classes {json.dumps(classes, ensure_ascii=False)}"


def _standardised(graph: Graph, images: str) -> str:
    mean, deviation = (each.reshape(3, 1, 1) for each in (pretrained.MEAN, pretrained.DEVIATION))
    return graph.add("Div", graph.add("Sub", images, mean), deviation)


def _on_black(graph: Graph, pixels: str, height: int, width: int) -> str:
    """Grey images, of which those with a light edge are inverted as in `imaging.read_inputs`."""
    add, places = graph.add, np.arange(height * width).reshape(height, width)
    edge = np.concatenate([places[0], places[-1], places[:, 0], places[:, -1]])
    edges = add("Gather", add("Flatten", pixels), edge[np.newaxis], axis=1)  # (n, 1, len(edge))
    # The value at place k of the sorted edge is the number of levels with k or fewer at or below.
    is_below = add("LessOrEqual", edges, np.arange(256, dtype=np.float32)[:, np.newaxis])
    counts = add("ReduceSum", graph.cast(is_below, np.float32), [2])
    is_passed = add("LessOrEqual", counts, np.array([-1, 0], np.float32) + len(edge) // 2)
    twice = add("ReduceSum", graph.cast(is_passed, np.float32), [1, 2])
    median = add("Unsqueeze", add("Div", twice, _number(2)), [3])
    ink = add("Clip", add("Div", add("Sub", median, pixels), median), _number(0), _number(1))
    swapped = add("Round", add("Mul", ink, _number(255)))
    return add("Where", add("Greater", median, _number(128)), swapped, pixels)
