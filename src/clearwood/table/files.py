"""From a file to a grid of cells: CSV or TSV, either gzipped, Excel or Parquet."""

import codecs
import errno
import gzip
import io
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import polars as pl

from clearwood._files import STANDARD_STREAM, FilePath, naming_errors
from clearwood._text import option
from clearwood._threads import blocks
from clearwood.errors import DataError, ParameterError
from clearwood.table import limits
from clearwood.table.delimited import Lines, read_delimited
from clearwood.table.grid import Grid
from clearwood.table.layout import TOP_ROWS, find_pieces, find_table
from clearwood.table.stored import ParquetFile
from clearwood.table.workbook import read_workbook

PIECE_BYTES = 6 << 20  # Of text.
PIECE_CELLS = 2_000_000  # Of Parquet.
_BYTES_AT_ONCE = 32 << 20  # Of a text file that is read whole.

Blocks = Iterator[tuple[bytes, bool]]  # Each with whether it is the last.

# How such files start.
WORKBOOK, PARQUET, GZIP, _OLD_WORKBOOK = b"PK\3\4", b"PAR1\x15", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"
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


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put a file's name before the errors of a block."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


@contextmanager
def open_table(path: FilePath, is_limited: bool) -> Iterator[IO[bytes]]:
    """A file that can be read more than once. For that, a pipe is copied to a temporary one."""
    is_piped, path = os.fspath(path) == STANDARD_STREAM, Path(path).expanduser()
    if is_piped and (not hasattr(sys.stdin, "buffer") or sys.stdin.isatty()):
        raise DataError("Nothing is piped in. Name a file, or send one in with < or |.")
    if not is_piped and path.is_dir():
        message = "It is a folder. Name a file, or pass --scheduler local to read all of its files"
        raise IsADirectoryError(errno.EISDIR, message, str(path))
    with nullcontext(sys.stdin.buffer) if is_piped else path.open("rb") as file:
        if not is_piped and path.is_file():
            yield file
            return
        with tempfile.SpooledTemporaryFile(_BYTES_AT_ONCE) as copy:
            while block := file.read(PIECE_BYTES):
                limits.check_bytes(copy.tell() + len(block) if is_limited else 0)
                with naming_errors("The copy of the input in the temporary folder (TMPDIR)"):
                    copy.write(block)
            yield copy


@dataclass
class TableFile:
    """An open file. `expected` names help to find the header."""

    file: IO[bytes]
    encoding: str | None
    sheet: str | int | None
    separator: str | None
    expected: Collection[str]

    def __post_init__(self) -> None:
        self._size = self.file.seek(0, os.SEEK_END)
        self.file.seek(0)
        self._is_gzip = self.file.read(2) == GZIP
        self._start, _ = next(self._blocks(100_000))

    def whole(self) -> Grid:
        """The data rows under their column names."""
        limits.check_bytes(self._size)
        if self._start.startswith(WORKBOOK):
            grid = find_table(read_workbook(self._content(), self.sheet), self.expected)
        elif self._start.startswith(PARQUET):
            grid = ParquetFile(self._content()).grid(self.expected)
        else:
            grids, n_rows = [], 0
            for grid in self._cells(self._within_limit()):
                grids.append(grid)
                n_rows += len(grid.lines)
                limits.check_shape(self._at_least(n_rows), grid.cells.width)
            grid = find_table(Grid.followed_by(*grids), self.expected)
        return _with_long_cells_marked(grid)

    def pieces(self) -> Iterator[Grid]:
        """The same, a piece at a time. A workbook is one piece, as is Parquet in gzip or a pipe."""
        if not self._start.startswith((WORKBOOK, PARQUET)):
            grids = find_pieces(lambda: self._cells(self._blocks(PIECE_BYTES)), self.expected)
        elif self._start.startswith(PARQUET) and not self._is_gzip and self._path:
            parquet = ParquetFile(self._path)
            n_pieces = max(
                parquet.n_rows * parquet.n_columns / PIECE_CELLS, self._size / (4 * PIECE_BYTES)
            )
            parts = blocks(parquet.n_rows or 1, int(parquet.n_rows / n_pieces) + 1)
            grids = (parquet.grid(self.expected, rows) for rows in parts)
        else:
            return iter([self.whole()])
        return map(_with_long_cells_marked, grids)

    def check_unchanged(self) -> None:
        if self.file.seek(0, os.SEEK_END) != self._size:
            raise DataError("The file changed while it was read. Wait until it is written.")

    @property
    def _path(self) -> Path | None:
        return Path(self.file.name) if isinstance(self.file.name, str) else None

    def _blocks(self, size: int) -> Blocks:
        """The unpacked content. Several of these can be under way at once."""
        self.file.seek(0)
        source = gzip.GzipFile(fileobj=self.file, mode="rb") if self._is_gzip else self.file
        while True:
            try:
                block = source.read(size)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise DataError(f"The gzip file is damaged ({error}). Copy it again.") from None
            position = self.file.tell()
            yield block, len(block) < size
            if len(block) < size:
                return
            self.file.seek(position)

    def _within_limit(self) -> Blocks:
        n_bytes = 0
        for block, is_last in self._blocks(_BYTES_AT_ONCE):
            n_bytes += len(block)
            limits.check_bytes(self._at_least(n_bytes))
            yield block, is_last

    def _at_least(self, so_far: int) -> int:
        """What the whole file has of something, if its other parts have even half as much."""
        return max(so_far, so_far * self._size // (2 * self.file.tell() or 1))

    def _content(self) -> bytes:
        return b"".join(block for block, _ in self._within_limit())

    def _cells(self, content: Blocks) -> Iterator[Grid]:
        _refuse_other_formats(self._start)
        texts = _lines(content, _decoder(self.encoding or "utf-8", self._start), self.encoding)
        return read_delimited(texts, self.separator, self.expected)


def _decoder(encoding: str, start: bytes) -> io.IncrementalNewlineDecoder:
    try:
        b"a".decode(encoding, "ignore")  # Codecs such as hex are not for text.
    except (LookupError, UnicodeError):
        raise ParameterError(f"{encoding!r} is no text encoding. Try gbk or cp1252.") from None
    name = codecs.lookup(encoding).name
    if name in ("utf-16", "utf-32") and b"\xfe" not in start[:3]:  # It has no byte order mark.
        name += "-le"
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(name)(), translate=True)


