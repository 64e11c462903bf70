"""What changed between two runs, and whether that is safe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from e2e.results.changes import Kind, causes, classify, is_slower
from e2e.results.evidence import NOW_SKIPPED, Coverage, Decision, Evidence, decide, doubt_in
from e2e.results.records import Result, Run, Verdict


@dataclass(frozen=True, slots=True)
class Change:
    """One test that differs. A side on which it has no result is None."""

    kind: Kind
    base: Result | None
    candidate: Result | None
    accepted: bool = False
    """A regression that the expectations record, where the user asked to accept those."""

    @property
    def result(self) -> Result:
        """The candidate's result, or else the base's."""
        result = self.candidate or self.base
        assert result is not None
        return result

    @property
    def blocks(self) -> bool:
        return self.kind.is_regression and not self.accepted


@dataclass(frozen=True)
class Diff:
    changes: Sequence[Change]
    """Worst first."""
    common: int = 0
    """How many tests ran on both sides."""
    obstacles: Sequence[str] = ()
    """Why there is no verdict."""
    decision: Decision = Decision.NO_VERDICT


def diff_runs(
    base: Run,
    candidate: Run,
    *,
    accept_expected: bool = False,
    records_severity: Callable[[Result], bool] = lambda _: False,
) -> Diff:
    """Compare two runs. Expectations play no part unless `accept_expected` is set.

    `records_severity` says whether the expectations limit how wrong a result may be.
    """
    before = {result.key: result for result in base.results}
    after = {result.key: result for result in candidate.results}
    earlier, later = Coverage.of(base), Coverage.of(candidate)
    findings = {Evidence.of_run(earlier), Evidence.of_run(later)}
    changes = []
    for key, result in (before | after).items():
        old, new = before.get(key), after.get(key)
        sides = old or earlier.absence(result), new or later.absence(result)
        kind, accepted = classify(*sides), False
        if old and new and kind and kind.is_regression and accept_expected:
            # An expectation that the base met in just the same way records nothing new.
            worse = kind is Kind.WORSE_ANSWER
            is_new = records_severity(new) if worse else causes(new) != causes(old)
            accepted = new.verdict is Verdict.EXPECTED and is_new
        findings.add(Evidence.of_test(*sides, None if accepted else kind))
        if kind:
            changes.append(Change(kind, old, new, accepted))
        if old and new and kind is Kind.LESS_ACCURATE and is_slower(old, new):
            changes.append(Change(Kind.SLOWER, old, new))
    changes.sort(key=lambda change: (change.kind.rank, change.result.key))

    found = Evidence.union(findings)
    obstacles = [*earlier.obstacles("the base run"), *later.obstacles("the candidate run")]
    if not obstacles and (doubt := doubt_in(found)):
        obstacles = _skips(changes, later) if doubt is NOW_SKIPPED else [doubt.sentence]
    return Diff(changes, len(before.keys() & after.keys()), obstacles, decide(found))


def _skips(changes: Sequence[Change], candidate: Coverage) -> list[str]:
    lost = (change.result for change in changes if change.kind is Kind.SKIPPED)
    return [
        f"{result.case}[{result.backend}] had a result and is now skipped: {skip.reason}"
        for result in lost
        if (skip := candidate.skip(result))
    ]
