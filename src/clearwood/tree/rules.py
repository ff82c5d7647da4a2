"""The settings that the engine grows a tree by."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from clearwood.tree.columns import column_info as column_info
from clearwood.tree.statistics import Record, cell_width

UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class Rules:
    """Limits on leaf sizes count rows; `min_gain` and `min_weight` are in units of weight."""

    criterion: int
    n_classes: int = 0  # 0 for numbers and gradients.
    n_outputs: int = 1
    growth: int = 0
    max_depth: int = UNLIMITED
    max_nodes: int = UNLIMITED
    max_leaves: int = UNLIMITED
    max_features: int = UNLIMITED
    min_rows_split: int = 2
    min_rows: int = 1
    min_weight: float = 0.0
    min_gain: float = 0.0

    # ID3 and C4.5
    multiway: bool = False
    share_missing: bool = False
    by_gain_ratio: bool = False

    # Boosting
    l1: float = 0.0
    l2: float = 0.0
    min_hessian: float = -math.inf
    max_step: float = math.inf
    smoothing: float = 0.0
    min_category_rows: int = 0

    # A user's criterion: the addresses of its machine code and of room for a cell that it fails on.
    function: int = 0
    failed_cell: int = 0

    @property
    def block(self) -> int:
        """The lanes that one output takes up."""
        return self.n_classes or 3

    @property
    def width(self) -> int:
        return cell_width(self.n_outputs, self.block)

    def record(self) -> Record:
        """The same settings in a form that kernels read."""
        values: Any = tuple(getattr(self, name) for name in _RECORD.names or ())
        return np.array([values], dtype=_RECORD)[0]


_RECORD = np.dtype(
    [(field.name, "f8" if field.type is float else "i8") for field in fields(Rules)]
    + [("block", "i8"), ("width", "i8")],
    align=True,
)
