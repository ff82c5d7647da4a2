import numpy as np
import polars as pl
import pytest

from clearwood import datasets, read_table, train
from clearwood.table.frames import as_table
from clearwood.workflow.checks import leaks
from clearwood.workflow.checks.roles import Roles
from clearwood.workflow.checks.screening import why_useless
from clearwood.workflow.preparing import prepare

N = 400


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def customers():
    return datasets.make_customers(N)


def warned(result):
    return [(note.kind, note.column) for note in result.warnings]


def drawn():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", np.arange(N), "a row number"),
        ("n", drawn().permutation(N) + 1000.0, "a row number"),
        ("n", np.sort(drawn().permutation(3 * N)[:N]), "a row number"),
        ("CustomerID", drawn().integers(10**9, size=N), "an identifier"),
        ("order no.", drawn().integers(10**9, size=N), "an identifier"),
        ("customer_id", np.arange(N) // 3, "an identifier"),
        ("编号", np.arange(7), "an identifier"),
        ("who", [f"u{number}" for number in range(N)], "an identifier"),
        ("ticket", [f"t{number % 300}" for number in range(N)], "nearly an identifier"),
        ("remark", [f"{'some words ' * 5}{number}" for number in range(N)], "free text"),
        ("year", [2024] * N, "the same in every row"),
        ("blank", [None] * N, "empty"),
        # Honest columns, however different their values are.
        ("weight", drawn().normal(size=N), None),
        ("weight", np.sort(drawn().normal(size=N)), None),
        ("income", drawn().permutation(20 * N)[:N], None),
        ("income", np.sort(drawn().permutation(10**6)[:N]), None),
        ("paid", drawn().permutation(10**6)[:N], None),
        ("number_of_clicks", drawn().permutation(10**6)[:N], None),
        ("seconds", 1_700_000_000 + 3600 * np.arange(N), None),
        ("store_id", np.arange(N) % 12, None),
        ("city", [f"c{number % 50}" for number in range(N)], None),
        ("flag", [1, None] * 9, None),
    ],
)
def test_identifiers_are_told_from_measurements(name, values, reason):
    found = why_useless(pl.Series(name, values))
    assert (found and found.reason) == reason


def test_the_row_number_of_a_file_sorted_by_its_target_is_left_out_unless_it_is_kept(customers):
    table = customers.sort("churn").with_row_index("n").with_columns(year=2024)
    result = train(table, "churn")
    assert warned(result) == [("identifier", "n")]
    assert [column.name for column in result.columns if not column.used] == ["n", "churn", "year"]
    assert result.model.schema_.names == customers.columns[:-1]
    assert warned(train(table, "churn", keep="n")) == [("leak", "n")]


def test_a_category_is_no_identifier_for_having_one_kind_of_row_each():
    shop = np.arange(600) % 60
    result = train(pl.DataFrame({"shop": [f"s{n}" for n in shop], "y": shop % 7 < 3}), "y")
    assert result.score == 1


def test_a_counter_is_a_measurement_where_it_is_the_only_column():
    table = pl.DataFrame({"x": range(12), "y": 2.5 * np.arange(12)})
    assert train(table, "y", model="linear").model.coef_ == pytest.approx([2.5])


def test_a_leak_is_found_by_its_values_or_by_its_gaps(customers, generator):
    left = customers["churn"] == "yes"
    table = customers.with_columns(
        status=np.where(left.to_numpy() ^ (generator.random(N) < 0.01), "closed", "open"),
        refund=pl.Series(generator.normal(size=N)).set(~left, None),
        hint=left.to_numpy() + generator.normal(0, 0.5, N),  # Strong, but honest.
    )
    result = train(table, "churn")
    assert warned(result) == [("leak", "status"), ("leak", "refund")]
    assert "'refund' is missing" in result.warnings[1].message


def test_a_long_tailed_target_in_other_units_is_a_leak(customers, generator):
    cost = np.exp(generator.normal(0, 3, N))
    assert warned(train(customers.with_columns(cost=cost, z=-cost / 7), "cost")) == [("leak", "z")]


@pytest.mark.parametrize("n_rows", [150, 2100])
@pytest.mark.parametrize("with_ids", [False, True])
def test_copies_of_rows_do_not_flatter_the_score(n_rows, with_ids, generator):
    table = pl.DataFrame(generator.normal(size=(n_rows, 3)), ["a", "b", "c"])
    table = pl.concat([table.with_columns(y=generator.integers(0, 2, n_rows))] * 4)
    result = train(table.with_row_index("id") if with_ids else table, "y", model="id3")
    assert result.score < 0.62  # A tree that met the copies would get nearly all of them right.
    assert warned(result)[0] == ("duplicate_rows", None)
    assert f"{3 * n_rows:,} rows" in result.warnings[0].message


