import sys

import numpy as np
import polars as pl
import pytest

from clearwood import datasets, metrics
from clearwood.cli import main
from clearwood.workflow import cluster as workflow

SHOPPERS = (
    "joined;spent;member\n01.02.2024;1.000,50;1\n03.02.2024;1.099,50;1\n14.02.2024;900,00;1\n"
    "14.11.2024;10,00;0\n16.11.2024;12,00;0\n"
)


@pytest.fixture
def cluster(tmp_path, monkeypatch, capsys):
    """cluster(text, frame or path, *options): the exit status, standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        if isinstance(table, pl.DataFrame):
            table = table.write_csv()
        if isinstance(table, str):
            (tmp_path / "rows.csv").write_text(table, encoding="utf-8")
            table = "rows.csv"
        monkeypatch.setattr(sys, "argv", ["clearwood", "cluster", str(table), *options])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("search_rows", [100, 3000])
def test_blobs_are_counted_and_found_whatever_the_units(cluster, monkeypatch, search_rows):
    monkeypatch.setattr(workflow, "SEARCH_ROWS", search_rows)
    X, y, _ = datasets.make_blobs(400, centers=[[0, 0], [0, 9], [9, 0], [9, 9]])
    status, out, _ = cluster(
        pl.DataFrame({"metres": X[:, 0] * 1e6, "tonnes": X[:, 1] / 100}), "--out", "out.csv"
    )
    assert status == 0
    assert out.startswith("4 clusters in 400 rows")
    assert metrics.adjusted_rand_index(y, pl.read_csv("out.csv")["cluster"]) == 1


def test_each_cluster_is_described_against_the_other_rows(cluster):
    _, out, _ = cluster(SHOPPERS, "--out", "out.csv")
    first = out.split("\n\n")[1].splitlines()
    assert first[0] == "Cluster 0: 3 rows (60%)"
    assert set(first[1:]) == {
        "  member = 1 in 100% of its rows (others: 0%)",
        "  spent is high: 1,000 on average (others: 11)",
        "  joined is early: 2024-02-06 on average (others: 2024-11-15)",
    }
    assert pl.read_csv("out.csv").row(0) == ("01.02.2024", "1.000,50", 1, 0)


def test_ones_and_zeros_cluster_as_yes_and_no_do(cluster):
    table = datasets.make_customers(200).select("age", "months", "churn")
    flagged = table.with_columns((pl.col("churn") == "yes").cast(int))
    assert cluster(table)[1].splitlines()[:3] == cluster(flagged)[1].splitlines()[:3]


def test_identifiers_are_left_out_unless_they_are_kept(cluster, tables):
    _, out, err = cluster(tables / "titanic.csv", "--clusters", "2", "--drop", "survived")
    assert "Columns: Pclass, Sex, Age, SibSp, Parch, Fare, Embarked\n" in out
    assert "--keep PassengerId" in err
    assert "--type Ticket" not in err
    assert (
        "Columns: PassengerId"
        in cluster(tables / "titanic.csv", "--clusters", "2", "--keep", "PassengerId")[1]
    )


def test_the_wines_cultivars_are_found_without_their_labels(cluster, tables):
    _, out, _ = cluster(tables / "wine.csv", "--drop", "cultivar", "--out", "out.csv")
    assert out.startswith("3 clusters")
    rows = pl.read_csv("out.csv")
    assert metrics.adjusted_rand_index(rows["cultivar"], rows["cluster"]) > 0.85


def test_noise_is_called_weak_and_the_same_seed_gives_the_same_text(cluster):
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(150, 8)))
    assert "is weak" in cluster(noise)[2]
    assert cluster(noise, "--seed", "3")[1] == cluster(noise, "--seed", "3")[1]


def test_the_order_of_the_columns_plays_no_part(cluster):
    table, labels = datasets.make_customers(60), []
    for columns in (table.columns, table.columns[::-1]):
        cluster(table.select(columns), "--clusters", "5", "--out", "out.csv")
        labels.append(pl.read_csv("out.csv")["cluster"].to_list())
    assert labels[0] == labels[1]


def test_a_cells_text_stays_text(cluster):
    table = pl.DataFrame({"cluster": ["=1+1\x1b[2J"] * 3 + ["plain"] * 2, "size": [1, 2, 1, 8, 9]})
    _, out, _ = cluster(table, "--clusters", "2", "--out", "out.csv")
    assert "=1+1\\x1b[2J" in out
    assert pl.read_csv("out.csv").row(0, named=True) == {
        "cluster": "'=1+1\x1b[2J",
        "size": 1,
        "new_cluster": 0,
    }


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (SHOPPERS, ["--clusters", "0"], "at least 1"),
        (SHOPPERS, ["--clusters", "6"], "5 rows cannot fill 6"),
        (SHOPPERS, ["--drop", "spend"], "Did you mean 'spent'"),
        (SHOPPERS, ["--drop", "spent", "--keep", "spent"], "Choose one"),
        (SHOPPERS, ["--out", "rows.csv"], "overwrite"),
        ("x\n2\n2\n2\n8\n8\n", ["--clusters", "3"], "only 2 distinct rows"),
        ("x,y\n1,a\n1,a\n1,a\n", [], "No column is left"),
        ("x,y\n1,5\n2,7\n", [], "Give --clusters"),
    ],
)
def test_a_mistake_gets_one_message(cluster, text, options, cause):
    status, out, err = cluster(text, *options)
    assert (status, out) == (2, "")
    assert cause in err


def test_a_name_for_another_format_is_refused_before_any_work(cluster):
    status, printed, said = cluster(SHOPPERS, "--out", "groups.xlsx")
    assert (status, printed) == (2, "")
    assert "written as CSV" in said
