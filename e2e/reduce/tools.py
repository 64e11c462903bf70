"""The `torch-mlir-opt` and `iree-compile` commands that take a report's MLIR further."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_TO_BACKEND = "torchdynamo-export-to-torch-backend-pipeline"


def commands(folder: Path, settings: Mapping[str, Any]) -> list[list[str]]:
    """For the MLIR files in the folder, in the order of the pipeline."""
    dialect, flags = settings["dialect"], list(settings["flags"] or ())
    found = []
    for imported in sorted(folder.glob("*.torch.mlir")):
        if imported.name == "module.torch.mlir" and not dialect:
            found.append(_iree(imported.name, ["--iree-hal-target-backends=llvm-cpu", *flags]))
        if not dialect:
            continue
        kept = f"{{backend-legal-ops={','.join(settings['kept'])}}}" if settings["kept"] else ""
        passes = f"builtin.module({_TO_BACKEND}{kept},torch-backend-to-{dialect}-backend-pipeline)"
        found.append(_opt(imported.name, passes))
        lowered = imported.name.replace(".torch.", f".{dialect}.")
        if not (folder / lowered).exists():
            continue
        if settings["generic_form"]:  # IREE reads this dialect in no other form.
            generic = lowered.replace(".mlir", ".generic.mlir")
            found.append(["torch-mlir-opt", lowered, "--mlir-print-op-generic", "-o", generic])
            lowered = generic
        pipeline = settings["pipeline"]
        found.append(_opt(lowered, pipeline) if pipeline else _iree(lowered, flags))
    return found


def _opt(file: str, pipeline: str) -> list[str]:
    return ["torch-mlir-opt", file, f"--pass-pipeline={pipeline}"]


def _iree(file: str, flags: list[str]) -> list[str]:
    return ["iree-compile", file, *flags, "-o", os.devnull]
