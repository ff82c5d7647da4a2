"""Deciding what a column is, and reading later files by that decision."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars import Series

from clearwood.errors import DataError, ParameterError
from clearwood.table.numerals import parse_numbers

MARCH_4, MARCH_25 = datetime(2024, 3, 4), datetime(2024, 3, 25)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " 2 ", "-3e2", "+.5"], [1.5, 2, -300, 0.5]),
        (["1,5", "7,925", "2"], [1.5, 7.925, 2]),
        (["0,697", "1,234"], [0.697, 1.234]),
        (["1,234.5", "1,000", "12"], [1234.5, 1000, 12]),
        (["1.234,5", "1.000", "12"], [1234.5, 1000, 12]),
        (["1.234.567", "1.000"], [1234567, 1000]),
        (["1\xa0234,5", "2\u202f000", "3 000"], [1234.5, 2000, 3000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "-$3", "$-4", "($5)", "6"], [1200.5, -3, -4, -5, 6]),
        (["12,50 €", "1.200,00 €"], [12.5, 1200]),
        (["7.1%", "100 %", "-5%", "0"], [0.071, 1, -0.05, 0]),
        (["−1.5", "(2)", "3-", "４．５"], [-1.5, -2, -3, 4.5]),
        (["1", "NA", "n/a", "?", "-", "None", "#DIV/0!", "nan", "NULL"], [1] + [None] * 8),
        ([f"{n} mm" for n in range(12)], list(range(12))),
        (["9007199254740993", " 1"], [9007199254740993, 1]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2024-03-04", "2024/3/25", "2024年3月4日"], [MARCH_4, MARCH_25, MARCH_4]),
        (["04/03/2024", "25/03/2024"], [MARCH_4, MARCH_25]),
        (["3/4/24", "3/25/24"], [MARCH_4, MARCH_25]),
        (["04.03.2024 00:00", "25.03.2024"], [MARCH_4, MARCH_25]),
        (["4 March 2024", "Mar 25, 2024", "04-MAR-24"], [MARCH_4, MARCH_25, MARCH_4]),
        (["Monday, March 4th, 2024", "25th Mar. 2024"], [MARCH_4, MARCH_25]),
        (["2024-03-04T05:30:00+05:30", "2024-03-04 00:00:00Z"], [MARCH_4, MARCH_4]),
        (["2024-03-03T19:00-0500", "3/25/2024 12:00 AM"], [MARCH_4, MARCH_25]),
        (["2024-03-04 13:05:06.25"], [datetime(2024, 3, 4, 13, 5, 6, 250_000)]),
        (["2024-03", "2024/03", "March 2024", "n/a"], [datetime(2024, 3, 1)] * 3 + [None]),
        (["Red", " red ", "red", "ＲＥＤ", "blue"], ["red"] * 4 + ["blue"]),
        (["caf\xe9", "cafe\u0301", "a\0"], ["caf\xe9", "caf\xe9", "a"]),
        (["Straße", "STRASSE", "a  b", "a b"], ["STRASSE", "STRASSE", "a  b", "a  b"]),
        (["it's", "it’s"], ["it's", "it's"]),
        (["male", "NA", "?", "female"], ["male", None, None, "female"]),
        (["None", "none", "none", "Low"], ["none", "none", "none", "Low"]),
        (["EU", "NA", "N/A"], ["EU", "NA", None]),
        (["+", "-"], ["+", "-"]),
        (["Na", "Cl"], ["Na", "Cl"]),
        (["01", "02", "10"], ["01", "02", "10"]),
        (["1类", "2类", "3类"], ["1类", "2类", "3类"]),
        (["2", "4", "more"] * 3, ["2", "4", "more"] * 3),
        (["1.2.3", "1.10.2"], ["1.2.3", "1.10.2"]),
    ],
    ids=lambda value: str(value[0]),
)
def test_cells_are_read_as_their_writer_meant_them_also_one_at_a_time(column, cells, values):
    table = column(cells, separator=";")
    assert table["x"].to_list() == values
    for cell, value in zip(cells, values, strict=True):
        assert column([cell], separator=";", schema=table.schema)["x"].to_list() == [value]


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_formatting(cents, marks):
    text = f"{cents / 100:,.2f} €".translate(str.maketrans(",.", marks))
    assert parse_numbers(Series([text]), marks[1], "€").item() == cents / 100


@pytest.mark.parametrize(
    ("cells", "message", "options", "values"),
    [
        (["1.234", "5.678"], "line 2.*'1.234'.*--decimal", {"decimal": ","}, [1234, 5678]),
        (["12", "1,234"], "line 3.*'1,234'.*--decimal", {"decimal": "comma"}, [12, 1.234]),
        (
            ["04/04/2024", "04/03/2024"],
            "line 3.*'04/03/2024'.*--date-format %d/%m/%Y",
            {"date_format": "%d/%m/%Y"},
            [datetime(2024, 4, 4), MARCH_4],
        ),
        (["1", "2", "ask"], "line 4.*'ask'.*--missing ask", {"missing": "ask"}, [1, 2, None]),
        (["1", "2", "3+"], "--type x=category", {"types": {"X": "category"}}, ["1", "2", "3+"]),
        (["1", "2", "ca. 3"], "--type x=number", {"types": {"x": "number"}}, [1, 2, None]),
        (["1.5", "2", "inf"], "line 4.*'inf'", {"missing": ["inf"]}, [1.5, 2, None]),
        (["5%", "6%", "7"], "line 4.*no percentage", {"exact": "x"}, ["5%", "6%", "7"]),
        (["$5", "$6", "€7"], "line 4.*'€7'", {"exact": "x"}, ["$5", "$6", "€7"]),
        (["1.5", "2.5", "3,5"], "line 4.*decimal point", {"exact": "x"}, ["1.5", "2.5", "3,5"]),
        (
            ["2024-03-04", "2024-03-25", "2024-02-30"],
            "line 4.*no date",
            {"types": {"x": "date"}},
            [MARCH_4, MARCH_25, None],
        ),
        (["25/3/24", "3/25/24"], "one order", {"exact": "x"}, ["25/3/24", "3/25/24"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_ambiguous_column_is_refused_with_an_option_that_settles_it(
    column, cells, message, options, values
):
    with pytest.raises(DataError, match=f"Column 'x'.*{message}"):
        column(cells, separator=";")
    assert column(cells, separator=";", **options)["x"].to_list() == values


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["red", "Red"], "merged_spellings"),
        (["red", "red."], "similar_categories"),
        (["yes", "NA"], "missing_markers"),
        (["1", "None"], "missing_markers"),
        (["EU", "NA"], "kept_marker"),
        (["007", "1"], "leading_zeros"),
        (["1", "2", "A/5", "B"], "mixed_values"),
        (["1,234", "5"], "assumed_decimal"),
        (["25/03/55", "14/07/72"], "two_digit_years"),
    ],
)
def test_every_change_or_guess_has_a_note_and_exact_prevents_it(column, cells, kind):
    assert [(note.kind, note.column) for note in column(cells).notes] == [(kind, "x")]
    assert column(cells, exact=["x"])["x"].to_list() == cells


def test_a_stray_word_is_found_however_far_down_it_is(column):
    with pytest.raises(DataError, match="line 5002"):
        column([*["1.5"] * 5000, "oops", "2"])


def test_of_several_faults_in_a_long_file_the_leftmost_is_named(read):
    with pytest.raises(DataError, match="Column 'a', line 30002"):
        read("a,b\n" + "1,03/04/2024\n" * 30_000 + "oops,03/04/2024\n")


def test_other_columns_settle_a_decimal_mark_unless_they_are_lists(read):
    assert read("a;b\n1,5;3.750\n2,5;4.100\n")["b"].to_list() == [3750, 4100]
    assert read("a;b\n1.5;3.750\n2.5;4.100\n")["b"].to_list() == [3.75, 4.1]
    assert read('a,b\n"1,5",3.750\n"1,2,7",4.100\n', exact="a")["b"].to_list() == [3.75, 4.1]


def test_markers_can_be_added_or_turned_off(column):
    assert column(["-999.0", "1.5", "NA"], missing=-999)["x"].to_list() == [None, 1.5, None]
    assert column(["a", "NA", "?"], missing=["", "?"])["x"].to_list() == ["a", "NA", None]
    assert column(["EU", "NA"], missing=["NA"])["x"].to_list() == ["EU", None]


def test_na_can_be_a_region_in_a_file_with_a_byte_order_mark(read):
    for options in ({}, {"exact": ["region"]}):
        table = read("\ufeffregion,y\nEU,1\nNA,2\n", **options)
        assert table.frame.to_dict(as_series=False) == {"region": ["EU", "NA"], "y": [1, 2]}


def test_a_date_format_of_digits_alone_leaves_other_numbers_alone(read):
    table = read("day,pay\n20240304,150111\n20240325,200212\n", date_format="%Y%m%d")
    assert table.frame.rows() == [(MARCH_4, 150111), (MARCH_25, 200212)]


@pytest.mark.parametrize(
    ("training", "later", "values"),
    [
        (["1.234,5"], ["1.000"], [1000]),
        (["25/03/2024"], ["04/03/2024"], [MARCH_4]),
        (["25/03/2024"], ["2024-03-04"], [MARCH_4]),
        (["2024-01-01"], ["25/03/2024"], [MARCH_25]),
        (["1.5"], ["2,5", "3"], [2.5, 3]),
        (["1.5"], ["$2.5"], [2.5]),
        (["01", "A"], ["10", "1"], ["10", "01"]),
        (["01234", "90210"], ["1234.0", "90210.0", "9.021E+04"], ["01234", "90210", "90210"]),
        (["1.0", "2.50", "A", "B"], ["01", "2.5", "3"], ["1.0", "2.50", "3"]),
        (["07", "007", "7A", "B"], ["7", "07"], ["7", "07"]),
        (["0", "1"], ["True", "FALSE"], [1, 0]),
        (["true", "false"], ["1.0", "f"], [True, False]),
        (["Yes", "No"], ["true", "false"], ["Yes", "No"]),
        (["M", "F"], ["false"], ["false"]),
        (["Red", "Blue"], ["RED", "RED", "pink"], ["Red", "Red", "pink"]),
        (["EU", "NA"], ["NA"], ["NA"]),
        (["yes", "no"], ["NA", "EU"], [None, "EU"]),
        ([""], ["anything"], [None]),
    ],
)
def test_a_later_file_is_read_by_the_stored_decision(column, training, later, values):
    assert column(later, schema=column(training).schema)["x"].to_list() == values


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [
        (["1.5"], ["2,5", "7,925"], "line 3.*training file had a decimal point"),
        (["25/03/2024"], ["03/25/2024", "03/04/2024"], "line 3.*--date-format"),
        (["2024-01-01"], ["03/04/2024"], "--date-format"),
        (["5%"], ["5"], "no percentage"),
        (["5"], ["5%"], "no number"),
        (["$5"], ["€5"], "no number"),
        (["5"], ["five"], "line 2.*'five'"),
    ],
)
def test_a_later_file_that_contradicts_the_decision_is_refused(column, training, later, message):
    schema = column(training).schema
    with pytest.raises(DataError, match=message):
        column(later, schema=schema)


def test_thousands_points_in_a_later_file_are_not_taken_for_the_stored_decimal_point(read):
    schema = read("a,b\n1.5,3750\n").schema
    with pytest.raises(DataError, match=r"'b'.*--decimal"):
        read("a;b\n1,5;3.750\n", schema=schema)
    assert read("a;b\n1,5;3.750\n", schema=schema, decimal=",").frame.rows() == [(1.5, 3750)]


def test_between_semicolons_a_later_comma_is_never_read_as_new_thousands(column):
    schema = column(["7.25"]).schema
    assert column(["7,25", "7,925"], ";", schema=schema)["x"].to_list() == [7.25, 7.925]
    with pytest.raises(DataError, match="--decimal"):
        column(["7,925"], ";", schema=schema)


def test_a_column_that_the_schema_lacks_is_never_refused(read):
    table = read("a,b\n1,03/04/2024\n", schema=read("a\n1\n").schema, types={"gone": "number"})
    assert table.frame.rows() == [(1, "03/04/2024")]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"types": {"x": "float"}}, ParameterError, "'number'"),
        ({"types": ["x"]}, ParameterError, "dict"),
        ({"types": {"xx": "number"}}, DataError, "Did you mean 'x'"),
        ({"types": {"x": "number"}}, DataError, "no number"),
        ({"types": {"x": "date"}}, DataError, "no date"),
        ({"decimal": ";"}, ParameterError, "--decimal"),
        ({"date_format": "dd/mm/yyyy"}, ParameterError, "%d/%m/%Y"),
        ({"date_format": "%Y %H"}, ParameterError, "cannot be used"),
        ({"encoding": "klingon"}, ParameterError, "no text encoding"),
        ({"schema": "model.cw"}, ParameterError, "schema_"),
    ],
)
def test_a_bad_option_is_named(column, options, error, message):
    with pytest.raises(error, match=message):
        column(["a", "b"], **options)


@pytest.mark.parametrize("place", [0, 40])
@pytest.mark.parametrize(
    ("stray", "as_number"), [("0", 0), ("900", 900), ("70 kW", None), ("unknown", None)]
)
def test_a_stray_among_numbers_with_a_unit_is_refused_as_among_plain_ones(
    column, place, stray, as_number
):
    cells = [f"{power} hp" for power in range(60, 100)]
    cells.insert(place, stray)
    with pytest.raises(DataError, match=f"line {place + 2}, holds '{stray}'.*--missing"):
        column(cells)
    values = column(cells, missing=stray)["x"]
    assert (values[place], values.sum()) == (None, sum(range(60, 100)))
    assert column(cells, types={"x": "number"})["x"][place] == as_number


def test_two_units_in_equal_parts_are_categories_with_a_note(column):
    table = column([f"{power} {unit}" for power in range(20) for unit in ("hp", "kW")])
    assert [note.kind for note in table.notes] == ["mixed_values"]


def test_the_note_on_years_of_two_digits_gives_the_rule_that_is_applied(column):
    table = column(["25/03/69", "14/07/70"])
    assert table["x"].dt.year().to_list() == [2069, 1970]
    assert "00 to 69 are 2000 to 2069" in table.notes[0].message


def test_the_note_on_two_long_texts_shows_where_they_differ(column):
    start = "The parcel arrived late and the box had been opened on the way, "
    (note,) = column([f"{start}said Ann"] * 2 + [f"{start}said ANN"]).notes
    assert "said ANN' as '..." in note.message
    assert "said Ann'." in note.message
