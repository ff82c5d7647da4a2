import json

import numpy as np
import polars as pl
import pytest

import clearwood
from clearwood import LinearRegression, datasets, export, read_table, train
from clearwood.errors import DataError, ParameterError
from clearwood.models.trees import SingleTree
from clearwood.table.frames import as_table
from clearwood.workflow.checks.roles import Roles
from clearwood.workflow.choosing import Recipe
from clearwood.workflow.preparing import prepare
from clearwood.workflow.scorecard import Judge
from clearwood.workflow.summary import as_json, as_text

MODELS = ["tree", "id3", "c45", "additive", "forest", "boosting", "linear", "mlp", "best"]


def noise(n_rows, seed=0):
    generator = np.random.default_rng(seed)
    columns = {name: generator.normal(size=n_rows) for name in "abc"}
    return pl.DataFrame(columns | {"y": generator.integers(0, 2, n_rows)})


def test_the_tree_is_the_one_that_made_the_data_and_is_fitted_on_all_rows():
    result = train(datasets.make_customers(3000), "churn")
    model = result.model
    used = {model.schema_.names[feature] for feature in model.tree_.feature if feature >= 0}
    assert used == {"contract", "months", "monthly_charge", "support_calls"}
    assert model.get_n_leaves() == 5
    assert model.tree_.n_rows[0] == 3000
    assert abs(result.score - 0.95) < result.held_out.margin < 0.025
    assert (result.warnings, result.findings) == ((), ())


@pytest.mark.parametrize(
    ("target", "settings"),
    [("monthly_charge", {}), ("churn", {}), ("churn", {"forced_splits": [("age", 40)]})],
)
def test_the_printed_settings_grow_the_same_tree_again(target, settings):
    shops = [f"shop {number}" for number in np.random.default_rng(0).integers(40, size=500)]
    table = datasets.make_customers(500).with_columns(shop=pl.Series(shops))
    result = train(table, target, settings=settings, test=table)
    again = eval(f"clearwood.{result.model!r}", {"clearwood": clearwood})
    assert export.to_text(again.fit(result.X, result.y)) == export.to_text(result.model)
    assert np.array_equal(again.tree_.value, result.model.tree_.value)
    assert ("1  age <= 40" in export.to_text(again)) == bool(settings)


def test_no_leaf_is_certain_and_thresholds_are_round():
    result = train(noise(500).with_columns(y=pl.col("a") > 0.5), "y")
    assert result.model.tree_.threshold[0] == 0.5
    assert 0 < result.held_out.probabilities.min() < 0.01


def test_noise_mostly_gets_a_single_leaf_and_is_said_to_be_no_better_than_the_baseline():
    results = [train(noise(300, seed), "y") for seed in range(5)]
    # One time in four or five, some size is more than one standard error better by luck.
    assert np.median([result.model.get_n_leaves() for result in results]) == 1
    for result in results:
        assert "no_better_than_baseline" in [finding.kind for finding in result.findings]
        assert "not clearly better" in as_text(result)


@pytest.mark.parametrize(("n_rows", "method"), [(200, "cross_validation"), (2500, "hold_out")])
def test_no_scored_row_is_seen_by_the_model_that_scores_it_or_by_its_rivals(
    n_rows, method, monkeypatch
):
    events, encode = [], SingleTree._training_rows

    def spy(self, X, y, *others):
        rows = encode(self, X, y, *others)
        events.append((step, set(rows.X[:, 0])))
        return rows

    def progress(words):
        nonlocal step
        step = words.partition(",")[0]

    step = None
    monkeypatch.setattr(SingleTree, "_training_rows", spy)
    held_out = train(noise(n_rows), "y", progress=progress).held_out
    assert held_out.method == method
    fits = [seen for step, seen in events if step in ("Scoring", "Scoring fold 1")]
    assert len(fits) == 6  # One tree for each of five folds, and one for all their rows.
    assert set(held_out.X["a"]).isdisjoint(set().union(*fits))


def test_with_a_test_table_the_score_and_baseline_are_those_of_its_rows():
    test = datasets.make_customers(300, seed=1)
    result = train(datasets.make_customers(600), "churn", test=test.select(test.columns[::-1]))
    assert result.score == np.mean(result.model.predict(test) == test["churn"].to_numpy())
    assert result.baseline == (test["churn"] == "no").mean()
    assert result.held_out.method == "test_file"


