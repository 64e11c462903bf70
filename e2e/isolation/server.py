"""The fork server: imports the toolchain once, then forks a worker whenever it is asked to.

It runs no case and no compiler: a child forked after IREE, a parallel torch operation or
`backward()` has run would hang or raise.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import shutil
import signal
import sys
import warnings
from collections.abc import Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from e2e.backend.discovery import BackendRef
from e2e.cache.code import Code
from e2e.cache.store import Store
from e2e.errors import UserError

if TYPE_CHECKING:
    from e2e.cache.stages import Cache

# An export makes a hundred thousand, and Python would look for garbage after every 700.
_YOUNG_OBJECTS = 10_000


def main(control: Connection) -> None:
    backends, log, store, preloaded = control.recv()
    code = store and Code(store)
    child = 0
    try:
        problem = _import_toolchain(backends, preloaded)
        cache = _open_cache(store, code, backends) if store and not problem else None
        # Collections would otherwise walk all of PyTorch, and copy its pages into every child.
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS, 3, 3)
        gc.enable()
        control.send(problem)
        while True:
            if control.recv() == "fork":
                child = _fork(control, log, cache)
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


def _import_toolchain(backends: Sequence[BackendRef], preloaded: Sequence[str]) -> str | None:
    """Returns what is wrong, if anything."""
    gc.disable()
    warnings.simplefilter("ignore")  # They would bury the compilers' diagnostics.
    if sys.platform == "linux":
        # Some backends make it visible to every JIT in the process, so all get it from the start.
        ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)
    try:
        _factories(backends)
        from e2e.isolation import worker  # noqa: F401
        from e2e.torch_internals import fast_decomposition
    except UserError as error:
        return str(error)
    except ImportError as error:
        return f"PyTorch does not import: {error}"
    for factory in _factories([ref for ref in backends if ref.required]):
        # If it fails, so will the cases, and they say where.
        with contextlib.suppress(Exception), fast_decomposition.enabled():
            factory.warm_up()
    for module in preloaded:
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    return None


def _factories(backends: Sequence[BackendRef]) -> list[Any]:
    factories = []
    for ref in backends:
        try:
            factories.append(ref.factory())
        except UserError:
            if ref.required:
                raise
    return factories


def _open_cache(store: Store, code: Code, backends: Sequence[BackendRef]) -> "Cache":
    from e2e.cache.stages import Cache, compiler_packages

    cache = Cache(store, code, {p for f in _factories(backends) for p in compiler_packages(f)})
    # Here, so that no worker has to.
    code.digests(code.loaded())
    cache.environment.digest()
    return cache


def _fork(control: Connection, log: Path, cache: "Cache | None") -> int:
    from e2e.isolation import worker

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
        worker.serve(Connection(descriptor), log, cache)
    finally:
        os._exit(1)


def _kill(child: int) -> None:
    if child:
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
    os._exit(0)  # Unloading the compilers takes a second and gains nothing.
