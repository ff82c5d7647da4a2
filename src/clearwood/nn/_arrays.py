"""Where a network's large arrays come from."""

import itertools
import math
import weakref
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._jit.team import Part, shared, split

Array = NDArray[Any]

_SMALL_BYTES = 1 << 15
_MOST_IDLE_BYTES = 1 << 29
_CACHE_LINE, _PAGE = 64, 4096

_idle: defaultdict[int, list[memoryview]] = defaultdict(list)
_idle_bytes = 0
_lent: dict[int, tuple[weakref.ref[Array], memoryview]] = {}
_starts = itertools.count(step=17 * _CACHE_LINE)


def empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """`np.empty`, from memory that an earlier step has finished with.

    The C library returns large blocks to the system, and the page faults of getting them back
    in the next step can take longer than the arithmetic.
    """
    global _idle_bytes
    count = math.prod(shape)
    n_bytes = count * np.dtype(dtype).itemsize
    if n_bytes < _SMALL_BYTES:
        return np.empty(shape, dtype)
    size = 1 << (n_bytes - 1).bit_length()
    try:
        memory = _idle[size].pop()
        _idle_bytes -= size
    except IndexError:
        # Blocks start at different lines of a page, or they would compete for the same cache sets.
        fresh = np.empty(size + _PAGE, np.uint8)
        memory = fresh[(next(_starts) - fresh.ctypes.data) % _PAGE :][:size].data
    # Every view keeps `lease` alive, so the memory is idle once that is gone.
    lease = np.frombuffer(memory, dtype, count)
    watch = weakref.ref(lease, _keep)
    _lent[id(watch)] = watch, memory
    return lease.reshape(shape)


def _keep(watch: weakref.ref[Array]) -> None:
    global _idle_bytes
    _, memory = _lent.pop(id(watch))
    if _idle_bytes + len(memory) <= _MOST_IDLE_BYTES:
        _idle_bytes += len(memory)
        _idle[len(memory)].append(memory)


def zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """`np.zeros`, from the same memory as `empty`."""
    array = empty(shape, dtype)
    flat = array.reshape(-1).view(np.uint8)
    _clear(split(flat.size, array.size // 2), flat)
    return array


@shared
def _clear(part: Part, flat: Array) -> None:
    own = flat[part.start : part.stop]
    for index in range(len(own)):
        own[index] = 0


def copy(array: Array) -> Array:
    """A contiguous copy."""
    result = empty(array.shape, array.dtype)
    result[...] = array
    return result


def contiguous(array: Array) -> Array:
    """The array in the one form that kernels are compiled for, copied only if need be."""
    return array if array.flags.carray else copy(array)


def elementwise(function: np.ufunc, *arrays: Array) -> Array:
    """`function(*arrays)`, with the result's memory taken from `empty`."""
    if max(array.nbytes for array in arrays) < _SMALL_BYTES:
        return np.asarray(function(*arrays))
    return function(*arrays, out=empty(np.broadcast(*arrays).shape, np.result_type(*arrays)))
