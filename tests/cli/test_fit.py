import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from clearwood import datasets, export, load, read_table, train
from clearwood._text import display_width
from clearwood.cli import main, terminal
from clearwood.cli.options import parse_settings

FIT = ["fit", "customers.csv", "--target", "churn"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """run(*arguments): the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    datasets.make_customers(300).with_row_index("id").write_csv("customers.csv")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["clearwood", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def in_new_process(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


def test_fit_prints_the_columns_the_tree_and_the_score_and_saves_that_tree(run):
    status, out, err = run(*FIT, "--out", "churn.cw", "--report", "churn.html")
    result = train("customers.csv", "churn")
    assert status == 0
    assert export.to_text(load("churn.cw")) == export.to_text(result.model) in out
    assert f"Accuracy {result.score:.3f}" in out and f"scores {result.baseline:.3f}" in out
    assert all(column.account in out for column in result.columns)
    assert "Warning: Column 'id'" in err and "Warning" not in out
    assert "<html" in Path("churn.html").read_text()
    assert export.to_text(result.model) in run("show", "churn.cw")[1]


def test_json_is_one_object_and_the_same_in_another_process(run):
    arguments = [*FIT, "--json", "--model", "forest", "--set", "n_estimators=5", "--drop", "AGE"]
    out = run(*arguments)[1]
    summary = json.loads(out)
    assert [summary[key] for key in ("model", "task", "rows", "metric")] == [
        "forest", "classification", 300, "accuracy",
    ]  # fmt: skip
    assert summary["score"] > summary["baseline"] > 0.5
    assert [c["name"] for c in summary["columns"] if not c["used"]] == ["id", "age", "churn"]
    assert [(w["kind"], w["column"]) for w in summary["warnings"]] == [("identifier", "id")]
    code = f"from clearwood.cli import app; app({arguments})"
    assert in_new_process(code, PYTHONHASHSEED="7").stdout == out
    assert run(*arguments, "--seed", "1")[1] != out


def test_the_options_of_scoring_reach_train_and_its_json(run):
    roles = {"time": "id", "group": "age", "weight": "months", "by": "region"}
    options = {"metric": "roc_auc", "positive": "no", **roles}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    summary, result = json.loads(run(*FIT, *flags, "--json")[1]), train(FIT[1], "churn", **options)
    assert {name: summary[name] for name in options} == options
    assert (summary["scores"], summary["baselines"]) == (result.scores, result.baselines)
    assert (summary["scored_by"], summary["beats_baseline"]) == (
        "later_rows",
        result.beats_baseline,
    )
    assert sum(each["rows"] for each in summary["subgroups"]) == summary["scored_rows"]


def test_costs_intervals_and_a_log_target_are_saved_with_the_model(run):
    linear = ["--model", "linear", "--out", "m.cw"]
    out = run(*FIT, *linear, "--cost", "missed=9", "--cost", "false-alarm=1")[1]
    assert 0 < load("m.cw").threshold_ < 0.4 and "False alarms" in out
    options = ["--target", "monthly_charge", "--interval", "0.8", "--log-target", "--json"]
    summary = json.loads(run(*FIT[:2], *linear, *options)[1])
    assert summary["coverage"]["covered"] == pytest.approx(0.8, abs=0.08)
    assert (load("m.cw").predict_interval(read_table(FIT[1])) > 0).all()


def test_a_test_file_is_read_by_the_training_files_decisions(run):
    rows = [f"{n};{n},5;{'high' if n > 1020 else 'low'}" for n in range(1000, 1040)]
    Path("old.csv").write_text("\n".join(["id;größe;y", *rows]), "cp1252")
    Path("new.csv").write_text("y;id;größe\nHIGH;T-1;1.035\nlow;2;1.003\n", "cp1252")
    options = ["--test", "new.csv", "--encoding", "cp1252", "--json"]
    assert json.loads(run("fit", "old.csv", "--target", "y", *options)[1])["score"] == 1


def test_a_dropped_column_is_worth_no_refusal(run):
    Path("t.csv").write_text("when,x,y\n03/04/2024,1.5,a\n04/05/2024,2.5,b\n")
    assert "--date-format" in run("fit", "t.csv", "--target", "y")[2]
    assert run("fit", "t.csv", "--target", "y", "--drop", "when")[0] == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--target", "chrun"], "Did you mean 'churn'"),
        (["--set", "max_depth"], "NAME=VALUE"),
        (["--set", "max_depth=deep"], "not 'deep'"),
        (["--cost", "10"], "--cost takes NAME=VALUE"),
        (["--metric", "mae"], "is for quantities"),
        (["--test", "absent.csv"], "absent.csv: No such file"),
        (["--report", "customers.csv"], "would overwrite an input"),
        (["--report", "link.html"], "would overwrite an input"),
        (["--report", "./old.cw"], "would overwrite the file of --out"),
        (["--report", "absent/report.html"], "there is no folder"),
        (["--report", "."], "is a folder"),
        (["--report", "other.csv"], "named like a table"),
        (["--model", "linear", "--set", "learning_rate=1e9"], "diverged"),
    ],
)
def test_a_mistake_gets_one_message_and_damages_no_file(run, options, words):
    Path("old.cw").write_text("old")
    Path("link.html").symlink_to("customers.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(*FIT, "--out", "old.cw", *options)
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith("Error: ") and words in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_settings_are_python_values_or_else_text():
    given = ["a=3", "b = 0.5", "c=none", "d=TRUE", "e=gini", "f=(8,8)", "g-h={'x': 2}", "i=inf"]
    expected = {"a": 3, "b": 0.5, "c": None, "d": True, "e": "gini", "f": (8, 8), "g_h": {"x": 2}}
    assert parse_settings(given) == expected | {"i": np.inf}
    assert parse_settings(["a=__import__('os')"]) == {"a": "__import__('os')"}


def test_a_users_text_is_never_markup_or_an_escape_and_chinese_aligns(run):
    names = ["[red]颜色[/red]", "\x1b[2Jsize", "y\x1b]0;"]
    rows = [(["红\x1b[31m", "[/b]"][n % 2], n % 3, ["是\x9b", "no\x07"][n % 2]) for n in range(40)]
    pl.DataFrame(rows, names, orient="row").write_csv("odd.csv")
    answers = [
        run("fit", "odd.csv", "--target", names[2], "--out", "odd\x1b.cw"),
        run("show", "odd\x1b.cw"),
        run("show", "absent\x1b.cw"),
        *(
            run("explain", "odd\x1b.cw", "odd.csv", *options)
            for options in ([], ["--node", "0"], ["--row", "0"])
        ),
    ]
    assert [status for status, *_ in answers] == [0, 0, 2, 0, 0, 0]
    for _, out, err in answers:
        assert (out + err).replace("\n", "").isprintable()
        assert not out or names[0] in out
    lines = answers[0][1].splitlines()
    for mark in ("→", "2 categories"):
        (_,) = {display_width(line.partition(mark)[0]) for line in lines if mark in line}


def test_explain_gives_a_nodes_rivals_a_rows_path_and_what_matters(run):
    run(*FIT, "--out", "churn.cw")
    model, table = load("churn.cw"), read_table("customers.csv")
    root = model.schema_.names[model.tree_.feature[0]]
    explain = ["explain", "churn.cw", "customers.csv"]
    assert f"* {root}" in run(*explain, "--node", "0")[1]
    out = run(*explain, "--row", "4")[1]
    assert f"Row 4 (line 6): the model predicts churn = {model.predict(table)[4]}" in out
    assert model._outcome(model.apply(table)[4]) in out and "Contributions" in out
    ranked = [line.split()[0] for line in run(*explain)[1].splitlines()[2:6]]
    assert set(ranked) == {"contract", "months", "monthly_charge", "support_calls"}

    table.frame.drop("churn").write_csv("new.csv")
    assert run("explain", "churn.cw", "new.csv", "--row", "4")[1] == out
    for arguments, words in [
        ([*explain, "--node", "99"], "no node 99"),
        ([*explain, "--row", "300"], "no row 300"),
        ([*explain, "--row", "0", "--node", "0"], "not both"),
        (["explain", "churn.cw", "new.csv", "--node", "0"], "no column 'churn'"),
        (["explain", "customers.csv", "churn.cw"], "customers.csv"),
    ]:
        status, _, err = run(*arguments)
        assert status == 2 and words in err


def test_the_demo_shows_the_gain_table_and_its_next_steps_work(run):
    status, out, _ = run("demo")
    assert status == 0
    assert all(figure in out for figure in ("0.9403", "0.6935", "0.9111", "0.7885", "0.8922"))
    assert Path("clearwood-demo/churn.html").stat().st_size > 10_000
    steps = [line.split()[1:] for line in out.splitlines() if line.startswith("  clearwood ")]
    assert [run(*step)[0] for step in steps if "best" not in step] == [0, 0, 0]
    assert run("demo", "--out", ".")[0] == 2  # It would overwrite the user's own customers.csv.


def test_long_work_shows_its_steps(run, monkeypatch):
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LINES", 0)
    assert "choosing its size, fold 5" in run(*FIT)[2]


def test_one_long_step_is_named_again_and_again(monkeypatch):
    said, twice = [], threading.Event()
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LOOKS", 0.001)
    monkeypatch.setattr(terminal, "say", lambda line: twice.set() if said else said.append(line))
    with terminal.working("Waiting"):
        assert twice.wait(60)
    assert said[0].startswith("Waiting ...")


def test_compiling_is_announced_once(capsys):
    import numba

    with terminal.working("Adding"):
        assert numba.njit(lambda a: a + 1)(1) + numba.njit(lambda a: a + 2)(1) == 5
    assert capsys.readouterr().err.count("Compiling") == 1


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from clearwood.cli import app; app(['fit', '--help'], standalone_mode=False);"
        "assert not {'numpy', 'numba', 'polars'} & set(sys.modules)"
    )
    assert "--target" in in_new_process(code, TERM="dumb").stdout
