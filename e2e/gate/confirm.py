"""Running differences again on both sides, so that chance is not taken for a change."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from e2e.errors import UserError
from e2e.results.changes import (
    Kind,
    causes,
    compile_seconds,
    has_new_cause,
    is_flaky,
    is_one_cause,
)
from e2e.results.diff import Change, diff_runs
from e2e.results.evidence import Coverage
from e2e.results.records import Mismatch, Outcome, Result, Run, Verdict
from e2e.results.same_failure import shows_undefined_behaviour

# A fault that comes and goes may be on both sides. One side gets this many more runs to show it.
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
    if not all(Coverage.of(run).is_fit for run in (base, candidate)):
        return base, candidate
    diff = diff_runs(base, candidate)
    differing = {change.result.key for change in diff.changes if change.base and change.candidate}
    # These run apart: a failure on one side replaces its process, and a first compile is slow.
    slower = {change.result.key for change in diff.changes if change.kind is Kind.SLOWER}
    for tests in filter(None, (differing - slower, slower)):
        base = _fold_run(base, rerun_base(tests), tests, is_base=True)
        candidate = _fold_run(candidate, rerun_candidate(tests), tests, is_base=False)
    for _ in range(BASE_RERUNS):
        changes = diff_runs(base, candidate).changes
        may_fail = {change.result.key for change in changes if _base_may_fail_too(change)}
        may_pass = {change.result.key for change in changes if _candidate_may_pass_too(change)}
        if not may_fail and not may_pass:
            break
        if may_fail:
            base = _fold_run(base, rerun_base(may_fail), may_fail, is_base=True)
        if may_pass:
            candidate = _fold_run(candidate, rerun_candidate(may_pass), may_pass, is_base=False)
    return base, candidate


def fold(first: Result, second: Result, *, is_base: bool = False) -> Result:
    """One result for two runs of a test. It describes the worse, and forgets no failure."""
    both = (first, second)
    worse = min(both, key=lambda result: _WORST_FIRST.index(result.outcome))
    attempts = tuple(cause for result in both for cause in result.attempts or (result.cause,))
    # The base's worse figures against the candidate's better ones: neither a busy machine,
    # nor being the first case of a process, nor stray memory makes a worse compiler.
    pick = max if is_base else min
    errors = [r.error for r in both if r.error is not None and r.outcome is worse.outcome]
    other = second if worse is first else first
    folded = dataclasses.replace(
        worse,
        error=pick(errors, default=None),
        varies=first.varies or second.varies,
        possible_outcomes=(),  # The attempts now tell what is chance.
        wrong=min(filter(None, (r.wrong for r in both)), key=lambda e: e.count, default=None),
        suspect=max(filter(None, (r.suspect for r in both)), key=lambda e: e.count, default=None),
        mismatches=(*worse.mismatches, *_further_mismatches(worse, other)),
    )
    if is_one_cause(set(attempts)) and not any(map(is_flaky, both)):
        fresh = [result for result in both if compile_seconds(result)]
        timed = pick(fresh, key=lambda result: compile_seconds(result) or 0, default=first)
        varied = attempts if len(set(attempts)) > 1 else ()
        return dataclasses.replace(
            folded, seconds=timed.seconds, cached=timed.cached, attempts=varied
        )
    # Expectations may allow several outcomes, and then no attempt was unexpected.
    expected = all(result.verdict is Verdict.EXPECTED for result in both)
    verdict = Verdict.EXPECTED if expected else Verdict.FLAKY
    return dataclasses.replace(folded, attempts=attempts, verdict=verdict)


def _further_mismatches(known: Result, other: Result) -> Sequence[Mismatch]:
    def identity(mismatch: Mismatch) -> tuple[int, str, str, str]:
        return mismatch.call, mismatch.what, mismatch.name, mismatch.kind

    seen = set(map(identity, known.mismatches))
    return [mismatch for mismatch in other.mismatches if identity(mismatch) not in seen]


def _base_may_fail_too(change: Change) -> bool:
    """Whether a regression may be chance, which more runs of the base would show."""
    base, candidate = change.base, change.candidate
    if not (base and candidate and change.kind.is_regression) or change.kind is Kind.NEVER_PASSES:
        return False
    return (
        is_flaky(candidate)
        or base.verdict is candidate.verdict is Verdict.EXPECTED
        # Code that reads stray memory may crash in one run, and be wrong by any amount in the next.
        or change.kind is Kind.WORSE_ANSWER
        or any(map(shows_undefined_behaviour, causes(base)))
    )


def _candidate_may_pass_too(change: Change) -> bool:
    """Whether the candidate has only failed as the base sometimes does, or is expected to."""
    base, candidate = change.base, change.candidate
    if not (base and candidate and change.kind is Kind.NEVER_PASSES):
        return False
    return not has_new_cause(base, candidate) or candidate.verdict is Verdict.EXPECTED


def _fold_run(run: Run, again: Run, tests: Collection[tuple[str, str]], *, is_base: bool) -> Run:
    name = "the base's rerun" if is_base else "the candidate's rerun"
    if obstacle := next(Coverage.of(again).obstacles(name), None):
        raise UserError(obstacle)
    seen = {result.key: result for result in again.results}
    if missing := sorted(set(tests) - seen.keys()):
        raise UserError("{} left out {}[{}]".format(name, *missing[0]))
    results = [fold(r, seen[r.key], is_base=is_base) if r.key in seen else r for r in run.results]
    return dataclasses.replace(run, results=results)
