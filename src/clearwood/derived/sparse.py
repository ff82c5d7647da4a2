"""A matrix that is nearly all zeros, such as the counts of words in texts, stored row by row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import kernel
from clearwood._types import Floats, Indices


class SparseRows(NamedTuple):
    """Compressed sparse rows: those of row r are the entries from starts[r] up to starts[r + 1]."""

    starts: Indices
    columns: NDArray[np.uint32]
    values: Floats
    width: int

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def row_of_entries(self) -> Indices:
        return np.repeat(np.arange(self.n_rows), np.diff(self.starts))

    def presence(self) -> Floats:
        """A dense matrix, with 1 for each entry."""
        dense = np.zeros((self.n_rows, self.width))
        dense[self.row_of_entries, self.columns] = 1
        return dense

    def times(self, weights: Floats, rows: Indices | None = None) -> Floats:
        """The product of all or some rows with a dense matrix, (width, n_scores)."""
        rows = np.arange(self.n_rows) if rows is None else rows
        product = np.zeros((len(rows), weights.shape[1]))
        _multiply(self, rows, np.ascontiguousarray(weights), product)
        return product


def stacked(blocks: Sequence[SparseRows]) -> SparseRows:
    """The blocks' rows, one block below the other."""
    lengths = np.concatenate([[0], *(np.diff(block.starts) for block in blocks)])
    columns = np.concatenate([block.columns for block in blocks])
    values = np.concatenate([block.values for block in blocks])
    return SparseRows(lengths.cumsum(), columns, values, blocks[0].width)


def side_by_side(blocks: Sequence[SparseRows]) -> SparseRows:
    """The blocks' columns, one block after the other."""
    if len(blocks) == 1:
        return blocks[0]
    starts = np.sum([block.starts for block in blocks], axis=0)
    columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
    joined = SparseRows(starts, columns, values, sum(block.width for block in blocks))
    next_entry, first_column = starts[:-1].copy(), 0
    for block in blocks:
        _append(block, first_column, joined, next_entry)
        first_column += block.width
    return joined


@kernel
def _append(block: SparseRows, first_column: int, joined: SparseRows, next_entry: Indices) -> None:
    for row in range(len(next_entry)):
        for entry in range(block.starts[row], block.starts[row + 1]):
            joined.columns[next_entry[row]] = first_column + block.columns[entry]
            joined.values[next_entry[row]] = block.values[entry]
            next_entry[row] += 1


@kernel
def _multiply(matrix: SparseRows, rows: Indices, weights: Floats, product: Floats) -> None:
    for place, row in enumerate(rows):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            column, value = matrix.columns[entry], matrix.values[entry]
            for score in range(weights.shape[1]):
                product[place, score] += value * weights[column, score]
