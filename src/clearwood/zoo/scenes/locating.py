"""What the models that say where things are share: settings, parts, batches and colours."""

import colorsys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood.errors import DataError
from clearwood.zoo.base import Array, Model, setting
from clearwood.zoo.common.classifying import three_parts
from clearwood.zoo.readers import scenes
from clearwood.zoo.readers.files import check_size
from clearwood.zoo.scenes import views

_FEWEST_IMAGES = 3


@dataclass(kw_only=True, eq=False)
class Locator(Model):
    """`_read` calls `_keep`, and puts the longer side of its images in the layout as "side"."""

    size: int | None = setting(
        None,
        "Images are scaled to this longer side. By default their own, up to a limit.",
        applies=True,
        at_least=16,
        at_most=4096,
    )
    width: int = setting(16, "The channels of the first stage.", at_least=1)
    batch_size: int = setting(8, "The images in a step.", at_least=2)
    learning_rate: float = setting(0.003, "The peak of AdamW's schedule.", above=0)
    weight_decay: float = setting(0.1, "AdamW's.", at_least=0)
    mirror: bool = setting(True, "Mirror half of the training images.")

    def _keep(self, images: list[Array], splits: list[str]) -> str:
        """Hold out the parts that are missing, and return a sentence's end about them."""
        if splits.count("train") < _FEWEST_IMAGES:
            raise DataError(
                f"Training needs {_FEWEST_IMAGES} or more images outside the validation and test "
                f"parts, and has {splits.count('train')}."
            )
        self._images = images
        parts = three_parts(np.array(splits), np.zeros(len(splits), int))
        self._train_rows, self._validation_rows, self._test_rows = parts
        height, width = np.median([images[row].shape[:2] for row in parts[0]], axis=0)
        self._frame = int(height), int(width)
        # The layers' outputs and gradients take about 30 bytes for each pixel and channel.
        n_bytes = int(30 * self.width * self.batch_size * height * width)
        check_size(n_bytes, "A step", "Lower size, batch_size or width.")
        return (
            f"at about {int(width)} × {int(height)} pixels: {len(parts[0]):,} to train on, "
            f"{len(parts[1]):,} to validate and {len(parts[2]):,} to test"
        )

    def _start(self, steps: int) -> dict[str, Any]:
        rate = nn.schedules.linear(self.learning_rate, steps, warmup=min(steps // 10, 200))
        parameters = self.network_.parameters()
        self._optimizer = nn.AdamW(parameters, rate, weight_decay=self.weight_decay)
        return {"optimizer": self._optimizer}

    def _views(self, step: int, generator: Generator) -> tuple[Array, list[tuple[int, views.View]]]:
        """A step's batch of images, and the row and the view that each comes from."""
        rows = self._train_rows[self._batch(step, len(self._train_rows), self.batch_size)]
        drawn = [
            (row, views.View.draw(self._images[row].shape[:2], self._frame, self.mirror, generator))
            for row in rows
        ]
        return np.stack([view.of_image(self._images[row]) for row, view in drawn]), drawn

    def _as_batch(self, image: Array) -> Array:
        """One image of any size, at the scale that the network knows."""
        size = scenes.scaled(image.shape[:2], self.size or self.layout_["side"])
        return views.centred(scenes.resized(image, size))[np.newaxis]


def colours(count: int) -> Array:
    """(count, 3) of uint8. Steps of the golden angle keep the first hues far apart."""
    shades = ((0.75, 1.0), (1.0, 0.7), (0.4, 0.95))
    made = [colorsys.hsv_to_rgb((0.55 + 0.382 * n) % 1, *shades[n // 5 % 3]) for n in range(count)]
    return np.rint(255 * np.array(made)).astype(np.uint8)
