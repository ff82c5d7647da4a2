"""The pass over the rows that k-means repeats: find each row's nearest centre, and sum.

‖x - c‖² = ‖x‖² - 2 x·c + ‖c‖², so one matrix product ranks all centres for a block of rows. That
form loses digits, so it only proposes: the distance itself is taken from differences, and a row
whose two best centres are within rounding of each other is settled in the same way.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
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


def assign(X: Array, weight: Array, centers: Array, labels: Array, threads: Threads) -> Sums:
    """Write the number of each row's nearest centre into `labels`. A tie goes to the first."""
    n_clusters, width = centers.shape
    # Measured from their own middle, centres stay small however far the data lie from 0.
    middle = centers.mean(axis=0)
    spokes = centers - middle
    factors, constants = -2 * spokes, np.einsum("ij,ij->i", spokes, spokes + 2 * middle)
    radius = np.linalg.norm(spokes, axis=1).max()
    rounding = 2e-15 * (width + 2) * radius, np.linalg.norm(middle) + radius
    step = min(4096, max(64, 2**17 // max(n_clusters, width)))  # A step's scores stay in cache.

    def of_block(block: slice) -> Sums:
        totals, pull = np.zeros(n_clusters), np.zeros(centers.shape)
        inertia, moved = 0.0, 0
        for start in range(block.start, block.stop, step):
            rows = slice(start, min(start + step, block.stop))
            points = _read_only(X[rows])
            ranking = np.empty((3, len(points)))
            _rank(factors @ points.T, constants, ranking)
            more = _gather(
                points, weight[rows], centers, ranking, *rounding, labels[rows], totals, pull
            )
            inertia, moved = inertia + more[0], moved + more[1]
        return Sums(totals, pull, inertia, moved)

    parts = threads.map(of_block, blocks(len(X), max(4 * step, 64 * n_clusters)))
    return Sums._make(map(sum, zip(*parts, strict=True)))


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
def _rank(scores: Array, constants: Array, ranking: Array) -> None:
    """For each column of scores + constants: the lowest, the second lowest, the lowest's index."""
    lowest, second, nearest = ranking[0], ranking[1], ranking[2]
    for row in range(scores.shape[1]):
        lowest[row], second[row], nearest[row] = np.inf, np.inf, 0
    for cluster in range(len(scores)):
        constant = constants[cluster]
        for row in range(scores.shape[1]):  # Along the rows and without jumps, it vectorises.
            score, best = scores[cluster, row] + constant, lowest[row]
            second[row] = min(second[row], max(score, best))
            nearest[row] = max(nearest[row], cluster * (score < best))
            lowest[row] = min(score, best)


@kernel(fastmath=_SUMS_IN_ANY_ORDER)
def _gather(
    X: Array,
    weight: Array,
    centers: Array,
    ranking: Array,
    precision: float,
    reach: float,
    labels: Array,
    totals: Array,
    pull: Array,
) -> tuple[float, int]:
    """Label the rows and add them to their clusters' sums. Returns the inertia and rows moved.

    A score's rounding error is below precision · ‖x‖, and ‖x‖ below reach + ‖x - centre‖.
    """
    inertia, moved = 0.0, 0
    for row in range(len(X)):
        nearest = int(ranking[2, row])
        distance = _distance(X, row, centers, nearest)
        if ranking[1, row] - ranking[0, row] <= precision * (reach + np.sqrt(distance)):
            distance = np.inf
            for cluster in range(len(centers)):
                candidate = _distance(X, row, centers, cluster)
                if candidate < distance:
                    nearest, distance = cluster, candidate
        moved += labels[row] != nearest
        labels[row] = nearest
        row_weight = weight[row]
        inertia += row_weight * distance
        totals[nearest] += row_weight
        for column in range(X.shape[1]):
            pull[nearest, column] += row_weight * (X[row, column] - centers[nearest, column])
    return inertia, moved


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
