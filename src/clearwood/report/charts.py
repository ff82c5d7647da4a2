"""Charts as plain data. templates/charts.html draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from clearwood._axes import Axis


class Line(NamedTuple):
    """`colour` is a place in the palette."""

    x: ArrayLike
    y: ArrayLike
    colour: int = 0
    is_guide: bool = False


@dataclass(frozen=True)
class Chart:
    """dots: (x, y). bars: (from x, to x, height). rug: x. marks: (x, y, label).

    spans: (x, from y, to y).
    """

    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    dots: tuple[ArrayLike, ArrayLike] = ((), ())
    bars: Sequence[tuple[float, float, float]] = ()
    rug: ArrayLike = ()
    marks: Sequence[tuple[float, float, str]] = ()
    spans: Sequence[tuple[float, float, float]] = ()

    def points(self, x: ArrayLike, y: ArrayLike) -> list[tuple[float, float]]:
        """In SVG's coordinates, which grow downwards."""
        pairs = zip(self.x.at(x), self.y.at(y), strict=True)
        return [(across, round(100 - up, 2)) for across, up in pairs]


class Bar(NamedTuple):
    """A row of a bar chart. `spread` is drawn to both sides of its end.

    aside: a second figure, after `text`.
    """

    label: str
    value: float
    text: str
    spread: float = 0
    is_muted: bool = False
    aside: str = ""
