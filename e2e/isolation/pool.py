"""Several isolated workers, each driven by a thread."""

import queue
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Generic, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


Member = TypeVar("Member", bound=_Closable)
Value = TypeVar("Value")


class Pool(Generic[Member]):
    """`start` makes a supervisor, or something that has one. The pool must be closed."""

    def __init__(self, start: Callable[[], Member], workers: int) -> None:
        self._threads = ThreadPoolExecutor(workers)
        self._idle: queue.SimpleQueue[Member] = queue.SimpleQueue()
        self._started = [self._threads.submit(start) for _ in range(workers)]
        try:
            for member in self._started:
                self._idle.put(member.result())
        except BaseException:
            self.close()
            raise

    def submit(self, job: Callable[[Member], Value]) -> Future[Value]:
        def run() -> Value:
            member = self._idle.get()
            try:
                return job(member)
            finally:
                self._idle.put(member)

        return self._threads.submit(run)

    def do(self, jobs: Iterable[Callable[[Member], object]]) -> None:
        """Wait for them all, or raise what the first to fail does."""
        for future in wait(list(map(self.submit, jobs)), return_when=FIRST_EXCEPTION).done:
            future.result()

    def close(self) -> None:
        """A job that is still running fails."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for member in self._started:
            if not member.cancelled() and not member.exception():
                member.result().close()
