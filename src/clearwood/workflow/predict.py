"""Predicting a file: its rows as they were typed, with the model's answers beside them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearwood._files import FilePath
from clearwood._text import counted, quoted
from clearwood.errors import DataError
from clearwood.table import Note, Table, read_table
from clearwood.table.encode import encode
from clearwood.table.schema import UNSEEN, Schema


@dataclass(frozen=True)
class Predictions:
    """The input's columns, `prediction` and each class's probability, with what deserves a look."""

    frame: pl.DataFrame
    notes: tuple[Note, ...]


def predict_file(model: Any, path: FilePath, **reading: Any) -> Predictions:
    """Predict every row of a file. `reading` takes the options of `read_table`."""
    # Whatever the file has in the target's column, such as "to do", is no reason to refuse it.
    schema = replace(model.schema_, target=None)
    return predict_table(model, read_table(path, schema=schema, **reading), path)


def predict_table(model: Any, table: Table, path: FilePath) -> Predictions:
    schema = replace(model.schema_, target=None)
    used = set(schema.names if schema.named else table.names)
    try:
        surprises = find_surprises(schema, table)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    notes = [note for note in table.notes if note.column is None or note.column in used] + surprises

    answers, typed = _answers(model, table), table.as_typed
    for name in [name for name in answers.columns if name in typed.columns]:
        new = f"input_{name}"
        while new in typed.columns:
            new = f"input_{new}"
        typed = typed.rename({name: new})
        notes.append(
            Note("renamed_column", name, f"The file's own {name!r} is written as {new!r}.")
        )
    return Predictions(typed.hstack(answers), tuple(notes))


def _answers(model: Any, table: Table) -> pl.DataFrame:
    predicted = model.predict(table).reshape(len(table), -1).T
    several = len(predicted) > 1
    suffixes = [f"_{name}" for name in model.target_names_] if several else [""]
    columns = [
        pl.Series(f"prediction{suffix}", values.tolist() if values.dtype == object else values)
        for suffix, values in zip(suffixes, predicted, strict=True)
    ]
    if model.task == "classification":
        shares, classes = model.predict_proba(table), model.classes_
        outputs = zip(shares, classes, strict=True) if several else [(shares, classes)]
        for suffix, (matrix, labels) in zip(suffixes, outputs, strict=True):
            for label, share in zip(labels.tolist(), matrix.T, strict=True):
                label = str(label).lower() if isinstance(label, bool) else label
                columns.append(pl.Series(f"probability{suffix}_{label}", share))
    return pl.DataFrame(columns)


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
