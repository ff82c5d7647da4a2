"""Turning columns into *lines*, which have a byte for each row: for `binning` and for `sweep`.

A value is first scaled to a whole number, its *place* in the line's table of bytes. For a category
that is all. A number's byte is to count the edges below it. The table has the count of those in
earlier places, and a short binary search adds those in the number's own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, subroutine
from clearwood._types import Floats
from clearwood.tree.criteria import Bytes

ROWS_AT_ONCE = 512  # These stay in the cache for all columns.
_PLACES = 1024

_WHOLE = ("feature", "missing", "n_places", "first_byte", "first_edge", "n_steps")
_LINE = np.dtype([("low", "f8"), ("scale", "f8"), *((name, "i8") for name in _WHOLE)])


class Lines(NamedTuple):
    """info: a _LINE for each. tables, edges: those of all lines, one after the other."""

    info: NDArray[np.void]
    tables: Bytes
    edges: Floats


def make_lines(features: Any, contents: Sequence[NDArray[Any]], missing: Any) -> Lines:
    """`missing` is each line's byte for NaN. Its `contents` are one of two things:

    For numbers, up to 255 rising edges, padded to 256 with NaN.
    For categories, the table: bytes for an unseen one, for each code, and for all higher codes.
    """
    info, blank = np.zeros(len(contents), _LINE), np.zeros(_PLACES, np.uint8)
    is_number = np.array([each.dtype != np.uint8 for each in contents], bool)
    tables = [each if each.dtype == np.uint8 else blank for each in contents]
    edges = [each for each in contents if each.dtype != np.uint8]
    info["feature"], info["missing"], info["low"], info["scale"] = features, missing, -1, 1
    info["n_places"], info["first_edge"] = list(map(len, tables)), 256 * (is_number.cumsum() - 1)
    info["first_byte"] = info["n_places"].cumsum() - info["n_places"]
    lines = Lines(info, np.concatenate([*tables, blank]), np.concatenate([*edges, []]))
    _count_by_place(lines, is_number)
    return lines


@kernel(unroll=False)
def _count_by_place(lines: Lines, is_number: NDArray[np.bool_]) -> None:
    """Choose the scale of each line of numbers, and fill in its table."""
    for number in range(len(is_number)):
        if not is_number[number]:
            continue
        line, n_edges = lines.info[number], 0
        edges, table = lines.edges[line.first_edge :], lines.tables[line.first_byte :]
        while n_edges < 255 and edges[n_edges] < np.inf:
            n_edges += 1
        # Any scale keeps the values' order: even the infinity of one edge, or the NaN of none.
        line.low, line.scale = edges[0], (_PLACES - 1) / (edges[max(n_edges - 1, 0)] - edges[0])
        count = 0
        for place in range(_PLACES):
            table[place] = count
            while count < n_edges and _place(edges[count], line.low, line.scale, _PLACES) == place:
                count += 1
            while count - table[place] >> line.n_steps:
                line.n_steps += 1
        for place in range(_PLACES):  # A search that starts earlier stays within the 256.
            table[place] = min(table[place], 256 - (1 << line.n_steps))


@inline
def _place(value: float, low: float, scale: float, n_places: int) -> Any:
    place, last = (value - low) * scale, n_places - 1.0
    place = place if place > 0 else 0.0
    return np.int32(place if place < last else last)


@subroutine
def fill_lines(X: Floats, lines: Lines, filled: Bytes, first: int, scratch: Any) -> None:
    """filled[line, first + row] = the byte of each row of X, which has up to ROWS_AT_ONCE."""
    (values, places), previous = scratch, -1
    for number in range(len(lines.info)):
        line, found = lines.info[number], filled[number][first:]
        if line.feature != previous:
            for row in range(len(X)):
                values[row] = X[row, np.uint64(line.feature)]
        low, scale, n_places, previous = line.low, line.scale, line.n_places, line.feature
        for row in range(len(X)):
            places[row] = _place(values[row], low, scale, n_places)
        table = lines.tables[line.first_byte :]
        for row in range(len(X)):
            found[row] = table[places[row]]
        for bit in range(line.n_steps - 1, -1, -1):
            edges = lines.edges[line.first_edge + (1 << bit) - 1 :]
            for row in range(len(X)):
                found[row] += (values[row] > edges[found[row]]) << bit
        missing = np.uint8(line.missing)
        for row in range(len(X)):
            found[row] = found[row] if values[row] == values[row] else missing


def line_scratch() -> tuple[Floats, NDArray[np.uint32]]:
    return np.empty(ROWS_AT_ONCE), np.empty(ROWS_AT_ONCE, np.uint32)
