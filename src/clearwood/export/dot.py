"""A tree in Graphviz's DOT language."""

import textwrap
from typing import Any

from clearwood._checks import check_number
from clearwood._text import printable
from clearwood.errors import ExportError
from clearwood.export.shown import check_model, shown_tree
from clearwood.tree.display.text import condition, top_down

_CLASS_COLOURS = ("#cfe3f5", "#fbdfb8", "#cdebd3", "#f6d2dc", "#e0d6f0", "#f5efb8", "#c8ecec")
_LINE, _MOST_LINES = 32, 12


def to_dot(model: Any, *, max_depth: int | None = None, tree: int = 0) -> str:
    """A graph for `dot -Tsvg`: a box for each node, with its condition and what it predicts.

    max_depth: draw only so many levels. A node whose children are left out is dashed.
    tree: which tree of a forest or boosting model, counting from 0.
    """
    check_model(model)
    check_number("max_depth", max_depth, at_least=0, whole=True, optional=True)
    description = model.describe()
    if not description.n_trees:
        raise ExportError(f"A {model.name} has no tree to draw. Export it as text.")
    about = shown_tree(description, tree)
    shown, outcome, by_class = about.tree, about.outcome, len(about.classes) > 1
    target = f"{about.target}: " if about.target else ""
    lines = [
        "digraph tree {",
        '  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica];',
    ]
    for node in top_down(shown, max_depth=max_depth):
        answer, _, support = outcome(node).rpartition("  ")
        if not shown.children(node):
            colour = shown.value[node].argmax() % len(_CLASS_COLOURS) if by_class else 0
            style = f', fillcolor="{_CLASS_COLOURS[colour]}"'
        else:
            style = ', style="rounded,dashed"' if shown.depth[node] == max_depth else ""
        label = _label(f"[{node}] {condition(shown, about.schema, node)}", target + answer, support)
        lines.append(f"  {node} [label={label}{style}];")
        if node:
            lines.append(f"  {shown.parent[node]} -> {node};")
    return "\n".join([*lines, "}"])


def _label(*paragraphs: str) -> str:
    """Quoted so that Graphviz shows it as it is: it would read both \\N and &amp; as codes."""
    lines = [
        line.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"')
        for text in paragraphs
        for line in textwrap.wrap(
            printable(text), _LINE, max_lines=_MOST_LINES, break_on_hyphens=False
        )
    ]
    return '"' + "\\n".join(lines) + '"'
