import datetime
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from clearwood import (
    DecisionTreeClassifier,
    IntervalRegressor,
    KMeans,
    LinearRegression,
    load,
    save,
    train,
)
from clearwood.cli import main
from clearwood.drift import check
from clearwood.drift.shares import log_likelihood_ratio
from clearwood.errors import DataError, ModelFileError, ParameterError
from clearwood.profile import LEVELS, Profile, spread_rows

DAY = datetime.timedelta(days=1)


def houses(n_rows, seed=0, first_day=datetime.datetime(2023, 1, 1)):
    """A square foot is worth 100, a year of age -200, the town 20,000, and noise nothing."""
    generator = np.random.default_rng(seed)
    area, age = generator.lognormal(7.3, 0.3, n_rows).round(), generator.integers(0, 80, n_rows)
    place = generator.choice(["town", "village", "farm"], n_rows, p=[0.5, 0.3, 0.2])
    price = 100 * area - 200 * age + 20_000 * (place == "town") + generator.normal(0, 5000, n_rows)
    return pl.DataFrame(
        {
            "area": area,
            "age": age,
            "place": place,
            "heating": generator.choice(["gas", "oil"], n_rows),
            "noise": generator.normal(size=n_rows),
            "sold": [first_day + DAY * day for day in generator.uniform(0, 300, n_rows).round(2)],
            "price": price,
        }
    )


TRAINING, LATER = houses(1500), houses(800, 1, datetime.datetime(2024, 1, 1))
EVERY_FIFTH = pl.int_range(pl.len()) % 5 == 0


@pytest.fixture(scope="module")
def model():
    return LinearRegression().fit(TRAINING.drop("price"), TRAINING["price"])


