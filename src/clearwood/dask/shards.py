"""Rows that stay on the workers, and the one way of asking them for sums.

A shard is the result of an ordinary Dask task. So Dask places it, spills it to disk when memory is
short, and computes it again when its worker dies. What changes during a fit, such as boosting's
scores, follows from a journal of orders that the client keeps: a shard that is new, or was spilled
at an earlier point, catches up on it and then answers bit for bit as it would have.
"""

import asyncio
import operator
import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self
from uuid import uuid4

import cloudpickle
import numpy as np
from distributed import Client, Future

from clearwood._threads import Threads
from clearwood.dask.leases import Leases

Answer = tuple[Any, ...]
Question = Callable[[Any], Answer]

_SHARE_OF_MEMORY = 1 / 16  # The most for one shard, so that a worker can spill one for another.


def add(*answers: Answer) -> Answer:
    """Field by field, from left to right."""
    return tuple(reduce(operator.add, field) for field in zip(*answers, strict=True))


class Layout(NamedTuple):
    """For each worker, its shards; for each of those, the rows at which its threads' parts meet."""

    cuts: dict[str, list[list[int]]]

    @classmethod
    def of(cls, client: Client, n_rows: int, bytes_per_row: int) -> Self:
        client.wait_for_workers(1)
        workers = client.scheduler_info(n_workers=-1)["workers"]
        n_threads = min(worker["nthreads"] for worker in workers.values())
        memory = min(worker["memory_limit"] or np.inf for worker in workers.values())
        n_shards = 1 + int(n_rows * bytes_per_row / len(workers) / (_SHARE_OF_MEMORY * memory))
        n_parts = len(workers) * n_shards * n_threads
        bounds = [n_rows * part // n_parts for part in range(n_parts + 1)]
        cuts: dict[str, list[list[int]]] = {}
        for number, worker in enumerate(np.repeat(list(workers), n_shards).tolist()):
            own = sorted(set(bounds[number * n_threads : (number + 1) * n_threads + 1]))
            if len(own) > 1:  # There may be more threads than rows.
                cuts.setdefault(worker, []).append(own)
        return cls(cuts)


@dataclass(frozen=True)
class Request:
    """The pickled orders from number `first` on, and a question. No order before `since` counts."""

    since: int
    first: int
    orders: list[bytes]
    question: bytes


class Shard:
    """A part for each of a worker's threads. done: how many orders they have carried out, or the
    error that left one half done."""

    def __init__(self, parts: list[Any], size: int, done: int | Exception = 0) -> None:
        self.parts, self.size, self.done = parts, size, done
        self._lock = threading.Lock()

    def answer(self, request: Request) -> Answer | None:
        """None if the shard has missed orders that are not in the request."""
        with self._lock, Threads(len(self.parts)) as threads:
            if isinstance(self.done, Exception):
                raise self.done
            done = max(self.done, request.since)
            if done < request.first:
                return None
            for order in request.orders[done - request.first :]:
                try:
                    threads.map(pickle.loads(order), self.parts)
                except Exception as error:
                    self.done = error
                    raise
                self.done = done = done + 1
            return add(*threads.map(pickle.loads(request.question), self.parts))

    def __sizeof__(self) -> int:
        return self.size

    def __reduce__(self) -> Any:
        # Dask may spill or copy a shard at any time, and must not catch it amid an order.
        with self._lock:
            return _restored, (
                np.frombuffer(pickle.dumps(self.parts, 5), np.uint8),
                self.size,
                self.done,
            )


def _restored(parts: Any, size: int, done: int | Exception) -> Shard:
    return Shard(pickle.loads(parts), size, done)


class Shards:
    """The client's handle on all shards. groups: those that were first placed on one worker."""

    def __init__(self, client: Client, groups: list[list[Future]]) -> None:
        self._client, self._groups = client, groups
        self._journal: list[bytes] = []
        self._since = self._sent = 0
        self._leases = Leases(client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._groups.clear()  # A traceback could keep the rows on the workers.
        self._leases.end()

    def tell(self, order: Callable[[Any], None]) -> None:
        """Have `order` called on every part, before the next question."""
        self._journal.append(cloudpickle.dumps(order))

    def start_afresh(self) -> None:
        """Drop the journal. The next order must undo whatever the earlier ones did."""
        self._since = self._sent = self._since + len(self._journal)
        self._journal = []

    def ask(self, question: Question) -> Answer:
        """One round trip: the sum over all parts of their answers, in an order that is fixed."""
        client, since, pickled = self._client, self._since, cloudpickle.dumps(question)
        latest = Request(since, self._sent, self._journal[self._sent - since :], pickled)
        self._sent = since + len(self._journal)
        # A broadcast takes a quarter of the time of a task, and a tree needs a dozen.
        keys = [[shard.key for shard in group] for group in self._groups]
        sums: dict[int, Answer | None] = dict.fromkeys(range(len(keys)))
        for worker, found in client.run(_answer_held, keys, latest, on_error="ignore").items():
            sums |= found
            if found:
                self._leases.keep(worker)

        # The other groups get tasks, which wait until Dask has the shards, and report any error.
        for request in (latest, Request(since, since, list(self._journal), pickled)):
            tasks = {n: self._submit(n, request) for n, found in sums.items() if found is None}
            sums |= client.gather(tasks) if tasks else {}
        return add(*(found for found in sums.values() if found is not None))

    def _submit(self, group: int, request: Request) -> Future:
        """The group's sum is taken on the workers, so that the client never holds its terms."""
        answer, submit = operator.methodcaller("answer", request), self._client.submit
        terms = [submit(answer, each, key=f"answer-{uuid4().hex}") for each in self._groups[group]]
        return submit(_add_if_all, *terms, key=f"sum-{uuid4().hex}")


def _add_if_all(*answers: Any) -> Answer | None:
    return None if any(answer is None for answer in answers) else add(*answers)


async def _answer_held(
    keys: list[list[Any]], request: Request, dask_worker: Any
) -> dict[int, Answer]:
    """The sum of each group whose shards are all on this worker and up to date."""
    loop, sums = asyncio.get_running_loop(), dict[int, Answer]()
    for number, group in enumerate(keys):
        if all(key in dask_worker.data for key in group):
            total = None
            for place, key in enumerate(group):
                shard = dask_worker.data[key]
                answer = await loop.run_in_executor(dask_worker.executor, shard.answer, request)
                total = _add_if_all(total, answer) if place else answer
            sums |= {} if total is None else {number: total}
    return sums
