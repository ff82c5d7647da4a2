"""What `train` returns: the model, and everything that is needed to trust it."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from numpy.typing import NDArray

from clearwood.debug.findings import Finding
from clearwood.table import Note, Table


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The evidence behind the score.

    method: "test_file", "hold_out", "cross_validation", or "training_rows" where the table is so
        small that no row could be spared.
    description: the same in plain words, as in "on 6,513 rows that were held out".
    truth, predicted: for every scored row; under cross-validation, pooled over the folds.
    margin: half the width of the score's 95% interval, for the luck of which rows were scored.
    model, X, y: a model that was scored, and rows that it never saw; under cross-validation,
        those of one fold.
    """

    method: str
    description: str
    truth: NDArray[Any]
    predicted: NDArray[Any]
    margin: float
    model: Any
    X: Table
    y: pl.Series


@dataclass(frozen=True)
class Contender:
    """One line of the comparison of `model="best"`: a mean and a deviation over the folds.

    name: "tree", "linear", "forest", "boosting" or, in the last line, "baseline".
    """

    name: str
    score: float
    spread: float
    chosen: bool = False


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
    model_name: "tree", "id3", "c45", "forest", "boosting", "linear" or "mlp".
    choice: how its size or its family was chosen, in plain words; empty if nothing was.
    task, metric: "classification" and "accuracy", or "regression" and "r2".
    baseline: the score, on the same rows, of always giving `baseline_answer`: the commonest class
        or the mean of the training rows.
    warnings: about the data, the gravest first. What reading did is in `table.notes`.
    findings: what `debug.diagnose` says about the training.
    table: as it was read, with every row. columns: all of its columns, in order.
    n_rows: those that have a target. On a cluster, `table`, `X` and `y` are a sample of them.
    comparison: empty unless the model was "best".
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

    @property
    def verdict(self) -> str:
        """The score against the baseline, in two sentences."""
        if self.task == "classification":
            score, baseline = f"Accuracy {self.score:z.3f}", f"{self.baseline_answer!r}"
        else:
            score, baseline = f"R² {self.score:z.3f}", f"the mean, {self.baseline_answer:,.6g},"
        if self.held_out.method != "training_rows":
            score += f" ± {self.held_out.margin:.3f}"
        return (
            f"{score} {self.held_out.description}. "
            f"Always answering {baseline} scores {self.baseline:z.3f}."
        )

    def __repr__(self) -> str:
        lines = [f"{self.model!r} for {self.target!r}", self.verdict]
        return "\n".join(lines + [f"Warning: {note.message}" for note in self.warnings])