def _lines(
    content: Blocks, decoder: io.IncrementalNewlineDecoder, encoding: str | None
) -> Iterator[Lines]:
    """The content as UTF-8, cut between lines. The first part has all of the top rows."""
    rest, n_lines = b"", 0
    for block, is_last in content:
        try:
            text = rest + decoder.decode(block, is_last).encode()
        except UnicodeError as error:
            before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            line = n_lines + (rest + before if isinstance(before, bytes) else rest).count(b"\n") + 1
            raise DataError(
                f"Line {line} is not {encoding or 'utf-8'} text. Try --encoding with the file's "
                "encoding, such as gbk (Chinese Windows), cp1252 (Western Windows) or utf-16."
            ) from None
        text = text if n_lines else text.removeprefix(codecs.BOM_UTF8)
        if is_last:
            yield Lines(text, True)
            return
        count, end = text.count(b"\n"), text.rfind(b"\n") + 1
        if len(text) - end > limits.MAX_LINE_BYTES:
            raise DataError(
                f"Line {n_lines + count + 1} is over the limit of {limits.MAX_LINE_BYTES >> 20} "
                "MiB. Is this a table, with a line for each row?"
            )
        if n_lines + count <= TOP_ROWS:
            rest = text
        else:
            yield Lines(text[:end], False)
            rest, n_lines = text[end:], n_lines + count


def _refuse_other_formats(start: bytes) -> None:
    if start.startswith(_OLD_WORKBOOK):
        raise DataError("This is an .xls workbook, or one with a password. Save it as plain .xlsx.")
    for pattern, name in _OTHER_FORMATS.items():
        if re.match(pattern, start.removeprefix(codecs.BOM_UTF8)):
            raise DataError(f"This is {name}. Save the table as CSV, xlsx or Parquet.")


def _with_long_cells_marked(grid: Grid) -> Grid:
    faults = {}
    for column in grid.cells:
        # Bytes are quicker to count than characters, and never fewer.
        is_long = column.dtype == pl.String and column.estimated_size() > limits.MAX_CELL_LENGTH
        if is_long and (column.str.len_bytes() > limits.MAX_CELL_LENGTH).any():
            rows = (column.str.len_chars() > limits.MAX_CELL_LENGTH).arg_true().to_numpy()
            if len(rows):
                faults[column.name] = (
                    f"Column {column.name!r} has a cell over the limit of "
                    f"{limits.MAX_CELL_LENGTH:,} characters, in {grid.place(rows)}. Shorten it, "
                    f"or pass {option('drop', column.name)}."
                )
    return replace(grid, faults=grid.faults | faults)
