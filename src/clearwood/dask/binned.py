"""A worker's side of growing a tree: its rows as bins, parted as the client says."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import kernel
from clearwood._threads import Threads, blocks
from clearwood._types import Floats, Indices
from clearwood.base import Rows
from clearwood.dask.dataset import Dataset
from clearwood.dask.shards import Shards
from clearwood.tree.binning import Bins, binned_columns, choose_bins
from clearwood.tree.criteria import Bytes
from clearwood.tree.parallel.rows import copy_rows, split_rows


def first_cells(info: NDArray[np.void]) -> Indices:
    """Where each column starts in a packed histogram, and last the number of all cells."""
    return np.append(0, np.cumsum(info["n_bins"] + 1))


class Parting(NamedTuple):
    """Part a node's rows between the next two node numbers. branches: a bit for each bin."""

    node: int
    feature: int
    branches: bytes


class Routed:
    """Some rows on their way down a tree. Those of node i are rows[slice(*spans[i])], in order."""

    def __init__(self, rows: NDArray[np.uint32]) -> None:
        self.rows, self.spans = rows, [(0, len(rows))]

    def of(self, node: int) -> NDArray[np.uint32]:
        return self.rows[slice(*self.spans[node])]

    def split(self, node: int, codes: Bytes, branches: Bytes, spare: NDArray[np.uint32]) -> None:
        start, end = self.spans[node]
        middle = start + _part_node(self.of(node), codes, branches, spare)
        self.spans += [(start, middle), (middle, end)]


@kernel
def _part_node(
    rows: NDArray[np.uint32], codes: Bytes, branches: Bytes, spare: NDArray[np.uint32]
) -> int:
    """Move a node's rows of branch 0 to the front, in order. Returns how many they are."""
    n_left = split_rows(rows, codes, branches, rows, spare)
    copy_rows(spare, rows[n_left:], len(rows) - n_left)
    return n_left


class BinnedPart:
    """One thread's rows, of which the first is number `first_row` of the table."""

    routed: list[Routed]

    def __init__(self, bins: Bins, rows: Rows, first_row: int) -> None:
        self.info, self.first_row = bins.info, first_row
        self.y, self.weight = rows.y, rows.weight
        self.flat_bins = np.concatenate(
            [rows.X.reshape(-1), np.zeros(8, np.uint8)]
        )  # As in BinnedColumns.
        self.spare = np.empty(len(rows.X), np.uint32)
        self.by_column = np.empty(rows.X.shape[::-1], np.uint8)
        for some in blocks(len(rows.X), 2048):
            self.by_column[:, some] = rows.X[some].T

    def luck(self, seed: int) -> Floats:
        """A uniform number for each row, which does not depend on how the rows are dealt out."""
        stream = np.random.PCG64(seed).advance(self.first_row)
        return np.random.Generator(stream).random(len(self.y))

    def split(self, partings: list[Parting]) -> None:
        for node, feature, bits in partings:
            branches = np.unpackbits(np.frombuffer(bits, np.uint8))
            for routed in self.routed:
                routed.split(node, self.by_column[feature], branches, self.spare)


def bin_table(
    dataset: Dataset, info: NDArray[np.void], max_bins: int, part: type, bytes_per_row: int
) -> tuple[Bins, Shards]:
    """Choose the bins from a sample, and leave the binned rows on the workers as `part`s."""
    sample = dataset.sample()
    with Threads(None) as threads:
        bins = choose_bins(sample.X, sample.weight, info, max_bins, threads)
    size = 2 * len(info) + 8 * (dataset.model.n_outputs_ + 1) + 4 + bytes_per_row
    return bins, dataset.shards(partial(part, bins), size, partial(_binned, bins))


def _binned(bins: Bins, rows: Rows) -> Rows:
    flat: Any = binned_columns(rows.X, bins, Threads(1)).bins
    return rows._replace(X=flat[: rows.X.size].reshape(rows.X.shape), kept=None)
