"""Short reruns of a model, scored on rows that they did not see."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clearwood.base import TableModel, clone
from clearwood.errors import DivergenceError, ignoring
from clearwood.metrics.inputs import coded, columns, numbers
from clearwood.model_selection import Split, hold_out, k_fold, take_rows, train_test_split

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


def refit(model: Any, X: Any, y: Any, **changes: Any) -> Any:
    """A fitted copy, without callback, and with a fixed seed so that findings can be repeated."""
    settings = settings_of(model)
    quiet = {"callback": None} if "callback" in settings else {}
    seeded = {"random_state": 0} if settings.get("random_state", 0) is None else {}
    copy = clone(model, **quiet, **seeded, **changes)
    validation: dict[str, Any] = {}
    if settings.get("pruning") in ("pre", "reduced_error"):  # Such a tree cannot do without.
        X, validation["X_val"], y, validation["y_val"] = train_test_split(X, y)
    with quietly():
        copy.fit(X) if y is None else copy.fit(X, y, **validation)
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
    """

    loss: Array
    miss: Array
    truth: Array


@dataclass
class Examples:
    """Rows with their targets. With several outputs, only the first is judged."""

    X: Any
    y: Any
    truth: Array
    classes: list[Any] | None

    @classmethod
    def of(cls, X: Any, y: Any, task: str, known: list[Any] | None = None) -> Self:
        """`known` are the classes of other rows, which keep their numbers."""
        target = columns(y, "y")[:, 0]
        if task == "regression":
            return cls(X, y, numbers(target, "y"), None)
        classes, (truth,) = coded(y=target)
        merged = list(dict.fromkeys([*(known or []), *classes]))
        position = {label: code for code, label in enumerate(merged)}
        return cls(X, y, np.array([position[label] for label in classes])[truth], merged)

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Array) -> "Examples":
        X, y = take_rows(self.X, rows), take_rows(self.y, rows)
        return Examples(X, y, self.truth[rows], self.classes)

    def sample(self, size: int, seed: Any) -> "Examples":
        if len(self) <= size:
            return self
        return self.take(np.sort(hold_out(len(self), len(self) - size, seed, self._strata)[0]))

    def folds(self, seed: Any) -> list[Split]:
        if len(self) < 20:  # Too few to spare any. That still shows whether a rate works.
            return [(np.arange(len(self)),) * 2]
        return k_fold(len(self), N_FOLDS, seed, self._strata)

    def errors(self, model: Any) -> Errors:
        """A model that diverged, given as None, has an infinite loss."""
        infinite = np.full(len(self), np.inf)
        if model is None:
            return Errors(infinite, infinite, self.truth)
        with quietly():
            if self.classes is None:
                predicted = columns(model.predict(self.X), "The prediction")[:, 0].astype(float)
                loss = miss = (predicted - self.truth) ** 2
            else:
                loss, miss = self._class_errors(model, self.classes)
        return Errors(loss, miss, self.truth) if loss.max() < 1e300 else self.errors(None)

    @property
    def baseline_loss(self) -> float:
        """The loss of always giving the mean, or the shares of the classes."""
        if self.classes is None:
            return float(self.truth.var())
        return float(1 - np.sum((np.bincount(self.truth) / len(self)) ** 2))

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
        has_shares = hasattr(model, "predict_proba") and hasattr(model, "classes_")
        shares = model.predict_proba(self.X) if has_shares else None
        if not isinstance(shares, np.ndarray) or shares.ndim != 2:
            return 2 * miss, miss
        is_truth = codes(model.classes_) == self.truth[:, None]
        return np.sum(shares * (shares - 2 * is_truth), axis=1) + 1, miss


class Trial:
    """A rerun on the training part of each split. Its errors are pooled over the splits.

    is_wild: whether its loss rose on the way.
    """

    def __init__(self, model: Any, rows: Examples, splits: list[Split], **changes: Any) -> None:
        self.changes = changes
        seen, unseen = [], []
        for train, test in splits:
            part = rows.take(train)
            try:
                fitted = refit(model, part.X, part.y, **changes)
            except DivergenceError:
                fitted = None
            self.is_wild = fitted is None or first_rise(history_of(fitted)) is not None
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
