"""A row's cell in words, for an explanation."""

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats
from clearwood.table.schema import UNSEEN, Column, Schema


def cell_words(schema: Schema, column: int, X: Floats, push: Floats) -> NDArray[np.object_]:
    """For each encoded row, what it holds in an input column, such as "age = 73".

    push: (n_rows, n_features), how strongly each feature speaks for what is being explained.
    """
    return _stated(schema.features[column], X[:, column])


def _stated(column: Column, cells: Floats) -> NDArray[np.object_]:
    def words(cell: float) -> str:
        if cell != cell or (column.is_categorical and cell == UNSEEN):
            return f"{column.name} is {column.describe(cell)}"
        value = f"{cell:.10g}" if column.kind == "number" else column.describe(cell)
        return f"{column.name} = {value}"

    distinct, places = np.unique(cells, return_inverse=True)
    return np.array([words(cell) for cell in distinct.tolist()], object)[places]
