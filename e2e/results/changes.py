"""How one test changed between two runs, and whether that is worse. docs/gate.md has the table."""

from collections.abc import Collection, Mapping
from enum import Enum
from typing import NamedTuple

from e2e.results.records import Cause, Outcome, Result, Stage, Verdict
from e2e.results.same_failure import same_failure
from e2e.results.severity import (
    first_kinds,
    is_garbage,
    knows_only_first_elements,
    tenfold,
    why_answer_is_worse,
)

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
    WORSE_ANSWER = "wrong answer got worse"
    BROKEN = "passed, now fails"
    UNSTEADY = "passed, now fails sometimes"
    NEVER_PASSES = "passed sometimes, now always fails"
    UNJUDGED = "now gives an answer that cannot be judged"
    HARDER_FAILURE = "refused, now crashes or hangs"
    VANISHED = "vanished"
    FIXED = "fixed"
    SKIPPED = "had a result, now skipped"
    CHANGED = "fails differently"
    FLAKY = "flaky on both sides"
    LESS_ACCURATE = "error grew tenfold, within tolerance"
    SLOWER = "compiles much more slowly"
    ADDED = "new case"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def is_regression(self) -> bool:
        return self.rank < Kind.FIXED.rank


_RANKS = {kind: rank for rank, kind in enumerate(Kind)}


class Absence(Enum):
    """Why a run has no result for a test."""

    GONE = "gone"
    """The run is whole, and does not have the test."""
    SKIPPED = "skipped"
    UNKNOWN = "unknown"
    """The run was cut short, or the test had a harness error."""


class State(NamedTuple):
    """All that `classify` reads of a result, but for its times and the size of its error."""

    cause: Cause
    attempts: tuple[Cause, ...]
    flaky: bool
    usually_passes: bool
    possible_outcomes: tuple[Outcome, ...]
    places: tuple[tuple[str, str], ...] = ()
    wrongness: tuple[object, ...] = ()

    @classmethod
    def of(cls, result: Result) -> "State":
        chance = is_flaky(result), _usually_passes(result), tuple(result.possible_outcomes)
        state = cls(result.cause, tuple(result.attempts), *chance)
        if not result.mismatches:
            return state
        call = min(mismatch.call for mismatch in result.mismatches)
        kinds = frozenset(mismatch.kind for mismatch in result.mismatches)
        wrongness: tuple[object, ...] = (call, kinds, first_kinds(result), result.error is None)
        wrongness += (knows_only_first_elements(result), is_garbage(result), result.varies)
        wrongness += () if result.varies else (result.wrong, result.suspect)
        return state._replace(places=tuple(sorted(places(result))), wrongness=wrongness)


def classify(base: Result | Absence | None, candidate: Result | Absence | None) -> Kind | None:
    """The worst way in which one test changed, or None if it did not. None is `Absence.GONE`."""
    if not isinstance(base, Result):
        return Kind.ADDED if isinstance(candidate, Result) and base is not Absence.UNKNOWN else None
    if not isinstance(candidate, Result):
        kinds = {Absence.GONE: Kind.VANISHED, Absence.SKIPPED: Kind.SKIPPED}
        return kinds.get(candidate or Absence.GONE)
    if _ends_by_chance(base, candidate):
        return None if _end_alike(base, candidate) else Kind.FLAKY
    if always_passes(candidate):
        if not always_passes(base):
            return Kind.FIXED
        if _less_accurate(base, candidate):
            return Kind.LESS_ACCURATE
    elif kind := _regression(base, candidate):
        return kind
    elif is_flaky(base) and is_flaky(candidate):
        return Kind.FLAKY
    elif is_flaky(base) != is_flaky(candidate) or not _end_alike(base, candidate):
        return Kind.CHANGED
    return Kind.SLOWER if is_slower(base, candidate) else None


