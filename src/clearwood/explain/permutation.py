"""Permutation importance (Breiman 2001): how much worse a model does when a column is shuffled."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number, random_generator
from clearwood._text import tabulate
from clearwood.errors import DataError, ParameterError
from clearwood.explain.inputs import Inputs
from clearwood.explain.linear_shuffles import LinearShuffles
from clearwood.explain.parts import features_read
from clearwood.metrics.registry import Metric, metric_for
from clearwood.model_selection import METRICS, count_rows, task_of


@dataclass(frozen=True, eq=False, repr=False)
class Importances:
    """importances: (n_features, n_repeats), by how much each shuffle made `score` worse."""

    features: list[str]
    importances: NDArray[np.float64]
    metric: str
    score: float

    @property
    def importances_mean(self) -> NDArray[np.float64]:
        return self.importances.mean(axis=1)

    @property
    def importances_std(self) -> NDArray[np.float64]:
        return self.importances.std(axis=1)

    def __repr__(self) -> str:
        mean, spread = self.importances_mean, self.importances_std
        rows = [
            (self.features[index], f"{mean[index]:z.4f}", f"± {spread[index]:.4f}")
            for index in np.argsort(-mean, kind="stable")
        ]
        table = tabulate([("Column", "Worse by", ""), *rows])
        return f"{self.metric} is {self.score:.4f}. With one column shuffled:\n{table}"


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 5,
    metric: str | Callable[..., float] | None = None,
    sample_weight: Any = None,
    seed: Any = 0,
    positive: Any = None,
    columns: Iterable[Any] | None = None,
) -> Importances:
    """Shuffle each column in turn, and score anything that has `predict`. Pass unseen rows.

    metric: a name such as "roc_auc", or a function of (y_true, y_pred), which may be an error, too.
        By default it is accuracy or R². One that needs probabilities gets them.
    positive: the class of interest, for a metric that has one. columns: to shuffle only these.
    """
    check_number("n_repeats", n_repeats, at_least=1, whole=True)
    task = task_of(model, y)
    if metric is None and task == "clustering":
        raise ParameterError("To score a clustering, pass metric=metrics.adjusted_rand_index.")
    n_rows = count_rows(X, y)
    if n_rows < 2:
        raise DataError(f"Shuffling needs two rows or more, but X has {n_rows}.")
    inputs, measure = Inputs(model, X), metric_for(metric or METRICS[task], task, model)

    linear = None
    if not hasattr(measure, "function"):  # A user's function gets the labels as they were given.
        linear = LinearShuffles.of(model, X, y, sample_weight, positive)

    def scored(features: list[int], order: NDArray[np.intp]) -> float:
        if linear is not None:
            return measure(linear.answers(features, order))
        with inputs.changed(features, inputs, order) as shuffled:
            return measure.of(model, shuffled, y, sample_weight, positive=positive)

    score = scored([0], np.arange(n_rows))
    perfect = None
    if callable(metric) and not isinstance(metric, Metric) and not measure.needs_probabilities:
        perfect = metric(y, y, **{} if sample_weight is None else {"sample_weight": sample_weight})

    def worse_by(after: float) -> float:
        # A user's function may point either way, so worse is further from a perfect prediction.
        if perfect is None:
            return measure.sign * (score - after)
        return abs(after - perfect) - abs(score - perfect)

    positions = inputs.positions(columns)
    groups = [inputs.features_of(column) for column in positions]
    read = features_read(model, len(inputs.names))
    generator, importances = random_generator(seed), np.zeros((len(groups), n_repeats))
    for repeat in range(n_repeats):
        order = generator.permutation(n_rows)
        for place, features in enumerate(groups):
            if read[features].any():
                importances[place, repeat] = worse_by(scored(features, order))
    names = [inputs.names[column] for column in positions]
    return Importances(names, importances, measure.name, float(score))
