"""The stack of convolutions under the models that say where things are."""

from typing import Any

from clearwood import nn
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
        below, right = (-side % 2 ** len(self.stages) for side in images.shape[1:3])
        features = [nn.pad(images, ((0, 0), (0, below), (0, right), (0, 0)))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]
