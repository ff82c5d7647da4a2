"""The update rules of `clearwood.optim`, applied to tensors, and gradient clipping."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from clearwood._checks import check_number
from clearwood._jit import kernel
from clearwood.errors import DivergenceError, ParameterError
from clearwood.nn._arrays import Array
from clearwood.nn.tensor import Tensor
from clearwood.optim import descent
from clearwood.optim.schedules import Schedule


class Optimizer:
    """A rule, and the tensors that it moves. `learning_rate` is a number or a schedule."""

    def __init__(self, parameters: Iterable[Tensor], rule: descent.Descent) -> None:
        self.parameters = _distinct(parameters)
        if not self.parameters:
            raise ParameterError("An optimiser needs parameters: pass network.parameters().")
        self.rule = rule

    @property
    def learning_rate(self) -> float:
        """The rate of the next step. It can be set, to a number or a schedule."""
        return self.rule.rate

    @learning_rate.setter
    def learning_rate(self, rate: float | Schedule) -> None:
        self.rule.learning_rate = rate

    def zero_grad(self) -> None:
        """Forget the gradients, to which `backward` would otherwise add."""
        for parameter in self.parameters:
            parameter.grad = None

    def step(self) -> None:
        """Move each parameter that has a gradient."""
        self.rule.step([p.data for p in self.parameters], [p.grad for p in self.parameters])

    def state_dict(self) -> dict[str, Any]:
        """A copy of the step count and the running averages, as numbers, lists and arrays."""
        return self.rule.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from where `state_dict` was called."""
        self.rule.load_state_dict(state)


class SGD(Optimizer):
    """Gradient descent with momentum."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float | Schedule = 0.01,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(parameters, descent.SGD(learning_rate, momentum, weight_decay, nesterov))


class Adam(Optimizer):
    """Steps scaled by the running size of each gradient."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float | Schedule = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, descent.Adam(learning_rate, betas, eps, weight_decay))


class AdamW(Optimizer):
    """Adam whose weight decay shrinks the parameters directly."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float | Schedule = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(parameters, descent.AdamW(learning_rate, betas, eps, weight_decay))


def clip_grad_norm_(parameters: Iterable[Tensor], max_norm: float) -> float:
    """Shrink all gradients by one factor to a joint length of at most `max_norm`.

    Returns their length before. Pascanu et al. (2013), algorithm 1.
    """
    check_number("max_norm", max_norm, above=0)
    gradients = [p.grad for p in _distinct(parameters) if p.grad is not None]
    norm = math.sqrt(sum(_sum_of_squares(gradient.ravel()) for gradient in gradients))
    if not math.isfinite(norm):
        raise DivergenceError("The gradients are not finite. Lower the learning rate.")
    if norm > max_norm:
        for gradient in gradients:
            gradient *= max_norm / norm
    return norm


def clip_grad_value_(parameters: Iterable[Tensor], clip_value: float) -> None:
    """Clip each number of each gradient to within ±clip_value."""
    check_number("clip_value", clip_value, above=0)
    for parameter in _distinct(parameters):
        if parameter.grad is not None:
            np.clip(parameter.grad, -clip_value, clip_value, out=parameter.grad)


def _distinct(parameters: Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not all(isinstance(parameter, Tensor) for parameter in listed):
        raise ParameterError("The parameters must be tensors: pass network.parameters().")
    return list(dict.fromkeys(listed))


@kernel(fastmath={"reassoc", "contract"})
def _sum_of_squares(values: Array) -> float:
    total = 0.0  # In float64, where the squares of exploded gradients still fit.
    for index in range(len(values)):
        total += np.float64(values[index]) ** 2
    return total
