"""`clearwood predict`: a model's answer for each row of a file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from clearwood.cli.options import ModelFile, Scheduler, TableOptions, input_files, reads_table
from clearwood.cli.outputs import check_outputs, check_table_output
from clearwood.cli.terminal import say, working


@reads_table
def predict(
    model: ModelFile,
    file: Annotated[
        Path,
        typer.Argument(
            help="The rows to predict: CSV, TSV, xlsx or Parquet, or - for standard input."
        ),
    ],
    reading: TableOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write here, not to standard output.")
    ] = None,
    scheduler: Scheduler = None,
    reasons: Annotated[
        int | None,
        typer.Option(metavar="N", help="Add the N columns and values that push each row most."),
    ] = None,
) -> None:
    """Write a file's rows as CSV, each with its prediction and any probabilities or interval."""
    from clearwood._checks import check_number
    from clearwood._files import write_atomically
    from clearwood._spreadsheet import to_csv
    from clearwood.store import load
    from clearwood.table.notes import one_of_each_kind
    from clearwood.workflow.predict import predict_file

    check_number("--reasons", reasons, at_least=1, at_most=100, whole=True, optional=True)
    files = input_files(file, scheduler)
    check_table_output(out)
    check_outputs({"--out": out}, [model, *files])
    if scheduler is None:
        with working("Predicting"):
            predictions = predict_file(load(model), file, reasons=reasons or 0, **reading)
        if out is None:
            sys.stdout.buffer.write(to_csv(predictions.frame))
        else:
            write_atomically(out, to_csv(predictions.frame, out.name))
        n_rows, notes = len(predictions.frame), list(predictions.notes)
    else:
        from clearwood.workflow.distributed.predicting import StreamedPredictions
        from clearwood.workflow.distributed.scheduler import connect

        fitted = load(model)
        with working("Predicting"), connect(scheduler) as client:
            streamed = StreamedPredictions(client, fitted, files, reading, reasons or 0)
            if out is None:
                sys.stdout.buffer.writelines(streamed.chunks())
            else:
                write_atomically(out, streamed.chunks(out.name))
        n_rows, notes = streamed.n_rows, streamed.notes
    sys.stdout.flush()
    for note in one_of_each_kind(notes):
        say(f"Warning: {note.message}")
    if out is not None:
        say(f"Wrote {n_rows:,} predictions to {out}.")
