"""Rows that are copies of each other.

A model that is scored on a copy of a row that it learnt looks better than it is, so copies must
stay on one side of every split. But where the columns allow only a few combinations, rows repeat by
chance, new rows will repeat them too, and holding a whole combination out would be unfair.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._text import counted
from clearwood.table import Note, Table

NOTEWORTHY = 0.005  # The share of repeated rows from which they get a warning.


def repeat_by_chance(X: Table) -> bool:
    """Whether rows repeat often, and nearly as often once each column is shuffled on its own."""
    distinct = X.frame.hash_rows().n_unique()
    # Shuffling cannot tell copies from chance in a lone column, and measurements seldom tie.
    times = 2 if set(X.frame.dtypes) <= {pl.String(), pl.Boolean()} else 4
    if times * distinct > len(X):
        return False
    generator = np.random.default_rng(0)
    shuffled = pl.DataFrame([column.gather(generator.permutation(len(X))) for column in X.frame])
    return len(X) - shuffled.hash_rows().n_unique() >= 0.8 * (len(X) - distinct)


def copy_groups(X: Table) -> NDArray[np.intp]:
    """For each row, the position of the first row that it is a copy of, or else its own."""
    own = np.arange(len(X))
    if repeat_by_chance(X):
        return own
    _, first, group, sizes = np.unique(
        X.frame.hash_rows().to_numpy(), return_index=True, return_inverse=True, return_counts=True
    )
    # What a good part of the table looks like is a common case, such as "nothing bought".
    return np.where(sizes[group] > max(20, len(X) / 10), own, first[group])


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
