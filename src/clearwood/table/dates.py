"""A column of dates. All that it must decide is whether the day or the month comes first."""

from dataclasses import replace
from functools import partial

import polars as pl

from clearwood.errors import ParameterError
from clearwood.table.column import RawColumn, Typed, sample_of
from clearwood.table.grid import blanked, in_stages, unread
from clearwood.table.schema import Reading

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_MOMENT = pl.Datetime("us")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ZONE = r"(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?"
_TIME = rf"(?:(?:t|,? )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?{_ZONE}))?"
_DAYS = (
    rf"\d{{4}}[-/]\d\d|{_MONTH}[-/., ]+\d{{4}}",
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日号일]?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",
    rf"\d\d?(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*(?:\d{{4}}|\d\d)",
    rf"{_MONTH}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/., ]+\d{{4}}",
)
_DATE = rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DAYS)}){_TIME}$"
_DATE = _DATE.replace(r"\d", "[0-9]")  # Far quicker to compile.


def decide_date(column: RawColumn, reading: Reading) -> Typed | None:
    """Read the column as dates, unless too many of its cells are none."""
    if column.has_dates:
        return follow_date(column, reading)
    text, known = column.present(reading.missing), column.options.date_format or ""
    sample = sample_of(text)
    fits = sample.str.normalize("NFKC").str.contains(_DATE)
    if known:
        fits |= _with_format(sample, known).is_not_null()
    if not reading.lenient and 2 * fits.sum() <= len(sample):
        return None
    if known:
        values = parse_dates(text, known)
    else:
        known = _shown_order(column, sample, is_sample=True)
        values = parse_dates(text, known)
        if len(unread(text, values)):
            known = _shown_order(column, text)
            values = parse_dates(text, known)
    if reading.lenient and values.count() == 0:
        reading = replace(reading, lenient=False)
    elif not (reading.lenient or column.has_only_strays(text, values, "date")):
        return None
    return _typed(column, text, values, replace(reading, date_format=known))


def _shown_order(column: RawColumn, text: pl.Series, is_sample: bool = False) -> str:
    """The order that the cells show, or "" if they need none. A sample is never refused."""
    day_first, month_first = (parse_dates(text, order) for order in (DAY_FIRST, MONTH_FIRST))
    only_day = (day_first.is_not_null() & month_first.is_null()).arg_true()
    only_month = (month_first.is_not_null() & day_first.is_null()).arg_true()
    if len(only_day) and len(only_month) and not is_sample:
        odd, usual = (rows[0] for rows in sorted((only_day, only_month), key=len))
        column.refuse(
            odd,
            f"{text[odd]!r}, but {column.grid.place([usual])} holds {text[usual]!r}",
            "Write all dates in one order, and name it with --date-format.",
        )
    if len(only_day) or len(only_month):
        return DAY_FIRST if len(only_day) else MONTH_FIRST
    if not is_sample and parse_dates(text, "").count() < day_first.count():
        is_open = day_first != month_first  # Even 01/01/2024 leaves later dates open.
        _refuse_open_order(column, text, is_open if is_open.any() else day_first.is_not_null())
    return ""


def follow_date(column: RawColumn, reading: Reading) -> Typed:
    """Read in the stored order. Where the file plainly has the other, read what has one meaning."""
    if column.has_dates:
        return _stored(column, reading)
    text, given = column.present(reading.missing), column.options.date_format
    known = given or reading.date_format
    values = parse_dates(text, known)
    if not given and (len(unread(text, values)) or column.anywhere("other order", False)):
        day_first, month_first = (parse_dates(text, order) for order in (DAY_FIRST, MONTH_FIRST))
        either = values.fill_null(day_first).fill_null(month_first)
        if column.anywhere("other order", either.count() > values.count()):
            reason = f"Other dates here are not in the training file's format, {known}. "
            _refuse_open_order(column, text, day_first != month_first, reason if known else "")
        values = either
    return _typed(column, text, values, replace(reading, date_format=known))


def _stored(column: RawColumn, reading: Reading) -> Typed:
    """Dates that the file holds as such. Some can stand for a gap, as 9999-12-31 often does."""
    moments = column.cells.cast(_MOMENT)  # The cast drops the zone, and leaves UTC.
    markers = [marker for marker in reading.missing if marker[:1].isdigit()]
    gaps = parse_dates(pl.Series(markers, dtype=pl.String), "") if markers else moments[:0]
    zone = column.grid.zones.get(column.name, "")
    if not column.is_settled:
        reading = replace(reading, zone=zone)
    elif not zone and moments.count():
        _note_lost_zone(column, reading)
    return Typed(blanked(moments, moments.is_in(gaps.implode())), reading, tuple(column.notes))


def _note_lost_zone(column: RawColumn, reading: Reading) -> None:
    if reading.zone not in ("", "UTC"):
        column.note(
            "lost_zone",
            f"its dates had the time zone {reading.zone} in training. These have none, so they are "
            "read as UTC. If they are local times, add their offsets.",
        )


