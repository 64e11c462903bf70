"""What a run is evidence of, and the verdict that follows from comparing two."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Flag, IntEnum, auto
from functools import cached_property, reduce
from typing import NamedTuple

from e2e.results.changes import Absence, Kind, always_passes
from e2e.results.records import TIERS, HarnessFailure, Header, Outcome, Result, Run, Skip


class Decision(IntEnum):
    """The verdict on a candidate. The value is the exit status."""

    SAFE = 0
    BLOCKED = 1
    NO_VERDICT = 2


@dataclass(frozen=True)
class Coverage:
    """How far a run got: all that there is to know of it but its results."""

    header: Header
    results: int
    complete: bool
    harness_errors: Sequence[HarnessFailure]
    skips: Sequence[Skip]

    @classmethod
    def of(cls, run: Run) -> "Coverage":
        return cls(run.header, len(run.results), run.complete, run.harness_errors, run.skips)

    @property
    def cut_short(self) -> bool:
        ended = self.results + len(self.harness_errors)
        return not self.complete or ended < (self.header.planned or 0)

    @property
    def is_fit(self) -> bool:
        return not self.cut_short and not self.harness_errors

    @property
    def usual_absence(self) -> Absence:
        """Why the run lacks a test of which it says nothing."""
        return Absence.UNKNOWN if self.cut_short else Absence.GONE

    def absence(self, result: Result) -> Absence:
        """Why the run lacks the test for which another run has this result."""
        if result.key in self._faulty:
            return Absence.UNKNOWN
        return Absence.SKIPPED if self.skip(result) else self.usual_absence

    def skip(self, result: Result) -> Skip | None:
        of_file = self._skipped.get(("", result.backend, result.path)) if result.path else None
        return self._skipped.get((*result.key, ""), of_file)

    def obstacles(self, name: str) -> Iterator[str]:
        """What makes the run unfit to judge by."""
        if self.cut_short:
            planned = "" if self.header.planned is None else f" of {self.header.planned}"
            yield f"{name} was cut short after {self.results}{planned} results"
        for error in self.harness_errors:
            lines = error.message.strip().splitlines() or ["no message"]
            yield f"{name} had a harness error in {error.case}[{error.backend}]: {lines[-1]}"

    def asks_for_all_of(self, earlier: "Coverage") -> bool:
        """False if the run was given fewer cases than `earlier`, or other options."""
        ours, theirs = self.header, earlier.header
        if ours.partial or tuple(ours.options) != tuple(theirs.options):
            return False
        if ours.tier in TIERS and theirs.tier in TIERS:
            return TIERS.index(ours.tier) >= TIERS.index(theirs.tier)
        return ours.tier == theirs.tier

    @cached_property
    def _faulty(self) -> set[tuple[str, str]]:
        return {(error.case, error.backend) for error in self.harness_errors}

    @cached_property
    def _skipped(self) -> dict[tuple[str, str, str], Skip]:
        return {(s.case, s.backend, "" if s.case else s.path): s for s in self.skips}


class Evidence(Flag):
    """What a test or a run adds to a comparison. The verdict follows from the union of them all."""

    NONE = 0
    COMMON = auto()
    """A test has a result on both sides."""
    VALID = auto()
    """Such a test is not invalid on both."""
    PASSES = auto()
    """Such a test passes on at least one."""
    BLOCKS = auto()
    SKIPPED = auto()
    UNFIT = auto()
    """A run was cut short, or had a harness error."""

    @classmethod
    def union(cls, findings: Iterable["Evidence"]) -> "Evidence":
        return reduce(operator.or_, findings, cls.NONE)

    @classmethod
    def of_run(cls, coverage: Coverage) -> "Evidence":
        return cls.NONE if coverage.is_fit else cls.UNFIT

    @classmethod
    def of_test(
        cls, base: Result | Absence, candidate: Result | Absence, kind: Kind | None
    ) -> "Evidence":
        """`kind` is how the test changed; None if it did not, or if the change is accepted."""
        if not isinstance(base, Result) or not isinstance(candidate, Result):
            found = cls.NONE
        elif always_passes(base) or always_passes(candidate):
            found = _PASSING
        elif base.outcome is candidate.outcome is Outcome.INVALID:
            found = cls.COMMON
        else:
            found = cls.COMMON | cls.VALID
        return found | cls.of_change(kind) if kind else found

    @classmethod
    def of_change(cls, kind: Kind) -> "Evidence":
        if kind.is_regression:
            return cls.BLOCKS
        return cls.SKIPPED if kind is Kind.SKIPPED else cls.NONE


_PASSING = Evidence.COMMON | Evidence.VALID | Evidence.PASSES


class Doubt(NamedTuple):
    """A reason for giving no verdict."""

    label: str
    sentence: str


NOTHING_IN_COMMON = Doubt("no test in common", "the two runs have no case in common on any backend")
ALL_INVALID = Doubt(
    "every case is invalid",
    "every case in common is invalid on both sides, so none judges a compiler",
)
NOTHING_PASSES = Doubt(
    "nothing passes", "no test passes on either side, so nothing shows that the candidate works"
)
NOW_SKIPPED = Doubt("tests now skipped", "a test that had a result is now skipped")


def doubt_in(found: Evidence) -> Doubt | None:
    """Why these tests give no verdict, even if both runs are fit."""
    if Evidence.COMMON in found and Evidence.BLOCKS in found:
        return None
    if Evidence.SKIPPED in found:
        return NOW_SKIPPED
    if Evidence.COMMON not in found:
        return NOTHING_IN_COMMON
    if Evidence.VALID not in found:
        return ALL_INVALID
    return None if Evidence.PASSES in found else NOTHING_PASSES


def decide(found: Evidence) -> Decision:
    if Evidence.UNFIT in found or doubt_in(found):
        return Decision.NO_VERDICT
    return Decision.BLOCKED if Evidence.BLOCKS in found else Decision.SAFE
