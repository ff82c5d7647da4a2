"""Semantic segmentation: a class for each pixel.

Long, Shelhamer and Darrell (2015), "Fully convolutional networks for semantic segmentation". The
last stage scores each square of 32 pixels. A transposed convolution doubles that map, the scores
of the stage before are added, and so on down to squares of 8 (FCN-8s). A last one enlarges the
map to the image. All of them start as bilinear interpolation.

The paper fine-tunes a VGG-16 that knows ImageNet. Here the backbone is a small residual one that
starts from scratch or, with `pretrained`, a frozen ResNet. Training is in one go, with AdamW, on
random views. The last upsampling is learnt too, and rare classes weigh more in the loss.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood._text import quoted
from clearwood.errors import DataError, ParameterError
from clearwood.zoo.base import Array, Figures, Folder, Output, Task, setting
from clearwood.zoo.common import pretrained
from clearwood.zoo.readers import scenes
from clearwood.zoo.readers.files import printable
from clearwood.zoo.readers.masks import IGNORED, read_masks
from clearwood.zoo.scenes import overlays, shapes
from clearwood.zoo.scenes.backbone import backbone
from clearwood.zoo.scenes.locating import Locator

STRIDES = (2, 4, 8, 16, 32)  # Of the backbone's stages.


def upsampling(n_channels: int, factor: int) -> nn.ConvTranspose2d:
    """Starts as the bilinear enlargement of each channel (the paper's section 3.3)."""
    layer = nn.ConvTranspose2d(n_channels, n_channels, 2 * factor, factor, factor // 2, bias=False)
    tent = 1 - np.abs(np.arange(2 * factor) + 0.5 - factor) / factor
    layer.weight.data[:] = np.multiply.outer(np.outer(tent, tent), np.eye(n_channels))
    return layer


class Network(nn.Module):
    """From images (batch, height, width, 3) to scores (batch, height, width, classes)."""

    def __init__(
        self, width: int, n_classes: int, stride: int, resnet: nn.ResNet | None = None
    ) -> None:
        self.backbone = backbone(width, len(STRIDES), STRIDES.index(stride), resnet)
        fused = self.backbone.channels[STRIDES.index(stride) :]
        self.scorers = [nn.Conv2d(n_in, n_classes, 1) for n_in in reversed(fused)]
        self.doublers = [upsampling(n_classes, 2) for _ in fused[1:]]
        self.enlarge = upsampling(n_classes, stride)

    def forward(self, images: Array) -> nn.Tensor:
        features = self.backbone(images)
        scores = self.scorers[0](features.pop())
        for double, score in zip(self.doublers, self.scorers[1:], strict=True):
            scores = double(scores) + score(features.pop())
        return self.enlarge(scores)[:, : images.shape[1], : images.shape[2]]


def confusion(truth: Array, prediction: Array, n_classes: int) -> Array:
    """The pixels of each true class (row) that got each class (column). Ignored ones are not."""
    cells = (truth.astype(np.intp) * n_classes + prediction)[truth != IGNORED]
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def scores(counts: Array) -> tuple[Figures, dict[int, float]]:
    """The paper's section 5, and the IoU of each class that is in the truth or the prediction."""
    if not counts.any():
        return {}, {}
    both = np.diag(counts)
    either = counts.sum(axis=0) + counts.sum(axis=1) - both
    each = {int(place): both[place] / either[place] for place in np.flatnonzero(either)}
    mean = sum(each.values()) / len(each)
    return {"pixel_accuracy": both.sum() / counts.sum(), "mean_iou": mean}, each


@dataclass(kw_only=True, eq=False)
class FCN(Locator):
    """Label each pixel: an .npz file, or a folder or zip of images and masks."""

    ignore: str | None = setting(
        None, "The labels that do not count, with commas, or none. By default, a stray 255."
    )
    classes: str | None = setting(None, "Names for the other labels, in order, with commas.")
    stride: int | None = setting(
        None, "The finest scores that are fused: 8 as in FCN-8s, or with pretrained 4.", at_least=2
    )
    balance: float = setting(
        0.3, "A class weighs its share of the pixels to the power of minus this.", at_least=0
    )

    _n_stages = len(STRIDES)

    def _checked(self, seed: int, reading: Any) -> dict[str, Any]:
        self.ignore = None if self.ignore is None else str(self.ignore)  # A number will do too.
        if self.stride not in (None, *STRIDES):
            raise ParameterError(f"stride must be one of {quoted(STRIDES)}, not {self.stride!r}.")
        return super()._checked(seed, reading)

    def _read(self, data: list[Any], **reading: Any) -> Task:
        self.stride = self.stride or (8 if self.pretrained is None else 4)
        side = self.size or (None if self.pretrained is None else pretrained.SIDE)
        read = read_masks(data or [_generated()], side, self.ignore)
        parts, self._masks = self._keep(read.images, read.splits, bool(data)), read.masks
        names = self._names(read.labels if data else ["ground", *shapes.NAMES])
        counts = sum(
            np.bincount(read.masks[row].ravel(), minlength=256) for row in self._train_rows
        )
        self._counts = np.asarray(counts)[: len(names)]
        if not self._counts.any():
            raise DataError("All pixels of the training images are ignored. Check the masks.")
        summary = "Read images" if data else "No data was given, so these are generated shapes"
        shown = quoted(names, 3)
        if self.classes is not None and any(label.startswith("#") for label in read.labels):
            # Colours have no obvious order, so the user must see which got which name.
            shown = ", ".join(map("{} is {}".format, read.labels, names))
        summary += f" in {len(names)} classes ({shown}) {parts}."
        if read.ignored:
            summary += f" Pixels labelled {quoted(read.ignored)} are ignored."
        elif data and self.ignore is None:
            summary += " Every label is a class: if one means unlabelled, set ignore to it."
        layout = {"side": read.side, "labels": read.labels, "classes": names}
        epoch = len(self._train_rows) / self.batch_size
        steps = int(np.clip(100 * epoch, 500, 8000)) if data else 1000
        arrays = [*read.images, *read.masks, self._train_rows, self._validation_rows]
        return self._completed(Task(summary, layout, epoch, steps, arrays, read.skipped))

    def _names(self, labels: list[str]) -> list[str]:
        if self.classes is None:
            return labels
        names = [printable(name.strip()) for name in self.classes.split(",")]
        if not len(names) == len(set(names) - {""}) == len(labels):
            raise ParameterError(
                f"classes needs {len(labels)} different names, for the labels "
                f"{quoted(labels, 30)}. It has {len(set(names) - {''})}."
            )
        return names

    def _build(self) -> nn.Module:
        assert self.stride
        return Network(self.width, len(self.layout_["classes"]), self.stride, self._resnet())

    def _class_layers(self) -> list[nn.Module]:
        return [*self.network_.scorers, *self.network_.doublers, self.network_.enlarge]

    def _step(self, step: int, generator: Generator) -> Figures:
        images, views = self._views(step, generator)
        masks = np.stack([view.of_mask(self._masks[row], IGNORED) for row, view in views])
        weight = np.maximum(self._counts / self._counts.sum(), 0.001) ** -self.balance
        self._optimizer.zero_grad()
        loss = nn.cross_entropy(self.network_(images), masks, weight, ignore_index=IGNORED)
        loss.backward()
        self._optimizer.step()
        return {"loss": loss.item()}

    def _segment(self, batch: Any, size: tuple[int, ...]) -> Array:
        """The class of each pixel of a batch's one image, at the image's own size."""
        logits, size = self.network_(batch).data[0], (size[0], size[1])
        if logits.shape[:2] == size:
            return logits.argmax(axis=2).astype(np.uint8)
        # One class at a time, since all the scores of a photograph would take gigabytes.
        best, mask = np.full(size, -np.inf, np.float32), np.zeros(size, np.uint8)
        for place in range(logits.shape[2]):
            score = scenes.resized(logits[..., place], size, "BILINEAR")
            mask[score > best] = place
            np.maximum(best, score, out=best)
        return mask

    def _prediction(self, row: int) -> Array:
        return self._segment(self._input(row), self._images[row].shape)

    def _confusion(self, row: int) -> Array:
        return confusion(self._masks[row], self._prediction(row), len(self.layout_["classes"]))

    def _figures(self, rows: Array) -> Figures:
        return scores(np.asarray(sum(map(self._confusion, rows))))[0]

    def _merit(self, validation: Figures) -> float:
        return validation.get("mean_iou", 0.0)

    def _test(self, generator: Generator) -> Figures:
        by_image = np.array([self._confusion(row).astype(np.int32) for row in self._test_rows])
        counts = by_image.sum(axis=0)
        figures, each = scores(counts)

        def score(name: str, places: Array) -> float:
            return scores(by_image[places].sum(axis=0))[0].get(name, math.nan)

        self.margins_ = {name: self._margin(partial(score, name)) for name in figures}
        if figures:
            figures["baseline"] = counts[self._counts.argmax()].sum() / counts.sum()
        return figures | {f"iou_{self.layout_['classes'][k]}": iou for k, iou in each.items()}

    def _draw(self, folder: Folder, generator: Generator) -> None:
        rows = generator.permutation(self._test_rows)[:5]
        images, truths = [self._images[row] for row in rows], [self._masks[row] for row in rows]
        predictions = [self._prediction(row) for row in rows]
        folder.write("test.png", overlays.comparison(images, truths, predictions, self.layout_))

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        names, masks, skipped = [], [], list[str]()
        for name, stem, image in scenes.each_image(inputs, skipped):
            names.append(name)
            masks.append(self._segment(self._as_batch(image), image.shape))
            if folder:
                folder.write(
                    f"predicted_masks/{stem}.png", overlays.mask_file(masks[-1], self.layout_)
                )
                folder.write(f"overlays/{stem}.png", overlays.file(image, masks[-1], self.layout_))
        classes = self.layout_["classes"]
        table = overlays.shares(names, masks, classes)
        if folder:
            folder.write("predictions.csv", table)
        return Output({"input": names, "masks": masks, "classes": classes}, table, skipped=skipped)


def _generated() -> dict[str, Array]:
    made = shapes.scenes(600)
    return {"x": np.stack([s.image for s in made]), "y": np.stack([s.mask for s in made])}
