"""The fork server: imports the toolchain once, then forks a worker whenever it is asked to.

It runs no case and no compiler: a child forked after IREE, a parallel torch operation or
`backward()` has run would hang or raise.
"""

import contextlib
import gc
import os
import shutil
import signal
import sys
import warnings
from collections.abc import Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from pathlib import Path

from e2e.engine.discovery import BackendRef
from e2e.errors import UserError


def main(control: Connection) -> None:
    backends, log = control.recv()
    child = 0
    try:
        control.send(_import_toolchain(backends))
        while True:
            if control.recv() == "fork":
                child = _fork(control, backends, log)
                control.send(child)
            else:
                _kill(child)
                _, status = os.waitpid(child, 0)
                child = 0
                control.send(os.waitstatus_to_exitcode(status))
    except (EOFError, ConnectionError):
        pass  # The supervisor is gone, however it went.
    finally:
        _kill(child)
        shutil.rmtree(log.parent, ignore_errors=True)


def _import_toolchain(backends: Sequence[BackendRef]) -> str | None:
    """Returns what is wrong, if anything."""
    gc.disable()
    warnings.simplefilter("ignore")  # They would bury the compilers' diagnostics.
    try:
        factories = [ref.factory() for ref in backends]
        from e2e.engine import shortcuts, worker  # noqa: F401
    except UserError as error:
        return str(error)
    except ImportError as error:
        return f"PyTorch does not import: {error}"
    for factory in factories:
        # If it fails, so will the cases, and they say where.
        with contextlib.suppress(Exception), shortcuts.fast_decomposition():
            factory.warm_up()
    # Collections would otherwise walk all of PyTorch, and copy its pages into every child.
    gc.freeze()
    gc.enable()
    return None


def _fork(control: Connection, backends: Sequence[BackendRef], log: Path) -> int:
    from e2e.engine import worker

    descriptor = reduction.recv_handle(control)
    if child := os.fork():
        with contextlib.suppress(OSError):
            os.setpgid(child, child)  # Whatever the child starts can then be killed with it.
        os.close(descriptor)
        return child
    try:
        os.setpgid(0, 0)
        control.close()
        os.set_inheritable(descriptor, False)
        worker.serve(Connection(descriptor), backends, log)
    finally:
        os._exit(1)


def _kill(child: int) -> None:
    if child:
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
    os._exit(0)  # Unloading the compilers takes a second and gains nothing.
