"""Run inside a SPEC's environment: loads each backend and writes down what that imported.

python -m e2e.toolchains.probe OUTPUT OVERLAY [BACKEND...]
"""

import importlib
import json
import multiprocessing
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import msgspec

from e2e.backend.description import describe
from e2e.backend.discovery import (
    DEFAULT_BACKENDS,
    BackendRef,
    available_backends,
    choose_backends,
    listed_in_tables,
)
from e2e.backend.versions import program_files
from e2e.config import load_config
from e2e.errors import UserError
from e2e.toolchains.origins import MODEL_LIBRARIES, Origins, Package

# Cases import these, whatever the backend.
_LOADED_BY_CASES = ("torchvision", *MODEL_LIBRARIES)


def probe(overlay: Path | None, names: list[str]) -> dict[str, Any]:
    config = load_config(Path.cwd())
    available = available_backends(config)
    chosen = choose_backends(names, config) if names else list(available.values())
    origins = Origins(overlay)
    tabled = {reference.name for reference in listed_in_tables()}
    if sum(reference.base in tabled for reference in chosen) > 1:
        importlib.import_module("torch")  # Once, not once for each child.
    return {
        "available": list(available),
        "defaults": list(DEFAULT_BACKENDS),
        "backends": {reference.name: _in_child(reference, origins) for reference in chosen},
    }


def _in_child(reference: BackendRef, origins: Origins) -> dict[str, Any]:
    """A process for each backend, so that none is charged with another's imports or crash."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=_load, args=(reference, origins, sender))
    child.start()
    sender.close()
    try:
        answer: dict[str, Any] = receiver.recv()
    except EOFError:
        child.join()
        return {"error": f"the process died while importing it (status {child.exitcode})"}
    child.kill()
    child.join()
    return answer


def _load(reference: BackendRef, origins: Origins, sender: Connection) -> None:
    try:
        said = describe(reference, reference.load())
    except UserError as error:
        missing = str(getattr(error.__cause__, "name", ""))
        sender.send({"error": str(error), "extra": missing * missing.startswith("torch-e2e[")})
        return
    packages = origins.loaded([*said.toolchain, *_LOADED_BY_CASES])
    for name, program in said.programs.items():
        paths = list(map(str, program_files(program)))
        packages[name] = Package(said.toolchain[name], paths, program.parent == origins.overlay)
    sender.send({"toolchain": said.toolchain, "packages": packages, "setup": said.setup})


if __name__ == "__main__":
    output, directory, *backends = sys.argv[1:]
    try:
        found = probe(Path(directory) if directory else None, backends)
    except Exception as failure:
        found = {"error": str(failure) if isinstance(failure, UserError) else repr(failure)}
    Path(output).write_text(json.dumps(msgspec.to_builtins(found)))
