"""Random views of an image for training, with its mask or its boxes moved alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from clearwood.zoo.base import Array
from clearwood.zoo.readers.pixels import Size
from clearwood.zoo.readers.scenes import resized

_ZOOMS, _STRETCH = (0.8, 1.4), 0.1
_SHIFT = 0.1  # How far an image may be pushed beyond the frame's edge, as a share of the side.


def centred(pixels: Array) -> Array:
    """From 0 to 255, to -1 to 1. So padding with zeros is grey."""
    return pixels * np.float32(2 / 255) - 1


@dataclass(frozen=True)
class View:
    """An image of size `original` is resized, perhaps mirrored, and laid in a frame at `corner`."""

    original: Size
    size: Size
    is_mirrored: bool
    corner: tuple[int, int]  # Top and left, which may lie outside the frame.
    frame: Size
    gain: Array
    offset: float

    @classmethod
    def draw(cls, original: Size, frame: Size, mirror: bool, generator: Generator) -> Self:
        zoom = np.exp(generator.uniform(*np.log(_ZOOMS)) + generator.uniform(-1, 1, 2) * _STRETCH)
        size = np.ceil(zoom * original).astype(int)
        room, beyond = np.subtract(frame, size), _SHIFT * np.minimum(size, frame)
        corner = generator.uniform(np.minimum(room, 0) - beyond, np.maximum(room, 0) + beyond)
        gain = np.exp(generator.normal(0, 0.2) + generator.normal(0, 0.04, 3))
        return cls(
            original,
            (int(size[0]), int(size[1])),
            mirror and generator.random() < 0.5,
            (int(corner[0]), int(corner[1])),
            frame,
            gain.astype(np.float32),
            generator.normal(0, 0.08),
        )

    def of_image(self, pixels: Array) -> Array:
        """As the network takes it, and under another light."""
        inside = resized(pixels, self.size, "BILINEAR")
        lines = inside.reshape(len(inside), -1) * np.tile(self.gain * (2 / 255), self.size[1])
        lines = np.clip(lines + (self.offset - 1), -1, 1)
        return self._framed(lines.reshape(inside.shape), 0)

    def of_mask(self, mask: Array, outside: int) -> Array:
        return self._framed(resized(mask, self.size, "NEAREST"), outside)

    def of_boxes(self, boxes: Array) -> Array:
        """Boxes (n, 4) as left, top, right, bottom. They may end up outside the frame."""
        boxes = boxes * np.tile(np.divide(self.size, self.original)[::-1], 2)
        if self.is_mirrored:
            boxes[:, [0, 2]] = self.size[1] - boxes[:, [2, 0]]
        return boxes + np.tile(self.corner[::-1], 2)

    def _framed(self, array: Array, outside: int) -> Array:
        array = array[:, ::-1] if self.is_mirrored else array
        frame = np.full((*self.frame, *array.shape[2:]), outside, array.dtype)
        top, left = self.corner
        target = frame[max(top, 0) : top + self.size[0], max(left, 0) : left + self.size[1]]
        target[:] = array[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]
        return frame
