"""A frame, and the Parquet and CSV files that are written from it, mean the same."""

import io
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from clearwood import DecisionTreeRegressor, LinearRegression, read_table, train
from clearwood.errors import DataError, DataWarning
from clearwood.table.encode import encode
from clearwood.table.frames import as_table
from clearwood.table.targets import warn_of_other_order

INDIA = timezone(timedelta(hours=5.5))
WHOLE, REAL, WORDS, FLAGS = [1, 20, 3], [0.5, -2.25, 8.0], ["red", "a, b", "é"], [True, False, True]
DAYS = [date(2024, 3, 4), date(1969, 12, 25), date(2031, 1, 1)]
MOMENTS = [datetime(2024, 3, 4, 23, 30), datetime(1969, 12, 25), datetime(2031, 1, 1, 0, 0, 5)]
TIMES = [time(0), time(3, 30), time(23, 59, 1)]
SPANS = [timedelta(seconds=90), timedelta(days=2), timedelta(hours=-3)]
MONEY = [Decimal("1.25"), Decimal("-3.10"), Decimal("7.00")]
INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
FREQUENCIES = ["Y", "Y-MAR", "Q", "Q-JAN", "M", "W", "W-WED", "D", "2D", "h", "min", "s", "ms"]

# Three values of each type. None is for a type that holds no plain values.
PANDAS = {
    **{name: ("number", pd.Series(WHOLE, dtype=name)) for name in [*INTEGERS, "int8", "uint64"]},
    **{n: ("number", pd.Series(REAL, dtype=n)) for n in ["float16", "float32", "Float64", "O"]},
    **{name: ("boolean", pd.Series(FLAGS, dtype=name)) for name in ["bool", "boolean"]},
    **{n: ("category", pd.Series(WORDS, dtype=n)) for n in ["str", "string", "object", "category"]},
    **{f"period {f}": ("date", pd.Series(MOMENTS).dt.to_period(f)) for f in FREQUENCIES},
    "digits": ("category", pd.Series(["10", "2", "33"])),
    "codes": ("category", pd.Series(["01234", "90210", "007"])),
    "dates as text": ("date", pd.Series(map(str, DAYS))),
    "whole categories": ("category", pd.Series(WHOLE, dtype="category")),
    "real categories": ("category", pd.Series(REAL, dtype="category")),
    "boolean categories": ("boolean", pd.Series(FLAGS, dtype="category")),
    "date categories": ("date", pd.Series(MOMENTS).astype("category")),
    "bands": ("category", pd.cut(pd.Series(WHOLE), [0, 2, 10, 50])),
    "quantiles": ("category", pd.qcut(pd.Series(REAL), 3)),
    "intervals": ("category", pd.Series(pd.interval_range(0, 3, closed="left"))),
    "sparse": ("number", pd.Series(pd.arrays.SparseArray(REAL))),
    "decimals": ("number", pd.Series(MONEY)),
    "dates": ("date", pd.Series(DAYS)),
    "moments": ("date", pd.Series(MOMENTS, dtype="datetime64[ns]")),
    "zone": ("date", pd.Series(MOMENTS).dt.tz_localize("America/New_York")),
    "offset": ("date", pd.Series(MOMENTS).dt.tz_localize(INDIA)),
    "times": ("number", pd.Series(TIMES)),
    "spans": ("number", pd.Series(SPANS)),
    "on Arrow": ("number", pd.Series(SPANS, dtype=pd.ArrowDtype(pa.duration("s")))),
    "lists on Arrow": (None, pd.Series([[1], [], [2]], dtype=pd.ArrowDtype(pa.list_(pa.int8())))),
    "complex": (None, pd.Series([1j, 2, 3])),
    "bytes": (None, pd.Series([b"a", b"b", b"c"])),
    "records": (None, pd.Series([{"a": 1}, {"a": 2}, {"a": 3}])),
}
POLARS = {
    **{n: ("number", pl.Series(WHOLE, dtype=getattr(pl, n))) for n in [*INTEGERS, "Int128"]},
    **{str(t): ("number", pl.Series(REAL, dtype=t)) for t in (pl.Float16, pl.Float32, pl.Float64)},
    **{str(t): ("category", pl.Series(WORDS, dtype=t)) for t in (pl.String, pl.Categorical)},
    "Enum": ("category", pl.Series(["10", "2", "33"], dtype=pl.Enum(["33", "2", "10"]))),
    "Boolean": ("boolean", pl.Series(FLAGS)),
    "Decimal": ("number", pl.Series(MONEY)),
    "Date": ("date", pl.Series(DAYS)),
    "Datetime": ("date", pl.Series(MOMENTS, dtype=pl.Datetime("ms"))),
    "zone": ("date", pl.Series(MOMENTS).dt.replace_time_zone("Asia/Shanghai")),
    "Time": ("number", pl.Series(TIMES)),
    "Duration": ("number", pl.Series(SPANS, dtype=pl.Duration("ns"))),
    "Null": ("number", pl.Series([None] * 3)),
    "Object": ("category", pl.Series(WORDS, dtype=pl.Object)),
    "Binary": (None, pl.Series([b"a", b"b", b"c"])),
    "List": (None, pl.Series([[1], [], [2]])),
    "Array": (None, pl.Series([[1], [3], [2]], dtype=pl.Array(pl.Int8, 1))),
    "Struct": (None, pl.Series([{"a": 1}, {"a": 2}, {"a": 3}])),
}
ARROW = {
    str(dtype): (kind, pa.array(values, dtype))
    for kind, values, dtypes in [
        ("number", WHOLE, [getattr(pa, name.lower())() for name in INTEGERS]),
        ("number", REAL, [pa.float16(), pa.float32(), pa.float64()]),
        ("number", MONEY, [pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(20, 2)]),
        ("number", MONEY, [pa.decimal256(50, 2)]),
        ("number", TIMES, [pa.time32("s"), pa.time64("ns")]),
        ("number", SPANS, [pa.duration("s"), pa.duration("ns")]),
        ("number", WHOLE, [pa.run_end_encoded(pa.int32(), pa.int64())]),
        ("number", [None] * 3, [pa.null()]),
        ("boolean", FLAGS, [pa.bool_()]),
        ("boolean", [1, 0, 1], [pa.bool8()]),
        ("category", WORDS, [pa.string(), pa.large_string(), pa.string_view()]),
        ("category", WORDS, [pa.dictionary(pa.int8(), pa.string())]),
        ("category", ["{}", "[1]", "true"], [pa.json_()]),
        ("date", DAYS, [pa.date32(), pa.date64()]),
        ("date", MOMENTS, [pa.timestamp("s"), pa.timestamp("ns", "UTC")]),
        ("date", MOMENTS, [pa.timestamp("us", "+05:30")]),
        (None, [b"a", b"b", b"c"], [pa.binary(), pa.large_binary(), pa.binary(1)]),
        (None, [uuid.UUID(int=n).bytes for n in WHOLE], [pa.uuid()]),
        (None, [[1], [3], [2]], [pa.list_(pa.int8()), pa.list_(pa.int8(), 1)]),
        (None, [{"a": n} for n in WHOLE], [pa.struct({"a": pa.int8()})]),
        (None, [[("a", n)] for n in WHOLE], [pa.map_(pa.string(), pa.int8())]),
        (None, [(1, 2, n) for n in WHOLE], [pa.month_day_nano_interval()]),
    ]
    for dtype in dtypes
}
TYPES = {
    f"{make} {name}": each
    for make, types in (("pandas", PANDAS), ("polars", POLARS), ("Arrow", ARROW))
    for name, each in types.items()
}
# Where two forms may be refused beside each other: CSV has no type for these, and polars has none.
ONLY_TEXT = ("period Y", "period Q", "period W", "times", "spans", "on Arrow", "Time", "time32")
ONLY_TEXT += ("time64", "decimal256", "bool8")


