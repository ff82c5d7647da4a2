"""What `--scheduler` connects to, and the pieces of the files that its workers are to read."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from clearwood.errors import ClearwoodError, ParameterError, import_extra
from clearwood.workflow.distributed.pieces import Piece, Reading, cut


@contextmanager
def local_cluster(**settings: Any) -> Iterator[Any]:
    """Worker processes on this machine. Dask's web pages, too, would otherwise face the network."""
    distributed = import_extra("distributed", "dask")
    # Without a dashboard nobody reads these, and they wake each process 150 times a second.
    idle = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    with (
        import_extra("dask", "dask").config.set(idle),
        distributed.LocalCluster(
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            **settings,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`, or for "local" of a cluster that ends with it."""
    distributed = import_extra("distributed", "dask")
    from clearwood.dask.leases import Leases

    with ExitStack() as stack:
        cluster = stack.enter_context(local_cluster()) if address == "local" else address
        try:
            client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ParameterError(
                f"No Dask scheduler answers at {address!r} ({error}). Pass an address such as "
                "tcp://HOST:8786, or --scheduler local for this machine."
            ) from None
        try:
            with Leases(client) as leases:
                leases.keep()  # The client checks a sample while the scheduler sees no task.
                yield client
        except distributed.KilledWorker:
            raise ClearwoodError(
                "Workers died again and again on one task, most likely for lack of memory. Give "
                "each more memory, or fewer threads."
            ) from None


def pieces_of(client: Any, files: list[Path], reading: Reading) -> list[Piece]:
    """The workers must see each file under the same path as the client."""
    found = client.gather(client.map(cut, files, reading=reading, pure=False))
    return [piece for pieces in found for piece in pieces]
