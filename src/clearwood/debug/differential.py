"""Differential testing: two implementations of one algorithm should give the same answers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearwood._checks import check_number
from clearwood._text import tabulate
from clearwood.base import clone
from clearwood.debug.result import Printable
from clearwood.debug.trials import Array
from clearwood.errors import DataError
from clearwood.metrics import accuracy, adjusted_rand_index
from clearwood.metrics.inputs import columns, groups, numbers
from clearwood.model_selection import task_of

N_LISTED = 10


class Difference(NamedTuple):
    """A row, counted from 0, and the two answers for it."""

    row: int
    model: Any
    reference: Any


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """`figures` can also be read as attributes. `rows` are those that differ most, worst first.

    Classifiers: agreement, accuracy, reference_accuracy. Regressors: correlation, max_difference,
    relative_difference. Clusterers: adjusted_rand_index.
    """

    passed: bool
    task: str
    figures: dict[str, float]
    rows: list[Difference]
    note: str = ""

    def __getattr__(self, name: str) -> float:
        if name not in vars(self).get("figures", ()):
            raise AttributeError(f"This comparison has no {name!r}.")
        return self.figures[name]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        figures = ", ".join(
            f"{name.replace('_', ' ')} {value:.4g}" for name, value in self.figures.items()
        )
        lines = [f"The models {'agree' if self.passed else 'DIFFER'}: {figures}."]
        lines += [self.note] * bool(self.note)
        if self.rows:
            cells = [
                [f"{x:.8g}" if isinstance(x, float) else str(x) for x in row] for row in self.rows
            ]
            lines += ["The rows that differ most:", tabulate([Difference._fields, *cells])]
        return "\n".join(lines)


def compare(
    model: Any,
    reference: Any,
    X: Any,
    y: Any = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    task: str | None = None,
    tolerance: float = 0.05,
) -> Comparison:
    """Fit a copy of each on X and y, and compare their predictions for `X_test`, or else for X.

    They pass if agreement or the adjusted Rand index is within `tolerance` of 1, or if the root
    mean square of the differences is within `tolerance` of the reference's deviation. Correlation
    does not decide, since it overlooks a wrong offset or factor.
    """
    check_number("tolerance", tolerance, at_least=0)
    task = task or getattr(model, "task", None)
    clusters = task_of(reference, y, task) == "clustering"
    on_seen_rows = X_test is None
    if on_seen_rows:
        X_test, y_test = X, y
    models = clone(model), clone(reference)
    for each in models:
        each.fit(X) if clusters else each.fit(X, y)
    ours, theirs = (columns(each.predict(X_test), "The prediction") for each in models)
    if ours.shape != theirs.shape:
        raise DataError(f"The predictions differ in shape: {ours.shape} and {theirs.shape}.")

    task = task_of(models[1], y, task, theirs)
    if task == "regression":
        figures, distance = _of_numbers(ours.astype(float), numbers(theirs, "The reference"))
        error = figures["relative_difference"]
    elif task == "classification":
        figures = {"agreement": accuracy(theirs, ours)}
        if y_test is not None:
            figures["accuracy"] = accuracy(y_test, ours)
            figures["reference_accuracy"] = accuracy(y_test, theirs)
        distance = (ours != theirs).any(axis=1) * (1 + _probability_gap(models, X_test))
        error = 1 - figures["agreement"]
    else:
        figures = {"adjusted_rand_index": adjusted_rand_index(theirs, ours)}
        distance = _strays(groups(ours, "The prediction"), groups(theirs, "The reference"))
        error = 1 - figures["adjusted_rand_index"]

    note = ""
    if on_seen_rows and not clusters and np.array_equal(theirs, columns(y, "y")):
        note = "The reference knows these rows by heart, so they prove little. Pass X_test."
    if clusters and distance.any():
        note = "Each model numbers its clusters in its own way."
    if ours.shape[1] == 1:
        ours, theirs = ours[:, 0], theirs[:, 0]
    worst = np.argsort(-distance, kind="stable")[: min(N_LISTED, np.count_nonzero(distance))]
    rows = list(map(Difference, worst.tolist(), ours[worst].tolist(), theirs[worst].tolist()))
    return Comparison(bool(error <= tolerance + 1e-12), task, figures, rows, note)


def _of_numbers(ours: Array, theirs: Array) -> tuple[dict[str, float], Array]:
    """Faulty code may predict NaN or a constant, so the figures may be NaN."""
    with np.errstate(all="ignore"):
        differences = np.where(np.isnan(ours), np.inf, np.abs(ours - theirs))
        spread = theirs.std(axis=0).mean()
        spread = max(spread, 1e-9 * np.abs(theirs).max()) or 1
        one, other = (each.ravel() - each.mean() for each in (ours, theirs))
        figures = {
            "correlation": one @ other / np.sqrt((one @ one) * (other @ other)),
            "max_difference": differences.max(),
            "relative_difference": np.sqrt(np.mean(differences**2)) / spread,
        }
    distance = differences.max(axis=1)
    distance[distance < 1e-6 * spread] = 0  # Rounding is not worth a listing.
    return {name: float(value) for name, value in figures.items()}, distance


def _probability_gap(models: tuple[Any, Any], X: Any) -> Array | float:
    if not all(hasattr(each, "predict_proba") for each in models):
        return 0.0
    ours, theirs = (each.predict_proba(X) for each in models)
    comparable = isinstance(ours, np.ndarray) and ours.shape == getattr(theirs, "shape", None)
    return np.abs(ours - theirs).reshape(len(ours), -1).max(axis=1) if comparable else 0.0


def _strays(ours: Array, theirs: Array) -> Array:
    """For each row, the share of its two clusters' rows that are in one but not in the other.

    It counts as 0 for a row whose two clusters share most of their rows.
    """
    _, cell, counts = np.unique(
        ours * (theirs.max() + 1) + theirs, return_inverse=True, return_counts=True
    )
    either = np.bincount(ours)[ours] + np.bincount(theirs)[theirs] - counts[cell]
    apart = 1 - counts[cell] / either
    return np.where(apart >= 0.5, apart, 0)
