"""Clustering a table: scale its columns, choose k by silhouette, and say what sets each apart."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from clearwood._checks import check_number, random_generator
from clearwood._text import counted, option, printable
from clearwood.errors import DataError, ignoring
from clearwood.metrics import silhouette
from clearwood.models.design import Array, Design, Standardization, Term
from clearwood.models.kmeans import KMeans
from clearwood.table import Note, Table
from clearwood.table.encode import Source, learn_schema
from clearwood.workflow.checks.screening import named_columns, why_useless

MAX_CHOSEN_CLUSTERS = 10
MAX_CATEGORIES = 100
SEARCH_ROWS = 3000  # The silhouette's time grows with the square of the rows.
N_TRAITS = 4
DAY = 86_400  # Dates are held as seconds.
N_LISTED_COLUMNS = 20


@dataclass(frozen=True)
class Cluster:
    """`traits` say how its rows differ from the other rows, the strongest first."""

    size: int
    traits: list[str]


@dataclass(frozen=True)
class Clustering:
    """labels: each row's position in `clusters`, which has the largest first.

    tried: the silhouette of each number of clusters in the search. columns: those used.
    """

    labels: Array
    clusters: list[Cluster]
    silhouette: float
    tried: dict[int, float]
    columns: list[str]
    notes: tuple[Note, ...]

    def __str__(self) -> str:
        more = len(self.columns) - N_LISTED_COLUMNS
        lines = [
            f"{counted(len(self.clusters), 'cluster')} in {counted(len(self.labels), 'row')}"
            + (
                f", with a silhouette of {self.silhouette:.2f}."
                if np.isfinite(self.silhouette)
                else "."
            ),
            f"Columns: {', '.join(self.columns[:N_LISTED_COLUMNS])}"
            + f" and {more} more" * (more > 0),
        ]
        if self.tried:
            tried = ", ".join(f"{k}: {figure:.2f}" for k, figure in self.tried.items())
            lines.append(f"Silhouette by number of clusters: {tried}")
        for number, each in enumerate(self.clusters):
            share = _percent(each.size / len(self.labels))
            lines += ["", f"Cluster {number}: {counted(each.size, 'row')} ({share})"]
            lines += [f"  {trait}" for trait in each.traits or ["no one column sets it apart"]]
        return "\n".join(map(printable, lines))


def cluster(
    table: Table,
    n_clusters: int | None = None,
    *,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    seed: int = 0,
) -> Clustering:
    """k-means on standardised numbers and one-hot categories.

    Without `n_clusters`, it is the number from 2 to 10 with the highest silhouette. Identifiers
    and the like are left out, unless `keep` names them.
    """
    check_number("The number of clusters", n_clusters, at_least=1, whole=True, optional=True)
    table, notes = _usable(table, drop, keep)
    # A column of 0 and 1 counts as it would if it said no and yes.
    flags = [
        each.name
        for each in table.frame
        if each.dtype.is_numeric() and each.cast(float).is_in([0.0, 1.0]).all()
    ]
    schema, encoded = learn_schema(Source(table), flags)
    weight = np.ones(len(encoded))
    design = Design.learn(schema, encoded, weight)
    points = design.matrix(encoded.copy())
    numbers = points[:, design.is_number]
    points[:, design.is_number] = Standardization.learn(numbers, weight).apply(numbers)

    chosen = np.sort(random_generator(seed).permutation(len(points))[:SEARCH_ROWS])
    # The random starts depend on the order of the columns, so their values decide it, not the file.
    points = points.take(np.lexsort(points[chosen]), axis=1)
    tried: dict[int, float] = {}
    with ignoring():  # The notes below say what matters.
        model = KMeans(n_clusters or 1, n_init=10, random_state=seed)
        if n_clusters is None:
            tried, centers = _search(points[chosen], seed)
            model.set_params(n_clusters=len(centers), init=centers)
        if model.n_clusters > len(points):
            raise DataError(f"{counted(len(points), 'row')} cannot fill {n_clusters} clusters.")
        labels = model.fit_predict(points)
        figure = silhouette(points[chosen], labels[chosen])
    sizes = np.bincount(labels, minlength=model.n_clusters)
    if not sizes.all():
        raise DataError(
            f"The table has only {counted(int(np.count_nonzero(sizes)), 'distinct row')}, which "
            f"cannot fill {n_clusters} clusters. Ask for fewer."
        )
    if figure < 0.25:  # The bound of Kaufman and Rousseeuw (1990).
        message = f"A silhouette of {figure:.2f} is weak: the clusters run into each other."
        notes.append(Note("weak_clusters", None, message))
    labels = np.argsort(np.argsort(-sizes, kind="stable"))[labels]
    clusters = _describe(design, encoded, labels)
    return Clustering(labels, clusters, figure, tried, table.names, tuple(notes))


def with_clusters(table: Table, clustering: Clustering) -> pl.DataFrame:
    """The rows as they were typed, then `cluster`; `new_cluster` if the table has that name."""
    typed, name = table.as_typed, "cluster"
    while name in typed.columns:
        name = f"new_{name}"
    return typed.with_columns(pl.Series(name, clustering.labels))


def _usable(table: Table, drop: Iterable[str], keep: Iterable[str]) -> tuple[Table, list[Note]]:
    """The columns to cluster by, and what deserves a look."""
    dropped, kept = named_columns(table, drop, keep)
    unused = [
        Note("unused_column", column.name, f"Column {column.name!r} is left out{reason}")
        for column in table.frame
        if column.name not in dropped | kept and (reason := _why_unused(column))
    ]
    dropped |= {str(note.column) for note in unused}
    if len(dropped) == len(table.names):
        reasons = " ".join(note.message for note in unused[:5])
        raise DataError(f"No column is left to cluster by. {reasons}".strip())
    table = table.drop(dropped)
    return table, [*table.notes, *unused]


def _why_unused(column: pl.Series) -> str:
    way_out = f"To use it, pass {option('keep', column.name)}."
    match why_useless(column):
        case reason, "":
            return f": it is {reason}."
        case reason, evidence:
            return f" as {reason}: {evidence}. {way_out}"
    if column.dtype == pl.String and (count := column.drop_nulls().n_unique()) > MAX_CATEGORIES:
        return f": it has {count:,} categories, and each would need a column. {way_out}"
    return ""


def _search(points: Array, seed: int) -> tuple[dict[int, float], Array]:
    """The silhouette of each number of clusters, and the centres of the best."""
    most = min(MAX_CHOSEN_CLUSTERS, len(np.unique(points, axis=0)), len(points) - 1)
    if most < 2:
        raise DataError("Too few rows differ to choose a number of clusters. Give --clusters.")
    models = {k: KMeans(k, random_state=seed).fit(points) for k in range(2, most + 1)}
    tried = {k: silhouette(points, model.labels_) for k, model in models.items()}
    return tried, models[max(tried, key=tried.__getitem__)].cluster_centers_


def _describe(design: Design, encoded: Array, labels: Array) -> list[Cluster]:
    """A trait is a term whose mean in the cluster is far from that of the others, in deviations."""
    sizes = np.bincount(labels)
    found: list[list[tuple[float, Term, str]]] = [[] for _ in sizes]
    for term in design.terms:
        is_number = term.kind == "number"
        values = encoded[:, term.column] if is_number else design.matrix(encoded, [term])[:, 0]
        known = ~np.isnan(values)
        counts = np.bincount(labels[known], minlength=len(sizes))
        sums = np.bincount(labels[known], values[known], len(sizes))
        spread = values[known].std() if known.any() and np.ptp(values[known]) else np.inf
        for number in np.flatnonzero((counts > 0) & (counts < counts.sum())):
            own = sums[number] / counts[number]
            others = (sums.sum() - sums[number]) / (counts.sum() - counts[number])
            if (strength := abs(own - others) / spread) > 0.3:
                # Of a yes and the no that it implies, the yes reads better.
                strength *= 1 if is_number or own > others else 0.5
                found[number].append((round(strength, 9), term, _trait(design, term, own, others)))
    clusters = []
    for size, traits in zip(sizes.tolist(), found, strict=True):
        by_column: dict[int, str] = {}
        for _, term, text in sorted(traits, key=lambda trait: -trait[0]):
            by_column.setdefault(term.column, text)
        clusters.append(Cluster(size, list(by_column.values())[:N_TRAITS]))
    return clusters


def _trait(design: Design, term: Term, own: float, others: float) -> str:
    if term.kind != "number":
        return f"{term.name} in {_percent(own)} of its rows (others: {_percent(others)})"
    column = design.schema.columns[term.column]
    words = ("early", "late") if column.kind == "date" else ("low", "high")
    # Enough digits to tell the two apart, and no more.
    decimals = max(0, 1 - int(np.floor(np.log10(abs(own - others)))))
    unit = DAY if abs(own - others) > 10 * DAY else 1
    inside, outside = (
        column.describe(value // unit * unit)
        if column.kind == "date"
        else f"{value:z,.{decimals}f}"
        for value in (own, others)
    )
    return f"{term.name} is {words[int(own > others)]}: {inside} on average (others: {outside})"


def _percent(share: float) -> str:
    """0% and 100% are kept for none and all."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"
