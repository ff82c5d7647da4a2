"""Pictures and a table of detections."""

from typing import Any

import numpy as np

from clearwood.errors import import_extra
from clearwood.zoo.base import Array
from clearwood.zoo.common import pictures
from clearwood.zoo.faster_rcnn.network import Detections
from clearwood.zoo.readers import scenes
from clearwood.zoo.readers.voc import Objects
from clearwood.zoo.scenes.locating import colours

_SIDES = (480, 1600)  # Of a picture: large enough for its words, and quick to write.


def boxed(image: Array, found: Detections, classes: list[str]) -> bytes:
    """The image with its boxes: at its own size, unless that is very small or very large."""
    height, width = scenes.scaled(image.shape[:2], int(np.clip(max(image.shape[:2]), *_SIDES)))
    figure = pictures.new_figure((width + 0.01) / 100, (height + 0.01) / 100)
    figure.set_layout_engine("none")
    ax = figure.add_axes((0, 0, 1, 1))
    _show(ax, scenes.resized(image, (height, width)), image.shape[:2])
    _outline(ax, found, classes, font_size=max(7, max(height, width) / 100))
    return pictures.png(figure)


def comparison(
    images: list[Array], truths: list[Objects], found: list[Detections], classes: list[str]
) -> bytes:
    """A column for each image: with its true boxes, and with those that were found."""
    height = 2.9 * np.clip(np.median([len(image) / image.shape[1] for image in images]), 0.4, 2)
    figure = pictures.new_figure(9, 2 * height + 0.2)
    columns = figure.subplots(2, len(images), squeeze=False).T
    for axes, image, *rows in zip(columns, images, truths, found, strict=True):
        for ax, row in zip(axes, rows, strict=True):
            _show(ax, image, image.shape[:2])
            _outline(ax, row, classes, font_size=6)
    for ax, name in zip(columns[0], ("labels of a test image", "detections"), strict=True):
        ax.set_ylabel(name)
    return pictures.png(figure)


def _show(ax: Any, image: Array, size: tuple[int, ...]) -> None:
    ax.imshow(image, extent=(0, size[1], size[0], 0))
    ax.set(xticks=[], yticks=[], frame_on=False)


def _outline(ax: Any, found: Any, classes: list[str], font_size: float) -> None:
    rectangle = import_extra("matplotlib.patches", "zoo").Rectangle
    palette = colours(len(classes)) / 255
    for row in reversed(range(len(found.boxes))):  # The likeliest lies on top.
        (left, top, right, bottom), label = found.boxes[row], found.labels[row]
        colour = palette[label]
        ax.add_patch(rectangle((left, top), right - left, bottom - top, fill=False, color=colour))
        score = f" {found.scores[row]:.0%}" if isinstance(found, Detections) else ""
        style: dict[str, Any] = {"size": font_size, "clip_on": True, "in_layout": False}
        style["bbox"] = {"color": 0.4 + 0.6 * colour, "pad": 0, "alpha": 0.85}
        side = "bottom" if top > 0.06 * ax.get_ylim()[0] else "top"
        ax.text(left, top, classes[label][:16] + score, verticalalignment=side, **style)


def table(names: list[str], found: list[Detections], classes: list[str]) -> str:
    """CSV with a row for each detection, and an empty one for an image without any."""
    import polars as pl

    from clearwood._spreadsheet import to_csv

    rows: list[tuple[Any, ...]] = []
    for name, each in zip(names, found, strict=True):
        rows += [
            (name, classes[label], round(float(score), 4), *box.round(1).tolist())
            for box, label, score in zip(*each, strict=True)
        ] or [(name, *[None] * 6)]
    numbers = dict.fromkeys(("probability", "left", "top", "right", "bottom"), float)
    return to_csv(
        pl.DataFrame(rows, {"input": str, "class": str, **numbers}, orient="row")
    ).decode()
