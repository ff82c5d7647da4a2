"""The page. Each section has a module for its figures, and a template for its words."""

from collections import defaultdict
from typing import Any

from clearwood._files import FilePath, write_atomically
from clearwood.debug.diagnosis import MIN_ROWS
from clearwood.errors import ParameterError
from clearwood.models.trees import SingleTree
from clearwood.report.effects import effects
from clearwood.report.html import render
from clearwood.report.importance import importance
from clearwood.report.mistakes import confusion, residuals
from clearwood.report.query import query
from clearwood.report.reasons import explained_picture
from clearwood.report.score import score
from clearwood.report.training import loss_curves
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
    is_tree, of_classes = isinstance(result.model, SingleTree), result.task == "classification"
    ranking = importance(result)
    return {
        "result": result,
        "score": score(result),
        "warnings": _warnings(result),
        "notes": _notes(result),
        "tree": explained_picture(result) if is_tree else None,
        "effects": None if is_tree else effects(result, ranking.order),
        "importance": ranking,
        "confusion": confusion(result.held_out) if of_classes else None,
        "residuals": None if of_classes else residuals(result.held_out),
        "loss": loss_curves(result),
        "is_judged": len(result.y) >= MIN_ROWS,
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
