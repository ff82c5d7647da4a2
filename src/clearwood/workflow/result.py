"""What `train` returns: the model, and everything that is needed to trust it."""

import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl
from numpy.typing import NDArray

from clearwood._types import Floats, Indices
from clearwood.debug.findings import Finding
from clearwood.metrics.answers import Answers
from clearwood.metrics.registry import Metric
from clearwood.metrics.uncertainty import Units
from clearwood.splitting import Splitter
from clearwood.table import Note, Table
from clearwood.workflow.decisions.calibration import Calibration
from clearwood.workflow.decisions.costs import Decision
from clearwood.workflow.decisions.coverage import Coverage
from clearwood.workflow.sample import Sample
from clearwood.workflow.scorecard import Scorecard
from clearwood.workflow.subgroups import Subgroup


@dataclass(frozen=True, eq=False)
class Fold:
    """A model that was scored, the rows that it `learnt`, and the rows that it never saw.

    X, y, weight, splitter: those of `unseen`. rows: their positions among all scored rows.
    """

    model: Any
    learnt: Sample
    unseen: Sample
    rows: Indices

    @property
    def X(self) -> Table:
        return self.unseen.X

    @property
    def y(self) -> pl.Series:
        return self.unseen.y

    @property
    def weight(self) -> Floats | None:
        return self.unseen.weight

    @property
    def splitter(self) -> Splitter:
        return self.unseen.splitter


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The evidence behind the score.

    method: "test_file", "hold_out", "cross_validation", "later_rows", "other_groups", or
        "training_rows" where the table is so small that no row could be spared.
    description: the same in plain words, as in "on 6,513 rows that were held out".
    folds: every model that was scored, with its rows. Only cross-validation has more than one.
    truth, predicted, probabilities, weight, table: for every scored row, pooled over the folds.
        The columns of `probabilities` are `classes`; both are None where there are none.
    margin: half the width of the score's 95% interval, for the luck of which rows were scored.
    model, X, y: those of the first fold.
    """

    method: str
    description: str
    sample: Sample
    folds: tuple[Fold, ...]
    scorecard: Scorecard
    metric: str

    @property
    def answers(self) -> Answers:
        return self.scorecard.answers

    @property
    def truth(self) -> NDArray[Any]:
        return self.answers.truth

    @property
    def predicted(self) -> NDArray[Any]:
        return self.answers.predicted

    @property
    def probabilities(self) -> Floats | None:
        return self.answers.probabilities

    @property
    def classes(self) -> NDArray[Any] | None:
        return self.answers.classes

    @property
    def weight(self) -> Floats:
        return self.answers.weight

    @property
    def table(self) -> Table:
        return self.sample.X

    @property
    def units(self) -> Units:
        return self.scorecard.units

    @property
    def margin(self) -> float:
        return self.scorecard.margins[self.metric]

    @property
    def model(self) -> Any:
        return self.folds[0].model

    @property
    def X(self) -> Table:
        return self.folds[0].X

    @property
    def y(self) -> pl.Series:
        return self.folds[0].y


@dataclass(frozen=True)
class Contender:
    """One line of the comparison of `model="best"`: a score, and its deviation over the folds.

    name: a family's or, in the last line, "baseline".
    score, spread: by `Result.metric`. scores, spreads: by every metric.
    """

    name: str
    score: float
    spread: float
    chosen: bool = False
    scores: dict[str, float] = field(default_factory=dict, hash=False)
    spreads: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Search:
    """What a run under `minutes` chose among the `n_tried` models that it fitted.

    model, settings: given to `train` in place of `minutes`, they make the same model again.
        `model` is None where it was given an estimator, which is then to be given again.
    """

    minutes: float
    n_tried: int
    model: str | None
    settings: dict[str, Any] = field(hash=False)

    @property
    def options(self) -> str:
        """The same for the command line."""
        words = ["--model", self.model] if self.model else []
        for name, value in self.settings.items():
            is_word = isinstance(value, str) and value.isidentifier()
            # Between single quotes, a shell would need each ' of a Python literal escaped.
            words += ["--set", f"{name}={value if is_word else _double_quoted(value)}"]
        return shlex.join(words)


def _double_quoted(value: Any) -> str:
    text = repr(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')


@dataclass(frozen=True)
class ColumnUse:
    """A column of the table. account: how it was read, in plain words.

    used: whether the model takes it as input. reason: if not, why: "the target", "an identifier".
    """

    name: str
    kind: str
    account: str
    used: bool
    reason: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A fitted model with its score on unseen rows.

    model: fitted on `X` and `y`, which are all rows that have a target, and the columns in use.
        `sample_weight` and `splitter` belong to those rows.
    model_name: its family, such as "tree" or "boosting", or else the name of its class.
    choice: how its size or its family was chosen, in plain words; empty if nothing was.
    task: "classification" or "regression". positive: the class of interest, or None.
    metric, score, baseline: accuracy or "r2", unless `train` was given a metric. The baseline
        always gives `baseline_answer`, such as the training rows' commonest class or their mean.
    scores, baselines, margins: by name, for all the `metrics` that suit the task.
    deciding_metric: the one that made the choices and decides `beats_baseline`: True, False, or
        None where the scored rows cannot tell.
    time, group, weight, by: the columns that had these roles. subgroups: of `by`, weakest first.
    costs, interval, log_target: as given to `train`. What comes of them is measured on the scored
        rows, in `calibration`, `decision` and `coverage`; each is None where it does not apply.
    warnings: about the data, the gravest first. What reading did is in `table.notes`.
    findings: what `debug.diagnose` says about the training.
    table: as it was read, with every row. columns: all of its columns, in order.
    n_rows: those that were learnt. On a cluster, `table`, `X` and `y` are a sample of them.
    comparison: empty unless the model was "best". search: None unless one ran, under `minutes`.
    unchecked: what `debug.diagnose` could not check, and why; empty if it checked everything.
    """

    model: Any
    model_name: str
    choice: str
    target: str
    task: str
    metric: str
    score: float
    baseline: float
    baseline_answer: Any
    held_out: HeldOut
    warnings: tuple[Note, ...]
    findings: tuple[Finding, ...]
    table: Table
    columns: tuple[ColumnUse, ...]
    X: Table
    y: pl.Series
    n_rows: int
    comparison: tuple[Contender, ...] = ()
    unchecked: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    baselines: dict[str, float] = field(default_factory=dict)
    margins: dict[str, float] = field(default_factory=dict)
    deciding_metric: str = ""
    beats_baseline: bool | None = None
    positive: Any = None
    subgroups: tuple[Subgroup, ...] = ()
    time: str | None = None
    group: str | None = None
    weight: str | None = None
    by: str | None = None
    sample_weight: Floats | None = None
    splitter: Splitter | None = None
    costs: Mapping[str, float] | None = None
    interval: float | None = None
    log_target: bool = False
    calibration: Calibration | None = None
    decision: Decision | None = None
    coverage: Coverage | None = None
    search: Search | None = None

    @property
    def metrics(self) -> dict[str, Metric]:
        return self.held_out.scorecard.metrics

    @property
    def verdict(self) -> str:
        """The score against the baseline, in two sentences."""
        metric = self.metrics[self.metric]
        score = f"{metric.title} {metric.shown(self.score)}"
        if self.held_out.method != "training_rows" and not math.isnan(self.held_out.margin):
            score += f" ± {metric.shown(self.held_out.margin, self.score)}"
        if self.task == "regression":
            plain = {None: "mean", 0.5: "median"}.get(
                metric.quantile, f"{metric.quantile} quantile"
            )
            baseline = f"Always answering the {plain}, {self.baseline_answer:,.6g},"
        elif metric.needs_probabilities:
            baseline = "Always giving each class its share"
        elif metric.name == "f1" and self.positive is None:
            baseline = "Guessing at random"
        else:
            baseline = f"Always answering {self.baseline_answer!r}"
        return (
            f"{score} {self.held_out.description}. {baseline} scores {metric.shown(self.baseline)}."
        )

    @property
    def judgement(self) -> str:
        """`beats_baseline` in words, with the figures behind it."""
        if self.held_out.method == "training_rows":
            return ""
        metric, card = self.metrics[self.deciding_metric], self.held_out.scorecard
        score, baseline = self.scores[metric.name], self.baselines[metric.name]
        how = {True: "beats", False: "is not better than", None: "is not clearly better than"}
        if self.beats_baseline is False and card.gain(metric).value == 0:
            how[False] = how[None]
        words = (
            f"By {metric.words} the model {how[self.beats_baseline]} the baseline: "
            f"{metric.shown(score)} against {metric.shown(baseline)}."
        )
        if math.isnan(card.gain(metric).margin):
            return f"{words} A single row or group is too little to tell."
        if not self.beats_baseline and metric.name in ("log_loss", "brier"):
            # Probabilities that are too sure spoil these two, even where the classes are right.
            for other in (self.metrics["accuracy"], self.metrics["roc_auc"]):
                if card.gain(other).is_real:
                    return f"{words} Its {other.words} is better, so doubt its probabilities most."
        return words

    @property
    def ranking(self) -> str:
        """What ranking the rows by their probability is worth; empty with no positive class."""
        found, case = self.held_out.scorecard.share_found(0.1), f"{self.target} = {self.positive}"
        if math.isnan(found) or self.held_out.method == "training_rows":
            return ""
        return f"The riskiest tenth of the rows holds {found:.0%} of the cases of {case}."

    @cached_property
    def readability(self) -> str:
        """How much of boosting's gain over the baseline a readable model keeps, in a sentence.

        Unless the model was "best", the first call fits boosting to find out.
        """
        from clearwood.workflow.readability import readability

        return readability(self)

    def __repr__(self) -> str:
        lines = [f"{self.model!r} for {self.target!r}", self.verdict, self.judgement]
        lines += [f"Warning: {note.message}" for note in self.warnings]
        return "\n".join(filter(None, lines))
