"""One sheet of an Excel workbook as a grid."""

import io
import zipfile
import zlib
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from clearwood._checks import suggest
from clearwood._text import counted, option, quoted
from clearwood.errors import DataError, ParameterError
from clearwood.table.dtypes import seconds_in
from clearwood.table.grid import Declared, Grid, blanked
from clearwood.table.notes import name_lines
from clearwood.table.numerals import as_text
from clearwood.table.sheet_xml import Cell, SheetXml, check_size, with_errors_as_text
from clearwood.table.spelling import match_names

_YEAR = 365 * 86400
_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, KeyError, ParseError)


def read_workbook(data: bytes, sheet: str | int | None) -> Grid:
    """Every row of the sheet that is named or numbered; by default, of the first with a table."""
    import fastexcel

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(archive)
            workbook = fastexcel.read_excel(with_errors_as_text(archive) or data)
            name, others = _choose_sheet(workbook, sheet)
            grid, xml = _cells(workbook, name), SheetXml(archive, name)
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        raise DataError(
            f"This is no .xlsx workbook, or a damaged one ({str(error).splitlines()[0]}). "
            "If it is a zip archive, unpack it; otherwise save it again."
        ) from None
    if others:
        hint = f"For {quoted(others)}, pass {option('sheet', others[0])} or the like."
        grid = grid.noting("other_sheets", f"Sheet {name!r} was read. {hint}")
    return _filled_down(_without_formulas(grid, xml.uncomputed()), xml.merged())


def _cells(workbook: Any, name: str) -> Grid:
    """The columns are named after their positions in the sheet."""
    sheet = _load(workbook, name, "string")
    text = sheet.to_polars()
    text.columns = [str(column.absolute_index) for column in sheet.selected_columns]
    floats, flags = (_load(workbook, name, dtype).to_polars() for dtype in ("float", "boolean"))
    columns, numbers, durations, strays, spans = [], {}, [], [], None
    for position, (column, value, flag) in enumerate(zip(text, floats, flags, strict=True)):
        # As text, fastexcel rounds numbers; as floats, it also converts text. Only the cells that
        # really are numbers or booleans come through as booleans.
        number = blanked(value, flag.is_null() | column.is_in(["true", "false"]))
        # A date comes with midnight, and a time of day with Excel's day zero.
        short = column.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$|^1899-12-31 (\d\d:)", "$1$2")
        columns.append(as_text(number).fill_null(short).alias(column.name))
        # fastexcel gives a duration as a date soon after day zero, which is in 1899 or 1904.
        if column.str.contains(r"^(1899|190\d)-").any():
            spans = _load(workbook, name, "duration").to_polars() if spans is None else spans
            seconds = seconds_in(spans[:, position])
            n_short = (seconds < 4 * _YEAR).sum()
            if 2 * n_short > seconds.count() + number.count() and 4 * n_short >= column.count():
                strays += ((number != 0).arg_true() + 1).to_list()
                number = number.fill_null(seconds)
                durations.append(column.name)
        numbers[column.name] = number
    lines = np.arange(1, len(text) + 1)
    declared: dict[str, Declared] = dict.fromkeys(durations, "duration")
    grid = Grid(pl.DataFrame(columns), lines, numbers, declared=declared)
    if strays:
        rows = name_lines(sorted(set(strays)), "row")
        message = f"Plain numbers among durations or times are read as seconds ({rows})."
        grid = grid.noting("assumed_seconds", message)
    return grid


def _without_formulas(grid: Grid, uncomputed: list[Cell]) -> Grid:
    if not uncomputed:
        return grid
    rows = name_lines(sorted({row + 1 for _, row in uncomputed}), "row")
    return _copying(grid, [(column, None, row, row) for column, row in uncomputed]).noting(
        "uncomputed_formulas",
        f"{counted(len(uncomputed), 'formula')} with no saved value read as missing ({rows}). "
        "To get the values, open the workbook in a spreadsheet and save it.",
    )


def _filled_down(grid: Grid, merged: list[tuple[Cell, Cell]]) -> Grid:
    """A merged cell's value holds for all of its rows. Across columns it is a title or a remark."""
    tall = [(column, top, top, end) for (column, top), (_, end) in merged if end > top]
    if not tall:
        return grid
    rows = name_lines(sorted({top + 1 for _, top, _, _ in tall}), "row")
    message = f"Cells that are merged down a column give their value to each row (from {rows})."
    return _copying(grid, tall).noting("merged_cells", message)


def _copying(grid: Grid, copies: list[tuple[int, Any, int, int]]) -> Grid:
    """Each copy is a column, the row to copy or None for a gap, and the first and last to fill."""
    sources: dict[str, Any] = {}
    for column, source, first, last in copies:
        if str(column) in grid.numbers:
            if str(column) not in sources:
                sources[str(column)] = np.arange(len(grid.lines), dtype=float)
            sources[str(column)][first : last + 1] = source
    rows = {
        name: pl.Series(each, nan_to_null=True).cast(pl.Int64) for name, each in sources.items()
    }
    cells = grid.cells.with_columns(grid.cells[name].gather(rows[name]) for name in rows)
    numbers = {name: grid.numbers[name].gather(rows[name]) for name in rows}
    return replace(grid, cells=cells, numbers=grid.numbers | numbers)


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