def frame_of(values, rows):
    """The values at these rows, of which None is a gap, beside a column y."""
    y = [-1.0 if row is None else 10.0 * (row % 2) for row in rows]
    if isinstance(values, pd.Series):
        x = values.reindex([-1 if row is None else row for row in rows]).reset_index(drop=True)
        return pd.DataFrame({"x": x, "y": y})
    if isinstance(values, pl.Series):
        return pl.DataFrame({"x": values.gather(pl.Series(rows, dtype=pl.UInt32)), "y": y})
    gap = pa.nulls(1, values.type)
    x = pa.concat_arrays([gap if row is None else values[row : row + 1] for row in rows])
    return pa.table({"x": x, "y": y})


def forms_of(frame, folder):
    """The frame, and each file that its own library can write of it."""
    if isinstance(frame, pd.DataFrame):
        writers = {"parquet": frame.to_parquet, "csv": lambda to: frame.to_csv(to, index=False)}
    elif isinstance(frame, pl.DataFrame):
        writers = {"parquet": frame.write_parquet, "csv": frame.write_csv}
        writers = {} if frame["x"].dtype == pl.Object else writers
    else:
        writers = {
            "parquet": lambda to: pq.write_table(frame, to),
            "csv": lambda to: pyarrow.csv.write_csv(frame, to),
        }
        if pa.types.is_duration(frame["x"].type):  # It writes a count, and not of what.
            del writers["csv"]
    forms = {"frame": frame}
    for ending, write in writers.items():
        try:
            write(folder / f"x.{ending}")
        except (pa.ArrowException, pl.exceptions.PolarsError, TypeError):
            continue
        forms[ending] = folder / f"x.{ending}"
    if "csv" in forms:
        forms["csv in pandas"] = pd.read_csv(forms["csv"])
    return forms


