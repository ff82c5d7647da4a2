"""Running a solver: when to stop, and what to say if it went wrong."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NoReturn

import numpy as np

from clearwood._checks import check_choice, check_number, random_generator
from clearwood.errors import ConvergenceWarning, DivergenceError, ParameterError, with_sklearn_twin
from clearwood.models.design import Array
from clearwood.models.iterative import Callback, asks_to_stop, check_callback
from clearwood.models.linear.conditioning import Conditioning
from clearwood.models.linear.objective import Objective
from clearwood.models.linear.solvers import Precondition, gradient_descent, mini_batch_descent
from clearwood.optim.quasi_newton import Point, lbfgs


@dataclass
class Settings:
    """The settings of an iterative fit, as the estimators describe them."""

    solver: str
    max_iter: int
    tol: float | None
    learning_rate: Any = "auto"
    batch_size: int | None = None
    standardize: bool = True
    n_iter_no_change: int | None = None
    random_state: Any = None
    callback: Callback | None = None

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", "lbfgs", "gd"))
        check_number("max_iter", self.max_iter, at_least=1, whole=True)
        check_number("tol", self.tol, at_least=0, optional=True)
        if self.fixed_rate:
            check_number("Unless it is 'auto', learning_rate", self.learning_rate, above=0)
        for name in ("batch_size", "n_iter_no_change"):
            check_number(name, getattr(self, name), at_least=1, whole=True, optional=True)
        check_choice("standardize", self.standardize, (True, False))
        check_callback(self.callback)
        descends = self.fixed_rate or self.batch_size is not None
        if self.solver == "auto":
            self.solver = "gd" if descends else "lbfgs"
        if self.solver == "lbfgs" and descends:
            raise ParameterError(
                "L-BFGS chooses its own steps and uses all rows. For learning_rate or batch_size, "
                "use solver='gd'."
            )

    @property
    def fixed_rate(self) -> bool:
        return not (isinstance(self.learning_rate, str) and self.learning_rate == "auto")


@dataclass
class Training:
    """One run. `unit` is the spread of each target, against which a gradient counts as small."""

    settings: Settings
    conditioning: Conditioning
    names: list[str]
    unit: Array | float = 1.0
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    converged: bool = False

    def run(self, theta: Array, validation: Objective | None) -> Array:
        """The θ at which training ends; with validation rows, the best on those."""
        settings = self.settings
        start = point = self.conditioning.objective(theta)
        # Without validation rows, patience serves batches at a fixed rate, which never settle.
        noisy = settings.fixed_rate and self._batch_size is not None
        watched = self.validation_losses if validation else self.losses
        patience = settings.n_iter_no_change if validation or (noisy and settings.tol) else None
        best, best_loss, waited = theta, math.inf, 0
        stopped = False
        with np.errstate(over="ignore", invalid="ignore"):
            for point in islice(self._path(start), settings.max_iter):
                self.losses.append(point.loss)
                if not point.loss <= 1e12 * start.loss:
                    self._diverged(start)
                if validation:
                    self.validation_losses.append(validation(point.theta).loss)
                waited += 1
                if watched[-1] < best_loss:
                    best, best_loss, waited = point.theta, watched[-1], 0
                stopped = asks_to_stop(settings.callback, len(self.losses), point.loss)
                if stopped or waited == patience or self._has_arrived(point):
                    break
        if point.loss > start.loss * (2 if self._batch_size else 1 + 1e-9):
            self._diverged(start)
        # A slope of 1e-5 is not worth a warning, and batches leave a steeper one of their own.
        enough = max(settings.tol or 0, 0.1 if noisy and self._is_level() else 1e-5)
        self.converged = self._steepness(point) <= enough
        stopped |= bool(validation) and waited == patience and not self._is_jumping()
        if not (self.converged or stopped):
            self._stopped_short(point)
        return best if validation and patience else point.theta

    def _path(self, start: Point) -> Iterator[Point]:
        settings, objective = self.settings, self.conditioning.objective
        if self._batch_size is not None:
            rate = settings.learning_rate if settings.fixed_rate else self._safe_rate()
            generator = random_generator(settings.random_state)
            return mini_batch_descent(
                objective, start, self._precondition, rate, self._batch_size, generator,
                cancel_noise=not settings.fixed_rate,
            )  # fmt: skip
        if settings.fixed_rate:
            return gradient_descent(objective, start, self._precondition, settings.learning_rate)
        path = lbfgs(objective, start, self._precondition, 0 if settings.solver == "gd" else 10)
        # A start at the optimum counts as one iteration.
        return map(self.conditioning.follow, chain([next(path, start)], path))

    @property
    def _batch_size(self) -> int | None:
        size = self.settings.batch_size
        return size if size and size < len(self.conditioning.objective.rows.y) else None

    @property
    def _precondition(self) -> Precondition:
        if not self.settings.standardize:
            return np.copy
        if self.settings.solver == "gd":
            return self.conditioning.standardized
        return self.conditioning.whitened

    def _steepness(self, point: Point) -> float:
        return float(np.abs(self.conditioning.slopes(point.gradient) / self.unit).max())

    def _has_arrived(self, point: Point) -> bool:
        """The loss has about slope² / curvature left to fall: where it is flat, ask for more."""
        flatness = self.conditioning.curvature / self.conditioning.objective.max_curvature
        return self._steepness(point) < (self.settings.tol or 0) * math.sqrt(flatness)

    def _safe_rate(self) -> float:
        return self.conditioning.safe_rate(self._precondition, self._batch_size)

    def _is_jumping(self) -> bool:
        recent = np.array(self.losses[-10:])
        return bool((recent[1:] > recent[:-1] * (1.2 if self._batch_size else 1 + 1e-9)).any())

    def _is_level(self) -> bool:
        """Whether the latest passes no longer bring a new lowest loss each."""
        return bool((np.diff(self.losses[-10:]) >= 0).any())

    def _diverged(self, start: Point) -> NoReturn:
        advice = f"learning_rate={self._safe_rate():.1g} would work, and so would 'auto'."
        raise DivergenceError(
            f"Training diverged: the loss went from {start.loss:.3g} to {self.losses[-1]:.3g} in "
            f"{len(self.losses)} iteration(s), because learning_rate={self.settings.learning_rate} "
            f"is too large for these columns. {self._unscaled()}{advice}",
            [start.loss, *self.losses],
        )

    def _stopped_short(self, point: Point) -> None:
        settings = self.settings
        advice = "Raise max_iter or tol."
        if settings.fixed_rate:
            safe = self._safe_rate()
            if self._is_jumping() or (self._batch_size and self._is_level()):
                lower = min(safe, settings.learning_rate / 10)
                advice = f"The loss jumps about: lower learning_rate to {lower:.1g}, or use 'auto'."
            elif settings.learning_rate < safe / 2:
                advice = f"Raise learning_rate to {safe:.1g} or use 'auto', or raise max_iter."
        warnings.warn(
            f"Training stopped short of the optimum after {len(self.losses)} iteration(s): the "
            f"gradient is still {self._steepness(point):.1e}, and tol is {settings.tol}. "
            f"{self._unscaled()}{advice}",
            with_sklearn_twin(ConvergenceWarning, "ConvergenceWarning"),
            stacklevel=6,
        )

    def _unscaled(self) -> str:
        """A sentence about the column that is furthest from size 1, if that may be the cause."""
        size = self.conditioning.size
        orders = np.abs(np.log10(size, out=np.zeros_like(size), where=size > 0))
        if self.settings.standardize or orders.max(initial=0) < 1:
            return ""
        worst = orders.argmax()
        return (
            f"Column {self.names[worst]!r} is unscaled, with values of about {size[worst]:.2g}, "
            "which standardize=True would mend. As the columns are: "
        )
