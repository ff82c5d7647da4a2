"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import gzip

import polars as pl

# What makes a spreadsheet run a cell, from OWASP's page on CSV injection.
_FORMULA = r"^(\s*[-+=@－＋＝＠]|[\t\r])"
# A signed number in any spelling that read_table takes, or the dashes that mark a gap.
_HARMLESS = (
    r"^\s*([-+] ?([A-Z]{0,3}\p{Sc} ?)?[.,]?\d[\d.,'’\p{Zs}]*([eE][-+]?\d+)?"
    r" ?[\p{L}\p{Sc}%°]{0,5}|-+)\s*$"
)


def to_csv(frame: pl.DataFrame, name: str = "", with_header: bool = True) -> bytes:
    """As UTF-8 text in which no cell is a formula: with tabs, or gzipped, if `name` ends so."""
    name = name.lower()
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    header = pl.DataFrame([_defused(pl.Series(frame.columns)).to_list()], orient="row")
    rows = pl.DataFrame([_defused(column) for column in frame])
    content = "".join(
        part.write_csv(include_header=False, separator=separator)
        for part in ((header, rows) if with_header else (rows,))
    ).encode()
    return gzip.compress(content, 6, mtime=0) if name.endswith(".gz") else content


def _defused(column: pl.Series) -> pl.Series:
    """With an apostrophe before text that a spreadsheet would run."""
    if column.dtype != pl.String:
        return column
    rows = column.str.contains(_FORMULA).arg_true()
    rows = rows.filter(~column.gather(rows).str.contains(_HARMLESS))
    return column.clone().scatter(rows, "'" + column.gather(rows)) if len(rows) else column
