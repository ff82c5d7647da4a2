"""Finding the table in a grid: its header, and the rows that are data.

Titles, empty rows, repeated headers, totals and footnotes are left out, each with a note.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._text import quoted, shorten
from clearwood._threads import blocks
from clearwood.errors import DataError
from clearwood.table import limits
from clearwood.table.dtypes import number_or_text
from clearwood.table.grid import EmptyTableError, Grid, stripped
from clearwood.table.missing import NUMBER_MARKERS
from clearwood.table.notes import Note, name_lines
from clearwood.table.numerals import MARKS, find_unit, parse_numbers
from clearwood.table.spelling import UNUSABLE_NAME, fold, match_names, tidy

TOP_ROWS = 60  # The header is looked for among these.
_END_ROWS = 250  # Units, totals and footnotes are told by so many rows at a table's two ends.
_NUMBER = re.compile(r"[-+($€£¥]*\d[\d.,:/ -]*(e[-+]?\d+)?[%)€]?", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt(summe)?|totale|totaal|somme|suma|average|mean"
    r"|итого|всего|[合总總小][计計]|总和|平均值?|합계)"
    r"( ?\(.*\)| g[eé]n[eé]ral|(?P<more> \w.*))? ?:?"
)

_GAPS = {"", *map(fold, NUMBER_MARKERS)}

Row = Sequence[str | None]
Rows = NDArray[np.intp]
Pieces = Callable[[], Iterator[Grid]]  # Each call goes through a file from its start.


def find_table(grid: Grid, expected: Collection[str]) -> Grid:
    """The data rows of a grid, under the names in its header."""
    return next(find_pieces(lambda: iter([grid]), expected))


def find_pieces(pieces: Pieces, expected: Collection[str]) -> Iterator[Grid]:
    """The same for a grid that comes in pieces. A few questions take another pass over them."""
    grids = pieces()
    held, header, line, renaming = _below_header(next(grids), pieces, expected)
    keeps_gaps, n_given = bool(expected), 0
    for grid in grids:
        # The last rows so far wait for the next piece, in case they are the table's last.
        if len(rows := _kinds_of_row(held, header)[0]) > 2 * _END_ROWS:
            end = int(rows[-_END_ROWS])
            yield _without_other_rows(held.take(slice(end)), header, keeps_gaps, n_given == 0, None)
            short = tuple(each for each in held.short_lines if each >= held.lines[end])
            held = replace(held.take(slice(end, None)), notes=(), short_lines=short)
            n_given += 1
        held = held.followed_by(grid.renamed(renaming))
        limits.check_shape(*held.cells.shape)

    def earlier() -> Iterator[Grid]:
        return islice(find_pieces(pieces, expected), n_given)

    last = _without_other_rows(held, header, keeps_gaps, n_given == 0, earlier)
    if last.cells.is_empty():
        raise EmptyTableError(f"The table is empty: it has column names in {line}, but no rows.")
    yield last


def _below_header(
    grid: Grid, pieces: Pieces, expected: Collection[str]
) -> tuple[Grid, list[str], str, dict[str, str]]:
    """The first piece's rows under their names, the header, its line, and the columns' names."""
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
    blank = blank_columns(grid, names)
    for later in islice(pieces(), 1, None) if blank else ():
        blank &= blank_columns(later, names)
    grid, renaming = name_columns(grid, names, line, bool(expected), blank)
    if doubt:
        grid = replace(grid, faults={name: f"{why} {doubt}" for name, why in grid.faults.items()})
    return grid, names, line, renaming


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


def blank_columns(grid: Grid, header: list[str]) -> set[str]:
    """Those that have neither a name nor a value."""
    columns = zip(grid.cells.columns, header, strict=True)
    unnamed = (grid.cells[column] for column, name in columns if not tidy(name))
    return {each.name for each in unnamed if _is_blank(number_or_text(each).cast(pl.String)).all()}


def name_columns(
    grid: Grid, header: list[str], place: str, keeps_repeats: bool, blank: Collection[str]
) -> tuple[Grid, dict[str, str]]:
    """The grid with each column named and the `blank` ones left out, and each one's new name.

    A name that two columns have cannot be used. keeps_repeats: the second stays, as name_3 or so.
    """
    names: dict[str, str] = {}
    positions: dict[str, int] = {}
    taken, faults = set(header), dict[str, str]()
    for position, (column, name) in enumerate(zip(grid.cells.columns, header, strict=True), 1):
        name = " ".join(tidy(name).split())
        if column in blank:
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
        names[column], positions[name] = name, position
    if not names:
        raise DataError("The table is empty: no column has a name or a value.")
    alike: dict[str, str] = {}
    for name in positions:
        if (first := alike.setdefault(fold(name), name)) != name:
            message = f"Columns {first!r} and {name!r} have nearly the same name. Both are kept."
            grid = grid.noting("similar_names", message, name)
    return replace(grid.renamed(names), faults=faults), names


def _free(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _kinds_of_row(grid: Grid, header: list[str]) -> tuple[Rows, Rows, Rows]:
    """The rows that may be data, the empty ones, and those that repeat the header."""
    empty, written = _rows_equal_to(grid, [""] * grid.cells.width), set(header)
    names = [name if name in written else "" for name in grid.cells.columns]
    repeats = _rows_equal_to(grid, names) if len(names) > 1 else empty[:0]
    is_data = np.ones(len(grid.lines), bool)
    is_data[empty] = is_data[repeats] = False
    return np.flatnonzero(is_data), empty, repeats


def _without_other_rows(
    grid: Grid, header: list[str], keeps_gaps: bool, is_first: bool, earlier: Pieces | None
) -> Grid:
    """earlier: the data rows above, if this is the last piece of the table."""
    rows, gaps, repeats = _kinds_of_row(grid, header)
    if len(rows) == 0:
        return grid.take(slice(0))
    if len(repeats):
        grid = grid.noting(
            "skipped_lines", grid.tally("Skipped {place}: the header again.", repeats)
        )
    if earlier and (footnotes := _count_footnotes(grid, rows)):
        rows, below = rows[:-footnotes], rows[-footnotes:]
        text = shorten(" ".join(filter(None, _texts(grid.cells.row(int(below[0]))))))
        grid = grid.noting("skipped_lines", f"Skipped {grid.place(below)} below the table: {text}.")
    if is_first and len(rows) > 3 and (units := _units_in(grid, rows)):
        message = f"Skipped {grid.place(rows[:1])}, which holds units: {quoted(units)}."
        grid, rows = grid.noting("skipped_lines", message), rows[1:]
    if earlier:
        grid, rows = _without_totals(grid, rows, earlier)
        gaps = gaps[gaps < rows[-1]]

    if keeps_gaps and grid.cells.width == 1:  # A lone missing value is written as an empty line.
        rows = np.union1d(rows, gaps)
    elif len(gaps):
        grid = grid.noting("empty_rows", grid.tally("Skipped {empty_rows} ({place}).", gaps))
    grid = grid.take(slice(len(rows)) if rows[-1] == len(rows) - 1 else rows)
    if grid.short_lines and len(short := np.flatnonzero(np.isin(grid.lines, grid.short_lines))):
        wording = (
            "{rows} had fewer cells than the header ({place}). The last columns are read as "
            "missing there."
        )
        grid = grid.noting("short_rows", grid.tally(wording, short))
    return grid


def _without_totals(grid: Grid, rows: Rows, earlier: Pieces) -> tuple[Grid, Rows]:
    for _ in range(3):  # A sum can be followed by a mean.
        is_total, label = _LastRow(grid, rows, earlier).is_total() if len(rows) > 1 else (False, "")
        if not is_total:
            break
        message = f"Skipped {grid.place(rows[-1:])}, which holds totals."
        grid, rows = grid.noting("totals_row", message), rows[:-1]
    if label and not is_total:
        message = f"Kept {grid.place(rows[-1:])}: it says {label!r}, but holds no column's sum."
        grid = grid.noting("totals_row", f"{message} If it is no data, remove it.")
    return grid, rows


def _rows_equal_to(grid: Grid, texts: list[str]) -> Rows:
    rows = np.arange(len(grid.lines))
    for column, text in zip(grid.cells, texts, strict=True):
        if len(rows) == 0:
            break
        cells = column if len(rows) == len(column) else column[rows]
        rows = rows[(stripped(cells).fill_null("") == text).to_numpy()]
    return rows


def _count_footnotes(grid: Grid, rows: Rows) -> int:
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


def _units_in(grid: Grid, rows: Rows) -> list[str]:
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


class _LastRow:
    """The last of some `rows`, with all that stands above it."""

    def __init__(self, grid: Grid, rows: Rows, earlier: Pieces) -> None:
        self.cells, self.rows, self.earlier = grid.cells, rows, earlier

    def is_total(self) -> tuple[bool, str]:
        """Whether it sums up the others, and the label by which it claims to."""
        texts = _texts(self.cells.row(int(self.rows[-1])))
        last = dict(zip(self.cells.columns, texts, strict=True))
        figures = [name for name, text in last.items() if _NUMBER.fullmatch(text)]
        words = [name for name, text in last.items() if text and not _NUMBER.fullmatch(text)]
        has_gaps = not all(texts)
        for name in words:
            label = last[name]
            if found := _TOTAL.fullmatch(fold(label)):
                if any((part == label).any() for (part,) in self._above([name])):
                    return False, ""  # A value like any other.
                is_among_numbers = bool(_NUMBER.fullmatch(next(self._above([name]))[0][0] or ""))
                # "Total sales" or "Total Recall": only a sum tells.
                is_alone = has_gaps and len(words) == 1 and not found["more"]
                is_total = is_among_numbers or is_alone or bool(self._sums(figures))
                return is_total, "" if found["more"] else label
        # Without such a word, the sums alone must be beyond chance.
        needed = 1 if has_gaps and not words else 2 if words else 3
        is_likely = len(self.rows) > (3 if words or has_gaps else 10) and len(words) <= 1
        if not (is_likely and len(figures) >= needed and self._sums(figures[:1])):
            return False, ""
        return len(self._sums(figures)) == len(figures), ""

    def _sums(self, names: list[str]) -> set[str]:
        """Those of the columns in which it has the sum, under either decimal mark."""
        claims = []
        for name in names:
            end = stripped(self.cells[name][self.rows[-200:]])
            unit = find_unit(end)
            for mark in MARKS:
                sample = parse_numbers(end, mark, unit)
                # Without negative numbers, a sum is larger than each of its terms.
                if sample[-1] and not ((sample >= 0).all() and (sample[:-1] > sample[-1]).any()):
                    claims.append((name, mark, unit, sample[-1]))
        sums, largest = np.zeros(len(claims)), np.full(len(claims), np.nan)
        for parts in self._above([name for name, *_ in claims]) if claims else ():
            for at, (part, (_, mark, unit, _)) in enumerate(zip(parts, claims, strict=True)):
                values = parse_numbers(part, mark, unit)
                sums[at] += values.sum()
                largest[at] = np.fmax(largest[at], np.array(values.max(), float))
        return {
            name
            for (name, _, _, claim), total, most in zip(claims, sums, largest, strict=True)
            if math.isclose(total, claim, rel_tol=1e-4) and (len(self.rows) == 2 or claim != most)
        }

    def _above(self, names: list[str]) -> Iterator[list[pl.Series]]:
        """These columns, a piece at a time."""
        for grid in self.earlier():
            yield [stripped(grid.cells[name]) for name in names]
        for part in blocks(len(self.rows) - 1, 100_000):
            yield [stripped(self.cells[name][self.rows[part]]) for name in names]


def _texts(row: Row) -> list[str]:
    joined = "".join(filter(None, row))
    trim = str.strip if joined.isascii() and "\0" not in joined else tidy  # The same, but sooner.
    return [trim(cell) if cell else "" for cell in row]


def _is_blank(column: pl.Series) -> pl.Series:
    return stripped(column).fill_null("") == ""
