"""Many rows through the tops of many trees, in bytes, so that one instruction moves 32 rows.

Each tested column becomes `lines` of bytes. A number's byte is its rank among up to 254 of the
trees' thresholds. A category's has a bit for each of eight subset tests, which is 1 for the right.

A row's place in a tree is a byte too: its *slot*, which counts the leaves from the left. The tree
starts as its root, and each test makes a *move* that splits one slot in two. That adds 1 for the
slot's rows that go right, and for all rows of later slots. Looking at every row repays only at
nodes that many reach, so a slot may end above the real leaves, and its rows then walk on.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, inline, kernel
from clearwood._jit.simd import aligned_zeros
from clearwood._types import Floats, Indices
from clearwood.tree.criteria import Bytes
from clearwood.tree.lines import ROWS_AT_ONCE, Lines, fill_lines, line_scratch, make_lines
from clearwood.tree.tree import THRESHOLD, Codes, Tree, ranges

Nodes = NDArray[np.uint32]

_FIRST_SLOT = -128  # AVX2 compares only signed bytes.

# A row goes right if its byte in the line has the `bit` or, without one, if byte + shift > cut.
_MOVE = np.dtype([("line", "u4"), ("slot", "i1"), ("bit", "u1"), ("shift", "u1"), ("cut", "i1")])


class Tops(NamedTuple):
    """Tree t has the entries from `firsts[t]` to `firsts[t + 1]` of `ends` and of `moves`.

    ends: the node that each slot stands for at the end. moves: one fewer, so the first is unused.
    """

    firsts: Indices
    ends: Nodes
    moves: NDArray[np.void]
    lines: Lines
    is_whole: bool  # Whether all ends are leaves.


def nodes_reached(tops: Tops, X: Floats) -> Nodes:
    """The node at which each row leaves the top of each tree: (n_trees, n_rows)."""
    reached = np.empty((len(tops.firsts) - 1, len(X)), np.uint32)
    _sweep(X, tops, reached, np.empty(0), np.empty((0, 0)), _make_scratch(tops))
    return reached


def add_steps(tops: Tops, X: Floats, steps: Floats, sums: Floats) -> None:
    """Add to each row's `sums` the entry of `steps` that belongs to its slot in each tree."""
    by_score = sums.T.copy()
    _sweep(X, tops, np.empty((0, 0), np.uint32), steps, by_score, _make_scratch(tops))
    sums[:] = by_score.T


