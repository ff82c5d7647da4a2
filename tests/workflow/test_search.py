"""No test here waits for the wall clock: time passes as rows are learnt."""

import json
import os
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import clearwood
from clearwood import families, train
from clearwood._threads import Threads
from clearwood.base import Regressor, TableModel
from clearwood.cli import app
from clearwood.errors import ParameterError
from clearwood.splitting import Splitter
from clearwood.workflow import summary
from clearwood.workflow.sample import Sample
from clearwood.workflow.search.budget import Budget, OutOfTimeError

QUICK = {"n_estimators": 12, "n_jobs": 1}


def sales(n_rows=400):
    """A plane, which suits a linear model, plus a product, which suits trees."""
    generator = np.random.default_rng(0)
    a, b, c, d, noise = generator.normal(size=(5, n_rows))
    amount = 20 + a + b + 2 * np.sign(c) * (d > 0) + noise / 2
    columns = {"a": a, "b": b, "c": c, "d": d, "amount": amount}
    return pl.DataFrame(columns)


TABLE = sales()
X = TABLE.drop("amount")
CLASSES = X.with_columns(sold=np.where(TABLE["amount"] > 21, "big", "small"))


class Clock:
    """A fit takes a second for each thousand rows. fits: each model with its X and its splitter."""

    def __init__(self):
        self.now, self.fits = 0.0, []

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock, read = Clock(), TableModel._training_rows

    def timed(self, X, y, sample_weight=None, splitter=None):
        clock.now += len(y) / 1000 * getattr(self, "slowness", 1)
        clock.fits.append((self, X, splitter))
        return read(self, X, y, sample_weight, splitter)

    monkeypatch.setattr(TableModel, "_training_rows", timed)
    return clock


@dataclass(repr=False, eq=False, kw_only=True)
class Shrunk(Regressor):
    """A share of what the column `a` says. In `sales` the right share is 1."""

    share: float = 0.0
    slowness: float = 1.0

    def fit(self, X, y, sample_weight=None):
        self.mean_ = self._training_rows(X, y).y.mean()
        with Threads(1) as threads:
            threads.map(abs, [0])
        return self

    def predict(self, X):
        return self.mean_ + self.share * self.encode(X)[:, 0]


@pytest.fixture
def register():
    yield lambda **space: families.register(
        families.Family("shrunk", "Shrunk", regressor=Shrunk, search_space=space)
    )
    families.unregister("shrunk")


def searched(clock, table, target, seconds, **options):
    options = {"model": "best", "settings": QUICK} | options
    result = train(table, target, minutes=Budget(seconds / 60, clock), **options)
    assert result.search is not None and clock.now <= 1.1 * seconds
    return result


def assert_repeats(result, table, **options):
    search = result.search
    again = train(table, result.target, model=search.model, settings=search.settings, **options)
    ask = "predict_proba" if result.task == "classification" else "predict"
    np.testing.assert_array_equal(*(getattr(each.model, ask)(table) for each in (again, result)))


def test_best_blends_a_few_models_that_beat_each_family_and_can_be_repeated(clock, tmp_path):
    result = searched(clock, TABLE, "amount", 40)
    assert clock.now > 30  # It uses the time that it is given.
    assert result.model_name == "blend" and 2 <= len(result.model.models_) <= 6
    losses = {each.name: each.scores["rmse"] for each in result.comparison}
    assert list(losses) == ["tree", "linear", "additive", "forest", "boosting", "blend", "baseline"]
    assert min(losses, key=losses.get) == "blend"
    assert all(getattr(each, "n_estimators", 12) == 12 for each in result.model.models_)
    assert_repeats(result, TABLE)
    clearwood.report.write_report(result, tmp_path / "report.html")
    assert "--model blend" in (tmp_path / "report.html").read_text("utf-8")


