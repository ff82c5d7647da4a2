"""The report of any model, and of each option of `train`."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import RidgeClassifier

from clearwood import families, train
from clearwood.base import Regressor
from clearwood.description import Description, Section
from clearwood.forms import Axis, Lookup


def section(html, key):
    inside = re.search(rf'<section id="{key}">(.*?)</section>\n(?=<section|</main)', html, re.S)[1]
    return " ".join(re.sub(r"<(script|style)\b.*?</\1>|<[^>]*>", "", inside, flags=re.S).split())


@pytest.fixture(scope="module")
def frame():
    x, other, noise = np.random.default_rng(0).normal(size=(3, 400))
    shop = np.where(np.arange(400) % 4, "calm", "wild")
    y = 50 + 6 * (x > 0) + noise * np.where(shop == "wild", 3, 0.5)
    return pl.DataFrame({"x": x, "other": other, "shop": shop, "y": y})


class Halves(Regressor):
    """The mean on each side of 0 in the first column."""

    def __init__(self, has_form=True):
        self.has_form = has_form

    def fit(self, X, y):
        rows = self._training_rows(X, y)
        self.means_ = np.array([rows.y[(rows.X[:, 0] > 0) == side].mean() for side in (0, 1)])
        return self

    def predict(self, X):
        return self.means_[1 * (self.encode(X)[:, 0] > 0)]

    def describe(self):
        rows = [("<low>", f"{self.means_[0]:.1f}"), ("high", f"{self.means_[1]:.1f}")]
        return Description([Section("Two <means>.", ("Side", "Mean"), rows)])

    def form(self):
        values = self.means_[[0, 1, 0, 0], None]
        return Lookup((Axis(0, np.zeros(1)),), values) if self.has_form else None


@pytest.mark.parametrize("has_form", [True, False])
def test_a_registered_model_describes_itself(frame, written, has_form):
    families.register(families.Family("halves", "Two halves", regressor=Halves))
    try:
        html = written(train(frame, "y", model="halves", settings={"has_form": has_form}))
    finally:
        families.unregister("halves")
    assert "Two halves, learnt from 400 rows" in html
    assert "Two &lt;means&gt;." in section(html, "model") and "<low>" not in html
    assert "leans most on x." in section(html, "importance")
    assert ("SELECT" in section(html, "sql")) == has_form


def test_a_foreign_estimator_without_probabilities_gets_a_report(frame, written):
    classes = frame.with_columns(y=pl.col("y") > 53)
    html = written(train(classes, "y", model=RidgeClassifier()))
    assert "RidgeClassifier, learnt from" in html and 'id="ranking"' not in html
    assert "leans most on x." in section(html, "importance")
    assert "There is no SQL" in section(html, "sql") and "<polyline" in html


def test_costs_stand_beside_flagging_none_and_all(frame, written):
    classes = frame.with_columns(y=pl.col("y") > 56.3)
    result = train(classes, "y", costs={"missed": 10, "false_alarm": 1})
    html, cases = written(result), classes["y"].sum()
    expected = f"This model {result.decision.cost:,.0f} Flagging none {10 * cases:,} Flagging all "
    assert f"{expected}{400 - cases}" in section(html, "flagging")
    assert "clearwood-tree" in html and "probability" in section(html, "sql")


def test_subgroups_get_their_scores_and_their_coverage(frame, written):
    result = train(frame, "y", by="shop", interval=0.9, log_target=True)
    html = written(result)
    assert "weakest where shop is wild" in section(html, "score")
    assert re.search(r"wild \(100 rows\) .* to .* calm \(300 rows\)", section(html, "subgroups"))
    for group in result.coverage.groups:
        assert f"{group.name}{group.n_rows}{group.covered:.1%}" in section(html, "intervals")


def test_an_additive_model_is_drawn_with_its_points_and_the_cost_of_readability(frame, written):
    result = train(frame, "y", model="additive")
    html, description = written(result), result.model.describe()
    assert description.picture() in html and 'id="effects"' not in html
    assert all(row[-1] in section(html, "model") for row in description.sections[1].rows)
    assert result.readability[:20] in section(html, "score") and result.readability


@pytest.mark.parametrize("model", ["tree", "linear"])
def test_derived_columns_read_as_words_and_count_towards_their_source(written, model):
    generator = np.random.default_rng(0)
    days = [date(2023, 1, 1) + timedelta(int(day)) for day in generator.integers(700, size=400)]
    words = [f"w{number}" for number in range(40)]
    asks = generator.random(400) < 0.4
    texts = [" ".join([*generator.choice(words, 8), *["refund"] * int(ask)]) for ask in asks]
    y = 5 * asks + [3 * (day.weekday() > 4) for day in days] + generator.normal(0, 0.1, 400)
    table = pl.DataFrame({"date": days, "review": texts, "y": y})
    html = written(train(table, "y", model=model, keep="review"))
    assert re.search(r"leans most on review\..*mattered.*?: refund", section(html, "importance"))
    assert "weekday" not in section(html, "importance").partition("Measured")[0]
    if model == "tree":
        assert "review contains 'refund'" in html and "weekday of date in {Sat, Sun}" in html
    else:
        assert re.search("weekday of date.*Mon.*Tue.*Sat.*Sun", section(html, "effects"))


def test_classes_whose_columns_would_clash_get_the_plain_query(frame, written):
    table = frame.rename({"other": "probability_true"}).with_columns(y=pl.col("y") > 53)
    text = section(written(train(table, "y", model="linear")), "sql")
    assert "SELECT" in text and "with its probabilities" not in text
