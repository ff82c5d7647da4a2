"""What one pass over the partitions learns: the schema, the classes, and how many rows there are.

Each partition is summarised as if it were the whole table. The summaries are then merged.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._types import Floats
from clearwood.base import TableModel, clone
from clearwood.dask.partitions import Partition
from clearwood.errors import DataError
from clearwood.table.schema import Column, Schema
from clearwood.table.targets import class_labels

MAX_CATEGORIES = 100_000  # Of one column. The client holds them all.


@dataclass(frozen=True)
class Summary:
    """weight: of all rows. y_is_flat: whether the model takes its targets as (n,).

    classes: an array for each output. class_sums: for each, the classes' weights and rows, (2, k).
    mean, variance, least: (n_outputs,), of numeric targets.
    """

    schema: Schema
    target_names: list[str]
    weight: float
    y_is_flat: bool
    classes: list[NDArray[Any]]
    class_sums: list[NDArray[Any]]
    mean: Floats
    variance: Floats
    least: Floats

    def targets(self) -> tuple[NDArray[Any], Floats]:
        """A few weighted rows of targets that stand for all: the first output's classes with
        their weights, or two numbers for each output that have its mean and variance."""
        if self.classes:
            return np.arange(len(self.classes[0]))[:, None], self.class_sums[0][0]
        spread = np.sqrt(self.variance)
        return np.array([self.mean - spread, self.mean + spread]), np.full(2, self.weight / 2)


Counted = tuple[list[int], Summary | None]  # Each partition's rows, and their summary if any.


def summarise(model: TableModel, partition: Partition) -> Counted:
    if not len(partition.X) or (
        partition.weight is not None and not np.any(np.asarray(partition.weight))
    ):
        return [0], None
    own = clone(model)
    rows = own.learn_columns(*partition)
    for column in own.schema_.columns:
        _check_categories(column)
    y, weight = rows.y.reshape(len(rows.X), own.n_outputs_), rows.weight
    classes = getattr(own, "class_lists", [])
    class_sums = [
        np.array([np.bincount(codes, each, len(labels)) for each in (weight, None)])
        for codes, labels in zip(y.T, classes, strict=False)
    ]
    numbers = np.empty((len(y), 0)) if classes else y
    mean = numbers[0] + weight @ (numbers - numbers[0]) / weight.sum()
    variance = weight @ (numbers - mean) ** 2 / weight.sum()
    return [len(y)], Summary(
        own.schema_, own.target_names_, float(weight.sum()), rows.y.ndim == 1,
        classes, class_sums, mean, variance, numbers.min(axis=0),
    )  # fmt: skip


def merge(*counted: Counted) -> Counted:
    counts = [count for some, _ in counted for count in some]
    parts = [summary for _, summary in counted if summary is not None]
    if not parts:
        return counts, None
    first = parts[0]
    for part in parts:
        if (part.schema.names, part.target_names) != (first.schema.names, first.target_names):
            raise DataError(
                f"The partitions have different columns: {first.schema.names} in one, and "
                f"{part.schema.names} in another. Select the same ones from all."
            )
    columns = map(_merged_column, zip(*(part.schema.columns for part in parts), strict=True))

    classes, class_sums = [], []
    for output in range(len(first.classes)):
        labels, codes = class_labels(np.concatenate([part.classes[output] for part in parts]))
        sums = np.hstack([part.class_sums[output] for part in parts])
        classes.append(labels)
        class_sums.append(np.array([np.bincount(codes, each) for each in sums]))

    weight = np.array([part.weight for part in parts])
    share, means = weight / weight.sum(), np.array([part.mean for part in parts])
    mean = first.mean + share @ (means - first.mean)
    # The variance within the parts, plus that between them.
    variance = share @ ([part.variance for part in parts] + (means - mean) ** 2)
    return counts, Summary(
        replace(first.schema, columns=tuple(columns)), first.target_names, float(weight.sum()),
        first.y_is_flat, classes, class_sums, mean, variance,
        np.min([part.least for part in parts], axis=0),
    )  # fmt: skip


def _merged_column(parts: tuple[Column, ...]) -> Column:
    """A partition in which the column is empty has no say in its kind."""
    known = [part for part in parts if not part.is_empty] or parts
    kinds = {_kind_in_words(part) for part in known}
    if len(kinds) > 1:
        one, other = sorted(kinds)[:2]
        raise DataError(
            f"Column {known[0].name!r} holds {one} in one partition and {other} in another. "
            "Convert it to one type."
        )
    categories = tuple(sorted(set().union(*(part.categories for part in known))))
    column = replace(known[0], categories=categories, has_missing=any(p.has_missing for p in parts))
    _check_categories(column)
    return column


def _kind_in_words(column: Column) -> str:
    if column.kind != "category":
        return f"{column.kind}s"
    return "text" if isinstance(column.categories[0], str) else "numbered categories"


def _check_categories(column: Column) -> None:
    if len(column.categories) > MAX_CATEGORIES:
        raise DataError(
            f"Column {column.name!r} has over {MAX_CATEGORIES:,} different values, which is the "
            "limit for categories on a cluster. Leave it out, or merge its rare values."
        )
