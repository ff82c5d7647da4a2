"""Metrics of predicted classes and probabilities. Labels are numbers, booleans or text."""

from typing import Any, NamedTuple

import numpy as np

from clearwood._checks import check_choice
from clearwood.errors import DataError, ParameterError
from clearwood.metrics.estimates import area_under_roc
from clearwood.metrics.inputs import (
    Array,
    coded,
    columns,
    numbers,
    one_column,
    paired,
    shares,
    undefined,
)
from clearwood.table.limits import MAX_CLASSES
from clearwood.table.targets import row_weights


class PrecisionRecallF1(NamedTuple):
    precision: Any
    recall: Any
    f1: Any


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The share of rows that are predicted rightly; with several outputs, in all of them."""
    truth, predicted, _ = paired(y_true, y_pred, sample_weight)
    right = np.ones(len(truth), bool)
    for true_column, predicted_column in zip(truth.T, predicted.T, strict=True):
        right &= np.equal(*coded(y_true=true_column, y_pred=predicted_column)[1])
    return float(np.average(right, weights=row_weights(sample_weight, len(right))))


def confusion_matrix(
    y_true: Any, y_pred: Any, sample_weight: Any = None, *, labels: Any = None
) -> Array:
    """matrix[i, j] counts the rows of class i that are predicted as class j.

    Classes are in sorted order, or those of `labels` in its order.
    """
    classes, truth, predicted, weight = _outcomes(y_true, y_pred, sample_weight)
    if labels is not None:
        classes, place = _placed(classes, labels)
        truth, predicted = place[truth], place[predicted]
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"A confusion matrix is limited to {MAX_CLASSES:,} classes, and there are "
            f"{len(classes):,}. Choose some with labels, or use precision_recall_f1(average=None)."
        )
    listed = (truth >= 0) & (predicted >= 0)
    matrix = np.zeros((len(classes), len(classes)))
    np.add.at(matrix, (truth[listed], predicted[listed]), weight[listed])
    return matrix.astype(np.int64) if sample_weight is None else matrix


def precision_recall_f1(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any = None,
    *,
    average: str | None = "auto",
    pos_label: Any = None,
) -> PrecisionRecallF1:
    """Precision = hits / predicted, recall = hits / actual, F1 = 2 hits / (predicted + actual).

    average: "binary" gives the figures of `pos_label`, by default the later of two sorted classes.
    "macro" is the mean over classes, "weighted" weighs them by size, "micro" pools their counts,
    and None gives an array with a figure for each. "auto" is "binary" where that applies, and
    otherwise "macro".
    """
    check_choice("average", average, ("auto", "binary", "macro", "weighted", "micro", None))
    classes, truth, guess, weight = _outcomes(y_true, y_pred, sample_weight)
    if average == "auto":
        average = "binary" if len(classes) <= 2 or pos_label is not None else "macro"
    if average == "binary":
        positive = _positive_class(classes, pos_label)
        classes = classes if positive in classes else [*classes, positive]
    elif pos_label is not None:
        raise ParameterError(f"pos_label has no meaning with average={average!r}. Leave one out.")

    hits = np.bincount(truth, weight * (truth == guess), len(classes))
    actual = np.bincount(truth, weight, len(classes))
    predicted = np.bincount(guess, weight, len(classes))
    if average == "micro":
        return PrecisionRecallF1(*[float(hits.sum() / weight.sum())] * 3)
    counted = actual if average == "weighted" else np.ones(len(classes))
    if average == "binary":
        counted = np.array([label == positive for label in classes])

    figures = []
    for name, part, whole, reason in [
        ("Precision", hits, predicted, "no row is predicted as"),
        ("Recall", hits, actual, "no row of y_true is"),
        ("F1", 2 * hits, predicted + actual, "no row is, or is predicted as,"),
    ]:
        if absent := [classes[code] for code in np.flatnonzero((whole == 0) & (counted > 0))]:
            listed = " or ".join(map(repr, absent[:5])) + (" and more" if absent[5:] else "")
            undefined(f"{name} is undefined (0 / 0), since {reason} {listed}. It counts as 0.")
        each = np.divide(part, whole, out=np.zeros(len(classes)), where=whole > 0)
        figures.append(each if average is None else float(np.average(each, weights=counted)))
    return PrecisionRecallF1(*figures)


def log_loss(
    y_true: Any, probabilities: Any, sample_weight: Any = None, *, labels: Any = None
) -> float:
    """The mean of -log(the probability given to the true class).

    probabilities: (n, n_classes), or (n,) for the later of two classes. `labels` names its columns,
    and is needed where y_true lacks a class: pass the model's `classes_`.
    """
    _, truth, given, share = _scored(y_true, probabilities, sample_weight, labels, "probabilities")
    if given.shape[1] == 1:
        given = np.hstack([1 - given, given])
    if given.min() < 0 or np.abs(given.sum(axis=1) - 1).max() > 1e-3:
        raise DataError(
            "probabilities must lie between 0 and 1 and add up to 1 in each row. "
            "Pass the result of predict_proba, not raw scores."
        )
    of_truth = given[np.arange(len(truth)), truth][share > 0]
    if not of_truth.all():
        undefined(
            f"The log-loss is infinite, since {np.sum(of_truth == 0)} row(s) give their true "
            "class a probability of 0."
        )
        return np.inf
    return float(share[share > 0] @ -np.log(of_truth))


def roc_auc(y_true: Any, scores: Any, sample_weight: Any = None, *, labels: Any = None) -> float:
    """The chance that a positive row scores above a negative one. A tie counts half.

    scores: (n,) for the later of two classes, or (n, n_classes), with `labels` as in `log_loss`.
    More than two classes give the mean over each class against the rest.
    """
    classes, truth, given, share = _scored(y_true, scores, sample_weight, labels, "scores")
    present = np.bincount(truth, share, len(classes)) > 0
    if not present.all():
        undefined(
            "ROC AUC is undefined, since it compares rows of different classes and y_true has "
            f"none of class {classes[np.argmin(present)]!r}. The result is NaN."
        )
        return np.nan
    areas = [
        area_under_roc(truth == code, given[:, min(code, given.shape[1] - 1)], share).value
        for code in ([1] if len(classes) == 2 else range(len(classes)))
    ]
    return float(np.mean(areas))


def _outcomes(y_true: Any, y_pred: Any, weight: Any) -> tuple[list[Any], Array, Array, Array]:
    """The classes, and each row's true class number, predicted class number and weight."""
    truth, predicted = one_column(y_true, "y_true"), one_column(y_pred, "y_pred")
    shares(weight, y_true=truth, y_pred=predicted)
    classes, (truth, predicted) = coded(y_true=truth, y_pred=predicted)
    return classes, truth, predicted, row_weights(weight, len(truth))


