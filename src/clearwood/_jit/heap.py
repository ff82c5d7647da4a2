"""A binary heap of (key, item) pairs in two arrays: `heapq` for kernels, which cannot allocate.

The lowest key comes out first, and of equal keys the lowest item.
"""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, signed
from clearwood._types import Floats


@inline
def precedes(key: float, item: int, other_key: float, other_item: int) -> bool:
    return (key < other_key) | ((key == other_key) & (item < other_item))


@inline
def push(keys: Floats, items: NDArray[np.int32], size: int, key: float, item: int) -> None:
    """Add an item to a heap that has `size` of them."""
    place = size
    while place > 0:
        parent = (place - 1) >> 1
        if not precedes(key, item, keys[np.uint64(parent)], items[np.uint64(parent)]):
            break
        keys[np.uint64(place)] = keys[np.uint64(parent)]
        items[np.uint64(place)] = items[np.uint64(parent)]
        place = parent
    keys[np.uint64(place)], items[np.uint64(place)] = key, item


@inline
def pop(keys: Floats, items: NDArray[np.int32], size: int) -> int:
    """Take the first item from a heap that has `size` of them."""
    first, last, place = items[0], size - 1, 0
    # The gap sinks to the bottom, where the last item fills it and rises as far as it must.
    while 2 * place + 1 < last:
        left, right = np.uint64(2 * place + 1), np.uint64(2 * place + 2)
        child = 2 * place + 1 + precedes(keys[right], items[right], keys[left], items[left])
        keys[np.uint64(place)] = keys[np.uint64(child)]
        items[np.uint64(place)] = items[np.uint64(child)]
        place = child
    push(keys, items, place, keys[last], signed(items[last]))
    return signed(first)
