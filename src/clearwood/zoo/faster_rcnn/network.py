"""The two stages. The first proposes regions, and the second names and refines them.

Both do the same to a set of reference boxes: score each, and say how to move it onto an object.
The references are fixed anchors in the first stage, and its proposals in the second.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood.zoo.base import Array
from clearwood.zoo.faster_rcnn import boxes
from clearwood.zoo.readers.pixels import Size
from clearwood.zoo.readers.voc import Objects
from clearwood.zoo.scenes.backbone import backbone

STRIDE, BINS, N_STAGES = 8, 5, 4
MOST_DETECTIONS = 100
_CANDIDATES, _PROPOSALS = 2000, 150  # Of an image, before and after suppression.
_PROPOSAL_OVERLAP, _DETECTION_OVERLAP = 0.7, 0.4
# The second stage's offsets are small, so it learns them in these units (Girshick 2015, eq. 1).
_UNITS = np.array([0.1, 0.1, 0.2, 0.2])


class Rule(NamedTuple):
    """Which references a stage learns from: `most` of an image, up to a `share` on objects."""

    on_object: float  # The IoU from which a reference is on an object,
    on_background: float  # and below which it is on none.
    most: int
    share: float


ANCHOR_RULE = Rule(on_object=0.7, on_background=0.3, most=256, share=0.5)
REGION_RULE = Rule(on_object=0.5, on_background=0.5, most=64, share=0.35)


class Sample(NamedTuple):
    """Rows of references with their labels, 0 for background, and the way to their objects."""

    rows: Array
    labels: Array
    offsets: Array


class Detections(NamedTuple):
    boxes: Array
    labels: Array
    scores: Array


def sample(references: Array, truth: Objects, rule: Rule, generator: Generator) -> Sample:
    """Section 3.1.2. An object's closest references are on it, however little they overlap."""
    overlaps = boxes.iou(truth.boxes, references)
    best = overlaps.max(axis=0, initial=0)
    closest = overlaps.max(axis=1, keepdims=True)
    is_closest = (overlaps >= closest - 1e-9) & (overlaps > 0)
    is_on = (best >= rule.on_object) | is_closest.any(axis=0)
    on = generator.permutation(np.flatnonzero(is_on))[: int(rule.most * rule.share)]
    off = np.flatnonzero(~is_on & (best < rule.on_background))
    off = generator.choice(off, min(len(off), rule.most - len(on)), replace=False)
    owners = (overlaps[:, on] + is_closest[:, on]).argmax(axis=0) if len(on) else on
    labels, offsets = np.zeros(len(on) + len(off), np.intp), np.zeros((len(on) + len(off), 4))
    labels[: len(on)] = truth.labels[owners] + 1
    offsets[: len(on)] = boxes.encode(truth.boxes[owners], references[on])
    return Sample(np.concatenate([on, off]), labels, offsets)


def _joined(samples: list[Sample]) -> tuple[Array, Sample]:
    """The samples of a batch as one, after the image of each row."""
    owners = np.repeat(np.arange(len(samples)), [len(each.rows) for each in samples])
    return owners, Sample(*map(np.concatenate, zip(*samples, strict=True)))


