"""The training table as the engine reads it: each column sorted once, or cut into bins."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._jit import inline, kernel
from clearwood._threads import Threads
from clearwood.errors import DataError
from clearwood.table.schema import Schema
from clearwood.tree.machine import signed
from clearwood.tree.statistics import Floats

# An entry of a sorted column is a row number. Its top bit says that the row's value differs from
# the one before, so that a scan never has to fetch the values themselves.
NEW_VALUE = 1 << 31
ROW = NEW_VALUE - 1
FEW_VALUES = 64  # Up to this many, counting a node's rows by value beats keeping them sorted.
MAX_ROWS = 2**30  # A tree has up to twice as many nodes as rows, and numbers them in 32 bits.

COLUMN = np.dtype(
    [
        ("n_categories", "i8"),  # 0 for numbers.
        ("first_listed", "i8"),  # Where the search notes the categories of its best subset.
        ("n_bins", "i8"),  # 0 if sorted. Not counting the last bin, which is for missing values.
        ("monotone", "i8"),  # 1: the prediction must not fall as the value rises. -1: not rise.
        ("has_missing", "?"),
        ("has_pool", "?"),  # Whether the last bin stands for all the rarer categories.
    ],
    align=True,
)


class Columns(NamedTuple):
    """Histogram trees use the bins alone. Exact trees use `X` and `order`, and for each column of
    few values `bins_by_column` in place of `order`, with a bin for each value.

    info: a COLUMN for each. X: (n, p). order: (p, n), with missing values last.
    bins: row by row, (n * p + 8,). bins_by_column: the same as (p, n).
    bin_values: for each column, a bin's upper edge or only value; NaN for the missing values'.
    """

    info: NDArray[np.void]
    X: Floats
    order: NDArray[np.uint32]
    bins: NDArray[np.uint8] = np.empty(0, np.uint8)
    bins_by_column: NDArray[np.uint8] = np.empty((0, 0), np.uint8)
    bin_values: Floats = np.empty((0, 0))


def read_only(X: Floats) -> Floats:
    """Numba compiles a kernel anew for a read-only array, so every table is passed as one."""
    view = np.ascontiguousarray(X).view()
    view.flags.writeable = False
    return view


def column_info(schema: Schema, n_rows: int) -> NDArray[np.void]:
    if n_rows > MAX_ROWS:
        raise DataError(f"A tree takes at most {MAX_ROWS:,} rows. Fit it on a sample.")
    info = np.zeros(len(schema.features), COLUMN)
    info["n_categories"] = [len(column.categories) for column in schema.features]
    info["first_listed"] = np.cumsum(info["n_categories"]) - info["n_categories"]
    return info


def sorted_columns(X: Floats, info: NDArray[np.void], threads: Threads) -> Columns:
    """Sort each column. Growth keeps this order in every node, and never sorts again."""
    columns = Columns(info.copy(), read_only(X), np.empty(X.shape[::-1], np.uint32))

    def sort(some: slice) -> None:
        values = np.empty(columns.order[some].shape)
        largest = _copy_columns(columns.X, some.start, columns.info[some], values)
        # NumPy sorts small integers by their digits, in linear time.
        digits = np.uint8 if largest < 2**8 else np.uint16 if largest < 2**16 else None
        order = values.astype(digits).argsort(kind="stable") if digits else values.argsort()
        _mark_new_values(values, order, columns.order[some])

    step = max(1, 2**16 // len(X))
    threads.map(sort, [slice(first, first + step) for first in range(0, X.shape[1], step)])
    return columns


@kernel
def _copy_columns(X: Floats, first: int, info: NDArray[np.void], values: Floats) -> float:
    """Copy columns, with NaN as infinity, which sorts faster.

    Returns the largest value if all are counts (0, 1, 2, ...), and otherwise infinity.
    """
    largest, all_counts = 0.0, True
    for column in range(len(values)):
        has_missing = False
        for row in range(len(X)):
            value = X[row, np.uint64(first + column)]
            has_missing |= value != value
            all_counts &= value == abs(np.floor(value))
            largest = value if value > largest else largest
            values[column, row] = value if value == value else np.inf
        info[column].has_missing = has_missing
    return largest if all_counts else np.inf


@kernel
def _mark_new_values(values: Floats, order: NDArray[np.intp], marked: NDArray[np.uint32]) -> None:
    for column in range(len(values)):
        previous = np.nan
        for place in range(values.shape[1]):
            row = order[column, place]
            value = values[column, np.uint64(row)]
            marked[column, place] = row + NEW_VALUE * (value != previous)
            previous = value


def bin_few_values(columns: Columns) -> Columns:
    """Give each sorted column that has few values a bin for each."""
    shape = columns.order.shape
    columns = columns._replace(
        bins_by_column=np.empty(shape, np.uint8), bin_values=np.empty((shape[0], FEW_VALUES + 2))
    )
    _number_values(columns)
    return columns


@kernel
def _number_values(columns: Columns) -> None:
    for feature in range(len(columns.info)):
        bins, values, bin_ = columns.bins_by_column[feature], columns.bin_values[feature], -1
        for entry in columns.order[feature]:
            if entry & NEW_VALUE:
                bin_ += 1
                if bin_ > FEW_VALUES:
                    break
                values[bin_], values[bin_ + 1] = columns.X[entry & ROW, feature], np.nan
            bins[entry & ROW] = bin_
        else:
            columns.info[feature].n_bins = bin_ + 1 - np.isnan(values[bin_])


@kernel
def keep_rows(columns: Columns, weight: Floats, kept: NDArray[np.uint32]) -> None:
    """Start each column of `kept` with the entries of the order whose rows have any weight."""
    order = columns.order
    for column in range(len(order)):
        if columns.info[column].n_bins:
            continue
        count, new = 0, NEW_VALUE
        for entry in order[column]:
            new |= entry & NEW_VALUE
            kept[column, np.uint64(count)] = entry | new
            is_kept = signed(weight[entry & ROW] > 0)
            count += is_kept
            new &= is_kept - 1


@inline
def is_constant(order: NDArray[np.uint32]) -> bool:
    """Whether these entries of a sorted column all have one value."""
    for place in range(1, len(order)):  # noqa: SIM110 (Numba has no generator expressions)
        if order[place] & NEW_VALUE:
            return False
    return True


@inline
def varies(columns: Columns, feature: int, rows: NDArray[np.uint32], start: int, end: int) -> bool:
    """Whether a column of an exact tree has more than one value in rows[start:end]."""
    if not columns.info[feature].n_bins:
        return not is_constant(columns.order[feature][start:end])
    bins, place = columns.bins_by_column[feature], start
    while place < end and bins[rows[place]] == bins[rows[start]]:
        place += 1
    return place < end


@inline
def count_known(X: Floats, feature: int, order: NDArray[np.uint32]) -> int:
    """How many entries of a sorted column come before its missing values."""
    if not np.isnan(X[order[len(order) - 1] & ROW, feature]):
        return len(order)
    place = len(order) - 1
    while place > 0 and not order[place] & NEW_VALUE:
        place -= 1
    return place
