"""A convolutional classifier of images.

Stages of 3 × 3 convolutions halve the image and double its channels, as in VGG (Simonyan and
Zisserman 2015), with batch norm, and with one residual convolution each (He et al. 2016). Unlike
there, pooling comes before batch norm and ReLU, which leaves them a quarter of the work.

With `pretrained`, a ResNet takes their place. common/transfer.py says how it is trained.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood.errors import ParameterError
from clearwood.zoo.base import Array, Figures, Folder, Output, Task, setting
from clearwood.zoo.common import classifying, head, imaging, pretrained, symptoms, transfer
from clearwood.zoo.common.blocks import Residual, Scale, convolution
from clearwood.zoo.common.classifying import Classifier

_FEW_IMAGES = 1000


@dataclass(kw_only=True, eq=False)
class CNN(Classifier):
    """Classify images: an .npz file, IDX files, or a folder or zip with a folder for each class."""

    steps: int | None = setting(
        None, "The steps to train for. With pretrained, 0 fits the head alone.", at_least=0
    )
    size: int | None = setting(
        None, "The longer side. By default the images', up to 64. With pretrained, 128.", at_least=8
    )
    width: int = setting(32, "The channels of the first stage.", at_least=1)
    batch_size: int = setting(64, "The images in a step.", at_least=2)
    learning_rate: float = setting(0.003, "The peak of AdamW's schedule.", above=0)
    weight_decay: float = setting(0.1, "AdamW's.", at_least=0)
    dropout: float = setting(0.2, "Before the last layer.", at_least=0, below=1)
    augment: bool = setting(True, "Turn, zoom and shift training images a little.")
    mirror: bool | None = setting(None, "Mirror half of them. By default, if they are in colour.")
    pretrained: str | None = pretrained.backbone_setting()

    def _read(self, data: list[Any], **reading: Any) -> Task:
        if self.steps == 0 and self.pretrained is None:
            raise ParameterError("steps must be 1 or more, unless pretrained is set.")
        backbone, weights = pretrained.backbone(self.pretrained, self._earlier, "backbone.")
        size: Any = self.size or (pretrained.SIDE if backbone else None)
        n_channels = None
        if self._earlier:
            *size, n_channels = self._earlier.layout_["shape"]
            size = tuple(size)
        images, parts, layout, source = imaging.read_classes(
            data, size, self._joins_copies, n_channels
        )
        self._inputs, self._parts = images.pixels, parts
        self._transfer: Any = None
        if backbone:
            steps, remark = self._plan_transfer(has_own_test="test" in images.splits)
        else:
            steps, remark = self._plan_from_scratch(bool(data))
        return Task(
            f"{source} in {self._parts}.{remark}",
            layout | backbone,
            len(parts.train) / self.batch_size,
            steps,
            [images.pixels, parts.labels],
            images.skipped,
            weights,
            validation_steps=len(parts.validation) / self.batch_size,
            # On a backbone, validation runs only the last stage, which is a quarter of the work.
            test_cost=(4 if backbone else 1) * len(parts.test) / len(parts.validation),
        )

    def _plan_from_scratch(self, has_data: bool) -> tuple[int, str]:
        """The default number of steps, and a remark for the summary."""
        n_images, remark = len(self._parts.train), ""
        self._mirrors = self._inputs.shape[3] == 3 if self.mirror is None else self.mirror
        if self._mirrors and self.mirror is None:
            remark = " Half are mirrored in training: if left and right matter, set mirror=false."
        if not self._earlier:
            pretrained.suggest_for(n_images, _FEW_IMAGES)
        return int(np.clip(40 * n_images / self.batch_size, 300, 4000)) if has_data else 300, remark

    def _plan_transfer(self, has_own_test: bool) -> tuple[int, str]:
        parts = self._parts
        can_judge = len(parts.validation) >= transfer.FEWEST_TO_VALIDATE
        if self.steps or self.epochs or (self.steps is None and can_judge):
            steps = int(np.clip(3 * len(parts.train) / self.batch_size, 40, 1000))
            return steps, " A head is fitted first. Fine-tuning is kept if validation gains by it."
        # The head is judged by cross-validation, so it can learn from the validation images too.
        # Where a test part would be small, the same goes for that.
        none = parts.test[:0]
        train, test = np.r_[parts.train, parts.validation], parts.test
        if not has_own_test and len(train) + len(test) < _FEW_IMAGES:
            train, test, self.scored_by_ = np.r_[train, test], none, "cross_validation"
        self._parts = replace(parts, train=np.sort(train), validation=none, test=test)
        return 0, " A head is fitted to the backbone's features, with no fine-tuning."

    def _build(self) -> nn.Module:
        n_classes = len(self.layout_["classes"])
        if self.pretrained is not None:
            return transfer.Network(pretrained.built(self.layout_), n_classes)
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
        last = nn.Linear(height * width * n_in, n_classes)
        # Small logits keep the first steps at a high rate from throwing the last layer about.
        return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(self.dropout), last, Scale(1 / 4))

    def _class_layers(self) -> list[nn.Module]:
        return [self.network_[-2] if self.pretrained is None else self.network_.head]

    def _start(self, steps: int) -> dict[str, Any]:
        network, peak = self.network_, self.learning_rate
        parameters = network.parameters()
        if self.pretrained is not None:
            self._transfer = self._transfer or transfer.Transfer(
                network, self._inputs, self._parts, tunes=steps > 0
            )
            network.set_head(self._transfer.head.weights)
            if not steps:
                return {}
            tuned = nn.Sequential(network.backbone.stages[-1], network.head).requires_grad_()
            parameters, peak = tuned.parameters(), transfer.RATE_SHARE * peak
        rate = nn.schedules.linear(peak, steps, warmup=min(steps // 10, 300))
        self._optimizer = nn.AdamW(parameters, rate, weight_decay=self.weight_decay)
        return {"optimizer": self._optimizer}

    def _step(self, step: int, generator: Generator) -> Figures:
        rows = self._parts.train[self._batch(step, len(self._parts.train), self.batch_size)]
        if self._transfer:
            # Batch norm keeps the statistics of ImageNet, which a few images would only upset.
            logits = self.network_.eval().late(self._transfer.inputs(rows))
        else:
            images = self._augmented(imaging.as_floats(self._inputs[rows]), generator)
            logits = self.network_(images - 0.5)
        self._optimizer.zero_grad()
        loss = nn.cross_entropy(logits, self._parts.labels[rows])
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
        def logits(part: Array) -> nn.Tensor:
            return self.network_(imaging.as_floats(part) - 0.5)

        size = classifying.BLOCK_ROWS if self.pretrained is None else transfer.BLOCK_ROWS
        return classifying.in_blocks(logits, pixels, size)

    def _logits_of(self, rows: Array) -> Array:
        if self._transfer:
            return self._transfer.logits(self.network_, rows)
        return super()._logits_of(rows)

    def _validate(self, generator: Generator) -> Figures:
        if len(self._parts.validation):
            return super()._validate(generator)
        _, rows, logits = self._transfer.head
        return classifying.scores(logits, self._transfer.examples.labels[rows])

    def _on_training_rows(self, generator: Generator) -> Figures:
        return {} if self._transfer else super()._on_training_rows(generator)

    def _settle(self) -> None:
        if not self.steps_:
            return  # A head is calibrated as it is fitted.
        super()._settle()
        if self._transfer:
            self._transfer.keep_tuning_if_better(self.network_)

    def _test(self, generator: Generator) -> Figures:
        is_tried = self._transfer and self.steps_
        outcome = {"fine_tuned": self._transfer.is_tuned} if is_tried else {}
        return super()._test(generator) | outcome

    def _held_out(self) -> tuple[Array, Array]:
        if len(self._parts.test):
            return super()._held_out()
        logits = head.cross_validated_logits(self._transfer.examples, self._transfer.prior)
        return self._parts.train, logits

    def _findings(self, seen: Figures, activity: symptoms.Activity) -> list[symptoms.Symptom]:
        # Fine-tuning soon knows its images by heart, and is undone unless it helps all the same.
        found = super()._findings(seen, activity) or []
        return [each for each in found if not (self.pretrained and each["kind"] == "overfitting")]

    def _draw(self, folder: Folder, generator: Generator) -> None:
        drawn = generator.permutation(len(self._tested[0]))[:2000]
        rows, logits = (each[drawn] for each in self._tested)
        pixels, labels = self._inputs[rows], self._parts.labels[rows]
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
