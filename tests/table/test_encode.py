"""Arrays, lists of rows and frames of every make give the same matrix."""

import json
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from clearwood.errors import CellTypeError, DataError, DataWarning, ParameterError
from clearwood.table.encode import Source, encode, learn_schema
from clearwood.table.schema import UNSEEN, Schema

NAN = np.nan
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "Arrow": pa.table,
}
CONTAINERS = {
    **FRAMES,
    "rows": lambda columns: list(zip(*columns.values(), strict=True)),
    "array": lambda columns: np.array(list(columns.values()), dtype=object).T,
}
containers = pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
frames = pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)


def learn(X, *arguments):
    return learn_schema(Source(X), *arguments)


@containers
def test_every_kind_of_column_with_gaps_gives_one_matrix(make):
    X = make(
        {
            "real": [0.1, None, 2.5],
            "whole": [20240104, 20240105, None],
            "word": ["red", None, "blue"],
            "blank": ["a", "", "a"],
            "flag": [None, True, False],
            "day": [date(1970, 1, 2), None, date(1969, 12, 31)],
            "moment": [datetime(1970, 1, 1, 0, 0, 1), None, datetime(1970, 1, 1)],
            "nothing": [None, None, None],
        }
    )
    schema, matrix = learn(X)
    expected = [
        [0.1, 20240104, 1, 0, NAN, 86400, 1, NAN],
        [NAN, 20240105, NAN, NAN, 1, NAN, NAN, NAN],
        [2.5, NAN, 0, 0, 0, -86400, 0, NAN],
    ]
    assert_array_equal(matrix, expected)
    assert matrix.flags.c_contiguous
    kinds = "number number category category boolean date date number"
    assert [column.kind for column in schema.columns] == kinds.split()
    assert Schema.restore(json.loads(json.dumps(schema.state()))) == schema
    assert_array_equal(encode(schema, X), expected)


@containers
def test_categories_are_matched_by_value_and_new_ones_are_unseen(make):
    schema, _ = learn(make({"colour": ["blue", "green", "red"], "size": [1, 2, 3]}))
    later = make({"colour": ["red", "pink", None], "size": [None, None, None]})
    assert_array_equal(encode(schema, later), [[2, NAN], [UNSEEN, NAN], [NAN, NAN]])


@pytest.mark.parametrize(
    "later",
    [
        pd.DataFrame({"colour": pd.Categorical(["red"], ["red", "unused"])}),
        pl.DataFrame({"colour": ["red"]}, schema={"colour": pl.Categorical}),
        pl.DataFrame({"colour": ["red"]}, schema={"colour": pl.Enum(["x", "red"])}),
        pa.table({"colour": pa.array(["red"]).dictionary_encode()}),
        np.array([["red"]]),
    ],
)
def test_a_frames_own_codes_play_no_part(later):
    schema, _ = learn(pd.DataFrame({"colour": pd.Categorical(["red", "green", "blue"])}))
    assert encode(schema, later).item() == 2


@frames
def test_columns_are_matched_by_name(make):
    schema, matrix = learn(make({"a": [0, 1], "Body Mass": [1, 0]}))
    assert_array_equal(
        encode(schema, make({"more": [5, 5], "body_mass": [1, 0], "a": [0, 1]})), matrix
    )
    with pytest.raises(DataError, match=r"'Body Mass'\. Did you mean 'body_mas'"):
        encode(schema, make({"a": [0], "body_mas": [1]}))


def test_names_that_differ_only_in_case_are_never_confused():
    schema, _ = learn(pd.DataFrame({"a": [0], "A": [1]}))
    assert_array_equal(encode(schema, pd.DataFrame({"A": [1], "a": [0]})), [[0, 1]])
    with pytest.raises(DataError, match="lacks"):
        encode(schema, pd.DataFrame({"a": [0]}))


@containers
def test_another_spelling_of_a_category_is_never_silent(make):
    schema, _ = learn(make({"colour": ["blue", "red"]}))
    with pytest.warns(DataWarning, match="' RED' as 'red'"):
        assert encode(schema, make({"colour": [" RED"]})).item() == 1
    with pytest.warns(DataWarning, match="both 'red' and 'red '"):
        schema, matrix = learn(make({"colour": ["red", "red "]}))
    assert matrix.tolist() == [[0], [1]]


