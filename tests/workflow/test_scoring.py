"""A score that holds in use: the metric, weights, later rows, other groups and subgroups."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as peer

from clearwood import LinearRegression, datasets, train
from clearwood.base import TableModel
from clearwood.errors import DataError, ParameterError
from clearwood.splitting import Splitter
from clearwood.workflow.summary import as_json, as_text

QUICK = {"max_depth": 2, "ccp_alpha": 0}


def visits(n_people=40, each=10, seed=0):
    """Each person has a level of their own, which their height gives away but does not cause."""
    generator = np.random.default_rng(seed)
    who = generator.permutation(n_people * each) % n_people
    x = generator.normal(size=len(who))
    return pl.DataFrame(
        {
            "patient": [f"p{number}" for number in who],
            "day": [date(2024, 1, 1) + timedelta(number // 2) for number in range(len(who))],
            "height": generator.normal(170, 9, n_people)[who],
            "x": x,
            "y": x + generator.normal(0, 2, n_people)[who] + generator.normal(0, 0.2, len(who)),
        }
    )


def rare(n_rows=1500, seed=0):
    generator = np.random.default_rng(seed)
    a, b = generator.normal(size=(2, n_rows))
    is_case = generator.random(n_rows) < np.where(a > 0.8, 0.3, 0.02)
    columns = {"a": a, "b": b, "w": generator.integers(1, 5, n_rows)}
    return pl.DataFrame(columns | {"y": np.where(is_case, "fraud", "honest")})


def kinds(result):
    return [note.kind for note in result.warnings]


def test_every_score_is_the_weighted_one_of_the_rarer_class():
    test = rare(800, seed=1)
    result = train(rare(), "y", weight="w", test=test)
    is_case, weighted = (test["y"] == "fraud").to_numpy(), {"sample_weight": test["w"].to_numpy()}
    chance = result.model.predict_proba(test)[:, 0]
    assert (result.positive, result.model.positive_, result.X.names) == (
        "fraud",
        "fraud",
        ["a", "b"],
    )
    assert result.model.tree_.weight[0] == rare()["w"].sum()
    for name, function in [
        ("log_loss", peer.log_loss),
        ("roc_auc", peer.roc_auc_score),
        ("average_precision", peer.average_precision_score),
    ]:
        assert result.scores[name] == pytest.approx(function(is_case, chance, **weighted))
    share = np.average(rare()["y"] == "fraud", weights=rare()["w"])
    plain = peer.log_loss(is_case, np.full(800, share), **weighted)
    assert result.baselines["log_loss"] == pytest.approx(plain)
    # Accuracy stays the headline, and ties with the baseline. Log-loss decides.
    assert (result.metric, result.score) == ("accuracy", result.baseline)
    assert (result.deciding_metric, result.beats_baseline) == ("log_loss", True)


def test_a_named_metric_is_the_headline_and_chooses_the_size():
    by_accuracy, by_ranking = (train(rare(), "y", metric=name) for name in ("accuracy", "roc_auc"))
    assert by_accuracy.model.get_n_leaves() == 1 and not by_accuracy.beats_baseline
    assert (by_ranking.metric, by_ranking.baseline) == ("roc_auc", 0.5)
    assert by_ranking.score == by_ranking.scores["roc_auc"] > 0.75
    assert by_ranking.beats_baseline is True


def test_the_ranking_sentence_counts_the_cases_in_the_top_tenth():
    test = rare(800, seed=1)
    result = train(rare(), "y", model="linear", test=test)
    is_case = (test["y"] == "fraud").to_numpy()
    top = np.argsort(-result.model.predict_proba(test)[:, 0])[:80]
    assert f"holds {is_case[top].sum() / is_case.sum():.0%} of the cases" in result.ranking


@pytest.mark.parametrize(
    ("labels", "given", "positive"),
    [((0, 1), "1", 1), ((True, False), "TRUE", True), (("No", "Yes"), "yes", "Yes")],
)
def test_the_positive_class_may_be_typed_as_text(labels, given, positive):
    table = rare(60).with_columns(y=pl.Series(labels * 30))
    assert repr(train(table, "y", positive=given, settings=QUICK).positive) == repr(positive)


def test_monotone_signs_speak_of_the_second_class_unless_another_is_named():
    def rises(sign, **options):
        settings = {"monotonic_cst": {"a": sign}, "n_estimators": 10}
        model = train(
            rare(), "y", model="boosting", settings=settings, test=rare(), **options
        ).model
        low, high = model.predict_proba(rare(2).with_columns(a=pl.Series([0.0, 2.0]), b=0.0, w=1))
        return high[0] - low[0]

    assert rises(-1) == rises(1, positive="fraud") > 0.05


def test_a_quantile_is_judged_by_its_own_loss_against_the_plain_quantile():
    table, settings = visits(each=25), {"loss": "quantile", "quantile": 0.9, "n_estimators": 30}
    test = table.sample(300, seed=0)
    result = train(table, "y", model="boosting", settings=settings, test=test)
    loss = peer.mean_pinball_loss(test["y"], result.model.predict(test), alpha=0.9)
    plain = peer.mean_pinball_loss(test["y"], [table["y"].quantile(0.9)] * 300, alpha=0.9)
    assert (result.deciding_metric, result.metric) == ("pinball", "r2")
    assert result.scores["pinball"] == pytest.approx(loss)
    assert result.baselines["pinball"] == pytest.approx(plain, rel=0.01)


@pytest.mark.parametrize(
    ("roles", "model"),
    [
        ({"group": "patient"}, "tree"),
        ({"time": "day"}, "tree"),
        ({"time": "day"}, "mlp"),
        ({"group": "patient", "time": "day"}, "best"),
    ],
)
def test_no_split_has_a_group_on_both_sides_or_trains_on_a_later_row(roles, model, monkeypatch):
    table, splits, fitted = visits(), [], []
    person = dict(zip(table["x"], table["patient"], strict=True))
    day = dict(zip(table["x"], table["day"], strict=True))

    def spy_on_splits(method):
        def spy(self, *arguments):
            found = method(self, *arguments)
            splits.extend((self, each) for each in (found if isinstance(found, list) else [found]))
            return found

        return spy

    def spy_on_fits(self, X, y, sample_weight=None, splitter=None, read=TableModel._training_rows):
        fitted.append((X, splitter))
        return read(self, X, y, sample_weight, splitter)

    for name in ("hold_out", "folds", "validation_folds"):
        monkeypatch.setattr(Splitter, name, spy_on_splits(getattr(Splitter, name)))
    monkeypatch.setattr(TableModel, "_training_rows", spy_on_fits)
    settings = {"early_stopping": True, "max_iter": 3} if model == "mlp" else {}
    settings |= {"n_jobs": 1} if model == "best" else {}
    result = train(table, "y", model=model, settings=settings, **roles)

    assert len(splits) > 3
    for splitter, (learnt, scored) in splits:
        if "group" in roles:
            assert not set(splitter.groups[learnt]) & set(splitter.groups[scored])
        if "time" in roles:
            assert splitter.times[learnt].max() < splitter.times[scored].min()
    # What the splitters hold is the truth about the rows that they come with.
    for X, splitter in fitted:
        if splitter is not None and hasattr(X, "frame"):
            for known, of_row in ((splitter.groups, person), (splitter.times, day)):
                if known is not None:
                    truth = pl.Series([of_row[x] for x in X["x"]]).rank("dense")
                    assert truth.equals(pl.Series(known).rank("dense"))
    for fold in result.held_out.folds:
        learnt, scored = fold.learnt.X["x"], fold.X["x"]
        if "group" in roles:
            assert not {person[x] for x in learnt} & {person[x] for x in scored}
        if "time" in roles:
            assert max(day[x] for x in learnt) < min(day[x] for x in scored)
    assert result.held_out.method == ("later_rows" if "time" in roles else "other_groups")
    assert ("patient" in result.X.names) == ("group" not in roles)


def test_repeated_people_are_noticed_and_the_option_gives_the_score_on_new_ones():
    table = visits().drop("day")
    flattered, honest = train(table, "y"), train(table, "y", group="patient")
    (note,) = flattered.warnings
    assert (note.kind, note.column) == ("optimistic_score", "patient")
    assert "--group patient" in note.message and honest.warnings == ()
    fresh = train(table, "y", group="patient", test=visits(400, seed=1))
    assert abs(honest.score - fresh.score) < honest.held_out.margin + fresh.held_out.margin
    assert flattered.score > fresh.score + 0.5


@pytest.mark.parametrize("drift", [0, 1])
def test_a_date_is_noticed_only_where_the_target_drifts(drift):
    table = visits(each=20).select("day", "x")
    walk = np.random.default_rng(0).normal(size=(2, 800))
    table = table.with_columns(y=table["x"] + 0.3 * walk[0] + drift * 0.2 * walk[1].cumsum())
    result = train(table, "y", model="linear")
    assert kinds(result) == ["optimistic_score"] * drift
    assert all("--time day" in note.message for note in result.warnings)


def test_an_identifier_that_marks_nothing_gets_no_such_warning():
    table = visits().drop("day")
    table = table.with_columns(y=table["x"] + np.random.default_rng(1).normal(size=400))
    assert kinds(train(table, "y", model="linear")) == []


def test_a_test_file_that_shares_groups_or_times_is_named():
    options = {"test": visits(seed=1), "settings": QUICK}
    for role, name in [("group", "patient"), ("time", "day")]:
        notes = train(visits(), "y", **{role: name}, **options).warnings
        assert [note.column for note in notes if note.kind == "optimistic_score"] == [name]


def stores(classes):
    generator = np.random.default_rng(0)
    store = generator.integers(300, size=4000)
    y = 3 * generator.normal(size=300)[store] + generator.normal(size=4000)
    names = {"store": [f"s{n}" for n in store], "region": [f"r{n % 30}" for n in store]}
    return pl.DataFrame(names | {"y": y > 0 if classes else y})


@pytest.mark.parametrize("classes", [False, True])
def test_the_sales_of_one_store_are_no_copies(classes):
    assert train(stores(classes), "y", model="linear").score > 0.85


def test_rows_that_repeat_whole_by_chance_are_no_copies():
    number = np.arange(2000)
    table = pl.DataFrame({"x": number % 2, "y": np.where(number % 10 == 5, "rare", "usual")})
    result = train(table, "y")
    assert np.mean(result.held_out.truth == "rare") == 0.1 and result.beats_baseline


def test_copies_among_such_sales_stay_together():
    result = train(pl.concat([stores(False)] * 2), "y", model="linear")
    (fold,) = result.held_out.folds
    assert not set(fold.y) & set(fold.learnt.y) and result.score > 0.85


def test_a_person_who_is_in_the_file_under_two_names_is_one_group():
    table = visits(60, 3).drop("day")
    twice = pl.concat([table, table.with_columns(patient=pl.col("patient") + "b")])
    for fold in train(twice, "y", group="patient", settings=QUICK).held_out.folds:
        assert not set(fold.y) & set(fold.learnt.y)


def test_subgroups_have_their_own_scores_and_the_weakest_comes_first():
    table = visits().with_columns(side=pl.when(pl.col("x") > 0).then(pl.lit("right")))
    noise = np.random.default_rng(1).normal(size=400) * np.where(table["x"] > 0, 0.1, 3)
    result = train(table.select("x", "side", y=pl.col("x") + noise), "y", model="linear", by="side")
    weakest, other = result.subgroups
    assert (weakest.name, other.name, weakest.n_rows + other.n_rows) == ("(missing)", "right", 400)
    own = (table["x"] > 0).to_numpy()
    errors = (result.held_out.truth - result.held_out.predicted)[own]
    assert other.scores["mae"] == pytest.approx(np.abs(errors).mean())
    assert other.margins["mae"] == pytest.approx(
        1.96 * np.abs(errors).std() / own.sum() ** 0.5, 0.02
    )
    assert "By side, weakest first" in as_text(result)


def test_many_numbers_make_five_subgroups_and_an_undefined_score_is_null():
    table = rare(300).with_columns(y=pl.col("a") > 1)
    summary = json.loads(json.dumps(as_json(train(table, "y", by="a")), allow_nan=False))
    assert [each["rows"] for each in summary["subgroups"]] == [60] * 5
    assert [each["scores"]["roc_auc"] for each in summary["subgroups"]].count(None) == 4


def test_rows_without_a_time_a_group_or_any_weight_are_counted():
    table = visits().with_columns(w=1.0)
    table[0, "day"], table[1, "day"], table[2, "patient"], table[3, "w"] = None, None, None, 0
    result = train(table, "y", time="day", group="patient", weight="w", settings=QUICK)
    assert kinds(result) == ["missing_time", "zero_weight", "missing_group"]
    assert "Left out 2 rows of 400" in result.warnings[0].message and result.n_rows == 397


def test_two_groups_are_enough():
    table = visits(2, 50)
    assert train(table, "y", group="patient").held_out.method == "other_groups"


@pytest.mark.parametrize(
    ("change", "options", "error", "words"),
    [
        ({}, {"metric": "roc_auc"}, ParameterError, "for classes, but the task is regression"),
        ({}, {"metric": "rsme"}, ParameterError, "Did you mean 'rmse'"),
        ({}, {"metric": peer.r2_score}, ParameterError, "must be a name"),
        ({"y": pl.col("x") * 9}, {"metric": "poisson"}, DataError, "needs targets of 0 or more"),
        ({}, {"positive": "yes"}, ParameterError, "read as a quantity"),
        ({"y": pl.col("x") > 0}, {"positive": "maybe"}, ParameterError, "are False, True"),
        ({}, {"time": "patient"}, DataError, "cannot be ordered: it holds 'p"),
        (
            {"y": pl.col("day") < date(2024, 1, 9)},
            {"time": "day", "metric": "roc_auc"},
            DataError,
            "ROC AUC is undefined on the last 10 rows",
        ),
        ({"day": 5}, {"time": "day"}, DataError, "only one time"),
        ({"patient": pl.lit("p")}, {"group": "patient"}, DataError, "only one group, 'p'"),
        ({}, {"group": "pateint"}, DataError, "--group.*Did you mean 'patient'"),
        ({}, {"group": "y"}, ParameterError, "is the target"),
        ({}, {"group": "day", "time": "day"}, ParameterError, "Both --group and --time"),
        ({}, {"group": "patient", "keep": "patient"}, ParameterError, "no input"),
        ({}, {"by": ["x", "day"]}, ParameterError, "one column"),
        ({}, {"weight": "x"}, DataError, "'x' is negative in"),
        ({}, {"weight": "patient"}, DataError, "must be numbers"),
        ({"x": pl.col("x").abs().shift()}, {"weight": "x"}, DataError, "missing in 1 row"),
        ({"x": 0}, {"weight": "x"}, DataError, "No row is left"),
        (
            {},
            {"weight": "height", "test": visits().drop("height")},
            DataError,
            "test file.*--weight",
        ),
        ({}, {"model": LinearRegression}, ParameterError, "not its class"),
        (
            {},
            {"model": LinearRegression(), "task": "classification"},
            ParameterError,
            "is for regr",
        ),
        ({}, {"model": 3}, ParameterError, "with fit and predict"),
    ],
)
def test_a_mistake_is_named(change, options, error, words):
    with pytest.raises(error, match=words):
        train(visits(10, 5).with_columns(**change), "y", **options)


def test_a_readable_model_is_compared_with_boosting_on_the_same_rows():
    table, test = (datasets.make_customers(500, seed) for seed in (0, 1))
    shallow = train(table, "churn", test=test, settings={"max_depth": 1})
    boosted, own, plain = (
        train(table, "churn", test=test, model="boosting").scores["log_loss"],
        shallow.scores["log_loss"],
        shallow.baselines["log_loss"],
    )
    assert (
        f"tree keeps {(plain - own) / (plain - boosted):.0%} of boosting's" in shallow.readability
    )
