"""How wrong a wrong answer is, and when one is worse than another."""

import re
from dataclasses import dataclass

from e2e.results.records import Mismatch, Result

VALUES, NON_FINITE, TYPE = KINDS = ("values", "non-finite", "type")
"""The values of `Mismatch.kind`."""

ERROR_GROWTH = 10
# Where something other than a float's size is wrong, an error up to this may be mere rounding.
_ROUNDING = 1e-4

_NEW_KINDS = {TYPE: "a wrong shape or dtype", NON_FINITE: "NaN or an infinity"}
_FIRST_VALUE = re.compile(r" differ(?:, first at \[[\d,]*\])?: eager (\S+), compiled (\S+)$")
_WRONG_TYPE = re.compile(
    r"(?: in eager, .* compiled| is missing from the compiled program|: eager has none)$"
)


@dataclass(frozen=True, slots=True)
class Severity:
    call: int
    """The first call after which something is wrong."""
    kinds: frozenset[str] = frozenset({VALUES})
    """Which of `KINDS` occur."""
    error: float | None = None
    """The largest relative difference among the finite floats."""

    @classmethod
    def of(cls, result: Result) -> "Severity | None":
        """None for a result that lists no wrong value."""
        if not result.mismatches:
            return None
        call = min(mismatch.call for mismatch in result.mismatches)
        return cls(call, frozenset(map(kind_of, result.mismatches)), result.error)


def why_worse(before: Severity, after: Severity) -> str | None:
    """In words, each way in which `after` is worse than `before`; None if there is none."""
    ways = [f"now has {_NEW_KINDS[k]}" for k in _NEW_KINDS if k in after.kinds - before.kinds]
    if after.call < before.call:
        ways.append(f"is wrong from call {after.call}, not {before.call}")
    if _error_grew(before, after):
        ways.append(f"has an error of {after.error:.2g}, up from {before.error:.2g}")
    return f"the wrong answer {' and '.join(ways)}" if ways else None


def kind_of(mismatch: Mismatch) -> str:
    """Older files give no kind, but their text shows the types, or the first wrong element."""
    if mismatch.kind:
        return mismatch.kind
    if first := _FIRST_VALUE.search(mismatch.detail):
        eager, compiled = ("nan" in value or "inf" in value for value in first.groups())
        return NON_FINITE if compiled and not eager else VALUES
    return TYPE if _WRONG_TYPE.search(mismatch.detail) else VALUES


def grew_tenfold(before: float, after: float) -> bool:
    return round(after / before, 6) >= ERROR_GROWTH


def _error_grew(before: Severity, after: Severity) -> bool:
    # The error leaves out what was NaN or misshapen, so it rises when that becomes a number.
    if before.error is None or after.error is None or before.kinds - after.kinds - {VALUES}:
        return False
    measures_the_fault = before.kinds == {VALUES} and before.error > 0
    least = before.error if measures_the_fault else max(before.error, _ROUNDING)
    return grew_tenfold(least, after.error)
