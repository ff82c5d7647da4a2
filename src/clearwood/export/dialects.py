"""How DuckDB, SQLite and PostgreSQL each spell a value, read a column and do arithmetic."""

import math
import re
from decimal import Context, Decimal
from itertools import groupby
from typing import ClassVar

from clearwood._text import shorten
from clearwood.errors import ExportError
from clearwood.export.inputs import gap_values, holds_text, other_spellings
from clearwood.table.schema import Category, Column, Reading

# Ends a line until the query is finished. A name may hold a real line break, which must not be
# indented, but never this character.
BREAK = "\0"
_UNSPELLABLE = re.compile(r"[\0\ud800-\udfff]")  # NUL, and the halves of a broken character.
TERMS_PER_STEP = 50  # Of one sum. SQLite and DuckDB stop at an expression 1,000 deep.
_MOST_ARGUMENTS = 100  # Of a function, in SQLite.
_LAST_SECOND = 253_402_300_799  # Of the year 9999.


class Dialect:
    """In a query, text is text, a date is its seconds since 1970 and a missing value is NULL."""

    title: ClassVar[str]
    most_columns: ClassVar[float]
    greatest: ClassVar[str] = "GREATEST"
    least: ClassVar[str] = "LEAST"
    character: ClassVar[str] = "chr"

    # SQL that reads a column of each kind, which stands at {0}.
    read_number: ClassVar[str]
    read_text: ClassVar[str]
    read_date: ClassVar[str]
    # By way of text, since not every numeric type can be cast to a boolean.
    read_boolean: ClassVar[str] = (
        "CAST(NULLIF(regexp_replace(lower(CAST({0} AS text)), '[.]0*$|^nan$', ''), '') AS boolean)"
    )
    timestamp: ClassVar[str]  # Of the whole seconds since 1970 that stand at {0}.

    def read(self, column: Column, cell: str) -> list[str]:
        """The steps that read a column from `cell`. Each finds the last under the column's name."""
        if column.kind == "text":
            text, gaps = self.read_text.format(cell), map(self.literal, other_spellings(column))
            listed = ", ".join(gaps)
            return [f"CASE WHEN trim({text}) NOT IN ({listed}) THEN {text} END" if listed else text]
        if holds_text(column):
            return [self._respelt(column, self.read_text.format(cell))]
        *earlier, last = self._read_typed(column, cell)
        for value in gap_values(column):
            last = f"NULLIF({last}, {self.number(value)})"
        return [*earlier, last]

    def flag_as_number(self, cell: str) -> str | None:
        """A step before reading 0 and 1 that may be booleans, unless those are read as well."""
        text = f"CAST({cell} AS text)"
        return f"CASE lower({text}) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"

    def _read_typed(self, column: Column, cell: str) -> list[str]:
        by_kind = {"date": self.read_date, "boolean": self.read_boolean}
        return [by_kind.get(column.kind, self.read_number).format(cell)]

    def _respelt(self, column: Column, text: str) -> str:
        spellings = other_spellings(column)
        is_exact = column.reading is not None and column.reading.exact
        # In a file with a space after each comma, every category has a second spelling.
        if not is_exact and any(typed.strip(" ") != typed for typed in spellings):
            text = f"NULLIF(trim({text}, ' '), '')"
            spellings = {typed.strip(" "): meant for typed, meant in spellings.items()}
        whens = [
            f"  WHEN {self.literal(typed)} THEN {'NULL' if meant is None else self.literal(meant)}"
            for typed, meant in spellings.items()
            if typed not in ("", meant)
        ]
        return BREAK.join([f"CASE {text}", *whens, f"  ELSE {text}", "END"]) if whens else text

    def name(self, name: str) -> str:
        if not name:
            raise ExportError(f"{self.title} cannot take a column or table with an empty name.")
        return self._quoted(name, '"')

    def identity(self, name: str) -> bytes:
        """What the database keeps of a name when it looks for it: here, all but ASCII case."""
        return name.encode().lower()

    def literal(self, value: Category) -> str:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        return str(value) if isinstance(value, int) else self.number(value)

    def number(self, value: float) -> str:
        """A literal that the database reads as exactly this double."""
        raise NotImplementedError

    def for_tests(self, n_tests: int) -> "Dialect":
        """The way of writing that suits trees of this size."""
        return self

    def trees_per_step(self, n_trees: int) -> int:
        return TERMS_PER_STEP

    def threshold(self, value: float, name: str) -> str:
        """What the column `name` is compared with."""
        return self.number(value)

    def among(self, name: str, literals: list[str], negate: bool = False) -> str:
        if len(literals) == 1:
            return f"{name} {'<>' if negate else '='} {literals[0]}"
        return f"{name} {'NOT IN' if negate else 'IN'} ({', '.join(literals)})"

    def calendar_part(self, part: str, timestamp: str) -> str:
        """As a number. Hours count from 0, and the others from 1, with Monday as 1."""
        field = {"weekday": "isodow", "day of year": "doy"}.get(part, part)
        return f"CAST(EXTRACT({field} FROM {timestamp}) AS integer)"

    def exp(self, raw: str) -> str:
        return f"exp({raw})"

    def times(self, name: str, factor: float) -> str:
        return f"{name} * {self.number(factor)}"

    def divided(self, name: str, divisor: int) -> str:
        return f"{name} / {divisor}"

    def clipped(self, value: str, low: float, high: float = math.inf) -> str:
        for function, limit in ((self.greatest, low), (self.least, high)):
            if math.isfinite(limit):
                value = f"{function}({value}, {self.number(float(limit))})"
        return value

    def highest(self, values: list[str]) -> str:
        while len(values) > 1:
            some, rest = values[:_MOST_ARGUMENTS], values[_MOST_ARGUMENTS:]
            values = [*rest, f"{self.greatest}({', '.join(some)})"]
        return values[0]

    def _text(self, text: str) -> str:
        """Invisible characters go by number, so that they survive a terminal and a clipboard."""
        if text.isprintable():
            return self._quoted(text, "'")
        _check_spellable(text)
        pieces: list[str] = []
        for is_visible, run in groupby(text, str.isprintable):
            if is_visible:
                pieces.append(self._quoted("".join(run), "'"))
            else:
                pieces += [f"{self.character}({ord(each)})" for each in run]
        return concatenated(pieces)

    def _quoted(self, text: str, quote: str) -> str:
        _check_spellable(text)
        return quote + text.replace(quote, 2 * quote) + quote


