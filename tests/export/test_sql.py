"""The query on tables as people declare them, and at each database's limits."""

import sqlite3
from contextlib import closing
from datetime import date, datetime

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest

from clearwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    LinearRegression,
    RandomForestClassifier,
    RandomForestRegressor,
)
from clearwood.errors import ExportError, ParameterError
from clearwood.export import cases, to_sql


@pytest.fixture
def connection(database):
    """Nothing is committed, so each test finds an empty database."""
    connect = {"duckdb": duckdb, "sqlite": sqlite3, "postgresql": psycopg}[database.name].connect
    with closing(connect(database.database or ":memory:")) as connection:
        yield connection


@pytest.fixture
def answers(database, connection):
    """answers(model, declaration, *cells): the predictions for a table of one column, x."""

    def run(model, declaration, *cells):
        connection.execute(f"CREATE TABLE data (x {declaration})")
        connection.execute(f"INSERT INTO data VALUES {', '.join(f'({cell})' for cell in cells)}")
        return [row[-1] for row in connection.execute(database.export(model)).fetchall()]

    return run


def tree_on(values, y):
    return DecisionTreeRegressor().fit(pl.DataFrame({"x": values}), y)


@pytest.mark.parametrize("family", [DecisionTreeClassifier, RandomForestClassifier])
@pytest.mark.parametrize("table", ["my order", "inputs", "step_1"])
def test_it_returns_the_tables_own_columns_and_rows_then_the_prediction(
    database, connection, family, table
):
    model = family(random_state=0).fit(pl.DataFrame({"x": [1, 2, 8, 9] * 5}), [*"aabb"] * 5)
    connection.execute(f'CREATE TABLE "{table}" (note text, x integer, score_0 text)')
    connection.execute(
        f"""INSERT INTO "{table}" VALUES ('p', 9, ''), (NULL, 1, 'q'), ('p', 9, '')"""
    )
    connection.execute(f"CREATE VIEW scored AS {to_sql(model, table, database.name)}")
    cursor = connection.execute("SELECT * FROM scored")
    assert [column[0] for column in cursor.description] == ["note", "x", "score_0", "prediction"]
    assert cursor.fetchall() == [("p", 9, "", "b"), (None, 1, "q", "a"), ("p", 9, "", "b")]


def test_several_outputs_are_named_after_their_targets_and_a_dot_names_a_schema(
    database, connection
):
    model = tree_on([1, 2], pl.DataFrame({"net price": [3, 4], "tax": [5, 6]}))
    connection.execute("CREATE TABLE sales AS SELECT 2 AS x")
    table = "public.sales" if database.name == "postgresql" else "main.sales"
    cursor = connection.execute(to_sql(model, table, database.name))
    assert [each[0] for each in cursor.description][1:] == [
        "prediction_net price",
        "prediction_tax",
    ]
    assert cursor.fetchall() == [(2, 4, 6)]


def test_a_column_that_the_table_lacks_is_an_error_and_not_a_string(database, connection):
    connection.execute("CREATE TABLE data AS SELECT 1 AS other")
    with pytest.raises((duckdb.Error, sqlite3.Error, psycopg.Error), match=r"\bx\b"):
        connection.execute(database.export(tree_on([1, 2], [0, 1])))


@pytest.mark.parametrize("declaration", ["integer", "real", "decimal(9, 2)", "text"])
def test_numbers_in_any_type_of_column(answers, declaration):
    model = LinearRegression().fit(pl.DataFrame({"x": [0, 3, 6, None]}), [0, 1, 2, 1])
    assert answers(model, declaration, "'1'", "'10'", "NULL") == pytest.approx([1 / 3, 10 / 3, 1])


def test_nan_is_missing_though_databases_sort_it_above_all_numbers(answers):
    model = tree_on([1.0, 2, 8, None], [0, 1, 6, 1])
    assert answers(model, "double precision", "'NaN'") == [1]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_sqlites_import_leaves_an_empty_string_in_a_column_of_numbers(answers):
    assert answers(tree_on([1, 8, None], [0, 6, 6]), "real", "''", "'1'") == [6, 0]


def test_a_collation_that_ignores_case_does_not_merge_categories(database, connection, answers):
    if database.name == "postgresql":
        connection.execute(
            "CREATE COLLATION nocase (provider=icu, locale='und-u-ks-level2', deterministic=false)"
        )
    letters = [*"aAbBcCdDeEfF"]
    with pytest.warns(UserWarning, match="different categories"):
        model = tree_on(letters * 2, ([0, 5] * 5 + [0, 6]) * 2)
    cells = map(repr, letters)
    assert answers(model, "text COLLATE nocase", *cells) == [0, 5] * 5 + [0, 6]


