"""The sizes of a table's numeric columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clearwood.models.design import Array, Design, Standardization
from clearwood.table.encode import Source, learn_schema


@dataclass
class Scales:
    """The mean and deviation of each column that holds numbers and is not constant."""

    names: list[str]
    mean: Array
    deviation: Array
    standardized: Any  # The whole table if it has nothing but numbers, else None.

    @classmethod
    def of(cls, X: Any, categorical_features: Any = None) -> Self:
        schema, encoded = learn_schema(Source(X), categorical_features)
        weight = np.ones(len(encoded))
        filled = np.where(np.isnan(encoded), Design.learn(schema, encoded, weight).means, encoded)
        scaling = Standardization.learn(filled, weight)
        kept = np.flatnonzero(~schema.is_categorical & (np.ptp(filled, axis=0) > 0))
        return cls(
            [schema.names[column] for column in kept],
            scaling.center[kept],
            scaling.scale[kept],
            None if schema.is_categorical.any() else like(X, scaling.apply(encoded)),
        )

    def unscaled(self) -> list[int]:
        """The columns that are far from mean 0 and deviation 1, the furthest first."""
        distance = np.maximum(np.hypot(self.mean, self.deviation), 1 / self.deviation)
        distance = np.maximum(distance, np.abs(self.mean) / self.deviation)
        return [int(column) for column in np.argsort(-distance) if distance[column] > 7]

    def dominant(self) -> list[int]:
        """The columns that drown most others in a distance, the widest first."""
        typical = np.quantile(self.deviation, 0.5, method="lower") if self.names else np.inf
        drowning = np.flatnonzero(self.deviation > 30 * typical)
        return sorted(drowning.tolist(), key=lambda column: -self.deviation[column])

    def describe(self, columns: list[int]) -> str:
        each = [
            f"{self.names[at]!r} (mean {self.mean[at]:.3g}, deviation {self.deviation[at]:.3g})"
            for at in columns[:4]
        ]
        return ", ".join(each) + (f" and {len(columns) - 4} more" if columns[4:] else "")


def like(X: Any, matrix: Array) -> Any:
    """The matrix as a frame if X is one, since a user's model may ask for its columns by name."""
    import narwhals

    frame = narwhals.from_native(X, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        return matrix
    named = dict(zip(frame.columns, matrix.T, strict=True))
    return narwhals.from_dict(named, backend=frame.implementation).to_native()
