"""One matrix product for dense layers, convolutions and recurrences.

Its left side and its result are tables of offsets into flat arrays. So the matrix of all patches
of an image can be multiplied, transposed and added into without ever being copied out. The loops
follow Goto and van de Geijn (2008), "Anatomy of high-performance matrix multiplication": the
right side is packed into narrow panels that stay in the cache, and a tile of the result stays in
registers. The order of each sum depends on the shapes alone, so threads do not change the result.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clearwood._jit import inline, kernel, subroutine
from clearwood._jit.lanes import REGISTER_BYTES, double_lanes, lanes, width, zeros
from clearwood._threads import blocks
from clearwood.nn._arrays import Array, contiguous, empty
from clearwood.nn._team import in_parallel

TILE_ROWS = 8
_BLOCK_ROWS = 128
_BLOCK_DEPTH = 256
_PACKED_BYTES = 1 << 18
_N_PARTS = 8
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
        if array.flags.f_contiguous and not array.flags.c_contiguous:
            return cls.of(array.T).transposed()
        n_rows, n_columns = array.shape
        rows = np.arange(0, n_rows * n_columns, n_columns)
        return cls(contiguous(array).reshape(-1), rows, np.arange(n_columns))

    def transposed(self) -> "Matrix":
        return Matrix(self.values, self.columns, self.rows)

    def part(self, rows: slice = slice(None), columns: slice = slice(None)) -> "Matrix":
        return Matrix(self.values, self.rows[rows], self.columns[columns])


class Panels(NamedTuple):
    """A matrix cut into strips: `values[p]` holds its columns `starts[p]` to `starts[p + 1]`."""

    values: Array
    starts: Array


def matmul(left: Array, right: Array, bias: Array | None = None) -> Array:
    """left @ right + bias, for two matrices of one type."""
    if len(left) < TILE_ROWS or len(left) * right.size <= 1 << 18:  # Packing would not pay.
        return left @ right if bias is None else left @ right + bias
    return multiply(Matrix.of(left), right, bias)


def multiply(left: Matrix, right: Array, bias: Array | None = None) -> Array:
    """left @ right + bias, as a new array."""
    n_rows, (depth, n_columns) = len(left.rows), right.shape
    start = np.zeros(n_columns, right.dtype) if bias is None else contiguous(bias)
    if not (n_rows and right.size):
        return np.tile(start, (n_rows, 1))
    if bias is None and depth >= max(32 * n_rows, 16 * _BLOCK_DEPTH):
        return _multiply_in_parts(left, Matrix.of(right), start)
    result = empty((n_rows, n_columns), right.dtype)
    operands = left, Matrix.of(right), Matrix.of(result), start
    # Each thread reads all of one side, so that should be the smaller.
    if n_columns > n_rows:
        _share_columns(*operands)
    else:
        _share_rows(*operands, n_columns, TILE_ROWS)
    return result


def multiply_into(result: Matrix, left: Array, right: Array, run: int, unit: int) -> None:
    """result += left @ right, where entries of `result` may share a place.

    Its columns lie side by side in runs of `run`, and only rows within one `unit` overlap.
    """
    _share_rows(Matrix.of(left), Matrix.of(right), result, np.empty(0, right.dtype), run, unit)


def _share_rows(
    left: Matrix, right: Matrix, result: Matrix, start: Array, run: int, unit: int
) -> None:
    def work(rows: slice) -> None:
        _pack_and_multiply(left.part(rows), right, result.part(rows), start, _room(right, run))

    in_parallel(work, len(left.rows), _cost(left, right), unit)


def _share_columns(left: Matrix, right: Matrix, result: Matrix, start: Array) -> None:
    values, starts = _room(right, len(right.columns))

    def work(panels: slice) -> None:
        own = Panels(values[panels], starts[panels.start : panels.stop + 1])
        _pack_and_multiply(left, right, result, start, own)

    in_parallel(work, len(values), _cost(left, right))


def _multiply_in_parts(left: Matrix, right: Matrix, zero: Array) -> Array:
    """For a few long rows, as in the gradient of a filter: the threads share each sum."""
    parts = blocks(len(right.rows), -(-len(right.rows) // _N_PARTS))
    sums = empty((len(parts), len(left.rows), len(zero)), zero.dtype)

    def work(own: slice) -> None:
        room = _room(right, len(zero))
        for part, result in zip(parts[own], sums[own], strict=True):
            factors = left.part(columns=part), right.part(part)
            _pack_and_multiply(*factors, Matrix.of(result), zero, room)

    in_parallel(work, len(parts), _cost(left, right))
    return sums.sum(axis=0)


def _cost(left: Matrix, right: Matrix) -> float:
    return len(left.rows) * right.values.size / PRODUCTS_PER_COPY


def pack(matrix: Matrix) -> Panels:
    """All of a dense matrix, for a caller that multiplies by it many times."""
    panels = _blank_panels(matrix, len(matrix.rows), len(matrix.columns))
    _pack(matrix, panels)
    return panels


def _room(matrix: Matrix, run: int) -> Panels:
    """Panels for as many rows of a matrix as the cache holds."""
    depth = max(_BLOCK_DEPTH, _PACKED_BYTES // (len(matrix.columns) * matrix.values.itemsize))
    return _blank_panels(matrix, min(depth, len(matrix.rows)), run)


def _blank_panels(matrix: Matrix, depth: int, run: int) -> Panels:
    """None of them crosses a multiple of `run` columns."""
    size = REGISTER_BYTES // matrix.values.itemsize
    # Only AVX-512 has enough registers for a tile that is two of them wide.
    if REGISTER_BYTES == 64 and run > size:
        size *= 2
    starts = _panel_starts(len(matrix.columns), run, size)
    return Panels(empty((len(starts) - 1, depth, size), matrix.values.dtype), starts)


@lru_cache(maxsize=256)
def _panel_starts(n_columns: int, run: int, size: int) -> Array:
    starts = np.add.outer(np.arange(0, n_columns, run), np.arange(0, run, size))
    return np.append(starts, n_columns)


@kernel(unroll=False)
def _pack_and_multiply(
    left: Matrix, right: Matrix, result: Matrix, start: Array, room: Panels
) -> None:
    """One call does a thread's whole share, so that threads do not queue for the GIL in between."""
    depth = room.values.shape[1]
    for top in range(0, len(right.rows), depth):
        _pack(Matrix(right.values, right.rows[top : top + depth], right.columns), room)
        piece = Matrix(left.values, left.rows, left.columns[top : top + depth])
        product(piece, room, result, start[:0] if top else start)


