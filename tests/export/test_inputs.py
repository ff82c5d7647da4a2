"""An export reads the cells of the user's own file as the model does, or says that it cannot."""

import csv
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest

from clearwood import DecisionTreeRegressor, ID3Classifier, LinearRegression, export, read_table
from clearwood.export import engines


def write(path, **columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def fitted_on(path, family=DecisionTreeRegressor, **reading):
    return family().fit(*read_table(path, **reading).split("y"))


@pytest.mark.parametrize("family", [DecisionTreeRegressor, LinearRegression])
def test_the_spellings_that_training_merged_are_merged(engine, tmp_path, family):
    typed = ["North", "North", "north", "NORTH", " North ", "Süd", "Su\u0308d", "SÜD\t"]
    typed += ["N/A", " ?", "  ", *["East"] * 6]
    y = [1] * 5 + [2] * 3 + [3] * 3 + [4] * 6
    model = fitted_on(path := write(tmp_path / "rows.csv", region=typed, y=y), family)
    assert engine.predict(model, pl.DataFrame({"region": typed})) == [pytest.approx(y)]
    assert export.verify(model, path, engine.name, database=engine.database).passed


def test_verify_finds_a_spelling_that_only_predict_mends(engine, tmp_path):
    model = fitted_on(write(tmp_path / "old.csv", region=["North", "East", "East"], y=[1, 2, 2]))
    path = write(tmp_path / "new.csv", region=["North", "nORTH"])
    result = export.verify(model, path, engine.name, database=engine.database)
    assert [tuple(each) for each in result.differences] == [(3, (1,), (2,))]
    assert "'nORTH'" in next(note.message for note in result.notes if note.kind == "new_spellings")


def test_a_number_or_a_date_that_stands_for_a_gap(engine, tmp_path):
    days = ["2024-01-01", "2024-01-02", "2024-01-01", "1900-01-01"]
    path = write(tmp_path / "rows.csv", x=[1, 2, -999, 1], day=days, y=[0, 1, 5, 9])
    model = fitted_on(path, LinearRegression, missing=["-999", "1900-01-01"])
    stored = pl.read_csv(path, try_parse_dates=True).drop("y")
    expected = model.predict(read_table(path, schema=model.schema_))
    assert engine.predict(model, stored) == [pytest.approx(expected, abs=1e-6)]


def on_sqlite(model, *cells):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data (x TEXT)")
        connection.executemany("INSERT INTO data VALUES (?)", zip(cells))
        return [row[-1] for row in connection.execute(export.to_sql(model, dialect="sqlite"))]


@pytest.fixture
def clock(tmp_path):
    """A tree that gives the hour in UTC on one day, and -1 for a missing value."""
    moments = [f"2024-07-01 {hour:02}:00:00" for hour in range(24)]
    return fitted_on(write(tmp_path / "hours.csv", x=[*moments, ""], y=[*range(24), -1]))


def test_sqlite_reads_each_iso_spelling_of_a_moment(clock, tmp_path):
    spellings = [
        *(f"2024-07-01 10:00:00{zone}" for zone in ("", "+00", "Z", " UTC", ".25+00", " +0000")),
        *("2024-07-01T12:00+02", "2024-07-01 15:30:00+0530", "2024-07-01 05:00 -05:00"),
        " 2024-07-01 10:00 ",
    ]
    seconds = ["1719828000", "1719828000.5"]
    assert set(on_sqlite(clock, *spellings, *seconds)) == {10}
    assert on_sqlite(clock, "2024-07-01", "", "NA", None) == [0, -1, -1, -1]
    result = export.verify(clock, write(tmp_path / "new.csv", x=spellings), "sqlite")
    assert result.passed and "rewritten_cells" not in [note.kind for note in result.notes]


@pytest.mark.parametrize("cell", ["01/07/2024", "1 Jul 2024", "10:00", "1719828000000", "2024-7-1"])
def test_sqlite_stops_at_a_date_that_it_cannot_read(clock, cell):
    with pytest.raises(sqlite3.Error, match="The column x holds no ISO date"):
        on_sqlite(clock, cell)


def test_verify_says_which_cells_it_had_to_rewrite_for_sqlite(clock, tmp_path):
    result = export.verify(clock, write(tmp_path / "new.csv", x=["1 Jul 2024 10:00"]), "sqlite")
    assert result.passed and "'1 Jul 2024 10:00' was given to" in result.notes[-1].message
    model = fitted_on(path := write(tmp_path / "prices.csv", x=["5%", "12%"], y=[1, 2]))
    assert "'5%' was given to" in export.verify(model, path, "sqlite").notes[-1].message
    assert '"x": number, with 0.5 for 50%' in export.to_sql(model)


def test_sqlite_stops_at_a_number_that_only_the_model_can_read(tmp_path):
    model = fitted_on(write(tmp_path / "rows.csv", x=["$5", "$1,200", "#DIV/0!"], y=[1, 2, 3]))
    assert on_sqlite(model, "5", " 1200 ", "#DIV/0!", "n/a") == [1, 2, 3, 3]
    with pytest.raises(sqlite3.Error, match=r"x holds no plain number: \$1,200"):
        on_sqlite(model, "$1,200")


def test_sqlite_reads_booleans_as_other_programs_write_them():
    model = DecisionTreeRegressor().fit(pl.DataFrame({"x": [True, False, None]}), [1, 0, -1])
    assert on_sqlite(model, "t", "Yes", "TRUE", "f", "0.0", "NA") == [1, 1, 1, 0, 0, -1]
    with pytest.raises(sqlite3.Error, match="holds no boolean: 2"):
        on_sqlite(model, "2")


def test_duckdb_may_guess_the_types_of_the_training_file(tmp_path):
    member, code = ["Yes", "No", "No", "Yes", "No"], ["01", "01", "20", "20", "20"]
    path = write(tmp_path / "rows.csv", member=member, code=code, y=[1, 2, 3, 4, 3])
    query = export.to_sql(fitted_on(path, types={"code": "category"}))
    with duckdb.connect() as connection:
        types = "{'member': 'BOOLEAN', 'code': 'DOUBLE'}"
        connection.execute(f"CREATE TABLE data AS FROM read_csv(?, types={types})", [str(path)])
        assert [row[-1] for row in connection.execute(query).fetchall()] == [1, 2, 3, 4, 3]


def test_control_characters_in_values_go_by_their_number(database):
    values = ["\x1b[31mred", "abc\u202edef", "a\r\nb\\", "x\n" * 1200 + "y", "plain"]
    rows = pl.DataFrame({"c": values})
    model = ID3Classifier().fit(rows, values)
    assert database.export(model).replace("\n", "").isprintable()
    assert database.predict(model, rows) == [values]


def test_postgresql_verifies_rows_that_are_wider_than_its_pages(postgresql):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(3, 1100)), orient="row")
    model = DecisionTreeRegressor().fit(rows, range(3))
    query = export.to_sql(model, dialect="postgresql")
    assert engines.run_sql(query, rows, "postgresql", postgresql) == [[0, 1, 2]]
