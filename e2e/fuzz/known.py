"""The causes that a backend's expectations already record, and the programs that end in them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from e2e.fuzz import fingerprint
from e2e.fuzz.features import features_of, has_extremes
from e2e.fuzz.fingerprint import Fingerprint
from e2e.fuzz.operators import OPERATORS
from e2e.fuzz.steering import Pattern
from e2e.isolation.listing import CATALOGUE, case_files
from e2e.reduce.failure import WrongValue, wrong_at
from e2e.reduce.report_trials import ReportTrials
from e2e.results.expectations import Expectations, Known
from e2e.results.records import Cause, Outcome
from e2e.sketch.records import Sketch

SECONDS_EACH = 60
_AREAS = ("found", "inplace", "normalisation", "operators", "optimiser", "state")
_MOST_OPERATIONS = 8
_DTYPES = {"f32": "", "f16": ":float16", "f64": ":float64", "i64": ":int64", "bool": ":bool"}
_OF_DATABASE = re.compile(
    rf"OpDb_(?:nn_functional_|linalg_)?(\w+)_(forward|inplace|backward)_"
    rf"({'|'.join(_DTYPES)})(_\w+)?"
)


@dataclass
class KnownCauses:
    causes: dict[Fingerprint, str] = field(default_factory=dict)
    """Each with the name of a case, or of a finding, that shows it."""
    patterns: dict[Pattern, set[str]] = field(default_factory=lambda: defaultdict(set))
    """All that a small program has, with the causes that it was seen to end in."""

    def name_of(self, found: Fingerprint) -> str | None:
        """A fault of f32 is taken to be in every dtype."""
        return self.causes.get(replace(found, without_f32=False)) or self.causes.get(found)


def recorded(trials: ReportTrials, expectations: Expectations) -> KnownCauses:
    known = KnownCauses()
    failing = _failing(expectations, trials.toolchain)
    for name, entries in failing.items():
        for cause in (cause for entry in entries for cause in _spelt_out(entry)):
            if found := fingerprint.of_cause(cause):
                known.causes.setdefault(found, name)
        _note_operator(known, name, entries)
    files = case_files(CATALOGUE / area for area in _AREAS)
    for info in trials.supervisor.list_cases(files) if failing else ():
        sketch = trials.lift(info, "functions") if info.name in failing else ""
        if isinstance(sketch, str) or sketch.without or sketch.operations > _MOST_OPERATIONS:
            continue
        for entry in failing[info.name] if (facts := trials.facts(sketch)) else ():
            flagged = expectations.overlay and not entry.inherited
            for cause, wrong in _endings(trials, sketch, entry, info.name):
                found = fingerprint.of_program(sketch, facts or {}, cause, wrong)
                found = fingerprint.of_cause(cause) or replace(found, flagged=flagged)
                name = known.causes.setdefault(found, info.name)
                if not has_extremes(sketch):  # On ordinary values, its operators are worth trying.
                    known.patterns[features_of(sketch, facts or {})].add(name)
    return known


def _failing(expectations: Expectations, toolchain: Mapping[str, str]) -> dict[str, list[Known]]:
    """With a base's failures that a variant overrides: other programs may still end in them."""
    found = defaultdict(list)
    for entry in expectations.causes:
        fails = set(entry.outcomes) - {Outcome.PASS, Outcome.INVALID}
        if fails and entry.applies_to(toolchain) and not entry.options:
            for name in entry.cases:
                found[name].append(entry)
    return dict(found)


def _note_operator(known: KnownCauses, case: str, entries: list[Known]) -> None:
    """The name of a case of the operator database tells its program."""
    parts = _OF_DATABASE.fullmatch(case)
    if not parts or all(parts[1] != operator.name for operator in OPERATORS):
        return
    name = parts[1] + {"inplace": "_", "backward": "_backward"}.get(parts[2], "")
    for cause in (cause for entry in entries for cause in _spelt_out(entry)):
        symptom = f"{cause.outcome} at {cause.stage}"
        symptom = "wrong values" if cause.outcome is Outcome.MISMATCH else symptom
        found = fingerprint.of_cause(cause) or Fingerprint(symptom, frozenset({name}))
        first = known.causes.setdefault(found, case)
        if not parts[4]:  # The others have unusual options, and most calls are spared.
            known.patterns[frozenset({name + _DTYPES[parts[3]]})].add(first)


def _spelt_out(entry: Known) -> list[Cause]:
    return [Cause(o, t, s) for o in entry.outcomes for t in entry.stages for s in entry.signatures]


def _endings(
    trials: ReportTrials, sketch: Sketch, entry: Known, case: str
) -> Iterator[tuple[Cause, WrongValue | None]]:
    kinds = set(entry.severities[case].kinds) if case in entry.severities else set()
    for cause in _spelt_out(entry) or _observed(trials, sketch, entry):
        if cause.outcome is not Outcome.MISMATCH:
            yield cause, None
            continue
        kind = "type" if kinds == {"type"} else "values"
        for place in cause.signature.split("; "):
            what, _, name = place.partition(" ")
            yield cause, wrong_at(sketch, 1, what, name, kind)


def _observed(trials: ReportTrials, sketch: Sketch, entry: Known) -> list[Cause]:
    """Undefined behaviour may be recorded without a signature, so the case is run for one."""
    cause = trials.attempt(sketch, SECONDS_EACH, fresh=True).cause
    return [cause] if cause.outcome is not Outcome.PASS and entry.admits(cause) else []
