"""The nodes that wait to be split, in a binary heap. The order of growth is its key."""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood.tree.machine import signed
from clearwood.tree.statistics import Floats

DEPTH_FIRST, BREADTH_FIRST, BEST_FIRST = range(3)


@kernel
def priority(growth: int, depth: int, gain: float) -> float:
    """The lowest goes first, and of equals the older node.

    Deepest first makes the heap a stack, and shallowest first makes it a queue.
    """
    if growth == BEST_FIRST:
        return -gain
    return float(depth if growth == BREADTH_FIRST else -depth)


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
