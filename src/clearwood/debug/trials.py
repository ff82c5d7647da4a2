"""Short reruns of a model, scored on rows that they did not see."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clearwood.base import TableModel, clone
from clearwood.errors import DivergenceError, ignoring
from clearwood.metrics.answers import answers_of, probabilities_of
from clearwood.metrics.inputs import coded, columns, numbers
from clearwood.metrics.registry import Metric, baseline_answers, no_probabilities
from clearwood.model_selection import take_rows
from clearwood.splitting import Split, Splitter

Array = NDArray[Any]

N_FOLDS = 4


def settings_of(model: Any) -> dict[str, Any]:
    return model.get_params(deep=False) if hasattr(model, "get_params") else {}


def settings_in_effect(model: Any) -> dict[str, Any]:
    """With the values that a fitted booster chose for its "auto" settings."""
    return settings_of(model) | (
        getattr(model, "settings_", {}) if isinstance(model, TableModel) else {}
    )


@contextmanager
def quietly() -> Iterator[None]:
    """Reruns are meant to go wrong, and the findings say what matters."""
    with ignoring(), np.errstate(all="ignore"):
        yield


def refit(
    model: Any,
    X: Any,
    y: Any,
    weight: Array | None = None,
    splitter: Splitter | None = None,
    /,
    **changes: Any,
) -> Any:
    """A fitted copy, without callback, and with a fixed seed so that findings can be repeated."""
    settings = settings_of(model)
    quiet = {"callback": None} if "callback" in settings else {}
    seeded = {"random_state": 0} if settings.get("random_state", 0) is None else {}
    copy = clone(model, **quiet, **seeded, **changes)
    options: dict[str, Any] = {}
    if settings.get("pruning") in ("pre", "reduced_error"):  # Such a tree cannot do without.
        splitter = splitter or Splitter(len(y))
        train, test = splitter.hold_out(0.25)
        options = {"X_val": take_rows(X, test), "y_val": take_rows(y, test)}
        X, y, splitter = take_rows(X, train), take_rows(y, train), splitter.take(train)
        weight = None if weight is None else weight[train]
    if weight is not None:
        options["sample_weight"] = weight
    if splitter is not None and "splitter" in inspect.signature(copy.fit).parameters:
        options["splitter"] = splitter
    with quietly():
        copy.fit(X) if y is None else copy.fit(X, y, **options)
    return copy


def history_of(model: Any) -> Array:
    """The losses of a model or a `DivergenceError`; the inertias of a clustering."""
    losses = getattr(model, "loss_history_", getattr(model, "loss_history", None))
    return np.array(getattr(model, "inertia_history_", []) if losses is None else losses, float)


def first_rise(history: Array, tolerance: float = 0.01) -> int | None:
    """The first iteration, counted from 1, whose loss is clearly above the one before."""
    rises = ~(history[1:] <= history[:-1] + tolerance * np.abs(history[:-1]))
    return int(rises.argmax()) + 2 if rises.any() else None


class Errors(NamedTuple):
    """For each row: its `loss`, whether or by how much it was missed, and its `truth`.

    For numbers, loss and miss are both the squared error. For classes, the loss is that of the
    probabilities (Brier's score, which stays finite), the miss is 0 or 1, the truth a class number.

    cost, plain: what the row costs the model, and what it costs the baseline, under the metric that
    judges. Without a metric, both are misses.
    """

    loss: Array
    miss: Array
    truth: Array
    cost: Array
    plain: Array


@dataclass
class Examples:
    """Rows with their targets. With several outputs, only the first is judged.

    metric: None for accuracy or R², with every row weighing the same.
    """

    X: Any
    y: Any
    truth: Array
    classes: list[Any] | None
    splitter: Splitter
    weight: Array | None = None
    metric: Metric | None = None
    positive: Any = None

    @classmethod
    def of(cls, X: Any, y: Any, task: str, known: list[Any] | None = None) -> Self:
        """`known` are the classes of other rows, which keep their numbers."""
        target = columns(y, "y")[:, 0]
        if task == "regression":
            return cls(X, y, numbers(target, "y"), None, Splitter(len(target)))
        classes, (truth,) = coded(y=target)
        merged = list(dict.fromkeys([*(known or []), *classes]))
        position = {label: code for code, label in enumerate(merged)}
        truth = np.array([position[label] for label in classes])[truth]
        return cls(X, y, truth, merged, Splitter(len(target)))

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Array) -> "Examples":
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=take_rows(self.y, rows),
            truth=self.truth[rows],
            splitter=self.splitter.take(rows),
            weight=None if self.weight is None else self.weight[rows],
        )

    def sample(self, size: int, seed: Any) -> "Examples":
        """At most so many of the rows, from all groups and times."""
        if len(self) <= size:
            return self
        kept, _ = Splitter(len(self)).hold_out(1 - size / len(self), seed, self._strata)
        return self.take(np.sort(kept))

    def folds(self, seed: Any) -> list[Split]:
        if len(self) < 20:  # Too few to spare any. That still shows whether a rate works.
            return [(np.arange(len(self)),) * 2]
        return self.splitter.folds(N_FOLDS, seed, self._strata)

    def fit(self, model: Any, **changes: Any) -> Any:
        return refit(model, self.X, self.y, self.weight, self.splitter, **changes)

    def errors(self, model: Any) -> Errors:
        """A model that diverged, given as None, has an infinite loss."""
        infinite = np.full(len(self), np.inf)
        if model is None:
            return Errors(infinite, infinite, self.truth, infinite, self._plain_misses)
        with quietly():
            if self.classes is None:
                predicted = columns(model.predict(self.X), "The prediction")[:, 0].astype(float)
                loss = miss = (predicted - self.truth) ** 2
            else:
                loss, miss = self._class_errors(model, self.classes)
            if not loss.max() < 1e300:
                return self.errors(None)
            costs = self._costs(model, self.metric) if self.metric else (miss, self._plain_misses)
        share = 1 if self.weight is None else self.weight / self.weight.mean()
        return Errors(loss * share, miss, self.truth, *costs)

    @property
    def baseline_loss(self) -> float:
        """The loss of always giving the mean, or the shares of the classes."""
        if self.classes is None:
            mean = np.average(self.truth, weights=self.weight)
            return float(np.average((self.truth - mean) ** 2, weights=self.weight))
        totals = np.bincount(self.truth, self.weight)
        return float(1 - np.sum((totals / totals.sum()) ** 2))

    @property
    def _plain_misses(self) -> Array:
        """The misses of always giving the mean, or the commonest class."""
        if self.classes is None:
            return (self.truth - self.truth.mean()) ** 2
        return 1.0 * (self.truth != np.bincount(self.truth).argmax())

    def _costs(self, model: Any, metric: Metric) -> tuple[Array, Array]:
        """Tukey's pseudo-values: a figure for each row, whose mean is the metric as a loss.

        They let a metric such as the AUC, which is no mean over rows, be compared as if it were.
        """
        answers = answers_of(model, self.X, self.y, self.weight, self.positive, task=metric.task)
        if metric.needs_probabilities and answers.probabilities is None:
            raise no_probabilities(metric, model)
        plain = baseline_answers(answers, answers.truth, self.weight, metric)
        ours, theirs = (
            value + len(self) * influence
            for value, influence in map(metric.estimate, (answers, plain))
        )
        return (1 - ours, 1 - theirs) if metric.higher_is_better else (ours, theirs)

    @property
    def _strata(self) -> Array | None:
        return None if self.classes is None else self.truth

    def _class_errors(self, model: Any, classes: list[Any]) -> tuple[Array, Array]:
        position = {label: code for code, label in enumerate(classes)}

        def codes(labels: Any) -> Array:
            return np.array(
                [position.get(label, -1) for label in columns(labels, "y")[:, 0].tolist()]
            )

        miss = 1.0 * (codes(model.predict(self.X)) != self.truth)
        has_one_output = hasattr(model, "classes_") and getattr(model, "n_outputs_", 1) == 1
        shares = probabilities_of(model, self.X) if has_one_output else None
        if shares is None or shares.ndim != 2:
            return 2 * miss, miss
        is_truth = codes(model.classes_) == self.truth[:, None]
        return np.sum(shares * (shares - 2 * is_truth), axis=1) + 1, miss


class Trial:
    """A rerun on the training part of each split. Its errors are pooled over the splits.

    history: the last rerun's losses. is_wild: whether they rose on the way.
    """

    def __init__(self, model: Any, rows: Examples, splits: list[Split], **changes: Any) -> None:
        self.changes = changes
        seen, unseen = [], []
        for train, test in splits:
            part = rows.take(train)
            try:
                fitted = part.fit(model, **changes)
            except DivergenceError:
                fitted = None
            self.history = history_of(fitted)
            self.is_wild = fitted is None or first_rise(self.history) is not None
            seen.append(part.errors(fitted))
            unseen.append(rows.take(test).errors(fitted))
        self.seen = Errors(*map(np.concatenate, zip(*seen, strict=True)))
        self.unseen = Errors(*map(np.concatenate, zip(*unseen, strict=True)))
        self.is_wild |= not np.isfinite(self.seen.loss).all()


def is_clearly_lower(errors: Array, than: Array, by: float = 0.0, z: float = 2.0) -> bool:
    """Whether the mean falls by more than `by`, and by more than `z` standard errors."""
    if not np.isfinite(errors).all() or not np.isfinite(than).all():
        return bool(np.isfinite(errors).all())
    gain = than - errors
    size = np.abs(gain).max() or 1  # The errors of a run that blew up overflow when squared.
    return bool(gain.mean() > max(by, z * size * (gain / size).std() / np.sqrt(len(gain))))