def test_the_printed_options_repeat_the_model_and_its_exports_verify(clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CLASSES.write_csv("sales.csv")
    result = searched(clock, "sales.csv", "sold", 30)
    options = summary.as_json(result)["search"]["options"]
    assert result.model_name == "blend" and f"\n  {options}\n" in summary.as_text(result)
    for command in (
        f"fit sales.csv --target sold --out again.cw {options}",
        "export again.cw --to sql --out again.sql --verify sales.csv",
        "export again.cw --to onnx --out again.onnx --verify sales.csv",
    ):
        assert not app(shlex.split(command), standalone_mode=False)
    again = clearwood.load("again.cw")
    np.testing.assert_array_equal(again.predict_proba(X), result.model.predict_proba(X))


def test_only_the_last_fit_sees_the_scored_rows(clock, register):
    register(share=(0.5, 1.0))
    result = searched(clock, TABLE, "amount", 30, model="shrunk", settings={})
    scored = set(result.held_out.X["a"])
    saw = [bool(scored & set(X["a"])) for model, X, _ in clock.fits if isinstance(model, Shrunk)]
    assert len(saw) > 10 and saw == [False] * (len(saw) - 1) + [True]


def test_a_registered_family_is_searched_from_its_defaults_and_poor_settings_are_dropped(
    clock, register
):
    register(share=np.array([-5, 0.5, 1, 1.5]))
    result = searched(clock, TABLE, "amount", 600, model="shrunk", settings={})
    shares = [model.share for model, *_ in clock.fits if isinstance(model, Shrunk)]
    assert shares[:5] == [0] * 5 and shares.count(-5) == 1
    assert result.search.options == "--model shrunk --set share=1.0"
    assert result.search.n_tried == 5 and clock.now < 60  # It ends when nothing is left to try.


def test_a_candidate_is_abandoned_if_its_final_fits_would_end_too_late(clock, register):
    register(share=(1.0,), slowness=(30.0,))
    result = searched(clock, TABLE, "amount", 30, model="shrunk", settings={})
    assert any(getattr(model, "slowness", 1) == 30 for model, *_ in clock.fits)
    assert result.model.slowness == 1


@pytest.mark.parametrize(
    ("space", "words"), [({"shares": (1,)}, "Did you mean 'share'"), ({"share": 1}, "a list")]
)
def test_a_wrong_search_space_is_refused(register, space, words):
    register(**space)
    with pytest.raises(ParameterError, match=words):
        train(TABLE, "amount", model="shrunk", minutes=1)


def test_the_metric_decides(clock):
    table = TABLE.with_columns(amount=pl.col("amount") + 100 * (pl.int_range(400) % 10 == 0))
    result = searched(clock, table, "amount", 8, model="boosting", metric="mae")
    assert result.model.loss in ("absolute_error", "huber")


def test_the_settings_of_a_given_estimator_stay(clock):
    model = clearwood.GradientBoostingRegressor(max_leaf_nodes=5, **QUICK)
    result = searched(clock, TABLE, "amount", 15, model=model, settings={"subsample": 1.0})
    tried = [each for each, *_ in clock.fits if getattr(each, "n_estimators", 0) == 12]
    assert len({repr(each) for each in tried}) > 3
    assert {(each.max_leaf_nodes, each.subsample) for each in tried} == {(5, 1.0)}
    again = train(TABLE, "amount", model=model, settings=result.search.settings)
    np.testing.assert_array_equal(again.model.predict(X), result.model.predict(X))


def test_a_blend_keeps_a_monotone_constraint(clock):
    options = {"positive": "big", "settings": QUICK | {"monotonic_cst": {"a": 1}}}
    result = searched(clock, CLASSES, "sold", 20, **options)
    assert {each.name for each in result.comparison} <= {
        "additive",
        "boosting",
        "blend",
        "baseline",
    }
    big = [result.model.predict_proba(X.with_columns(a=a))[:, 0] for a in np.linspace(-2, 2, 9)]
    assert (np.diff(big, axis=0) >= 0).all() and (big[-1] > big[0]).all()
    assert_repeats(result, CLASSES, positive="big")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (CLASSES, {"costs": {"missed": 5}, "metric": "f1", "by": "a"}),
        (TABLE, {"interval": 0.8, "log_target": True}),
        (TABLE.select(w=1 + pl.int_range(400) % 3).hstack(TABLE), {"weight": "w", "seed": 3}),
    ],
)
def test_other_options_go_with_it_and_it_still_ends_on_time(clock, table, options):
    result = searched(clock, table, table.columns[-1], 40, **options)
    assert result.beats_baseline
    assert (result.decision is not None) == ("costs" in options)
    assert (result.coverage is not None) == ("interval" in options)
    assert_repeats(result, table, **options)


