"""What a backend says of itself, for a report."""

from collections.abc import Collection, Sequence

from e2e.backend import stateless
from e2e.backend.components import components_of
from e2e.backend.discovery import BackendRef
from e2e.backend.pipeline import Joined, Pipeline
from e2e.errors import UserError
from e2e.reduce.report_trials import Description
from e2e.reduce.repro import OWN_NAMES, Driver
from e2e.reduce.worker import standalone
from e2e.reduce.worker.inlining import Inliner
from e2e.reduce.worker.sources import Unwritable


def describe(ref: BackendRef) -> Description | str:
    """Or why the backend cannot be used."""
    try:
        backend = ref.load()
        toolchain = {str(tool): str(version) for tool, version in backend.toolchain().items()}
        return Description(toolchain, components_of(backend, ref.base))
    except UserError as error:
        return str(error)
    except Exception as error:
        return f"backend {ref.name} cannot name its toolchain and components: {error!r}"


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
