"""Split conformal prediction intervals, scaled by each row's difficulty (Lei et al. 2018, 5.2).

1. Some rows are set aside for calibration. Nothing is learnt from them until step 4.
2. The model learns the others, and a booster learns the size of its out-of-fold errors.
3. Those errors, divided by that difficulty, give the shape: how far to reach below and above.
4. The shape is stretched until it covers the ⌈(n + 1) level⌉ nearest of the n calibration rows.

A new row that is drawn like those is then covered with a probability of at least `level`, however
poor the models are. That holds on average over rows, and not for every kind of row.
"""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from clearwood._archive import checked_array
from clearwood._checks import check_number
from clearwood._text import counted
from clearwood._types import Floats
from clearwood.base import Regressor
from clearwood.errors import DataError, DataWarning
from clearwood.forms import Form, Link, Sum
from clearwood.models.wrappers.difficulty import Difficulty
from clearwood.models.wrappers.examples import Examples
from clearwood.models.wrappers.wrapper import OutOfFold, Wrapper, finite, predictions_of
from clearwood.splitting import Split, Splitter
from clearwood.table.schema import Column
from clearwood.table.targets import numeric_targets

CALIBRATION_FRACTION = 0.2
_N_FOLDS = 4
_LEAST_SIDE = 0.05  # Of an interval's width, the least that lies on either side of the prediction.
_PILE = 0.02  # If this share of the targets has the lowest or highest value, the scale ends there.
_NO_LIMITS = (-math.inf, math.inf)


@dataclass(repr=False, eq=False)
class IntervalRegressor(Wrapper, Regressor):
    """A regressor with `predict_interval`, whose bounds hold the target for `level` of new rows.

    calibration_fraction: the share of the rows that set the width, and that the model never learns.
        It is raised where the level needs more rows.

    A bound stops at 0 if no target was negative, and at the end of a scale such as 1 to 5.
    """

    model: Any
    level: float = 0.9
    _: KW_ONLY
    calibration_fraction: float = CALIBRATION_FRACTION
    random_state: Any = 0

    def fit_examples(self, examples: Examples) -> OutOfFold:
        learnt, set_aside = calibration_split(
            examples.splitter, examples.weight, self.level, self.calibration_fraction,
            self.random_state,
        )  # fmt: skip
        numeric_targets(examples.y[examples.weight > 0])
        if len(set_aside) > len(learnt):
            warnings.warn(
                f"Calibrating the interval takes {len(set_aside):,} rows, which leaves the model "
                f"only {len(learnt):,} to learn from. Add rows, or lower the level.",
                DataWarning,
                stacklevel=4,
            )
        train, calibration = examples.take(learnt), examples.take(set_aside)
        # One row cannot be held out from itself, and gives the shape nothing to go by anyway.
        held_out = self._fit_inner(train, _N_FOLDS if _can_split(train) else [(slice(None),) * 2])
        self._learn_shape(train.take(held_out.rows), held_out.answers, held_out.derived)
        self._calibrate(calibration)
        self.level_, self.n_calibration_rows_ = float(self.level), len(calibration)
        return held_out._replace(rows=learnt[held_out.rows])

    def _learn_shape(self, rows: Examples, predicted: Floats, derived: Floats) -> None:
        self.reads_columns_ = hasattr(self, "schema_") and not hasattr(rows.X, "toarray")
        targets, matrix = numeric_targets(rows.y), self._matrix(rows.X, predicted)
        matrix = matrix.copy()  # It may be the caller's own array.
        if derived.size:
            matrix[:, -derived.shape[1] :] = derived
        if self.reads_columns_ and self.schema_.replaced:
            matrix[:, sorted(self.schema_.replaced)] = 0  # No tree splits on a constant.
        errors = targets - predicted
        self.difficulty_ = self._new_difficulty().learn(matrix, errors, rows.weight, rows.splitter)
        low, high = shortest_range(errors / self.difficulty_.of(matrix), rows.weight, self.level)
        below = np.clip(-low / (high - low), _LEAST_SIDE, 1 - _LEAST_SIDE) if high > low else 0.5
        self.reach_ = np.array([-below, 1 - below])
        self.limits_ = _natural_limits(targets, predicted)

    def _calibrate(self, rows: Examples) -> None:
        targets, predicted = numeric_targets(rows.y), predictions_of(self.model_, rows.X)
        errors = (targets - predicted) / self.difficulty_.of(self._matrix(rows.X, predicted))
        stretches = (errors[:, None] / self.reach_).max(axis=1)  # What it takes to cover each row.
        beyond = (targets < self.limits_[0]) | (targets > self.limits_[1])
        stretch = conformal_quantile(np.where(beyond, np.inf, stretches), rows.weight, self.level)
        if stretch == np.inf:
            self.limits_ = _NO_LIMITS
            stretch = conformal_quantile(stretches, rows.weight, self.level)
        if not np.isfinite(stretch):
            raise DataError("The model's predictions are not finite, so no interval can hold them.")
        # Rows that tie with the last covered one must not drop out through rounding.
        self.reach_ = self.reach_ * stretch * (1 + 1e-9)

    def _new_difficulty(self) -> Difficulty:
        features = self.schema_.features if self.reads_columns_ else [Column("", "number")]
        n_jobs = getattr(self.innermost, "n_jobs", None) if self._wraps_ours else None
        return Difficulty.on(features, self.random_state, n_jobs)

    def _matrix(self, X: Any, predicted: Floats) -> Floats:
        """What the difficulty is judged from. If X is no dense table, the prediction is used."""
        return self.encode(X) if self.reads_columns_ else predicted[:, None]

    def predict(self, X: Any) -> Floats:
        """The inner model's prediction."""
        self.check_fitted()
        return predictions_of(self.model_, X)

    def predict_interval(self, X: Any) -> Floats:
        """Each row's lower and upper bound: (n_rows, 2)."""
        predicted = self.predict(X)
        difficulty = self.difficulty_.of(self._matrix(X, predicted))
        return np.clip(predicted[:, None] + difficulty[:, None] * self.reach_, *self.limits_)

    def form(self) -> Form | None:
        inner = self._inner_form()
        return Link(inner) if inner and self.reads_columns_ else None

    def extra_forms(self) -> dict[str, Form]:
        if (inner := self._inner_form()) is None or not self.reads_columns_:
            return {}
        terms = (inner, self.difficulty_.form())
        limits = None if self.limits_ == _NO_LIMITS else self.limits_
        return {
            name: Link(Sum(np.zeros(1), terms, (1.0, reach)), limits=limits)
            for name, reach in zip(("lower", "upper"), self.reach_.tolist(), strict=True)
        }

    def _words(self) -> str:
        return (
            f"Its intervals are made to hold {self.level_ * 100:.6g}% of new rows. They were "
            f"calibrated on {counted(self.n_calibration_rows_, 'row')} that it did not learn, and "
            "are wider for rows like those on which it erred more."
        )

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "difficulty": self.difficulty_.state(),
            "reads_columns": self.reads_columns_,
            "reach": self.reach_,
            "limits": np.array(self.limits_),
            "level": self.level_,
            "n_calibration_rows": self.n_calibration_rows_,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.reads_columns_ = bool(state["reads_columns"])
        self.difficulty_ = self._new_difficulty()
        self.difficulty_.restore(state["difficulty"])
        self.reach_ = checked_array(state["reach"], np.float64, 2)
        low, high = checked_array(state["limits"], np.float64, 2).tolist()
        if not (finite(self.reach_[0]) <= 0 <= finite(self.reach_[1]) and low < high):
            raise ValueError("its lower bound is above its upper bound")
        self.limits_, self.level_ = (low, high), finite(state["level"])
        self.n_calibration_rows_ = int(state["n_calibration_rows"])


