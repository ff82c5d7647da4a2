import csv
import io
import json
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.svm import LinearSVC

from clearwood import BaseEstimator, load, train
from clearwood.cli import main
from clearwood.errors import ClearwoodError
from clearwood.losses import sigmoid
from clearwood.workflow.decisions.calibration import measure

COSTS = {"missed": 10, "false_alarm": 1}


def claims(n_rows, seed=0):
    """About one in eight is a fraud. The amount scatters four times as much in the south."""
    generator = np.random.default_rng(seed)
    age, region = generator.normal(size=n_rows), generator.choice(["north", "south"], n_rows)
    is_fraud = generator.random(n_rows) < sigmoid(1.5 * age + (region == "south") - 3.2)
    noise = generator.normal(size=n_rows) * np.where(region == "south", 0.8, 0.2)
    return pl.DataFrame(
        {
            "age": age,
            "region": region,
            "fraud": np.where(is_fraud, "yes", "no"),
            "amount": np.exp(5 + age / 2 + noise),
        }
    )


FRAUDS, AMOUNTS = claims(2500).drop("amount"), claims(2500).drop("fraud")


def warnings_of(result):
    return {note.kind: note.message for note in result.warnings}


@pytest.fixture
def clearwood(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["clearwood", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0
        return capsys.readouterr().out

    return run


def test_true_probabilities_are_hardly_ever_called_off_and_doubled_ones_are():
    generator = np.random.default_rng(0)
    false_alarms = 0
    for n_rows in [40, 200, 2000] * 40:
        truth = generator.beta(1, 6, n_rows) / 2
        came_true = generator.random(n_rows) < truth
        false_alarms += measure("yes", truth, came_true, np.ones(n_rows)).is_off
    doubled = measure("yes", 2 * truth, came_true, np.ones(n_rows))
    assert false_alarms <= 2
    assert doubled.is_off
    assert doubled.error == pytest.approx(truth.mean(), rel=0.2)


def test_the_advice_for_a_rare_class_is_a_threshold():
    warned = warnings_of(train(FRAUDS, "fraud", model="linear"))
    assert "--cost missed=10" in warned["class_imbalance"]
    assert "class_weight" not in warned["class_imbalance"]
    assert "miscalibrated" not in warned


@pytest.mark.parametrize("costs", [None, COSTS])
def test_class_weights_are_warned_of_and_never_calibrated_away(costs):
    settings = {"class_weight": "balanced"}
    result = train(FRAUDS, "fraud", model="linear", settings=settings, costs=costs)
    assert "Leave class_weight out" in warnings_of(result)["miscalibrated"]
    assert result.model.predict_proba(FRAUDS)[:, 1].mean() > 2 * (FRAUDS["fraud"] == "yes").mean()


def test_costs_calibrate_a_model_that_gains_by_it():
    options = {"model": "forest", "settings": {"n_estimators": 10}}
    assert train(FRAUDS, "fraud", **options).calibration.is_off
    assert not train(FRAUDS, "fraud", **options, costs=COSTS).calibration.is_off


def test_the_cost_is_that_of_the_models_own_answers_on_the_test_file():
    test = claims(1000, 1).with_columns(exposure=1 + pl.int_range(1000) % 3)
    table = FRAUDS.with_columns(exposure=1 + pl.int_range(2500) % 3)
    result = train(table, "fraud", model="linear", costs=COSTS, test=test, weight="exposure")
    truth, said, weight = test["fraud"].to_numpy(), result.model.predict(test), test["exposure"]
    cost = sum(
        w * (10 if t == "yes" else 1) for t, s, w in zip(truth, said, weight, strict=True) if t != s
    )
    decision = result.decision
    assert decision.cost == pytest.approx(cost)
    assert decision.cost_of_none == pytest.approx(10 * weight.filter(truth == "yes").sum())
    assert decision.cost_of_all == pytest.approx(weight.filter(truth == "no").sum())
    assert decision.threshold == result.model.threshold_ == pytest.approx(1 / 11, abs=0.03)


def test_a_threshold_on_noise_is_said_to_save_nothing():
    noise = FRAUDS[:600].with_columns(pl.col("fraud").shuffle(0))
    result = train(noise, "fraud", model="linear", costs={"missed": 2})
    assert "flagging none" in warnings_of(result)["no_saving"]


@pytest.mark.parametrize("log_target", [False, True])
def test_coverage_is_counted_on_unseen_rows_and_for_each_group(log_target):
    test = claims(2000, 1)
    options = {"interval": 0.9, "log_target": log_target, "test": test, "by": "region"}
    result = train(AMOUNTS, "amount", **options)
    lower, upper = result.model.predict_interval(test).T
    covered = test.select(
        "region", covered=pl.col("amount").is_between(pl.Series(lower), pl.Series(upper))
    )
    assert result.coverage.covered == covered["covered"].mean() == pytest.approx(0.9, abs=0.035)
    by_region = dict(covered.group_by("region").mean().rows())
    assert {each.name: each.covered for each in result.coverage.groups} == pytest.approx(by_region)
    assert result.coverage.guaranteed


def test_with_time_coverage_is_not_guaranteed():
    table = AMOUNTS[:500].with_columns(day=pl.int_range(500) // 5)
    result = train(table, "amount", model="linear", interval=0.8, time="day")
    assert "no longer guaranteed" in warnings_of(result)["coverage_not_guaranteed"]


def test_no_scored_row_helps_to_fit_or_to_calibrate():
    class Memory(BaseEstimator):
        """It is right about the rows that it has learnt, and knows nothing of others."""

        def fit(self, X, y):
            self.known_ = dict(zip(np.asarray(X)[:, 0], y, strict=True))
            return self

        def predict(self, X):
            return np.array([self.known_.get(key, 0.0) for key in np.asarray(X)[:, 0]])

    generator = np.random.default_rng(0)
    table = pl.DataFrame({"x": generator.random(800), "y": generator.normal(size=800)})
    coverage = train(table, "y", model=Memory(), interval=0.9).coverage
    assert coverage.covered == pytest.approx(0.9, abs=0.04)
    assert coverage.width == pytest.approx(2 * 1.645, rel=0.15)


@pytest.mark.parametrize(
    ("table", "target", "options", "message"),
    [
        (AMOUNTS, "amount", {"costs": COSTS}, "--cost is for a target of two classes"),
        (FRAUDS, "fraud", {"costs": {"miss": 1}}, "Did you mean 'missed'"),
        (FRAUDS, "fraud", {"costs": COSTS, "model": LinearSVC()}, "gives no probabilities"),
        (FRAUDS, "fraud", {"interval": 0.9}, "--interval is for a quantity"),
        (FRAUDS, "fraud", {"log_target": True}, "--log-target is for a quantity"),
        (AMOUNTS, "amount", {"interval": 90}, "below 1, not 90"),
        (AMOUNTS[:100], "amount", {"interval": 0.99}, "has 100, which is too few"),
        (AMOUNTS, "age", {"log_target": True}, "needs values above 0"),
    ],
)
def test_options_that_cannot_work_are_refused(table, target, options, message):
    with pytest.raises(ClearwoodError, match=message):
        train(table, target, **options)


def test_predict_applies_the_threshold_and_gives_reasons(clearwood):
    FRAUDS.write_csv("old.csv")
    fit = "fit old.csv --target fraud --model linear --cost missed=10 --cost false_alarm=1"
    decision = json.loads(clearwood(f"{fit} --out m.cw --json"))["decision"]
    assert decision["cost"] < min(decision["cost_of_none"], decision["cost_of_all"])
    rows = list(csv.DictReader(io.StringIO(clearwood("predict m.cw old.csv --reasons 2"))))
    assert list(rows[0])[-3:] == ["probability_yes", "reason_1", "reason_2"]
    for row in rows:
        is_flagged = float(row["probability_yes"]) >= decision["threshold"]
        assert (row["prediction"] == "yes") == is_flagged
        assert float(row["age"]) < 1.5 or row["reason_1"].startswith("age = ")
        assert "north" not in row["reason_1"] + row["reason_2"]


def test_predict_adds_the_bounds(clearwood):
    AMOUNTS.write_csv("old.csv")
    fit = "fit old.csv --target amount --model linear --interval 0.9 --log-target --out m.cw"
    assert "The 90% intervals cover" in clearwood(fit)
    written = pl.read_csv(clearwood("predict m.cw old.csv").encode())
    assert written.columns[-3:] == ["prediction", "lower", "upper"]
    np.testing.assert_allclose(written["lower", "upper"], load("m.cw").predict_interval(AMOUNTS))
