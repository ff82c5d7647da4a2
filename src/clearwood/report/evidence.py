"""Which model and which rows a section measures, so that its work stays bounded."""

from typing import Any

import numpy as np

from clearwood._types import Indices
from clearwood.workflow.result import Result

MOST_CELLS = 500_000  # Of a sample that is predicted again and again.


def scored_model(result: Result) -> Any:
    """The model that was scored, unless it is of another family than the one that was kept."""
    model = result.held_out.model
    return model if type(model) is type(result.model) else None


def some_rows(n_rows: int, most: int) -> Indices:
    """A sample that is the same each time, so that the same result gives the same page."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False))
