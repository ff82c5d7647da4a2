"""What the zoo's adversarial models share: their images, layers, discriminator and optimiser.

Networks see pixels from -1 to 1.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from clearwood import nn
from clearwood.errors import DataError
from clearwood.zoo.base import Array
from clearwood.zoo.common import imaging
from clearwood.zoo.readers.images import Images, read_images
from clearwood.zoo.readers.pixels import Size, fit_pixels

USUAL_SIDE, SHORTEST_SIDE = 32, 8
FEWEST_IMAGES = 10
FEW_IMAGES = 5000  # A discriminator soon knows so many by heart.


def read_set(source: list[Any], size: int | None, name: str) -> Images:
    """Images without labels, of which enough are for training."""
    images = read_images(source, size)
    _, height, width, n_channels = images.pixels.shape
    if size is None and (zoom := USUAL_SIDE / max(height, width)) < 1:
        height, width = max(1, round(zoom * height)), max(1, round(zoom * width))
        images = replace(images, pixels=fit_pixels(images.pixels, (height, width), n_channels))
    if min(height, width) < SHORTEST_SIDE:
        raise DataError(
            f"{name} would have images of {width} × {height} pixels, and each side needs "
            f"{SHORTEST_SIDE}. Set a larger size."
        )
    if "train" not in images.splits:  # A folder may be called "test" for any reason.
        images = replace(images, splits=np.full(len(images.splits), "train"))
    train = images.pixels[images.splits == "train"]
    if len(train) < FEWEST_IMAGES:
        raise DataError(f"{name} needs {FEWEST_IMAGES} or more training images, not {len(train)}.")
    if all((image == train[0]).all() for image in train):
        raise DataError(f"{name} holds one image {len(train):,} times. They must differ.")
    return images


def described(pixels: Array) -> str:
    count, height, width, n_channels = pixels.shape
    return f"{count:,} {'grey' if n_channels == 1 else 'colour'} images of {width} × {height}"


def signed(pixels: Array, mirror: bool = False) -> Array:
    """From 0 to 255, to -1 to 1. `mirror` turns every other image round."""
    images = 2 * imaging.as_floats(pixels) - 1
    if mirror:
        images[::2] = images[::2, :, ::-1]
    return images


def as_pixels(images: Any) -> Array:
    return imaging.as_pixels((np.asarray(images) + 1) / 2)


def pyramid(shape: Sequence[int]) -> list[Size]:
    """An image's height and width, and their halves down to about 4 pixels."""
    sizes = [(shape[0], shape[1])]
    while max(sizes[-1]) > 5 and min(sizes[-1]) > 1:
        sizes.append((sizes[-1][0] // 2, sizes[-1][1] // 2))
    return sizes


def channels(width: int, level: int) -> int:
    """Of the features of an image that was halved `level` times."""
    return int(width * 2 ** min(level - 1, 2))


def halving(n_in: int, n_out: int, normed: bool) -> nn.Sequential:
    convolution = nn.Conv2d(n_in, n_out, 4, stride=2, padding=1, bias=not normed)
    return nn.Sequential(convolution, *[nn.BatchNorm2d(n_out)] * normed, nn.LeakyReLU(0.2))


def doubling(n_in: int, n_out: int, size: Size, last: bool = False) -> nn.Module:
    """Back to `size`, with the row or column that halving an odd side has dropped."""
    layer = nn.ConvTranspose2d(n_in, n_out, 4, 2, 1, (size[0] % 2, size[1] % 2), bias=last)
    return layer if last else nn.Sequential(layer, nn.BatchNorm2d(n_out), nn.ReLU())


class Discriminator(nn.Module):
    """The log-odds that each image is real, and the features of each stage."""

    def __init__(self, shape: Sequence[int], width: int, normed: bool) -> None:
        sizes, n_in = pyramid(shape), shape[2]
        self.stages = []
        for level in range(1, len(sizes)):
            self.stages.append(halving(n_in, channels(width, level), normed and level > 1))
            n_in = channels(width, level)
        self.verdict = nn.Linear(sizes[-1][0] * sizes[-1][1] * n_in, 1)

    def forward(self, images: Any) -> tuple[nn.Tensor, list[nn.Tensor]]:
        features = [images]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return self.verdict(features[-1].flatten(1)), features[1:]


def shifted(images: nn.Tensor, generator: Generator) -> nn.Tensor:
    """Each image moved by up to an eighth of its shorter side, with grey where it was.

    Real and generated images are moved alike, so the generator learns no shifts from it (Zhao et
    al. 2020, "Differentiable augmentation for data-efficient GAN training").
    """
    size = images.shape[1:3]
    reach = min(size) // 8
    offsets = generator.integers(-reach, reach, (2, len(images)), endpoint=True)

    def move(array: Array, by: Array) -> Array:
        padded = np.pad(array, ((0, 0), (reach, reach), (reach, reach), (0, 0)))
        windows = sliding_window_view(padded, (1, *array.shape[1:]))
        return np.asarray(windows[np.arange(len(array)), reach + by[0], reach + by[1], 0, 0])

    return nn.Tensor(
        move(images.data, offsets),
        parents=(images,),
        backward=lambda upstream: (move(upstream, -offsets),),
    )


def adam(network: nn.Module, rate: float, steps: int) -> nn.Adam:
    """With DCGAN's low momentum. The rate falls to 0, which ends the players' circling."""
    return nn.Adam(network.parameters(), nn.schedules.linear(rate, steps), betas=(0.5, 0.999))


def descend(optimizer: nn.Optimizer, loss: nn.Tensor) -> float:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()
