"""How much each column moved each prediction: exact Shapley (SHAP) values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood._text import counted, printable, tabulate
from clearwood.base import Classifier
from clearwood.errors import ParameterError
from clearwood.explain.shapley import expected_sum, shapley_values
from clearwood.models.boosting import BoostedTrees
from clearwood.models.linear import LinearModel
from clearwood.models.tree_model import TreeModel
from clearwood.table.schema import UNSEEN, Schema

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """`expected_value + values.sum(axis=1)` is the model's raw prediction for each row.

    values: (n_rows, n_features), or (n_rows, n_features, n_scores) where it has several scores.
    expected_value: a number, or (n_scores,).
    scores: what each raw score is, in words, such as "log-odds of yes".
    """

    values: Floats
    expected_value: Any
    scores: tuple[str, ...]
    _schema: Schema
    _X: Floats
    _outputs: tuple[int, ...]  # For each score, the output that it belongs to.

    @property
    def features(self) -> list[str]:
        return self._schema.names

    @property
    def raw_prediction(self) -> Floats:
        return self.expected_value + self.values.sum(axis=1)

    @property
    def importances(self) -> Floats:
        """Each column's mean absolute contribution, over the rows and scores: (n_features,)."""
        return np.abs(np.atleast_3d(self.values)).mean(axis=2).sum(axis=0) / max(len(self._X), 1)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)

    def describe(self, row: int, most: int = 15) -> str:
        """One row's `most` largest contributions, for the class that wins, as a table."""
        check_number("row", row, at_least=0, below=len(self._X), whole=True)
        check_number("most", most, at_least=1, whole=True)
        values, expected = np.atleast_3d(self.values)[row], np.atleast_1d(self.expected_value)
        raw, tables = (expected + values.sum(axis=0)).round(12), []
        for output in dict.fromkeys(self._outputs):
            score = np.where(np.equal(self._outputs, output), raw, -np.inf).argmax()
            tables.append(self._table(row, values[:, score], expected[score], score, most))
        return "\n\n".join(tables)

    def _table(self, row: int, values: Floats, expected: float, score: Any, most: int) -> str:
        # One number of decimals for all, so that the figures line up and can be added by eye.
        largest = max(np.abs(values).max(), 1e-6 * abs(expected)) or 1
        decimals = max(0, 3 - int(np.floor(np.log10(largest))))
        order = np.argsort(-np.abs(values), kind="stable")
        shown = [index for index in order[:most] if values[index]]
        rows = [("Expected value", f"{expected:z.{decimals}f}")]
        for index in shown:
            column, cell = self._schema.columns[index], self._X[row, index]
            is_known = not np.isnan(cell) and not (column.is_categorical and cell == UNSEEN)
            text = f"{cell:.10g}" if is_known and column.kind == "number" else column.describe(cell)
            words = f"{column.name} {'=' if is_known else 'is'} {text}"
            rows.append((f"  {words}", f"{values[index]:+z.{decimals}f}"))
        if len(rest := order[len(shown) :]):
            others = counted(len(rest), "other column")
            rows.append((f"  {others}", f"{values[rest].sum():+z.{decimals}f}"))
        rows.append(("This row", f"{expected + values.sum():z.{decimals}f}"))
        return f"Contributions to the {printable(self.scores[score])}\n{tabulate(rows)}"

    def __repr__(self) -> str:
        if len(self._X) == 1:
            return self.describe(0)
        importances = self.importances
        order = np.argsort(-importances, kind="stable")
        rows = [(self.features[index], f"{importances[index]:.4g}") for index in order]
        header = ("Column", f"Mean absolute contribution in {counted(len(self._X), 'row')}")
        return tabulate([header, *rows])


def contributions(model: Any, X: Any) -> Contributions:
    """Each column's part in each raw prediction of a tree, forest, boosting or linear model.

    The raw prediction is `predict` or `predict_proba` for trees and forests. For boosting and
    linear models it is the sum before the link: the log-odds, say, and not the probability.
    """
    if not isinstance(model, TreeModel | LinearModel):
        raise ParameterError(
            "Exact contributions exist for Clearwood's trees, forests, boosting and linear models, "
            f"not for a {type(model).__name__}. explain.permutation_importance takes any model."
        )
    matrix = model.encode(X).copy()
    if isinstance(model, LinearModel):
        values, expected = _of_linear_model(model, matrix)
    elif isinstance(model, BoostedTrees):
        values = shapley_values(model.tree_, matrix, len(model.baseline_), model.n_jobs)
        expected = model.baseline_ + expected_sum(model.tree_, len(model.baseline_))
    else:
        values, expected = _of_averaged_trees(model, matrix)
    outputs, scores = zip(*_scores(model, len(expected)), strict=True)
    if len(expected) == 1 and not scores[0].startswith("probability"):
        values, expected = values[..., 0], expected.item()
    return Contributions(values, expected, scores, model.schema_, matrix, outputs)


def _of_averaged_trees(model: TreeModel, matrix: Floats) -> tuple[Floats, Any]:
    tree, width = model.tree_, model._n_values
    values = shapley_values(tree, matrix, width, model.n_jobs)
    values /= len(tree.roots)
    expected = expected_sum(tree, width) / len(tree.roots)
    if model.n_outputs_ == 1:
        return values, expected
    # An output with fewer classes than another has padding among the trees' values.
    real = np.hstack(model._per_output(np.arange(float(width))[None])).ravel().astype(np.intp)
    return values[..., real], expected[real]


def _of_linear_model(model: LinearModel, matrix: Floats) -> tuple[Floats, Any]:
    """Measured from each number's training mean, and from the mean of a column's categories."""
    expected = model._theta[-1].copy()
    values = np.empty((*matrix.shape, len(expected)))
    for index, effect in enumerate(model.form().inner.effects):
        cells, mean = matrix[:, index], model.design_.means[index]
        if len(effect.by_category):
            usual = effect.by_category.mean(axis=0)
            codes = np.nan_to_num(cells).astype(np.intp)
            known = np.where(codes[:, None] == UNSEEN, 0, effect.by_category[codes]) - usual
        else:
            usual, known = effect.slope * mean, np.outer(cells - mean, effect.slope)
        values[:, index] = np.where(np.isnan(cells)[:, None], effect.in_gap - usual, known)
        expected += usual
    return values, expected


def _scores(model: Any, n_scores: int) -> list[tuple[int, str]]:
    """Each raw score's output and its meaning."""
    if not isinstance(model, Classifier):
        scale = "logarithm of the " * (getattr(model, "_link", None) == "exp")
        return [(i, f"{scale}predicted {name}") for i, name in enumerate(model.target_names_)]
    classes = [
        (output, f"{model.target_names_[output]} = {label}")
        for output, labels in enumerate(model.class_lists)
        for label in labels.tolist()
    ]
    if isinstance(model, LinearModel | BoostedTrees):
        scale = "log-odds" if n_scores == 1 else "score"
    else:
        scale = "probability"
    return [(output, f"{scale} of {words}") for output, words in classes[-n_scores:]]
