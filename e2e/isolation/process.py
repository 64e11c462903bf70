"""A fork server and its worker as seen from outside: asking, watching and killing."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection
from typing import Any

import psutil

from e2e.backend.discovery import BackendRef
from e2e.cache.store import Store
from e2e.errors import HarnessError, UserError
from e2e.isolation import diagnostics
from e2e.isolation.output import limit_output, read_output
from e2e.isolation.skipping import Skipped
from e2e.janitor import family_of, kill
from e2e.scratch import end_with_command, make_scratch

_POLL_SECONDS = 0.05
_DESCENDANT_SECONDS = 0.5
_ENVIRONMENT = {
    # One thread each: workers do not fight over cores, and sums do not depend on their number.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Not through a session's context: asking for that keeps it for good, at 3 MB a program.
    "IREE_COMPILER_TASK_COUNT": "1",
    "PYTHONHASHSEED": "0",
}
# With huge pages, a copy of a model's weights takes half the time.
_UNLESS_SET = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


class Died(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class TimedOut(Exception):
    pass


class OutOfMemory(Exception):
    pass


class WorkerProcess:
    def __init__(
        self,
        backends: Sequence[BackendRef],
        memory_limit_gb: float,
        store: Store | None = None,
        preloaded: Sequence[str] = (),
    ) -> None:
        self.folder = make_scratch("worker")
        self._log = self.folder / "log.txt"
        self._limit = memory_limit_gb * 2**30
        self._ready = False
        self._child: tuple[psutil.Process, Connection] | None = None
        self.prepared: set[object] = set()
        """For the owner to note what the present worker has done. It is emptied when that goes."""
        self._control, theirs = Pipe()
        paths = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(self.folder)}
        with theirs, self._log.open("ab") as log:
            # -u unbuffers C's stdout too, where a failed run-time check prints before it aborts.
            self._server = subprocess.Popen(
                [sys.executable, "-u", "-P", "-m", "e2e.isolation.server", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                env={**_UNLESS_SET, **os.environ, **_ENVIRONMENT, **paths},
                start_new_session=True,
            )
        end_with_command(self._server.pid)
        self._control.send((list(backends), self._log, store, list(preloaded)))

    def ask(self, *request: Any, timeout: float, waiting: Callable[[], None] = lambda: None) -> Any:
        """Have the worker answer a request. It is gone if this raises anything but `Skipped`.

        `waiting` is called now and then until it does.
        """
        process, connection = self._child or self._fork()
        os.truncate(self._log, 0)
        try:
            connection.send(request)
            kind, value = self._await(process, connection, time.monotonic() + timeout, waiting)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            raise Died(self.discard()) from None
        except BaseException:
            self.discard()
            raise
        if kind == "done":
            return value
        if kind == "skipped":
            raise Skipped("the case", value)
        self.discard()
        raise UserError(value) if kind == "refused" else HarnessError(value)

    def log(self) -> str:
        """What has been printed since the last request, abridged if it is long."""
        return read_output(self._log)

    def memory(self) -> int:
        """The worker's resident bytes, or 0 if there is none."""
        with contextlib.suppress(psutil.Error):
            return self._child[0].memory_info().rss if self._child else 0
        return 0

    def discard(self) -> int:
        """End the worker and all that it started; the next request gets a new one."""
        if self._child is None:
            return 0
        self._kill()
        status: int = self._command("reap")
        return status

    def close(self) -> None:
        self._kill()
        if self._server.poll() is None:
            # With its worker, if a second signal has interrupted the killing of that.
            kill(family_of(psutil.Process(self._server.pid)))
        self._control.close()
        self._server.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _kill(self) -> None:
        self.prepared.clear()
        if self._child:
            (process, connection), self._child = self._child, None
            kill(family_of(process))
            connection.close()

    def _await(
        self,
        process: psutil.Process,
        connection: Connection,
        deadline: float,
        waiting: Callable[[], None],
    ) -> tuple[str, Any]:
        others, scanned = 0, time.monotonic()
        while True:
            if connection.poll(_POLL_SECONDS):
                kind, value = connection.recv()
                return kind, value
            if process.status() == psutil.STATUS_ZOMBIE and not connection.poll():
                raise EOFError  # A process that it forked is holding the connection open.
            limit_output(self._log, process)
            now = time.monotonic()
            if now > deadline:
                raise TimedOut
            if now - scanned > _DESCENDANT_SECONDS:
                scanned = now
                waiting()
                with contextlib.suppress(psutil.Error):
                    others = sum(each.memory_info().rss for each in family_of(process)[1:])
            # Resident memory, not address space: the runtimes map many times what they use.
            if process.memory_info().rss + others > self._limit:
                raise OutOfMemory

    def _fork(self) -> tuple[psutil.Process, Connection]:
        if not self._ready:
            try:
                problem = self._control.recv()
            except (EOFError, ConnectionError):
                cause = diagnostics.of_death(self._server.wait(), "")
                log = diagnostics.excerpt(self.log())
                problem = f"importing the toolchain ended the process: {cause}\n{log}"
            if problem:
                raise UserError(problem)
            self._ready = True
        ours, theirs = Pipe()
        with theirs:
            self._child = psutil.Process(self._command("fork", theirs)), ours
        return self._child

    def _command(self, command: str, connection: Connection | None = None) -> Any:
        try:
            self._control.send(command)
            if connection:
                reduction.send_handle(self._control, connection.fileno(), self._server.pid)
            return self._control.recv()
        except (EOFError, OSError):
            raise HarnessError("the fork server is gone") from None
