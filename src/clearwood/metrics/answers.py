"""What any metric needs: a model's answers on some rows, beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clearwood.errors import ParameterError
from clearwood.metrics.inputs import Array, distinct_values, numbers, one_column, shares


@dataclass(frozen=True, eq=False)
class Answers:
    """truth, predicted, weight: (n,).

    classes: those that the model knows; None for quantities. probabilities: (n, n_classes), or None
    if the model gives none. positive: the class of interest; if None, each class takes its turn.
    """

    truth: Array
    predicted: Array
    weight: Array
    classes: Array | None = None
    probabilities: Array | None = None
    positive: Any = None

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Any) -> "Answers":
        """Some of the rows, given by position or by a mask."""
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            weight=self.weight[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
        )

    @cached_property
    def true_codes(self) -> Array:
        """Each row's position in `classes`, or -1 for a class that the model does not know."""
        return positions(self.truth, self.classes)

    @cached_property
    def predicted_codes(self) -> Array:
        return positions(self.predicted, self.classes)

    @property
    def positive_code(self) -> int | None:
        if self.positive is None or self.classes is None:
            return None
        return int(self.classes.tolist().index(self.positive))


def answers_of(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    positive: Any = None,
    probabilities: bool = True,
    *,
    task: str | None = None,
    classes: Array | None = None,
) -> Answers:
    """Ask any fitted model about some rows.

    positive: by default the model's `positive_`, or else the rarer of two classes in `y`.
    probabilities: whether to ask for them. task: by default, a model with `classes_` classifies.
    classes: to list more than the model's own, as when one fold lacks a rare class.
    """
    truth, predicted = one_column(y, "y"), one_column(model.predict(X), "The prediction")
    weight = len(truth) * shares(sample_weight, y=truth, X=predicted)
    own = getattr(model, "classes_", None)
    if task == "regression" or (task is None and own is None):
        return Answers(numbers(truth, "y"), numbers(predicted, "The prediction"), weight)
    own = np.unique(np.concatenate([truth, predicted])) if own is None else np.asarray(own)
    classes = own if classes is None else classes
    given = probabilities_of(model, X) if probabilities else None
    if given is not None and not np.array_equal(own, classes):
        given, of_own = np.zeros((len(truth), len(classes))), given
        given[:, positions(own, classes)] = of_own
    if positive is None:
        positive = getattr(model, "positive_", None)
    if positive is None:
        counts = np.bincount(positions(truth, classes) + 1, minlength=len(classes) + 1)[1:]
        positive = default_positive(classes, counts)
    elif positive not in classes.tolist():
        raise ParameterError(f"positive is {positive!r}, but the classes are {classes.tolist()}.")
    return Answers(truth, predicted, weight, classes, given, positive)


def probabilities_of(model: Any, X: Any) -> Array | None:
    """(n, n_classes), or None if the model gives only labels."""
    try:
        return (
            np.asarray(model.predict_proba(X), float) if hasattr(model, "predict_proba") else None
        )
    except NotImplementedError:
        return None


def default_positive(classes: Array, counts: Any) -> Any:
    """The rarer of two classes, and the second if they tie. None unless there are two."""
    return classes.tolist()[int(counts[1] <= counts[0])] if len(classes) == 2 else None


def pooled(parts: Sequence[Answers]) -> Answers:
    """The rows of several folds, one after the other. They must list the same classes."""
    fields = ["truth", "predicted", "weight"]
    if all(part.probabilities is not None for part in parts):
        fields.append("probabilities")
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in fields
    }
    return replace(replace(parts[0], probabilities=None), **joined)


def positions(labels: Array, classes: Any) -> Array:
    """Each label's position among the classes, or -1."""
    if labels.dtype.kind == classes.dtype.kind == "i" and (np.diff(classes) > 0).all():
        count_up = len(labels) > 0 and (classes[0], classes[-1]) == (0, len(classes) - 1)
        if count_up and 0 <= labels.min() <= labels.max() < len(classes):
            return labels.astype(np.intp)  # They are positions already.
        place = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
        return np.where(classes[place] == labels, place, -1)
    cells = distinct_values(labels, "y")
    position = {label: code for code, label in enumerate(classes.tolist())}
    return np.array([position.get(level, -1) for level in cells.levels], np.intp)[cells.values]
