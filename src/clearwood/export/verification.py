"""Running an export on a file's rows, and comparing its answers with those of `predict`."""

import math
import operator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clearwood import zoo
from clearwood._checks import check_choice
from clearwood._files import FilePath
from clearwood._text import counted, quoted
from clearwood.errors import DataError, ParameterError
from clearwood.export.dialects import DIALECTS
from clearwood.export.onnx import to_onnx
from clearwood.export.onnx_dense import onnx_scoring
from clearwood.export.scoring import scoring_of
from clearwood.export.sql import to_sql

if TYPE_CHECKING:
    from clearwood.export.image_verification import ImageVerification
    from clearwood.table import Note, Table

TOLERANCE = 1e-9  # Absolute, or relative for numbers above 1.
_MOST_SHOWN = 20


class Difference(NamedTuple):
    """A line of the file, with what the model and the export give for each answer."""

    line: int
    model: tuple[Any, ...]
    export: tuple[Any, ...]


@dataclass(frozen=True, repr=False)
class Verification:
    """notes: what `read_table` had to mend in the file, and what of that an export does not."""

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
    probabilities: bool = False,
    **reading: Any,
) -> "Verification | ImageVerification":
    """Export a model, run that on a file's rows, and compare each answer with that of `predict`.

    engine: "duckdb", "sqlite", "postgresql" or "onnx".
    database: for PostgreSQL, the connection string of a server that allows a temporary table.
    probabilities: as in `to_sql`. ONNX always has them.
    reading: the options of `read_table`.

    For a model of the zoo, `path` holds images, and the engine must be "onnx".
    """
    if zoo.is_model(model):
        from clearwood.export.image_verification import verify_images

        if engine != "onnx" or database or any(reading.values()):
            raise ParameterError("The zoo is verified on engine='onnx', with no table's options.")
        return verify_images(model, path)
    from clearwood.export.cells import cells_for
    from clearwood.export.engines import run_onnx, run_sql
    from clearwood.table import read_table

    check_choice("engine", engine, (*DIALECTS, "onnx"))
    if database is not None and engine != "postgresql":
        raise ParameterError("--database is for --dialect postgresql. The others need no server.")
    probabilities = probabilities or engine == "onnx"
    answers = (onnx_scoring if engine == "onnx" else scoring_of)(model).answers(probabilities)
    table = read_table(path, schema=replace(model.schema_, target=None), **reading)
    if not len(table):
        raise DataError(f"{path} has no rows to verify the export on.")
    expected = _answers_of(model, table, probabilities)

    cells, notes = cells_for(engine, model.schema_, table)
    if engine == "onnx":
        title, found = "ONNX Runtime", run_onnx(to_onnx(model), cells)
    else:
        query = to_sql(model, dialect=engine, probabilities=probabilities)
        title, found = DIALECTS[engine].title, run_sql(query, cells, engine, database)

    tests = [operator.eq if answer.labels else _close for answer in answers]
    rows = zip(
        table.lines.tolist(), zip(*expected, strict=True), zip(*found, strict=True), strict=True
    )
    differences = [
        Difference(line, ours, theirs)
        for line, ours, theirs in rows
        if ours != theirs and not all(map(operator.call, tests, ours, theirs))
    ]
    return Verification(title, len(table), tuple(differences), tuple(notes))


def _answers_of(model: Any, table: "Table", probabilities: bool) -> list[list[Any]]:
    """The model's own answers, a list for each column that the export adds."""
    blocks = [model.predict(table)]
    if probabilities and model.task == "classification":
        shares = model.predict_proba(table)
        blocks += shares if model.n_outputs_ > 1 else [shares]
    extras = model.extra_forms()
    if list(extras) == ["lower", "upper"] and hasattr(model, "predict_interval"):
        blocks.append(model.predict_interval(table))
    elif extras:
        matrix = model.encode(table)
        blocks += [form.scores(matrix) for form in extras.values()]
    return [column for each in blocks for column in np.reshape(each, (len(table), -1)).T.tolist()]


def _close(ours: float, theirs: float | None) -> bool:
    return theirs is not None and math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
