"""The target of the training rows, as numbers that can be averaged."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from clearwood._types import Floats
from clearwood.splitting import Splitter

if TYPE_CHECKING:
    from clearwood.base import Rows

MOST_CLASSES = 10  # With more, a statistic for each would be too many columns.


class Target(NamedTuple):
    """values: (n_rows, len(names)): each output of a regression, or for each class 1 in its rows.

    Of two classes, only the second has a column. weight: (n_rows,), with a mean of 1.
    """

    values: Floats
    names: tuple[str, ...]
    are_classes: bool
    is_one_choice: bool  # Whether the columns are the classes of a single output.
    weight: Floats
    splitter: Splitter

    @classmethod
    def of(cls, model: Any, rows: "Rows") -> Self:
        outputs, names = rows.y.reshape(len(rows.y), -1), list(model.target_names_)
        weight = rows.weight / rows.weight.mean()
        if model.task != "classification":
            values = np.ascontiguousarray(outputs, dtype=np.float64)
            return cls(values, tuple(names), False, False, weight, rows.splitter)
        columns = {
            f"{name} = {label}": codes == code
            for name, labels, codes in zip(names, model.class_lists, outputs.T, strict=True)
            for code, label in enumerate(labels.tolist())
            if (code, len(labels)) != (0, 2)
        }
        values = np.column_stack(list(columns.values())).astype(np.float64)
        return cls(values, tuple(columns), True, len(names) == 1, weight, rows.splitter)

    def commonest(self) -> Self:
        """Without the rarer classes, if there are many."""
        if not self.are_classes or len(self.names) <= MOST_CLASSES:
            return self
        top = np.sort(np.argsort(-self.values.sum(axis=0), kind="stable")[:MOST_CLASSES])
        return self._replace(values=self.values[:, top], names=tuple(self.names[i] for i in top))
