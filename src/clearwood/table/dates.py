"""Dates as people write them. All that a column must decide is whether day or month comes first."""

import polars as pl

from clearwood.errors import ParameterError
from clearwood.table.grid import blanked, in_stages

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
MOMENT = pl.Datetime("us")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ZONE = r"(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?"
_TIME = rf"(?:(?:t|,? )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?{_ZONE}))?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日号일]?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",
    rf"\d\d?(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*(?:\d{{4}}|\d\d)",
    rf"{_MONTH}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/., ]+\d{{4}}",
)
DATE = rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DAYS)}){_TIME}$"


def parse_dates(text: pl.Series, date_format: str) -> pl.Series:
    """Each cell's moment in UTC, or null.

    A spelling that starts with the year or names the month is always understood. For 03/04/2024,
    `date_format` gives the order; if it is empty, such a cell is not read.
    """
    distinct = text.unique()
    moments = in_stages(
        distinct,
        lambda cells: with_format(cells, date_format or "%Y-%m-%d"),
        lambda cells: with_format(cells, "%Y-%m-%d %H:%M:%S%.f"),
        lambda cells: _parse_any(cells, date_format),
    )
    return text.replace_strict(distinct, moments, default=None, return_dtype=MOMENT)


def with_format(text: pl.Series, date_format: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(date_format, strict=False, time_unit="us")
    except pl.exceptions.PolarsError as error:
        raise ParameterError(
            f"--date-format {date_format!r} cannot be used: {str(error).splitlines()[0]} "
            f"An example is {DAY_FIRST}."
        ) from None
    moments = moments.dt.replace_time_zone(None)
    return blanked(moments, moments.dt.year() < 1000)  # %Y takes 24 for the year 24.


def _parse_any(text: pl.Series, date_format: str) -> pl.Series:
    parts = text.str.normalize("NFKC").str.to_lowercase().str.extract_groups(DATE).struct
    day = parts[0].str.replace(r"(\d)(?:st|nd|rd|th)", "${1} ")
    day = day.str.replace(r"([a-z]{3})[a-z]*", " ${1} ")
    day = day.str.replace_all("[^0-9a-z]+", " ").str.strip_chars()
    formats = ["%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y"]
    if "%d" in date_format and "%m" in date_format and not date_format.lower().startswith("%y"):
        order = "%d %m" if date_format.index("%d") < date_format.index("%m") else "%m %d"
        formats += [f"{order} %Y", f"{order} %y"]
    day = day.str.replace(r"^(\d{4} \d\d)$", "${1} 01")

    time = parts[1].fill_null("0:00").str.replace(r"^(\d+:\d\d)($|[^:])", "${1}:00${2}")
    time = time.str.replace_many([" ", ",", "utc", "gmt", "z"], ["", ".", "", "", ""])
    clocks = ["%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%I:%M:%S%.f%p", "%I:%M:%S%.f%p%#z"]
    start = pl.Series([0]).cast(MOMENT)
    since_midnight = (
        _first_fit("1970 " + "01 01 " + time, [f"%Y %m %d {c}" for c in clocks]) - start
    )
    return _first_fit(day, formats) + since_midnight


def _first_fit(text: pl.Series, formats: list[str]) -> pl.Series:
    return in_stages(text, *(lambda cells, f=each: with_format(cells, f) for each in formats))
