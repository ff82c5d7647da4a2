"""k-means: starts are drawn from a sample, and each pass is summed over the workers."""

import hashlib
from contextlib import ExitStack
from functools import partial

import numpy as np

from clearwood._threads import Threads
from clearwood.base import Rows
from clearwood.dask.dataset import Dataset
from clearwood.dask.shards import Answer, Shards
from clearwood.models.design import Array, Design
from clearwood.models.kmeans import KMeans, points_of
from clearwood.models.lloyd import Points, Sums


@np.errstate(over="ignore", invalid="ignore")
def fit_kmeans(model: KMeans, dataset: Dataset, _: None) -> None:
    model.design_ = design = dataset.design()
    build, size = partial(_points, design, model.n_clusters), 8 * len(design.terms) + 20
    with ExitStack() as stack:

        def passes() -> _SummedPoints:
            return _SummedPoints(stack.enter_context(dataset.shards(build, size)))

        model.fit_summed(dataset.n_rows, dataset.sample(), passes)


class _SummedPoints:
    """`kmeans.Passes` for shards. The labels stay there: a digest shows if any has changed."""

    def __init__(self, shards: Shards) -> None:
        self.shards, self.digests, self.labels = shards, b"", np.empty(0, np.int32)

    def assign(self, centers: Array) -> Sums:
        weight, pull, inertia, digests = self.shards.ask(partial(_assign, centers))
        moved, self.digests = digests != self.digests, digests
        return Sums(weight, pull, inertia, moved)

    def refill(self, centers: Array, empty: Array) -> None:
        placed = ~empty
        for cluster in np.flatnonzero(empty):
            distances, rows = self.shards.ask(partial(_furthest, centers[placed]))
            centers[cluster], placed[cluster] = rows[np.argmax(distances)], True


@np.errstate(over="ignore", invalid="ignore")
def _points(design: Design, n_clusters: int, rows: Rows, _: int) -> Points:
    return points_of(design, n_clusters, rows, Threads(1))


def _assign(centers: Array, points: Points) -> Answer:
    """A shard that was made anew has no margins, so it searches all rows, to the same answer."""
    return *points.assign(centers)[:3], hashlib.sha256(points.labels.data).digest()


def _furthest(centers: Array, points: Points) -> Answer:
    distances = points.distances_to_nearest(centers)
    return [distances.max()], [points.X[distances.argmax()]]