@pytest.fixture
def clearwood(tmp_path, monkeypatch, capsys):
    """clearwood(*arguments): the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["clearwood", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_profile_has_numpys_quantiles_and_shares(model):
    X = TRAINING.drop("price").with_columns(area=pl.when(~EVERY_FIFTH).then("area"))
    profile = Profile.of(model.schema_, model.encode(X), 1500)
    expected = np.nanquantile(X["area"].to_numpy(), LEVELS, method="nearest")
    np.testing.assert_array_equal(profile.quantiles[0], expected)
    assert profile.missing == pytest.approx([0.2, 0, 0, 0, 0, 0])
    counts = X["place"].value_counts().sort("place")["count"].to_numpy()
    assert profile.shares[2] == pytest.approx(counts / 1500)


def test_the_profile_does_not_grow_with_the_rows_or_fall_in_step_with_them():
    X = np.random.default_rng(0).normal(size=(48_000, 3))
    small, large = (LinearRegression().fit(X[:n], X[:n, 0]) for n in (200, 48_000))
    assert len(pickle.dumps(large.profile_)) < len(pickle.dumps(small.profile_)) + 20
    assert np.ptp(np.bincount(spread_rows(48_000, 2000) % 24)) < 10


def test_a_profile_that_makes_no_sense_is_refused(tmp_path):
    model = LinearRegression().fit(np.arange(9.0)[:, None], np.arange(9))
    model.profile_.quantiles[0, 3] = 100
    save(model, tmp_path / "model.cw")
    with pytest.raises(ModelFileError, match="profile"):
        load(tmp_path / "model.cw")


def test_the_test_of_shares_is_the_g_test():
    counts = np.array([[30, 50, 20], [5, 40, 0]])
    expected = stats.chi2_contingency(counts, lambda_="log-likelihood").statistic
    assert 2 * log_likelihood_ratio(counts[0] / 100, 100, counts[1] / 45, 45) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("n_rows", [1, 30, 800, 30_000])
def test_rows_like_the_old_ones_have_no_drift_though_their_dates_moved_on(model, n_rows):
    later = houses(n_rows, 2, datetime.datetime(2025, 6, 1))
    assert check(model, later.cast({"noise": pl.Float32})).drift == ()


def test_a_small_change_in_a_large_table_is_no_drift():
    X, later = np.random.default_rng(0).normal(size=(2, 50_000, 1))
    model = LinearRegression().fit(X, X[:, 0])
    assert not check(model, later + 0.1).drift
    assert check(model, later + 0.4).drift[0].column == "x0"


def test_a_column_of_many_rare_names_has_no_drift_until_they_change():
    generator = np.random.default_rng(0)
    old, new = (pl.DataFrame({"name": generator.zipf(1.3, 3000).astype(str)}) for _ in range(2))
    model = DecisionTreeClassifier(max_depth=2).fit(old, generator.random(3000) < 0.5)
    assert not check(model, new).drift
    assert check(model, new.select(name="x" + pl.col("name"))).drift[0].kind == "new_categories"


def test_new_groups_are_no_drift_for_a_model_that_knows_of_groups():
    def visits(n_patients, seed):
        generator, patient = np.random.default_rng(seed), np.repeat(np.arange(n_patients), 50)
        age, ward = generator.normal(60, 10, n_patients), generator.choice([*"abc"], n_patients)
        dose = generator.normal(size=len(patient))
        columns = {"patient": patient, "age": age[patient], "ward": ward[patient], "dose": dose}
        return pl.DataFrame(columns | {"pain": dose + generator.normal(size=len(patient))})

    model, later = (
        train(visits(40, 0), "pain", model="linear", group="patient").model,
        visits(10, 1),
    )
    assert not check(model, later).drift
    changed = later.with_columns(pl.col("age") * 12, pl.col("dose") + 0.5)
    assert {each.column for each in check(model, changed).drift} == {"dose", "age"}


def test_one_broken_column_does_not_hide_the_effect_of_another():
    X = np.random.default_rng(0).random((2000, 2))
    model = DecisionTreeClassifier().fit(X, (X > 0.5).all(axis=1))
    effects = [each.effect for each in check(model, X * [0.01, 0.1]).drift]
    assert effects == pytest.approx([0.25, 0.25], abs=0.04)


def test_years_that_moved_on_are_no_drift_but_years_that_shifted_are():
    years = pl.DataFrame({"year": np.resize(np.arange(2010, 2025), 600)})
    model = LinearRegression().fit(years, np.arange(600))
    assert not check(model, pl.DataFrame({"year": [2025] * 300})).drift
    assert check(model, years + 3).drift


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (pl.col("area") * 0.092903, "unit", "as from square feet to square metres"),
        (pl.col("area") * 1000, "unit", "as from thousands to ones"),
        (pl.col("age") * 1.8 + 32, "unit", "Celsius had become Fahrenheit"),
        (pl.col("noise") - 0.5, "shift", "down by 0.6 standard deviations"),
        (pl.col("noise") * 0, "shift", "Every value is 0"),
        (
            pl.when(EVERY_FIFTH).then(-999).otherwise("age").alias("age"),
            "range",
            "0 to 79, as far as -999",
        ),
        (pl.when(~EVERY_FIFTH).then("area"), "gaps", "20% of its cells are missing, against 0%"),
        (pl.lit(None).alias("place"), "gaps", "100% of its cells"),
        (pl.lit(None).alias("sold"), "gaps", "100% of its cells"),
        (pl.col("place").replace("town", "city"), "new_categories", "'city'. No row has 'town'"),
        (pl.col("place").replace("town", "farm"), "shares", "'town' went from 51% to 0%"),
        (pl.col("sold").dt.offset_by("-100y"), "range", "such as 1924-01-01"),
        (pl.col("sold").dt.truncate("1d"), "shift", "lost their times of day"),
        (pl.col("area").cast(str) + " sq m?", "type", "cannot read it"),
        (pl.col("noise").alias("place"), "type", "cannot read it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_for_what_it_is(model, change, kind, words):
    (found,) = check(model, LATER.with_columns(change)).drift
    assert (found.column, found.kind) == (change.meta.output_name(), kind)
    assert words in found.message
    assert sum(each.now for each in found.bins) == pytest.approx(1)
    assert sum(each.before for each in found.bins) == pytest.approx(1)


@pytest.mark.parametrize("pair", [("area", "age"), ("place", "heating")])
def test_a_swap_is_recognised(model, pair):
    found = check(model, LATER.rename(dict(zip(pair, pair[::-1], strict=True)))).drift
    assert {(each.column, each.kind) for each in found} == {(name, "swap") for name in pair}


def test_columns_are_ranked_by_their_effect_and_not_by_their_shift(model):
    later = LATER.with_columns(pl.col("noise") + 5, pl.col("area") + 300, pl.col("age") + 30)
    found = check(model, later).drift
    assert [each.column for each in found] == ["area", "age", "noise"]
    assert found[2].size > found[0].size
    assert [each.effect for each in found[:2]] == pytest.approx([300 * 100, 30 * 200], rel=0.15)


def test_a_few_odd_cells_are_noted_and_no_drift(model):
    later = LATER.clone()
    later[0, "place"], later[1, "age"], later[2, "area"] = "moon", None, 1e6
    found = check(model, later)
    assert not found.drift
    assert [note.split("'")[1] for note in found.notes] == ["area", "age", "place"]


def test_scores_stand_beside_those_at_training():
    result = train(TRAINING, "price", model="linear", drop="sold")
    later = LATER.with_columns(price=pl.when(~EVERY_FIFTH).then("price"))
    found, known = check(result.model, later, by="place"), later.drop_nulls()
    expected = r2_score(known["price"], result.model.predict(known))
    assert (found.n_scored, found.scores["r2"]) == (640, pytest.approx(expected))
    assert (found.training_scores, found.worse) == (result.scores, ())
    assert {each.name: each.n_rows for each in found.groups} == dict(
        known["place"].value_counts().rows()
    )
    dearer = check(result.model, LATER.with_columns(pl.col("price") * 1.2))
    assert "rmse" in dearer.worse
    assert not dearer.drift
    assert not check(result.model, LATER.drop("price")).scores
    assert "not scored" in check(result.model, LATER.with_columns(price=pl.lit("to do"))).notes[0]


def test_text_is_checked_by_its_gaps_and_lengths():
    generator = np.random.default_rng(0)
    words = np.array(["good", "bad", "fine", "awful", "the", "food", "was", "very", "service"])
    texts = [" ".join(generator.choice(words, generator.integers(6, 15))) for _ in range(900)]
    X = pl.DataFrame({"review": texts})
    model = LinearRegression(derive=True).fit(X[:600], [each.count("good") for each in texts[:600]])
    assert not check(model, X[600:]).drift
    (found,) = check(model, X[600:].select(pl.col("review").str.head(20))).drift
    assert "lengths" in found.message
    assert found.effect > 0


def test_a_model_of_another_library_is_checked_against_its_training_rows():
    old, new = (
        pd.DataFrame(each.drop("sold").to_dict(as_series=False)) for each in (TRAINING, LATER)
    )
    columns = make_column_transformer(
        (OneHotEncoder(), ["place", "heating"]), remainder="passthrough"
    )
    model = make_pipeline(columns, Ridge()).fit(old.drop(columns="price"), old["price"])
    new["area"] += 300
    with pytest.raises(ParameterError, match="reference=X_train"):
        check(model, new)
    found = check(model, new, reference=old, target="price")
    assert [(each.column, round(each.effect, -4)) for each in found.drift] == [("area", 30_000)]
    assert found.scores["r2"] == pytest.approx(model.score(new.drop(columns="price"), new["price"]))
    wrapped = IntervalRegressor(model).fit(old.drop(columns="price"), old["price"])
    found = check(wrapped, new)
    assert (found.drift[0].column, found.scores["coverage"] < 0.1) == ("area", True)


def test_clusters_are_checked_too():
    X = TRAINING.select("area", "age")
    found = check(KMeans(3, random_state=0).fit(X), LATER.with_columns(pl.col("area") * 2))
    assert (found.measure, found.drift[0].column, found.scores) == ("label", "area", {})


def test_a_table_that_lacks_a_column_is_an_error(model):
    with pytest.raises(DataError, match="lacks 1 column"):
        check(model, LATER.drop("age"))
    with pytest.raises(DataError, match="no column 'plaice'"):
        check(model, LATER, by="plaice")


def test_the_command_exits_with_1_on_drift_and_writes_a_report(clearwood):
    TRAINING.write_csv("old.csv")
    LATER.write_csv("fine.csv")
    script = pl.col("place").replace("farm", "<script>x</script>")
    LATER.with_columns(pl.col("area") * 0.0929, script).write_csv("metric.csv")
    assert (
        clearwood("fit", "old.csv", "--target", "price", "--model", "linear", "--out", "m.cw")[0]
        == 0
    )

    status, out, _ = clearwood("check", "m.cw", "fine.csv")
    assert (status, "No drift" in out, "At training" in out) == (0, True, True)
    status, out, _ = clearwood("check", "m.cw", "metric.csv", "--json", "--report", "r.html")
    found, page = json.loads(out), Path("r.html").read_text("utf-8")
    assert (status, [each["column"] for each in found["drift"]]) == (1, ["area", "place"])
    assert found["scores"]["r2"] < 0 < found["training_scores"]["r2"]
    assert "square metres" in page
    assert "<script>x" not in page
    assert clearwood("check", "m.cw", "absent.csv")[0] == 2

    assert "drifted" not in clearwood("predict", "m.cw", "fine.csv")[2]
    status, _, err = clearwood("predict", "m.cw", "metric.csv")
    (line,) = [line for line in err.splitlines() if "drifted" in line]
    assert (status, "'area'" in line, "clearwood check" in line) == (0, True, True)


def test_a_model_without_a_profile_is_scored_and_told_so(clearwood):
    model = LinearRegression().fit(TRAINING.select("area", "age"), TRAINING["price"])
    model.profile_ = None  # As when it is loaded from a file of format 1.
    save(model, "m.cw")
    LATER.with_columns(pl.col("area") * 9).write_csv("later.csv")
    status, out, err = clearwood("check", "m.cw", "later.csv", "--json")
    assert (status, json.loads(out)["drift"], "no profile" in err) == (0, [], True)
    assert json.loads(out)["scores"]["r2"] < 0
    assert check(model, "later.csv", reference=TRAINING).drift[0].column == "area"


def test_a_file_of_format_1_is_scored():
    folder = Path(__file__).parents[1] / "format_1"
    found = check(load(folder / "GradientBoostingRegressor.cw"), folder / "rows.csv")
    assert (found.has_profile, found.drift, found.training_scores) == (False, (), {})
    assert found.scores["r2"] > 0
    assert "no profile" in found.verdict
