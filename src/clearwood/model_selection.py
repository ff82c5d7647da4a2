"""Holding rows back, so that a model is scored on rows that it never saw."""

import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_choice, check_number
from clearwood.base import clone
from clearwood.errors import DataError, ParameterError
from clearwood.metrics import accuracy, r2_score
from clearwood.metrics.inputs import columns, groups
from clearwood.metrics.registry import metric_for
from clearwood.splitting import Split, Splitter
from clearwood.table.cells import cells_of

__all__ = ["Splitter", "cross_validate", "hold_out", "k_fold", "train_test_split"]

METRICS = {"classification": accuracy, "regression": r2_score}


def k_fold(n_rows: int, n_folds: int = 5, seed: Any = 0, stratify: Any = None) -> list[Split]:
    """A (train, test) pair of sorted row numbers for each fold. Each row is tested once.

    With labels in `stratify`, each class is spread evenly. A class with fewer rows than there are
    folds is absent from some test parts.
    """
    check_number("n_folds", n_folds, at_least=2, whole=True)
    if n_folds > n_rows:
        raise DataError(f"{n_rows} row(s) cannot fill {n_folds} folds. Use fewer folds.")
    return Splitter(n_rows).folds(n_folds, seed, _classes(stratify, n_rows))


def hold_out(n_rows: int, test_size: float = 0.25, seed: Any = 0, stratify: Any = None) -> Split:
    """Shuffled row numbers to train on and to test on. `test_size` is a share or a count.

    With labels in `stratify`, each class has its share of both parts. Rounding never takes a
    class's last row from the training part, unless that part is too small to hold every class.
    """
    if isinstance(test_size, Integral):
        check_number("test_size", test_size, at_least=1, whole=True)
        n_test = int(test_size)
    else:
        check_number("test_size", test_size, above=0, below=1)
        n_test = math.ceil(round(test_size * n_rows, 9))
    if not 0 < n_test < n_rows:
        raise DataError(
            f"test_size={test_size} leaves none of the {n_rows} row(s) to train on. Lower it."
        )
    return Splitter(n_rows).hold_out(n_test / n_rows, seed, _classes(stratify, n_rows))


def train_test_split(
    *tables: Any, test_size: float = 0.25, seed: Any = 0, stratify: Any = None
) -> list[Any]:
    """`X_train, X_test, y_train, y_test = train_test_split(X, y)`. Each keeps its type."""
    train, test = hold_out(count_rows(*tables), test_size, seed, stratify)
    return [take_rows(table, rows) for table in tables for rows in (train, test)]


@dataclass(frozen=True)
class CrossValidation:
    """Each fold's score, and the model that earned it."""

    metric: str
    scores: NDArray[np.float64]
    models: list[Any]

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        return float(self.scores.std())

    def __repr__(self) -> str:
        each = ", ".join(f"{score:.4f}" for score in self.scores)
        return f"{self.metric} {self.mean:.4f} ± {self.std:.4f} (folds: {each})"


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    cv: int | Iterable[Split] = 5,
    *,
    metric: str | Callable[..., float] | None = None,
    task: str | None = None,
    sample_weight: Any = None,
    seed: Any = 0,
) -> CrossValidation:
    """Fit a copy of anything with `fit` and `predict` on each training part, and score it.

    cv: a number of shuffled folds, stratified for classes, or (train, test) pairs of row numbers.
    metric: a name such as "roc_auc", or a function of (y_true, y_pred); by default accuracy or R².
        A function gets probabilities if its second argument is named for them, as `y_score` is.
    """
    guess = task_of(model, y, task)
    if metric is None and guess == "clustering":
        raise ParameterError("To score a clustering, pass metric=metrics.adjusted_rand_index.")
    n_rows = count_rows(X, y, *([] if sample_weight is None else [sample_weight]))
    if not isinstance(cv, Iterable):
        cv = k_fold(n_rows, cv, seed, strata(y, guess))

    def weights(rows: Any) -> dict[str, Any]:
        return {} if sample_weight is None else {"sample_weight": take_rows(sample_weight, rows)}

    models, scores, scorer = [], [], None
    for train, test in cv:
        models.append(clone(model))
        models[-1].fit(take_rows(X, train), take_rows(y, train), **weights(train))
        X_test, y_test = take_rows(X, test), take_rows(y, test)
        if scorer is None:
            found = task_of(models[-1], y, task, models[-1].predict(X_test))
            scorer = metric_for(metric or METRICS[found], found, model)
        scores.append(scorer.of(models[-1], X_test, y_test, **weights(test)))
    if scorer is None:
        raise ParameterError("cv holds no (train, test) pair. Pass some, or a number of folds.")
    return CrossValidation(scorer.name, np.array(scores), models)


