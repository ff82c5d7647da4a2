"""One column of any container, reduced to an array of numbers or of category codes."""

import datetime
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clearwood.errors import CellTypeError, DataError
from clearwood.table.forks import polars_can_run
from clearwood.table.schema import Kind

MISSING = -1
_NULL_TYPES = ("NoneType", "NAType", "NaTType")  # By name, to do without importing pandas.


@dataclass(frozen=True)
class Cells:
    """Numbers or dates (NaN if missing), or else positions in `levels` (MISSING if missing)."""

    kind: Kind
    values: NDArray[Any]
    levels: list[Any] = field(default_factory=list)
    is_duration: bool = False  # Whether the numbers are the seconds of durations or times of day.
    is_declared: bool = False  # Whether the column's own type says that it holds categories.
    zone: str = ""  # Of dates that have one, as in `Column.zone`. The values are in UTC.

    @property
    def is_coded(self) -> bool:
        return self.kind in ("category", "boolean")

    @property
    def missing(self) -> NDArray[np.bool_]:
        return self.values == MISSING if self.is_coded else np.isnan(self.values)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, values=self.values[rows])

    def coded(self) -> "Cells":
        """The same column with each distinct number as a category."""
        if self.is_coded:
            return self
        distinct, codes = np.unique(self.values, return_inverse=True)
        codes[self.missing] = MISSING
        levels = [int(v) if v % 1 == 0 else v for v in distinct[~np.isnan(distinct)].tolist()]
        return Cells("category", codes, levels)


class MixedTypesError(DataError):
    """A column has values of several kinds. `as_text` is what a CSV file would make of it."""

    as_text: Cells


def cells_of(column: Any, subject: str) -> Cells:
    """Reduce a NumPy array or a pandas, polars or Arrow column. `subject` names it in errors."""
    if isinstance(column, np.ndarray):
        return _from_array(column, subject)
    if hasattr(column, "factorize"):
        return _from_pandas(column, subject)
    if hasattr(column, "to_pylist"):
        return _from_arrow(column, subject)
    return _from_polars(column, subject)


def _from_array(values: NDArray[Any], subject: str) -> Cells:
    match values.dtype.kind:
        case "i" | "u" | "f":
            return Cells("number", values)
        case "b":
            return Cells("boolean", values.astype(np.intp), [False, True])
        case "M":
            since_1970 = values.astype("datetime64[us]") - np.datetime64(0, "us")
            return Cells("date", since_1970 / np.timedelta64(1, "s"))
        case "m":
            return Cells("number", values / np.timedelta64(1, "s"), is_duration=True)
        case "c":
            raise DataError(f"Complex data not supported: {subject} holds complex numbers.")
    return _from_objects(values.tolist(), subject)


def _from_objects(objects: list[Any], subject: str) -> Cells:
    try:
        position = {level: code for code, level in enumerate(dict.fromkeys(objects))}
    except TypeError:
        return _from_levels(np.arange(len(objects)), objects, subject)  # It names the culprit.
    codes = np.fromiter(map(position.__getitem__, objects), np.intp, len(objects))
    return _from_levels(codes, list(position), subject)


def _from_pandas(series: Any, subject: str) -> Cells:
    if series.dtype.name == "category":
        codes = series.cat.codes.to_numpy().astype(np.intp)
        return _as_declared(_from_levels(codes, series.cat.categories.tolist(), subject))
    if hasattr(series.dtype, "pyarrow_dtype"):
        return _from_arrow(series.array.__arrow_array__(), subject)
    if getattr(series.dtype, "tz", None) is not None:
        cells = _from_array(series.dt.tz_convert(None).to_numpy(), subject)
        return replace(cells, zone=_zone_name(series.dtype.tz))
    if isinstance(series.dtype, np.dtype):
        return _from_array(series.to_numpy(), subject)
    if series.dtype.kind in "iuf" and (series.hasnans or series.dtype.kind == "f"):
        return Cells("number", series.to_numpy(np.float64, na_value=np.nan))
    codes, levels = series.factorize()
    return _from_levels(codes, levels.tolist(), subject)


def _from_arrow(column: Any, subject: str) -> Cells:
    import polars as pl

    kind, cells = str(column.type), None
    if not kind.startswith(("decimal256", "dictionary<values=extension")):  # polars would panic.
        with suppress(pl.exceptions.PolarsError):
            cells = _from_polars(column, subject)
    cells = cells or _from_objects(column.to_pylist(), subject)
    return _as_declared(cells) if kind.startswith("dictionary") else cells


