"""Predicting files on a cluster. The answers pass through the client a few pieces at a time."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from clearwood._spreadsheet import to_csv
from clearwood._text import quoted
from clearwood.dask.dataset import portable
from clearwood.dask.partitions import sealed
from clearwood.drift.glance import glanced_rows, gross_drift
from clearwood.errors import DataError
from clearwood.table import Note
from clearwood.table.files import naming
from clearwood.workflow.distributed.pieces import Piece, Reading, first_of_each_kind
from clearwood.workflow.distributed.scheduler import pieces_of
from clearwood.workflow.predict import predict_rows


class StreamedPredictions:
    """All files' rows as one table. `n_rows` and `notes` are complete once it has been written."""

    def __init__(
        self, client: Any, model: Any, files: list[Path], reading: Reading, reasons: int = 0
    ) -> None:
        self.client, self.pieces = client, pieces_of(client, files, reading)
        self.n_rows, self.notes = 0, list[Note]()
        # One task holds the model, so that it is sent to each worker once.
        self._predict = client.submit(
            partial, sealed(_predict, portable(model), reading, reasons), pure=False
        )

    def chunks(self, name: str = "") -> Iterator[bytes]:
        """The content of a file of that name, in the order of the rows."""
        pieces, waiting = deque(self.pieces), deque[Any]()
        columns, ahead = None, 2 * sum(self.client.nthreads().values()) or 1
        while pieces or waiting:
            # The first piece that has rows settles the order of the columns.
            while pieces and len(waiting) < (ahead if columns else 1):
                arguments = self._predict, pieces.popleft(), name, columns
                waiting.append(self.client.submit(_call, *arguments, pure=False))
            if found := waiting.popleft().result():
                columns, content, n_rows, notes = found
                self.n_rows += n_rows
                self.notes += notes
                yield content
        if not self.n_rows:
            raise DataError("The table is empty: none of the files has a row.")
        self.notes = first_of_each_kind(self.notes)


def _call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


def _predict(
    model: Any, reading: Reading, reasons: int, piece: Piece, name: str, columns: list[str] | None
) -> tuple[list[str], bytes, int, list[Note]] | None:
    schema = replace(model.schema_, target=None)
    if (grid := piece.grid(reading, schema.names if schema.named else [])) is None:
        return None
    table = piece.table(grid, reading, schema)
    with naming(piece.path):
        matrix = model.encode(table)
    predictions = predict_rows(model, table, matrix, reasons)
    frame = predictions.frame
    if columns and (odd := sorted(set(columns) ^ set(frame.columns))):
        raise DataError(
            f"The files must have the same columns, but {piece.path} differs from the first in "
            f"{quoted(odd)}."
        )
    frame = frame[:, [frame.get_column_index(column) for column in columns or frame.columns]]
    # Only the first piece has the header. Gzip files that follow each other are one gzip file.
    content = to_csv(frame, name, with_header=not columns)
    used = {None, *(schema.names if schema.named else table.names)}
    notes = [note for note in table.notes if note.column in used]
    for note in (*predictions.notes, *gross_drift(model, matrix[glanced_rows(*matrix.shape)])):
        notes.append(replace(note, message=f"{piece.path}: {note.message}"))
    return frame.columns, content, len(frame), notes
