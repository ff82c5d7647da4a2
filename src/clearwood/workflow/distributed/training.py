"""`train` for files that only a cluster can hold.

All that `train` decides by looking at a table is decided on a sample from all the files: how each
column is read, the task, the columns to leave out, a tree's size, and the rows to hold out. The
workers then read every row by those decisions, and the model is fitted on them.
"""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood import families
from clearwood._checks import check_choice, check_number
from clearwood._text import counted, quoted
from clearwood.base import clone
from clearwood.dask.fitting import check_distributable, fit_partitions
from clearwood.dask.partitions import Partition, each, sealed
from clearwood.errors import ClearwoodWarning, DataError, ParameterError, ignoring
from clearwood.table import Note, Table
from clearwood.table.files import naming
from clearwood.table.grid import Grid
from clearwood.table.schema import Schema
from clearwood.workflow import decisions, deriving
from clearwood.workflow.checks.leaks import find_leaks
from clearwood.workflow.checks.roles import Roles
from clearwood.workflow.checks.target import labelled_rows
from clearwood.workflow.choosing import Fitted, Progress, Recipe, within
from clearwood.workflow.distributed.pieces import Piece, Reading, first_of_each_kind, typed
from clearwood.workflow.distributed.scheduler import pieces_of
from clearwood.workflow.preparing import prepare, rows_to_test
from clearwood.workflow.result import Result
from clearwood.workflow.sample import Sample
from clearwood.workflow.scoring import FEWEST_TO_SPARE, HELD_OUT_SHARE, score_on
from clearwood.workflow.training import recipe_for, result_of

_AT_RANDOM = (
    "the workers hold rows out at random. Put the {} in a file of their own, and pass --test"
)
_IN_MEMORY = "{} takes further fits on rows that are in memory"
_LOCAL_OPTIONS = {
    "time": ("--time", _AT_RANDOM.format("later rows")),
    "group": ("--group", _AT_RANDOM.format("other groups")),
    "weight": ("--weight", "only clearwood.dask.fit takes weights on a cluster"),
    "costs": ("--cost", _IN_MEMORY.format("choosing a cut-off")),
    "interval": ("--interval", _IN_MEMORY.format("calibrating an interval")),
    "log_target": ("--log-target", _IN_MEMORY.format("its smearing factor")),
    "minutes": ("--minutes", _IN_MEMORY.format("a search")),
}
SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 10_000_000
_NEGLIGIBLE = 0.01  # If a smaller share of the rows was held out, they are not worth a second fit.


