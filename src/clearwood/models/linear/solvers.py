"""Ways down a linear model's objective. Those that iterate yield a point after each pass."""

from collections.abc import Callable, Iterator

import numpy as np

from clearwood._threads import blocks
from clearwood.models.design import Array
from clearwood.models.linear.conditioning import Conditioning
from clearwood.models.linear.objective import Objective
from clearwood.optim.quasi_newton import Point

Precondition = Callable[[Array], Array]


def normal_equations(objective: Objective, theta: Array, conditioning: Conditioning) -> Array:
    """Least squares, whose loss is a parabola: one step of Newton's method reaches the bottom.

    Where columns nearly depend on each other, more steps win back the digits that AᵀA has lost.
    """
    spectrum = conditioning.spectrum
    well_conditioned = spectrum is not None and spectrum.min(initial=1) > 1e-3
    for _ in range(1 if well_conditioned else 4):
        theta = theta - conditioning.whitened(objective(theta).gradient)
    return theta


def gradient_descent(
    objective: Objective, point: Point, precondition: Precondition, learning_rate: float
) -> Iterator[Point]:
    """θ -= learning_rate · gradient."""
    while True:
        point = objective(point.theta - learning_rate * precondition(point.gradient))
        yield point


def mini_batch_descent(
    objective: Objective,
    point: Point,
    precondition: Precondition,
    learning_rate: float,
    batch_size: int,
    generator: np.random.Generator,
    cancel_noise: bool,
) -> Iterator[Point]:
    """A step for each batch of the shuffled rows. At a fixed rate, θ never comes to rest.

    `cancel_noise` takes off each gradient the error that its batch had at the start of the pass,
    so that it does (SVRG: Johnson and Zhang 2013).
    """
    n_rows = len(objective.rows.y)
    while True:
        theta, order = point.theta, generator.permutation(n_rows)
        for rows in blocks(n_rows, batch_size):
            batch = objective.of_rows(order[rows])
            gradient = batch(theta).gradient
            if cancel_noise:
                gradient -= batch(point.theta).gradient - point.gradient
            # A short last batch is noisier, and takes a shorter step.
            rate = learning_rate * (rows.stop - rows.start) / batch_size
            theta = theta - rate * precondition(gradient)
        point = objective(theta)
        yield point
