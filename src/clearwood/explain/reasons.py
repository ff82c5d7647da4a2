"""For each row, the few columns and values that push its prediction most."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood._text import tabulate
from clearwood._threads import blocks
from clearwood._types import Floats, Indices
from clearwood.errors import ParameterError
from clearwood.explain.cells import Cells
from clearwood.explain.contributions import additive_form, by_column
from clearwood.explain.parts import parts_of

_VALUES_AT_ONCE = 2**22  # Contributions are worked out for so many cells and scores at a time.
_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Reasons:
    """Each array is (n_rows, n), the strongest reason first. `reasons[row]` lists a row's texts.

    texts: such as "age = 73"; empty where no further column pushes that way.
    columns: the name of the input column. contributions: as `explain.contributions` gives them,
    but for the class of interest.
    """

    texts: NDArray[np.object_]
    columns: NDArray[np.object_]
    contributions: Floats

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, row: int) -> list[str]:
        return [text for text in self.texts[row] if text]

    def __repr__(self) -> str:
        header = ["Row", *(f"reason_{place + 1}" for place in range(self.texts.shape[1]))]
        rows = [(str(row), *texts) for row, texts in enumerate(self.texts[:_ROWS_SHOWN])]
        rest = f"\nAnd {len(self) - len(rows):,} more rows." * (len(self) > len(rows))
        return tabulate([header, *rows]) + rest


def reasons(model: Any, X: Any, n: int = 3, *, positive: Any = None) -> Reasons:
    """The `n` largest contributions towards the class of interest, or away from the mean.

    positive: by default the model's `positive_`, the rarer of two classes. With more classes and
        none of interest, a row's reasons are those for its likeliest class.
    """
    check_number("n", n, at_least=1, at_most=1000, whole=True)
    form = additive_form(model).form
    if model.n_outputs_ != 1:
        raise ParameterError("Reasons need a model of one target. Use explain.contributions.")
    cells = Cells.of(model, X)
    schema, matrix = cells.schema, cells.matrix
    wanted = _class_of_interest(model, positive)
    texts, columns = (np.full((len(matrix), n), "", object) for _ in range(2))
    sizes, names = np.zeros((len(matrix), n)), np.array(schema.names, object)
    n_found = min(n, len(names))
    for rows in blocks(len(matrix), max(16, _VALUES_AT_ONCE // matrix.shape[1] // form.n_scores)):
        values, expected = parts_of(form, matrix[rows], getattr(model, "n_jobs", None))
        if model.task == "regression":
            sign = np.where(values.sum(axis=(1, 2)) < 0, -1.0, 1.0)
            push, about = values[..., 0] * sign[:, None], np.repeat(model.target_names_, len(sign))
        else:
            push, codes = _towards_class(values, expected, wanted)
            classes = [f"{model.target_names_[0]} = {label}" for label in model.classes_.tolist()]
            sign, about = np.ones(len(push)), np.array(classes, object)[codes]
        by_source = by_column(schema, push)
        order = np.argsort(-by_source, axis=1, kind="stable")[:, :n_found]
        found = np.take_along_axis(by_source, order, axis=1)
        pushes = found > 1e-12 * np.abs(by_source).max(axis=1, keepdims=True)
        sizes[rows, :n_found] = np.where(pushes, found * sign[:, None], 0)
        columns[rows, :n_found] = np.where(pushes, names[order], "")
        for column in np.unique(order[pushes]):
            row, place = np.nonzero(pushes & (order == column))
            given = rows.start + row
            texts[given, place] = cells.words(column, given, push[row], about[row], sign[row])
    return Reasons(texts, columns, sizes)


def _class_of_interest(model: Any, positive: Any) -> int | None:
    """Its position among the classes."""
    if model.task == "regression":
        if positive is not None:
            raise ParameterError("positive names a class, but this model predicts a quantity.")
        return None
    classes = model.classes_.tolist()
    positive = model.positive_ if positive is None else positive
    if positive is not None and positive not in classes:
        raise ParameterError(f"positive is {positive!r}, but the classes are {classes}.")
    return None if positive is None else classes.index(positive)


def _towards_class(values: Floats, expected: Floats, wanted: int | None) -> tuple[Floats, Indices]:
    """Each feature's push, (n_rows, n_features), and the class that it is towards."""
    if wanted is None and len(expected) <= 2:  # A model of format 1 does not know the rarer class.
        wanted = int(expected[0] < 0) if len(expected) == 1 else int(expected.argmin())
    likeliest = (expected + values.sum(axis=1)).argmax(axis=1)
    codes = likeliest if wanted is None else np.full(len(values), wanted)
    if len(expected) == 1:  # It is the second class's score, and speaks against the first.
        return values[..., 0] * (1 if wanted else -1), codes
    return values[np.arange(len(values)), :, codes], codes
