"""The one generator from which layers draw their first weights and dropout its masks."""

import math
from typing import Any

import numpy as np

from clearwood._checks import random_generator
from clearwood.nn._arrays import Array

generator = np.random.default_rng()


def manual_seed(seed: int) -> None:
    """Make the weights and dropout masks that follow repeatable."""
    set_rng_state(dict(random_generator(seed).bit_generator.state))


def get_rng_state() -> dict[str, Any]:
    """The generator's state, as plain numbers and text, for a checkpoint."""
    return dict(generator.bit_generator.state)


def set_rng_state(state: dict[str, Any]) -> None:
    """Go on from where `get_rng_state` was called."""
    generator.bit_generator.state = state


def uniform(shape: tuple[int, ...], fan_in: int) -> Array:
    """PyTorch's first weights: uniform within ±1 / √fan_in."""
    bound = 1 / math.sqrt(fan_in)
    return generator.uniform(-bound, bound, shape).astype(np.float32)
