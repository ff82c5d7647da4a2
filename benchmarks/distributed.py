"""Boosting on a cluster of two worker processes: its speed, its traffic, and a table beyond memory.

`python -m benchmarks.distributed [speed] [memory]` runs some of the parts.
"""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import dask.array as da
import numpy as np
import psutil
from distributed import Client, wait
from sklearn.metrics import log_loss

import clearwood
from benchmarks.measure import THREADS, race, report, times
from benchmarks.tasks import Task, generated
from clearwood.dask import fit
from clearwood.dask.shards import Shards
from clearwood.workflow.distributed.scheduler import local_cluster

ROWS, ROUNDS, LEAVES = 5_000_000, 100, 31
MEMORY_LIMIT = 600 * 10**6  # Of each worker. Python and the libraries take a third of it.


def ours(rounds: int = ROUNDS) -> Any:
    return clearwood.GradientBoostingClassifier(
        n_estimators=rounds, learning_rate=0.1, max_leaf_nodes=LEAVES, min_samples_leaf=20,
        max_features=1.0, n_jobs=THREADS,
    )  # fmt: skip


@contextmanager
def two_workers(**settings: Any) -> Iterator[Client]:
    with (
        local_cluster(n_workers=THREADS, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        X = da.random.default_rng(0).normal(size=(2000, 28), chunks=(1000, 28))
        fit(ours(2), X, X[:, 0] > 0)  # Each worker loads the kernels.
        yield client


def scattered(client: Client, array: np.ndarray) -> da.Array:
    """Twenty partitions in the workers' memory, as the table is in the one machine's."""
    workers, parts = list(client.nthreads()), np.array_split(array, 20)
    lazy = [
        da.from_delayed(
            client.scatter(part, workers[number // 10], hash=False), part.shape, part.dtype
        )
        for number, part in enumerate(parts)
    ]
    whole = da.concatenate(lazy).persist()
    wait(whole)
    return whole


@contextmanager
def traffic() -> Iterator[list[int]]:
    """For each round trip, the bytes of the arrays in one worker's answer."""
    sizes, ask = [], Shards.ask

    def counting(shards: Shards, question: Any) -> Any:
        answer = ask(shards, question)
        sizes.append(sum(np.asarray(field).nbytes for field in answer))
        return answer

    with patch.object(Shards, "ask", counting):
        yield sizes


def speed(task: Task) -> None:
    """One fit each. The single process goes first, as even an idle cluster takes some time."""
    work = "5M × 28, two workers:"
    ours(2).fit(task.X[:2000], task.y[:2000])
    best, models = race({"one process": partial(ours().fit, task.X, task.y)}, repeats=1)
    with two_workers() as client, traffic() as sizes:
        X, y = scattered(client, task.X), scattered(client, task.y)
        more = race({"cluster": partial(fit, ours(), X, y)}, repeats=1)
        best, models = best | more[0], models | more[1]
        ratio = best["cluster"] / best["one process"]
        report(f"{work} times the time of two threads", ratio, at_most=1.5, detail=times(best))
        alone, summed = (model.predict_proba(task.X_test) for model in models.values())
        report(f"{work} most change in a probability", np.abs(alone - summed).max(), at_most=1e-9)
        report(f"{work} round trips per tree", len(sizes) / ROUNDS)
        report(f"{work} MB from each worker per tree", sum(sizes) / 1e6 / ROUNDS)

        peer, boosters = race({"xgboost.dask": partial(xgboost_on, client, X, y)}, repeats=1)
    theirs = boosters["xgboost.dask"]["booster"].inplace_predict(task.X_test)
    losses = (log_loss(task.y_test, each) for each in (summed, theirs))
    detail = "{}; log-loss: ours {:.4f}, theirs {:.4f}".format(times(peer), *losses)
    ratio = peer["xgboost.dask"] / best["cluster"]
    report(f"{work} times faster than xgboost.dask", ratio, detail=detail)


def xgboost_on(client: Client, X: da.Array, y: da.Array) -> Any:
    """With the settings of benchmarks/boosting.py. Its tracker stays on loopback."""
    from xgboost import collective
    from xgboost import dask as peer

    settings = {
        "objective": "binary:logistic", "eta": 0.1, "max_leaves": LEAVES, "max_depth": 0,
        "grow_policy": "lossguide", "max_bin": 255, "lambda": 0,
    }  # fmt: skip
    rows = peer.DaskQuantileDMatrix(client, X, y, max_bin=255)
    loopback = collective.Config(tracker_host_ip="127.0.0.1")
    return peer.train(client, settings, rows, ROUNDS, coll_cfg=loopback)


@contextmanager
def peak_megabytes() -> Iterator[list[float]]:
    """The most memory that this process, the client and the scheduler, has held meanwhile."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], psutil.Process().memory_info().rss / 1e6)

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


def fit_beyond_memory(share: float) -> float:
    """The client's peak. The table is drawn anew, partition by partition, whenever it is read."""
    n_rows = int(share * THREADS * MEMORY_LIMIT / (8 * 28))
    X = da.random.default_rng(0).random((n_rows, 28), chunks=(100_000, 28))
    y = X.map_blocks(label, drop_axis=1, dtype=bool)
    with two_workers(memory_limit=MEMORY_LIMIT) as client, peak_megabytes() as peak:
        workers, start = set(client.nthreads()), time.perf_counter()
        model = fit(ours(3), X, y)
        seconds, restarted = time.perf_counter() - start, workers - set(client.nthreads())
    new = np.random.default_rng(1).random((100_000, 28))
    report(
        f"A table of {share} times the workers' memory: rows learnt, share",
        model.tree_.n_rows[0] / n_rows,
        at_least=1,
        detail=f"{n_rows:,} rows, {X.nbytes / 1e9:.2f} GB, {seconds:.0f} s, "
        f"accuracy {model.score(new, label(new)):.3f}, client's peak {peak[0]:.0f} MB",
    )
    report("Workers that were restarted", len(restarted), at_most=0)
    return peak[0]


def beyond_memory() -> None:
    # A client each, since a process's second fit peaks higher than its first, whatever the rows.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        small, large = processes.map(fit_beyond_memory, (0.3, 3))
    report("Ten times the rows: times the client's memory", large / small, at_most=1.1)


def label(X: np.ndarray) -> np.ndarray:
    return X[:, 0] + X[:, 1] * X[:, 2] > 0.75


if __name__ == "__main__":
    parts = sys.argv[1:] or ["memory", "speed"]
    if "memory" in parts:
        beyond_memory()
    if "speed" in parts:
        speed(generated(ROWS))
