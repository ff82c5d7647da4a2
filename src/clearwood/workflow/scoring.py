"""A model's score on rows that played no part in fitting it or in choosing it."""

from dataclasses import dataclass, replace

import numpy as np

from clearwood._text import counted
from clearwood.errors import DataError
from clearwood.metrics.answers import Answers, pooled
from clearwood.workflow.choosing import Fitted, Progress, Recipe, within
from clearwood.workflow.preparing import Prepared
from clearwood.workflow.result import Fold, HeldOut
from clearwood.workflow.sample import Sample
from clearwood.workflow.scorecard import Scorecard

FEWEST_TO_SPARE = 6
FEWEST_TO_HOLD_OUT = 2000  # In a smaller table, each row takes its turn at being held out.
FEWEST_GROUPS_TO_HOLD_OUT = 200  # So does each of fewer groups, unless the table is large.
MOST_ROWS_FOR_TURNS = 50_000
HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Scored:
    """The model of all rows, and the evidence about it."""

    fitted: Fitted
    held_out: HeldOut


def fit_and_score(
    recipe: Recipe,
    prepared: Prepared,
    test: Sample | None,
    progress: Progress,
    may_take_turns: bool = True,
) -> Scored:
    """Fit on all rows, and score in the best way that the rows allow."""
    sample, roles = prepared.sample, prepared.roles
    if test is not None:
        where = f"on the {counted(len(test), 'row')} of the test file"
        fitted = recipe.fit(sample, within(progress, "Fitting"))
        return score_on(test, "test_file", where, fitted, sample, recipe)
    if len(sample.originals) < FEWEST_TO_SPARE:
        where = f"on the {len(sample)} rows that it learnt, since they are too few to hold any out"
        fitted = recipe.fit(sample, within(progress, "Fitting"))
        return score_on(sample, "training_rows", where, fitted, sample, recipe)
    if may_take_turns and roles.time is None and _takes_turns(recipe, prepared):
        return _cross_validated(recipe, prepared, progress)

    train, held = sample.split(HELD_OUT_SHARE)
    method, where = "hold_out", f"on {counted(len(held), 'row')} that were held out"
    if roles.group is not None:
        groups = counted(prepared.columns[roles.group].gather(held).n_unique(), "unseen group")
        method, where = "other_groups", f"on {counted(len(held), 'row')} of {groups}"
    if roles.time is not None:
        start = str(prepared.columns[roles.time].gather(held).min()).removesuffix(" 00:00:00")
        if prepared.columns.readings[roles.time].kind == "number":
            start = f"{roles.time} = {start}"
        rows = where if roles.group else f"on the last {counted(len(held), 'row')}"
        method, where = "later_rows", f"{rows}, from {start} on"
    learnt = sample.take(train)
    trial = recipe.fit(learnt, within(progress, "Scoring"))
    scored = score_on(sample.take(held), method, where, trial, learnt, recipe)
    return replace(scored, fitted=recipe.refit(trial, sample, within(progress, "Fitting all rows")))


def score_on(
    rows: Sample, method: str, where: str, fitted: Fitted, learnt: Sample, recipe: Recipe
) -> Scored:
    fold = Fold(fitted.model, learnt, rows, np.arange(len(rows)))
    card = Scorecard.of(rows.answers(fitted.model), rows.units, learnt, recipe.judge.deciding)
    if np.isnan(card.scores[card.deciding.name]):
        raise DataError(
            f"{card.deciding.title} is undefined {where}: it needs rows with and without the class "
            "of interest. Choose another --metric, or pass a --test file that has both."
        )
    return Scored(fitted, HeldOut(method, where, rows, (fold,), card, recipe.judge.headline.name))


def _takes_turns(recipe: Recipe, prepared: Prepared) -> bool:
    """Whether a fifth of the rows would be too few to score on."""
    sample, group = prepared.sample, prepared.roles.group
    if len(recipe.estimators) > 1:  # A comparison of families is much work to repeat in every fold.
        return len(sample.originals) < FEWEST_TO_HOLD_OUT / 2
    few_groups = (
        group is not None and prepared.columns[group].n_unique() < FEWEST_GROUPS_TO_HOLD_OUT
    )
    return len(sample.originals) < (MOST_ROWS_FOR_TURNS if few_groups else FEWEST_TO_HOLD_OUT)


def _cross_validated(recipe: Recipe, prepared: Prepared, progress: Progress) -> Scored:
    """Each fold makes its own choices, so that no row helps to choose the model that scores it."""
    sample, group = prepared.sample, prepared.roles.group
    fitted = recipe.fit(sample, within(progress, "Fitting"))
    folds, is_other_family = [], []
    for number, (train, test) in enumerate(sample.folds(), 1):
        learnt = sample.take(train)
        trial = recipe.fit(learnt, within(progress, f"Scoring fold {number}"))
        folds.append(Fold(trial.model, learnt, sample.take(test), test))
        is_other_family.append(trial.family != fitted.family)
    folds.insert(0, folds.pop(int(np.argmin(is_other_family))))  # The first is the witness.

    method, where = (
        "cross_validation",
        f"in {len(folds)}-fold cross-validation on {len(sample):,} rows",
    )
    if group is not None:
        n_groups = prepared.columns[group].n_unique()
        method, where = "other_groups", f"{where}, with each of {n_groups:,} groups unseen in turn"
    answers = out_of_fold(folds)
    card = Scorecard.of(answers, sample.units, sample, recipe.judge.deciding)
    headline = recipe.judge.headline.name
    return Scored(fitted, HeldOut(method, where, sample, tuple(folds), card, headline))


def out_of_fold(folds: list[Fold]) -> Answers:
    """Each fold's answers on its unseen rows, in the order of the scored rows."""
    answers = pooled([fold.unseen.answers(fold.model) for fold in folds])
    return answers.take(np.concatenate([fold.rows for fold in folds]).argsort())
