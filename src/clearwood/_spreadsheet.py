"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import gzip
from pathlib import Path

import polars as pl

from clearwood._files import FilePath, write_atomically
from clearwood.errors import ParameterError

# What makes a spreadsheet run a cell, from OWASP's page on CSV injection.
_FORMULA = r"^(\s*[-+=@－＋＝＠]|[\t\r])"
# A signed number in any spelling that read_table takes, or the dashes that mark a gap.
_HARMLESS = (
    r"^\s*([-+] ?([A-Z]{0,3}\p{Sc} ?)?[.,]?\d[\d.,'’\p{Zs}]*([eE][-+]?\d+)?"
    r" ?[\p{L}\p{Sc}%°]{0,5}|-+)\s*$"
)


def to_csv(frame: pl.DataFrame, separator: str = ",") -> bytes:
    """As UTF-8 text in which no cell is a formula."""
    header = pl.DataFrame([_defused(pl.Series(frame.columns)).to_list()], orient="row")
    rows = pl.DataFrame([_defused(column) for column in frame])
    parts = (part.write_csv(include_header=False, separator=separator) for part in (header, rows))
    return "".join(parts).encode()


def write_csv(frame: pl.DataFrame, path: FilePath) -> None:
    """Write CSV, or TSV or gzip if the name ends so. A failure leaves an old file intact."""
    name = Path(path).name.lower()
    if name.endswith((".xlsx", ".xls", ".parquet")):
        raise ParameterError(f"The rows are written as CSV. End {str(path)!r} in .csv.")
    content = to_csv(frame, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")
    write_atomically(path, gzip.compress(content, 6, mtime=0) if name.endswith(".gz") else content)


def _defused(column: pl.Series) -> pl.Series:
    """With an apostrophe before text that a spreadsheet would run."""
    if column.dtype != pl.String:
        return column
    rows = column.str.contains(_FORMULA).arg_true()
    rows = rows.filter(~column.gather(rows).str.contains(_HARMLESS))
    return column.clone().scatter(rows, "'" + column.gather(rows)) if len(rows) else column
