"""The target: whether it holds classes or quantities, and which rows have one."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._checks import check_choice
from clearwood._text import counted, option, quoted, shorten
from clearwood.errors import DataError, ParameterError
from clearwood.metrics.answers import default_positive
from clearwood.table import Note, Table
from clearwood.table.limits import check_classes
from clearwood.table.spelling import fold
from clearwood.table.targets import class_labels

TASKS = ("classification", "regression")
MOST_NUMBERED_CLASSES = 20
IMBALANCE = 6  # The commonest class has so many times the rows of a rare one.


def settle_task(table: Table, target: str, task: str | None) -> tuple[Table, str]:
    """The task, and the table with its target read as that task needs."""
    check_choice("--task", task, (None, *TASKS))
    known, kind = table.target(target).drop_nulls(), table.readings[target].kind
    # What a frame declares to be labels is taken for classes, even if it reads as numbers or dates.
    if kind == "category" and known.dtype.is_numeric():
        task, kind = task or "classification", "number"
    elif kind == "date" and table.is_declared_labels(target):
        task = task or "classification"
    distinct = known.n_unique()
    if distinct == 0:
        raise DataError(f"The target {target!r} is missing in every row. Choose another column.")
    if distinct == 1:
        where = "its only row" if len(known) == 1 else f"all {len(known):,} rows that have one"
        raise DataError(
            f"The target {target!r} is {shorten(known[0])} in {where}, so there is nothing to "
            "learn. It needs rows with different values."
        )
    if kind == "date" and task != "classification":
        raise DataError(
            f"The target {target!r} holds dates, which cannot be predicted. Use a number of days, "
            "or pass --task classification to make each date a class."
        )
    if kind == "category" and task == "regression":
        raise DataError(
            f"Regression needs numbers, but the target {target!r} holds "
            f"{quoted(known.unique(maintain_order=True), 3)}. Leave --task out, or pass "
            f"{option('type', f'{target}=number')} to read every other cell as missing."
        )
    if kind == "category" and task is None and distinct > max(20, len(known) / 2):
        raise DataError(
            f"The target {target!r} has {distinct:,} different values in {len(known):,} rows, "
            f"such as {shorten(known[0])}, so most classes would have one row. If they are "
            f"numbers, pass {option('type', f'{target}=number')}; if they are meant as classes, "
            "--task classification."
        )
    if task is None:
        task = "regression" if kind == "number" and not _look_like_classes(known) else TASKS[0]
    if task == "classification":
        check_classes(distinct)
        if kind == "date" or (kind == "number" and not _are_whole(known)):
            table = table.retype(target, "category")
    return table, task


def labelled_rows(table: Table, target: str, task: str) -> tuple[Table, pl.Series, list[Note]]:
    """X and y of the rows that have a target, and a warning if others do not."""
    gaps = table.target(target).is_null().to_numpy()
    if gaps.all():
        raise DataError(f"The target {target!r} is missing in every row.")
    warnings = []
    if gaps.any():
        message = (
            f"Left out {counted(int(gaps.sum()), 'row')} of {len(gaps):,} in which the target "
            f"{target!r} is missing ({table.place(np.flatnonzero(gaps))})."
        )
        warnings.append(Note("missing_target", target, message))
        table = table.take(~gaps)
    X, y = table.split(target)
    if task == "regression":
        y = y.cast(pl.Float64)
    elif y.dtype.is_float() and _are_whole(y):
        y = y.cast(pl.Int64)  # So that the class is 1, and not 1.0.
    return X, y, warnings


def classes_of(y: pl.Series, task: str) -> NDArray[Any] | None:
    """Sorted, as an estimator's `classes_` are."""
    return class_labels(y.unique().to_numpy())[0] if task == "classification" else None


def class_of_interest(y: pl.Series, task: str, given: Any, table: Table) -> Any:
    """The class that the user named, as Python or as the file spells it, or the rarer of two."""
    if (classes := classes_of(y, task)) is None:
        if given is None:
            return None
        raise ParameterError(
            f"--positive names a class, but {y.name!r} is read as a quantity. Leave it out, or "
            "pass --task classification."
        )
    labels = classes.tolist()
    if given is None:
        return default_positive(classes, [(y == label).sum() for label in labels[:2]])
    if given in labels:
        return labels[labels.index(given)]
    written = table.select(y.name).as_typed.to_series().cast(pl.String)
    pairs = pl.DataFrame({"written": written, "label": table[y.name]}).drop_nulls().unique()
    spellings = {fold(text): label for text, label in pairs.sort("written").iter_rows()}
    spellings |= {fold(str(label)): label for label in labels}
    if (label := spellings.get(fold(str(given)))) in labels:
        return labels[labels.index(label)]
    raise ParameterError(
        f"--positive is {shorten(given)}, but the classes of {y.name!r} are {quoted(labels, 10)}."
    )


def class_imbalance(y: pl.Series, advice: str) -> list[Note]:
    """A warning if some classes are so rare that accuracy says little about them."""
    counts = sorted(y.alias("class").value_counts().iter_rows(), key=lambda pair: pair[::-1])
    (rarest, fewest), (commonest, most) = counts[0], counts[-1]
    rare = sum(IMBALANCE * count <= most for _, count in counts)
    if not rare:
        return []
    others = f", and {rare - 1:,} more of the {len(counts):,} classes are rare" * (rare > 1)
    message = (
        f"Class {shorten(rarest)} has only {counted(fewest, 'row')} ({fewest / len(y):.1%}) "
        f"against {most:,} of {shorten(commonest)}{others}. A model can miss a rare class and "
        "still have a high accuracy, so look at the share of each class that it finds."
    )
    return [Note("class_imbalance", y.name, f"{message} {advice}".strip())]


def _are_whole(values: pl.Series) -> bool:
    numbers = values.to_numpy()
    return values.dtype.is_integer() or bool(((numbers % 1 == 0) & (abs(numbers) < 2**53)).all())


def _look_like_classes(values: pl.Series) -> bool:
    """Two values, or a few whole numbers that each come up several times."""
    distinct = values.n_unique()
    is_few = distinct <= min(MOST_NUMBERED_CLASSES, len(values) / 3)
    return distinct == 2 < len(values) or (is_few and _are_whole(values))
