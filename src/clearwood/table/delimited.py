"""From CSV text to a grid.

polars parses the rows. It expects a regular file and cannot say where one is not, so an irregular
file first goes through Python's csv module, which either mends it or names the faulty line.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from clearwood._text import shorten
from clearwood.errors import DataError, ParameterError
from clearwood.table import limits
from clearwood.table.grid import Grid
from clearwood.table.layout import TOP_ROWS, find_header, skipped_above
from clearwood.table.notes import Note, Tally
from clearwood.table.spaced import is_spaced, single_spaced

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}  # The first wins a tie.


class Lines(NamedTuple):
    """Some whole lines of a file, in UTF-8 and each ending in \\n."""

    text: bytes
    is_last: bool


def read_delimited(
    texts: Iterator[Lines], separator: str | None, expected: Collection[str]
) -> Iterator[Grid]:
    """The header and the rows below it, in pieces. The first of `texts` has the top rows."""
    # The csv module has one limit for the whole process, and it is too low for a cell of remarks.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_UNUSED_CELL_LENGTH))
    data, is_last = next(texts)
    top = [line.decode() for line in islice(io.BytesIO(data), TOP_ROWS)]
    if top and "\0" in top[0].rstrip("\0\n"):
        raise DataError("This is not a text file, or not in UTF-8. Try --encoding utf-16-le.")
    if top and (stated := re.fullmatch(r"sep=(.)\s*", top[0])):  # Excel's convention
        separator = separator or stated[1]
        data, top[0] = data[len(top[0].encode()) - 1 :], "\n"
    separator = separator or ("space" if is_spaced(top, expected) else _guess_separator(top))
    separator = _checked(separator)
    pieces = _whole_rows(chain([Lines(data, is_last)], texts), separator)

    data = next(pieces, b"")
    records = list(islice(_records(data, separator), TOP_ROWS))
    header = find_header([cells for _, _, cells in records], expected)
    header_line, width = records[header][0], len(records[header][2])
    start = 0
    for _ in range(header_line - 1):
        start = data.index(b"\n", start) + 1
    data = data[start:]
    notes = skipped_above([(line, cells) for line, _, cells in records[:header]], "line")
    if _has_row_names([cells for _, _, cells in records[header:]], data, separator):
        data, width = b'""' + separator.encode() + data, width + 1
        message = "The header is one cell short, so the first column is read as the rows' names."
        notes.append(Note("row_names", None, message))
    grid, line = _grid(data, separator, width, header_line, header_line)
    yield replace(grid, notes=(*notes, *grid.notes))

    # polars takes the first row for the measure of the others, so each piece gets a full one.
    full_row = separator.join(["y" if separator == "x" else "x"] * width).encode() + b"\n"
    for data in pieces:
        grid, line = _grid(full_row + data, separator, width, line - 1, header_line)
        yield grid.take(slice(1, None))


def _whole_rows(texts: Iterator[Lines], separator: str) -> Iterator[bytes]:
    """The same text, cut only between rows. A quote that is never closed is left to the parser."""
    rest = b""
    for text, is_last in texts:
        text = rest + (single_spaced(text) if separator == " " else text)
        is_overlong = len(rest) > limits.MAX_UNUSED_CELL_LENGTH
        end = len(text) if is_last else end_of_rows(text, separator) or is_overlong * len(text)
        if end:
            yield text[:end]
        rest = text[end:]


def end_of_rows(lines: bytes, separator: str) -> int:
    """Where the last row ends, of lines that start with a row and may stop inside a quoted cell."""
    last_quote, mark = lines.rfind(b'"'), separator.encode()
    if last_quote < 0 or lines[max(last_quote - 1, 0)] not in b'"\n ' + mark:
        return len(lines)  # That quote closes a cell, or is a plain character as in 5".
    unquoted = rb"[^\n%s]*+" % re.escape(mark)
    cell = rb'(?: *+"[^"]*+(?:""[^"]*+)*+"|(?! *+"))' + unquoted
    rows = re.match(rb'(?:[^"\n]*+\n|%s(?:%s%s)*+\n)*+' % (cell, re.escape(mark), cell), lines)
    assert rows is not None
    return rows.end()


def _grid(
    data: bytes, separator: str, width: int, first_line: int, header_line: int
) -> tuple[Grid, int]:
    """The rows, and the line that follows them."""
    n_lines = data.count(b"\n") + (not data.endswith(b"\n"))
    limits.check_shape(n_lines, width)
    if grid := _parse_regular(data, separator, width, n_lines):
        grid = replace(grid, lines=grid.lines + first_line)
    else:
        grid = _parse_irregular(data, separator, width, first_line, header_line)
    return grid, first_line + n_lines


def _has_row_names(top: list[list[str]], body: bytes, separator: str) -> bool:
    """Whether each row starts with a name of its own for which the header has no cell, as in R."""
    header, *rows = (row for row in top if any(row))
    names = [row[0] for row in rows]
    if {len(row) for row in rows} != {len(header) + 1} or len(set(names)) < len(names):
        return False
    if not any(row[-1].strip() for row in rows):
        return False  # A separator ends each line.
    if re.match(rb'"[^\n]*+\n"', body) or (separator != "," and len(rows) > 1):
        return True
    # Without quotes, the extra comma could be one in 12,5 or in Smith, John.
    counts = names == [str(number + 1) for number in range(len(names))]
    are_words = not any(row[0][-1:].isdigit() or row[1].startswith(" ") for row in rows)
    return len(header) > 1 and len(rows) > 2 and (counts or are_words)


def _checked(separator: str) -> str:
    separator = {**SEPARATORS, "\\t": "\t", "space": " "}.get(separator, separator)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise ParameterError(
            f"--separator must be one ASCII character or one of {', '.join(SEPARATORS)}, "
            f"not {separator!r}."
        )
    return separator


def _guess_separator(top: list[str]) -> str:
    """The separator that cuts most lines alike, the first of them into words and not numbers."""

    def merit(separator: str) -> tuple[bool, bool, int, int]:
        lines = [line[:100_000] for line in top if line.strip()]
        rows = [_split(line, separator) if separator in line else [line] for line in lines]
        cut = [row for row in rows if len(row) > 1]
        # A mark in a few cells of a single column is no separator.
        if not cut or (2 * len(cut) < len(rows) and (len(cut) == 1 or len(rows[-1]) == 1)):
            return False, bool(cut) and len(rows[0]) > 1, -len(cut), separator == ","
        width, alike = Counter(map(len, cut)).most_common(1)[0]
        header = next(row for row in cut if len(row) == width)
        in_words = not any(cell[:1].isdigit() for cell in header)
        return True, in_words, len(cut), alike

    return max(SEPARATORS.values(), key=merit)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _parse(data: bytes, separator: str, width: int) -> pl.DataFrame:
    schema = {str(index): pl.String for index in range(width)}
    return pl.read_csv(data, has_header=False, separator=separator, schema=schema)


def _parse_regular(body: bytes, separator: str, width: int, n_lines: int) -> Grid | None:
    """The rows, with lines counted from 0, provided that each has as many cells as the header."""
    mark, has_quotes = separator.encode(), b'"' in body
    if separator == " " or (has_quotes and b' "' in body and _has_padded_quote(body, mark)):
        return None
    try:
        cells = _parse(body, separator, width)
    except pl.exceptions.PolarsError:
        return None

    heights = np.ones(len(cells), np.intp)
    for column in cells if len(cells) != n_lines else ():
        breaks = column.str.count_matches("\n", literal=True).fill_null(0)
        # An open quote that takes in the next row takes in that row's separators too.
        if (
            column.filter(breaks > 0).str.count_matches(separator, literal=True) >= width - 1
        ).any():
            return None
        heights += breaks.to_numpy()
    if heights.sum() != n_lines:
        return None

    if cells[:, -1].has_nulls():  # An empty last cell and an absent one look the same.
        between = body.count(mark)
        for column in cells if has_quotes else ():
            between -= int(column.str.count_matches(separator, literal=True).sum())
        lacking = (width - 1) * len(cells) - between
        if lacking and (
            len(cells) != n_lines or lacking != (width - 1) * len(re.findall(rb"\n(?=\n)", body))
        ):
            return None
    return Grid(cells, heights.cumsum() - heights, separator=separator)


def _has_padded_quote(body: bytes, mark: bytes) -> bool:
    patterns = (re.escape(mark) + b' +"', b'\n +"')
    return bool(re.match(b' +"', body)) or any(re.search(pattern, body) for pattern in patterns)


def _parse_irregular(
    body: bytes, separator: str, width: int, first_line: int, header_line: int
) -> Grid:
    mended = io.StringIO()
    writer = csv.writer(mended, lineterminator="\n")
    lines, short, swallowing = [], [], []
    for line, n_lines, cells in _records(body, separator, first_line):
        if len(cells) > width and (extra := [cell for cell in cells[width:] if cell.strip()]):
            raise DataError(
                f"Line {line} has {len(cells)} cells, but the header in line {header_line} has "
                f"{width}: {shorten(extra[0])} is left over. Put quotes around a cell that holds "
                f"{separator!r}, or pass the right --separator."
            )
        if len(cells) < width:
            short.append(line)
        if n_lines > 1 and any("\n" in c and c.count(separator) >= width - 1 > 0 for c in cells):
            swallowing.append(line)
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
        lines.append(line)
    frame = _parse(mended.getvalue().encode(), ",", width)
    grid = Grid(frame, np.array(lines), separator=separator, short_lines=tuple(short))
    if swallowing:
        wording = (
            "A quoted cell runs over several lines and looks like rows of the table ({place}). If "
            "the quotes are strays, remove them."
        )
        grid = grid.noting("long_quote", Tally.of(wording, swallowing, "line"))
    return grid


def _records(
    data: bytes, separator: str, first_line: int = 1
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, its number of lines and its cells."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for text in map(bytes.decode, io.BytesIO(data)):
            if len(text) > 10**6 and (marks := text.count(separator)) > 10**6:
                limits.check_shape(1, marks + 1)  # Before the line is cut into a list that long.
            taken.append(text)
            yield text
        taken.append("")  # Within a row, only an open quote reads on past the end.

    line = first_line
    try:
        for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                # Such a row is right only if its quotes close where its cells end.
                tight = re.sub(f'" +(?={re.escape(separator)}|$)', '"', "".join(taken))
                next(csv.reader([tight], delimiter=separator, skipinitialspace=True, strict=True))
            elif '"' not in taken[0] and separator != " ":
                cells = taken[0].rstrip("\n").split(separator)  # It keeps the spaces as typed.
            yield line, len(taken), cells
            line += len(taken)
            taken.clear()
    except csv.Error:
        if len(taken) == 1:
            raise DataError(
                f"Line {line} has a cell over the limit of {limits.MAX_UNUSED_CELL_LENGTH:,} "
                "characters. Shorten it, or pass the right --separator."
            ) from None
        column = len(_split(taken[0][:100_000], separator))
        raise DataError(
            f"A quote opens in line {line}, near column {column}, and is not closed: "
            f'{shorten(taken[0].strip())}. Close it, or write a quote inside a cell as "".'
        ) from None
