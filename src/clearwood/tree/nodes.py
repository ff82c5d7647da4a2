"""A node's test, which turns a value into a branch number. Training and prediction share it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline
from clearwood.tree.machine import signed
from clearwood.tree.statistics import Record

THRESHOLD = 0  # Branch 0 if the value is at most `threshold`, else branch 1.
SUBSET = 1  # Branch 0 if the category is listed, else branch 1.
MULTIWAY = 2  # One branch for each category of the column.

NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "u4"),
        ("first_child", "u4"),  # 0 in a leaf. Branch b leads to node first_child + b.
        ("n_children", "u4"),
        ("missing_branch", "u4"),
        ("heaviest_branch", "u4"),
        ("first_listed", "u4"),  # A subset's sorted codes are a slice of the tree's `listed`.
        ("n_listed", "u4"),
        ("kind", "u1"),
        ("learnt_missing", "u1"),  # Whether training rows chose `missing_branch`.
    ],
    align=True,
)

# What is known about a node only while its tree grows.
GROWING = np.dtype(
    [
        ("cost", "f8"),
        ("lower", "f8"),  # Monotone constraints keep the node's value between these two.
        ("upper", "f8"),
        ("start", "i4"),  # Its rows are rows[start:end].
        ("end", "i4"),
        ("n_below", "i4"),  # In an exact tree, how many are below its best split's threshold.
        ("depth", "i4"),
        ("histogram", "i4"),  # Which of the stored histograms is its own; -1 for none.
        ("open", "?"),  # Whether it may be split at all.
        ("put_off", "?"),  # Whether it has a split, but was left for one thread to grow on from.
    ],
    align=True,
)


def join_records(arrays: Sequence[NDArray[np.void]]) -> NDArray[np.void]:
    """`np.concatenate`, but as bytes: NumPy would copy field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


@inline
def branch_of(node: Record, value: float, listed: NDArray[np.uint32]) -> int:
    """The branch that a value takes. NaN is a missing value; a negative category is unseen."""
    if value != value:
        return signed(node.missing_branch)
    if node.kind == THRESHOLD:
        return signed(value > node.threshold)
    if value < 0:
        return signed(node.heaviest_branch)
    category = signed(value)
    if node.kind == MULTIWAY:
        return category
    # A binary search for the last listed code that is not above the category.
    place, count = signed(node.first_listed), signed(node.n_listed)
    while count > 1:
        half = count >> 1
        place += half * (listed[np.uint64(place + half)] <= category)
        count -= half
    return signed(count == 0 or listed[np.uint64(place)] != category)


@inline
def midpoint(low: float, high: float) -> float:
    """A threshold that has `low` on its left and `high` on its right."""
    middle = low / 2 + high / 2
    # Between neighbouring floats, the middle may round up to the higher one.
    return middle if low <= middle < high else low
