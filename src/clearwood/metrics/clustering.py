"""Metrics of a clustering. Only which rows share a label counts, not what the label is."""

from typing import Any

import numpy as np

from clearwood._checks import check_number, random_generator
from clearwood._threads import blocks
from clearwood.metrics.inputs import Array, columns, groups, numbers, shares, undefined


def adjusted_rand_index(labels_true: Any, labels_pred: Any) -> float:
    """Agreement on which pairs of rows belong together: 1 if full, about 0 by chance.

    (index - expected) / (maximum - expected), of Hubert and Arabie (1985).
    """
    first, second = groups(labels_true, "labels_true"), groups(labels_pred, "labels_pred")
    shares(None, labels_true=first, labels_pred=second)
    in_first, in_second = _pairs_together(first), _pairs_together(second)
    in_both = _pairs_together(first * (second.max() + 1) + second)
    if in_first == in_second == in_both:
        return 1.0
    expected = in_first * in_second / (len(first) * (len(first) - 1) // 2)
    return (in_both - expected) / ((in_first + in_second) / 2 - expected)


def silhouette(X: Any, labels: Any, *, sample_size: int | None = None, seed: Any = 0) -> float:
    """The mean of (b - a) / max(a, b), from -1 to 1 (Rousseeuw 1987).

    a is a row's mean distance to the rest of its cluster, and b that to the nearest other cluster.
    A row alone in its cluster counts as 0. Time grows with the square of the rows, so on a large
    table give `sample_size`.
    """
    check_number("sample_size", sample_size, at_least=3, whole=True, optional=True)
    points, cluster = numbers(columns(X, "X"), "X"), groups(labels, "labels")
    shares(None, X=points, labels=cluster)
    rows = np.arange(len(points))
    if sample_size is not None and sample_size < len(rows):
        rows = random_generator(seed).choice(rows, sample_size, replace=False)
    rows = rows[np.argsort(cluster[rows], kind="stable")]
    _, starts, cluster, sizes = np.unique(
        cluster[rows], return_index=True, return_inverse=True, return_counts=True
    )
    if not 1 < len(sizes) < len(rows):
        undefined(
            f"The silhouette is undefined for {len(sizes)} cluster(s) of {len(rows)} row(s): it "
            "needs two clusters, and one with two rows. The result is NaN."
        )
        return np.nan
    points = points[rows] - points.mean(axis=0)  # Centred, |p|² - 2 p·q + |q|² keeps its digits.
    norms = np.einsum("ij,ij->i", points, points)
    total = 0.0
    for block in blocks(len(points), max(1, 2**19 // len(points))):
        squares = norms[block, None] - 2 * points[block] @ points.T + norms
        np.fill_diagonal(squares[:, block], 0)
        sums = np.add.reduceat(np.sqrt(np.maximum(squares, 0)), starts, axis=1)
        own = np.arange(len(sums)), cluster[block]
        companions = sizes[cluster[block]] - 1
        within = sums[own] / np.maximum(companions, 1)
        sums[own] = np.inf
        between = (sums / sizes).min(axis=1)
        larger = np.maximum(within, between)
        counted = (companions > 0) & (larger > 0)
        total += np.sum((between - within)[counted] / larger[counted])
    return float(total / len(points))


def _pairs_together(labels: Array) -> int:
    sizes = np.unique(labels, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
