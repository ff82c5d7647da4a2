"""Checking the gradients of a whole network, one parameter after another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from clearwood import nn
from clearwood._checks import random_generator
from clearwood._text import counted, quoted
from clearwood.debug.gradients import Array, GradientCheck, check_gradient
from clearwood.debug.result import Printable
from clearwood.errors import DataError

# A step that carries some ReLU across its kink spoils a difference, and a shorter one will not.
_STEPS = (1e-5, 1e-7)


@dataclass(frozen=True, repr=False, eq=False)
class ModuleCheck(Printable):
    """A check for each input and parameter, by name, in the order of the network."""

    checks: dict[str, GradientCheck]

    @property
    def failed(self) -> list[str]:
        return [name for name, check in self.checks.items() if not check]

    @property
    def passed(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        tensors = counted(len(self.checks), "tensor")
        if self.passed:
            error = max(check.max_error for check in self.checks.values())
            return f"Gradient check passed: the largest relative error in {tensors} is {error:.1e}."
        last = self.failed[-1]
        return (
            f"Gradient check FAILED for {len(self.failed)} of {tensors}: {quoted(self.failed)}.\n"
            "A wrong derivative spoils the gradients of all that comes before it, so look at what "
            f"follows {last!r}.\n" + str(self.checks[last]).partition("\n")[2]
        )


def check_module(
    module: nn.Module,
    *inputs: Any,
    loss: Callable[[Any], nn.Tensor] | None = None,
    n_checks: int | None = 5,
    tolerance: float = 1e-5,
    seed: Any = 0,
) -> ModuleCheck:
    """`check_gradient` for each parameter that is not frozen, and each input that is a `Tensor`.

    loss: from what `module(*inputs)` gives to one number. By default, a random weighted sum.
    The check runs in float64, with the same dropout each time, and leaves the module as it was.
    """
    seed = int(random_generator(seed).integers(2**63))
    leaves = {
        place: nn.Tensor(each.data.astype(np.float64), requires_grad=True)
        for place, each in enumerate(inputs)
        if isinstance(each, nn.Tensor)
    }
    arguments = [leaves.get(place, each) for place, each in enumerate(inputs)]
    tensors = {f"input {place}": leaf for place, leaf in leaves.items()}
    tensors |= {name: each for name, each in module.named_parameters() if each.requires_grad}
    if not tensors:
        raise DataError("The module has no parameter to check. Pass its input as an nn.Tensor.")

    def value() -> nn.Tensor:
        nn.manual_seed(seed)
        outputs = module(*arguments)
        return loss(outputs) if loss else _weighted_sum(outputs, np.random.default_rng(seed))

    def checked(tensor: nn.Tensor) -> GradientCheck:
        theta = tensor.data
        gradient = np.zeros_like(theta) if tensor.grad is None else tensor.grad

        def moved_to(point: Array) -> Array:
            tensor.data = point
            with nn.no_grad():
                return value().data

        options = {"n_checks": n_checks, "tolerance": tolerance, "seed": seed}
        for step in _STEPS:
            if check := check_gradient(moved_to, gradient, theta, step=step, **options):
                break
        tensor.data = theta
        return check

    with _in_float64(module):
        value().backward()
        return ModuleCheck({name: checked(tensor) for name, tensor in tensors.items()})


def _weighted_sum(outputs: Any, generator: np.random.Generator) -> Any:
    """Of all the tensors among the outputs. A plain sum would hide much: a softmax's is 1."""
    if isinstance(outputs, nn.Tensor):
        return (outputs * generator.standard_normal(outputs.shape)).sum()
    if isinstance(outputs, dict):
        outputs = list(outputs.values())
    parts = outputs if isinstance(outputs, list | tuple) else []
    return sum((_weighted_sum(part, generator) for part in parts), nn.Tensor(0.0))


@contextmanager
def _in_float64(module: nn.Module) -> Iterator[None]:
    state, randomness = module.state_dict(), nn.get_rng_state()
    held = [(each, each.data, each.grad) for each in module.parameters()]
    try:
        module.astype(np.float64)
        yield
    finally:
        module.astype(np.result_type(np.float32, *state.values())).load_state_dict(state)
        for parameter, data, gradient in held:
            parameter.data, parameter.grad = data, gradient
        nn.set_rng_state(randomness)
