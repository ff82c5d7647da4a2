"""The types in which Arrow and pandas store columns, brought down to a few."""

import json
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood.errors import CellTypeError

# pandas' names for the length of a period, the older ones too, and NumPy's for the same.
_UNITS = {"M": "M", "D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}


def plain(column: pl.Series, subject: str) -> pl.Series:
    """The column in one of polars' own types, with one value to a cell."""
    if isinstance(dtype := column.dtype, pl.Extension):
        column = column.ext.storage()
        try:
            column = _unwrapped(column, dtype.ext_name(), dtype.ext_metadata() or "")
        except (KeyError, ValueError, TypeError):
            raise CellTypeError(f"{subject} is of an unknown type, {dtype}.") from None
    if column.dtype.is_nested():
        raise CellTypeError(f"{subject} holds lists or records. Give each part its own column.")
    if column.dtype == pl.Binary:
        raise CellTypeError(f"{subject} holds bytes. Decode them to text.")
    return column.cast(pl.Float64) if column.dtype in (pl.Int128, pl.UInt128) else column


def _unwrapped(stored: pl.Series, name: str, metadata: str) -> pl.Series:
    if name == "arrow.bool8":
        return stored != 0
    if name == "pandas.period":
        starts = _period_starts(stored.fill_null(0).to_numpy(), json.loads(metadata)["freq"])
        starts = np.where(stored.is_null().to_numpy(), np.datetime64("NaT", "us"), starts)
        return pl.Series(stored.name, starts.astype("datetime64[us]"))
    if name == "pandas.interval":  # As pandas prints it, and so as it stands in a CSV file.
        opening, closing = tuple(_BRACKETS[json.loads(metadata)["closed"]])
        texts = [
            f"{opening}{ends['left']}, {ends['right']}{closing}" if ends else None
            for ends in stored.to_list()
        ]
        return pl.Series(stored.name, texts, pl.Categorical)
    return stored


def _period_starts(ordinals: NDArray[Any], frequency: str) -> NDArray[np.datetime64]:
    """pandas numbers periods from 1970. A frequency such as Q-MAR says where the year ends."""
    length, _, end = frequency.lstrip("0123456789").partition("-")
    if length in ("Y", "A", "Q"):
        months = ordinals * (3 if length == "Q" else 12) + _MONTHS.index(end) - 11
        return months.astype("datetime64[M]")
    if length == "W":  # Week 1 ends on the first such day from Sunday 4 January on.
        last_day = 3 + _DAYS.index(end)
        return (7 * (ordinals - 1) + last_day - 6).astype("datetime64[D]")
    if length == "B":
        return np.asarray(np.busday_offset(np.datetime64("1970-01-01"), ordinals, "forward"))
    return ordinals.astype(f"datetime64[{_UNITS[length]}]")


def seconds_in(column: pl.Series) -> pl.Series:
    """Durations as seconds, and times of day as seconds since midnight."""
    return column.cast(pl.Duration("us")).dt.total_microseconds() / 1e6


def number_or_text(column: pl.Series) -> pl.Series:
    """A column as it is written to a CSV file."""
    if column.dtype == pl.Duration:
        return seconds_in(column)
    return column if column.dtype.is_numeric() else column.cast(pl.String)