def _as_declared(cells: Cells) -> Cells:
    """For a column whose type is categorical. Its numbers are names, but its times stay times."""
    return (
        cells
        if cells.kind == "date" or cells.is_duration
        else replace(cells.coded(), is_declared=True)
    )


def _from_polars(column: Any, subject: str) -> Cells:
    import polars as pl

    from clearwood.table.dtypes import plain

    # polars would take a name such as * for a pattern.
    series = plain(pl.Series(column).alias(""), subject)
    # For a short column, a Python loop is done before polars has planned its queries.
    is_text = series.dtype in (pl.String, pl.Categorical, pl.Enum)
    if polars_can_run() and is_text and len(series) > 2000:
        text = series.cast(pl.String)
        levels = text.drop_nulls().unique()
        codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(MISSING)
        cells = _from_levels(codes.to_numpy(), levels.to_list(), subject)
    else:
        cells = _from_array(series.to_numpy(), subject)
        cells = replace(cells, zone=getattr(series.dtype, "time_zone", None) or "")
    return _as_declared(cells) if is_text and series.dtype != pl.String else cells


def _from_levels(codes: NDArray[Any], levels: list[Any], subject: str) -> Cells:
    """Find the one kind that a column's distinct Python objects have."""
    if levels and set(map(type, levels)) == {str} and "" not in levels:
        return Cells("category", codes, levels)
    is_declared = any(type(level).__name__ == "Interval" for level in levels[:1])
    levels = list(map(_plain, levels))
    kinds = [_kind_of(level) for level in levels]

    def example(kind: str | None) -> str:
        code = kinds.index(kind)
        return f"row {np.argmax(codes == code)} (counting from 0) holds {levels[code]!r:.60}"

    found = [kind for kind in dict.fromkeys(kinds) if kind is not None]
    if "other" in found:
        raise CellTypeError(
            f"In {subject}, {example('other')}. Each cell of the argument must be a string, "
            "a number, a boolean or a date."
        )
    if set(found) == {"number", "boolean"}:
        found = ["number"]
    if len(found) > 1:
        error = MixedTypesError(
            f"Values of different types are mixed in {subject}: {example(found[0])}, but "
            f"{example(found[1])}. Make them all numbers or all text."
        )
        texts = [kind and str(level) for level, kind in zip(levels, kinds, strict=True)]
        error.as_text = _from_array(np.array([*texts, None], dtype=object)[codes], subject)
        raise error
    known = np.array([kind is not None for kind in kinds] + [False])  # The last is for MISSING.
    levels = [level for level, kind in zip(levels, kinds, strict=True) if kind is not None]
    codes = np.where(known, np.cumsum(known) - 1, MISSING)[codes]
    match found:
        case ["category" | "boolean" as kind]:
            plain = [level.item() if isinstance(level, np.generic) else level for level in levels]
            return Cells(kind, codes, plain, is_declared=is_declared)
        case ["date"]:
            moments = np.array([*map(_in_utc, levels), None], dtype="datetime64[us]")
            zones = {_zone_name(getattr(level, "tzinfo", None)) for level in levels}
            zone = zones.pop() if len(zones) == 1 else ""
            return replace(_from_array(moments[codes], subject), zone=zone)
        case ["duration"]:
            return _from_array(np.array([*levels, None], dtype="timedelta64[us]")[codes], subject)
    numbers = np.array(levels) if (codes != MISSING).all() else np.array([*levels, np.nan])
    return Cells(
        "number", (numbers if numbers.dtype.kind in "iu" else numbers.astype(float))[codes]
    )


def _plain(value: Any) -> Any:
    """A band of pandas as its text, a period as its start, a time as the span since midnight."""
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    if (name := type(value).__name__) == "Interval":
        return str(value)
    return value.start_time if name == "Period" else value


def _kind_of(value: object) -> Any:
    """The kind of one cell: None if it is missing, "other" if it is of no use."""
    if isinstance(value, str):
        return "category" if value else None
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if type(value).__name__ in _NULL_TYPES:
        return None
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "duration" if value == value else None
    if isinstance(value, Real | Decimal):
        return "number" if value == value else None
    if isinstance(value, datetime.date | np.datetime64):
        return "date" if value == value else None
    return "other"


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)


def _zone_name(zone: Any) -> str:
    """The name that zoneinfo or pytz has for it, or else its offset if that is fixed."""
    if zone is None:
        return ""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        return ""
    hours, minutes = divmod(abs(offset) // datetime.timedelta(minutes=1), 60)
    return f"{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