def test_rows_that_repeat_by_chance_are_cases_of_their_own(generator):
    a, b = generator.integers(0, 4, (2, N))
    result = train(pl.DataFrame({"a": a, "b": b, "y": (a + b) % 2}), "y")
    assert result.score == 1
    assert "chance" in result.warnings[0].message


@pytest.mark.parametrize("n_rows", [150, 230, 600])
def test_a_lone_column_of_many_categories_is_no_identifier(generator, n_rows):
    codes = generator.integers(60, size=n_rows)
    result = train(pl.DataFrame({"shop": [f"shop {code}" for code in codes], "y": codes % 2}), "y")
    assert result.X.names == ["shop"]
    assert result.score > 0.85


def test_test_rows_that_were_learnt_are_counted_and_the_others_scored_apart(customers):
    new = datasets.make_customers(100, seed=1)
    result = train(customers, "churn", model="id3", test=pl.concat([new, customers.head(50)]))
    assert warned(result) == [("duplicate_rows", None)]
    assert "50 of the test file's 150 rows" in result.warnings[0].message
    assert f"{result.model.score(new, new['churn']):.3f}" in result.warnings[0].message


def test_rows_without_a_target_are_left_out_and_counted(customers):
    result = train(
        customers.with_columns(customers["churn"].clone().scatter([3, 9], None)), "churn"
    )
    assert warned(result) == [("missing_target", "churn")]
    assert "Left out 2 rows" in result.warnings[0].message
    assert result.model.tree_.n_rows[0] == len(result.y) == N - 2


def test_what_is_new_in_a_test_table_is_named(customers):
    test = datasets.make_customers(50, seed=1)
    test[0, "region"], test[1, "churn"], test[2, "churn"] = "abroad", "paused", None
    kinds = [kind for kind, _ in warned(train(customers, "churn", test=test))]
    assert kinds == ["missing_target", "unseen_category", "unseen_class"]


def test_on_flights_a_planted_copy_is_flagged_and_a_planted_row_number_left_out(tables):
    flights = pl.read_csv(tables / "nyc_flights_2013.csv.gz").with_row_index("n")
    flights = flights.with_columns(hours=(pl.col("arr_delay") / 60).round(2))
    result = train(flights, "arr_delay", settings={"max_depth": 1, "ccp_alpha": 0})
    expected = [("leak", "hours"), ("identifier", "n"), ("missing_target", "arr_delay")]
    assert warned(result) == expected
    assert "n" not in result.model.schema_.names


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("california_housing.csv.gz", "median_house_value"),
        ("letter_recognition.csv.gz", "letter"),
        ("breast_cancer.csv", "diagnosis"),
        ("iris.csv", "species"),
        ("wine.csv", "cultivar"),
    ],
)
def test_honest_tables_have_no_leak_and_no_identifier(tables, file, target):
    result = train(read_table(tables / file), target, settings={"max_depth": 1, "ccp_alpha": 0})
    assert not {"leak", "identifier"} & {note.kind for note in result.warnings}


def test_titanics_numbers_and_names_are_left_out_and_its_passengers_are_no_copies(tables):
    names = ["PassengerId", "Name", "Ticket", "Cabin"]
    expected = [*(("identifier", name) for name in names), ("unused_text", "Name")]
    assert warned(train(tables / "titanic.csv", "Survived")) == expected


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_bound_that_spares_columns_a_tree_hides_no_leak(task, generator, monkeypatch):
    signal = generator.normal(size=300)
    noisy = {f"x{n}": signal + 0.02 * n * generator.normal(size=300) for n in range(20)}
    frame = pl.DataFrame({**noisy, "noise": generator.normal(size=300)})
    frame = frame.with_columns(y=signal > 0 if task == "classification" else signal)
    options = {"drop": (), "keep": (), "positive": None, "seed": 0}
    sample = prepare(as_table(frame), "y", task, Roles(), **options).sample
    bounded = leaks.find_leaks(sample)
    monkeypatch.setattr(leaks._Trial, "may_give_away", lambda _, X: np.ones(X.shape[1], bool))
    assert bounded == leaks.find_leaks(sample)
    assert 0 < len(bounded) < 20