def _typed(column: RawColumn, text: pl.Series, values: pl.Series, reading: Reading) -> Typed:
    read = sample_of(blanked(text, values.is_null()))
    short = read if "%y" in reading.date_format else read.filter(~read.str.contains(r"\d{4}"))
    if reading.zone and not read.str.contains(r"(?i):.*(z|utc|gmt|[-+][\d:]+)$").all():
        _note_lost_zone(column, reading)
    if len(short):
        year = values.filter(text == short[0]).dt.year()[0]
        column.note(
            "two_digit_years",
            f"{short[0]!r} is read as a day in {year}. Years 00 to 69 are 2000 to 2069, and 70 to "
            "99 are 1970 to 1999. If that is wrong, write the years with four digits.",
        )
    return column.typed(text, values, reading)


def _refuse_open_order(
    column: RawColumn, text: pl.Series, is_open: pl.Series, reason: str = ""
) -> None:
    for row in is_open.arg_true().head(1):
        column.refuse(
            row,
            f"{text[row]!r}, where the day or the month could come first",
            f"{reason}Pass --date-format {DAY_FIRST} or --date-format {MONTH_FIRST}.",
        )


def parse_dates(text: pl.Series, date_format: str) -> pl.Series:
    """Each cell's moment in UTC, or null.

    A spelling that starts with the year or names the month is always understood. For 03/04/2024,
    `date_format` gives the order; if it is empty, such a cell is not read.
    """
    top = text.drop_nulls().head(200)
    days = ["%Y-%m-%d", date_format] if date_format in (DAY_FIRST, MONTH_FIRST) else ["%Y-%m-%d"]
    times = ("", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f", "T%H:%M:%S%.f%#z")
    # A format is ten times quicker than the pattern, so those that fit the first cells go first.
    quick = [day + time for day in days for time in times]
    quick = [each for each in quick if _with_format(top, each).count()]
    given = [date_format] if date_format and date_format not in days else []
    parsers = [partial(_with_format, date_format=each) for each in given + quick]
    return in_stages(text, *parsers, partial(_parse_any, date_format=date_format))


def _with_format(text: pl.Series, date_format: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(date_format, strict=False, time_unit="us")
        if date_format.replace("%", "").isalpha():  # Or %Y%m%d would take 6-digit numbers.
            written = moments.dt.to_string(date_format)
            moments = blanked(moments, written.str.len_chars() != text.str.len_chars())
    except pl.exceptions.PolarsError as error:
        raise ParameterError(
            f"--date-format {date_format!r} cannot be used: {str(error).splitlines()[0]} "
            f"An example is {DAY_FIRST}."
        ) from None
    return _in_range(moments.dt.replace_time_zone(None))


def _in_range(moments: pl.Series) -> pl.Series:
    """%Y takes 24 for the year 24, and Python has no year after 9999."""
    years = moments.dt.year()
    return blanked(moments, (years < 1000) | (years > 9999))


def _parse_any(text: pl.Series, date_format: str) -> pl.Series:
    distinct = text.unique()
    parts = distinct.str.normalize("NFKC").str.to_lowercase().str.extract_groups(_DATE).struct
    day = parts[0].str.replace(r"(\d)(?:st|nd|rd|th)", "${1} ")
    day = day.str.replace(r"([a-z]{3})[a-z]*", " ${1} ")
    day = day.str.replace_all("[^0-9a-z]+", " ").str.strip_chars()
    formats = ["%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y"]
    if "%d" in date_format and "%m" in date_format and not date_format.lower().startswith("%y"):
        order = "%d %m" if date_format.index("%d") < date_format.index("%m") else "%m %d"
        formats += [f"{order} %Y", f"{order} %y"]
    day = day.str.replace(r"^(\d{4} \d\d)$", "${1} 01")  # A month is its first day.
    day = day.str.replace(r"^([a-z]{3} \d{4})$", "01 ${1}")

    time = parts[1].fill_null("0:00").str.replace(r"^(\d+:\d\d)($|[^:])", "${1}:00${2}")
    time = time.str.replace_many([" ", ",", "utc", "gmt", "z"], ["", ".", "", "", ""])
    clocks = ["%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%I:%M:%S%.f%p", "%I:%M:%S%.f%p%#z"]
    start = pl.Series([0]).cast(_MOMENT)
    since_midnight = _first_fit("1970 01 01 " + time, [f"%Y %m %d {c}" for c in clocks]) - start
    moments = _in_range(_first_fit(day, formats) + since_midnight)
    return text.replace_strict(distinct, moments, default=None, return_dtype=_MOMENT)


def _first_fit(text: pl.Series, formats: list[str]) -> pl.Series:
    return in_stages(text, *(partial(_with_format, date_format=each) for each in formats))
