"""The support table: for each operator, backend and direction, what its cases came to."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from e2e.results.records import Outcome, Result

DIRECTIONS = ("forward", "backward")
_SHORT_TABLE = (
    "Most of what iree-llvm-cpu refuses and refbackend passes is the effect of Turbine's short "
    'table of decompositions. A variant with decompositions = "torch-mlir" shows what lies behind.'
)


@dataclass
class Support:
    """The cases of one cell, by name. A crash or a timeout gives no answer, as a refusal does."""

    passed: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        """The worst that happened."""
        return "wrong" if self.wrong else "refused" if self.refused else "passes"

    def __str__(self) -> str:
        total = len(self.passed) + len(self.refused) + len(self.wrong)
        worst = len(self.wrong or self.refused or self.passed)
        return self.status if worst == total else f"{self.status} {worst}/{total}"


Table = dict[str, dict[tuple[str, str], Support]]
"""By operator, then by backend and direction."""


def caveat(backends: Iterable[str]) -> str:
    """What a reader must know before comparing these backends' columns."""
    return _SHORT_TABLE if "iree-llvm-cpu" in backends else ""


def support_table(results: Iterable[Result]) -> Table:
    """Invalid cases say nothing of a backend, and are left out."""
    table: Table = {}
    for result in results:
        if result.operator and result.outcome is not Outcome.INVALID:
            row = table.setdefault(result.operator, {})
            cell = row.setdefault((result.backend, result.direction), Support())
            names = {Outcome.PASS: cell.passed, Outcome.MISMATCH: cell.wrong}
            names.get(result.outcome, cell.refused).append(result.case)
    return dict(sorted(table.items()))
