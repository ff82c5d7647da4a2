"""Encodings, gzip, Parquet, workbooks and the limits."""

import gzip
import io
import lzma
import zipfile
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

from clearwood.errors import DataError, ParameterError
from clearwood.table import files, limits


def workbook(**sheets):
    """The bytes of a workbook. Each sheet is a list of rows, or a dict of (row, column) to cell."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            if isinstance(cells, list):
                cells = {(r, c): cell for r, row in enumerate(cells) for c, cell in enumerate(row)}
            for (row, column), cell in cells.items():
                sheet.write(row, column, cell)
    return content.getvalue()


def parquet(**columns):
    content = io.BytesIO()
    pl.DataFrame(columns).write_parquet(content)
    return content.getvalue()


@pytest.mark.parametrize(("encoding", "word"), [("gbk", "青绿"), ("cp1252", "é"), ("utf-16", "é")])
def test_another_encoding_is_never_guessed_but_can_be_named(read, encoding, word):
    content = f"a,b\r\n1,{word}\r\n".encode(encoding)
    with pytest.raises(DataError, match=r"--encoding.*gbk.*cp1252"):
        read(content)
    assert read(content, encoding=encoding).frame.rows() == [(1, word)]


def test_gzip_is_unpacked(read):
    assert read(gzip.compress(b"a\tb\n1\t2\n"), "data.tsv.gz").frame.rows() == [(1, 2)]


@pytest.mark.parametrize(
    "content",
    [gzip.compress(b"a,b\n1,2\n" * 50), parquet(a=[1, 2]), workbook(one=[["a"], [1]])],
    ids=["gzip", "parquet", "xlsx"],
)
def test_a_file_that_was_cut_short_is_called_damaged(read, content):
    with pytest.raises(DataError, match="damaged"):
        read(content[:-12])


def test_parquet_keeps_its_types(read):
    noon = datetime(2024, 3, 4, 12, tzinfo=UTC).astimezone(timezone(timedelta(hours=8)))
    table = read(
        parquet(
            whole=[2**53 + 1, None],
            real=[1.234, float("nan")],
            money=[Decimal("1.25"), None],
            flag=[True, None],
            day=[date(2024, 3, 4), None],
            moment=pl.Series([noon, None]).dt.convert_time_zone("Asia/Shanghai"),
            span=[timedelta(minutes=1), None],
            word=pl.Series([" red", None], dtype=pl.Categorical),
            parts=[[1], [2]],
        ),
        decimal=",",
    )
    first = (
        2**53 + 1,
        1.234,
        1.25,
        True,
        datetime(2024, 3, 4),
        datetime(2024, 3, 4, 12),
        60,
        "red",
    )
    assert table.frame.rows() == [first, (None,) * 8]
    assert [note.kind for note in table.notes] == ["skipped_column"]


def test_infinity_in_parquet_is_refused_unless_it_is_called_missing(read):
    content = parquet(a=[1.5, float("inf")])
    with pytest.raises(DataError, match="'a', row 2, holds infinity"):
        read(content)
    assert read(content, missing="inf")["a"].to_list() == [1.5, None]


def test_a_sheet_keeps_every_digit_and_its_dates_and_booleans(read):
    rows = [
        [1 / 3, 1e-12, datetime(2024, 3, 4), True, time(3, 4), 12],
        [2, 3, None, False, None, "A"],
    ]
    table = read(workbook(one=[list("abcdef"), *rows]))
    assert table.frame.rows() == [
        (1 / 3, 1e-12, datetime(2024, 3, 4), True, 11040, "12"),
        (2, 3, None, False, None, "A"),
    ]


def test_numbers_in_a_sheet_have_no_decimal_mark_but_text_beside_them_has(read):
    content = workbook(one=[["x"], [1.234], ["2,5"], ["1.234"], ["n/a"]])
    assert read(content)["x"].to_list() == [1.234, 2.5, 1234, None]
    for training in ("x;y\n1.234,5;a\n", "x;y\n5%;a\n"):
        later = read(workbook(one=[["x", "y"], [1.234, "a"]]), schema=read(training).schema)
        assert later["x"].to_list() == [1.234]


def test_a_message_names_the_row_of_the_sheet(read):
    cells = {(2, 1): "Title", (4, 1): "a", (4, 2): "b", (5, 2): 1, (6, 2): 2, (7, 2): "oops"}
    with pytest.raises(DataError, match="'b', row 8"):
        read(workbook(one=cells))


def test_the_first_sheet_with_a_table_is_read_and_the_others_are_named(read):
    content = workbook(notes=[["Read me"]], old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    assert read(content).frame.rows() == [(1, 2)]
    assert "'new'" in read(content).notes[0].message
    for sheet in ("NEW", 3, "3"):
        assert read(content, sheet=sheet).frame.rows() == [(3, 4)]
    with pytest.raises(ParameterError, match="Did you mean 'new'"):
        read(content, sheet="news")
    with pytest.raises(DataError, match="empty"):
        read(workbook(one=[]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",".join(f"c{n}" for n in range(200_001)) + "\n1\n", "200,001 columns"),
        (",".join(f"c{n}" for n in range(2_000)) + "\n1" * 60_000, "33,554,432 cells.*--scheduler"),
        ("a," * 2_000_000, "2,000,001 columns"),
        ("a,b\n1," + "x" * 100_001, "'b'.*100,000 characters, in line 2"),
        ("a,b\n1," + "x" * 200_000, "'b'.*100,000 characters, in line 2"),
        ("a,b\n1," + "x" * 20_000_001, "Line 2.*20,000,000 characters"),
        (workbook(one={(0, 0): "a", (1, 0): 1, (1_000_000, 16_000): 1}), "4,194,304 cells"),
    ],
    ids=[
        "columns",
        "cells",
        "one endless line",
        "cell length",
        "long line",
        "endless cell",
        "far-off cell",
    ],
)
def test_a_table_past_a_limit_is_refused(read, monkeypatch, content, message):
    monkeypatch.setattr(limits, "memory", lambda: 2**30)
    with pytest.raises(DataError, match=message):
        read(content)


def test_a_file_that_is_far_too_large_is_refused_before_its_end(read, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 32 * 10_000)
    monkeypatch.setattr(files, "_BYTES_AT_ONCE", 4000)
    with pytest.raises(DataError, match=r"10,000 cells.*--scheduler local"):
        read(b"a,b\n" + b"1,2\n" * 2500 + b"\xff" * 50_000)


@pytest.mark.parametrize(
    ("groups", "contents", "found"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "500\n"}, [500]),
        ("4:memory:/docker/abc\n3:cpu:/", {"memory/memory.limit_in_bytes": "700\n"}, [700]),
        ("0::/", {}, []),
    ],
)
def test_a_containers_limit_is_found(tmp_path, groups, contents, found):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in contents.items()}
    for name, text in {"proc/self/cgroup": groups, **contents}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert set(limits.container_limits(tmp_path)) == set(found)


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 20_000 * limits.PER_BYTE)
    for content in (gzip.compress(b"a\n" * 20_000), workbook(one=[["a"]] * 1000)):
        assert len(content) < 20_000
        with pytest.raises(DataError, match="Unpacked"):
            read(content)


def sheet(write):
    """The bytes of a workbook whose second sheet is filled by write(book, sheet)."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        book.add_worksheet("empty")
        write(book, book.add_worksheet("R&D"))
    return content.getvalue()


