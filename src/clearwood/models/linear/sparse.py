"""SciPy's sparse matrices as the design matrix. They bring their own products, so nothing here
imports SciPy."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clearwood._threads import Threads
from clearwood.errors import DataError
from clearwood.models.design import Array, Design
from clearwood.table.schema import Column, Schema


def is_sparse(X: Any) -> bool:
    return hasattr(type(X), "tocsr")


def by_rows(X: Any, schema: Schema | None = None, owner: str = "") -> Any:
    """A sparse matrix as compressed rows of float64, checked against a fitted model's `schema`."""
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise DataError(
            f"A sparse X must hold real numbers in rows and columns, but it has shape {X.shape} "
            f"and holds {X.dtype}."
        )
    if schema is not None and not schema.all_numbers:
        raise DataError(f"X is a sparse matrix, but {owner} was fitted on more than numbers.")
    if schema is not None and X.shape[1] != len(schema.columns):
        raise DataError(
            f"X has {X.shape[1]} features, but {owner} is expecting {len(schema.columns)} features "
            "as input. Pass the columns that it was fitted on."
        )
    matrix = X.tocsr().astype(np.float64, copy=False)
    if not matrix.has_canonical_format:  # Two entries for one cell add up, but their squares don't.
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if not (is_finite := np.isfinite(matrix.data)).all():
        entry = is_finite.argmin()
        row = np.searchsorted(matrix.indptr, entry, side="right") - 1
        raise DataError(
            f"The sparse matrix holds {matrix.data[entry]} in row {row}, column "
            f"{matrix.indices[entry]} (counting from 0). Replace NaN and infinity with numbers."
        )
    return matrix


def sparse_schema(n_columns: int) -> Schema:
    if not n_columns:
        raise DataError("The table is empty: 0 feature(s) while a minimum of 1 is required.")
    return Schema(tuple(Column(f"x{index}", "number") for index in range(n_columns)), named=False)


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """What a `DesignMatrix` does, for a sparse matrix with a column for each term."""

    rows: Any

    @classmethod
    def of(cls, design: Design, X: Any) -> Self:
        """A model that was fitted with gaps has terms for them, which stay empty."""
        if len(design.terms) == X.shape[1]:
            return cls(X)
        columns = np.flatnonzero(design.is_number)[X.indices]
        return cls(type(X)((X.data, columns, X.indptr), shape=(X.shape[0], len(design.terms))))

    def __len__(self) -> int:
        return self.rows.shape[0]

    def blocks(self) -> list[slice]:
        return [slice(None)]

    def take(self, rows: Any) -> Self:
        return type(self)(self.rows[rows])

    def shifted(self, shift: Array, threads: Threads) -> Self:
        """Only columns that are nearly full have a shift, so the matrix hardly grows."""
        if not shift.any():
            return self
        sparse = type(self.rows)
        return type(self)(self.rows - sparse(np.ones((len(self), 1))) @ sparse(shift[None]))

    def times(self, theta: Array) -> Array:
        return self.rows @ theta[:-1] + theta[-1]

    def transposed_times(self, values: Array) -> Array:
        return np.vstack([self.rows.T @ values, values.sum(axis=0)])

    def gram(self, weight: Array) -> Array:
        gram = np.empty((self.rows.shape[1] + 1,) * 2)
        gram[:-1, :-1] = (self.rows.T @ self.rows.multiply(weight[:, None])).toarray()
        gram[-1] = gram[:, -1] = self.transposed_times(weight[:, None])[:, 0]
        return gram

    def squared(self) -> Self:
        return type(self)(self.rows.power(2))
