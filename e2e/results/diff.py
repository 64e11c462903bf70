"""What changed between two runs, and whether that is safe. docs/gate.md lists the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum

from e2e.results.records import Cause, Outcome, Result, Run, Stage, Verdict

ERROR_GROWTH = 10
# An exact result has no error to multiply. This is about ten roundings in f32.
ERROR_FROM_EXACT = 1e-6
SLOWDOWN = 3
SLOWDOWN_SECONDS = 1.0

_COMPILING = (Stage.IMPORT, Stage.LOWER, Stage.COMPILE)
_RAN = (Outcome.PASS, Outcome.MISMATCH)
_DIED = frozenset({Outcome.CRASH, Outcome.TIMEOUT})


class Kind(Enum):
    """How one test changed, from the worst to the mildest. The value is its heading."""

    WRONG_ANSWER = "new wrong answer"
    WRONG_PLACE = "wrong in a new place"
    BROKEN = "passed, now fails"
    UNSTEADY = "passed, now fails sometimes"
    HARDER_FAILURE = "refused, now crashes or hangs"
    VANISHED = "vanished"
    FIXED = "fixed"
    CHANGED = "fails differently"
    FLAKY = "flaky on both sides"
    LESS_ACCURATE = "error grew tenfold, within tolerance"
    SLOWER = "compiles much more slowly"
    ADDED = "new case"

    @property
    def is_regression(self) -> bool:
        return self in _REGRESSIONS


_ORDER = {kind: rank for rank, kind in enumerate(Kind)}
_REGRESSIONS = frozenset(kind for kind in Kind if _ORDER[kind] < _ORDER[Kind.FIXED])


class Decision(IntEnum):
    """The verdict on a candidate. The value is the exit status."""

    SAFE = 0
    BLOCKED = 1
    NO_VERDICT = 2


@dataclass(frozen=True, slots=True)
class Change:
    """One test that differs. A side on which it did not run is None."""

    kind: Kind
    base: Result | None
    candidate: Result | None
    accepted: bool = False
    """A regression that the expectations record, where the user asked to accept those."""

    @property
    def result(self) -> Result:
        """The candidate's result, or the base's for a test that vanished."""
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
    """Why there can be no verdict."""

    @property
    def decision(self) -> Decision:
        if self.obstacles or not self.common:
            return Decision.NO_VERDICT
        return Decision.BLOCKED if any(c.blocks for c in self.changes) else Decision.SAFE


def classify(base: Result | None, candidate: Result | None) -> Kind | None:
    """The worst way in which one test changed, or None if it did not."""
    if base is None:
        return None if candidate is None else Kind.ADDED
    if candidate is None:
        return Kind.VANISHED
    if always_passes(base) and always_passes(candidate):
        if _less_accurate(base, candidate):
            return Kind.LESS_ACCURATE
        return Kind.SLOWER if _slower(base, candidate) else None
    before, after = causes(base), causes(candidate)
    was, now = {c.outcome for c in before}, {c.outcome for c in after}
    if Outcome.MISMATCH in now:
        if Outcome.MISMATCH not in was:
            return Kind.WRONG_ANSWER
        if _wrong_in_new_place(base, candidate):
            return Kind.WRONG_PLACE
    if always_passes(base):
        return Kind.UNSTEADY if Outcome.PASS in now else Kind.BROKEN
    if always_passes(candidate):
        return Kind.FIXED
    if is_flaky(base) and is_flaky(candidate):
        return Kind.FLAKY
    if now & _DIED and Outcome.ERROR in was and not was & _DIED:
        return Kind.HARDER_FAILURE
    if before != after or is_flaky(base) != is_flaky(candidate):
        return Kind.CHANGED
    return Kind.SLOWER if _slower(base, candidate) else None


def diff_runs(base: Run, candidate: Run, *, accept_expected: bool = False) -> Diff:
    """Compare two runs. Expectations play no part unless `accept_expected` is set."""
    before = {result.key: result for result in base.results}
    after = {result.key: result for result in candidate.results}
    faulty = {(fault.case, fault.backend) for run in (base, candidate) for fault in run.faults}
    base_whole, candidate_whole = _is_whole(base), _is_whole(candidate)
    changes = []
    for key in before.keys() | after.keys():
        old, new = before.get(key), after.get(key)
        if old is None or new is None:
            # A test that a run never got to has neither vanished nor been added.
            if key not in faulty and (base_whole if old is None else candidate_whole):
                changes.append(Change(Kind.ADDED if old is None else Kind.VANISHED, old, new))
        elif kind := classify(old, new):
            accepted = accept_expected and kind.is_regression and _is_recorded(old, new)
            changes.append(Change(kind, old, new, accepted))
            if kind is Kind.LESS_ACCURATE and _slower(old, new):
                changes.append(Change(Kind.SLOWER, old, new))
    changes.sort(key=lambda change: (_ORDER[change.kind], change.result.key))

    common = before.keys() & after.keys()
    obstacles = [*obstacles_in(base, "the base run"), *obstacles_in(candidate, "the candidate run")]
    if not common and not obstacles:
        obstacles.append("the two runs have no case in common on any backend")
    elif common and all(before[k].outcome is after[k].outcome is Outcome.INVALID for k in common):
        obstacles.append("every case in common is invalid on both sides, so none judges a compiler")
    return Diff(changes, len(common), obstacles)


def obstacles_in(run: Run, name: str) -> Iterator[str]:
    """What makes a run unfit to judge by."""
    if not _is_whole(run):
        planned = "" if run.header.planned is None else f" of {run.header.planned}"
        yield f"{name} was cut short after {len(run.results)}{planned} results"
    for fault in run.faults:
        lines = fault.message.strip().splitlines() or ["no message"]
        yield f"{name} had a harness error in {fault.case}[{fault.backend}]: {lines[-1]}"


def causes(result: Result) -> frozenset[Cause]:
    """Every way in which the test was seen to end."""
    return frozenset((result.cause, *result.attempts))


def is_flaky(result: Result) -> bool:
    return result.verdict is Verdict.FLAKY or (bool(result.attempts) and len(causes(result)) > 1)


def always_passes(result: Result) -> bool:
    return result.outcome is Outcome.PASS and not is_flaky(result)


def places(result: Result) -> set[tuple[str, str]]:
    """The values that are wrong, whichever call they are wrong after."""
    return {(mismatch.what, mismatch.name) for mismatch in result.mismatches}


def compile_seconds(result: Result) -> float | None:
    """None if the cache did the compiler's work.

    Export is left out: a process's first export pays for PyTorch's lazy imports.
    """
    if any(stage in result.cached for stage in _COMPILING):
        return None
    return sum(result.seconds.get(stage, 0.0) for stage in _COMPILING)


def _is_recorded(base: Result, candidate: Result) -> bool:
    """An expectation that the base met in just the same way records nothing new."""
    return candidate.verdict is Verdict.EXPECTED and causes(candidate) != causes(base)


def _is_whole(run: Run) -> bool:
    return run.complete and len(run.results) + len(run.faults) >= (run.header.planned or 0)


def _wrong_in_new_place(base: Result, candidate: Result) -> bool:
    known = causes(base)
    for cause in causes(candidate):
        if cause.outcome is not Outcome.MISMATCH or (cause in known and cause != base.cause):
            continue
        if cause == candidate.cause and base.mismatches and candidate.mismatches:
            if places(candidate) - places(base):
                return True
        elif cause not in known:
            # Only the signature says where this attempt was wrong, and it is a new one.
            return True
    return False


def _less_accurate(base: Result, candidate: Result) -> bool:
    if base.error is None or candidate.error is None:
        return False
    if base.error == 0:
        return candidate.error >= ERROR_FROM_EXACT
    return round(candidate.error / base.error, 6) >= ERROR_GROWTH


def _slower(base: Result, candidate: Result) -> bool:
    if base.outcome not in _RAN or candidate.outcome not in _RAN:
        return False
    before, after = compile_seconds(base), compile_seconds(candidate)
    if not before or not after:
        return False
    return after >= max(SLOWDOWN * before, before + SLOWDOWN_SECONDS)
