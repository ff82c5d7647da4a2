"""`check`: compare a later table with what a model remembers of its training rows."""

import os
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from clearwood._text import counted, shorten
from clearwood.drift.bins import bins_of
from clearwood.drift.changes import Change, Comparison
from clearwood.drift.effects import effects_of
from clearwood.drift.later import Later, read_later
from clearwood.drift.result import Check, Drift
from clearwood.drift.scoring import with_scores
from clearwood.errors import ClearwoodWarning, ParameterError, ignoring
from clearwood.model_selection import task_of
from clearwood.profile import MOST_ROWS, Profile
from clearwood.table.encode import Source, learn_schema
from clearwood.table.frames import as_table
from clearwood.table.schema import Schema

# Of the columns that moved most, so many get an effect, and so many are searched for a swap.
MOST_EFFECTS, _MOST_SWAPS = 100, 20
_FEW_ROWS = 100
_NO_PROFILE = (
    "The model has no profile of its training columns, as a model file of format 1 has none. Fit "
    "it again to check for drift, or in Python pass its training table as reference."
)


def check(
    model: Any, table: Any, *, target: Any = None, by: str | None = None, reference: Any = None
) -> Check:
    """Find the columns that have changed since training, and score the rows that have a target.

    table: what `read_table` returns, a file's path, a frame or an array.
    target: the target's name or its values, if the table lacks the column that the model knows.
    by: a column, for each of whose values the scores are given too.
    reference: the training rows, for a model that keeps no profile of them, such as scikit-learn's.
    """
    if hasattr(model, "check_fitted"):
        model.check_fitted()
    schema, profile = _remembered(model, reference, target)
    later = read_later(table, schema)
    task = task_of(model, y=[0.5])  # A model that says nothing of classes predicts a quantity.
    comparisons = [] if profile is None else _compare(later, profile)
    changes = {each.place: list(each.changes) for each in comparisons if each.changes}
    largest = sorted(changes, key=lambda place: -changes[place][0].size)
    for place, other in _swaps([comparisons[place] for place in largest[:_MOST_SWAPS]]):
        words = f"It seems to be swapped with {shorten(schema.names[other])}."
        changes[place] = [Change("swap", changes[place][0].size, words)]
    for place, refusal in later.refusals.items():
        why = refusal.removeprefix(f"Column {schema.names[place]!r}").lstrip(",: ")
        why = why.replace(", holds", " holds", 1)
        size = changes[place][0].size if place in changes else 0.0
        changes[place] = [Change("type", size, f"The model cannot read it: {why}")]

    measured = [comparisons[place] for place in largest[:MOST_EFFECTS]]
    measure, effects = effects_of(model, task, later, measured)
    drift = [
        Drift(
            schema.names[place],
            found[0].kind,
            " ".join([f"Column {schema.names[place]!r}:", *(change.words for change in found)]),
            found[0].size,
            effects.get(place),
            bins_of(comparisons[place]) if comparisons else (),
        )
        for place, found in changes.items()
    ]
    drift.sort(key=lambda each: (each.effect is None, -(each.effect or 0), -each.size))
    notes = _notes(later, [each for each in comparisons if each.place not in changes], profile)
    n_rows, n_columns = later.matrix.shape
    result = Check(n_rows, n_columns, tuple(drift), measure, bool(profile), notes, by=by)
    return with_scores(result, model, task, later, profile, target)


def _remembered(model: Any, reference: Any, target: Any) -> tuple[Schema, Profile | None]:
    """The model's columns, and their profile."""
    schema, own = getattr(model, "schema_", None), getattr(model, "profile_", None)
    if reference is None:
        if schema is None:
            raise ParameterError(
                f"A {type(model).__name__} keeps no profile of its training columns. Pass the rows "
                "that it was fitted on: check(model, table, reference=X_train)."
            )
        return schema, own
    if schema is not None:
        matrix = read_later(reference, schema).matrix
    else:
        if isinstance(reference, str | os.PathLike | partial):
            reference = as_table(reference)
        with ignoring(ClearwoodWarning):
            schema, matrix = learn_schema(Source(reference))
        # The model says which of the columns it takes, or else it takes all but the target.
        names = list(getattr(model, "feature_names_in_", ())) if schema.named else []
        names = [name for name in names if name in schema.names] or [
            name for name in schema.names if not (isinstance(target, str) and name == target)
        ]
        places = [schema.names.index(name) for name in names]
        schema = replace(schema, columns=tuple(schema.columns[place] for place in places))
        matrix = matrix[:, places]
    profile = Profile.of(schema, matrix, MOST_ROWS)
    if own is not None:  # What `train` knew stays.
        kept = ("scores", "margins", "weight", "clocks", "design_effects")
        profile = replace(profile, **{name: getattr(own, name) for name in kept})
    return schema, profile


def _compare(later: Later, profile: Profile) -> list[Comparison]:
    return [
        Comparison(column, profile, place, later.matrix[:, place], later.strangers(place))
        for place, column in enumerate(later.schema.columns)
    ]


def _swaps(drifted: list[Comparison]) -> list[tuple[int, int]]:
    """Each column that looks like another while that one looks like it, with the other's place."""
    partners: dict[int, int] = {}
    for one, other in combinations(drifted, 2):
        is_free = one.place not in partners and other.place not in partners
        if is_free and _looks_like(one, other) and _looks_like(other, one):
            partners |= {one.place: other.place, other.place: one.place}
    return list(partners.items())


def _looks_like(one: Comparison, other: Comparison) -> bool:
    """Whether the new values of one column are like the other's in training."""
    if one.column.kind != other.column.kind or one.column.kind == "date":
        return False
    if one.column.is_categorical and one.column.categories != other.column.categories:
        known = [stranger in other.column.codes for stranger in one.strangers]
        return bool(known) and bool(np.mean(known) > 0.5)
    return not replace(other, values=one.values).changes


def _notes(later: Later, steady: list[Comparison], profile: Profile | None) -> tuple[str, ...]:
    notes = [note.message for note in later.notes]
    if profile is None:
        return (*notes, _NO_PROFILE)
    for each in steady:
        notes += [f"Column {each.column.name!r}: {words}" for words in each.oddities()]
    if (n_rows := min(len(later.matrix), profile.n_sampled)) < _FEW_ROWS:
        notes.append(f"With {counted(n_rows, 'row')} to compare, only a gross change can be seen.")
    return tuple(notes)
