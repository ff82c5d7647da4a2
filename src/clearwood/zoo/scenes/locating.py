"""What the models that say where things are share: settings, parts, batches and colours."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood.errors import DataError
from clearwood.metrics.uncertainty import jackknife_margin
from clearwood.zoo.base import Array, Figures, Model, Task, setting
from clearwood.zoo.common import pretrained
from clearwood.zoo.common.parts import parts_of_images
from clearwood.zoo.readers import scenes
from clearwood.zoo.readers.files import check_size
from clearwood.zoo.scenes import views
from clearwood.zoo.scenes.backbone import Frozen
from clearwood.zoo.scenes.pool import POOL_SIZE, Pool

_FEWEST_IMAGES, _FEW_IMAGES = 3, 100
_SEEN_IMAGES = 16
_N_BLOCKS = 10  # Of test images, for a score's interval.


@dataclass(kw_only=True, eq=False)
class Locator(Model):
    """`_read` calls `_keep`, and returns a `_completed` task, with "side" in its layout."""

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
    pretrained: str | None = pretrained.backbone_setting()

    _n_stages: ClassVar[int]  # Of the backbone.

    def _keep(self, images: list[Array], splits: list[str], may_repeat: bool) -> str:
        """Hold out the parts that are missing, and return a sentence's end about them."""
        if splits.count("train") < _FEWEST_IMAGES:
            raise DataError(
                f"Training needs {_FEWEST_IMAGES} or more images outside the validation and test "
                f"parts, and has {splits.count('train')}."
            )
        self._images = images
        joins = may_repeat and self._joins_copies
        parts, self._groups = parts_of_images(images, np.array(splits), joins)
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

    def _completed(self, task: Task) -> Task:
        """With the backbone, if there is one, and with what validation and the test cost."""
        prefix, n_validation = "backbone.resnet.", len(self._validation_rows)
        entry, weights = pretrained.backbone(self.pretrained, self._earlier, prefix, self._n_stages)
        if not (entry or self._earlier):
            pretrained.suggest_for(len(self._train_rows), _FEW_IMAGES)
        return replace(
            task,
            layout=task.layout | entry,
            weights=weights,
            validation_steps=n_validation / self.batch_size,
            # On a backbone, validation spares the ResNet, which is most of the work.
            test_cost=(4 if entry else 1) * len(self._test_rows) / n_validation,
        )

    def _resnet(self) -> nn.ResNet | None:
        return None if self.pretrained is None else pretrained.built(self.layout_)

    def _start(self, steps: int) -> dict[str, Any]:
        self._pool = Pool(self._frozen_view, self.batch_size)
        self._frozen_image = lru_cache(POOL_SIZE)(
            lambda row: self.network_.backbone.frozen(self._as_batch(self._images[row]))
        )
        rate = nn.schedules.linear(self.learning_rate, steps, warmup=min(steps // 10, 200))
        parameters = [each for each in self.network_.parameters() if each.requires_grad]
        self._optimizer = nn.AdamW(parameters, rate, weight_decay=self.weight_decay)
        return {"optimizer": self._optimizer}

    def _views(self, step: int, generator: Generator) -> tuple[Any, list[tuple[int, views.View]]]:
        """A step's batch for the network, and the row and the view that each image comes from."""
        if self.pretrained is not None:
            features, drawn = zip(*self._pool.batch(step, generator), strict=True)
            return Frozen.joined(list(features)), list(drawn)
        rows = self._train_rows[self._batch(step, len(self._train_rows), self.batch_size)]
        found = [(row, self._view(row, generator)) for row in rows]
        return np.stack([view.of_image(self._images[row]) for row, view in found]), found

    def _view(self, row: int, generator: Generator) -> views.View:
        return views.View.draw(self._images[row].shape[:2], self._frame, self.mirror, generator)

    def _frozen_view(self, number: int) -> tuple[Frozen, tuple[int, views.View]]:
        row = self._train_rows[self._batch(number, len(self._train_rows), 1)[0]]
        view = self._view(row, np.random.default_rng([self._seed, number]))
        image = view.of_image(self._images[row])
        return self.network_.backbone.frozen(image[np.newaxis]), (row, view)

    def _input(self, row: int) -> Any:
        """One of the data's images, as the network takes it."""
        if self.pretrained is not None:
            return self._frozen_image(row)
        return self._as_batch(self._images[row])

    def _figures(self, rows: Array) -> Figures:
        raise NotImplementedError

    def _validate(self, generator: Generator) -> Figures:
        return self._figures(self._validation_rows)

    def _on_training_rows(self, generator: Generator) -> Figures:
        return self._figures(generator.permutation(self._train_rows)[:_SEEN_IMAGES])

    def _margin(self, score: Callable[[Array], float]) -> float:
        """Half the 95% interval of a score, which is a function of places among the test rows.

        Neighbouring images may be frames of one video. So blocks of them count as drawn at random.
        """
        order = np.unique(self._groups[self._test_rows], return_inverse=True)[1]
        return jackknife_margin(score, order * _N_BLOCKS // (order.max() + 1))

    def _as_batch(self, image: Array) -> Array:
        """One image of any size, at the scale that the network knows."""
        size = scenes.scaled(image.shape[:2], self.size or self.layout_["side"])
        return views.centred(scenes.resized(image, size))[np.newaxis]


def colours(count: int) -> Array:
    """(count, 3) of uint8. Steps of the golden angle keep the first hues far apart."""
    shades = ((0.75, 1.0), (1.0, 0.7), (0.4, 0.95))
    made = [colorsys.hsv_to_rgb((0.55 + 0.382 * n) % 1, *shades[n // 5 % 3]) for n in range(count)]
    return np.rint(255 * np.array(made)).astype(np.uint8)
