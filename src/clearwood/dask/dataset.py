"""Passes over a table's partitions. Only summaries and bounded samples reach the client."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self
from uuid import uuid4

import numpy as np
from dask.delayed import Delayed
from distributed import Client

from clearwood._types import Floats
from clearwood.base import Rows, TableModel, clone
from clearwood.dask.partitions import Partition, each, sealed
from clearwood.dask.shards import Layout, Shard, Shards, add
from clearwood.dask.summary import Summary, merge, summarise
from clearwood.errors import DataError, ParameterError
from clearwood.models.design import Design
from clearwood.table.encode import warn_of_similar
from clearwood.table.targets import class_weights, row_weights
from clearwood.tree.binning import sample_rows

_MERGED_AT_ONCE = 16


@dataclass(frozen=True)
class Dataset:
    """Partitions, with the way to encode them.

    counts: the rows of each that have any weight. summary: of the training rows.
    factors: what `class_weight` gives each class, if it is set.
    """

    client: Client
    model: TableModel
    partitions: list[Delayed]
    counts: list[int]
    summary: Summary
    factors: Floats | None = None
    name: str = "partition"

    @classmethod
    def learn(cls, client: Client, model: Any, partitions: list[Delayed]) -> Self:
        """Give the model its schema and its classes."""
        blank = portable(model)
        plain = {"class_weight": None, "derive": False}  # The workers see only their own rows.
        blank.set_params(**{name: value for name, value in plain.items() if hasattr(model, name)})
        found = _on_each("summary", "partition", partial(summarise, clone(blank)), partitions)
        counts, summary = client.compute(_reduced(merge, found)).result()
        if summary is None:
            raise DataError("The table is empty: no partition has a row of any weight.")
        for column in summary.schema.columns:
            warn_of_similar(column.name, column.categories)
        for each_model in (model, blank):
            each_model.schema_, each_model.target_names_ = summary.schema, summary.target_names
            each_model.n_outputs_ = n_outputs = len(summary.target_names)
            if summary.classes:
                each_model.classes_ = summary.classes if n_outputs > 1 else summary.classes[0]
        if n_outputs == 1 and [len(labels) for labels in summary.classes] == [2]:
            first, second = summary.class_sums[0][1]
            model.positive_ = model.classes_.tolist()[int(second <= first)]
        dataset = cls(client, blank, partitions, counts, summary)
        if (setting := getattr(model, "class_weight", None)) is None:
            return dataset
        if n_outputs > 1:
            raise ParameterError("class_weight cannot be distributed for several outputs.")
        setting = setting[0] if isinstance(setting, list) and len(setting) == 1 else setting
        totals = summary.targets()[1]
        factors = class_weights(setting, model.classes_, totals).astype(np.float64)
        if not (factors * totals).any():
            raise ParameterError("class_weight is zero for every class, so no row is left.")
        model.class_factors_, dataset = [factors], replace(dataset, factors=factors)
        return dataset if factors.all() else dataset.recounted()

    def validation(self, partitions: list[Delayed]) -> Self:
        """Other rows, encoded and weighted alike, less those of a class that training lacks."""
        dataset = replace(self, partitions=partitions, name="validation partition").recounted()
        if not dataset.n_rows:
            raise DataError("X_val has no rows, or y_val none of the classes of y.")
        return dataset

    @property
    def n_rows(self) -> int:
        return sum(self.counts)

    @property
    def outline(self) -> Rows:
        """What a model reads to check its settings: X has the table's shape and no content, while
        y and weight are the few rows of `Summary.targets`."""
        y, weight = self.summary.targets()
        weight = weight if self.factors is None else weight * self.factors
        y, weight = y[weight > 0], weight[weight > 0]
        X = np.broadcast_to(np.nan, (self.n_rows, self.model.n_features_in_))
        return Rows(X, y[:, 0] if self.summary.y_is_flat else y, weight)

    def sample(self) -> Rows:
        """The rows that one machine would choose its bins from: all, if they are few."""
        chosen = sample_rows(self.n_rows)
        chosen = np.arange(self.n_rows) if isinstance(chosen, slice) else chosen
        starts = np.cumsum([0, *self.counts])
        own = [
            chosen[low:high] - start
            for start, (low, high) in zip(
                starts, pairwise(chosen.searchsorted(starts)), strict=False
            )
        ]
        takes = [partial(Rows.take, rows=rows) for rows in own]
        return _joined(*self.client.gather(self.client.compute(self._encoded("sample", takes))))

    def design(self) -> Design:
        """As `Design.learn`: each column's mean over the rows that have a value."""
        sums = _reduced(add, self._encoded("means", [_column_sums] * len(self.counts)))
        totals, weights = self.client.compute(sums).result()
        return Design(self.model.schema_, totals / np.where(weights > 0, weights, 1))

    def shards(
        self,
        build: Callable[[Rows, int], Any],
        bytes_per_row: int,
        shrink: Callable[[Rows], Rows] = Rows._make,
    ) -> Shards:
        """Deal the rows out evenly, whatever the sizes of the partitions.

        shrink: what is done to a partition's rows before they move.
        build: makes what one thread keeps, from its rows and the number of the first of them.
        """
        client, layout = self.client, Layout.of(self.client, self.n_rows, bytes_per_row)
        pieces = client.compute(self._encoded("encode", [shrink] * len(self.counts)))
        starts = np.cumsum([0, *filter(None, self.counts)])

        def submit(worker: str, cuts: list[int]) -> Any:
            first = starts.searchsorted(cuts[0], "right") - 1
            size = (cuts[-1] - cuts[0]) * bytes_per_row
            return client.submit(
                sealed(_make_shard, build, int(starts[first]), cuts, size),
                *pieces[first : starts.searchsorted(cuts[-1])],
                key=f"shard-{uuid4().hex}",
                workers=[worker],
                allow_other_workers=True,
            )

        groups = [[submit(worker, cuts) for cuts in own] for worker, own in layout.cuts.items()]
        pieces.clear()  # Each is dropped as soon as the shards have its rows.
        return Shards(client, groups)

    def _encoded(self, name: str, uses: Sequence[Callable[[Rows], Any]]) -> list[Delayed]:
        """What each of `uses` makes of its partition's encoded rows, but for the empty ones."""
        encode = partial(_encode, self.model, self.factors)
        counts = self.counts
        found = _on_each(name, self.name, partial(_use, encode), self.partitions, counts, uses)
        return [result for result, count in zip(found, counts, strict=True) if count]

    def recounted(self) -> Self:
        count = partial(_count, partial(_encode, self.model, self.factors))
        counts = _on_each("count", self.name, count, self.partitions)
        return replace(self, counts=self.client.gather(self.client.compute(counts)))


