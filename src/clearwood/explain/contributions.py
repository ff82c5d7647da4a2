"""How much each column moved each prediction: exact Shapley (SHAP) values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood._form_checks import FormError, check_form
from clearwood._text import counted, printable, tabulate
from clearwood._types import Floats
from clearwood.base import TableModel
from clearwood.errors import ParameterError
from clearwood.explain.cells import Cells
from clearwood.explain.parts import Additive, additive_part, parts_of
from clearwood.table.schema import Schema

# What a classifier's raw score is, by the link that it goes into.
_SCALES = {"identity": "probability", "sigmoid": "log-odds"}


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """`expected_value + values.sum(axis=1)` is the model's raw prediction for each row.

    values: (n_rows, n_columns), or (n_rows, n_columns, n_scores) where it has several scores.
        An input column's includes those of the columns that are derived from it.
    expected_value: a number, or (n_scores,).
    scores: what each raw score is, in words, such as "log-odds of yes".
    """

    values: Floats
    expected_value: Any
    scores: tuple[str, ...]
    _cells: Cells
    _by_feature: Floats  # (n_rows, n_features, n_scores), with the derived columns apart.
    _outputs: tuple[int, ...]  # For each score, the output that it belongs to.
    _subjects: tuple[str, ...]  # For each score, what it speaks for: "price", or "churn = yes".
    _classes: dict[Any, str]  # For each class of a lone output, what its score would be called.

    @property
    def features(self) -> list[str]:
        return self._cells.schema.names

    @property
    def raw_prediction(self) -> Floats:
        return self.expected_value + self.values.sum(axis=1)

    @property
    def importances(self) -> Floats:
        """Each column's mean absolute contribution, over the rows and scores: (n_features,)."""
        return np.abs(np.atleast_3d(self.values)).mean(axis=2).sum(axis=0) / max(
            len(self._cells), 1
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)

    def describe(self, row: int, most: int = 15, *, positive: Any = None) -> str:
        """One row's `most` largest contributions, as a table.

        It is for the class `positive`. Without one, it is for the class that wins, or for the
        second of two where they share one score.
        """
        check_number("row", row, at_least=0, below=len(self._cells), whole=True)
        check_number("most", most, at_least=1, whole=True)
        values, expected = np.atleast_3d(self.values)[row], np.atleast_1d(self.expected_value)
        if positive is not None:
            if positive not in self._classes:
                known = list(self._classes)
                raise ParameterError(f"positive is {positive!r}, but the classes are {known}.")
            title = self._classes[positive]
            if title in self.scores:
                return self._table(row, self.scores.index(title), title, most)
            return self._table(row, 0, title, most, against=True)
        raw, tables = (expected + values.sum(axis=0)).round(12), []
        for output in dict.fromkeys(self._outputs):
            score = int(np.where(np.equal(self._outputs, output), raw, -np.inf).argmax())
            tables.append(self._table(row, score, self.scores[score], most))
        return "\n\n".join(tables)

    def _table(self, row: int, score: int, title: str, most: int, against: bool = False) -> str:
        """`against` turns the one score of two classes into that of the first."""
        values = np.atleast_3d(self.values)[row, :, score]
        expected, own = np.atleast_1d(self.expected_value)[score], values
        if against:
            values, expected = -values, title.startswith("probability") - expected
        # One number of decimals for all, so that the figures line up and can be added by eye.
        largest = max(np.abs(values).max(), 1e-6 * abs(expected)) or 1
        decimals = max(0, 3 - int(np.floor(np.log10(largest))))
        order = np.argsort(-np.abs(values), kind="stable")
        shown = [index for index in order[:most] if values[index]]
        rows = [("Expected value", f"{expected:z.{decimals}f}")]
        for index in shown:
            sign, subject = np.sign(own[[index]]), np.array([self._subjects[score]], object)
            push = self._by_feature[[row], :, score] * sign
            (words,) = self._cells.words(index, np.array([row]), push, subject, sign)
            if not words.startswith(name := self.features[index]):
                words = f"{name}, above all {words}"
            rows.append((f"  {words}", f"{values[index]:+z.{decimals}f}"))
        if len(rest := order[len(shown) :]):
            others = counted(len(rest), "other column")
            rows.append((f"  {others}", f"{values[rest].sum():+z.{decimals}f}"))
        rows.append(("This row", f"{expected + values.sum():z.{decimals}f}"))
        return f"Contributions to the {printable(title)}\n{tabulate(rows)}"

    def __repr__(self) -> str:
        if len(self._cells) == 1:
            return self.describe(0)
        importances = self.importances
        order = np.argsort(-importances, kind="stable")
        rows = [(self.features[index], f"{importances[index]:.4g}") for index in order]
        header = ("Column", f"Mean absolute contribution in {counted(len(self._cells), 'row')}")
        return tabulate([header, *rows])