def test_cells_that_are_merged_down_give_their_value_to_each_row(read):
    def write(book, cells):
        cells.merge_range("C1:E1", "Title")
        cells.write_row("C2", ["region", "rate", "sales"])
        cells.merge_range("C3:C5", "North")
        cells.merge_range("D4:D5", 0.1 + 0.2)
        cells.write_column("E3", [5, 1, 9, 2])

    table = read(sheet(write))
    rate = pytest.approx(0.3)
    rows = [("North", None, 5), ("North", rate, 1), ("North", rate, 9), (None, None, 2)]
    assert table.frame.rows() == rows
    assert "merged_cells" in [note.kind for note in table.notes]


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#SPILL!", "#CALC!"])
def test_an_error_in_a_sheet_is_missing_with_a_note(read, error):
    def write(book, cells):
        cells.write_column("A1", ["x", 1.5, 2])
        cells.write_column("B1", ["word", "a", "b"])
        for address in ("A4", "B4"):
            cells.write_formula(address, "=1/0", None, "#REF!")

    old, content = zipfile.ZipFile(io.BytesIO(sheet(write))), io.BytesIO()
    with zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", error.encode()))
    table = read(content.getvalue())
    assert table.frame.rows() == [(1.5, "a"), (2, "b"), (None, None)]
    assert [error in note.message for note in table.notes] == [True, True]


