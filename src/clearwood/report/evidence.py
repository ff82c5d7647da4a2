"""The rows that a section measures, so that its work stays bounded."""

import numpy as np

from clearwood._types import Indices

MOST_CELLS = 500_000  # Of a sample that is predicted again and again.


def some_rows(n_rows: int, most: int) -> Indices:
    """A sample that is the same each time, so that the same result gives the same page."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False))
