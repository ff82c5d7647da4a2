"""Predicting a file: its rows as they were typed, with the model's answers beside them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearwood._files import FilePath
from clearwood._text import counted, quoted
from clearwood.base import Encoded
from clearwood.drift.glance import gross_drift
from clearwood.errors import DataError
from clearwood.table import Note, Table, read_table
from clearwood.table.encode import encode
from clearwood.table.schema import UNSEEN, Schema


@dataclass(frozen=True)
class Predictions:
    """The input's columns and the model's answers, with what deserves a look.

    The answers are `prediction`, each class's probability or an interval's `lower` and `upper`,
    and any reasons.
    """

    frame: pl.DataFrame
    notes: tuple[Note, ...]


def predict_file(model: Any, path: FilePath, *, reasons: int = 0, **reading: Any) -> Predictions:
    """Predict every row of a file. `reading` takes the options of `read_table`."""
    # Whatever the file has in the target's column, such as "to do", is no reason to refuse it.
    schema = replace(model.schema_, target=None)
    return predict_table(model, read_table(path, schema=schema, **reading), path, reasons)


def predict_table(model: Any, table: Table, path: FilePath, reasons: int = 0) -> Predictions:
    schema = replace(model.schema_, target=None)
    used = set(schema.names if schema.named else table.names)
    try:
        surprises = find_surprises(schema, table)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    notes = [note for note in table.notes if note.column is None or note.column in used] + surprises

    rows = Encoded(model.encode(table))
    if words := gross_drift(model, rows.matrix):
        notes.append(Note("drift", None, words))
    answers, typed = _answers(model, rows), table.as_typed
    if reasons:
        answers = answers.hstack(_reasons(model, table, reasons))
    for name in [name for name in answers.columns if name in typed.columns]:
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


def find_surprises(schema: Schema, table: Table) -> list[Note]:
    """Values of a sort that the training rows never had."""
    notes, schema = [], replace(schema, derived=())
    names = schema.names if schema.named else table.names
    for name, column, values in zip(names, schema.columns, encode(schema, table).T, strict=True):
        if column.is_categorical and len(rows := np.flatnonzero(values == UNSEEN)):
            unseen = table.target(name)[rows].unique(maintain_order=True).to_list()
            message = (
                f"Column {name!r}: {quoted(unseen)} never occurred in training "
                f"({counted(len(rows), 'row')}: {table.place(rows)})."
            )
            notes.append(Note("unseen_category", name, message))
        if not column.has_missing and len(rows := np.flatnonzero(np.isnan(values))):
            message = (
                f"Column {name!r} had no missing values in training, but has "
                f"{len(rows):,} here ({table.place(rows)})."
            )
            notes.append(Note("new_missing", name, message))
    return notes
