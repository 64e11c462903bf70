"""Running differences again on both sides, so that chance is not taken for a change."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from e2e.errors import UserError
from e2e.results.diff import Change, compile_seconds, diff_runs, is_flaky, obstacles_in, places
from e2e.results.records import Mismatch, Outcome, Result, Run, Verdict

# A regression that comes and goes gets this many, for the base to show the same fault.
MOST_RERUNS = 3

Rerun = Callable[[Collection[tuple[str, str]]], Run]

_WORST_FIRST = (
    Outcome.MISMATCH,
    Outcome.CRASH,
    Outcome.TIMEOUT,
    Outcome.ERROR,
    Outcome.INVALID,
    Outcome.PASS,
)


def confirm(
    base: Run, candidate: Run, rerun_base: Rerun, rerun_candidate: Rerun
) -> tuple[Run, Run]:
    """The two runs, with what the reruns saw folded into their results."""
    for number in range(MOST_RERUNS):
        diff = diff_runs(base, candidate)
        tests = {
            change.result.key
            for change in diff.changes
            if change.base and change.candidate and (number == 0 or _in_doubt(change))
        }
        if diff.obstacles or not tests:
            break
        base = _fold_run(base, rerun_base(tests), tests, "the base's rerun")
        candidate = _fold_run(candidate, rerun_candidate(tests), tests, "the candidate's rerun")
    return base, candidate


def fold(first: Result, second: Result) -> Result:
    """One result for two runs of a test. It describes the worse, and forgets no failure."""
    both = (first, second)
    worse = min(both, key=lambda result: _WORST_FIRST.index(result.outcome))
    attempts = tuple(cause for result in both for cause in result.attempts or (result.cause,))
    if len(set(attempts)) == 1 and not any(map(is_flaky, both)):
        # The better figures of the two: a busy machine does not make a slow compiler.
        errors = [result.error for result in both if result.error is not None]
        seconds = min(both, key=compile_seconds).seconds
        mismatches = (*first.mismatches, *_new_places(first, second))
        return dataclasses.replace(
            first, seconds=seconds, error=min(errors, default=None), mismatches=mismatches
        )
    # Expectations may allow several outcomes, and then no attempt was unexpected.
    expected = all(result.verdict is Verdict.EXPECTED for result in both)
    other = second if worse is first else first
    return dataclasses.replace(
        worse,
        attempts=attempts,
        mismatches=(*worse.mismatches, *_new_places(worse, other)),
        verdict=Verdict.EXPECTED if expected else Verdict.FLAKY,
    )


def _new_places(known: Result, other: Result) -> Sequence[Mismatch]:
    seen = places(known)
    return [item for item in other.mismatches if (item.what, item.name) not in seen]


def _in_doubt(change: Change) -> bool:
    return change.kind.is_regression and is_flaky(change.result)


def _fold_run(run: Run, again: Run, tests: Collection[tuple[str, str]], name: str) -> Run:
    if obstacle := next(obstacles_in(again, name), None):
        raise UserError(obstacle)
    seen = {result.key: result for result in again.results}
    if missing := sorted(set(tests) - seen.keys()):
        raise UserError("{} left out {}[{}]".format(name, *missing[0]))
    results = [fold(r, seen[r.key]) if r.key in seen else r for r in run.results]
    return dataclasses.replace(run, results=results)