def test_a_regressions_margin_matches_the_spread_of_a_bootstrap():
    table = noise(400).with_columns(y=pl.col("a") + pl.col("b") * pl.col("c"))
    held_out = train(table, "y", model="linear").held_out
    draws = np.random.default_rng(0).integers(400, size=(2000, 400))
    truth, predicted = held_out.truth[draws], held_out.predicted[draws]
    scores = 1 - ((truth - predicted) ** 2).mean(axis=1) / truth.var(axis=1)
    assert held_out.margin == pytest.approx(1.96 * scores.std(), rel=0.1)


def test_sixty_leaves_are_the_limit_unless_a_setting_says_otherwise():
    table = noise(2500).with_columns(y=pl.col("a") + pl.col("b"))
    capped = train(table, "y")
    assert 40 < capped.model.get_n_leaves() <= 60
    assert "max_leaf_nodes" in capped.choice
    assert 60 < train(table, "y", settings={"max_leaf_nodes": 200}).model.get_n_leaves() <= 200
    assert train(table, "y", settings={"max_depth": 2}).model.get_n_leaves() == 4
    assert train(table, "y", settings={"ccp_alpha": 0}).model.get_n_leaves() == 2500


def test_a_rare_class_that_is_nowhere_the_majority_still_gets_its_split():
    table = noise(3000)
    chance = np.where(table["a"] > 1, 0.25, 0.01)
    result = train(table.with_columns(y=np.random.default_rng(1).random(3000) < chance), "y")
    assert result.model.tree_.threshold[0] == pytest.approx(1, abs=0.2)
    assert [note.kind for note in result.warnings] == ["class_imbalance"]


def test_best_finds_the_linear_model_for_a_plane_and_compares_it_with_the_others():
    table = noise(1000).with_columns(y=pl.col("a") - pl.col("b") + 0.5 * pl.col("y"))
    result = train(table, "y", model="best", settings={"n_estimators": 10})
    names = [each.name for each in result.comparison]
    assert names == ["tree", "linear", "additive", "forest", "boosting", "baseline"]
    assert [each.name for each in result.comparison if each.chosen] == ["linear"]
    assert result.model.coef_ == pytest.approx([1, -1, 0], abs=0.05)
    assert "linear model keeps all of boosting's gain" in as_text(result)
    assert abs(result.comparison[-1].score) < 0.01
    assert all(0 < each.spread < 0.2 for each in result.comparison)


@pytest.mark.parametrize(("penalty", "chosen"), [(15, "plain"), (300, "exact")])
def test_the_earlier_family_is_chosen_where_it_is_within_a_standard_error(penalty, chosen):
    table = as_table(noise(300).with_columns(y=pl.col("a") + 2 * pl.col("y")))
    sample = prepare(table, "y", None, Roles(), drop=(), keep=(), positive=None, seed=0).sample
    rivals = {"plain": LinearRegression(alpha=penalty), "exact": LinearRegression()}
    fitted = Recipe(rivals, (), Judge.of(None, "regression", None)).fit(sample, lambda _: None)
    plain, exact, _ = fitted.comparison
    assert exact.scores["rmse"] < plain.scores["rmse"]
    assert fitted.family == chosen and ("easiest to read" in fitted.choice) == (chosen == "plain")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("labels", "method"), [("ab", "training_rows"), ("aaaaaab", "cross_validation")]
)
def test_a_tiny_table_works_and_says_how_it_was_scored(model, labels, method):
    table = pl.DataFrame({"x": np.arange(len(labels)) / 2, "y": list(labels)})
    few_trees = {name: {"n_estimators": 3} for name in ("forest", "boosting", "best")}
    settings = (few_trees | {"mlp": {"max_iter": 5}}).get(model)
    result = train(table, "y", model=model, settings=settings)
    assert result.held_out.method == method
    assert ("too few to hold any out" in as_text(result)) == (method == "training_rows")
    assert json.loads(json.dumps(as_json(result), allow_nan=False))["rows"] == len(labels)