def rows_needed(level: float) -> int:
    """The fewest calibration rows n among which the rank ⌈(n + 1) level⌉ exists."""
    check_number("The interval's level", level, above=0, below=1)
    return max(1, math.ceil(round(level / (1 - level), 6)))


def calibration_split(
    splitter: Splitter, weight: Floats, level: float, fraction: float, seed: Any
) -> Split:
    """The rows to learn from, and those to calibrate on. A row of weight 0 is in neither."""
    check_number("calibration_fraction", fraction, above=0, below=1)
    needed, kept = rows_needed(level), np.flatnonzero(weight)
    if len(kept) > needed:
        share = max(fraction, needed / len(kept))
        # Whole groups and times are held out, which can bring fewer rows than were asked for.
        for larger in (share, (1 + 2 * share) / 3):
            learnt, set_aside = splitter.take(kept).hold_out(larger, seed)
            if len(set_aside) >= needed:
                return np.sort(kept[learnt]), np.sort(kept[set_aside])
    raise DataError(
        f"An interval of {level * 100:.6g}% needs at least {needed:,} held-out rows to calibrate "
        f"it, beside those to learn from, and {counted(len(kept), 'sample')} cannot spare them. "
        "Add rows, or lower the level."
    )


def conformal_quantile(scores: Floats, weight: Floats, level: float) -> float:
    """The ⌈(n + 1) level⌉-th smallest of n scores. Under weights, the new row has the mean one."""
    order = np.argsort(scores)
    ranks = np.cumsum(weight[order]) / weight.mean()
    place = np.searchsorted(ranks, (len(scores) + 1) * level * (1 - 1e-12))
    return float(scores[order[min(int(place), len(order) - 1)]])


def shortest_range(values: Floats, weight: Floats, share: float) -> tuple[float, float]:
    """The ends of the shortest range that holds a share of the values, in steps of a tenth."""
    starts = np.linspace(0, 1 - share, 11)
    shares = np.minimum([starts, starts + share], 1)
    low, high = np.quantile(values, shares, weights=weight, method="inverted_cdf")
    best = np.argmin(high - low)
    return float(low[best]), float(high[best])


def _natural_limits(targets: Floats, predicted: Floats) -> tuple[float, float]:
    """Where the target's scale ends. A limit that the model itself oversteps is not used."""
    least, most = float(targets.min()), float(targets.max())
    pile = max(5, _PILE * len(targets))
    lows = [least] * bool(np.sum(targets == least) >= pile) + [0.0] * (least >= 0)
    highs = [most] * bool(np.sum(targets == most) >= pile)
    low = next((limit for limit in lows if limit <= predicted.min()), -math.inf)
    high = next((limit for limit in highs if limit >= predicted.max()), math.inf)
    return (low, high) if low < high else _NO_LIMITS


def _can_split(examples: Examples) -> bool:
    try:
        examples.splitter.folds(2)
    except DataError:
        return False
    return True
