"""A case's own `check`, which adds to the comparison, and judges random values."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from e2e.authoring.case import Case
from e2e.errors import InvalidCase
from e2e.judge.reruns import Reruns, Run
from e2e.reference.calls import Call
from e2e.reference.values import UNOBSERVED, Place
from e2e.results.records import Mismatch


def check_eager(case: Case, calls: Sequence[Call]) -> None:
    """A check that eager's own values fail can judge nothing."""
    eager = [call.after.places() for call in calls]
    if case.check is None:
        return
    if _returns(calls):
        failure = _on_results(case, calls, eager)
    else:
        failures = (_failure(case, _values(calls, eager, place)) for place in random_writes(calls))
        failure = next(filter(None, failures), None)
    if failure:
        raise InvalidCase(f"on eager, {failure}")


def failed_checks(
    case: Case, calls: Sequence[Call], actual: Run, writes: Sequence[Place]
) -> Iterator[Mismatch]:
    if _returns(calls) and (failure := _on_results(case, calls, actual)):
        yield Mismatch(len(calls), "output", "result", failure, "values")
    for place in writes:
        values = _values(calls, actual, place)
        if all(value is not UNOBSERVED for value in values) and (failure := _failure(case, values)):
            yield Mismatch(len(calls), *place, f"{place[1]}: {failure}", "values")


def random_writes(calls: Sequence[Call]) -> list[Place]:
    return list({p: None for call in calls for p in call.random if p[0] != "output"})


def checkable_writes(case: Case, calls: Sequence[Call], reruns: Reruns) -> list[Place]:
    """The random arguments and state that the check speaks of too: eager's always satisfy it."""
    writes = random_writes(calls)
    runs = [[call.after.places() for call in calls], *(reruns.redrawn if writes else ())]
    return [p for p in writes if not any(_failure(case, _values(calls, run, p)) for run in runs)]


def _returns(calls: Sequence[Call]) -> bool:
    return any(call.returns for call in calls) or not random_writes(calls)


def _values(calls: Sequence[Call], run: Run, place: Place) -> list[Any]:
    return [each.get(place) for call, each in zip(calls, run, strict=True) if place in call.random]


def _on_results(case: Case, calls: Sequence[Call], run: Run) -> str | None:
    with contextlib.ExitStack() as stack:
        results = []
        for call, places in zip(calls, run, strict=True):
            assert call.result
            outputs = {name: value for (what, name), value in places.items() if what == "output"}
            results += stack.enter_context(call.result.filled(outputs))
        return _failure(case, results)


def _failure(case: Case, values: list[Any]) -> str | None:
    assert case.check
    try:
        verdict = case.check(values)
        return None if verdict is None or verdict else "the case's check returned False"
    except AssertionError as error:
        return f"the case's check failed: {error}".removesuffix(": ")
    except BaseException as error:  # Those of pytest are no `Exception`.
        if isinstance(error, KeyboardInterrupt) or type(error).__name__ == "Skipped":
            raise
        return f"the case's check raises {type(error).__name__}: {error}".removesuffix(": ")
