"""The settings that follow from a table's size, for whatever the user leaves at "auto".

They were chosen on training folds only; docs/forests-and-boosting.md says how.
"""

from typing import Any


def automatic_settings(n_rows: int, n_features: int, n_scores: int) -> dict[str, Any]:
    return {
        "learning_rate": 0.1,
        "max_leaf_nodes": 31,
        "min_samples_leaf": min(20, max(1, n_rows // 20)),
        "max_features": 1.0,
    }


def validation_plan(n_rows: int, n_features: int, n_scores: int) -> tuple[float, int]:
    """The share of the rows in each held-out fold, and the number of folds."""
    return (0.2, 4) if n_rows * n_scores < 10_000 else (0.1, 1)
