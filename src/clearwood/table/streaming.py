"""A file of any length, read by a model's schema a piece at a time, as if it were read whole.

The file is gone through twice. The first time is for whatever can refuse it, and for the little
that one piece has to know of the others, such as that some of its dates are in another order.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from clearwood.table.column import Shown
from clearwood.table.encode import encode
from clearwood.table.files import TableFile
from clearwood.table.grid import Grid
from clearwood.table.notes import ColumnError, Note, added_up
from clearwood.table.read import typed_table
from clearwood.table.schema import Schema
from clearwood.table.table import Table


class Stream:
    """The pieces of a file. Columns that the schema lacks stay as they were written.

    options: those of `typed_table`. progress: called with a few words at each piece.
    """

    def __init__(
        self,
        file: TableFile,
        schema: Schema,
        options: dict[str, Any],
        progress: Callable[[str], None],
    ) -> None:
        self._file, self._schema, self._options = file, schema, options
        self._shown: Shown = {}
        while not self._survey(progress):
            pass

    def __iter__(self) -> Iterator[Table]:
        yield from map(self._typed, islice(self._file.pieces(), self._n_pieces - 1))
        self._file.check_unchanged()
        yield self._last

    def _survey(self, progress: Callable[[str], None]) -> bool:
        """Read all pieces. False if one has shown something that an earlier one had to know."""
        self.n_rows = self._n_pieces = 0
        refusals: dict[int, list[Note]] = {}
        lacking = set()
        for grid in self._file.pieces():
            self.n_rows, self._n_pieces = self.n_rows + len(grid.lines), self._n_pieces + 1
            try:
                self._last = self._typed(grid)
            except ColumnError as error:
                refusals[error.position] = added_up([*refusals.get(error.position, ()), error.note])
            else:
                if self._n_pieces == 1:  # The lack of a column need not wait for the last row.
                    encode(self._schema, self._last.take(slice(1)))
            progress(f"Checking the file, row {self.n_rows:,}")
            lacking |= {key for key, found in self._shown.items() if not found}
        if any(self._shown[key] for key in lacking):
            return False
        if refusals:  # The leftmost, as for a whole file.
            raise ColumnError.of(refusals[min(refusals)][0])
        return True

    def _typed(self, grid: Grid) -> Table:
        return typed_table(grid, schema=self._schema, shown=self._shown, **self._options)
