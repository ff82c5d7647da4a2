"""The page. Each section has a module for its figures, and a template for its words."""

from collections import defaultdict
from typing import Any

from clearwood._files import FilePath, write_atomically
from clearwood.errors import ParameterError
from clearwood.report.decisions import cost_bars, interval_chart
from clearwood.report.effects import effects
from clearwood.report.html import render
from clearwood.report.importance import importance
from clearwood.report.mistakes import confusion, residuals
from clearwood.report.query import query
from clearwood.report.ranking import curves, ranked_rows, slider
from clearwood.report.reasons import explained_picture
from clearwood.report.score import score, subgroups, title_of, weakest
from clearwood.report.training import loss_curves
from clearwood.report.vocabulary import word_lists
from clearwood.report.weak_spots import biased_ranges, worst_rows
from clearwood.workflow.result import Result


def write_report(result: Result, path: FilePath) -> None:
    """Write the report on what `train` returned. A failure leaves an older file as it was."""
    if not isinstance(result, Result):
        raise ParameterError(
            f"A report needs what clearwood.train returns, not a {type(result).__name__}. "
            "Call write_report(train(table, target=...), path)."
        )
    page = render("page.html", **_sections(result))
    write_atomically(path, page.encode(errors="backslashreplace"))


def _sections(result: Result) -> dict[str, Any]:
    description, held_out = result.model.describe(), result.held_out
    shown = description.tree(0) if description.is_one_tree and description.tree else None
    drawing = description.picture() if description.picture and not shown else None
    ranking, ranked = importance(result, shown is not None), ranked_rows(result)
    columns = list(dict.fromkeys([*ranking.order, *result.X.names]))
    worst, of_classes = worst_rows(held_out, columns), result.task == "classification"
    biases = biased_ranges(held_out, columns, result.target) if ranked or not of_classes else None
    groups = subgroups(result)
    return {
        "result": result,
        "family": title_of(result),
        "score": score(result),
        "warnings": _warnings(result),
        "notes": _notes(result),
        "description": description,
        "tree": shown and explained_picture(result, shown),
        "drawing": drawing,
        "effects": None if shown or drawing else effects(result, ranking.order),
        "importance": ranking,
        "word_lists": word_lists(result.model.innermost),
        "curves": ranked and curves(ranked),
        "slider": ranked and slider(ranked, result.decision),
        "costs": result.decision and cost_bars(result.decision),
        "intervals": result.coverage and interval_chart(held_out),
        "confusion": confusion(held_out) if of_classes else None,
        "residuals": None if of_classes else residuals(held_out, [each.row for each in worst]),
        "worst": worst,
        "biases": biases,
        "subgroups": groups,
        "weakest": weakest(groups),
        "loss": loss_curves(result),
        "query": query(result.model),
    }


def _warnings(result: Result) -> dict[str, list[str]]:
    """Their messages by kind, the gravest first."""
    messages = defaultdict(list)
    for note in result.warnings:
        messages[note.kind].append(note.message)
    return messages


def _notes(result: Result) -> dict[str | None, list[str]]:
    """What reading did, by column. Under None is what concerns no column of the table."""
    warned, names = set(result.warnings), {column.name for column in result.columns}
    notes = defaultdict(list)
    for note in result.table.notes:
        if note not in warned:
            notes[note.column if note.column in names else None].append(note.message)
    return notes
