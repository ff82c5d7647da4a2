"""A convolutional classifier of images.

Stages of 3 × 3 convolutions halve the image and double its channels, as in VGG (Simonyan and
Zisserman 2015), with batch norm, and with one residual convolution each (He et al. 2016). Unlike
there, pooling comes before batch norm and ReLU, which leaves them a quarter of the work.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood.zoo.base import Array, Figures, Folder, Output, Task, setting
from clearwood.zoo.common import classifying, imaging
from clearwood.zoo.common.blocks import Residual, convolution
from clearwood.zoo.common.classifying import Classifier


@dataclass(kw_only=True, eq=False)
class CNN(Classifier):
    """Classify images: an .npz file, IDX files, or a folder or zip with a folder for each class."""

    size: int | None = setting(
        None, "The longer side. By default the images', up to 64.", at_least=8
    )
    width: int = setting(32, "The channels of the first stage.", at_least=1)
    batch_size: int = setting(64, "The images in a step.", at_least=2)
    learning_rate: float = setting(0.003, "The peak of AdamW's schedule.", above=0)
    weight_decay: float = setting(0.1, "AdamW's.", at_least=0)
    dropout: float = setting(0.2, "Before the last layer.", at_least=0, below=1)
    augment: bool = setting(True, "Turn, zoom and shift training images a little.")
    mirror: bool | None = setting(None, "Mirror half of them. By default, if they are in colour.")

    def _read(self, data: list[Any], **reading: Any) -> Task:
        images, parts, layout, summary = imaging.read_classes(data, self.size)
        self._inputs, self._parts = images.pixels, parts
        self._mirrors = layout["shape"][2] == 3 if self.mirror is None else self.mirror
        if self._mirrors and self.mirror is None:
            summary += " Half are mirrored in training: if left and right matter, set mirror=false."
        epoch = len(parts.train) / self.batch_size
        steps = int(np.clip(40 * epoch, 300, 4000)) if data else 300
        return Task(summary, layout, epoch, steps, [images.pixels, parts.labels], images.skipped)

    def _build(self) -> nn.Module:
        height, width, n_in = self.layout_["shape"]
        layers: list[nn.Module] = []
        for stage in range(8):
            n_out, pooled = self.width * 2 ** min(stage, 2), min(height, width) >= 2
            layers += convolution(n_in, n_out, pooled)
            if stage:
                layers.append(Residual(*convolution(n_out, n_out, pooled=False)))
            height, width, n_in = height // (1 + pooled), width // (1 + pooled), n_out
            if stage and (max(height, width) <= 4 or not pooled):
                break
        last = nn.Linear(height * width * n_in, len(self.layout_["classes"]))
        # Small logits keep the first steps at a high rate from throwing the last layer about.
        return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(self.dropout), last, lambda x: x / 4)

    def _start(self, steps: int) -> dict[str, Any]:
        rate = nn.schedules.linear(self.learning_rate, steps, warmup=min(steps // 10, 300))
        parameters = self.network_.parameters()
        self._optimizer = nn.AdamW(parameters, rate, weight_decay=self.weight_decay)
        return {"optimizer": self._optimizer}

    def _step(self, step: int, generator: Generator) -> Figures:
        rows = self._parts.train[self._batch(step, len(self._parts.train), self.batch_size)]
        images = self._augmented(imaging.as_floats(self._inputs[rows]), generator)
        self._optimizer.zero_grad()
        loss = nn.cross_entropy(self.network_(images - 0.5), self._parts.labels[rows])
        loss.backward()
        self._optimizer.step()
        return {"loss": loss.item()}

    def _augmented(self, images: Array, generator: Generator) -> Array:
        if self._mirrors:
            images[::2] = images[::2, :, ::-1]  # The batch is in random order.
        if not self.augment:
            return images
        warps = imaging.random_warps(len(images), generator, 12, zoom=(0.9, 1.2), shift=0.1)
        grid = nn.affine_grid(warps, images.shape[1:3])
        return nn.grid_sample(images, grid, padding_mode="border").data

    def _logits(self, pixels: Array) -> Array:
        return classifying.in_blocks(lambda x: self.network_(imaging.as_floats(x) - 0.5), pixels)

    def _draw(self, folder: Folder, generator: Generator) -> None:
        rows = generator.permutation(self._parts.test)[:2000]
        pixels, labels = self._inputs[rows], self._parts.labels[rows]
        logits = self._logits(pixels)
        wrong = np.flatnonzero(logits.argmax(axis=1) != labels)
        shown = np.concatenate([np.arange(min(16, len(rows))), wrong[wrong >= 16][:8]])
        title = "Test images drawn at random" + ", then some mistakes" * (len(shown) > 16)
        picture = imaging.labelled_sheet(
            pixels[shown], logits[shown], labels[shown], self._parts.classes, title
        )
        folder.write("test.png", picture)

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        images = imaging.read_inputs(inputs, self.layout_)
        return imaging.answers(images, self._logits(images.pixels), self.layout_["classes"], folder)
