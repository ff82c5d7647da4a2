"""Resizing in ONNX as Pillow does it, for images (n, channels, height, width) of float32."""

from typing import Any

import numpy as np

from clearwood.export.graph import Graph
from clearwood.zoo.readers import scenes


def resized(graph: Graph, images: str, size: Any, mode: str) -> str:
    """With filters that widen as an image shrinks, and stop at its edge."""
    shape = graph.add("Concat", graph.add("Shape", images, end=2), size, axis=0)
    like_pillow = {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    return graph.add("Resize", images, "", "", shape, mode=mode, **like_pillow)


def resized_pixels(graph: Graph, pixels: str, size: Any) -> str:
    """Bicubic, along one axis and then the other, with whole pixels from 0 to 255 after each."""
    add = graph.add
    old = add("Shape", pixels, start=2)
    changes_first: Any = [False, True]
    if _may_change_height_first():  # It does so if that sheds over twice as many pixels.
        down, across = (add("Gather", add("Sub", old, size), [axis]) for axis in (0, 1))
        is_height_first = add("Greater", down, add("Max", add("Mul", across, 2), 0))
        changes_first = add("Xor", changes_first, is_height_first)
    for target in (add("Where", changes_first, size, old), size):
        exact = resized(graph, pixels, target, "cubic")
        rounded = add("Floor", add("Add", exact, np.float32(0.5)))
        pixels = add("Clip", rounded, np.float32(0), np.float32(255))
    return pixels


def _may_change_height_first() -> bool:
    """Older releases of Pillow always change the width first, and so round differently."""
    image = np.random.default_rng(0).integers(256, size=(16, 16), dtype=np.uint8)
    width_first = scenes.resized(scenes.resized(image, (16, 15)), (8, 15))
    return not np.array_equal(scenes.resized(image, (8, 15)), width_first)
