"""The history as JSON for the browser; `static/data.js` reads it.

The first page holds the index and the latest run. Every other run, and the past of every few cases,
is a chunk that is loaded when it is looked at. Users' text is never the key of an object.
"""

import base64
import itertools
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from e2e.dashboard.run_arrays import MEASURES
from e2e.dashboard.status import LATER_RUN, Statuses, toolchain_spans, unfitness
from e2e.dashboard.timeline import ABSENT, Change, Ending, History, PastRun
from e2e.results.changes import Kind, State
from e2e.results.evidence import Evidence
from e2e.results.merge import utc_time
from e2e.results.operators import DIRECTIONS, caveat
from e2e.results.records import Fault, Outcome, Result, Stage
from e2e.results.severity import Severity, error_limit, most_allowed, why_answer_is_worse

Json = dict[str, Any]

CASES_PER_CHUNK = 16
MAX_MESSAGE = 20_000
MAX_LISTED = 50
# What a cell of the matrix can show. A flaky pass is not a pass.
STATUSES = (*Outcome, "flaky")
DTYPES = ("f32", "f64", "f16", "bf16", "i64", "i32", "i16", "i8", "u8", "bool", "c64")
# Where a generated case's name has its first operand's dtype. An operator may be called `bool` too.
_BEFORE_DTYPE = r"Sweep\.\w+\.\w+\.|OpDb_\w+_(?:forward|inplace|backward)_"
_DTYPE = re.compile(rf"(?:{_BEFORE_DTYPE})({'|'.join(DTYPES)})(?![^-._])")


