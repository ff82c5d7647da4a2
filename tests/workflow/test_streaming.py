"""A file that is predicted in pieces gives what it gives in one piece."""

import gzip
import io
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from clearwood import DecisionTreeClassifier, DecisionTreeRegressor, IntervalRegressor, read_table
from clearwood.errors import DataError
from clearwood.table import files, read
from clearwood.table.delimited import end_of_rows
from clearwood.workflow import predict
from clearwood.workflow.predict import FilePredictions

HEADER, N_ROWS = "size;colour;day;remark", 2000


def lines(n_rows=N_ROWS):
    sizes = np.random.default_rng(0).normal(size=n_rows)
    return [
        f"{size:.2f};{('red', 'green')[row % 2]};{13 + row % 9}/02/2024;row {row}"
        for row, size in enumerate(sizes)
    ]


def changed(changes):
    return [HEADER, *(changes.get(row, line) for row, line in enumerate(lines()))]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    path = tmp_path_factory.mktemp("training") / "old.csv"
    path.write_text("\n".join([HEADER, *lines(300)]))
    return read_table(path).drop("remark")


@pytest.fixture(scope="module")
def model(training):
    return DecisionTreeClassifier().fit(training, training["size"] > 0)


@pytest.fixture
def both(tmp_path, monkeypatch, model):
    """both(content): the output and the notes, or the error, once pieces have given the same."""

    def outcome(path, model, reasons, reading):
        predictions, chunks = FilePredictions(model, path, reading, reasons), []
        try:
            chunks.extend(predictions.chunks())
        except DataError as error:
            assert not chunks
            return b"", str(error), 0
        return b"".join(chunks), "\n".join(each.message for each in predictions.notes), len(chunks)

    def compare(content, model=model, reasons=0, **reading):
        path = tmp_path / "new"
        path.write_bytes(content if isinstance(content, bytes) else "\n".join(content).encode())
        *whole, n_whole = outcome(path, model, reasons, reading)
        with monkeypatch.context() as patch:
            patch.setattr(files, "PIECE_BYTES", 9000)
            patch.setattr(files, "PIECE_CELLS", 1500)
            patch.setattr(predict, "VALUES_AT_ONCE", 12_000)
            *in_pieces, n_pieces = outcome(path, model, reasons, reading)
        assert in_pieces == whole
        assert (n_whole, n_pieces) == (0, 0) or n_whole == 1 < n_pieces
        return whole

    return compare


def test_warnings_count_and_name_the_rows_of_all_pieces(both):
    odd = {row: f"NA;c{row % 7};13/02/2024;" for row in range(5, N_ROWS, 90)}
    odd |= dict.fromkeys((7, 900, 1500, 1900), "1.5;RED;13/02/2024")
    odd |= {300: "", 1200: ";;;", 400: HEADER, 1700: HEADER, 1000: "1.5;Green;13/02/24;"}
    output, notes = both(changed(odd))
    assert output.count(b"\n") == 1 + N_ROWS - 4
    for words in (
        "and 2 more never occurred in training (23 rows: lines 7, 97, 187 and 20 others)",
        "'NA' read as missing (23 cells)",
        "read 'RED' as 'red', 'Green' as 'green'.",
        "4 rows had fewer cells than the header (lines 9, 902, 1502 and 1 other)",
        "Skipped 2 empty rows (lines 302, 1202)",
        "Skipped lines 402, 1702: the header again",
        "'13/02/24' is read as a day in 2024",
    ):
        assert words in notes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {1500: "big;red;;", 1990: "huge;red;;", 3: "1;red;never;"},
            "line 1502, holds 'big', which is no number (2 such cells)",
        ),
        ({1500: "1;red;;;more", 3: "big;red;;"}, "Line 1502 has 5 cells, but the header in line 1"),
        ({700: '1;red;;"open'}, "A quote opens in line 702"),
        ({5: "1;red;01/02/2024;", 1900: "1;red;02/25/2024;"}, "line 7, holds '01/02/2024'"),
        ({1900: "1;red;01/02/2024;", 5: "1;red;02/25/2024;"}, "line 1902, holds '01/02/2024'"),
        ({5: "1.500;red;;", 1900: "2,5;red;;"}, "line 7, holds '1.500', where the mark"),
        ({5: "$1;red;;", 6: "$2;red;;", 1900: "€2;red;;"}, "line 1902, holds '€2'"),
        ({1500: "1;" + "x" * 100_001 + ";;"}, "100,000 characters, in line 1502"),
    ],
)
def test_a_refusal_is_the_same_and_comes_before_any_output(both, changes, message):
    assert message in both(changed(changes))[1]


