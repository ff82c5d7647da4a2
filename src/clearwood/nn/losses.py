"""Losses of a network's raw outputs. The formulas are those of `clearwood.losses`.

`reduction` is "mean", "sum", or "none" for the loss of each element.
"""

from typing import Any

import numpy as np

from clearwood import losses
from clearwood._checks import check_choice, check_number
from clearwood.errors import DataError
from clearwood.nn._arrays import Array
from clearwood.nn._channels import as_rows
from clearwood.nn.graph import ShapeError, quietly
from clearwood.nn.tensor import Tensor, as_tensor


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
    picked = (np.arange(len(classes)), classes)
    rows = as_rows(logits.data)
    # NumPy is slow along a short axis, so a few classes are laid out one after the other.
    log_probability = losses.log_softmax(np.asfortranarray(rows) if n_classes < 32 else rows)
    # The target is `hard` at the label, plus `soft` at every class.
    hard = weight[classes] * (1 - label_smoothing)
    soft = weight * (label_smoothing / n_classes)
    each = -hard * log_probability[picked]
    if label_smoothing:
        each -= np.einsum("ij,j", log_probability, soft)

    def backward(upstream: Array) -> tuple[Array]:
        # d loss / d logits = softmax · sum(target) - target
        scale = upstream.reshape(-1) * counted
        gradient = np.exp(log_probability)
        gradient *= (scale * (hard + soft.sum()))[:, np.newaxis]
        gradient[picked] -= scale * hard
        if label_smoothing:
            gradient -= np.outer(scale, soft)
        return (gradient.reshape(logits.shape),)

    value = np.where(counted, each, 0).reshape(logits.shape[:-1])
    loss = Tensor(value, parents=(logits,), backward=backward)
    return _reduce(loss, reduction, weight[classes].sum(where=counted))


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
