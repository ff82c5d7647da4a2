"""Axes with round ticks, and numbers as a chart writes them.

Every place on an axis is in percent, so that a chart takes any width while its text keeps its size.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clearwood._types import Floats

_LABEL_ROOM = 32  # The characters that fit along an axis on a phone.
_DATE_UNITS = (("Y", 31_556_952), ("M", 2_629_746), ("D", 86_400), ("m", 60), ("s", 1))


def number(value: float, precision: float | None = None) -> str:
    """To three digits, or to as many as show a difference of `precision`."""
    scale = abs(value if precision is None else precision)
    if not (value and scale and math.isfinite(value) and math.isfinite(scale)):
        return f"{value:z,.6g}".replace("-", "−", int(value < 0))
    last = math.floor(math.log10(scale)) - (2 if precision is None else 0)
    if last < -7 or abs(value) >= 1e15:
        text = f"{value:.{min(17, max(1, math.floor(math.log10(abs(value))) - last + 1))}g}"
    else:
        text = f"{value:z,.{max(0, -last)}f}"
    return text.replace("-", "−", text.startswith("-"))


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    labels: dict[float, str]
    is_logarithmic: bool = False

    def at(self, values: ArrayLike) -> Any:
        """From 0 at the low end to 100 at the high one. What lies beyond an end is put on it."""
        scale = np.log if self.is_logarithmic else np.positive
        low, high = scale(self.low), scale(self.high)
        places = (scale(np.clip(values, self.low, self.high)) - low) / (high - low)
        return np.round(100 * places, 2).tolist()

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(value), label) for value, label in self.labels.items()]

    @property
    def widest(self) -> int:
        return max(map(len, self.labels.values()), default=0)

    @property
    def spaced_ticks(self) -> list[tuple[float, str]]:
        """So few that their labels fit side by side."""
        return self.ticks[:: math.ceil(len(self.labels) * (self.widest + 1) / _LABEL_ROOM) or 1]


def round_step(span: float, most: int) -> float:
    """The smallest 1, 2 or 5 times a power of ten that covers the span in `most` steps."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power * most >= span)


def number_axis(
    values: ArrayLike, *, margin: float = 0, whole: bool = False, shares: bool = False
) -> Axis:
    """An axis with round ticks. It reaches beyond the values by a `margin` of their range."""
    low, high = _ends(values)
    low, high = low - margin * (high - low), high + margin * (high - low)
    step = max(round_step(high - low, 6), whole)
    if shares:
        low, high = max(0, math.floor(low / step) * step), min(1, math.ceil(high / step) * step)
    steps = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    if shares:
        return Axis(low, high, {n * step: f"{number(100 * n * step, 100 * step)}%" for n in steps})
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e4, "k"))
    least, suffix = next((unit for unit in units if unit[0] <= step * 2 < 1e15), (1, ""))
    size = 1e3 if suffix == "k" else least

    def label(value: float) -> str:
        text = number(value / size, step / size) + suffix * bool(value)
        return text.replace(",", "") if low >= 1000 and high < 3000 else text  # They may be years.

    return Axis(low, high, {n * step: label(n * step) for n in steps})


def log_axis(values: Floats) -> Axis:
    """For positive values that span several powers of ten."""
    low, high = float(values.min()) / 1.2, float(values.max())
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    factors = (1, 3) if len(powers) < 3 else (1,)
    ticks = [
        factor * 10.0**power
        for power in range(powers.start - 1, powers.stop, 1 + len(powers) // 7)
        for factor in factors
    ]
    return Axis(low, high, {tick: f"{tick:,g}" for tick in ticks if low <= tick <= high}, True)


def date_axis(seconds: ArrayLike) -> Axis:
    """Ticks at whole years, months, days, minutes or seconds."""
    low, high = _ends(seconds)
    fitting = (unit for unit in _DATE_UNITS if high - low >= 2 * unit[1])
    unit, length = next(fitting, _DATE_UNITS[-1])
    first, last = np.array([low, high]).astype("M8[s]").astype(f"M8[{unit}]")
    moments = np.arange(first, last + 1, math.ceil((high - low) / length / 5))
    places = moments.astype("M8[s]").astype(float).tolist()
    labels = zip(places, map(str, moments), strict=True)
    return Axis(low, high, {at: text.rpartition("T")[2] for at, text in labels if at >= low})


def _ends(values: ArrayLike) -> tuple[float, float]:
    """The lowest and the highest, moved apart where floats can hardly tell them apart."""
    bounded = np.clip(values, -1e300, 1e300)  # So that their distance is a float too.
    low, high = float(np.min(bounded)), float(np.max(bounded))
    if high - low > max(1e-13 * abs(low), 1e-300):
        return low, high
    margin = max(abs(low) / 10, 1)
    return low - margin, high + margin
