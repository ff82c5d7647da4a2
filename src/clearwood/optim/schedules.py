"""Learning-rate schedules. Each is a function from the step, counted from 0, to the rate.

They hold no state, so a resumed run needs only its step count.
"""

import math
from collections.abc import Callable

from clearwood._checks import check_number

__all__ = ["cosine", "exponential", "inverse_time", "linear", "stepwise"]

Schedule = Callable[[int], float]


def cosine(peak: float, steps: int, warmup: int = 0, final: float = 0.0) -> Schedule:
    """Rise to `peak` in `warmup` steps, then fall along half a cosine to `final` at `steps`.

    Loshchilov and Hutter (2017), "SGDR", equation 5, without restarts.
    """
    return _rise_and_fall(
        peak, steps, warmup, final, lambda done: math.cos(math.pi * done / 2) ** 2
    )


def linear(peak: float, steps: int, warmup: int = 0, final: float = 0.0) -> Schedule:
    """Rise to `peak` in `warmup` steps, then fall along a line to `final` at `steps`."""
    return _rise_and_fall(peak, steps, warmup, final, lambda done: 1 - done)


def stepwise(start: float, every: int, factor: float = 0.1) -> Schedule:
    """start · factor^⌊step / every⌋."""
    check_number("start", start, above=0)
    check_number("every", every, at_least=1, whole=True)
    check_number("factor", factor, above=0, at_most=1)
    return lambda step: start * factor ** (step // every)


def exponential(start: float, factor: float) -> Schedule:
    """start · factor^step."""
    return stepwise(start, 1, factor)


def inverse_time(start: float, power: float = 0.5) -> Schedule:
    """start / (step + 1)^power."""
    check_number("start", start, above=0)
    check_number("power", power, at_least=0)
    return lambda step: start / (step + 1) ** power


def _rise_and_fall(
    peak: float, steps: int, warmup: int, final: float, height: Callable[[float], float]
) -> Schedule:
    check_number("peak", peak, above=0)
    check_number("steps", steps, at_least=1, whole=True)
    check_number("warmup", warmup, at_least=0, whole=True)
    check_number("final", final, at_least=0)

    def rate(step: int) -> float:
        if step < warmup:
            return peak * (step + 1) / warmup
        done = min(1.0, (step - warmup) / max(1, steps - warmup))
        return final + (peak - final) * height(done)

    return rate
