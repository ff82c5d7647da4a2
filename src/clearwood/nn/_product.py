"""One matrix product for dense layers, convolutions and recurrences.

Its left side and its result are tables of offsets into flat arrays. So the matrix of all patches
of an image can be multiplied, transposed and added into without ever being copied out. The loops
follow Goto and van de Geijn (2008), "Anatomy of high-performance matrix multiplication": the
right side is packed into narrow panels that stay in the cache, and a tile of the result stays in
registers. The order of each sum depends on the shapes alone, so threads do not change the result.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clearwood._jit import inline, subroutine
from clearwood._jit.lanes import REGISTER_BYTES, double_lanes, lanes, width, zeros
from clearwood._jit.team import Part, shared, split
from clearwood.nn._arrays import Array, contiguous, empty

_TILE_ROWS = 6
_BLOCK_DEPTH = 256
_PACKED_BYTES = 1 << 18
_GROUP_BYTES = 1 << 16
_N_SUMS = 8
_BY_ROWS, _BY_COLUMNS, _BY_DEPTH = range(3)  # How threads share a product.
_NO_STOP = 1 << 20
# A core does about this many multiply-adds in the time that it takes to copy one number.
PRODUCTS_PER_COPY = 8


class Matrix(NamedTuple):
    """The matrix whose entry (i, j) is `values[rows[i] + columns[j]]`."""

    values: Array
    rows: Array
    columns: Array

    @classmethod
    def of(cls, array: Array) -> "Matrix":
        if array.flags.fnc:  # Then it is the transpose of a contiguous one.
            columns, rows = _dense_offsets(*array.shape[::-1])
            return cls(contiguous(array.T).ravel(), rows, columns)
        return cls(contiguous(array).ravel(), *_dense_offsets(*array.shape))

    def transposed(self) -> "Matrix":
        return Matrix(self.values, self.columns, self.rows)


@lru_cache(maxsize=64)
def _dense_offsets(n_rows: int, n_columns: int) -> tuple[Array, Array]:
    return np.arange(n_rows) * n_columns, np.arange(n_columns)


class Panels(NamedTuple):
    """A matrix cut into strips: `values[p]` holds its columns `starts[p]` to `starts[p + 1]`."""

    values: Array
    starts: Array


def matmul(left: Array, right: Array, bias: Array | None = None) -> Array:
    """left @ right + bias, for two matrices of one type.

    BLAS takes the small ones, for which packing would not pay. For a large one it would start
    threads of its own, and those fight with the other layers' for the cores.
    """
    if len(left) < 8 or len(left) * right.size <= 1 << 18:
        return left @ right if bias is None else left @ right + bias
    return multiply(Matrix.of(left), right, bias)


def multiply(left: Matrix, right: Array, bias: Array | None = None) -> Array:
    """left @ right + bias, as a new array."""
    n_rows, (depth, n_columns) = len(left.rows), right.shape
    start = np.zeros(n_columns, right.dtype) if bias is None else contiguous(bias)
    if not (n_rows and right.size):
        return np.tile(start, (n_rows, 1))
    if bias is None and depth >= max(32 * n_rows, 16 * _BLOCK_DEPTH):
        # A few long rows, as in the gradient of a filter: the threads share each sum.
        sums = empty((_N_SUMS * n_rows, n_columns), right.dtype)
        _share(_BY_DEPTH, left, Matrix.of(right), Matrix.of(sums), start, n_columns)
        return sums.reshape(_N_SUMS, n_rows, n_columns).sum(axis=0)
    result = empty((n_rows, n_columns), right.dtype)
    # Each thread reads all of one side, so that should be the smaller.
    way = _BY_COLUMNS if n_columns > n_rows else _BY_ROWS
    _share(way, left, Matrix.of(right), Matrix.of(result), start, n_columns)
    return result


def multiply_into(result: Matrix, left: Array, right: Array, run: int, unit: int) -> None:
    """result += left @ right, where entries of `result` may share a place.

    Its columns lie side by side in runs of `run`, and only rows within one `unit` overlap.
    """
    _share(_BY_ROWS, Matrix.of(left), Matrix.of(right), result, np.empty(0, right.dtype), run, unit)


def _share(
    way: int, left: Matrix, right: Matrix, result: Matrix, start: Array, run: int, unit: int = 1
) -> None:
    """Give each thread room for as many rows of `right` as the cache holds, and start them."""
    n_rows, depth, n_columns = len(left.rows), len(right.rows), len(right.columns)
    size, starts = _panel_layout(n_columns, run, start.itemsize)
    total = n_rows if way == _BY_ROWS else len(starts) - 1 if way == _BY_COLUMNS else _N_SUMS
    parts = split(total, n_rows * depth * n_columns / PRODUCTS_PER_COPY, unit)
    n_pieces = math.ceil(depth / max(_BLOCK_DEPTH, _PACKED_BYTES // (n_columns * start.itemsize)))
    n_panels = parts.size if way == _BY_COLUMNS else len(starts) - 1
    rooms = empty((parts.n_parts, n_panels, math.ceil(depth / n_pieces), size), start.dtype)
    _multiply(parts, way, left, right, result, start, rooms, starts)


def pack(matrix: Matrix) -> Panels:
    """All of a dense matrix, for a caller that multiplies by it many times."""
    size, starts = _panel_layout(len(matrix.columns), len(matrix.columns), matrix.values.itemsize)
    values = empty((len(starts) - 1, len(matrix.rows), size), matrix.values.dtype)
    _pack_all(split(len(values), values.size), matrix, Panels(values, starts))
    return Panels(values, starts)


@lru_cache(maxsize=256)
def _panel_layout(n_columns: int, run: int, itemsize: int) -> tuple[int, Array]:
    """The panels' width, and where each starts. None crosses a multiple of `run` columns."""
    size = REGISTER_BYTES // itemsize
    if run > size:
        size *= 2
    starts = np.add.outer(np.arange(0, n_columns, run), np.arange(0, run, size))
    return size, np.append(starts, n_columns)


