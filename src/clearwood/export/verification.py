"""Running an export on a file's rows, and comparing its answers with those of `predict`."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clearwood._checks import check_choice
from clearwood._files import FilePath
from clearwood._text import counted, quoted
from clearwood.errors import DataError, ParameterError
from clearwood.export.dialects import DIALECTS
from clearwood.export.onnx import to_onnx
from clearwood.export.scoring import scoring_of
from clearwood.export.sql import to_sql

if TYPE_CHECKING:
    from clearwood.table import Note

TOLERANCE = 1e-9  # Absolute, or relative for numbers above 1.
_MOST_SHOWN = 20


class Difference(NamedTuple):
    """A line of the file, with what the model and the export give for each output."""

    line: int
    model: tuple[Any, ...]
    export: tuple[Any, ...]


@dataclass(frozen=True, repr=False)
class Verification:
    """notes: what `read_table` had to mend in the file, which an export does not do."""

    engine: str
    n_rows: int
    differences: tuple[Difference, ...]
    notes: tuple["Note", ...]

    @property
    def passed(self) -> bool:
        return not self.differences

    def __repr__(self) -> str:
        rows = counted(self.n_rows, "row")
        if self.passed:
            return f"On {self.engine}, the export agrees with the model on all {rows}."
        count = len(self.differences)
        lines = [f"On {self.engine}, the export differs from the model on {count:,} of {rows}:"]
        lines += [
            f"  line {each.line}: the model gives {quoted(each.model)}, "
            f"the export {quoted(each.export)}"
            for each in self.differences[:_MOST_SHOWN]
        ]
        return "\n".join(lines + [f"  and {count - _MOST_SHOWN:,} more"] * (count > _MOST_SHOWN))


def verify(
    model: Any,
    path: FilePath,
    engine: str = "duckdb",
    *,
    database: str | None = None,
    **reading: Any,
) -> Verification:
    """Export a model, run that on a file's rows, and compare each answer with that of `predict`.

    engine: "duckdb", "sqlite", "postgresql" or "onnx".
    database: for PostgreSQL, the connection string of a server that allows a temporary table.
    reading: the options of `read_table`.
    """
    import polars as pl

    from clearwood.export.engines import run_onnx, run_sql
    from clearwood.table import read_table

    check_choice("engine", engine, (*DIALECTS, "onnx"))
    if database is not None and engine != "postgresql":
        raise ParameterError("--database is for --dialect postgresql. The others need no server.")
    is_classifier, schema = bool(scoring_of(model).outputs[0].labels), model.schema_
    table = read_table(path, schema=replace(schema, target=None), **reading)
    if not len(table):
        raise DataError(f"{path} has no rows to verify the export on.")
    expected = model.predict(table).reshape(len(table), -1).tolist()

    names = schema.names if schema.named else table.names
    cells = []
    for column, name in zip(schema.columns, names, strict=True):
        values = table.frame[name].alias(column.name)
        # A column that was empty in training is taken as numbers, and anything else in it as gaps.
        is_blank = column.is_empty and not values.dtype.is_numeric()
        cells.append(pl.Series(column.name, np.full(len(table), np.nan)) if is_blank else values)
    if engine == "onnx":
        title, answers = "ONNX Runtime", run_onnx(to_onnx(model), pl.DataFrame(cells))
    else:
        query, title = to_sql(model, dialect=engine), DIALECTS[engine].title
        answers = run_sql(query, pl.DataFrame(cells), engine, database)

    rows = zip(table.lines.tolist(), map(tuple, expected), zip(*answers, strict=True), strict=True)
    differences = [
        Difference(line, ours, theirs)
        for line, ours, theirs in rows
        if ours != theirs and (is_classifier or not all(map(_close, ours, theirs)))
    ]
    notes = [note for note in table.notes if note.column is None or note.column in names]
    return Verification(title, len(table), tuple(differences), tuple(notes))


def _close(ours: float, theirs: float | None) -> bool:
    return theirs is not None and math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
