"""Predicting a file: its rows as they were typed, with the model's answers beside them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearwood._files import FilePath
from clearwood._spreadsheet import to_csv
from clearwood._threads import blocks
from clearwood._types import Floats
from clearwood.base import Encoded
from clearwood.drift.glance import glanced_rows, gross_drift
from clearwood.table import Note, Table
from clearwood.table.notes import added_up
from clearwood.table.read import opened
from clearwood.table.schema import UNSEEN, Schema
from clearwood.table.streaming import Stream

VALUES_AT_ONCE = 1_500_000  # Of rows times features and classes.


@dataclass(frozen=True)
class Predictions:
    """The input's columns and the model's answers, with what deserves a look.

    The answers are `prediction`, each class's probability or an interval's `lower` and `upper`,
    and any reasons.
    """

    frame: pl.DataFrame
    notes: tuple[Note, ...]


class FilePredictions:
    """A file's predictions, made a few rows at a time. `reading` has the options of `read_table`.

    `n_rows` and `notes` are complete once all have been made.
    """

    def __init__(
        self,
        model: Any,
        path: FilePath,
        reading: dict[str, Any],
        reasons: int = 0,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.model, self.path, self.reading = model, path, reading
        self.reasons, self.progress = reasons, progress
        self.n_rows, self.notes = 0, list[Note]()

    def chunks(self, name: str = "") -> Iterator[bytes]:
        """The content of a file of that name. Gzip files that follow each other are one."""
        for number, frame in enumerate(self.frames()):
            yield to_csv(frame, name, with_header=number == 0)

    def frames(self) -> Iterator[pl.DataFrame]:
        """None comes before the whole file is known to be readable."""
        # Whatever the file has in the target's column, such as "to do", is no reason to refuse it.
        model, schema, options = (
            self.model,
            replace(self.model.schema_, target=None),
            {**self.reading},
        )
        of_the_file = [options.pop(name, None) for name in ("encoding", "sheet", "separator")]
        n_classes = sum(map(len, model.class_lists)) if model.task == "classification" else 0
        size = max(1, VALUES_AT_ONCE // (len(schema.features) + n_classes + 10 * self.reasons))

        with opened(self.path, schema, *of_the_file) as file:
            stream = Stream(file, schema, options, self.progress)
            glanced, sample = glanced_rows(stream.n_rows, len(schema.columns)), []
            for piece in stream:
                used = {None, *(schema.names if schema.named else piece.names)}
                notes = [note for note in piece.notes if note.column in used]
                for rows in blocks(len(piece), size):
                    self.progress(f"Predicting row {self.n_rows + 1:,} of {stream.n_rows:,}")
                    table = piece.take(rows)
                    matrix = model.encode(table)
                    found = predict_rows(model, table, matrix, self.reasons)
                    here = glanced[(glanced >= self.n_rows) & (glanced < self.n_rows + len(table))]
                    sample.append(matrix[here - self.n_rows, : len(schema.columns)])
                    self.n_rows, notes = self.n_rows + len(table), added_up([*notes, *found.notes])
                    yield found.frame
                self.notes = added_up([*self.notes, *notes])
        # In an order that does not depend on where the pieces end.
        position = {name: place for place, name in enumerate(piece.names)}
        self.notes.sort(key=lambda note: (position.get(note.column or "", -1), note.kind))
        self.notes += gross_drift(model, np.vstack(sample))


def predict_file(model: Any, path: FilePath, *, reasons: int = 0, **reading: Any) -> Predictions:
    """Predict every row of a file. `reading` takes the options of `read_table`."""
    predictions = FilePredictions(model, path, reading, reasons)
    return Predictions(pl.concat(predictions.frames()), tuple(predictions.notes))


def predict_rows(model: Any, table: Table, matrix: Floats, reasons: int) -> Predictions:
    """matrix: the table, as the model encodes it."""
    notes = find_surprises(model.schema_, table, matrix)
    answers, typed = _answers(model, Encoded(matrix)), table.as_typed
    if reasons:
        answers = answers.hstack(_reasons(model, table, reasons))
    for name in sorted(set(answers.columns) & set(typed.columns)):
        new = f"input_{name}"
        while new in typed.columns:
            new = f"input_{new}"
        typed = typed.rename({name: new})
        notes.append(
            Note("renamed_column", name, f"The file's own {name!r} is written as {new!r}.")
        )
    return Predictions(typed.hstack(answers), tuple(notes))


def _answers(model: Any, rows: Encoded) -> pl.DataFrame:
    predicted = model.predict(rows).reshape(len(rows.matrix), -1).T
    several = len(predicted) > 1
    suffixes = [f"_{name}" for name in model.target_names_] if several else [""]
    columns = [
        pl.Series(f"prediction{suffix}", values.tolist() if values.dtype == object else values)
        for suffix, values in zip(suffixes, predicted, strict=True)
    ]
    if model.task == "classification":
        shares, classes = model.predict_proba(rows), model.classes_
        outputs = zip(shares, classes, strict=True) if several else [(shares, classes)]
        for suffix, (matrix, labels) in zip(suffixes, outputs, strict=True):
            for label, share in zip(labels.tolist(), matrix.T, strict=True):
                label = str(label).lower() if isinstance(label, bool) else label
                columns.append(pl.Series(f"probability{suffix}_{label}", share))
    if hasattr(model, "predict_interval"):
        columns += map(pl.Series, ("lower", "upper"), model.predict_interval(rows).T)
    return pl.DataFrame(columns)


def _reasons(model: Any, table: Table, count: int) -> list[pl.Series]:
    """From the table and not its matrix, so that a reason can quote the words of a text."""
    from clearwood.explain import reasons

    return [
        pl.Series(f"reason_{number}", [text or None for text in texts], pl.String)
        for number, texts in enumerate(reasons(model, table, count).texts.T, 1)
    ]


def find_surprises(schema: Schema, table: Table, matrix: Floats) -> list[Note]:
    """Values of a sort that the training rows never had. matrix: the encoded table."""
    notes, names = [], schema.names if schema.named else table.names
    has_gaps = np.asarray(np.isnan(matrix).any(axis=0))
    for place, (name, column) in enumerate(zip(names, schema.columns, strict=True)):
        values = matrix[:, place]
        if column.is_categorical and len(rows := np.flatnonzero(values == UNSEEN)):
            unseen = table.target(name)[rows].unique(maintain_order=True).to_list()
            wording = "Column {name!r}: {values} never occurred in training ({rows}: {place})."
            notes.append(
                Note.of("unseen_category", name, table.tally(wording, rows, unseen, name=name))
            )
        if has_gaps[place] and not column.has_missing:
            rows = np.flatnonzero(np.isnan(values))
            wording = (
                "Column {name!r} had no missing values in training, but has {count} here ({place})."
            )
            notes.append(Note.of("new_missing", name, table.tally(wording, rows, [], name=name)))
    return notes
