"""What other backends do with a failing program."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from e2e.backend.discovery import BackendRef, available_backends
from e2e.config import Config
from e2e.errors import HarnessError
from e2e.reduce.failure import gist
from e2e.results.records import Outcome, Result

_OWN = {
    "decomposed-torch": "DecomposedTorch",
    "imported-iree": "ImportedIree",
    "functional-iree": "FunctionalIree",
}
PATHS = {
    "torch-export": "the exported graph, run by PyTorch",
    "decomposed-torch": "the graph with torch-mlir's decompositions, run by PyTorch",
    "refbackend": "torch-mlir's importer, lowering to linalg and reference backend",
    "linalg-iree": "torch-mlir's importer and lowering to linalg, then IREE",
    "tosa-iree": "torch-mlir's importer and lowering to TOSA, then IREE",
    "stablehlo-iree": "torch-mlir's importer and lowering to StableHLO, then IREE",
    "imported-iree": "torch-mlir's importer, then IREE with its copy of the lowering",
    "functional-iree": "IREE with its copies of importer and lowering, without mutation",
    "iree-llvm-cpu": "Turbine, then IREE with its copies of importer and lowering",
}


class Standing(StrEnum):
    PASSES = "passes"
    SAME = "fails the same way"
    OTHER = "fails another way"


def witnesses(config: Config) -> list[BackendRef]:
    own = {n: BackendRef(n, f"e2e.reduce.worker.witnesses:{c}", n) for n, c in _OWN.items()}
    known = own | available_backends(config)
    return [known[name] for name in PATHS if name in known]


class Evidence:
    """Runs a witness when it is first asked about. One that is missing neither passes nor fails."""

    def __init__(
        self, failed: Result, available: Sequence[str], run: Callable[[str], Result]
    ) -> None:
        self.failed = failed
        self.results = {failed.backend: failed}
        self._untried = set(available) - {failed.backend}
        self._run = run

    def standing(self, backend: str) -> Standing | None:
        if backend in self._untried:
            self._untried.remove(backend)
            try:
                self.results[backend] = self._run(backend)
            except HarnessError:
                return None
        if (result := self.results.get(backend)) is None:
            return None
        if result.outcome is Outcome.PASS:
            return Standing.PASSES
        return Standing.SAME if _same(self.failed, result) else Standing.OTHER

    def passes(self, backend: str) -> bool:
        return self.standing(backend) is Standing.PASSES

    def shares(self, backend: str) -> bool:
        return self.standing(backend) is Standing.SAME


def _same(one: Result, other: Result) -> bool:
    """Stages and signals differ between backends, where one fault is met at different points."""
    if one.outcome is not other.outcome:
        return False
    if one.outcome is Outcome.MISMATCH:  # The details hold the wrong values themselves.
        return not set(one.mismatches).isdisjoint(other.mismatches)
    return one.outcome is not Outcome.ERROR or gist(one.signature) == gist(other.signature)
