"""Whether the score that `train` reports holds in use.

`python -m benchmarks.scores [PART]...` runs some of the parts: claims, warnings, rare, noise.
"""

import sys
import time
from typing import Any
from unittest import mock

import numpy as np
import polars as pl

import clearwood
from benchmarks.measure import report
from benchmarks.suite import Entry, entries
from clearwood.workflow import training


def train(entry: Entry, **options: Any) -> Any:
    return clearwood.train(entry.path("train"), entry.target, task=entry.task, **options)


def claims() -> None:
    """The R² that a run claims from its training file, beside that on the test file."""
    for entry in entries("time") + entries("groups"):
        use, column = entry.use.split(": ")
        option = {use.removesuffix("s"): column}
        for model in ("tree", "boosting"):
            claimed = train(entry, model=model, **option)
            true = train(entry, model=model, test=entry.path("test"), **option)
            excess = claimed.score - claimed.margins["r2"] - (true.score + true.margins["r2"])
            both = [f"{each.score:.3f} ± {each.margins['r2']:.3f}" for each in (claimed, true)]
            detail = f"claims {both[0]}, the test file gives {both[1]}"
            report(
                f"{entry.name}, {model}: gap between the intervals",
                excess,
                at_most=0,
                detail=detail,
            )


def warnings() -> None:
    """Which tables get `optimistic_score` with no option, and what share of a run that takes."""
    check, spent = training.optimistic_scores, []

    def timed(*arguments: Any) -> Any:
        start = time.process_time()
        notes = check(*arguments)
        spent.append(time.process_time() - start)
        return notes

    for entry in entries("time")[:1] + entries("groups")[:1]:  # Loads the compiled code.
        train(entry)
    n_general, shares = 0, []
    for entry in entries("general") + entries("time") + entries("groups"):
        start = time.process_time()
        with mock.patch.object(training, "optimistic_scores", timed):
            notes = [note for note in train(entry).warnings if note.kind == "optimistic_score"]
        shares.append(spent[-1] / (time.process_time() - start))
        n_general += bool(notes) and entry.use == "general"
        if notes or entry.use != "general":
            detail = ", ".join(note.column for note in notes)
            report(f"{entry.name}: warnings", len(notes), detail=detail)
    report("General tables that warn", n_general, at_most=2)
    report("The check's share of a run's CPU time, at most", max(shares), at_most=0.333)


def rare() -> None:
    suite = {entry.name: entry for entry in entries()}
    for name, target in {"caravan": 0.73, "crashes": 0.87}.items():
        result = train(suite[name], model="best", test=suite[name].path("test"))
        detail = f"{result.model_name}; beats the baseline: {result.beats_baseline}"
        report(f"{name}, best: ROC AUC", result.scores["roc_auc"], at_least=target, detail=detail)


def noise(n_tables: int = 100) -> None:
    """Common classes, rare classes and quantities in turn, of 200 to 1,500 rows."""
    n_claims = 0
    for seed in range(n_tables):
        generator = np.random.default_rng(seed)
        n_rows = int(generator.choice([200, 1000, 1500], p=[0.1, 0.45, 0.45]))
        table = pl.DataFrame(generator.normal(size=(n_rows, 6)))
        y = generator.normal(size=n_rows)
        table = table.with_columns(
            kind=generator.choice(list("abcde"), n_rows), y=(y > 0, y > 1.5, y)[seed % 3]
        )
        n_claims += clearwood.train(table, "y", model="best", seed=seed).beats_baseline is True
    report(f"Of {n_tables} tables of noise, said to beat the baseline", n_claims, at_most=5)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("claims", "warnings", "rare", "noise"):
        {"claims": claims, "warnings": warnings, "rare": rare, "noise": noise}[part]()
