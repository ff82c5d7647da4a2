"""Small generated sets, on which a model learns in seconds. Each is the same on every call."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.errors import import_extra

# The path of a pen through each digit: points "xy" on a grid of 0 to 9, with y running down.
_PEN_PATHS = (
    "50 31 23 26 38 59 78 86 83 71 50",
    "42 60 59",
    "22 31 50 71 73 56 29 89",
    "21 50 71 72 44 75 87 68 49 28",
    "86 26 60 69",
    "80 30 24 53 75 77 59 28",
    "70 42 25 27 49 69 87 75 54 26",
    "20 80 64 49",
    "54 32 31 50 71 72 54 26 28 59 88 86 54",
    "83 55 34 22 40 70 83 76 59",
)


def digits(count: int) -> dict[str, NDArray[Any]]:
    """Digits by a shaky pen, white on black: `x` of shape (count, 28, 28) and their labels `y`."""
    pillow, drawing = import_extra("PIL.Image", "zoo"), import_extra("PIL.ImageDraw", "zoo")
    generator = np.random.default_rng(0)
    paths = [
        np.array([list(map(int, xy)) for xy in path.split()]) - (5, 4.5) for path in _PEN_PATHS
    ]
    images, labels = np.empty((count, 28, 28), np.uint8), np.arange(count) % 10
    for image, label in zip(images, labels, strict=True):
        points = paths[label] + generator.normal(0, 0.4, paths[label].shape)
        slant = np.eye(2) + generator.normal(0, (0.14, 0.06), (2, 2))
        points = 5.6 * points @ slant + generator.normal(42, 2, 2)
        large = pillow.new("L", (84, 84))  # Shrinking it smooths the edges.
        width = int(generator.integers(5, 10))
        drawing.Draw(large).line(points.ravel().tolist(), 255, width, joint="curve")
        image[:] = large.reduce(3)
    return {"x": images, "y": labels}


def coloured_digits(count: int) -> list[NDArray[np.uint8]]:
    """Two sets of `count` digits, none of them in both: orange on navy, and green on cream."""
    ink = digits(2 * count)["x"][..., np.newaxis] / np.float32(255)
    colourings = np.array([[(255, 160, 40), (20, 30, 90)], [(0, 110, 70), (250, 240, 210)]])
    return [
        np.rint(paper + half * (pen - paper)).astype(np.uint8)
        for half, (pen, paper) in zip(np.split(ink, 2), colourings, strict=True)
    ]


def story(n_lines: int) -> str:
    """Sentences whose end recalls their start, so that a model needs a memory to finish them."""
    generator = np.random.default_rng(0)
    animals = ("fox", "heron", "otter", "badger", "wren", "hare", "owl", "toad")
    choices = (
        ("old", "quick", "sleepy", "hungry", "small", "proud"),
        animals,
        ("meets", "follows", "wakes", "greets", "hides from", "sings to"),
        animals,
        ("by the river", "in the wood", "at dawn", "under the oak", "after the rain"),
        ("goes home", "falls asleep", "looks for supper", "runs away"),
    )
    columns = [generator.choice(words, n_lines) for words in choices]
    line = "The {0} {1} {2} the {3} {4}, and then the {1} {5}.\n"
    return "".join(line.format(*words) for words in zip(*columns, strict=True))


def words(count: int) -> tuple[list[str], list[str]]:
    """Words of three made-up languages that use the same letters, each by its own rule."""
    generator = np.random.default_rng(0)
    patterns = {"alternating": "cvcvcvcv", "doubling": "ccvvccvv", "clustering": "vcccvccc"}
    letters = {"c": "klmnprst", "v": "aeiou"}
    labels = [list(patterns)[index % 3] for index in range(count)]
    return [
        "".join(
            letters[kind][generator.integers(len(letters[kind]))]
            for kind in patterns[label][: generator.integers(4, 9)]
        )
        for label in labels
    ], labels
