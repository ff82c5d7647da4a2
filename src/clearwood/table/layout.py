"""Finding the table in a grid: its header, and the rows that are data.

Titles, empty rows, repeated headers, totals and footnotes are left out, each with a note.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._text import counted, quoted, shorten
from clearwood.errors import DataError
from clearwood.table.dtypes import number_or_text
from clearwood.table.grid import EmptyTableError, Grid, Note, name_lines, stripped
from clearwood.table.missing import NUMBER_MARKERS
from clearwood.table.numerals import MARKS, find_unit, parse_numbers
from clearwood.table.spelling import UNUSABLE_NAME, fold, match_names, tidy

TOP_ROWS = 60  # The header is looked for among these.
_NUMBER = re.compile(r"[-+($€£¥]*\d[\d.,:/ -]*(e[-+]?\d+)?[%)€]?", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt(summe)?|totale|totaal|somme|suma|average|mean"
    r"|итого|всего|[合总總小][计計]|总和|平均值?|합계)"
    r"( ?\(.*\)| g[eé]n[eé]ral|(?P<more> \w.*))? ?:?"
)

_GAPS = {"", *map(fold, NUMBER_MARKERS)}

Row = Sequence[str | None]


def find_table(grid: Grid, expected: Collection[str]) -> Grid:
    """The data rows of a grid, under the names in its header."""
    top = grid.cells.head(TOP_ROWS).rows()
    # A text file comes cut at its header, since a title need not have the table's width.
    header = 0 if grid.separator else find_header(top, expected)
    titles = skipped_above(list(zip(grid.lines[:header], top[:header], strict=True)), "row")
    names = _texts(top[header])
    line = grid.place([header])
    grid = replace(grid, notes=(*grid.notes, *titles)).take(slice(header + 1, None))
    doubt = ""
    if not expected and _look_like_data(names, grid):
        doubt = f"The column names in {line} look like data. If they are, add a line of names."
        grid = grid.noting("header", doubt)
    grid = name_columns(grid, names, line, keeps_repeats=bool(expected))
    if doubt:
        grid = replace(grid, faults={name: f"{why} {doubt}" for name, why in grid.faults.items()})
    grid = _without_other_rows(grid, names, keeps_gaps=bool(expected))
    if grid.cells.is_empty():
        raise EmptyTableError(f"The table is empty: it has column names in {line}, but no rows.")
    if grid.short_lines and len(short := np.flatnonzero(np.isin(grid.lines, grid.short_lines))):
        grid = grid.noting(
            "short_rows",
            f"{counted(len(short), 'row')} had fewer cells than the header ({grid.place(short)}). "
            "The last columns are read as missing there.",
        )
    return grid


def _look_like_data(names: list[str], grid: Grid) -> bool:
    """Whether a name is a number with a fraction, or most of the names recur in their columns."""
    if any(_NUMBER.fullmatch(name) and not name.isdecimal() for name in names if len(name) < 7):
        return True
    rows = [_texts(row) for row in grid.cells[:200, :30].rows()]
    rows = [row for row in rows if row != names[:30]]  # The header again is no witness.
    recur = [any(row[at] == name for row in rows) for at, name in enumerate(names[:30]) if name]
    # pandas names columns 0, 1, 2, which may well be values too.
    are_positions = list(filter(None, names[:30])) == list(map(str, range(len(recur))))
    return 2 * sum(recur) > len(recur) and not are_positions


def find_header(top: Sequence[Row], expected: Collection[str]) -> int:
    """Which of the first rows holds the column names."""
    rows = {index: texts for index, row in enumerate(top) if any(texts := _texts(row))}
    if not rows:
        raise EmptyTableError("The table is empty: the file has no column names and no rows.")
    for index, row in rows.items() if expected else ():
        if 2 * len(match_names(expected, row)) > len(expected):
            return index

    filled = {index: sum(map(bool, row)) for index, row in rows.items()}
    # Not the very widest, which may be a row that is broken.
    widest = sorted(filled.values(), reverse=True)[max(len(rows) // 4, len(rows) > 2)]
    for index, row in rows.items():
        if filled[index] == widest - 1 and not row[0] and all(row[1:widest]) and len(row) == widest:
            filled[index] = widest  # pandas and R give their row numbers no name.
    header, *below = [index for index in rows if 2 * filled[index] > widest] or rows
    if header != min(rows) and all(_NUMBER.fullmatch(cell) for cell in rows[header]):
        return min(rows)  # One column with decimal commas, cut in two.
    # Details of an export, or names for groups of columns, can be nearly as wide as the table.
    for index, following in pairwise(below[:9]):
        is_labelled = rows[header][0].endswith(":") or rows[header][0].startswith("# ")
        if _has_number(rows[index]):
            if filled[index] >= filled[header] and not (is_labelled or _has_number(rows[header])):
                break  # The data have begun.
        elif _heads_numbers(rows[index], rows[following]):
            wins_a_tie = is_labelled or index - 1 not in rows
            header = index if filled[index] + wins_a_tie > filled[header] else header
    return header


def _has_number(row: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def _heads_numbers(row: list[str], below: list[str]) -> bool:
    """Whether the row's words are all different, and one of them stands over a number."""
    words = list(filter(None, row))
    under = [cell for word, cell in zip(row, below, strict=False) if fold(word) not in _GAPS]
    return len(set(words)) == len(words) and _has_number(under)


