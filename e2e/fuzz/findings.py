"""What a hunt has found, and which of its findings have one root cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.fuzz.features import loosened
from e2e.fuzz.fingerprint import Fingerprint
from e2e.gate.since import Since
from e2e.reduce.search import Best
from e2e.sketch.records import Sketch


@dataclass
class FuzzFinding:
    case: str
    folder: Path
    fingerprint: Fingerprint
    original: Sketch
    best: Best
    flags: Sequence[str]
    """The fewest of a variant's with which it shows."""
    seconds: float
    """Into the hunt."""
    since: Since | None = None
    remark: str = ""

    def __str__(self) -> str:
        facts = [f"needs {' '.join(self.flags)}" if self.flags else "", self.since, self.remark]
        return "; ".join(map(str, filter(None, [f"{self.folder}: {self.fingerprint}", *facts])))


def by_root_cause(findings: Sequence[FuzzFinding]) -> list[list[FuzzFinding]]:
    """In each group, the smallest program is first."""
    groups: list[list[FuzzFinding]] = []
    for finding in sorted(findings, key=lambda each: each.best.sketch.operations):
        if group := next((group for group in groups if _related(group[0], finding)), None):
            group.append(finding)
        else:
            groups.append([finding])
    return sorted(groups, key=lambda group: min(finding.seconds for finding in group))


def _related(one: FuzzFinding, other: FuzzFinding) -> bool:
    """Reduced programs that differ still have one cause if all else points to it.

    That is so if they share a family of operators or a trait, and the same flags or the same
    release brought both on. That both need no flag, or have always failed, says nothing.
    """
    brought_on = [
        (f.flags, f.since.version if f.since and f.since.exact else "") for f in (one, other)
    ]
    return (
        one.fingerprint.symptom == other.fingerprint.symptom
        and brought_on[0] == brought_on[1]
        and any(brought_on[0])
        and not loosened(one.fingerprint.features).isdisjoint(loosened(other.fingerprint.features))
    )
