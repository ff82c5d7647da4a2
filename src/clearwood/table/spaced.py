"""Text whose columns are set apart by runs of spaces and tabs, as R and older programs write it."""

import re
from collections.abc import Collection

from clearwood.table.spelling import match_names

# R writes a quote inside a cell as \", and other programs as "".
_QUOTED = r'(?<!\S)"(?:[^"\\\n]|""|\\.)*+"(?!\S)'


def is_spaced(top: list[str], expected: Collection[str]) -> bool:
    """Whether these first lines are such a table, and not one with spaces inside its cells."""
    if len(expected) == 1 and match_names(expected, [line.strip() for line in top]):
        return False
    lines = [line[:100_000].rstrip("\n") for line in top if line.strip()]
    lines = [re.sub(_QUOTED, '"', line) if '"' in line else line for line in lines]
    widths = [len(line.split()) for line in lines]
    start = len(lines)
    while start and widths[start - 1] == widths[-1]:
        start -= 1
    rows = lines[start:]  # Above them are titles, or a header without a name for the row names.
    if len(lines) < 2 or widths[-1] < 2 or 2 * len(rows) < len(lines):
        return False
    if any(re.search(r"[;|]|(?<!\d),|,(?!\d)", line) for line in lines[: start + 2]):
        return False  # A comma between digits can be a decimal mark.

    # Whether most rows have a run of spaces, or a space beside a quoted cell.
    is_aligned = 2 * sum(bool(re.search(r'\S  +\S|\S "|" \S', row)) for row in rows) >= len(rows)
    if any("\t" in line for line in lines[:start]):
        return False
    if any("\t" in row for row in rows):
        # In a TSV file, each row has as many tabs as the header, and two of them leave a gap.
        tabs = {row.count("\t") for row in rows}
        return len(tabs) > 1 or "\t\t" in rows[0] or (is_aligned and max(tabs) + 1 < widths[-1])
    if is_aligned:
        return True
    # One space is a weak sign: a single column can hold names, 60 hp or 25 March 2024.
    numbers = sum(bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,e+-]*", cell)) for cell in rows[-1].split())
    is_under_one_name = start == 1 and widths[0] == 1
    return not is_under_one_name and (numbers == widths[-1] or (numbers > 0 and widths[-1] > 2))


def single_spaced(data: bytes) -> bytes:
    """The text as the csv module can read it, with a space for its separator."""

    def mended(found: re.Match[bytes]) -> bytes:
        if found["quoted"]:
            return re.sub(rb"\\.", lambda pair: b'""' if pair[0] == b'\\"' else pair[0], found[0])
        return b" " if found["end"] is None else b""

    return re.sub(rb"(?m)(?P<quoted>%s)|[ \t]++(?P<end>$)?" % _QUOTED.encode(), mended, data)
