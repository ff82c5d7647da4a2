"""Work that many fits on the same rows have in common: reading, deriving and binning the columns.

A search does it once for each fold. Outside a `reusing` block nothing is kept.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")

MOST_KEPT = 12  # In one store, which bounds its memory.


class _Kept(NamedTuple):
    inputs: Sequence[object]  # While they live, no other object can get their ids.
    result: Any
    seconds: float


@dataclass
class Store:
    """saved: the seconds by `clock` that it has spared so far."""

    clock: Callable[[], float]
    kept: dict[Hashable, _Kept] = field(default_factory=dict)
    saved: float = 0.0


_store: ContextVar[Store | None] = ContextVar("store", default=None)


@contextmanager
def reusing(store: Store) -> Iterator[None]:
    """Let `reused` keep its results in `store`, which can serve many such blocks."""
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


def reused(make: Callable[[], Result], inputs: Sequence[object], *settings: Hashable) -> Result:
    """`make()`, or what it gave before for these very `inputs` and equal `settings`.

    The two must cover all that the result depends on, and nobody may change the result.
    """
    if (store := _store.get()) is None:
        return make()
    key, started = (*map(id, inputs), *settings), store.clock()
    if key in store.kept:
        store.saved += store.kept[key].seconds
        return store.kept[key].result
    result = make()
    if len(store.kept) < MOST_KEPT:
        store.kept[key] = _Kept(inputs, result, store.clock() - started)
    return result
