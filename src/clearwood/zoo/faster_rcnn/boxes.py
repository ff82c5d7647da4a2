"""Boxes are arrays (n, 4) of left, top, right and bottom, where the first pixel spans 0 to 1."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clearwood._jit import inline, kernel
from clearwood.zoo.base import Array
from clearwood.zoo.readers.pixels import Size

RATIOS = (0.5, 1.0, 2.0)  # Of an anchor's height to its width.
_MOST_GROWTH = math.log(64)  # Keeps an untrained network's boxes finite.


def anchors(grid: Size, stride: int, sides: Sequence[float]) -> Array:
    """A box of each side and ratio around the centre of each cell, row by row (section 3.1.1)."""
    halves = np.array([(s / r**0.5, s * r**0.5) for s in sides for r in RATIOS]) / 2
    centres = (np.indices(grid)[::-1].reshape(2, -1, 1).transpose(1, 2, 0) + 0.5) * stride
    return np.concatenate([centres - halves, centres + halves], axis=2).reshape(-1, 4)


def encode(boxes: Array, references: Array) -> Array:
    """The shift of each centre in units of its reference, and the log of its growth (eq. 2)."""
    (centres, sides), (origins, units) = _centred(boxes), _centred(references)
    return np.hstack([(centres - origins) / units, np.log(sides / units)])


def decode(offsets: Array, references: Array) -> Array:
    """The boxes for which `encode` gives these offsets."""
    origins, units = _centred(references)
    centres = origins + offsets[:, :2] * units
    halves = units * np.exp(np.minimum(offsets[:, 2:], _MOST_GROWTH)) / 2
    return np.hstack([centres - halves, centres + halves])


def clip(boxes: Array, size: Size) -> Array:
    return np.clip(boxes, 0, np.tile(size[::-1], 2))


def sides(boxes: Array) -> Array:
    """Widths and heights, (n, 2)."""
    return boxes[:, 2:] - boxes[:, :2]


def iou(first: Any, second: Any) -> Array:
    """Intersection over union of each pair, (len(first), len(second)). 0 for empty boxes."""
    first, second = _as_boxes(first), _as_boxes(second)
    overlaps = np.empty((len(first), len(second)))
    _fill_overlaps(first, second, overlaps)
    return overlaps


def suppress(boxes: Any, scores: Any, threshold: float, most: int | None = None) -> Array:
    """Non-maximum suppression: the rows, best first, that no better kept box overlaps by more."""
    order = np.argsort(-np.asarray(scores), kind="stable")
    kept = np.empty(len(order) if most is None else most, np.intp)
    return order[kept[: _keep_apart(_as_boxes(boxes)[order], float(threshold), kept)]]


def _centred(boxes: Array) -> tuple[Array, Array]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, sides(boxes)


def _as_boxes(boxes: Any) -> Array:
    return np.array(boxes, np.float64, order="C").reshape(-1, 4)


@inline
def _overlap(one: Array, other: Array) -> float:
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = (one[2] - one[0]) * (one[3] - one[1]) + (other[2] - other[0]) * (other[3] - other[1])
    return width * height / (areas - width * height)


@kernel
def _fill_overlaps(first: Array, second: Array, overlaps: Array) -> None:
    for row in range(len(first)):
        for column in range(len(second)):
            overlaps[row, column] = _overlap(first[row], second[column])


@kernel
def _keep_apart(boxes: Array, threshold: float, kept: Array) -> int:
    count = 0
    for row in range(len(boxes)):
        if count == len(kept):
            break
        for place in range(count):
            if _overlap(boxes[row], boxes[kept[place]]) > threshold:
                break
        else:
            kept[count] = row
            count += 1
    return count
