"""Dask frames and arrays as one list of partitions, each with its X, y and weights."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import cloudpickle
import dask
import numpy as np
from dask.delayed import Delayed

from clearwood.errors import DataError


class Partition(NamedTuple):
    """Some rows, in any container that `fit` takes. y and weight may be None."""

    X: Any
    y: Any = None
    weight: Any = None

    def take(self, rows: Any) -> "Partition":
        return Partition(*(p if p is None else getattr(p, "iloc", p)[rows] for p in self))


def sealed(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """`partial`, with the arguments hidden from Dask.

    It would rebuild a dataclass from its fields, which loses all that a model has learnt, and hand
    arrays over unaligned, for which every kernel would be compiled again.
    """
    return partial(_unseal, cloudpickle.dumps(partial(function, *arguments)))


def _unseal(pickled: bytes, *arguments: Any) -> Any:
    return pickle.loads(pickled)(*arguments)


def each(name: str, function: Callable[..., Any], *lists: Any) -> list[Delayed]:
    """A lazy `map`. The name is what Dask's dashboard shows."""
    token = uuid4().hex
    return [
        dask.delayed(function)(*items, dask_key_name=(f"{name}-{token}", number))
        for number, items in enumerate(zip(*lists, strict=True))
    ]


def is_array(collection: Any) -> bool:
    return hasattr(collection, "rechunk")


def by_rows(name: str, collection: Any) -> Any:
    """A Dask frame, series or array in which each partition has all the columns."""
    if not (dask.is_dask_collection(collection) and hasattr(collection, "ndim")):
        raise DataError(
            f"{name} must be a Dask frame or array, not a {type(collection).__name__}. For rows "
            "that are in memory, use the model's own methods."
        )
    if collection.ndim not in ((2,) if name.startswith("X") else (1, 2)):
        raise DataError(f"{name} has {collection.ndim} dimension(s), so it is not rows of a table.")
    if is_array(collection) and collection.numblocks[1:] > (1,):
        return collection.rechunk({1: -1})
    return collection


def partitions(given: dict[str, Any]) -> list[Delayed]:
    """The partitions of X, y and the weights, which are given in this order and by name."""
    (first, X), *others = given.items()
    X = by_rows(first, X)
    lists: list[list[Any]] = [_blocks(X)]
    for name, other in others:
        if other is None:
            lists.append([None] * X.npartitions)
            continue
        other = by_rows(name, other)
        if is_array(X) and is_array(other) and not np.isnan(X.shape[0] + other.shape[0]):
            _check_lengths(first, X.shape[0], name, other.shape[0])
            other = other.rechunk({0: X.chunks[0]})
        if other.npartitions != X.npartitions:
            raise DataError(
                f"{first} has {X.npartitions} partitions, but {name} has {other.npartitions}. "
                "Take both from one frame, or partition them alike."
            )
        lists.append(_blocks(other))
    return each("partition", partial(_join, list(given)), range(X.npartitions), *lists)


def _blocks(collection: Any) -> list[Delayed]:
    # Optimised apart, X and y would each repeat a shuffle that they share, and could get their
    # rows in different orders.
    blocks = collection.to_delayed(optimize_graph=False)
    return list(blocks.flat if is_array(collection) else blocks)


def _join(names: list[str], number: int, X: Any, *others: Any) -> Partition:
    for name, other in zip(names[1:], others, strict=True):
        if other is not None:
            _check_lengths(f"In partition {number}, {names[0]}", len(X), name, len(other))
    return Partition(X, *others)


def _check_lengths(first: str, n_rows: int, name: str, length: int) -> None:
    if length != n_rows:
        raise DataError(f"{first} has {n_rows} rows, but {name} has {length}. They must match.")
