"""ResNet (He, Zhang, Ren and Sun 2016, "Deep residual learning for image recognition").

A stem and four stages each halve the image. A stage is a row of blocks, and a block adds what a few
convolutions compute to its own input. So the gradient has a short way back through any depth.

The layer that names ImageNet's classes is left out: the network gives features. As in PyTorch's
ResNets, a bottleneck halves the image in its 3 × 3 convolution, and not in its first.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from clearwood._text import quoted
from clearwood.errors import DataError, ParameterError
from clearwood.nn._arrays import Array
from clearwood.nn.convolution import Conv2d
from clearwood.nn.graph import ShapeError
from clearwood.nn.layers import ReLU
from clearwood.nn.module import Module, Sequential
from clearwood.nn.normalization import BatchNorm2d
from clearwood.nn.pooling import MaxPool2d
from clearwood.nn.tensor import Tensor


class NormedConv2d(Module):
    """A convolution and batch norm. A side of n pixels becomes ⌈n / stride⌉."""

    def __init__(self, n_in: int, n_out: int, size: int, stride: int = 1) -> None:
        self.convolution = Conv2d(n_in, n_out, size, stride, padding=size // 2, bias=False)
        self.norm = BatchNorm2d(n_out)

    def forward(self, images: Any) -> Tensor:
        return self.norm(self.convolution(images))


class Block(Module):
    """relu(x + f(x)), the paper's figure 5. Where f changes the shape, a projection makes x fit."""

    def __init__(self, n_in: int, width: int, stride: int, bottleneck: bool) -> None:
        self.n_out = 4 * width if bottleneck else width
        if bottleneck:
            self.layers = [
                NormedConv2d(n_in, width, 1),
                NormedConv2d(width, width, 3, stride),
                NormedConv2d(width, self.n_out, 1),
            ]
        else:
            self.layers = [NormedConv2d(n_in, width, 3, stride), NormedConv2d(width, width, 3)]
        keeps_shape = stride == 1 and n_in == self.n_out
        self.projection = None if keeps_shape else NormedConv2d(n_in, self.n_out, 1, stride)

    def forward(self, images: Any) -> Tensor:
        residual = images
        for layer in self.layers[:-1]:
            residual = layer(residual).relu()
        shortcut = images if self.projection is None else self.projection(images)
        return (self.layers[-1](residual) + shortcut).relu()


class ResNet(Module):
    """From images (batch, height, width, 3) to a list of features, one for each of `stages`.

    `stages[k]` gives `channels[k]` features for each square of 2 ** (k + 1) pixels a side. The
    first is the stem, and `depths` are the blocks of the others. The defaults are ResNet-18, and
    ResNet-50 is `ResNet((3, 4, 6, 3), bottleneck=True)`.
    """

    _shown = ("depths", "bottleneck")

    def __init__(
        self, depths: Sequence[int] = (2, 2, 2, 2), bottleneck: bool = False, width: int = 64
    ) -> None:
        if not len(depths) or min(depths) < 1:
            raise ParameterError(f"depths must give each stage a block or more, not {depths!r}.")
        self._set_sizes(width=width)
        self.depths, self.bottleneck = tuple(depths), bottleneck
        self.stages = [Sequential(NormedConv2d(3, width, 7, stride=2), ReLU())]
        self.channels = [width]
        for stage, depth in enumerate(depths):
            # The first stage halves the image by pooling, and the others in their first block.
            layers: list[Module] = [] if stage else [MaxPool2d(3, stride=2, padding=1)]
            n_in = self.channels[-1]
            for _ in range(depth):
                block = Block(n_in, width * 2**stage, 1 if layers else 2, bottleneck)
                layers.append(block)
                n_in = block.n_out
            self.stages.append(Sequential(*layers))
            self.channels.append(n_in)

    def forward(self, images: Any) -> list[Tensor]:
        features = [images]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]

    @classmethod
    def from_pytorch(cls, weights: Mapping[str, Array]) -> Self:
        """The network of a `state_dict` from timm or torchvision, in evaluation mode.

        Its depths and width are read off the names and shapes.
        """
        blocks = {found[0] for name in weights if (found := re.match(r"layer\d\.\d+", name))}
        depths = [sum(name.startswith(f"layer{n}") for name in blocks) for n in (1, 2, 3, 4)]
        if np.ndim(weights.get("conv1.weight", 0)) != 4 or not all(depths):
            raise DataError(
                "A ResNet's weights have names such as 'conv1.weight' and 'layer4.0.bn1.bias', "
                f"and these have {quoted(sorted(weights), 3) or 'none'}."
            )
        network = cls(depths, "layer1.0.conv3.weight" in weights, len(weights["conv1.weight"]))
        tensors = dict(network._by_pytorch_name())
        if lacking := sorted(tensors.keys() - weights.keys()):
            raise DataError(f"The weights lack {quoted(lacking, 3)}.")
        # A variant with more layers would run without them, and give features that mean nothing.
        others = weights.keys() - tensors.keys()
        if extra := sorted(n for n in others if not re.match(r"fc\.|.*num_batches_tracked", n)):
            raise DataError(f"A plain ResNet has no layer for {quoted(extra, 3)}.")
        for name, tensor in tensors.items():
            # PyTorch's filters are (out, in, height, width), and ours (height, width, in, out).
            is_filter, array = tensor.ndim == 4, np.asarray(weights[name])
            wanted = tuple(tensor.shape[axis] for axis in ((3, 2, 0, 1) if is_filter else (0,)))
            if array.shape != wanted:
                raise ShapeError(f"{name!r} has shape {array.shape}, and a ResNet's has {wanted}.")
            if not np.isfinite(array).all():
                raise DataError(f"{name!r} holds NaN or infinity.")
            tensor.data[...] = array.transpose(2, 3, 1, 0) if is_filter else array
        return network.eval()

    def _by_pytorch_name(self) -> Iterator[tuple[str, Tensor]]:
        layers = [("conv1", "bn1", self.stages[0][0])]
        for stage, depth in enumerate(self.depths, start=1):
            for place, block in enumerate(self.stages[stage][-depth:]):
                path = f"layer{stage}.{place}"
                for number, layer in enumerate(block.layers, start=1):
                    layers.append((f"{path}.conv{number}", f"{path}.bn{number}", layer))
                if block.projection:
                    path += ".downsample"
                    layers.append((f"{path}.0", f"{path}.1", block.projection))
        for convolution, norm, layer in layers:
            yield f"{convolution}.weight", layer.convolution.weight
            for name in ("weight", "bias", "running_mean", "running_var"):
                yield f"{norm}.{name}", getattr(layer.norm, name)