def portable(model: Any) -> Any:
    """A copy for the workers. A user's functions stay with the client. Dask deals out the cores."""
    model = copy.copy(model)
    functions = [name for name, value in model.get_params(deep=False).items() if callable(value)]
    vars(model).update(dict.fromkeys(functions), n_jobs=1)
    return model


def _on_each(
    name: str, noun: str, function: Callable[..., Any], partitions: list[Delayed], *lists: Any
) -> list[Delayed]:
    places = [f"{noun} {number}" for number in range(len(partitions))]
    return each(name, sealed(_naming_the_place, function), places, partitions, *lists)


def _naming_the_place(
    function: Callable[..., Any], place: str, partition: Partition, *arguments: Any
) -> Any:
    try:
        return function(partition, *arguments)
    except DataError as error:
        raise type(error)(f"In {place}: {error}") from None


def _reduced(combine: Callable[..., Any], items: list[Delayed]) -> Delayed:
    """Combine on the workers, a few at a time and in a fixed order."""
    while len(items) > 1:
        groups = [items[at : at + _MERGED_AT_ONCE] for at in range(0, len(items), _MERGED_AT_ONCE)]
        items = each("merge", lambda group: combine(*group), groups)
    return items[0]


def _encode(model: TableModel, factors: Floats | None, partition: Partition) -> Rows:
    """The rows that have any weight. The others may hold anything."""
    if partition.weight is not None and len(partition.X):
        given = np.asarray(partition.weight)
        weight = row_weights(given, len(given)) if given.any() else np.zeros(len(given))
        partition = partition if weight.all() else partition.take(np.flatnonzero(weight))
    if model.task == "clustering" or not len(partition.X):
        X = model.encode(partition.X) if len(partition.X) else np.empty((0, 0))
        return Rows(
            X, np.empty((len(X), 0)), row_weights(partition.weight if len(X) else None, len(X))
        )
    rows = model.labelled_rows(*partition)
    if factors is None:
        return rows
    weight = rows.weight * factors[rows.y.reshape(-1)]
    rows = rows._replace(weight=weight)
    return rows if weight.all() else rows.take(weight > 0)


def _count(encode: Callable[[Partition], Rows], partition: Partition) -> int:
    return len(encode(partition).X)


def _use(
    encode: Callable[[Partition], Rows],
    partition: Partition,
    count: int,
    use: Callable[[Rows], Any],
) -> Any:
    rows = encode(partition)
    if len(rows.X) != count:
        raise DataError(
            f"it had {count:,} rows, and has {len(rows.X):,} when it is computed again. Give "
            "random steps a seed, or persist the table."
        )
    return use(rows)


def _column_sums(rows: Rows) -> tuple[Floats, Floats]:
    return rows.weight @ np.nan_to_num(rows.X), rows.weight @ ~np.isnan(rows.X)


def _joined(*parts: Rows) -> Rows:
    X, y, weight = (np.concatenate([part[field] for part in parts]) for field in range(3))
    return Rows(X, y, weight)


def _make_shard(
    build: Callable[[Rows, int], Any], first: int, cuts: list[int], size: int, *pieces: Rows
) -> Shard:
    """A part for the rows between each two cuts. The pieces start at row number `first`."""
    starts = first + np.cumsum([0, *(len(piece.X) for piece in pieces[:-1])])

    def between(low: int, high: int) -> Rows:
        slices = [slice(max(low - start, 0), max(high - start, 0)) for start in starts]
        pairs = zip(pieces, slices, strict=True)
        return _joined(*(Rows(p.X[own], p.y[own], p.weight[own]) for p, own in pairs))

    return Shard([build(between(low, high), low) for low, high in pairwise(cuts)], size)
