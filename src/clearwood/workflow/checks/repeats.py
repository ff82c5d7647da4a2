"""Rows that are copies of each other.

A model that is scored on a copy of a row that it learnt looks better than it is, so copies must
stay on one side of every split. But equal inputs are not always copies. Where the columns allow
only a few combinations, or where each store has many sales, new rows will repeat them too, and
holding a whole combination out would be unfair.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._text import counted
from clearwood._types import Indices
from clearwood.metrics.answers import Answers
from clearwood.metrics.registry import Metric
from clearwood.table import Note, Table
from clearwood.table.encode import encode
from clearwood.workflow.sample import Sample

NOTEWORTHY = 0.005  # The share of repeated rows from which they get a warning.
_BY_CHANCE = 0.8  # Repeats are chance if shuffled columns have this share of them too.


def copy_groups(X: Table, y: pl.Series) -> Indices:
    """For each row, the position of the first row that it is a copy of, or else its own."""
    own, key = np.arange(len(X)), X.frame.hash_rows()
    if key.n_unique() == len(X):
        return own
    if _targets_differ(key, y):
        if not _seldom_ties(y, X.frame):
            return own
        key = X.frame.with_columns(y).hash_rows()
    elif repeat_by_chance(X):
        return own
    _, first, group, sizes = np.unique(
        key.to_numpy(), return_index=True, return_inverse=True, return_counts=True
    )
    # What a good part of the table looks like is a common case, such as "nothing bought".
    return np.where(sizes[group] > max(20, len(X) / 10), own, first[group])


def repeat_by_chance(X: Table) -> bool:
    """Whether rows repeat often, and nearly as often once each column is shuffled on its own."""
    counts = X.frame.hash_rows().unique_counts()
    distinct, is_all_names = len(counts), set(X.frame.dtypes) <= {pl.String(), pl.Boolean()}
    # Shuffling cannot tell copies from chance in a lone column, and measurements seldom tie.
    if (2 if is_all_names else 4) * distinct > len(X):
        return False
    # A store with its region is a lone column too, if some stores come up more often than others.
    is_lone = is_all_names and max(column.n_unique() for column in X.frame) == distinct
    if is_lone and 4 * distinct < len(X) and counts.n_unique() > 2:
        return True
    generator = np.random.default_rng(0)
    shuffled = pl.DataFrame([column.gather(generator.permutation(len(X))) for column in X.frame])
    return len(X) - shuffled.hash_rows().n_unique() >= _BY_CHANCE * (len(X) - distinct)


def _targets_differ(inputs: pl.Series, y: pl.Series) -> bool:
    """Whether rows of equal inputs have different targets too often to be copies.

    The measure is how often they would if the targets were shuffled. The more rows have inputs of
    their own, the less harm it does to keep the others together, and the more it takes.
    """
    rows = pl.DataFrame({"inputs": inputs, "own": y, "shuffled": y.shuffle(seed=0)})
    mixed = rows.group_by("inputs").agg(pl.col("own", "shuffled").n_unique() > 1)
    share_alone = int(inputs.is_unique().sum()) / len(inputs)
    return int(mixed["own"].sum()) > max(0.1, share_alone) * int(mixed["shuffled"].sum())


def _seldom_ties(y: pl.Series, inputs: pl.DataFrame) -> bool:
    """Whether the target has so many values that a row which repeats whole is a copy."""
    distinct = inputs.with_columns(y).hash_rows().n_unique()
    if 2 * y.n_unique() < distinct:
        return False
    shuffled = inputs.with_columns(y.shuffle(seed=0))
    return len(y) - shuffled.hash_rows().n_unique() <= _BY_CHANCE * (len(y) - distinct)


def joined_by_copies(groups: Indices, copies: Indices) -> Indices:
    """The user's groups, of which those that share a copied row become one.

    Where that would leave few of them, the rows are equal by chance, and the groups stay.
    """
    links = np.unique(np.column_stack([groups, groups[copies]])[groups != groups[copies]], axis=0)
    joined = np.arange(groups.max() + 1)
    while (joined[links[:, 0]] != joined[links[:, 1]]).any():
        np.minimum.at(joined, joined[links], joined[links].min(axis=1, keepdims=True))
        while (joined[joined] != joined).any():
            joined = joined[joined]
    largest = np.bincount(joined[np.unique(groups)]).max()
    return joined[groups] if largest <= len(np.unique(groups)) / 10 else groups


def duplicate_rows(
    X: Table, y: pl.Series, groups: NDArray[Any], left_out: Collection[str]
) -> list[Note]:
    """A warning if rows are equal in all of the file's columns, but perhaps for a fresh number."""
    hashes = X.frame.with_columns(y).hash_rows()
    apart = ""
    unique = (c.name for c in X.frame if c.name in left_out and c.n_unique() == len(c))
    if (identifier := next(unique, None)) is not None:
        without = X.drop(identifier).frame.with_columns(y).hash_rows()
        if without.n_unique() < hashes.n_unique():
            hashes, apart = without, f", apart from {identifier!r}"
    rows = (~hashes.is_first_distinct()).arg_true().to_numpy()
    if len(rows) < max(2, NOTEWORTHY * len(y)):
        return []
    message = (
        f"{counted(len(rows), 'row')} ({len(rows) / len(y):.1%}) repeat an earlier one{apart} "
        f"({X.place(rows)}). "
    )
    if np.mean(groups[rows] != rows) >= 0.5:
        message += "No row is scored by a model that learnt its copy, but copies count in the fit."
    else:
        message += (
            "The columns have so few values that this can be chance, so each row counts as a case. "
            "If they are copies, remove them: they would flatter the score."
        )
    return [Note("duplicate_rows", None, message)]


def shared_rows(sample: Sample, test: Sample, answers: Answers, metric: Metric) -> list[Note]:
    """A warning if the test file repeats training rows, with the score on its other rows."""
    learnt, tested = (
        pl.DataFrame(encode(sample.X.schema, rows.X), orient="row") for rows in (sample, test)
    )
    if _targets_differ(learnt.hash_rows(), sample.y):
        if not _seldom_ties(sample.y, learnt) and learnt.is_duplicated().sum() > len(sample) / 2:
            return []  # The training rows share their inputs in the same way.
        if not sample.classifies:
            learnt, tested = learnt.with_columns(y=sample.y), tested.with_columns(y=test.y)
    elif repeat_by_chance(sample.X):
        return []
    new = ~np.isin(tested.hash_rows().to_numpy(), learnt.hash_rows().to_numpy())
    if (count := len(new) - int(new.sum())) < max(1, NOTEWORTHY * len(new)):
        return []
    message = (
        f"{count:,} of the test file's {counted(len(new), 'row')} ({count / len(new):.1%}) were "
        "among the training rows too, which flatters the score."
    )
    if new.sum() > 1:
        message += f" On the others it is {metric.shown(metric(answers.take(new)))}."
    return [Note("duplicate_rows", None, message)]
