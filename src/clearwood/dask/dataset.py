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

from clearwood.base import Classifier, Rows, TableModel, clone
from clearwood.dask.partitions import Partition, each, sealed
from clearwood.dask.shards import Layout, Shard, Shards, add
from clearwood.dask.summary import Summary, merge, summarise
from clearwood.errors import DataError, ParameterError
from clearwood.models.design import Design
from clearwood.table.encode import warn_of_similar
from clearwood.table.targets import row_weights
from clearwood.tree.binning import sample_rows
from clearwood.tree.statistics import Floats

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
        blank = clone(portable(model))
        found = _on_each("summary", "partition", partial(summarise, blank), partitions)
        counts, summary = client.compute(_reduced(merge, found)).result()
        if summary is None:
            raise DataError("The table is empty: no partition has a row of any weight.")
        for column in summary.schema.columns:
            warn_of_similar(column.name, column.categories)
        model.schema_, model.target_names_ = summary.schema, summary.target_names
        model.n_outputs_ = len(summary.target_names)
        if summary.classes:
            model.classes_ = summary.classes if model.n_outputs_ > 1 else summary.classes[0]
        dataset = cls(client, portable(model), partitions, counts, summary)
        if getattr(model, "class_weight", None) is None:
            return dataset
        if model.n_outputs_ > 1:
            raise ParameterError("class_weight cannot be distributed for several outputs.")
        codes, totals = summary.targets()
        weighted = model._with_class_weights(Rows(codes, codes, totals))
        factors = np.bincount(weighted.y[:, 0], weighted.weight, len(totals)) / totals
        dataset = replace(dataset, factors=factors)
        return dataset if factors.all() else dataset._recounted()

    def validation(self, partitions: list[Delayed]) -> Self:
        """Other rows, encoded alike. Those of a class that training lacks are left out."""
        name = "validation partition"
        dataset = replace(self, partitions=partitions, factors=None, name=name)._recounted()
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
        if self.factors is not None:
            y, weight = y[self.factors > 0], (weight * self.factors)[self.factors > 0]
        X = np.broadcast_to(np.nan, (self.n_rows, self.model.n_features_in_))
        return Rows(X, y if self.model._several_outputs else y[:, 0], weight)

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

    def _recounted(self) -> Self:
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
    return each(name, sealed(_with_weighty_rows, function), places, partitions, *lists)


def _with_weighty_rows(
    function: Callable[..., Any], place: str, partition: Partition, *arguments: Any
) -> Any:
    try:
        if partition.weight is not None:
            given = np.asarray(partition.weight)
            weight = row_weights(given, len(given)) if given.any() else np.zeros(len(given))
            if not weight.all():
                partition = partition.take(np.flatnonzero(weight))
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
    if model.task == "clustering":
        X = model.encode(partition.X)
        return Rows(X, np.empty((len(X), 0)), row_weights(partition.weight, len(X)))
    rows = model._new_rows(*partition)
    if not isinstance(model, Classifier):
        return rows
    codes = rows.y.reshape(len(rows.y), -1)[:, 0]
    weight = rows.weight * (codes >= 0 if factors is None else factors[codes])
    rows = rows._replace(weight=weight)
    return rows if weight.all() else rows.take(weight > 0)


def _count(encode: Callable[[Partition], Rows], partition: Partition) -> int:
    return len(partition.X) and len(encode(partition).X)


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
