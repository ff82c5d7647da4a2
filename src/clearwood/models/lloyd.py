"""The pass over the rows that k-means repeats: find each row's nearest centre, and sum.

‖x - c‖² = ‖x‖² - 2 x·c + ‖c‖², so one matrix product ranks all centres for a tile of rows. It is
taken in float32, for speed, and only proposes: distances and sums come from differences in float64,
and a row whose two best centres are within rounding of each other is settled in the same way.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood._jit.simd import prefetch
from clearwood._threads import Threads, blocks

Array = NDArray[Any]

_SUMS_IN_ANY_ORDER = {"reassoc", "contract"}  # Lets the compiler use vector instructions.


class Sums(NamedTuple):
    """What a pass learns. The sums of two blocks or partitions add up, field by field.

    weight: (k,), of each cluster. pull: (k, n_terms), Σ w (x - centre) over each cluster.
    inertia: Σ w ‖x - centre‖². moved: how many rows changed cluster.
    """

    weight: Array
    pull: Array
    inertia: float
    moved: int


class Tile(NamedTuple):
    """A rough copy of some rows, less the origin. upright: (n_terms, n). lengths: (n,)."""

    rows: slice
    upright: Array
    lengths: Array


class Points:
    """Weighted rows, with tiles of them for the products."""

    def __init__(
        self, X: Array, weight: Array, origin: Array, n_clusters: int, threads: Threads
    ) -> None:
        self.X, self.weight, self.origin, self.threads = _read_only(X), weight, origin, threads
        n_rows, width = X.shape
        # A tile and its scores stay in cache. An odd number of cache lines spreads them over it.
        size = min(n_rows, 16 * (max(3, 3750 // max(n_clusters, width, 32)) | 1))
        cuts = blocks(n_rows, size)
        copies = np.zeros((len(cuts), width + 1, size), np.float32)
        tiles = [Tile(rows, copy[:-1], copy[-1]) for rows, copy in zip(cuts, copies, strict=True)]
        self._blocks = [tiles[some] for some in blocks(len(tiles), max(8, n_clusters // 4))]

        def fill(block: list[Tile]) -> None:
            for rows, upright, lengths in block:
                _fill(self.X[rows], origin, upright, lengths)

        threads.map(fill, self._blocks)

    def new_labels(self) -> Array:
        return np.zeros(len(self.X), np.int32)

    def assign(self, centers: Array, labels: Array) -> Sums:
        """Write the number of each row's nearest centre into `labels`. A tie goes to the first."""
        spokes = centers - self.origin
        squares = np.einsum("ij,ij->i", spokes, spokes)
        radius = np.sqrt(squares.max())
        # The usual bound on a dot product's error (Higham 2002, section 3.1), for two scores.
        precision = 2.0**-22 * (centers.shape[1] + 4) * radius

        @np.errstate(over="ignore", invalid="ignore")  # Such scores are not trusted.
        def of_block(block: list[Tile]) -> Sums:
            factors, constants = (-2 * spokes).astype(np.float32), squares.astype(np.float32)
            scores = np.empty((len(centers), len(block[0].lengths)), np.float32)
            ranking = np.empty((3, scores.shape[1]), np.float32)
            totals, pull = np.zeros(len(centers)), np.zeros(centers.shape)
            inertia, moved = 0.0, 0
            for rows, upright, lengths in block:
                X, weight = self.X[rows], self.weight[rows]
                _rank(np.matmul(factors, upright, out=scores), constants, ranking)
                moved += _label(X, centers, ranking, lengths, precision, radius, labels[rows])
                inertia += _gather(X, weight, centers, labels[rows], totals, pull)
            return Sums(totals, pull, inertia, moved)

        return Sums._make(map(sum, zip(*self.threads.map(of_block, self._blocks), strict=True)))

    def distances_to_nearest(self, centers: Array) -> Array:
        """Each row's squared distance to the nearest of `centers`."""
        labels = self.new_labels()
        self.assign(centers, labels)
        return np.sum((self.X - centers[labels]) ** 2, axis=1)

    def refill(self, centers: Array, empty: Array) -> None:
        """Move the centre of each empty cluster to the row that is furthest from all the others."""
        nearest = self.distances_to_nearest(centers[~empty])
        for cluster in np.flatnonzero(empty):
            centers[cluster] = self.X[nearest.argmax()]
            distances = squared_distances(self.X, centers[[cluster]], self.threads)[0]
            nearest = np.minimum(nearest, distances)


