"""Clusters that idle out, shrink and grow. Their workers are threads, which start quickly."""

import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from clearwood import GradientBoostingRegressor
from clearwood.dask import fit

X = np.random.default_rng(0).normal(size=(200, 2))


def cluster_of(n_workers):
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, processes=False, **loopback)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_scheduler_is_never_idle_during_a_fit_and_is_after_it():
    with cluster_of(1) as cluster, Client(cluster, set_as_default=False) as client:
        scheduler, idle = cluster.scheduler, []

        def look(*_):
            for _ in range(3):  # It takes a second look before it counts as idle.
                time.sleep(0.05)
                idle.append(
                    client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.check_idle())
                )

        model = GradientBoostingRegressor(n_estimators=2, callback=look)
        with client.as_current():
            fit(model, da.from_array(X, (100, 2)), da.from_array(X[:, 0], 100))
        assert idle == [None] * 6
        wait_until(lambda: not scheduler.tasks)
        wait_until(lambda: not any(worker.state.tasks for worker in cluster.workers.values()))


def test_an_adaptive_cluster_keeps_the_workers_of_a_fit_and_grows_again_from_none():
    with cluster_of(2) as cluster, Client(cluster, set_as_default=False) as client:
        workers = set(client.nthreads())

        def adapt(round_number, _):
            if round_number == 1:
                cluster.adapt(minimum=0, maximum=2, interval="50ms", wait_count=2)
            time.sleep(0.5)
            assert set(client.nthreads()) == workers

        rows = da.from_array(X, (100, 2)), da.from_array(X[:, 0], 100)
        with client.as_current():
            fit(GradientBoostingRegressor(n_estimators=2, callback=adapt), *rows)
            wait_until(lambda: not client.nthreads())
            assert fit(GradientBoostingRegressor(n_estimators=2), *rows).n_estimators_ == 2
