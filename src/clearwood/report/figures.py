"""Numbers and names as the report writes them."""

import math

from markupsafe import Markup

from clearwood._text import one_line


def name(text: object) -> Markup:
    """A user's word, isolated so that right-to-left text cannot reorder the words around it."""
    return Markup("<bdi>{}</bdi>").format(one_line(text))


def number(value: float, precision: float | None = None) -> str:
    """To three digits, or to as many as show a difference of `precision`."""
    scale = abs(value if precision is None else precision)
    if not (value and scale and math.isfinite(value) and math.isfinite(scale)):
        return f"{value:z,.6g}".replace("-", "−", value < 0)
    last = math.floor(math.log10(scale)) - (2 if precision is None else 0)
    if last < -7 or abs(value) >= 1e15:
        text = f"{value:.{min(17, max(1, math.floor(math.log10(abs(value))) - last + 1))}g}"
    else:
        text = f"{value:z,.{max(0, -last)}f}"
    return text.replace("-", "−", text.startswith("-"))


def percent(share: float, decimals: int = 0) -> str:
    """Only none and all are 0% and 100%: a share that would round to those gets more digits."""
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100):
        decimals += 1
        if decimals > 3:
            return "under 0.001%" if share < 0.5 else "over 99.999%"
    return f"{share:z.{0 if share in (0, 1) else decimals}%}"
