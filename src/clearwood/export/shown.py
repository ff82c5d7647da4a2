"""Which model can be exported at all, and which of its trees is shown."""

from typing import Any

from clearwood._checks import check_number
from clearwood.base import TableModel
from clearwood.description import Description
from clearwood.errors import ExportError
from clearwood.tree.display.shown import ShownTree


def check_model(model: Any) -> None:
    if not isinstance(model, TableModel):
        inner = " Pass its .model." if isinstance(getattr(model, "model", None), TableModel) else ""
        raise ExportError(
            f"Only Clearwood's own models can be exported, not a {type(model).__name__}.{inner}"
        )
    model.check_fitted()


def shown_tree(description: Description, number: int) -> ShownTree:
    """One of the trees that a model has."""
    check_number("tree", number, at_least=0, below=description.n_trees, whole=True)
    assert description.tree is not None
    return description.tree(number)
