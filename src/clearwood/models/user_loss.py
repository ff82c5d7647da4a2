"""A user's function from (y, raw score) to (gradient, hessian), as a loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clearwood.errors import ClearwoodError, ParameterError
from clearwood.losses import Array, Loss


class UserDerivatives(Loss):
    """The user's derivatives on a built-in loss, which gives the start, the link and the value."""

    by_row = False

    def __init__(self, function: Callable[[Array, Array], Any], built_in: Loss) -> None:
        self.function, self.built_in = function, built_in

    def __call__(self, y: Array, raw: Array) -> Array:
        return self.built_in(y, raw)

    def best_constant(self, y: Array, weight: Array) -> float | Array:
        return self.built_in.best_constant(y, weight)

    def derivatives(self, y: Array, raw: Array) -> tuple[Array, Array]:
        subject = f"The loss {getattr(self.function, '__name__', self.function)!r}"
        try:
            result = self.function(y.copy(), raw.copy())
        except ClearwoodError:
            raise
        except Exception as error:
            raise ParameterError(f"{subject} raised {error!r}.") from error
        try:
            gradient, hessian = (np.asarray(part, np.float64) for part in result)
            hessian = np.broadcast_to(hessian, raw.shape)
        except (TypeError, ValueError):
            gradient = np.empty(0)
        if gradient.shape != raw.shape:
            raise ParameterError(
                f"{subject} must return (gradient, hessian), each of the shape {raw.shape}."
            )
        if not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
            raise ParameterError(f"{subject} returned NaN or infinity.")
        if hessian.min() < 0:
            raise ParameterError(f"{subject} returned a negative hessian. Clip it at 0.")
        if gradient.any() and not hessian.any():
            raise ParameterError(f"{subject} returned a hessian of 0. Where it has none, return 1.")
        return gradient, hessian


class UserRegressionLoss(UserDerivatives):
    """No built-in loss resembles it, so its start and its value both come from the gradient."""

    start = 0.0

    def __call__(self, y: Array, raw: Array) -> Array:
        """The loss less its value at the start: the gradient's integral, by Gauss's rule."""
        points, weights = np.polynomial.legendre.leggauss(6)
        way = raw - self.start
        slopes = [self.derivatives(y, self.start + way * (1 + point) / 2)[0] for point in points]
        return way * np.average(slopes, axis=0, weights=weights)

    def best_constant(self, y: Array, weight: Array) -> float:
        """Where the summed gradient changes its sign, by bisection."""

        def slope(raw: float) -> float:
            return float((self.derivatives(y, np.full(len(y), raw))[0] * weight).sum())

        downhill = -np.sign(slope(0.0))
        near, far = 0.0, downhill
        while slope(far) * downhill < 0:
            near, far = far, 2 * far
            if abs(far) > 1e150:
                raise ParameterError("The loss falls without end. Check its gradient's sign.")
        for _ in range(60):
            middle = (near + far) / 2
            near, far = (middle, far) if slope(middle) * downhill < 0 else (near, middle)
        self.start = float(far)
        return self.start
