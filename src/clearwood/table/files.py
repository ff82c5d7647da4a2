"""From a file to a grid of cells: CSV or TSV, either gzipped, Excel or Parquet."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from clearwood._files import STANDARD_STREAM, FilePath
from clearwood.errors import DataError, ParameterError
from clearwood.table import limits
from clearwood.table.delimited import read_delimited
from clearwood.table.grid import EmptyTableError, Grid
from clearwood.table.layout import find_table, name_columns
from clearwood.table.workbook import read_workbook

WORKBOOK, PARQUET = b"PK\3\4", b"PAR1\x15"  # How such files start.


def read_grid(
    path: FilePath,
    encoding: str | None,
    sheet: str | int | None,
    separator: str | None,
    expected: Collection[str],
) -> Grid:
    """The data rows under their column names. `expected` names help to find the header."""
    return grid_of(_unpacked(path), encoding, sheet, separator, expected)


def grid_of(
    data: bytes,
    encoding: str | None,
    sheet: str | int | None,
    separator: str | None,
    expected: Collection[str],
) -> Grid:
    if data.startswith(WORKBOOK):
        grid = find_table(read_workbook(data, sheet), expected)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError("This is an .xls workbook, or one with a password. Save it as plain .xlsx.")
    elif data.startswith(PARQUET):
        grid = _read_parquet(data)
    else:
        data = _as_utf8(data, encoding or "utf-8")
        grid = find_table(read_delimited(data, separator, expected), expected)
    _check_cell_lengths(grid)
    return grid


def _unpacked(path: FilePath) -> bytes:
    data = _content(path)
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"The gzip file is damaged ({error}). Copy it again.") from None


def _content(path: FilePath) -> bytes:
    if os.fspath(path) == STANDARD_STREAM:
        if not hasattr(sys.stdin, "buffer") or sys.stdin.isatty():
            raise DataError("Nothing is piped in. Name a file, or send one in with < or |.")
        return _read_within_limit(sys.stdin.buffer)
    path = Path(path).expanduser()
    limits.check_bytes(path.stat().st_size)
    with path.open("rb") as file:
        return file.read() if path.is_file() else _read_within_limit(file)


def _read_within_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
    content = io.BytesIO()
    while piece := file.read(2**22):
        limits.check_bytes(content.tell() + len(piece))
        content.write(piece)
    return content.getvalue()


def _as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        text = data.decode(encoding)
        return (data if encoding == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise ParameterError(f"{encoding!r} is no text encoding. Try gbk or cp1252.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DataError(
            f"Line {line} is not {encoding} text. Try --encoding with the file's encoding, such "
            "as gbk (Chinese Windows), cp1252 (Western Windows) or utf-16."
        ) from None


@contextmanager
def reading_parquet() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"The Parquet file is damaged ({error}). Copy it again.") from None


def _read_parquet(data: bytes) -> Grid:
    with reading_parquet():
        scan = pl.scan_parquet(io.BytesIO(data))
        limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    return parquet_grid(frame)


def parquet_grid(frame: pl.DataFrame) -> Grid:
    if frame.is_empty():
        raise EmptyTableError("The table is empty: it has no rows.")
    plain = {c.name: c for c in frame if not (c.dtype.is_nested() or c.dtype == pl.Binary)}
    if not plain:
        raise DataError("No column holds plain values. Give each part of a list its own column.")
    cells = pl.DataFrame([number_or_text(c.alias(str(i))) for i, c in enumerate(plain.values())])
    grid = Grid(cells, np.arange(1, len(frame) + 1))
    for name in (name for name in frame.columns if name not in plain):
        grid = grid.noting("skipped_column", f"Column {name!r} holds no plain values: left out.")
    return name_columns(grid, list(plain), "the file")


def number_or_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype.is_numeric():
        return column if column.dtype.is_integer() else column.cast(pl.Float64).fill_nan(None)
    return column.cast(pl.String)


def _check_cell_lengths(grid: Grid) -> None:
    for column in grid.cells:
        # Bytes are quicker to count than characters, and never fewer.
        if column.dtype == pl.String and (column.str.len_bytes() > limits.MAX_CELL_LENGTH).any():
            rows = (column.str.len_chars() > limits.MAX_CELL_LENGTH).arg_true().to_numpy()
            if len(rows):
                raise DataError(
                    f"Column {column.name!r} has a cell over the limit of "
                    f"{limits.MAX_CELL_LENGTH:,} characters, in {grid.place(rows)}. Shorten it."
                )
