"""A model's score on rows that played no part in fitting it or in choosing it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._text import counted, quoted
from clearwood.errors import DataError, ignoring
from clearwood.model_selection import METRICS
from clearwood.table import Note
from clearwood.table.encode import encode
from clearwood.table.frames import as_table
from clearwood.workflow.checks.repeats import NOTEWORTHY, repeat_by_chance
from clearwood.workflow.checks.target import labelled_rows
from clearwood.workflow.choosing import Fitted, Progress, Recipe, within
from clearwood.workflow.predict import find_surprises
from clearwood.workflow.result import HeldOut
from clearwood.workflow.sample import Sample

FEWEST_TO_HOLD_OUT = 2000  # In a smaller table, each row takes its turn at being held out.
FEWEST_TO_SPARE = 6
HELD_OUT_SHARE = 0.2
Z = 1.96  # Standard errors in half of a 95% interval.


@dataclass(frozen=True)
class Scored:
    """The model of all rows, and the evidence about it. learnt: what `held_out.model` saw."""

    fitted: Fitted
    held_out: HeldOut
    learnt: Sample
    plain_answer: Any

    @property
    def score(self) -> float:
        return _score(self.learnt.task, self.held_out.truth, self.held_out.predicted)

    @property
    def baseline(self) -> float:
        truth = self.held_out.truth
        return _score(self.learnt.task, truth, np.full(len(truth), self.plain_answer))


def fit_and_score(
    recipe: Recipe, sample: Sample, test: Sample | None, progress: Progress
) -> Scored:
    """Fit on all rows, and score in the best way that the number of rows allows."""
    distinct = len(sample.originals)
    if test is not None:
        where = f"on the {counted(len(test), 'row')} of the test file"
        fitted = recipe.fit(sample, within(progress, "Fitting"))
        return score_on(test, "test_file", where, fitted, sample)
    if distinct < FEWEST_TO_SPARE:
        where = f"on the {len(sample)} rows that it learnt, since they are too few to hold any out"
        fitted = recipe.fit(sample, within(progress, "Fitting"))
        return score_on(sample, "training_rows", where, fitted, sample)
    # A comparison of families is too much work to repeat in every fold, unless the table is small.
    if distinct < (FEWEST_TO_HOLD_OUT if len(recipe.estimators) == 1 else FEWEST_TO_HOLD_OUT / 2):
        return _cross_validated(recipe, sample, progress)
    train, held = sample.hold_out(HELD_OUT_SHARE)
    trial = recipe.fit(train, within(progress, "Scoring"))
    scored = score_on(held, "hold_out", f"on {len(held):,} rows that were held out", trial, train)
    return replace(scored, fitted=recipe.refit(trial, sample, within(progress, "Fitting all rows")))


def score_on(rows: Sample, method: str, where: str, fitted: Fitted, learnt: Sample) -> Scored:
    truth, predicted = rows.y.to_numpy(), fitted.model.predict(rows.X)
    margin = _margin(rows, predicted)
    held_out = HeldOut(method, where, truth, predicted, margin, fitted.model, rows.X, rows.y)
    return Scored(fitted, held_out, learnt, learnt.plain_answer)


def _cross_validated(recipe: Recipe, sample: Sample, progress: Progress) -> Scored:
    """Each fold makes its own choices, so that no row helps to choose the model that scores it."""
    fitted = recipe.fit(sample, within(progress, "Fitting"))
    folds, parts, positions = [], [], []
    for number, split in enumerate(sample.folds(), 1):
        train, test = map(sample.take, split)
        trial = recipe.fit(train, within(progress, f"Scoring fold {number}"))
        folds.append((trial.family != fitted.family, trial.model, train, test))
        parts.append(trial.model.predict(test.X))
        positions.append(split[1])
    predicted = np.concatenate(parts)[np.concatenate(positions).argsort()]
    # As a witness, the first fold that chose the same family.
    _, model, train, test = min(folds, key=lambda fold: fold[0])
    where = f"in {len(folds)}-fold cross-validation on {len(sample):,} rows"
    truth, margin = sample.y.to_numpy(), _margin(sample, predicted)
    held_out = HeldOut("cross_validation", where, truth, predicted, margin, model, test.X, test.y)
    return Scored(fitted, held_out, train, sample.plain_answer)


def _score(task: str, truth: NDArray[Any], predicted: NDArray[Any]) -> float:
    return float(METRICS[task](truth, predicted))


def _margin(rows: Sample, predicted: NDArray[Any]) -> float:
    """Half of the score's 95% interval. Copies add no certainty, so each group counts once."""
    count, misses = len(rows.originals), rows.misses(predicted)
    if rows.classifies:  # Agresti and Coull (1998), which holds for a perfect score too.
        share = (misses.mean() * count + Z**2 / 2) / (count + Z**2)
        return Z * math.sqrt(share * (1 - share) / (count + Z**2))
    # R² is 1 less a ratio of two means, whose variance the delta method gives.
    plain = rows.misses(rows.plain_answer)
    if not plain.any():
        return 0.0
    misses, plain = misses / plain.mean(), plain / plain.mean()
    return Z * float(np.std(misses - misses.mean() * plain)) / math.sqrt(count)


