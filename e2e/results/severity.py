"""How wrong a wrong answer is, and when one is worse than another."""

from dataclasses import dataclass, replace

from e2e.results.records import NON_FINITE, TYPE, VALUES, Elements, Result

ERROR_GROWTH = 10
# Where something other than a float's size is wrong, an error up to this may be mere rounding.
_ROUNDING = 1e-4
# No computation is off by so much: these are arbitrary bits.
_GARBAGE_ERROR = 1e6

_NEW_KINDS = {TYPE: "a wrong shape or dtype", NON_FINITE: "NaN or an infinity"}


@dataclass(frozen=True, slots=True)
class Severity:
    call: int
    """The first call after which something is wrong."""
    kinds: frozenset[str] = frozenset({VALUES})
    """Which of `KINDS` occur."""
    error: float | None = None
    """The largest relative difference among the finite floats."""
    elements: Elements | None = None
    """Those that are wrong, or that may be. None if that is not known, or may be any."""

    @classmethod
    def of(cls, result: Result) -> "Severity | None":
        """None for a result that lists no wrong value."""
        if not result.mismatches:
            return None
        call = min(mismatch.call for mismatch in result.mismatches)
        return cls(call, frozenset(m.kind for m in result.mismatches), result.error, result.wrong)

    @property
    def is_arbitrary(self) -> bool:
        """Whether it allows any values, as it does for an answer out of stray memory."""
        return self.error is None and self.elements is None and NON_FINITE in self.kinds


def why_worse(before: Severity, after: Severity) -> str | None:
    """In words, each way in which `after` is worse than `before`; None if there is none."""
    ways = [f"now has {_NEW_KINDS[k]}" for k in _NEW_KINDS if k in after.kinds - before.kinds]
    if after.call < before.call:
        ways.append(f"is wrong from call {after.call}, not {before.call}")
    if _error_grew(before, after):
        ways.append(f"has an error of {after.error:.2g}, up from {before.error:.2g}")
    # A value of the wrong shape has no wrong elements, and gains some when that is mended.
    if (
        (old := before.elements)
        and (new := after.elements)
        and TYPE not in before.kinds - after.kinds
    ):
        if new.count > old.count:
            ways.append(f"has {new.count:,} wrong elements, up from {old.count:,}")
        elif new.bits & ~old.bits:
            ways.append("is wrong in other elements")
    return f"the wrong answer {' and '.join(ways)}" if ways else None


def why_answer_is_worse(base: Result, candidate: Result) -> str | None:
    """`why_worse` for two results."""
    before, after = most_allowed(base), Severity.of(candidate)
    if after and knows_only_first_elements(base):
        # A NaN behind the first wrong element may have been there all along.
        after = replace(after, kinds=first_kinds(candidate))
    return why_worse(before, after) if before and after else None


def is_garbage(result: Result) -> bool:
    """Whether the wrong values come from stray memory, and may be anything the next time."""
    return result.varies or (result.error or 0) >= _GARBAGE_ERROR


def most_allowed(result: Result) -> Severity | None:
    """The severity that a later run of this wrong answer is measured against."""
    seen = Severity.of(result)
    if seen is None or not is_garbage(result):
        return seen and replace(seen, elements=result.suspect)
    return Severity(1 if result.varies else seen.call, seen.kinds | {VALUES, NON_FINITE}, None)


def error_limit(severity: Severity) -> float | None:
    """The least error that counts as ten times this one's."""
    if severity.error is None:
        return None
    measures_the_fault = severity.kinds == {VALUES} and severity.error > 0
    least = severity.error if measures_the_fault else max(severity.error, _ROUNDING)
    return tenfold(least)


def tenfold(error: float) -> float:
    """A hair less, so that the rounding of the product does not decide."""
    return error * (ERROR_GROWTH - 1e-6)


def knows_only_first_elements(result: Result) -> bool:
    return all(mismatch.first_only for mismatch in result.mismatches)


def first_kinds(result: Result) -> frozenset[str]:
    return frozenset(mismatch.first_kind or mismatch.kind for mismatch in result.mismatches)


def _error_grew(before: Severity, after: Severity) -> bool:
    # The error leaves out what was NaN or misshapen, so it rises when that becomes a number.
    if before.kinds - after.kinds - {VALUES}:
        return False
    limit = error_limit(before)
    return limit is not None and after.error is not None and after.error >= limit
