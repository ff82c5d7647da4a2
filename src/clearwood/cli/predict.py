"""`clearwood predict`: a model's answer for each row of a file."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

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
    from clearwood.store import load
    from clearwood.table.notes import one_of_each_kind
    from clearwood.workflow.predict import FilePredictions

    check_number("--reasons", reasons, at_least=1, at_most=100, whole=True, optional=True)
    files = input_files(file, scheduler)
    check_table_output(out)
    check_outputs({"--out": out}, [model, *files])
    # A spinner would be drawn over rows that go to the terminal.
    may_spin = out is not None or not sys.stdout.isatty()
    with working("Predicting", may_spin) as progress, ExitStack() as stack:
        fitted = load(model)
        predictions: Any = FilePredictions(fitted, file, reading, reasons or 0, progress)
        if scheduler is not None:
            from clearwood.workflow.distributed.predicting import StreamedPredictions
            from clearwood.workflow.distributed.scheduler import connect

            client = stack.enter_context(connect(scheduler))
            predictions = StreamedPredictions(client, fitted, files, reading, reasons or 0)
        if out is None:
            sys.stdout.buffer.writelines(predictions.chunks())
        else:
            write_atomically(out, predictions.chunks(out.name))
    sys.stdout.flush()
    for note in one_of_each_kind(predictions.notes):
        say(f"Warning: {note.message}")
    if out is not None:
        say(f"Wrote {predictions.n_rows:,} predictions to {out}.")
