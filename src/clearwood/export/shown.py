"""Which model can be exported at all, and which of its trees is shown."""

from collections.abc import Callable
from typing import Any

from clearwood._checks import check_number
from clearwood._text import counted
from clearwood.base import Classifier, TableModel
from clearwood.errors import ExportError
from clearwood.models.boosting import BoostedTrees
from clearwood.tree.structure import Tree


def check_model(model: Any) -> None:
    if not isinstance(model, TableModel):
        inner = " Pass its .model." if isinstance(getattr(model, "model", None), TableModel) else ""
        raise ExportError(
            f"Only Clearwood's own models can be exported, not a {type(model).__name__}.{inner}"
        )
    model._check_fitted()


def shown_tree(model: Any, number: int) -> tuple[Tree, Callable[[int], str]]:
    """One tree of a model, numbered from its own root, and what its nodes predict in words."""
    roots = model.tree_.roots
    check_number("tree", number, at_least=0, below=len(roots), whole=True)
    tree = model.tree_.only(number, number + 1)
    if not isinstance(model, BoostedTrees):
        return tree, lambda node: model._outcome(roots[number] + node)
    turns = len(model.baseline_)
    whose = ""
    if isinstance(model, Classifier) and turns > 1:
        whose = f" for {model.classes_[number % turns]}"
    return (
        tree,
        lambda node: f"{tree.value[node, 0]:+.6g}{whose}  ({counted(tree.n_rows[node], 'row')})",
    )
