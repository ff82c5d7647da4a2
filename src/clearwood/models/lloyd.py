"""The pass over the rows that k-means repeats: find each row's nearest centre, and sum.

Few rows change cluster in a pass, and the triangle inequality proves that most cannot (Hamerly
2010, "Making k-means even faster"). Each row keeps a *margin*: its next nearest centre is at least
that much further than its own. That is Hamerly's lower bound less his upper one. When the centres
move, a margin loses at most the move of the row's own centre plus the largest move of another.
Only rows whose margin is used up are searched.

The search ranks the centres by ‖x - c‖² = ‖x‖² - 2 x·c + ‖c‖², for a vector of rows at a time. It
works in float32, for speed, and only proposes: distances and sums come from differences in float64,
and a row whose two best centres are within rounding of each other is settled in the same way. So
neither shortcut changes the result.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel, read_only, subroutine
from clearwood._jit.lanes import REGISTER_BYTES, double_lanes, zeros
from clearwood._jit.simd import prefetch, where
from clearwood._threads import Threads, blocks

Array = NDArray[Any]

_SUMS_IN_ANY_ORDER = {"reassoc", "contract"}  # Lets the compiler use vector instructions.
_GROUP = 2 * REGISTER_BYTES // 4  # The rows that are searched together: two vectors of float32.
_TILE_NUMBERS = 8192  # A tile of rows stays in the cache from its search to its sums.
_NEAREST, _LOWEST, _SECOND, _SQUARE, _MARGIN = range(5)  # The rows of a ranking.
_TINY, _HUGE = np.float32(1e-35), np.float32(1e30)  # Between these, float32 can be trusted.


class Sums(NamedTuple):
    """What a pass learns. The sums of two blocks or partitions add up, field by field.

    weight: (k,), of each cluster. pull: (k, n_terms), Σ w (x - centre) over each cluster.
    inertia: Σ w ‖x - centre‖². moved: how many rows changed cluster.
    """

    weight: Array
    pull: Array
    inertia: float
    moved: int


class _Centers(NamedTuple):
    """The centres in the forms that a pass needs, with c measured from `origin`.

    factors: -2 c, and constants: ‖c‖², in float32, filled up to a multiple of four centres.
    radius: the largest ‖c‖. losses: what the margin of a row of each cluster has just lost.
    """

    exact: Array
    origin: Array
    factors: Array
    constants: Array
    radius: np.float32
    losses: Array

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")  # Such scores are not trusted.
    def of(cls, centers: Array, before: Array, origin: Array) -> Self:
        moves = np.linalg.norm(centers - before, axis=1)
        largest_other = np.full(len(moves), moves.max())
        largest_other[moves.argmax()] = np.sort(moves)[:-1].max(initial=0)
        spokes, n_places = centers - origin, -(-len(centers) // 4) * 4
        factors = np.zeros((n_places, len(origin)), np.float32)
        constants = np.full(n_places, np.inf, np.float32)
        factors[: len(centers)] = -2 * spokes
        constants[: len(centers)] = np.einsum("ij,ij->i", spokes, spokes)
        radius = np.sqrt(constants[: len(centers)].max())
        return cls(centers, origin, factors, constants, radius, moves + largest_other)


class Points:
    """Weighted rows. labels: the number of each one's nearest centre, as of the last `assign`."""

    def __init__(
        self, X: Array, weight: Array, origin: Array, n_clusters: int, threads: Threads
    ) -> None:
        self.X, self.weight = read_only(X), read_only(weight)
        self.origin, self.threads = origin, threads
        self.labels, self._margins = np.zeros(len(X), np.int32), np.zeros(len(X))
        self._centers = np.zeros((n_clusters, X.shape[1]))  # Those that the margins hold for.
        # A block has enough rows to be worth a call, and its own sums for each cluster.
        size = max(2**19 // max(n_clusters, X.shape[1], 32), 4 * n_clusters, 256)
        self._blocks = blocks(len(X), size)

    def assign(self, centers: Array) -> Sums:
        """Give each row to its nearest centre. A tie goes to the first."""
        prepared = _Centers.of(np.array(centers, order="C"), self._centers, self.origin)
        self._centers, n_terms = prepared.exact, centers.shape[1]

        def of_block(rows: slice) -> Sums:
            own = self.X[rows], self.weight[rows], self.labels[rows], self._margins[rows]
            chosen = np.empty(max(_TILE_NUMBERS // n_terms, 8 * _GROUP), np.uint32)
            group = np.zeros((n_terms, _GROUP), np.float32)
            ranking = np.empty((5, _GROUP), np.float32)
            totals, pull = np.zeros(len(centers)), np.zeros(centers.shape)
            return Sums(totals, pull, *_pass(*own, prepared, chosen, group, ranking, totals, pull))

        return Sums._make(map(sum, zip(*self.threads.map(of_block, self._blocks), strict=True)))

    def distances_to_nearest(self, centers: Array) -> Array:
        """Each row's squared distance to the nearest of `centers`. `labels` stay as they are."""
        twin = Points(self.X, self.weight, self.origin, len(centers), self.threads)
        twin.assign(centers)
        return np.sum((self.X - centers[twin.labels]) ** 2, axis=1)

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
    X, centers = read_only(X), np.array(centers, order="C")
    threads.map(
        lambda rows: _distances(X, centers, rows.start, rows.stop, distances), blocks(len(X), 2**14)
    )
    return distances


@kernel
def _pass(
    X: Array,
    weight: Array,
    labels: Array,
    margins: Array,
    centers: _Centers,
    chosen: Array,
    group: Array,
    ranking: Array,
    totals: Array,
    pull: Array,
) -> tuple[float, int]:
    """Relabel the rows, and add them to `totals` and `pull`. Returns `inertia` and `moved`.

    `chosen`, `group` and `ranking` are scratch space. A tile has as many rows as `chosen` holds.
    """
    inertia, moved = 0.0, 0
    for start in range(0, len(X), len(chosen)):
        stop, count = min(start + len(chosen), len(X)), 0
        for row in range(start, stop):
            margins[np.uintp(row)] -= centers.losses[np.uint32(labels[np.uintp(row)])]
            chosen[np.uintp(count)] = row  # The next row overwrites it, unless it counts: no jump.
            count += not margins[np.uintp(row)] > 0
        for first in range(0, count, _GROUP):
            rows = chosen[first : min(first + _GROUP, count)]
            _copy_upright(X, rows, centers.origin, group)
            _rank(group, centers.factors, centers.constants, ranking)
            _find_margins(ranking, centers.radius, X.shape[1])
            for place, row in enumerate(rows):
                nearest, margins[row] = int(ranking[_NEAREST, place]), ranking[_MARGIN, place]
                if not margins[row] > 0:
                    nearest = _nearest_exactly(X, row, centers.exact)
                moved += labels[row] != nearest
                labels[row] = nearest
        tile = slice(start, stop)
        inertia += _gather(X[tile], weight[tile], centers.exact, labels[tile], totals, pull)
    return inertia, moved


@inline
def _copy_upright(X: Array, rows: Array, origin: Array, group: Array) -> None:
    """group[column, place] = X[rows[place], column] - origin[column], so that rows become lanes."""
    for column in range(X.shape[1]):
        shift = origin[column]
        for place in range(len(rows)):
            group[column, place] = X[rows[place], column] - shift


@inline
def _rank(group: Array, factors: Array, constants: Array, ranking: Array) -> None:
    """For each row: ‖x‖², its two lowest scores ‖c‖² - 2 x·c, and the lowest's centre."""
    rows = double_lanes(0, _GROUP)
    square = zero = zeros(group, rows)
    for column in range(len(group)):
        square += group[column, rows] * group[column, rows]
    best = (zero, zero + np.inf, zero + np.inf)
    for first in range(0, len(factors), 4):
        # Four centres at a time, so that the processor has independent sums to work on.
        score0, score1 = zero + constants[first], zero + constants[first + 1]
        score2, score3 = zero + constants[first + 2], zero + constants[first + 3]
        four = factors[first : first + 4]
        for column in range(len(group)):
            values = group[column, rows]
            score0 += four[0, column] * values
            score1 += four[1, column] * values
            score2 += four[2, column] * values
            score3 += four[3, column] * values
        best = _admit(_admit(best, first, score0), first + 1, score1)
        best = _admit(_admit(best, first + 2, score2), first + 3, score3)
    ranking[_NEAREST, rows], ranking[_LOWEST, rows], ranking[_SECOND, rows] = best
    ranking[_SQUARE, rows] = square


@inline
def _admit(best: Any, cluster: int, score: Any) -> Any:
    """(the nearest centre, the lowest score, the next), with one more centre taken into account."""
    nearest, lowest, second = best
    loser = where(score > lowest, score, lowest)
    return (
        where(lowest > score, cluster, nearest),
        where(lowest > score, score, lowest),
        where(second > loser, loser, second),
    )


@inline
def _find_margins(ranking: Array, radius: np.float32, n_terms: int) -> None:
    """How much further each row's second centre is than its first, or 0 or less if in doubt.

    For distances a and b, that is (b² - a²) / (b + a), with all rounding counted against it.
    """
    # The usual bound on a dot product's error (Higham 2002, section 3.1), for two scores.
    precision = np.float32(2.0**-22 * (n_terms + 4))
    for row in range(_GROUP):
        lowest, second, square = ranking[_LOWEST, row], ranking[_SECOND, row], ranking[_SQUARE, row]
        doubt = _TINY + precision * radius * (radius / np.float32(2) + np.sqrt(square))
        square += _TINY + precision * (radius * radius + square)
        margin = (second - lowest - doubt) / (np.sqrt(second + square) + np.sqrt(lowest + square))
        ranking[_MARGIN, row] = margin if second - lowest < _HUGE else np.float32(0)


@partial(subroutine, fastmath=_SUMS_IN_ANY_ORDER)
def _nearest_exactly(X: Array, row: int, centers: Array) -> int:
    nearest, distance = 0, np.inf
    for cluster in range(len(centers)):
        candidate = _distance(X, row, centers, cluster)
        if candidate < distance:
            nearest, distance = cluster, candidate
    return nearest


@partial(subroutine, fastmath=_SUMS_IN_ANY_ORDER)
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
