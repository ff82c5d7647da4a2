"""Running an export on the real engine, with the columns of a frame whose dates are UTC."""

import math
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from clearwood.errors import ExportError, ParameterError, import_extra
from clearwood.export.dialects import DIALECTS
from clearwood.export.scoring import unused_prefix

_ROWS_PER_RUN = 4096
# A row of PostgreSQL holds 8 kB, and a cell may take 24 bytes before it is stored elsewhere.
_COLUMNS_PER_TABLE = 250


def run_sql(query: str, frame: pl.DataFrame, dialect: str, database: str | None) -> list[list[Any]]:
    """The columns that a query on the table `data` adds to it, in the order of the frame's rows."""
    numbered = frame.with_row_index(unused_prefix("row", frame.columns))
    names = list(map(DIALECTS[dialect].name, numbered.columns))
    if dialect == "postgresql":
        rows = _on_postgresql(query, numbered, names, database)
    else:
        rows = (_on_duckdb if dialect == "duckdb" else _on_sqlite)(query, numbered, names)
    rows.sort(key=lambda row: row[0])
    return [list(column) for column in zip(*(row[len(names) :] for row in rows), strict=True)]


def run_onnx(graph: Any, frame: pl.DataFrame) -> list[list[Any]]:
    """The columns of all the outputs, in order."""
    runtime = import_extra("onnxruntime", "verify")
    session = runtime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    runs = [session.run(None, onnx_inputs(rows)) for rows in frame.iter_slices(_ROWS_PER_RUN)]
    outputs = (np.concatenate(parts).reshape(len(frame), -1) for parts in zip(*runs, strict=True))
    return [column for output in outputs for column in output.T.tolist()]


def onnx_inputs(frame: pl.DataFrame) -> dict[str, Any]:
    inputs = {}
    for column in frame:
        if column.dtype == pl.String:
            cells = column.fill_null("").to_numpy()
        elif column.dtype.is_temporal():
            cells = column.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
        else:
            cells = column.cast(pl.Float64).to_numpy()
        inputs[column.name] = cells.reshape(-1, 1)
    return inputs


@contextmanager
def _blaming(engine: str, errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise ExportError(f"{engine} says: {str(error).strip()[:500]}") from None


def _on_duckdb(query: str, frame: pl.DataFrame, names: list[str]) -> list[Any]:
    duckdb = import_extra("duckdb", "verify")
    with (
        _blaming("DuckDB", duckdb.Error),
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(config={"temp_directory": folder}) as connection,
    ):
        path = Path(folder, "rows.parquet")  # Taking the frame directly would need pyarrow.
        frame.write_parquet(path)
        load = f"CREATE TABLE data AS FROM read_parquet(?) AS rows({', '.join(names)})"
        return connection.execute(load, [str(path)]).execute(query).fetchall()


def _on_sqlite(query: str, frame: pl.DataFrame, names: list[str]) -> list[Any]:
    cells = [each.dt.to_string() if each.dtype.is_temporal() else each for each in frame]
    with _blaming("SQLite", sqlite3.Error), closing(sqlite3.connect(":memory:")) as connection:
        _add_math_functions(connection)
        connection.execute(f"CREATE TABLE data ({', '.join(names)})")
        insert = f"INSERT INTO data VALUES ({', '.join('?' * len(names))})"
        connection.executemany(insert, zip(*cells, strict=True))
        return connection.execute(query).fetchall()


def _add_math_functions(connection: sqlite3.Connection) -> None:
    """Some builds of SQLite have none. The one that the query is meant for may be another."""
    try:
        connection.execute("SELECT exp(0)")
    except sqlite3.OperationalError:
        connection.create_function("exp", 1, math.exp)
        connection.create_function("ln", 1, math.log)


def _on_postgresql(
    query: str, frame: pl.DataFrame, names: list[str], database: str | None
) -> list[Any]:
    if not database:
        raise ParameterError(
            "To run the query on PostgreSQL, name a server: "
            "--database postgresql://user@host/name. The rows go into a temporary table there."
        )
    psycopg = import_extra("psycopg", "verify")
    columns = list(map("{} {}".format, names, map(_postgresql_type, frame.dtypes)))
    with _blaming("PostgreSQL", psycopg.Error), psycopg.connect(database) as connection:
        # Temporary tables come first in the search, whatever else the server calls `data`.
        connection.execute("SET LOCAL jit = off; SET LOCAL search_path = pg_temp")
        tables = []
        for first in range(1, len(names), _COLUMNS_PER_TABLE):
            chosen = [0, *range(first, len(names))[:_COLUMNS_PER_TABLE]]  # 0 is the row's number.
            tables.append(f"columns_from_{first}")
            declared = ", ".join(columns[index] for index in chosen)
            connection.execute(f"CREATE TEMPORARY TABLE {tables[-1]} ({declared}) ON COMMIT DROP")
            with connection.cursor().copy(f"COPY {tables[-1]} FROM STDIN") as copy:
                for row in frame[:, chosen].iter_rows():
                    copy.write_row(row)
        connection.execute(
            f"CREATE TEMPORARY VIEW data AS SELECT * FROM {' NATURAL JOIN '.join(tables)}"
        )
        return connection.execute(query, binary=True).fetchall()


def _postgresql_type(dtype: Any) -> str:
    others = {pl.String: "text", pl.Boolean: "boolean", pl.Datetime: "timestamp", pl.Date: "date"}
    return "bigint" if dtype.is_integer() else others.get(dtype.base_type(), "float8")
