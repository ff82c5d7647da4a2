"""How DuckDB, SQLite and PostgreSQL each spell a value, do arithmetic and tell names apart."""

import math
import re
from decimal import Context, Decimal
from itertools import groupby
from typing import ClassVar

from clearwood._text import shorten
from clearwood.errors import ExportError
from clearwood.table.schema import Category

# Ends a line until the query is finished. A name may hold a real line break, which must not be
# indented, but never this character.
BREAK = "\0"
_UNSPELLABLE = re.compile(r"[\0\ud800-\udfff]")  # NUL, and the halves of a broken character.
TERMS_PER_STEP = 50  # Of one sum. SQLite and DuckDB stop at an expression 1,000 deep.
_MOST_ARGUMENTS = 100  # Of a function, in SQLite.


class Dialect:
    """In a query, text is text, a date is its seconds since 1970 and a missing value is NULL."""

    title: ClassVar[str]
    most_columns: ClassVar[float]
    greatest: ClassVar[str] = "GREATEST"
    least: ClassVar[str] = "LEAST"
    character: ClassVar[str] = "chr"
    timestamp: ClassVar[str]  # Of the whole seconds since 1970 that stand at {0}.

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
    timestamp = "make_timestamp(CAST(floor({0}) AS BIGINT) * 1000000)"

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
    # The cast rounds towards 0, and not every build has floor().
    timestamp = "datetime(CAST({0} AS INTEGER) - ({0} < CAST({0} AS INTEGER)), 'unixepoch')"

    def calendar_part(self, part: str, timestamp: str) -> str:
        code = {"hour": "H", "weekday": "w", "day": "d", "month": "m", "day of year": "j"}[part]
        number = f"CAST(strftime('%{code}', {timestamp}) AS INTEGER)"
        return f"({number} + 6) % 7 + 1" if part == "weekday" else number  # Its Sunday is 0.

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
