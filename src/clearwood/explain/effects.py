"""How the prediction moves with a column: partial dependence (Friedman 2001, section 8.2).

Every row of a sample is given the same value in that column, and the predictions are averaged. The
values are ones that real rows have, so the columns that are derived from them come along.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from clearwood._text import tabulate
from clearwood._types import Floats, Indices
from clearwood.errors import DataError, ParameterError
from clearwood.explain.inputs import Inputs
from clearwood.explain.parts import features_read
from clearwood.metrics.answers import probabilities_of
from clearwood.table.schema import UNSEEN, Column, Schema
from clearwood.table.targets import row_weights

MOST_VALUES, MOST_CATEGORIES, MOST_WORDS = 25, 8, 8
AVERAGED_ROWS = 400


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """The mean prediction for each of some values of one column.

    column: an input column, or one that is derived from the input column named `source`.
    values: as the model encodes them, with NaN for a gap. `labels` has them in words.
    means: (n_values, n_classes) of probabilities, or (n_values, n_outputs) of predictions.
    outputs: the classes or the targets' names. deciles: of a number, to show where the rows lie.
    """

    column: Column
    source: str
    values: Floats
    means: Floats
    outputs: tuple[Any, ...]
    deciles: Floats

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def labels(self) -> list[str]:
        return [self.column.describe(value) for value in self.values]

    def __repr__(self) -> str:
        rows = [
            (label, *(f"{mean:.4g}" for mean in means))
            for label, means in zip(self.labels, self.means, strict=True)
        ]
        return tabulate([(self.name, *map(str, self.outputs)), *rows])


class Effects(dict[str, Curve]):
    """The curves, by the names of their columns."""

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))


def effects(
    model: Any, X: Any, *, columns: Iterable[Any] | None = None, sample_weight: Any = None
) -> Effects:
    """A curve for each column of anything that has `predict`. It costs 25 predictions of 400 rows.

    A date gets one for each part of the calendar that the model reads, too. A text gets one for
    each word that a tree asks for.
    """
    if getattr(model, "task", None) == "clustering":
        raise ParameterError("A cluster's number has no mean, so a clustering has no effects.")
    inputs = Inputs(model, X)
    if not len(inputs):
        raise DataError("X has no rows to average over.")
    weight = row_weights(sample_weight, len(inputs))
    schema, matrix = inputs.encoded()
    weighed = np.flatnonzero(weight)
    rows = np.sort(np.random.default_rng(0).permutation(weighed)[:AVERAGED_ROWS])
    sample, read = inputs.take(rows), features_read(model, len(inputs.names))

    def curve(feature: int, moved: list[int]) -> Curve:
        column, cells = schema.features[feature], matrix[weighed, feature]
        donors, means = weighed[_donors(column, cells)], []
        for donor in donors:
            with sample.changed(moved, inputs, np.full(len(rows), donor)) as changed:
                means.append(np.average(_answers(model, changed), axis=0, weights=weight[rows]))
        known = cells[~np.isnan(cells) & (not column.is_categorical)]
        deciles = (
            np.quantile(known, np.arange(1, 10) / 10, method="nearest") if len(known) else known
        )
        source, outputs = schema.names[schema.sources[feature]], _outputs(model, len(means[0]))
        values = matrix[donors, feature]
        return Curve(column, source, values, np.array(means), outputs, np.unique(deciles))

    return Effects(
        (schema.features[feature].name, curve(feature, moved))
        for column in inputs.positions(columns)
        for feature, moved in _views(schema, inputs.features_of(column), read)
    )


def _views(schema: Schema, features: list[int], read: Any) -> list[tuple[int, list[int]]]:
    """For each curve of an input column: the feature along its axis, and those that move."""
    column, *derived = features
    if schema.features[column].is_categorical or not derived:
        return [(column, features)]
    # A few instants across years would show the hour and the weekday only by accident. So each
    # part of a date, or of a text, moves by itself.
    parts = [feature for feature in features if read[feature]] or [column]
    return [(feature, [feature]) for feature in parts[:MOST_WORDS]]


def _donors(column: Column, cells: Floats) -> Indices:
    """Rows with the commonest categories, or in steps across a number's range; then with a gap."""
    is_gap = np.isnan(cells)
    known = np.flatnonzero(~is_gap & ~(column.is_categorical & (cells == UNSEEN)))
    values, first, counts = np.unique(cells[known], return_index=True, return_counts=True)
    if column.is_categorical:
        most = len(values) if len(values) <= 12 else MOST_CATEGORIES  # All months fit.
        first = first[np.sort(np.argsort(-counts, kind="stable")[:most])]
    elif len(values) > MOST_VALUES:
        low, high = np.quantile(cells[known], [0.01, 0.99], method="nearest")  # No rare extremes.
        low, high = (low, high) if low < high else (values[0], values[-1])
        steps = np.linspace(low, high, MOST_VALUES)
        first = first[np.unique(np.searchsorted(values[:-1] / 2 + values[1:] / 2, steps))]
    donors = np.append(known[first], np.flatnonzero(is_gap)[:1])
    return donors if len(donors) else np.zeros(1, np.intp)


def _answers(model: Any, X: Any) -> Floats:
    """(n_rows, n_outputs). A classifier without probabilities gives each class 0 or 1."""
    if not hasattr(model, "classes_"):
        predicted = np.asarray(model.predict(X), float)
        return predicted.reshape(len(predicted), -1)
    if isinstance(model.classes_, list) and np.ndim(model.classes_[0]):
        return np.hstack(model.predict_proba(X))
    probabilities = probabilities_of(model, X)
    if probabilities is None:
        return 1.0 * (np.asarray(model.predict(X))[:, None] == np.asarray(model.classes_))
    return probabilities


def _outputs(model: Any, count: int) -> tuple[Any, ...]:
    if hasattr(model, "classes_"):
        each = getattr(model, "class_lists", [model.classes_])
        return tuple(label for classes in each for label in np.asarray(classes).tolist())
    return tuple(getattr(model, "target_names_", [f"y{output}" for output in range(count)]))
