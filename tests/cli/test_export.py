import sys
from pathlib import Path

import onnx
import pytest

from clearwood import DecisionTreeClassifier, export, load, read_table, save
from clearwood.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """run(options): the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("size,颜色,ripe\n1,red,no\n2,red,no\n8,green,yes\n9,red,yes\n")
    save(DecisionTreeClassifier().fit(*read_table("rows.csv").split("ripe")), "model.cw")

    def run(options):
        monkeypatch.setattr(sys, "argv", ["clearwood", "export", "model.cw", *options.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("options", "write", "settings"),
    [
        ("--to text", export.to_text, {}),
        ("--to text --rules --max-depth 0", export.to_text, {"rules": True, "max_depth": 0}),
        ("--to dot", export.to_dot, {}),
        ("--to sql", export.to_sql, {}),
        ("--to sql --probabilities", export.to_sql, {"probabilities": True}),
        ("--to sql --dialect sqlite --table t", export.to_sql, {"dialect": "sqlite", "table": "t"}),
    ],
)
def test_an_export_is_printed_or_written(run, options, write, settings):
    expected = write(load("model.cw"), **settings) + "\n"
    assert run(options) == (0, expected, "")
    assert run(f"{options} --out result")[:2] == (0, "")
    assert Path("result").read_bytes() == expected.encode()


def test_onnx_is_verified_and_written(run):
    status, out, _ = run("--to onnx --out model.onnx --verify rows.csv")
    assert status == 0 and "agrees with the model on all 4 rows" in out
    assert onnx.load("model.onnx") == export.to_onnx(load("model.cw"))


def test_verifying_keeps_printed_sql_clean_and_warns_of_mended_spellings(run):
    Path("new.csv").write_bytes("颜色,size\nRED,3\n".encode("gbk"))
    status, out, err = run("--to sql --verify new.csv --encoding gbk")
    assert (status, out) == (0, export.to_sql(load("model.cw")) + "\n")
    assert "On DuckDB" in err and "'RED' as 'red'" in err


def test_an_export_that_differs_names_the_lines_and_replaces_no_file(run, monkeypatch):
    wrong = "SELECT *, 'no' AS prediction FROM data"
    monkeypatch.setattr(export.verification, "to_sql", lambda *_, **__: wrong)
    Path("old.sql").write_text("old")
    status, out, _ = run("--to sql --dialect sqlite --verify rows.csv --out old.sql")
    assert status == 1 and Path("old.sql").read_text() == "old"
    assert "2 of 4 rows" in out and "line 4: the model gives 'yes', the export 'no'" in out


def test_verifying_compares_the_probabilities_too(run, monkeypatch):
    assert run("--to sql --probabilities --verify rows.csv")[0] == 0
    wrong = "SELECT *, ['no', 'yes'][1 + (size > 5)::int], 0.5, 0.5 FROM data"
    monkeypatch.setattr(export.verification, "to_sql", lambda *_, **__: wrong)
    status, _, err = run("--to sql --probabilities --verify rows.csv")
    assert status == 1 and "the model gives 'no', 1.0, 0.0, the export 'no'" in err


def test_a_name_that_would_steer_a_terminal_goes_only_to_a_file(run, monkeypatch):
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: True)
    status, out, err = run("--to sql --table \x1b[2J")
    assert (status, out) == (2, "") and "--out model.sql" in err
    assert run("--to sql --table \x1b[2J --out model.sql")[0] == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--to pdf", "'onnx'"),
        ("--to onnx", "--out model.onnx"),
        ("--to dot --verify rows.csv", "--verify is for --to sql or onnx"),
        ("--to sql --max-depth 0", "--max-depth is for --to text or dot"),
        ("--to text --probabilities", "--probabilities is for --to sql or onnx"),
        ("--to sql --dialect oracle", "'postgresql'"),
        ("--to sql --encoding gbk", "need --verify"),
        ("--to sql --dialect postgresql --verify rows.csv", "--database"),
        ("--to sql --out model.cw", "overwrite"),
        ("--to sql --verify rows.csv --out rows.csv", "overwrite"),
        ("--to sql --verify absent.csv", "absent.csv"),
    ],
)
def test_a_mistake_gets_one_message(run, options, words):
    status, out, err = run(options)
    assert (status, out) == (2, "") and words in err and err.count("\n") == 1


@pytest.mark.parametrize(("form", "library"), [("sql", "duckdb"), ("onnx", "onnxruntime")])
def test_a_missing_engine_gets_its_install_command(run, monkeypatch, form, library):
    monkeypatch.setitem(sys.modules, library, None)
    status, _, err = run(f"--to {form} --verify rows.csv")
    assert status == 2 and library in err and 'pip install ".[verify]"' in err
