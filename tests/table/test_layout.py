"""Finding the rows and columns of a text file."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearwood import read_table
from clearwood.errors import DataError, ParameterError

BODY = "ann,1.5,3\nbob,2.5,4\ncy,4,9\n"
CLEAN = "name,size,count\n" + BODY
ROWS = [("ann", 1.5, 3), ("bob", 2.5, 4), ("cy", 4, 9)]

FORMS = {
    "semicolons": (CLEAN.replace(",", ";"), None),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), None),
    "tabs": (CLEAN.replace(",", "\t"), None),
    "bars": (CLEAN.replace(",", "|"), None),
    "single spaces": (CLEAN.replace(",", " "), None),
    "aligned by spaces": (
        "  name   size  count \n ann  1.5  3\nbob    2.5 4  \n  cy  4  9\n",
        None,
    ),
    "aligned by tabs": ("name\tsize\t\tcount\nann\t\t1.5\t3\nbob\t2.5\t4\ncy\t\t4\t\t9\n", None),
    "spaces and decimal commas": (CLEAN.replace(",", " ").replace(".", ","), None),
    "title above spaces": ("Report\n\n" + CLEAN.replace(",", "  "), "skipped_lines"),
    "stated separator": ("sep=;\n" + CLEAN.replace(",", ";"), None),
    "Windows line ends": (CLEAN.replace("\n", "\r\n"), None),
    "old Mac line ends": (CLEAN.replace("\n", "\r"), None),
    "byte order mark": ("\ufeff" + CLEAN, None),
    "no last line end": (CLEAN.strip(), None),
    "empty lines around": (f"\n\n{CLEAN}\n\n,,\n", None),
    "spaces": (CLEAN.replace(",", " , "), None),
    "spaces outside quotes": (CLEAN.replace("ann", ' "ann" ').replace("size", ' "size"'), None),
    "empty last column": (CLEAN.replace("\n", ",\n"), None),
    "separator after rows only": ("name,size,count\n" + BODY.replace("\n", ",\n"), None),
    "empty first column": ("".join(f",{line}\n" for line in CLEAN.split()), None),
    "empty row": (CLEAN.replace("bob", ",,\n  \n\nbob"), "empty_rows"),
    "title": ("Report\n\n" + CLEAN, "skipped_lines"),
    "title with a comma": ("Report, final\n" + CLEAN, "skipped_lines"),
    "title with commas above semicolons": (
        "Sales, 2024\nNorth, East\n" + CLEAN.replace(",", ";").replace(".", ","),
        "skipped_lines",
    ),
    "title as wide as the table": ("Sales, north, east\n\n" + CLEAN, "skipped_lines"),
    "title with a quote": ('"Best" customers of the 5" range\n' + CLEAN, "skipped_lines"),
    "export details": ("Exported:,2024-01-01,\nBy:,Ann,\n" + CLEAN, "skipped_lines"),
    "group names": ("Who,What,\n" + CLEAN, "skipped_lines"),
    "units": ("name,size,count\n,cm,pcs\n" + BODY, "skipped_lines"),
    "dashes for units": ("name,size,count\n,-,-\n" + BODY, "skipped_lines"),
    "header again": (CLEAN.replace("bob", "name,size,count\nbob"), "skipped_lines"),
    "code fence": (f"```csv\n{CLEAN}```\n", "skipped_lines"),
    "footnote": (CLEAN + "\nFigures are provisional\n", "skipped_lines"),
    "totals": (CLEAN + "Total,8,16\n", "totals_row"),
    "totals of something": (CLEAN + "Total sales,,16\n", "totals_row"),
    "totals in Chinese": (CLEAN + "\n合计,,16\n", "totals_row"),
    "totals in any language": (CLEAN + "Yhteensä,8,16\n", "totals_row"),
    "totals without a label": (CLEAN + ",8,16\n", "totals_row"),
    "totals and means": (CLEAN + "Sum,8,16\nMean,,5.33\n", "totals_row"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_clean_table_and_says_what_was_left_out(read, form):
    text, note = FORMS[form]
    table = read(text)
    assert table.names == ["name", "size", "count"]
    assert table.frame.rows() == ROWS
    assert {each.kind for each in table.notes} == {note} - {None}


def test_totals_are_found_among_negative_numbers_and_doubtful_ones_are_named(read):
    assert len(read("a,b\nx,9\ny,-7\nz,1\nTotal,3\n")) == 3
    assert "Kept line 4" in read("firm,sales\nShell,5\nBP,4\nTotal,7\n").notes[0].message


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("firm,sales\nShell,5\nBP,4\nTotal,7\n", 3),
        ("firm,sales\nTotal,5\nBP,4\nTotal,9\n", 3),
        ("a,b\n0,0\n1,1\n0,0\n1,1\n", 4),
        ("a,b\n1,1\n1,1\n0,0\n2,2\n", 4),
        ("a,b\nx,1\ny,2\nw,4\nz,7\n", 4),
        ("a,b\nx,1\ny,2\nz,\n", 3),
        ("a,b,c\nx,,\ny,2,3\nz,4,5\n", 3),
        ("a,b\n\nred,low\nblue,high\n", 2),
        ("a,b,c\nx,NA,NA\ny,2,3\nz,4,5\nw,1,1\n", 4),
        ("name,ticket\nann,12\n\nbob,A5\ncy,7\ndi,B6\n", 4),
        ("film,year\nAlien,1979\nTotal Recall,\n", 2),
        ("#,name\n1,x\n2,y\n", 2),
    ],
)
def test_rows_that_only_resemble_titles_units_or_totals_are_kept(read, text, n_rows):
    assert len(read(text)) == n_rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n,\n", "no rows"),
        ("a,b,a \n1,2,3\n", "Columns 1 and 3 .* both named 'a'"),
        ("Title\n\na,b\n1,2\n3,4,5\n6,7\n", "Line 5 has 3 cells.*'5'.*--separator"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 has 3 cells"),
        ("a,b\n1,x\n2,y\n3,p,q,r,s\n", "Line 4 has 5 cells"),
        ("a,b\nx,y,z\nu,v,w\n", "Line 2 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "quote opens in line 3, near column 2"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "quote opens in line 2"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "quote opens in line 2"),
        ('a,b\n1,x\n2,"y', "quote opens in line 3"),
        ("a,b\n" + "1,x\n" * 100 + '2,"y', "quote opens in line 102"),
        ("a,b\n" + "1,x\n" * 100 + '2,"y\n' + "1,x\n" * 50_000, "quote opens in line 102"),
        ('a,b\n1,"x\ny"\n2,z,9\n', "Line 4 has 3 cells"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_is_refused_with_its_name_and_the_line(read, text, message):
    with pytest.raises(DataError, match=f"data.csv: .*{message}"):
        read(text)


def test_each_row_knows_its_line_past_titles_empty_lines_and_cells_of_several_lines(read):
    table = read('Title\na,b\n1,"x\ny"\n\n2,z\n')
    assert table.frame.rows() == [(1, "x\ny"), (2, "z")]
    assert table.lines.tolist() == [3, 6]
    assert read('a,b\n1,"x\n\ny"\n2,z\n').lines.tolist() == [2, 5]


def test_a_quote_inside_a_cell_is_a_character(read):
    assert read('a,b\n1,5" pipe\n2,x\n3,6" pipe\n')["b"].to_list() == ['5" pipe', "x", '6" pipe']


def test_ditto_marks_that_swallow_a_row_are_pointed_out(read):
    assert [note.kind for note in read('a,b\n1,x\n2,"\nz,"\n4,y\n').notes] == ["long_quote"]


def test_a_short_row_is_filled_and_named(read):
    table = read('a,b,c\n1,"p,q",\n2,r\n3,s,4\n')
    assert table.frame.rows() == [(1, "p,q", None), (2, "r", None), (3, "s", 4)]
    assert "line 3" in table.notes[0].message
    assert not read('a,b,c\n1,"p,q",\n3,s,4\n').notes


@pytest.mark.parametrize("text", [",a\n0,x\n1,y\n", '"","a","b"\n"1","x",2\n"2","y",3\n'])
def test_unnamed_row_numbers_get_a_name(read, text):
    table = read(text)
    assert table.names[:2] == ["column_1", "a"]
    assert len(table) == 2


def test_a_file_without_names_is_pointed_out(read):
    assert "look like data" in read("5.1,3.5,setosa\n4.9,3.0,setosa\n").notes[0].message
    assert not read("country,2020,2021\nx,1,2\ny,3,4\n").notes


def test_one_column_is_not_cut_at_the_marks_in_its_cells(read):
    with pytest.raises(DataError, match="--separator"):
        read("x\n1,5\n2,5\n")
    assert read("x\n1,5\n2,5\n", separator=";")["x"].to_list() == [1.5, 2.5]
    assert read("x\na;b\nc\nd\ne\n")["x"].to_list() == ["a;b", "c", "d", "e"]


def test_a_mark_in_every_row_of_one_column_is_no_separator(read):
    assert read("id,tags\n1,a|b|c\n2,d|e|f\n").names == ["id", "tags"]


def test_names_that_are_patterns_to_polars_are_replaced(read):
    table = read("*,^a.*$,ab\n1,x,2024-01-02\nNA,y,\n3,X,2024-01-03\n")
    assert table.names == ["column_1", "column_2", "ab"]
    assert table["column_1"].to_list() == [1, None, 3]


def test_a_separator_can_be_named(read):
    assert read("a:b\n1:2\n", separator=":").frame.rows() == [(1, 2)]
    assert read("a   b\n1  2\n", separator="space").frame.rows() == [(1, 2)]
    with pytest.raises(ParameterError, match="--separator"):
        read("a,b\n1,2\n", separator="::")


_WORDS = st.text('ab ,;|\t"\n', max_size=5).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(_WORDS, _WORDS), min_size=1, max_size=6), st.sampled_from(",;|\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("p", "q"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert read_table(path, separator=separator, exact=["p", "q"]).frame.rows() == rows


_PIECES = [*',,,;\t|""\n\n\n ', "a", "b", "1", "2.5", "1,234", "NA", "Total", "3/4/2024", "é", "%"]


@given(st.lists(st.sampled_from(_PIECES), max_size=30))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "jumble.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        table = read_table(path)
    except DataError as error:
        assert "jumble.csv" in str(error)
    else:
        assert len(table.lines) == len(table.as_typed) == len(table) > 0
        assert list(table.accounts) == table.names


@pytest.mark.parametrize("options", [{}, {"separator": "space"}])
@pytest.mark.parametrize("gap", [" ", "\t"])
def test_quoted_words_stay_whole_among_runs_of_spaces_and_tabs(read, options, gap):
    text = f'mpg   "top speed"{gap}name\n18.0   130\t"red van"\n 9.5    95\t"a \\"b\\", c"\n'
    table = read(text, **options)
    assert table.names == ["mpg", "top speed", "name"]
    assert table.frame.rows() == [(18, 130, "red van"), (9.5, 95, 'a "b", c')]


@pytest.mark.parametrize(
    ("text", "width"),
    [
        ("first name\tage\nAnn Lee\t3\nBo Li\t4\n", 2),
        ("a\tb\tc\nx y\t\t3\nx\ty\t4\n", 3),
        ("a\tb\tc\nx y\t3\t\nx\ty\t4\n", 3),
        ("a\tb\tc\n1\t\t3\n2\t\t4\n", 3),
        ("a\tb\tc\n1\t2\n3\t4\t\n", 3),
        ("address\nFlat 1 North\nFlat 2 South\n", 1),
        ("date time,a\n2024-01-01 10:00,5\n2024-01-02 10:00,6\n", 2),
        ("full name\nAnn Lee\nBo Li\n", 1),
        ("power\n60 hp\n70 hp\n", 1),
        ("day\n25 March 2024\n26 March 2024\n", 1),
        ("amount\n1 200\n3 400\n", 1),
    ],
)
def test_spaces_inside_cells_are_no_separators(read, text, width):
    assert read(text).shape == (2, width)


@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("names", ["123", ["Fiat", "Audi", "Volvo"]])
def test_a_header_that_lacks_the_row_names_is_read_as_r_writes_it(read, separator, quote, names):
    rows = [["'size'", "'kind'"], *([f"'{name}'", "1.5", "'car'"] for name in names)]
    table = read("\n".join(map(separator.join, rows)).replace("'", quote))
    assert table.names == ["column_1", "size", "kind"]
    assert table.drop("column_1").frame.rows() == [(1.5, "car")] * 3
    assert table.notes[0].kind == "row_names"


def test_a_comma_in_each_first_cell_is_not_taken_for_row_names(read):
    for rows in ("12,5,a\n13,7,b\n9,1,c", "Lee, Ann,a\nLi, Bo,b\nWu, Di,c"):
        with pytest.raises(DataError, match="Line 2 has 3 cells"):
            read(f"x,y\n{rows}")


def test_a_file_of_words_without_names_is_pointed_out(read):
    (note,) = read("sunny,hot,no\nrainy,hot,yes\nsunny,mild,no\n").notes
    assert "add a line of names" in note.message
    with pytest.raises(DataError, match=r"both named 'low'.*add a line of names"):
        read("low,low,no\nhigh,low,yes\nlow,high,no\n")
    assert not read("text,spam\nhello,ham\nbuy,spam\n").notes
    assert not read("0,1,2\n0,1,1\n1,1,2\n").notes
