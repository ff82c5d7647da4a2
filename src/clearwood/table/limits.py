"""Sizes past which a table is refused at once, before it can fill the memory."""

from clearwood.errors import DataError

MAX_BYTES = 2**30  # Of a file, once it is unpacked.
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
MAX_CELL_LENGTH = 100_000
MAX_UNUSED_CELL_LENGTH = 20_000_000
MAX_CLASSES = 2_000


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"Unpacked, the file is over the limit of {MAX_BYTES / 2**20:,.0f} MiB. Save a sample "
            "of its rows, or pass a data frame from Python."
        )


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save fewer "
            "columns, or pass a data frame from Python."
        )
    if rows * columns > MAX_CELLS:
        raise DataError(
            f"The table spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{MAX_CELLS:,} cells. Save a part of it, or pass a data frame from Python."
        )


def check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise DataError(
            f"The target has {count:,} classes, and the limit is {MAX_CLASSES:,}. If it is a "
            "quantity, use a regressor (--task regression); if it is an identifier, choose another."
        )
