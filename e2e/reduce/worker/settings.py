"""How a backend calls its compiler, for a script that must do the same."""

import sys
from typing import Any

from e2e.backend.discovery import BackendRef


def settings(ref: BackendRef) -> dict[str, Any]:
    backend = ref.load()
    found = {n: getattr(backend, n, None) for n in ("dialect", "flags", "pipeline", "generic_form")}
    kept = getattr(sys.modules.get("e2e_backends.torch_mlir_front"), "_KEPT", {})
    keep_f64 = getattr(sys.modules.get("e2e_backends.iree_llvm_cpu"), "KEEP_F64", None)
    return {**found, "kept": kept.get(found["dialect"]), "keep_f64": keep_f64}
