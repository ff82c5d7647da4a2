"""Whether a random split flatters a model, because of a date or of repeated people or things.

A quick tree is cross-validated twice for each suspect column: at random, and as `--time` or
`--group` would split the rows. The two are compared on the same rows.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from clearwood._text import option
from clearwood._types import Floats
from clearwood.metrics.answers import Answers, pooled
from clearwood.metrics.registry import METRICS, Metric, baseline_answers
from clearwood.metrics.uncertainty import gain
from clearwood.models.trees import DecisionTreeClassifier, DecisionTreeRegressor
from clearwood.splitting import Split, Splitter
from clearwood.table import Note, Table
from clearwood.table.encode import Source, learn_schema
from clearwood.workflow.checks.roles import group_numbers, time_order
from clearwood.workflow.checks.screening import is_surely_a_measurement, name_in_words
from clearwood.workflow.sample import Sample

FEWEST_ROWS, FEWEST_GROUPS = 100, 10
MOST_SUSPECTS = 2
# The rows that are tried are an eighth of the table, within these bounds; of a wide table, fewer.
ROWS_TRIED, CELLS_TRIED = (3000, 20_000), 60_000
# By how much the typical error must grow. Any category is harder to predict in a value that was
# never seen, so it takes more where the column's name does not speak of people or things.
NOTEWORTHY, NOTEWORTHY_UNNAMED = 1.07, 1.25

_NAMES_A_THING = re.compile(
    r"(^| )(id|uuid|key|subject|patient|person|participant|user|customer|client|member|student|"
    r"employee|household|account|speaker|store|shop|site|school|hospital|firm|company|device|"
    r"machine|session|batch|group)( ?(id|no|nr|number|code|name))?$|(编号|[^\x00-\x7f]id)$"
)
_MANY_NAMES = 100
_MOST_COMPARED = 40  # Columns, in the search for traits.


class _Suspect(NamedTuple):
    name: str
    role: str
    noteworthy: float = NOTEWORTHY


def optimistic_scores(sample: Sample, columns: Table, headline: Metric) -> list[Note]:
    """A warning for the first date, and the first other column, by which the score is worse.

    columns: all of the table's, on the rows of `sample`.
    """
    if len(sample.originals) < FEWEST_ROWS:
        return []
    if len(sample.originals) < len(sample):
        sample, columns = sample.without_copies(), columns.take(sample.originals)
    dates = [column for column in columns.frame if columns.readings[column.name].kind == "date"]
    # A date that is often missing, as that of a refund, cannot order the rows.
    times = [_Suspect(each.name, "time") for each in dates if each.count() > 0.9 * len(each)]
    groups = _marks_of_things(columns.frame)
    suspects = [*times[:1], *groups[:1], *times[1:], *groups[1:]]
    notes: dict[str, Note] = {}
    for suspect in suspects[:MOST_SUSPECTS]:
        if suspect.role not in notes and (note := _warning(sample, columns, suspect, headline)):
            notes[suspect.role] = note
    return list(notes.values())


def _warning(sample: Sample, columns: Table, suspect: _Suspect, headline: Metric) -> Note | None:
    name, role, noteworthy = suspect
    sample = _rows_to_try(sample, columns[name], role)
    # Every tree learns half of the rows: under `--time`, the earlier half.
    if len(sample) < FEWEST_ROWS or not (folds := sample.folds(1 if role == "time" else 2)):
        return None
    rows = np.sort(np.concatenate([test for _, test in folds]))
    sample, tree = _quick_tree(sample)
    honest = _cross_validated(tree, sample, folds)
    at_random = replace(sample, splitter=Splitter(len(sample)))
    flattered = _cross_validated(tree, at_random, at_random.folds(2)).take(rows)

    # Neither loss lets a few rows decide. Brier's is a square, so its root is the typical error.
    loss, power = (METRICS["brier"], 2) if sample.classifies else (METRICS["mae"], 1)
    plain = baseline_answers(honest, sample.y.to_numpy(), sample.weight)
    is_worse = loss(honest) > noteworthy**power * loss(flattered)
    is_sure = gain(loss, flattered, honest, sample.take(rows).units).is_real
    if not (is_worse and is_sure and loss(flattered) < loss(plain)):
        return None
    where, use = f"on later rows by {name!r}", "predict the future"
    if role == "group":
        where, use = f"on values of {name!r} that it never saw", "meet new ones"
    message = (
        f"A random split flatters the score. A quick tree has {headline.words} "
        f"{headline.shown(headline(flattered))} on rows held out at random, but "
        f"{headline.shown(headline(honest))} {where}. If the model is to {use}, pass "
        f"{option(role, name)}."
    )
    return Note("optimistic_score", name, message)


def _rows_to_try(sample: Sample, column: pl.Series, role: str) -> Sample:
    """Some of the rows, with the splitter of that role."""
    known = np.flatnonzero(column.is_not_null().to_numpy())
    fewest = np.clip(CELLS_TRIED // sample.X.shape[1], 1000, ROWS_TRIED[0])
    size = int(np.clip(len(sample) // 8, fewest, ROWS_TRIED[1]))
    generator = np.random.default_rng(sample.seed)
    if role == "time":
        rows = np.sort(generator.permutation(known)[:size])
        splitter = Splitter(len(rows), times=time_order(column.gather(rows)))
    else:
        # Whole groups, or few rows would have a relative among the others. Of large groups, a part.
        groups = group_numbers(column)[known]
        turn = generator.permutation(groups.max() + 1)[groups]
        last = max(np.sort(turn)[:size][-1], 5 * FEWEST_GROUPS)
        rows = np.sort(generator.permutation(known[turn <= last])[:size])
        splitter = Splitter(len(rows), groups=group_numbers(column.gather(rows)))
    return replace(sample.take(rows), splitter=splitter)


def _quick_tree(sample: Sample) -> tuple[Sample, Any]:
    """The rows for a deep tree, which learns a day or a person by heart, and that tree."""
    family = DecisionTreeClassifier if sample.classifies else DecisionTreeRegressor
    tree = family(min_samples_leaf=2, shrinkage=20, random_state=0, n_jobs=1)
    if any(reading.kind == "date" for reading in sample.X.readings.values()):
        return sample, tree.set_params(derive=True)
    schema, matrix = learn_schema(Source(sample.X))
    return sample.with_matrix(matrix), tree.set_params(categorical_features=schema.is_categorical)


def _cross_validated(tree: Any, sample: Sample, folds: list[Split]) -> Answers:
    parts = [sample.take(test).answers(sample.take(train).fit(tree)) for train, test in folds]
    return pooled(parts).take(np.concatenate([test for _, test in folds]).argsort())


def _marks_of_things(frame: pl.DataFrame) -> list[_Suspect]:
    """The columns that may say which person or thing a row is of, the likeliest first."""
    signs: dict[str, tuple[bool, int, int]] = {}
    compared = None
    for column in _repeating_labels(frame):
        distinct, is_text = column.n_unique(), column.dtype == pl.String
        is_named = bool(_NAMES_A_THING.search(name_in_words(column.name)))
        is_in_runs = column.rle_id().n_unique() <= 1.1 * distinct
        # A count or an age fills its range too, but has few rows at the ends of it.
        is_code = is_text or (
            np.ptp(column.drop_nulls().to_numpy()) < 1.5 * distinct and _is_even(column)
        )
        n_traits = 0
        if (is_named or is_in_runs or is_code) and len(signs) < _MOST_COMPARED:
            compared = _as_ranks(frame) if compared is None else compared
            n_traits = _count_traits(column, *compared)
        if is_named or n_traits or (is_text and (is_in_runs or distinct >= _MANY_NAMES)):
            signs[column.name] = (is_named, n_traits, distinct)
    return [
        _Suspect(name, "group", NOTEWORTHY if signs[name][0] else NOTEWORTHY_UNNAMED)
        for name in sorted(signs, key=signs.__getitem__, reverse=True)
    ]


def _repeating_labels(frame: pl.DataFrame) -> Iterator[pl.Series]:
    for column in filterfalse(is_surely_a_measurement, frame):
        is_label = column.dtype == pl.String or column.dtype.is_integer()
        if column.dtype.is_float():
            is_label = not (column.drop_nulls().head(1000).to_numpy() % 1).any()
        if is_label and FEWEST_GROUPS <= column.n_unique() <= column.count() / 1.5:
            yield column


def _is_even(column: pl.Series) -> bool:
    """Whether the values at the two ends have about as many rows as those in the middle."""
    counts = np.unique(column.drop_nulls().to_numpy(), return_counts=True)[1]
    fifths = [part.mean() for part in np.array_split(counts, 5)]
    return bool(min(fifths) > max(fifths) / 3)


def _as_ranks(frame: pl.DataFrame) -> tuple[list[str], Floats]:
    """The first columns and rows as numbers, whatever their kinds."""
    part = frame[: ROWS_TRIED[1], :_MOST_COMPARED]
    ranks = [column.rank().fill_null(0).to_numpy() for column in part]
    return part.columns, np.column_stack(ranks)


def _count_traits(column: pl.Series, names: list[str], ranks: Floats) -> int:
    """How many other columns hardly vary among the rows of one value, as a person's age does."""
    groups = group_numbers(column.head(len(ranks)))
    order = np.argsort(groups, kind="stable")
    pairs = np.flatnonzero(np.diff(groups[order]) == 0)
    if len(pairs) < FEWEST_GROUPS:
        return 0
    within = np.mean((ranks[order[pairs]] - ranks[order[pairs + 1]]) ** 2, axis=0) / 2
    is_trait = within < 0.3 * ranks.var(axis=0)
    return sum(
        bool(each) for name, each in zip(names, is_trait, strict=True) if name != column.name
    )
