"""A table keeps its reading decisions through subsets, models and model files."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

from clearwood import LogisticRegression, load, save
from clearwood.errors import DataError, DataWarning
from clearwood.table.encode import Source, encode, learn_schema
from clearwood.table.schema import UNSEEN, Schema

TRAINING = """Price;Zip Code;Since;Colour;Grade
1.200,5;01;25/03/2024;red;01
900;02;01/04/2024;Red;02
1.100;10;02/04/2024;red;10
NA;01;03/04/2024;blue;01
"""


@pytest.fixture
def table(read):
    return read(TRAINING)


@pytest.fixture
def model(table, tmp_path):
    save(LogisticRegression().fit(*table.split("grade")), tmp_path / "model.cw")
    return load(tmp_path / "model.cw")


def test_each_column_has_an_account_in_plain_words(table):
    assert table.accounts == {
        "Price": "numbers from 900 to 1200.5, decimal comma, thousands separators, 1 missing",
        "Zip Code": "3 categories ('01', '02', '10')",
        "Since": "dates from 2024-03-25 to 2024-04-03, day first",
        "Colour": "2 categories ('blue', 'red')",
        "Grade": "3 categories ('01', '02', '10')",
    }


def test_a_column_is_found_by_a_loosely_typed_name(table):
    assert table.find(" zip_code") == "Zip Code"
    with pytest.raises(DataError, match="Did you mean 'Colour'"):
        table.find("color")


def test_subsets_keep_their_lines_cells_readings_and_notes(table):
    part = (
        table.take([3, 1, 2]).take(np.array([False, True, True])).drop("since")[["colour", "price"]]
    )
    part = pickle.loads(pickle.dumps(part))
    assert part.frame.rows() == [("red", 900), ("red", 1100)]
    assert part.as_typed.rows() == [("Red", "900"), ("red", "1.100")]
    assert (part.lines.tolist(), part.place([1])) == ([3, 4], "line 4")
    assert part.readings["Price"] == table.readings["Price"]
    assert {note.column for note in part.notes} == {"Colour", "Price"}
    assert table.take([]).shape == (0, 5)
    assert np.asarray(part[["price"]]).tolist() == [[900], [1100]]


def test_a_column_can_be_read_again_as_another_kind(table):
    assert table[1:].retype("grade", "number").target("grade").to_list() == [2, 10, 1]


def test_a_saved_model_reads_one_row_and_its_label_as_in_training(read, table, model):
    later = read(
        "grade;colour;since;zip code;price\n10;RED;02/04/2024;10;1.100\n", schema=model.schema_
    )
    assert later.select(table.names).frame.rows() == [table.frame.row(2)]
    assert model.classes_.tolist() == ["01", "02", "10"]


def test_predict_overrules_what_a_later_file_seemed_to_be(read, table, model):
    later = read("price,zip code,since,colour\n1.100,10,2024-04-02,RED\n")
    assert later.frame.row(0)[:2] == (1.1, 10)
    assert_array_equal(encode(model.schema_, later), encode(model.schema_, table[2:3]))
    assert_array_equal(model.predict_proba(later), model.predict_proba(table[2:3]))


def test_doubts_in_reading_again_become_warnings(read):
    schema = read("a,b\n1,x\n", types={"a": "number"}).schema
    with pytest.warns(DataWarning, match="'oops'"):
        assert np.isnan(encode(schema, read("a,b\noops,x\n"))[0, 0])


def test_a_frame_is_held_to_the_spelling_rules_of_the_training_file(read):
    frame = pd.DataFrame({"a": [" RED", "N/A", "pink"]})
    assert_array_equal(encode(read("a\nblue\nred\n").schema, frame).T, [[1, np.nan, UNSEEN]])
    assert (encode(read("a\nblue\nred\n", exact="a").schema, frame) == UNSEEN).all()


def test_a_model_that_was_fitted_on_a_frame_or_an_array_reads_files(read):
    frame = pd.DataFrame({"code": ["01", "NA"], "size": [1.5, 2.5]})
    later = read("code,size\n01,1.5\nNA,2.5\n")
    for X in (frame, frame.to_numpy()):
        assert LogisticRegression().fit(X, [0, 1]).predict(later).tolist() == [0, 1]


@pytest.mark.parametrize(
    "damage", [{"kind": "x"}, {"decimal": "("}, {"missing": [1]}, {"unit": 5}, {"exact": "no"}]
)
def test_a_damaged_reading_is_refused(model, damage):
    state = model.schema_.state()
    state["columns"][0]["reading"] |= damage
    with pytest.raises(ValueError, match="reading"):
        Schema.restore(state)


def test_scikit_learn_can_split_a_table(read):
    X, y = read("a,y\n" + "left,0\nright,1\n" * 6).split("y")
    assert cross_val_score(LogisticRegression(), X, y, cv=2).tolist() == [1, 1]


def test_a_model_of_arrays_does_not_import_polars():
    code = "import sys, clearwood.base; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("n_columns", [3, 120])
def test_rows_that_are_taken_twice_are_encoded_as_themselves(read, n_columns):
    values = np.arange(6.0 * n_columns).reshape(6, -1) + 0.5
    values[3, 1] = np.nan
    frame = pl.DataFrame(values, nan_to_null=True).with_columns(word=pl.Series(list("ababab")))
    table = read(frame.write_csv()).take([5, 3, 0, 1]).take([1, 2])
    schema, matrix = learn_schema(Source(table))
    np.testing.assert_array_equal(matrix, np.column_stack([values[[3, 0]], [1, 0]]))
    assert [column.has_missing for column in schema.columns[:3]] == [False, True, False]
    np.testing.assert_array_equal(encode(schema, table.select(table.names[::-1])), matrix)