class Network(nn.Module):
    def __init__(
        self, width: int, n_classes: int, anchor_sides: list[float], resnet: nn.ResNet | None = None
    ) -> None:
        self.n_classes, self.anchor_sides = n_classes, anchor_sides
        self.backbone = backbone(width, N_STAGES, N_STAGES - 2, resnet)
        fine, coarse = self.backbone.channels[-2:]
        self.from_coarse = nn.ConvTranspose2d(coarse, fine, 2, stride=2)
        # For each anchor of a cell: whether it is on an object, and four offsets.
        n_outputs, hidden = 5 * len(anchor_sides) * len(boxes.RATIOS), 16 * width
        self.proposer = nn.Sequential(
            nn.Conv2d(fine, fine, 3, padding=1), nn.ReLU(), nn.Conv2d(fine, n_outputs, 1)
        )
        self.head = nn.Sequential(
            nn.Flatten(),
            *(nn.Linear(BINS * BINS * fine, hidden), nn.ReLU()),
            *(nn.Linear(hidden, hidden), nn.ReLU()),
        )
        self.classifier = nn.Linear(hidden, 1 + n_classes)
        self.refiner = nn.Linear(hidden, 4 * n_classes)
        for layer in (self.proposer[-1], self.refiner):  # So that boxes start as their references.
            assert layer.bias is not None
            layer.weight.data *= 0.1
            layer.bias.data[:] = 0

    def first_stage(self, images: Array) -> tuple[nn.Tensor, Array, nn.Tensor]:
        """The shared features, the anchors (n, 4), and what is said of each, (batch, n, 5)."""
        *_, fine, coarse = self.backbone(images)
        features = fine + self.from_coarse(coarse)
        anchors = boxes.anchors((features.shape[1], features.shape[2]), STRIDE, self.anchor_sides)
        return features, anchors, self.proposer(features).reshape(len(features), len(anchors), 5)

    def propose(self, anchors: Array, said: Array, size: Size) -> Array:
        """The regions of one image that likeliest hold an object. No gradient passes here."""
        rows = np.argpartition(-said[:, 0], min(_CANDIDATES, len(said)) - 1)[:_CANDIDATES]
        regions = boxes.clip(boxes.decode(said[rows, 1:], anchors[rows]), size)
        is_real = (boxes.sides(regions) >= 1).all(axis=1)
        regions, scores = regions[is_real], said[rows[is_real], 0]
        return regions[boxes.suppress(regions, scores, _PROPOSAL_OVERLAP, _PROPOSALS)]

    def second_stage(
        self, features: nn.Tensor, regions: Array, owners: Array
    ) -> tuple[nn.Tensor, nn.Tensor]:
        """Logits (n, 1 + classes), with background first, and offsets (n, classes, 4)."""
        hidden = self.head(nn.roi_align(features, regions, owners, BINS, 1 / STRIDE))
        offsets = self.refiner(hidden).reshape(len(regions), self.n_classes, 4)
        return self.classifier(hidden), offsets

    def losses(
        self, images: Array, truths: list[Objects], generator: Generator
    ) -> dict[str, nn.Tensor]:
        """Equation 1, for each stage. Only a reference on an object has a box to learn."""
        features, anchors, said = self.first_stage(images)
        owners, wanted = _joined([sample(anchors, each, ANCHOR_RULE, generator) for each in truths])
        picked, on = said.reshape(-1, 5)[owners * len(anchors) + wanted.rows], wanted.labels > 0
        losses = {
            "anchor_loss": nn.binary_cross_entropy_with_logits(picked[:, 0], on),
            "anchor_box_loss": nn.smooth_l1_loss(picked[on, 1:], wanted.offsets[on], beta=1 / 9),
        }
        samples, regions = [], []
        for truth, of_image in zip(truths, said.data, strict=True):
            # With the true boxes among them, the second stage learns before the first is any good.
            found = np.vstack([truth.boxes, self.propose(anchors, of_image, images.shape[1:3])])
            samples.append(sample(found, truth, REGION_RULE, generator))
            regions.append(found[samples[-1].rows])
        owners, wanted = _joined(samples)
        logits, offsets = self.second_stage(features, np.vstack(regions), owners)
        rows = np.flatnonzero(wanted.labels)
        moved = offsets[rows, wanted.labels[rows] - 1]
        return losses | {
            "class_loss": nn.cross_entropy(logits, wanted.labels),
            "box_loss": nn.smooth_l1_loss(moved, wanted.offsets[rows] / _UNITS),
        }

    def forward(self, image: Array, threshold: float) -> Detections:
        """What one image (1, height, width, 3) holds with a probability above `threshold`."""
        size = image.shape[1:3]
        features, anchors, said = self.first_stage(image)
        regions = self.propose(anchors, said.data[0], size)
        logits, offsets = self.second_stage(features, regions, np.zeros(len(regions), np.intp))
        probabilities = nn.softmax(logits).data[:, 1:]
        rows, labels = np.nonzero(probabilities > threshold)
        found = boxes.clip(boxes.decode(offsets.data[rows, labels] * _UNITS, regions[rows]), size)
        scores = probabilities[rows, labels]
        # Each class is moved to a place of its own, where it suppresses no other.
        apart = found + labels[:, np.newaxis] * max(size)
        kept = boxes.suppress(apart, scores, _DETECTION_OVERLAP, MOST_DETECTIONS)
        kept = kept[boxes.sides(found[kept]).all(axis=1)]
        return Detections(found[kept], labels[kept], scores[kept])
