"""Average precision as Pascal VOC has measured it since 2010 (Everingham et al. 2015)."""

from collections.abc import Sequence

import numpy as np

from clearwood.zoo.faster_rcnn import boxes
from clearwood.zoo.faster_rcnn.network import Detections
from clearwood.zoo.readers.voc import Objects

LEAST_OVERLAP = 0.5


def average_precisions(found: Sequence[Detections], truths: Sequence[Objects]) -> dict[int, float]:
    """For each class that has objects to find, given a `found` and a truth for each image."""
    labels = np.concatenate([truth.labels[~truth.is_difficult] for truth in truths])
    outcomes = [row for pair in zip(found, truths, strict=True) for row in _outcomes(*pair)]
    outcomes.sort(key=lambda outcome: -outcome[1])
    return {
        int(label): _area([is_hit for own, _, is_hit in outcomes if own == label], int(count))
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True)
    }


def _outcomes(found: Detections, truth: Objects) -> list[tuple[int, float, bool]]:
    """Each detection's class and score, and whether it is the first on its closest object.

    One on a difficult object is neither right nor wrong, and is left out.
    """
    overlaps = boxes.iou(found.boxes, truth.boxes) * np.equal.outer(found.labels, truth.labels)
    taken, outcomes = set(), []
    for row in np.argsort(-found.scores, kind="stable"):
        is_hit = False
        if overlaps[row].max(initial=0) >= LEAST_OVERLAP:
            closest = overlaps[row].argmax()
            if truth.is_difficult[closest]:
                continue
            is_hit = closest not in taken
            taken.add(closest)
        outcomes.append((int(found.labels[row]), float(found.scores[row]), is_hit))
    return outcomes


def _area(hits: list[bool], n_objects: int) -> float:
    """Each hit adds 1 / n_objects of recall, at the best precision of any rank from there on."""
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope @ np.array(hits, float) / n_objects)
