"""Training on a frozen backbone's features, which are computed once and used several times.

Each step adds a few new random views to a pool, and draws its batch from the latest ones. So the
views never run out, memory stays bounded and all steps cost alike. Choi et al. (2019) call this
data echoing.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

from numpy.random import Generator

Item = TypeVar("Item")

_USES = 8  # Of each view, on average.
POOL_SIZE = 256


class Pool(Generic[Item]):
    """`make` gives the view of a number. It depends on nothing else, so a run can resume."""

    def __init__(self, make: Callable[[int], Item], batch_size: int) -> None:
        self.batch_size, self.size = batch_size, max(POOL_SIZE, batch_size)
        # The cache drops what was used longest ago, which may not be the oldest. So it has room.
        self.make = lru_cache(2 * self.size)(make)

    def batch(self, step: int, generator: Generator) -> list[Item]:
        end = self.batch_size + step * -(-self.batch_size // _USES)
        ages = generator.choice(min(end, self.size), self.batch_size, replace=False)
        return [self.make(end - 1 - age) for age in ages.tolist()]
