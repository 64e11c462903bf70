"""What a backend says of itself. Runs, the gate and bug reports all go by this."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from e2e.backend.components import Component, components_of
from e2e.backend.discovery import BackendRef
from e2e.backend.pipeline import Pipeline
from e2e.errors import UserError


@dataclass(frozen=True)
class Description:
    toolchain: dict[str, str]
    """The version of each tool that it has loaded."""
    setup: dict[str, str]
    """Its flags, and what it runs on."""
    components: list[Component]
    reads_onnx: bool = False
    programs: dict[str, Path] = field(default_factory=dict)


def describe(ref: BackendRef, backend: Any) -> Description:
    setup = {"flags": shlex.join(ref.flags), **dict(ref.settings)}
    try:
        setup |= backend.setup() if isinstance(backend, Pipeline) else {}
        texts = [{str(k): str(v) for k, v in each.items()} for each in (backend.toolchain(), setup)]
        reads_onnx = bool(getattr(backend, "reads_onnx", False))
        programs = dict(backend.programs) if isinstance(backend, Pipeline) else {}
        components = components_of(backend, ref.base)
        return Description(texts[0], texts[1], components, reads_onnx, programs)
    except Exception as error:
        what = "its toolchain, setup and components"
        raise UserError(f"backend {ref.name} cannot name {what}: {error!r}") from None
