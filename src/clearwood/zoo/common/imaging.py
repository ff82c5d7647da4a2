"""What the zoo's models of images share: scaling, random warps, and reading labelled images."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood._text import counted
from clearwood.errors import DataWarning
from clearwood.zoo.base import Array, Folder, Output
from clearwood.zoo.common import classifying, copies, generated, pictures
from clearwood.zoo.common.classifying import Parts
from clearwood.zoo.readers.images import Images, read_images
from clearwood.zoo.readers.pixels import Size


def as_floats(pixels: Array) -> Array:
    """From 0 to 255, to 0 to 1."""
    return pixels * np.float32(1 / 255)


def as_pixels(images: Any) -> Array:
    return np.rint(np.asarray(images).clip(0, 1) * 255).astype(np.uint8)


def random_warps(
    count: int, generator: Generator, degrees: float, zoom: tuple[float, float], shift: float
) -> Array:
    """Matrices for `nn.affine_grid` that turn, zoom, and shift by a share of the side."""
    angle = np.radians(generator.uniform(-degrees, degrees, count))
    cos, sin = np.array([np.cos(angle), np.sin(angle)]) / generator.uniform(*zoom, count)
    # The grid maps from the output back to the input: p_in = A · (p_out - offset).
    turn = np.stack([cos, -sin, sin, cos], axis=1).reshape(count, 2, 2)
    offset = generator.uniform(-2 * shift, 2 * shift, (count, 2, 1))
    return np.concatenate([turn, -turn @ offset], axis=2).astype(np.float32)


def read_classes(
    data: list[Any], size: int | Size | None, joins_copies: bool, n_channels: int | None = None
) -> tuple[Images, Parts, dict[str, Any], str]:
    """Labelled images or else generated digits, their parts, a model's layout and their source."""
    images = read_images(data or [generated.digits(4000)], size, n_channels, labelled=True)
    groups = copies.groups_of_copies(images.pixels) if data and joins_copies else None
    parts = Parts.of(images.labels, images.splits, groups)
    _, height, width, n_channels = images.pixels.shape
    sample = images.pixels[parts.train[:: len(parts.train) // 1000 + 1]]
    layout: dict[str, Any] = {"shape": [height, width, n_channels], "classes": parts.classes}
    layout["is_on_black"] = bool(n_channels == 1 and np.mean(_background(sample) < 64) > 0.99)
    kind = f"{'grey' if n_channels == 1 else 'colour'} images of {width} × {height}"
    source = f"Read {kind}" if data else "No data was given, so these are generated digits"
    if note := copies.note(parts.groups):
        source += f", {note},"
    return images, parts, layout, source


def read_inputs(inputs: list[Any], layout: dict[str, Any]) -> Images:
    """A user's images in the form that the model was trained on."""
    height, width, n_channels = layout["shape"]
    images = read_images(inputs, (height, width), n_channels)
    if layout["is_on_black"] and (is_light := _background(images.pixels) > 128).any():
        warnings.warn(
            f"The model knows only light shapes on black, so {counted(is_light.sum(), 'image')} "
            "with a light background had black and white swapped.",
            DataWarning,
            stacklevel=4,
        )
        swapped = 255 - images.pixels[is_light]
        paper = _background(swapped).reshape(-1, 1, 1, 1)  # Paper is rarely quite white.
        images.pixels[is_light] = as_pixels((swapped - paper) / (255 - paper))
    return images


def answers(images: Images, logits: Array, classes: list[str], folder: Folder | None) -> Output:
    """The class of each image, and the accuracy on those that come with a known label."""
    output = classifying.answers(images.names.tolist(), logits, classes, folder)
    labels = classifying.class_codes(images.labels, classes)
    if (known := labels >= 0).any():
        output.metrics.update(classifying.scores(logits[known], labels[known]))
    if folder:
        shown = slice(32)
        picture = labelled_sheet(images.pixels[shown], logits[shown], labels[shown], classes)
        folder.write("predictions.png", picture)
    return replace(output, skipped=images.skipped)


def labelled_sheet(
    pixels: Array, logits: Array, labels: Array, classes: list[str], title: str = "Predictions"
) -> bytes:
    names = [name if len(name) <= 14 else f"{name[:13]}…" for name in classes]
    chosen, certainty = logits.argmax(axis=1), nn.softmax(logits).data.max(axis=1)
    wrong = (labels >= 0) & (labels != chosen)
    captions = [
        f"{names[choice]}: {share:.0%}" + f"\nlabelled {names[label]}" * bool(is_wrong)
        for choice, share, label, is_wrong in zip(chosen, certainty, labels, wrong, strict=True)
    ]
    return pictures.captioned(pixels, captions, wrong.tolist(), title)


def _background(pixels: Array) -> Array:
    """The median of each image's edge."""
    edges = [pixels[:, 0], pixels[:, -1], pixels[:, :, 0], pixels[:, :, -1]]
    return np.median(np.concatenate(edges, axis=1), axis=(1, 2))
