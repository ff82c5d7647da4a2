"""The rows to learn from, with their weights and the splitter that holds some of them out."""

import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._types import Floats, Indices
from clearwood.base import Encoded
from clearwood.errors import DataError
from clearwood.metrics.answers import Answers, answers_of
from clearwood.metrics.uncertainty import Units, units_of
from clearwood.model_selection import take_rows
from clearwood.splitting import Split, Splitter
from clearwood.table import Table

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """splitter: knows the rows' groups and times. Copies of a row are always in one group.

    copies: a number for each row, which its copies share. weight: None if all rows weigh the same.
    classes, positive: those of the whole table, which a part of it keeps. by: each row's subgroup.
    texts: the columns that are to be read as text, and not as categories.
    """

    X: Table
    y: pl.Series
    task: str
    seed: int
    splitter: Splitter
    copies: Indices
    weight: Floats | None = None
    classes: NDArray[Any] | None = None
    positive: Any = None
    by: pl.Series | None = None
    texts: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classifies(self) -> bool:
        return self.task == "classification"

    @cached_property
    def originals(self) -> Indices:
        """The rows that are no copy of an earlier one."""
        return np.sort(np.unique(self.copies, return_index=True)[1])

    @property
    def units(self) -> Units:
        """What an interval counts as drawn at random."""
        return units_of(self.splitter)

    def take(self, rows: Indices) -> "Sample":
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y.gather(rows),
            splitter=self.splitter.take(rows),
            copies=self.copies[rows],
            weight=None if self.weight is None else self.weight[rows],
            by=None if self.by is None else self.by.gather(rows),
        )

    def without_copies(self) -> "Sample":
        return self if len(self.originals) == len(self) else self.take(self.originals)

    def at_most(self, size: int) -> "Sample":
        """About so many of the rows, drawn at random from all groups and times."""
        if len(self) <= size:
            return self
        drawn = Splitter(len(self)).hold_out(1 - size / len(self), self.seed, self._strata)[0]
        return self.take(np.sort(drawn))

    def with_matrix(self, matrix: Any) -> "Sample":
        """The same rows with their encoded matrix as X, which spares many fits the reading."""
        return replace(self, X=matrix)

    def logarithmic(self) -> "Sample":
        return replace(self, y=self.y.log())

    def folds(self, n_folds: int = N_FOLDS) -> list[Split]:
        """For each fold, the rows to train on and to test on. Empty if they cannot be split."""
        try:
            return self.splitter.folds(n_folds, self.seed, self._strata)
        except DataError:
            return []

    def split(self, share: float) -> Split:
        """The rows to train on, and about `share` of them to test on, both in the table's order."""
        train, test = self.splitter.hold_out(share, self.seed, self._strata)
        return np.sort(train), np.sort(test)

    def hold_out(self, share: float) -> tuple["Sample", "Sample"]:
        train, test = self.split(share)
        return self.take(train), self.take(test)

    def fit(self, model: Any, **more: Any) -> Any:
        """Fit a model on these rows. It gets the splitter if its `fit` takes one."""
        if self.weight is not None:
            more["sample_weight"] = self.weight
        if "splitter" in inspect.signature(model.fit).parameters:
            more["splitter"] = self.splitter
        model.fit(self.X, self.y, **more)
        return model

    def answers(self, model: Any) -> Answers:
        """What a fitted model says about these rows."""
        X = Encoded(model.encode(self.X))  # Once, for the labels and the probabilities.
        answers = answers_of(
            model, X, self.y, None, self.positive, task=self.task, classes=self.classes
        )
        # The weights stay as they were given, so that those of several folds can be pooled.
        return answers if self.weight is None else replace(answers, weight=self.weight)

    @cached_property
    def _strata(self) -> NDArray[Any] | None:
        return self.y.rank("dense").to_numpy() if self.classifies else None
