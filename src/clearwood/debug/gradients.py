"""Checking a derivative against the function that it is meant to be the derivative of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number, random_generator
from clearwood._text import tabulate
from clearwood.debug.result import Printable
from clearwood.errors import DataError

Array = NDArray[np.float64]


@dataclass(frozen=True, repr=False, eq=False)
class GradientCheck(Printable):
    """The arrays hold a value for each of the `coordinates` that were checked.

    fault: None, "flipped_sign", "constant_factor", "one_coordinate", "not_finite", "kink",
    "low_precision" or "other".
    """

    passed: bool
    max_error: float
    fault: str | None
    message: str
    coordinates: list[tuple[int, ...]]
    analytic: Array
    numeric: Array
    errors: Array

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        verdict = (
            f"Gradient check {'passed' if self.passed else 'FAILED'}: the largest relative error "
            f"on {len(self.errors)} coordinate(s) is {self.max_error:.1e}."
        )
        if self.passed:
            return verdict
        rows = [
            [
                str(list(self.coordinates[at])),
                f"{self.analytic[at]:.6g}",
                f"{self.numeric[at]:.6g}",
                f"{self.errors[at]:.1e}",
            ]
            for at in np.argsort(-self.errors, kind="stable")[:5]
        ]
        header = ["coordinate", "your gradient", "differences", "error"]
        return "\n".join([verdict, self.message, tabulate([header, *rows])])


def check_gradient(
    loss: Callable[[Array], Any],
    gradient: Callable[[Array], Any] | Any,
    theta: Any,
    *,
    n_checks: int | None = 20,
    step: float = 1e-5,
    tolerance: float = 1e-5,
    seed: Any = 0,
) -> GradientCheck:
    """Compare `gradient(θ)` with (loss(θ + h) - loss(θ - h)) / 2h, one coordinate at a time.

    `n_checks` coordinates are drawn at random; None checks all. `theta` has any shape and is left
    as it is. `gradient` may also be the array itself. The error of two values a and b is
    |a - b| / max(|a|, |b|), once the error that the differences themselves carry is taken off.
    """
    check_number("n_checks", n_checks, at_least=1, whole=True, optional=True)
    check_number("step", step, above=0)
    check_number("tolerance", tolerance, above=0)
    point = np.array(theta, dtype=np.float64)
    if point.size == 0 or not np.isfinite(point).all():
        raise DataError("theta must hold at least one number, and only finite ones.")
    claimed = np.array(gradient(point.copy()) if callable(gradient) else gradient, np.float64)
    if claimed.shape != point.shape and not claimed.size == point.size == 1:
        raise DataError(
            f"The gradient has shape {claimed.shape}, but theta {point.shape}. They must be equal."
        )
    value = np.asarray(loss(point.copy()))
    if value.size != 1:
        raise DataError(f"loss must return one number, not shape {value.shape}. Sum or average it.")
    chosen = np.arange(point.size)
    if n_checks is not None and n_checks < point.size:
        chosen = np.sort(random_generator(seed).choice(point.size, n_checks, replace=False))

    def slopes(index: np.integer, size: float) -> list[float]:
        """The difference quotients to the left and to the right."""
        quotients = []
        for sign in (-1, 1):
            moved = point.copy()
            moved.flat[index] += sign * max(size, np.spacing(abs(point.flat[index])))
            distance = float(moved.flat[index] - point.flat[index])
            quotients.append((np.asarray(loss(moved)).item() - value.item()) / distance)
        return quotients

    analytic = claimed.ravel()[chosen]
    with np.errstate(invalid="ignore"):
        sides = np.array([slopes(index, step) for index in chosen])
        numeric = sides.mean(axis=1)
        # Without this allowance, a gradient of 0 could never pass: each loss is rounded.
        noise = np.full(len(chosen), 10 * np.finfo(float).eps * abs(value.item()) / step)
        doubtful = np.flatnonzero(_errors(analytic, numeric, noise) > tolerance)
        # The differences are off by a multiple of step², which half the step measures (Richardson).
        finer = np.array([slopes(index, step / 2) for index in chosen[doubtful]]).reshape(-1, 2)
        numeric[doubtful] += (finer.mean(axis=1) - numeric[doubtful]) * 4 / 3
        noise[doubtful] = 3 * noise[doubtful] + np.abs(finer - sides[doubtful]).max(axis=1) * 1e-6
        errors = _errors(analytic, numeric, noise)
        # Where the loss is smooth, half the step halves the gap between the two sides.
        kinked = np.zeros(len(chosen), bool)
        jump = np.ptp(sides[doubtful], axis=1)
        kinked[doubtful] = (np.ptp(finer, axis=1) > 0.75 * jump) & (
            jump >= np.abs(analytic - numeric)[doubtful]
        )

    coordinates = [tuple(map(int, np.unravel_index(index, point.shape))) for index in chosen]
    wrong = errors > tolerance
    fault, message = None, ""
    if wrong.any() and value.dtype in (np.float16, np.float32):
        fault = "low_precision"
        message = f"The loss is {value.dtype}, too coarse for differences. Compute it in float64."
    elif wrong.any():
        fault, message = _fault(analytic, numeric, wrong, kinked, coordinates)
    return GradientCheck(
        fault is None, float(errors.max()), fault, message, coordinates, analytic, numeric, errors
    )


def _errors(analytic: Array, numeric: Array, noise: Array) -> Array:
    excess = np.maximum(np.abs(analytic - numeric) - noise, 0)
    size = np.maximum(np.abs(analytic), np.abs(numeric))
    return np.where(np.isfinite(size), excess / np.where(size > 0, size, 1), np.inf)


def _fault(
    analytic: Array, numeric: Array, wrong: Any, kinked: Any, coordinates: list[tuple[int, ...]]
) -> tuple[str, str]:
    """The name and description of the pattern that the wrong coordinates make."""
    if not np.isfinite(numeric).all():
        return "not_finite", "The loss is NaN or infinite near theta. Check at another point."
    if not np.isfinite(analytic).all():
        return "not_finite", "The gradient holds NaN or infinity, although the loss is finite."
    if kinked[wrong].all():
        return "kink", (
            "The loss has a kink here, as |x| has at 0, so it has no gradient to check. "
            "Move theta a little."
        )
    factor = float(analytic @ numeric / (numeric @ numeric)) if numeric.any() else 0.0
    everywhere = np.allclose(analytic, factor * numeric, rtol=1e-3, atol=1e-7 * abs(analytic).max())
    if everywhere and abs(factor + 1) < 1e-3:
        return "flipped_sign", (
            "The sign is flipped: your gradient points downhill. Look for a swapped difference, "
            "such as y - prediction."
        )
    if everywhere and factor and abs(factor - 1) > 1e-3:
        return "constant_factor", (
            f"Your gradient is off by a constant factor: it is {factor:.4g} times the true one "
            f"(1 / {1 / factor:.4g}). Look for a lost 2 or 1/2, or a sum in place of a mean."
        )
    if wrong.sum() == 1 and len(wrong) > 1:
        return "one_coordinate", (
            f"Only one coordinate, {list(coordinates[wrong.argmax()])}, is wrong. Look for a term "
            "that is treated apart, such as an intercept, or an index that is off by one."
        )
    return "other", (
        f"{wrong.sum()} of {len(wrong)} coordinates are wrong, in no simple pattern. Look for a "
        "missing term, such as a penalty, or a missing factor of the chain rule."
    )
