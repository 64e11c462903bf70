"""Several isolated workers, each driven by a thread."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from e2e.backend.discovery import BackendRef
from e2e.isolation.supervisor import Supervisor

Value = TypeVar("Value")


class Pool:
    """It must be closed."""

    def __init__(
        self, backend: BackendRef, workers: int, memory_limit_gb: float, files: Sequence[Path]
    ) -> None:
        self._all = [Supervisor([backend], memory_limit_gb, files=files) for _ in range(workers)]
        self._idle: queue.SimpleQueue[Supervisor] = queue.SimpleQueue()
        for supervisor in self._all:
            self._idle.put(supervisor)
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, job: Callable[[Supervisor], Value]) -> Future[Value]:
        def run() -> Value:
            supervisor = self._idle.get()
            try:
                return job(supervisor)
            finally:
                self._idle.put(supervisor)

        return self._threads.submit(run)

    def close(self) -> None:
        """A job that is still running fails."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for supervisor in self._all:
            supervisor.close()
