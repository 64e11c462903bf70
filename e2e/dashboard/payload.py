"""The history as JSON for the browser; `static/data.js` reads it.

The first page holds the index and the latest run. Every other run, and the past of every few cases,
is a chunk that is loaded when it is looked at. Users' text is never the key of an object.
"""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from e2e.dashboard.digest import MEASURES, State
from e2e.dashboard.history import ABSENT, Change, Ending, History
from e2e.results.diff import Kind
from e2e.results.merge import moment
from e2e.results.operators import DIRECTIONS
from e2e.results.records import Outcome, Stage

Json = dict[str, Any]

CASES_PER_CHUNK = 16
MAX_MESSAGE = 20_000
MAX_FAULTS = 50
# What a cell of the matrix can show. A flaky pass is not a pass.
STATUSES = (*Outcome, "flaky")


class Payload:
    def __init__(self, history: History) -> None:
        self._history = history
        self.cases = sorted({case for case, _ in history.tests})
        self.backends = sorted({backend for _, backend in history.tests})
        cases, backends = _numbered(self.cases), _numbered(self.backends)
        self._places = [(cases[case], backends[backend]) for case, backend in history.tests]
        self._tests = np.full((len(backends), len(cases)), ABSENT, np.int32)
        for test, (case, backend) in enumerate(self._places):
            self._tests[backend, case] = test

        states = _numbered(ending.state for ending in history.endings)
        self._states = list(states)
        # Each of these ends with the entry that ABSENT, as an index, picks.
        self._state_of = np.array([*(states[e.state] for e in history.endings), ABSENT])
        self._status_of = np.array([*(_status(state) for state in states), len(STATUSES)])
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
            "cases": self.cases,
            "backends": self.backends,
            "areas": list(areas),
            "areaOf": [areas[area or "other"] for area in self._areas],
            "operators": list(self.operators),
            "operatorOf": [self.operators.get(name, ABSENT) for name, _ in self._subjects],
            "directions": DIRECTIONS,
            "directionOf": [directions.get(name, ABSENT) for _, name in self._subjects],
            "statuses": STATUSES,
            "stages": list(Stage),
            "kinds": [[kind.name, kind.value, kind.is_regression] for kind in Kind],
            "casesPerChunk": CASES_PER_CHUNK,
            "runs": [self._summary(run, name) for run, name in enumerate(self._run_ids())],
            "leftOut": [file.public_message for file in self._history.left_out],
        }

    def counts(self, run: int) -> list[list[int]]:
        """By backend, how many results have each of `STATUSES`."""
        size = len(STATUSES)
        statuses = self._status_of[self._cells(run)]
        return [np.bincount(row, minlength=size)[:size].tolist() for row in statuses]

    def run_chunk(self, run: int) -> Json:
        entry, cells = self._history.runs[run], self._cells(run)
        changes = [*entry.changes, *entry.standing]
        before = self._state_of[[change.before for change in changes]]
        used = np.setdiff1d(np.concatenate([cells.ravel(), before]), [ABSENT])
        local = np.full(len(self._states) + 1, ABSENT)
        local[used] = np.arange(len(used))

        def row(change: Change) -> list[int | str]:
            before = int(local[self._state_of[change.before]])
            return [*self._places[change.test], change.kind.name, before, change.base, change.run]

        return {
            "states": [_state(self._states[state]) for state in used.tolist()],
            "cells": local[cells].tolist(),
            "changes": [row(change) for change in entry.changes],
            "standing": [row(change) for change in entry.standing],
            "faults": [[f.case, f.backend, _cut(f.message)] for f in entry.faults[:MAX_FAULTS]],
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

    def _run_ids(self) -> Iterator[str]:
        """Names for URLs, which stay the same as the history grows."""
        seen: Counter[str] = Counter()
        for entry in self._history.runs:
            stamp = f"{moment(entry.header.started):%Y%m%d-%H%M%S}"
            seen[stamp] += 1
            yield stamp if seen[stamp] == 1 else f"{stamp}-{seen[stamp]}"

    def _summary(self, run: int, name: str) -> Json:
        entry = self._history.runs[run]
        return {
            "id": name,
            "file": entry.name,
            "started": moment(entry.header.started).isoformat(timespec="seconds"),
            "toolchain": sorted(entry.header.toolchain.items()),
            "tier": entry.header.tier,
            "options": entry.header.options,
            "partial": entry.header.partial,
            "selection": entry.header.selection,
            "planned": entry.header.planned,
            "cutShort": entry.cut_short,
            "faults": len(entry.faults),
            "base": entry.base,
            "counts": self.counts(run),
            "regressions": len(entry.regressions),
            "fixes": len(entry.fixes),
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
            "measures": {
                name: base64.b64encode(series.tobytes()).decode()
                for name, series in zip(MEASURES, measures, strict=True)
                if series.any()
            },
        }

    def _detail(self, ending: Ending) -> Json:
        result = ending.result
        return {
            **_state(ending.state),
            "run": ending.run,
            "message": _cut(result.message),
            "mismatches": [[m.call, m.what, m.name, m.detail] for m in result.mismatches],
            "verdict": result.verdict,
            "reason": result.reason,
            "help": result.help,
            "rerun": result.rerun(self._history.runs[ending.run].header.options),
        }


def _numbered(items: Iterable[Any]) -> dict[Any, int]:
    """Each distinct item, numbered in order of appearance."""
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def _status(state: State) -> int:
    outcome = state.cause.outcome
    return STATUSES.index("flaky" if state.flaky and outcome is not Outcome.MISMATCH else outcome)


def _state(state: State) -> Json:
    optional: dict[str, Sequence[Any] | bool] = {
        "attempts": [attempt._asdict() for attempt in state.attempts],
        "places": state.places,
        "flaky": state.flaky,
    }
    present = {name: value for name, value in optional.items() if value}
    return {**state.cause._asdict(), "status": STATUSES[_status(state)], **present}


def _cut(message: str) -> str:
    if len(message) <= MAX_MESSAGE:
        return message
    gap = f"\n[{len(message) - MAX_MESSAGE} characters left out; the results file has them]\n"
    return message[: MAX_MESSAGE // 2] + gap + message[-MAX_MESSAGE // 2 :]