@shared
def _multiply(
    part: Part,
    way: int,
    left: Matrix,
    right: Matrix,
    result: Matrix,
    start: Array,
    rooms: Array,
    starts: Array,
) -> None:
    """Pack `right` a piece at a time, and multiply by each piece: for one thread's share."""
    own, room = slice(part.start, part.stop), Panels(rooms[part.number], starts)
    n_rows, depth, sums, n_sums = len(left.rows), len(right.rows), range(1), 1
    if way == _BY_ROWS:
        left = Matrix(left.values, left.rows[own], left.columns)
        result = Matrix(result.values, result.rows[own], result.columns)
    elif way == _BY_COLUMNS:
        room = Panels(room.values[: part.stop - part.start], starts[part.start :])
    else:
        sums, n_sums = range(part.start, part.stop), _N_SUMS
    for number in sums:
        first, stop = depth * number // n_sums, depth * (number + 1) // n_sums
        target = Matrix(result.values, result.rows[number * n_rows :], result.columns)
        for top in range(first, stop, rooms.shape[2]):
            steps = slice(top, min(top + rooms.shape[2], stop))
            _pack(Matrix(right.values, right.rows[steps], right.columns), room)
            piece = Matrix(left.values, left.rows, left.columns[steps])
            product(piece, room, target, start if top == first else start[:0])


@shared
def _pack_all(part: Part, matrix: Matrix, panels: Panels) -> None:
    _pack(matrix, Panels(panels.values[part.start : part.stop], panels.starts[part.start :]))


@subroutine
def _pack(matrix: Matrix, panels: Panels) -> None:
    values, rows, columns = matrix
    packed, starts = panels
    if len(columns) == 1 or columns[1] == 1:
        for row in range(len(rows)):
            for panel in range(len(packed)):
                # Lanes past the stop are read as zeros, which fill up a short panel.
                first, stop = rows[row] + starts[panel], rows[row] + starts[panel + 1]
                for lane in range(0, packed.shape[2], width(values)):
                    packed[panel, row, lanes(lane, _NO_STOP)] = values[lanes(first + lane, stop)]
        return
    for panel in range(len(packed)):
        strip, own = packed[panel], columns[starts[panel] : starts[panel + 1]]
        for row in range(len(rows)):
            line, source = strip[row], values[rows[row] :]
            for lane in range(len(own)):
                line[lane] = source[np.uintp(own[lane])]
            for lane in range(len(own), len(line)):
                line[lane] = 0


