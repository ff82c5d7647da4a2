"""Clustering a table: scale its columns, choose k by silhouette, and say what sets each apart."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from clearwood._checks import check_number, random_generator
from clearwood.errors import DataError
from clearwood.metrics import silhouette
from clearwood.models.design import Array, Design, Standardization, Term
from clearwood.models.kmeans import KMeans
from clearwood.table import Note, Table
from clearwood.table.encode import Source, learn_schema
from clearwood.table.spelling import counted
from clearwood.workflow.predict import Predictions

MAX_CHOSEN_CLUSTERS = 10
MAX_CATEGORIES = 100
SEARCH_ROWS = 3000  # The silhouette's time grows with the square of the rows.
N_TRAITS = 4


@dataclass(frozen=True)
class Cluster:
    """`traits` say how its rows differ from the whole table, the strongest first."""

    size: int
    traits: list[str]


@dataclass(frozen=True)
class Clustering:
    """labels: each row's position in `clusters`, which has the largest first.

    silhouettes: the figure for each number of clusters that was tried. columns: those used.
    """

    labels: Array
    clusters: list[Cluster]
    silhouettes: dict[int, float]
    columns: list[str]
    notes: tuple[Note, ...]

    def __str__(self) -> str:
        figure = self.silhouettes[len(self.clusters)]
        lines = [
            f"{counted(len(self.clusters), 'cluster')} in {counted(len(self.labels), 'row')}"
            + (f", with a silhouette of {figure:.2f}." if np.isfinite(figure) else "."),
            f"Columns: {', '.join(self.columns)}",
        ]
        if len(self.silhouettes) > 1:
            tried = ", ".join(f"{k}: {figure:.2f}" for k, figure in self.silhouettes.items())
            lines.append(f"Silhouette by number of clusters: {tried}")
        for number, each in enumerate(self.clusters):
            share = each.size / len(self.labels)
            lines += ["", f"Cluster {number}: {counted(each.size, 'row')} ({share:.0%})"]
            lines += [f"  {trait}" for trait in each.traits or ["like the table as a whole"]]
        # A cell's control characters must not reach the terminal.
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def cluster(
    table: Table, n_clusters: int | None = None, *, drop: Iterable[str] = (), seed: int = 0
) -> Clustering:
    """k-means on standardised numbers and one-hot categories.

    Without `n_clusters`, it is the number from 2 to 10 with the highest silhouette.
    """
    check_number("The number of clusters", n_clusters, at_least=1, whole=True, optional=True)
    table = table.drop(drop)
    unused = [
        Note("unused_column", column.name, f"Column {column.name!r} is left out: {reason}.")
        for column in table.frame
        if (reason := _why_useless(column))
    ]
    notes = [*table.notes, *unused]
    table = table.drop([str(note.column) for note in unused])
    if not table.names:
        reasons = " ".join(note.message for note in unused[:5])
        raise DataError(f"No column is left to cluster by. {reasons}".strip())
    schema, encoded = learn_schema(Source(table))
    weight = np.ones(len(encoded))
    design = Design.learn(schema, encoded, weight)
    points = design.matrix(encoded)
    points = Standardization.learn(points, weight, design.is_number).apply(points)

    chosen = np.sort(random_generator(seed).permutation(len(points))[:SEARCH_ROWS])
    silhouettes = {}
    with warnings.catch_warnings(action="ignore"):  # The notes below say what matters.
        if n_clusters is None:
            silhouettes = _search(points[chosen], seed)
            n_clusters = max(silhouettes, key=silhouettes.__getitem__)
        if n_clusters > len(points):
            raise DataError(f"{counted(len(points), 'row')} cannot fill {n_clusters} clusters.")
        labels = KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(points)
        figure = silhouettes[n_clusters] = silhouette(points[chosen], labels[chosen])
    sizes = np.bincount(labels, minlength=n_clusters)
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
    return Clustering(labels, clusters, silhouettes, table.names, tuple(notes))


def labelled_rows(table: Table, clustering: Clustering) -> Predictions:
    """The rows as they were typed, then `cluster`; `new_cluster` if the table has that name."""
    typed, name = table.as_typed, "cluster"
    while name in typed.columns:
        name = f"new_{name}"
    return Predictions(typed.with_columns(pl.Series(name, clustering.labels)), clustering.notes)


def _why_useless(column: pl.Series) -> str | None:
    known = column.drop_nulls()
    distinct = known.n_unique()
    if column.n_unique() <= 1:
        return "it is the same in every row"
    if column.dtype == pl.String and distinct > min(MAX_CATEGORIES, max(10, len(known) / 2)):
        return f"its {distinct:,} different values look like names or free text"
    if column.dtype.is_integer() and distinct == len(column) >= 10:
        values = known.to_numpy()
        if int(values.max()) - int(values.min()) < 1.1 * distinct:
            return "it numbers the rows"
    return None


def _search(points: Array, seed: int) -> dict[int, float]:
    most = min(MAX_CHOSEN_CLUSTERS, len(np.unique(points, axis=0)), len(points) - 1)
    if most < 2:
        raise DataError("Too few rows differ to choose a number of clusters. Give --clusters.")
    return {
        k: silhouette(points, KMeans(k, random_state=seed).fit_predict(points))
        for k in range(2, most + 1)
    }


def _describe(design: Design, encoded: Array, labels: Array) -> list[Cluster]:
    """A trait is a term whose mean in the cluster is far from that of all rows, in deviations."""
    sizes = np.bincount(labels)
    found: list[list[tuple[float, Term, str]]] = [[] for _ in sizes]
    for term in design.terms:
        values = encoded[:, term.column]
        values = values if term.kind == "number" else design.matrix(encoded, [term])[:, 0]
        known = ~np.isnan(values)
        overall, spread = values[known].mean(), values[known].std()
        counts = np.bincount(labels[known], minlength=len(sizes))
        sums = np.bincount(labels[known], values[known] - overall, len(sizes))
        for traits, offset in zip(found, sums / np.maximum(counts, 1), strict=True):
            if abs(offset) > 0.3 * spread > 0:
                text = _trait(design, term, overall + offset, overall)
                # Of a yes and the no that it implies, the yes reads better.
                strength = (
                    abs(offset) / spread * (1 if offset > 0 or term.kind == "number" else 0.5)
                )
                traits.append((round(strength, 9), term, text))
    clusters = []
    for size, traits in zip(sizes.tolist(), found, strict=True):
        by_column: dict[int, str] = {}
        for _, term, text in sorted(traits, key=lambda trait: -trait[0]):
            by_column.setdefault(term.column, text)
        clusters.append(Cluster(size, list(by_column.values())[:N_TRAITS]))
    return clusters


def _trait(design: Design, term: Term, mean: float, overall: float) -> str:
    if term.kind != "number":
        return f"{term.name} in {abs(mean):.0%} of its rows (all rows: {overall:.0%})"
    column = design.schema.columns[term.column]
    words = ("early", "late") if column.kind == "date" else ("low", "high")
    # Enough digits to tell the two apart, and no more.
    decimals = max(0, 1 - int(np.floor(np.log10(abs(mean - overall)))))
    own, everyone = (
        column.describe(value) if column.kind == "date" else f"{value:,.{decimals}f}"
        for value in (mean, overall)
    )
    return f"{term.name} is {words[int(mean > overall)]}: {own} on average (all rows: {everyone})"