def task_of(model: Any, y: Any, task: str | None = None, predicted: Any = None) -> str:
    """`task` if given, else what the model says of itself, else what the target looks like.

    A few whole numbers look like classes, unless what the model `predicted` lies between them.
    """
    if task is not None:
        check_choice("task", task, (*METRICS, "clustering"))
        return task
    declared = declared_task(model)
    if y is None and getattr(model, "task", None) is None:
        return "clustering"
    if declared is not None:
        return declared
    target = cells_of(columns(y, "y")[:, 0], "y")
    if target.kind == "category":
        return "classification"
    values = np.unique(target.values)
    if predicted is not None:
        values = np.union1d(values, cells_of(columns(predicted, "y_pred")[:, 0], "y_pred").values)
    return (
        "classification" if len(values) <= 20 and (values == values.round()).all() else "regression"
    )


def declared_task(model: Any) -> str | None:
    """What a model says of its task, if anything."""
    if getattr(model, "task", None) in (*METRICS, "clustering"):
        return str(model.task)
    # scikit-learn's estimators say it by the mixins they inherit, and its pipelines by their tags.
    ancestors = {kind.__name__ for kind in type(model).__mro__}
    is_tagged = {"Pipeline", "BaseSearchCV"} & ancestors and hasattr(model, "__sklearn_tags__")
    kind = model.__sklearn_tags__().estimator_type if is_tagged else None
    if "ClusterMixin" in ancestors or kind == "clusterer":
        return "clustering"
    if "RegressorMixin" in ancestors or kind == "regressor":
        return "regression"
    has_classes = hasattr(model, "classes_") or hasattr(model, "predict_proba")
    is_classifier = "ClassifierMixin" in ancestors or kind == "classifier" or has_classes
    return "classification" if is_classifier else None


def weight_argument(estimator: Any) -> str:
    """The name under which an estimator's `fit` takes weights. A pipeline's is its last step's."""
    prefix, last = "", estimator
    while isinstance(getattr(last, "steps", None), list):
        step, last = last.steps[-1]
        prefix += f"{step}__"
    parameters = inspect.signature(last.fit).parameters.values()
    if not any(
        each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters
    ):
        raise ParameterError(
            f"The fit of {type(last).__name__} takes no sample_weight. Leave the weights out, or "
            "use another model."
        )
    return f"{prefix}sample_weight"


def strata(y: Any, task: str) -> Any:
    """What to stratify by: the (first) column of classes, if there is one."""
    return columns(y, "y")[:, 0] if task == "classification" else None


def count_rows(*tables: Any) -> int:
    """The length that the tables and columns share."""
    try:
        lengths = [table.shape[0] if hasattr(table, "shape") else len(table) for table in tables]
    except (TypeError, IndexError):
        raise DataError("Each argument must be a table or a column, with a row each.") from None
    if len(set(lengths)) != 1:
        raise DataError(f"The arguments must be equally long, but have {lengths} rows.")
    return int(lengths[0])


def take_rows(table: Any, rows: Any) -> Any:
    """The rows at some positions of an array, list, frame or column, in the same container."""
    if isinstance(table, list | tuple | range):
        return [table[row] for row in rows]
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    if hasattr(table, "take") and not isinstance(table, np.ndarray):  # Arrow, or a Table
        return table.take(rows)
    return table[rows]


def _classes(stratify: Any, n_rows: int) -> NDArray[np.intp]:
    if stratify is None:
        return np.zeros(n_rows, np.intp)
    classes = groups(stratify, "stratify")
    if len(classes) != n_rows:
        raise DataError(f"There are {n_rows} rows, but stratify has {len(classes)} labels.")
    return classes
