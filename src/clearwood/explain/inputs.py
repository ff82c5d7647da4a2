"""A model's input with one column's cells taken from other rows.

Permutation importance takes them in a random order, and partial dependence all from one row.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import numpy as np

from clearwood._types import Indices
from clearwood.base import Encoded, TableModel
from clearwood.errors import DataError, ParameterError
from clearwood.table.encode import Source, column_position, learn_schema
from clearwood.table.schema import Schema


class Inputs:
    """The rows X, as `model.predict` takes them.

    One of Clearwood's models gets its encoded matrix, since reading text and dates takes longer
    than predicting. Any other, or a wrapper around one, gets the container that it was given.
    """

    def __init__(self, model: Any, X: Any) -> None:
        if not hasattr(model, "predict"):
            raise ParameterError(f"A {type(model).__name__} has no predict. Pass a fitted model.")
        self._is_list = isinstance(X, list | tuple)
        self._schema: Schema | None = None
        self._cells: Any
        if isinstance(model, TableModel) and isinstance(model.innermost, TableModel):
            self._cells = np.array(model.encode(X), order="C")
            self._schema, self.names = model.schema_, model.schema_.names
        elif isinstance(X, np.ndarray) or self._is_list:
            self._cells = np.array(X, dtype=object if self._is_list else None, order="C")
            if self._cells.ndim != 2:
                raise DataError(
                    f"X must be a table of rows and columns, not of shape {self._cells.shape}."
                )
            self.names = [f"x{index}" for index in range(self._cells.shape[1])]
        else:
            import narwhals

            native = X.frame if hasattr(type(X), "read_as") else X
            self._cells = narwhals.from_native(native, eager_only=True)
            self.names = [str(name) for name in self._cells.columns]

    def __len__(self) -> int:
        return len(self._cells)

    def positions(self, columns: Iterable[Any] | None) -> list[int]:
        """Of the columns that a caller gives by name or position; of all for None."""
        if columns is None:
            return list(range(len(self.names)))
        given = [columns] if isinstance(columns, str) else columns
        return [column_position(column, self.names, "columns") for column in given]

    def features_of(self, column: int) -> list[int]:
        """The column, and those that are derived from it."""
        if self._schema is None:
            return [column]
        return np.flatnonzero(self._schema.sources == column).tolist()

    def encoded(self) -> tuple[Schema, Any]:
        """The cells as one matrix of numbers, and what those stand for."""
        if self._schema is not None:
            return self._schema, self._cells
        is_array = isinstance(self._cells, np.ndarray)
        return learn_schema(Source(self._cells if is_array else self._cells.to_native()))

    def take(self, rows: Indices) -> Self:
        some = copy(self)
        vars(some)["_cells"] = self._cells[rows]
        return some

    @contextmanager
    def changed(self, features: list[int], donors: "Inputs", rows: Indices) -> Iterator[Any]:
        """The input, with these features as they are in some rows of `donors`."""
        given = donors.cells_at(rows, features)
        if not isinstance(self._cells, np.ndarray):
            yield self._cells.with_columns(*given).to_native()
            return
        original = self._cells[:, features]
        self._cells[:, features] = given
        try:
            if self._schema is not None:
                yield Encoded(self._cells)
            else:
                yield self._cells.tolist() if self._is_list else self._cells
        finally:
            self._cells[:, features] = original

    def cells_at(self, rows: Indices, features: list[int]) -> Any:
        if isinstance(self._cells, np.ndarray):
            return self._cells[rows[:, None], features]
        return [self._cells[:, feature][rows] for feature in features]
