"""Names, shares and amounts as the report writes them."""

import math

from markupsafe import Markup

from clearwood._axes import number
from clearwood._text import one_line
from clearwood.metrics.registry import Metric

_IN_PERCENT = ("accuracy", "balanced_accuracy")


def name(text: object) -> Markup:
    """A user's word, isolated so that right-to-left text cannot reorder the words around it."""
    return Markup("<bdi>{}</bdi>").format(one_line(text))


def percent(share: float, decimals: int = 0) -> str:
    """Only none and all are 0% and 100%: a share that would round to those gets more digits."""
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100):
        decimals += 1
        if decimals > 3:
            return "under 0.001%" if share < 0.5 else "over 99.999%"
    return f"{share:z.{0 if share in (0, 1) else decimals}%}"


def amount(value: float) -> str:
    """A count of rows or a cost, either of which weights can make fractional."""
    return f"{round(value):,}" if abs(value - round(value)) <= 1e-9 * abs(value) else number(value)


def score_text(metric: Metric, value: float, like: float | None = None) -> str:
    """A share of the rows in percent, and any other score with the digits that `like` deserves."""
    if metric.name in _IN_PERCENT and math.isfinite(value):
        return percent(min(max(value, 0), 1), 1)
    return metric.shown(value, like).replace("-", "−", int(value < 0))


def score_gap(metric: Metric, gap: float, like: float) -> str:
    """The difference of two scores: in percentage points, or to three digits of `like`."""
    return number(100 * gap, 0.1) if metric.name in _IN_PERCENT else number(gap, like / 100)
