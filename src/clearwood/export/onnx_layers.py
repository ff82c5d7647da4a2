"""The zoo's layers in ONNX, as they run in evaluation. Values are float32, with channels first."""

from typing import Any

import numpy as np

from clearwood import nn
from clearwood.errors import ExportError
from clearwood.export.graph import Graph
from clearwood.nn import resnet
from clearwood.zoo.common.blocks import Residual, Scale


def add_layer(graph: Graph, layer: Any, inputs: str) -> str:
    """Add the nodes of `layer(inputs)`, and return the name of the result."""
    add = graph.add
    match layer:
        case nn.Sequential():
            for part in layer:
                inputs = add_layer(graph, part, inputs)
            return inputs
        case Residual():
            return add("Add", inputs, add_layer(graph, layer.layers, inputs))
        case resnet.NormedConv2d():
            return add_layer(graph, nn.Sequential(layer.convolution, layer.norm), inputs)
        case resnet.Block():
            residual = add_layer(graph, layer.layers[0], inputs)
            for part in layer.layers[1:]:
                residual = add_layer(graph, part, add("Relu", residual))
            shortcut = add_layer(graph, layer.projection or nn.Identity(), inputs)
            return add("Relu", add("Add", residual, shortcut))
        case nn.Conv2d() | nn.ConvTranspose2d():
            operator = "Conv" if isinstance(layer, nn.Conv2d) else "ConvTranspose"
            filters = layer.weight.data.transpose(3, 2, 0, 1)
            bias = [] if layer.bias is None else [layer.bias.data]
            return add(operator, inputs, filters, *bias, **_window(layer))
        case nn.MaxPool2d():
            return add("MaxPool", inputs, **_window(layer))
        case nn.BatchNorm2d():
            tensors = layer.weight, layer.bias, layer.running_mean, layer.running_var
            return add("BatchNormalization", inputs, *(x.data for x in tensors), epsilon=layer.eps)
        case nn.Flatten():
            return add("Flatten", add("Transpose", inputs, perm=[0, 2, 3, 1]))
        case nn.Linear(bias=nn.Parameter() as bias_of_layer):
            return add("Gemm", inputs, layer.weight.data, bias_of_layer.data)
        case nn.ReLU():
            return add("Relu", inputs)
        case Scale():
            return add("Mul", inputs, np.float32(layer.factor))
        case nn.Dropout() | nn.Identity():
            return inputs
    raise ExportError(f"The export has no ONNX for a {type(layer).__name__}.")


def add_stages(graph: Graph, stages: list[Any], inputs: str) -> list[str]:
    """What each stage of a backbone gives."""
    features = [inputs]
    for stage in stages:
        features.append(add_layer(graph, stage, features[-1]))
    return features[1:]


def _window(layer: Any) -> dict[str, list[int]]:
    """The zoo's windows are square."""
    size, stride, padding = layer.kernel_size, layer.stride, layer.padding
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [padding] * 4}
