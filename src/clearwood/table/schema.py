"""What a model knows about its columns.

A model sees every table as one float64 matrix. A number is itself, a date is its seconds since
1970, a category is its position in `Column.categories`, and a missing value is NaN.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

Kind = Literal["number", "date", "category", "boolean"]
Category = str | int | float | bool

UNSEEN = -1  # The code of a category that the training rows did not have.


@dataclass(frozen=True)
class Column:
    """One input column. `categories` are sorted, and empty for numbers and dates."""

    name: str
    kind: Kind
    categories: tuple[Category, ...] = ()
    has_missing: bool = False

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "boolean")

    def describe(self, value: float) -> str:
        """An encoded value in the user's own terms."""
        if np.isnan(value):
            return "missing"
        if self.is_categorical:
            return "unseen" if value == UNSEEN else str(self.categories[int(value)])
        if self.kind == "date":
            moment = np.datetime64(int(np.floor(value)), "s")
            return str(moment).replace("T", " ").removesuffix(" 00:00:00")
        return f"{value:.15g}"


@dataclass(frozen=True)
class Schema:
    """The input columns in order. Without names of their own they are x0, x1, ..."""

    columns: tuple[Column, ...]
    named: bool

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def is_categorical(self) -> NDArray[np.bool_]:
        return np.array([column.is_categorical for column in self.columns])

    @cached_property
    def all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    def state(self) -> dict[str, Any]:
        """Plain values for a model file."""
        return asdict(self)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The schema that `state` described."""
        columns = [
            Column(**{**column, "categories": tuple(column["categories"])})
            for column in state["columns"]
        ]
        for column in columns:
            if not (
                isinstance(column.name, str)
                and column.kind in get_args(Kind)
                and all(isinstance(category, Category) for category in column.categories)
            ):
                raise ValueError("a column is not described properly")
        return cls(tuple(columns), bool(state["named"]))
