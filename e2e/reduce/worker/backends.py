"""What a backend adds to a report: its scripts and its command lines."""

from collections.abc import Collection, Sequence

from e2e.backend import stateless
from e2e.backend.discovery import BackendRef
from e2e.backend.pipeline import Joined, Pipeline
from e2e.reduce.repro import OWN_NAMES, Driver
from e2e.reduce.worker import standalone
from e2e.reduce.worker.inlining import Inliner
from e2e.reduce.worker.sources import Unwritable


def driver(ref: BackendRef) -> Driver | str:
    """The backend's source for `repro.py`, or why there is none."""
    backend = ref.load()
    plain = getattr(backend, "standalone", lambda: backend)()
    inliner = Inliner(OWN_NAMES, {stateless.compile_stateless: standalone.compile_stateless})
    for part in (plain.front, plain.runtime) if isinstance(plain, Joined) else ():
        inliner.copy_from(part)
    try:
        instance, compiling = inliner.instance(plain), inliner.flush("compile")
        main, comparing = inliner.expression(standalone.main), inliner.flush()
    except Unwritable as error:
        return str(error)
    except Exception as error:  # The rest of the report is still worth having.
        return f"copying its source failed: {error!r}"
    return Driver(frozenset(inliner.imports), f"{compiling}\n\n\n{comparing}", main, instance)


def commands(
    ref: BackendRef, files: Sequence[str], workarounds: Collection[str]
) -> list[list[str]]:
    backend = ref.load()
    return list(backend.commands(files, workarounds)) if hasattr(backend, "commands") else []


def script(ref: BackendRef, workarounds: Collection[str]) -> dict[str, str]:
    backend = ref.load()
    return dict(backend.script(workarounds)) if isinstance(backend, Pipeline) else {}