def contributions(model: Any, X: Any) -> Contributions:
    """Each column's part in each raw prediction of a model that has a form.

    The raw prediction is `predict` or `predict_proba` for trees and forests. For boosting, linear
    and additive models it is the sum before the link: the log-odds, say, and not the probability.
    """
    additive = additive_form(model)
    cells = Cells.of(model, X)
    by_feature, expected = parts_of(additive.form, cells.matrix, getattr(model, "n_jobs", None))
    positions, outputs, subjects, scores = zip(*_scores(model, additive), strict=True)
    titles = {}
    if model.task == "classification" and model.n_outputs_ == 1:
        titles = dict(zip(model.classes_.tolist(), scores, strict=True))
    if len(expected) == 1:  # Of two classes, it is the second's.
        outputs, subjects, scores = outputs[-1:], subjects[-1:], scores[-1:]
    elif len(positions) < len(expected):
        by_feature, expected = by_feature[..., positions], expected[list(positions)]
    values = by_column(model.schema_, by_feature)
    mean: Floats | float = expected
    if len(scores) == 1 and not scores[0].startswith("probability"):
        values, mean = values[..., 0], expected.item()
    return Contributions(values, mean, scores, cells, by_feature, outputs, subjects, titles)


def additive_form(model: Any) -> Additive:
    """The part of a model's form in which its columns add up."""
    form = None
    if isinstance(model, TableModel):
        model.check_fitted()
        form = model.form()
    if form is None:
        raise ParameterError(
            "Exact contributions exist for Clearwood's trees, forests, boosting, linear and "
            f"additive models, not for a {getattr(model, 'name', type(model).__name__)}. "
            "explain.permutation_importance and explain.effects take any model."
        )
    try:
        check_form(form, model.schema_.features)
    except FormError as error:
        raise ParameterError(f"The form of this {model.name} is not sound: {error}.") from None
    return additive_part(form)


def by_column(schema: Schema, by_feature: Floats) -> Floats:
    """Figures for each feature, on the second axis, summed for each input column."""
    if not schema.derived:
        return by_feature
    sums = by_feature[:, : len(schema.columns)].copy()
    for feature in range(len(schema.columns), len(schema.features)):
        sums[:, schema.sources[feature]] += by_feature[:, feature]
    return sums


def _scores(model: Any, additive: Additive) -> list[tuple[int, int, str, str]]:
    """For each target or class: its score's position, its output, itself, and the meaning."""
    before = ", before calibration" * additive.is_adjusted
    if model.task == "regression":
        scale = "logarithm of the " * (additive.link == "exp")
        names = enumerate(model.target_names_)
        return [
            (output, output, name, f"{scale}predicted {name}{before}") for output, name in names
        ]
    # An output with fewer classes than another has padding among the scores.
    scale, width = _SCALES.get(additive.link, "score"), additive.form.n_scores // model.n_outputs_
    return [
        (output * width + code, output, f"{name} = {label}", f"{scale} of {name} = {label}{before}")
        for output, name in enumerate(model.target_names_)
        for code, label in enumerate(model.class_lists[output].tolist())
    ]
