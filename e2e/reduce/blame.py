"""Naming the component at fault, from the stage and from what other backends do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from e2e.reduce.evidence import Evidence
from e2e.results.records import Outcome, Stage

_EXPORT = "PyTorch's export"
_IMPORTER = "torch-mlir's FX importer"
_LOWERING = "torch-mlir's lowering"
_REFERENCE = "torch-mlir's reference backend"
_TURBINE = "iree-llvm-cpu"
_ILL_FORMED = re.compile(r"' op |out-of-bounds")
_DIALECTS = {
    "refbackend": "linalg",
    "linalg-iree": "linalg",
    "tosa-iree": "TOSA",
    "stablehlo-iree": "StableHLO",
}


@dataclass(frozen=True)
class Blame:
    suspects: Sequence[str]
    """One, if the evidence decides."""
    reason: str

    def __str__(self) -> str:
        if len(self.suspects) == 1:
            return self.suspects[0]
        return f"the evidence does not decide between {' and '.join(self.suspects)}"


def blame(base: str, evidence: Evidence, mlir: str = "") -> Blame:
    """`base` is the backend without any variant's flags, and `mlir` what its lowering gave."""
    if evidence.shares("torch-export"):
        return Blame([_EXPORT], "It fails with no compiler at all, when PyTorch runs the graph.")
    if base in _DIALECTS and evidence.shares("decomposed-torch"):
        reason = "It fails with no compiler at all, given the decompositions that torch-mlir picks."
        return Blame(["PyTorch's decompositions"], reason)
    if evidence.passes(base):
        flags = f"the compiler flags of {evidence.failed.backend}"
        return Blame([flags], f"Without them, on {base}, it passes.")
    found = _behind_export(base, evidence, mlir)
    if evidence.failed.stage is Stage.COMPARE and not evidence.passes("torch-export"):
        reason = f"{found.reason} But PyTorch was not seen to run the exported graph correctly."
        return Blame([_EXPORT, *found.suspects], reason)
    return found


def _behind_export(base: str, evidence: Evidence, mlir: str) -> Blame:
    name = "Turbine" if base == _TURBINE else base
    if evidence.failed.stage is Stage.EXPORT:
        reason = "It stops in export, but not in that way as `torch-export` exports it."
        return Blame([_EXPORT, f"the way that {name} calls it"], reason)
    if base in _DIALECTS:
        return _from_wheel(base, evidence, mlir)
    if base == _TURBINE:
        return _from_turbine(evidence)
    if evidence.passes("refbackend") or evidence.passes(_TURBINE):
        return Blame([name], "Another compiler gets the same program right.")
    return Blame([name, "what it shares with torch-mlir"], "No other compiler gets it right.")


def _from_wheel(base: str, evidence: Evidence, mlir: str) -> Blame:
    failed, lowering = evidence.failed, f"{_LOWERING} to {_DIALECTS[base]}"
    last = _REFERENCE if base == "refbackend" else "IREE"
    if failed.stage is Stage.IMPORT:
        return Blame([_IMPORTER], "It stops in the importer, before any lowering.")
    if failed.stage is Stage.LOWER:
        return _importer_alone(evidence) or Blame([lowering], "It is imported, and stops there.")
    checks = re.findall(r'cf\.assert .*"(.+)"', mlir)
    if failed.stage is Stage.RUN and any(check in failed.message for check in checks):
        return Blame([lowering], "The check that aborts is a `cf.assert` in the lowered MLIR.")
    other = "linalg-iree" if base == "refbackend" else "refbackend"
    if evidence.shares(other):
        return _in_torch_mlir(
            base, evidence, f"`{other}` fails the same way, with no backend in common."
        )
    if base == "refbackend" and evidence.shares(_TURBINE):
        return _in_torch_mlir(base, evidence, "IREE embeds torch-mlir, and fails the same way.")
    if _DIALECTS[base] != "linalg" or not evidence.passes(other):
        return Blame([lowering, last], "No other backend was seen to run that MLIR correctly.")
    if failed.outcome is Outcome.CRASH and failed.stage is Stage.RUN:
        reason = f"`{other}` runs the same MLIR, but undefined behaviour may pass by chance."
        return Blame([lowering, last], reason)
    if failed.outcome is Outcome.ERROR and _ILL_FORMED.search(failed.signature):
        reason = f"`{other}` runs the same MLIR, but the diagnostic says that it is ill-formed."
        return Blame([lowering, last], reason)
    return Blame([last], f"`{other}` runs the same linalg MLIR correctly.")


def _from_turbine(evidence: Evidence) -> Blame:
    failed = evidence.failed
    if failed.stage is Stage.IMPORT:
        if evidence.shares("refbackend"):
            return Blame([_IMPORTER], "It stops in the importer, and so does torch-mlir's own.")
        return Blame(["Turbine's import"], "It stops while Turbine imports the exported graph.")
    if evidence.shares("refbackend"):
        reason = "IREE embeds torch-mlir, and torch-mlir's own backend fails the same way."
        return _in_torch_mlir("refbackend", evidence, reason)
    if failed.signature.startswith("failed to legalize operation 'torch."):
        return Blame(
            [f"IREE's copy of {_LOWERING}"], "A Torch operation is left without a lowering."
        )
    if evidence.passes("refbackend") and evidence.shares("linalg-iree"):
        return Blame(["IREE"], "IREE fails on linalg MLIR that the reference backend gets right.")
    if evidence.passes("functional-iree"):
        reason = "IREE gets it right without Turbine, as a function with no mutation in it."
        return Blame(
            ["Turbine's export and import", "IREE's handling of what Turbine emits"], reason
        )
    if evidence.passes("refbackend") and evidence.shares("functional-iree"):
        return Blame(["IREE"], "It fails without Turbine too, and torch-mlir's own path passes.")
    return Blame(["IREE", "torch-mlir"], "The other backends fail too, but in other ways.")


def _in_torch_mlir(base: str, evidence: Evidence, reason: str) -> Blame:
    if importer := _importer_alone(evidence):
        return Blame(importer.suspects, f"{reason} {importer.reason}")
    lowering = f"{_LOWERING} to {_DIALECTS[base]}"
    for other in ("imported-iree", *(n for n, d in _DIALECTS.items() if d != _DIALECTS[base])):
        if evidence.passes(other):
            return Blame([lowering], f"{reason} `{other}` gets the importer's output right.")
    reason += " The evidence does not decide between its importer and its lowering."
    return Blame(["torch-mlir"], reason)


def _importer_alone(evidence: Evidence) -> Blame | None:
    if evidence.passes("functional-iree") and evidence.shares("imported-iree"):
        reason = (
            "`imported-iree` fails and `functional-iree` passes: they differ in the importer only."
        )
        return Blame([_IMPORTER], reason)
    return None
