"""Running differences again on both sides, so that chance is not taken for a change."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from e2e.errors import UserError
from e2e.results.diff import (
    Change,
    Kind,
    compile_seconds,
    diff_runs,
    is_flaky,
    obstacles_in,
    places,
)
from e2e.results.records import Mismatch, Outcome, Result, Run, Verdict

# A fault that comes and goes may be the base's too. The base gets this many more runs to show it.
BASE_RERUNS = 6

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
    diff = diff_runs(base, candidate)
    if diff.obstacles:
        return base, candidate
    differing = {change.result.key for change in diff.changes if change.base and change.candidate}
    # These run apart: a failure on one side replaces its process, and a first compile is slow.
    slower = {change.result.key for change in diff.changes if change.kind is Kind.SLOWER}
    for tests in filter(None, (differing - slower, slower)):
        base = _fold_run(base, rerun_base(tests), tests, is_base=True)
        candidate = _fold_run(candidate, rerun_candidate(tests), tests, is_base=False)
    for _ in range(BASE_RERUNS):
        tests = {c.result.key for c in diff_runs(base, candidate).changes if _in_doubt(c)}
        if not tests:
            break
        base = _fold_run(base, rerun_base(tests), tests, is_base=True)
    return base, candidate


def fold(first: Result, second: Result, *, is_base: bool = False) -> Result:
    """One result for two runs of a test. It describes the worse, and forgets no failure."""
    both = (first, second)
    worse = min(both, key=lambda result: _WORST_FIRST.index(result.outcome))
    attempts = tuple(cause for result in both for cause in result.attempts or (result.cause,))
    if len(set(attempts)) == 1 and not any(map(is_flaky, both)):
        # The base's worse figures against the candidate's better ones: neither a busy machine
        # nor being the first case of a process makes a slow compiler.
        pick = max if is_base else min
        errors = [result.error for result in both if result.error is not None]
        fresh = [result for result in both if compile_seconds(result)]
        timed = pick(fresh, key=lambda result: compile_seconds(result) or 0, default=first)
        return dataclasses.replace(
            first,
            seconds=timed.seconds,
            cached=timed.cached,
            error=pick(errors, default=None),
            mismatches=(*first.mismatches, *_new_places(first, second)),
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
    """Whether a regression may be chance: it varies, or the expectations allow both endings."""
    base, candidate = change.base, change.candidate
    if not (base and candidate and change.kind.is_regression):
        return False
    return is_flaky(candidate) or base.verdict is candidate.verdict is Verdict.EXPECTED


def _fold_run(run: Run, again: Run, tests: Collection[tuple[str, str]], *, is_base: bool) -> Run:
    name = "the base's rerun" if is_base else "the candidate's rerun"
    if obstacle := next(obstacles_in(again, name), None):
        raise UserError(obstacle)
    seen = {result.key: result for result in again.results}
    if missing := sorted(set(tests) - seen.keys()):
        raise UserError("{} left out {}[{}]".format(name, *missing[0]))
    results = [fold(r, seen[r.key], is_base=is_base) if r.key in seen else r for r in run.results]
    return dataclasses.replace(run, results=results)
