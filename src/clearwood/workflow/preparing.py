"""From a table to the `Sample` that a model learns from, and from a test file to its like."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearwood._text import counted, quoted
from clearwood.errors import DataError
from clearwood.splitting import Splitter
from clearwood.table import Note, Table
from clearwood.table.encode import encode
from clearwood.table.frames import as_table
from clearwood.table.notes import one_of_each_kind
from clearwood.workflow import deriving
from clearwood.workflow.checks.repeats import copy_groups, duplicate_rows, joined_by_copies
from clearwood.workflow.checks.roles import (
    Roles,
    check_variety,
    group_numbers,
    settle_roles,
    time_order,
    usable_rows,
    weights,
)
from clearwood.workflow.checks.screening import screen
from clearwood.workflow.checks.target import (
    class_of_interest,
    classes_of,
    labelled_rows,
    settle_task,
)
from clearwood.workflow.predict import find_surprises
from clearwood.workflow.sample import Sample


@dataclass(frozen=True, eq=False)
class Prepared:
    """table: as it was read. columns: all but the target, on the rows of `sample`.

    left_out: why the model does not get some of them. notes: what the checks found.
    """

    sample: Sample
    table: Table
    columns: Table
    roles: Roles
    left_out: dict[str, str]
    notes: list[Note]


def prepare(
    table: Table,
    target: str,
    task: str | None,
    roles: Roles,
    *,
    drop: Collection[str],
    keep: Collection[str],
    positive: Any,
    seed: int,
    is_whole: bool = True,
) -> Prepared:
    """Settle the task, the columns, the rows, and how they may be split.

    is_whole: False if the table is a sample, in which a column may only seem constant.
    """
    target = table.find(target)
    table, task = settle_task(table, target, task)
    table, roles = settle_roles(table, target, roles, keep)
    left_out, texts, identifiers = screen(table, target, drop, keep, roles.no_inputs, is_whole)
    columns, y, gaps = _rows_in_use(table, target, task, roles)
    check_variety(columns, roles)
    if y.n_unique() == 1:
        raise DataError(f"{target!r} has one value in the rows that are left. {gaps[-1].message}")

    X = columns.drop(left_out)
    # What happens again at another time is another case.
    copies = copy_groups(columns.select([*X.names, *filter(None, [roles.time])]), y)
    table = deriving.without_spelling_notes(table, texts)
    sample = replace(
        _sample(columns, X, y, task, roles, seed, copies),
        texts=tuple(texts),
        classes=classes_of(y, task),
        positive=class_of_interest(y, task, positive, table),
    )
    notes = [*duplicate_rows(columns, y, copies, left_out), *identifiers, *gaps]
    return Prepared(sample, table, columns, roles, left_out, notes)


def rows_to_test(given: Any, prepared: Prepared) -> tuple[Sample, list[Note]]:
    """The labelled rows of a test file, read as the training rows were, and warnings about them."""
    sample, roles = prepared.sample, prepared.roles
    target, schema = sample.X.target_column, sample.X.schema
    assert target is not None
    others = prepared.columns.select(roles.named.values()).drop(
        set(roles.named.values()) & set(schema.names)
    )
    needed = (*schema.columns, *others.schema.columns, target)
    table = as_table(given, replace(schema, columns=needed, target=None))
    try:
        roles = _roles_in_test(table, roles)
        columns, y, notes = _rows_in_use(table, table.find(target.name), sample.task, roles)
        matrix = encode(schema, columns)  # It names the columns that are lacking.
        X = columns.select(schema.names)
        notes += find_surprises(schema, X, matrix)
        if sample.classifies:
            notes += _unseen_classes(y, sample.y)
        elif y.n_unique() == 1:
            raise DataError(f"R² needs different values of {y.name!r}, but all are {y[0]!r}.")
    except DataError as error:
        raise DataError(f"In the test file: {error}") from None
    notes += [note for note in table.notes if note.column in (None, y.name, *X.names)]
    notes = one_of_each_kind(notes) + _not_as_in_use(columns, roles, prepared)
    notes = [replace(note, message=f"In the test file: {note.message}") for note in notes]
    test = _sample(columns, X, y, sample.task, roles, sample.seed, np.arange(len(y)))
    return replace(test, classes=sample.classes, positive=sample.positive), notes


def _rows_in_use(
    table: Table, target: str, task: str, roles: Roles
) -> tuple[Table, pl.Series, list[Note]]:
    columns, y, gaps = labelled_rows(table, target, task)
    usable, lacking = usable_rows(columns, roles)
    if not usable.all():
        columns, y = columns.take(usable), y.filter(usable)
    return columns, y, gaps + lacking


def _sample(
    columns: Table, X: Table, y: pl.Series, task: str, roles: Roles, seed: int, copies: Any
) -> Sample:
    times = None if roles.time is None else time_order(columns[roles.time])
    groups = None
    if roles.group is not None:
        groups = joined_by_copies(group_numbers(columns[roles.group]), copies)
    elif times is None and (copies != np.arange(len(y))).any():  # Copies share their time.
        groups = copies
    weight = None if roles.weight is None else weights(columns, roles.weight)
    by = None if roles.by is None else columns[roles.by]
    return Sample(X, y, task, seed, Splitter(len(y), groups, times), copies, weight, by=by)


def _roles_in_test(table: Table, roles: Roles) -> Roles:
    """A test file needs the weights and subgroups. Its groups and times only shape the interval."""
    found = {}
    for role, name in roles.named.items():
        try:
            found[role] = table.find(name)
        except DataError as error:
            if role in ("weight", "by"):
                raise DataError(f"For --{role}: {error}") from None
    return Roles(**found)


def _not_as_in_use(test: Table, roles: Roles, prepared: Prepared) -> list[Note]:
    """Warnings if the test rows are not the later rows, or other groups, that were asked for."""
    notes = []
    for role, name in roles.named.items():
        tested, learnt = test[name], prepared.columns[prepared.roles.named[role]].drop_nulls()
        if role == "time":
            count, fault = (tested < learnt.max()).sum(), "earlier than the last training row"
        elif role == "group":
            count = tested.cast(learnt.dtype, strict=False).is_in(learnt.unique().to_list()).sum()
            fault = "in a group that the training rows have too"
        else:
            continue
        if count:
            message = f"{int(count):,} of {len(test):,} rows are {fault}, which flatters the score."
            notes.append(Note("optimistic_score", name, message))
    return notes


def _unseen_classes(labels: pl.Series, trained: pl.Series) -> list[Note]:
    known = set(trained.unique())
    strangers = [label for label in labels.unique(maintain_order=True) if label not in known]
    if not strangers:
        return []
    count = labels.is_in(strangers).sum()
    if count == len(labels):
        raise DataError(
            f"The target holds {quoted(strangers)}, but the classes in training are "
            f"{quoted(sorted(known))}. Use the same labels in both files."
        )
    message = (
        f"{quoted(strangers)} never occurred as a class in training, which makes "
        f"{counted(int(count), 'row')} wrong whatever the model says."
    )
    return [Note("unseen_class", labels.name, message)]