def test_the_folds_keep_groups_apart_and_times_in_order(clock, monkeypatch):
    table = TABLE.with_columns(shop=pl.int_range(400) // 5, day=pl.int_range(400) // 4)
    shop_of, splits = dict(zip(table["a"], table["shop"], strict=True)), []

    def spy(self, model, answers=Sample.answers):
        splits.append((next(X for each, X, _ in clock.fits if each is model.innermost), self.X))
        return answers(self, model)

    monkeypatch.setattr(Sample, "answers", spy)
    result = searched(clock, table, "amount", 8, model="boosting", group="shop", time="day")
    assert result.held_out.method == "later_rows" and len(splits) > 10
    for learnt, judged in splits:
        assert learnt["day"].max() < judged["day"].min()
        assert not {shop_of[a] for a in learnt["a"]} & {shop_of[a] for a in judged["a"]}
    assert isinstance(clock.fits[-1][2], Splitter) and clock.fits[-1][2].groups is not None


@pytest.mark.parametrize(
    ("table", "model", "seconds", "words"),
    [
        (TABLE, "forest", 0.3, "0.005 minutes were too few"),
        (TABLE[:40], "linear", 60, "Fewer than 50"),
        (CLASSES, "c45", 60, "no setting left to search"),
    ],
)
def test_without_a_search_it_gives_the_default_model_and_a_note(
    clock, table, model, seconds, words
):
    options = {"model": model, "settings": QUICK if model == "forest" else {}}
    result = train(table, table.columns[-1], minutes=Budget(seconds / 60, clock), **options)
    default = train(table, table.columns[-1], **options)
    assert result.search is None and result.scores == default.scores
    assert repr(result.model) == repr(default.model)
    assert [words in note.message for note in result.warnings if note.kind == "not_searched"] == [1]


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), float("inf"), "5", True])
def test_bad_minutes_are_refused_before_the_table_is_read(minutes):
    with pytest.raises(ParameterError, match="minutes must be a number above 0"):
        train("no such file.csv", "amount", minutes=minutes)


def test_another_librarys_estimator_and_a_cluster_are_refused_by_name(tmp_path):
    with pytest.raises(ParameterError, match="minutes cannot go with a Ridge"):
        train(TABLE, "amount", model=Ridge(), minutes=1)
    TABLE.write_csv(file := tmp_path / "sales.csv")
    words = ["fit", str(file), "--target", "amount", "--minutes", "1", "--scheduler", "local"]
    with pytest.raises(ParameterError, match="--minutes cannot go with --scheduler"):
        app(words, standalone_mode=False)


@pytest.mark.parametrize("family", ["boosting", "forest", "additive"])
def test_a_running_fit_is_abandoned_at_its_deadline(clock, family):
    model = families.get(family).estimator("regression")()
    with pytest.raises(OutOfTimeError), Budget(1, clock).within(0.1):
        model.fit(X, TABLE["amount"])
    assert not hasattr(model, "schema_")


@pytest.mark.parametrize("when", ["after 3 tried", "Fitting all rows"])
def test_ctrl_c_keeps_the_best_so_far_even_in_the_final_fit(clock, when):
    steps = []

    def progress(step):
        if when in step and not any(when in each for each in steps):
            signal.raise_signal(signal.SIGINT)
        steps.append(step)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = searched(clock, TABLE, "amount", 10, model="boosting", progress=progress)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert (result.search.n_tried == 3) == (when == "after 3 tried") and result.beats_baseline
    assert any("best RMSE so far" in step for step in steps)


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot send a process SIGINT")
def test_a_real_sigint_ends_the_command_with_a_saved_model(tmp_path):
    TABLE.write_csv(tmp_path / "sales.csv")
    command = "fit sales.csv --target amount --model boosting --minutes 30 --out best.cw --json"
    with subprocess.Popen(
        [sys.executable, "-c", "from clearwood.cli import main; main()", *command.split()],
        cwd=tmp_path,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A background job would hand down its ignoring of the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            next(line for line in process.stderr if "so far" in line)
            process.send_signal(signal.SIGINT)
            printed, said = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0 and "Ctrl-C ended the search" in said
    assert repr(clearwood.load(tmp_path / "best.cw")) == json.loads(printed)["estimator"]
