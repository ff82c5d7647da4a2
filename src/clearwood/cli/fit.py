"""`clearwood fit`: from a table to a tested model."""

import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clearwood.cli.options import (
    Drop,
    Keep,
    Scheduler,
    Seed,
    TableFile,
    TableOptions,
    input_files,
    parse_settings,
    reads_table,
)
from clearwood.cli.outputs import check_outputs
from clearwood.cli.terminal import say, working
from clearwood.errors import ParameterError

if TYPE_CHECKING:
    from clearwood.workflow.result import Result

_TABLE_ENDINGS = (".csv", ".tsv", ".gz", ".xlsx", ".parquet")


def _scoring(value: str, text: str) -> Any:
    return typer.Option(metavar=value, help=text, rich_help_panel="Scoring")


@reads_table
def fit(
    file: TableFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    reading: TableOptions,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="tree, id3, c45, linear, additive, forest, boosting, mlp, or best to compare.",
        ),
    ] = "tree",
    task: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="classification or regression, if the guess is wrong."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="As in max_depth=3. Repeatable."),
    ] = None,
    minutes: Annotated[
        float | None,
        typer.Option(
            metavar="M",
            help="Spend so long on finding better settings and, with best, a blend of models. "
            "Ctrl-C keeps the best so far.",
        ),
    ] = None,
    drop: Drop = None,
    keep: Keep = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score on these rows, not on held-out ones.")
    ] = None,
    metric: Annotated[
        str | None,
        _scoring(
            "NAME", "The one that decides, as in roc_auc or mae. By default log_loss or rmse."
        ),
    ] = None,
    positive: Annotated[
        str | None, _scoring("CLASS", "The class of interest. By default the rarer of two.")
    ] = None,
    weight: Annotated[
        str | None, _scoring("COLUMN", "Weigh each row, in the fit and in the score.")
    ] = None,
    time: Annotated[str | None, _scoring("COLUMN", "Score on later rows.")] = None,
    group: Annotated[
        str | None, _scoring("COLUMN", "Score on groups, such as patients, that were never seen.")
    ] = None,
    by: Annotated[str | None, _scoring("COLUMN", "Give the scores for each subgroup too.")] = None,
    costs: Annotated[
        list[str] | None,
        typer.Option(
            "--cost",
            metavar="MISTAKE=COST",
            help="As in missed=10 and false_alarm=1. The two set the cut-off for flagging a row.",
        ),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Add bounds that hold this share of targets, as in 0.9."
        ),
    ] = None,
    log_target: Annotated[
        bool, typer.Option("--log-target", metavar="", help="Fit a skewed target's logarithm.")
    ] = False,
    seed: Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Save the model, fitted on all rows.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report that works offline.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", metavar="", help="Print one JSON object.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model to a table, show it, and score it on rows that it never saw."""
    from clearwood.workflow.search.budget import Budget

    budget = None if minutes is None else Budget(minutes)  # Loading the library counts too.
    files = input_files(file, scheduler)
    check_outputs({"--out": out, "--report": report}, [*files, test])
    if scheduler is not None and report is not None:
        raise ParameterError("--report needs all rows in memory, so it cannot go with --scheduler.")
    for flag, path, ending in (("--out", out, ".cw"), ("--report", report, ".html")):
        if path is not None and path.suffix.lower() in _TABLE_ENDINGS:
            raise ParameterError(
                f"{flag} {path} is named like a table. End it in {ending}. It is `clearwood "
                "predict` that writes a table of predictions."
            )
    chosen_settings = parse_settings(settings)
    chosen_costs = parse_settings(costs, "--cost", "missed=10") if costs else None

    with working("Reading the table") as progress:
        from clearwood import read_table, train
        from clearwood.workflow import summary

        choices: dict[str, Any] = {
            "model": model,
            "task": task,
            "settings": chosen_settings,
            "drop": drop or (),
            "keep": keep or (),
            "test": test and partial(read_table, test, **reading),
            "seed": seed,
            "progress": progress,
            "metric": metric,
            "positive": positive,
            "weight": weight,
            "time": time,
            "group": group,
            "by": by,
            "costs": chosen_costs,
            "interval": interval,
            "log_target": log_target,
            "minutes": budget,
        }
        if scheduler is None:
            result = train(partial(read_table, file, **reading), target, **choices)
        else:
            from clearwood.workflow.distributed.scheduler import connect
            from clearwood.workflow.distributed.training import (
                refuse_local_options,
                train_on_cluster,
            )

            refuse_local_options(choices)  # Before a cluster is started for nothing.
            with connect(scheduler) as client:
                result = train_on_cluster(client, files, target, reading=reading, **choices)
        with budget.catching_interrupt() if budget else nullcontext():
            text = json.dumps(summary.as_json(result), indent=2) if as_json else None
            text = text or summary.as_text(result)
            progress("Writing")
            write_outputs(result, out, report)
    print(text, flush=True)
    warn(result)
    if out is not None:
        say(f"Saved the model to {out}.")
    if report is not None:
        say(f"Wrote the report to {report}.")


def write_outputs(result: "Result", out: Path | None, report: Path | None) -> None:
    """The model comes last, so that no failure can follow the loss of an older one."""
    from clearwood import save

    if report is not None:
        from clearwood.report import write_report

        write_report(result, report)
    if out is not None:
        save(result.model, out)


def warn(result: "Result") -> None:
    """Say what there is to doubt, the gravest last, where it stays on the screen."""
    from clearwood.table.notes import one_of_each_kind

    dropped = {column.name for column in result.columns if column.reason == "dropped"}
    notes = one_of_each_kind(note for note in result.table.notes if note.column not in dropped)
    if notes or result.findings or result.warnings:
        say("")
    for note in notes:
        say(f"Note: {note.message}")
    for finding in result.findings:
        options = " ".join(f"--set {name}={value}" for name, value in finding.settings.items())
        say(f"Finding: {finding.message}{f' Try {options}.' if options else ''}")
    for note in reversed(result.warnings):
        say(f"Warning: {note.message}")
