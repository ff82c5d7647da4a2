"""A tree as a picture that folds: one piece of HTML, for a report or a notebook.

The nodes travel as data, and picture.js draws those that are unfolded. Where scripts do not run,
as in a notebook that is not trusted, the top of the tree shows as text.
"""

import json
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np

from clearwood._text import NO_FORMULAS, one_line, printable
from clearwood._types import Indices
from clearwood.tree.display.shown import ShownTree
from clearwood.tree.display.text import condition, tree_text
from clearwood.tree.tree import Tree

NOTEBOOK_NODES = 3_000  # A notebook's file keeps every picture that it shows.
_TEXT_NODES = 63
_MOST_SHARES = 8  # The classes that one node's bar tells apart.


def script() -> str:
    """The script of every picture. It is the same text each time, so a page can allow just it."""
    return _asset("picture.js")


def drawn_nodes(tree: Tree, most_nodes: int) -> Indices:
    """The root and the children of the splits with the most rows, while they fit, in order."""
    splits = np.flatnonzero(~tree.is_leaf)
    splits = splits[np.argsort(-tree.n_rows[splits], kind="stable")]
    fitting = np.count_nonzero(np.cumsum(tree.nodes["n_children"][splits]) < most_nodes)
    return np.sort(np.append(tree.children_of(splits[: max(fitting, 1)]), 0))


def picture(
    shown: ShownTree, most_nodes: int = NOTEBOOK_NODES, reasons: Mapping[int, Any] | None = None
) -> str:
    """A fitted single tree. `reasons` has, for some nodes, the splits that were tried."""
    tree = shown.tree
    drawn = drawn_nodes(tree, most_nodes)
    classes = [one_line(label) for label in shown.classes]
    caption = _caption(shown, tree, len(drawn))
    data = {
        "caption": caption,
        "target": one_line(shown.target),
        "classes": classes,
        "explained": reasons is not None,
        "reasons": reasons or {},
        "frame": f"<style>{_asset('picture.css')}</style>{_asset('picture.html')}",
        "nodes": _nodes(shown, tree, drawn, bool(classes)),
    }
    # No "<" is left, so no text of the user's can end the element or start a comment in it.
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    # The data attribute keeps JupyterLab's shortcuts from taking the arrow keys.
    return (
        f'<div class="clearwood-tree {NO_FORMULAS}" data-lm-suppress-shortcuts>'
        f'<pre style="overflow-x: auto">{escape(caption)}\n{escape(_top(shown, tree))}</pre>'
        f'<script type="application/json">{payload}</script>'
        f"<script>{script()}</script></div>"
    )


def _asset(name: str) -> str:
    return files("clearwood.tree.display").joinpath(name).read_text("utf-8")


def _caption(shown: ShownTree, tree: Tree, n_drawn: int) -> str:
    name, n_leaves = shown.name, int(tree.is_leaf.sum())
    if tree.node_count == 1:
        return f"{name}: one leaf, so every row gets the same answer."
    size = f"{name}: {tree.node_count:,} nodes, {n_leaves:,} leaves, depth {tree.depth.max():,}."
    is_whole = n_drawn == tree.node_count
    return size if is_whole else f"{size} The picture has the {n_drawn:,} fullest nodes."


def _nodes(shown: ShownTree, tree: Tree, drawn: Indices, has_shares: bool) -> list[list[Any]]:
    """[number, parent, rows, nodes below, condition, answer, support, bar, whole] for each node.

    whole: the condition with nothing left out; empty if the short one is that already.
    """
    below = np.zeros(tree.node_count, np.intp)
    for level in reversed(list(tree.levels())[1:]):
        np.add.at(below, tree.parent[level], below[level] + 1)
    values = tree.value[drawn]
    bars = _shares(values) if has_shares else _positions(values)
    nodes = []
    for node, bar in zip(drawn.tolist(), bars, strict=True):
        answer, _, support = shown.outcome(node).rpartition("  (")
        place = [node, int(tree.parent[node]), int(tree.n_rows[node]), int(below[node])]
        short = one_line(condition(tree, shown.schema, node))
        is_cut = "…" in short or " more}" in short
        whole = printable(condition(tree, shown.schema, node, None)) if is_cut else ""
        words = [short, one_line(answer), one_line(support.removesuffix(")"))]
        nodes.append([*place, *words, bar, whole])
    return nodes


def _shares(values: Any) -> list[Any]:
    """For each node, [class, share] of its commonest classes, the commonest first."""
    commonest = np.argsort(-values, axis=1, kind="stable")[:, :_MOST_SHARES]
    shares = np.take_along_axis(values, commonest, axis=1).round(4)
    return [
        [pair for pair in zip(codes, parts, strict=True) if pair[1] > 0]
        for codes, parts in zip(commonest.tolist(), shares.tolist(), strict=True)
    ]


def _positions(values: Any) -> list[Any]:
    """Where each node's number lies between the lowest and the highest; None if it has several."""
    if values.shape[1] > 1:
        return [None] * len(values)
    halves = values[:, 0] / 2  # The distance between two floats can overflow; half of it cannot.
    return ((halves - halves.min()) / (np.ptp(halves) or 1)).round(3).tolist()


def _top(shown: ShownTree, tree: Tree) -> str:
    """As many whole levels as make a short text."""
    depth = np.count_nonzero(np.cumsum(np.bincount(tree.depth)) <= _TEXT_NODES) - 1
    return tree_text(tree, shown.schema, shown.outcome, min(int(depth), 6), most=6)
