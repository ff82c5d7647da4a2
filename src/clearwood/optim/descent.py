"""Update rules of gradient descent. `rule.step(parameters, gradients)` moves arrays in place.

Each rule is one loop, so that a parameter passes through the processor once in a step.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number
from clearwood._jit.team import Part, shared, split
from clearwood.errors import ParameterError
from clearwood.optim.schedules import Schedule

Array = NDArray[Any]


class Descent:
    """What the rules share: a learning rate or a schedule, a step count and running averages."""

    n_averages = 0

    def __init__(self, learning_rate: float | Schedule, weight_decay: float) -> None:
        if not callable(learning_rate):
            check_number("learning_rate", learning_rate, at_least=0)
        check_number("weight_decay", weight_decay, at_least=0)
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.steps = 0
        self._averages: list[Array] = []
        self._updates: list[int] = []

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        rate = self.learning_rate
        return rate(self.steps) if callable(rate) else rate

    def step(self, parameters: Sequence[Array], gradients: Sequence[Array | None]) -> None:
        """Move each parameter against its gradient. One whose gradient is None stays as it is."""
        if not self._averages:
            self._averages = [np.zeros((self.n_averages, p.size), p.dtype) for p in parameters]
            self._updates = [0] * len(parameters)
        if [p.size for p in parameters] != [averages.shape[1] for averages in self._averages]:
            raise ParameterError("This optimiser's state belongs to other parameters.")
        rate = self.rate
        for index, (parameter, gradient) in enumerate(zip(parameters, gradients, strict=True)):
            if gradient is None:
                continue
            if gradient.shape != parameter.shape:
                raise ParameterError(
                    f"A parameter of shape {parameter.shape} got a gradient of {gradient.shape}."
                )
            self._updates[index] += 1
            flat = parameter.ravel()
            slope = gradient.astype(flat.dtype, copy=False).ravel()
            self._update(flat, slope, self._averages[index], rate, self._updates[index])
            if not parameter.flags.c_contiguous:  # Then `flat` is a copy.
                parameter[...] = flat.reshape(parameter.shape)
        self.steps += 1

    def state_dict(self) -> dict[str, Any]:
        """A copy of all that the steps so far have left behind. The settings are not in it."""
        averages = [array.copy() for array in self._averages]
        return {"steps": self.steps, "updates": list(self._updates), "averages": averages}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from where `state_dict` was called."""
        averages = [np.array(array, order="C") for array in state["averages"]]
        if any(array.ndim != 2 or len(array) != self.n_averages for array in averages):
            raise ParameterError(f"This is not the state of {type(self).__name__}.")
        self.steps, self._updates = int(state["steps"]), list(state["updates"])
        self._averages = averages

    def _update(
        self, parameter: Array, gradient: Array, averages: Array, rate: float, count: int
    ) -> None:
        raise NotImplementedError


class SGD(Descent):
    """v = momentum · v + g, then θ -= rate · v. Nesterov's variant looks one step ahead.

    Sutskever et al. (2013), equations 1 to 4, with the rate kept out of the velocity, so that
    a schedule acts at once. Weight decay adds weight_decay · θ to g.
    """

    n_averages = 1

    def __init__(
        self,
        learning_rate: float | Schedule = 0.01,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        check_number("momentum", momentum, at_least=0, below=1)
        self.momentum = momentum
        self.nesterov = bool(nesterov)

    def _update(
        self, parameter: Array, gradient: Array, averages: Array, rate: float, count: int
    ) -> None:
        settings = np.array([rate, self.momentum, self.weight_decay], parameter.dtype)
        _sgd(
            split(parameter.size, 2 * parameter.size),
            parameter,
            gradient,
            averages[0],
            settings,
            self.nesterov,
        )


@shared(fastmath={"contract"})
def _sgd(
    part: Part, parameter: Array, gradient: Array, velocity: Array, settings: Array, nesterov: bool
) -> None:
    rate, momentum, weight_decay = settings
    for index in range(np.uintp(part.start), np.uintp(part.stop)):
        slope = gradient[index] + weight_decay * parameter[index]
        speed = momentum * velocity[index] + slope
        velocity[index] = speed
        parameter[index] -= rate * (slope + momentum * speed if nesterov else speed)


class Adam(Descent):
    """θ -= rate · m / (√v + eps), for running means m of g and v of g², freed of their bias.

    Kingma and Ba (2015), algorithm 1. Weight decay adds weight_decay · θ to g.
    """

    n_averages = 2
    decoupled = False

    def __init__(
        self,
        learning_rate: float | Schedule = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        for beta in betas:
            check_number("Each of betas", beta, at_least=0, below=1)
        check_number("eps", eps, above=0)
        self.betas = betas
        self.eps = eps

    def _update(
        self, parameter: Array, gradient: Array, averages: Array, rate: float, count: int
    ) -> None:
        first, second = self.betas
        # Both corrections of the bias fold into the rate and eps (end of the paper's section 2).
        correction = math.sqrt(1 - second**count)
        step = rate * correction / (1 - first**count)
        decay = (0, rate * self.weight_decay) if self.decoupled else (self.weight_decay, 0)
        settings = step, 1 - first, 1 - second, self.eps * correction, *decay
        parts = split(parameter.size, 4 * parameter.size)
        _adam(
            parts,
            parameter,
            gradient,
            averages[0],
            averages[1],
            np.array(settings, parameter.dtype),
        )


class AdamW(Adam):
    """Adam whose weight decay shrinks θ directly (Loshchilov and Hutter 2019, algorithm 2)."""

    decoupled = True


@shared(fastmath={"contract"})
def _adam(
    part: Part, parameter: Array, gradient: Array, mean: Array, square: Array, settings: Array
) -> None:
    step, mean_share, square_share, eps, penalty, shrinkage = settings
    for index in range(np.uintp(part.start), np.uintp(part.stop)):
        value = parameter[index]
        slope = gradient[index] + penalty * value
        new_mean = mean[index] + mean_share * (slope - mean[index])
        new_square = square[index] + square_share * (slope * slope - square[index])
        mean[index], square[index] = new_mean, new_square
        parameter[index] = value - shrinkage * value - step * new_mean / (np.sqrt(new_square) + eps)
