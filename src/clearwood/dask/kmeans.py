"""k-means: starts are drawn from a sample, and each pass is summed over the workers."""

import hashlib
from functools import partial

import numpy as np

from clearwood._threads import Threads
from clearwood.base import Rows
from clearwood.dask.dataset import Dataset, portable
from clearwood.dask.shards import Answer, Shards
from clearwood.models.blas import block_threads
from clearwood.models.design import Array
from clearwood.models.kmeans import KMeans
from clearwood.models.lloyd import Points, Sums


@np.errstate(over="ignore", invalid="ignore")
def fit_kmeans(model: KMeans, dataset: Dataset, _: None) -> None:
    model._check_settings()
    model._check_size(dataset.n_rows)
    model.design_ = dataset.design()
    with block_threads(model.n_jobs) as threads:
        starts = model._starts(model._points(dataset.sample(), threads))
    size = 12 * (len(model.design_.terms) + 1)
    with dataset.shards(partial(_points, portable(model)), size) as shards:
        best = model._keep_best(_SummedPoints(shards), starts)
    model.labels_ = best.labels
    model._warn_if_short(best)


class _SummedPoints:
    """`kmeans.Passes` for shards. No labels are kept: a digest of them shows if any has changed."""

    def __init__(self, shards: Shards) -> None:
        self.shards, self.digests = shards, b""

    def new_labels(self) -> Array:
        return np.empty(0, np.int32)

    def assign(self, centers: Array, labels: Array) -> Sums:
        weight, pull, inertia, digests = self.shards.ask(partial(_assign, centers))
        moved, self.digests = digests != self.digests, digests
        return Sums(weight, pull, inertia, moved)

    def refill(self, centers: Array, empty: Array) -> None:
        placed = ~empty
        for cluster in np.flatnonzero(empty):
            distances, rows = self.shards.ask(partial(_furthest, centers[placed]))
            centers[cluster], placed[cluster] = rows[np.argmax(distances)], True


@np.errstate(over="ignore", invalid="ignore")
def _points(model: KMeans, rows: Rows, _: int) -> Points:
    return model._points(rows, Threads(1))


def _assign(centers: Array, points: Points) -> Answer:
    labels = points.new_labels()
    return *points.assign(centers, labels)[:3], hashlib.sha256(labels.data).digest()


def _furthest(centers: Array, points: Points) -> Answer:
    distances = points.distances_to_nearest(centers)
    return [distances.max()], [points.X[distances.argmax()]]