def train_on_cluster(
    client: Any,
    files: list[Path],
    target: str,
    *,
    reading: Reading,
    model: str,
    task: str | None,
    settings: Mapping[str, Any],
    drop: Collection[str],
    keep: Collection[str],
    test: Any,
    seed: int,
    progress: Progress,
    metric: str | None = None,
    positive: Any = None,
    by: str | None = None,
    **others: Any,
) -> Result:
    """The arguments are those of `train`. The result's `table`, `X` and `y` are the sample's."""
    check_number("The seed", seed, at_least=0, whole=True)
    refuse_local_options(others)
    offered = [name for name in families.names() if families.get(name).fit_distributed]
    check_choice("With --scheduler, --model", model := model.lower(), offered)
    source = _Files(client, files, reading | {"unused": [name for name in drop if name != by]})
    table, chosen = source.sample(seed)
    is_whole = len(chosen) == source.n_rows

    progress("Checking a sample")
    choices = {"drop": drop, "keep": keep, "positive": positive, "seed": seed}
    prepared = prepare(table, target, task, Roles(by=by), is_whole=is_whole, **choices)
    sample, table = prepared.sample, prepared.table
    target, task = sample.y.name, sample.task
    if sample.texts and not keep:
        raise DataError(
            f"Only free text is left to predict {target!r} from ({quoted(sample.texts)}), and a "
            "cluster cannot learn from words. Fit without --scheduler."
        )
    chosen = chosen[table.target(target).is_not_null().to_numpy()]
    recipe = recipe_for(model, sample, settings, metric, positive, source.n_rows)
    recipe.estimators[model].set_params(**_for_workers(recipe.estimators[model], sample, settings))
    not_derived = deriving.on_cluster(recipe.estimators[model], sample.X)
    check_distributable(recipe.estimators[model])

    if test is not None:
        learnt, (judged, about_test), held_out = sample, rows_to_test(test, prepared), chosen[:0]
        how = "test_file", f"on the {counted(len(judged), 'row')} of the test file"
    elif len(sample.originals) < FEWEST_TO_SPARE:
        raise DataError("The files have too few different rows to hold some out. Pass --test.")
    else:
        train, held = sample.split(HELD_OUT_SHARE)
        learnt, judged, about_test, held_out = (
            sample.take(train),
            sample.take(held),
            [],
            chosen[held],
        )
        how = "hold_out", f"on {len(judged):,} rows that were held out"

    progress("Reading all rows")
    loaded = source.load(sample.X.schema, task, held_out)
    accounts = client.gather(client.map(attrgetter("account"), loaded))
    n_rows = sum(count for count, _, _ in accounts)
    spellings = {
        name: set[str]().union(*(texts.get(name, ()) for _, _, texts in accounts))
        for name in sample.X.names
    }

    def fit(stage: str, holds_out: bool) -> Fitted:
        rows = each("rows", partial(_Loaded.partition, holds_out=holds_out), loaded)
        step = within(progress, stage)
        fitted = _fit(client, rows, recipe, model, learnt if holds_out else sample, step)
        _keep_readings(fitted.model, sample.X, spellings)
        return fitted

    with warnings.catch_warnings(record=True, action="always", category=ClearwoodWarning) as caught:
        scored = score_on(judged, *how, fit("Fitting", holds_out=True), learnt, recipe)
        if len(held_out) > _NEGLIGIBLE * n_rows:
            scored = replace(scored, fitted=fit("Fitting all rows", holds_out=False))
    messages = dict.fromkeys(
        str(w.message) for w in caught if issubclass(w.category, ClearwoodWarning)
    )

    notes = find_leaks(sample) + [note for note in prepared.notes if note.kind != "missing_target"]
    about_reading = first_of_each_kind([note for _, found, _ in accounts for note in found])
    said = {(note.kind, note.column) for note in about_reading}
    about_reading += [note for note in table.notes if (note.kind, note.column) not in said]
    if not is_whole:
        notes = [replace(note, message=f"In the sample: {note.message}") for note in notes]
        message = f"The columns are described and checked on a sample of {len(table):,} rows."
        about_reading.append(Note("sample", None, message))
    if n_rows < source.n_rows:
        message = (
            f"Left out {counted(source.n_rows - n_rows, 'row')} of {source.n_rows:,} in which "
            f"the target {target!r} is missing."
        )
        notes.append(Note("missing_target", target, message))
    notes += [*about_test, *not_derived, *(Note("training", None, message) for message in messages)]
    prepared = replace(prepared, table=replace(table, notes=tuple(about_reading)))
    result = result_of(scored, prepared, recipe, notes, positive)
    unchecked = "Training on a cluster is not diagnosed."
    return decisions.assess(replace(result, n_rows=n_rows, unchecked=unchecked))


def refuse_local_options(options: Mapping[str, Any]) -> None:
    """Refuse those of `train`'s options that need all rows in one place."""
    for name, (flag, reason) in _LOCAL_OPTIONS.items():
        if options.get(name) is not None and options[name] is not False:
            raise ParameterError(f"{flag} cannot go with --scheduler: {reason}.")


def _for_workers(estimator: Any, sample: Sample, given: Collection[str]) -> dict[str, Any]:
    """What `train` turns on by itself stays off, since the workers cannot do it."""
    settings: dict[str, Any] = {"round_thresholds": False}
    # The workers get plain frames, in which categories that are numbers look like any numbers.
    kinds = [(sample.X.readings[each.name].kind, each) for each in sample.X.frame]
    if coded := [
        each.name for kind, each in kinds if kind == "category" and each.dtype.is_numeric()
    ]:
        settings["categorical_features"] = coded
    wanted = estimator.get_params().keys() - given
    return {name: value for name, value in settings.items() if name in wanted}


def _fit(
    client: Any, rows: list[Any], recipe: Recipe, family: str, sample: Sample, progress: Progress
) -> Fitted:
    model, sizing = clone(recipe.estimators[family]), ""
    if family == "tree":
        with ignoring(ClearwoodWarning):
            model = clone(recipe.fit(sample, progress).model)
        sizing = f"Its size was chosen by cross-validation on {len(sample):,} rows." * (
            model.ccp_alpha != recipe.estimators[family].ccp_alpha
        )
    if reports := getattr(model, "callback", True) is None:
        model.callback = lambda iteration, _: progress(f"iteration {iteration}")
    fit_partitions(model, client, rows)
    if reports:
        model.callback = None
    return Fitted(model, family, sizing)


def _keep_readings(model: Any, X: Table, spellings: dict[str, set[str]]) -> None:
    """Later files are to be read as these were."""
    columns = [
        replace(column, reading=X.readings[column.name]).with_spellings(
            sorted(spellings[column.name])
        )
        for column in model.schema_.columns
    ]
    model.schema_ = Schema(tuple(columns), named=True, target=X.target_column)