@pytest.mark.parametrize(
    ("values", "task", "classes"),
    [
        ([0.0, 1.0] * 15, None, [0, 1]),
        ([1, 2, 3] * 10, None, [1, 2, 3]),
        ([0.5, 1.5] * 15, None, ["0.5", "1.5"]),
        ([True, False] * 15, None, [False, True]),
        ([0.5, 1.5, 2.0] * 10, "classification", ["0.5", "1.5", "2"]),
        ([0.5, 1.5, 2.0] * 10, None, None),
        ([1, 2, 3] * 10, "regression", None),
        ([310, 250, 470, 520, 180, 250], None, None),
    ],
)
def test_the_task_follows_from_the_target_unless_it_is_named(values, task, classes):
    table = noise(len(values)).with_columns(y=pl.Series(values))
    result = train(table, "y", task=task, test=table)
    assert result.task == ("regression" if classes is None else "classification")
    assert repr(getattr(result.model, "classes_", np.array(None)).tolist()) == repr(classes)


def test_a_file_and_every_kind_of_frame_give_the_same_tree(tmp_path):
    frame = datasets.make_customers(200)
    frame.write_csv(path := tmp_path / "customers.csv")
    tables = [frame, frame.to_pandas(), frame.to_arrow(), path, read_table(path)]
    results = [train(table, "churn") for table in tables]
    assert len({(export.to_text(each.model), each.score) for each in results}) == 1


def test_a_frames_spellings_are_merged_with_a_note():
    frame = pl.DataFrame({"colour": ["red", "red", "Red ", "green"] * 5, "y": [1, 1, 1, 0] * 5})
    result = train(frame, "y")
    assert result.model.schema_.columns[0].categories == ("green", "red")
    assert [note.kind for note in result.table.notes] == ["merged_spellings"]
    assert result.model.predict(frame).tolist() == frame["y"].to_list()


def test_pruning_by_validation_rows_gets_rows_of_its_own():
    result = train(datasets.make_customers(300), "churn", model="id3", settings={"pruning": "pre"})
    assert result.model.tree_.n_rows[0] == 200
    assert "pruned by 100 others" in result.choice


def test_training_that_is_cut_short_is_a_finding():
    result = train(datasets.make_customers(200), "churn", model="linear", settings={"max_iter": 2})
    assert [finding.kind for finding in result.findings] == ["not_converged"]
    assert result.model.callback is None


@pytest.mark.parametrize(
    ("change", "options", "error", "words"),
    [
        ({}, {"target": "z"}, DataError, "no column 'z'"),
        ({"y": 1}, {}, DataError, "nothing to learn"),
        ({"y": None}, {}, DataError, "missing in every row"),
        ({"y": "no. " + pl.col("a").cast(pl.String)}, {}, DataError, "40 different values"),
        ({"y": pl.col("y").cast(pl.Date)}, {}, DataError, "holds dates"),
        ({"y": pl.col("y").cast(pl.String)}, {"task": "regression"}, DataError, "needs numbers"),
        ({"a": float("inf")}, {}, DataError, "'a' holds infinity"),
        ({"y": pl.col("a")}, {"model": "id3"}, ParameterError, "predicts classes"),
        ({}, {"model": "bush"}, ParameterError, "'forest'"),
        ({}, {"task": "guess"}, ParameterError, "'regression'"),
        ({}, {"settings": {"max_dept": 3}}, ParameterError, "Did you mean 'max_depth'"),
        ({}, {"settings": {"max_depth": 0}}, ParameterError, "max_depth must be"),
        ({}, {"seed": -1}, ParameterError, "seed"),
        ({}, {"drop": "y"}, ParameterError, "is the target"),
        ({}, {"drop": "a", "keep": "A"}, ParameterError, "Both"),
        ({}, {"drop": ["a", "b", "c"]}, DataError, "No column is left"),
        ({}, {"test": noise(9).drop("b")}, DataError, "test file.*lacks.*'b'"),
        ({}, {"test": noise(9).drop("y")}, DataError, "test file.*no column 'y'"),
        ({}, {"test": noise(9).with_columns(y=7)}, DataError, "same labels"),
        ({}, {"test": np.zeros((3, 4))}, DataError, "not a ndarray"),
    ],
)
def test_a_mistake_is_named(change, options, error, words):
    with pytest.raises(error, match=words):
        train(noise(40).with_columns(**change), **{"target": "y"} | options)


def test_adult_gets_a_readable_tree_that_scores_0_855_with_nothing_to_warn_of(tables):
    result = train(tables / "adult_train.csv.gz", "income", test=tables / "adult_test.csv.gz")
    assert result.score >= 0.855
    assert result.baseline == 12435 / 16281
    assert result.model.get_n_leaves() <= 60
    assert result.warnings == ()