def _make_scratch(tops: Tops) -> tuple[NDArray[np.int8], Bytes, Any]:
    memory = aligned_zeros((1 + len(tops.lines.info)) * ROWS_AT_ONCE // 8).view(np.uint8)
    memory = memory.reshape(-1, ROWS_AT_ONCE)
    return memory[0].view(np.int8), memory[1:], line_scratch()


@kernel
def _sweep(
    X: Floats, tops: Tops, reached: Nodes, steps: Floats, sums: Floats, scratch: Any
) -> None:
    slots, filled, for_lines = scratch
    for first in range(0, len(X), ROWS_AT_ONCE):
        some = X[first : first + ROWS_AT_ONCE]
        fill_lines(some, tops.lines, filled, 0, for_lines)
        for tree in range(len(tops.firsts) - 1):
            for row in range(ROWS_AT_ONCE):
                slots[row] = _FIRST_SLOT
            for move in tops.moves[tops.firsts[tree] + 1 : tops.firsts[tree + 1]]:
                _move(move, filled[move.line], slots)
            offset = tops.firsts[tree] - _FIRST_SLOT
            if len(steps):
                own_sums = sums[tree % len(sums)][first:]
                for row in range(len(some)):
                    own_sums[row] += steps[np.uint64(offset + slots[row])]
            else:
                nodes = reached[tree][first:]
                for row in range(len(some)):
                    nodes[row] = tops.ends[np.uint64(offset + slots[row])]


@inline
def _move(move: Record, line: Bytes, slots: NDArray[np.int8]) -> None:
    slot, bit, shift, cut = move.slot, move.bit, move.shift, move.cut
    for row in range(ROWS_AT_ONCE):
        goes_right = line[row] & bit != 0 if bit else np.int8(line[row] + shift) > cut
        slots[row] += np.int8(slots[row] + goes_right) > slot


# The rest of this file works out a model's moves and lines, once.


def find_tops(tree: Tree) -> Tops:
    n_trees = len(tree.roots)
    most = n_trees + min(255 * n_trees, int(np.count_nonzero(~tree.is_leaf)))
    # Small trees are swept whole. In others, a node needs a hundredth of the training rows.
    least = tree.n_rows[tree.roots] // 100 * (tree.node_count >= 512 * n_trees)
    firsts, moves = np.zeros(n_trees + 1, np.intp), np.zeros(most, _MOVE)
    ends, tested = np.zeros((2, most), np.uint32)
    _choose(tree.routes.packed, tree.roots, tree.n_rows, least, firsts, moves, ends, tested)

    ends, used = ends[: firsts[-1]], np.delete(np.arange(firsts[-1]), firsts[:-1])
    of_move, features, contents, missing = tree.nodes["feature"][tested[used]], list[int](), [], []
    for feature in np.unique(of_move):
        own = used[of_move == feature]
        tests = tree.nodes.take(tested[own])
        is_number = tests["kind"][0] == THRESHOLD
        fields, its_contents, its_missing = (
            _ranks(tests) if is_number else _bits(tests, tree.listed)
        )
        fields["line"] += len(features)
        for name, values in fields.items():
            moves[name][own] = values
        features += [feature] * len(its_contents)
        contents += list(its_contents)
        missing += list(its_missing)
    lines = make_lines(features, contents, missing)
    return Tops(firsts, ends, moves, lines, not tree.nodes["first_child"][ends].any())


@kernel(unroll=False)
def _choose(
    routes: NDArray[np.void],
    roots: Indices,
    n_rows: Indices,
    least: Indices,
    firsts: Indices,
    moves: NDArray[np.void],
    ends: Nodes,
    tested: Nodes,
) -> None:
    """Split the slots from the left, while enough rows reach them and a byte can number them."""
    for tree in range(len(roots)):
        slot = first = firsts[tree]
        ends[first], end = roots[tree], first + 1
        while slot < end < first + 256:
            node, left = ends[slot], routes[ends[slot]].first_child
            if left and routes[node].is_packed and n_rows[node] >= least[tree]:
                moves[end].slot, tested[end] = _FIRST_SLOT + slot - first, node
                for later in range(end, slot + 1, -1):
                    ends[later] = ends[later - 1]
                ends[slot], ends[slot + 1], end = left, left + 1, end + 1
            else:
                slot += 1
        firsts[tree + 1] = end


def _ranks(tests: NDArray[np.void]) -> tuple[dict[str, Any], Any, Any]:
    """For one column's thresholds: the moves' fields, and each line's edges and byte for NaN."""
    thresholds, ranks = np.unique(tests["threshold"], return_inverse=True)
    line, cut = np.divmod(ranks, 254)
    edges = np.full((line.max() + 1, 256), np.nan)
    edges[line, cut] = thresholds[ranks]
    # A shift by 128 makes the lowest rank the lowest signed byte. One more wraps the rank 255 of a
    # missing value round to the lowest, which sends it left.
    shift = 128 + (tests["missing_branch"] == 0)
    return {"line": line, "shift": shift, "cut": cut + shift - 256}, edges, [255] * len(edges)


def _bits(tests: NDArray[np.void], listed: Codes) -> tuple[dict[str, Any], Any, Any]:
    """The same for a column's subsets, whose lines have tables."""
    numbers, codes = np.arange(len(tests)), listed[ranges(tests["first_listed"], tests["n_listed"])]
    line, bit = numbers // 8, (1 << numbers % 8).astype(np.uint8)
    tables = np.full((line[-1] + 1, int(codes.max(initial=0)) + 3), 255, np.uint8)
    owners = numbers.repeat(tests["n_listed"])
    np.bitwise_and.at(tables, (line[owners], codes + 1), ~bit[owners])
    tables[:, 0] = np.packbits(tests["heaviest_branch"], bitorder="little")
    return {"line": line, "bit": bit}, tables, np.packbits(tests["missing_branch"], None, "little")
