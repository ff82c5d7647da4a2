"""k-means: give each row to its nearest centre, move each centre to the mean of its rows, repeat.

Neither step can raise the inertia, Σ weight · ‖row - its centre‖² (Lloyd 1982).
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from clearwood._archive import checked_array
from clearwood._checks import check_choice, check_number, random_generator
from clearwood._sklearn import FrameOutput
from clearwood._text import counted
from clearwood._threads import Threads
from clearwood.base import Rows, TableModel, all_or_nothing
from clearwood.description import Description, Section
from clearwood.errors import ConvergenceWarning, DataError, ParameterError, with_sklearn_twin
from clearwood.models.blas import block_threads
from clearwood.models.design import Array, Design, check_squares
from clearwood.models.iterative import Callback, asks_to_stop, check_callback
from clearwood.models.lloyd import Points, Sums, squared_distances
from clearwood.table.targets import row_weights


class Run(NamedTuple):
    centers: Array
    labels: Array
    inertias: list[float]
    converged: bool
    n_used: int


class Passes(Protocol):
    """What Lloyd's iteration asks of the rows, as `Points` answers it."""

    labels: Array

    def assign(self, centers: Array) -> Sums: ...
    def refill(self, centers: Array, empty: Array) -> None: ...


def points_of(design: Design, n_clusters: int, rows: Rows, threads: Threads) -> Points:
    origin = design.matrix(design.means[None])[0] * design.is_number
    return Points(design.matrix(rows.X, seen=True), rows.weight, origin, n_clusters, threads)


