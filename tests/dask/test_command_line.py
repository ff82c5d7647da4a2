import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose

from clearwood import datasets, load, read_table, save, train
from clearwood._spreadsheet import to_csv
from clearwood.cli import main
from clearwood.workflow.distributed import pieces
from clearwood.workflow.distributed import training as distributed_training
from clearwood.workflow.predict import predict_file

FIT = ["fit", "parts/*.csv", "--target", "churn"]
CUSTOMERS = datasets.make_customers(900).with_row_index("id").sort("churn", maintain_order=True)


@pytest.fixture
def run(cluster, tmp_path, monkeypatch, capsys):
    """run(*arguments): the exit status, standard output and standard error, on the cluster."""
    monkeypatch.chdir(tmp_path)
    CUSTOMERS.write_csv("all.csv")
    Path("parts").mkdir()
    CUSTOMERS.clear().write_csv("parts/0.csv")
    CUSTOMERS[:400].write_csv("parts/1.csv")
    CUSTOMERS[400:].select(CUSTOMERS.columns[::-1]).write_csv("parts/2.csv")

    def run(*arguments, scheduler=cluster.scheduler_address):
        monkeypatch.setattr(sys, "argv", ["clearwood", *arguments, "--scheduler", scheduler])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_files_give_the_model_that_one_file_gives_on_one_machine(run):
    status, out, err = run(*FIT, "--model", "linear", "--json", "--out", "churn.cw")
    assert status == 0, err
    result, model, alone = (
        json.loads(out),
        load("churn.cw"),
        train("all.csv", "churn", model="linear"),
    )
    assert (result["rows"], result["scored_rows"]) == (900, 180)
    assert [c["used"] for c in result["columns"]] == [c.used for c in alone.columns]
    assert "Warning: Column 'id'" in err
    assert model.schema_ == alone.model.schema_ and repr(model) == repr(alone.model)
    assert_allclose(model.predict_proba(alone.X), alone.model.predict_proba(alone.X), atol=1e-9)


def test_the_scored_model_never_saw_the_held_out_rows(run, monkeypatch):
    monkeypatch.setattr(distributed_training, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(distributed_training, "_NEGLIGIBLE", 0.1)
    generator = np.random.default_rng(0)
    noise = pl.DataFrame({"x": generator.random(900), "z": generator.random(900)})
    labels = generator.choice(["a", "b", ""], 900, p=[0.4, 0.4, 0.2])
    noise = noise.with_columns(y=pl.Series(labels), rare=pl.Series(np.arange(900) == 3))
    for number, part in enumerate(noise.iter_slices(250)):
        part.write_parquet(f"noise{number}.parquet")
    status, out, err = run(
        "fit", "noise*.parquet", "--target", "y", "--set", "ccp_alpha=0", "--json", "--out", "m.cw"
    )
    assert status == 0, err
    result, model, known = json.loads(out), load("m.cw"), noise.filter(labels != "")
    assert result["rows"] == len(known) and f"Left out {900 - len(known)} rows of 900" in err
    assert model.tree_.n_rows[0] == len(known) - result["scored_rows"]
    assert result["score"] < 0.7 and model.score(known, known["y"]) > 0.95
    assert "rare" in model.schema_.names and "a sample of 200 rows" in err


@pytest.mark.parametrize("model", ["tree", "forest", "boosting"])
def test_each_family_fits_a_folder_and_scores_a_test_file(run, model):
    datasets.make_customers(500, seed=1).write_csv("test.csv")
    few = ["--set", "n_estimators=6"] * (model != "tree")
    status, out, err = run("fit", "parts", *FIT[2:], "--model", model, "--test", "test.csv", *few)
    assert status == 0, err
    assert "in 900 rows" in out and "on the 500 rows of the test file" in out


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", None])
def test_predict_writes_what_one_machine_writes(run, name):
    model = train("all.csv", "churn", model="linear").model
    save(model, "churn.cw")
    status, out, err = run("predict", "churn.cw", "parts/*.csv", *["--out", name] * bool(name))
    assert status == 0, err
    if name is None:
        Path("out.csv").write_text(out)
    Path("alone.csv").write_bytes(to_csv(predict_file(model, "all.csv").frame))
    ours, alone = read_table(name or "out.csv").frame, read_table("alone.csv").frame
    assert ours[:, :-2].equals(alone[:, :-2])
    assert_allclose(ours[:, -2:], alone[:, -2:], atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "none/*.csv", *FIT[2:]], "No file matches 'none/*.csv'"),
        ([*FIT, "--model", "mlp"], "With --scheduler, --model must be one of"),
        ([*FIT, "--report", "report.html"], "--report needs all rows"),
        ([*FIT, "--out", "parts/1.csv"], "would overwrite an input"),
        ([*FIT, "--model", "forest", "--set", "oob_score=true"], "oob_score=True cannot be"),
        (["fit", "[ab]*.csv", *FIT[2:]], "b.csv has 'id'"),
        (["fit", "[ac]*.csv", *FIT[2:]], "c.csv: Column 'id', line 5, holds 'three'"),
    ],
)
def test_a_mistake_gets_one_message(run, arguments, message):
    CUSTOMERS.drop("id").write_csv("b.csv")
    rows = CUSTOMERS[:50].with_columns(pl.col("id").cast(pl.String))
    rows[3, "id"] = "three"
    rows.write_csv("c.csv")
    status, out, err = run(*arguments)
    assert (status, out) == (2, "") and message in err


