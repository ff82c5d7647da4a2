"""The stages of `growth` one by one, for a tree whose rows lie on several machines.

Their histograms are packed: column after column, each with a cell for each bin and one for the
missing values. `first_cells` says where each column starts.
"""

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import kernel
from clearwood.tree.criteria import compute_costs
from clearwood.tree.partition import Rows, copy_rows, split_rows
from clearwood.tree.search import best_column, search_histogram
from clearwood.tree.splitting import Scan
from clearwood.tree.statistics import ROWS, SQUARES, SUM, WEIGHT, Floats, Record
from clearwood.tree.subsets import Summary
from clearwood.tree.tree import Indices

Bytes = NDArray[np.uint8]


def first_cells(info: NDArray[np.void]) -> Indices:
    """Each column's first cell, and last the number of all cells."""
    return np.append(0, np.cumsum(info["n_bins"] + 1))


@kernel
def part_node(rows: Rows, codes: Bytes, branches: Bytes, spare: Rows) -> int:
    """Move a node's rows of branch 0 to the front, in order. Returns how many they are."""
    n_left = split_rows(rows, codes, branches, rows, spare)
    copy_rows(spare, rows[n_left:], len(rows) - n_left)
    return n_left


@kernel
def count_classes(
    bins: Bytes, first: Indices, rows: Rows, y: Indices, weight: Floats, block: int, cells: Floats
) -> None:
    """Add rows to a histogram of classes, (n_cells, width). y: (n, n_outputs)."""
    for row in rows:
        for output in range(y.shape[1]):
            lane, once = np.uint64(WEIGHT + output * block + y[row, output]), 1.0 * (output == 0)
            for feature in range(bins.shape[1]):
                cell = np.uint64(first[feature] + bins[row, feature])
                cells[cell, ROWS] += once
                cells[cell, lane] += weight[row]


@kernel
def sum_numbers(
    bins: Bytes, first: Indices, rows: Rows, y: Floats, weight: Floats, mean: Floats, cells: Floats
) -> None:
    """The same for numeric targets, which are centred on `mean`."""
    for row in rows:
        for output in range(y.shape[1]):
            lane, once = 3 * output, 1.0 * (output == 0)
            own, deviation = weight[row], y[row, output] - mean[output]
            for feature in range(bins.shape[1]):
                cell = np.uint64(first[feature] + bins[row, feature])
                cells[cell, ROWS] += once
                cells[cell, np.uint64(lane + WEIGHT)] += own
                cells[cell, np.uint64(lane + SUM)] += own * deviation
                cells[cell, np.uint64(lane + SQUARES)] += own * deviation * deviation


@kernel(unroll=False)
def cost_of(total: Floats, rules: Record, node: Record, costs: Floats) -> float:
    compute_costs(total, 1, rules, node, costs)
    return costs[0]


@kernel(unroll=False)
def search_node(
    histogram: Floats,
    first: Indices,
    info: NDArray[np.void],
    bin_values: Floats,
    drawn: NDArray[np.bool_],
    total: Floats,
    node: Record,
    rules: Record,
    room: Scan,
    summary: Summary,
    splits: NDArray[np.void],
    listed: NDArray[np.uint32],
    gains: Floats,
) -> int:
    """Fill in the split and the gain of each drawn column. Returns the best column."""
    for feature in range(len(info)):
        column, gains[feature] = info[feature], -np.inf
        if drawn[feature]:
            gains[feature] = search_histogram(
                histogram[first[feature] * rules.width :], column.n_bins, column,
                bin_values[feature], total, node, rules, room, summary, splits[feature], listed,
            )  # fmt: skip
    return best_column(gains, node.cost)
