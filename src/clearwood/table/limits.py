"""Sizes past which a table is refused at once, before it can fill the memory."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from clearwood.errors import DataError

MAX_COLUMNS = 200_000
MAX_LINE_BYTES = 2**28
MAX_CELL_LENGTH = 100_000
MAX_UNUSED_CELL_LENGTH = 20_000_000
MAX_CLASSES = 2_000

# The bytes of memory that a fit may need for a byte of its file, and for a cell.
PER_BYTE, PER_CELL, PER_CELL_OF_A_WORKBOOK = 3, 32, 256
_UNKNOWN_MEMORY = 16 * 2**30  # Windows has no `sysconf`.
_WAY_OUT = (
    "With --scheduler local, `fit` reads CSV and Parquet files of any size. Or save a sample of "
    "the rows."
)


@cache
def memory() -> int:
    """The machine's memory in bytes, or the limit of this process's container if that is less."""
    if not hasattr(os, "sysconf"):
        return _UNKNOWN_MEMORY
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *container_limits(Path("/"))])


def container_limits(root: Path) -> list[int]:
    """The limits of this process's control groups and of those around them, in both versions."""
    found = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = PurePosixPath(line.split(":", 2)[-1].lstrip("/"))
            for folder in (group, *group.parents):
                for name in (f"{folder}/memory.max", f"memory/{folder}/memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # A group without a limit has "max".
                        found.append(int((root / "sys/fs/cgroup" / name).read_text()))
    return found


def check_bytes(size: float) -> None:
    if size > (most := memory() // PER_BYTE):
        raise DataError(
            f"Unpacked, the file is over {most / 2**20:,.0f} MiB, {_of_this_machine()}. {_WAY_OUT}"
        )


def check_shape(rows: int, columns: int, per_cell: int = PER_CELL) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save fewer "
            "columns, or pass a data frame from Python."
        )
    if rows * columns > (most := memory() // per_cell):
        raise DataError(
            f"The table spans some {rows:,} rows and {columns:,} columns. That is over {most:,} "
            f"cells, {_of_this_machine()}. {_WAY_OUT}"
        )


def _of_this_machine() -> str:
    return f"the limit for {memory() / 2**30:,.1f} GiB of memory"


def check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise DataError(
            f"The target has {count:,} classes, and the limit is {MAX_CLASSES:,}. If it is a "
            "quantity, use a regressor (--task regression); if it is an identifier, choose another."
        )
