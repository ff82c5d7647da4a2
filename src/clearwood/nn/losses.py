"""Losses of a network's raw outputs. The formulas are those of `clearwood.losses`.

`reduction` is "mean", "sum", or "none" for the loss of each element.
"""

from typing import Any

import numpy as np

from clearwood import losses
from clearwood._checks import check_choice, check_number
from clearwood._jit.team import Part, shared, split
from clearwood.errors import DataError
from clearwood.nn._arrays import Array, contiguous, elementwise, empty
from clearwood.nn._channels import as_rows
from clearwood.nn.graph import ShapeError, quietly
from clearwood.nn.tensor import Tensor, as_tensor

_COST_OF_EXP = 16  # In numbers copied.


@quietly
def cross_entropy(
    logits: Any,
    labels: Any,
    weight: Any = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """-weight[label] · log softmax(logits)[label], for logits (..., n_classes) and labels (...).

    The mean divides by the weight of the labels that count. With none it is 0, and not
    PyTorch's NaN, so that a batch without labels does no harm.
    """
    check_number("label_smoothing", label_smoothing, at_least=0, at_most=1)
    logits = as_tensor(logits)
    classes, counted = _classes(np.asarray(labels), logits.shape, ignore_index)
    n_classes = logits.shape[-1]
    weight = (
        np.ones(n_classes, logits.dtype) if weight is None else np.asarray(weight, logits.dtype)
    )
    if weight.shape != (n_classes,):
        raise ShapeError(f"cross_entropy got weights {weight.shape} for logits {logits.shape}.")
    rows, weight = as_rows(logits.data), contiguous(weight)
    each, slopes = empty(rows.shape[:1], rows.dtype), empty(rows.shape, rows.dtype)
    parts = split(len(rows), _COST_OF_EXP * rows.size)
    _cross_entropy(parts, rows, classes, counted, weight, float(label_smoothing), each, slopes)

    def backward(upstream: Array) -> tuple[Array]:
        if any(upstream.strides):  # Under a sum or a mean, it is one number for all rows.
            return (upstream[..., np.newaxis] * slopes.reshape(logits.shape),)
        scale = np.asarray(upstream.flat[0] if upstream.size else 0, slopes.dtype)
        return (elementwise(np.multiply, slopes, scale).reshape(logits.shape),)

    loss = Tensor(each.reshape(logits.shape[:-1]), parents=(logits,), backward=backward)
    return _reduce(loss, reduction, (weight.take(classes) * counted).sum())


@shared
def _cross_entropy(
    part: Part,
    logits: Array,
    classes: Array,
    counted: Array,
    weight: Array,
    smoothing: float,
    each: Array,
    slopes: Array,
) -> None:
    """Each row's loss, -Σ target · log softmax, and its gradient, softmax · Σ target - target.

    The target is `hard` at the label, plus `soft` · weight at every class.
    """
    n_classes, soft, all_soft = len(weight), smoothing / len(weight), 0.0
    for share in weight:
        all_soft += soft * share
    for row in range(part.start, part.stop):
        scores, slope, label = logits[row], slopes[row], classes[row]
        # The shift cancels out and keeps exp from overflowing (Goodfellow et al. 2016, 4.1).
        shift, total = scores[0], 0.0
        for score in scores:
            shift = max(shift, score)
        for column in range(n_classes):
            slope[column] = np.exp(scores[column] - shift)
            total += slope[column]
        hard, log_total = weight[label] * (1 - smoothing), np.log(total)
        loss, scale = hard * (log_total - (scores[label] - shift)), (hard + all_soft) / total
        for column in range(n_classes):
            slope[column] = slope[column] * scale - soft * weight[column] if counted[row] else 0
            if smoothing:
                loss += soft * weight[column] * (log_total - (scores[column] - shift))
        slope[label] -= hard * counted[row]
        each[row] = loss if counted[row] else 0


@quietly
def binary_cross_entropy_with_logits(
    logits: Any, target: Any, weight: Any = None, reduction: str = "mean"
) -> Tensor:
    """log(1 + exp(logit)) - target · logit. A target of one number stands for every element."""
    logits, target = _pair("binary_cross_entropy_with_logits", logits, target)
    if ((target < 0) | (target > 1)).any():
        raise DataError("The targets of binary_cross_entropy_with_logits must lie in [0, 1].")

    def backward(upstream: Array) -> tuple[Array, Array]:
        return upstream * (losses.sigmoid(logits.data) - target.data), -upstream * logits.data

    each = losses.LogisticLoss()(target.data, logits.data)
    loss = Tensor(each, parents=(logits, target), backward=backward)
    return _reduce(loss if weight is None else loss * weight, reduction)


def mse_loss(prediction: Any, target: Any, reduction: str = "mean") -> Tensor:
    """(prediction - target)²."""
    prediction, target = _pair("mse_loss", prediction, target)
    error = prediction - target
    return _reduce(error * error, reduction)


def l1_loss(prediction: Any, target: Any, reduction: str = "mean") -> Tensor:
    """|prediction - target|."""
    prediction, target = _pair("l1_loss", prediction, target)
    return _reduce((prediction - target).abs(), reduction)


@quietly
def smooth_l1_loss(
    prediction: Any, target: Any, beta: float = 1.0, reduction: str = "mean"
) -> Tensor:
    """Huber's loss divided by beta: r² / (2 beta) for |r| below beta, and |r| - beta / 2 beyond."""
    check_number("beta", beta, above=0)
    prediction, target = _pair("smooth_l1_loss", prediction, target)
    huber = losses.HuberLoss(beta)

    def backward(upstream: Array) -> tuple[Array, Array]:
        gradient = upstream * huber.derivatives(target.data, prediction.data)[0] / beta
        return gradient, -gradient

    each = huber(target.data, prediction.data) / beta
    return _reduce(Tensor(each, parents=(prediction, target), backward=backward), reduction)


def _reduce(loss: Tensor, reduction: str, count: float | None = None) -> Tensor:
    check_choice("reduction", reduction, ("mean", "sum", "none"))
    if reduction == "none":
        return loss
    count = loss.data.size if count is None else count
    return loss.sum() / count if reduction == "mean" and count else loss.sum()


def _pair(name: str, prediction: Any, target: Any) -> tuple[Tensor, Tensor]:
    prediction = as_tensor(prediction)
    target = as_tensor(target, prediction.dtype)
    # Broadcasting (n, 1) against (n,) would compare every prediction with every target.
    if target.shape not in (prediction.shape, ()):
        raise ShapeError(
            f"{name} got predictions of shape {prediction.shape} and targets of shape "
            f"{target.shape}. Reshape one to match the other."
        )
    return prediction, target


def _classes(labels: Array, shape: tuple[int, ...], ignored: int) -> tuple[Array, Array]:
    """The flat labels, with 0 in place of the ignored ones, and which of them count."""
    if not shape or labels.shape != shape[:-1]:
        hint = ""
        if len(shape) > 2 and labels.shape == (shape[0], *shape[2:]):
            hint = f" Put the classes last: logits.transpose{(0, *range(2, len(shape)), 1)}."
        raise ShapeError(
            f"cross_entropy needs labels of shape {shape[:-1]} for logits of shape {shape}, "
            f"not {labels.shape}.{hint}"
        )
    if labels.dtype.kind not in "iub" and labels.size:
        raise DataError(f"The labels of cross_entropy must be integers, not {labels.dtype}.")
    flat = labels.astype(np.intp).ravel()
    counted = flat != ignored
    classes = flat * counted
    if (wrong := classes[(classes < 0) | (classes >= shape[-1])]).size:
        raise DataError(
            f"cross_entropy got the label {wrong[0]}, but the logits have classes 0 to "
            f"{shape[-1] - 1}. Add outputs, or pass ignore_index={wrong[0]}."
        )
    return classes, counted
