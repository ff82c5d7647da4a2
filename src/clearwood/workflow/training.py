"""`train`: from a table to a model, its score on unseen rows, and the reasons to doubt it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any

from clearwood._checks import check_choice, check_number
from clearwood.errors import ClearwoodWarning, DataError, ParameterError, ignoring
from clearwood.table import Note
from clearwood.table.frames import as_table
from clearwood.workflow import decisions, deriving
from clearwood.workflow.checks.leaks import find_leaks
from clearwood.workflow.checks.optimism import optimistic_scores
from clearwood.workflow.checks.repeats import shared_rows
from clearwood.workflow.checks.roles import Roles
from clearwood.workflow.checks.target import class_imbalance
from clearwood.workflow.choosing import Recipe
from clearwood.workflow.deriving_trials import skew_notes, text_notes
from clearwood.workflow.diagnosing import diagnosed
from clearwood.workflow.families import candidates, task_of_model
from clearwood.workflow.preparing import Prepared, prepare, rows_to_test
from clearwood.workflow.result import ColumnUse, Result
from clearwood.workflow.sample import Sample
from clearwood.workflow.scorecard import Judge
from clearwood.workflow.scoring import Scored, fit_and_score
from clearwood.workflow.search.budget import Budget, OutOfTimeError
from clearwood.workflow.search.recipe import check_searchable, search_and_score
from clearwood.workflow.subgroups import subgroups


def train(
    table: Any,
    target: str,
    *,
    model: Any = "tree",
    task: str | None = None,
    settings: Mapping[str, Any] | None = None,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    test: Any = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
    metric: str | None = None,
    positive: Any = None,
    weight: str | None = None,
    time: str | None = None,
    group: str | None = None,
    by: str | None = None,
    costs: Mapping[str, float] | None = None,
    interval: float | None = None,
    log_target: bool = False,
    minutes: float | Budget | None = None,
) -> Result:
    """Check a table, fit a model on all its rows, and score it on rows that it never saw.

    table, test: what `read_table` returns, a file's path, or a pandas, polars or Arrow frame.
        Without `test`, some of the table's own rows are held out for the score.
    model: a family's name, such as "tree", "linear" or "boosting"; "best"; or an unfitted
        estimator, which may be another library's.
    task: "classification" or "regression". By default, the target's values decide.
    settings: for the estimator, such as {"max_depth": 3}.
    drop: columns to leave out. keep: columns to use although they look like identifiers.
    progress: called with a few words at each step.
    metric: the name of the one that decides. By default that is log-loss or RMSE.
    positive: the class of interest. By default it is the rarer of two.
    weight: a column that weighs each row, in the fit and in the score.
    time, group: columns by which to score on later rows, and on groups that were never seen.
    by: a column within each of whose values the scores are given too.
    costs: of mistakes, as in {"missed": 10, "false_alarm": 1}. They set the model's threshold.
    interval: the share of targets, such as 0.9, that the model's `predict_interval` should hold.
    log_target: whether to fit on the logarithm. Predictions and scores keep the target's units.
    minutes: the time for the whole call, which it spends on a search for better settings and, with
        "best", on a blend of a few models. Ctrl-C keeps the best so far.
    """
    budget = minutes if isinstance(minutes, Budget | None) else Budget(minutes)
    check_number("The seed", seed, at_least=0, whole=True)
    if not isinstance(settings, Mapping | None):
        raise ParameterError(f"settings must be a dict of name to value, not {settings!r}.")
    report, drop, keep = progress or (lambda _: None), _names(drop), _names(keep)
    task, roles = task_of_model(model, task), Roles(time, group, weight, by)

    table = as_table(table, unused=[name for name in drop if name not in (time, group, weight, by)])
    report("Checking the table")
    prepared = prepare(
        table, target, task, roles, drop=drop, keep=keep, positive=positive, seed=seed
    )
    sample = prepared.sample
    recipe = recipe_for(model, sample, settings or {}, metric, positive, len(sample))
    check_choice("log_target", log_target, (True, False))
    decisions.check_options(sample.task, costs, interval, log_target, sample)
    recipe = replace(recipe, costs=costs, interval=interval, log_target=log_target)
    if budget is not None:
        check_searchable(recipe)
    test_sample, about_test = (None, []) if test is None else rows_to_test(test, prepared)

    # The models' own warnings would come once for each fold. What matters is among the findings.
    with ignoring(ClearwoodWarning), budget.catching_interrupt() if budget else nullcontext():
        notes = find_leaks(sample)
        if test is None and time is None and group is None:
            notes += optimistic_scores(sample, prepared.columns, recipe.judge.headline)
        if budget is None:
            scored = fit_and_score(recipe, prepared, test_sample, report)
            later = _quick_trials(scored.fitted.model.innermost, prepared, log_target)
        else:
            later = _quick_trials(None, prepared, log_target)  # A search leaves no time after it.
            scored, about_search = search_and_score(
                recipe, settings or {}, budget, prepared, test_sample, report
            )
            later += about_search
        if test_sample is not None:
            notes += shared_rows(
                sample, test_sample, scored.held_out.answers, recipe.judge.headline
            )
        notes += [*deriving.offset_notes(scored.fitted.model.innermost, sample.X), *later]
        result = result_of(
            scored, prepared, recipe, [*notes, *prepared.notes, *about_test], positive
        )
        report("Diagnosing the training")
        if budget is not None and result.search is not None:
            return decisions.assess(_diagnosed_in_time(result, sample, budget))
        return decisions.assess(diagnosed(result, sample))


def _quick_trials(model: Any, prepared: Prepared, log_target: bool) -> list[Note]:
    """What unused texts and a logarithm would gain a model like this one, or for None boosting."""
    sample = prepared.sample
    unused = [note.column for note in prepared.notes if note.kind == "identifier" and note.column]
    return [
        *text_notes(sample, prepared.columns, unused, model),
        *([] if log_target else skew_notes(sample, model)),
    ]


def _diagnosed_in_time(result: Result, sample: Sample, budget: Budget) -> Result:
    try:
        with budget.within(budget.left):
            result = diagnosed(result, sample)
    except OutOfTimeError:
        return replace(result, unchecked="No time was left to diagnose the training.")
    # The search has tried simpler settings on more rows than a diagnosis looks at.
    return replace(result, findings=tuple(f for f in result.findings if f.kind != "overfitting"))


def recipe_for(
    model: Any,
    sample: Sample,
    settings: Mapping[str, Any],
    metric: str | None,
    positive: Any,
    n_rows: int,
) -> Recipe:
    """How to get from rows to a model. The arguments are those of `train`."""
    if not isinstance(metric, str | None):
        raise ParameterError(f"metric must be a name such as 'roc_auc' or 'mae', not {metric!r}.")
    classes = [] if sample.classes is None else sample.classes.tolist()
    flips_signs = positive is not None and len(classes) == 2 and sample.positive == classes[0]
    estimators = candidates(model, sample, settings, n_rows, flips_signs)
    # Among several families, a loss that the user has set is that of the last.
    judge = Judge.of(metric, sample.task, list(estimators.values())[-1])
    if metric is not None and judge.deciding.name == "poisson" and (sample.y < 0).any():
        raise DataError(f"The metric poisson needs targets of 0 or more, unlike {sample.y.name!r}.")
    return Recipe(estimators, set(settings) if isinstance(model, str) else None, judge)


def result_of(
    scored: Scored, prepared: Prepared, recipe: Recipe, notes: list[Note], positive: Any
) -> Result:
    """positive: as the user gave it."""
    sample, fitted, held_out = prepared.sample, scored.fitted, scored.held_out
    card, headline = held_out.scorecard, held_out.metric
    if sample.classifies:
        for model in (fitted.model, *(fold.model for fold in held_out.folds)):
            for each in (model, model.innermost):
                if sample.positive in each.classes_.tolist():
                    each.positive_, each.positive_is_given_ = sample.positive, positive is not None
    by = held_out.sample.by
    result = Result(
        model=fitted.model,
        model_name=fitted.family,
        choice=fitted.choice,
        target=sample.y.name,
        task=sample.task,
        metric=headline,
        score=card.scores[headline],
        baseline=card.baselines[headline],
        baseline_answer=card.plain[headline].predicted[:1].tolist()[0],
        held_out=held_out,
        warnings=(),
        findings=(),
        table=prepared.table,
        columns=_column_uses(prepared, fitted.model),
        X=sample.X,
        y=sample.y,
        n_rows=len(sample),
        comparison=fitted.comparison,
        search=fitted.search,
        scores=card.scores,
        baselines=card.baselines,
        margins=card.margins,
        deciding_metric=card.deciding.name,
        beats_baseline=None if held_out.method == "training_rows" else card.beats_baseline,
        positive=sample.positive,
        subgroups=() if by is None else subgroups(by, card),
        sample_weight=sample.weight,
        splitter=sample.splitter,
        costs=recipe.costs,
        interval=recipe.interval,
        log_target=recipe.log_target,
        **asdict(prepared.roles),
    )
    if sample.classifies:
        notes = [*notes, *class_imbalance(sample.y, decisions.rare_class_advice(result))]
    return replace(result, warnings=tuple(sorted(notes, key=_gravity)))


_GRAVEST_FIRST = ("leak", "optimistic_score", "duplicate_rows", "identifier", "class_imbalance")


def _gravity(note: Note) -> int:
    return (*_GRAVEST_FIRST, note.kind).index(note.kind)


def _column_uses(prepared: Prepared, model: Any) -> tuple[ColumnUse, ...]:
    table, reasons = prepared.table, prepared.left_out | {prepared.sample.y.name: "the target"}
    return tuple(
        ColumnUse(name, table.readings[name].kind, text, name not in reasons, reasons.get(name, ""))
        for name, text in deriving.accounts(model.innermost, table).items()
    )


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
