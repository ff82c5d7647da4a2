import polars as pl
import psycopg
import pytest

from clearwood import DecisionTreeClassifier, LinearRegression, export, read_table
from clearwood.errors import DataError, ExportError, ParameterError
from clearwood.export import verification

ROWS = """Size;Colour;Picked;Washed;Notes;Ripe
1,5;red;25/03/2024;true;;yes
2,5;Red ;26/03/2024;false;;no
;green;01/03/2024;;;yes
9;;;true;;no
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "fruit.csv").write_text(ROWS)
    return tmp_path / "fruit.csv"


def test_a_file_is_read_as_in_training_and_what_was_mended_is_noted(engine, path):
    X, y = read_table(path).split("ripe")
    models = DecisionTreeClassifier().fit(X, y), LinearRegression().fit(X, [1, 2, 4, 8])
    path.write_text(ROWS + "3;pink;02/04/2024;false;bruised;to do\n")
    for model in models:
        result = export.verify(model, path, engine.name, database=engine.database)
        assert result.passed and result.n_rows == 5 and "all 5 rows" in repr(result)
        assert "merged_spellings" in [note.kind for note in result.notes]


def test_a_model_of_an_array_takes_columns_by_position(engine, path):
    model = LinearRegression().fit([[1, "a"], [2, "b"], [4, "a"]], [1, 5, 2])
    path.write_text("size,letter\n3,b\n1,a\n")
    assert export.verify(model, path, engine.name, database=engine.database).passed


@pytest.mark.parametrize(("error", "lines"), [(1e-11, []), (1e-8, [3, 4])])
def test_rows_that_differ_are_reported_by_their_line(path, monkeypatch, error, lines):
    rows = pl.DataFrame({"x": [0, 1, 2]})
    model, other = (LinearRegression().fit(rows, rows["x"] * slope) for slope in (1, 1 + error))
    monkeypatch.setattr(verification, "to_onnx", lambda _: export.to_onnx(other))
    rows.write_csv(path)
    result = export.verify(model, path, "onnx")
    assert [each.line for each in result.differences] == lines
    assert result.passed == (not lines)


def test_postgresql_needs_a_server_and_leaves_its_tables_alone(postgresql, path):
    model = DecisionTreeClassifier().fit(*read_table(path).split("ripe"))
    with pytest.raises(ParameterError, match="--database"):
        export.verify(model, path, "postgresql")
    with pytest.raises(ExportError, match=r"PostgreSQL says.*absent"):
        export.verify(model, path, "postgresql", database=f"{postgresql} dbname=absent")
    with psycopg.connect(postgresql, autocommit=True) as connection:
        connection.execute("CREATE TABLE data AS SELECT 7 AS own")
        try:
            assert export.verify(model, path, "postgresql", database=postgresql).passed
            assert connection.execute("SELECT * FROM data").fetchall() == [(7,)]
        finally:
            connection.execute("DROP TABLE data")


@pytest.mark.parametrize(("text", "reason"), [("x\n", "no rows"), ("other\n1\n", "lacks")])
def test_a_file_that_cannot_verify_anything_is_refused(path, text, reason):
    path.write_text(text)
    with pytest.raises(DataError, match=reason):
        export.verify(LinearRegression().fit(pl.DataFrame({"x": [0, 1]}), [0, 1]), path)
