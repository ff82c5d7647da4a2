from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.inspection import partial_dependence
from sklearn.neighbors import KNeighborsRegressor

import clearwood
from clearwood import explain, forms
from clearwood.errors import ParameterError
from clearwood.explain.parts import parts_of

generator = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "age": generator.integers(20, 80, 400),
        "debt": generator.normal(size=400).round(2),
        "town": generator.choice(["Leeds", "York"], 400),
    }
)
RISK = (X["age"].to_numpy() - 50) / 15 + X["debt"].to_numpy() + (X["town"] == "York").to_numpy()
LABEL = np.where(RISK + generator.normal(0, 0.3, 400) > 2, "bad", "good")  # The first is the rarer.
NEW = pl.DataFrame({"age": [79, 20, 55], "debt": [0.5, -3, None], "town": ["Leeds"] * 2 + ["York"]})


def test_reasons_push_towards_the_rarer_class_unless_another_is_named():
    model = clearwood.LogisticRegression().fit(X, LABEL)
    found = explain.reasons(model, NEW, n=4)
    assert found[0] == ["age = 79", "debt = 0.5"] and found[1] == []
    assert found.columns[2].tolist() == ["town", "age", "", ""]
    np.testing.assert_allclose(
        found.contributions[0, :2], -explain.contributions(model, NEW).values[0, :2]
    )
    assert explain.reasons(model, NEW, 2, positive="good")[1] == ["debt = -3", "age = 20"]


def test_reasons_of_a_quantity_lead_away_from_the_mean():
    found = explain.reasons(clearwood.LinearRegression().fit(X, RISK), NEW, n=1)
    assert [found[row] for row in range(3)] == [["age = 79"], ["debt = -3"], ["town = York"]]
    assert np.sign(found.contributions[:, 0]).tolist() == [1, -1, 1]


@pytest.mark.parametrize("name", ["RandomForestClassifier", "GradientBoostingClassifier"])
def test_with_many_classes_the_reasons_are_for_the_likeliest(name):
    model = getattr(clearwood, name)(n_estimators=5).fit(X, np.digitize(RISK, [-1, 1]))
    own = explain.contributions(model, X).values[np.arange(len(X)), :, model.predict(X)]
    np.testing.assert_allclose(explain.reasons(model, X, 1).contributions[:, 0], own.max(1).clip(0))


def test_a_calibration_keeps_the_reasons_and_is_named():
    inner = clearwood.LogisticRegression()
    model = clearwood.ThresholdClassifier(inner, costs={"missed": 5, "false_alarm": 1}).fit(
        X, LABEL
    )
    assert explain.reasons(model, NEW)[0] == ["age = 79", "debt = 0.5"]
    parts = explain.contributions(inner.fit(X, LABEL), NEW)
    table = parts.describe(0, positive="bad")
    assert "log-odds of y = bad" in table
    assert float(table.split()[-1]) == pytest.approx(-inner.decision_function(NEW)[0], abs=1e-2)


def test_reasons_refuse_what_they_cannot_do():
    with pytest.raises(ParameterError, match="classes are"):
        explain.reasons(clearwood.LogisticRegression().fit(X, LABEL), X, positive="ugly")
    with pytest.raises(ParameterError, match="one target"):
        explain.reasons(clearwood.LinearRegression().fit(X, np.c_[RISK, RISK]), X)
    with pytest.raises(ParameterError, match="KNeighborsRegressor"):
        explain.reasons(KNeighborsRegressor(), X)


def test_a_pair_is_shared_by_its_shapley_values():
    values, weight = generator.normal(size=(4, 5, 1)), generator.random((4, 5))
    weight[2:], weight[:, 3:] = 0, 0
    pair = forms.Lookup((forms.Axis(0), forms.Axis(1)), values, weight)
    rows = np.array([*product(range(2), range(3))], float)
    share = weight[:2, :3].ravel() / weight.sum()

    def worth(row, known):
        return share @ pair.scores(np.where(known, row, rows))[:, 0]

    parts = parts_of(forms.Sum(np.ones(1), (pair,), (2.0,)), rows)
    assert parts.expected == pytest.approx(1 + 2 * worth(rows[0], [0, 0]))
    for row, found in zip(rows, parts.values, strict=True):
        first = sum(worth(row, [1, other]) - worth(row, [0, other]) for other in (0, 1))
        second = sum(worth(row, [other, 1]) - worth(row, [other, 0]) for other in (0, 1))
        np.testing.assert_allclose(found[:, 0], [first, second])


def test_effects_are_scikit_learns_partial_dependence_for_any_model():
    frame = pd.DataFrame({"a": np.arange(300.0) % 7, "b": generator.normal(size=300)})
    y, weight = frame.a * frame.b + frame.a, generator.random(300)
    for model in (KNeighborsRegressor(), clearwood.DecisionTreeRegressor(max_depth=4)):
        (curve,) = explain.effects(
            model.fit(frame, y), frame, columns=["a"], sample_weight=weight
        ).values()
        theirs = partial_dependence(model, frame, ["a"], method="brute", sample_weight=weight)
        assert curve.labels == list("0123456")
        np.testing.assert_allclose(curve.means[:, 0], theirs["average"][0])


def test_effects_cover_categories_gaps_and_classes():
    holed = X.with_columns(pl.when(pl.col("debt") < 1.5).then("debt"))
    found = explain.effects(clearwood.LogisticRegression().fit(holed, LABEL), holed)
    assert list(found) == X.columns and found["town"].labels == ["Leeds", "York"]
    assert found["debt"].labels[-1] == "missing" and found["age"].outputs == ("bad", "good")
    assert (np.diff(found["age"].means[:, 0]) > 0).all()
    assert "York" in repr(found)


@pytest.mark.parametrize(
    "name", ["DecisionTreeClassifier", "LogisticRegression", "GradientBoostingClassifier"]
)
def test_explanations_name_the_words_that_mattered(name):
    own = np.random.default_rng(1)
    filler = own.choice(["parcel", "came", "today", "box", "was", "blue"], (300, 6)).tolist()
    angry = own.random(300) < 0.3
    texts = [
        " ".join([*words, *["refund"] * bad])
        for words, bad in zip(filler, angry.tolist(), strict=True)
    ]
    rows = pl.DataFrame({"size": own.normal(size=300), "review": texts})
    model = getattr(clearwood, name)(derive={"review": "text"}).fit(
        rows, np.where(angry, "angry", "calm")
    )
    new = pl.DataFrame({"Review": ["blue box refund", "blue box"], "size": [0.0, 0.0]})
    found = explain.reasons(model, new, n=1)
    assert found[0][0].startswith("review contains 'refund'") and "review" not in found.columns[1]
    parts = explain.contributions(model, new)
    assert parts.features == ["size", "review"] and "contains 'refund'" in parts.describe(0)
    assert (
        explain.permutation_importance(model, rows, model.predict(rows)).importances_mean[1] > 0.3
    )


def test_a_date_is_explained_by_its_calendar():
    days = np.datetime64("2024-01-01") + np.arange(400)
    rows, y = pl.DataFrame({"day": days}), 10.0 * (np.arange(400) % 7 == 5)
    model = clearwood.DecisionTreeRegressor(derive=True).fit(rows, y)
    assert explain.reasons(model, rows)[5] == ["weekday of day = Sat"]
    np.testing.assert_allclose(explain.contributions(model, rows).raw_prediction, y, atol=1e-9)
    curve = explain.effects(model, rows)["weekday of day"]
    assert dict(zip(curve.labels, curve.means[:, 0], strict=True))["Sat"] == curve.means.sum() == 10
