"""Training and using the detector."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood._text import counted, quoted
from clearwood.errors import DataError, DataWarning
from clearwood.zoo.base import Array, Figures, Folder, Output, Task, setting
from clearwood.zoo.faster_rcnn import boxes, drawing
from clearwood.zoo.faster_rcnn.network import MOST_DETECTIONS, N_STAGES, STRIDE, Detections, Network
from clearwood.zoo.faster_rcnn.precision import average_precisions
from clearwood.zoo.readers import scenes
from clearwood.zoo.readers.voc import Boxed, Objects, read_voc
from clearwood.zoo.scenes import shapes
from clearwood.zoo.scenes.locating import Locator
from clearwood.zoo.scenes.views import View

_LEAST_VISIBLE = 0.3  # The share of an object that a view must show for it to count.
_LEAST_SCORED = 0.01  # Average precision asks for the unlikely detections too.


@dataclass(kw_only=True, eq=False)
class FasterRCNN(Locator):
    """Find objects and their boxes: a folder or zip of images and Pascal VOC annotations."""

    batch_size: int = setting(4, "The images in a step.", at_least=2)
    learning_rate: float = setting(0.002, "The peak of AdamW's schedule.", above=0)
    threshold: float = setting(
        0.5, "The probability above which a box is shown.", applies=True, at_least=0, below=1
    )

    _n_stages = N_STAGES

    def _read(self, data: list[Any], **reading: Any) -> Task:
        read = read_voc(data, self.size) if data else _generated(self.size)
        parts, self._objects = self._keep(read.images, read.splits, bool(data)), read.objects
        trained = np.vstack([read.objects[row].boxes for row in self._train_rows])
        if not len(trained):
            raise DataError("None of the training images has a box. Annotate more of them.")
        sizes = np.sqrt(boxes.sides(trained).prod(axis=1))
        summary = "Read images" if data else "No data was given, so these are generated shapes"
        summary += f" {parts}. They show {quoted(read.classes)}."
        if n_tiny := int(np.sum(sizes < STRIDE)):
            summary += f" At this size, {counted(n_tiny, 'object')} may be too small: raise size."
        smallest, largest = np.maximum(np.percentile(sizes, [2, 98]), STRIDE)
        layout = {"side": read.side, "classes": read.classes}
        layout["anchor_sides"] = np.geomspace(smallest, largest, 4).round(1).tolist()
        epoch = len(self._train_rows) / self.batch_size
        steps = int(np.clip(60 * epoch, 1000, 10_000)) if data else 1000
        arrays = [*read.images, self._train_rows, self._validation_rows]
        arrays += [np.concatenate(column) for column in zip(*read.objects, strict=True)]
        return self._completed(Task(summary, layout, epoch, steps, arrays, read.skipped))

    def _build(self) -> nn.Module:
        n_classes, anchor_sides = len(self.layout_["classes"]), self.layout_["anchor_sides"]
        return Network(self.width, n_classes, anchor_sides, self._resnet())

    def _class_layers(self) -> list[nn.Module]:
        return [self.network_.classifier, self.network_.refiner]

    def _step(self, step: int, generator: Generator) -> Figures:
        images, views = self._views(step, generator)
        truths = [_in_view(self._objects[row], view) for row, view in views]
        self._optimizer.zero_grad()
        losses = self.network_.losses(images, truths, generator)
        loss = nn.stack(list(losses.values())).sum()
        loss.backward()
        self._optimizer.step()
        return {"loss": loss.item()} | {name: part.item() for name, part in losses.items()}

    def _detect(self, batch: Any, image: Array, threshold: float) -> Detections:
        """In a batch of one image. The boxes are in that image's own pixels."""
        found: Detections = self.network_(batch, threshold)
        zoom = np.divide(image.shape[:2], batch.shape[1:3])
        return found._replace(boxes=found.boxes * np.tile(zoom[::-1], 2))

    def _found_in(self, rows: Array, threshold: float = _LEAST_SCORED) -> list[Detections]:
        return [self._detect(self._input(row), self._images[row], threshold) for row in rows]

    def _figures(self, rows: Array) -> Figures:
        return _scores(self._found_in(rows), [self._objects[row] for row in rows])[0]

    def _merit(self, validation: Figures) -> float:
        return validation.get("mean_average_precision", 0.0)

    def _test(self, generator: Generator) -> Figures:
        found, truths = self._found_in(self._test_rows), [self._objects[n] for n in self._test_rows]
        (figures, each), classes = _scores(found, truths), self.layout_["classes"]

        def score(places: Array) -> float:
            some = [found[place] for place in places], [truths[place] for place in places]
            return _scores(*some)[0].get("mean_average_precision", math.nan)

        self.margins_["mean_average_precision"] = self._margin(score)
        return figures | {f"average_precision_{classes[k]}": area for k, area in each.items()}

    def _draw(self, folder: Folder, generator: Generator) -> None:
        rows = generator.permutation(self._test_rows)[:3]
        images, truths = [self._images[row] for row in rows], [self._objects[row] for row in rows]
        found = self._found_in(rows, self.threshold)
        folder.write("test.png", drawing.comparison(images, truths, found, self.layout_["classes"]))

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        names, found, crowded, skipped = [], [], [], list[str]()
        classes = self.layout_["classes"]
        for name, stem, image in scenes.each_image(inputs, skipped):
            names.append(name)
            found.append(self._detect(self._as_batch(image), image, self.threshold))
            if len(found[-1].boxes) == MOST_DETECTIONS:
                crowded.append(name)
            if folder:
                folder.write(f"boxes/{stem}.png", drawing.boxed(image, found[-1], classes))
        if crowded:
            message = f"Only the likeliest {MOST_DETECTIONS} boxes are given for {quoted(crowded)}."
            warnings.warn(f"{message} Cut crowded images into tiles.", DataWarning, stacklevel=3)
        table = drawing.table(names, found, classes)
        if folder:
            folder.write("predictions.csv", table)
        values = {
            "input": names,
            "boxes": [each.boxes for each in found],
            "prediction": [np.array(classes)[each.labels] for each in found],
            "probability": [each.scores for each in found],
        }
        return Output(values | {"classes": classes}, table, skipped=skipped)


def _scores(found: list[Detections], truths: list[Objects]) -> tuple[Figures, dict[int, float]]:
    each = average_precisions(found, truths)
    return {"mean_average_precision": sum(each.values()) / len(each)} if each else {}, each


def _in_view(objects: Objects, view: View) -> Objects:
    whole = view.of_boxes(objects.boxes)
    seen = boxes.clip(whole, view.frame)
    kept = boxes.sides(seen).prod(axis=1) > _LEAST_VISIBLE * boxes.sides(whole).prod(axis=1)
    return Objects(seen[kept], objects.labels[kept], objects.is_difficult[kept])


def _generated(side: int | None) -> Boxed:
    made = shapes.scenes(600)
    original = made[0].mask.shape
    size = scenes.scaled(original, side or max(original))
    zoom = np.tile(np.divide(size, original)[::-1], 2)
    images = [scenes.resized(scene.image, size) for scene in made]
    objects = [Objects(s.boxes * zoom, s.kinds, np.zeros(len(s.kinds), bool)) for s in made]
    return Boxed(max(size), images, objects, ["train"] * len(made), list(shapes.NAMES))