@pytest.mark.filterwarnings("ignore::clearwood.errors.DataWarning")
@pytest.mark.parametrize("name", TYPES)
def test_a_model_of_one_form_predicts_the_same_on_the_others_or_gives_the_cause(tmp_path, name):
    check_forms(name, [0, 1, 2, None, 0, 1, 2], tmp_path)


@pytest.mark.filterwarnings("ignore::clearwood.errors.DataWarning")
@settings(max_examples=20, phases=[Phase.generate])
@given(st.sampled_from(list(TYPES)), st.lists(st.sampled_from([0, 1, 2, None]), max_size=6))
def test_the_forms_agree_whichever_values_and_gaps_they_have(tmp_path_factory, name, rows):
    check_forms(name, [*rows, 0, 1], tmp_path_factory.getbasetemp())


def check_forms(name, rows, folder):
    kind, values = TYPES[name]
    forms = forms_of(frame_of(values, rows), folder)
    may_refuse = kind is None or any(part in name for part in ONLY_TEXT)
    for learnt_from, source in forms.items():
        try:
            X, y = as_table(source).split("y")
            X.find("x")
        except DataError as error:
            assert may_refuse and ("'x'" in str(error) or "polars cannot read" in str(error))
            continue
        if learnt_from in ("frame", "parquet"):
            assert X.readings["x"].kind == kind
        model = DecisionTreeRegressor().fit(X, y)
        for form, other in forms.items():
            try:
                is_frame = "frame" in form or "pandas" in form
                predicted = model.predict(other if is_frame else as_table(other, model.schema_))
            except DataError as error:
                assert may_refuse, (learnt_from, form)
                assert "'x'" in str(error) or "polars cannot read" in str(error)
            else:
                assert_array_equal(predicted, model.predict(X), f"{learnt_from}, then {form}")


