"""Running generated programs: known causes are set aside, and each new one is kept."""

import contextlib
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from e2e.backend import flags
from e2e.backend.discovery import BackendRef
from e2e.errors import HarnessError
from e2e.files import naming
from e2e.fuzz import fingerprint
from e2e.fuzz.features import features_of, loosened, operators_in, pairs_in
from e2e.fuzz.findings import FuzzFinding
from e2e.fuzz.fingerprint import Fingerprint
from e2e.fuzz.known import SECONDS_EACH, KnownCauses
from e2e.fuzz.steering import Steering
from e2e.progress import Status
from e2e.reduce import passes
from e2e.reduce.failure import Failure
from e2e.reduce.report_trials import ReportTrials
from e2e.reduce.search import Best, OutOfTime, Search
from e2e.reduce.writeup import Writeup
from e2e.results.records import ROUNDING, TIES, Outcome, Result
from e2e.sketch.printing import Printer
from e2e.sketch.records import Facts, Sketch
from e2e.text import printable

_SECONDS_TO_REDUCE = 120


class _Recognised(Exception):
    pass


@dataclass
class Tally:
    programs: int = 0
    passed: int = 0
    noisy: int = 0
    """Programs whose own rounding or ties leave too little to judge by."""
    set_aside: Counter[str] = field(default_factory=Counter)
    """By the case, or the finding, that has the same cause."""
    findings: list[FuzzFinding] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)
    """Programs that were flaky, invalid, or too much for the harness."""
    operators: set[str] = field(default_factory=set)
    pairs: int = 0
    """Of operators, in the programs that passed."""
    seconds: float = 0