def differences(
    before: Mapping[str, str], after: Mapping[str, str], absent: str = "absent"
) -> list[tuple[str, str, str]]:
    """Of two toolchains or setups: each name whose value differs, with both values."""
    names = (name for name in sorted({*before, *after}) if before.get(name) != after.get(name))
    return [(name, before.get(name, absent), after.get(name, absent)) for name in names]


def causes(result: Result) -> frozenset[Cause]:
    """Every way in which the test was seen to end."""
    return frozenset((result.cause, *result.attempts))


def is_flaky(result: Result) -> bool:
    if result.verdict is Verdict.FLAKY:
        return True
    return bool(result.attempts) and not is_one_cause(causes(result))


def is_one_cause(seen: Collection[Cause]) -> bool:
    return any(all(same_failure(one, other) for other in seen) for one in seen)


def always_passes(result: Result) -> bool:
    return result.outcome is Outcome.PASS and not is_flaky(result)


def fails_unexpectedly(result: Result) -> bool:
    """What stands in for a regression where there is no earlier run."""
    return result.verdict is not Verdict.EXPECTED and not always_passes(result)


def ever_passes(result: Result) -> bool:
    return Outcome.PASS in _outcomes(result)


def has_new_cause(base: Result, candidate: Result) -> bool:
    known = causes(base)
    return not all(any(same_failure(old, new) for old in known) for new in causes(candidate))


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


def is_slower(base: Result, candidate: Result) -> bool:
    if base.outcome not in _RAN or candidate.outcome not in _RAN:
        return False
    before, after = compile_seconds(base), compile_seconds(candidate)
    if not before or not after:
        return False
    return after >= max(SLOWDOWN * before, before + SLOWDOWN_SECONDS)


def _outcomes(result: Result) -> set[Outcome]:
    return {cause.outcome for cause in causes(result)}


def _regression(base: Result, candidate: Result) -> Kind | None:
    """For a candidate that fails, at least sometimes."""
    was, now = _outcomes(base), _outcomes(candidate)
    if Outcome.MISMATCH in now:
        if Outcome.MISMATCH not in was:
            return Kind.WRONG_ANSWER
        if _wrong_in_new_place(base, candidate):
            return Kind.WRONG_PLACE
        if why_answer_is_worse(base, candidate):
            return Kind.WORSE_ANSWER
    if always_passes(base):
        return Kind.UNSTEADY if Outcome.PASS in now else Kind.BROKEN
    stopped_passing = Outcome.PASS in was and Outcome.PASS not in now
    # To fail just as the base often did, or is known to, may be chance.
    if stopped_passing and (has_new_cause(base, candidate) or _usually_passes(base)):
        return Kind.NEVER_PASSES
    if _is_unjudged(candidate) and not _is_unjudged(base):
        return Kind.UNJUDGED
    if now & _DIED and Outcome.ERROR in was and not was & _DIED:
        return Kind.HARDER_FAILURE
    return None


def _ends_by_chance(base: Result, candidate: Result) -> bool:
    """Whether the expectations of both sides list the candidate's outcome as one of several."""
    listed = set(base.possible_outcomes) & set(candidate.possible_outcomes)
    return _outcomes(candidate) <= listed


def _usually_passes(result: Result) -> bool:
    """Not so where the expectations record that it passes only by luck."""
    passes = sum(cause.outcome is Outcome.PASS for cause in result.attempts)
    return 2 * passes > len(result.attempts) and result.verdict is not Verdict.EXPECTED


def _end_alike(base: Result, candidate: Result) -> bool:
    return not has_new_cause(base, candidate) and not has_new_cause(candidate, base)


def _is_unjudged(result: Result) -> bool:
    """The compiled code ran, and nobody can say whether its answer is wrong."""
    return any(c.outcome is Outcome.INVALID and c.stage is Stage.COMPARE for c in causes(result))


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
    return candidate.error >= (tenfold(base.error) if base.error else ERROR_FROM_EXACT)
