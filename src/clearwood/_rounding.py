"""The roundest number in a range, for cut points that people will read."""

import numpy as np

from clearwood._types import Floats

_SECONDS = {"Y": 31_556_952, "M": 2_629_746, "D": 86_400, "h": 3_600, "m": 60, "s": 1}


def roundest(low: Floats, high: Floats, is_date: bool = False) -> tuple[Floats, Floats]:
    """For each range from `low` up to but without `high`: a number, and the step that it is at.

    The number is the multiple of the largest step, 1 or 5 times a power of ten, that has one in the
    range, and of several the nearest to the middle. A date, in seconds, is the start of a year, a
    month, a day, an hour or a minute. Where nothing is round, it is `low`, with a step of 0.
    """
    middle = low / 2 + high / 2
    with np.errstate(all="ignore"):
        numbers, steps = _round_dates(middle) if is_date else _round_numbers(middle, low, high)
    fits = (low <= numbers) & (numbers < high)
    first = fits.argmax(axis=0), np.arange(len(low))
    return np.where(fits[first], numbers[first] + 0.0, low), np.where(fits[first], steps[first], 0)


def _round_numbers(middle: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Candidates and their steps, (n_candidates, n_ranges), the roundest first."""
    size = np.floor(np.log10(np.maximum(abs(low), abs(high)))) + 1
    n_digits = np.nan_to_num(size - np.log10(high - low)).clip(0, 14).max(initial=0) + 2
    power = size - np.arange(2 * int(n_digits))[:, None] // 2
    factor = np.resize([5.0, 1.0], (len(power), 1))
    # 3 / 10 is the float that is written 0.3, and 3 * 0.1 is not.
    up, down = factor * 10 ** np.maximum(power, 0), 10 ** np.maximum(-power, 0)
    # Of two that are equally near, the lower, since `low` is in the range and `high` is not.
    return np.ceil(middle * down / up - 0.5 - 1e-9) * up / down, up / down


def _round_dates(middle: Floats) -> tuple[Floats, Floats]:
    numbers = [
        (middle.clip(-1e15, 1e15) + length / 2 - 0.5).astype("M8[s]").astype(f"M8[{unit}]")
        for unit, length in _SECONDS.items()
    ]
    seconds = np.array([each.astype("M8[s]") for each in numbers]).astype(np.float64)
    return seconds, np.broadcast_to(np.array([*_SECONDS.values()], float)[:, None], seconds.shape)
