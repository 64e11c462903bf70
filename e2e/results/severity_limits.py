"""The severity that expectations record of a wrong answer, with room for how it may vary."""

import decimal
import math
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from e2e.results.records import KINDS, VALUES, Elements, Outcome, Result
from e2e.results.severity import Severity, most_allowed, why_worse

# From here on, a wrong value has nothing to do with the right one.
_UNRELATED_ERROR = 0.5
# Rounded down, so that ten times the error that was seen is always refused.
_TWO_DIGITS = decimal.Context(prec=2, rounding=decimal.ROUND_DOWN)
_ANYWHERE = "f" * 16


class _SeverityTable(msgspec.Struct, forbid_unknown_fields=True):
    call: int = 1
    kinds: frozenset[str] = frozenset({VALUES})
    error: Annotated[float, msgspec.Meta(ge=0, lt=1e308)] | None = None
    elements: int | None = None
    where: str = _ANYWHERE


def limit_of(result: Result) -> Severity | None:
    """The most that a later run may show of this wrong answer; None for another outcome."""
    if result.outcome is not Outcome.MISMATCH or not (most := most_allowed(result)):
        return None
    return replace(most, error=most.error and float(_TWO_DIGITS.create_decimal(repr(most.error))))


def varies(one: Result, other: Result) -> bool:
    """Whether a wrong answer changed between two attempts by more than its last digits."""
    first, second = Severity.of(one), Severity.of(other)
    if first is None or second is None:
        return first != second
    unrelated = max(first.error or 0, second.error or 0) >= _UNRELATED_ERROR
    moved = not math.isclose(first.error or 0, second.error or 0, rel_tol=0.01)
    return bool(why_worse(first, second) or why_worse(second, first) or (unrelated and moved))


def widest(one: Severity, other: Severity) -> Severity:
    """What allows both."""
    error = None if one.error is None or other.error is None else max(one.error, other.error)
    known = [each.elements for each in (one, other) if each.elements and error is not None]
    count = max((each.count for each in known), default=0)
    elements = replace(sum(known, Elements()), count=count) if known else None
    return Severity(min(one.call, other.call), one.kinds | other.kinds, error, elements)


def to_toml(severity: Severity) -> dict[str, Any]:
    values: dict[str, Any] = {"call": severity.call}
    if severity.kinds != {VALUES}:
        values["kinds"] = [kind for kind in KINDS if kind in severity.kinds]
    if severity.error is not None:
        values["error"] = severity.error
    if severity.elements:
        values["elements"] = severity.elements.count
        values |= {"where": severity.elements.where} if severity.elements.where != _ANYWHERE else {}
    return values


def from_toml(values: Any) -> Severity | None:
    """None if they are no severity."""
    try:
        table = msgspec.convert(values, _SeverityTable)
        elements = None if table.elements is None else Elements(table.elements, table.where)
    except (msgspec.ValidationError, ValueError):
        return None
    sound = table.kinds.issubset(KINDS) and (elements or "where" not in values)
    return Severity(table.call, table.kinds, table.error, elements) if sound else None