@pytest.mark.parametrize("name", TYPES)
def test_any_type_gives_the_same_target_in_a_frame_and_in_parquet(tmp_path, name):
    kind, values = TYPES[name]
    forms = forms_of(frame_of(values, [0, 1, 2, 1]), tmp_path)
    if kind is None:
        with pytest.raises(DataError, match="'x'"):
            as_table(forms["frame"]).split("x")
    elif "parquet" in forms and "decimal256" not in name:
        one, other = (as_table(forms[form]).split("x")[1] for form in ("frame", "parquet"))
        assert one.to_list() == other.to_list()


@pytest.mark.parametrize(
    ("name", "task", "answer"),
    [
        ("pandas whole categories", None, 1),
        ("pandas digits", None, "10"),
        ("pandas bands", None, "(0, 2]"),
        ("pandas period M", "classification", "2024-03-01"),
        ("polars Date", "classification", "2024-03-04"),
        ("polars Duration", "regression", 90.0),
    ],
)
def test_a_target_is_predicted_in_its_own_terms(tmp_path, name, task, answer):
    frame = frame_of(TYPES[name][1], [0, 1] * 10)
    for form, source in forms_of(frame, tmp_path).items():
        if "csv" not in form:
            assert train(source, "x", task=task).model.predict(frame).tolist()[0] == answer


@pytest.mark.parametrize("names", [None, [None, None]])
def test_the_index_of_pandas_is_not_learnt_from(tmp_path, names):
    frame = pd.DataFrame({"noise": np.random.default_rng(0).random(90), "y": [0] * 45 + [1] * 45})
    frame = frame.set_axis(pd.MultiIndex.from_arrays([frame.index] * 2)) if names else frame
    frame.sample(40, random_state=0).to_parquet(path := tmp_path / "x.parquet")
    for source in (path, pl.read_parquet(path), pq.read_table(path)):
        table = as_table(source)
        assert table.names == table.drop("__index_level_0__").names == ["noise", "y"]
        assert "'__index_level_0__'" in table.notes[0].message
    # A model that was fitted on it still finds it.
    with pytest.warns(DataWarning, match="only numbers a frame's rows"):
        model = LinearRegression().fit(pl.read_parquet(path), np.arange(40))
    assert len(model.predict(read_table(path, schema=model.schema_))) == 40


def test_an_index_with_a_name_is_a_column_in_parquet_and_is_found_in_the_frame(tmp_path):
    frame = pd.DataFrame({"age": [3, 9, 4], "y": [1.0, 3, 2]}).set_index("age")
    frame.to_parquet(tmp_path / "x.parquet")
    X, y = read_table(tmp_path / "x.parquet").split("y")
    assert [note.kind for note in X.notes] == ["named_index"]
    assert DecisionTreeRegressor().fit(X, y).predict(frame).tolist() == [1, 3, 2]


def test_numbers_that_are_declared_categories_stay_so(tmp_path):
    frame = pd.DataFrame({"x": pd.Categorical([1, 2, 3] * 20), "y": [10.5, 50.5, 10.5] * 20})
    frame.to_parquet(tmp_path / "x.parquet")
    for source in (frame, pa.table(frame), tmp_path / "x.parquet"):
        model = train(source, "y", model="linear", task="regression").model
        assert_allclose(model.predict(frame), frame["y"], atol=0.1)


@pytest.mark.parametrize("remarks", [[1, "late"], [np.inf, 0], [[1], {}], ["x" * 200_000, ""]])
def test_a_column_that_is_not_used_is_no_reason_to_refuse_a_frame(remarks):
    frame = pd.DataFrame({"x": [0.5, 2.5] * 10, "remark": remarks * 10, "y": ["a", "b"] * 10})
    assert train(frame, "y", drop=["remark"], test=frame).score == 1


def test_mixed_types_in_a_column_that_is_used_are_refused():
    with pytest.raises(DataError, match="different types are mixed in column 'remark'"):
        as_table(pd.DataFrame({"remark": [1, "late"]}))


