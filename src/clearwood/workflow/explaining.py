"""Questions about a saved model and a file: why this split, why this answer, what matters most."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from clearwood import explain
from clearwood._text import counted
from clearwood.errors import DataError, ParameterError
from clearwood.metrics.registry import metric_for
from clearwood.table import Table
from clearwood.table.frames import as_table
from clearwood.table.spelling import match_names
from clearwood.tree.display.text import condition
from clearwood.tree.predict import find_paths
from clearwood.workflow.checks.target import labelled_rows
from clearwood.workflow.summary import listing, paragraph

MOST_ROWS_SHUFFLED = 5000


def explain_node(model: Any, file: Any, node: int) -> str:
    """Every column's best split at a node. The file must be the one that the tree was fitted on."""
    description = model.describe()
    if not description.is_one_tree:
        raise ParameterError(
            f"--node is for a single tree, and this is a {model.name}. Pass --row N."
        )
    if not 0 <= node < (count := description.tree(0).tree.node_count):
        raise ParameterError(
            f"The tree has no node {node}. Its nodes are 0 to {count - 1}, as "
            "`clearwood show` numbers them."
        )
    return str(explain.split(model.innermost, *_labelled(model, file), node=node))


def explain_row(model: Any, file: Any, row: int) -> str:
    """A row's prediction, its way down a tree, and each column's part in it."""
    table = as_table(file, replace(model.schema_, target=None))
    if not 0 <= row < len(table):
        raise ParameterError(
            f"The file has no row {row}. Its {counted(len(table), 'row')} are counted from 0, "
            "without the header."
        )
    one = table.take([row])
    sections = [paragraph(f"Row {row} ({table.place([row])}): {_answer(model, one)}")]
    if (description := model.describe()).is_one_tree:
        shown = description.tree(0)
        path = find_paths(shown.tree, model.encode(one))[0].tolist()
        steps = [(str(node), condition(shown.tree, shown.schema, node)) for node in path]
        steps.append(("→", shown.outcome(path[-1])))
        sections.append(f"Its way down the tree, by node\n{listing(steps)}")
    if model.form() is not None:
        positive = model.positive_ if getattr(model, "positive_is_given_", False) else None
        sections.append(explain.contributions(model, one).describe(0, positive=positive))
    else:
        sections.append(
            "This kind of model has no exact part for each column. Without --row, `clearwood "
            "explain` shows what matters over all rows."
        )
    return "\n\n".join(sections)


def explain_columns(model: Any, file: Any, metric: str | None = None) -> str:
    """By how much the score falls when each column is shuffled."""
    X, y = _labelled(model, file)
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS_SHUFFLED]
    usual = "accuracy" if model.task == "classification" else "r2"
    measure = metric_for(metric or usual, model.task, model)
    importances = explain.permutation_importance(
        model, X.take(rows), y.gather(rows), metric=measure
    )
    importances = replace(importances, metric="R²" if measure.name == "r2" else measure.name)
    return (
        f"On {counted(len(rows), 'row')} of this file, the {importances}\n\n"
        "If the model was fitted on these rows, what it learnt by heart counts too. Other rows "
        "give a\nfairer picture."
    )


def _labelled(model: Any, file: Any) -> tuple[Table, pl.Series]:
    if model.n_outputs_ != 1:
        raise ParameterError("This needs a model of exactly one target. Pass --row N.")
    table, (name,) = as_table(file, model.schema_), model.target_names_
    if not (found := match_names([name], table.names)):
        raise DataError(
            f"The file has no column {name!r}, which is the model's target. Pass a file that has "
            "it, or --row N, which does without."
        )
    return labelled_rows(table, found[name], model.task)[:2]


def _answer(model: Any, one: Table) -> str:
    values = model.predict(one).ravel().tolist()
    if model.task == "clustering":
        return f"cluster {values[0]}."
    words = ", ".join(
        f"{name} = {value:.6g}" if model.task == "regression" else f"{name} = {value}"
        for name, value in zip(model.target_names_, values, strict=True)
    )
    if model.task == "classification" and model.n_outputs_ == 1:
        probability = model.predict_proba(one)[0, model.classes_.tolist().index(values[0])]
        words += f", with a probability of {probability:.3f}"
    return f"the model predicts {words}."
