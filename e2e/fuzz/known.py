"""The causes that a backend's expectations already record."""

from e2e.engine.listing import CATALOGUE, case_files
from e2e.fuzz import fingerprint
from e2e.fuzz.fingerprint import Fingerprint
from e2e.reduce.lab import Lab
from e2e.results.expectations import Expectations
from e2e.results.records import Cause

_AREAS = ("inplace", "state")
_MOST_OPERATIONS = 8


def known_causes(lab: Lab, expectations: Expectations) -> dict[Fingerprint, str]:
    """Each with the name of a case that shows it."""
    known: dict[Fingerprint, str] = {}
    vague: dict[str, list[Cause]] = {}
    for entry in expectations.causes:
        if not (entry.cases and entry.applies_to(lab.toolchains[lab.backend.name])):
            continue
        causes = [
            Cause(o, t, s) for o in entry.outcomes for t in entry.stages for s in entry.signatures
        ]
        for cause in causes:
            if found := fingerprint.of_cause(cause):
                known.setdefault(found, entry.cases[0])
            else:
                for name in entry.cases:
                    vague.setdefault(name, []).append(cause)
    files = case_files(CATALOGUE / area for area in _AREAS)
    for info in lab.supervisor.list_cases(files) if vague else ():
        sketch = lab.lift(info, "functions") if info.name in vague else ""
        if isinstance(sketch, str) or sketch.operations > _MOST_OPERATIONS:
            continue
        if facts := lab.facts(sketch):
            for cause in vague[info.name]:
                for place in cause.signature.split("; "):
                    found = fingerprint.of_program(sketch, facts, cause, place.startswith("output"))
                    known.setdefault(found, info.name)
    return known
