"""The settings that follow from a table's size, for whatever the user leaves at "auto".

They were chosen on training folds only; docs/forests-and-boosting.md says how.
"""

import math
from typing import Any


def automatic_settings(n_rows: int, n_features: int, n_scores: int, mixes: bool) -> dict[str, Any]:
    """A small table gets small steps and small trees on few columns, as its danger is noise."""
    some_features = max(math.ceil(math.sqrt(n_features)), round(0.35 * n_features))
    plain = {
        "learning_rate": 0.05 if n_rows * n_scores <= 50_000 else 0.1,
        "max_leaf_nodes": min(255, max(8, round(n_rows**0.55 / 4))),
        "min_samples_leaf": min(20, max(1, n_rows // 20)),
        "max_features": some_features if n_rows <= 50_000 else n_features,
    }
    if not mixes:
        return plain
    # The steps of a mix are shrunk and averaged, so they can be longer and its leaves smaller.
    return plain | {"learning_rate": 0.1, "min_samples_leaf": 3}


def can_afford_mix(n_rows: int, n_features: int, n_scores: int) -> bool:
    """A tiny table has too few rows to weigh two boosters by, and a huge one little to gain."""
    work_per_round = _work_per_round(n_rows, n_features, n_scores)
    return 100 <= n_rows <= 200_000 and work_per_round <= 20_000_000


def validation_plan(n_rows: int, n_features: int, n_scores: int, mixes: bool) -> tuple[float, int]:
    """The share of the rows in each held-out fold, and as many folds as can be afforded."""
    work_per_round = _work_per_round(n_rows, n_features, n_scores)
    if work_per_round <= 400_000 and n_rows <= 5000:
        return (0.25, 4) if mixes else (0.2, 5)
    if work_per_round <= 2_000_000 and n_rows <= 50_000:
        return 0.2, 2
    return 0.2 if n_rows <= 10_000 else 0.1, 1


def _work_per_round(n_rows: int, n_features: int, n_scores: int) -> int:
    return n_scores * (n_rows + 1000) * (n_features + 5)
