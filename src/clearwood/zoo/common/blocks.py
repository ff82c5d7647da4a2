"""The blocks that networks for images are stacked from."""

from clearwood import nn


class Residual(nn.Module):
    """x + f(x)."""

    def __init__(self, *layers: nn.Module) -> None:
        self.layers = nn.Sequential(*layers)

    def forward(self, inputs: nn.Tensor) -> nn.Tensor:
        return inputs + self.layers(inputs)


class Scale(nn.Module):
    """x times a fixed factor."""

    def __init__(self, factor: float) -> None:
        self.factor = factor

    def forward(self, inputs: nn.Tensor) -> nn.Tensor:
        return inputs * self.factor


def convolution(n_in: int, n_out: int, pooled: bool) -> list[nn.Module]:
    pooling = [nn.MaxPool2d(2)] if pooled else []
    layer = nn.Conv2d(n_in, n_out, 3, padding=1, bias=False)
    return [layer, *pooling, nn.BatchNorm2d(n_out), nn.ReLU()]
