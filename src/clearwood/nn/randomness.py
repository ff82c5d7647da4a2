"""The generator from which layers draw their first weights and dropout its masks."""

import math
import threading
from typing import Any

import numpy as np

from clearwood._checks import random_generator
from clearwood.nn._arrays import Array


class _Own(threading.local):
    """One for each thread, so that trainings side by side do not draw from each other's."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng()


own = _Own()


def manual_seed(seed: int) -> None:
    """Make the weights and dropout masks that follow on this thread repeatable."""
    set_rng_state(dict(random_generator(seed).bit_generator.state))


def get_rng_state() -> dict[str, Any]:
    """The generator's state, as plain numbers and text, for a checkpoint."""
    return dict(own.generator.bit_generator.state)


def set_rng_state(state: dict[str, Any]) -> None:
    """Go on from where `get_rng_state` was called."""
    own.generator.bit_generator.state = state


def uniform(shape: tuple[int, ...], fan_in: int) -> Array:
    """PyTorch's first weights: uniform within ±1 / √fan_in."""
    bound = 1 / math.sqrt(fan_in)
    return own.generator.uniform(-bound, bound, shape).astype(np.float32)