def concatenated(pieces: list[str]) -> str:
    """Texts end to end, bracketed so that the expression stays shallow however many there are."""
    while len(pieces) > 1:
        starts = range(0, len(pieces), TERMS_PER_STEP)
        pieces = [f"({' || '.join(pieces[at : at + TERMS_PER_STEP])})" for at in starts]
    return pieces[0]


def _check_spellable(text: str) -> None:
    if found := _UNSPELLABLE.search(text):
        raise ExportError(f"SQL cannot spell {found[0]!r} in {shorten(text)}. Remove it.")


class DuckDB(Dialect):
    title = "DuckDB"
    most_columns = math.inf
    read_number = "NULLIF(CAST({0} AS DOUBLE), 'NaN')"
    read_text = """NULLIF(CAST({0} AS VARCHAR) COLLATE "binary", '')"""
    read_date = "epoch_us({0}) / 1e6"
    timestamp = "make_timestamp(CAST(floor({0}) AS BIGINT) * 1000000)"

    def flag_as_number(self, cell: str) -> None:
        return None

    def trees_per_step(self, n_trees: int) -> int:
        # The planner goes through a term again for each + after it. Steps add to the depth too.
        return max(6, n_trees // 100)

    def number(self, value: float) -> str:
        # Without an exponent it would be a DECIMAL, which is rounded again on its way to a double.
        text = repr(value)
        return text if "e" in text else f"{text.removesuffix('.0')}e0"

    def among(self, name: str, literals: list[str], negate: bool = False) -> str:
        if len(literals) < 5:
            return super().among(name, literals, negate)
        # A longer IN (...) is planned as a join, which every row has to pass through.
        return f"{'NOT ' * negate}list_contains([{', '.join(literals)}], {name})"


class SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    greatest, least, character = "max", "min", "char"
    read_text = "NULLIF(CAST({0} AS TEXT), '') COLLATE BINARY"
    # The cast rounds towards 0, and not every build has floor().
    timestamp = "datetime(CAST({0} AS INTEGER) - ({0} < CAST({0} AS INTEGER)), 'unixepoch')"

    def calendar_part(self, part: str, timestamp: str) -> str:
        code = {"hour": "H", "weekday": "w", "day": "d", "month": "m", "day of year": "j"}[part]
        number = f"CAST(strftime('%{code}', {timestamp}) AS INTEGER)"
        return f"({number} + 6) % 7 + 1" if part == "weekday" else number  # Its Sunday is 0.

    def _read_typed(self, column: Column, cell: str) -> list[str]:
        """Any column may hold text, which a bare CAST reads as 0 and a date function as NULL.

        Text without a digit, such as '' or 'NA', is a missing value. Other text that cannot be
        read stops the query, since the model may well read it.
        """
        reading = column.reading or Reading("number")
        has_digits = f"{cell} GLOB '*[0-9]*'"
        markers = [self.literal(each) for each in reading.missing if re.search("[0-9]", each)]
        if markers and column.has_missing:
            has_digits += f" AND {self.among(cell, markers, negate=True)}"
        number = f"WHEN {cell} = CAST({cell} AS NUMERIC) THEN CAST({cell} AS REAL)"
        if column.kind == "date":
            text = f"replace(replace(upper(trim({cell})), 'UTC', 'Z'), 'GMT', 'Z')"
            return [f"CASE {number} WHEN {has_digits} THEN {text} END", *self._seconds(column)]
        if column.kind == "boolean":
            word = f"lower(trim({cell}))"
            known = (
                f"WHEN {word} IN ('1', '1.0', 'true', 't', 'yes', 'y') THEN 1 "
                f"WHEN {word} IN ('0', '0.0', 'false', 'f', 'no', 'n') THEN 0"
            )
            refusal = self._refusal(column, cell, "boolean")
            return [f"CASE {known} WHEN {has_digits} THEN {refusal} END"]
        if reading.lenient and not (reading.unit or reading.grouped or reading.decimal == ","):
            return [f"CASE {number} END"]
        refusal = self._refusal(column, cell, "plain number")
        return [f"CASE {number}{BREAK}  WHEN {has_digits} THEN {refusal}{BREAK}END"]

    def _seconds(self, column: Column) -> list[str]:
        """Two steps from a number or ISO text, under the column's name, to seconds."""
        name, two = self.name(column.name), "[0-9][0-9]"
        # SQLite takes the zone +02:00, but neither +02 nor +0200.
        zoned = [
            "CASE",
            f"  WHEN {name} GLOB '*:*[+-]{two}' THEN {name} || ':00'",
            f"  WHEN {name} GLOB '*:*[+-]{two}{two}'",
            f"    THEN substr({name}, 1, length({name}) - 2) || ':' || substr({name}, -2)",
            f"  ELSE {name}",
            "END",
        ]
        # strftime rounds to milliseconds, so the fraction of a second is read apart from the rest.
        whole = (
            f"CASE substr({name}, 20, 1) WHEN '.' THEN substr({name}, 1, 19) || "
            f"ltrim(substr({name}, 21), '0123456789') ELSE {name} END"
        )
        fraction = f"CAST(substr(printf('%.9f', '0' || substr({name}, 20)), 3, 6) AS INTEGER)"
        seconds = ["coalesce(CASE"]
        # Where the training file wrote a day as 20240701, a number is not likely to be seconds.
        if not (column.reading and column.reading.date_format.replace("%", "").isalpha()):
            is_seconds = f"typeof({name}) = 'real' AND abs({name}) <= {_LAST_SECOND}"
            seconds.append(f"  WHEN {is_seconds} THEN {name}")
        seconds += [
            f"  WHEN {name} GLOB '{two}{two}-*' THEN (strftime('%s', {whole}) * 1000000",
            f"    + {fraction}) / 1e6",
            f"END, {self._refusal(column, name, 'ISO date or seconds since 1970')})",
        ]
        return [BREAK.join(zoned), BREAK.join(seconds)]

    def _refusal(self, column: Column, cell: str, wanted: str) -> str:
        """A query has no way to raise an error but to make one. That of a bad path quotes it."""
        message = self.literal(f"The column {column.name} holds no {wanted}: ")
        return f"json_extract('0', {message} || {cell})"

    def literal(self, value: Category) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)

    def number(self, value: float) -> str:
        # SQLite does not always read a decimal as its nearest double. It is reliable for digits
        # that lie well inside a double's own interval, away from the ends of the range.
        if 0 < abs(value) < 1e-200:
            return f"({self.number(value * 2.0**600)} * {self.number(2.0**-600)})"
        text = repr(value)
        error = Context().subtract(Decimal(text), Decimal(value))
        return text if abs(float(error)) <= math.ulp(value) / 8 else f"{value:.17e}"

    def for_tests(self, n_tests: int) -> Dialect:
        return _SQLiteAtScale() if n_tests > 1000 else self


