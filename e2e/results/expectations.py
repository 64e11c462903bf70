"""Expectations: the known failures of one backend, grouped by cause."""

import fnmatch
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from e2e.errors import UserError
from e2e.results.patterns import family_of, is_pattern
from e2e.results.records import Cause, Fault, Outcome, Result, Stage
from e2e.results.same_failure import same_failure
from e2e.results.severity import Severity, why_worse


@dataclass(frozen=True)
class Known:
    """One `[[cause]]`. No stages, or no signatures, means any: that is for undefined behaviour."""

    outcomes: Sequence[Outcome]
    stages: Sequence[Stage]
    signatures: Sequence[str]
    cases: Sequence[str]
    reason: str = ""
    link: str = ""
    versions: Mapping[str, SpecifierSet] = field(default_factory=dict)
    severities: Mapping[str, Severity] = field(default_factory=dict)
    """How wrong the answer of a case may be. One that is absent may be wrong in any degree."""
    inherited: int = 0
    """1 if a variant has it from its base, 2 if from the base of that.

    It is also above 0 where a run with options has it from a cause without.
    """
    fault: Fault | None = None
    options: frozenset[str] = frozenset()
    """If any, it holds only in a run with just these."""
    varies: bool = False
    """Whether its wrong values may be anything, as those of stray memory are."""

    def applies_to(self, toolchain: Mapping[str, str]) -> bool:
        try:
            return all(
                wanted.contains(Version(version_of(package, toolchain) or ""), prereleases=True)
                for package, wanted in self.versions.items()
            )
        except InvalidVersion:
            return False

    def admits(self, cause: Cause) -> bool:
        listed = (cause._replace(signature=signature) for signature in self.signatures)
        return cause.outcome in self.outcomes and (
            cause.outcome is Outcome.PASS
            or (
                (not self.stages or cause.stage in self.stages)
                and (not self.signatures or any(same_failure(each, cause) for each in listed))
            )
        )

    def names(self, case: str) -> bool:
        return any(fnmatch.fnmatchcase(case, each) for each in self.cases)

    def allows_any_values(self, case: str) -> bool:
        severity = self.severities.get(case)
        return severity.is_arbitrary if severity else self.varies

    def lacks_severity(self, case: str) -> bool:
        """Whether one is to be recorded. Undefined behaviour has none: it may give anything."""
        steady = set(self.outcomes) == {Outcome.MISMATCH} and not (self.inherited or self.varies)
        steady = steady and not family_of(case)  # The sweep's are too many to list.
        known = self.severities.get(case)
        return steady and (known is None or (known.error is not None and not known.elements))

    def __str__(self) -> str:
        stages = f" at {' or '.join(self.stages)}" if self.stages else ""
        signatures = f": {' or '.join(self.signatures)}" if self.signatures else ""
        return f"{' or '.join(self.outcomes)}{stages}{signatures}"


@dataclass(frozen=True)
class Expectations:
    causes: Sequence[Known] = ()
    toolchain: Mapping[str, str] = field(default_factory=dict)
    """What they were recorded on."""
    path: Path | None = None
    overlay: bool = False
    """Whether they say only how a variant differs from its base."""

    def over(self, base: "Expectations | None") -> "Expectations":
        """With the causes of `base` behind their own, if they are an overlay."""
        if not self.overlay:
            return self
        if base is None:
            raise UserError(
                f"{self.path} has `overlay = true`, but pyproject.toml has no variant of its name"
            )
        inherited = [replace(known, inherited=known.inherited + 1) for known in base.causes]
        return replace(self, causes=[*self.causes, *inherited])

    def of(
        self, case: str, toolchain: Mapping[str, str], options: Collection[str] = ()
    ) -> list[Known]:
        """The ways in which the case is known to fail in such a run. None: it must pass."""
        patterns = (each for key in {family_of(case), ""} for each in self._patterns.get(key, ()))
        matching = {id(k): k for pattern, k in patterns if fnmatch.fnmatchcase(case, pattern)}
        known = [
            (k, (k.inherited, not k.options, by_pattern))
            for by_pattern, causes in enumerate((self._by_case.get(case, ()), matching.values()))
            for k in causes
            if k.applies_to(toolchain) and (not k.options or k.options == set(options))
        ]
        nearest = min((distance for _, distance in known), default=None)
        return [
            replace(k, inherited=k.inherited + 1) if options and not k.options else k
            for k, distance in known
            if distance == nearest
        ]

    @functools.cached_property
    def _patterns(self) -> Mapping[str, Sequence[tuple[str, Known]]]:
        """By the family that they are limited to."""
        index: dict[str, list[tuple[str, Known]]] = {}
        for known in self.causes:
            for pattern in filter(is_pattern, known.cases):
                index.setdefault(family_of(pattern), []).append((pattern, known))
        return index

    @functools.cached_property
    def _by_case(self) -> Mapping[str, Sequence[Known]]:
        index: dict[str, list[Known]] = {}
        for known in self.causes:
            for case in set(known.cases):
                index.setdefault(case, []).append(known)
        return index


def is_expected(cause: Cause, known: Sequence[Known]) -> bool:
    return any(k.admits(cause) for k in known) if known else cause.outcome is Outcome.PASS


def worsening(result: Result, known: Sequence[Known]) -> str | None:
    """How a known wrong answer has become worse than is recorded, if it has."""
    if result.outcome is not Outcome.MISMATCH or not (seen := Severity.of(result)):
        return None
    allowed = [k.severities.get(result.case) for k in known if k.admits(result.cause)]
    ways = [why_worse(each, seen) if each else None for each in allowed]
    return ways[0] if ways and all(ways) else None


def expects(result: Result, known: Sequence[Known]) -> bool:
    """Whether a result leaves its run green."""
    return is_expected(result.cause, known) and not worsening(result, known)


def version_of(package: str, toolchain: Mapping[str, str]) -> str | None:
    """As to pip, `IREE_base_compiler` is `iree-base-compiler`."""
    wanted = canonicalize_name(package)
    return next((v for name, v in toolchain.items() if canonicalize_name(name) == wanted), None)
