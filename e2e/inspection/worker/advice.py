"""What a backend knows of the ways round a failure."""

import contextlib
import os
import re
import shlex
from collections.abc import Collection

from e2e.backend.discovery import BackendRef
from e2e.backend.pipeline import Pipeline
from e2e.torch_internals import schemas

_OPERATOR = re.compile(r"\baten\.\w+")


def table(ref: BackendRef) -> str:
    """Its table of decompositions, if it can be given further ones."""
    front = getattr(ref.load(), "front", None)
    takes = "decompose" in getattr(front, "settings", ())
    return str(getattr(front, "decompositions", "its own")) if takes else ""


def takes_weights(ref: BackendRef) -> bool:
    return "weights" in getattr(getattr(ref.load(), "front", None), "settings", ())


def decomposable(text: str) -> list[str]:
    """The operators in a text that PyTorch has a decomposition for."""
    found = []
    for name in sorted(set(_OPERATOR.findall(text))):
        with contextlib.suppress(AttributeError):
            packet = schemas.overload(name)
            if any(schemas.decomposition(getattr(packet, each)) for each in packet.overloads()):
                found.append(name)
    return found


def limits(ref: BackendRef, message: str) -> list[str]:
    backend = ref.load()
    return backend.runtime.limits(message) if isinstance(backend, Pipeline) else []


def lines(ref: BackendRef, workarounds: Collection[str]) -> tuple[str, str]:
    """For a user's own export, and their own compiler."""
    if not isinstance(backend := ref.load(), Pipeline):
        return "", ""
    commands = backend.runtime.commands("model.mlir", "f64-kept" in workarounds)
    kept = [["model.bin" if word == os.devnull else word for word in each] for each in commands]
    return backend.front.export_lines(workarounds), "\n".join(map(shlex.join, kept))
