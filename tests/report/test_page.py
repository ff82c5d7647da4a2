"""The file as a whole, without a browser."""

import re
import sys
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from markupsafe import escape

from clearwood import DecisionTreeClassifier, export, train
from clearwood.debug.findings import Finding
from clearwood.errors import ParameterError
from clearwood.report import page, query, write_report
from clearwood.table import Note


def words(html):
    text = re.sub(r"<(script|style)\b.*?</\1>|<[^>]*>", "", html, flags=re.DOTALL)
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("model", "target", "shown", "mistakes"),
    [
        ("tree", "churn", ["tree"], ["ranking", "flagging", "confusion"]),
        ("linear", "monthly_charge", ["model", "effects"], ["residuals"]),
    ],
)
def test_the_sections_come_in_order(trained, written, model, target, shown, mistakes):
    sections = re.findall(r'<section id="(\w+)"', written(trained(model, target)))
    start, end = ["score", "warnings", "columns"], ["training", "sql"]
    assert sections == [*start, *shown, "importance", *mistakes, *end]


def test_the_score_is_put_in_plain_words(trained, written):
    result = trained()
    text = words(written(result))
    assert f"right for {result.score:.1%} of rows it has never seen" in text
    assert f"{100 * (result.score - result.baseline):.1f} points more than guessing" in text
    assert f"always answering “churn = no” is right for {result.baseline:.1%}" in text
    result = trained("linear", "monthly_charge")
    miss = np.abs(result.held_out.truth - result.held_out.predicted).mean()
    assert f"off by {miss:.1f} on average" in words(written(result))


def test_the_first_section_has_every_metric_and_leaves_the_method_for_later(trained, written):
    result = trained()
    first, _, rest = written(result).partition('<section id="warnings">')
    rows = [words(row) for row in re.findall(r"<tr class.*?</tr>", first, flags=re.DOTALL)]
    assert len(rows) == len(result.scores) and rows[0].startswith("Log-loss&nbsp;↓ decides")
    for name in result.scores.keys() - {"accuracy", "balanced_accuracy"}:
        (row,) = (row for row in rows if row.startswith(result.metrics[name].title))
        assert re.search(f"{result.scores[name]:.3f}.* to .* {result.baselines[name]:.3f}$", row)
    assert "standard error" not in first and str(escape(result.choice)) in rest


def test_a_rare_class_leads_with_what_the_ranking_is_worth(written):
    x, luck = np.random.default_rng(0).random((2, 600))
    result = train(pl.DataFrame({"x": x, "y": luck < 0.3 * x**4}), "y", model="linear")
    assert f'<p class="lead">{escape(result.ranking)}</p>' in written(result)


def test_the_loss_says_whose_it_is(trained, written):
    result = trained("boosting")
    final, scored = (len(each.loss_history_) for each in (result.model, result.held_out.model))
    text = words(written(replace(result, findings=())))
    assert "Loss of the final model" in text and f"The final model has {final} iterations" in text
    text = words(written(replace(result, findings=(Finding("diverged", "", iteration=2),))))
    assert "Loss of the scored model" in text and f"from fewer rows, has {scored}." in text


def test_a_score_on_training_rows_is_not_called_unseen(written):
    text = words(written(train(pl.DataFrame({"x": [1.5, 2, 3, 4], "y": list("aabb")}), "y")))
    assert "says nothing about new rows" in text
    assert "never seen" not in text and "never saw" not in text


def test_one_lucky_test_row_is_not_clearly_better(written):
    frame = pl.DataFrame({"x": np.arange(40) / 7, "y": list("a" * 10 + "ab" * 10 + "b" * 8 + "aa")})
    result = train(frame, "y", model="linear", test=frame[37:38])
    assert (result.score, result.baseline) == (1, 0)
    assert "of the test file’s rows" in words(written(result))
    assert "Not clearly better" in words(written(result))


def test_warnings_and_what_reading_did_are_all_there(written, tmp_path):
    rows = [f"{n};{n % 7},5;{['Red', 'red', 'blue'][n % 3]};{'ab'[n % 7 > 3]}" for n in range(90)]
    (tmp_path / "t.csv").write_text("\n".join(["A title", "", "id;size;colour;y", *rows]))
    result = train(tmp_path / "t.csv", "y")
    text = words(written(result)).replace("&#39;", "'").replace("&#34;", '"')
    assert len(result.warnings) >= 2 and len(result.table.notes) >= 2
    for note in (*result.warnings, *result.table.notes):
        assert note.message in text
    assert "decimal comma" in text and "left out: an identifier" in text


def test_many_warnings_are_folded_and_none_is_lost(trained, written):
    notes = tuple(Note("identifier", None, f"Number {n}.") for n in range(500))
    html = written(replace(trained(), warnings=notes))
    assert html.index("Number 3.") < html.index("<details>") < html.index("Number 4.")
    assert all(note.message in html for note in notes)


def test_a_refused_export_gives_its_reason(trained, written):
    result = trained("mlp")
    with pytest.raises(ValueError) as refusal:
        export.to_sql(result.model)
    reason = str(refusal.value)[:30]
    assert f"There is no SQL for this model. {reason}" in words(written(result))


@pytest.mark.parametrize("limit", ["MOST_NUMBERS", "MOST_CHARACTERS"])
def test_a_huge_query_is_left_out_whole(trained, written, monkeypatch, limit):
    monkeypatch.setattr(query, limit, 5)
    text = words(written(trained()))
    assert "clearwood export MODEL --to sql --out" in text and "SELECT" not in text


AWKWARD = {
    "huge": lambda x: x * 1e50,
    "tiny": lambda x: x * 1e-50,
    "far from zero": lambda x: 1e9 + x,
    "rarely not zero": lambda x: np.where(x > 1.5, x, 0),
}


@pytest.mark.parametrize("model", ["tree", "linear"])
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_numbers_leave_no_nan_in_the_page(written, model, change):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    days = [date(2024, 1, 1) + timedelta(int(40 * each)) for each in noise]
    values = {"x": AWKWARD[change](x), "day": days, "y": AWKWARD[change](x + noise / 3)}
    frame = pl.DataFrame(values)
    html = written(train(frame, "y", model=model, task="regression", test=frame))
    assert not re.search(r"\b(nan|inf|Infinity)\b", html.partition('<section id="sql">')[0])


def test_the_same_result_gives_the_same_file_without_matplotlib(trained, written, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert written(trained("boosting")) == written(trained("boosting"))


def test_a_failure_leaves_the_old_report(trained, tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr(page, "query", lambda model: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_report(trained(), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_model_in_place_of_a_result_gets_a_message(tmp_path):
    with pytest.raises(ParameterError, match=r"what clearwood\.train returns"):
        write_report(DecisionTreeClassifier(), tmp_path / "report.html")
