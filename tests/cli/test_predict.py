import csv
import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pytest

from clearwood import KMeans, LinearRegression, LogisticRegression, read_table, save
from clearwood.cli import main

TRAINING = "size;colour;ripe\n1.000,5;red;yes\n2.000;red;yes\n1,5;green;no\n3;green;no\n"


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.csv").write_text(TRAINING)
    model = LogisticRegression().fit(*read_table("old.csv").split("ripe"))
    save(model, "model.cw")
    return model


@pytest.fixture
def predict(model, tmp_path, monkeypatch, capsys):
    """predict(text, *options): the exit status, the rows printed and standard error."""

    def run(text, *options, encoding="utf-8"):
        (tmp_path / "new.csv").write_bytes(text.encode(encoding))
        monkeypatch.setattr(sys, "argv", ["clearwood", "predict", "model.cw", "new.csv", *options])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return stop.value.code, list(csv.reader(io.StringIO(out))), err

    return run


def test_rows_come_back_in_order_and_as_typed_with_the_models_answers(predict, model):
    status, rows, _ = predict("id;Colour;SIZE;ripe\n007; RED ;1.500;to do\n008;green;2,50;\n")
    assert status == 0
    assert [row[:5] for row in rows] == [
        ["id", "Colour", "SIZE", "ripe", "prediction"],
        ["007", " RED ", "1.500", "to do", "yes"],
        ["008", "green", "2,50", "", "no"],
    ]
    assert rows[0][5:] == ["probability_no", "probability_yes"]
    shares = [[float(cell) for cell in row[5:]] for row in rows[1:]]
    assert shares == model.predict_proba([[1500, "red"], [2.5, "green"]]).tolist()


def test_unseen_categories_and_new_gaps_are_warned_of_and_still_predicted(predict):
    status, rows, warnings = predict("size;colour\n1;red\n2;pink\nNA;NA\n")
    assert (status, len(rows)) == (0, 4)
    assert all(row[2] in ("yes", "no") for row in rows[1:])
    assert "'pink' never occurred in training (1 row: line 3)" in warnings
    assert "'size' had no missing values in training, but has 1 here (line 4)" in warnings
    assert predict("size;colour;other\n1;red;NA\n")[2] == ""


def test_formulas_get_an_apostrophe_and_numbers_never_do(predict):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =A1", "\tx", "-x", "＝A1"]
    harmless = ["-5", "+1.5e-3", "-1.200,50 €", "-$3", "-7%", "-.5", "-", "a=b"]
    text = "size;colour;=note\n" + "".join(f"-1;red;{cell}\n" for cell in formulas + harmless)
    _, rows, _ = predict(text)
    assert [row[2] for row in rows] == [f"'{cell}" for cell in ["=note", *formulas]] + harmless
    assert {row[0] for row in rows[1:]} == {"-1"}


def test_a_label_that_is_a_formula_is_defused_too(predict):
    save(LogisticRegression().fit([[0], [1]], ["=bad", "-1"]), "model.cw")
    assert [row[1] for row in predict("x\n-9\n9\n")[1]] == ["prediction", "'=bad", "-1"]


def test_the_files_own_prediction_column_is_kept(predict):
    _, rows, warnings = predict("size;colour;prediction\n1;green;mine\n")
    assert [row[2:4] for row in rows] == [["input_prediction", "prediction"], ["mine", "no"]]
    assert "input_prediction" in warnings


def test_regressors_and_clusterings_give_one_column(predict):
    save(LinearRegression().fit([[0], [1]], [0, -2]), "model.cw")
    _, rows, _ = predict("x\n3\n")
    assert rows[0] == ["x", "prediction"]
    assert float(rows[1][1]) == pytest.approx(-6)
    save(KMeans(2, random_state=0).fit(np.array([[0.0], [9.0]])), "model.cw")
    assert sorted(row[1] for row in predict("x\n1\n8\n")[1][1:]) == ["0", "1"]


def test_an_empty_line_in_a_file_of_one_column_is_a_row(predict, tmp_path):
    (tmp_path / "one.csv").write_text("x,y\n0,a\n1,b\n")
    save(LogisticRegression().fit(*read_table("one.csv").split("y")), "model.cw")
    assert [row[0] for row in predict("x\n0\n\n1\n")[1]] == ["x", "0", "", "1"]


def test_the_table_options_reach_the_reader(predict):
    options = ["--encoding", "gbk", "--separator", ":", "--decimal", "point", "--missing", "未知"]
    _, rows, _ = predict("size:colour\n1.500:green\n未知:red\n", *options, encoding="gbk")
    assert [row[:3] for row in rows[1:]] == [["1.500", "green", "no"], ["未知", "red", "yes"]]


def test_the_name_of_the_output_chooses_tabs_and_gzip(predict, tmp_path):
    assert predict("size;colour\n1;red\n", "--out", "out.tsv.gz")[:2] == (0, [])
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).startswith(b"size\tcolour\t")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("size;color\n1;red\n", [], "Did you mean 'color'"),
        ("size;colour\nbig;red\n", [], "'size', line 2, holds 'big'"),
        ("size;colour\n", [], "no rows"),
        ("size;colour\n1;red\n", ["--type", "size"], "COLUMN=KIND"),
        ("size;colour\n1;red\n", ["--out", "new.csv"], "overwrite"),
        ("size;colour\n1;red\n", ["--out", "model.cw"], "overwrite"),
        ("size;colour\n1;red\n", ["--out", "out.xlsx"], "CSV"),
        ("size;colour\n1;red\n", ["--out", "nowhere/out.csv"], "there is no folder"),
    ],
)
def test_a_mistake_gets_one_message_and_damages_nothing(predict, tmp_path, text, options, message):
    (tmp_path / "out.csv").write_text("earlier")
    status, rows, error = predict(text, "--out", "out.csv", *options)
    assert (status, rows) == (2, [])
    assert message in error
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert (tmp_path / "new.csv").read_text() == text


def test_a_table_with_many_gaps_gets_one_line_of_each_kind_and_no_advice_on_fitting(predict):
    names = ",".join(f"c{number}" for number in range(30))
    Path("wide.csv").write_text(f"{names},y\n" + "1," * 30 + "a\n" + "2," * 30 + "b\n")
    save(LogisticRegression().fit(*read_table("wide.csv").split("y")), "model.cw")
    status, _, warnings = predict(f"{names}\n" + "NA," * 29 + "NA\n")
    assert (status, warnings.count("Warning:"), warnings.count("29 other columns")) == (0, 2, 2)
    assert "--exact" not in warnings
