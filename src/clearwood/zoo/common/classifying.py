"""What the zoo's classifiers share: classes, calibration, scores and a table of answers."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from clearwood import losses, nn
from clearwood._text import quoted
from clearwood._threads import blocks
from clearwood.errors import DataError, DataWarning
from clearwood.metrics import uncertainty
from clearwood.metrics.answers import Answers
from clearwood.metrics.registry import METRICS
from clearwood.table.limits import MAX_CLASSES
from clearwood.table.spelling import fold, lookup
from clearwood.zoo.base import Array, Figures, Folder, Model, Output
from clearwood.zoo.common.calibration import scale_for
from clearwood.zoo.common.parts import separable, three_parts

_FEWEST_ROWS = 10
BLOCK_ROWS = 128
SEEN_ROWS = 256  # The training rows on which a network is examined.


@dataclass(frozen=True)
class Parts:
    """Each row's class as a number, its group of copies, and the rows of each part."""

    classes: list[str]
    labels: Array
    groups: Array
    train: Array
    validation: Array
    test: Array

    @classmethod
    def of(cls, labels: Array, splits: Array | None = None, groups: Array | None = None) -> Self:
        """Keep the user's own parts, and hold out those that are missing, alike for every seed."""
        splits = np.full(len(labels), "train") if splits is None else splits
        train = np.flatnonzero(splits == "train")
        classes = _classes(labels[train])
        codes = class_codes(labels, classes)
        if (codes < 0).any():
            raise DataError(
                f"The training part has no class {quoted(np.unique(labels[codes < 0]).tolist())}, "
                f"but a held-out part has. Its classes are {quoted(classes, 10)}."
            )
        groups = np.arange(len(codes)) if groups is None else separable(groups, splits, codes)
        return cls(classes, codes, groups, *three_parts(splits, codes, groups))

    def __str__(self) -> str:
        parts = {"to train on": self.train, "to validate": self.validation, "to test": self.test}
        *first, last = (f"{len(rows):,} {use}" for use, rows in parts.items() if len(rows))
        counts = f"{', '.join(first)} and {last}" if first else last
        return f"{len(self.classes)} classes ({quoted(self.classes, 3)}): {counts}"


def _classes(labels: Array) -> list[str]:
    names, counts = np.unique(labels, return_counts=True)
    classes = sorted(names.tolist(), key=lambda name: (name.isdigit() * len(name), name))
    if len(labels) < _FEWEST_ROWS or len(classes) < 2:
        raise DataError(
            f"Training needs {_FEWEST_ROWS} or more examples of two or more classes, and has "
            f"{len(labels):,} of {quoted(classes) or 'none'}."
        )
    if len(classes) > MAX_CLASSES:
        raise DataError(f"There are {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    if lone := names[counts == 1].tolist():
        message = f"Some classes have only one example: {quoted(lone)}. Check their spelling."
        warnings.warn(message, DataWarning, stacklevel=2)
    return classes


def class_codes(labels: Array, classes: list[str]) -> Array:
    """Each label's place among the classes, whatever its letter case, or -1 if it has none."""
    places, folded = {name: place for place, name in enumerate(classes)}, lookup(classes)
    names, inverse = np.unique(labels, return_inverse=True)
    meant = (name if name in places else folded.get(fold(name)) for name in names.tolist())
    return np.array([-1 if name is None else places[name] for name in meant], np.intp)[inverse]


def in_blocks(function: Callable[[Any], Any], rows: Array, size: int = BLOCK_ROWS) -> Array:
    """A network's outputs for many rows, computed for a few at a time."""
    parts = blocks(len(rows), size)
    return np.concatenate([np.asarray(function(rows[part])) for part in parts])


def row_losses(logits: Array, labels: Array) -> Array:
    return -losses.log_softmax(logits.astype(np.float64))[np.arange(len(labels)), labels]


def scores(logits: Array, labels: Array) -> Figures:
    return {
        "loss": float(row_losses(logits, labels).mean()),
        "accuracy": float(np.mean(logits.argmax(axis=1) == labels)),
    }


def margin(is_right: Array, groups: Array) -> float:
    """Half the 95% interval of an accuracy. Copies share their luck, so they count as one."""
    ones = np.ones(len(is_right))
    found = Answers(ones, is_right * ones, ones, np.arange(2))
    return uncertainty.margin(METRICS["accuracy"], found, [groups])


class Classifier(Model):
    """A model that is judged by its accuracy. `_read` sets `_inputs` and `_parts`.

    `_class_layers` gives the one layer that makes the logits.
    """

    _inputs: Array
    _parts: Parts

    def _logits(self, inputs: Array, /) -> Array:
        raise NotImplementedError

    def _logits_of(self, rows: Array) -> Array:
        """For training or validation rows."""
        return self._logits(self._inputs[rows])

    def _scores(self, rows: Array) -> Figures:
        return scores(self._logits_of(rows), self._parts.labels[rows])

    def _validate(self, generator: Generator) -> Figures:
        return self._scores(self._parts.validation)

    def _on_training_rows(self, generator: Generator) -> Figures:
        return self._scores(generator.permutation(self._parts.train)[:SEEN_ROWS])

    def _merit(self, validation: Figures) -> float:
        return validation["accuracy"]

    def _settle(self) -> None:
        """Calibrate. The factor goes into the last layer, so the network alone gives the answer."""
        rows = self._parts.validation
        scale = scale_for(self._logits_of(rows), self._parts.labels[rows])
        for parameter in nn.Sequential(*self._class_layers()).parameters():
            parameter.data *= scale

    def _held_out(self) -> tuple[Array, Array]:
        """The rows that score the model, and their logits."""
        return self._parts.test, self._logits(self._inputs[self._parts.test])

    def _test(self, generator: Generator) -> Figures:
        rows, logits = self._tested = self._held_out()
        labels = self._parts.labels[rows]
        self.margins_["accuracy"] = margin(logits.argmax(1) == labels, self._parts.groups[rows])
        commonest = np.bincount(self._parts.labels[self._parts.train]).argmax()
        return scores(logits, labels) | {
            "confidence": float(losses.softmax(logits).max(axis=1).mean()),
            "baseline": float(np.mean(labels == commonest)),
        }


def answers(
    names: Sequence[str], logits: Array, classes: list[str], folder: Folder | None
) -> Output:
    """Each input with its likeliest class. An input without a name gets none."""
    import polars as pl

    from clearwood._spreadsheet import to_csv

    probabilities = losses.softmax(logits.astype(np.float64))
    is_blank = np.array([not name for name in names])
    probabilities[is_blank] = np.nan
    prediction = np.where(is_blank, "", np.array(classes)[logits.argmax(axis=1)])
    values = {"input": np.array(names, object), "prediction": prediction}
    values["probability"] = probabilities.max(axis=1)
    frame = pl.DataFrame({name: column.tolist() for name, column in values.items()})
    table = to_csv(frame.with_columns(pl.col("probability").round(4).fill_nan(None)))
    if folder:
        folder.write("predictions.csv", table)
    return Output(values | {"probabilities": probabilities, "classes": classes}, table.decode())