def test_stored_text_becomes_dates_and_amounts_but_digits_stay_text():
    texts = {"amount": "${}.50", "day": "2024-03-{}", "zip": "902{}", "open": "01/02/20{}"}
    table = as_table(pl.DataFrame({k: map(v.format, range(10, 32)) for k, v in texts.items()}))
    kinds = [reading.kind for reading in table.readings.values()]
    assert kinds == ["number", "date", "category", "category"]
    assert [note.column for note in table.notes] == ["zip", "open"]


@pytest.mark.parametrize("load", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv])
def test_a_file_that_another_library_has_read_is_read_by_the_stored_decisions(read, load):
    text = (
        "iso,day,zip,price,flag,age,mixed\n"
        "2023-05-18,04/03/2024,01234,$5,true,-999,7\n"
        '2023-05-19,25/03/2024,90210,"$1,200",false,30,A\n'
        "2023-05-20,05/03/2024,,?,,40,B\n"
    )
    table = read(text, missing="-999")
    frame = load(io.BytesIO(text.encode()))
    assert_array_equal(encode(table.schema, frame), encode(table.schema, table))


def test_a_column_of_numbers_and_words_as_pandas_reads_a_workbook_is_matched(read):
    schema = read("code\n007\nA\nB\n").schema
    assert encode(schema, pd.DataFrame({"code": [7, "B"]})).tolist() == [[0], [2]]


def test_booleans_in_parquet_are_taken_for_0_and_1(read):
    pl.DataFrame({"x": [True, False, None]}).write_parquet(content := io.BytesIO())
    assert read(content.getvalue(), schema=read("x\n0\n1\n").schema)["x"].to_list() == [1, 0, None]


def test_a_target_whose_index_is_in_another_order_is_warned_of(recwarn):
    X, y = pd.DataFrame({"x": [1, 2, 3]}), pd.Series([4, 5, 6])
    warn_of_other_order(X, y=y, sample_weight=None)
    warn_of_other_order(X, y=y.set_axis([7, 8, 9]))
    warn_of_other_order(X.to_numpy(), y=y[::-1])
    assert not recwarn
    with pytest.warns(DataWarning, match=r"y\.loc\[X\.index\]"):
        warn_of_other_order(X, y=y[::-1])


@pytest.mark.parametrize(("name", "zone"), [("zone", "America/New_York"), ("offset", "+05:30")])
def test_a_model_keeps_the_time_zone_and_warns_of_dates_that_have_lost_it(tmp_path, name, zone):
    frame = frame_of(PANDAS[name][1], [0, 1, 2])
    forms = forms_of(frame, tmp_path)
    naive = frame.assign(x=frame["x"].dt.tz_localize(None))
    for X in (frame, pa.table(frame), as_table(frame), as_table(forms["parquet"])):
        model = DecisionTreeRegressor().fit(X, frame["y"])
        assert model.schema_.columns[0].zone == zone
        assert not as_table(forms["csv"], model.schema_).notes
        for later in (naive, naive.astype({"x": str})):
            with pytest.warns(DataWarning, match="read as UTC"):
                model.predict(later)


def test_the_row_names_of_r_are_left_out_as_an_identifier(read):
    rows = [f'"{row + 1}" {row % 3}.5 "{"ab"[row // 10]}"' for row in range(20)]
    assert train(read("\n".join(['"x" "y"', *rows])), "y").model.schema_.names == ["x"]


def test_durations_as_pandas_writes_them_are_never_taken_in_another_unit(read):
    frame = pd.DataFrame({"x": pd.to_timedelta(range(12), unit="h"), "y": 1})
    assert read(frame.to_csv(index=False))["x"].to_list() == [3600 * hour for hour in range(12)]
    frame["x"] *= 24  # Whole days are written as "3 days".
    with pytest.raises(DataError, match="numbers in days"):
        encode(read(frame.to_csv(index=False)).schema, frame)