@kernel(unroll=False)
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
    n_rows, depth, size = len(left.rows), len(left.columns), right.values.shape[2]
    n_blocks = (depth + _BLOCK_DEPTH - 1) // _BLOCK_DEPTH
    for top in range(0, n_rows, _BLOCK_ROWS):
        rows = (top, min(top + _BLOCK_ROWS, n_rows))
        for block in range(n_blocks):
            steps = (depth * block // n_blocks, depth * (block + 1) // n_blocks)
            first = start if block == 0 else start[:0]
            for panel in range(len(right.values)):
                if size == width(start):
                    _tiles(left, right, result, first, rows, steps, panel, lanes)
                else:
                    _tiles(left, right, result, first, rows, steps, panel, double_lanes)


@subroutine
def _tiles(
    left: Matrix,
    right: Panels,
    result: Matrix,
    start: Array,
    rows: tuple[int, int],
    steps: tuple[int, int],
    panel: int,
    span: Any,
) -> None:
    """Multiply some rows by one panel, eight rows at a time, each summed in its own vector."""
    strip = right.values[panel]
    first, count = right.starts[panel], right.starts[panel + 1] - right.starts[panel]
    whole = span(0, _NO_STOP)
    for top in range(rows[0], rows[1], TILE_ROWS):
        # A tile that sticks out at the bottom repeats the last row.
        last = rows[1] - 1
        row0 = left.values[_offset(left, top, last) :]
        row1 = left.values[_offset(left, top + 1, last) :]
        row2 = left.values[_offset(left, top + 2, last) :]
        row3 = left.values[_offset(left, top + 3, last) :]
        row4 = left.values[_offset(left, top + 4, last) :]
        row5 = left.values[_offset(left, top + 5, last) :]
        row6 = left.values[_offset(left, top + 6, last) :]
        row7 = left.values[_offset(left, top + 7, last) :]
        sum0 = start[span(first, first + count)] if len(start) else zeros(start, whole)
        sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = sum0
        for step in range(steps[0], steps[1]):
            column, vector = np.uintp(left.columns[np.uintp(step)]), strip[step, whole]
            sum0 += row0[column] * vector
            sum1 += row1[column] * vector
            sum2 += row2[column] * vector
            sum3 += row3[column] * vector
            sum4 += row4[column] * vector
            sum5 += row5[column] * vector
            sum6 += row6[column] * vector
            sum7 += row7[column] * vector
        sums = (sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7)
        for row in range(TILE_ROWS):
            if top + row <= last:
                corner = result.rows[np.uintp(top + row)] + result.columns[first]
                place = span(corner, corner + count)
                result.values[place] = sums[row] if len(start) else result.values[place] + sums[row]


@inline
def _offset(matrix: Matrix, row: int, last: int) -> np.uintp:
    return np.uintp(matrix.rows[np.uintp(min(row, last))])
