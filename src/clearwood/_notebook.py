"""A fitted model in a notebook: its picture if it has one, or else its description."""

from collections.abc import Sequence
from html import escape
from typing import Any

from clearwood._text import NO_FORMULAS, counted, one_line, quoted
from clearwood.description import Section

MOST_ROWS, MOST_FIGURES = 20, 8


def model_html(model: Any) -> str:
    description = model.describe()
    if description.picture:
        sections = "".join(map(_section, description.sections))
        if any(section.rows for section in description.sections):
            sections = f"<details><summary>As tables</summary>{sections}</details>"
        return description.picture() + f'<div class="{NO_FORMULAS}">{sections}</div>' * bool(
            sections
        )
    return (
        f'<div class="{NO_FORMULAS}"><p><b>{escape(one_line(model, 600))}</b><br>'
        f"{escape(' '.join(_facts(model)))}</p>{''.join(map(_section, description.sections))}</div>"
    )


def _facts(model: Any) -> list[str]:
    columns = counted(model.n_features_in_, "column")
    if model.task == "clustering":
        return [f"Fitted on {columns}: {quoted(model.schema_.names)}."]
    inputs = f"{columns}: {quoted(model.schema_.names)}"
    facts = [f"Predicts {quoted(model.target_names_)} from {inputs}."]
    if model.task == "classification" and model.n_outputs_ == 1:
        facts.append(f"Classes: {quoted(model.classes_.tolist())}.")
    if losses := getattr(model, "loss_history_", None):
        facts.append(f"Loss {losses[-1]:.4g} after {counted(len(losses), 'iteration')}.")
    return facts


def _section(section: Section) -> str:
    rows = [section.constant, *section.rows] if section.constant else section.rows
    if not rows:
        return _paragraph(section.words)
    lines = [_row("th", section.header), *(_row("td", row) for row in rows[:MOST_ROWS])]
    rest = f"And {len(rows) - MOST_ROWS:,} more." if len(rows) > MOST_ROWS else ""
    return f"{_paragraph(section.words)}<table>{''.join(lines)}</table>{_paragraph(rest)}"


def _paragraph(words: str) -> str:
    return f"<p>{escape(words)}</p>" if words else ""


def _row(tag: str, cells: Sequence[Any]) -> str:
    cells = [*cells[: MOST_FIGURES + 1], *["…"] * (len(cells) > MOST_FIGURES + 1)]
    return f"<tr>{''.join(f'<{tag}>{escape(one_line(cell))}</{tag}>' for cell in cells)}</tr>"