@pytest.mark.parametrize(
    "declaration", ["smallint", "integer", "bigint", "numeric(3, 2)", "real", "text", "boolean"]
)
def test_booleans_in_any_type_of_column(answers, declaration):
    model = tree_on([True, False, None], [1, 2, 3])
    assert answers(model, declaration, "'1'", "'0'", "NULL") == [1, 2, 3]


@pytest.mark.parametrize("declaration", ["boolean", "smallint"])
def test_numbers_that_were_0_and_1_may_be_booleans(answers, declaration):
    cells = ("'true'", "'false'") if declaration == "boolean" else (1, 0)
    assert answers(tree_on([1, 0, None], [1, 2, 3]), declaration, *cells, "NULL") == [1, 2, 3]


def test_a_day_is_its_midnight(answers):
    model = tree_on([date(2024, 1, day) for day in (1, 3)], [0, 1])
    assert answers(model, "date", "'2024-01-02'", "'2024-01-03'") == [0, 1]


def test_time_zones_of_values_and_of_the_connection(database, connection):
    if database.name != "sqlite":
        connection.execute("SET TimeZone = 'Asia/Shanghai'")
    model = tree_on([datetime(2024, 1, 1, hour) for hour in (11, 13)], [0, 1])
    connection.execute("CREATE TABLE data (x timestamptz)")
    connection.execute("INSERT INTO data VALUES ('2024-01-01 14:00:00+02:00')")
    connection.execute("INSERT INTO data VALUES ('2024-01-01T07:00:00.5-05:00')")
    query = f"SELECT prediction FROM ({database.export(model)}) AS scored"
    assert connection.execute(query).fetchall() == [(0,), (1,)]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_backslash_means_itself_whatever_the_server_is_set_to(connection, answers):
    connection.execute("SET standard_conforming_strings = off")
    assert answers(tree_on(["a\\", "b", "b"], [1, 0, 0]), "text", "'a' || chr(92)") == [1]


@pytest.mark.parametrize(
    ("names", "refusing"),
    [
        (["age", "AGE"], ["duckdb", "sqlite"]),
        (["age", "Prediction"], ["duckdb", "sqlite"]),
        (["é", "É"], []),
        (["长" * 21 + "甲", "长" * 21 + "乙"], ["postgresql"]),
        (["a" + "长" * 40, "b" + "长" * 40], []),
        (["a", "b\0"], ["duckdb", "sqlite", "postgresql"]),
    ],
)
def test_names_that_a_database_would_confuse_are_refused_there_only(database, names, refusing):
    rows = pl.DataFrame(dict(zip(names, [[0, 0, 1, 1], [0, 1, 0, 1]], strict=True)))
    model = DecisionTreeRegressor().fit(rows, [1, 2, 4, 8])
    if database.name in refusing:
        with pytest.raises(ExportError, match=r"cannot (tell|spell)"):
            database.export(model)
    else:
        database.check(model, rows)


@pytest.mark.parametrize(
    ("database", "most"), [("sqlite", 2000), ("postgresql", 1600)], indirect=["database"]
)
def test_the_widest_table_runs_and_a_wider_one_is_refused(database, most):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(4, most)), orient="row")
    widest = rows[:, : most - 2]
    model = LinearRegression(alpha=1).fit(widest, range(4))
    database.check(model, widest)
    with pytest.raises(ExportError, match=f"allows {most:,}"):
        database.export(RandomForestRegressor(n_estimators=1).fit(rows, range(4)))


def test_a_small_tree_reads_like_one_and_lists_the_spellings_that_it_expects():
    rows = pl.DataFrame({"size": [1, 1, 9, 9, 9], "colour": ["red", "it's", "red", "red", "it's"]})
    query = to_sql(DecisionTreeClassifier().fit(rows, ["no", "no", "yes", "yes", "no"]))
    assert """--   "colour": text, one of 'it''s', 'red'\n""" in query
    assert """WHEN "size" <= 5e0 THEN 'no'\n    WHEN "colour" = 'it''s' THEN 'no'\n""" in query


def test_a_model_too_large_for_any_database_is_refused(monkeypatch):
    monkeypatch.setattr(cases, "MOST_TESTS", 2)
    assert to_sql(tree_on([1, 2, 3], [1, 2, 3])).count("WHEN") == 2
    with pytest.raises(ExportError, match="ONNX"):
        to_sql(tree_on([1, 2, 3, 4], [1, 2, 3, 4]))


def test_bad_settings_are_named():
    with pytest.raises(ParameterError, match="'postgresql'"):
        to_sql(tree_on([1, 2], [0, 1]), dialect="postgres")
    with pytest.raises(ExportError, match="empty name"):
        to_sql(tree_on([1, 2], [0, 1]), table="")
