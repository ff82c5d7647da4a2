"""Linear models: the solvers of one machine, on an objective whose sums come from the workers."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clearwood._threads import Threads
from clearwood.base import Rows
from clearwood.dask.dataset import Dataset
from clearwood.dask.shards import Answer, Shards
from clearwood.losses import Loss
from clearwood.models.design import Design
from clearwood.models.linear.estimators import LinearModel
from clearwood.models.linear.matrix import MAX_SPREAD_CATEGORIES, large_offsets
from clearwood.models.linear.objective import Batch, Centring, Objective, total_of


def fit_linear(model: LinearModel, dataset: Dataset, validation: Dataset | None) -> None:
    model.design_ = design = dataset.design()
    # A column takes a number for each category and one for its gaps, unless those are many.
    n_numbers = sum(
        1 if len(column.categories) > MAX_SPREAD_CATEGORIES else len(column.categories) + 2
        for column in design.schema.columns
    )
    size = 8 * (min(n_numbers, len(design.terms)) + model.n_outputs_ + 1)

    with ExitStack() as stack:

        def objective_of(rows: Dataset, loss: Loss, centring: Centring, alpha: float) -> Objective:
            shards = stack.enter_context(rows.shards(partial(_part, design, loss, centring), size))
            (total,) = shards.ask(partial(_total, _weight))
            nowhere: Any = None
            return SummedObjective(
                nowhere, loss, alpha / total, model.fit_intercept, Threads(1), total, shards
            )

        watched = partial(objective_of, validation) if validation else None
        offsets = large_offsets(design, dataset.sample().X)
        model.fit_summed(dataset.outline, offsets, partial(objective_of, dataset), watched)


@dataclass(eq=False)
class SummedObjective(Objective):
    """Its `rows` are on the workers, so it serves every solver but that of mini-batches."""

    shards: Shards

    def total(self, statistics: Callable[[Batch], Answer]) -> list[Any]:
        return [np.array(field) for field in self.shards.ask(partial(_total, statistics))]


def _part(design: Design, loss: Loss, centring: Centring, rows: Rows, _: int) -> Batch:
    return centring.batch(design, rows, loss, Threads(1), seen=False)


def _total(statistics: Callable[[Batch], Answer], batch: Batch) -> Answer:
    return tuple(total_of(statistics, batch.blocks(), Threads(1)))


def _weight(batch: Batch) -> Answer:
    return (float(batch.weight.sum()),)