def test_a_metric_and_subgroups_are_scored_on_the_cluster(run):
    options = ["--metric", "f1", "--positive", "no", "--by", "region", "--json"]
    summary = json.loads(run(*FIT, "--model", "linear", *options)[1])
    alone = train("all.csv", "churn", model="linear", metric="f1", positive="no", by="region")
    assert summary["score"] == pytest.approx(alone.score, abs=0.05)
    assert (summary["metric"], summary["positive"]) == ("f1", "no")
    assert len(summary["subgroups"]) == len(alone.subgroups)


@pytest.mark.parametrize(
    "option",
    [
        "--time id",
        "--group age",
        "--weight age",
        "--cost missed=2",
        "--interval 0.9",
        "--log-target",
    ],
)
def test_an_option_that_needs_all_rows_in_one_place_is_refused_by_name(run, option):
    status, _, err = run(*FIT, *option.split())
    assert status == 2 and f"{option.split()[0]} cannot go with --scheduler" in err


def test_an_address_that_makes_no_sense_is_named(run):
    status, _, err = run(*FIT, scheduler="nonsense://here")
    assert status == 2 and "No Dask scheduler answers at 'nonsense://here'" in err


def test_a_local_cluster_listens_on_loopback_alone(cluster):
    own = psutil.Process()
    sockets = [s for process in (own, *own.children(True)) for s in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("text", ["plain", '"two\nlines, ""quoted"""', '5" disk'])
def test_the_pieces_of_a_text_file_hold_its_rows_under_their_lines(
    tmp_path, monkeypatch, ending, text
):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 700)
    rows = [f"{row},{text if row % 7 == 0 else 'é'},{row / 4}" for row in range(400)]
    path = tmp_path / "large.csv"
    path.write_bytes(ending.join(["\ufeffExport of May", "", "n,note,x", *rows]).encode())
    grids = [piece.grid({}, []) for piece in pieces.cut(path, {})]
    whole = read_table(path)
    assert len(grids) > 5 and pl.concat(grid.cells for grid in grids).equals(whole.as_typed)
    assert np.concatenate([grid.lines for grid in grids]).tolist() == whole.lines.tolist()


def test_the_pieces_of_a_parquet_file_hold_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_CELLS", 1000)
    CUSTOMERS.write_parquet(path := tmp_path / "[large].parquet")
    grids = [piece.grid({}, []) for piece in pieces.cut(path, {})]
    assert len(grids) > 5
    assert pl.concat(grid.cells for grid in grids).equals(read_table(path).as_typed)