@dataclass(repr=False, eq=False)
class KMeans(FrameOutput, TableModel):
    """Clusters by Euclidean distance, in the columns' own units: scale them first if those differ.

    init: "k-means++", "random" rows, or the centres themselves, (n_clusters, n_terms).
    n_init: how many starts to try. "auto" is 10, but 1 for k-means++ on more than 10,000 rows.
    tol: stop once the centres' squared moves add up to less than tol · the mean column variance.
    callback: called with (iteration, inertia) in each start. It returns True to end that start.

    Categories and gaps become indicators; `design_.names` names the columns of `cluster_centers_`.
    """

    task = "clustering"

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    categorical_features: Any = None
    callback: Callback | None = None
    random_state: Any = None
    n_jobs: int | None = None

    @property
    def inertia_(self) -> float:
        return self.inertia_history_[-1]

    @property
    def n_iter_(self) -> int:
        return len(self.inertia_history_)

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored."""
        self._check_settings()
        rows = self._training_rows(X, None, sample_weight)
        if rows.kept is None:
            self._check_size(len(rows.X))
        with block_threads(self.n_jobs) as threads, np.errstate(over="ignore", invalid="ignore"):
            self.design_ = Design.learn(self.schema_, rows.X, rows.weight, threads)
            points = points_of(self.design_, self.n_clusters, rows, threads)
            best = self._keep_best(points, self._starts(points))
        self.labels_ = best.labels if rows.kept is None else self.predict(X)
        self._warn_if_short(best)
        return self

    def fit_summed(self, n_rows: int, sample: Rows, passes: Callable[[], Passes]) -> None:
        """`fit` for rows on other machines, once `design_` is set. Starts come from `sample`."""
        self._check_settings()
        self._check_size(n_rows)
        with block_threads(self.n_jobs) as threads:
            starts = self._starts(points_of(self.design_, self.n_clusters, sample, threads))
        best = self._keep_best(passes(), starts)
        self.labels_ = best.labels
        self._warn_if_short(best)

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest centre."""
        return self._assign(X, None)[0]

    def transform(self, X: Any) -> Array:
        """Each row's distance to each centre, (n, n_clusters)."""
        points = self._matrix(X)
        with Threads(self.n_jobs) as threads:
            squares = squared_distances(points, self.cluster_centers_, threads)
        return self._as_asked(np.sqrt(squares.T, order="C"), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` gives."""
        self.check_fitted()
        return np.array([f"kmeans{each}" for each in range(len(self.cluster_centers_))], object)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows, so that higher is better."""
        return -self._assign(X, sample_weight)[1]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight).transform(X)

    def describe(self) -> Description:
        self.check_fitted()
        centers = self.cluster_centers_
        sizes = np.bincount(self.labels_, minlength=len(centers))
        rows = [("Rows", *(f"{size:,}" for size in sizes))]
        for term, values in zip(self.design_.terms, centers.T, strict=True):
            column = self.schema_.features[term.column]
            if term.kind != "number":
                rows.append((term.name, *(f"{abs(value):.0%}" for value in values)))
            elif column.kind == "date":
                rows.append((term.name, *map(column.describe, values)))
            else:
                rows.append((term.name, *(f"{value:.6g}" for value in values)))
        words = (
            f"k-means: {counted(len(centers), 'cluster')}, inertia {self.inertia_:.6g}. "
            "Each column is a cluster's centre."
        )
        return Description([Section(words, ("Cluster", *map(str, range(len(centers)))), rows)])

    def _keep_best(self, points: Passes, starts: list[Array]) -> Run:
        best = None
        for start in starts:
            run = self._lloyd(points, start)
            # The same clusters in another order differ by rounding, which must not decide.
            if best is None or run.inertias[-1] < best.inertias[-1] * (1 - 1e-12):
                best = run
        assert best is not None
        self.cluster_centers_, self.inertia_history_ = best.centers, best.inertias
        return best

    def _lloyd(self, points: Passes, centers: Array) -> Run:
        sums, done = points.assign(centers), False
        inertias: list[float] = []
        while not done and len(inertias) < self.max_iter:
            check_squares(sums.inertia)
            before, centers = centers, _means(centers, sums)
            if not sums.weight.all():
                points.refill(centers, sums.weight == 0)
            sums = points.assign(centers)
            inertias.append(sums.inertia)
            still = np.sum((centers - before) ** 2) <= self.tol * _mean_variance(centers, sums)
            settled = (still or sums.moved == 0) and sums.weight.all()
            stopped = asks_to_stop(self.callback, len(inertias), sums.inertia)
            done = bool(settled or stopped or sums.inertia == 0)
        return Run(
            centers, points.labels.copy(), inertias, done, int(np.count_nonzero(sums.weight))
        )

    def _starts(self, points: Points) -> list[Array]:
        if not isinstance(self.init, str):
            return [self._given_centers(points.X.shape[1])]
        spread = self.init == "k-means++"
        count = self.n_init
        if isinstance(count, str):
            count = 1 if spread and len(points.X) > 10_000 else 10
        generator = random_generator(self.random_state)
        # Rows are drawn in an order that depends on their values alone. So shuffling them changes
        # nothing, and a weight of 2 is the same as a repeated row.
        order = np.argsort(points.X @ generator.normal(size=points.X.shape[1]))
        return [
            _draw_centers(points, order, self.n_clusters, spread, generator) for _ in range(count)
        ]

    def _given_centers(self, width: int) -> Array:
        try:
            named = hasattr(self.init, "columns")
            centers = np.array(self._matrix(self.init) if named else self.init, float, order="C")
        except (TypeError, ValueError) as error:
            raise ParameterError(f"init is no table of centres: {error}") from None
        if centers.shape != (self.n_clusters, width) or not np.isfinite(centers).all():
            raise ParameterError(
                f"init must hold finite numbers in shape ({self.n_clusters}, {width}), a row for "
                f"each of n_clusters, but its shape is {centers.shape}."
            )
        return centers

    def _check_settings(self) -> None:
        check_number("n_clusters", self.n_clusters, at_least=1, whole=True)
        check_number("max_iter", self.max_iter, at_least=1, whole=True)
        check_number("tol", self.tol, at_least=0)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("k-means++", "random"))
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            check_number("Unless it is 'auto', n_init", self.n_init, at_least=1, whole=True)
        check_callback(self.callback)

    def _check_size(self, n_rows: int) -> None:
        if n_rows < self.n_clusters:
            raise DataError(
                f"n_samples={n_rows} rows cannot fill n_clusters={self.n_clusters}. Lower it."
            )

    def _warn_if_short(self, run: Run) -> None:
        if run.n_used < self.n_clusters and run.inertias[-1] == 0:
            message = (
                f"The rows hold only {run.n_used} distinct point(s), so some of n_clusters="
                f"{self.n_clusters} stay empty. Lower it."
            )
        elif not run.converged:
            message = f"The centres were still moving after max_iter={self.max_iter}. Raise it."
        else:
            return
        category = with_sklearn_twin(ConvergenceWarning, "ConvergenceWarning")
        warnings.warn(message, category, stacklevel=4)

    def _matrix(self, X: Any) -> Array:
        encoded = self.encode(X)
        return self.design_.matrix(encoded)

    def _assign(self, X: Any, sample_weight: Any) -> tuple[Array, float]:
        matrix, centers = self._matrix(X), self.cluster_centers_
        if len(matrix) == 0:
            return np.zeros(0, np.int32), 0.0
        weight = row_weights(sample_weight, len(matrix))
        with Threads(self.n_jobs) as threads:
            points = Points(matrix, weight, centers.mean(axis=0), len(centers), threads)
            inertia = points.assign(centers).inertia
        return points.labels, inertia

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "design": self.design_.state(),
            "centers": self.cluster_centers_,
            "labels": self.labels_,
            "inertias": np.array(self.inertia_history_),
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.design_ = Design.restore(self.schema_, state["design"])
        width = len(self.design_.terms)
        self.cluster_centers_ = checked_array(state["centers"], np.float64, None, width)
        self.labels_ = checked_array(state["labels"], np.int32, None)
        self.inertia_history_ = checked_array(state["inertias"], np.float64, None).tolist()
        if not (len(self.cluster_centers_) and self.inertia_history_):
            raise ValueError("it has no centres")
        if not np.isin(self.labels_, np.arange(len(self.cluster_centers_))).all():
            raise ValueError("its labels name clusters that it does not have")


def _draw_centers(
    points: Points, order: Array, n_clusters: int, spread: bool, generator: np.random.Generator
) -> Array:
    """Distinct rows, drawn by weight; if `spread`, by weight · squared distance to those so far.

    That is k-means++ (Arthur and Vassilvitskii 2007), keeping the best of a few draws each time.
    """
    X, weight = points.X, points.weight
    chosen: list[int] = []
    nearest, chances, n_draws = np.full(len(X), np.inf), weight, 1
    for _ in range(n_clusters):
        cumulative = np.cumsum(chances[order])
        places = np.searchsorted(
            cumulative[:-1], generator.random(n_draws) * cumulative[-1], "right"
        )
        candidates = order[places]
        distances = squared_distances(X, X[candidates], points.threads)
        inertias = np.minimum(distances, nearest, out=distances) @ weight
        best = np.argmax(inertias <= inertias.min() * (1 + 1e-12))
        chosen.append(candidates[best])
        nearest = distances[best]
        chances = weight * (nearest if spread else nearest > 0)
        n_draws = 2 + int(math.log(n_clusters)) if spread else 1
    return X[chosen]


def _means(centers: Array, sums: Sums) -> Array:
    """The mean of each cluster's rows. An empty cluster's centre stays."""
    return centers + sums.pull / np.where(sums.weight > 0, sums.weight, 1)[:, None]


def _mean_variance(centers: Array, sums: Sums) -> float:
    """The columns' mean variance, as the spread within the clusters plus that between them."""
    means = _means(centers, sums)
    within = sums.inertia - np.vdot(means - centers, sums.pull)
    between = sums.weight @ (means - np.average(means, axis=0, weights=sums.weight)) ** 2
    return float((within + between.sum()) / sums.weight.sum() / centers.shape[1])
