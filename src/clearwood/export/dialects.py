"""How DuckDB, SQLite and PostgreSQL each spell a value, read a column and tell names apart."""

import math
import re
from decimal import Context, Decimal
from typing import ClassVar

from clearwood._text import shorten
from clearwood.errors import ExportError
from clearwood.export.scoring import holds_text
from clearwood.table.schema import Category, Column

# Ends a line until the query is finished. A name or category may hold a real line break, which
# must not be indented, but never this character.
BREAK = "\0"
_UNSPELLABLE = re.compile(r"[\0\ud800-\udfff]")  # NUL, and the halves of a broken character.
TERMS_PER_STEP = 50  # Of one sum. SQLite and DuckDB stop at an expression 1,000 deep.


class Dialect:
    """In a query, text is text, a date is its seconds since 1970 and a missing value is NULL."""

    title: ClassVar[str]
    most_columns: ClassVar[float]
    greatest: ClassVar[str] = "GREATEST"

    # SQL that reads a column of each kind, which stands at {0}.
    read_number: ClassVar[str]
    read_text: ClassVar[str]
    read_date: ClassVar[str]
    read_boolean: ClassVar[str] = "CAST({0} AS BOOLEAN)"

    def read(self, column: Column, source: str) -> str:
        by_kind = {"date": self.read_date, "boolean": self.read_boolean}
        other = self.read_text if holds_text(column) else self.read_number
        return by_kind.get(column.kind, other).format(f"{source}.{self.name(column.name)}")

    def name(self, name: str) -> str:
        if not name:
            raise ExportError(f"{self.title} cannot take a column or table with an empty name.")
        return self._quoted(name, '"')

    def identity(self, name: str) -> bytes:
        """What the database keeps of a name when it looks for it: here, all but ASCII case."""
        return name.encode().lower()

    def literal(self, value: Category) -> str:
        if isinstance(value, str):
            return self._quoted(value, "'")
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

    def among(self, name: str, literals: list[str], negate: bool) -> str:
        if len(literals) == 1:
            return f"{name} {'<>' if negate else '='} {literals[0]}"
        return f"{name} {'NOT IN' if negate else 'IN'} ({', '.join(literals)})"

    def exp(self, raw: str) -> str:
        return f"exp({raw})"

    def _quoted(self, text: str, quote: str) -> str:
        if found := _UNSPELLABLE.search(text):
            raise ExportError(f"SQL cannot spell {found[0]!r} in {shorten(text)}. Remove it.")
        return quote + text.replace(quote, 2 * quote) + quote


class DuckDB(Dialect):
    title = "DuckDB"
    most_columns = math.inf
    read_number = "NULLIF(CAST({0} AS DOUBLE), 'NaN')"
    read_text = """NULLIF(CAST({0} AS VARCHAR) COLLATE "binary", '')"""
    read_date = "epoch_us({0}) / 1e6"

    def trees_per_step(self, n_trees: int) -> int:
        # The planner goes through a term again for each + after it. Steps add to the depth too.
        return max(6, n_trees // 100)

    def number(self, value: float) -> str:
        # Without an exponent it would be a DECIMAL, which is rounded again on its way to a double.
        text = repr(value)
        return text if "e" in text else f"{text.removesuffix('.0')}e0"

    def among(self, name: str, literals: list[str], negate: bool) -> str:
        if len(literals) < 5:
            return super().among(name, literals, negate)
        # A longer IN (...) is planned as a join, which every row has to pass through.
        return f"{'NOT ' * negate}list_contains([{', '.join(literals)}], {name})"


class SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    greatest = "max"
    # Any column may hold text, and a bare CAST reads '' or 'NaN' as 0.
    read_number = "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END"
    read_text = "NULLIF(CAST({0} AS TEXT), '') COLLATE BINARY"
    # strftime rounds to milliseconds, so the fraction of a second is read apart from the rest.
    read_date = (
        "CASE WHEN typeof({0}) <> 'text' THEN {0} ELSE ("
        "strftime('%s', substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789')) * 1000000"
        " + CAST(substr(printf('%.9f', '0' || substr({0}, 20)), 3, 6) AS INTEGER)) / 1e6 END"
    )
    read_boolean = "CASE WHEN {0} <> '' THEN lower({0}) IN ('1', '1.0', 'true') END"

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

    def among(self, name: str, literals: list[str], negate: bool) -> str:
        if 2 < len(literals) <= 50:
            literals = [*literals[:-1], f"ifnull({literals[-1]}, {name})"]
        return super().among(name, literals, negate)


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    most_columns = 1600
    read_number = "NULLIF(CAST({0} AS float8), 'NaN')"
    read_text = """NULLIF(CAST({0} AS text) COLLATE "C", '')"""
    read_date = "CAST(EXTRACT(EPOCH FROM {0}) AS float8)"

    def identity(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def literal(self, value: Category) -> str:
        if isinstance(value, str) and "\\" in value:  # In '...', a setting decides what it means.
            return "E" + super().literal(value.replace("\\", "\\\\"))
        return super().literal(value)

    def number(self, value: float) -> str:
        return f"{repr(value).removesuffix('.0')}::float8"

    def exp(self, raw: str) -> str:
        return f"exp(GREATEST({raw}, -745))"  # A result that rounds to 0 is an error here.


DIALECTS = {"duckdb": DuckDB(), "sqlite": SQLite(), "postgresql": PostgreSQL()}