class Hunt:
    """Several threads may run it at once, each with its own `ReportTrials`."""

    def __init__(
        self,
        seed: int,
        known: KnownCauses,
        folder: Path,
        status: Status,
        operators: Sequence[str] = (),
    ) -> None:
        self.tally, self._operators = Tally(), operators
        self._seed, self._known, self._folder, self._status = seed, known, folder, status
        self._steering = Steering()
        for pattern in known.patterns:
            self._steering.failed(pattern, generalise=False)
        self._numbers, self._lock, self._start = (
            itertools.count(1),
            threading.Lock(),
            time.monotonic(),
        )
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, trials: ReportTrials, deadline: float, most: int | None) -> None:
        """A program that is under way at the deadline is dealt with."""
        tally, file = self.tally, self._folder / "log.txt"
        while time.monotonic() < deadline:
            with self._lock:
                number, bias = next(self._numbers), self._steering.bias()
            if most is not None and number > most:
                return
            made = trials.supervisor.call(
                "e2e.fuzz.generator:generate", self._seed, number, bias, self._operators
            )
            verdict = self._try(trials, number, *made)
            with self._lock, naming(file), file.open("a", encoding="utf-8") as log:
                log.write(f"{number}: {printable(verdict)}\n")
                tally.programs += 1
                tally.pairs, tally.seconds = len(self._steering.tried), self._seconds()
                self._status.update(
                    f"{tally.programs} programs: {tally.passed} pass, "
                    f"{tally.set_aside.total()} known, {len(tally.findings)} new"
                )

    def _try(
        self, trials: ReportTrials, number: int, sketch: Sketch, facts: Mapping[str, Facts]
    ) -> str:
        """Deal with one program, and say how it went."""
        self.tally.operators.update(operators_in(sketch))
        try:
            result = trials.attempt(sketch, SECONDS_EACH)
        except HarnessError as error:
            return self._unjudged(number, sketch, f"harness error: {str(error).splitlines()[-1]}")
        noisy = any(each.cause in (ROUNDING, TIES) for each in result.unjudged)
        if result.outcome is Outcome.INVALID and not noisy:
            return self._unjudged(number, sketch, str(result.cause))
        if result.outcome not in (Outcome.PASS, Outcome.INVALID):
            start = Best(sketch, result, Failure.of(sketch, result), facts)
            return f"{result.cause}; {self._triage(trials, number, start)}"
        with self._lock:
            if result.outcome is Outcome.INVALID:
                self.tally.noisy += 1
                return str(result.cause)
            self.tally.passed += 1
            pairs = (pair for method in sketch.methods.values() for pair in pairs_in(method.steps))
            self._steering.passed(features_of(sketch, facts), pairs)
        return "pass"

    def _triage(self, trials: ReportTrials, number: int, start: Best) -> str:
        deadline = time.monotonic() + _SECONDS_TO_REDUCE
        search = Search(trials, start, SECONDS_EACH, deadline, self._stop_if_known)
        try:
            self._stop_if_known(search)
            with contextlib.suppress(OutOfTime):
                passes.shrink_structure(search)
        except _Recognised as recognised:
            return self._set_aside(*recognised.args)
        best = search.best
        pattern, found = features_of(best.sketch, best.facts), _fingerprint(best)
        if not fingerprint.of_cause(best.result.cause) and (base := trials.backend.parent):
            found = replace(found, flagged=not _fails_on(trials, best)(base))
        if not self._known.name_of(found):
            again = trials.attempt(best.sketch, SECONDS_EACH, fresh=True)
            if not best.failure.shown_by(best.sketch, again):
                return self._unjudged(number, best.sketch, "fails only sometimes")
        with self._lock:
            own = f"program-{number}"
            name = self._known.name_of(found) or self._known.causes.setdefault(found, own)
            self._known.patterns[pattern].add(name)
        if name != own:
            return self._set_aside(name, pattern)
        with self._lock:
            self._steering.failed(pattern)
        self._keep(trials, number, start.sketch, best, found)
        return f"new after {self._seconds():.0f} s: {found}"

    def _stop_if_known(self, search: Search) -> None:
        """A refusal is known by its signature, but is shrunk until it is known what to avoid.

        Another failure must come down to just what a known one has: it may hide a new one.
        """
        best = search.best
        has = features_of(best.sketch, best.facts)
        with self._lock:
            name = self._known.name_of(_fingerprint(best))
            known = [pattern for pattern, names in self._known.patterns.items() if name in names]
        by_signature = fingerprint.of_cause(best.result.cause)
        for pattern in known:
            if pattern == has or (by_signature and pattern <= has | loosened(has)):
                raise _Recognised(name, pattern)

    def _set_aside(self, name: str, pattern: frozenset[str]) -> str:
        with self._lock:
            self.tally.set_aside[name] += 1
            self._steering.failed(pattern)
        return f"set aside as {name}, with {', '.join(sorted(pattern))}"

    def _keep(
        self, trials: ReportTrials, number: int, original: Sketch, best: Best, found: Fingerprint
    ) -> None:
        name, case = f"program-{number}", self._case_name("Fuzzed", number)
        self._status.say(f"{name} is new, after {self._seconds():.0f} s: {found}")
        folder = self._folder / name
        self._save(number, original, folder / "original.py")
        Writeup(trials, folder, best.result, SECONDS_EACH).program(best, case)
        needed = flags.choices(flags.fewest(trials.backend, _fails_on(trials, best)))
        finding = FuzzFinding(case, folder, found, original, best, needed, self._seconds())
        self.tally.findings.append(finding)

    def _unjudged(self, number: int, sketch: Sketch, reason: str) -> str:
        self._save(number, sketch, file := self._folder / f"program-{number}" / "original.py")
        self.tally.unjudged.append(f"{file}: {reason}")
        return reason

    def _save(self, number: int, sketch: Sketch, file: Path) -> None:
        summary = f"Program {number} of seed {self._seed}."
        Printer(sketch, "original.npz").write(file, self._case_name("Generated", number), summary)

    def _case_name(self, stem: str, number: int) -> str:
        return f"{stem}_{self._seed}_{number}".replace("-", "minus")

    def _seconds(self) -> float:
        return time.monotonic() - self._start


def _fails_on(trials: ReportTrials, best: Best) -> Callable[[BackendRef], bool]:
    def fails(backend: BackendRef) -> bool:
        try:
            result: Result = trials.attempt(best.sketch, SECONDS_EACH, backend)
        except HarnessError:
            return False  # The backend does not start, since one flag needs another.
        return best.failure.shown_by(best.sketch, result)

    return fails


def _fingerprint(best: Best) -> Fingerprint:
    return fingerprint.of_program(best.sketch, best.facts, best.result.cause, best.failure.wrong)
