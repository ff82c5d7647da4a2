"""A spatial transformer: a network that learns to straighten its input, from class labels alone.

Jaderberg et al. (2015), "Spatial transformer networks", section 4.1. Images are turned, zoomed and
shifted on a larger canvas. A localisation network proposes an affine map, the canvas is sampled
through it, and a classifier reads the result. A twin of that classifier, with the same first
weights, batches and steps, reads the canvas itself. The networks are smaller than the paper's.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood.errors import DataError
from clearwood.zoo.base import Array, Figures, Folder, Model, Output, Task, setting
from clearwood.zoo.common import classifying, imaging, pictures

CANVAS = 1.5  # Times the side of the images: 42 pixels for MNIST's 28.
_SMALLEST_SIDE = 12


def small_network(shape: list[int], width: int, n_outputs: int) -> nn.Sequential:
    convolutions = [
        *(nn.Conv2d(shape[2], width, 5, stride=2, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(width, 2 * width, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
    ]
    down, across = ((side + 1) // 8 for side in shape[:2])
    hidden = nn.Linear(down * across * 2 * width, 128)
    return nn.Sequential(*convolutions, nn.Flatten(), hidden, nn.ReLU(), nn.Linear(128, n_outputs))


class Networks(nn.Module):
    def __init__(self, canvas: list[int], width: int, n_classes: int) -> None:
        self.classifier = small_network(canvas, width, n_classes)
        self.twin = copy.deepcopy(self.classifier)
        self.localiser = small_network(canvas, width, 6)
        for parameter in self.localiser[-1].parameters():
            parameter.data[:] = 0  # So that training starts from the identity map.

    def straighten(self, canvas: Array) -> nn.Tensor:
        # The paper lowers the localiser's rate tenfold. Scaling its output has that effect.
        theta = self.localiser(canvas).reshape(-1, 2, 3) / 10 + np.eye(2, 3)
        return nn.grid_sample(canvas, nn.affine_grid(theta, canvas.shape[1:3]), "border")

    def forward(self, canvas: Array) -> nn.Tensor:
        return self.classifier(self.straighten(canvas))


@dataclass(kw_only=True, eq=False)
class SpatialTransformer(Model):
    """Classify distorted images, with a spatial transformer and without. It reads what cnn does."""

    size: int | None = setting(
        None, "The longer side. By default the images', up to 64.", at_least=12
    )
    degrees: float = setting(45.0, "The most that an image is turned.", at_least=0, at_most=180)
    width: int = setting(16, "The channels of each network's first layer.", at_least=1)
    batch_size: int = setting(64, "The images in a step.", at_least=1)
    learning_rate: float = setting(0.002, "The peak of AdamW's schedule.", above=0)

    def _read(self, data: list[Any], **reading: Any) -> Task:
        images, parts, layout, source = imaging.read_classes(data, self.size, self._joins_copies)
        height, width, n_channels = layout["shape"]
        if min(height, width) < _SMALLEST_SIDE:
            raise DataError(f"Images of {width} × {height} are too small. Set a larger size.")
        self._pixels, self._parts = images.pixels, parts
        layout["shape"] = [round(CANVAS * height), round(CANVAS * width), n_channels]
        epoch = len(parts.train) / self.batch_size
        steps = int(np.clip(100 * epoch, 1000, 15000)) if data else 1000
        summary = f"{source} in {parts}."
        return Task(summary, layout, epoch, steps, [images.pixels, parts.labels], images.skipped)

    def _distorted(self, rows: Array, generator: Generator) -> Array:
        """As in the paper: turned, scaled by 0.7 to 1.2, and put anywhere on the canvas."""
        room = (1 - 1 / CANVAS) / 2
        zoom = (0.7 / CANVAS, 1.2 / CANVAS)
        warps = imaging.random_warps(len(rows), generator, self.degrees, zoom, shift=room)
        grid = nn.affine_grid(warps, self.layout_["shape"][:2])
        return nn.grid_sample(imaging.as_floats(self._pixels[rows]), grid).data

    def _build(self) -> nn.Module:
        return Networks(self.layout_["shape"], self.width, len(self.layout_["classes"]))

    def _class_layers(self) -> list[nn.Module]:
        return [self.network_.classifier[-1], self.network_.twin[-1]]

    def _start(self, steps: int) -> dict[str, Any]:
        rate = nn.schedules.linear(self.learning_rate, steps, warmup=min(steps // 10, 300))
        self._optimizer = nn.AdamW(self.network_.parameters(), rate)
        return {"optimizer": self._optimizer}

    def _step(self, step: int, generator: Generator) -> Figures:
        rows = self._parts.train[self._batch(step, len(self._parts.train), self.batch_size)]
        canvas, labels = self._distorted(rows, generator), self._parts.labels[rows]
        self._optimizer.zero_grad()
        loss = nn.cross_entropy(self.network_(canvas), labels)
        loss_without = nn.cross_entropy(self.network_.twin(canvas), labels)
        (loss + loss_without).backward()  # They share no weight, so each learns by its own loss.
        self._optimizer.step()
        return {"loss": loss.item(), "loss_without": loss_without.item()}

    def _mistakes(self, rows: Array, generator: Generator) -> dict[str, Array]:
        def choices(part: Array) -> Array:
            canvas = self._distorted(part, generator)
            networks = (self.network_, self.network_.twin)
            return np.stack([network(canvas).argmax(axis=1) for network in networks], axis=1)

        wrong = classifying.in_blocks(choices, rows) != self._parts.labels[rows, np.newaxis]
        return dict(zip(("error", "error_without"), wrong.T, strict=True))

    def _errors(self, rows: Array, generator: Generator) -> Figures:
        return {name: wrong.mean() for name, wrong in self._mistakes(rows, generator).items()}

    def _validate(self, generator: Generator) -> Figures:
        return self._errors(self._parts.validation, generator)

    def _on_training_rows(self, generator: Generator) -> Figures:
        rows = generator.permutation(self._parts.train)[: classifying.SEEN_ROWS]
        return self._errors(rows, generator)

    def _test(self, generator: Generator) -> Figures:
        rows, figures = self._parts.test, {}
        for name, wrong in self._mistakes(rows, generator).items():
            figures[name] = wrong.mean()
            self.margins_[name] = classifying.margin(~wrong, self._parts.groups[rows])
        return figures

    def _draw(self, folder: Folder, generator: Generator) -> None:
        rows = generator.permutation(self._parts.test)[:24]
        folder.write("straightened.png", self._before_and_after(self._distorted(rows, generator)))

    def _before_and_after(self, canvas: Array) -> bytes:
        """Rows of images, each row above what the transformer makes of it."""
        after = self.network_.straighten(canvas).data
        n_columns = min(12, len(canvas))
        strips = [
            pictures.sheet(imaging.as_pixels(images[start : start + n_columns]), n_columns)
            for start in range(0, len(canvas), n_columns)
            for images in (canvas, after)
        ]
        gap = np.full_like(strips[0][:10], 255)
        pairs = [np.concatenate([gap, *strips[at : at + 2]]) for at in range(0, len(strips), 2)]
        return pictures.png(np.concatenate(pairs)[len(gap) :])

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        """Images of the canvas's own size are read as they are. Others are put in its middle."""
        images = imaging.read_inputs(inputs, self.layout_)
        size = images.pixels.shape[1:3]
        middle = np.eye(2, 3) * (1 if images.original_size == size else CANVAS)

        def canvas(pixels: Array) -> Array:
            grid = nn.affine_grid(np.tile(middle, (len(pixels), 1, 1)), size)
            return nn.grid_sample(imaging.as_floats(pixels), grid).data

        logits = classifying.in_blocks(lambda part: self.network_(canvas(part)), images.pixels)
        if folder:
            folder.write("straightened.png", self._before_and_after(canvas(images.pixels[:48])))
        return imaging.answers(images, logits, self.layout_["classes"], folder)
