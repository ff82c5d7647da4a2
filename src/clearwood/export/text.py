"""Any model in words, with the user's own column and category names."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clearwood._checks import check_number
from clearwood._text import counted, quoted, tabulate
from clearwood.base import Classifier, TableModel
from clearwood.errors import ParameterError
from clearwood.export.rules import rules_text
from clearwood.export.shown import check_model, shown_tree
from clearwood.models.boosting import BoostedTrees
from clearwood.models.kmeans import KMeans
from clearwood.models.linear import LinearModel
from clearwood.models.mlp import MultilayerPerceptron
from clearwood.models.tree_model import TreeModel
from clearwood.models.trees import SingleTree
from clearwood.tree.text import tree_text

_GLIMPSE = 3  # The levels shown of the first of many trees.
_TOP_COLUMNS = 10
_LINKS = {
    "identity": "the prediction",
    "exp": "the logarithm of the prediction",
    "sigmoid": "the log-odds of {positive!r}",
    "softmax": "a score for each class, and the highest wins",
}


def to_text(
    model: Any, *, rules: bool = False, max_depth: int | None = None, tree: int | None = None
) -> str:
    """A tree, a summary of many trees, or a table of coefficients, centres or layers.

    rules: write a tree as an if-then rule for each leaf, with the training rows that it covers.
    max_depth: show only so many levels of a tree.
    tree: the number of the one tree to show of a forest or boosting model, counting from 0.
    """
    check_model(model)
    check_number("max_depth", max_depth, at_least=0, whole=True, optional=True)
    if not isinstance(model, TreeModel):
        if rules or max_depth is not None or tree is not None:
            raise ParameterError(
                f"A {type(model).__name__} has no trees, so no rules, depth or tree can be chosen."
            )
        return _without_trees(model)

    def written(depth: int | None) -> str:
        shown, outcome = shown_tree(model, tree or 0)
        write: Callable[..., str] = rules_text if rules else tree_text
        return write(shown, model.schema_, outcome, depth)

    if isinstance(model, SingleTree) or tree is not None:
        return written(max_depth)
    depth = _GLIMPSE if max_depth is None and not rules else max_depth
    top = "" if depth is None else f", to depth {depth}"
    return f"{_ensemble(model)}\n\nThe first tree{top}:\n{written(depth)}"


def _ensemble(model: Any) -> str:
    trees = model.tree_
    size = (
        f"{counted(len(trees.roots), 'tree')}, {trees.is_leaf.sum():,} leaves in all, "
        f"at most {trees.depth.max()} deep"
    )
    if isinstance(model, BoostedTrees):
        start = quoted([float(f"{value:.6g}") for value in model.baseline_])
        meaning = _meaning(model, model._link)
        head = f"Gradient boosting: {size}.\nTheir sum, starting from {start}, is {meaning}."
    else:
        head = f"Random forest: {size}.\nIt predicts from the mean of their answers."
    shares = model.feature_importances_
    top = [index for index in np.argsort(-shares, kind="stable")[:_TOP_COLUMNS] if shares[index]]
    rows = [(model.schema_.names[index], f"{shares[index]:.1%}") for index in top]
    return f"{head}\n\n{tabulate([('Column', 'Share of the gain'), *rows])}" if rows else head


def _meaning(model: TableModel, link: str) -> str:
    positive = model.classes_.tolist()[-1] if isinstance(model, Classifier) else None
    return _LINKS[link].format(positive=positive)


def _without_trees(model: TableModel) -> str:
    if isinstance(model, LinearModel):
        return _linear(model)
    if isinstance(model, KMeans):
        return _centres(model)
    if isinstance(model, MultilayerPerceptron):
        return _layers(model)
    return repr(model)


def _linear(model: LinearModel) -> str:
    theta = model._theta
    several = theta.shape[1] > 1
    if isinstance(model, Classifier):
        title, link, names = "Logistic", "softmax" if several else "sigmoid", model.classes_
    else:
        title, link, names = "Linear", "identity", model.target_names_
    dates = {column.name for column in model.schema_.columns if column.kind == "date"}
    terms = [
        f"{name} (seconds since 1970)" if name in dates else name for name in model.design_.names
    ]
    rows = [
        (name, *(f"{value:.6g}" for value in values))
        for name, values in zip([*terms, "(intercept)"], theta, strict=True)
    ]
    header = ("Term", *(map(str, names) if several else ["Coefficient"]))
    return (
        f"{title} regression. The sum of each term times its coefficient is "
        f"{_meaning(model, link)}.\n\n{tabulate([header, *rows])}"
    )


def _centres(model: KMeans) -> str:
    centres = model.cluster_centers_
    rows = [("Cluster", *map(str, range(len(centres))))]
    rows.append(("Rows", *(f"{n:,}" for n in np.bincount(model.labels_, minlength=len(centres)))))
    for term, values in zip(model.design_.terms, centres.T, strict=True):
        column = model.schema_.columns[term.column]
        if term.kind != "number":
            rows.append((term.name, *(f"{abs(value):.0%}" for value in values)))
        elif column.kind == "date":
            rows.append((term.name, *map(column.describe, values)))
        else:
            rows.append((term.name, *(f"{value:.6g}" for value in values)))
    head = f"k-means: {counted(len(centres), 'cluster')}, inertia {model.inertia_:.6g}."
    return f"{head} Each column is a cluster's centre.\n\n{tabulate(rows)}"


def _layers(model: MultilayerPerceptron) -> str:
    rows: list[tuple[str, ...]] = [("Layer", "Inputs", "Outputs", "Weights")]
    for number, weights in enumerate(model.coefs_, 1):
        name = "output" if number == len(model.coefs_) else f"hidden {number} ({model.activation_})"
        sizes = (*weights.shape, weights.size + weights.shape[1])
        rows.append((name, *(f"{size:,}" for size in sizes)))
    head = (
        f"Neural network on {counted(model.n_features_in_, 'column')}, "
        f"trained for {counted(model.n_iter_, 'iteration')}."
    )
    return f"{head}\n\n{tabulate(rows)}"
