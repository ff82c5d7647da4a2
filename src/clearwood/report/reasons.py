"""The tree's picture, with the splits that lost at its nodes."""

from typing import Any

import numpy as np

from clearwood._text import one_line
from clearwood._types import Indices
from clearwood.errors import ParameterError
from clearwood.explain.splits import SplitExplanation, splits
from clearwood.tree.display.picture import drawn_nodes, picture
from clearwood.tree.display.shown import ShownTree
from clearwood.tree.tree import Tree
from clearwood.workflow.result import Result

MOST_NODES = 20_000
MOST_SPLITS = 6  # Shown at one node.
# Explaining a node repeats its search, so a large tree gets it for its fullest nodes only.
MOST_CANDIDATES = 80_000  # Nodes times columns.
MOST_LEVELS = 12  # Passes over the whole table,
MOST_CELLS = 20_000_000  # or so many of its cells, if that is more.


def explained_picture(result: Result, shown: ShownTree) -> str:
    model = result.model.innermost
    # A model around a regression tree may have given it other targets, such as their logarithms.
    if model is not result.model and result.task == "regression":
        return picture(shown, MOST_NODES)
    wanted = _worth_explaining(shown.tree, len(shown.schema.features)).tolist()
    try:
        found = splits(model, result.X, result.y, wanted, result.sample_weight)
    except ParameterError:  # A user's own tree has no search that could be repeated.
        return picture(shown, MOST_NODES)
    return picture(shown, MOST_NODES, {why.node: _reason(why) for why in found})


def _worth_explaining(tree: Tree, n_columns: int) -> Indices:
    """The fullest splits and then the fullest mixed leaves, as far as the limits allow."""
    nodes = drawn_nodes(tree, MOST_NODES)
    nodes = nodes[~tree.is_leaf[nodes] | (tree.impurity[nodes] > 0)]
    nodes = nodes[np.lexsort((-tree.n_rows[nodes], tree.is_leaf[nodes]))]
    most_rows = max(MOST_LEVELS * tree.n_rows[0], MOST_CELLS // n_columns)
    nodes = nodes[np.cumsum(tree.n_rows[nodes]) <= most_rows]
    return nodes[: MOST_CANDIDATES // n_columns + 1]


def _reason(why: SplitExplanation) -> dict[str, Any]:
    shown = [each for rank, each in enumerate(why.candidates) if rank < MOST_SPLITS or each.chosen]
    scores = [each.gain_ratio if why.by_ratio else each.gain for each in shown]
    return {
        "reason": one_line(why.reason, 400),
        "measure": "Gain ratio" if why.by_ratio else "Gain",
        "splits": [
            [one_line(each.description), _rounded(score), int(each.chosen)]
            for each, score in zip(shown, scores, strict=True)
        ],
        "others": len(why.candidates) - len(shown),
    }


def _rounded(score: float) -> float:
    """With the digits that the picture shows, since thousands of them add up."""
    return round(score, 0) if score > 1e5 else float(f"{score:.6g}")
