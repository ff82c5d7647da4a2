"""Masks for people and programs: laid over their images, as files, and as a table of areas."""

import io
from typing import Any

import numpy as np

from clearwood.errors import import_extra
from clearwood.zoo.base import Array
from clearwood.zoo.common import pictures
from clearwood.zoo.scenes.locating import colours

_MOST_IN_LEGEND = 24


def _palette(labels: list[str]) -> Array:
    """A colour for each of 256 places: the user's own if the masks have colours, and then black."""
    palette = np.zeros((256, 3), np.uint8)
    if all(label.isdigit() for label in labels):
        palette[: len(labels)] = colours(len(labels))
    else:
        for place, label in enumerate(labels):
            palette[place] = int(label) if label.isdigit() else list(bytes.fromhex(label[1:]))
    return palette


def _overlay(image: Array, mask: Array, labels: list[str]) -> Array:
    return image // 2 + (_palette(labels) // 2)[mask]


def file(image: Array, mask: Array, layout: dict[str, Any]) -> bytes:
    return pictures.png(_overlay(image, mask, layout["labels"]))


def mask_file(mask: Array, layout: dict[str, Any]) -> bytes:
    """A PNG with a palette, whose numbers or else colours are those of the training masks."""
    labels, palette = layout["labels"], _palette(layout["labels"])
    if all(label.isdigit() for label in labels):
        numbers = np.array(labels).astype(np.uint8)
        mask, palette[numbers] = numbers[mask], palette[: len(labels)].copy()
    picture, content = import_extra("PIL.Image", "zoo").fromarray(mask), io.BytesIO()
    picture.putpalette(palette.tobytes())
    picture.save(content, "png")
    return content.getvalue()


def comparison(
    images: list[Array], truths: list[Array], predictions: list[Array], layout: dict[str, Any]
) -> bytes:
    """A column for each image: as it is, under its mask, and under the prediction."""
    labels, patch = layout["labels"], import_extra("matplotlib.patches", "zoo").Patch
    areas = np.bincount(np.concatenate([mask.ravel() for mask in truths + predictions]))
    largest = np.argsort(-areas[: len(labels)], kind="stable")[:_MOST_IN_LEGEND]
    shown = sorted(place for place in largest if areas[place])
    height = 1.75 * np.clip(np.median([len(image) / image.shape[1] for image in images]), 0.4, 2)
    figure = pictures.new_figure(9, 3 * height + 0.3 + 0.25 * -(-len(shown) // 6))
    columns = figure.subplots(3, len(images), squeeze=False).T
    for axes, image, *masks in zip(columns, images, truths, predictions, strict=True):
        panels = [image, *(_overlay(image, mask, labels) for mask in masks)]
        for ax, panel in zip(axes, panels, strict=True):
            ax.imshow(panel, interpolation="nearest")
            ax.set(xticks=[], yticks=[])
    for ax, name in zip(columns[0], ("test image", "labels", "prediction"), strict=True):
        ax.set_ylabel(name)
    handles = [patch(color=colour / 255) for colour in _palette(labels)[shown]]
    names = [layout["classes"][place][:16] for place in shown]
    figure.legend(handles, names, loc="outside lower center", ncols=6, frameon=False)
    return pictures.png(figure)


def shares(names: list[str], masks: list[Array], classes: list[str]) -> str:
    """CSV with a row for each class in each image."""
    import polars as pl

    from clearwood._spreadsheet import to_csv

    rows = [
        (name, classes[place], int(count), round(count / mask.size, 4))
        for name, mask in zip(names, masks, strict=True)
        for place, count in enumerate(np.bincount(mask.ravel()))
        if count
    ]
    return to_csv(pl.DataFrame(rows, ["input", "class", "pixels", "share"], orient="row")).decode()