@subroutine
def product(left: Matrix, right: Panels, result: Matrix, start: Array) -> None:
    """result = start + left @ right, for a row `start`. If that is empty, add to `result`."""
    n_panels, depth, size = len(right.values), len(left.columns), right.values.shape[2]
    n_blocks = (depth + _BLOCK_DEPTH - 1) // _BLOCK_DEPTH
    for block in range(n_blocks):
        steps = (depth * block // n_blocks, depth * (block + 1) // n_blocks)
        first = start if block == 0 else start[:0]
        group = _GROUP_BYTES // ((steps[1] - steps[0]) * size * start.itemsize)
        for panel in range(0, n_panels, group):
            panels = (panel, min(panel + group, n_panels))
            if size == width(start):
                _tiles(left, right, result, first, steps, panels, lanes)
            else:
                _tiles(left, right, result, first, steps, panels, double_lanes)


@subroutine
def _tiles(
    left: Matrix,
    right: Panels,
    result: Matrix,
    start: Array,
    steps: tuple[int, int],
    panels: tuple[int, int],
    span: Any,
) -> None:
    """Multiply six rows at a time by each of some panels."""
    whole, n_rows, is_new = span(0, _NO_STOP), len(left.rows), len(start) > 0
    n_panels, depth, size = right.values.shape
    strips = right.values.reshape(n_panels, depth * size)
    for top in range(0, n_rows, _TILE_ROWS):
        rows, places = _six(left.rows, top), _six(result.rows[:n_rows], top)
        for panel in range(panels[0], panels[1]):
            first, stop = right.starts[np.uintp(panel)], right.starts[np.uintp(panel + 1)]
            strip, column = strips[np.uintp(panel)], result.columns[np.uintp(first)]
            initial = start[span(first, stop)] if is_new else zeros(start, whole)
            if n_rows - top > 4:
                sums = _tile(left, rows, steps, strip, span, initial, True)
            else:
                sums = _tile(left, rows, steps, strip, span, initial, False)
            if n_rows - top >= _TILE_ROWS and stop - first == size:
                # Written out, the sums go straight from their registers.
                _put(result.values, places[0] + column, _NO_STOP, span, sums[0], is_new)
                _put(result.values, places[1] + column, _NO_STOP, span, sums[1], is_new)
                _put(result.values, places[2] + column, _NO_STOP, span, sums[2], is_new)
                _put(result.values, places[3] + column, _NO_STOP, span, sums[3], is_new)
                _put(result.values, places[4] + column, _NO_STOP, span, sums[4], is_new)
                _put(result.values, places[5] + column, _NO_STOP, span, sums[5], is_new)
            else:
                for row in range(min(_TILE_ROWS, n_rows - top)):
                    _put(result.values, places[row] + column, stop - first, span, sums[row], is_new)


@inline
def _six(offsets: Array, top: int) -> Any:
    """The offsets of a tile's rows. A tile that sticks out at the bottom repeats the last."""
    last = len(offsets) - 1
    return (
        offsets[np.uintp(top)],
        offsets[np.uintp(min(top + 1, last))],
        offsets[np.uintp(min(top + 2, last))],
        offsets[np.uintp(min(top + 3, last))],
        offsets[np.uintp(min(top + 4, last))],
        offsets[np.uintp(min(top + 5, last))],
    )


@inline
def _tile(
    left: Matrix,
    rows: Any,
    steps: tuple[int, int],
    strip: Array,
    span: Any,
    initial: Any,
    is_tall: bool,
) -> Any:
    """The sums of six rows, or of the first four, times a panel.

    Six sums of two registers each, and their factors, just fill the sixteen registers of AVX2.
    """
    row0, row1, row2 = left.values[rows[0] :], left.values[rows[1] :], left.values[rows[2] :]
    row3, row4, row5 = left.values[rows[3] :], left.values[rows[4] :], left.values[rows[5] :]
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = initial
    step = steps[0]
    while step < steps[1]:  # Numba's `range` would keep a second counter.
        column, first = np.uintp(left.columns[np.uintp(step)]), step * width(initial)
        vector = strip[span(first, first + _NO_STOP)]
        sum0 += row0[column] * vector
        sum1 += row1[column] * vector
        sum2 += row2[column] * vector
        sum3 += row3[column] * vector
        if is_tall:
            sum4 += row4[column] * vector
            sum5 += row5[column] * vector
        step += 1
    return sum0, sum1, sum2, sum3, sum4, sum5


@inline
def _put(values: Array, corner: int, count: int, span: Any, total: Any, is_new: bool) -> None:
    place = span(corner, corner + count)
    values[place] = total if is_new else values[place] + total
