"""Running generated programs: known causes are set aside, and each new one is reduced."""

import contextlib
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from e2e.errors import HarnessError
from e2e.fuzz import fingerprint
from e2e.fuzz.fingerprint import Fingerprint
from e2e.progress import Status
from e2e.reduce import passes
from e2e.reduce.failure import Failure
from e2e.reduce.printing import Printer
from e2e.reduce.reduction import finish
from e2e.reduce.search import Best, OutOfTime, Search
from e2e.reduce.sketch import Sketch
from e2e.reduce.trials import Trials
from e2e.results.records import Outcome, Result
from e2e.text import printable

SECONDS_EACH = 60
_SECONDS_TO_REDUCE = 300


class _Recognised(Exception):
    pass


@dataclass
class Tally:
    programs: int = 0
    passed: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)
    """By the case, or the finding, that has the same cause."""
    findings: list[str] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)
    """Programs that were flaky, invalid, or too much for the harness."""


class Hunt:
    def __init__(
        self, trials: Trials, seed: int, known: dict[Fingerprint, str], folder: Path, status: Status
    ) -> None:
        self.tally = Tally()
        self._trials, self._seed, self._known = trials, seed, known
        self._folder, self._status = folder, status

    def run(self, deadline: float, most: int | None) -> None:
        """A reduction that is under way at the deadline is finished."""
        self._folder.mkdir(parents=True, exist_ok=True)
        tally = self.tally
        with (self._folder / "log.txt").open("x", encoding="utf-8", buffering=1) as log:
            while time.monotonic() < deadline and tally.programs != most:
                number = tally.programs + 1
                log.write(f"{number}: {printable(self._try(number))}\n")
                tally.programs = number
                self._status.update(
                    f"{number} programs: {tally.passed} pass, {tally.set_aside.total()} known, "
                    f"{len(tally.findings)} new"
                )

    def _try(self, number: int) -> str:
        """Deal with one program, and say how it went."""
        sketch: Sketch = self._trials.supervisor.call(
            "e2e.fuzz.generator:generate", self._seed, number
        )
        try:
            result = self._trials.attempt(sketch, SECONDS_EACH)
        except HarnessError as error:
            return self._unjudged(number, sketch, f"harness error: {str(error).splitlines()[-1]}")
        if result.outcome is Outcome.PASS:
            self.tally.passed += 1
            return "pass"
        if result.outcome is Outcome.INVALID:
            return self._unjudged(number, sketch, str(result.cause))
        return self._triage(number, sketch, result)

    def _triage(self, number: int, sketch: Sketch, result: Result) -> str:
        start = Best(sketch, result, Failure.of(sketch, result), self._trials.facts(sketch) or {})
        deadline = time.monotonic() + _SECONDS_TO_REDUCE
        search = Search(self._trials, start, SECONDS_EACH, deadline, self._stop_if_known)
        with contextlib.suppress(_Recognised, OutOfTime):
            self._stop_if_known(search)
            passes.shrink_structure(search)
        best = search.best
        if (found := _fingerprint(best)) in self._known:
            self.tally.set_aside[self._known[found]] += 1
            return f"{result.cause}; set aside as {self._known[found]}"
        again = self._trials.attempt(best.sketch, SECONDS_EACH, fresh=True)
        if not best.failure.shown_by(best.sketch, again):
            return self._unjudged(number, sketch, f"fails only sometimes: {result.cause}")

        name = self._known[found] = f"program-{number}"
        self._status.say(f"{name} is new: {found}")
        self.tally.findings.append(f"{self._folder / name}: {found}")
        self._save(number, sketch, self._folder / name / "original.py")
        case = f"Fuzzed_{self._seed}_{number}"
        reduced = finish(search, sketch, case, SECONDS_EACH, self._folder / name, self._status)
        if reduced.interrupted:
            raise KeyboardInterrupt
        if not reduced.report.verified:
            self.tally.findings[-1] += " (no script was seen to show it)"
        self._known.setdefault(_fingerprint(search.best), name)
        return f"{result.cause}; new: {found}"

    def _stop_if_known(self, search: Search) -> None:
        if _fingerprint(search.best) in self._known:
            raise _Recognised

    def _unjudged(self, number: int, sketch: Sketch, reason: str) -> str:
        self._save(number, sketch, file := self._folder / f"program-{number}.py")
        self.tally.unjudged.append(f"{file}: {reason}")
        return reason

    def _save(self, number: int, sketch: Sketch, file: Path) -> None:
        name = f"Generated_{self._seed}_{number}".replace("-", "minus")
        file.parent.mkdir(exist_ok=True)
        text = Printer(sketch).case(name, f"Program {number} of seed {self._seed}.")
        file.write_text(text, encoding="utf-8")


def _fingerprint(best: Best) -> Fingerprint:
    cause, wrong = best.result.cause, best.failure.wrong
    returned = bool(wrong and wrong.returned)
    return fingerprint.of_program(best.sketch, best.facts, cause, returned)
