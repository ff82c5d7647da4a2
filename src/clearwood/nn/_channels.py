"""Sums over all rows of a (rows, channels) array, for biases and batch norm.

NumPy would start its inner loop afresh for each short row.
"""

import numpy as np

from clearwood._jit.lanes import lanes, width
from clearwood._jit.team import Part, shared, split
from clearwood.nn._arrays import Array, contiguous

# Rows are summed in blocks, and the blocks in float64, which keeps rounding small.
_BLOCK = 128
_STREAMS = 8  # The rows that are read side by side. The processor cannot foresee many more.


def as_rows(array: Array) -> Array:
    """The array as a contiguous matrix, with a column for each channel."""
    return contiguous(array).reshape(-1, array.shape[-1])


def channel_sums(array: Array) -> Array:
    """The sum over all axes but the last."""
    rows = as_rows(array)
    if len(rows) <= _BLOCK:
        return rows.sum(axis=0)
    zero = np.zeros(rows.shape[1], rows.dtype)
    return moments(rows, zero, rows, zero)[0].astype(rows.dtype)


def moments(first: Array, first_centre: Array, second: Array, second_centre: Array) -> Array:
    """The column sums of a and of a · b in float64, for a and b less their centres."""
    sums = np.zeros((-(-len(first) // _BLOCK), 2, first.shape[1]), first.dtype)
    _moments(
        split(len(first), first.size, _BLOCK), first, first_centre, second, second_centre, sums
    )
    return sums.sum(axis=0, dtype=np.float64)


@shared
def _moments(
    part: Part, first: Array, first_centre: Array, second: Array, second_centre: Array, sums: Array
) -> None:
    n_channels = first.shape[1]
    for top in range(part.start, part.stop, _STREAMS):
        own = sums[top // _BLOCK]
        for start in range(0, n_channels, width(first)):
            channels = lanes(start, n_channels)
            total, products = own[0, channels], own[1, channels]
            for row in range(top, min(top + _STREAMS, part.stop)):
                deviation = first[row, channels] - first_centre[channels]
                total += deviation
                products += deviation * (second[row, channels] - second_centre[channels])
            own[0, channels], own[1, channels] = total, products
