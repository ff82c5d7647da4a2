"""Numbers as people write them: 1,234.5 and 1.234,5 and $12 and 7% and (3)."""

import re
from collections import Counter
from itertools import chain

import polars as pl

from clearwood.table.grid import blanked, in_stages

MARKS = (".", ",")
SECONDS = "seconds"  # The unit of durations and times of day.
_CLOCK = (
    r"^(?:(?<days>-?[0-9]+) days?,? ?\+?)?(?:(?<minus>-)?(?<hours>[0-9]+):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?(?: ?(?<half>[ap]m))?)?$"
)
_WITH_WORD = re.compile(r"[-+]?[\d.,' ]{0,30}\d ?([^\W\d][^\d()]{0,9}|°.?)?")
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿元円]|USD|EUR|GBP|CNY|RMB|JPY|CHF"
# Cells that are a number under either decimal mark, and not the same one.
TWO_FACED = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"
_WITH_MARK = re.compile(r"[^\d.,]{0,6}\d[\d.,'\s]*([.,])\d+([eE][-+]?\d+)?[^\d.,]{0,11}")


def parse_numbers(text: pl.Series, decimal: str, unit: str = "") -> pl.Series:
    """Each cell's value, or null if it is no finite number with this decimal mark and unit."""

    def plain(cells: pl.Series) -> pl.Series:
        if decimal == ",":
            cells = blanked(cells, cells.str.contains(".", literal=True))
            cells = cells.str.replace(",", ".", literal=True)
        values = cells.cast(pl.Float64, strict=False)
        # Among percentages, a bare 5 could be 5% or 500%.
        return blanked(values, values != 0 if unit == "%" else ~values.is_finite())

    clock = [parse_clock] if unit == SECONDS else []
    return in_stages(text, plain, *clock, lambda cells: _parse_dressed(cells, decimal, unit))


def parse_clock(text: pl.Series) -> pl.Series:
    """The seconds in 27:30, 3:30:00 PM or, as pandas writes a duration, 1 days 03:30:00."""
    parts = text.str.to_lowercase().str.extract_groups(_CLOCK).struct.unnest()
    days, hours, minutes, seconds = (
        parts[name].cast(pl.Float64) for name in ("days", "hours", "minutes", "seconds")
    )
    hours = (hours % 12 + 12 * (parts["half"] == "pm").cast(pl.Int8)).fill_null(hours)
    clock = (3600 * hours + 60 * minutes).fill_null(0) + seconds.fill_null(0)
    total = 86400 * days.fill_null(0) + clock * (1 - 2 * parts["minus"].is_not_null().cast(pl.Int8))
    return blanked(total.round(6), days.is_null() & hours.is_null())


def _parse_dressed(text: pl.Series, decimal: str, unit: str) -> pl.Series:
    group = "[,'’ ]" if decimal == "." else "[.'’ ]"
    point = re.escape(decimal)
    # The second way of grouping is India's: 12,34,567.
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    number = rf"({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?"
    sign = f"( ?{pl.escape_regex(unit)} ?)?" if unit else ""
    body = f"{sign}{number}{sign}"
    pattern = rf"^([-+]?{body}|{sign}[-+]{number}|{body}-|{sign}\({body}\){sign})$"

    text = text.str.normalize("NFKC").str.replace("^[−–]", "-")
    is_number = text.str.contains(pattern.replace(r"\d", "[0-9]"))  # Far quicker to compile.
    if unit == "%":
        is_number &= text.str.contains("%", literal=True)
    text = blanked(text, ~is_number)
    digits = text.str.replace_many([unit or "(", "(", ")", *group[1:-1]], [""])
    digits = digits.str.replace(",", ".", literal=True)
    is_negative = text.str.contains("(", literal=True) | digits.str.contains("^-|-$")
    digits = digits.str.strip_chars("+-")
    values = digits.cast(pl.Float64, strict=False)
    if unit == "%":  # Moving the point rounds as typing 0.071 would; dividing by 100 does not.
        values = (digits + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
    return blanked(values * (1 - 2 * is_negative.cast(pl.Float64)), ~values.is_finite())


def find_unit(text: pl.Series) -> str:
    """The commonest currency or percent sign, or else the word that follows most numbers."""
    text = text.drop_nulls().str.normalize("NFKC")
    signs = text.str.extract(f"(%|{_CURRENCY})").drop_nulls()
    if len(signs):
        return str(signs.mode().sort()[0])
    numbers = [found for cell in text.to_list() if (found := _WITH_WORD.fullmatch(cell))]
    if not numbers:
        return ""
    word = Counter(found[1] or "" for found in numbers).most_common(1)[0][0]
    # A few values such as "1st" or "2号" are names, not measurements.
    return word if len({found[0] for found in numbers if found[1] == word}) > 10 else ""


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def shown_mark(text: pl.Series) -> str | None:
    """The decimal mark that some cell of a column of numbers leaves no doubt about."""
    parts = map(pl.Series.to_list, (text.slice(0, 1), text))  # The first cell often settles it.
    for cell in filter(None, chain.from_iterable(parts)):
        found = ("." in cell or "," in cell) and len(cell) < 60 and _WITH_MARK.fullmatch(cell)
        if found and cell.count(found[1]) == 1 and not re.match(TWO_FACED, cell):
            return found[1]
    return None


def as_text(values: pl.Series) -> pl.Series:
    """Numbers in their shortest exact spelling."""
    return values.cast(pl.String).str.strip_suffix(".0")


def as_clock(seconds: float) -> str:
    """As in 27:30:00."""
    minutes, rest = divmod(abs(seconds), 60)
    text = f"{'-' * (seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}"
    return text.removesuffix(".000")