def test_a_cell_is_read_by_what_a_later_piece_shows(both):
    output, _ = both(changed({5: "-0,500;red;;", 6: "1,500;red;;", 1900: "2,5;red;;"}))
    assert b'"1,500",red,,,true' in output


def test_bytes_that_are_no_text_are_found_by_their_line(both):
    content = "\n".join(changed({1500: "1;réd;;"})).encode("cp1252")
    assert "Line 1502 is not utf-8" in both(content)[1]


def test_titles_units_totals_and_footnotes_are_found_at_the_ends_only(both):
    total = sum(float(line.split(";")[0]) for line in lines())
    top, end = ["Report", "", HEADER], [f"{total:.2f};;;", "", "Source: our books"]
    output, notes = both([*top, *lines(), *end])
    assert output.count(b"\n") == 1 + N_ROWS
    assert "line 2004, which holds totals" in notes and "line 2006 below the table" in notes
    # A label that has been a value far above is no label.
    assert both([*changed({3: "1;red;;Total"}), "1;;;Total"])[0].count(b"\n") == 2 + N_ROWS


def test_a_column_without_a_name_is_kept_if_any_piece_fills_it(both):
    rows = [f"{line};;" for line in (HEADER, *lines())]
    rows[1900] += "late"
    assert both(rows)[0].startswith(b"size,colour,day,remark,column_6,prediction")


@pytest.mark.parametrize("remark", ['"two\nlines ""here""\n"', '5" wide', ' "a;\nb"', '""'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_quotes_line_ends_gzip_and_encodings_survive_a_cut(both, remark, encoding):
    rows = [line.rpartition(";")[0] + ";" + remark for line in lines()]
    content = "\r\n".join([HEADER, *rows]).encode(encoding)
    output, _ = both(gzip.compress(content), encoding=encoding)
    assert pl.read_csv(output).shape == (N_ROWS, 7)


@pytest.mark.parametrize(
    ("whole", "rest"),
    [('a,5" x\n', 'b,"c\nd\n'), ('"a""\n",b\n', ' "c""\n'), ('a,b "c\n"d"e,""\n', ""), ("", '"\n')],
)
def test_text_is_cut_after_its_last_whole_row(whole, rest):
    assert end_of_rows((whole + rest).encode(), ",") == len(whole)


def test_reasons_intervals_and_the_drift_line_of_a_parquet_file(both, training):
    y = training["size"].to_numpy()
    model = IntervalRegressor(DecisionTreeRegressor(max_depth=3), random_state=0).fit(training, y)
    frame = pl.DataFrame(
        {
            "size": np.arange(N_ROWS) / 100,
            "colour": ["red"] * (N_ROWS - 1) + ["pink"],
            "day": [date(2024, 1, 1) + timedelta(row) for row in range(N_ROWS)],
        }
    )
    frame.write_parquet(content := io.BytesIO())
    output, notes = both(content.getvalue(), model, reasons=1)
    assert output.startswith(b"size,colour,day,prediction,lower,upper,reason_1\n")
    assert "(1 row: row 2000)" in notes and "drifted far from the training rows in 'size'" in notes


def test_standard_input_is_read_in_pieces_too(both, model, monkeypatch):
    output, _ = both(changed({}))
    monkeypatch.setattr(files, "PIECE_BYTES", 9000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(changed({})).encode())))
    assert b"".join(FilePredictions(model, "-", {}).chunks()) == output


def test_a_file_that_grows_meanwhile_is_an_error(model, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 9000)
    (path := tmp_path / "new.csv").write_text("\n".join(changed({})))
    chunks = FilePredictions(model, path, {}).chunks()
    next(chunks)
    with path.open("a") as file:
        file.write("\n1;red;;")
    with pytest.raises(DataError, match="changed while it was read"):
        list(chunks)


def test_a_large_table_is_read_in_pieces_and_still_has_its_cells_as_typed(tmp_path, monkeypatch):
    (path := tmp_path / "new.csv").write_text("\n".join(changed({9: "1;red", 1900: "2.50;red"})))
    small = read_table(path)
    monkeypatch.setattr(files, "_BYTES_AT_ONCE", 9000)
    monkeypatch.setattr(read, "_CELLS_WORTH_PACKING", 0)
    large = read_table(path)
    assert large.frame.equals(small.frame) and large.notes == small.notes
    assert large.as_typed.equals(small.as_typed)
    assert large.take([1900, 9]).retype("size", "category")["size"].to_list() == ["2.50", "1"]
    assert "2.50" in large.texts("size")
