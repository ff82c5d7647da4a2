"""Each section's figures, against a count made another way."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from clearwood import explain, train
from clearwood._axes import date_axis, log_axis, number, number_axis
from clearwood.debug.findings import Finding
from clearwood.metrics.answers import Answers
from clearwood.report.effects import effects
from clearwood.report.figures import percent
from clearwood.report.importance import MOST_SHUFFLED, importance
from clearwood.report.mistakes import MOST_CLASSES, confusion, residuals
from clearwood.report.ranking import Ranked, curves, slider
from clearwood.report.score import score
from clearwood.report.training import loss_curves
from clearwood.report.weak_spots import biased_ranges, worst_rows
from clearwood.table import Note

PLANTED = {"contract", "months", "monthly_charge", "support_calls"}


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1, "100%"), (0.856, "86%"), (0.9996, "99.96%"), (1e-9, "under 0.001%")],
)
def test_only_none_and_all_are_0_and_100_percent(share, text):
    assert percent(share) == text


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((49291.7,), "49,292"),
        ((-0.012345,), "−0.0123"),
        ((1.2345e-9,), "1.23e-09"),
        ((1e9 + 0.5, 0.1), "1,000,000,000.5"),
        ((-1e-5, 0.001), "0.000"),
    ],
)
def test_numbers_have_the_digits_that_matter(arguments, text):
    assert number(*arguments) == text


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3))
def test_an_axis_of_any_numbers_has_distinct_labels_that_tell_the_truth(values):
    axis = number_axis(values, margin=0.05)
    assert 2 <= len(set(axis.labels.values())) == len(axis.labels) <= 8
    assert all(0 <= place <= 100 for place in axis.at(values))
    for value, label in axis.labels.items():
        plain = label.translate({ord("−"): "-", ord(","): ""})
        for suffix, power in zip("kMBT", ("e3", "e6", "e9", "e12"), strict=True):
            plain = plain.replace(suffix, power)
        assert abs(float(plain) - value) <= (axis.high - axis.low) / 100


@given(st.integers(-(10**10), 10**10), st.integers(0, 10))
def test_an_axis_of_dates_has_ticks_within_it(start, digits):
    axis = date_axis([start, start + 10**digits * 3])
    assert axis.labels and all(axis.low <= at <= axis.high for at in axis.labels)


def test_dates_years_and_logarithms_are_labelled_as_people_write_them():
    days = np.array(["2024-01-10", "2024-04-20"], "M8[s]").astype(float)
    assert list(date_axis(days).labels.values()) == ["2024-02", "2024-03", "2024-04"]
    assert list(number_axis([2007, 2009], whole=True).labels.values()) == ["2007", "2008", "2009"]
    axis = log_axis(np.array([0.001, 1]))
    assert np.ptp(np.diff(axis.at([0.001, 0.01, 0.1, 1]))) < 0.02


@pytest.mark.parametrize(
    ("changes", "standing"),
    [
        ({}, "better"),
        ({"beats_baseline": None}, "unclear"),
        ({"beats_baseline": False}, "worse"),
        ({"warnings": (Note("optimistic_score", "months", ""),)}, "optimistic"),
        ({"warnings": (Note("leak", "months", ""),)}, "leak"),
    ],
)
def test_the_standing_heeds_the_verdict_and_the_warnings(trained, changes, standing):
    assert score(replace(trained(), **changes)).standing == standing


@pytest.mark.parametrize("model", ["tree", "forest", "boosting"])
def test_the_planted_columns_matter_most(trained, model):
    assert {bar.label for bar in importance(trained(model), model == "tree").bars[:4]} == PLANTED


@pytest.mark.parametrize("model", ["linear", "mlp", "tree"])
def test_of_many_columns_few_are_shuffled_and_the_planted_ones_are_among_them(model):
    X = np.random.default_rng(0).normal(size=(500, 2 * MOST_SHUFFLED))
    y = 3 * X[:, -1] + 2 * X[:, -2]
    frame = pl.DataFrame(X * np.logspace(-3, 3, X.shape[1])).with_columns(y=y)
    settings = {"hidden_layer_sizes": (4,), "max_iter": 40, "learning_rate_init": 0.02}
    settings = {"mlp": settings, "tree": {"max_depth": 4}}.get(model)
    result = train(frame[:400], "y", model=model, settings=settings, test=frame[400:])
    ranking = importance(result, model == "tree")
    used = np.count_nonzero(result.model.feature_importances_) if model == "tree" else X.shape[1]
    assert len(ranking.order) == min(used, MOST_SHUFFLED)
    assert [bar.label for bar in ranking.bars[:2]] == [frame.columns[-2], frame.columns[-3]]


@pytest.mark.parametrize("seed", range(3))
def test_importances_count_every_fold_and_agree_with_the_drawn_tree(tables, seed):
    result = train(tables / "iris.csv", "species", seed=seed)
    ranking, tree = importance(result, True), result.model.tree_
    assert (ranking.n_rows, ranking.n_models) == (150, len(result.held_out.folds))
    drawn = {result.X.names[feature] for feature in tree.feature[~tree.is_leaf]}
    assert {bar.label for bar in ranking.bars} == drawn
    own = explain.permutation_importance(
        result.model, result.X, result.y, metric="log_loss", n_repeats=12
    )
    assert own.features[own.importances_mean.argmax()] in ranking.leaders


def test_an_effect_is_the_mean_prediction_with_one_column_replaced(trained):
    result = trained("boosting")
    result = replace(result, X=result.X[:300], y=result.y[:300])  # So that no sample is drawn.
    found = effects(result, ["monthly_charge", "payment"])

    def chance(**column):
        return result.model.predict_proba(result.X.frame.with_columns(**column))[:, 1].mean()

    (line,) = found.panels[0].chart.lines
    np.testing.assert_allclose(line.y, [chance(monthly_charge=pl.lit(x)) for x in line.x])
    expected = {
        label or "missing": found.axis.at(chance(payment=pl.lit(label, pl.String)))
        for label in ("card", "cash", "transfer", None)
    }
    assert {level.label: level.places[0] for level in found.panels[1].levels} == expected


@pytest.mark.parametrize("n_classes", [3, 200])
def test_the_confusion_matrix_is_that_of_scikit_learn_for_the_commonest_classes(n_classes):
    truth, predicted = np.random.default_rng(0).integers(n_classes, size=(2, 3000))
    predicted = np.where(truth % 2, truth, predicted)
    weight = 1.0 + np.arange(3000) % 3
    found = confusion(SimpleNamespace(truth=truth, predicted=predicted, weight=weight))
    whole = confusion_matrix(truth, predicted, sample_weight=weight)
    shown = [row.label for row in found.rows]
    assert [row.counts for row in found.rows] == whole[np.ix_(shown, shown)].tolist()
    assert [row.predicted for row in found.rows] == whole.sum(axis=0)[shown].tolist()
    assert sorted(row.actual for row in found.rows) == sorted(whole.sum(axis=1))[-MOST_CLASSES:]
    true, taken_for, count, _ = found.mix_ups[0]
    assert count == whole[true, taken_for] == (whole - np.diag(whole.diagonal())).max()


def test_residuals_account_for_every_row():
    errors = np.append(np.arange(1.0, 200) * (-1) ** np.arange(199), 1e6)
    rows = SimpleNamespace(truth=np.full(200, 1e9), predicted=1e9 + errors, weight=np.ones(200))
    found = residuals(rows, [])
    assert (found.median, found.ninetieth, found.largest) == (100, 180, 1e6)
    assert found.bias == errors.mean()
    assert (sum(height for *_, height in found.histogram.bars), found.n_beyond) == (199, 1)


def test_a_long_loss_curve_is_thinned_but_keeps_its_spike_and_its_finding():
    losses = 1 / np.arange(1, 100_001)
    losses[[54_320, -1]] = 7, np.nan
    model = SimpleNamespace(loss_history_=losses.tolist())
    findings = Finding("overfitting", ""), Finding("diverged", "", iteration=54_321)
    model.innermost, held_out = model, SimpleNamespace(folds=[SimpleNamespace(model=model)])
    chart = loss_curves(SimpleNamespace(model=model, held_out=held_out, findings=findings)).chart
    (line,) = chart.lines
    assert len(line.x) < 700 and line.y[line.x == 54_321] == 7
    assert chart.marks == [(54_321, 7, "2")]
    assert np.isfinite(chart.points(line.x, line.y)).all()


@pytest.fixture(scope="module")
def chances():
    """Weighted rows with many ties: (chance, is_case, weight)."""
    chance, luck, weight = np.random.default_rng(0).random((3, 2000))
    return chance.round(1), 1.0 * (luck < chance.round(1) ** 2), weight


def test_the_curves_are_those_of_scikit_learn_with_weights(chances):
    chance, is_case, weight = chances
    found = curves(Ranked.of(*chances))
    roc, precision_recall = found.roc.lines[1], found.precision_recall.lines[1]
    false_alarms, recall, _ = roc_curve(is_case, chance, sample_weight=weight)
    np.testing.assert_allclose(np.interp(false_alarms[1:], roc.x, roc.y), recall[1:], atol=2e-3)
    precision, recall, _ = precision_recall_curve(is_case, chance, sample_weight=weight)
    # The first two both have a recall of 1, where the curve is upright.
    drawn = np.interp(recall[2:-1], precision_recall.x, precision_recall.y)
    np.testing.assert_allclose(drawn, precision[2:-1], atol=5e-3)
    lift, top = found.lift.lines[1], chance == 1
    rates = [np.average(is_case[rows], weights=weight[rows]) for rows in (top, slice(None))]
    assert (lift.y[0], lift.y[-1]) == pytest.approx((rates[0] / rates[1], 1))
    said, seen = found.calibration.dots
    np.testing.assert_allclose(seen, said**2, atol=0.08)


def test_the_slider_counts_the_rows_at_every_stop(chances):
    chance, is_case, _ = chances
    decision = SimpleNamespace(threshold=0.234, costs={"missed": 10, "false_alarm": 1})
    found = slider(Ranked.of(chance, is_case, np.ones(2000)), decision)
    assert found.stops[found.start]["texts"][0] == "23.4%" and len(found.stops) > 100
    for stop in found.stops:
        is_flagged = chance >= round(float(stop["texts"][0][:-1]) / 100, 6)
        hits, missed = is_case[is_flagged].sum(), is_case[~is_flagged].sum()
        wrong = is_flagged.sum() - hits
        texts = [*stop["texts"][1:5], stop["texts"][6]]
        counts = [int(text.split()[0].replace(",", "")) for text in texts]
        assert counts == [is_flagged.sum(), hits, missed, wrong, 10 * missed + wrong]


def test_the_worst_rows_are_listed_and_drawn_and_a_planted_bias_is_found(tmp_path):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 4000))
    y = 5 * x + noise + 3 * (abs(z) < 0.25)
    y[[17, 2500]] += 40, -30
    pl.DataFrame({"x": x, "z": z, "y": y}).write_csv(path := tmp_path / "rows.csv")
    held_out = train(path, "y", model="linear", test=path).held_out
    worst = worst_rows(held_out, ["x"])
    assert [each.place for each in worst[:2]] == ["line 19", "line 2502"]
    assert {y[17], y[2500]} <= set(residuals(held_out, [17, 2500]).scatter.dots[1])
    bias, *others = biased_ranges(held_out, ["x", "z"], "y")
    assert all(other.column == "y" for other in others)
    low, high = map(float, re.findall(r"-?\d\.\d+", bias.words))
    assert bias.column == "z" and (low, high) == pytest.approx((-0.25, 0.25), abs=0.05)
    assert bias.truth - bias.predicted == pytest.approx(2.4, abs=0.3)


def test_true_probabilities_are_called_biased_nowhere():
    for seed in range(10):
        x, luck = np.random.default_rng(seed).random((2, 500))
        chance, table = np.where(x > 0.5, 0.95, 0.04), pl.DataFrame({"x": x})
        truth, weight = 1 * (luck < chance), np.ones(500)
        answers = Answers(truth, truth, weight, np.arange(2), np.c_[1 - chance, chance], 1)
        held_out = SimpleNamespace(answers=answers, weight=weight, units=(), table=table)
        assert biased_ranges(held_out, ["x"], "y") == []


def test_a_class_of_interest_with_one_row_leaves_a_fold_that_never_saw_it():
    x = np.arange(90.0)
    table = pl.DataFrame({"x": x, "y": np.where(x == 7, "odd", np.where(x < 45, "low", "high"))})
    result = train(table, "y", model="linear", positive="odd")
    assert [bar.label for bar in importance(result, False).bars] == ["x"]