class _SQLiteAtScale(SQLite):
    """SQLite compares each constant with all before it, and builds a table for each constant list.

    For a forest that takes minutes and gigabytes. ifnull(value, column) is the value, but does not
    count as a constant.
    """

    def threshold(self, value: float, name: str) -> str:
        return f"ifnull({self.number(value)}, {name})"

    def among(self, name: str, literals: list[str], negate: bool = False) -> str:
        if 2 < len(literals) <= 50:
            literals = [*literals[:-1], f"ifnull({literals[-1]}, {name})"]
        return super().among(name, literals, negate)


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    most_columns = 1600
    read_number = "NULLIF(CAST({0} AS float8), 'NaN')"
    read_text = """NULLIF(CAST({0} AS text) COLLATE "C", '')"""
    read_date = "CAST(EXTRACT(EPOCH FROM {0}) AS float8)"
    timestamp = "to_timestamp(floor({0})) AT TIME ZONE 'UTC'"

    def identity(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def number(self, value: float) -> str:
        return f"{repr(value).removesuffix('.0')}::float8"

    # A result that overflows, or that rounds to 0, is an error here.

    def exp(self, raw: str) -> str:
        finite = f"exp(GREATEST({raw}, -745))"
        return f"CASE WHEN {raw} > 709.782712893384 THEN 'Infinity'::float8 ELSE {finite} END"

    def times(self, name: str, factor: float) -> str:
        return self._unless_tiny(name, abs(factor), super().times(name, factor))

    def divided(self, name: str, divisor: int) -> str:
        return self._unless_tiny(name, 1 / divisor, super().divided(name, divisor))

    def _unless_tiny(self, name: str, factor: float, product: str) -> str:
        if not 0 < factor < 1:
            return product
        least = f"1e{math.ceil(-320 - math.log10(factor))}"  # The least double is 5e-324.
        return f"CASE WHEN abs({name}) < {least} THEN 0 ELSE {product} END"

    def _quoted(self, text: str, quote: str) -> str:
        if quote == "'" and "\\" in text:  # In '...', a setting decides what it means.
            return "E" + super()._quoted(text.replace("\\", "\\\\"), quote)
        return super()._quoted(text, quote)


DIALECTS = {"duckdb": DuckDB(), "sqlite": SQLite(), "postgresql": PostgreSQL()}
