"""Running an export on the real engine, with the columns of a typed frame."""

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
    """The columns of `prediction`."""
    runtime = import_extra("onnxruntime", "verify")
    session = runtime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    parts = [
        session.run(["prediction"], onnx_inputs(rows))[0].reshape(len(rows), -1)
        for rows in frame.iter_slices(_ROWS_PER_RUN)
    ]
    return np.concatenate(parts).T.tolist()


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
        connection.execute(f"CREATE TABLE data ({', '.join(names)})")
        insert = f"INSERT INTO data VALUES ({', '.join('?' * len(names))})"
        connection.executemany(insert, zip(*cells, strict=True))
        return connection.execute(query).fetchall()


def _on_postgresql(
    query: str, frame: pl.DataFrame, names: list[str], database: str | None
) -> list[Any]:
    if not database:
        raise ParameterError(
            "To run the query on PostgreSQL, name a server: "
            "--database postgresql://user@host/name. The rows go into a temporary table there."
        )
    psycopg = import_extra("psycopg", "verify")
    types = {pl.String: "text", pl.Boolean: "boolean", pl.Datetime: "timestamp", pl.Date: "date"}
    columns = [
        f"{name} {'bigint' if dtype.is_integer() else types.get(dtype.base_type(), 'float8')}"
        for name, dtype in zip(names, frame.dtypes, strict=True)
    ]
    with _blaming("PostgreSQL", psycopg.Error), psycopg.connect(database) as connection:
        # Temporary tables come first in the search, whatever else the server calls `data`.
        connection.execute("SET LOCAL jit = off; SET LOCAL search_path = pg_temp")
        connection.execute(f"CREATE TEMPORARY TABLE data ({', '.join(columns)}) ON COMMIT DROP")
        with connection.cursor().copy("COPY data FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)
        return connection.execute(query, binary=True).fetchall()
