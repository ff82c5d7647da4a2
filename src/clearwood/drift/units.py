"""Recognising a change of unit: the new quantiles are the old ones times one factor."""

import math

import numpy as np

from clearwood._types import Floats

_LEAST_FACTOR = 1.45  # Prices can rise by less than this with no change of unit.
_MOST_MISFIT = 0.3  # Of a column's mean deviation: what may be left once the unit is undone.
_NEAR = 0.04  # How close a factor must be to a known one, as a share of it.

# How many of the first unit make one of the second.
_KNOWN = (
    ("kilometres", "miles", 1.609344),
    ("pounds", "kilograms", 2.204623),
    ("centimetres", "inches", 2.54),
    ("feet", "metres", 3.28084),
    ("days", "weeks", 7),
    ("square feet", "square metres", 10.76391),
    ("months", "years", 12),
    ("hours", "days", 24),
    ("minutes", "hours", 60),
    ("hundredths", "ones", 100),
    ("days", "years", 365.25),
    ("ones", "thousands", 1000),
    ("seconds", "hours", 3600),
)


def change_of_unit(before: Floats, now: Floats) -> str:
    """In words, if one fits the two lists of quantiles better than a shift does; else empty."""
    inner = slice(5, -5) if before[5] < before[-6] else slice(1, -1)
    before, now = before[inner], now[inner]
    deviation = np.abs(before - np.median(before)).mean()
    if not (deviation and np.ptp(now)):
        return ""

    def misfit(undone: Floats) -> float:
        return float(np.abs(undone - before).mean() / deviation)

    # The ratios of the middle quantiles are the least noisy. Those near 0 say nothing.
    usable = (np.abs(before) >= np.abs(before).mean() / 2) & (now != 0)
    factor = float(np.median(now[usable] / before[usable])) if usable.any() else 1.0
    fits = [(misfit(now - np.median(now - before)), "")]
    if factor > 0 and abs(math.log(factor)) >= math.log(_LEAST_FACTOR):
        words = f"about {factor:,.3g}" if factor < 100 else f"about {float(f'{factor:.3g}'):,.0f}"
        fits.append((misfit(now / factor), f"{words} times those in training{_example(factor)}"))
    for undone, units in (
        ((now - 32) / 1.8, "Celsius had become Fahrenheit"),
        (now * 1.8 + 32, "Fahrenheit had become Celsius"),
    ):
        # A plain factor is the likelier story, so these must fit twice as well.
        fits.append((2 * misfit(undone), f"as if degrees {units}"))
    least, words = min(fits)
    return words if least <= _MOST_MISFIT else ""


def _example(factor: float) -> str:
    for small, large, ratio in _KNOWN:
        for old, new, known in ((large, small, ratio), (small, large, 1 / ratio)):
            if abs(factor / known - 1) <= _NEAR:
                return f", as from {old} to {new}"
    return ""
