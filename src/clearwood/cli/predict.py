"""`clearwood predict`: a model's answer for each row of a file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from clearwood.cli.options import ModelFile, TableOptions, reads_table
from clearwood.cli.outputs import check_outputs
from clearwood.cli.terminal import say, working


@reads_table
def predict(
    model: ModelFile,
    file: Annotated[Path, typer.Argument(help="The rows to predict: CSV, TSV, xlsx or Parquet.")],
    reading: TableOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Write a file's rows as CSV, each with its prediction and class probabilities."""
    from clearwood._spreadsheet import to_csv, write_csv
    from clearwood.store import load
    from clearwood.workflow.predict import predict_file

    check_outputs({"--out": out}, [model, file])
    with working("Predicting"):
        predictions = predict_file(load(model), file, **reading)
    for note in predictions.notes:
        say(f"Warning: {note.message}")
    if out is None:
        sys.stdout.buffer.write(to_csv(predictions.frame))
        sys.stdout.flush()
    else:
        write_csv(predictions.frame, out)
        say(f"Wrote {len(predictions.frame):,} predictions to {out}.")
