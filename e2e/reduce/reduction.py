"""One reduction from start to end: confirm the failure, lift the case, shrink it, write it up."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from e2e.errors import HarnessError
from e2e.isolation.listing import CaseInfo
from e2e.progress import Status
from e2e.reduce import passes
from e2e.reduce.failure import Failure, alike, same_cause
from e2e.reduce.report import BugReport
from e2e.reduce.report_trials import ReportTrials
from e2e.reduce.search import Best, OutOfTime, Search
from e2e.reduce.writeup import Writeup
from e2e.results.records import LAYER, Outcome, Result
from e2e.sketch.records import Sketch
from e2e.text import code, count

_RUNS = 3
_LEAST_SECONDS, _PATIENCE = 30, 5
_HANG_SECONDS = 10


class NothingToReduce(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Reduced:
    report: BugReport
    sketch: Sketch | None
    """None if the case could not be rewritten as a sketch."""
    original: Result
    """How it failed before it was shrunk."""
    interrupted: bool = False


def reduce_case(
    trials: ReportTrials, info: CaseInfo, folder: Path, deadline: float, status: Status
) -> Reduced:
    failed = _confirm(trials, info, status)
    status.say(f"{info.name} fails on {trials.backend.name}: {failed.message.splitlines()[0]}")
    start = _lift(trials, info, failed)
    if isinstance(start, str):
        writeup = Writeup(trials, folder, failed, info.timeout_seconds)
        writeup.report.notes.append(f"{code(info.name)} could not be reduced: {code(start)}.")
        status.say(f"it cannot be rewritten as a plain list of operations: {start}")
        writeup.examine(info, lambda result: same_cause(result.cause, failed.cause))
        return Reduced(writeup.report, None, failed)
    status.say(f"shrinking {size(start.sketch)}")
    search = Search(trials, start, _seconds_each(failed, info.timeout_seconds), deadline)
    name = f"{info.name}_reduced"
    reduced = finish(search, start.sketch, name, info.timeout_seconds, folder, status)
    return replace(reduced, original=failed)


def finish(
    search: Search, original: Sketch, name: str, seconds: float, folder: Path, status: Status
) -> Reduced:
    """Shrink until done, out of time or interrupted, and write up the best so far."""
    search.watch = lambda s: status.update(f"attempt {s.attempts}: {size(s.best.sketch)}")
    trials, start, stopped, interrupted = search.trials, search.best, "", False
    try:
        try:
            passes.shrink(search)
        except OutOfTime:
            stopped = "the time budget ran out"
        if start.result.outcome is Outcome.TIMEOUT and search.seconds_each < seconds:
            status.say(f"checking that it outlasts the case's whole limit of {seconds:g} s")
            result = trials.attempt(search.best.sketch, seconds)
            if result.cause != start.result.cause:
                search.best, search.culprit = start, None
                stopped = "what it found is slow, but does end"
            else:
                search.best = replace(search.best, result=result)
    except KeyboardInterrupt:
        stopped, interrupted = "it was interrupted", True

    best = search.best
    writeup = Writeup(trials, folder, best.result, seconds)
    report = writeup.report
    report.culprit = search.culprit
    report.reduction = f"Reduced from {size(original)} to {size(best.sketch)}."
    if stopped:
        report.notes.append(f"The program may not be minimal. The reduction stopped: {stopped}.")
    info = writeup.program(best, name)
    status.say(
        f"{stopped or 'done'} after {count(search.attempts, 'attempt')}: {size(best.sketch)}"
    )
    status.say(f"written to {folder}; now asking other backends and checking the files")
    if interrupted:
        trials.restart()
    writeup.examine(info, lambda result: best.failure.shown_by(best.sketch, result))
    return Reduced(report, best.sketch, start.result, interrupted)


def _confirm(trials: ReportTrials, info: CaseInfo, status: Status) -> Result:
    results: list[Result] = []
    while len(results) < _RUNS:
        status.update(f"running {info.name}, {len(results) + 1} of {_RUNS}")
        results.append(first := trials.run(info, fresh=True))
        if first.outcome is Outcome.INVALID:
            raise NothingToReduce(f"{info.name} can judge no compiler: {first.message}")
        if results[0].outcome is Outcome.TIMEOUT:
            return first  # Each run costs the whole limit, and the lifted program is a second one.
    where = f"{info.name} on {trials.backend.name}"
    if all(result.outcome is Outcome.PASS for result in results):
        raise NothingToReduce(
            f"{where} passes, in each of {_RUNS} runs: there is nothing to reduce"
        )
    if not all(same_cause(result.cause, results[0].cause) for result in results):
        runs = "".join(f"\n  run {n}: {result.cause}" for n, result in enumerate(results, 1))
        how = (
            "only sometimes"
            if any(r.outcome is Outcome.PASS for r in results)
            else "in varying ways"
        )
        raise NothingToReduce(f"{where} fails {how}, so no smaller program can be judged:{runs}")
    if any(mismatch.what == LAYER for mismatch in results[0].mismatches):
        raise NothingToReduce(
            f"{where} is wrong only inside, at {results[0].signature}, and a smaller program is "
            "judged by its results. `e2e inspect` tries each of its operators alone."
        )
    return results[0]


def _lift(trials: ReportTrials, info: CaseInfo, failed: Result) -> Best | str:
    """The first way of writing the case down that fails as the case does, or why none does."""
    plain = trials.lift(info, "functions")
    methods = () if isinstance(plain, str) else plain.methods.values()
    dynamic = any(dims for method in methods for dims in method.dynamic.values())
    levels = ["exported", "functions"] if dynamic else ["functions", "exported"]
    problems = []
    for level in [*levels, "operators"]:
        sketch = plain if level == "functions" else trials.lift(info, level)
        if isinstance(sketch, str):
            problems.append(sketch)
        elif not (facts := trials.facts(sketch)):
            problems.append("written down, it does not run on eager PyTorch")
        else:
            try:
                result = trials.attempt(sketch, info.timeout_seconds, fresh=True)
            except HarnessError as error:
                problems.append(
                    f"written down, it stops the harness: {str(error).splitlines()[-1]}"
                )
                continue
            if alike(failed, result):
                return Best(sketch, result, Failure.of(sketch, result), facts)
            problems.append(f"written down, its result is `{result.cause}`")
    return problems[0]


def _seconds_each(failed: Result, limit: float) -> float:
    """A smaller program that takes much longer than the original is not worth waiting for."""
    spent = sum(failed.seconds.values())
    if failed.outcome is Outcome.TIMEOUT:
        before = spent - failed.seconds.get(failed.stage or "", 0)
        return min(limit, _HANG_SECONDS + _PATIENCE * before)
    return min(limit, max(_LEAST_SECONDS, _PATIENCE * spent))


def size(sketch: Sketch) -> str:
    numbers = {
        "operation": sketch.operations,
        "call": len(sketch.calls),
        "element": sketch.elements,
    }
    return ", ".join(count(number, noun) for noun, number in numbers.items())


def deadline_in(minutes: float) -> float:
    return time.monotonic() + 60 * minutes