@containers
def test_a_column_that_was_empty_in_training_may_hold_anything_later(make):
    schema, _ = learn(make({"a": [None, "x"]}), None, np.array([0]))
    assert np.isnan(encode(schema, make({"a": ["x", "y"]}))).all()


@containers
@pytest.mark.parametrize(
    ("training", "later"), [([1.5], ["1.5"]), (["1"], [1]), ([date(2024, 1, 1)], [5.0])]
)
def test_a_change_of_type_is_an_error(make, training, later):
    schema, _ = learn(make({"a": training}))
    with pytest.raises(DataError, match="in training, but row 0"):
        encode(schema, make({"a": later}))


@containers
def test_infinity_is_an_error_that_names_the_row(make):
    schema, _ = learn(make({"a": [1.5]}))
    for use in (learn, lambda X: encode(schema, X)):
        with pytest.raises(DataError, match="infinity in row 1"):
            use(make({"a": [1.5, np.inf]}))


def test_a_float_array_is_checked_but_not_copied():
    X = np.array([[1.0, NAN], [2.0, NAN]])
    schema, _ = learn(X)
    assert encode(schema, X) is X
    assert [(c.has_missing, c.is_empty) for c in schema.columns] == [(False, False), (True, True)]
    assert encode(schema, X.astype(np.float32)[:, ::-1]).dtype == np.float64
    with pytest.raises(DataError, match="infinity"):
        encode(schema, np.array([[1, -np.inf]]))
    with pytest.raises(DataError, match="X has 1 features"):
        encode(schema, X[:, :1])


@pytest.mark.parametrize("marks", [["zip"], [0], [True, False]])
def test_numbers_can_be_marked_as_categories(marks):
    schema, matrix = learn(pd.DataFrame({"zip": [30.0, NAN, 10.0], "b": [1, 2, 3]}), marks)
    assert schema.columns[0].categories == (10, 30)
    assert_array_equal(matrix[:, 0], [1, NAN, 0])
    assert_array_equal(encode(schema, np.array([[30, 1], [20, 1]]))[:, 0], [1, UNSEEN])


def test_a_time_zone_does_not_move_a_moment():
    moment = pd.Timestamp("1970-01-01 08:00:05", tz="Asia/Shanghai")
    frame = pd.DataFrame({"a": [moment]})
    for X in (frame, pa.table(frame), pl.from_pandas(frame), [[moment.to_pydatetime()]]):
        assert learn(X)[1].item() == 5


@pytest.mark.parametrize(
    ("X", "marks", "error", "message"),
    [
        ([], None, DataError, "empty"),
        (pd.DataFrame({"a": []}), None, DataError, "empty"),
        ([[1, 2], [3]], None, DataError, "unequal"),
        ([1, 2], None, DataError, "Reshape"),
        ("data.csv", None, DataError, "read_table"),
        ([[1], ["1"]], None, DataError, "mixed"),
        ([[{}]], None, CellTypeError, "row 0"),
        (pl.DataFrame({"a": [[1]]}), None, CellTypeError, "lists"),
        (pl.LazyFrame({"a": [1]}), None, DataError, "lazy"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, DataError, "two columns"),
        (pd.DataFrame({"zip": [1]}), ["zap"], ParameterError, "Did you mean 'zip'"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(X, marks, error, message):
    with pytest.raises(error, match=message):
        learn(X, marks)


def test_the_schema_keeps_what_each_spelling_in_the_file_was_read_as(column):
    table = column(["North", " north", "NORTH", "North", " ?", "South", "west", "West"])
    (stored,) = learn(table.select("x").take([0, 5]))[0].columns
    assert dict(stored.spellings) == {" north": "North", "NORTH": "North", " ?": None}
    state = json.loads(json.dumps(Schema((stored,), named=True).state()))
    assert Schema.restore(state).columns[0].spellings == stored.spellings
    state["columns"][0]["spellings"] = [["east", "East"]]
    with pytest.raises(ValueError, match="not described properly"):
        Schema.restore(state)