def squared_distances(X: Array, centers: Array, threads: Threads) -> Array:
    """(n_centers, n)."""
    distances = np.empty((len(centers), len(X)))
    X, centers = _read_only(X), np.array(centers, order="C")
    threads.map(
        lambda rows: _distances(X, centers, rows.start, rows.stop, distances), blocks(len(X), 2**14)
    )
    return distances


def _read_only(X: Array) -> Array:
    """One type for every caller's array, so that each kernel compiles once."""
    view = X.view()
    view.flags.writeable = False
    return view


@kernel
def _fill(X: Array, origin: Array, upright: Array, lengths: Array) -> None:
    for start in range(0, len(X), 16):  # 16 rows fill a cache line of the tile.
        for column in range(X.shape[1]):
            for row in range(start, min(start + 16, len(X))):
                upright[column, row] = X[row, column] - origin[column]
    for column in range(X.shape[1]):
        for row in range(len(X)):
            lengths[row] += upright[column, row] ** 2
    for row in range(len(X)):
        lengths[row] = np.sqrt(lengths[row])


@kernel
def _rank(scores: Array, constants: Array, ranking: Array) -> None:
    """For each column of scores + constants: the lowest, the next, and the lowest's index."""
    lowest, second, nearest = ranking[0], ranking[1], ranking[2]
    for row in range(scores.shape[1]):
        lowest[row], second[row], nearest[row] = np.inf, np.inf, 0
    for cluster in range(len(scores)):
        constant, number = constants[cluster], np.float32(cluster)
        for row in range(scores.shape[1]):  # Along the rows and without jumps, it vectorises.
            score, best, next_best = scores[cluster, row] + constant, lowest[row], second[row]
            loser = best if score < best else score
            second[row] = loser if loser < next_best else next_best
            nearest[row] = number if score < best else nearest[row]
            lowest[row] = score if score < best else best


@kernel(fastmath=_SUMS_IN_ANY_ORDER)
def _label(
    X: Array,
    centers: Array,
    ranking: Array,
    lengths: Array,
    precision: float,
    radius: float,
    labels: Array,
) -> int:
    """Accept each row's best centre, or work it out exactly. Returns how many rows moved.

    Rounding changes the gap between two scores by less than precision · (radius / 2 + length).
    """
    moved = 0
    for row in range(len(X)):
        nearest, gap = int(ranking[2, row]), ranking[1, row] - ranking[0, row]
        doubt = precision * (radius / 2 + lengths[row])
        if not 1e-35 + doubt < gap < 1e30:  # The range of float32.
            distance = np.inf
            for cluster in range(len(centers)):
                candidate = _distance(X, row, centers, cluster)
                if candidate < distance:
                    nearest, distance = cluster, candidate
        moved += labels[row] != nearest
        labels[row] = nearest
    return moved


@kernel(fastmath=_SUMS_IN_ANY_ORDER)
def _gather(
    X: Array, weight: Array, centers: Array, labels: Array, totals: Array, pull: Array
) -> float:
    """Add the rows to their clusters' sums. Returns their inertia."""
    inertia = 0.0
    for row in range(len(X)):
        # The next tile's rows follow in memory, and can arrive while these are worked on.
        for column in range(0, X.shape[1], 8):
            prefetch(X, (len(X) + row) * X.shape[1] + column, 2)
        cluster, row_weight, distance = np.uint32(labels[row]), weight[row], 0.0
        for column in range(X.shape[1]):
            offset = X[row, column] - centers[cluster, column]
            distance += offset * offset
            pull[cluster, column] += row_weight * offset
        totals[cluster] += row_weight
        inertia += row_weight * distance
    return inertia


@kernel(fastmath=_SUMS_IN_ANY_ORDER)
def _distances(X: Array, centers: Array, start: int, stop: int, distances: Array) -> None:
    for row in range(start, stop):
        for cluster in range(len(centers)):
            distances[cluster, row] = _distance(X, row, centers, cluster)


@inline
def _distance(X: Array, row: int, centers: Array, cluster: int) -> float:
    total = 0.0
    for column in range(X.shape[1]):
        total += (X[row, column] - centers[cluster, column]) ** 2
    return total