def rows_to_test(given: Any, sample: Sample) -> tuple[Sample, list[Note]]:
    """The labelled rows of a test file, read as the training rows were, and warnings about them."""
    target, schema = sample.X.target_column, sample.X.schema
    assert target is not None
    table = as_table(given, replace(schema, columns=(*schema.columns, target), target=None))
    try:
        X, y, notes = labelled_rows(table, table.find(target.name), sample.task)
        encode(schema, X)  # It names the columns that are lacking.
        X = X.select(schema.names)
        notes += find_surprises(schema, X)
        if sample.classifies:
            notes += _unseen_classes(y, sample.y)
        elif y.n_unique() == 1:
            raise DataError(f"R² needs different values of {y.name!r}, but all are {y[0]!r}.")
    except DataError as error:
        raise DataError(f"In the test file: {error}") from None
    notes += [note for note in table.notes if note.column in (None, y.name, *X.names)]
    notes = [replace(note, message=f"In the test file: {note.message}") for note in notes]
    return Sample(X, y, np.arange(len(y)), sample.task, sample.seed), notes


def _unseen_classes(labels: pl.Series, trained: pl.Series) -> list[Note]:
    known = set(trained.unique())
    strangers = [label for label in labels.unique(maintain_order=True) if label not in known]
    if not strangers:
        return []
    count = labels.is_in(strangers).sum()
    if count == len(labels):
        raise DataError(
            f"The target holds {quoted(strangers)}, but the classes in training are "
            f"{quoted(sorted(known))}. Use the same labels in both files."
        )
    message = (
        f"{quoted(strangers)} never occurred as a class in training, which makes "
        f"{counted(int(count), 'row')} wrong whatever the model says."
    )
    return [Note("unseen_class", labels.name, message)]


def shared_rows(sample: Sample, test: Sample, held_out: HeldOut) -> list[Note]:
    """A warning if the test file repeats training rows, with the score on its other rows."""
    schema = sample.X.schema
    learnt, tested = (
        pl.DataFrame(encode(schema, rows.X), orient="row").hash_rows().to_numpy()
        for rows in (sample, test)
    )
    new = ~np.isin(tested, learnt)
    count = len(new) - int(new.sum())
    if count < max(1, NOTEWORTHY * len(new)) or repeat_by_chance(sample.X):
        return []
    message = (
        f"{count:,} of the test file's {counted(len(new), 'row')} ({count / len(new):.1%}) were "
        "among the training rows too, which flatters the score."
    )
    if new.sum() > 1:
        with ignoring():
            honest = _score(sample.task, held_out.truth[new], held_out.predicted[new])
        message += f" On the others it is {honest:.3f}."
    return [Note("duplicate_rows", None, message)]
