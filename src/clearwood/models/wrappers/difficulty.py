"""How far off a model is likely to be for each row, as a multiple of its mean absolute error."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from clearwood._types import Floats
from clearwood.base import Encoded, Rows
from clearwood.models.boosting import GradientBoostingRegressor
from clearwood.splitting import Splitter
from clearwood.table.schema import Column, Schema

# Added to every relative error, so that no interval shrinks to nothing where a model was lucky.
_FLOOR = 0.02


class Difficulty(GradientBoostingRegressor):
    """A booster of absolute errors. The Poisson loss gives their mean, and keeps it above 0.

    It computes on another model's matrix as it is, category codes and all, so that its trees can
    stand in one form with that model's.
    """

    _columns: Schema

    @classmethod
    def on(cls, features: Sequence[Column], seed: Any = None, n_jobs: int | None = None) -> Self:
        """An unfitted one, for a matrix of these features."""
        model = cls(loss="poisson", mix=False, random_state=seed, n_jobs=n_jobs)
        columns = [
            Column(f"x{place}", "category", tuple(range(len(feature.categories))), True)
            if feature.is_categorical
            else Column(f"x{place}", "number", has_missing=True)
            for place, feature in enumerate(features)
        ]
        model._columns = Schema(tuple(columns), named=False)
        return model

    def learn(self, matrix: Floats, errors: Floats, weight: Floats, splitter: Splitter) -> Self:
        sizes = np.abs(errors)
        relative = sizes / (np.average(sizes, weights=weight) or 1) + _FLOOR
        return self.fit(matrix, relative, weight / weight.mean(), splitter=splitter)

    def of(self, matrix: Floats) -> Floats:
        return self.predict(Encoded(matrix))

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any = None, splitter: Splitter | None = None
    ) -> Rows:
        self.schema_, self.target_names_, self.n_outputs_ = self._columns, ["difficulty"], 1
        return Rows(np.ascontiguousarray(X), y, sample_weight, None, splitter)

    def state(self) -> dict[str, Any]:
        """Without the schema, which follows from the other model's."""
        return {key: value for key, value in super().state().items() if key != "schema"}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state | {"schema": self._columns.state()})