class Payload:
    def __init__(self, history: History) -> None:
        self._history = history
        self.cases = sorted({case for case, _ in history.tests})
        self.backends = sorted({backend for run in history.runs for backend in run.backends})
        cases, backends = _numbered(self.cases), _numbered(self.backends)
        self._places = [(cases[case], backends[backend]) for case, backend in history.tests]
        self._tests = np.full((len(backends), len(cases)), ABSENT, np.int32)
        for test, (case, backend) in enumerate(self._places):
            self._tests[backend, case] = test

        self.states = _numbered(ending.state for ending in history.endings)
        # A cell shows a state, and is found by the reason that the expectations give for it.
        shown = {_shown_as(ending): ending for ending in history.endings}
        self._shown = [self._state(ending) for ending in shown.values()]
        numbers = _numbered(shown)
        # Each of these ends with the item that ABSENT, as an index, picks.
        self._state_of = np.array([*(numbers[_shown_as(e)] for e in history.endings), ABSENT])
        self._status_of = np.array([*(_status(state) for state, *_ in shown), len(STATUSES)])
        self._statuses = Statuses(history)
        self._options = _numbered(tuple(run.header.options) for run in history.runs)
        self._conditions = _numbered(_conditions(run) for run in history.runs)
        self._worse: dict[int, list[Change]] = {}
        for change in (c for run in history.runs for c in run.changes):
            if change.kind in (Kind.WORSE_ANSWER, Kind.WRONG_PLACE):
                self._worse.setdefault(change.test, []).append(change)
        self._grid = np.pad(history.grid, ((0, 0), (0, 1)), constant_values=ABSENT)

        self._areas = [""] * len(cases)
        self._sources = [""] * len(cases)
        self._subjects = [("", "")] * len(cases)
        for ending in sorted(history.endings, key=lambda ending: ending.run):
            case = cases[ending.result.case]
            self._areas[case] = ending.result.area or self._areas[case]
            self._sources[case] = ending.result.source or self._sources[case]
            if ending.result.operator:
                self._subjects[case] = ending.result.operator, ending.result.direction
        self.operators = _numbered(
            sorted({ending.result.operator for ending in history.endings} - {""})
        )

    def index(self) -> Json:
        areas = _numbered(sorted(area or "other" for area in self._areas))
        directions = _numbered(DIRECTIONS)
        return {
            "cases": list(_front_coded(self.cases)),
            "backends": self.backends,
            "areas": list(areas),
            "areaOf": [areas[area or "other"] for area in self._areas],
            "operators": list(self.operators),
            "operatorOf": [self.operators.get(name, ABSENT) for name, _ in self._subjects],
            "dtypes": DTYPES,
            "dtypeOf": [
                _dtype(case) if operator else ABSENT
                for case, (operator, _) in zip(self.cases, self._subjects, strict=True)
            ],
            "conditions": [json.loads(text) for text in self._conditions],
            "laterRun": LATER_RUN,
            "directions": DIRECTIONS,
            "supportCaveat": caveat(self.backends),
            "directionOf": [directions.get(name, ABSENT) for _, name in self._subjects],
            "statuses": STATUSES,
            "stages": list(Stage),
            "kinds": [[kind.name, kind.value, kind.is_regression] for kind in Kind],
            "casesPerChunk": CASES_PER_CHUNK,
            "runs": [self._summary(run, name) for run, name in enumerate(self._run_ids())],
            "leftOut": [self._history.public_message(file) for file in self._history.left_out],
        }

    def counts(self, run: int) -> list[list[int]]:
        """By backend, how many results have each of `STATUSES`."""
        size = len(STATUSES)
        statuses = self._status_of[self._cells(run)]
        return [np.bincount(row, minlength=size)[:size].tolist() for row in statuses]

    def run_chunk(self, number: int) -> Json:
        history, cells = self._history, self._cells(number)
        run, coverage = history.runs[number], history.runs[number].coverage
        changes = [*run.changes, *run.standing]
        sides = [self._side(side, c.test) for c in changes for side in (c.base, c.latest)]
        used = np.setdiff1d(np.concatenate([cells.ravel(), sides]), [ABSENT]).astype(int)
        local = np.full(len(self._shown) + 1, ABSENT)
        local[used] = np.arange(len(used))

        def row(change: Change) -> list[Any]:
            test, runs = change.test, (change.base, change.latest)
            states = [int(local[self._side(side, test)]) for side in runs]
            errors = [_finite(history.errors[side, test]) for side in runs]
            return [
                *self._places[test],
                change.kind.name,
                states,
                errors,
                *runs,
                change.run,
                self._failing_so_since(change),
            ]

        return {
            "states": [self._shown[state] for state in used.tolist()],
            "cells": local[cells].tolist(),
            "errors": list(self._errors(number)),
            "absences": list(self._absences(number)),
            "changes": [row(change) for change in run.changes],
            "standing": [row(change) for change in run.standing],
            "faults": [
                [f.case, f.backend, _cut(f.message)] for f in coverage.harness_errors[:MAX_LISTED]
            ],
            "skips": [
                [s.case or s.path, s.backend, _cut(s.reason)] for s in coverage.skips[:MAX_LISTED]
            ],
        }

    def case_chunks(self) -> Iterator[list[Json]]:
        for start in range(0, len(self.cases), CASES_PER_CHUNK):
            yield [
                {
                    "source": self._sources[case],
                    "tests": [self._past(test) for test in self._tests[:, case].tolist()],
                }
                for case in range(start, min(start + CASES_PER_CHUNK, len(self.cases)))
            ]

    def _cells(self, run: int) -> Any:
        """By backend and case: an index into the states, or ABSENT."""
        return self._state_of[self._grid[run, self._tests]]

    def _side(self, run: int, test: int) -> int:
        return ABSENT if run == ABSENT else int(self._state_of[self._grid[run, test]])

    def _failing_so_since(self, change: Change) -> list[int] | None:
        """The runs between which a regression came to fail as it last did, if it changed."""
        history = self._history
        endings = history.grid[change.run : change.latest + 1, change.test].tolist()
        causes = [
            (run, history.endings[e].state.cause)
            for run, e in enumerate(endings, change.run)
            if e != ABSENT
        ]
        spans = [[a, b] for (a, old), (b, new) in itertools.pairwise(causes) if old != new]
        return spans[-1] if spans and change.kind is not Kind.VANISHED else None

    def _errors(self, run: int) -> Iterator[list[Any]]:
        """For each wrong answer: its error, and the least error that would be worse."""
        for test in np.flatnonzero(np.isfinite(self._history.errors[run])).tolist():
            result = self._history.result(run, test)
            if allowed := most_allowed(result):
                yield [*self._places[test], result.error, _finite(error_limit(allowed))]

    def _absences(self, run: int) -> Iterator[list[Any]]:
        """The tests that the run lacks for a reason of their own."""
        coverage = self._history.runs[run].coverage
        if coverage.harness_errors or coverage.skips:
            for test in np.flatnonzero(self._history.grid[run] == ABSENT).tolist():
                absence = coverage.absence(self._history.examples[test])
                if absence is not coverage.usual_absence:
                    yield [*self._places[test], absence.value]

    def _run_ids(self) -> Iterator[str]:
        """Names for URLs, which stay the same as the history grows."""
        seen: Counter[str] = Counter()
        for run in self._history.runs:
            stamp = f"{utc_time(run.header.started):%Y%m%d-%H%M%S}"
            seen[stamp] += 1
            yield stamp if seen[stamp] == 1 else f"{stamp}-{seen[stamp]}"

    def _summary(self, number: int, name: str) -> Json:
        run, status = self._history.runs[number], self._statuses.of(number)
        header, coverage = run.header, run.coverage
        flags = [doubt.label for doubt in unfitness(coverage, "")] + ["partial"] * header.partial
        # The page has a notice of its own for a run cut short, and one for harness errors.
        doubts = [d for d in (*status.obstacles, *status.cautions) if d.label not in flags]
        return {
            "id": name,
            "file": self._history.file_names[run.source.path],
            "started": utc_time(header.started).isoformat(timespec="seconds"),
            "toolchain": sorted(header.toolchain.items()),
            "conditions": self._conditions[_conditions(run)],
            "tier": header.tier,
            "options": header.options,
            "optionsNumber": self._options[tuple(header.options)],
            "partial": header.partial,
            "selection": header.selection,
            "planned": header.planned,
            "cutShort": coverage.cut_short,
            "faults": len(coverage.harness_errors),
            "skips": len(coverage.skips),
            "flags": list(dict.fromkeys(flags)),
            "absence": coverage.usual_absence.value,
            "findings": Evidence.of_run(coverage).value,
            "previous": run.previous,
            "base": run.base,
            "spans": toolchain_spans(run, number),
            "tone": status.tone,
            "labels": status.labels,
            "doubts": [doubt.sentence for doubt in doubts[:MAX_LISTED]],
            "counts": self.counts(number),
            "regressions": len(run.regressions),
            "fixes": len(run.fixes),
        }

    def _past(self, test: int) -> Json | None:
        if test == ABSENT:
            return None
        column = self._history.grid[:, test]
        starts = [0, *(np.flatnonzero(np.diff(column)) + 1).tolist()]
        endings = _numbered(ending for ending in column[starts].tolist() if ending != ABSENT)
        measures = self._history.measures[:, test].T.astype("<u2")
        return {
            "stretches": [[start, endings.get(int(column[start]), ABSENT)] for start in starts],
            "endings": [self._detail(self._history.endings[ending]) for ending in endings],
            "worse": [[c.base, c.run, self._how_worse(c)] for c in self._worse.get(test, ())],
            "measures": {
                name: base64.b64encode(series.tobytes()).decode()
                for name, series in zip(MEASURES, measures, strict=True)
                if series.any()
            },
        }

    def _how_worse(self, change: Change) -> str:
        sides = (self._history.result(run, change.test) for run in (change.base, change.run))
        return (
            change.kind is Kind.WORSE_ANSWER and why_answer_is_worse(*sides)
        ) or change.kind.value

    def _detail(self, ending: Ending) -> Json:
        result = ending.result
        return {
            **self._state(ending),
            "run": ending.run,
            "message": _cut(result.message),
            "mismatches": [[m.call, m.what, m.name, m.detail] for m in result.mismatches],
            "verdict": result.verdict,
            "unjudged": [
                [u.call, u.what, u.name, u.count, u.cause, u.detail] for u in result.unjudged
            ],
            "help": result.help,
            "reruns": [result.rerun(options) for options in self._options],
        }

    def _state(self, ending: Ending) -> Json:
        state = ending.state
        optional: dict[str, Any] = {
            "attempts": [attempt._asdict() for attempt in state.attempts],
            "flaky": state.flaky,
            "reason": ending.result.reason,
            "fault": ending.result.known_fault and asdict(ending.result.known_fault),
            "severity": _severity(ending.result),
        }
        present = {name: value for name, value in optional.items() if value}
        status = STATUSES[_status(state)]
        return {"id": self.states[state], **state.cause._asdict(), "status": status, **present}


