"""Generated scenes of discs, squares and triangles, with their masks and boxes."""

from dataclasses import dataclass

import numpy as np

from clearwood.zoo.base import Array

NAMES = ("disc", "square", "triangle")
_SIZE = (64, 96)


@dataclass(frozen=True)
class Scene:
    """`mask` has 0 for the ground and 1 + the shape's kind. Boxes are left, top, right, bottom."""

    image: Array
    mask: Array
    boxes: Array
    kinds: Array


def scenes(count: int) -> list[Scene]:
    """The same on every call. Colour tells a shape from the ground, and nothing of its kind."""
    generator = np.random.default_rng(0)
    return [_scene(generator) for _ in range(count)]


def _scene(generator: np.random.Generator) -> Scene:
    down, across = np.indices(_SIZE) + 0.5
    slope = across[..., np.newaxis] / _SIZE[1] * generator.uniform(-30, 30, 3)
    image, mask = generator.uniform(30, 90, 3) + slope, np.zeros(_SIZE, np.uint8)
    boxes, kinds = [], []
    for kind in generator.integers(len(NAMES), size=4):
        side = generator.integers(16, 36)
        top, left = generator.integers(np.subtract(_SIZE, side) + 1)
        if mask[top : top + side, left : left + side].any():
            continue
        x, y = abs(2 * (across - left) / side - 1), 2 * (down - top) / side - 1
        inside = (np.hypot(x, y), np.maximum(x, abs(y)), np.maximum(2 * x - y, y))[kind] <= 1
        image[inside], mask[inside] = generator.uniform(110, 255, 3), kind + 1
        boxes.append((left, top, left + side, top + side))
        kinds.append(kind)
    image = np.clip(image + generator.normal(0, 8, image.shape), 0, 255).astype(np.uint8)
    return Scene(image, mask, np.array(boxes, float), np.array(kinds))
