"""Where a date falls in the day, the week, the month and the year.

To a model, a date is only a number of seconds, and later rows lie beyond all that it has seen.
The calendar comes round again, so what is learnt about Saturdays holds for the next one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clearwood._archive import checked_array
from clearwood._types import Floats
from clearwood.derived.derivation import Derivation, check_names
from clearwood.table.schema import Category, Column

HOUR, DAY = 3600, 86_400

# As a number, a part has its usual value: hours count from 0, and the others from 1, with Monday
# as 1. As a category, it is the position among these, which is that number less its first value.
CATEGORIES: dict[str, tuple[Category, ...]] = {
    "hour": tuple(range(24)),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "day": tuple(range(1, 32)),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "day of year": tuple(range(1, 367)),
}


@dataclass(frozen=True, eq=False)
class Calendar(Derivation):
    """parts: keys of `CATEGORIES`. categorical: those of them that are categories, not numbers.
        With no parts at all, the date is only noise, and is left out.
    changes, offsets: the column's time zone. Local time is the date's seconds since 1970 in UTC,
        plus offsets[i], where i is the number of `changes` at or before it.
    """

    kind = "calendar"
    reads = "date"

    parts: tuple[str, ...]
    categorical: tuple[str, ...]
    changes: Floats
    offsets: Floats

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(
            Column(
                f"{part} of {self.column.name}",
                "category" if part in self.categorical else "number",
                CATEGORIES[part] if part in self.categorical else (),
                self.column.has_missing,
            )
            for part in self.parts
        )

    @property
    def replaces_source(self) -> bool:
        return not self.parts

    def local(self, seconds: Floats) -> NDArray[np.int64]:
        """Whole seconds since 1970 on the zone's clocks."""
        offset = self.offsets[np.searchsorted(self.changes, seconds, side="right")]
        return np.floor(seconds + offset).astype(np.int64)

    def compute(self, cells: Floats) -> Floats:
        local = self.local(np.nan_to_num(cells))
        matrix = np.empty((len(self.parts), len(cells)))
        for values, part in zip(matrix, self.parts, strict=True):
            values[:] = _position(part, local)
            values += part != "hour" and part not in self.categorical
        matrix[:, np.isnan(cells)] = np.nan
        return matrix.T

    def check(self) -> None:
        check_names(self.parts)
        check_names(self.categorical)
        checked_array(self.changes, np.float64, None)
        checked_array(self.offsets, np.float64, len(self.changes) + 1)
        if not (
            set(self.categorical) <= set(self.parts) <= set(CATEGORIES)
            and np.isfinite(self.changes).all()
            and (np.diff(self.changes) > 0).all()
            and (np.abs(self.offsets) <= DAY).all()
        ):
            raise ValueError("a calendar is not described properly")


def _position(part: str, local: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each moment's place in the cycle of a part, counted from 0."""
    if part == "hour":
        return local // HOUR % 24
    days = local // DAY
    if part == "weekday":
        return (days + 3) % 7  # 1970 began on a Thursday.
    dates = days.astype("datetime64[D]")
    if part == "month":
        return dates.astype("datetime64[M]").astype(np.int64) % 12
    start = dates.astype("datetime64[M]" if part == "day" else "datetime64[Y]")
    return (dates - start).astype(np.int64)


def supported_parts(local: NDArray[np.int64]) -> tuple[str, ...]:
    """The parts whose cycle these moments cover, and which they are fine enough to tell apart.

    In less than a year, the month only stands for the time that has passed, and the next month
    would be new to the model. In monthly rows, the weekday is an accident.
    """
    days = np.unique(local // DAY)
    span = days[-1] - days[0]
    is_finer_than_months = len(days) > 1 and np.diff(days).min() < 28
    supported = {
        "hour": np.ptp(local) >= DAY,
        "weekday": is_finer_than_months and span >= 13,
        "day": is_finer_than_months and span >= 58,
        "month": span >= 334,
        "day of year": is_finer_than_months and span >= 334,
    }
    return tuple(
        part for part, holds in supported.items() if holds and np.ptp(_position(part, local))
    )
