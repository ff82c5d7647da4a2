"""`clearwood check`: whether a later file is still like the one that a model learnt."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from clearwood.cli.options import ModelFile, TableOptions, reads_table
from clearwood.cli.outputs import check_outputs
from clearwood.cli.terminal import say, working
from clearwood.errors import ParameterError


@reads_table
def check(
    model: ModelFile,
    file: Annotated[Path, typer.Argument(help="The later rows: CSV, TSV, xlsx or Parquet.")],
    reading: TableOptions,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give the scores for each of its values.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report that works offline.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", metavar="", help="Print one JSON object.")
    ] = False,
) -> None:
    """Name the columns that have drifted since training. Exits with 1 if any has."""
    check_outputs({"--report": report}, [model, file])
    if report is not None and report.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise ParameterError(f"--report {report} is named like a table. End it in .html.")
    with working("Checking"):
        from clearwood import load, read_table
        from clearwood.drift import check

        found = check(load(model), partial(read_table, file, **reading), by=by)
        if report is not None:
            from clearwood.report.check import write_check

            write_check(found, report, title=file.name)
    print(json.dumps(found.as_json(), indent=2) if as_json else found.as_text(), flush=True)
    for note in found.notes:
        say(f"Note: {note}")
    if report is not None:
        say(f"Wrote the report to {report}.")
    if found.drift:
        raise typer.Exit(1)
