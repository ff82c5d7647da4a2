"""The stacks of convolutions under the models that say where things are: new, or pretrained."""

from typing import Any, NamedTuple, Self

import numpy as np

from clearwood import nn
from clearwood.zoo.base import Array
from clearwood.zoo.common import pretrained
from clearwood.zoo.common.blocks import Residual, convolution


class Backbone(nn.Module):
    """Stage k gives `channels[k]` features for each square of 2 ** (k + 1) pixels a side.

    Images of any size are padded below and on the right, until the last stage's squares fit.
    """

    def __init__(self, width: int, n_stages: int) -> None:
        self.channels = [width * 2 ** min(stage, 3) for stage in range(n_stages)]
        self.stages = []
        for stage, n_out in enumerate(self.channels):
            # A window of 4 is centred on the 2 × 2 pixels that it replaces, and one of 3 is not.
            n_in = self.channels[stage - 1] if stage else 3
            halve = nn.Conv2d(n_in, n_out, 4, stride=2, padding=1, bias=False)
            depth = min(stage, 2)  # At full size, layers cost much and add little.
            rest = [Residual(*convolution(n_out, n_out, pooled=False)) for _ in range(depth)]
            self.stages.append(nn.Sequential(halve, nn.BatchNorm2d(n_out), nn.ReLU(), *rest))

    def forward(self, images: Any) -> list[nn.Tensor]:
        features = [_padded(images, len(self.stages))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


class Frozen(NamedTuple):
    """Stands in for images of a `shape`: a pretrained ResNet's features of them, in float16."""

    shape: tuple[int, ...]
    features: list[Array]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        stages = zip(*(part.features for part in parts), strict=True)
        return cls((len(parts), *parts[0].shape[1:]), [np.concatenate(each) for each in stages])


class PretrainedBackbone(nn.Module):
    """A ResNet that never changes, and for each stage from `first` on, a few layers that do.

    Its stages match those of `Backbone`, but those before `first` are left out of the result.
    """

    def __init__(self, resnet: nn.ResNet, width: int, first: int) -> None:
        self.resnet, self.first, n_out = resnet, first, 4 * width
        self.channels = [n_out] * len(resnet.channels)
        self.adapters = [
            nn.Sequential(
                *(nn.Conv2d(n_in, n_out, 1, bias=False), nn.BatchNorm2d(n_out), nn.ReLU()),
                Residual(*convolution(n_out, n_out, pooled=False)),
            )
            for n_in in resnet.channels[first:]
        ]

    def frozen(self, images: Array) -> Frozen:
        padded = _padded(images, len(self.channels)).data
        features = self.resnet.eval()(pretrained.standardised((padded + 1) / 2))[self.first :]
        return Frozen(images.shape, [each.data.astype(np.float16) for each in features])

    def forward(self, images: Array | Frozen) -> list[nn.Tensor]:
        features = (images if isinstance(images, Frozen) else self.frozen(images)).features
        return [adapt(each) for adapt, each in zip(self.adapters, features, strict=True)]


def backbone(width: int, n_stages: int, first: int, resnet: nn.ResNet | None) -> Any:
    """One that gives at least the stages from `first` to the last."""
    return PretrainedBackbone(resnet, width, first) if resnet else Backbone(width, n_stages)


def _padded(images: Any, n_stages: int) -> nn.Tensor:
    below, right = (-side % 2**n_stages for side in images.shape[1:3])
    return nn.pad(images, ((0, 0), (0, below), (0, right), (0, 0)))
