"""A fitted model in a notebook: a tree's picture, or a summary of any other."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from clearwood._text import counted, one_line, quoted
from clearwood.tree.picture import NO_FORMULAS, picture

MOST_ROWS, MOST_FIGURES = 20, 8

# A header, and for each row its name and its cells.
Listing = tuple[Sequence[Any], Sequence[tuple[str, Sequence[Any]]]]


def model_html(model: Any) -> str:
    if hasattr(model, "decision_path"):
        return picture(model)
    if hasattr(model, "tree_"):
        header, rows = _gains(model)
    else:
        header, rows = _coefficients(model) if hasattr(model, "coef_") else _columns(model)
    lines = [_row("th", header), *(_row("td", [name, *cells]) for name, cells in rows[:MOST_ROWS])]
    rest = f"<p>And {len(rows) - MOST_ROWS:,} more.</p>" if len(rows) > MOST_ROWS else ""
    return (
        f'<div class="{NO_FORMULAS}"><p><b>{escape(one_line(model, 600))}</b><br>'
        f"{escape(' '.join(_facts(model)))}</p><table>{''.join(lines)}</table>{rest}</div>"
    )


def _facts(model: Any) -> list[str]:
    columns = counted(model.n_features_in_, "column")
    if model.task == "clustering":
        clusters = counted(len(model.cluster_centers_), "cluster")
        return [f"{clusters} in {columns}, with an inertia of {model.inertia_:.6g}."]
    facts = [f"Predicts {quoted(model.target_names_)} from {columns}."]
    if model.task == "classification" and model.n_outputs_ == 1:
        facts.append(f"Classes: {quoted(model.classes_.tolist())}.")
    if hasattr(model, "tree_"):
        trees = model.tree_
        facts.append(f"{counted(len(trees.roots), 'tree')}, {counted(trees.node_count, 'node')}.")
    if hasattr(model, "coefs_"):
        facts.append(f"Units in each layer: {', '.join(str(w.shape[1]) for w in model.coefs_)}.")
    if losses := getattr(model, "loss_history_", None):
        facts.append(f"Loss {losses[-1]:.4g} after {counted(len(losses), 'iteration')}.")
    return facts


def _gains(model: Any) -> Listing:
    shares, names = model.feature_importances_, model.schema_.names
    order = np.argsort(-shares, kind="stable")
    return ["Column", "Share of the gain"], [(names[i], [f"{shares[i]:.1%}"]) for i in order]


def _coefficients(model: Any) -> Listing:
    theta = model._theta
    scores = model.classes_ if model.task == "classification" else model.target_names_
    header = list(scores[:MOST_FIGURES]) if theta.shape[1] > 1 else ["Coefficient"]
    terms = [("(intercept)", theta[-1]), *zip(model.design_.names, theta[:-1], strict=True)]
    rows = [(name, [f"{value:.6g}" for value in row[:MOST_FIGURES]]) for name, row in terms]
    return ["Term", *header, *["…"] * (theta.shape[1] > MOST_FIGURES)], rows


def _columns(model: Any) -> Listing:
    return ["Column", "Kind"], [(column.name, [column.kind]) for column in model.schema_.columns]


def _row(tag: str, cells: Sequence[Any]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(one_line(cell))}</{tag}>' for cell in cells)}</tr>"
