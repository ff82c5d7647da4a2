"""How each database reads an input column, whatever type the user's table gives it."""

import re
from typing import ClassVar

from clearwood.export.dialects import BREAK, Dialect, DuckDB, PostgreSQL, SQLite
from clearwood.export.inputs import gap_values, holds_text, other_spellings
from clearwood.table.schema import Column, Reading

_LAST_SECOND = 253_402_300_799  # Of the year 9999.


class _Reader:
    dialect: ClassVar[Dialect]
    reads_booleans_as_numbers: ClassVar[bool] = False

    # SQL that reads a column of each kind, which stands at {0}.
    number: ClassVar[str]
    text: ClassVar[str]
    date: ClassVar[str]
    # By way of text, since not every numeric type can be cast to a boolean.
    boolean: ClassVar[str] = (
        "CAST(NULLIF(regexp_replace(lower(CAST({0} AS text)), '[.]0*$|^nan$', ''), '') AS boolean)"
    )

    def steps(self, column: Column, cell: str, is_flag: bool) -> list[str]:
        """The expressions that read `cell`. Each finds the one before under the column's name.

        is_flag: whether the column held only 0 and 1, which may be stored as booleans.
        """
        if column.kind == "text":
            return [self._free_text(column, self.text.format(cell))]
        if holds_text(column):
            return [self._category(column, self.text.format(cell))]
        steps = []
        if is_flag and not self.reads_booleans_as_numbers:
            text, cell = f"CAST({cell} AS text)", self.dialect.name(column.name)
            whens = "WHEN 'true' THEN '1' WHEN 'false' THEN '0'"
            steps.append(f"CASE lower({text}) {whens} ELSE {text} END")
        steps += self._typed(column, cell)
        for value in gap_values(column):
            steps[-1] = f"NULLIF({steps[-1]}, {self.dialect.number(value)})"
        return steps

    def _typed(self, column: Column, cell: str) -> list[str]:
        by_kind = {"date": self.date, "boolean": self.boolean}
        return [by_kind.get(column.kind, self.number).format(cell)]

    def _free_text(self, column: Column, text: str) -> str:
        gaps = ", ".join(map(self.dialect.literal, other_spellings(column)))
        return f"CASE WHEN trim({text}) NOT IN ({gaps}) THEN {text} END" if gaps else text

    def _category(self, column: Column, text: str) -> str:
        spellings, literal = other_spellings(column), self.dialect.literal
        is_exact = column.reading is not None and column.reading.exact
        # In a file with a space after each comma, every category has a second spelling.
        if not is_exact and any(typed.strip(" ") != typed for typed in spellings):
            text = f"NULLIF(trim({text}, ' '), '')"
            spellings = {typed.strip(" "): meant for typed, meant in spellings.items()}
        whens = [
            f"  WHEN {literal(typed)} THEN {'NULL' if meant is None else literal(meant)}"
            for typed, meant in spellings.items()
            if typed not in ("", meant) and "\0" not in typed  # SQL cannot spell a NUL.
        ]
        return BREAK.join([f"CASE {text}", *whens, f"  ELSE {text}", "END"]) if whens else text


class _DuckDBReader(_Reader):
    dialect, reads_booleans_as_numbers = DuckDB(), True
    number = "NULLIF(CAST({0} AS DOUBLE), 'NaN')"
    text = """NULLIF(CAST({0} AS VARCHAR) COLLATE "binary", '')"""
    date = "epoch_us({0}) / 1e6"


class _PostgreSQLReader(_Reader):
    dialect = PostgreSQL()
    number = "NULLIF(CAST({0} AS float8), 'NaN')"
    text = """NULLIF(CAST({0} AS text) COLLATE "C", '')"""
    date = "CAST(EXTRACT(EPOCH FROM {0}) AS float8)"


class _SQLiteReader(_Reader):
    dialect = SQLite()
    text = "NULLIF(CAST({0} AS TEXT), '') COLLATE BINARY"

    def _typed(self, column: Column, cell: str) -> list[str]:
        """Any column may hold text, which a bare CAST reads as 0 and a date function as NULL.

        Text without a digit, such as '' or 'NA', is a missing value. Other text that cannot be
        read stops the query, since the model may well read it.
        """
        reading = column.reading or Reading("number")
        has_digits = f"{cell} GLOB '*[0-9]*'"
        markers = [
            self.dialect.literal(each) for each in reading.missing if re.search("[0-9]", each)
        ]
        if markers and column.has_missing:
            has_digits += f" AND {self.dialect.among(cell, markers, negate=True)}"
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
        """Two steps from a number or ISO text to seconds."""
        name, two = self.dialect.name(column.name), "[0-9][0-9]"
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
        message = self.dialect.literal(f"The column {column.name} holds no {wanted}: ")
        return f"json_extract('0', {message} || {cell})"


READERS = {
    reader.dialect.title: reader
    for reader in (_DuckDBReader(), _PostgreSQLReader(), _SQLiteReader())
}
