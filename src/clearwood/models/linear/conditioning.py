"""Steps that do not depend on the units of the columns.

Gradient descent on standardised columns is the same as descent on the raw ones, with each gradient
centred and divided by its column's variance. Done in this way, θ and the penalty stay in the
user's units: conditioning changes the path, never the optimum.
"""

from collections.abc import Callable

import numpy as np

from clearwood.models.design import Array, check_squares
from clearwood.models.linear.objective import Batch, Objective
from clearwood.optim.quasi_newton import Point

# Columns count as dependent along a direction with less than this share of the largest variance.
NEGLIGIBLE = 1e-13


class Conditioning:
    """The moments of an objective's columns, and the steps that follow from them.

    `shift` is what was taken off the columns. With `correlations`, `whitened` also undoes those,
    at a cost that grows with the cube of the terms.
    """

    def __init__(self, objective: Objective, shift: Array, correlations: bool) -> None:
        self.objective = objective
        correlations = correlations and len(shift) > 0
        sums = objective.total(_gram if correlations else _diagonal)
        mean, squares = (each / objective.total_weight for each in sums)
        check_squares(squares)
        self.term_means = mean
        self.mean = mean * objective.fit_intercept  # Only an intercept can make up for centring.
        self.size = np.sqrt(np.diag(squares) if correlations else squares)
        self._variance = self.size**2 - self.mean**2
        # A constant column has a variance of rounding errors, and keeps a coefficient of 0.
        self._varies = self._variance > 1e-12 * self.mean**2 + (1e-15 * shift) ** 2
        self._covariance = squares - np.outer(self.mean, self.mean) if correlations else None
        self.spectrum: Array | None = None
        self.assume_curvature(objective.max_curvature)

    def assume_curvature(self, curvature: float) -> None:
        """Take the hessian to be curvature · covariance + penalty."""
        self.curvature = curvature
        ridge = self.objective.penalty / curvature
        self.inverse_scale = np.where(self._varies, self._variance + ridge, np.inf)[:, None] ** -0.5
        if self._covariance is not None:
            hessian = self._covariance + ridge * np.eye(len(self.mean))
            spectrum, axes = np.linalg.eigh(self.inverse_scale * hessian * self.inverse_scale.T)
            kept = spectrum > NEGLIGIBLE * spectrum[-1]
            self.spectrum, self._axes, self._flat = spectrum[kept], axes[:, kept], axes[:, ~kept]

    def follow(self, point: Point) -> Point:
        """A classifier that grows sure of its rows curves less: by about as much as its loss."""
        classifies = self.objective.max_curvature < 1
        if classifies and self.objective.penalty and 0 < point.loss < self.curvature / 2:
            self.assume_curvature(point.loss / 3)
        return point

    def slopes(self, gradient: Array) -> Array:
        """The gradient as it would be on standardised columns."""
        centred = gradient[:-1] - self.mean[:, None] * gradient[-1]
        return np.vstack([centred * self.inverse_scale, gradient[-1]])

    def standardized(self, gradient: Array) -> Array:
        """What gradient descent on standardised columns would take off θ, at a rate of 1."""
        return self._in_user_units(self.slopes(gradient))

    def whitened(self, gradient: Array) -> Array:
        """The inverse hessian of least squares, times the gradient: Newton's step."""
        step = self.slopes(gradient)
        if self.spectrum is not None:
            step[:-1] = self._axes @ (self._axes.T @ step[:-1] / self.spectrum[:, None])
        return self._in_user_units(step)

    def shortest(self, theta: Array) -> Array:
        """Of the θ that predict alike because columns depend on each other, that of least norm."""
        if self.spectrum is None or not self._flat.size:
            return theta
        involved = np.linalg.norm(self._flat, axis=1, keepdims=True) > 1e-7
        flat = self._flat * involved
        amounts = np.linalg.lstsq(flat * self.inverse_scale, theta[:-1])[0]
        return theta - self._in_user_units(np.vstack([flat @ amounts, np.zeros_like(theta[-1])]))

    def safe_rate(self, precondition: Callable[[Array], Array], batch_size: int | None) -> float:
        """1 / L, where L bounds the loss's curvature. Least squares diverges beyond twice that.

        A batch can curve more than the whole: by its largest row's part (Gower et al. 2019).
        """
        objective = self.objective
        vector = np.random.default_rng(0).normal(size=(len(self.mean) + 1, 1))
        largest = 1.0
        for _ in range(20):  # Power iteration.
            vector[-1] *= objective.fit_intercept
            vector /= np.abs(vector).max() or 1
            direction = precondition(vector)
            curved = self._curvature_times(direction)
            largest = float(np.vdot(direction, curved) / (np.vdot(direction, vector) or 1))
            vector = curved
        if batch_size is not None:
            matrix, weight = objective.rows.matrix, objective.rows.weight
            stretch = np.ones_like(vector)
            if precondition == self.standardized:
                stretch[:-1] = self.inverse_scale**2
            relative_weight = weight * len(weight) / objective.total_weight
            norms = relative_weight * matrix.squared().times(stretch)[:, 0]
            largest += objective.max_curvature * norms.max() / batch_size
        return 1 / float(largest or 1)

    def _curvature_times(self, direction: Array) -> Array:
        def of_block(block: Batch) -> tuple[Array]:
            matrix = block.matrix
            return (matrix.transposed_times(block.weight[:, None] * matrix.times(direction)),)

        objective = self.objective
        curved = objective.total(of_block)[0] * objective.max_curvature / objective.total_weight
        curved[:-1] += objective.penalty * direction[:-1]
        return curved

    def _in_user_units(self, step: Array) -> Array:
        coef = step[:-1] * self.inverse_scale
        return np.vstack([coef, step[-1] - self.mean @ coef])


def _gram(block: Batch) -> tuple[Array, Array]:
    gram = block.matrix.gram(block.weight)
    return gram[-1, :-1], gram[:-1, :-1]


def _diagonal(block: Batch) -> tuple[Array, ...]:
    powers = block.matrix, block.matrix.squared()
    return tuple(power.transposed_times(block.weight[:, None])[:-1, 0] for power in powers)