def _conditions(run: PastRun) -> str:
    """As text, since most runs share theirs."""
    setups = [[backend, list(setup.items())] for backend, setup in run.conditions.setups.items()]
    return json.dumps({"setups": setups, "used": list(run.conditions.used.items())})


def _front_coded(names: Iterable[str]) -> Iterator[list[int | str]]:
    """Each as how many letters it shares with the one before, and the rest. Sorted generated
    cases differ only towards their ends, and in full they would be most of the first page."""
    for before, name in itertools.pairwise(["", *names]):
        shared = len(os.path.commonprefix([before, name]))  # noqa: RUF071
        yield [shared, name[shared:]]


def _dtype(case: str) -> int:
    return DTYPES.index(found[1]) if (found := _DTYPE.match(case)) else ABSENT


def _shown_as(ending: Ending) -> tuple[State, str, Fault | None]:
    return ending.state, ending.result.reason, ending.result.known_fault


def _numbered(items: Iterable[Any]) -> dict[Any, int]:
    """Each distinct item, numbered in order of appearance."""
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def _status(state: State) -> int:
    outcome = state.cause.outcome
    return STATUSES.index("flaky" if state.flaky and outcome is not Outcome.MISMATCH else outcome)


def _severity(result: Result) -> str:
    severity = Severity.of(result)
    return f"{' and '.join(sorted(severity.kinds))} from call {severity.call}" if severity else ""


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _cut(message: str) -> str:
    if len(message) <= MAX_MESSAGE:
        return message
    gap = f"\n[{len(message) - MAX_MESSAGE} characters left out; the results file has them]\n"
    return message[: MAX_MESSAGE // 2] + gap + message[-MAX_MESSAGE // 2 :]
