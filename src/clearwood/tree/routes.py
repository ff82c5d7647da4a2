"""The tests of a tree, packed so that a row finds its branch without the processor guessing.

`branch_of` says what a test means. It asks which kind of test a node has, and searches a list of
categories; a processor guesses half of those answers wrongly. `child_of` gives the same answer by
arithmetic, with a bit for each category.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, signed
from clearwood.tree.tree import SUBSET, THRESHOLD, branch_of

ROUTE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "u4"),
        ("first_child", "u4"),
        ("first_byte", "u4"),  # Its bits: one for an unseen category, then one for each code.
        ("last_bit", "u2"),  # The place of a 0 bit that stands for all higher codes.
        ("missing_branch", "u1"),
        ("is_packed", "?"),  # False for a multiway test, or a subset that would take too many bits.
    ],
    align=True,
)
_BITS_PER_LISTED = 4096  # So that the bits never take far more memory than the lists do.


class Routes(NamedTuple):
    """A ROUTE for each node, and their `bits`, which are empty if all tests are thresholds."""

    packed: NDArray[np.void]
    bits: NDArray[np.uint8]
    nodes: NDArray[np.void]
    listed: NDArray[np.uint32]


def pack(nodes: NDArray[np.void], listed: NDArray[np.uint32]) -> Routes:
    routes = Routes(np.empty(len(nodes), ROUTE), np.empty(0, np.uint8), nodes, listed)
    if n_bytes := _pack(*routes):
        routes = routes._replace(bits=np.zeros(n_bytes, np.uint8))
        _pack(*routes)
    return routes


@kernel(unroll=False)
def _pack(
    packed: NDArray[np.void],
    bits: NDArray[np.uint8],
    nodes: NDArray[np.void],
    listed: NDArray[np.uint32],
) -> int:
    """Fill in `packed`, and `bits` unless it is empty. Returns how many bytes `bits` needs."""
    n_bytes, all_thresholds = 1, True
    for index in range(len(nodes)):
        node, route = nodes[index], packed[index]
        route.threshold, route.missing_branch = node.threshold, node.missing_branch
        route.feature, route.first_child = node.feature, node.first_child
        route.first_byte, route.last_bit, route.is_packed = 0, 0, node.kind == THRESHOLD
        if node.first_child == 0 or node.kind == THRESHOLD:
            continue
        all_thresholds, last_bit = False, 1
        codes = listed[node.first_listed : node.first_listed + node.n_listed]
        for code in codes:
            last_bit = max(last_bit, code + 2)
        most = min(2**16 - 1, _BITS_PER_LISTED * (1 + len(codes)))
        if node.kind == SUBSET and last_bit <= most and n_bytes < 2**31:
            route.threshold, route.is_packed = -np.inf, True
            route.first_byte, route.last_bit = n_bytes, last_bit
            if len(bits):
                bits[n_bytes] = node.heaviest_branch == 0
                for code in codes:
                    bits[n_bytes + (code + 1 >> 3)] |= 1 << (code + 1 & 7)
            n_bytes += last_bit // 8 + 1
    return 0 if all_thresholds else n_bytes


@inline
def child_of(routes: Routes, node: int, value: float, has_categories: bool) -> int:
    """The child of a node that a value leads to."""
    route = routes.packed[node]
    branch = signed(value > route.threshold) | (signed(value != value) & route.missing_branch)
    if has_categories:
        if not route.is_packed:
            return route.first_child + branch_of(routes.nodes[node], value, routes.listed)
        # A subset test has the threshold -inf, so the comparison gives branch 1. XOR with the
        # category's bit sends listed categories to branch 0. A threshold test's only bit is 0.
        last = np.float64(route.last_bit)
        place = value + 1 if value + 1 < last else last
        bit = signed(place if place > 0 else 0.0)
        branch ^= routes.bits[np.uint64(route.first_byte + (bit >> 3))] >> (bit & 7) & 1
    return route.first_child + branch
