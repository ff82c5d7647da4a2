"""`train`: from a table to a model, its score on unseen rows, and the reasons to doubt it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from clearwood._checks import check_number
from clearwood.debug import diagnose
from clearwood.debug.findings import Finding
from clearwood.errors import ClearwoodWarning, ParameterError, ignoring
from clearwood.table import Note, Table
from clearwood.table.frames import as_table
from clearwood.workflow.checks.leaks import find_leaks
from clearwood.workflow.checks.repeats import copy_groups, duplicate_rows
from clearwood.workflow.checks.screening import screen
from clearwood.workflow.checks.target import class_imbalance, labelled_rows, settle_task
from clearwood.workflow.choosing import Recipe
from clearwood.workflow.families import candidates
from clearwood.workflow.result import ColumnUse, Result
from clearwood.workflow.sample import Sample
from clearwood.workflow.scoring import Scored, fit_and_score, rows_to_test, shared_rows

# In place of the words of `diagnose`, which speak of X and y, and of a score other than ours.
_NO_BETTER = (
    "The model has learnt little that holds on unseen rows. Try --model best, more rows, or "
    "columns that say more about the target."
)


def train(
    table: Any,
    target: str,
    *,
    model: str = "tree",
    task: str | None = None,
    settings: Mapping[str, Any] | None = None,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    test: Any = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> Result:
    """Check a table, fit a model on all its rows, and score it on rows that it never saw.

    table, test: what `read_table` returns, a file's path, or a pandas, polars or Arrow frame.
        Without `test`, some of the table's own rows are held out for the score.
    model: "tree", "id3", "c45", "forest", "boosting", "linear", "mlp" or "best".
    task: "classification" or "regression". By default, the target's values decide.
    settings: for the estimator, such as {"max_depth": 3}.
    drop: columns to leave out. keep: columns to use although they look like identifiers.
    progress: called with a few words at each step.
    """
    check_number("The seed", seed, at_least=0, whole=True)
    if not isinstance(settings, Mapping | None):
        raise ParameterError(f"settings must be a dict of name to value, not {settings!r}.")
    report, settings = progress or (lambda _: None), settings or {}

    drop, keep = _names(drop), _names(keep)
    table = as_table(table, unused=drop)
    report("Checking the table")
    target = table.find(target)
    table, task = settle_task(table, target, task)
    left_out, identifiers = screen(table, target, drop, keep)
    all_columns, y, gaps = labelled_rows(table, target, task)
    X = all_columns.drop(left_out)
    sample = Sample(X, y, copy_groups(X), task, seed)
    recipe = Recipe(candidates(model, task, settings, len(sample), seed), set(settings))
    test_sample, about_test = (None, []) if test is None else rows_to_test(test, sample)

    # The models' own warnings would come once for each fold. What matters is among the findings.
    with ignoring(ClearwoodWarning):
        leaks = find_leaks(sample)
        scored = fit_and_score(recipe, sample, test_sample, report)
        report("Diagnosing the training")
        findings, unchecked = _findings(scored, sample)
    imbalance = class_imbalance(y, scored.fitted.model) if sample.classifies else []
    notes = [
        *leaks,
        *(shared_rows(sample, test_sample, scored.held_out) if test_sample else []),
        *duplicate_rows(all_columns, y, sample.groups, left_out),
        *identifiers,
        *imbalance,
        *gaps,
        *about_test,
    ]
    findings = [f for f in findings if not (imbalance and f.kind == "class_imbalance")]
    result = result_of(scored, sample, table, left_out, notes)
    return replace(result, findings=tuple(findings), unchecked=unchecked)


def result_of(
    scored: Scored, sample: Sample, table: Table, left_out: dict[str, str], notes: list[Note]
) -> Result:
    target = sample.y.name
    return Result(
        model=scored.fitted.model,
        model_name=scored.fitted.family,
        choice=scored.fitted.choice,
        target=target,
        task=sample.task,
        metric="accuracy" if sample.classifies else "r2",
        score=scored.score,
        baseline=scored.baseline,
        baseline_answer=scored.plain_answer,
        held_out=scored.held_out,
        warnings=tuple(notes),
        findings=(),
        table=table,
        columns=_column_uses(table, left_out | {target: "the target"}),
        X=sample.X,
        y=sample.y,
        n_rows=len(sample),
        comparison=scored.fitted.comparison,
    )


def _findings(scored: Scored, sample: Sample) -> tuple[list[Finding], str]:
    """What `diagnose` finds and skips. It gets no copies of rows: its reruns would part them."""
    held_out, model = scored.held_out, scored.fitted.model
    if held_out.method in ("test_file", "hold_out"):
        rows = scored.learnt.without_copies()
        found = diagnose(
            held_out.model, rows.X, rows.y, X_val=held_out.X, y_val=held_out.y, seed=sample.seed
        )
    else:
        rows = sample.without_copies()
        found = diagnose(model, rows.X, rows.y, seed=sample.seed)
    if not found and not getattr(model, "converged_", True):
        message = f"The loss was still falling when training stopped at max_iter={model.max_iter}."
        found.append(Finding("not_converged", message, {"max_iter": max(200, 5 * model.max_iter)}))
    reworded = [
        replace(each, message=_NO_BETTER) if each.kind == "no_better_than_baseline" else each
        for each in found
    ]
    return reworded, found.skipped


def _column_uses(table: Table, reasons: dict[str, str]) -> tuple[ColumnUse, ...]:
    return tuple(
        ColumnUse(name, table.readings[name].kind, text, name not in reasons, reasons.get(name, ""))
        for name, text in table.accounts.items()
    )


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
