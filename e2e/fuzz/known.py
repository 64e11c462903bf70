"""The causes that a backend's expectations already record."""

from e2e.fuzz import fingerprint
from e2e.fuzz.fingerprint import Fingerprint
from e2e.fuzz.hunt import SECONDS_EACH
from e2e.isolation.listing import CATALOGUE, case_files
from e2e.reduce.sketch import Sketch
from e2e.reduce.trials import Trials
from e2e.results.expectations import Expectations, Known
from e2e.results.records import Cause, Outcome

_AREAS = ("inplace", "state")
_MOST_OPERATIONS = 8


def known_causes(trials: Trials, expectations: Expectations) -> dict[Fingerprint, str]:
    """Each with the name of a case that shows it."""
    known: dict[Fingerprint, str] = {}
    vague: dict[str, list[Known]] = {}
    for entry in expectations.causes:
        if not (entry.cases and entry.applies_to(trials.toolchain)):
            continue
        told = [fingerprint.of_cause(cause) for cause in _spelt_out(entry)]
        for found in filter(None, told):
            known.setdefault(found, entry.cases[0])
        if not (told and all(told)):
            for name in entry.cases:
                vague.setdefault(name, []).append(entry)
    files = case_files(CATALOGUE / area for area in _AREAS)
    for info in trials.supervisor.list_cases(files) if vague else ():
        sketch = trials.lift(info, "functions") if info.name in vague else ""
        if isinstance(sketch, str) or sketch.operations > _MOST_OPERATIONS:
            continue
        if not (facts := trials.facts(sketch)):
            continue
        for entry in vague[info.name]:
            for cause in _spelt_out(entry) or _observed(trials, sketch, entry):
                for place in cause.signature.split("; "):
                    found = fingerprint.of_program(sketch, facts, cause, place.startswith("output"))
                    known.setdefault(found, info.name)
    return known


def _spelt_out(entry: Known) -> list[Cause]:
    return [Cause(o, t, s) for o in entry.outcomes for t in entry.stages for s in entry.signatures]


def _observed(trials: Trials, sketch: Sketch, entry: Known) -> list[Cause]:
    """Undefined behaviour may be recorded without a signature, so the case is run for one."""
    cause = trials.attempt(sketch, SECONDS_EACH, fresh=True).cause
    return [cause] if cause.outcome is not Outcome.PASS and entry.admits(cause) else []