@pytest.mark.parametrize("saved", [0, ""])
def test_a_formula_that_was_never_worked_out_is_missing_and_not_zero(read, saved):
    def write(book, cells):
        cells.write_row("A1", ["x", "double", "less"])
        for row in (1, 2):
            cells.write(row, 0, row)
            cells.write_formula(row, 1, f"=2*A{row + 1}", None, saved)
            cells.write_formula(row, 2, f"=A{row + 1}-1", None, row - 1)

    table = read(sheet(write))
    assert table.frame.rows() == [(1, None, 0), (2, None, 1)]
    assert "2 formulas with no saved value" in table.notes[0].message


def test_durations_and_times_in_a_sheet_are_seconds_also_in_the_csv_file_saved_from_it(read):
    def write(book, cells):
        cells.write_row("A1", ["worked", "start", "born"])
        for column, pattern, values in [
            ("A", "[h]:mm", [3.5 / 24, 27.5 / 24, 70]),
            ("B", "hh:mm", [0, 0.25, 0.75]),
            ("C", "yyyy-mm-dd", [367, 20000, 45000]),
        ]:
            cells.write_column(f"{column}2", values, book.add_format({"num_format": pattern}))

    table = read(sheet(write))
    seconds = [(12600, 0), (99000, 21600), (6048000, 64800)]
    assert table.frame[:, :2].rows() == seconds
    assert table["born"][0] == datetime(1901, 1, 1)
    assert table.as_typed["worked"].to_list() == ["03:30:00", "27:30:00", "1680:00:00"]
    saved = "worked,start\n3:30,12:00 AM\n27:30,6:00\n1680:00:00,6:00:00 PM\n"
    assert read(saved, schema=table.schema).frame.rows() == seconds
    # A model that has stored them as categories goes on reading them so.
    stored = read("worked\n03:30:00\n1900-01-01 03:30:00\n", types={"worked": "category"})
    assert read(sheet(write), schema=stored.schema)["worked"][:2].equals(stored["worked"])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("% Iris's \"data\n\n@RELATION iris\n@attribute a real\n@data\n1\n", "ARFF"),
        ('[\n {"a": 1, "b": 2}\n]', "JSON"),
        ('{"a": 1}\n{"a": 2}\n', "JSON"),
        ("<!DOCTYPE html><table>", "web page"),
        (b"ARROW1\0\0\xff", "Feather"),
        (lzma.compress(b"a,b\n1,2\n"), "packed"),
    ],
    ids=lambda value: str(value)[:8],
)
def test_another_format_is_refused_by_name(read, content, name):
    with pytest.raises(DataError, match=f"This is .*{name}.*Save the table as CSV"):
        read(content)


@pytest.mark.parametrize("cell", ["x" * 200_000, '"' + "x\n" * 100_000 + '"'], ids=len)
def test_a_column_that_is_not_used_is_no_reason_to_refuse_a_file(read, cell):
    text = f"a,remark,b,b\n1,{cell},2,3\n4,short,5,6\n"
    assert read(text, unused=["Remark", "b"])["a"].to_list() == [1, 4]
    later = read(text, schema=read("a\n1\n").schema)
    assert later.as_typed.row(1) == ("4", "short", "5", "6")
    with pytest.raises(DataError, match="both named 'b'"):
        read(text, schema=read("a,b\n1,2\n").schema)


def test_a_time_among_numbers_or_a_number_among_times_is_never_silent(read):
    times = [time(1), time(2), time(3), time(4)]
    with pytest.raises(DataError, match="row 5, holds '01:00:00'"):
        read(workbook(one=[["x"], [1], [2], [3], [times[0]]]))
    (note,) = read(workbook(one=[["x"], *zip(times), [8]])).notes
    assert "read as seconds (row 6)" in note.message
