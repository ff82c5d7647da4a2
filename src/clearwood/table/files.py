"""From a file to a grid of cells: CSV or TSV, either gzipped, Excel or Parquet."""

import codecs
import errno
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl

from clearwood._files import STANDARD_STREAM, FilePath
from clearwood._text import option
from clearwood.errors import DataError, ParameterError
from clearwood.table import limits
from clearwood.table.delimited import read_delimited
from clearwood.table.grid import Grid
from clearwood.table.layout import find_table
from clearwood.table.stored import ParquetFile
from clearwood.table.workbook import read_workbook

WORKBOOK, PARQUET = b"PK\3\4", b"PAR1\x15"  # How such files start.
_OTHER_FORMATS = {
    rb"(?i)(\s*+%[^\n]*+)*+\s*+@relation\s": "an ARFF file, as Weka writes them",
    rb'\s*+(\[\s*+)?\{\s*+"[^"\n]*+"\s*+:': "JSON",
    rb"(?i)\s*+<(\?xml|!doctype|html|table)\b": "XML or a web page",
    rb"%PDF-": "a PDF document",
    rb"SQLite format 3\0": "an SQLite database",
    rb"ARROW1\0": "an Arrow or Feather file",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"BZh\d1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|7z\xbc\xaf": "packed, and not with gzip",
}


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
        grid = ParquetFile(data).grid(expected)
    else:
        _refuse_other_formats(data)
        data = _as_utf8(data, encoding or "utf-8")
        grid = find_table(read_delimited(data, separator, expected), expected)
    return _with_long_cells_marked(grid)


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
    if path.is_dir():
        message = "It is a folder. Name a file, or pass --scheduler local to read all of its files"
        raise IsADirectoryError(errno.EISDIR, message, str(path))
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


def _refuse_other_formats(data: bytes) -> None:
    for pattern, name in _OTHER_FORMATS.items():
        if re.match(pattern, data[:100_000].removeprefix(codecs.BOM_UTF8)):
            raise DataError(f"This is {name}. Save the table as CSV, xlsx or Parquet.")


def _with_long_cells_marked(grid: Grid) -> Grid:
    faults = {}
    for column in grid.cells:
        # Bytes are quicker to count than characters, and never fewer.
        if column.dtype == pl.String and (column.str.len_bytes() > limits.MAX_CELL_LENGTH).any():
            rows = (column.str.len_chars() > limits.MAX_CELL_LENGTH).arg_true().to_numpy()
            if len(rows):
                faults[column.name] = (
                    f"Column {column.name!r} has a cell over the limit of "
                    f"{limits.MAX_CELL_LENGTH:,} characters, in {grid.place(rows)}. Shorten it, "
                    f"or pass {option('drop', column.name)}."
                )
    return replace(grid, faults=grid.faults | faults)
