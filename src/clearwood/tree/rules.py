"""The settings that a tree grows by, and the rules that follow from them.

Both loops of growth call these same functions. Python passes them `Rules`, and a kernel its record.
"""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import Record, inline, signed
from clearwood._types import Floats
from clearwood.errors import DataError
from clearwood.tree.criteria import HESSIAN, NEWTON, ROWS, TIE, cell_width, weight_of
from clearwood.tree.tree import SUBSET

UNLIMITED = 2**31 - 1
MAX_ROWS = 2**30  # A tree has up to twice as many nodes as rows, and numbers them in 32 bits.
DEPTH_FIRST, BREADTH_FIRST, BEST_FIRST = range(3)


@dataclass(frozen=True)
class Rules:
    """Limits on leaf sizes count rows; `min_gain` and `min_weight` are in units of weight."""

    criterion: int
    n_classes: int = 0  # 0 for numbers and gradients.
    n_outputs: int = 1
    growth: int = DEPTH_FIRST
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
    random_cuts: bool = False  # Whether a column of numbers offers only two cuts, drawn at random.
    shrinkage: float = 0.0  # As how many rows a parent's step counts in its children's.

    # A user's criterion: the addresses of its machine code, and of space for a cell it fails on.
    function: int = 0
    failed_cell: int = 0

    @property
    def block(self) -> int:
        """The lanes that one output takes up."""
        return self.n_classes or 3

    @property
    def width(self) -> int:
        return cell_width(self.n_outputs, self.block)

    @property
    def most_nodes(self) -> int:
        """Of a tree of two-way splits."""
        return min(self.max_nodes, 2 * self.max_leaves - 1)

    def record(self) -> Record:
        """The same settings in a form that kernels read."""
        values: Any = tuple(getattr(self, name) for name in _RECORD.names or ())
        return np.array([values], dtype=_RECORD)[0]


_RECORD = np.dtype(
    [(field.name, "f8" if field.type is float else "i8") for field in fields(Rules)]
    + [("block", "i8"), ("width", "i8")],
    align=True,
)

# What the engine knows about one column of the table.
COLUMN = np.dtype(
    [
        ("n_categories", "i8"),  # 0 for numbers.
        ("first_listed", "i8"),  # Where the search notes the categories of its best subset.
        ("n_bins", "i8"),  # 0 if sorted. Not counting the last bin, which is for missing values.
        ("monotone", "i8"),  # 1: the prediction must not fall as the value rises. -1: not rise.
        ("has_missing", "?"),
        ("has_ties", "?"),  # Whether two rows of a sorted column have the same value.
        ("has_pool", "?"),  # Whether the last bin stands for all the rarer categories.
        ("is_unused", "?"),  # Whether columns that are derived from it have taken its place.
        ("is_cross_checked", "?"),  # Whether its splits must also gain on held-out rows.
    ],
    align=True,
)

# What it knows about a node only while the tree grows.
GROWING = np.dtype(
    [
        ("cost", "f8"),
        ("lower", "f8"),  # Monotone constraints keep the node's value between these two.
        ("upper", "f8"),
        ("constant", "i8"),  # A bit for each of the first columns that is known to have one value.
        ("start", "i4"),  # Its rows are rows[start:end].
        ("end", "i4"),
        ("n_below", "i4"),  # In a sorted column, how many are below its best split's threshold.
        ("depth", "i4"),
        ("histogram", "i4"),  # Which of the stored histograms is its own; -1 for none.
        ("luck", "u4"),  # The seed of its `random_cuts`.
        ("holds_parents", "?"),  # Whether its sibling is still to be subtracted from that one.
        ("may_split", "?"),
        ("has_split", "?"),  # Whether it has a best split that is worth making.
    ],
    align=True,
)


def column_info(schema: Any, n_rows: int) -> NDArray[np.void]:
    """A COLUMN for each feature of a schema."""
    if n_rows > MAX_ROWS:
        raise DataError(f"A tree takes at most {MAX_ROWS:,} rows. Fit it on a sample.")
    info = np.zeros(len(schema.features), COLUMN)
    info["n_categories"] = [len(column.categories) for column in schema.features]
    info["first_listed"] = np.cumsum(info["n_categories"]) - info["n_categories"]
    info["is_unused"][list(schema.replaced)] = True
    return info


@inline
def next_random(state: int) -> int:
    """A step of Knuth's 64-bit congruential generator. Only the top 32 bits are fit for use."""
    # It is meant to overflow, and the compiler assumes that signed numbers never do.
    product = np.uint64(state) * np.uint64(6364136223846793005)
    return signed(product + np.uint64(1442695040888963407))


@inline
def fits(n_nodes: int, n_leaves: int, n_children: int, rules: Any) -> bool:
    """Whether a tree of this size may have one more split, into `n_children`."""
    return n_nodes + n_children <= rules.max_nodes and n_leaves + n_children - 1 <= rules.max_leaves


@inline
def may_split(n_rows: float, depth: int, is_pure: bool, rules: Any) -> bool:
    """Whether a node is searched for a split at all."""
    enough_rows = n_rows >= max(rules.min_rows_split, 2 * rules.min_rows)
    return enough_rows and depth < rules.max_depth and not is_pure


@inline
def may_be_leaf(cells: Floats, cell: int, rules: Record) -> bool:
    """Whether one side of a split is large enough."""
    if cells[np.uint64(cell + ROWS)] < rules.min_rows:
        return False
    if rules.criterion == NEWTON:
        return cells[np.uint64(cell + HESSIAN)] >= rules.min_hessian
    weight = weight_of(cells, cell, rules)
    return weight > 0 and weight >= rules.min_weight


@inline
def worth_splitting(gain: float, cost: float, rules: Any) -> bool:
    """Whether a node of this cost is split by its best split.

    A tree takes a split that gains nothing, since XOR gains only by the split after it. Boosting
    does not, as it has further rounds.
    """
    tie = TIE * abs(cost)
    if rules.criterion == NEWTON:
        return gain > rules.min_gain + tie
    return gain >= rules.min_gain - tie


@inline
def priority(depth: int, gain: float, rules: Any) -> float:
    """A node's key on the frontier. The lowest is split first, and of equals the older node.

    Deepest first makes the frontier a stack, and shallowest first makes it a queue.
    """
    if rules.growth == BEST_FIRST:
        return -gain
    return float(depth if rules.growth == BREADTH_FIRST else -depth)


@inline
def set_default_branch(test: Record, weights: Any) -> None:
    """Send unseen categories down the heaviest branch, and missing values too if none was met.

    Of equally heavy branches it takes the first, but in a subset test the unlisted side.
    """
    heaviest, takes_last = 0, test["kind"] == SUBSET
    for branch in range(1, len(weights)):
        if weights[branch] > weights[heaviest] or (
            takes_last and weights[branch] == weights[heaviest]
        ):
            heaviest = branch
    test["heaviest_branch"] = heaviest
    if not test["learnt_missing"]:
        test["missing_branch"] = heaviest


@inline
def child_bounds(
    lower: float, upper: float, monotone: int, left_step: float, right_step: float
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The (lower, upper) bounds on the steps below each child of a node that has these bounds.

    Under a monotone constraint, no leaf may cross the middle between the two children's steps.
    """
    if not monotone:
        return (lower, upper), (lower, upper)
    middle = (left_step + right_step) / 2
    below, above = (lower, middle), (middle, upper)
    return (below, above) if monotone > 0 else (above, below)
