"""The class shares of a forest's nodes where classes are many, without the zeros.

Only leaves have *entries*, one for each class that they hold. The leaves are in order from left to
right, so the entries below any node lie side by side, and its shares are their weighted mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearwood._jit import kernel
from clearwood._threads import blocks
from clearwood._types import Floats, Indices
from clearwood.tree.criteria import node_values, node_weights

MOST_DENSE = 32  # Up to this many classes, a forest keeps a plain array.


@dataclass(frozen=True, eq=False)
class SparseShares:
    """Stands in for a tree's (n_nodes, width) array `value`. Indexing it gives a plain array.

    For each node, spans: where its entries start and end. weight: its training weight.
    For each entry, classes: its column. shares: its value. leaf_weight: the weight of its leaf.
    """

    width: int
    spans: Indices
    weight: Floats
    classes: Indices
    shares: Floats
    leaf_weight: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.spans), self.width

    @property
    def size(self) -> int:
        return len(self.spans) * self.width

    def __getitem__(self, index: Any) -> Floats:
        """`value[nodes]`, or `value[nodes, class]`."""
        if isinstance(index, tuple):
            only = np.where(self.classes == range(self.width)[index[1]], self.shares, 0)
            return replace(self, width=1, classes=0 * self.classes, shares=only)[index[0]][..., 0]
        nodes = np.arange(len(self.spans))[index]
        sums = np.zeros((nodes.size, self.width))
        self.add(np.array(nodes).reshape(-1, 1), sums)
        return sums.reshape(*nodes.shape, self.width)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self[:]

    def take(self, nodes: Indices, axis: int) -> "SparseShares":
        return replace(self, spans=self.spans[nodes], weight=self.weight[nodes])

    def add(self, nodes: Indices, sums: Floats) -> None:
        """Add the shares of each row's `nodes`, (n_rows, n_trees), to its `sums`."""
        _add(nodes, self.spans, self.weight, self.classes, self.shares, self.leaf_weight, sums)


@kernel(unroll=False)
def _add(
    nodes: Indices,
    spans: Indices,
    weight: Floats,
    classes: Indices,
    shares: Floats,
    leaf_weight: Floats,
    sums: Floats,
) -> None:
    for row in range(len(nodes)):
        for node in nodes[row]:
            for entry in range(spans[node, 0], spans[node, 1]):
                sums[row, classes[entry]] += shares[entry] * (leaf_weight[entry] / weight[node])


def sparse_shares(nodes: Any, rules: Any) -> SparseShares:
    """From the `Nodes` that the loop has grown, whose rows lie in the order of the leaves."""
    starts, weight = nodes.growing["start"], node_weights(nodes.totals, rules)
    leaves = np.flatnonzero(nodes.tests["first_child"] == 0)
    leaves, parts = leaves[np.argsort(starts[leaves])], []
    for some in blocks(len(leaves), 1 + 2**17 // rules.width):
        dense = node_values(nodes.totals[leaves[some]], nodes.means, rules)
        which, classes = dense.nonzero()
        parts.append((leaves[some][which], classes, dense[which, classes]))
    owners, classes, shares = map(np.concatenate, zip(*parts, strict=True))
    spans = np.searchsorted(starts[owners], np.column_stack([starts, nodes.growing["end"]]))
    return SparseShares(dense.shape[1], spans, weight, classes, shares, weight[owners])


def join_values(parts: Sequence[Any]) -> Any:
    """`np.concatenate`, for plain arrays or for `SparseShares`."""
    if not isinstance(parts[0], SparseShares):
        return np.concatenate(parts)
    starts = np.cumsum([0, *(len(part.classes) for part in parts[:-1])])
    spans = np.concatenate([part.spans + start for part, start in zip(parts, starts, strict=True)])
    names = ("weight", "classes", "shares", "leaf_weight")
    rest = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
    return SparseShares(parts[0].width, spans, *rest)