def skipped_above(rows: Sequence[tuple[int, Row]], word: str) -> list[Note]:
    """The note for the rows above the header, each given with its line."""
    titles = {line: texts for line, row in rows if (texts := list(filter(None, _texts(row))))}
    if not titles:
        return []
    first = shorten(" ".join(next(iter(titles.values()))))
    message = f"Skipped {name_lines(list(titles), word)} above the column names: {first}."
    return [Note("skipped_lines", None, message)]


def name_columns(grid: Grid, header: list[str], place: str, keeps_repeats: bool) -> Grid:
    """Give each column its name, and leave out those that have neither a name nor a value.

    A name that two columns have cannot be used. keeps_repeats: the second stays, as name_3 or so.
    """
    names: dict[str, str] = {}
    positions: dict[str, int] = {}
    taken, faults = set(header), dict[str, str]()
    for position, (column, name) in enumerate(zip(grid.cells, header, strict=True), start=1):
        name = " ".join(tidy(name).split())
        if not name and _is_blank(number_or_text(column.alias("")).cast(pl.String)).all():
            continue
        if UNUSABLE_NAME.fullmatch(name):
            name = _free(f"column_{position}", taken)
            message = f"Column {position} has no usable name. It is called {name!r}."
            grid = grid.noting("unnamed_column", message, name)
        if name in positions:
            faults.setdefault(
                name,
                f"Columns {positions[name]} and {position} in {place} are both named {name!r}. "
                "Rename or remove one of them.",
            )
            if not keeps_repeats:
                continue
            name = _free(f"{name}_{position}", taken)
        names[column.name], positions[name] = name, position
    if not names:
        raise DataError("The table is empty: no column has a name or a value.")
    alike: dict[str, str] = {}
    for name in positions:
        if (first := alike.setdefault(fold(name), name)) != name:
            message = f"Columns {first!r} and {name!r} have nearly the same name. Both are kept."
            grid = grid.noting("similar_names", message, name)
    return replace(grid.renamed(names), faults=faults)


