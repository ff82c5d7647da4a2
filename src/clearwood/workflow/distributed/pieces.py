"""Many files, or one that is too large for memory, as pieces that a worker can read one by one."""

import codecs
import glob
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from clearwood._files import STANDARD_STREAM, FilePath
from clearwood.errors import DataError
from clearwood.table import Note, Table
from clearwood.table.delimited import end_of_rows
from clearwood.table.files import GZIP, PARQUET, WORKBOOK, TableFile, naming
from clearwood.table.grid import Declared, EmptyTableError, Grid
from clearwood.table.read import typed_table
from clearwood.table.schema import Schema
from clearwood.table.stored import ParquetFile

PIECE_BYTES = 16 << 20  # Of text.
PIECE_CELLS = 4_000_000  # Of Parquet.
_LONGEST_LINE = 1 << 24
_OF_THE_FILE = ("encoding", "sheet", "separator")

Reading = dict[str, Any]  # The options of `read_table`.


def find_files(pattern: FilePath) -> list[Path]:
    """The files that a name, a folder or a glob stands for, in order."""
    if os.fspath(pattern) == STANDARD_STREAM:
        raise DataError("Workers cannot read standard input. With --scheduler, name a file.")
    path = Path(pattern).expanduser()
    if path.is_dir():
        found = _inside(path)
    else:
        found = [path] if path.exists() else list(map(Path, glob.glob(str(path), recursive=True)))
    for each in found:  # It grows by what each folder of a partition holds.
        if "=" in each.name and each.is_dir():
            found += _inside(each)
    if files := sorted({each.absolute() for each in found if each.is_file()}):
        return files
    raise DataError(f"No file matches {os.fspath(pattern)!r}.")


def _inside(folder: Path) -> list[Path]:
    """Without files such as _SUCCESS, which writers of Parquet leave beside the data."""
    return [
        each
        for each in folder.iterdir()
        if not each.name.startswith(("_", ".")) or ("=" in each.name and each.is_dir())
    ]


def _with_partitions(grid: Grid, path: Path, declared: dict[str, Declared]) -> Grid:
    """Add the columns that stand only in the folders' names, as in region=North/part-0.parquet."""
    for folder in takewhile(lambda name: "=" in name[1:], reversed(path.parent.parts)):
        name, _, value = map(unquote, folder.partition("="))
        if name not in grid.cells.columns:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            cells = grid.cells.with_columns(pl.lit(cell, pl.String).alias(name))
            own = {name: declared[name]} if name in declared else {}
            grid = replace(grid, cells=cells, declared=grid.declared | own)
    return grid


@dataclass(frozen=True)
class Piece:
    """span: rows of Parquet, or bytes of text that go below the first `head` bytes. None for all.

    skipped: the lines of a text file that lie before the piece, but for those of the head.
    """

    path: Path
    span: tuple[int, int] | None = None
    head: int | None = None
    skipped: int = 0

    def grid(self, reading: Reading, expected: list[str]) -> Grid | None:
        """The cells, or None if there are no rows."""
        name = f"{self.path} (add {self.skipped:,} to its lines)" if self.skipped else self.path
        options, declared = _file_options(reading), dict[str, Declared]()
        with naming(name):
            try:
                if self.span is None:
                    with self.path.open("rb") as file:
                        grid = TableFile(file, *options, expected).whole()
                elif self.head is None:
                    parquet = ParquetFile(self.path)
                    grid, declared = parquet.grid(expected, slice(*self.span)), parquet.declared
                else:
                    with self.path.open("rb") as file:
                        head = file.read(self.head)
                        file.seek(self.span[0])
                        text = head + file.read(self.span[1] - self.span[0])
                    grid = TableFile(io.BytesIO(text), *options, expected).whole()
            except EmptyTableError:
                return None
        grid = _with_partitions(grid, self.path, declared)
        return replace(grid, lines=grid.lines + self.skipped, notes=_named(name, grid.notes))

    def table(self, grid: Grid, reading: Reading, schema: Schema | None) -> Table:
        with naming(self.path):
            table = typed(replace(grid, notes=()), reading, schema)
        return replace(table, notes=(*grid.notes, *_named(self.path, table.notes)))


def typed(grid: Grid, reading: Reading, schema: Schema | None = None) -> Table:
    options = {name: value for name, value in reading.items() if name not in _OF_THE_FILE}
    return typed_table(grid, schema=schema, **options)


def first_of_each_kind(notes: list[Note]) -> list[Note]:
    """Of a thousand files, each may have the same to say about a column."""
    kinds: dict[tuple[str, str | None], list[Note]] = {}
    for note in notes:
        kinds.setdefault((note.kind, note.column), []).append(note)
    return [
        replace(first, message=first.message + " So it is further on, too." * bool(others))
        for first, *others in kinds.values()
    ]


def cut(path: Path, reading: Reading) -> list[Piece]:
    """The pieces of one file. What is gzipped, or not in an encoding like ASCII, stays whole."""
    with naming(path), path.open("rb") as file:
        start = file.peek(8)
        if start.startswith(WORKBOOK):
            raise DataError("--scheduler reads CSV and Parquet. Save the workbook as one of them.")
        if start.startswith(PARQUET):
            parquet = ParquetFile(path)
            step = max(1, PIECE_CELLS // max(1, parquet.n_columns))
            return [Piece(path, (at, at + step)) for at in range(0, parquet.n_rows, step)]
        is_wide = b"\0" in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if is_wide or start.startswith(GZIP) or path.stat().st_size <= PIECE_BYTES:
            return [Piece(path)]
        return list(_cut_text(path, file, reading))


def _file_options(reading: Reading) -> tuple[Any, Any, Any]:
    encoding, sheet, separator = map(reading.get, _OF_THE_FILE)
    return encoding, sheet, separator


def _cut_text(path: Path, file: IO[bytes], reading: Reading) -> Iterator[Piece]:
    top = file.readline(_LONGEST_LINE)
    if b"\r" in top and b"\n" not in top:
        yield Piece(path)  # Its lines end as on an old Mac.
        return
    first = next(TableFile(file, *_file_options(reading), ()).pieces())
    file.seek(0)
    head = len(b"".join(islice(file, first.lines[0] - 1)))
    start, skipped, text = file.seek(head), 0, b""
    while more := file.read(PIECE_BYTES) + file.readline(_LONGEST_LINE):
        text += more
        # A quote that is never closed is left to the worker, which names its line.
        is_overlong = len(text) > len(more) + _LONGEST_LINE
        if end := end_of_rows(text, first.separator) or is_overlong * len(text):
            yield Piece(path, (start, start + end), head, skipped)
            start, skipped, text = start + end, skipped + text.count(b"\n", 0, end), text[end:]
    if text:
        yield Piece(path, (start, start + len(text)), head, skipped)


def _named(name: object, notes: tuple[Note, ...]) -> tuple[Note, ...]:
    return tuple(replace(note, message=f"{name}: {note.message}") for note in notes)
