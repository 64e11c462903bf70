"""The smallest sketch so far that shows a failure, and the trying of candidates against it."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from e2e.errors import HarnessError
from e2e.reduce.failure import Failure, WrongValue, wrong_values
from e2e.reduce.report_trials import ReportTrials
from e2e.results.records import Result
from e2e.sketch.printing import Printer
from e2e.sketch.records import Facts, Sketch, Step


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Best:
    """Replaced as a whole, so that an interrupt never finds it half changed."""

    sketch: Sketch
    result: Result
    failure: Failure
    facts: Mapping[str, Facts]


class Search:
    def __init__(
        self,
        trials: ReportTrials,
        start: Best,
        seconds_each: float,
        deadline: float = math.inf,
        watch: Callable[["Search"], None] = lambda _: None,
    ) -> None:
        """`deadline` is by `time.monotonic`. `watch` is called after each attempt."""
        self.trials = trials
        self.best = start
        self.seconds_each = seconds_each
        self.deadline = deadline
        self.watch = watch
        self.attempts = 0
        self.culprit: Step | None = None
        """The program goes wrong with this step, and was seen not to when cut off before it."""
        self._results: dict[bytes, Result | None] = {_digest(start.sketch): start.result}

    def accepts(
        self,
        candidate: Sketch | None,
        failure: Failure | None = None,
        moved_to: Callable[[WrongValue], bool] = lambda _: False,
    ) -> bool:
        """Make the candidate the best, if it differs from it and fails in the same way.

        `failure` is the same failure under the candidate's names. `moved_to` admits other wrong
        values, which are then the ones to follow.
        """
        if candidate is None or not candidate.calls:
            return False
        digest = _digest(candidate)
        if digest == _digest(self.best.sketch):
            return False
        if time.monotonic() > self.deadline:
            raise OutOfTime
        facts = None
        if digest not in self._results:
            facts = self.trials.facts(candidate)
            self._results[digest] = self._attempt(candidate) if facts else None
        result, failure = self._results[digest], failure or self.best.failure
        if result and failure.wrong and not failure.shown_by(candidate, result):
            moved = next(filter(moved_to, wrong_values(candidate, result)), failure.wrong)
            failure = Failure(failure.cause, moved)
        shown = result and failure.shown_by(candidate, result)
        if result and shown and (facts := facts or self.trials.facts(candidate)):
            self.best = Best(candidate, result, failure, facts)
        self.watch(self)
        return self.best.sketch is candidate

    def _attempt(self, candidate: Sketch) -> Result | None:
        self.attempts += 1
        try:
            return self.trials.attempt(candidate, self.seconds_each)
        except HarnessError:
            return None  # Whatever went wrong, it is not the failure that is being kept.


def _digest(sketch: Sketch) -> bytes:
    printer = Printer(sketch)
    digest = hashlib.sha256(printer.case("Case", "").encode())
    for array in printer.stored.values():
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.digest()
