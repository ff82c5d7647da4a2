"""What the zoo's classifiers share: the three parts of the data, scores and a table of answers."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from clearwood import losses
from clearwood._text import quoted
from clearwood._threads import blocks
from clearwood.errors import DataError, DataWarning
from clearwood.model_selection import hold_out
from clearwood.table.limits import MAX_CLASSES
from clearwood.table.spelling import fold, lookup
from clearwood.zoo.base import Array, Figures, Folder, Model, Output

TEST_SHARE, VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.15, 0.1, 5000
_FEWEST_ROWS = 10
_BLOCK_ROWS = 128


@dataclass(frozen=True)
class Parts:
    """Each row's class as a number, and the rows of each part."""

    classes: list[str]
    labels: Array
    train: Array
    validation: Array
    test: Array

    @classmethod
    def of(cls, labels: Array, splits: Array | None = None) -> Self:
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
        return cls(classes, codes, *three_parts(splits, codes))

    def __str__(self) -> str:
        return (
            f"{len(self.classes)} classes ({quoted(self.classes, 3)}): {len(self.train):,} to "
            f"train on, {len(self.validation):,} to validate and {len(self.test):,} to test"
        )


def three_parts(splits: Array, strata: Array) -> tuple[Array, Array, Array]:
    """The rows to train, validate and test on. A missing part takes its share of each stratum."""
    train, held = np.flatnonzero(splits == "train"), {}
    for split, share in (("test", TEST_SHARE), ("validation", VALIDATION_SHARE)):
        held[split] = np.flatnonzero(splits == split)
        if not len(held[split]):
            count = max(1, round(share * len(train)))
            count = count if split == "test" else min(count, MOST_VALIDATION_ROWS)
            rest, out = hold_out(len(train), count, seed=0, stratify=strata[train])
            train, held[split] = train[np.sort(rest)], train[np.sort(out)]
    return train, held["validation"], held["test"]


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


def in_blocks(function: Callable[[Any], Any], rows: Array) -> Array:
    """A network's outputs for many rows, computed for a few at a time."""
    parts = blocks(len(rows), _BLOCK_ROWS)
    return np.concatenate([np.asarray(function(rows[part])) for part in parts])


def scores(logits: Array, labels: Array) -> Figures:
    log_probability = losses.log_softmax(logits.astype(np.float64))
    return {
        "loss": float(-log_probability[np.arange(len(labels)), labels].mean()),
        "accuracy": float(np.mean(logits.argmax(axis=1) == labels)),
    }


class Classifier(Model):
    """A model that is judged by its accuracy. `_read` sets `_inputs` and `_parts`."""

    _inputs: Array
    _parts: Parts

    def _logits(self, inputs: Array, /) -> Array:
        raise NotImplementedError

    def _scores(self, rows: Array) -> Figures:
        return scores(self._logits(self._inputs[rows]), self._parts.labels[rows])

    def _validate(self, generator: Generator) -> Figures:
        return self._scores(self._parts.validation)

    def _merit(self, validation: Figures) -> float:
        return validation["accuracy"]

    def _test(self, generator: Generator) -> Figures:
        labels, test = self._parts.labels, self._parts.test
        commonest = np.bincount(labels[self._parts.train]).argmax()
        return self._scores(test) | {"baseline": float(np.mean(labels[test] == commonest))}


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
