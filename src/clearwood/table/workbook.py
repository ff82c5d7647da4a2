"""One sheet of an Excel workbook as a grid."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from clearwood._checks import suggest
from clearwood._text import option, quoted
from clearwood.errors import DataError, ParameterError
from clearwood.table import limits
from clearwood.table.grid import Grid, blanked
from clearwood.table.numerals import as_text
from clearwood.table.spelling import match_names


def read_workbook(data: bytes, sheet: str | int | None) -> Grid:
    """Every row of the sheet that is named or numbered; by default, of the first with a table."""
    import fastexcel

    try:
        _check_size(data)
        workbook = fastexcel.read_excel(data)
        name, others = _choose_sheet(workbook, sheet)
        text, floats, flags = (
            _load(workbook, name, dtype).to_polars() for dtype in ("string", "float", "boolean")
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise DataError(
            f"This is no .xlsx workbook, or a damaged one ({str(error).splitlines()[0]}). "
            "If it is a zip archive, unpack it; otherwise save it again."
        ) from None
    columns, numbers = [], {}
    for column, value, flag in zip(text, floats, flags, strict=True):
        # As text, fastexcel rounds numbers; as floats, it also converts text. Only the cells that
        # really are numbers or booleans come through as booleans.
        numbers[column.name] = blanked(value, flag.is_null() | column.is_in(["true", "false"]))
        # A date comes with midnight, and a time of day with Excel's day zero.
        column = column.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$|^1899-12-31 (\d\d:)", "$1$2")
        columns.append(as_text(numbers[column.name]).fill_null(column).alias(column.name))
    grid = Grid(pl.DataFrame(columns), np.arange(1, len(text) + 1), numbers)
    if others:
        hint = f"For {quoted(others)}, pass {option('sheet', others[0])} or the like."
        grid = grid.noting("other_sheets", f"Sheet {name!r} was read. {hint}")
    return grid


def _load(workbook: Any, name: str, dtype: str) -> Any:
    return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(workbook: Any, sheet: str | int | None) -> tuple[str, list[str]]:
    """The sheet to read, and the others that the user might have meant."""
    names = workbook.sheet_names
    if sheet is not None:
        if found := match_names([str(sheet)], names):
            return found[str(sheet)], []
        if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
            return names[int(sheet) - 1], []
        raise ParameterError(f"The workbook has no sheet {sheet!r}. {suggest(sheet, names)}")
    if len(names) == 1:
        return names[0], []
    import fastexcel

    is_table = {}
    for name in names:
        try:
            each = _load(workbook, name, "string")
        except fastexcel.CalamineError:  # A chart has a sheet to itself, without cells.
            continue
        if each.visible == "visible" and each.width:
            is_table[name] = each.width > 1 and each.height > 1
    chosen = max(is_table, key=is_table.__getitem__, default=names[0])
    return chosen, [name for name in is_table if name != chosen]


def _check_size(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can ask for gigabytes."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                continue
            with archive.open(member) as file:
                start = file.read(4096)
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', start)
                rows, columns = _extent(stated)
                if not 0 < rows * columns <= limits.MAX_CELLS:  # It counts formatted empty cells.
                    pattern = rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>'
                    filled = re.finditer(pattern, start + file.read())
                    limits.check_shape(*_extent(cell.groups() for cell in filled))


def _extent(addresses: Iterable[tuple[bytes, ...]]) -> tuple[int, int]:
    """The rows and columns needed to hold cells such as (b"AB", b"12")."""
    rows, last = 0, b""
    for letters, number in addresses:
        rows, last = max(rows, int(number)), max(last, letters.rjust(3, b"@"))
    return rows, sum((letter - ord("@")) * 26**place for place, letter in enumerate(last[::-1]))