def _free(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _without_other_rows(grid: Grid, header: list[str], keeps_gaps: bool) -> Grid:
    empty = _rows_equal_to(grid, [""] * grid.cells.width)
    is_data = np.ones(len(grid.lines), bool)
    is_data[empty] = False
    if not is_data.any():
        return grid.take(slice(0))

    names = [name if name in header else "" for name in grid.cells.columns]
    repeats = _rows_equal_to(grid, names) if len(names) > 1 else empty[:0]
    if len(repeats):
        is_data[repeats] = False
        grid = grid.noting("skipped_lines", f"Skipped {grid.place(repeats)}: the header again.")

    rows = np.flatnonzero(is_data)
    if footnotes := _count_footnotes(grid, rows):
        rows, below = rows[:-footnotes], rows[-footnotes:]
        text = shorten(" ".join(filter(None, _texts(grid.cells.row(int(below[0]))))))
        grid = grid.noting("skipped_lines", f"Skipped {grid.place(below)} below the table: {text}.")
    if len(rows) > 3 and (units := _units_in(grid, rows)):
        message = f"Skipped {grid.place(rows[:1])}, which holds units: {quoted(units)}."
        grid, rows = grid.noting("skipped_lines", message), rows[1:]
    for _ in range(3):  # A sum can be followed by a mean.
        is_total, label = _is_total(grid, rows) if len(rows) > 1 else (False, "")
        if not is_total:
            break
        message = f"Skipped {grid.place(rows[-1:])}, which holds totals."
        grid, rows = grid.noting("totals_row", message), rows[:-1]
    if label and not is_total:
        message = f"Kept {grid.place(rows[-1:])}: it says {label!r}, but holds no column's sum."
        grid = grid.noting("totals_row", f"{message} If it is no data, remove it.")

    gaps = empty[empty < rows[-1]] if len(rows) else rows
    if keeps_gaps and len(names) == 1:  # A lone missing value is written as an empty line.
        rows = np.union1d(rows, gaps)
    elif len(gaps):
        message = f"Skipped {counted(len(gaps), 'empty row')} ({grid.place(gaps)})."
        grid = grid.noting("empty_rows", message)
    is_whole = len(rows) == 0 or rows[-1] == len(rows) - 1
    return grid.take(slice(len(rows)) if is_whole else rows)


def _rows_equal_to(grid: Grid, texts: list[str]) -> NDArray[np.intp]:
    rows = np.arange(len(grid.lines))
    for column, text in zip(grid.cells, texts, strict=True):
        if len(rows) == 0:
            break
        cells = column if len(rows) == len(column) else column[rows]
        rows = rows[(stripped(cells).fill_null("") == text).to_numpy()]
    return rows


def _count_footnotes(grid: Grid, rows: NDArray[np.intp]) -> int:
    """Last rows with one cell of words each, after an empty row or marked as a remark."""
    count = 0
    for back in range(1, min(len(rows), 10)):
        texts = list(filter(None, _texts(grid.cells.row(int(rows[-back])))))
        if len(texts) > 1 or _NUMBER.fullmatch(texts[0] if texts else "0"):
            break
        is_remark = re.match(
            r"```|# |\*+ |\(\d+ rows?\)|(source|notes?|注|来源) ?:", fold(texts[0])
        )
        is_set_apart = rows[-back] - rows[-back - 1] > 1 and " " in texts[0]
        if is_remark or (is_set_apart and grid.cells.width > 1):
            count = back
    return count


def _units_in(grid: Grid, rows: NDArray[np.intp]) -> list[str]:
    """The first row's cells, if they are short words that stand over numbers and nowhere else."""
    first, *others = (_texts(row) for row in grid.cells[rows[:10]].rows())
    # A name is there too if its cell is merged with the one below.
    names = grid.cells.columns
    units = {index: text for index, text in enumerate(first) if text not in ("", names[index])}
    are_units = len(units) > 1 and all(
        len(text) < 12
        and not _NUMBER.fullmatch(text)
        and (text == "-" or fold(text) not in _GAPS)
        and any(_NUMBER.fullmatch(row[index]) for row in others)
        and all(_NUMBER.fullmatch(row[index]) or fold(row[index]) in _GAPS for row in others)
        for index, text in units.items()
    )
    return list(units.values()) if are_units and set(first) != {"-"} else []


def _is_total(grid: Grid, rows: NDArray[np.intp]) -> tuple[bool, str]:
    """Whether the last row sums up the others, and the label by which it claims to."""
    last = dict(zip(grid.cells.columns, _texts(grid.cells.row(int(rows[-1]))), strict=True))
    figures = [name for name, text in last.items() if _NUMBER.fullmatch(text)]
    words = [name for name, text in last.items() if text and name not in figures]
    has_gaps = not all(last.values())
    sums = (_sums_up(grid.cells[name][rows]) for name in figures)
    for name in words:
        label = last[name]
        if found := _TOTAL.fullmatch(fold(label)):
            above = stripped(grid.cells[name][rows[:-1]])
            if (above == label).any():  # A value like any other.
                return False, ""
            is_among_numbers = bool(_NUMBER.fullmatch(above[0] or ""))
            if found["more"]:  # "Total sales" or "Total Recall": only a sum tells.
                return is_among_numbers or any(sums), ""
            return is_among_numbers or (has_gaps and len(words) == 1) or any(sums), label
    # Without such a word, the sums alone must be beyond chance.
    needed = 1 if has_gaps and not words else 2 if words else 3
    is_likely = len(rows) > (3 if words or has_gaps else 10) and len(words) <= 1
    return is_likely and len(figures) >= needed and all(sums), ""


def _sums_up(column: pl.Series) -> bool:
    end = stripped(column.tail(200))
    unit = find_unit(end)
    for mark in MARKS:
        sample = parse_numbers(end, mark, unit)
        # Without negative numbers, a sum is larger than each of its terms.
        if not sample[-1] or ((sample >= 0).all() and (sample[:-1] > sample[-1]).any()):
            continue
        values = parse_numbers(stripped(column), mark, unit)
        if math.isclose(values[:-1].sum(), values[-1], rel_tol=1e-4) and (
            len(values) == 2 or values[-1] != values[:-1].max()
        ):
            return True
    return False


def _texts(row: Row) -> list[str]:
    return [tidy(cell) if cell else "" for cell in row]


def _is_blank(column: pl.Series) -> pl.Series:
    return stripped(column).fill_null("") == ""