def _scored(
    y_true: Any, scores: Any, sample_weight: Any, labels: Any, name: str
) -> tuple[list[Any], Array, Array, Array]:
    """The classes, and each row's class number, scores and share."""
    classes, (truth,) = coded(y_true=one_column(y_true, "y_true"))
    given = numbers(columns(scores, name), name)
    share = shares(sample_weight, y_true=truth, **{name: given})
    if labels is None and classes in ([0], [1]):
        labels = [0, 1]
    if labels is not None:
        listed, place = _placed(classes, labels)
        if place.min() < 0:
            raise DataError(f"y_true holds {classes[place.argmin()]!r}, which labels lacks.")
        classes, truth = listed, place[truth]
    if len(classes) != max(given.shape[1], 2):
        raise DataError(
            f"{name} has {given.shape[1]} column(s) for {len(classes)} class(es). It needs one "
            "for each. If y_true lacks a class, pass labels=model.classes_."
        )
    return classes, truth, given, share


def _placed(classes: list[Any], labels: Any) -> tuple[list[Any], Array]:
    """`labels` as a list, and each class's position in it, or -1."""
    listed = one_column(labels, "labels").tolist()
    position = {label: code for code, label in enumerate(listed)}
    if len(position) < len(listed) or position.keys().isdisjoint(classes):
        raise ParameterError(f"labels must name classes such as {classes[0]!r}, each one once.")
    return listed, np.array([position.get(label, -1) for label in classes])


def _positive_class(classes: list[Any], pos_label: Any) -> Any:
    if pos_label is None:
        if len(classes) > 2:
            raise ParameterError(
                f"There are {len(classes)} classes. Give pos_label, or use average='macro'."
            )
        return 1 if classes in ([0], [-1]) else classes[-1]
    if pos_label not in classes and len(classes) > 1:
        raise ParameterError(f"pos_label is {pos_label!r}, but the classes are {classes}.")
    return pos_label
