"""A time zone as a table of offsets from UTC, which a model file and an export can carry."""

import re

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats
from clearwood.derived.calendar import DAY, HOUR
from clearwood.table.forks import require_polars

_YEAR_1800, _YEAR_2100 = -5_364_662_400, 4_102_444_800


def zone_offsets(zone: str, earliest: float) -> tuple[Floats, Floats]:
    """The `changes` and `offsets` of a `Calendar`, from 1970 or an earlier moment until 2100.

    zone: a name such as "Europe/Paris", an offset such as "+05:30", or "" for UTC.
    """
    if zone in ("", "UTC"):
        return np.empty(0), np.zeros(1)
    if fixed := re.fullmatch(r"([-+])(\d\d):(\d\d)", zone):
        sign, hours, minutes = fixed.groups()
        return np.empty(0), np.array([float(f"{sign}{int(hours) * HOUR + int(minutes) * 60}")])
    days = np.arange(int(np.clip(earliest, _YEAR_1800, 0)) - DAY, _YEAR_2100, DAY)
    daily = _offset(zone, days)
    changed = np.flatnonzero(np.diff(daily))
    before, after = days[changed], days[changed + 1]
    while (after - before > 1).any():  # Bisection, to the second of each change.
        middle = (before + after) // 2
        is_before = _offset(zone, middle) == daily[changed]
        before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
    return after.astype(float), np.append(daily[0], daily[changed + 1]).astype(float)


def _offset(zone: str, seconds: NDArray[np.int64]) -> NDArray[np.int64]:
    require_polars()
    import polars as pl

    moments = pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC"))
    local = moments.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return local.dt.epoch("s").to_numpy() - seconds
