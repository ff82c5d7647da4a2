"""What SQL and ONNX both compute. Every model that they take predicts in one way:

    scores = (start + a term for each tree or column, in order) / divisor

and each output is one of these scores through a link, or the label of its highest score.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._text import shorten
from clearwood._types import Floats
from clearwood.base import Classifier
from clearwood.errors import ExportError
from clearwood.export.shown import check_model
from clearwood.models.boosting import BoostedTrees
from clearwood.models.linear import LinearModel
from clearwood.models.tree_model import TreeModel
from clearwood.table.schema import Category, Column
from clearwood.tree.nodes import MULTIWAY
from clearwood.tree.tree import Tree


class Output(NamedTuple):
    """suffix: what tells it from the others in a name. labels: empty for a regressor."""

    suffix: str
    scores: range
    labels: list[Category]


class Scoring(NamedTuple):
    """link: "identity", "exp", "softmax", or "sigmoid" for one score that decides two labels."""

    start: Floats
    divisor: int
    link: str
    outputs: list[Output]


def scoring_of(model: Any) -> Scoring:
    """Refuses the models that cannot be written in this form."""
    check_model(model)
    classes = model.class_lists if isinstance(model, Classifier) else None
    if isinstance(model, LinearModel):
        start, divisor = model._theta[-1], 1
        link = "identity" if classes is None else "softmax" if len(start) > 1 else "sigmoid"
    elif isinstance(model, BoostedTrees):
        start, divisor, link = model.baseline_, 1, model._link
    elif isinstance(model, TreeModel):
        start, divisor, link = np.zeros(model._n_values), len(model.tree_.roots), "identity"
    else:
        raise ExportError(
            "SQL and ONNX cover trees, forests, boosting and linear models, not a "
            f"{type(model).__name__}. Export it as text, or ship the model file."
        )
    outputs, width = [], len(start) // model.n_outputs_
    for number, name in enumerate(model.target_names_):
        labels = [] if classes is None else classes[number].tolist()
        scores = range(number * width, (number + 1) * width)[: len(labels) or 1]
        outputs.append(Output(f"_{name}" if model.n_outputs_ > 1 else "", scores, labels))
    for column in model.schema_.columns:
        _check_categories(column)
    return Scoring(start, divisor, link, outputs)


def _check_categories(column: Column) -> None:
    for category in column.categories:
        if isinstance(category, int) and abs(category) >= 2**53:
            raise ExportError(
                f"Column {column.name!r} has the category {shorten(category)}, which a double "
                "cannot tell from its neighbours. Fit on the column as text."
            )


def holds_text(column: Column) -> bool:
    return any(isinstance(category, str) for category in column.categories[:1])


def expectation(column: Column) -> str:
    """What an export takes a column to hold, but for its categories."""
    if column.kind == "category":
        return f"{'text' if holds_text(column) else 'number'}, one of"
    return column.kind


def branch_table(tree: Tree, node: int, n_categories: int) -> NDArray[np.uint32]:
    """The branch that a test gives each category, then an unseen one, then a missing value."""
    test, branches = tree.nodes[node], np.ones(n_categories + 2, np.uint32)
    if test["kind"] == MULTIWAY:
        branches[:-2] = np.arange(n_categories)
    else:
        branches[tree.categories(node)] = 0
    branches[-2:] = test["heaviest_branch"], test["missing_branch"]
    return branches


def unused_prefix(prefix: str, names: list[str]) -> str:
    """`prefix`, with as many underscores before it as keep it apart from the user's names."""
    while any(name.lower().startswith(prefix) for name in names):
        prefix = f"_{prefix}"
    return prefix
