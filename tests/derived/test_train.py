import numpy as np
import polars as pl
import pytest

from clearwood import train


@pytest.fixture
def table(orders):
    return orders[0].with_columns(price=orders[1])


def notes(result, kind):
    return [note.message for note in result.warnings if note.kind == kind]


def accounts(result):
    return {column.name: column.account for column in result.columns}


def test_text_is_used_only_if_kept_and_a_note_says_what_it_would_gain(table):
    without = train(table, "price", model="linear")
    assert without.model.feature_names_in_.tolist() == ["size", "date", "shop"]
    assert "with its weekday" in accounts(without)["date"]
    (note,) = notes(without, "unused_text")
    assert "would help" in note and "--keep review" in note

    kept = train(table, "price", model="linear", keep="review")
    assert kept.score > without.score + 0.2 and not notes(kept, "unused_text")
    assert accounts(kept)["review"].startswith("text; as a score of")


def test_text_that_says_nothing_is_not_recommended(table):
    shuffled = table.with_columns(table["review"].shuffle(0))
    (note,) = notes(train(shuffled, "price", model="linear"), "unused_text")
    assert "little or nothing" in note


@pytest.mark.parametrize("model", ["tree", "id3"])
def test_text_is_used_when_no_other_column_remains(table, model):
    alone = table.select("review", refund=pl.col("review").str.contains("Refund"))
    assert train(alone, "refund", model=model).score == 1


def test_long_names_that_recur_stay_categories_in_every_fold(table):
    long = table.select("size", "price", shop="The little " + pl.col("shop"))[:220]
    result = train(long, "price", model="linear")
    for model in (result.model, *(fold.model for fold in result.held_out.folds)):
        assert model.schema_.columns[1].kind == "category"


def test_the_textbooks_trees_and_a_given_setting_derive_nothing(table):
    classes = table.select("date", "size", dear=pl.col("price") > 0)[:300]
    assert train(classes, "dear").model.schema_.derived
    assert not train(classes, "dear", model="c45").model.schema_.derived
    assert not train(classes, "dear", settings={"derive": False}).model.schema_.derived


@pytest.mark.parametrize(("offset", "n_notes"), [("+02:00", 1), ("Z", 0), ("", 0)])
def test_a_file_with_only_offsets_gets_a_note(offset, n_notes, tmp_path):
    rows = [
        f"2024-03-{1 + n // 24:02}T{n % 24:02}:00:00{offset},{n % 24 > 8:d}.5" for n in range(480)
    ]
    (tmp_path / "hours.csv").write_text("\n".join(["at,load", *rows]))
    result = train(tmp_path / "hours.csv", "load", model="linear", task="regression")
    assert result.score > 0.99 and len(notes(result, "calendar_in_utc")) == n_notes


@pytest.mark.parametrize("model", ["linear", "tree"])
def test_the_logarithm_is_suggested_only_where_it_helps(model):
    generator = np.random.default_rng(0)
    x, noise = generator.normal(size=(2000, 3)), generator.normal(0, 0.4, 2000)
    table = pl.DataFrame(x).with_columns(y=np.exp(x.sum(axis=1) / 2 + noise))
    assert "--log-target" in notes(train(table, "y", model=model), "skewed_target")[0]
    if model == "linear":
        assert not notes(train(table, "y", model=model, log_target=True), "skewed_target")
        added = pl.DataFrame(np.exp(x)).with_columns(y=np.exp(x).sum(axis=1))
        assert not notes(train(added, "y", model=model), "skewed_target")
