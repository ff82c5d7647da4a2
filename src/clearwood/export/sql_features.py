"""Each feature in SQL, as it is read from the table."""

from functools import cache

from clearwood.export.dialects import Dialect
from clearwood.export.scoring import unused_prefix
from clearwood.export.steps import Expression, Steps
from clearwood.table.schema import Column, Schema

SOURCE = "clearwood_row"  # What the query calls the user's table.


class FeatureWriter:
    """Defines a feature in `steps` when its name is first asked for."""

    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self.schema, self.dialect = schema, dialect
        self.steps = Steps(unused_prefix("score_", [each.name for each in schema.features]))
        self.name = cache(self._define)
        self._read: set[int] = set()

    @property
    def used(self) -> list[Column]:
        """The input columns that the query reads."""
        return [self.schema.columns[index] for index in sorted(self._read)]

    def _define(self, feature: int) -> str:
        self._read.add(feature)
        column = self.schema.columns[feature]
        name = self.dialect.name(column.name)
        texts = self.dialect.read(column, f"{SOURCE}.{name}")
        return self.steps.define(name, list(map(Expression, texts)))