class _Files:
    """The pieces that have rows. Those are numbered through all of them, from `starts`."""

    def __init__(self, client: Any, files: list[Path], reading: Reading) -> None:
        self.client, self.reading = client, reading
        pieces = pieces_of(client, files, reading)
        shapes = self._map(_shape, pieces)
        found = [
            (piece, *shape)
            for piece, shape in zip(pieces, client.gather(shapes), strict=True)
            if shape
        ]
        if not found:
            raise DataError("The table is empty: none of the files has a row.")
        self.pieces, counts, headers = zip(*found, strict=True)
        self.starts, self.n_rows, self.names = np.cumsum([0, *counts]), sum(counts), headers[0]
        for piece, names in zip(self.pieces, headers, strict=True):
            if odd := sorted(set(names) ^ set(self.names)):
                raise DataError(
                    f"The files must have the same columns, but only one of {self.pieces[0].path} "
                    f"and {piece.path} has {quoted(odd)}."
                )

    def sample(self, seed: int) -> tuple[Table, NDArray[np.intp]]:
        """Rows from all over the files as one table, and their numbers."""
        size = min(self.n_rows, SAMPLE_ROWS, SAMPLE_CELLS // len(self.names))
        chosen = np.sort(np.random.default_rng(seed).choice(self.n_rows, size, replace=False))
        grids = self.client.gather(self._map(_some_rows, self.pieces, self._by_piece(chosen)))
        cells = [pl.DataFrame([grid.cells[name] for name in self.names]) for grid in grids]
        joined = replace(
            grids[0],
            cells=pl.concat(cells, how="vertical_relaxed"),
            lines=np.concatenate([grid.lines for grid in grids]),
            notes=(),
        )
        try:
            return typed(joined, self.reading), chosen
        except DataError as error:
            # The sample's lines are from many files, so let the faulty one speak for itself.
            for piece, grid in zip(self.pieces, grids, strict=True):
                try:
                    if len(grid.lines):
                        piece.table(grid, self.reading, None)
                except DataError as own:
                    if str(own).split(", ")[0].endswith(str(error).split(", ")[0]):
                        raise
            raise DataError(f"In one of the files: {error}") from None

    def load(self, schema: Schema, task: str, held_out: NDArray[np.intp]) -> list[Any]:
        """A future `_Loaded` for each piece. What does not fit into memory, Dask puts on disk."""
        return self._map(partial(_load, schema, task), self.pieces, self._by_piece(held_out))

    def _by_piece(self, rows: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        parts = np.split(rows, rows.searchsorted(self.starts[1:-1]))
        return [part - start for part, start in zip(parts, self.starts[:-1], strict=True)]

    def _map(self, function: Callable[..., Any], *lists: Any) -> list[Any]:
        return self.client.compute(each("read", sealed(function, self.reading), *lists))


@dataclass(frozen=True)
class _Loaded:
    """A piece's rows that have a target. texts: how it spells each column's categories."""

    X: pl.DataFrame
    y: pl.Series
    is_held: NDArray[np.bool_]
    notes: tuple[Note, ...]
    texts: dict[str, list[str]]

    @property
    def account(self) -> tuple[int, tuple[Note, ...], dict[str, list[str]]]:
        return len(self.y), self.notes, self.texts

    def partition(self, holds_out: bool) -> Partition:
        return Partition(self.X, self.y, ~self.is_held if holds_out else None)

    def __sizeof__(self) -> int:
        return int(self.X.estimated_size() + self.y.estimated_size())


def _grid(reading: Reading, piece: Piece) -> Grid:
    if (grid := piece.grid(reading, [])) is None:
        raise DataError(f"{piece.path} has lost its rows since it was first read.")
    return grid


def _shape(reading: Reading, piece: Piece) -> tuple[int, list[str]] | None:
    grid = piece.grid(reading, [])
    return (len(grid.lines), grid.cells.columns) if grid else None


def _some_rows(reading: Reading, piece: Piece, rows: NDArray[np.intp]) -> Grid:
    return _grid(reading, piece).take(rows)


def _load(
    schema: Schema, task: str, reading: Reading, piece: Piece, held_out: NDArray[np.intp]
) -> _Loaded:
    target, grid = schema.target, _grid(reading, piece)
    assert target is not None
    needed = Schema((*schema.columns, target), named=True)
    table = piece.table(grid.renamed({name: name for name in needed.names}), reading, needed)
    has_target = table.target(target.name).is_not_null().to_numpy()
    if not has_target.any():
        return _Loaded(pl.DataFrame(), pl.Series(), np.empty(0, bool), table.notes, {})
    with naming(piece.path):
        X, y, _ = labelled_rows(table, target.name, task)
    texts = {each.name: list(X.texts(each.name)) for each in schema.columns if each.is_categorical}
    return _Loaded(X.frame, y, np.isin(np.flatnonzero(has_target), held_out), table.notes, texts)
