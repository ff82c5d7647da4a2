"""Making a fit count as work, so that a cluster neither closes nor drops its workers meanwhile.

The scheduler judges by tasks. It sees none while the client compiles or searches, nor when `Shards`
asks the workers directly. A lease is a task that only waits, on none of its worker's threads.
"""

import time
from typing import Self
from uuid import uuid4

from distributed import Client, Future, Status, get_worker, secede

_SECONDS_BETWEEN_LOOKS = 0.1


class Leases:
    """They last until `end`, the end of a `with` block, or the client goes away."""

    def __init__(self, client: Client) -> None:
        self._client, self._tasks = client, dict[str | None, Future]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        for task in self._tasks.values():
            task.release()
        self._tasks.clear()

    def keep(self, worker: str | None = None) -> None:
        """Keep this worker. None keeps any one, and makes a cluster without workers grow."""
        if worker not in self._tasks:
            self._tasks[worker] = self._client.submit(
                _wait_until_released,
                key=f"lease-{uuid4().hex}",
                workers=worker and [worker],
                allow_other_workers=worker is not None,  # Else it would wait for one that has died.
            )


def _wait_until_released() -> None:
    secede()
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    while task.state in ("executing", "long-running") and worker.status in (
        Status.running,
        Status.paused,
    ):
        time.sleep(_SECONDS_BETWEEN_LOOKS)
