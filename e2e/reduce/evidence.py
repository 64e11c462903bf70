"""What other backends do with a failing program."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum

from e2e.backend.discovery import BackendRef, listed_in_tables
from e2e.errors import HarnessError
from e2e.reduce.failure import same_elsewhere
from e2e.results.records import Outcome, Result


class Standing(StrEnum):
    PASSES = "passes"
    SAME = "fails the same way"
    OTHER = "fails another way"


def others_to_ask(backend: BackendRef) -> list[BackendRef]:
    """Those of every table but its variants, and a variant's base. Any of them may be missing."""
    unasked = {ref.name for ref in listed_in_tables("NOT_FOR_BLAME")}
    plain = [ref for ref in listed_in_tables() if not ref.parent and ref.name not in unasked]
    refs = {ref.name: ref for ref in (*plain, *listed_in_tables("FOR_BLAME"), *backend.ancestors)}
    return [replace(ref, required=False) for name, ref in refs.items() if name != backend.name]


class Evidence:
    """Runs a backend when it is first asked about. One that is missing neither passes nor fails."""

    def __init__(
        self, failed: Result, available: Sequence[str], run: Callable[[str], Result]
    ) -> None:
        self.failed = failed
        self.results = {failed.backend: failed}
        self._untried = set(available) - {failed.backend}
        self._run = run

    def standing(self, backend: str) -> Standing | None:
        if backend in self._untried:
            self._untried.remove(backend)
            try:
                self.results[backend] = self._run(backend)
            except HarnessError:
                return None
        if (result := self.results.get(backend)) is None:
            return None
        if result.outcome is Outcome.PASS:
            return Standing.PASSES
        return Standing.SAME if _same(self.failed, result) else Standing.OTHER


def _same(one: Result, other: Result) -> bool:
    if one.outcome is Outcome.MISMATCH:  # The details hold the wrong values themselves.
        return not set(one.mismatches).isdisjoint(other.mismatches)
    return same_elsewhere(one.cause, other.cause)
